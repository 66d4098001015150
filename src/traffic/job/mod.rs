//! Jobs: ranks that go through iterations of collectives, and perhaps of compute.

mod benchmark;
mod parallelism;
mod schedule;
mod training;

use std::sync::Arc;

use indexmap::IndexMap;
use rand::seq::SliceRandom;

use super::Script;
use super::builder::Builder;
pub(crate) use super::program::{JobGoal, JobPlan};
use super::script::channel::ChannelScript;
use super::script::driver::{Counter, DriverScript, Routine, Slowdown};
pub(crate) use super::span::Activity;
use crate::scenario::Error;
use crate::scenario::workload::collective::Placement;
use crate::topology::{Gpu, NodeId};
use crate::units::Time;

/// A job while its lanes are being added.
struct JobBuilder {
    ranks: Vec<Gpu>,
    calls: u32,
    first_counter: u32,
    /// By rank and call, the number of channel scripts.
    channel_scripts: Vec<Vec<u32>>,
}

impl JobBuilder {
    fn new(builder: &mut Builder, ranks: Vec<Gpu>, calls: usize) -> Result<Self, Error> {
        builder.count_rank_entries(ranks.len() as u64 * calls as u64)?;
        let first_counter = builder.next_counter;
        let channel_scripts = vec![vec![0; calls]; ranks.len()];
        builder.next_counter += (ranks.len() * calls) as u32 * Counter::PER_CALL;
        Ok(Self { ranks, calls: calls as u32, first_counter, channel_scripts })
    }

    fn first_counter(&self, rank: usize) -> u32 {
        self.first_counter + rank as u32 * self.calls * Counter::PER_CALL
    }

    fn add_channel_script(
        &mut self,
        builder: &mut Builder,
        rank: usize,
        call: u32,
        mut script: ChannelScript,
    ) {
        script.start = Some(Counter::Start.signal_id(self.first_counter(rank), call));
        script.done = Counter::Done.signal_id(self.first_counter(rank), call);
        self.channel_scripts[rank][call as usize] += 1;
        builder.add_waiting_lane(self.ranks[rank].host, Script::Channel(script.into()));
    }

    /// Adds a rank's driver lanes: its main lane for the first routine, and a background lane for
    /// each of the others.
    fn add_drivers(
        &self,
        builder: &mut Builder,
        rank: usize,
        routines: &[&Arc<Routine>],
        slowdowns: &[Slowdown],
    ) -> Result<(), Error> {
        let host = self.ranks[rank].host;
        let channel_scripts = Arc::from(&self.channel_scripts[rank][..]);
        for (index, &routine) in routines.iter().enumerate() {
            builder.count_work("iterations", routine.passes * routine.actions.len() as u64)?;
            let script = Script::Driver(Box::new(DriverScript {
                routine: Arc::clone(routine),
                rank: rank as u32,
                first_counter: self.first_counter(rank),
                channel_scripts: Arc::clone(&channel_scripts),
                slowdowns: slowdowns.into(),
            }));
            builder.program.driver_lanes += 1;
            match index {
                0 => builder.add_lane(host, Time::ZERO, script)?,
                _ => builder.add_waiting_lane(host, script),
            }
        }
        Ok(())
    }

    fn finish(self, builder: &mut Builder, labels: Vec<String>, iterations: u32, goal: JobGoal) {
        let workload = builder.workload();
        workload.completions += self.ranks.len() as u64 * u64::from(iterations);
        workload.job = Some(JobPlan { ranks: self.ranks, labels, iterations, goal });
    }
}

impl Builder<'_> {
    /// Puts the GPUs in rank order. Placement moves whole servers.
    fn place_ranks(&mut self, named: Vec<Gpu>, placement: Placement) -> Vec<Gpu> {
        let mut servers: Vec<&[Gpu]> = named.chunk_by(|a, b| a.host == b.host).collect();
        match placement {
            Placement::Ordered => {}
            Placement::Random => servers.shuffle(&mut self.random),
            Placement::CrossLeaf => {
                let mut taken = IndexMap::<NodeId, u32>::new();
                let mut leaf_and_round = |server: &[Gpu]| {
                    let entry = taken.entry(self.fabric.topology.leaf_of(server[0].host));
                    (entry.index(), entry.and_modify(|taken| *taken += 1).or_default().to_owned())
                };
                let mut keyed: Vec<_> =
                    servers.iter().map(|&server| (leaf_and_round(server), server)).collect();
                keyed.sort_by_key(|&((leaf, round), _)| (round, leaf));
                servers = keyed.into_iter().map(|(_, server)| server).collect();
            }
        }
        servers.concat()
    }
}
