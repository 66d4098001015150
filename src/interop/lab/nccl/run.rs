//! One run of an nccl-tests program, as its text or its JSON gives it.

use std::collections::{BTreeMap, BTreeSet};

use super::row::{Cells, Row, Timing};
use super::setup::Setup;
use crate::analysis::{count, list_first_few};

/// What a `# Rank` line says.
#[derive(Debug, Clone)]
pub(super) struct Rank {
    pub group: u64,
    pub server: String,
    pub device: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Run {
    /// The run's first line, or 0 in JSON.
    pub line: usize,
    /// The program, as the run names it and as a command above the run does.
    pub program: Option<String>,
    pub command: Option<String>,
    pub ranks: BTreeMap<u32, Rank>,
    pub setup: Setup,
    pub rows: Vec<Row>,
    /// The first line that makes the run unusable, with the cause.
    pub error: Option<(usize, &'static str)>,
    /// Whether the run reported a failure, and whether it got as far as its summary.
    pub has_failed: bool,
    pub has_summary: bool,
    pub is_in_place: bool,
    /// The lines of rows that have no figures, or that are outside the table.
    pub unread_lines: Vec<usize>,
}

impl Run {
    pub fn add_row(&mut self, line: usize, cells: &Cells) {
        match Row::read(cells) {
            Ok(row) => self.rows.push(row),
            Err(cause) => _ = self.error.get_or_insert((line, cause)),
        }
    }

    /// The rows that measure something. A size under one element for each rank comes out as 0.
    pub fn measured_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.size_bytes > 0 && row.has_time())
    }

    /// Sentences on whatever was left out, or was not taken as printed.
    pub fn notes(&self, file: &str) -> Vec<String> {
        let mut notes = Vec::new();
        let rows_where = |test: fn(&Row) -> bool| self.rows.iter().filter(|row| test(row)).count();
        if let Some(last) = self.rows.last().filter(|_| self.has_failed || !self.has_summary) {
            let how = if self.has_failed { "reports a FAILURE" } else { "stops with no summary" };
            let size = last.size_bytes;
            notes.push(format!(
                "a run in {file} {how} after {size} bytes, so any later size is missing"
            ));
        }
        if !self.unread_lines.is_empty() {
            let lines =
                list_first_few(self.unread_lines.iter().map(|line| format!("{file}:{line}")));
            notes.push(format!("left out {lines}: a row with no figures, or outside its table"));
        }
        if let empty @ 1.. = rows_where(|row| row.size_bytes == 0) {
            notes.push(format!("left out {} of 0 bytes", count(empty, "row")));
        }
        if let vague @ 1.. = rows_where(|row| row.size_bytes > 0 && !row.has_time()) {
            let rows = count(vague, "row");
            notes.push(format!("left out {rows} under 0.1 GB/s, where algbw has too few digits to give the time; run without -C 1"));
        }
        if rows_where(|row| row.timing == Timing::CpuTime) > 0 {
            notes.push("took each time as size over algbw, since the cputime column of -C 1 is the CPU's time and not the collective's".into());
        }
        if rows_where(|row| row.timing == Timing::Exponent) > 0 {
            notes.push("took times of 10 s or more as size over algbw, since they are printed with two digits".into());
        }
        if self.is_in_place || rows_where(|row| row.is_in_place) > 0 {
            notes.push("took the in-place columns where there are no out-of-place ones".into());
        }
        if BTreeSet::from_iter(self.rows.iter().map(|row| (&row.element, &row.operator))).len() > 1
        {
            notes.push("took the rows of different types and operators as repeats".into());
        }
        notes
    }
}
