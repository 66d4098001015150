//! A discrete-event, packet-level simulator for RoCEv2 fabrics.
//!
//! Read a [`Scenario`], build a [`Simulation`] from it, and look at its [`results`]:
//!
//! ```
//! use rocelab::units::Time;
//! use rocelab::{Scenario, Simulation};
//!
//! let scenario: Scenario = r#"{
//!     "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 5 },
//!     "workloads": [{ "kind": "incast", "senders": "host[1-4]", "receiver": "host0", "size": "2MB" }],
//! }"#
//! .parse()?;
//! let mut simulation = Simulation::new(&scenario)?;
//! simulation.advance_to(Time::from_us(2));
//!
//! // Branch, and go on in the copy without ECN.
//! let mut branch = simulation.clone();
//! branch.reconfigure(&scenario.with("switch.queues.3.ecn.enabled", "false")?)?;
//!
//! assert!(simulation.run().totals.cnps > Some(0));
//! assert_eq!(branch.run().totals.cnps, Some(0));
//! # Ok::<(), rocelab::Error>(())
//! ```
//!
//! The default features `cli` and `reports` serve only the `rocelab` program. With
//! `default-features = false` the library has the same API, and builds sooner.

#![warn(clippy::too_many_lines)]
// Parts of the shared modules have their only callers in the program and its reports.
#![cfg_attr(not(feature = "reports"), allow(dead_code, unused_imports))]

mod analysis;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod device;
mod engine;
mod experiment;
mod fabric;
#[cfg(feature = "cli")]
mod interop;
#[cfg(feature = "cli")]
mod lab;
#[cfg(feature = "cli")]
mod program;
#[cfg(feature = "cli")]
mod report;
pub mod results;
mod scenario;
#[cfg(feature = "cli")]
mod store;
mod topology;
mod traffic;
pub mod units;

pub use experiment::{Progress, Simulation, heuristics};
pub use scenario::{Error, Scenario};
