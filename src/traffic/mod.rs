//! Workloads compiled to programs that each host runs by itself.
//!
//! A lane is a sequence of steps that one host runs, and a program is many lanes that run at once.
//! A step waits only on what reaches its own host, as on a real machine.

mod builder;
mod collective;
mod compile;
mod connection;
#[cfg(feature = "cli")]
pub(crate) mod demand;
mod distribution;
#[cfg(feature = "cli")]
mod fingerprint;
mod flows;
mod gates;
pub(crate) mod graph;
mod group_call;
pub(crate) mod ideal;
pub(crate) mod inference;
pub(crate) mod job;
mod lanes;
mod model;
mod nic_choice;
mod poisson;
mod program;
mod script;
mod span;
mod step;
mod streams;
pub(crate) mod trace;
mod transfer;
mod transport;

pub(crate) use connection::{
    Connection, ConnectionId, End, Operation, QpAttributes, Role, TcpOptions,
};
pub(crate) use gates::{CallEvent, CallEventKind, TIMED_USES};
pub(crate) use group_call::{Amounts, GroupCall, Onset};
pub(crate) use lanes::{HostIo, LaneRunner};
use program::{Lane, LocalPath, Trigger};
pub(crate) use program::{Program, WorkloadPlan};
pub(crate) use script::{Cursor, Script};
pub(crate) use span::RankSpan;
pub(crate) use step::{SignalId, Step};
pub(crate) use transfer::Transfer;
pub(crate) use transport::Transport;
