//! PFC on a switch's ports: carrying out what `pfc` decides, and obeying the peers' PFC frames.

use super::pfc;
use super::state::Switch;
use crate::device::{Output, Packet};
use crate::units::Time;

impl Switch {
    /// Pauses a port's peer on a priority, unless XOFF is asserted already.
    pub(super) fn assert_xoff(
        &mut self,
        now: Time,
        number: usize,
        priority: usize,
        out: &mut impl Output,
    ) {
        let port = &mut self.ports[number];
        if !port.mac.is_xoff_asserted(priority) {
            port.mac.assert_xoff(priority, Some(port.priorities[priority].group.congested_port));
            self.poll_transmit(now, number, out);
        }
    }

    /// Resumes a port's peer on a priority if [`pfc::xon`] says so. XOFF must be asserted.
    #[inline(never)]
    pub(super) fn check_xon(
        &mut self,
        now: Time,
        number: usize,
        priority: usize,
        out: &mut impl Output,
    ) {
        let port = &mut self.ports[number];
        let is_lossless = port.rules.pause.is_lossless(priority);
        let pool = &self.slices[usize::from(port.slice)].shared;
        let group = &port.priorities[priority].group;
        if pfc::xon(is_lossless, &port.rules.queues[priority], group, pool) {
            port.mac.assert_xon(priority);
            self.poll_transmit(now, number, out);
        }
    }

    /// Handles a PFC frame from a port's peer.
    #[inline(never)]
    pub(super) fn on_pfc(
        &mut self,
        now: Time,
        number: usize,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        let port = &mut self.ports[number];
        if port.mac.link_loss(now, packet).is_some() {
            return;
        }
        port.mac.on_pfc(now, packet.into(), &port.rules.pause);
        self.timers.schedule_pfc(now, port, number);
        self.poll_transmit(now, number, out);
    }

    /// Runs the first PFC timer: a pause expires or needs a refresh, or a watchdog is due. The
    /// aggregation node's timer is among them, where the packet path does not look.
    #[inline(never)]
    pub(super) fn on_pfc_timer(&mut self, now: Time, out: &mut impl Output) {
        if self.timers.aggregation_wake <= now {
            return self.on_aggregation_timer(now, out);
        }
        let Some(number) = self.timers.pop_pfc() else { return };
        let port = &mut self.ports[number];
        if port.cold.pfc_timer == now {
            port.cold.pfc_timer = Time::NEVER;
            port.mac.on_pfc_timer(now, &port.rules.pause);
            self.run_watchdog(now, number, out);
            self.timers.schedule_pfc(now, &mut self.ports[number], number);
            self.poll_transmit(now, number, out);
        }
    }
}
