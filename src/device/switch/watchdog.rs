//! The PFC watchdog. It detects a storm on a queue that stays paused, acts on it, and restores the
//! queue once the pauses have stopped.

use super::port::{Port, WatchdogState};
use super::state::Switch;
use crate::device::{DropReason, Output, priorities};
use crate::scenario::switch::WatchdogAction;
use crate::units::Time;

impl Port {
    /// When the watchdog next detects a storm or restores the queue, if no PFC frame comes first.
    fn watchdog_due(&self, priority: usize) -> Time {
        let state = self.watchdog_state(priority);
        let pfc = &self.mac.pfc;
        match (&self.rules.watchdog, state.action) {
            (Some(rules), Some(_)) => {
                let quiet_since = pfc.last_xoff_received(priority).max(state.changed);
                quiet_since.saturating_add(rules.restoration.0)
            }
            (Some(rules), None) if self.mac.paused >> priority & 1 != 0 => {
                pfc.paused_since(priority).max(state.changed) + rules.detection.0
            }
            // The watchdog has been turned off in the middle of a storm.
            (None, Some(_)) => Time::ZERO,
            _ => Time::NEVER,
        }
    }

    /// When the watchdog is next due on any priority.
    pub(super) fn watchdog_wake(&self) -> Time {
        let is_unused = self.rules.watchdog.is_none() && self.cold.watchdog.is_empty();
        let watched = if is_unused { 0 } else { u8::MAX };
        priorities(watched).map(|priority| self.watchdog_due(priority)).fold(Time::NEVER, Time::min)
    }
}

impl Switch {
    /// Makes each detection and restoration that is due on a port. The caller must poll the port.
    pub(super) fn run_watchdog(&mut self, now: Time, number: usize, out: &mut impl Output) {
        while self.ports[number].watchdog_wake() <= now {
            let port = &mut self.ports[number];
            let priority =
                (0..8).find(|&priority| port.watchdog_due(priority) <= now).expect("one is due");
            port.cold.watchdog.resize(8, WatchdogState::default());
            let state = &mut port.cold.watchdog[priority];
            let action =
                port.rules.watchdog.map(|rules| rules.action).filter(|_| state.action.is_none());
            *state = WatchdogState {
                count: state.count + u64::from(action.is_some()),
                first: if state.count == 0 { now } else { state.first },
                action,
                changed: now,
            };
            port.has_cold_events = true;
            port.cache_thresholds(priority);
            if action == Some(WatchdogAction::Drop) {
                self.flush_queue(now, number, priority, out);
            }
            let port = &mut self.ports[number];
            let ignored = u8::from(action.is_some_and(|action| action != WatchdogAction::Alert));
            port.mac.pfc.ignored = port.mac.pfc.ignored & !(1 << priority) | ignored << priority;
            port.mac.update_paused(now, &port.rules.pause);
        }
    }

    /// Drops all that a queue holds. The queue must still be paused, or an XON that this causes on
    /// the same port might send from it.
    fn flush_queue(&mut self, now: Time, number: usize, priority: usize, out: &mut impl Output) {
        self.ports[number].raise_watermark(priority);
        self.ports[number].queued_options(priority).clear();
        while !self.ports[number].priorities[priority].queue.fifo.is_empty() {
            let port = &mut self.ports[number];
            let queue = &mut port.priorities[priority].queue;
            let stored = *self.memory.pop(&mut queue.fifo);
            self.egress_pool.refund(&mut queue.depth, stored.cells.into());
            port.backlog ^= u8::from(queue.fifo.is_empty()) << priority;
            port.count_drop(now, priority, DropReason::Watchdog, stored.packet.kind);
            self.refund_group(now, stored.ingress.into(), priority, stored.cells.into(), out);
        }
    }

    /// Whether a watchdog will unblock a paused queue, if nothing else does first.
    pub fn watchdog_will_unblock(&self) -> bool {
        let acts = |port: &&Port| {
            port.rules.watchdog.is_some_and(|rules| rules.action != WatchdogAction::Alert)
        };
        self.ports.iter().filter(acts).any(|port| port.mac.paused != 0)
    }
}
