//! Which faults are in force during a run, and how each fault event reaches the devices.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::{Model, Scheduler};
use crate::device::NodeChange;
use crate::fabric::Fabric;
use crate::fabric::faults::{FaultEvent, FaultPhase, FaultSchedule};
use crate::results::Event;
use crate::scenario::{Document, Error};
use crate::topology::Routes;
use crate::units::Time;

const MAX_LISTED_EVENTS: usize = 1000;
/// A flapping link alternates between a few sets of routes, which are slow to compute.
const CACHED_ROUTES: usize = 4;

#[derive(Debug, Clone)]
pub(super) struct FaultState {
    pub schedule: Arc<FaultSchedule>,
    pending: BinaryHeap<Reverse<FaultEvent>>,
    /// The first events that were applied, for the result.
    log: Vec<FaultEvent>,
    /// When the latest event was applied.
    pub last_change: Time,
    /// For each fault, how many of its occurrences have begun and not ended.
    active: Vec<u32>,
    /// For each fault, how many times its routes have been withdrawn and not restored.
    withdrawn: Vec<u32>,
    /// Recent routes, keyed by the faults that they avoid. The most recently used is last.
    route_cache: Vec<(Vec<bool>, Arc<Routes>)>,
}

impl FaultState {
    pub fn new(document: &Document, fabric: &Fabric) -> Result<Self, Error> {
        let schedule = FaultSchedule::resolve(&document.faults, fabric)?;
        let none = vec![0; document.faults.len()];
        Ok(Self {
            pending: (0..none.len())
                .filter_map(|fault| schedule.outage_start(fault, 0))
                .map(Reverse)
                .collect(),
            schedule: schedule.into(),
            log: Vec::new(),
            last_change: Time::ZERO,
            active: none.clone(),
            withdrawn: none,
            route_cache: Vec::new(),
        })
    }

    pub fn next_change(&self) -> Time {
        self.pending.peek().map_or(Time::NEVER, |next| next.0.time)
    }

    /// Whether a fault that loses frames at random is in force.
    pub fn has_random_loss(&self) -> bool {
        let mut faults = self.schedule.faults.iter().zip(&self.active);
        faults.any(|((fault, _), &active)| active > 0 && fault.ber.is_some())
    }

    fn take_due(&mut self, now: Time) -> Option<FaultEvent> {
        let Reverse(due) = (self.next_change() <= now).then(|| self.pending.pop())??;
        if due.phase == FaultPhase::Begin {
            self.pending.extend(self.schedule.events_after(due).map(Reverse));
        }
        self.log.extend((self.log.len() < MAX_LISTED_EVENTS).then_some(due));
        self.last_change = due.time;
        Some(due)
    }

    /// The routes that avoid every withdrawn link, or `None` if there is no such link.
    fn detour(&mut self, fabric: &Fabric) -> Option<Arc<Routes>> {
        let avoided: Vec<bool> = self.withdrawn.iter().map(|&times| times > 0).collect();
        if !avoided.contains(&true) {
            return None;
        }
        let routes = match self.route_cache.iter().position(|(known, _)| *known == avoided) {
            Some(index) => self.route_cache.remove(index).1,
            None => fabric
                .routes_over(|node, port| {
                    !self.schedule.of_port((node, port)).any(|fault| avoided[fault])
                })
                .into(),
        };
        self.route_cache.drain(..self.route_cache.len().saturating_sub(CACHED_ROUTES - 1));
        self.route_cache.push((avoided, Arc::clone(&routes)));
        Some(routes)
    }

    /// Applies the fault events that are due, all as one change.
    pub fn apply_due(&mut self, now: Time, model: &mut Model, scheduler: &mut impl Scheduler) {
        let fabric = &*model.fabric;
        let mut ports = Vec::new();
        let mut rerouted = false;
        while let Some(FaultEvent { fault, phase: turn, .. }) = self.take_due(now) {
            match turn {
                FaultPhase::Begin => self.active[fault] += 1,
                FaultPhase::End => self.active[fault] -= 1,
                FaultPhase::Withdraw => self.withdrawn[fault] += 1,
                FaultPhase::Restore => self.withdrawn[fault] -= 1,
            }
            match turn {
                FaultPhase::Begin | FaultPhase::End => {
                    ports.extend_from_slice(&self.schedule.faults[fault].1)
                }
                FaultPhase::Withdraw | FaultPhase::Restore => rerouted = true,
            }
        }
        if rerouted {
            model.detour = self.detour(fabric);
        }
        ports.sort_unstable();
        ports.dedup();
        let impairment =
            |port| self.schedule.impairment(fabric, port, |fault| self.active[fault] > 0);
        let mut changes: Vec<_> = ports
            .into_iter()
            .map(|port| (port.0, NodeChange::Port(port.1, impairment(port))))
            .collect();
        if rerouted {
            changes.extend(
                fabric.topology.switches().map(|id| (id, NodeChange::Routes(model.routes()))),
            );
        }
        if !changes.is_empty() {
            scheduler.change(now, &changes);
        }
    }

    pub fn events(&self) -> Vec<Event> {
        let schedule = &self.schedule;
        let event = |&FaultEvent { time, fault: index, phase: turn, .. }: &FaultEvent| {
            let fault = &schedule.faults[index].0;
            let what = match turn {
                FaultPhase::Begin => "start",
                FaultPhase::End => "end",
                FaultPhase::Withdraw => "routes_withdrawn",
                FaultPhase::Restore => "routes_restored",
            };
            let ports = fault.ports.as_ref().map_or(String::new(), |ports| format!(":{ports}"));
            let facing =
                fault.facing.as_ref().map_or(String::new(), |facing| format!(" (to {facing})"));
            let place = format!("{}{ports}{facing}", fault.on);
            Event {
                time_us: time.as_us(),
                fault: index as u32,
                kind: fault.kind.to_string(),
                what: what.into(),
                place,
            }
        };
        self.log.iter().map(event).collect()
    }
}
