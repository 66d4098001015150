//! What is wrong with a configuration for its traffic, found without simulating.

mod buffers;
mod links;
mod settings;
mod trace;
mod workloads;

use indexmap::{IndexMap, IndexSet};

use super::wording::some_of;
use crate::fabric::Fabric;
use crate::results::{Finding, Severity};
use crate::scenario::Document;
use crate::traffic::Program;

/// Different findings of one code.
const LISTED: usize = 16;

/// The worst first.
pub(crate) fn audit(document: &Document, fabric: &Fabric, program: &Program) -> Vec<Finding> {
    let mut notes = Notes::default();
    let trace = trace::Trace::new(fabric, program);
    links::check(fabric, program, &trace, &mut notes);
    buffers::check(fabric, program, &mut notes);
    settings::check(document, fabric, trace.priorities(), &mut notes);
    workloads::check(document, program, &mut notes);
    notes.findings()
}

/// One mistake in a section shows on every port, so places with the same words are one finding.
#[derive(Debug, Default)]
struct Notes(IndexMap<(Severity, &'static str, String, String), IndexSet<String>>);

impl Notes {
    fn add(
        &mut self,
        severity: Severity,
        code: &'static str,
        place: String,
        what: String,
        fix: String,
    ) {
        self.0.entry((severity, code, what, fix)).or_default().insert(place);
    }

    fn findings(mut self) -> Vec<Finding> {
        self.0.sort_by(|a, _, b, _| b.0.cmp(&a.0));
        let mut by_code = IndexMap::<&str, Vec<_>>::new();
        self.0.iter().for_each(|note| by_code.entry(note.0.1).or_default().push(note));
        let mut findings = Vec::new();
        for notes in by_code.values() {
            for (index, ((severity, code, what, fix), places)) in
                notes.iter().take(LISTED).enumerate()
            {
                let mut message = what.clone();
                if places.len() > 1 {
                    message +=
                        &format!(". The same holds at {}", some_of(places.iter().skip(1).cloned()));
                }
                if index + 1 == LISTED && notes.len() > LISTED {
                    message += &format!(
                        ". {} more findings of this kind are not listed",
                        notes.len() - LISTED
                    );
                }
                findings.push(Finding::new(
                    *severity,
                    code,
                    places[0].clone(),
                    format!("{message}. Fix: {fix}"),
                ));
            }
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings
    }
}
