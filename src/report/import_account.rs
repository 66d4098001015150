//! The summary of `import`: what it understood, assumed and left out.

use super::layout::{indented, omitted, sanitized};
use crate::interop::devices::{AccountEntry, ImportAccount};

/// The most understood entries that are listed.
const MAX_UNDERSTOOD: usize = 40;
/// The most ranges of line numbers that are listed for one entry.
const MAX_RANGES: usize = 6;

pub(crate) fn import_account(account: &ImportAccount) -> String {
    let [understood, not_modelled] =
        [true, false].map(|is_understood| account.entries(is_understood));
    let list = |entries: &[AccountEntry]| {
        let files = entries.chunk_by(|a, b| a.file == b.file).map(|entries| {
            format!(
                "  {}\n{}",
                sanitized(entries[0].file),
                String::from_iter(entries.iter().map(entry_line))
            )
        });
        String::from_iter(files)
    };
    let rest = omitted(understood.len(), MAX_UNDERSTOOD, "kinds of line")
        .map_or(String::new(), |rest| format!("    {}\n", rest.replace("--json", "import.json")));
    let assumed = String::from_iter(
        account
            .assumed
            .iter()
            .map(|what| indented(&format!("- {what}"), "    ")[2..].to_owned() + "\n"),
    );
    let sections = [
        ("Understood", list(&understood[..understood.len().min(MAX_UNDERSTOOD)]) + &rest),
        ("Assumed", assumed),
        ("Not modelled, or not used by any port", list(&not_modelled)),
    ];
    sections
        .iter()
        .map(|(title, text)| {
            if text.is_empty() {
                format!("{title}: nothing\n\n")
            } else {
                format!("{title}:\n{text}\n")
            }
        })
        .collect()
}

/// An entry after its line numbers, such as `3-5,9: text`.
fn entry_line(entry: &AccountEntry) -> String {
    let ranges = Vec::from_iter(entry.lines.chunk_by(|a, b| a + 1 == *b));
    let shown = ranges.iter().take(MAX_RANGES).map(|range| {
        if range.len() > 1 {
            format!("{}-{}", range[0], range[range.len() - 1])
        } else {
            range[0].to_string()
        }
    });
    let rest = ranges.iter().skip(MAX_RANGES).map(|range| range.len()).sum::<usize>();
    format!(
        "    {}{}: {}\n",
        Vec::from_iter(shown).join(","),
        if rest > 0 { format!(" and {rest} more") } else { String::new() },
        entry.text
    )
}
