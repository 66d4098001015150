//! ECN and PFC thresholds that are changed during a run, without resolving the fabric again.
//!
//! Tuners change these at every step, and they alter nothing but their own queue's rules.

use std::sync::Arc;

use super::Fabric;
use super::switch::{PortRules, QueueRules};
use crate::scenario::switch::Queue;
use crate::scenario::values::{Alpha, Auto, Flag, Fraction, Space};
use crate::topology::NodeId;

/// What differs on one priority of one port from its settings.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Thresholds {
    marks: Option<Flag>,
    kmin: Option<Space>,
    kmax: Option<Space>,
    pmax: Option<Fraction>,
    alpha: Option<Alpha>,
    xoff: Option<Space>,
}

impl Thresholds {
    /// One setting, whose `key` is under `switch.queues.N`. `None` if it is no threshold, or if the
    /// value is not one that it takes.
    pub fn parse(key: &str, value: &str) -> Option<Self> {
        let mut one = Self::default();
        match key {
            "ecn.enabled" => one.marks = Some(value.parse().ok()?),
            "ecn.kmin" => one.kmin = Some(value.parse().ok()?),
            "ecn.kmax" => one.kmax = Some(value.parse().ok()?),
            "ecn.pmax" => one.pmax = Some(value.parse().ok()?),
            "pfc.alpha" => one.alpha = Some(value.parse().ok()?),
            "pfc.xoff" => one.xoff = Some(value.parse().ok()?),
            _ => return None,
        }
        Some(one)
    }

    /// The keys and values that [`Self::parse`] takes.
    pub fn settings(self) -> impl Iterator<Item = (&'static str, String)> {
        let all = [
            ("ecn.enabled", self.marks.map(|marks| marks.0.to_string())),
            ("ecn.kmin", self.kmin.map(|kmin| kmin.to_string())),
            ("ecn.kmax", self.kmax.map(|kmax| kmax.to_string())),
            ("ecn.pmax", self.pmax.map(|pmax| pmax.0.to_string())),
            ("pfc.alpha", self.alpha.map(|alpha| alpha.to_string())),
            ("pfc.xoff", self.xoff.map(|xoff| xoff.to_string())),
        ];
        all.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }

    /// Lays `later` over these. As in a scenario, an alpha ends a static XOFF threshold.
    pub fn update(&mut self, later: &Self) {
        *self = Self {
            marks: later.marks.or(self.marks),
            kmin: later.kmin.or(self.kmin),
            kmax: later.kmax.or(self.kmax),
            pmax: later.pmax.or(self.pmax),
            alpha: later.alpha.or(self.alpha),
            xoff: later.xoff.or(self.xoff.filter(|_| later.alpha.is_none())),
        };
    }

    fn apply(&self, Queue { ecn, pfc, .. }: &mut Queue) {
        ecn.enabled = self.marks.unwrap_or(ecn.enabled);
        ecn.kmin = self.kmin.unwrap_or(ecn.kmin);
        ecn.kmax = self.kmax.unwrap_or(ecn.kmax);
        ecn.pmax = self.pmax.unwrap_or(ecn.pmax);
        pfc.alpha = self.alpha.unwrap_or(pfc.alpha);
        pfc.xoff = self.xoff.or(pfc.xoff.filter(|_| self.alpha.is_none()));
    }
}

/// Gives the `ports` of a switch the thresholds `by_port` on one priority. `None` if the thresholds
/// of a port contradict each other.
pub(crate) fn retune(
    fabric: &Fabric,
    (node, priority): (NodeId, usize),
    by_port: &[Thresholds],
    ports: &mut [Arc<PortRules>],
) -> Option<()> {
    let buffer = &fabric.settings_for(node, None).switch().buffer;
    // Neighbouring ports that shared their rules, and get the same thresholds, go on sharing them.
    let mut previous: Option<(Arc<PortRules>, _, Arc<PortRules>)> = None;
    for ((number, rules), thresholds) in (0..).zip(ports).zip(by_port) {
        if *thresholds == Thresholds::default() {
            continue;
        }
        if let Some((old, same, new)) = &previous
            && Arc::ptr_eq(old, rules)
            && *same == thresholds
        {
            *rules = Arc::clone(new);
            continue;
        }
        let settings = fabric.settings_for(node, Some(number)).switch();
        let mut queue = settings.queues.0[priority].clone();
        thresholds.apply(&mut queue);
        queue.pfc.headroom = Auto(Some(Space::Cells(rules.queues[priority].headroom.into())));
        let mut new = PortRules::clone(rules);
        new.queues[priority] =
            QueueRules::resolve(&queue, priority, buffer, rules.link, settings.mtu.0, 0).ok()?;
        let old = std::mem::replace(rules, Arc::new(new));
        previous = Some((old, thresholds, Arc::clone(rules)));
    }
    Some(())
}
