//! The link between the GPUs of a host.

use crate::scenario::topology::Server;
use crate::units::{Rate, Time};

/// Every host's number of GPUs, and the link that joins them, such as NVLink.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ServerInterconnect {
    pub gpus: u16,
    pub rate: Rate,
    pub latency: Time,
}

impl ServerInterconnect {
    pub(super) fn new(server: &Server, rails: u32) -> Self {
        let gpus = server.gpus.0.map_or(rails as u16, |gpus| gpus.0 as u16);
        Self { gpus, rate: server.rate, latency: server.latency.0 }
    }
}

impl Default for ServerInterconnect {
    fn default() -> Self {
        Self::new(&Server::default(), 1)
    }
}
