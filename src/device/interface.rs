//! The interface between a device and the scheduler that drives it.

use super::flow_end::FlowEnd;
use super::packet::Packet;
use super::stamp::Stamp;
use crate::topology::PortId;
use crate::traffic::{CallEvent, RankSpan};
use crate::units::Time;

/// A switch or host as a scheduler drives it. It is a trait so that a window's loop is compiled for
/// each kind of device.
pub(crate) trait Device {
    /// When the next timer is due.
    fn wake(&self) -> Time;
    /// Runs a timer. `now` is what [`Self::wake`] last returned.
    fn on_timer(&mut self, now: Time, out: &mut impl Output);
    fn on_frame(&mut self, now: Time, port: PortId, packet: &Packet, out: &mut impl Output);
}

/// The sink for the frames that devices send and the events that hosts report.
pub(crate) trait Output {
    /// Sends a frame. `stamp` is when and where the owner of `mailbox` will act on the packet.
    fn send(&mut self, stamp: Stamp, mailbox: u32, packet: &Packet);
    fn report(&mut self, event: HostEvent);
}

/// What a host reports to the engine, as opposed to sending on its links.
#[derive(Debug, Clone, Copy)]
pub(crate) enum HostEvent {
    Flow(FlowEnd),
    Span(RankSpan),
    Signal { trigger: u32, time: Time },
    Post(Time),
    Call(CallEvent),
}
