//! Which faults are in force, and their coming and going.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::Scheduler;
use super::run::Run;
use crate::device::Change;
use crate::fabric::Fabric;
use crate::fabric::faults::{FaultEvent, FaultPhase, FaultSchedule};
use crate::results::Event;
use crate::scenario::{Document, Error};
use crate::topology::Routes;
use crate::units::Time;

const LISTED_EVENTS: usize = 1000;
/// A flapping link goes back and forth between a few sets of routes, which are slow to work out.
const REMEMBERED_ROUTES: usize = 4;

#[derive(Debug, Clone)]
pub(super) struct Conditions {
    pub timetable: Arc<FaultSchedule>,
    ahead: BinaryHeap<Reverse<FaultEvent>>,
    /// The first that were kept, and the time of the last.
    kept: Vec<FaultEvent>,
    pub last_change: Time,
    /// For each fault, how often it has begun and not ended, and been withdrawn and not restored.
    active: Vec<u32>,
    withdrawn: Vec<u32>,
    /// Each by the faults that it avoids, the latest last.
    detours: Vec<(Vec<bool>, Arc<Routes>)>,
}

impl Conditions {
    pub fn new(document: &Document, fabric: &Fabric) -> Result<Self, Error> {
        let timetable = FaultSchedule::resolve(&document.faults, fabric)?;
        let none = vec![0; document.faults.len()];
        Ok(Self {
            ahead: (0..none.len())
                .filter_map(|fault| timetable.beginning(fault, 0))
                .map(Reverse)
                .collect(),
            timetable: timetable.into(),
            kept: Vec::new(),
            last_change: Time::ZERO,
            active: none.clone(),
            withdrawn: none,
            detours: Vec::new(),
        })
    }

    pub fn next_change(&self) -> Time {
        self.ahead.peek().map_or(Time::NEVER, |next| next.0.time)
    }

    fn take_due(&mut self, now: Time) -> Option<FaultEvent> {
        let Reverse(due) = (self.next_change() <= now).then(|| self.ahead.pop())??;
        if due.turn == FaultPhase::Begin {
            self.ahead.extend(self.timetable.sequel(due).map(Reverse));
        }
        self.kept.extend((self.kept.len() < LISTED_EVENTS).then_some(due));
        self.last_change = due.time;
        Some(due)
    }

    fn detour(&mut self, fabric: &Fabric) -> Option<Arc<Routes>> {
        let avoided: Vec<bool> = self.withdrawn.iter().map(|&times| times > 0).collect();
        if !avoided.contains(&true) {
            return None;
        }
        let routes = match self.detours.iter().position(|(known, _)| *known == avoided) {
            Some(index) => self.detours.remove(index).1,
            None => fabric
                .routes_over(|node, port| {
                    !self.timetable.of_port((node, port)).any(|fault| avoided[fault])
                })
                .into(),
        };
        self.detours.drain(..self.detours.len().saturating_sub(REMEMBERED_ROUTES - 1));
        self.detours.push((avoided, Arc::clone(&routes)));
        Some(routes)
    }
}

impl<S: Scheduler> Run<S> {
    /// Keeps the appointments that are due, all as one change.
    pub(super) fn apply_faults(&mut self) {
        let conditions = &mut self.conditions;
        let fabric = &*self.model.fabric;
        let mut ports = Vec::new();
        let mut rerouted = false;
        while let Some(FaultEvent { fault, turn, .. }) = conditions.take_due(self.now) {
            match turn {
                FaultPhase::Begin => conditions.active[fault] += 1,
                FaultPhase::End => conditions.active[fault] -= 1,
                FaultPhase::Withdraw => conditions.withdrawn[fault] += 1,
                FaultPhase::Restore => conditions.withdrawn[fault] -= 1,
            }
            match turn {
                FaultPhase::Begin | FaultPhase::End => {
                    ports.extend_from_slice(&conditions.timetable.faults[fault].1)
                }
                FaultPhase::Withdraw | FaultPhase::Restore => rerouted = true,
            }
        }
        if rerouted {
            self.model.detour = conditions.detour(fabric);
        }
        ports.sort_unstable();
        ports.dedup();
        let impairment = |port| {
            conditions.timetable.impairment(fabric, port, |fault| conditions.active[fault] > 0)
        };
        let mut changes: Vec<_> = ports
            .into_iter()
            .map(|port| (port.0, Change::Port(port.1, impairment(port))))
            .collect();
        if rerouted {
            changes.extend(
                fabric.topology.switches().map(|id| (id, Change::Routes(self.model.routes()))),
            );
        }
        if !changes.is_empty() {
            self.scheduler.change(self.now, &changes);
        }
    }

    pub(super) fn events(&self) -> Vec<Event> {
        let timetable = &self.conditions.timetable;
        let event = |&FaultEvent { time, fault: index, turn, .. }: &FaultEvent| {
            let fault = &timetable.faults[index].0;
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
        self.conditions.kept.iter().map(event).collect()
    }
}
