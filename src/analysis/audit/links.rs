//! Whether the two ends of each link agree on what crosses it.

use super::Notes;
use super::trace::{Cargo, Class, Crossing, Trace};
use crate::analysis::wording::size;
use crate::fabric::{Fabric, wire};
use crate::results::Severity::{Error, Warning};
use crate::scenario::qos::Trust;
use crate::topology::{NodeId, PortId};
use crate::traffic::{Program, WorkloadPlan};
use crate::units::Bytes;

/// One class on one link.
struct Hop<'a> {
    fabric: &'a Fabric,
    class: Class,
    workload: &'a WorkloadPlan,
    /// Each end, and the priority that the class has there.
    from: ((NodeId, PortId), usize),
    to: ((NodeId, PortId), usize),
}

pub(super) fn check(fabric: &Fabric, program: &Program, trace: &Trace, notes: &mut Notes) {
    let any_lossless =
        trace.classes.iter().any(|class| class.cargo == Cargo::Data && class.lossless);
    for &Crossing { class, node, port, priority } in &trace.crossings {
        let class = trace.classes[class as usize];
        let link = fabric.topology.port(node, port);
        let hop = Hop {
            fabric,
            class,
            workload: &program.workloads[usize::from(class.workload)],
            from: ((node, port), priority.into()),
            to: (
                (link.peer, link.peer_port),
                fabric.classifier(link.peer, link.peer_port).priority(class.qos_tag),
            ),
        };
        hop.priority(notes);
        hop.pfc(notes);
        if class.cargo == Cargo::Data {
            hop.mtu(notes);
            hop.headroom(notes);
            hop.lossy_by_mistake(any_lossless, notes);
        }
    }
    congestion_control(fabric, program, notes);
}

