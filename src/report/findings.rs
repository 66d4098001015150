//! Findings as paragraphs.

use super::layout::{indented, plain};
use crate::results::{Finding, Severity};

pub(crate) fn headline(finding: &Finding) -> String {
    let severity = match finding.severity {
        Severity::Info => "note",
        Severity::Warning => "warning",
        Severity::Error => "error",
    };
    format!("{severity}: {} at {}", finding.code, plain(&finding.place))
}

pub(crate) fn finding(finding: &Finding) -> String {
    let message =
        plain(&finding.message).replace(". Next: ", ".\nNext: ").replace(". Fix: ", ".\nFix: ");
    format!("{}\n{}", headline(finding), indented(&message, "  "))
}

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
