//! The frames that tapped ports sent, timed as a packet capture would time them.

use crate::device::{Kind, Packet};
use crate::engine::{Run, Windowed};
use crate::topology::{NodeId, PortId};
use crate::units::Time;

/// A frame, and when and where its first bit was sent.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CapturedFrame {
    pub time: Time,
    pub port: (NodeId, PortId),
    pub packet: Packet,
}

impl Run<Windowed> {
    /// The frames that a tapped port sent.
    pub fn captured_frames(&self, port: (NodeId, PortId)) -> impl Iterator<Item = CapturedFrame> {
        let cable = *self.model.fabric.cable(port.0, port.1);
        let frames =
            self.scheduler.taps().filter(move |tap| tap.port == port).flat_map(|tap| &tap.frames);
        frames.map(move |&(stamp, packet, rate)| {
            let flight = if packet.kind == Kind::Pfc { cable.pause_flight } else { cable.flight };
            CapturedFrame {
                time: stamp.time() - flight - rate.byte_time().of(packet.wire_bytes()),
                port,
                packet,
            }
        })
    }
}
