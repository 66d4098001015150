//! Findings on ECN thresholds: queues that stay deep, and senders that are slowed too much.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::context::{MAX_PER_CODE, RunContext, SIGNIFICANT_RATIO};
use super::spans::{TimeSpan, prorated};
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

fn total_duration<'a>(bins: impl Iterator<Item = &'a Bin>) -> Time {
    bins.fold(Time::ZERO, |sum, bin| sum + (bin.end - bin.start))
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
        let span = (deep().next()?.start, deep().next_back()?.end);
        let lasted = total_duration(deep());
        let flows = run.flows_during(port, span);
        let message = format!(
            "its queue took over {} to drain for {} between {} and {}, and peaked at {}, or {} of delay for every packet behind it{}. Next: lower its `ecn.kmin` and `kmax` or raise `pmax`, with DCQCN on; if bursts end before marks can act, thresholds are not the cure and the fan-in must fall",
            time(DEEP_QUEUE_DELAY),
            time(lasted),
            time(span.0),
            time(span.1),
            size(peak),
            time(delay(port, peak)),
            run.delay_sentence(&flows),
        );
        (lasted * 10 >= total_duration(bins.iter().filter(|bin| bin.wire_bytes > 0)))
            .then(|| run.warning("deep_queue", run.port_name(port), span, &flows, message))
    };
    let candidates = run.top_ports(|port| {
        Some(delay(port, run.facts(port).peak_queue_bytes)).filter(|&delay| {
            delay >= DEEP_QUEUE_DELAY && run.facts(port).paused <= run.busy_time(port) * 4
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
                && nic.dcqcn_enabled
                && connection.attributes.tenant.is_none()
                && connection.attributes.window.or(nic.window).is_none()
        };
        let flows: Vec<usize> =
            run.flows_through(port).iter().copied().filter(is_throttled).collect();
        let spans = active_spans(run, &flows);
        let active = spans.iter().fold(Time::ZERO, |sum, span| sum + (span.1 - span.0));
        if active < MIN_IDLE {
            return None;
        }
        let paths: BTreeSet<NodePort> =
            flows.iter().flat_map(|&flow| run.path(flow)).copied().collect();
        let (busiest, utilisation) = paths
            .into_iter()
            .map(|port| (port, occupied_us(run, port, &spans) / active.as_us()))
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        let idle = active.scaled(1.0 - utilisation);
        let span = run.span_of_flows(&flows);
        let message = format!(
            "its marks slowed their senders too much: from {} to {} they had data to send for {}, yet the busiest link on their paths, {}, was {} used and idle for {}{}. Next: raise `ecn.kmin` and `kmax` or lower `pmax`; or let DCQCN recover sooner, with a shorter `rpg_time_reset` or a larger `rpg_ai_rate`",
            time(span.0),
            time(span.1),
            time(active),
            run.port_name(busiest),
            percent(utilisation),
            time(idle),
            run.delay_sentence(&flows),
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

/// The spans in which any of `flows` was under way, merged and in order.
fn active_spans(run: &RunContext, flows: &[usize]) -> Vec<TimeSpan> {
    let mut spans: Vec<TimeSpan> =
        flows.iter().map(|&index| (run.flow(index).start, run.flow(index).end)).collect();
    spans.sort_unstable();
    spans.dedup_by(|next, last| {
        next.0 <= last.1 && {
            last.1 = last.1.max(next.1);
            true
        }
    });
    spans
}

/// The microseconds of `spans` in which a port was sending or paused. As much of a bin's traffic as
/// fits is taken to fall within the spans.
fn occupied_us(run: &RunContext, port: NodePort, spans: &[TimeSpan]) -> f64 {
    let of_bin = |bin: &Bin| {
        let occupied = (run.lowest_rate(port).time_of(bin.wire_bytes) + bin.paused).as_us();
        let first = spans.partition_point(|span| span.1 < bin.start);
        let within = spans[first..].iter().take_while(|span| span.0 <= bin.end);
        within
            .map(|&span| prorated((bin.end - bin.start).as_us(), (bin.start, bin.end), span))
            .sum::<f64>()
            .min(occupied)
    };
    (run.evidence.series)(port).iter().map(of_bin).sum::<f64>()
}
