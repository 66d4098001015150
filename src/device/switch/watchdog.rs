//! The PFC watchdog, which gives up on a queue that stays paused.

use super::{Port, Switch};
use crate::device::{DropReason, Output, priorities};
use crate::scenario::switch::WatchdogAction;
use crate::units::Time;

/// What a port's watchdog has done on one priority.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WatchdogState {
    pub count: u64,
    pub first: Time,
    /// What it is doing about one, if it has fired and not yet let go.
    pub action: Option<WatchdogAction>,
    /// When it last fired or let go.
    pub changed: Time,
}

impl Port {
    fn storms(&self, priority: usize) -> WatchdogState {
        self.rarely.storms.get(priority).copied().unwrap_or_default()
    }

    pub(super) fn discards(&self, priority: usize) -> bool {
        self.storms(priority).action == Some(WatchdogAction::Drop)
    }

    /// When the watchdog fires or lets go on a priority, unless a PFC frame comes first.
    fn watchdog_due(&self, priority: usize) -> Time {
        let storms = self.storms(priority);
        let pfc = &self.mac.pfc;
        match (&self.rules.watchdog, storms.action) {
            (Some(rules), Some(_)) => {
                pfc.last_asked(priority).max(storms.changed).saturating_add(rules.restoration.0)
            }
            (Some(rules), None) if self.mac.paused >> priority & 1 != 0 => {
                pfc.paused_since(priority).max(storms.changed) + rules.detection.0
            }
            // It has been turned off in the middle of a storm.
            (None, Some(_)) => Time::ZERO,
            _ => Time::NEVER,
        }
    }

    pub(super) fn watchdog_wake(&self) -> Time {
        let watched = if self.rules.watchdog.is_none() && self.rarely.storms.is_empty() {
            0
        } else {
            u8::MAX
        };
        priorities(watched).map(|priority| self.watchdog_due(priority)).fold(Time::NEVER, Time::min)
    }
}

impl Switch {
    /// The caller offers the port.
    pub(super) fn run_watchdog(&mut self, now: Time, number: usize, out: &mut impl Output) {
        while self.ports[number].watchdog_wake() <= now {
            let port = &mut self.ports[number];
            let priority =
                (0..8).find(|&priority| port.watchdog_due(priority) <= now).expect("one is due");
            port.rarely.storms.resize(8, WatchdogState::default());
            let storms = &mut port.rarely.storms[priority];
            let action =
                port.rules.watchdog.map(|rules| rules.action).filter(|_| storms.action.is_none());
            let first = if storms.count == 0 { now } else { storms.first };
            *storms = WatchdogState {
                count: storms.count + u64::from(action.is_some()),
                first,
                action,
                changed: now,
            };
            port.eventful = true;
            port.set_thresholds(priority);
            if action == Some(WatchdogAction::Drop) {
                self.flush(now, number, priority, out);
            }
            let port = &mut self.ports[number];
            let ignored = u8::from(action.is_some_and(|action| action != WatchdogAction::Alert));
            port.mac.pfc.ignored = port.mac.pfc.ignored & !(1 << priority) | ignored << priority;
            port.mac.obey(now, &port.rules.pause);
        }
    }

    /// The queue must still be paused, or a resume that this sets off might serve it.
    fn flush(&mut self, now: Time, number: usize, priority: usize, out: &mut impl Output) {
        while !self.ports[number].lanes[priority].queue.fifo.is_empty() {
            let port = &mut self.ports[number];
            let queue = &mut port.lanes[priority].queue;
            let stored = *self.memory.pop(&mut queue.fifo);
            self.egress_pool.refund(&mut queue.depth, stored.cells.into());
            port.backlog ^= u8::from(queue.fifo.is_empty()) << priority;
            port.discard(now, priority, DropReason::Watchdog);
            self.release(now, stored.ingress.into(), priority, stored.cells.into(), out);
        }
    }

    /// Whether a watchdog will set a paused queue free, if nothing else does first.
    pub fn is_watching(&self) -> bool {
        let acts = |port: &&Port| {
            port.rules.watchdog.is_some_and(|rules| rules.action != WatchdogAction::Alert)
        };
        self.ports.iter().filter(acts).any(|port| port.mac.paused != 0)
    }
}
