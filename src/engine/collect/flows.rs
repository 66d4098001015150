//! Results by workload and by flow. Unfinished flows are in both.

use std::collections::BTreeMap;

use crate::device::nic::Sender;
use crate::engine::Scheduler;
use crate::engine::ledger::{Account, Judged, Ledger};
use crate::engine::run::Run;
use crate::results::WorkloadResult;
use crate::results::tables::{FlowRow, FlowStatus, Text};
use crate::traffic::ideal::Ideal;
use crate::traffic::{Connection, WorkloadPlan};
use crate::units::Time;

impl<S: Scheduler> Run<S> {
    pub(super) fn workloads(&self) -> BTreeMap<String, WorkloadResult> {
        let plans = &self.model.program.workloads;
        let mut accounts = vec![(Account::default(), 0); plans.len()];
        for ledger in self.scheduler.ledgers() {
            accounts.iter_mut().zip(&ledger.accounts).for_each(|((sum, _), part)| sum.merge(part));
        }
        let mut ideal = Ideal::default();
        for connection in &self.model.program.connections {
            let (account, delivered) = &mut accounts[usize::from(connection.workload)];
            let to = connection.to;
            *delivered +=
                self.host(to.host).nic(to.nic).responders[to.slot as usize].delivered_bytes;
            for flow in self.sender(connection).open_flows(self.now) {
                let judged = Judged::new(flow, &mut ideal, &self.model);
                account.fct.record(judged.fct().as_ps());
                // However young it is, it cannot end faster than it would alone.
                account.slowdown.record(judged.slowdown().max(1_000_000));
            }
        }
        let result = |(plan, (account, delivered)): (&WorkloadPlan, (Account, u64))| {
            (plan.name.clone(), summarise(plan, &account, delivered, self.now))
        };
        plans.iter().zip(accounts).map(result).collect()
    }

    pub(in crate::engine) fn sender(&self, connection: &Connection) -> &Sender {
        &self.host(connection.from.host).nic(connection.from.nic).senders
            [connection.from.slot as usize]
    }

    pub(crate) fn flow_rows(&self) -> impl Iterator<Item = FlowRow<'_>> {
        let mut ended: Vec<&Judged> =
            self.scheduler.ledgers().flat_map(|ledger| &ledger.listed).collect();
        ended.sort_unstable_by_key(|judged| (judged.flow.connection, judged.flow.step));
        let (mut ended, mut ideal) = (ended.into_iter().peekable(), Ideal::default());
        let listed = Ledger::listed_steps(&self.model.program);
        (0..).zip(&self.model.program.connections).flat_map(move |(id, connection)| {
            let (sender, base) = (self.sender(connection), self.blank_row(id, connection));
            let mut rows = Vec::new();
            while let Some(judged) = ended.next_if(|judged| judged.flow.connection == id) {
                rows.push(filled(base.clone(), judged, FlowStatus::Complete));
            }
            let status =
                if sender.failed.is_some() { FlowStatus::Failed } else { FlowStatus::Unfinished };
            for flow in sender.open_flows(self.now) {
                rows.push(filled(
                    base.clone(),
                    &Judged::new(flow, &mut ideal, &self.model),
                    status,
                ));
            }
            let waiting = sender.started_flows()..connection.flows.min(listed);
            rows.extend(waiting.map(|step| FlowRow { step, ..base.clone() }));
            rows
        })
    }

    fn blank_row(&self, queue_pair: u32, connection: &Connection) -> FlowRow<'_> {
        let (topology, fabric) = (self.topology(), &*self.model.fabric);
        let hops = connection
            .forward(fabric)
            .path(fabric)
            .map(|(node, port)| format!("{}:{port} ", topology.name(node)));
        FlowRow {
            workload: Text(&self.model.program.workloads[usize::from(connection.workload)].name),
            queue_pair,
            from: topology.name(connection.from.host),
            to: topology.name(connection.to.host),
            dscp: connection.marking.dscp,
            path: hops.collect::<String>() + topology.name(connection.to.host),
            ..FlowRow::default()
        }
    }
}

fn filled<'a>(base: FlowRow<'a>, judged: &Judged, status: FlowStatus) -> FlowRow<'a> {
    let (flow, complete) = (&judged.flow, status == FlowStatus::Complete);
    FlowRow {
        step: flow.step,
        status,
        size_bytes: Some(flow.transfer.bytes()),
        acked_bytes: flow.acked_bytes,
        start_us: Some(flow.start.as_us()),
        fct_us: complete.then(|| judged.fct().as_us()),
        ideal_fct_us: Some(judged.ideal.as_us()),
        slowdown: complete.then(|| judged.slowdown() as f64 / 1e6),
        cnps: flow.cnps,
        retransmitted_packets: flow.retransmitted,
        ..base
    }
}

fn summarise(
    plan: &WorkloadPlan,
    account: &Account,
    payload_bytes: u64,
    now: Time,
) -> WorkloadResult {
    let finished = account.completed == plan.flows;
    let completion = if finished { account.last_end } else { now }.saturating_sub(plan.start);
    // Bytes a picosecond are 1000 GB/s.
    let gbytes_s = |bytes: u64| bytes as f64 * 1000.0 / completion.as_ps().max(1) as f64;
    let collective = plan.collective.filter(|_| finished);
    WorkloadResult {
        kind: plan.kind.into(),
        flows: plan.flows,
        flows_completed: account.completed,
        payload_bytes,
        start_us: plan.start.as_us(),
        completion_us: completion.as_us(),
        goodput_gbps: gbytes_s(payload_bytes) * 8.0,
        fct_us: account.fct.percentiles(),
        slowdown: account.slowdown.percentiles(),
        algbw_gbytes_s: collective.map(|collective| gbytes_s(collective.size)),
        busbw_gbytes_s: collective
            .map(|collective| gbytes_s(collective.size) * collective.bus_factor),
    }
}
