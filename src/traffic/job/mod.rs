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
pub(crate) use super::program::{Goal, Plan};
use super::script::channel::Part;
use super::script::driver::{Counter, Driver, Routine, Slowdown};
pub(crate) use super::span::Activity;
use crate::scenario::Error;
use crate::scenario::workload::collective::Placement;
use crate::topology::{Gpu, NodeId};
use crate::units::Time;

/// A job while its lanes are being added.
struct Job {
    ranks: Vec<Gpu>,
    calls: u32,
    first_counter: u32,
    /// For each rank, its parts in each call.
    parts: Vec<Vec<u32>>,
}

impl Job {
    fn new(builder: &mut Builder, ranks: Vec<Gpu>, calls: usize) -> Result<Self, Error> {
        builder.add_peerings(ranks.len() as u64 * calls as u64)?;
        let first_counter = builder.counters;
        let parts = vec![vec![0; calls]; ranks.len()];
        builder.counters += (ranks.len() * calls) as u32 * Counter::PER_CALL;
        Ok(Self { ranks, calls: calls as u32, first_counter, parts })
    }

    fn first_counter(&self, rank: usize) -> u32 {
        self.first_counter + rank as u32 * self.calls * Counter::PER_CALL
    }

    fn add_part(&mut self, builder: &mut Builder, rank: usize, call: u32, mut part: Part) {
        [part.go, part.done] =
            [Counter::Go, Counter::Done].map(|counter| counter.cue(self.first_counter(rank), call));
        self.parts[rank][call as usize] += 1;
        builder.follower(self.ranks[rank].host, Script::Part(part.into()));
    }

    /// Adds a rank's own lane, which runs the first routine, and one for each of the others.
    fn add_drivers(
        &self,
        builder: &mut Builder,
        rank: usize,
        routines: &[&Arc<Routine>],
        slowdowns: &[Slowdown],
    ) -> Result<(), Error> {
        let host = self.ranks[rank].host;
        let parts = Arc::from(&self.parts[rank][..]);
        for (index, &routine) in routines.iter().enumerate() {
            builder.spend("iterations", routine.passes * routine.actions.len() as u64)?;
            let script = Script::Driver(Box::new(Driver {
                routine: Arc::clone(routine),
                rank: rank as u32,
                first_counter: self.first_counter(rank),
                parts: Arc::clone(&parts),
                slowdowns: slowdowns.into(),
            }));
            builder.program.drivers += 1;
            match index {
                0 => builder.lane(host, Time::ZERO, script)?,
                _ => builder.follower(host, script),
            }
        }
        Ok(())
    }

    fn finish(self, builder: &mut Builder, labels: Vec<String>, iterations: u32, goal: Goal) {
        let workload = builder.workload();
        workload.work += self.ranks.len() as u64 * u64::from(iterations);
        workload.job = Some(Plan { ranks: self.ranks, labels, iterations, goal });
    }
}

impl Builder<'_> {
    fn place(&mut self, named: Vec<Gpu>, placement: Placement) -> Vec<Gpu> {
        let mut servers: Vec<&[Gpu]> = named.chunk_by(|a, b| a.host == b.host).collect();
        match placement {
            Placement::Ordered => {}
            Placement::Random => servers.shuffle(&mut self.random),
            Placement::CrossLeaf => {
                let mut taken = IndexMap::<NodeId, u32>::new();
                let mut turn = |server: &[Gpu]| {
                    let entry = taken.entry(self.fabric.topology.leaf_of(server[0].host));
                    (entry.index(), entry.and_modify(|taken| *taken += 1).or_default().to_owned())
                };
                let mut keyed: Vec<_> =
                    servers.iter().map(|&server| (turn(server), server)).collect();
                keyed.sort_by_key(|&((leaf, round), _)| (round, leaf));
                servers = keyed.into_iter().map(|(_, server)| server).collect();
            }
        }
        servers.concat()
    }
}
