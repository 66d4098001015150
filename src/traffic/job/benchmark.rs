//! A collective on its own, as nccl-tests runs it: sizes and iterations with barriers between them.

use std::sync::Arc;

use super::group_calls::AddedCall;
use super::lanes::JobBuilder;
use super::spec::place_ranks;
use super::{Activity, JobGoal};
use crate::scenario::workload::collective::{Collective, Pattern};
use crate::scenario::{Error, limits};
use crate::topology::Gpu;
use crate::traffic::builder::{Builder, nonzero_size};
use crate::traffic::collective::{Call, Communicator};
use crate::traffic::script::actions::{Action, Actions, Counter, NthUse};
use crate::traffic::script::driver::Routine;
use crate::traffic::{Script, Trigger};
use crate::units::{Bytes, Time};

/// The one-way latency between any rank and the first, in a barrier. No iteration's time includes
/// it.
const BARRIER_LATENCY: Time = Time::from_us(5);

impl Builder<'_> {
    pub(in crate::traffic) fn benchmark(
        &mut self,
        pattern: Pattern,
        spec: &Collective,
    ) -> Result<(), Error> {
        let call = Call::new(
            self.workload().kind,
            pattern,
            spec.algorithm,
            spec.skew,
            spec.size,
            spec.iterations.0,
        )?;
        let sizes = sizes(spec)?;
        self.peer_gpus("ranks", &spec.ranks)?;
        let iterations = spec.iterations.0 * sizes.len() as u64;
        if iterations > limits::ITERATIONS {
            let cause = format!(
                "with all sizes, {iterations} iterations are over the limit of {}",
                limits::ITERATIONS
            );
            return Err(Error::new("iterations", cause, "lower it"));
        }
        let ranks =
            place_ranks(&self.fabric.topology, &spec.ranks, spec.placement, &mut self.random)?;
        let mut communicator = Communicator::new(ranks.clone(), spec.tuning());
        let barrier = (iterations > 1).then(|| self.barrier(&ranks, iterations - 1));
        let mut job = JobBuilder::new(self, ranks, sizes.len())?;
        let mut actions = Actions::default();
        for (nth, &size) in (0..).zip(&sizes) {
            self.add_benchmark_call(&mut job, &mut communicator, nth, Call { size, ..call })?;
            if let Some([_, trigger]) = barrier {
                actions.extend([
                    Action::Release { trigger, nth },
                    Action::Stagger { max: self.jitter, nth },
                    Action::DiscardSpan,
                ]);
            }
            actions.extend([
                Action::Signal { call: nth, counter: Counter::Start },
                Action::Await { call: nth, counter: Counter::Done, nth: NthUse::ONLY },
                Action::EndSpan { label: nth, activity: Activity::Blocked, nth },
                Action::EndSpan { label: nth, activity: Activity::End, nth },
            ]);
            actions.extend(barrier.map(|[trigger, _]| Action::Arrive(trigger)));
        }
        let routines = [Arc::new(Routine {
            workload: self.attributes.workload,
            actions,
            passes: spec.iterations.0,
            iterations_per_pass: sizes.len() as u32,
            compute_jitter: 0.0,
            seed: self.fabric.traffic_seed,
        })];
        (0..job.ranks.len()).try_for_each(|rank| job.add_drivers(self, rank, &routines, &[]))?;
        let kind = self.workload().kind;
        let labels = sizes.iter().map(|&size| format!("{kind} {}", Bytes::new(size))).collect();
        let goal = JobGoal::Bandwidth { sizes, bus_factor: call.bus_factor(job.ranks.len()) };
        job.finish(self, String::new(), labels, iterations as u32, goal);
        Ok(())
    }

    fn add_benchmark_call(
        &mut self,
        job: &mut JobBuilder,
        communicator: &mut Communicator,
        label: u32,
        call: Call,
    ) -> Result<(), Error> {
        let first_lane = self.program.lanes.len();
        for (rank, script) in self.plan_call(communicator, call, None)? {
            job.add_channel_script(self, rank, label, script);
        }
        let members = (0..job.ranks.len()).map(|rank| (rank, label)).collect();
        let gpus = &job.ranks;
        let added = AddedCall { first_lane, label, call, gpus, members, is_eager_send: false };
        job.list_call(self, added);
        Ok(())
    }

    /// Adds a barrier, and returns its arrival and release triggers. Going through one host takes
    /// two signals for each rank, where signalling each other would take one for each pair.
    fn barrier(&mut self, ranks: &[Gpu], times: u64) -> [u32; 2] {
        let mut hosts: Vec<_> = ranks.iter().map(|gpu| gpu.host).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let name = format!("barrier of {}", self.workload().name);
        let arrive = self.program.triggers.len() as u32;
        for hosts in [vec![ranks[0].host], hosts] {
            self.program.triggers.push(Trigger {
                name: name.clone(),
                latency: BARRIER_LATENCY,
                hosts,
            });
        }
        self.add_waiting_lane(
            ranks[0].host,
            Script::Barrier { arrive, release: arrive + 1, ranks: ranks.len() as u32, times },
        );
        [arrive, arrive + 1]
    }
}

/// The sizes to run, of which the last is always `size` itself.
pub(super) fn sizes(spec: &Collective) -> Result<Vec<u64>, Error> {
    let most = nonzero_size("size", spec.size)?;
    let least = nonzero_size("min_size", spec.min_size.unwrap_or(spec.size))?;
    if least > most {
        return Err(Error::new(
            "min_size",
            format!("is above the `size` of {}", spec.size),
            "lower it",
        ));
    }
    if spec.size_factor.is_some() && spec.min_size.is_none() {
        return Err(Error::new("size_factor", "there is only one size", "add `min_size`"));
    }
    let factor = spec.size_factor.map_or(2, |factor| factor.0);
    Ok(std::iter::successors(Some(least), |&size| {
        (size < most).then(|| size.saturating_mul(factor).min(most))
    })
    .collect())
}
