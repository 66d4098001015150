//! Checks that the two ends of each link agree on MTU, PFC and headroom.

use super::class_on_link::{ClassOnLink, LinkEnd};
use super::collector::FindingCollector;
use super::paths::{LinkUse, PacketKind, TrafficPaths};
use crate::analysis::wording::size;
use crate::fabric::{Fabric, wire};
use crate::results::Severity::Error;
use crate::traffic::Program;
use crate::units::Bytes;

pub(super) fn check(
    fabric: &Fabric,
    program: &Program,
    paths: &TrafficPaths,
    findings: &mut FindingCollector,
) {
    let data = || paths.classes.iter().filter(|class| class.is_bulk_data());
    let lossless_workloads = foldhash::HashSet::from_iter(
        data().filter(|class| class.lossless).map(|class| class.workload),
    );
    let data_links =
        paths.link_uses.iter().filter(|each| paths.classes[each.class as usize].is_bulk_data());
    let data_priorities = data_links.fold(0, |mask, each| mask | 1 << each.priority);
    for &LinkUse { class, node, port, priority } in &paths.link_uses {
        let class = paths.classes[class as usize];
        let link = fabric.topology.port(node, port);
        let hop = ClassOnLink {
            fabric,
            class,
            workload: &program.workloads[usize::from(class.workload)],
            from: LinkEnd { node, port, priority: priority.into() },
            to: LinkEnd {
                node: link.peer,
                port: link.peer_port,
                priority: fabric.classifier(link.peer, link.peer_port).priority(class.qos_tag),
            },
        };
        hop.check_priority(data_priorities, findings);
        hop.check_ack_queue(findings);
        hop.check_pfc(findings);
        if class.kind == PacketKind::Data {
            hop.check_mtu(findings);
            hop.check_headroom(findings);
            hop.check_lossy_priority(&lossless_workloads, findings);
        }
    }
}

impl ClassOnLink<'_> {
    fn check_mtu(&self, findings: &mut FindingCollector) {
        let from = self.from;
        let class = self.class;
        let tunnel = self.fabric.tunnel_bytes(from.node, from.port);
        let packet = class.largest_frame + tunnel
            - wire::ETHERNET
            - u32::from(class.qos_tag.is_tagged()) * wire::VLAN_TAG;
        for end in [from, self.to] {
            let mtu = self.fabric.mtu(end.node, end.port);
            if packet > mtu {
                let sum = if tunnel > 0 {
                    format!("{} + {tunnel} of VXLAN = ", packet - tunnel)
                } else {
                    String::new()
                };
                let what = format!(
                    "`{}` has IP packets of {sum}{packet} bytes, which is {} over this port's MTU of {mtu}, so they are dropped",
                    self.workload.name,
                    packet - mtu
                );
                let fix = format!(
                    "raise `{}.mtu` here to {packet} or more, or lower the senders' `nic.mtu`",
                    self.section(end)
                );
                findings.add(Error, "mtu_mismatch", self.place(end), what, fix);
            }
        }
    }

    fn check_pfc(&self, findings: &mut FindingCollector) {
        let priority = self.from.priority;
        let has_pfc = [self.from, self.to].map(|end| self.is_lossless(end));
        let expected = has_pfc.contains(&true)
            || self.class.lossless && priority == usize::from(self.class.priority);
        if priority != self.to.priority || !expected || self.class.kind == PacketKind::Cnps {
            return;
        }
        for (end, _) in
            [self.from, self.to].into_iter().zip(has_pfc).filter(|(_, enabled)| !enabled)
        {
            let other =
                if has_pfc.contains(&true) { "the other end of its link" } else { "the sender" };
            let what = format!(
                "`{}` rides priority {priority}, which has PFC at {other} and not here, so this port neither sends nor obeys pauses",
                self.workload.name
            );
            let fix = format!(
                "set `{}.queues.{priority}.pfc.enabled` here, or turn it off along the whole path",
                self.section(end)
            );
            findings.add(Error, "pfc_mismatch", self.place(end), what, fix);
        }
    }

    fn check_headroom(&self, findings: &mut FindingCollector) {
        let LinkEnd { node, port, priority } = self.to;
        if !self.is_lossless(self.to) {
            return;
        }
        let (link, headroom, cell, overhead) = if self.is_nic(self.to) {
            let nic = self.fabric.nic(node, port);
            if nic.receive.rate.is_none() && !nic.receive.headroom_given {
                return;
            }
            (nic.link, nic.receive.size - nic.receive.xoff[priority], 1, 0)
        } else {
            let plan = &self.fabric.switch(node).buffer;
            let rules = &self.fabric.switch(node).ports[usize::from(port)];
            (
                rules.link,
                rules.queues[priority].headroom.into(),
                plan.cell.into(),
                plan.cell_overhead.into(),
            )
        };
        let link =
            link.with_frame_size(self.class.largest_frame + self.fabric.tunnel_bytes(node, port));
        let needed = link.headroom(cell, overhead);
        if headroom < needed {
            let what = format!(
                "priority {priority} has {} of headroom, but {} can arrive after a pause: {} × (2 × {} of cable + {} of latency + {} for the peer to respond) = {}, and three frames of {} bytes, in cells of {cell}",
                size(headroom * cell),
                size(needed * cell),
                link.rate,
                link.delay,
                link.latency,
                link.response,
                size(link.in_flight()),
                link.largest_frame,
            );
            let fix = format!(
                "set `{}.queues.{priority}.pfc.headroom` here to auto, or to {} or more",
                self.section(self.to),
                Bytes::new(needed * cell)
            );
            findings.add(Error, "headroom_short", self.place(self.to), what, fix);
        }
    }
}
