//! Queues that stay deep, links that senders leave idle, and paths that are loaded unevenly.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{Case, HURT, LISTED, prorated};
use crate::analysis::wording::{count, percent, size, time};
use crate::results::Finding;
use crate::results::evidence::{Bin, Place};
use crate::units::Time;

/// Twice what the default Kmax takes to drain at 100 Gb/s.
const DEEP: Time = Time::from_us(250);
/// Ports that are looked at in detail, for each finding.
const SUSPECTS: usize = 16;
/// The least that a link must idle for throttling to be reported.
const LONG_IDLE: Time = Time::from_us(500);

fn length<'a>(bins: impl Iterator<Item = &'a Bin>) -> Time {
    bins.fold(Time::ZERO, |sum, bin| sum + (bin.end - bin.start))
}

impl Case<'_> {
    fn busy(&self, port: Place) -> Time {
        self.rate(port).time_of(self.facts(port).wire_bytes)
    }

    fn suspects<K: Ord>(&self, rank: impl Fn(Place) -> Option<K>) -> Vec<Place> {
        let mut ranked: Vec<_> =
            self.switch_ports().filter_map(|port| Some((Reverse(rank(port)?), port))).collect();
        ranked.sort_unstable();
        ranked.into_iter().take(SUSPECTS).map(|(_, port)| port).collect()
    }
}

/// A queue that is not paused, and is deep for a tenth of the time that its port is in use.
pub(super) fn deep_queue(case: &Case) -> Vec<Finding> {
    let delay = |port: Place, bytes| case.rate(port).time_of(bytes);
    let finding = |port: Place| {
        let bins = (case.evidence.series)(port);
        let peak = case.facts(port).peak_queue_bytes;
        let deep = || {
            bins.iter().filter(|bin| {
                delay(port, bin.peak_queue_bytes) >= DEEP && bin.paused * 4 < bin.end - bin.start
            })
        };
        let span = (deep().next()?.start, deep().next_back()?.end);
        let lasted = length(deep());
        let flows = case.during(port, span);
        let message = format!(
            "its queue took over {} to drain for {} between {} and {}, and peaked at {}, or {} of delay for every packet behind it{}. Next: lower its `ecn.kmin` and `kmax` or raise `pmax`, with DCQCN on; if bursts end before marks can act, thresholds are not the cure and the fan-in must fall",
            time(DEEP),
            time(lasted),
            time(span.0),
            time(span.1),
            size(peak),
            time(delay(port, peak)),
            case.harm(&flows),
        );
        (lasted * 10 >= length(bins.iter().filter(|bin| bin.wire_bytes > 0)))
            .then(|| case.warning("deep_queue", case.name(port), span, &flows, message))
    };
    let suspects = case.suspects(|port| {
        Some(delay(port, case.facts(port).peak_queue_bytes))
            .filter(|&delay| delay >= DEEP && case.facts(port).paused <= case.busy(port) * 4)
    });
    suspects.into_iter().filter_map(finding).take(LISTED).collect()
}

/// Flows that were marked at a port, and then left even the busiest link of their paths idle.
pub(super) fn over_throttling(case: &Case) -> Vec<Finding> {
    let finding = |port: Place| {
        let is_throttled = |&index: &usize| {
            let connection = case.connection(index);
            let from = case.connection(index).from;
            let nic = case.fabric.nic(from.host, from.nic);
            case.flow(index).slowdown() >= HURT
                && nic.dcqcn
                && connection.attributes.tenant.is_none()
                && connection.attributes.window.or(nic.window).is_none()
        };
        let flows: Vec<usize> = case.through(port).iter().copied().filter(is_throttled).collect();
        let mut spans: Vec<(Time, Time)> =
            flows.iter().map(|&index| (case.flow(index).start, case.flow(index).end)).collect();
        spans.sort_unstable();
        spans.dedup_by(|next, last| {
            next.0 <= last.1 && {
                last.1 = last.1.max(next.1);
                true
            }
        });
        let waiting = spans.iter().fold(Time::ZERO, |sum, span| sum + (span.1 - span.0));
        if waiting < LONG_IDLE {
            return None;
        }
        let occupied = |port: Place| {
            let of_bin = |bin: &Bin| {
                let amount = (case.rate(port).time_of(bin.wire_bytes) + bin.paused).as_us();
                let first = spans.partition_point(|span| span.1 < bin.start);
                let within = spans[first..].iter().take_while(|span| span.0 <= bin.end);
                // A bin's traffic is taken to fall when these flows were under way.
                within
                    .map(|&span| {
                        prorated((bin.end - bin.start).as_us(), (bin.start, bin.end), span)
                    })
                    .sum::<f64>()
                    .min(amount)
            };
            (case.evidence.series)(port).iter().map(of_bin).sum::<f64>()
        };
        let paths: BTreeSet<Place> =
            flows.iter().flat_map(|&flow| case.path(flow)).copied().collect();
        let (busiest, used) = paths
            .into_iter()
            .map(|port| (port, occupied(port) / waiting.as_us()))
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        let idle = waiting.scaled(1.0 - used);
        let span = case.span_of(&flows);
        let message = format!(
            "its marks slowed their senders too much: from {} to {} they had data to send for {}, yet the busiest link on their paths, {}, was {} used and idle for {}{}. Next: raise `ecn.kmin` and `kmax` or lower `pmax`; or let DCQCN recover sooner, with a shorter `rpg_time_reset` or a larger `rpg_ai_rate`",
            time(span.0),
            time(span.1),
            time(waiting),
            case.name(busiest),
            percent(used),
            time(idle),
            case.harm(&flows),
        );
        (used < 0.6 && idle >= LONG_IDLE)
            .then(|| case.warning("over_throttling", case.name(port), span, &flows, message))
    };
    // A timeout idles a link too.
    let marked = case.result.totals.cnps > Some(0)
        && case.result.totals.timeouts == Some(0)
        && case.evidence.duration >= LONG_IDLE;
    let suspects =
        case.suspects(|port| Some(case.facts(port).marks).filter(|&marks| marked && marks > 0));
    suspects.into_iter().filter_map(finding).take(1).collect()
}

