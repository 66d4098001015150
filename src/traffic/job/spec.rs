//! A workload as a job: its ranks, its graph, and how it runs them.

use indexmap::IndexMap;
use rand::seq::SliceRandom;

use super::ideal::{Ideal, IdealInput};
use super::instances::{Instance, instances};
use super::schedule::Schedule;
use super::training;
use crate::fabric::Fabric;
use crate::scenario::workload::Workload;
use crate::scenario::workload::collective::{CollectiveTuning, Placement};
use crate::scenario::workload::training::Straggler;
use crate::scenario::{Error, Selector};
use crate::topology::hash::Random;
use crate::topology::{Gpu, NodeId, Topology};
use crate::traffic::collective::{Call, closed_form};
use crate::traffic::graph::{JobGraph, OperationKind};
use crate::traffic::{model, trace};
use crate::units::Time;

/// A job before any of its connections is made.
#[derive(Debug)]
pub(crate) struct Job<'a> {
    /// The GPUs, in rank order.
    pub ranks: Vec<Gpu>,
    pub graph: JobGraph,
    pub tuning: CollectiveTuning,
    pub iterations: u32,
    pub(super) compute_jitter: f64,
    pub(super) stragglers: &'a [Straggler],
    /// The schedule of a `training` workload, which has a formula of its own for the ideal time.
    pub(super) schedule: Option<Schedule>,
}

/// A [`Job`] of a workload's `$spec`, whose graph `$graph` makes from the number of ranks.
macro_rules! job {
    ($spec:ident, $fabric:ident, $random:ident, $graph:expr) => {{
        let ranks = place_ranks(&$fabric.topology, &$spec.ranks, $spec.placement, $random)?;
        Job {
            graph: $graph(ranks.len())?,
            ranks,
            tuning: $spec.tuning(),
            iterations: $spec.iterations.0 as u32,
            compute_jitter: $spec.compute_jitter.0,
            stragglers: &$spec.stragglers,
            schedule: None,
        }
    }};
}

impl<'a> Job<'a> {
    /// `None` for a workload that has no graph. `random` is the workload's own stream, unused.
    pub fn of(
        workload: &'a Workload,
        fabric: &Fabric,
        random: &mut Random,
    ) -> Result<Option<Self>, Error> {
        Ok(Some(match workload {
            Workload::Training(spec) => {
                let mut schedule = None;
                let mut graph = |ranks| {
                    let (graph, own) = training::graph(spec, ranks)?;
                    schedule = Some(own);
                    Ok::<_, Error>(graph)
                };
                let job = job!(spec, fabric, random, graph);
                Job { schedule, ..job }
            }
            Workload::Model(spec) => {
                let job = job!(spec, fabric, random, |_| Ok::<_, Error>(JobGraph::default()));
                let mut ideal = |graph| {
                    let ranks = job.ranks.clone();
                    let trial = Job { ranks, graph, iterations: 1, schedule: None, ..job };
                    trial.ideal(fabric).map(|ideal| ideal.time)
                };
                Job { graph: model::graph(spec, &job.ranks, &fabric.topology, &mut ideal)?, ..job }
            }
            Workload::Trace(spec) => job!(spec, fabric, random, |ranks| trace::graph(spec, ranks)),
            _ => return Ok(None),
        }))
    }

    /// The ideal time by closed forms, which is a run's `ideal_us` for all kinds but `training`.
    pub fn ideal(&self, fabric: &Fabric) -> Result<Ideal, Error> {
        let ranks = Vec::from_iter(0..self.ranks.len() as u32);
        self.ideal_of(&instances(&self.graph, &ranks)?, fabric)
    }

    /// As [`Self::ideal`], for a caller that has the job's instances.
    pub fn ideal_of(&self, instances: &[Instance], fabric: &Fabric) -> Result<Ideal, Error> {
        self.ideal_with(instances, &|instance| self.least_time(instance, fabric))
    }

    pub(super) fn ideal_with(
        &self,
        instances: &[Instance],
        least_time: &dyn Fn(&Instance) -> Time,
    ) -> Result<Ideal, Error> {
        let clear_to_send = self.tuning.clear_to_send;
        IdealInput { graph: &self.graph, instances, least_time, clear_to_send }
            .ideal(self.iterations)
    }

    /// The call that an instance makes, and its GPUs. A transfer is a broadcast between two.
    pub fn call(&self, instance: &Instance) -> (Call, Vec<Gpu>) {
        let mut gpus = Vec::from_iter(instance.ranks.iter().map(|&rank| self.ranks[rank as usize]));
        let times = instance.uses.over(self.iterations);
        let call = match self.graph.operations[instance.operation as usize].kind {
            OperationKind::Collective { pattern, algorithm, skew, size, .. } => {
                Call { pattern, algorithm, skew, ..Call::transfer(size, times) }
            }
            OperationKind::Send { size, .. } => Call::transfer(size, times),
            OperationKind::Store { ref storage, size } => {
                gpus.push(storage[instance.index % storage.len()]);
                Call::transfer(size, times)
            }
            OperationKind::Compute | OperationKind::Receive { .. } => {
                unreachable!("they have no instances")
            }
        };
        (call, gpus)
    }

    pub(super) fn least_time(&self, instance: &Instance, fabric: &Fabric) -> Time {
        let (call, gpus) = self.call(instance);
        let alone = closed_form::least_time(fabric, &gpus, call);
        let OperationKind::Store { ref storage, size } =
            self.graph.operations[instance.operation as usize].kind
        else {
            return alone;
        };
        // Earlier stages end their backward passes later, so storage still has all their writes to
        // take when this stage begins. Those of later stages may be over.
        let stage = self.graph.graph_of[instance.index];
        let writers = self.graph.graph_of.partition_point(|&other| other <= stage);
        alone.max(closed_form::storage_time(fabric, storage, writers, size))
    }
}

/// Refuses a graph that is malformed, or whose ranks wait on each other for ever.
#[cfg(test)]
pub(crate) fn check(graph: &JobGraph) -> Result<(), Error> {
    let ranks = Vec::from_iter(0..graph.graph_of.len() as u32);
    let instances = &instances(graph, &ranks)?;
    IdealInput { graph, instances, least_time: &|_| Time::ZERO, clear_to_send: true }
        .ideal(1)
        .map(drop)
}

/// The GPUs in rank order. Placement moves whole servers.
pub(super) fn place_ranks(
    topology: &Topology,
    ranks: &Selector,
    placement: Placement,
    random: &mut Random,
) -> Result<Vec<Gpu>, Error> {
    let named = topology.select_gpus(ranks).map_err(|error| error.under("ranks"))?;
    let mut servers: Vec<&[Gpu]> = named.chunk_by(|a, b| a.host == b.host).collect();
    match placement {
        Placement::Ordered => {}
        Placement::Random => servers.shuffle(random),
        Placement::CrossLeaf => {
            let mut taken = IndexMap::<NodeId, u32>::new();
            let mut leaf_and_round = |server: &[Gpu]| {
                let entry = taken.entry(topology.leaf_of(server[0].host));
                (entry.index(), entry.and_modify(|taken| *taken += 1).or_default().to_owned())
            };
            let mut keyed: Vec<_> =
                servers.iter().map(|&server| (leaf_and_round(server), server)).collect();
            keyed.sort_by_key(|&((leaf, round), _)| (round, leaf));
            servers = keyed.into_iter().map(|(_, server)| server).collect();
        }
    }
    Ok(servers.concat())
}
