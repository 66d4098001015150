//! A switch's counters, peaks and queues, as the engine reads them.

use super::pfc;
use super::port::{Port, WatchdogState};
use super::state::Switch;
use crate::device::counters::ClosestToXoff;
use crate::device::{CounterSample, DropLog, Mac, PortCounters, QueueSample, priorities};
use crate::scenario::qos::CNP_PRIORITY;
use crate::topology::PortId;
use crate::units::Time;

impl Switch {
    fn port(&self, port: PortId) -> &Port {
        &self.ports[usize::from(port)]
    }

    pub(in crate::device) fn mac(&self, port: PortId) -> &Mac {
        &self.port(port).mac
    }

    pub(in crate::device) fn drops(&self, port: PortId) -> &DropLog {
        &self.port(port).cold.drops
    }

    pub fn first_mark(&self, port: PortId) -> Time {
        self.port(port).cold.first_mark
    }

    /// The packets that its ports have trimmed.
    pub fn trims(&self) -> u64 {
        self.ports.iter().map(|port| port.cold.trims).sum()
    }

    /// What a port's watchdog has done, by priority.
    pub fn watchdog_states(&self, port: PortId) -> &[WatchdogState] {
        &self.port(port).cold.watchdog
    }

    /// The ingress port of each frame in an egress queue that came over a link.
    pub fn ingress_ports_of_queue(
        &self,
        port: PortId,
        priority: usize,
    ) -> impl Iterator<Item = PortId> {
        let ports = self.memory.ingress_ports(self.port(port).priorities[priority].queue.fifo);
        ports.filter(|&port| usize::from(port) < self.external_ports())
    }

    /// The egress port that an ingress group mostly waits on.
    pub fn congested_port(&self, port: PortId, priority: usize) -> PortId {
        self.port(port).priorities[priority].group.congested_port
    }

    #[inline]
    pub(in crate::device) fn sample_counters(&self, port: PortId, now: Time) -> CounterSample {
        let port = self.port(port);
        let mut sample = CounterSample {
            peak_queue_bytes: self.cell_size.bytes_of(port.recent_peak),
            queue_bytes: self.cell_size.bytes_of(port.deepest_queue()),
            ..port.mac.sample_counters(now)
        };
        for priority in priorities(port.rules.pause.lossless) {
            let group = &port.priorities[priority].group;
            if group.peak > 0 && group.total_cells() >= sample.ingress[0] {
                let pool = &self.slices[usize::from(port.slice)].shared;
                let threshold = pfc::xoff_threshold(&port.rules.queues[priority], group, pool);
                sample.ingress = [group.total_cells(), threshold + 1];
            }
        }
        if port.has_cold_events {
            sample.marks = port.cold.marks.iter().sum();
            sample.drops = port.cold.drops.total();
        }
        sample
    }

    /// Appends a sample of each port for the time series, and restarts each port's peak.
    pub(in crate::device) fn take_samples(&mut self, now: Time, samples: &mut Vec<CounterSample>) {
        for number in 0..self.external_ports() as PortId {
            samples.push(self.sample_counters(number, now));
            let port = &mut self.ports[usize::from(number)];
            port.recent_peak = port.deepest_queue();
        }
    }

    /// A sample of each priority of a port that has PFC or ECN on, or has had frames. It restarts
    /// their watermarks.
    pub fn take_queue_samples(
        &mut self,
        number: PortId,
        now: Time,
    ) -> impl Iterator<Item = QueueSample> {
        let cell_size = self.cell_size;
        let port = &mut self.ports[usize::from(number)];
        (0..8).filter_map(move |priority| {
            let queue = &port.priorities[priority].queue;
            let drops = port.cold.drops.of_priority(priority);
            let is_listed = port.rules.pause.is_lossless(priority)
                || queue.wire_bytes > 0
                || queue.depth.cells > 0
                || drops > 0
                || port.rules.queues[priority].ecn_curve().is_some();
            is_listed.then(|| {
                let depth = queue.depth.cells;
                let watermark = std::mem::replace(&mut port.cold.watermarks[priority], depth);
                let (pauses, paused) = port.mac.pauses_of(now, priority);
                QueueSample {
                    priority,
                    wire_bytes: queue.wire_bytes,
                    marks: port.cold.marks[priority],
                    drops,
                    pauses,
                    paused,
                    watermark_bytes: cell_size.bytes_of(watermark.max(depth)),
                    queue_bytes: cell_size.bytes_of(depth),
                }
            })
        })
    }

    /// What a port sent from its queues without PFC, below the usual priority of CNPs.
    pub fn lossy_bytes(&self, number: PortId) -> u64 {
        let port = self.port(number);
        let lossy = (0..CNP_PRIORITY).filter(|&priority| !port.rules.pause.is_lossless(priority));
        lossy.map(|priority| port.priorities[priority].queue.wire_bytes).sum()
    }

    pub(in crate::device) fn counters(&self, number: PortId) -> PortCounters {
        let port = self.port(number);
        let group = |priority: usize| &port.priorities[priority].group;
        let bytes = |cells: u32| self.cell_size.bytes_of(cells);
        let max_bytes = |cells: &dyn Fn(usize) -> u32| bytes((0..8).map(cells).max().unwrap_or(0));
        let closest = priorities(port.rules.pause.lossless).filter_map(|priority| {
            let (cells, threshold) = group(priority).closest_to_xoff;
            (cells > 0).then(|| ClosestToXoff {
                priority: priority as u8,
                held: bytes(cells),
                xoff: bytes(threshold),
            })
        });
        PortCounters {
            peak_ingress: max_bytes(&|priority| group(priority).peak),
            peak_headroom: max_bytes(&|priority| group(priority).peak_headroom),
            headroom: max_bytes(&|priority| port.rules.queues[priority].headroom),
            closest_to_xoff: closest.reduce(ClosestToXoff::nearer),
        }
    }

    /// The sum of every count of cells, which must be zero once the traffic has drained.
    #[cfg(test)]
    pub fn cells_in_use(&self) -> u64 {
        let priorities = self.ports.iter().flat_map(|port| &port.priorities.0);
        let held = priorities.map(|each| each.queue.depth.cells + each.group.total_cells());
        let pools = self.slices.iter().map(|slice| slice.shared.used + slice.headroom.used);
        held.chain(pools).chain([self.egress_pool.used]).map(u64::from).sum()
    }
}
