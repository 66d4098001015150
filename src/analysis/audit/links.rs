//! Checks that the two ends of each link agree on MTU, priority, PFC and headroom.

use super::collector::FindingCollector;
use super::paths::{LinkUse, PacketClass, PacketKind, TrafficPaths};
use crate::analysis::wording::size;
use crate::fabric::{Fabric, wire};
use crate::results::Severity::{Error, Warning};
use crate::scenario::qos::Trust;
use crate::topology::{NodeId, PortId};
use crate::traffic::{Program, WorkloadPlan};
use crate::units::Bytes;

/// One end of a link, and the priority that a packet class has there.
#[derive(Clone, Copy)]
struct LinkEnd {
    node: NodeId,
    port: PortId,
    priority: usize,
}

/// One packet class on one link.
struct ClassOnLink<'a> {
    fabric: &'a Fabric,
    class: PacketClass,
    workload: &'a WorkloadPlan,
    from: LinkEnd,
    to: LinkEnd,
}

pub(super) fn check(
    fabric: &Fabric,
    program: &Program,
    paths: &TrafficPaths,
    findings: &mut FindingCollector,
) {
    let any_lossless =
        paths.classes.iter().any(|class| class.kind == PacketKind::Data && class.lossless);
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
        hop.check_priority(findings);
        hop.check_pfc(findings);
        if class.kind == PacketKind::Data {
            hop.check_mtu(findings);
            hop.check_headroom(findings);
            hop.check_lossy_priority(any_lossless, findings);
        }
    }
}

impl ClassOnLink<'_> {
    fn place(&self, end: LinkEnd) -> String {
        self.fabric.topology.describe(end.node, end.port)
    }

    fn is_nic(&self, end: LinkEnd) -> bool {
        self.fabric.topology.is_host(end.node)
    }

    /// The section of the scenario that configures `end`.
    fn section(&self, end: LinkEnd) -> &'static str {
        if self.is_nic(end) { "nic" } else { "switch" }
    }

    fn is_lossless(&self, end: LinkEnd) -> bool {
        self.fabric.pause(end.node, end.port).is_lossless(end.priority)
    }

    /// The packets, as a finding names them: "the ACKs of `job`".
    fn packets(&self) -> String {
        format!("the {} of `{}`", self.class.kind, self.workload.name)
    }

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
                    "{} has IP packets of {sum}{packet} bytes, which is {} over this port's MTU of {mtu}, so they are dropped",
                    self.packets(),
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

    /// A change of priority is reported where the class leaves its sender's priority, and not again
    /// where the class returns to it.
    fn check_priority(&self, findings: &mut FindingCollector) {
        let ClassOnLink { from, to, class, .. } = *self;
        let before = from.priority;
        let after = to.priority;
        // A NIC classifies received frames only to pause data.
        if after == before
            || after == usize::from(class.priority)
            || class.kind != PacketKind::Data && self.is_nic(to)
        {
            return;
        }
        let (severity, harm) = match (self.is_lossless(self.from), self.is_lossless(self.to)) {
            (true, false) => (Error, ", which has no PFC"),
            (_, true) => (Error, ", so its pauses stop the wrong queue"),
            (false, false) if class.kind == PacketKind::Cnps => {
                (Warning, ", where CNPs may wait behind data")
            }
            (false, false) => (Warning, ""),
        };
        let consequence = format!(
            "{} leave priority {before} for priority {after}{harm}",
            self.packets().replace("the data of", "the packets of")
        );
        let trust = |end: LinkEnd| self.fabric.classifier(end.node, end.port).trust;
        let untrusting = [to, from]
            .into_iter()
            .take(if self.is_nic(from) { 2 } else { 1 })
            .find(|&end| trust(end) == Trust::None);
        let section = self.section(to);
        let qos_tag = class.qos_tag;
        let (code, place, what, fix) = match (untrusting, trust(to)) {
            (Some(end), _) => (
                "untrusted_marking",
                end,
                format!(
                    "this port trusts no marking and ignores DSCP {}, so {consequence}",
                    qos_tag.dscp
                ),
                format!("set `{}.trust` to dscp here", self.section(end)),
            ),
            (None, Trust::Pcp) if !qos_tag.is_tagged() => (
                "untrusted_marking",
                to,
                format!("this port trusts PCP but the frames have no VLAN tag, so {consequence}"),
                format!("set `{section}.trust` to dscp here, or `nic.vlan` on the senders"),
            ),
            (None, trust) => {
                let (map, code_point) =
                    if trust == Trust::Pcp { ("pcp", qos_tag.pcp) } else { ("dscp", qos_tag.dscp) };
                let what = format!(
                    "this port maps {} {code_point} to priority {after}, so {consequence}",
                    map.to_uppercase()
                );
                (
                    "priority_mismatch",
                    to,
                    what,
                    format!(
                        "set `{section}.{map}_map.{code_point}` to {before} here, or change the other end to match"
                    ),
                )
            }
        };
        findings.add(severity, code, self.place(place), what, fix);
    }

    /// RoCE on a lossy priority counts as deliberate only for background beside lossless traffic.
    fn check_lossy_priority(&self, any_lossless: bool, findings: &mut FindingCollector) {
        let end = self.from;
        let priority = end.priority;
        let dscp = self.class.qos_tag.dscp;
        let lossless = self.fabric.pause(end.node, end.port).lossless;
        if self.is_nic(end)
            && !self.class.lossless
            && lossless != 0
            && priority == self.to.priority
            && (!any_lossless || self.workload.job.is_some())
        {
            let wanted = lossless.trailing_zeros();
            let what = format!(
                "DSCP {dscp} puts {} on priority {priority}, which has no PFC, while priority {wanted} has",
                self.packets()
            );
            findings.add(
                Warning,
                "priority_mismatch",
                self.place(end),
                what,
                format!(
                    "give the workload a `dscp` that maps to priority {wanted}, such as {}",
                    8 * wanted + 2
                ),
            );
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
