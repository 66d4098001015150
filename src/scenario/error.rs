//! What is wrong with a scenario, where, and how to mend it.

use std::fmt::{self, Display};
use std::ops::Range;

/// Bad input: a scenario that cannot be read, or that describes something impossible.
#[derive(Debug, Clone)]
pub struct Error(pub(crate) Box<Details>);

/// The parts of an [`Error`], which boxes them to keep a `Result` small.
#[derive(Debug, Clone, Default)]
pub(crate) struct Details {
    pub kind: ErrorKind,
    pub file: Option<String>,
    pub key: String,
    pub cause: String,
    pub remedy: String,
    pub excerpt: Option<Excerpt>,
    /// The finding's code and place, if `check` reports the error as a finding.
    pub finding: Option<(&'static str, String)>,
}

/// What callers may branch on, so that none of them reads an error's text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// A key that the file format does not have.
    UnknownKey,
    #[default]
    Other,
}

/// The line of the file that an error points at.
#[derive(Debug, Clone)]
pub(crate) struct Excerpt {
    pub line: usize,
    pub text: String,
    pub span: Range<usize>,
}

impl Error {
    pub(crate) fn new(key: impl Display, cause: impl Display, remedy: impl Display) -> Self {
        Self(Box::new(Details {
            key: printable(key),
            cause: printable(cause),
            remedy: printable(remedy),
            ..Details::default()
        }))
    }

    /// The object at `parent` has the key `word`, which is not among `known`.
    pub(crate) fn unknown_key(parent: &str, word: &str, known: &[&str]) -> Self {
        let mut error = Self::new(parent, format!("unknown key `{word}`"), suggest(word, known));
        error.0.kind = ErrorKind::UnknownKey;
        error
    }

    pub(crate) fn is_unknown_key(&self) -> bool {
        self.0.kind == ErrorKind::UnknownKey
    }

    /// An error from a message in the form "cause; remedy", which is all that serde can carry.
    pub(crate) fn from_message(key: impl Display, message: impl Display) -> Self {
        let message = message.to_string();
        let fallback = (message.as_str(), "`rocelab schema` lists every key and what it takes");
        let (cause, remedy) = message.rsplit_once("; ").unwrap_or(fallback);
        Self::new(key, cause, remedy)
    }

    /// Adds `lines` under the cause.
    pub(crate) fn listing(mut self, lines: impl IntoIterator<Item = impl Display>) -> Self {
        lines.into_iter().for_each(|line| self.0.cause += &format!("\n{}", printable(line)));
        self
    }

    /// Puts `parent` in front of the key.
    pub(crate) fn under(mut self, parent: impl Display) -> Self {
        self.0.key = join_key(&parent.to_string(), &self.0.key);
        self
    }

    /// The message without the file's name, so that it is the same wherever the file is.
    pub(crate) fn without_file(mut self) -> String {
        self.0.file = None;
        self.to_string()
    }

    /// The dotted key at fault, such as `switch.queues.3.ecn.kmin`; empty for a whole file.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// How to mend the input.
    pub fn remedy(&self) -> &str {
        &self.0.remedy
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Details { file, key, cause, remedy, excerpt, .. } = &*self.0;
        match (file, excerpt) {
            (Some(file), Some(excerpt)) => write!(f, "{file}:{}: ", excerpt.line)?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        if !key.is_empty() {
            write!(f, "{key}: ")?;
        }
        write!(f, "{cause}; {remedy}")
    }
}

impl std::error::Error for Error {}

/// `parent.child`, with no dot before an index such as `[0]`.
pub(crate) fn join_key(parent: &str, child: &str) -> String {
    let bare = parent.is_empty() || child.is_empty() || child.starts_with('[');
    format!("{parent}{}{child}", if bare { "" } else { "." })
}

/// Replaces control characters and cuts long text. Messages quote users' text, which must
/// neither drive nor flood the terminal.
fn printable(text: impl Display) -> String {
    const MAX_CHARS: usize = 1200;
    let text = text.to_string();
    let shown = text.chars().take(MAX_CHARS).map(|c| if c.is_control() { '\u{fffd}' } else { c });
    shown.chain(text.chars().nth(MAX_CHARS).map(|_| '…')).collect()
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(80).collect::<String>().to_lowercase();
    let scored = known.into_iter().map(|name| {
        let mut edits = strsim::damerau_levenshtein(&word, name);
        // Words left out of a key, as in `num_layers` for `num_hidden_layers`, count as two edits.
        if word.contains('_') && word.split('_').all(|part| name.split('_').any(|own| own == part))
        {
            edits = edits.min(2);
        }
        let near = edits <= word.len().max(name.len()).div_ceil(3);
        (if near { 2.0 - edits as f64 / 100.0 } else { strsim::jaro_winkler(&word, name) }, name)
    });
    let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.filter(|(score, _)| *score >= 0.8).map(|(_, name)| name)
}

/// A remedy for a word that is not among `known`: the nearest, or else the whole list.
pub(crate) fn suggest(word: &str, known: &[&str]) -> String {
    match closest(word, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of {}", known.join(", ")),
    }
}

/// Checks the keys of a struct that serves several kinds: that `kind` has all of `needed`, and no
/// others but `allowed`. `given` pairs each key with whether the user gave it.
pub(crate) fn check_keys(
    kind: impl Display,
    given: &[(&str, bool)],
    needed: &[&str],
    allowed: &[&str],
) -> Result<(), Error> {
    given.iter().try_for_each(|(key, given)| match (given, needed.contains(key)) {
        (false, true) => {
            Err(Error::new("", format!("{kind} needs `{key}`"), format!("add `{key}`")))
        }
        (true, false) if !allowed.contains(key) => {
            Err(Error::new(key, format!("does not apply to {kind}"), "remove it"))
        }
        _ => Ok(()),
    })
}