/// A trunk that is the bottleneck of its flows, while a way of equal length has far less to do.
pub(super) fn asymmetric_congestion(case: &Case) -> Vec<Finding> {
    let lightest_sibling = |port: Place, flow: usize| {
        let choices = case
            .fabric
            .routes
            .table(port.0)
            .choices(case.connection(flow).forward(case.fabric).address);
        let is_up = |&other: &Place| !case.faults.cuts(other);
        choices
            .iter()
            .map(|&other| (port.0, other))
            .filter(is_up)
            .min_by_key(|&other| case.busy(other))
            .filter(|&other| case.busy(other).scaled(HURT) <= case.busy(port))
    };
    let bottlenecked = |port: Place| -> Vec<usize> {
        let is_worst = |&index: &usize| {
            case.flow(index).slowdown() >= HURT
                && case
                    .path(index)
                    .iter()
                    .all(|&other| case.busy(other) <= case.busy(port).scaled(1.05))
        };
        case.through(port).iter().copied().filter(is_worst).collect()
    };
    let is_trunk = |port: Place| !case.fabric.topology.is_host(case.peer(port).0);
    let queued = |port: &Place| {
        is_trunk(*port)
            && case.rate(*port).time_of(case.facts(*port).peak_queue_bytes) >= Time::from_us(10)
            && case.busy(*port) * 4 >= case.evidence.duration
    };
    // This is cheap, and spares a well-balanced run the paths of all its flows.
    let least_busy = Vec::from_iter(case.fabric.topology.nodes().map(|node| {
        let ports = (0..case.fabric.topology.ports(node).len() as u16).map(|port| (node, port));
        ports.filter(|&port| is_trunk(port)).map(|port| case.busy(port)).min().unwrap_or_default()
    }));
    let hot: Vec<_> = case
        .switch_ports()
        .filter(queued)
        .filter(|&port| least_busy[port.0 as usize].scaled(HURT) <= case.busy(port))
        .filter_map(|port| {
            let flows = bottlenecked(port);
            Some((port, lightest_sibling(port, *flows.first()?)?, flows))
        })
        .collect();
    let finding = |(port, sibling, flows): &(Place, Place, Vec<usize>)| {
        let share = |port: Place| {
            percent((case.busy(port).as_us() / case.evidence.duration.as_us()).min(1.0))
        };
        let next = match case.rate(*port) < case.rate(*sibling).max(case.fabric.cable(port.0, port.1).rate) {
            true => format!("this link runs at {} and gets a full share, so mend it or take it out", case.rate(*port)),
            false => "flows collide by hash, so use more `queue_pairs`, or pinned, flowlet or adaptive `routing.balancing`".into(),
        };
        let others = if hot.len() > 1 {
            format!(". It is the worst of {}", count(hot.len(), "such link"))
        } else {
            String::new()
        };
        let message = format!(
            "this link was {} used and queued up to {}, while {}, an equally short way, was {} used{}{others}. Next: thresholds are not the cure; {next}",
            share(*port),
            size(case.facts(*port).peak_queue_bytes),
            case.name(*sibling),
            share(*sibling),
            case.harm(flows),
        );
        case.warning("asymmetric_congestion", case.name(*port), case.span_of(flows), flows, message)
    };
    hot.iter()
        .max_by_key(|(port, ..)| (case.busy(*port), Reverse(*port)))
        .map(finding)
        .into_iter()
        .collect()
}
