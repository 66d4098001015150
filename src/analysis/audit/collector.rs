//! Collects the audit's findings, and merges those that differ only in their place or their figures.

use indexmap::{IndexMap, IndexSet};

use crate::analysis::wording::list_first_few;
use crate::results::{Finding, Severity};

/// The most findings that are listed for one code.
const MAX_PER_CODE: usize = 16;

/// A finding without its place.
#[derive(PartialEq, Eq, Hash)]
struct Problem {
    severity: Severity,
    code: &'static str,
    what: String,
    fix: String,
}

impl Problem {
    /// What like problems have in common: their words, without figures, units and quoted names.
    /// Each error needs its own fix, so errors are alike only if they are equal.
    fn likeness(&self) -> (Severity, Vec<&str>) {
        if self.severity == Severity::Error {
            return (self.severity, vec![&self.what, &self.fix]);
        }
        let unquoted = self.what.split('`').step_by(2).chain([self.fix.as_str()]);
        let words = unquoted.flat_map(|text| text.split(|each: char| !each.is_alphabetic()));
        let is_kept = |word: &&str| !["", "B", "KB", "MB", "GB"].contains(word);
        (self.severity, words.filter(is_kept).collect())
    }
}

/// Each problem with the places that have it. One mistake in a section shows on every port, and
/// should be reported once.
#[derive(Default)]
pub(super) struct FindingCollector(IndexMap<Problem, IndexSet<String>>);

impl FindingCollector {
    pub fn add(
        &mut self,
        severity: Severity,
        code: &'static str,
        place: String,
        what: String,
        fix: String,
    ) {
        self.0.entry(Problem { severity, code, what, fix }).or_default().insert(place);
    }

    /// Reports a setting that has no effect, for the reason `why`.
    pub fn add_ineffective(&mut self, severity: Severity, key: String, why: &str, fix: &str) {
        let what = format!("this setting has no effect, because {why}");
        self.add(severity, "ineffective_setting", key, what, fix.into());
    }

    /// One finding for each error, and for each set of like warnings or notes, the most severe first.
    pub fn into_findings(mut self) -> Vec<Finding> {
        self.0.sort_by(|a, _, b, _| b.severity.cmp(&a.severity));
        let mut by_code = IndexMap::<&str, IndexMap<_, Vec<_>>>::new();
        for (problem, places) in &self.0 {
            let of_code = by_code.entry(problem.code).or_default();
            of_code.entry(problem.likeness()).or_default().push((problem, places));
        }
        let mut findings = Vec::new();
        for sets in by_code.values() {
            for (index, alike) in sets.values().take(MAX_PER_CODE).enumerate() {
                let (problem, places) = alike[0];
                let mut message = problem.what.clone();
                if places.len() > 1 {
                    let others = list_first_few(places.iter().skip(1).cloned());
                    message += &format!(". The same holds at {others}");
                }
                if alike.len() > 1 {
                    let others =
                        IndexSet::<_>::from_iter(alike[1..].iter().flat_map(|each| each.1));
                    let others = list_first_few(others.into_iter().cloned());
                    message +=
                        &format!(". The like holds, with other figures or workloads, at {others}");
                }
                if index + 1 == MAX_PER_CODE && sets.len() > MAX_PER_CODE {
                    let unlisted = sets.len() - MAX_PER_CODE;
                    message += &format!(". {unlisted} more findings of this kind are not listed");
                }
                let message = format!("{message}. Fix: {}", problem.fix);
                findings.push(Finding::new(
                    problem.severity,
                    problem.code,
                    places[0].clone(),
                    message,
                ));
            }
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings
    }
}
