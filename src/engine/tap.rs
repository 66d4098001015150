//! The frames that chosen ports sent, for a packet capture.

use crate::device::{Packet, Stamp};
use crate::topology::{NodeId, PortId};
use crate::units::Rate;

/// One direction of a link.
#[derive(Debug, Clone)]
pub(crate) struct Tap {
    pub(super) port: (NodeId, PortId),
    mailbox: u32,
    /// Faults may change it.
    pub(super) rate: Rate,
    /// Bytes of frames that it may still keep. It keeps the one that uses them up.
    bytes_left: u64,
    pub(super) frames: Vec<(Stamp, Packet, Rate)>,
}

impl Tap {
    pub(super) fn new(port: (NodeId, PortId), mailbox: u32, rate: Rate, bytes_left: u64) -> Self {
        Self { port, mailbox, rate, bytes_left, frames: Vec::new() }
    }

    /// Returns the mailbox that the frame is really for.
    pub(super) fn record(&mut self, stamp: Stamp, packet: &Packet) -> u32 {
        if self.bytes_left > 0 {
            self.bytes_left = self.bytes_left.saturating_sub(packet.frame.into());
            self.frames.push((stamp, *packet, self.rate));
        }
        self.mailbox
    }
}
