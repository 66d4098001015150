//! Tuners of thresholds, and the loops that run them.
//!
//! An [`Offline`] heuristic proposes settings and is shown each trial. An [`Online`]
//! heuristic acts inside a run:
//!
//! ```
//! use rocelab::heuristics::{Control, Failure, Online, Settings, steer};
//! use rocelab::results::Observation;
//!
//! /// Marks early on any switch that has paused.
//! struct MarkEarly;
//!
//! impl Online for MarkEarly {
//!     fn act(&mut self, seen: &Observation) -> Result<Settings, Failure> {
//!         let paused = seen.ports.iter().filter(|port| !port.is_host && port.pauses_sent > 0);
//!         Ok(paused.map(|port| (format!("{}:switch.queues.3.ecn.kmin", port.node), "20KB")).collect())
//!     }
//! }
//!
//! let scenario: rocelab::Scenario = r#"{
//!     "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 5 },
//!     "workloads": [{ "kind": "incast", "senders": "host[1-4]", "receiver": "host0", "size": "2MB" }],
//! }"#
//! .parse()?;
//! assert!(steer(&scenario, &mut MarkEarly, &Control::default())?.passed());
//! # Ok::<(), rocelab::Error>(())
//! ```
//!
//! [`serve_offline`] and [`serve_online`] turn either kind into a program that `rocelab evaluate` can run.

#[cfg(feature = "cli")]
pub(crate) mod actions;
#[cfg(feature = "cli")]
pub(crate) mod child;
mod context;
mod failure;
pub(crate) mod offline;
pub(crate) mod online;
mod protocol;
mod settings;
#[cfg(feature = "cli")]
mod watchdog;

pub use context::Context;
pub use failure::Failure;
pub use offline::{Offline, Proposal, Trial, tune};
pub use online::{Control, Online, steer};
pub use protocol::{serve_offline, serve_online};
pub use settings::Settings;
