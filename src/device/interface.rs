//! The interface between a device and the scheduler that drives it.

use super::nic::FlowEnd;
use super::packet::Packet;
use super::stamp::Stamp;
use crate::topology::PortId;
use crate::traffic::Span;
use crate::units::Time;

/// What a scheduler drives. It is generic so that a window's loop is compiled for each device.
pub(crate) trait Device {
    fn wake(&self) -> Time;
    /// Handles what is due at `now`, which is what [`Self::wake`] last gave.
    fn on_timer(&mut self, now: Time, out: &mut impl Output);
    fn on_frame(&mut self, now: Time, port: PortId, packet: &Packet, out: &mut impl Output);
}

/// Where devices put what they do to the outside.
pub(crate) trait Output {
    /// `stamp` is when and where the owner of `mailbox` will act on the packet.
    fn send(&mut self, stamp: Stamp, mailbox: u32, packet: &Packet);
    fn note(&mut self, note: HostEvent);
}

/// What a host tells the world other than over its links.
#[derive(Debug, Clone, Copy)]
pub(crate) enum HostEvent {
    Flow(FlowEnd),
    Span(Span),
    Signal { trigger: u32, time: Time },
}
