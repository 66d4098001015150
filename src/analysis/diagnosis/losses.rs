//! Findings on packet loss: faulty links, drops on lossless priorities, and microbursts.

use super::context::{MAX_PER_CODE, RunContext};
use super::spans::TimeSpan;
use crate::analysis::wording::{percent, size, time};
use crate::results::evidence::NodePort;
use crate::results::{Drops, Finding};
use crate::scenario::fault::FaultKind;
use crate::units::Time;

impl RunContext<'_> {
    /// The span from a port's first drop to the end of its last bin that has a drop.
    fn loss_span(&self, port: NodePort, drops: &Drops) -> TimeSpan {
        let first = Time::from_ps((drops.first_us * 1e6).round() as u64);
        (
            first,
            (self.evidence.series)(port)
                .iter()
                .rfind(|bin| bin.drops > 0)
                .map_or(first, |bin| bin.end.max(first)),
        )
    }

    fn recovery_sentence(&self) -> String {
        let totals = &self.result.totals;
        format!(
            "The run resent {} packets and had {} timeouts",
            totals.retransmitted_packets.unwrap_or(0),
            totals.timeouts.unwrap_or(0)
        )
    }
}

/// Links that corrupted packets, went down, or ran under their rate.
pub(super) fn link_errors(run: &RunContext) -> Vec<Finding> {
    let mut reported_ports = Vec::new();
    let mut is_new = |port: NodePort| {
        !reported_ports.contains(&port) && {
            reported_ports.extend([port, run.peer(port)]);
            true
        }
    };
    let faulty: Vec<_> = run
        .drops(&["link_error", "link_down"])
        .filter(|(port, _)| is_new(*port))
        .take(MAX_PER_CODE)
        .collect();
    let finding = |(port, drops): (NodePort, &Drops)| {
        let span = run.loss_span(port, drops);
        let flows = [run.flows_during(run.peer(port), span), run.flows_during(port, span)].concat();
        let (what, next) = match drops.reason.as_str() {
            "link_down" => (
                "were lost while the link was down",
                "shorten reconvergence and `nic.timeout`, and find why it went down",
            ),
            _ => (
                "arrived corrupted",
                "replace the cable or optics, or take the link out of service; `nic.selective_repeat` makes each loss cheaper",
            ),
        };
        let message = format!(
            "{} packets {what}, from {} to {}. {}{}. Next: thresholds are not the cure; {next}",
            drops.packets,
            time(span.0),
            time(span.1),
            run.recovery_sentence(),
            run.delay_sentence(&flows),
        );
        run.warning("link_errors", run.port_name(port), span, &flows, message)
    };
    faulty.into_iter().map(finding).chain(slow_links(run)).collect()
}

/// Links that ran under their rate, in each direction in which that slowed flows.
fn slow_links<'a>(run: &'a RunContext) -> impl Iterator<Item = Finding> + 'a {
    let ports = run
        .faults
        .faults
        .iter()
        .filter(|(fault, _)| fault.kind == FaultKind::SlowLink)
        .flat_map(|(_, ports)| ports);
    let findings = ports.filter_map(|&port| {
        let (rate, from, until) = run.faults.slow_spans(port).min()?;
        let span = (from, until.min(run.evidence.duration).max(from));
        let line_rate = run.fabric.cable(port.0, port.1).rate;
        let flows = run.flows_during(port, span);
        if flows.is_empty() || rate >= line_rate {
            return None;
        }
        let message = format!(
            "the link ran at {rate} in place of {line_rate}, from {} to {}{}. Next: thresholds are not the cure; mend the link, or take it out of service",
            time(span.0), time(span.1), run.delay_sentence(&flows),
        );
        Some(run.warning("link_errors", run.port_name(port), span, &flows, message))
    });
    findings.take(MAX_PER_CODE)
}

/// A priority that has PFC and still dropped packets for lack of buffer.
pub(super) fn lossless_drops(run: &RunContext) -> Vec<Finding> {
    let lossless = run.drops(&["headroom_full", "egress_limit"]).filter(|((node, port), drops)| {
        run.fabric.pause(*node, *port).is_lossless(drops.priority.into())
    });
    let finding = |(port, drops): (NodePort, &Drops)| {
        let span = run.loss_span(port, drops);
        let key = format!("switch.queues.{}", drops.priority);
        let (flows, what, next) = match drops.reason.as_str() {
            "headroom_full" => (
                run.flows_during(run.peer(port), span),
                "more arrived after a pause than its headroom holds",
                format!(
                    "raise `{key}.pfc.headroom` or the headroom pool; if that is enough already, {} is not obeying pauses, and thresholds are not the cure",
                    drops.peer
                ),
            ),
            _ => (
                run.flows_during(port, span),
                "the queue reached its limit before its feeders paused",
                format!("remove `{key}.egress.limit` and `alpha`"),
            ),
        };
        let message = format!(
            "lossless priority {} dropped {} packets from {}, because {what}. {}{}. Next: {next}",
            drops.priority,
            drops.packets,
            time(span.0),
            run.recovery_sentence(),
            run.delay_sentence(&flows)
        );
        run.warning("threshold_mismatch", run.port_name(port), span, &flows, message)
    };
    lossless.take(1).map(finding).collect()
}

/// Buffer drops for a port that is under half used on average, so that polled counters miss the cause.
pub(super) fn microburst_loss(run: &RunContext) -> Vec<Finding> {
    const LONGEST_BURST: Time = Time::from_us(1000);
    let mut findings: Vec<Finding> = Vec::new();
    let is_lossy = |((node, port), drops): &(NodePort, &Drops)| {
        !run.fabric.pause(*node, *port).is_lossless(drops.priority.into())
    };
    for (port, drops) in
        run.drops(&["egress_limit", "wred", "ingress_limit"]).filter(is_lossy).take(64)
    {
        let ports =
            (0..run.evidence.ports[port.0 as usize].len() as u16).map(|number| (port.0, number));
        let deepest = || ports.max_by_key(|&port| run.facts(port).peak_queue_bytes).unwrap_or(port);
        let queue = if ["egress_limit", "wred"].contains(&drops.reason.as_str()) {
            port
        } else {
            deepest()
        };
        let facts = run.facts(queue);
        let span = run.loss_span(port, drops);
        let utilisation = (run.lowest_rate(queue).time_of(facts.wire_bytes) + facts.paused).as_us()
            / run.evidence.duration.as_us();
        // Timeouts stretch a run until any port looks idle, so the burst itself must be short too.
        let burst = run
            .flows_during(queue, (span.0, span.0))
            .iter()
            .fold(Time::ZERO, |sum, &flow| sum + run.flow(flow).ideal);
        if utilisation < 0.5
            && burst <= LONGEST_BURST
            && findings.iter().all(|known| known.place != run.port_name(queue))
        {
            let flows = run.flows_during(queue, span);
            let message = format!(
                "this port was {} used on average, yet bursts filled its queue to {} and {} packets of priority {} were dropped ({}), from {}. {}{}. Next: averages hide this, so watch peak queue depth; put the traffic on a lossless priority, give its queue more buffer, or spread the bursts out",
                percent(utilisation),
                size(facts.peak_queue_bytes),
                drops.packets,
                drops.priority,
                drops.reason,
                time(span.0),
                run.recovery_sentence(),
                run.delay_sentence(&flows),
            );
            findings.push(run.warning(
                "microburst_loss",
                run.port_name(queue),
                span,
                &flows,
                message,
            ));
        }
    }
    findings
}
