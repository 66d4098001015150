//! Measurements that other tools made, as results.

pub(crate) mod counters;
mod imported;
mod lines;
pub(crate) mod nccl;
mod nics;
pub(crate) mod perftest;
mod switches;
mod table;

pub(crate) use imported::{ImportedMeasurement, ImportedTest, ImportedTests};
