//! Results by workload. Unfinished flows count with their age.

use std::collections::BTreeMap;

use super::jobs;
use crate::device::Host;
use crate::engine::Scheduler;
use crate::engine::ledger::{Account, TimedFlow};
use crate::engine::run::Run;
use crate::results::WorkloadResult;
use crate::traffic::ideal::Ideal;
use crate::traffic::{Role, WorkloadPlan};
use crate::units::Time;

impl<S: Scheduler> Run<S> {
    /// What has ended, by workload.
    pub(super) fn accounts(&self) -> Vec<Account> {
        let mut accounts = vec![Account::default(); self.model.program.workloads.len()];
        for ledger in self.scheduler.ledgers() {
            accounts.iter_mut().zip(&ledger.accounts).for_each(|(sum, part)| sum.merge(part));
        }
        accounts
    }

    pub(super) fn workloads(&self) -> BTreeMap<String, WorkloadResult> {
        let program = &self.model.program;
        let mut accounts = self.accounts();
        let mut ideal = Ideal::default();
        // Over the fabric, and inside servers.
        let mut delivered = vec![[0; 2]; accounts.len()];
        self.hosts()
            .flat_map(Host::local_bytes)
            .for_each(|(workload, bytes)| delivered[usize::from(workload)][1] += bytes);
        for connection in
            program.connections.iter().filter(|each| each.attributes.role != Role::ClearToSend)
        {
            let workload = usize::from(connection.attributes.workload);
            let to = connection.to;
            delivered[workload][0] +=
                self.host(to.host).nic(to.nic).responders[to.slot as usize].delivered_bytes;
            if accounts[workload].work == program.workloads[workload].work {
                continue;
            }
            for flow in self.standing(connection).open {
                let judged = TimedFlow::new(flow, &mut ideal, &self.model);
                // However young it is, it cannot end faster than it would alone.
                accounts[workload].time_flow(
                    connection.attributes.role,
                    judged.fct(),
                    judged.slowdown().max(1_000_000),
                );
            }
        }
        let each = program.workloads.iter().zip(&accounts).zip(delivered);
        each.map(|((plan, account), delivered)| {
            (plan.name.clone(), summarise(plan, account, delivered, self.now))
        })
        .collect()
    }
}

pub(super) fn summarise(
    plan: &WorkloadPlan,
    account: &Account,
    [fabric, local]: [u64; 2],
    now: Time,
) -> WorkloadResult {
    let finished = account.work == plan.work;
    let completion = if finished { account.last_end } else { now }.saturating_sub(plan.start);
    let mut result = WorkloadResult {
        kind: plan.kind.into(),
        flows: plan.flows,
        flows_completed: account.flows,
        payload_bytes: fabric + local,
        local_bytes: Some(local),
        start_us: plan.start.as_us(),
        completion_us: completion.as_us(),
        goodput_gbps: gbytes_s(fabric, completion) * 8.0,
        fct_us: account.fct.percentiles(),
        mice_fct_us: account.mice_fct.percentiles(),
        slowdown: account.slowdown.percentiles(),
        ..WorkloadResult::default()
    };
    if let Some(job) = &plan.job {
        jobs::summarise(job, account, finished.then_some(completion), &mut result);
    }
    result
}

/// Bytes a picosecond are 1000 GB/s.
pub(super) fn gbytes_s(bytes: u64, time: Time) -> f64 {
    bytes as f64 * 1000.0 / time.as_ps().max(1) as f64
}
