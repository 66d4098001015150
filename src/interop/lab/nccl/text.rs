//! The runs in nccl-tests' printed output. Each kind of line is known by its words wherever they
//! stand, so that a prefix does not matter.

use std::mem::{replace, take};

use super::row::WRONG;
use super::run::{Rank, Run};
use super::setup::Setup;
use super::table::{Table, row_start};
use crate::interop::lab::lines::untagged_lines;

const OTHER_UNITS: &str = "the table's units are not (B), (us) and (GB/s)";

/// The parts of a run's output, in their order. A part that comes again begins another run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Name,
    Parameters,
    Ranks,
    Table,
    Summary,
}

#[derive(Debug, Default)]
struct Reader {
    runs: Vec<Run>,
    part: Option<Part>,
    table: Option<Table>,
    /// The halves that the line above the next table names.
    has_out_of_place: bool,
    has_in_place: bool,
    /// The variables that hold for all later runs.
    exported: Setup,
    /// What the commands since the last run began say of the next.
    next: Run,
}

pub(super) fn runs(text: &str) -> Vec<Run> {
    let mut reader = Reader::default();
    untagged_lines(text).for_each(|(number, line)| reader.read_line(number, &line));
    reader.end_table();
    reader.runs
}

/// The words that follow `phrase`.
fn after<'a>(words: &'a [&'a str], phrase: &[&str]) -> Option<&'a [&'a str]> {
    let start = words.windows(phrase.len()).position(|each| each == phrase)?;
    Some(&words[start + phrase.len()..])
}

fn read_rank(words: &[&str]) -> Option<(u32, Rank)> {
    let is_start = |first: &[&str]| first[0] == "rank" && ["group", "pid"].contains(&first[2]);
    let words = &words[words.windows(3).position(is_start)?..];
    let number = |name| after(words, &[name])?.first()?.parse().ok();
    let rank = Rank {
        group: number("group").unwrap_or(0),
        server: (*after(words, &["on"])?.first()?).into(),
        device: number("device"),
    };
    Some((words[1].parse().ok()?, rank))
}

impl Reader {
    fn read_line(&mut self, number: usize, line: &str) {
        let lower = line.to_lowercase();
        let words = Vec::from_iter(
            lower.split(|c: char| c.is_whitespace() || c == '#').filter(|word| !word.is_empty()),
        );
        let is_comment = line.trim_start().starts_with("# ");
        if let Some(message) = after(&words, &["nccl", "info"]) {
            let run = self.runs.last_mut().unwrap_or(&mut self.next);
            run.setup.read_debug(number, &message.join(" "));
        } else if !is_comment && after(&words, &["nccl", "warn"]).is_none() {
            self.read_command(number, line, &words);
        }
        if self.read_heading(number, &words) || is_comment {
            return;
        }
        let Some(run) = self.runs.last_mut() else {
            return self.next.unread_lines.extend(row_start(&words).map(|_| number));
        };
        let has_failed = after(&words, &["test"]).is_some_and(|rest| {
            rest.iter().take(2).any(|word| ["failure", "timeout"].contains(word))
        });
        run.has_failed |= has_failed;
        match &mut self.table {
            Some(table) => table.read_line(run, number, &words),
            None => run.unread_lines.extend(row_start(&words).map(|_| number)),
        }
    }

    /// Reads a line of a shell. What is exported lasts, while a command's own variables do not.
    fn read_command(&mut self, number: usize, line: &str, words: &[&str]) {
        let command =
            words.windows(2).find(|pair| pair[0].contains("_perf") && pair[1].starts_with('-'));
        if let Some(command) = command {
            self.next.command = Some(command[0].into());
        }
        let is_variable = |word: &&str| word.contains("nccl_") && word.contains('=');
        if !words.iter().any(is_variable) {
            return;
        }
        let is_for_one_run =
            command.is_some() || words.contains(&"-x") || words.last() == Some(&"\\");
        let is_exported = words.contains(&"export")
            || !is_for_one_run
                && words.last().is_some_and(|word| word.starts_with("nccl_"))
                && words.len() <= 3;
        if is_exported {
            self.exported.read_variables(number, line);
        }
        if is_exported || is_for_one_run {
            self.next.setup.read_variables(number, line);
        }
    }

    /// Reads a line that nccl-tests begins with `#`, and returns whether this was one.
    fn read_heading(&mut self, number: usize, words: &[&str]) -> bool {
        if let Some([name, ..]) = after(words, &["collective", "test", "starting:"]) {
            self.enter(Part::Name, number, false).program = Some((*name).into());
        } else if words.iter().any(|word| word.trim_end_matches(':') == "minbytes")
            && words.iter().any(|word| word.starts_with("nthread"))
        {
            self.enter(Part::Parameters, number, false);
        } else if let Some((index, rank)) = read_rank(words) {
            let is_new = self.runs.last().is_some_and(|run| !run.ranks.contains_key(&index));
            self.enter(Part::Ranks, number, is_new).ranks.insert(index, rank);
        } else if after(words, &["size", "count", "type"]).is_some() {
            self.end_table();
            let is_in_place = take(&mut self.has_in_place) & !take(&mut self.has_out_of_place);
            let run = self.enter(Part::Table, number, true);
            run.is_in_place |= is_in_place;
            self.table = Table::new(words, run);
        } else if words.contains(&"out-of-place") || words.contains(&"in-place") {
            self.has_out_of_place |= words.contains(&"out-of-place");
            self.has_in_place |= words.contains(&"in-place");
        } else if let (Some(units), Some(run)) =
            (after(words, &["(elements)"]), self.runs.last_mut())
        {
            if units.iter().zip(["(us)", "(gb/s)"]).any(|(&unit, expected)| unit != expected) {
                run.error.get_or_insert((number, OTHER_UNITS));
            }
        } else if let Some(rest) =
            after(words, &["out", "of", "bounds", "values"]).filter(|_| self.part.is_some())
        {
            let run = self.enter(Part::Summary, number, true);
            if rest.contains(&"failed") {
                run.error.get_or_insert((number, WRONG));
            }
        } else if after(words, &["avg", "bus", "bandwidth"]).is_some() && self.part.is_some() {
            self.enter(Part::Summary, number, true);
        } else {
            return false;
        }
        true
    }

    /// Moves on to `part`, and returns the run that it belongs to.
    fn enter(&mut self, part: Part, number: usize, may_go_on: bool) -> &mut Run {
        if part != Part::Table {
            self.end_table();
        }
        if self.part.is_none_or(|last| last > part || last == part && !may_go_on) {
            let next = Run { setup: self.exported.clone(), ..Run::default() };
            self.runs.push(Run { line: number, ..replace(&mut self.next, next) });
        }
        self.part = Some(part);
        let run = self.runs.last_mut().expect("the first part begins a run");
        run.has_summary = part == Part::Summary;
        run
    }

    fn end_table(&mut self) {
        if let (Some(mut table), Some(run)) = (self.table.take(), self.runs.last_mut()) {
            table.end_row(run, true);
        }
    }
}
