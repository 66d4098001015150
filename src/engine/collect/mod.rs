//! Turns the state of the devices into a result and its tables.

mod capture;
mod episode;
mod evidence;
mod findings;
mod flows;
mod jobs;
mod observation;
mod ports;
mod rates;
mod recording;
mod series;
mod time_parts;
mod totals;
mod unfinished;
mod victims;
mod workloads;

pub(crate) use capture::CapturedFrame;
pub(crate) use recording::ReplayRecords;
use totals::{share, with_workloads};

use super::Scheduler;
use super::run::{Ending, Run};
use crate::device::PortCounters;
use crate::results::{FORMAT, FabricSize, Onsets, RunResult, Status, Totals, XoffMargin};
use crate::units::Time;

impl<S: Scheduler> Run<S> {
    /// The result so far, without expectations.
    pub(crate) fn result(&self) -> RunResult {
        let mut workloads = self.workloads();
        self.add_victims(&mut workloads);
        let paused = self.longest_paused();
        let busy = self.busy_time();
        let counted = Totals {
            paused_share: Some(share(paused, self.duration())),
            busy_us: Some(busy.as_us()),
            busy_paused_share: Some(share(paused, busy)),
            ..self.counter_totals()
        };
        let totals = with_workloads(counted, &workloads);
        let unfinished = self
            .ending
            .filter(|&ending| ending != Ending::Complete)
            .map_or(Vec::new(), |ending| self.unfinished_findings(ending));
        RunResult {
            format: FORMAT,
            status: if self.all_complete() { Status::Complete } else { Status::Incomplete },
            closest_to_xoff: self.closest_to_xoff().filter(|_| totals.pause_frames == Some(0)),
            listed_flows: self.sampled_flow_rows(totals.flows),
            queue_bytes: self.queue_percentiles(),
            fabric: Some(self.fabric_size()),
            worst_episode: self.worst_episode(),
            fast: (self.fast.as_ref())
                .map(|fast| fast.result(&self.model, self.hosts(), &workloads)),
            totals,
            workloads,
            onsets: self.onsets(),
            busiest_ports: self.busiest_ports(),
            drops: self.drops(),
            expectations: Vec::new(),
            assumed: Vec::new(),
            events: self.fault_state.events(),
            findings: [self.deadlock_findings(), self.watchdog_findings(), unfinished].concat(),
        }
    }

    fn fabric_size(&self) -> FabricSize {
        let topology = self.topology();
        let nics = self.ports().filter(|(id, ..)| topology.is_host(*id));
        let mut nic_gbps = Vec::from_iter(
            nics.map(|(id, port, _)| self.model.fabric.cable(id, port).rate.as_gbps()),
        );
        let nics = nic_gbps.len() as u64;
        nic_gbps.sort_by(f64::total_cmp);
        nic_gbps.dedup();
        FabricSize {
            hosts: topology.hosts().len() as u64,
            nics,
            switches: topology.switches().len() as u64,
            nic_gbps,
        }
    }

    /// When the first mark, pause and drop happened.
    fn onsets(&self) -> Onsets {
        fn first(times: impl Iterator<Item = Time>) -> Option<f64> {
            times.min()?.finite().map(Time::as_us)
        }

        Onsets {
            first_mark_us: first(
                self.ports().filter_map(|(_, port, node)| Some(node.as_switch()?.first_mark(port))),
            ),
            first_pause_us: first(
                self.ports().map(|(_, port, node)| node.mac(port).pfc.first_pause_sent),
            ),
            first_drop_us: first(
                self.ports()
                    .flat_map(|(_, port, node)| &node.drops(port).0)
                    .map(|drops| drops.first),
            ),
        }
    }

    /// The priority group that came nearest to its XOFF threshold.
    fn closest_to_xoff(&self) -> Option<XoffMargin> {
        let candidates = self.ports().filter_map(|(id, port, node)| {
            let PortCounters { closest_to_xoff: closest, .. } = node.counters(port);
            Some((id, port, closest?))
        });
        let (id, port, closest) = candidates
            .reduce(|best, next| if next.2.is_nearer_than(best.2) { next } else { best })?;
        let (node, peer) = self.end_names(id, port);

        Some(XoffMargin {
            node: node.into(),
            port,
            peer: peer.into(),
            peer_nic: self.topology().peer_nic(id, port),
            priority: closest.priority,
            held_bytes: closest.held,
            xoff_bytes: closest.xoff,
        })
    }
}
