//! Findings on ECN thresholds: queues that stay deep, and senders that are slowed too much.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::advice::{against_queue, against_throttling};
use super::context::{MAX_PER_CODE, RunContext, SIGNIFICANT_RATIO};
use super::spans::{TimeSpan, merged, prorated, total};
use crate::analysis::wording::{percent, size, time};
use crate::results::Finding;
use crate::results::evidence::{Bin, NodePort};
use crate::units::Time;

/// The drain time from which a queue is deep: twice that of the default Kmax at 100 Gb/s.
const DEEP_QUEUE_DELAY: Time = Time::from_us(250);
/// The most ports that each rule examines in detail.
const MAX_CANDIDATES: usize = 16;
/// The least that a link must idle for throttling to be reported.
const MIN_IDLE: Time = Time::from_us(500);

/// The time for which a port was sending or paused in `bins`.
fn occupied<'a>(run: &RunContext, port: NodePort, bins: impl Iterator<Item = &'a Bin>) -> Time {
    let rate = run.lowest_rate(port);
    bins.fold(Time::ZERO, |sum, bin| {
        sum + (rate.time_of(bin.wire_bytes) + bin.paused).min(bin.end - bin.start)
    })
}

impl RunContext<'_> {
    /// The switch ports that rank highest, among those that `rank` gives a value.
    fn top_ports<K: Ord>(&self, rank: impl Fn(NodePort) -> Option<K>) -> Vec<NodePort> {
        let mut ranked: Vec<_> =
            self.switch_ports().filter_map(|port| Some((Reverse(rank(port)?), port))).collect();
        ranked.sort_unstable();
        ranked.into_iter().take(MAX_CANDIDATES).map(|(_, port)| port).collect()
    }
}

/// A queue that is not paused, and is deep for a tenth of the time that its port is in use.
pub(super) fn deep_queue(run: &RunContext) -> Vec<Finding> {
    let delay = |port: NodePort, bytes| run.lowest_rate(port).time_of(bytes);
    let finding = |port: NodePort| {
        let bins = (run.evidence.series)(port);
        let peak = run.facts(port).peak_queue_bytes;
        let deep = || {
            bins.iter().filter(|bin| {
                delay(port, bin.peak_queue_bytes) >= DEEP_QUEUE_DELAY
                    && bin.paused * 4 < bin.end - bin.start
            })
        };
        let in_bins = (deep().next()?.start, deep().next_back()?.end);
        let flows = run.flows_during(port, in_bins);
        // A bin may be far wider than the traffic in it.
        let of_flows = if flows.is_empty() { in_bins } else { run.span_of_flows(&flows) };
        let span = (in_bins.0.max(of_flows.0), in_bins.1.min(of_flows.1));
        let lasted = occupied(run, port, deep());
        let message = format!(
            "the queue here took over {} to drain for up to {} between {} and {}, as far as bins of {} show. It peaked at {}, which delays a packet by {}{}. Next: {}",
            time(DEEP_QUEUE_DELAY),
            time(lasted),
            time(span.0),
            time(span.1),
            time(run.evidence.bin_width),
            size(peak),
            time(delay(port, peak)),
            run.delay_sentence(&flows),
            against_queue(run, port, &flows),
        );
        (lasted * 10 >= occupied(run, port, bins.iter()))
            .then(|| run.warning("deep_queue", run.port_name(port), span, &flows, message))
    };
    // A queue that overflowed has a finding on its loss, with the cure for that.
    let overflowed = |port: NodePort| {
        let mut drops = run.evidence.drops.iter();
        drops.any(|drops| drops.place == port && ["egress_limit", "wred"].contains(&drops.reason))
    };
    let candidates = run.top_ports(|port| {
        Some(delay(port, run.facts(port).peak_queue_bytes)).filter(|&delay| {
            delay >= DEEP_QUEUE_DELAY
                && run.facts(port).paused <= run.busy_time(port) * 4
                && !overflowed(port)
        })
    });
    candidates.into_iter().filter_map(finding).take(MAX_PER_CODE).collect()
}

/// Flows that were marked at a port, and then left even the busiest link of their paths idle.
pub(super) fn over_throttling(run: &RunContext) -> Vec<Finding> {
    let finding = |port: NodePort| {
        let is_throttled = |&index: &usize| {
            let connection = run.connection(index);
            let from = connection.from;
            let nic = run.fabric.nic(from.host, from.nic);
            run.flow(index).slowdown() >= SIGNIFICANT_RATIO
                && connection.runs_dcqcn(run.fabric)
                && connection.attributes.tenant.is_none()
                && nic.message_gap.max(nic.qp_message_gap) <= run.flow(index).ideal
                && nic.reaction_point.max_rate >= run.lowest_rate((from.host, from.nic))
                && connection.attributes.window.or(nic.window).is_none()
        };
        let flows: Vec<usize> =
            run.flows_through(port).iter().copied().filter(is_throttled).collect();
        let spans = merged(flows.iter().map(|&flow| (run.flow(flow).start, run.flow(flow).end)));
        let active = total(&spans);
        if active < MIN_IDLE {
            return None;
        }
        let paths: BTreeSet<NodePort> =
            flows.iter().flat_map(|&flow| run.path(flow)).copied().collect();
        let (busiest, utilisation) = paths
            .into_iter()
            .map(|port| (port, occupied_us(run, port, &spans, true) / active.as_us()))
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        let idle = active.scaled(1.0 - utilisation);
        let span = run.span_of_flows(&flows);
        let message = format!(
            "DCQCN slowed the senders too much after this port marked their packets. From {} to {} the senders had data for {}, yet the busiest link on their paths, {}, was {} used and idle for {}{}. Next: {}",
            time(span.0),
            time(span.1),
            time(active),
            run.port_name(busiest),
            percent(utilisation),
            time(idle),
            run.delay_sentence(&flows),
            against_throttling(run, run.connection(flows[0])),
        );
        (utilisation < 0.6 && idle >= MIN_IDLE)
            .then(|| run.warning("over_throttling", run.port_name(port), span, &flows, message))
    };
    // A run with timeouts is not judged, since a timeout idles a link too.
    let can_judge = run.result.totals.cnps > Some(0)
        && run.result.totals.timeouts == Some(0)
        && run.evidence.duration >= MIN_IDLE;
    let candidates =
        run.top_ports(|port| Some(run.facts(port).marks).filter(|&marks| can_judge && marks > 0));
    candidates.into_iter().filter_map(finding).take(1).collect()
}

/// The microseconds of `spans` in which a port was sending or, with `or_paused`, paused. As much of
/// a bin's traffic as fits is taken to fall within the spans.
pub(super) fn occupied_us(
    run: &RunContext,
    port: NodePort,
    spans: &[TimeSpan],
    or_paused: bool,
) -> f64 {
    let of_bin = |bin: &Bin| {
        let paused = bin.paused * u64::from(or_paused);
        let occupied = (run.lowest_rate(port).time_of(bin.wire_bytes) + paused).as_us();
        let first = spans.partition_point(|span| span.1 < bin.start);
        let within = spans[first..].iter().take_while(|span| span.0 <= bin.end);
        within
            .map(|&span| prorated((bin.end - bin.start).as_us(), (bin.start, bin.end), span))
            .sum::<f64>()
            .min(occupied)
    };
    (run.evidence.series)(port).iter().map(of_bin).sum::<f64>()
}
