//! Results by workload. Unfinished flows count with their age.

use std::collections::BTreeMap;

use super::jobs;
use super::rates::gbytes_s;
use crate::device::Host;
use crate::engine::Scheduler;
use crate::engine::flow_list::TimedFlow;
use crate::engine::records::WorkloadStats;
use crate::engine::run::Run;
use crate::results::{Distribution, SlowdownBySize, WorkloadResult};
use crate::traffic::ideal::IdealFct;
use crate::traffic::{Role, WorkloadPlan};
use crate::units::Time;

impl<S: Scheduler> Run<S> {
    /// Each workload's statistics, merged over the partitions.
    pub(super) fn workload_stats(&self) -> Vec<WorkloadStats> {
        let mut stats = vec![WorkloadStats::default(); self.model.program.workloads.len()];
        for records in self.scheduler.records() {
            stats.iter_mut().zip(&records.workloads).for_each(|(sum, part)| sum.merge(part));
        }
        stats
    }

    pub(super) fn workloads(&self) -> BTreeMap<String, WorkloadResult> {
        let program = &self.model.program;
        let mut stats = self.workload_stats();
        let mut ideal = IdealFct::default();
        // Each workload's bytes: over the fabric, and inside servers.
        let skipped = |index| self.fast.as_ref().map_or([0; 2], |fast| fast.skipped_payload(index));
        let mut delivered = Vec::from_iter((0..stats.len()).map(skipped));
        self.hosts()
            .flat_map(Host::local_bytes)
            .for_each(|(workload, bytes)| delivered[usize::from(workload)][1] += bytes);
        for connection in
            program.connections.iter().filter(|each| each.attributes.role != Role::ClearToSend)
        {
            let workload = usize::from(connection.attributes.workload);
            let to = connection.to;
            if self.topology().is_host(to.host) {
                delivered[workload][0] +=
                    self.host(to.host).nic(to.nic).recv_qps[to.slot as usize].delivered_bytes;
            }
            if stats[workload].work == program.workloads[workload].completions {
                continue;
            }
            for flow in self.qp_progress(connection).open {
                let timed = TimedFlow::new(flow, &mut ideal, &self.model);
                stats[workload].add_to_incast(&program.workloads[workload], &flow);
                // An unfinished flow cannot end faster than it would alone, however young it is.
                stats[workload].record_fct(
                    connection.attributes.role,
                    &timed,
                    timed.slowdown().max(1_000_000),
                );
            }
        }
        let each = program.workloads.iter().zip(&stats).zip(delivered);
        each.map(|((plan, stats), delivered)| {
            (plan.name.clone(), summarise(plan, stats, delivered, self.now))
        })
        .collect()
    }
}

pub(super) fn summarise(
    plan: &WorkloadPlan,
    stats: &WorkloadStats,
    [fabric, local]: [u64; 2],
    now: Time,
) -> WorkloadResult {
    let finished = stats.work == plan.completions;
    let completion = if finished { stats.last_end } else { now }.saturating_sub(plan.start);
    let mut slowdown = Distribution::default();
    stats.slowdowns.iter().for_each(|class| slowdown.merge(class));
    let mut result = WorkloadResult {
        kind: plan.kind.into(),
        flows: plan.flows,
        flows_completed: stats.flows,
        payload_bytes: fabric + local,
        local_bytes: Some(local),
        start_us: plan.start.as_us(),
        completion_us: completion.as_us(),
        goodput_gbps: gbytes_s(fabric, completion) * 8.0,
        fct_us: stats.fct.percentiles(),
        mice_fct_us: stats.mice_fct.percentiles(),
        slowdown: slowdown.percentiles(),
        slowdown_by_size: SlowdownBySize::new(
            stats.slowdowns.each_ref().map(Distribution::percentiles),
        ),
        ..WorkloadResult::default()
    };
    if !plan.incasts.is_empty() {
        result.incasts = Some(plan.incasts.len() as u64);
        result.incast_us = stats.incast_times().percentiles();
    }
    if let Some(job) = &plan.job {
        jobs::summarise(job, stats, finished.then_some(completion), &mut result);
    }
    result
}
