//! Every port's counters in the middle of a run. Observing changes no result.

use crate::device::QueueSample;
use crate::engine::Scheduler;
use crate::engine::run::Run;
use crate::fabric::SwitchPlan;
use crate::results::{Observation, PortObservation, QueueObservation, View};
use crate::topology::PortId;

impl<S: Scheduler> Run<S> {
    pub(crate) fn observe(&mut self, view: View) -> Observation<'_> {
        let earned = self.reward_so_far();
        let reward = earned - std::mem::replace(&mut self.rewarded, earned);
        let fabric = &*self.model.fabric;
        let sees_all = view == View::Everything;
        let topology = &fabric.topology;
        let mut observed = Vec::with_capacity(fabric.topology.port_count());
        for (id, port) in topology.all_ports() {
            let node = self.scheduler.node_mut(id);
            let sample = node.sample_counters(port, self.now);
            let sample = (self.fast.as_ref())
                .map_or(sample, |fast| fast.complete(topology, (id, port), sample));
            let is_host = topology.is_host(id);
            let mut queues = Vec::new();
            if let Some(switch) = node.as_switch_mut() {
                queues.reserve_exact(1);
                let samples = switch.take_queue_samples(port, self.now);
                queues.extend(samples.map(|each| queue(each, fabric.switch(id), port, sees_all)));
            }
            let nic = node.as_host().filter(|_| sees_all).map(|host| &host.nics[usize::from(port)]);
            let cable = fabric.cable(id, port);
            let senders = nic.map(|nic| nic.active_send_qps(self.now));
            let in_bytes = |cells: u32| {
                (sees_all && !is_host && sample.ingress[1] > 0)
                    .then(|| u64::from(cells) * u64::from(fabric.switch(id).buffer.cell))
            };
            observed.push(PortObservation {
                node: topology.name(id).into(),
                port,
                peer: topology.name(cable.peer).into(),
                is_host,
                rate_gbps: cable.rate.as_gbps(),
                tx_bytes: sample.wire_bytes,
                ecn_marks: sample.marks,
                cnps_sent: sample.cnps,
                pauses_sent: sample.pauses,
                paused_us: sample.paused.as_us(),
                drops: sample.drops,
                watermark_bytes: queues.iter().map(|each| each.watermark_bytes).max().unwrap_or(0),
                queue_bytes: (sees_all && !is_host).then_some(sample.queue_bytes),
                ingress_bytes: in_bytes(sample.ingress[0]),
                xoff_bytes: in_bytes(sample.ingress[1].saturating_sub(1)),
                delivered_bytes: nic.map(|nic| nic.counts.delivered_bytes),
                active_queue_pairs: senders.map(|(count, _)| count),
                allowed_gbps: senders
                    .filter(|&(count, _)| count > 0)
                    .map(|(count, gbps)| gbps / f64::from(count)),
                queues,
            });
        }
        Observation { time_us: self.now.as_us(), ports: observed, reward }
    }

    /// Minus the mean, over the workloads that have flows, of ln(mean slowdown). While the run goes
    /// on, each counts by the share of its flows that have ended.
    fn reward_so_far(&self) -> f64 {
        let plans = &self.model.program.workloads;
        let with_flows = plans.iter().filter(|plan| plan.flows > 0).count().max(1) as f64;
        if self.ending.is_some() {
            let means = self.workloads().into_values().filter_map(|each| each.slowdown);
            return -means.map(|slowdown| slowdown.mean.ln()).sum::<f64>() / with_flows;
        }
        let logarithms = plans.iter().enumerate().map(|(index, plan)| {
            let parts = self.scheduler.records().filter_map(|all| all.workloads.get(index));
            let classes = parts.flat_map(|stats| &stats.slowdowns).map(|it| it.count_and_sum());
            match classes.fold((0, 0), |all, class| (all.0 + class.0, all.1 + class.1)) {
                (0, _) => 0.0,
                (ended, sum) => {
                    (sum as f64 / 1e6 / ended as f64).ln() * ended as f64 / plan.flows as f64
                }
            }
        });
        -logarithms.sum::<f64>() / with_flows
    }
}

fn queue(sample: QueueSample, plan: &SwitchPlan, port: PortId, sees_all: bool) -> QueueObservation {
    let port = &plan.ports[usize::from(port)];
    let rules = &port.queues[sample.priority];
    let bytes = |cells: u32| u64::from(cells) * u64::from(plan.buffer.cell);
    let curve = rules.ecn_curve();
    let pfc = port.pause.is_lossless(sample.priority).then_some(&rules.ingress);
    QueueObservation {
        priority: sample.priority as u8,
        tx_bytes: sample.wire_bytes,
        ecn_marks: sample.marks,
        pauses_sent: sample.pauses,
        paused_us: sample.paused.as_us(),
        drops: sample.drops,
        watermark_bytes: sample.watermark_bytes,
        queue_bytes: sees_all.then_some(sample.queue_bytes),
        kmin_bytes: curve.map(|curve| bytes(curve.kmin)),
        kmax_bytes: curve.map(|curve| bytes(curve.kmax)),
        pmax: curve.map(|curve| curve.pmax),
        pfc_alpha: pfc.and_then(|quota| quota.alpha()),
        pfc_xoff_bytes: pfc.and_then(|quota| quota.fixed_limit()).map(bytes),
    }
}
