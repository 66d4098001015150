//! Drops, by what they say of the fabric.

use super::{Case, LISTED};
use crate::analysis::wording::{percent, size, time};
use crate::results::evidence::Place;
use crate::results::{Drops, Finding};
use crate::scenario::fault::FaultKind;
use crate::units::Time;

impl Case<'_> {
    /// Most packets first.
    pub(super) fn drops<'a>(
        &'a self,
        reasons: &'a [&str],
    ) -> impl Iterator<Item = (Place, &'a Drops)> {
        let wanted =
            self.result.drops.iter().filter(|drops| reasons.contains(&drops.reason.as_str()));
        wanted
            .filter_map(|drops| Some(((self.fabric.topology.id(&drops.node)?, drops.port), drops)))
    }

    /// From its first drop to the end of the last bin that has one.
    fn loss_span(&self, port: Place, drops: &Drops) -> (Time, Time) {
        let first = Time::from_ps((drops.first_us * 1e6).round() as u64);
        (
            first,
            (self.evidence.series)(port)
                .iter()
                .rfind(|bin| bin.drops > 0)
                .map_or(first, |bin| bin.end.max(first)),
        )
    }

    fn recovery(&self) -> String {
        let totals = &self.result.totals;
        format!(
            "The run resent {} packets and had {} timeouts",
            totals.retransmitted_packets.unwrap_or(0),
            totals.timeouts.unwrap_or(0)
        )
    }
}

pub(super) fn link_errors(case: &Case) -> Vec<Finding> {
    let mut links = Vec::new();
    let mut is_new = |port: Place| {
        !links.contains(&port) && {
            links.extend([port, case.peer(port)]);
            true
        }
    };
    let firsts: Vec<_> = case
        .drops(&["link_error", "link_down"])
        .filter(|(port, _)| is_new(*port))
        .take(LISTED)
        .collect();
    let finding = |(port, drops): (Place, &Drops)| {
        let span = case.loss_span(port, drops);
        let flows = [case.during(case.peer(port), span), case.during(port, span)].concat();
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
            case.recovery(),
            case.harm(&flows),
        );
        case.warning("link_errors", case.name(port), span, &flows, message)
    };
    firsts.into_iter().map(finding).chain(slow_links(case)).collect()
}

/// A link under its own rate, in the direction in which that slowed flows.
fn slow_links<'a>(case: &'a Case) -> impl Iterator<Item = Finding> + 'a {
    let ports = case
        .faults
        .faults
        .iter()
        .filter(|(fault, _)| fault.kind == FaultKind::SlowLink)
        .flat_map(|(_, ports)| ports);
    let findings = ports.filter_map(|&port| {
        let (rate, from, until) = case.faults.slow_spans(port).min()?;
let span = (from, until.min(case.evidence.duration).max(from));
let full = case.fabric.cable(port.0, port.1).rate;
        let flows = Some(case.during(port, span)).filter(|flows| !flows.is_empty() && rate < full)?;
        let message = format!(
            "the link ran at {rate} in place of {full}, from {} to {}{}. Next: thresholds are not the cure; mend the link, or take it out of service",
            time(span.0), time(span.1), case.harm(&flows),
        );
        Some(case.warning("link_errors", case.name(port), span, &flows, message))
    });
    findings.take(LISTED)
}

/// A priority that has PFC and dropped for want of buffer all the same.
pub(super) fn lossless_drops(case: &Case) -> Vec<Finding> {
    let lossless =
        case.drops(&["headroom_full", "egress_limit"]).filter(|((node, port), drops)| {
            case.fabric.pause(*node, *port).is_lossless(drops.priority.into())
        });
    let finding = |(port, drops): (Place, &Drops)| {
        let span = case.loss_span(port, drops);
        let key = format!("switch.queues.{}", drops.priority);
        let (flows, what, next) = match drops.reason.as_str() {
            "headroom_full" => (
                case.during(case.peer(port), span),
                "more arrived after a pause than its headroom holds",
                format!(
                    "raise `{key}.pfc.headroom` or the headroom pool; if that is enough already, {} is not obeying pauses, and thresholds are not the cure",
                    drops.peer
                ),
            ),
            _ => (
                case.during(port, span),
                "the queue reached its limit before its feeders paused",
                format!("remove `{key}.egress.limit` and `alpha`"),
            ),
        };
        let message = format!(
            "lossless priority {} dropped {} packets from {}, because {what}. {}{}. Next: {next}",
            drops.priority,
            drops.packets,
            time(span.0),
            case.recovery(),
            case.harm(&flows)
        );
        case.warning("threshold_mismatch", case.name(port), span, &flows, message)
    };
    lossless.take(1).map(finding).collect()
}

/// Buffer drops for a port that is under half used on average, so that polled counters miss the cause.
pub(super) fn microburst_loss(case: &Case) -> Vec<Finding> {
    const LONGEST_BURST: Time = Time::from_us(1000);
    let mut findings: Vec<Finding> = Vec::new();
    let is_lossy = |((node, port), drops): &(Place, &Drops)| {
        !case.fabric.pause(*node, *port).is_lossless(drops.priority.into())
    };
    for (port, drops) in
        case.drops(&["egress_limit", "wred", "ingress_limit"]).filter(is_lossy).take(64)
    {
        let ports =
            (0..case.evidence.ports[port.0 as usize].len() as u16).map(|number| (port.0, number));
        let deepest =
            || ports.max_by_key(|&port| case.facts(port).peak_queue_bytes).unwrap_or(port);
        let queue = if ["egress_limit", "wred"].contains(&drops.reason.as_str()) {
            port
        } else {
            deepest()
        };
        let facts = case.facts(queue);
        let span = case.loss_span(port, drops);
        let used = (case.rate(queue).time_of(facts.wire_bytes) + facts.paused).as_us()
            / case.evidence.duration.as_us();
        // Timeouts stretch a run until any port looks idle, so the burst itself must be short too.
        let burst = case
            .during(queue, (span.0, span.0))
            .iter()
            .fold(Time::ZERO, |sum, &flow| sum + case.flow(flow).ideal);
        if used < 0.5
            && burst <= LONGEST_BURST
            && findings.iter().all(|known| known.place != case.name(queue))
        {
            let flows = case.during(queue, span);
            let message = format!(
                "this port was {} used on average, yet bursts filled its queue to {} and {} packets of priority {} were dropped ({}), from {}. {}{}. Next: averages hide this, so watch peak queue depth; put the traffic on a lossless priority, give its queue more buffer, or spread the bursts out",
                percent(used),
                size(facts.peak_queue_bytes),
                drops.packets,
                drops.priority,
                drops.reason,
                time(span.0),
                case.recovery(),
                case.harm(&flows),
            );
            findings.push(case.warning("microburst_loss", case.name(queue), span, &flows, message));
        }
    }
    findings
}
