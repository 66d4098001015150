//! Checks that packets keep their priority along a path, and that RoCE rides a lossless one.

use super::class_on_link::{ClassOnLink, LinkEnd};
use super::collector::FindingCollector;
use super::paths::PacketKind;
use crate::results::Severity::{Error, Info, Warning};
use crate::scenario::qos::Trust;
use crate::traffic::Transport;

impl ClassOnLink<'_> {
    fn is_strict(&self, end: LinkEnd) -> bool {
        let ports = &self.fabric.switch(end.node).ports;
        ports[usize::from(end.port)].scheduling.strict >> end.priority & 1 != 0
    }

    /// A change of priority is reported where the class leaves its sender's priority, and not again
    /// where the class returns to it. `data_priorities` has a bit for each that carries data.
    pub fn check_priority(&self, data_priorities: u8, findings: &mut FindingCollector) {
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
            (false, false) if class.is_clear_to_send && !self.is_nic(to) && self.is_strict(to) => {
                return;
            }
            (false, false) if class.kind == PacketKind::Cnps => {
                if self.is_strict(to) && data_priorities >> after & 1 == 0 {
                    return;
                }
                (Warning, ", where CNPs may wait behind data")
            }
            (false, false) => (Warning, ""),
        };
        let consequence = format!(
            "{} leave priority {before} for priority {after}{harm}",
            self.packets().replace("the data of", "the packets of")
        );
        let (code, place, what, fix) = self.priority_cause(&consequence);
        findings.add(severity, code, self.place(place), what, fix);
    }

    /// The code, place, cause and fix for a change of priority.
    fn priority_cause(&self, consequence: &str) -> (&'static str, LinkEnd, String, String) {
        let ClassOnLink { from, to, class, .. } = *self;
        let before = from.priority;
        let after = to.priority;
        let trust = |end: LinkEnd| self.fabric.classifier(end.node, end.port).trust;
        let untrusting = [to, from]
            .into_iter()
            .take(if self.is_nic(from) { 2 } else { 1 })
            .find(|&end| trust(end) == Trust::None);
        let section = self.section(to);
        let qos_tag = class.qos_tag;
        match (untrusting, trust(to)) {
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
        }
    }

    /// A switch can pause ACKs only if the NIC sends them from the priority that they arrive on.
    pub fn check_ack_queue(&self, findings: &mut FindingCollector) {
        let ClassOnLink { from, to, class, .. } = *self;
        let has_own_queue = class.nic_queue != class.priority && from.priority != to.priority;
        if has_own_queue && self.is_nic(from) && !self.is_nic(to) && self.is_lossless(to) {
            let what = format!(
                "ACKs leave this NIC by priority {}, which the switch never pauses for them, and enter the switch on lossless priority {}. During a long pause the ACKs overrun its headroom and are dropped",
                from.priority, to.priority
            );
            let fix = format!(
                "set `nic.ack_priority` to auto, or set `nic.ack_dscp` to a DSCP that maps to priority {}",
                from.priority
            );
            findings.add(Warning, "priority_mismatch", self.place(from), what, fix);
        }
    }

    /// RoCE on a lossy priority may be deliberate, and is only a note, if it is a whole workload of
    /// background beside lossless traffic.
    pub fn check_lossy_priority(
        &self,
        lossless_workloads: &foldhash::HashSet<u16>,
        findings: &mut FindingCollector,
    ) {
        let end = self.from;
        let priority = end.priority;
        if !self.is_nic(end)
            || !self.class.is_bulk_data()
            || self.class.lossless
            || self.class.transport != Transport::Roce
            || priority != self.to.priority
        {
            return;
        }
        let Some((dscp, wanted)) = super::paths::lossless_dscp(self.fabric, end.node, end.port)
        else {
            return;
        };
        let is_background = !lossless_workloads.is_empty()
            && !lossless_workloads.contains(&self.class.workload)
            && self.workload.job.is_none();
        let what = format!(
            "DSCP {} puts flows of `{}` from this NIC on priority {priority}, which has no PFC, while priority {wanted} has. Congestion will drop their packets",
            self.class.qos_tag.dscp, self.workload.name
        );
        let fix =
            format!("give those flows a `dscp` that maps to priority {wanted}, such as {dscp}");
        let severity = if is_background { Info } else { Warning };
        findings.add(severity, "priority_mismatch", self.place(end), what, fix);
    }
}
