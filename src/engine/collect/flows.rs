//! Results by flow, unfinished ones too.

use crate::engine::ledger::{Path, TimedFlow, WorkloadRecords};
use crate::engine::run::Run;
use crate::engine::{Model, Scheduler};
use crate::results::tables::{FlowRow, FlowStatus, Text};
use crate::topology::{NodeId, PortId};
use crate::traffic::ideal::Ideal;
use crate::traffic::{Connection, Role};

impl<S: Scheduler> Run<S> {
    pub(crate) fn flow_rows(&self) -> impl Iterator<Item = FlowRow<'_>> {
        let mut ended: Vec<_> = self.scheduler.ledgers().flat_map(|ledger| &ledger.flows).collect();
        ended.sort_unstable_by_key(|(judged, _)| (judged.flow.connection, judged.flow.step));
        let mut ended = ended.into_iter().peekable();
        let mut ideal = Ideal::default();
        let model = &self.model;
        let listed = WorkloadRecords::listed_flows(&self.model.program);
        let connections = (0..)
            .zip(&model.program.connections)
            .filter(|(_, each)| each.attributes.role != Role::ClearToSend);
        connections.flat_map(move |(id, connection)| {
            let path = self.path(connection, connection.forward(&model.fabric).path(&model.fabric));
            let standing = self.standing(connection);
            let base = FlowRow { path, ..blank_row(model, id) };
            let with = |detour: &Option<Path>| match detour {
                Some(hops) => {
                    FlowRow { path: self.path(connection, hops.iter().copied()), ..base.clone() }
                }
                None => base.clone(),
            };
            let mut rows = Vec::new();
            while let Some((judged, detour)) =
                ended.next_if(|(judged, _)| judged.flow.connection == id)
            {
                rows.push(filled(with(detour), connection, judged, FlowStatus::Complete));
            }
            let status =
                if standing.failed.is_some() { FlowStatus::Failed } else { FlowStatus::Unfinished };
            for flow in standing.open {
                rows.push(filled(
                    with(&WorkloadRecords::detour(connection, model)),
                    connection,
                    &TimedFlow::new(flow, &mut ideal, model),
                    status,
                ));
            }
            rows.extend(
                (standing.started..connection.flows.min(listed))
                    .map(|step| FlowRow { step, ..base.clone() }),
            );
            rows
        })
    }

    /// Where switches balance by load or at random, `*` stands for all from the first that has a
    /// choice to the last. `?` is where a path finds no way on.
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
            !fabric.routing.balancing.is_static()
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

pub(super) fn blank_row(model: &Model, queue_pair: u32) -> FlowRow<'_> {
    let topology = &model.fabric.topology;
    let connection = model.program.connection(queue_pair);
    FlowRow {
        workload: Text(&model.program.workloads[usize::from(connection.attributes.workload)].name),
        queue_pair,
        from: topology.name(connection.from.host),
        to: topology.name(connection.to.host),
        from_gpu: connection.from.gpu,
        to_gpu: connection.to.gpu,
        dscp: connection.attributes.qos_tag.dscp,
        ..FlowRow::default()
    }
}

pub(super) fn filled<'a>(
    base: FlowRow<'a>,
    connection: &Connection,
    judged: &TimedFlow,
    status: FlowStatus,
) -> FlowRow<'a> {
    let flow = &judged.flow;
    let complete = status == FlowStatus::Complete;
    let counted = !connection.is_read();
    FlowRow {
        step: flow.step,
        status,
        size_bytes: Some(flow.transfer.bytes()),
        acked_bytes: flow.acked_bytes,
        start_us: Some(flow.start.as_us()),
        fct_us: complete.then(|| judged.fct().as_us()),
        ideal_fct_us: Some(judged.ideal.as_us()),
        slowdown: complete.then(|| judged.slowdown() as f64 / 1e6),
        cnps: counted.then_some(flow.cnps),
        retransmitted_packets: counted.then_some(flow.retransmitted),
        ..base
    }
}
