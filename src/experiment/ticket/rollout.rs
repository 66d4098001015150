//! The order in which the devices get a change, chosen by the states that lie between the steps.
//!
//! A switch gets all of its thresholds in one file, so its ECN and PFC never part for longer than it
//! takes to apply that. What remains to choose is the order of the tiers and the NICs.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::counters::{Sample, congestion_by_node};
use super::outcome::{Counter, Order, Rollout, State, Step};
use super::partial::partly_changed;
use crate::Scenario;
use crate::experiment::Abort;
use crate::experiment::trial::Runner;
use crate::fabric::Fabric;
use crate::interop::devices::export::DeviceGroup;
use crate::results::metrics::Total;
use crate::topology::NodeId;
use crate::units::number::significant;

/// A state is harmful if its tail is this much longer than that of the worse end.
const HARM: f64 = 0.1;
/// Another order than the usual is taken only if its worst tail is shorter by this share.
const CLEARLY_BETTER: f64 = 0.05;

type Nodes = BTreeSet<NodeId>;

/// The devices that change, by tier. Tier 0 is the hosts.
pub(super) struct Tiers(IndexMap<u8, Nodes>);

impl Tiers {
    pub fn new(groups: &[(String, DeviceGroup)]) -> Self {
        let mut tiers = IndexMap::<u8, Nodes>::new();
        for (_, group) in groups {
            tiers.entry(group.tier).or_default().extend(&group.nodes);
        }
        Self(tiers)
    }

    /// The orders that are worth a look. The first is the usual one: the switches from the hosts'
    /// side up, since a leaf carries the least traffic, and then the NICs.
    fn orders(&self) -> IndexSet<Vec<u8>> {
        let hosts = Vec::from_iter(self.0.contains_key(&0).then_some(0));
        let up = Vec::from_iter(self.0.keys().copied().filter(|&tier| tier > 0));
        let down = Vec::from_iter(up.iter().rev().copied());
        let pairs = [[&up, &hosts], [&down, &hosts], [&hosts, &up], [&hosts, &down]];
        pairs.iter().map(|[first, last]| [&first[..], last].concat()).collect()
    }

    /// The nodes that are done between each two tiers of `order`.
    fn between(&self, order: &[u8]) -> Vec<Nodes> {
        let done = |count| order[..count].iter().flat_map(|tier| &self.0[tier]).copied().collect();
        (1..order.len()).map(done).collect()
    }

    fn all_between(&self) -> IndexSet<Nodes> {
        self.orders().iter().flat_map(|order| self.between(order)).collect()
    }

    /// How many states a check of the order simulates.
    pub fn state_count(&self) -> usize {
        self.all_between().len() + self.0.values().filter(|nodes| nodes.len() > 1).count()
    }
}

