//! Results by flow, unfinished ones too.

use std::ops::Range;

use crate::device::QpProgress;
use crate::engine::flow_list::{ListedFlow, Path, TimedFlow};
use crate::engine::records::WorkloadRecords;
use crate::engine::run::Run;
use crate::engine::{Model, Scheduler};
use crate::results::tables::{CsvText, FlowRow, FlowStatus};
use crate::topology::{NodeId, PortId};
use crate::traffic::ideal::IdealFct;
use crate::traffic::{Connection, Role};

impl<S: Scheduler> Run<S> {
    /// The listed flows that have ended. Those of one connection are in order.
    pub(super) fn listed_flows(&self) -> impl Iterator<Item = &ListedFlow> {
        self.scheduler.records().flat_map(|records| records.flows.iter(self.model.flow_sample))
    }

    /// The number of [`Self::flow_rows`], if that is only a sample of the run's `flows`.
    pub(super) fn sampled_flow_rows(&self, flows: u64) -> Option<u64> {
        let sample = self.model.flow_sample;
        if flows <= sample.quota.into() && self.fast.is_none() {
            return None;
        }
        let connections = (0..).zip(&self.model.program.connections);
        let data = connections.filter(|(_, each)| each.attributes.role != Role::ClearToSend);
        let unfinished = data.map(|(id, connection)| {
            let progress = self.qp_progress(connection);
            progress.open.len() + sample.listed(id, self.unstarted(connection, &progress)).count()
        });
        let rows = self.listed_flows().count() + unfinished.sum::<usize>();
        Some(rows as u64).filter(|&rows| rows < flows)
    }

    /// The numbers of a connection's flows that have not started. Where some were skipped, these
    /// cannot be told from the rest, and none is listed.
    fn unstarted(&self, connection: &Connection, progress: &QpProgress) -> Range<u32> {
        let workload = usize::from(connection.attributes.workload);
        let has_skips =
            self.fast.as_ref().is_some_and(|fast| fast.skipped_payload(workload)[0] > 0);
        progress.started..if has_skips { progress.started } else { connection.flows }
    }

    pub(crate) fn flow_rows(&self) -> impl Iterator<Item = FlowRow<'_>> {
        let mut ended = Vec::from_iter(self.listed_flows());
        ended.sort_unstable_by_key(|(timed, _)| (timed.flow.connection, timed.flow.index));
        let mut ended = ended.into_iter().peekable();
        let mut ideal = IdealFct::default();
        let model = &self.model;
        let connections = (0..)
            .zip(&model.program.connections)
            .filter(|(_, each)| each.attributes.role != Role::ClearToSend);
        connections.flat_map(move |(id, connection)| {
            let path = self.path(connection, connection.forward(&model.fabric).path(&model.fabric));
            let progress = self.qp_progress(connection);
            let unstarted = self.unstarted(connection, &progress);
            let base = FlowRow { path, ..unstarted_row(model, id) };
            let with = |detour: &Option<Path>| match detour {
                Some(hops) => {
                    FlowRow { path: self.path(connection, hops.iter().copied()), ..base.clone() }
                }
                None => base.clone(),
            };
            let mut rows = Vec::new();
            while let Some((timed, detour)) =
                ended.next_if(|(timed, _)| timed.flow.connection == id)
            {
                rows.push(started_row(with(detour), connection, timed, FlowStatus::Complete));
            }
            let status =
                if progress.failed.is_some() { FlowStatus::Failed } else { FlowStatus::Unfinished };
            for flow in progress.open {
                rows.push(started_row(
                    with(&WorkloadRecords::detour(connection, model)),
                    connection,
                    &TimedFlow::new(flow, &mut ideal, model),
                    status,
                ));
            }
            rows.extend(
                model
                    .flow_sample
                    .listed(id, unstarted)
                    .map(|step| FlowRow { step, ..base.clone() }),
            );
            rows
        })
    }

    /// A path as `flows.csv` writes it. Where its packets take different paths, `*` stands for
    /// the hops from the first switch that has a choice to the last switch. `?` marks a dead end.
    fn path(
        &self,
        connection: &Connection,
        hops: impl Iterator<Item = (NodeId, PortId)>,
    ) -> String {
        let topology = self.topology();
        let fabric = &*self.model.fabric;
        let hops = Vec::from_iter(hops);
        let to = connection.forward(fabric).address;
        let varies = |&(node, _): &(NodeId, PortId)| {
            !connection.has_own_path(fabric)
                && !topology.is_host(node)
                && fabric.routes.table(node).choices(to).len() > 1
        };
        let mut words: Vec<String> =
            hops.iter().map(|&(node, port)| format!("{}:{port}", topology.name(node))).collect();
        let arrives = hops
            .last()
            .is_some_and(|&(node, port)| topology.port(node, port).peer == connection.to.host);
        if !arrives {
            words.push("?".into());
        } else if let Some(first) = hops.iter().position(varies) {
            words.splice(first..hops.len() - 1, [format!("{}:*", topology.name(hops[first].0))]);
        }
        words.join(" ") + " " + topology.name(connection.to.host)
    }
}

/// The row of a flow that has not started.
pub(super) fn unstarted_row(model: &Model, queue_pair: u32) -> FlowRow<'_> {
    let topology = &model.fabric.topology;
    let connection = model.program.connection(queue_pair);
    FlowRow {
        workload: CsvText(
            &model.program.workloads[usize::from(connection.attributes.workload)].name,
        ),
        queue_pair,
        from: topology.name(connection.from.host),
        to: topology.name(connection.to.host),
        from_gpu: connection.from.gpu,
        to_gpu: connection.to.gpu,
        from_nic: connection.from.nic,
        to_nic: connection.to.nic,
        dscp: connection.attributes.qos_tag.dscp,
        ..FlowRow::default()
    }
}

/// Completes `base` with the size and times of a flow that has started.
pub(super) fn started_row<'a>(
    base: FlowRow<'a>,
    connection: &Connection,
    timed: &TimedFlow,
    status: FlowStatus,
) -> FlowRow<'a> {
    let flow = &timed.flow;
    let complete = status == FlowStatus::Complete;
    let counted = !connection.is_read();
    FlowRow {
        step: flow.index,
        status,
        size_bytes: Some(flow.transfer.bytes()),
        acked_bytes: flow.acked_bytes,
        start_us: Some(flow.start.as_us()),
        fct_us: complete.then(|| timed.fct().as_us()),
        ideal_fct_us: Some(timed.ideal.as_us()),
        slowdown: complete.then(|| timed.slowdown() as f64 / 1e6),
        cnps: counted.then_some(flow.cnps),
        retransmitted_packets: counted.then_some(flow.retransmitted),
        ..base
    }
}
