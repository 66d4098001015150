//! Time, and the delivery of events to devices.
//!
//! [`Run`] owns a [`Model`] and moves a [`Scheduler`] from one control time to the next.
//! [`Windowed`] is the scheduler in use, and `collect` turns the devices' state into results.

mod arrivals;
mod calendar;
mod collect;
mod deadlock;
mod episodes;
mod fast;
mod faults;
mod flow_list;
mod flow_sample;
mod inboxes;
mod job_series;
mod model;
mod partition;
#[cfg(test)]
mod properties;
mod rate_series;
mod records;
#[cfg(test)]
mod reference;
mod run;
mod scheduler;
mod series;
mod tap;
mod traffic_time;
mod window;
mod windowed;
mod workers;

pub(crate) use collect::{CapturedFrame, ReplayRecords};
#[cfg(feature = "cli")]
pub(crate) use flow_sample::MAX_LISTED;
pub(crate) use model::Model;
use records::WorkloadRecords;
pub(crate) use run::Run;
use scheduler::Scheduler;
pub(crate) use windowed::{EngineTuning, Windowed};
