//! The types and syntax that the vendors' readers and writers share.

mod account;
mod change;
mod config;
mod device;
mod edit;
mod hardware;
pub(super) mod indented;
mod interfaces;
mod location;
mod options;
mod pasted;
mod port;
mod print;
mod random_detect;
mod recognise;
mod vocabulary;
pub(super) mod words;

pub(crate) use account::{AccountEntry, ImportAccount};
pub(super) use change::{ActiveCurve, ConfigChange, QueueChange, RoutingChange};
pub(super) use config::Config;
pub(super) use device::{ImportedDevice, PortUse, resolve_settings};
pub(super) use edit::first_unused_name;
pub(crate) use hardware::Hardware;
pub(super) use hardware::MAX_PORTS;
pub(super) use interfaces::{ethernet_ports, port_use};
pub(super) use location::{Location, error_at};
pub(super) use options::{Options, Understood};
pub(super) use port::{Port, priority_map, red_curve, weight};
pub(super) use random_detect::read_random_detect;
pub(super) use recognise::other_system;
pub(super) use vocabulary::bears_on_qos;

pub(crate) use crate::scenario::dialect::Dialect;