impl Hop<'_> {
    fn place(&self, (node, port): (NodeId, PortId)) -> String {
        self.fabric.topology.describe(node, port)
    }

    fn section(&self, (node, _): (NodeId, PortId)) -> &'static str {
        if self.fabric.topology.is_host(node) { "nic" } else { "switch" }
    }

    fn is_lossless(&self, ((node, port), priority): ((NodeId, PortId), usize)) -> bool {
        self.fabric.pause(node, port).is_lossless(priority)
    }

    fn cargo(&self) -> String {
        format!("the {} of `{}`", self.class.cargo, self.workload.name)
    }

    fn mtu(&self, notes: &mut Notes) {
        let from = self.from.0;
        let class = self.class;
        let tunnel = self.fabric.tunnel(from.0, from.1);
        let packet = class.frame + tunnel
            - wire::ETHERNET
            - u32::from(class.qos_tag.is_tagged()) * wire::VLAN_TAG;
        for end in [from, self.to.0] {
            let mtu = self.fabric.mtu(end.0, end.1);
            if packet > mtu {
                let sum = if tunnel > 0 {
                    format!("{} + {tunnel} of VXLAN = ", packet - tunnel)
                } else {
                    String::new()
                };
                let what = format!(
                    "{} has IP packets of {sum}{packet} bytes, which is {} over this port's MTU of {mtu}, so they are dropped",
                    self.cargo(),
                    packet - mtu
                );
                let fix = format!(
                    "raise `{}.mtu` here to {packet} or more, or lower the senders' `nic.mtu`",
                    self.section(end)
                );
                notes.add(Error, "mtu_mismatch", self.place(end), what, fix);
            }
        }
    }

    /// Reported where the class leaves its sender's priority, and not again where it comes back.
    fn priority(&self, notes: &mut Notes) {
        let (from, before) = self.from;
        let (to, after) = self.to;
        let class = self.class;
        // A NIC sorts what it receives only to pause data.
        if after == before
            || after == usize::from(class.priority)
            || class.cargo != Cargo::Data && self.section(to) == "nic"
        {
            return;
        }
        let (severity, harm) = match (self.is_lossless(self.from), self.is_lossless(self.to)) {
            (true, false) => (Error, ", which has no PFC"),
            (_, true) => (Error, ", so its pauses stop the wrong queue"),
            (false, false) if class.cargo == Cargo::Cnps => {
                (Warning, ", where CNPs may wait behind data")
            }
            (false, false) => (Warning, ""),
        };
        let moves = format!(
            "{} leave priority {before} for priority {after}{harm}",
            self.cargo().replace("the data of", "the packets of")
        );
        let trust = |(node, port): (NodeId, PortId)| self.fabric.classifier(node, port).trust;
        let blind = [to, from]
            .into_iter()
            .take(if self.section(from) == "nic" { 2 } else { 1 })
            .find(|&end| trust(end) == Trust::None);
        let section = self.section(to);
        let marking = class.qos_tag;
        let (code, place, what, fix) = match (blind, trust(to)) {
            (Some(end), _) => (
                "untrusted_marking",
                end,
                format!(
                    "this port trusts no marking and ignores DSCP {}, so {moves}",
                    marking.dscp
                ),
                format!("set `{}.trust` to dscp here", self.section(end)),
            ),
            (None, Trust::Pcp) if !marking.is_tagged() => (
                "untrusted_marking",
                to,
                format!("this port trusts PCP but the frames have no VLAN tag, so {moves}"),
                format!("set `{section}.trust` to dscp here, or `nic.vlan` on the senders"),
            ),
            (None, trust) => {
                let (map, code) =
                    if trust == Trust::Pcp { ("pcp", marking.pcp) } else { ("dscp", marking.dscp) };
                let what = format!(
                    "this port maps {} {code} to priority {after}, so {moves}",
                    map.to_uppercase()
                );
                (
                    "priority_mismatch",
                    to,
                    what,
                    format!(
                        "set `{section}.{map}_map.{code}` to {before} here, or change the other end to match"
                    ),
                )
            }
        };
        notes.add(severity, code, self.place(place), what, fix);
    }

    /// RoCE on a lossy priority is a choice only if it is background beside lossless traffic.
    fn lossy_by_mistake(&self, any_lossless: bool, notes: &mut Notes) {
        let (end, priority) = self.from;
        let dscp = self.class.qos_tag.dscp;
        let lossless = self.fabric.pause(end.0, end.1).lossless;
        if self.section(end) == "nic"
            && !self.class.lossless
            && lossless != 0
            && priority == self.to.1
            && (!any_lossless || self.workload.job.is_some())
        {
            let wanted = lossless.trailing_zeros();
            let what = format!(
                "DSCP {dscp} puts {} on priority {priority}, which has no PFC, while priority {wanted} has",
                self.cargo()
            );
            notes.add(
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

    fn pfc(&self, notes: &mut Notes) {
        let priority = self.from.1;
        let on = [self.from, self.to].map(|end| self.is_lossless(end));
        let expected = on.contains(&true)
            || self.class.lossless && priority == usize::from(self.class.priority);
        if priority != self.to.1 || !expected || self.class.cargo == Cargo::Cnps {
            return;
        }
        for (end, _) in [self.from.0, self.to.0].into_iter().zip(on).filter(|(_, on)| !on) {
            let other = if on.contains(&true) { "the other end of its link" } else { "the sender" };
            let what = format!(
                "`{}` rides priority {priority}, which has PFC at {other} and not here, so this port neither sends nor obeys pauses",
                self.workload.name
            );
            notes.add(Error, "pfc_mismatch", self.place(end), what, format!("set `{}.queues.{priority}.pfc.enabled` here, or turn it off along the whole path", self.section(end)));
        }
    }

    fn headroom(&self, notes: &mut Notes) {
        let ((node, port), priority) = self.to;
        if !self.is_lossless(self.to) {
            return;
        }
        let (link, has, cell, overhead) = if self.fabric.topology.is_host(node) {
            let nic = self.fabric.nic(node, port);
            let Some(_) = nic.receive.rate.map(drop).or(nic.receive.headroom_given.then_some(()))
            else {
                return;
            };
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
        let link = link.carrying(self.class.frame + self.fabric.tunnel(node, port));
        let needs = link.headroom(cell, overhead);
        if has < needs {
            let what = format!(
                "priority {priority} has {} of headroom, but {} can arrive after a pause: {} × (2 × {} of cable + {} of latency + {} for the peer to respond) = {}, and three frames of {} bytes, in cells of {cell}",
                size(has * cell),
                size(needs * cell),
                link.rate,
                link.delay,
                link.latency,
                link.response,
                size(link.in_flight()),
                link.largest_frame,
            );
            let fix = format!(
                "set `{}.queues.{priority}.pfc.headroom` here to auto, or to {} or more",
                self.section(self.to.0),
                Bytes::new(needs * cell)
            );
            notes.add(Error, "headroom_short", self.place(self.to.0), what, fix);
        }
    }
}

/// DCQCN needs a sender that can be marked and reacts, and a receiver that reports.
fn congestion_control(fabric: &Fabric, program: &Program, notes: &mut Notes) {
    let mut reported = foldhash::HashSet::default();
    for connection in &program.connections {
        let from = connection.from;
        let to = connection.to;
        let sender = fabric.nic(from.host, from.nic);
        let receiver = fabric.nic(to.host, to.nic);
        let (end, what, key) = match (sender.dcqcn, receiver.dcqcn) {
            (true, true) if !sender.ecn_capable => (
                from,
                "its packets are not ECN-capable, so no switch can mark them and DCQCN never slows it",
                "ecn_capable",
            ),
            (true, false) => (
                to,
                "it has DCQCN off and sends no CNPs, so its senders never hear of marks",
                "dcqcn.enabled",
            ),
            (false, true) => {
                (from, "it has DCQCN off and ignores the CNPs of its receivers", "dcqcn.enabled")
            }
            _ => continue,
        };
        if reported.insert((end.host, end.nic, what)) {
            notes.add(
                Warning,
                "ecn_not_capable",
                fabric.topology.describe(end.host, end.nic),
                what.into(),
                format!("set `nic.{key}` here"),
            );
        }
    }
}
