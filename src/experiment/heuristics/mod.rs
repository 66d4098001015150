//! Tuners of thresholds, and the loops that run them.
//!
//! An [`Offline`] one proposes settings and is shown each trial. An [`Online`] one acts inside a run:
//!
//! ```
//! use rocelab::heuristics::{Control, Failure, Online, Settings, steer};
//! use rocelab::results::Observation;
//!
//! /// Marks early on any switch that has paused.
//! struct Wary;
//!
//! impl Online for Wary {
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
//! assert!(steer(&scenario, &mut Wary, &Control::default())?.passed());
//! # Ok::<(), rocelab::Error>(())
//! ```
//!
//! [`serve_offline`] and [`serve_online`] make either a program that `rocelab evaluate` can run.

pub(crate) mod child;
mod context;
pub(crate) mod offline;
pub(crate) mod online;
mod protocol;
mod settings;

pub use context::Context;
pub use offline::{Offline, Proposal, Trial, tune};
pub use online::{Control, Online, steer};
pub use protocol::{serve_offline, serve_online};
pub use settings::Settings;

use super::trial::Abort;
use crate::Error;

/// Why a heuristic cannot go on.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

fn failed(cause: Failure) -> Error {
    cause.downcast::<Error>().map_or_else(
        |cause| Error::new("", format!("the heuristic failed: {cause}"), "mend it"),
        |own| *own,
    )
}

/// For work that nothing can interrupt.
fn refusal(halt: Abort) -> Error {
    let Abort::Refused(error) = halt else { unreachable!("nothing interrupts it") };
    error
}
