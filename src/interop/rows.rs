//! Text files as numbered rows of words, as the files of ns-3 and htsim are laid out.

use std::fmt::Display;
use std::str::FromStr;

use crate::scenario::{Error, Source};

#[derive(Debug, Clone)]
pub(super) struct Row<'a> {
    source: &'a Source,
    pub line: usize,
    pub words: Vec<&'a str>,
}

/// The rows that are neither blank nor comments. Commas and semicolons separate words too.
pub(super) fn rows(source: &Source) -> impl Iterator<Item = Row<'_>> {
    (1..).zip(source.text.lines().flat_map(|line| line.split('\r'))).filter_map(
        move |(line, text)| {
            let words =
                text.split('#').next()?.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
            Some(Row { source, line, words: words.filter(|word| !word.is_empty()).collect() })
                .filter(|row| !row.words.is_empty())
        },
    )
}

/// The rows of a table whose cells hold no line breaks, with empty cells kept.
pub(super) fn cells(source: &Source) -> impl Iterator<Item = Row<'_>> {
    let lines = (1..).zip(source.text.lines().flat_map(|line| line.split('\r')));
    let rows = lines.map(move |(line, text)| {
        let mut is_quoted = false;
        let cells = text.split(|c| {
            is_quoted ^= c == '"';
            !is_quoted && matches!(c, ',' | ';' | '\t')
        });
        let cells = cells.map(|cell| cell.trim().trim_matches('"').trim());
        Row { source, line, words: cells.collect() }
    });
    rows.filter(|row| {
        !row.words[0].starts_with('#') && row.words.iter().any(|cell| !cell.is_empty())
    })
}

pub(super) fn in_file(source: &Source, cause: impl Display, remedy: impl Display) -> Error {
    at_line(source, 0, cause, remedy)
}

/// An error at a line of `source`. Line 0 stands for the whole file.
pub(super) fn at_line(
    source: &Source,
    line: usize,
    cause: impl Display,
    remedy: impl Display,
) -> Error {
    let mut error = Error::new("", cause, remedy);
    error.0.file =
        Some(if line == 0 { source.name.clone() } else { format!("{}:{line}", source.name) });
    error
}

impl<'a> Row<'a> {
    /// A row on the same line, with other words.
    pub fn with_words(&self, words: Vec<&'a str>) -> Self {
        Self { source: self.source, line: self.line, words }
    }

    /// Whether the row is data, and not a title or a trailer of prose.
    pub fn is_numeric(&self) -> bool {
        self.words.iter().take(2).all(|word| {
            word.trim_start_matches(['-', '.']).starts_with(|c: char| c.is_ascii_digit())
        })
    }

    pub fn error(&self, cause: impl Display, remedy: impl Display) -> Error {
        at_line(self.source, self.line, cause, remedy)
    }

    pub fn get<T: FromStr>(&self, column: usize, what: &str) -> Result<T, Error> {
        let word = self
            .words
            .get(column)
            .ok_or_else(|| self.error(format!("{what} is missing"), "complete the row"))?;
        word.parse().map_err(|_| {
            self.error(format!("`{word}` cannot be {what}"), "check the column and its unit")
        })
    }

    /// Refuses a key that has more than one value, as it does when a comma marks decimals.
    pub fn single(&self) -> Result<&Self, Error> {
        if self.words.len() > 2 {
            return Err(self.error(
                format!("{} takes one value", self.words[0]),
                "use a point for decimals, and # for comments",
            ));
        }
        Ok(self)
    }

    /// A quantity whose number may stand alone, and is then in `unit`.
    pub fn quantity<T: FromStr<Err: Display>>(
        &self,
        column: usize,
        what: &str,
        unit: &str,
    ) -> Result<T, Error> {
        let word: String = self.get(column, what)?;
        let text = if word.parse::<f64>().is_ok() { word + unit } else { word };
        text.parse().map_err(|cause| {
            let error = Error::from_message("", cause);
            self.error(&error.0.cause, error.remedy())
        })
    }
}

/// Takes the `count` records that a header declares, and notes what follows them.
pub(super) fn counted<'a>(
    header: &Row,
    rest: &'a [Row<'a>],
    count: usize,
    what: &str,
    notes: &mut Vec<String>,
) -> Result<&'a [Row<'a>], Error> {
    let present = rest.iter().take_while(|row| row.is_numeric()).count();
    let name = &header.source.name;
    if present < count {
        return Err(header.error(
            format!("the header declares {count} {what}, but {present} follow"),
            "mend the count, or restore the rows",
        ));
    }
    if present > count {
        notes.push(format!("ignored {} more {what} from {name}:{}, since the header declares {count} and ns-3 reads no more", present - count, rest[count].line));
    }
    if let Some(trailer) = rest.get(present) {
        notes.push(format!("ignored the text from {name}:{} on", trailer.line));
    }
    Ok(&rest[..count])
}
