//! Measurements that other tools made, as results.

pub(crate) mod counters;
mod imported;
mod lines;
pub(crate) mod nccl;
pub(crate) mod perftest;
mod table;

pub(crate) use imported::{ImportedMeasurement, ImportedTest, ImportedTests};
