//! The graph of hosts, switches and links, and the routes through it.

mod build;
mod gpus;
mod graph;
pub(crate) mod hash;
mod interfaces;
mod routes;
mod select;
mod server;

pub(crate) use gpus::Gpu;
pub(crate) use graph::{NodeId, Port, PortId, Topology};
pub(crate) use interfaces::{canonical_interface, is_same_interface};
pub(crate) use routes::{Address, RouteTable, Routes};
pub(crate) use server::ServerInterconnect;
