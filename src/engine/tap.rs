//! The frames that chosen ports sent, for a packet capture.

use super::{Run, Windowed};
use crate::device::{Kind, Packet, Stamp};
use crate::topology::{NodeId, PortId};
use crate::units::{Rate, Time};

/// One direction of a link.
#[derive(Debug, Clone)]
pub(crate) struct Tap {
    pub(super) port: (NodeId, PortId),
    mailbox: u32,
    /// Faults may change it.
    pub(super) rate: Rate,
    /// Bytes of frames that it may still keep. It keeps the one that uses them up.
    bytes_left: u64,
    frames: Vec<(Stamp, Packet, Rate)>,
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

/// A frame, and when and where its first bit was sent.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tapped {
    pub time: Time,
    pub port: (NodeId, PortId),
    pub packet: Packet,
}

impl Run<Windowed> {
    /// What a tapped port sent.
    pub fn tapped(&self, port: (NodeId, PortId)) -> impl Iterator<Item = Tapped> {
        let cable = *self.model.fabric.cable(port.0, port.1);
        let frames =
            self.scheduler.taps().filter(move |tap| tap.port == port).flat_map(|tap| &tap.frames);
        frames.map(move |&(stamp, packet, rate)| {
            let flight = if packet.kind == Kind::Pfc { cable.pause_flight } else { cable.flight };
            Tapped {
                time: stamp.time() - flight - rate.byte_time().of(packet.wire_bytes()),
                port,
                packet,
            }
        })
    }
}
