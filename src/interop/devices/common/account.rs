//! What an import understood, assumed and left out.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

/// The lines of one file that have the same text.
#[derive(Debug, Serialize)]
pub(crate) struct AccountEntry<'a> {
    pub text: &'a str,
    pub file: &'a str,
    pub lines: Vec<usize>,
}

/// The account of an import's lines and assumptions, which `import.json` stores.
#[derive(Debug, Default)]
pub(crate) struct ImportAccount {
    /// Line numbers, by whether the lines were understood, their file and their text.
    lines: IndexMap<(bool, String, String), IndexSet<usize>>,
    /// The files of which any line was understood.
    understood_files: IndexSet<String>,
    pub assumed: IndexSet<String>,
}

impl ImportAccount {
    /// Records a line, cut off at any word that may lead to a secret.
    pub(in crate::interop) fn record(
        &mut self,
        understood: bool,
        file: &str,
        line: usize,
        text: &str,
    ) {
        const SECRETS: [&str; 7] =
            ["password", "passwd", "secret", "token", "community", "passphrase", "key"];
        // No QoS line has a secret, but a mangled line might, or one that runs into another
        // command.
        let words = text.split_whitespace().take_while(|word| {
            // Junos's `hash-key` is the fields that ECMP hashes.
            word.ends_with("hash-key")
                || !word
                    .split(|c: char| !c.is_alphabetic())
                    .any(|part| SECRETS.contains(&part.to_lowercase().as_str()))
        });
        let text = String::from_iter(
            Vec::from_iter(words).join(" ").chars().filter(|c| !c.is_control()).take(240),
        );
        if understood && !self.understands(file) {
            self.understood_files.insert(file.into());
        }
        self.lines.entry((understood, file.into(), text)).or_default().insert(line);
    }

    /// Whether any line of `file` was understood.
    pub(in crate::interop) fn understands(&self, file: &str) -> bool {
        self.understood_files.contains(file)
    }

    pub(in crate::interop) fn assume(&mut self, assumption: impl Into<String>) {
        self.assumed.insert(assumption.into().replace(char::is_control, "?"));
    }

    /// The entries that were understood, or those that were not, by file and then by first line.
    pub fn entries(&self, understood: bool) -> Vec<AccountEntry<'_>> {
        let matching = self.lines.iter().filter(|(key, _)| key.0 == understood);
        let mut entries = Vec::from_iter(matching.map(|((_, file, text), lines)| {
            let mut lines = Vec::from_iter(lines.iter().copied());
            lines.sort_unstable();
            AccountEntry { text, file, lines }
        }));
        entries.sort_by_key(|entry| (entry.file, entry.lines[0]));
        entries
    }
}