/// Simulates the states of a rollout.
pub(super) struct Planner<'a> {
    pub runner: &'a Runner<'a>,
    pub scenarios: [&'a Scenario; 2],
    pub fabrics: [&'a Fabric; 2],
    /// The runs before and after, of which the first are on `seeds`.
    pub ends: [&'a [Sample]; 2],
    /// With none, the usual order is taken unchecked.
    pub seeds: &'a [u64],
}

impl Planner<'_> {
    pub fn plan(&self, groups: &[(String, DeviceGroup)]) -> Result<Rollout, Abort> {
        let tiers = Tiers::new(groups);
        let mut states = self.simulate(tiers.all_between())?;
        let mut orders = Vec::from_iter(tiers.orders().into_iter().filter_map(|order| {
            let between = tiers.between(&order);
            let states = between.iter().filter_map(|done| states.get(done).copied());
            let worst =
                states.max_by(|a, b| badness(a).partial_cmp(&badness(b)).expect("finite"))?;
            Some(Order { tiers: order, worst })
        }));
        if let Some(best) = best_order(&orders) {
            orders[..=best].rotate_right(1);
        }
        let order = orders.first().map_or(tiers.orders()[0].clone(), |order| order.tiers.clone());
        let batches = self.batches(&tiers, &order);
        let mut done = Nodes::new();
        let done_after = Vec::from_iter(batches.iter().map(|(_, _, nodes)| {
            done.extend(nodes);
            done.clone()
        }));
        let new = done_after.iter().filter(|each| **each != done && !states.contains_key(*each));
        states.extend(self.simulate(new.cloned().collect())?);
        let count = if self.seeds.is_empty() { self.ends[1].len() } else { self.seeds.len() };
        states.insert(done, self.state(&self.ends[1][..count]));
        let step = |((tier, canary, nodes), done): (&(u8, bool, Nodes), &Nodes)| Step {
            tier: *tier,
            canary: *canary,
            devices: self.devices(groups, nodes),
            state: states.get(done).copied(),
        };
        let steps = batches.iter().zip(&done_after).map(step).collect();
        Ok(Rollout {
            start: self.state(&self.ends[0][..count]),
            steps,
            orders,
            seeds: self.seeds.len(),
        })
    }

    /// Each step's tier, whether it is a canary, and its nodes. A tier's canary is its most
    /// congested device, since an idle one would show nothing.
    fn batches(&self, tiers: &Tiers, order: &[u8]) -> Vec<(u8, bool, Nodes)> {
        let congestion = congestion_by_node(self.ends, &self.fabrics[0].topology);
        let mut batches = Vec::new();
        for &tier in order {
            let mut nodes = tiers.0[&tier].clone();
            let by_congestion = |a: &&NodeId, b: &&NodeId| {
                congestion[**a as usize].total_cmp(&congestion[**b as usize])
            };
            if let Some(&canary) =
                nodes.iter().rev().max_by(by_congestion).filter(|_| nodes.len() > 1)
            {
                nodes.remove(&canary);
                batches.push((tier, true, Nodes::from([canary])));
            }
            batches.push((tier, false, nodes));
        }
        batches
    }

    /// The devices of each group that are among `nodes`.
    fn devices(
        &self,
        groups: &[(String, DeviceGroup)],
        nodes: &Nodes,
    ) -> IndexMap<String, Vec<String>> {
        let topology = &self.fabrics[0].topology;
        let is_among = |device: &&String| {
            let node = device.split(':').next().and_then(|name| topology.id(name));
            node.is_some_and(|node| nodes.contains(&node))
        };
        let among = groups.iter().map(|(name, group)| {
            (name.clone(), Vec::from_iter(group.devices.iter().filter(is_among).cloned()))
        });
        among.filter(|(_, devices)| !devices.is_empty()).collect()
    }

    fn simulate(&self, states: IndexSet<Nodes>) -> Result<IndexMap<Nodes, State>, Abort> {
        if self.seeds.is_empty() {
            return Ok(IndexMap::new());
        }
        let build = |done| partly_changed(self.scenarios, self.fabrics, done);
        let scenarios = states.iter().map(build).collect::<Result<Vec<_>, _>>()?;
        let runs = Sample::take_all(self.runner, &scenarios, self.seeds)?;
        Ok(states.into_iter().zip(runs.iter().map(|runs| self.state(runs))).collect())
    }

    /// Compares `runs` with both ends on the same seeds.
    fn state(&self, runs: &[Sample]) -> State {
        let mean = |runs: &[Sample], value: &dyn Fn(&Sample) -> f64| {
            runs.iter().map(value).sum::<f64>() / runs.len() as f64
        };
        let ends = self.ends.map(|all| &all[..runs.len()]);
        let worse_end =
            |value: &dyn Fn(&Sample) -> f64| mean(ends[0], value).max(mean(ends[1], value));
        let tail = |run: &Sample| run.summary.total(Total::Tail).max(1e-9);
        let drops = |run: &Sample| run.summary.total(Total::Drops);
        let unfinished = |run: &Sample| f64::from(!run.summary.is_complete());
        State {
            tail_change: significant(mean(runs, &tail) / mean(ends[0], &tail) - 1.0, 4),
            pfc_frames_per_second: significant(mean(runs, &|run| run.rate(Counter::PfcFrames)), 4),
            drops_per_second: significant(mean(runs, &|run| run.rate(Counter::Drops)), 4),
            harmful: mean(runs, &tail) > (1.0 + HARM) * worse_end(&tail)
                || mean(runs, &drops) > (1.0 + HARM) * worse_end(&drops)
                || mean(runs, &unfinished) > worse_end(&unfinished),
        }
    }
}

fn badness(state: &State) -> (bool, bool, f64) {
    (state.harmful, state.harmful && state.drops_per_second > 0.0, state.tail_change)
}

/// The index of the order to take: the usual one, unless another is clearly better.
fn best_order(orders: &[Order]) -> Option<usize> {
    let cost = |index: usize| {
        let (harmful, drops, tail) = badness(&orders[index].worst);
        (harmful, drops, (1.0 + tail) * if index == 0 { 1.0 - CLEARLY_BETTER } else { 1.0 })
    };
    (0..orders.len()).min_by(|&a, &b| cost(a).partial_cmp(&cost(b)).expect("finite"))
}
