//! What workloads ask of the fabric, found without simulating. Models and traces make no
//! connection here, so they may be of any size.

mod footprint;
mod job;
mod reach;
mod sampling;
mod size;
mod workloads;

pub(crate) use job::OperationRow;
pub(crate) use reach::Reach;
pub(crate) use size::ProgramSize;
pub(crate) use workloads::{Demand, JobOutline, WorkloadDemand};
