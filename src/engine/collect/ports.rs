//! Results by port: counters, drops, pauses and the time series.

use super::rates::{four_places, gbps};
use crate::device::Node;
use crate::engine::Scheduler;
use crate::engine::fast::Count;
use crate::engine::run::Run;
use crate::results::evidence::{Bin, NodePort};
use crate::results::tables::{PauseRow, PortRow, SeriesRow};
use crate::results::{BusyPort, Drops};
use crate::topology::{NodeId, PortId};

const BUSIEST_PORTS: usize = 5;

impl<S: Scheduler> Run<S> {
    /// The names of a port's node and of its peer.
    pub(super) fn end_names(&self, id: NodeId, port: PortId) -> (&str, &str) {
        let topology = self.topology();
        (topology.name(id), topology.name(topology.port(id, port).peer))
    }

    pub(crate) fn port_rows(&self) -> impl Iterator<Item = PortRow<'_>> {
        let duration = self.duration();
        let busy_time = self.busy_time();
        let tiers = self.topology().tiers();
        self.ports().enumerate().map(move |(index, (id, port, device))| {
            let (node, peer) = self.end_names(id, port);
            let rate = self.model.fabric.cable(id, port).rate;
            let sample = self.counters((id, port));
            let peaks = device.counters(port);
            let mac = device.mac(port);
            let skipped = |count| self.skipped((id, port), count);
            let plan = device.as_switch().map(|_| self.model.fabric.switch(id));
            let [kmin_bytes, kmax_bytes] = plan
                .and_then(|plan| {
                    let red_curve = plan.ports[usize::from(port)].ecn_curve()?;
                    Some(
                        [red_curve.kmin, red_curve.kmax]
                            .map(|cells| Some(u64::from(cells) * u64::from(plan.buffer.cell))),
                    )
                })
                .unwrap_or_default();
            let counts = device
                .as_host()
                .map(|host| host.nics[usize::from(port)].counts)
                .unwrap_or_default();
            let exact = self.fast.is_none().then_some(device);
            let cnps = exact.and_then(Node::as_host).map(|host| host.nic(port).cnps_received());
            let share_of =
                |time| four_places(gbps(sample.wire_bytes, time) / rate.as_gbps()).min(1.0);
            PortRow {
                node,
                port,
                peer,
                peer_port: self.topology().port(id, port).peer_port,
                tier: tiers[id as usize],
                rate_gbps: rate.as_gbps(),
                tx_data_packets: mac.data_packets + skipped(Count::DataPackets),
                tx_wire_bytes: sample.wire_bytes,
                utilisation: share_of(duration),
                peak_queue_bytes: self.series.peak(index, &sample),
                peak_ingress_bytes: peaks.peak_ingress,
                peak_headroom_bytes: peaks.peak_headroom,
                headroom_bytes: peaks.headroom,
                kmin_bytes,
                kmax_bytes,
                ecn_marks: sample.marks,
                cnps_sent: sample.cnps,
                naks_sent: counts.naks,
                timeouts: counts.timeouts,
                drops: sample.drops,
                pauses_sent: sample.pauses,
                pause_refreshes_sent: mac.pfc.refreshes(self.now) + skipped(Count::Refreshes),
                pause_resumes_sent: mac.pfc.resumes_sent + skipped(Count::Resumes),
                paused_us: sample.paused.as_us(),
                busy_utilisation: share_of(busy_time),
                peer_nic: self.topology().peer_nic(id, port),
                cnps_handled: cnps.map(|[handled, _]| handled),
                cnps_ignored: cnps.map(|[_, ignored]| ignored),
                tx_lossy_bytes: exact.and_then(Node::as_switch).map(|it| it.lossy_bytes(port)),
            }
        })
    }

    pub(super) fn busiest_ports(&self) -> Vec<BusyPort> {
        let mut rows: Vec<PortRow> = self.port_rows().filter(|row| row.tx_wire_bytes > 0).collect();
        rows.sort_by(|a, b| {
            b.peak_queue_bytes
                .cmp(&a.peak_queue_bytes)
                .then(b.utilisation.total_cmp(&a.utilisation))
        });
        let busy = |row: &PortRow| BusyPort {
            node: row.node.into(),
            port: row.port,
            peer: row.peer.into(),
            utilisation: row.utilisation,
            peak_queue_bytes: row.peak_queue_bytes,
            ecn_marks: row.ecn_marks,
            paused_us: row.paused_us,
            drops: row.drops,
            busy_utilisation: Some(row.busy_utilisation),
            peer_nic: row.peer_nic.clone(),
        };
        rows.iter().take(BUSIEST_PORTS).map(busy).collect()
    }

    /// Drops by port, priority and reason, the most packets first.
    pub(crate) fn drops(&self) -> Vec<Drops> {
        let at_ports = self.ports().flat_map(|(id, port, device)| {
            let (node, peer) = self.end_names(id, port);
            device.drops(port).0.iter().map(move |count| Drops {
                node: node.into(),
                port,
                peer: peer.into(),
                priority: count.priority,
                reason: count.reason.code().into(),
                packets: count.packets,
                first_us: count.first.as_us(),
                peer_nic: self.topology().peer_nic(id, port),
            })
        });
        let mut drops: Vec<Drops> = at_ports.collect();
        drops.sort_by_key(|drops| std::cmp::Reverse(drops.packets));
        drops
    }

    pub(crate) fn pause_rows(&self) -> impl Iterator<Item = PauseRow<'_>> {
        self.ports().flat_map(move |(id, port, device)| {
            let (node, peer) = self.end_names(id, port);
            device.mac(port).pauses(self.now).map(move |(priority, pause)| PauseRow {
                node,
                port,
                peer,
                priority,
                start_us: pause.start.as_us(),
                end_us: pause.end.as_us(),
                pauses: pause.pauses,
                held_us: pause.paused_time.as_us(),
                cause_port: pause.cause,
                cause_peer: pause.cause.map(|cause| self.end_names(id, cause).1),
            })
        })
    }

    /// Every bin of every port that was used.
    pub(crate) fn series_rows(&self) -> impl Iterator<Item = SeriesRow<'_>> {
        let layout = self.bin_layout();
        self.ports().enumerate().flat_map(move |(index, (id, port, _))| {
            self.bins(layout, index, (id, port)).map(move |bin| self.series_row((id, port), bin))
        })
    }

    pub(super) fn series_row(&self, (id, port): NodePort, bin: Bin) -> SeriesRow<'_> {
        let (node, peer) = self.end_names(id, port);
        let is_host = self.topology().is_host(id);
        let cell = if is_host { 0 } else { u64::from(self.model.fabric.switch(id).buffer.cell) };
        SeriesRow {
            node,
            port,
            peer,
            start_us: bin.start.as_us(),
            end_us: bin.end.as_us(),
            tx_gbps: four_places(gbps(bin.wire_bytes, bin.end - bin.start)),
            peak_queue_bytes: bin.peak_queue_bytes,
            ingress_bytes: (bin.ingress[1] > 0).then(|| cell * u64::from(bin.ingress[0])),
            xoff_bytes: bin.ingress[1].checked_sub(1).map(|cells| cell * u64::from(cells)),
            ecn_marks: bin.marks,
            cnps_sent: bin.cnps,
            drops: bin.drops,
            pauses_sent: bin.pauses,
            paused_us: bin.paused.as_us(),
            queue_bytes: bin.queue_bytes,
        }
    }
}
