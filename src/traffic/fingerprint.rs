//! A checksum of a program's traffic, which does not depend on the fabric's settings.
//!
//! Measured results store the fingerprint, so the text that is hashed here is part of the stored
//! format. Every byte of it must stay as it is, whatever the types and fields come to be called.

use super::span::{Activity, SpanInfo};
use super::{Connection, Operation, Program, QpAttributes, SignalId, Step, Transfer};
use crate::fabric::Fabric;
use crate::units::{Rate, Time};

/// Steps beyond this many are not hashed, and count only through their workloads' totals.
const MAX_STEPS: usize = 1 << 22;

impl Program {
    /// Equal for equal traffic, and unlikely to be equal for other traffic.
    pub fn fingerprint(&self, fabric: &Fabric) -> u32 {
        let mut checksum = crc32fast::Hasher::new();
        let mut add = |text: String| checksum.update(text.as_bytes());
        for workload in &self.workloads {
            let name = quoted(&workload.name);
            let kind = quoted(workload.kind);
            add(format!("({name}, {kind}, {}, {})", workload.flows, workload.fabric_bytes));
        }
        for connection in &self.connections {
            add(connection_text(fabric, connection));
        }
        for lane in &self.lanes {
            let host = quoted(fabric.topology.name(lane.host));
            add(format!("({host}, {})", time_text(lane.start)));
        }
        for step in self.lanes.iter().flat_map(|lane| lane.script.steps()).take(MAX_STEPS) {
            add(step_text(step));
        }
        checksum.finalize()
    }
}

fn connection_text(fabric: &Fabric, connection: &Connection) -> String {
    let [from, to] = [connection.from, connection.to]
        .map(|end| format!("({}, {})", quoted(fabric.topology.name(end.host)), end.gpu));
    format!("([{from}, {to}], {})", attributes_text(&connection.attributes))
}

fn attributes_text(attributes: &QpAttributes) -> String {
    let &QpAttributes { qos_tag, operation, depth, rate, tenant, signals, .. } = attributes;
    let qos_tag = format!("Marking {{ dscp: {}, pcp: {} }}", qos_tag.dscp, qos_tag.pcp);
    let operation = match operation {
        Operation::Write => "Write".into(),
        Operation::Send => "Send".into(),
        Operation::Read(transfer) => format!("Read({})", transfer_text(transfer)),
    };
    let rate = optional(rate.map(rate_text));
    let tenant = optional(tenant.map(|(index, rate)| format!("({index}, {})", rate_text(rate))));
    let signals = optional(signals.map(|trigger| trigger.to_string()));
    format!("{qos_tag}, {operation}, {depth}, {rate}, {tenant}, {signals}")
}

fn step_text(step: Step) -> String {
    match step {
        Step::Send(id, transfer) => format!("Send({id}, {})", transfer_text(transfer)),
        Step::Receive(id) => format!("Receive({id})"),
        Step::SendLocal(id, bytes) => format!("SendLocal({id}, {bytes})"),
        Step::ReceiveLocal(id) => format!("ReceiveLocal({id})"),
        Step::Compute(time) => format!("Compute({})", time_text(time)),
        Step::Until(time) => format!("Until({})", time_text(time)),
        Step::Signal(signal) => format!("Signal({})", signal_text(signal)),
        Step::Await(signal, count) => format!("Await({}, {count})", signal_text(signal)),
        Step::Mark(mark) => format!("Mark({})", optional(mark.map(span_text))),
    }
}

fn transfer_text(Transfer { size, messages, immediate }: Transfer) -> String {
    format!("Transfer {{ size: {size}, messages: {messages}, immediate: {immediate} }}")
}

fn signal_text(signal: SignalId) -> String {
    match signal {
        SignalId::Trigger(id) => format!("Trigger({id})"),
        SignalId::Counter(id) => format!("Counter({id})"),
        SignalId::Local(id) => format!("Local({id})"),
    }
}

fn span_text(SpanInfo { workload, rank, iteration, label, activity }: SpanInfo) -> String {
    let activity = match activity {
        Activity::Compute => "Compute",
        Activity::Blocked => "Blocked",
        Activity::Overlapped => "Overlapped",
        Activity::End => "End",
    };
    format!(
        "Mark {{ workload: {workload}, rank: {rank}, iteration: {iteration}, label: {label}, \
         activity: {activity} }}"
    )
}

fn time_text(time: Time) -> String {
    format!("Time({})", time.as_ps())
}

fn rate_text(rate: Rate) -> String {
    format!("Rate({})", rate.as_bps())
}

fn optional(text: Option<String>) -> String {
    text.map_or_else(|| "None".into(), |text| format!("Some({text})"))
}

/// `text` as a Rust string literal, in which an apostrophe needs no escape.
fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        match character {
            '\'' => literal.push(character),
            _ => literal.extend(character.escape_debug()),
        }
    }
    literal + "\""
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fabric::port::QosTag;

    const TRANSFER: Transfer = Transfer { size: 5, messages: 2, immediate: true };

    #[test]
    fn steps_keep_their_stored_text() {
        let mark =
            SpanInfo { workload: 1, rank: 2, iteration: 3, label: 4, activity: Activity::Blocked };
        for (step, text) in [
            (
                Step::Send(7, TRANSFER),
                "Send(7, Transfer { size: 5, messages: 2, immediate: true })",
            ),
            (Step::Receive(7), "Receive(7)"),
            (Step::SendLocal(1, 64), "SendLocal(1, 64)"),
            (Step::ReceiveLocal(1), "ReceiveLocal(1)"),
            (Step::Compute(Time::from_ns(1)), "Compute(Time(1000))"),
            (Step::Until(Time::ZERO), "Until(Time(0))"),
            (Step::Signal(SignalId::Counter(3)), "Signal(Counter(3))"),
            (Step::Await(SignalId::Trigger(3), 9), "Await(Trigger(3), 9)"),
            (Step::Mark(None), "Mark(None)"),
            (
                Step::Mark(Some(mark)),
                "Mark(Some(Mark { workload: 1, rank: 2, iteration: 3, label: 4, activity: Blocked }))",
            ),
        ] {
            assert_eq!(step_text(step), text);
        }
    }

    #[test]
    fn attributes_keep_their_stored_text() {
        let plain = QpAttributes::default();
        assert_eq!(
            attributes_text(&plain),
            "Marking { dscp: 0, pcp: 0 }, Write, 0, None, None, None"
        );
        let full = QpAttributes {
            qos_tag: QosTag { dscp: 26, pcp: 3 },
            operation: Operation::Read(TRANSFER),
            depth: 16,
            rate: Some(Rate::from_mbps(1)),
            tenant: Some((2, Rate::from_mbps(3))),
            signals: Some(4),
            ..plain
        };
        assert_eq!(
            attributes_text(&full),
            "Marking { dscp: 26, pcp: 3 }, Read(Transfer { size: 5, messages: 2, immediate: true }), \
             16, Some(Rate(1000000)), Some((2, Rate(3000000))), Some(4)"
        );
    }

    #[test]
    fn names_keep_their_stored_escapes() {
        assert_eq!(quoted("a'b\"c\\d\n\0é\u{301}\u{7f}"), r#""a'b\"c\\d\n\0é\u{301}\u{7f}""#);
    }
}
