//! Taps, which record the frames that a port sends, for a packet capture.

use crate::device::{Kind, Packet, Stamp};
use crate::topology::{NodeId, PortId};
use crate::units::Rate;

/// A tap on one direction of a link.
#[derive(Debug, Clone)]
pub(crate) struct Tap {
    pub(super) port: (NodeId, PortId),
    /// The mailbox of the port's peer.
    mailbox: u32,
    /// The link's present rate, which a fault may change.
    pub(super) rate: Rate,
    /// How many more bytes of frames to record. The frame that uses them up is still recorded.
    bytes_left: u64,
    pub(super) frames: Vec<(Stamp, Packet, Rate)>,
}

impl Tap {
    pub(super) fn new(port: (NodeId, PortId), mailbox: u32, rate: Rate, bytes_left: u64) -> Self {
        Self { port, mailbox, rate, bytes_left, frames: Vec::new() }
    }

    /// Records a frame, and returns the mailbox to forward it to.
    pub(super) fn record(&mut self, stamp: Stamp, packet: &Packet) -> u32 {
        if self.bytes_left > 0 && packet.kind != Kind::Options {
            self.bytes_left = self.bytes_left.saturating_sub(packet.frame.into());
            self.frames.push((stamp, *packet, self.rate));
        }
        self.mailbox
    }
}
