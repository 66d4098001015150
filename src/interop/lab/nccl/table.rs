//! The rows of nccl-tests' printed table. A row is printed in pieces, between which NCCL's threads
//! and the other ranks may write lines of their own.

use std::collections::BTreeSet;

use super::row::DAMAGED;
use super::run::Run;

const TYPES: [&str; 16] = [
    "int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16",
    "f8e4m3", "f8e5m2", "fp8_e4m3", "fp8_e5m2", "char", "int",
];
const FIGURE_COLUMNS: [&str; 6] = ["time", "cputime", "algbw", "busbw", "wrong", "error"];
const MAX_COLUMNS: usize = 64;
const MAX_HOST_NAME: usize = 256;

/// A table that is being read.
#[derive(Debug)]
pub(super) struct Table {
    columns: Vec<String>,
    /// The number of words that a launcher or a logger puts before each line.
    prefix: usize,
    servers: BTreeSet<String>,
    /// The first line of the row that is not yet whole, and its cells.
    row_line: usize,
    cells: Vec<String>,
}

/// Where `SIZE COUNT TYPE` stands among `words`, whatever comes before it.
pub(super) fn row_start(words: &[&str]) -> Option<usize> {
    words
        .windows(3)
        .position(|cells| is_integer(cells[0]) && is_integer(cells[1]) && TYPES.contains(&cells[2]))
}

fn is_integer(word: &str) -> bool {
    word.parse::<u64>().is_ok()
}

fn is_figure(word: &str) -> bool {
    word == "n/a" || word.parse::<f64>().is_ok()
}

impl Table {
    /// The table that `words` head, if they are a heading.
    pub fn new(words: &[&str], run: &Run) -> Option<Self> {
        let prefix = words.windows(3).position(|names| names == ["size", "count", "type"])?;
        let names = words[prefix..].iter().take(MAX_COLUMNS);
        Some(Self {
            columns: names
                .take_while(|&&name| name != "timestamp")
                .map(|&name| name.into())
                .collect(),
            prefix,
            servers: run.ranks.values().map(|rank| rank.server.clone()).collect(),
            row_line: 0,
            cells: Vec::new(),
        })
    }

    pub fn read_line(&mut self, run: &mut Run, number: usize, words: &[&str]) {
        let start = row_start(words);
        let words = &words[start.unwrap_or(self.prefix).min(words.len())..];
        let is_debug = words.iter().any(|word| word.ends_with("nccl") || word.ends_with("rccl"));
        let Some(&first) = words.first() else { return };
        if words.iter().all(|word| FIGURE_COLUMNS.contains(word)) {
            // The rest of a heading that was wrapped.
            let room = MAX_COLUMNS - self.columns.len();
            return self.columns.extend(words.iter().take(room).map(|&word| word.into()));
        }
        let figures = words.iter().take_while(|word| is_figure(word)).count();
        // Other programs' sentences may begin with a number too.
        let has_cells = start.is_some()
            || figures >= 2
            || !self.cells.is_empty() && words.iter().take(2).any(|word| TYPES.contains(word))
            || figures == words.len()
            || is_debug && (figures == 1 || !self.cells.is_empty())
            || self.expects_name() && words.get(1).is_some_and(|word| is_figure(word));
        if !has_cells {
            let numbers =
                words.iter().filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
            let has_type = words.iter().any(|word| TYPES.iter().any(|name| word.contains(name)));
            let is_one_word_row = words.len() == 1 && first.matches([',', ';']).count() >= 6;
            if !is_debug && has_type && (numbers.count() >= 5 || is_one_word_row) {
                run.error.get_or_insert((number, DAMAGED));
            }
            return;
        }
        if start.is_some() {
            self.end_row(run, false);
        }
        if self.cells.is_empty() {
            self.row_line = number;
        }
        self.add_cells(words);
        if self.cells.len() == self.columns.len() {
            self.end_row(run, false);
        }
    }

    /// Adds the cells that `words` begin with, up to any other output.
    fn add_cells(&mut self, words: &[&str]) {
        for &word in words {
            // Before version 2.13 a test that reduces nothing left `redop` blank.
            if self.next_column() == Some("redop") && is_figure(word) {
                self.cells.push(String::new());
            }
            if self.next_column().is_none() {
                return;
            }
            let is_name = self.expects_name();
            let is_cell = |word: &str| match is_name {
                true => {
                    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                }
                false => is_figure(word),
            };
            if !is_cell(word) {
                let cell = self.before_other_output(word).filter(|cell| is_cell(cell));
                return self.cells.extend(cell.map(Into::into));
            }
            self.cells.push(word.into());
        }
    }

    fn expects_name(&self) -> bool {
        matches!(self.next_column(), Some("type" | "redop"))
    }

    fn next_column(&self) -> Option<&str> {
        self.columns.get(self.cells.len()).map(String::as_str)
    }

    /// The cell that other output has run into, as `-1` in `-1gpu01:4100:4163`. A server's name may
    /// begin with digits, so the names in the `# Rank` lines decide where they can.
    fn before_other_output<'a>(&self, word: &'a str) -> Option<&'a str> {
        let head = word.split(':').next()?;
        let mut starts = head.char_indices().map(|(index, _)| index).take(MAX_HOST_NAME);
        if let Some(end) = starts.find(|&start| self.servers.contains(&head[start..])) {
            return Some(&head[..end]);
        }
        // A piece of a row ends with its root, or with its count of wrong values.
        let end = word.find(|c: char| !c.is_ascii_digit() && c != '-')?;
        let cell = if word.starts_with("n/a") { "n/a" } else { &word[..end] };
        ["root", "wrong"].contains(&self.next_column()?).then_some(cell)
    }

    /// Ends the row that is being read. Only the last row may lack its figures, as a test that hangs
    /// or crashes leaves it.
    pub fn end_row(&mut self, run: &mut Run, is_last: bool) {
        let cells = std::mem::take(&mut self.cells);
        let names = self.columns.iter().map(String::as_str);
        let row = Vec::from_iter(names.zip(cells.iter().map(String::as_str)));
        let has_figures = row.iter().any(|&(column, _)| column == "busbw");
        match &row[..] {
            [] => {}
            _ if is_last && !has_figures => run.unread_lines.push(self.row_line),
            _ => run.add_row(self.row_line, &row),
        }
    }
}
