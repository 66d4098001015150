//! The kinds of output, and the files of each.

use serde::{Deserialize, Serialize};

use super::names::*;

/// What a command writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutputKind {
    Run,
    Check,
    Ramp,
    Sweep,
    Calibration,
    Diff,
    Evaluation,
    Comparison,
    Explanation,
    Fit,
    Identification,
    Replay,
    /// An imported measurement.
    Measurement,
    Export,
    Ticket,
    /// The report of another folder.
    Report,
    /// An imported scenario, topology or settings.
    Import,
    /// Files that stand alone: a JUnit report, or captures without `--out`.
    SingleFile,
    /// Files of which the folder keeps no record: the user's own from `init`, and Slurm tasks'.
    Unrecorded,
}

const REPORT_FILES: [&str; 4] = [PROVENANCE, REPORT, TRACE, METRICS];

impl OutputKind {
    /// The kinds that have a provenance and a report.
    const REPORTED: [Self; 8] = [
        Self::Run,
        Self::Ramp,
        Self::Sweep,
        Self::Calibration,
        Self::Diff,
        Self::Evaluation,
        Self::Comparison,
        Self::Explanation,
    ];

    /// The kind whose provenance names this `outcome`.
    pub(super) fn with_outcome(outcome: &str) -> Option<Self> {
        Self::REPORTED.into_iter().find(|kind| kind.outcome_file() == outcome)
    }

    /// Whether it is an outcome, of which a folder holds one. The other kinds may lie beside that.
    pub(super) fn is_outcome(self) -> bool {
        !matches!(self, Self::Import | Self::SingleFile | Self::Unrecorded)
    }

    pub(super) fn has_report(self) -> bool {
        Self::REPORTED.contains(&self) || self == Self::Report
    }

    /// The file that has the outcome, or nothing for a kind that has no such file.
    pub(super) fn outcome_file(self) -> &'static str {
        self.data_files().first().copied().unwrap_or_default()
    }

    /// The files that every output of this kind has, with its outcome first and without its report.
    pub(super) fn data_files(self) -> &'static [&'static str] {
        match self {
            Self::Run => {
                &[RESULT, RESOLVED_SCENARIO, FLOWS, STEPS, ITERATIONS, PORTS, SERIES, PAUSES]
            }
            Self::Check => &[CHECK],
            Self::Ramp => &[RAMP, RAMP_TABLE, RESOLVED_SCENARIO],
            Self::Sweep => &[SWEEP, SWEEP_TABLE, SWEEP_PLAN, SWEEP_RUNS],
            Self::Calibration => &[CALIBRATION, PROGRESS],
            Self::Diff => &[DIFF, JUNIT],
            Self::Evaluation => &[EVALUATION, JUNIT, PROGRESS],
            Self::Comparison => &[COMPARISON],
            Self::Explanation => &[EXPLANATION, RESOLVED_SCENARIO],
            Self::Fit => &[FIT, PROFILE, FITTED_SCENARIO],
            Self::Identification => &[IDENTIFICATION],
            Self::Replay => &[RESULT, RESOLVED_SCENARIO, FLOWS, STEPS, ITERATIONS],
            Self::Measurement => &[RESULT],
            Self::Ticket => &[TICKET, TICKET_PAGE],
            Self::Export | Self::Report | Self::Import | Self::SingleFile | Self::Unrecorded => &[],
        }
    }

    /// The provenance and the report, less its charts.
    pub(super) fn report_files(self) -> &'static [&'static str] {
        match self {
            Self::Run => &REPORT_FILES,
            Self::Report => &REPORT_FILES[1..],
            _ if self.has_report() => &REPORT_FILES[..2],
            _ => &[],
        }
    }

    /// What a message calls it.
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Run => "a run",
            Self::Check => "a check",
            Self::Ramp => "a ramp",
            Self::Sweep => "a sweep",
            Self::Calibration => "a calibration",
            Self::Diff => "a diff",
            Self::Evaluation => "an evaluation",
            Self::Comparison => "a comparison",
            Self::Explanation => "an explanation",
            Self::Fit => "a fit",
            Self::Identification => "a set of experiments",
            Self::Replay | Self::Measurement => "a measurement",
            Self::Export => "an export",
            Self::Ticket => "a ticket",
            Self::Report => "a report",
            Self::Import => "another import",
            Self::SingleFile | Self::Unrecorded => "another command",
        }
    }
}
