//! `rocelab evaluate`: heuristics run over a suite of scenarios, on the same seeds.
//!
//! A case is one heuristic on one scenario, with a run for each seed.

pub(crate) mod baselines;
mod case;
mod comparable;
mod entries;
mod evaluator;
mod gate;
mod options;
pub(crate) mod outcome;
mod plan;
mod scoring;
pub(crate) mod suite;

pub(crate) use case::FEWEST_TO_CALIBRATE;
pub(crate) use entries::{Entry, in_worlds, screen_worlds};
pub(crate) use evaluator::Evaluator;
pub(crate) use gate::RESOLUTION;
pub(crate) use options::{Heuristic, HeuristicKind, Options};
pub(crate) use plan::{EvaluationPlan, RerunCommand};
