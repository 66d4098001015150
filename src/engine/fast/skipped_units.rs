//! Counts a skipped unit: its traffic, its counters, and its part in the error.

use std::sync::Arc;

use super::context::Context;
use super::sampler::Sample;
use super::units::Units;
use crate::engine::Scheduler;
use crate::engine::window::MAX_WINDOW;
use crate::traffic::Amounts;
use crate::units::Time;

impl Units {
    /// Counts a unit whose traffic would have lasted from `start` on, and whose members came over a
    /// time of `spread`. Returns the factor on the sample's times.
    pub fn count_skipped(
        &mut self,
        index: usize,
        sample: &Arc<Sample>,
        [start, spread]: [Time; 2],
        context: &mut Context<impl Scheduler>,
    ) -> f64 {
        let plan = &context.model.program.calls[index];
        let route = self.route(index, context);
        let call = &mut self.calls[index];
        // Slices leave a few messages over, whose time the skipped ones take.
        let sliced = plan.unit.bytes().max(1) * u64::from(plan.slices);
        let factor = plan.whole.bytes().max(1) as f64 / sliced as f64;
        let time = sample.time().scaled(factor);
        // A slice fills and drains its ring. A whole call is timed from the engine's answer.
        let edges = if plan.slices > 1 { 2.0 } else { 0.25 } * MAX_WINDOW.as_us();
        call.tally.skipped += 1;
        call.tally.time += time;
        call.tally.standard_error_us += call.sampler.standard_error_us;
        call.tally.bias_us += time.as_us() * call.sampler.bias() + sample.own_error.as_us() + edges;
        // Ranks that come far sooner than in the sample have sent more by the last one's start.
        if spread > sample.spread * 2 + time {
            call.sampler.doubt();
        }
        let (from, to) = (context.now, context.now.max(start + time));
        call.skipped = Some((Arc::clone(sample), to));
        self.claims.add_skipped(index, &route, from, to);
        self.counts.add(call.sampler.counts_like(sample), from, to);
        if plan.unit.flows > 0 {
            add_traffic(start, to, context);
        }
        self.credit(plan.workload, plan.unit, context);
        factor
    }

    /// Adds traffic that no packet carried to a workload's totals.
    pub fn credit(&mut self, workload: u16, amounts: Amounts, to: &mut Context<impl Scheduler>) {
        let records = to.scheduler.records_mut().next().expect("there is a partition");
        records.add_skipped(workload, amounts);
        let payload = &mut self.payload[usize::from(workload)];
        *payload = [payload[0] + amounts.fabric_bytes, payload[1] + amounts.local_bytes];
    }
}

/// Adds to the run's time with traffic.
pub(super) fn add_traffic(from: Time, to: Time, context: &mut Context<impl Scheduler>) {
    let records = context.scheduler.records_mut().next().expect("there is a partition");
    records.new_traffic.add((from, to.min(context.horizon).max(from)));
}
