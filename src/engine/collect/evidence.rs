//! The detail of a run that findings are drawn from.

use crate::engine::Scheduler;
use crate::engine::fast::Count;
use crate::engine::flow_list::TimedFlow;
use crate::engine::run::Run;
use crate::fabric::faults::FaultSchedule;
use crate::results::evidence::{
    ClearToSendEvidence, DropEvidence, Evidence, GroupedIndices, NodePort, PauseSpan, PortEvidence,
    SLOW_FLOW_THRESHOLD, SlowFlow, StepSpan,
};
use crate::traffic::Role;
use crate::traffic::ideal::IdealFct;
use crate::traffic::job::Activity;
use crate::units::Time;

impl<S: Scheduler> Run<S> {
    pub(crate) fn fault_schedule(&self) -> &FaultSchedule {
        &self.fault_state.schedule
    }

    pub(crate) fn evidence(&self) -> Evidence<'_> {
        let mut ports = vec![Vec::new(); self.topology().nodes().len()];
        let mut pauses = Vec::new();
        let mut first_ports = Vec::new();
        for (index, (id, port, node)) in self.ports().enumerate() {
            ports[id as usize].push(self.port_evidence(index, (id, port)));
            first_ports.resize(id as usize + 1, index);
            pauses.extend(node.mac(port).pauses(self.now).map(|(priority, each)| PauseSpan {
                place: (id, port),
                priority,
                start: each.start,
                end: each.end,
                paused: each.paused_time,
                cause: each.cause,
            }));
        }
        let steps = self.spans().into_iter().map(|span| StepSpan {
            workload: span.info.workload,
            rank: span.info.rank,
            iteration: span.info.iteration,
            label: span.info.label,
            computes: span.info.activity == Activity::Compute,
            start: span.start,
            end: span.end,
        });
        let layout = self.bin_layout();
        let series = Box::new(move |place: NodePort| {
            self.bins(layout, first_ports[place.0 as usize] + usize::from(place.1), place).collect()
        });
        let clear_to_send = self.workload_stats().into_iter().map(|stats| {
            let delay = stats.clear_to_send;
            let mean =
                delay.total.saturating_sub(delay.total_ideal).checked_div(delay.messages.into())?;
            let (worst, connection) = delay.worst;
            Some(ClearToSendEvidence { mean: Time::from_ps(mean as u64), worst, connection })
        });
        Evidence {
            drops: self.drop_evidence(),
            clear_to_send: clear_to_send.collect(),
            victims: self.victims(),
            bin_width: layout.series.width,
            duration: self.duration(),
            ports,
            pauses,
            slow_flows: self.slow_flows(),
            steps: steps.collect(),
            series,
        }
    }

    /// The counters of a port, which is number `index` of [`Self::ports`].
    fn port_evidence(&self, index: usize, (id, port): NodePort) -> PortEvidence {
        let node = self.scheduler.node(id);
        let sample = self.counters((id, port));
        let switch = node.as_switch();
        let counts = node.endpoint().map(|host| host.nic(port).counts).unwrap_or_default();
        let pauses = (0..8).map(|priority| node.mac(port).longest_pause(self.now, priority));
        PortEvidence {
            wire_bytes: sample.wire_bytes,
            peak_queue_bytes: self.series.peak(index, &sample),
            marks: sample.marks,
            first_mark: switch.and_then(|switch| switch.first_mark(port).finite()),
            paused: sample.paused,
            skipped_paused: Time::from_ps(self.skipped((id, port), Count::PausedPs)),
            longest_pause: pauses.max().unwrap_or_default(),
            watchdog_fired: switch.is_some_and(|switch| {
                switch.watchdog_states(port).iter().any(|state| state.count > 0)
            }),
            peak_headroom_bytes: node.counters(port).peak_headroom,
            timeouts: counts.timeouts,
            naks: counts.naks,
        }
    }

    fn drop_evidence(&self) -> Vec<DropEvidence> {
        let mut drops = Vec::from_iter(self.ports().flat_map(|(id, port, node)| {
            node.drops(port).0.iter().map(move |count| DropEvidence {
                place: (id, port),
                priority: count.priority,
                reason: count.reason.code(),
                packets: count.packets,
                cnps: count.cnps,
                acks: count.acks,
                first: count.first,
                last: count.last,
            })
        }));
        drops.sort_by_key(|drops| std::cmp::Reverse(drops.packets));
        drops
    }

    fn slow_flows(&self) -> Vec<SlowFlow<'_>> {
        let ended = self.listed_flows().map(|(timed, detour)| (*timed, detour.as_deref()));
        let unfinished =
            if self.all_complete() { &[][..] } else { &self.model.program.connections };
        let connections =
            unfinished.iter().filter(|each| each.attributes.role != Role::ClearToSend);
        let mut ideal = IdealFct::default();
        let open = connections
            .flat_map(|connection| self.qp_progress(connection).open)
            .map(|flow| (TimedFlow::new(flow, &mut ideal, &self.model), None));
        let slow = ended
            .chain(open)
            .filter(|(timed, _)| timed.slowdown() as f64 >= SLOW_FLOW_THRESHOLD * 1e6);
        // Order by connection and then by step, without sorting: one partition has all of a
        // connection's flows, in order, and the open flows come after them.
        let flows = Vec::from_iter(slow.map(|(TimedFlow { flow, ideal }, detour)| SlowFlow {
            connection: flow.connection,
            start: flow.start,
            end: flow.end,
            ideal,
            bytes: flow.transfer.bytes(),
            detour,
        }));
        let order = GroupedIndices::new(
            self.model.program.connections.len(),
            (0..).zip(&flows).map(|(index, flow)| (flow.connection as usize, index)),
        );
        order.all().iter().map(|&index| flows[index]).collect()
    }
}
