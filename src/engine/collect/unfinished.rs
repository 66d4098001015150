//! Why a run ended with work unfinished: what waits on what.

use super::findings::{MAX_FINDINGS, rounded};
use crate::device::QpProgress;
use crate::engine::Scheduler;
use crate::engine::run::{Ending, Run};
use crate::results::Finding;
use crate::topology::{NodeId, PortId};
use crate::traffic::{Connection, ConnectionId};
use crate::units::Bytes;

impl<S: Scheduler> Run<S> {
    /// One finding for the run, and then the first few of each kind of wait.
    pub(super) fn unfinished_findings(&self, ending: Ending) -> Vec<Finding> {
        let program = &self.model.program;
        let open = || {
            (0..)
                .zip(&program.connections)
                .map(|(id, each)| (id, self.qp_progress(each)))
                .filter(|(_, progress)| !progress.open.is_empty())
        };
        let failed = || open().filter(|(_, progress)| progress.failed.is_some());
        let waiting = || open().filter(|(_, progress)| progress.failed.is_none());
        let receives = || self.hosts().flat_map(|host| host.awaited_connections());

        let (code, what) = match ending {
            Ending::Stuck => (
                "stuck",
                format!(
                    "nothing has moved since {}, and nothing will",
                    rounded(self.quiet_since())
                ),
            ),
            _ => {
                ("stopped", format!("the run reached its stop time of {} with work left", self.now))
            }
        };
        let counts = [
            (failed().count(), "queue pairs failed"),
            (waiting().count(), "queue pairs have data unacknowledged"),
            (receives().count(), "ranks wait to receive"),
        ];
        let counts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("; {count} {what}"));
        let mut findings =
            vec![Finding::error(code, "run".into(), what + &String::from_iter(counts))];
        findings.extend(
            failed()
                .chain(waiting())
                .take(MAX_FINDINGS)
                .map(|(id, progress)| self.connection_finding(id, &progress)),
        );
        findings.extend(receives().take(MAX_FINDINGS).map(|id| {
            let connection = program.connection(id);
            let topology = self.topology();
            let from = topology.name(connection.from.host);
            let workload = self.workload_of(connection);
            let message = format!("in `{workload}` it waits for a message from {from}");
            Finding::error("waiting", topology.name(connection.to.host).into(), message)
        }));
        let triggers = self
            .topology()
            .hosts()
            .flat_map(|id| self.host(id).awaited_triggers().map(move |trigger| (id, trigger)));
        findings.extend(triggers.take(MAX_FINDINGS).map(|(id, trigger)| {
            let message = format!(
                "it waits for the trigger `{}`",
                program.triggers[trigger as usize].name.escape_debug()
            );
            Finding::error("waiting", self.topology().name(id).into(), message)
        }));
        let asleep =
            self.topology().hosts().filter_map(|id| Some((id, self.host(id).next_lane_timer()?)));
        findings.extend(asleep.take(MAX_FINDINGS).map(|(id, until)| {
            let message = format!("it waits to start or is computing, until {}", rounded(until));
            Finding::error("waiting", self.topology().name(id).into(), message)
        }));
        findings
    }

    fn workload_of(&self, connection: &Connection) -> &str {
        &self.model.program.workloads[usize::from(connection.attributes.workload)].name
    }

    fn connection_finding(&self, id: ConnectionId, progress: &QpProgress) -> Finding {
        let connection = self.model.program.connection(id);
        let topology = self.topology();
        let from = connection.from;
        let priority = self.host(from.host).nic(from.nic).send_qps[from.slot as usize].priority;
        let source = topology.name(from.host);
        let target = topology.name(connection.to.host);
        let place = format!("queue pair {id} ({source} to {target})");
        let left: u64 =
            progress.open.iter().map(|flow| flow.transfer.bytes() - flow.acked_bytes).sum();
        let left = format!("{} of `{}`", Bytes::new(left).rounded(), self.workload_of(connection));
        let (code, mut message) = match progress.failed {
            Some(time) => (
                "retry_exhausted",
                format!("it ran out of retries at {} with {left} unacknowledged", rounded(time)),
            ),
            None if connection.is_read() => ("waiting", format!("it waits to read {left}")),
            None => ("waiting", format!("it waits for ACKs of {left}")),
        };
        let fabric = &*self.model.fabric;
        let both_ways = |routes| {
            connection
                .forward(fabric)
                .path_by(routes, fabric)
                .chain(connection.backward(fabric).path_by(routes, fabric))
        };
        let now = both_ways(self.model.routes());
        let before = both_ways(&fabric.routes);
        for cause in
            [self.pauses_along(now.clone(), priority.into()), self.drops_along(now.chain(before))]
        {
            message.extend(cause.map(|cause| format!("; {cause}")));
        }
        Finding::error(code, place, message)
    }

    /// Follows the first pause on a path downstream, to its root cause or round a cycle.
    fn pauses_along(
        &self,
        mut path: impl Iterator<Item = (NodeId, PortId)>,
        priority: usize,
    ) -> Option<String> {
        let paused = |&(id, port): &(NodeId, PortId)| {
            self.scheduler.node(id).mac(port).paused >> priority & 1 != 0
        };
        let topology = self.topology();
        let mut chain = vec![path.find(paused)?];
        let root = loop {
            let (id, port) = chain[chain.len() - 1];
            let link = topology.port(id, port);
            let Some(switch) = self.scheduler.node(link.peer).as_switch() else {
                let storms = self.host(link.peer).nic(link.peer_port).is_in_pfc_storm();
                break format!(
                    "the {} of {}",
                    if storms { "pause storm" } else { "receive buffer" },
                    topology.name(link.peer)
                );
            };
            let next = (link.peer, switch.congested_port(link.peer_port, priority));
            match topology.describe(next.0, next.1) {
                place if chain.contains(&next) => {
                    break format!("{place} again, which is a PFC deadlock");
                }
                place if !paused(&next) => break format!("the queue at {place}"),
                _ => chain.push(next),
            }
        };
        let chain: Vec<String> =
            chain.iter().map(|&(id, port)| topology.describe(id, port)).collect();
        Some(format!("priority {priority} is paused at {}, behind {root}", chain.join(", behind ")))
    }

    /// Describes the port on a path that dropped the most packets.
    fn drops_along(&self, path: impl Iterator<Item = (NodeId, PortId)>) -> Option<String> {
        let topology = self.topology();
        let ends = path.flat_map(|(id, port)| {
            let link = topology.port(id, port);
            [(id, port), (link.peer, link.peer_port)]
        });
        let drops = ends.flat_map(|(id, port)| {
            self.scheduler.node(id).drops(port).0.iter().map(move |count| (id, port, count))
        });
        let (id, port, count) = drops.max_by_key(|(_, _, count)| count.packets)?;
        Some(format!(
            "on its path {} dropped {} packets ({})",
            topology.describe(id, port),
            count.packets,
            count.reason.code()
        ))
    }
}
