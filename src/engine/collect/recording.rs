//! Results of flows and spans that were measured on real NICs, summed by the simulator's own rules.

use std::collections::BTreeMap;

use super::flows::{started_row, unstarted_row};
use super::jobs;
use super::totals::with_workloads;
use super::workloads::summarise;
use crate::device::{FlowEnd, HostEvent};
use crate::engine::Model;
use crate::engine::records::{WorkloadRecords, WorkloadStats};
use crate::results::tables::{FlowRow, FlowStatus, IterationRow, StepRow};
use crate::results::{FORMAT, RunResult, Status, Totals, WorkloadResult};
use crate::traffic::{ConnectionId, RankSpan, Role, Transfer};
use crate::units::Time;

/// One repeat of a replay.
#[derive(Debug)]
pub(crate) struct ReplayRecords {
    model: Model,
    records: WorkloadRecords,
    /// Each workload's bytes: over the fabric, and inside servers.
    delivered: Vec<[u64; 2]>,
}

impl ReplayRecords {
    pub fn new(model: Model) -> Self {
        let workloads = model.program.workloads.len();
        let mut records = WorkloadRecords::default();
        records.workloads.resize_with(workloads, WorkloadStats::default);
        Self { model, records, delivered: vec![[0; 2]; workloads] }
    }

    pub fn add_flow(
        &mut self,
        connection: ConnectionId,
        step: u32,
        transfer: Transfer,
        [start, end]: [Time; 2],
    ) {
        let acked_bytes = transfer.bytes();
        self.add_bytes(connection, acked_bytes);
        let flow = FlowEnd {
            connection,
            index: step,
            transfer,
            start,
            end,
            acked_bytes,
            cnps: 0,
            retransmitted: 0,
        };
        self.records.record(HostEvent::Flow(flow), &self.model);
    }

    pub fn add_bytes(&mut self, connection: ConnectionId, bytes: u64) {
        let attributes = &self.model.program.connection(connection).attributes;
        if attributes.role != Role::ClearToSend {
            self.delivered[usize::from(attributes.workload)][0] += bytes;
        }
    }

    pub fn add_span(&mut self, span: RankSpan) {
        self.records.record(HostEvent::Span(span), &self.model);
        // A replay keeps no episode.
        self.records.new_spans.clear();
    }

    pub fn add_local_bytes(&mut self, workload: u16, bytes: u64) {
        self.delivered[usize::from(workload)][1] += bytes;
    }

    /// Unfinished work ends at `stop`. `counted` has the totals that the devices' counters gave.
    pub fn result(&self, stop: Time, counted: Totals) -> RunResult {
        let each =
            self.model.program.workloads.iter().zip(&self.records.workloads).zip(&self.delivered);
        let mut workloads: BTreeMap<String, WorkloadResult> = each
            .map(|((plan, stats), delivered)| {
                (plan.name.clone(), summarise(plan, stats, *delivered, stop))
            })
            .collect();
        // Where some flows did not end, the times of the others would be biased low.
        for own in workloads.values_mut().filter(|own| own.flows_completed < own.flows) {
            (own.fct_us, own.mice_fct_us, own.slowdown, own.incast_us) = (None, None, None, None);
            own.slowdown_by_size = None;
        }
        let (status, end) = match self.records.work == self.model.work {
            true => (Status::Complete, self.records.last_end),
            false => (Status::Incomplete, stop),
        };
        let totals = with_workloads(Totals { duration_us: end.as_us(), ..counted }, &workloads);
        let listed = self.records.flows.iter(self.model.flow_sample).count() as u64;
        let listed_flows = Some(listed).filter(|&listed| listed < totals.flows_completed);
        RunResult {
            format: FORMAT,
            status,
            totals,
            workloads,
            listed_flows,
            ..RunResult::default()
        }
    }

    /// The flows that ended. Their paths, CNPs and retransmissions are not known.
    pub fn flow_rows(&self) -> impl Iterator<Item = FlowRow<'_>> {
        let mut flows =
            Vec::from_iter(self.records.flows.iter(self.model.flow_sample).map(|(timed, _)| timed));
        flows.sort_unstable_by_key(|timed| (timed.flow.connection, timed.flow.index));
        flows.into_iter().map(|timed| {
            let id = timed.flow.connection;
            let program = &self.model.program;
            let row = started_row(
                unstarted_row(&self.model, id),
                program.connection(id),
                timed,
                FlowStatus::Complete,
            );
            FlowRow { cnps: None, retransmitted_packets: None, ..row }
        })
    }

    pub fn step_rows(&self) -> impl Iterator<Item = StepRow<'_>> {
        self.model.step_rows(jobs::sorted_spans(self.records.spans.iter()))
    }

    pub fn iteration_rows(&self) -> impl Iterator<Item = IterationRow<'_>> {
        self.model.iteration_rows(self.records.workloads.clone())
    }
}
