//! Every port's counters in the middle of a run. Observing changes no result.

use crate::engine::Scheduler;
use crate::engine::run::Run;
use crate::results::{Observation, PortObservation, View};

impl<S: Scheduler> Run<S> {
    pub(crate) fn observe(&mut self, view: View) -> Observation<'_> {
        let fabric = &*self.model.fabric;
        let sees_all = view == View::Everything;
        let topology = &fabric.topology;
        // Asked first, since taking one port's watermark makes its whole switch observed.
        let was_observed = self.switches().any(|(_, switch)| switch.is_observed());
        let mut observed = Vec::with_capacity(fabric.topology.port_count());
        for (index, (id, port)) in topology.all_ports().enumerate() {
            let node = self.scheduler.node_mut(id);
            let sample = node.sample_counters(port, self.now);
            let sample = (self.fast.as_ref())
                .map_or(sample, |fast| fast.complete(topology, (id, port), sample));
            let levels = node.take_watermark(port);
            let nic = node.as_host().filter(|_| sees_all).map(|host| &host.nics[usize::from(port)]);
            let cable = fabric.cable(id, port);
            let senders = nic.map(|nic| nic.active_send_qps(self.now));
            let in_bytes = |cells: u32| {
                (sees_all && levels.is_some() && sample.ingress[1] > 0)
                    .then(|| u64::from(cells) * u64::from(fabric.switch(id).buffer.cell))
            };
            observed.push(PortObservation {
                node: topology.name(id).into(),
                port,
                peer: topology.name(cable.peer).into(),
                is_host: levels.is_none(),
                rate_gbps: cable.rate.as_gbps(),
                tx_bytes: sample.wire_bytes,
                ecn_marks: sample.marks,
                cnps_sent: sample.cnps,
                pauses_sent: sample.pauses,
                paused_us: sample.paused.as_us(),
                drops: sample.drops,
                // A switch keeps watermarks only once it is observed. Until then the time series
                // has the peak.
                watermark_bytes: levels.map_or(0, |(watermark, _)| {
                    if was_observed { watermark } else { self.series.peak(index, &sample) }
                }),
                queue_bytes: levels.filter(|_| sees_all).map(|(_, depth)| depth),
                ingress_bytes: in_bytes(sample.ingress[0]),
                xoff_bytes: in_bytes(sample.ingress[1].saturating_sub(1)),
                delivered_bytes: nic.map(|nic| nic.counts.delivered_bytes),
                active_queue_pairs: senders.map(|(count, _)| count),
                allowed_gbps: senders
                    .filter(|&(count, _)| count > 0)
                    .map(|(count, gbps)| gbps / f64::from(count)),
            });
        }
        Observation { time_us: self.now.as_us(), ports: observed }
    }
}
