//! Adds a job's lanes, and numbers the signals that join them.

use std::sync::Arc;

use crate::scenario::Error;
use crate::topology::Gpu;
use crate::traffic::Script;
use crate::traffic::builder::Builder;
use crate::traffic::group_call::Member;
use crate::traffic::program::{JobGoal, JobPlan};
use crate::traffic::script::actions::Counter;
use crate::traffic::script::channel::ChannelScript;
use crate::traffic::script::driver::{DriverScript, Routine, Slowdown};
use crate::units::Time;

/// A job while its lanes are being added.
pub(super) struct JobBuilder {
    pub ranks: Vec<Gpu>,
    /// By rank. A benchmark leaves it at zero.
    pub planned_compute: Vec<Time>,
    calls: u32,
    first_counter: u32,
    /// By rank and call, the number of channel scripts.
    channel_scripts: Vec<Vec<u32>>,
}

impl JobBuilder {
    pub fn new(builder: &mut Builder, ranks: Vec<Gpu>, calls: usize) -> Result<Self, Error> {
        builder.count_rank_entries(ranks.len() as u64 * calls as u64)?;
        let first_counter = builder.next_counter;
        let channel_scripts = vec![vec![0; calls]; ranks.len()];
        builder.next_counter += (ranks.len() * calls) as u32 * Counter::PER_CALL;
        let planned_compute = vec![Time::ZERO; ranks.len()];
        Ok(Self { ranks, planned_compute, calls: calls as u32, first_counter, channel_scripts })
    }

    fn first_counter(&self, rank: usize) -> u32 {
        self.first_counter + rank as u32 * self.calls * Counter::PER_CALL
    }

    /// A rank's part in a call, all of whose scripts have been added.
    pub fn member(&self, rank: usize, call: u32) -> Member {
        Member {
            host: self.ranks[rank].host,
            start: Counter::Start.signal_id(self.first_counter(rank), call),
            done: Counter::Done.signal_id(self.first_counter(rank), call),
            scripts: self.channel_scripts[rank][call as usize],
        }
    }

    pub fn add_channel_script(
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
    pub fn add_drivers(
        &self,
        builder: &mut Builder,
        rank: usize,
        routines: &[Arc<Routine>],
        slowdowns: &[Slowdown],
    ) -> Result<(), Error> {
        let host = self.ranks[rank].host;
        let channel_scripts = Arc::from(&self.channel_scripts[rank][..]);
        for (index, routine) in routines.iter().enumerate() {
            builder.count_work(
                "iterations",
                routine.passes.saturating_mul(routine.actions.positions()),
            )?;
            let script = Script::Driver(Arc::new(DriverScript {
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

    pub fn finish(
        self,
        builder: &mut Builder,
        title: String,
        labels: Vec<String>,
        iterations: u32,
        goal: JobGoal,
    ) {
        let workload = builder.workload();
        workload.completions += self.ranks.len() as u64 * u64::from(iterations);
        let Self { ranks, planned_compute, .. } = self;
        workload.job = Some(JobPlan { title, ranks, labels, iterations, goal, planned_compute });
    }
}
