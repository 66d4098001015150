//! What the user asks to have evaluated, and how.

use super::baselines::Baseline;
use crate::experiment::heuristics::Control;
use crate::experiment::heuristics::child::Supervision;

/// One of the heuristics under evaluation.
#[derive(Debug, Clone)]
pub(crate) struct Heuristic {
    pub name: String,
    pub kind: HeuristicKind,
}

impl Heuristic {
    /// The program and its arguments, which a built-in heuristic does not have.
    pub fn words(&self) -> &[String] {
        match &self.kind {
            HeuristicKind::BuiltIn(_) => &[],
            HeuristicKind::Offline(words) | HeuristicKind::Online(words) => words,
        }
    }

    pub(super) fn is_online(&self) -> bool {
        matches!(
            self.kind,
            HeuristicKind::Online(_)
                | HeuristicKind::BuiltIn(Baseline::Online(_) | Baseline::Oracle)
        )
    }

    pub(super) fn is_built_in(&self) -> bool {
        matches!(self.kind, HeuristicKind::BuiltIn(_))
    }
}

/// A user's heuristic is given as a program and its arguments.
#[derive(Debug, Clone)]
pub(crate) enum HeuristicKind {
    BuiltIn(Baseline),
    Offline(Vec<String>),
    Online(Vec<String>),
}

pub(crate) struct Options<'a> {
    /// If they are not given, users' heuristics get further seeds for the gate.
    pub seeds: Option<u64>,
    /// Whether the outcome is stored, and so may become a baseline.
    pub is_stored: bool,
    pub suite: u32,
    /// Whether a comparison that stays undecided fails.
    pub is_strict: bool,
    /// The trials that an offline heuristic may use for each scenario and seed.
    pub budget: u64,
    pub control: Control,
    pub supervision: Supervision,
    pub constraints: &'a [String],
    pub objective: Option<&'a str>,
    /// The name of the reference heuristic, which wins and losses are against.
    pub against: &'a str,
    /// The relative change in the objective that still counts as none.
    pub tolerance: f64,
}
