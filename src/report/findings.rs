//! Findings as paragraphs.

use super::layout::{indented, sanitized};
use crate::results::{Finding, Severity};

/// One line: the severity, the code and the place.
pub(crate) fn finding_headline(finding: &Finding) -> String {
    let severity = match finding.severity {
        Severity::Info => "note",
        Severity::Warning => "warning",
        Severity::Error => "error",
    };
    format!("{severity}: {} at {}", finding.code, sanitized(&finding.place))
}

/// A finding's message, with its next step or fix on a line of its own.
pub(super) fn message_lines(finding: &Finding) -> String {
    sanitized(&finding.message).replace(". Next: ", ".\nNext: ").replace(". Fix: ", ".\nFix: ")
}

pub(super) fn finding(finding: &Finding) -> String {
    format!("{}\n{}", finding_headline(finding), indented(&message_lines(finding), "  "))
}

/// The output of `check`: every finding, and a count of each severity.
pub(crate) fn check(findings: &[Finding]) -> String {
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let verdict = match [Severity::Error, Severity::Warning, Severity::Info].map(count) {
        [0, 0, 0] => {
            "No findings: MTUs, priorities, PFC, headroom and thresholds agree along every path."
                .into()
        }
        [errors, warnings, notes] => {
            format!("Errors: {errors}. Warnings: {warnings}. Notes: {notes}.")
        }
    };
    findings.iter().map(finding).chain([verdict]).collect::<Vec<_>>().join("\n\n") + "\n"
}
