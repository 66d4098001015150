//! Collects the audit's findings, and merges those that differ only in their place.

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
        let what = format!("it has no effect, because {why}");
        self.add(severity, "ineffective_setting", key, what, fix.into());
    }

    /// One finding for each problem, the most severe first.
    pub fn into_findings(mut self) -> Vec<Finding> {
        self.0.sort_by(|a, _, b, _| b.severity.cmp(&a.severity));
        let mut by_code = IndexMap::<&str, Vec<_>>::new();
        for (problem, places) in &self.0 {
            by_code.entry(problem.code).or_default().push((problem, places));
        }
        let mut findings = Vec::new();
        for problems in by_code.values() {
            for (index, (problem, places)) in problems.iter().take(MAX_PER_CODE).enumerate() {
                let mut message = problem.what.clone();
                if places.len() > 1 {
                    let others = list_first_few(places.iter().skip(1).cloned());
                    message += &format!(". The same holds at {others}");
                }
                if index + 1 == MAX_PER_CODE && problems.len() > MAX_PER_CODE {
                    let unlisted = problems.len() - MAX_PER_CODE;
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
