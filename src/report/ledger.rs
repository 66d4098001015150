//! What an import understood, assumed and left out.

use super::layout::{indented, more, plain};
use crate::interop::devices::{Entry, ImportAccount};

const UNDERSTOOD: usize = 40;
const RUNS: usize = 6;

pub(crate) fn ledger(ledger: &ImportAccount) -> String {
    let [understood, left] = [true, false].map(|is_understood| ledger.entries(is_understood));
    let list = |entries: &[Entry]| {
        let of_file = entries.chunk_by(|a, b| a.file == b.file).map(|own| {
            format!("  {}\n{}", plain(own[0].file), String::from_iter(own.iter().map(line)))
        });
        String::from_iter(of_file)
    };
    let rest = more(understood.len(), UNDERSTOOD, "kinds of line")
        .map_or(String::new(), |rest| format!("    {}\n", rest.replace("--json", "import.json")));
    let assumed = String::from_iter(
        ledger
            .assumed
            .iter()
            .map(|what| indented(&format!("- {what}"), "    ")[2..].to_owned() + "\n"),
    );
    let sections = [
        ("Understood", list(&understood[..understood.len().min(UNDERSTOOD)]) + &rest),
        ("Assumed", assumed),
        ("Not modelled, or not used by any port", list(&left)),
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

fn line(entry: &Entry) -> String {
    let runs = Vec::from_iter(entry.lines.chunk_by(|a, b| a + 1 == *b));
    let shown = runs.iter().take(RUNS).map(|run| {
        if run.len() > 1 {
            format!("{}-{}", run[0], run[run.len() - 1])
        } else {
            run[0].to_string()
        }
    });
    let rest = runs.iter().skip(RUNS).map(|run| run.len()).sum::<usize>();
    format!(
        "    {}{}: {}\n",
        Vec::from_iter(shown).join(","),
        if rest > 0 { format!(" and {rest} more") } else { String::new() },
        entry.text
    )
}
