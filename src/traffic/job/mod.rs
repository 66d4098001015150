//! Jobs: ranks that go through iterations of collectives, and perhaps of compute.

mod benchmark;
#[cfg(feature = "cli")]
mod benchmark_graph;
mod compile;
mod group_calls;
mod ideal;
mod instances;
mod lanes;
mod parallelism;
mod pass_traffic;
mod routines;
mod schedule;
mod spec;
#[cfg(test)]
mod tests;
mod training;

#[cfg(feature = "cli")]
pub(crate) use compile::STORAGE;
pub(crate) use instances::{Instance, instances};
pub(crate) use spec::Job;
#[cfg(test)]
pub(crate) use spec::check;

pub(crate) use super::program::{IdealLabel, JobGoal, JobPlan, LabelKind};
pub(crate) use super::span::Activity;
