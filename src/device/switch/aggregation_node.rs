//! The state of a switch's aggregation node.

use crate::device::{Host, HostEvent, Output, Packet, Stamp};

#[derive(Debug, Clone)]
pub(super) struct AggregationNode {
    /// It has a NIC for each port of the switch.
    pub endpoint: Host,
    pub outbox: Outbox,
}

/// What the endpoint has sent and reported, and the switch has yet to pass on.
#[derive(Debug, Clone, Default)]
pub(super) struct Outbox {
    /// Each frame with its egress port.
    pub frames: Vec<(usize, Packet)>,
    pub events: Vec<HostEvent>,
}

impl Output for Outbox {
    fn send(&mut self, _: Stamp, port: u32, packet: &Packet) {
        self.frames.push((port as usize, *packet));
    }

    fn report(&mut self, event: HostEvent) {
        self.events.push(event);
    }
}
