//! What the counters of switches support, and what they cannot rule out.

use std::collections::BTreeMap;

use super::wording::{size, some_of};
use crate::results::measured::Counters;
use crate::results::{Finding, Severity, Totals};

/// An uplink that sent so many times its switch's mean is uneven.
const UNEVEN: f64 = 1.25;

struct Port<'a> {
    node: &'a str,
    name: &'a str,
    counters: &'a BTreeMap<String, Option<u64>>,
}

impl Port<'_> {
    fn values(&self, start: &str, end: &str) -> impl Iterator<Item = (&str, Option<u64>)> {
        self.counters.iter().filter_map(move |(name, value)| {
            Some((name.strip_prefix(start)?.strip_suffix(end)?, *value))
        })
    }

    fn sum(&self, start: &str, end: &str) -> u64 {
        self.values(start, end).filter_map(|(_, value)| value).fold(0, u64::saturating_add)
    }

    fn place(&self) -> String {
        format!("{}:{}", self.node, self.name)
    }
}

fn ports(counters: &Counters) -> Vec<Port<'_>> {
    let of_switches = counters.iter().filter(|(_, own)| {
        own.keys()
            .any(|name| ["pfc", "queue", "pg", "pool"].iter().any(|start| name.starts_with(start)))
    });
    of_switches
        .filter_map(|(place, counters)| {
            place.rsplit_once(' ').map(|(node, name)| Port { node, name, counters })
        })
        .collect()
}

pub(crate) fn has_any(counters: &Counters) -> bool {
    !ports(counters).is_empty()
}

/// What switches count takes the place of what NICs saw of it.
pub(crate) fn totals(counters: &Counters, of_nics: Totals) -> Totals {
    let ports = ports(counters);
    let all = |start, end| {
        Vec::from_iter(
            ports.iter().flat_map(|port| port.values(start, end)).map(|(_, value)| value),
        )
    };
    let sum = |values: Vec<Option<u64>>| {
        Some(values)
            .filter(|values| !values.is_empty())?
            .into_iter()
            .try_fold(0u64, |sum, value| Some(sum.saturating_add(value?)))
    };
    Totals {
        ecn_marks: sum(all("queue", "_marks")).or(of_nics.ecn_marks),
        drops: sum(all("queue", "_drops")).or(of_nics.drops),
        pfc_frames: sum(all("pfc", "_tx")),
        watchdog_storms: sum(all("queue", "_storms")),
        peak_queue_bytes: all("queue", "_watermark")
            .into_iter()
            .flatten()
            .max()
            .or(of_nics.peak_queue_bytes),
        ..of_nics
    }
}

/// `is_uplink` is given a port's name. A priority that has paused anywhere is lossless, beside those in `lossless`.
pub(crate) fn findings(
    counters: &Counters,
    lossless: &[u8],
    is_uplink: Option<&dyn Fn(&str) -> bool>,
) -> Vec<Finding> {
    let ports = ports(counters);
    let switches = Vec::from_iter(ports.chunk_by(|a, b| a.node == b.node));
    let mut findings = Vec::from_iter(pause_root(&switches));
    let paused = ports
        .iter()
        .flat_map(|port| port.values("pfc", "x"))
        .filter(|(_, count)| *count > Some(0))
        .filter_map(|(name, _)| name.get(..1)?.parse().ok());
    let classes = std::collections::BTreeSet::from_iter(
        lossless
            .iter()
            .copied()
            .chain(paused)
            .map(|priority: u8| priority.to_string())
            .chain(["roce".into()]),
    );
    let lost = |port: &Port| {
        port.values("queue", "_drops")
            .filter(|(queue, _)| classes.contains(queue.trim_end_matches("_ingress")))
            .filter_map(|(_, count)| count)
            .fold(0, u64::saturating_add)
    };
    let mut losing =
        Vec::from_iter(ports.iter().map(|port| (lost(port), port)).filter(|(lost, _)| *lost > 0));
    losing.sort_by_key(|(lost, _)| std::cmp::Reverse(*lost));
    findings.extend(losing.first().map(|(_, worst)| {
        let message = format!(
            "packets of a lossless class were dropped: {}. Counters cannot tell too little headroom from a peer that ignores pauses or from the watchdog, and a queue's number is taken for its priority. Next: import the configurations, and run `rocelab check`",
            some_of(losing.iter().map(|(lost, port)| format!("{lost} at {}", port.place())))
        );
        Finding::error("lossless_drops", worst.place(), message)
    }));
    let has_loads = ports.iter().any(|port| port.values("queue", "_packets").next().is_some());
    match is_uplink {
        Some(is_uplink) => findings.extend(switches.iter().filter_map(|own| uneven(own.iter().filter(|port| is_uplink(port.name))))),
        None if has_loads => findings.push(Finding::new(Severity::Info, "uplinks_unknown", "the counters".into(), "they do not say which ports are uplinks, so balance is not judged. Next: name them with --uplinks".into())),
        None => {}
    }
    findings
}

/// A switch that pauses others far more than it is paused has the congestion itself. Without one, it lies beyond the most paused port.
fn pause_root(switches: &[&[Port]]) -> Option<Finding> {
    const DOUBT: &str = "Counters have no times, so they cannot rule out several roots, a cycle, or pauses from other traffic";
    let count = |ports: &[Port], way| {
        ports.iter().map(|port| port.sum("pfc", way)).fold(0, u64::saturating_add)
    };
    let source = switches
        .iter()
        .map(|own| (count(own, "_tx"), count(own, "_rx"), own))
        .filter(|(sent, received, _)| *sent / 2 > *received)
        .max_by_key(|(sent, received, _)| sent - received);
    let Some((sent, received, own)) = source else {
        let port = switches
            .iter()
            .copied()
            .flatten()
            .max_by_key(|port| port.sum("pfc", "_rx"))
            .filter(|port| port.sum("pfc", "_rx") > 0)?;
        let message = format!(
            "the pauses most likely come from what it leads to, a slow NIC or a switch that is not in these files: it received {} PFC frames, and no switch here sent twice as many as it received. {DOUBT}. Next: read that device's counters",
            port.sum("pfc", "_rx")
        );
        return Some(Finding::warning("likely_pause_root", port.place(), message));
    };
    let signs = [
        ("_watermark", "had its deepest queue"),
        ("_marks", "marked most"),
        ("_packets", "sent most"),
    ];
    let busiest = signs.iter().find_map(|(end, what)| {
        own.iter()
            .max_by_key(|port| port.sum("queue", end))
            .filter(|port| port.sum("queue", end) > 0)
            .map(|port| (port, what))
    });
    let (place, which) = busiest.map_or(
        (own[0].node.into(), "Its queue counters or watermarks would show which port".into()),
        |(port, what)| {
            let depth = Some(port.sum("queue", "_watermark"))
                .filter(|&bytes| bytes > 0)
                .map_or(String::new(), |bytes| format!(" ({})", size(bytes)));
            (port.place(), format!("This port {what}{depth}"))
        },
    );
    let message = format!(
        "the pauses most likely begin here: {} sent {sent} PFC frames and received {received}. {which}. {DOUBT}. Next: simulate the job, and see whether ECN acts first there",
        own[0].node
    );
    Some(Finding::warning("likely_pause_root", place, message))
}

fn uneven<'a>(uplinks: impl Iterator<Item = &'a Port<'a>>) -> Option<Finding> {
    let uplinks =
        Vec::from_iter(uplinks.filter(|port| port.values("queue", "_packets").next().is_some()));
    let (end, unit) = if uplinks.iter().all(|port| port.values("queue", "_bytes").next().is_some())
    {
        ("_bytes", "bytes")
    } else {
        ("_packets", "packets")
    };
    let loads = Vec::from_iter(uplinks.iter().map(|port| (port.sum("queue", end) as f64, port)));
    let (mean, by_load) = (
        loads.iter().map(|(load, _)| load).sum::<f64>() / loads.len() as f64,
        |a: &&(f64, _), b: &&(f64, _)| a.0.total_cmp(&b.0),
    );
    let most = loads.iter().max_by(by_load).filter(|most| most.0 > UNEVEN * mean)?;
    let least = loads.iter().min_by(by_load)?;
    let message = format!(
        "it sent {:.2} times the mean {unit} of its switch's {} uplinks, and {} sent {:.2} times. Counters cannot rule out links of different speeds, a link that was down, or traffic that had only this way. Next: if they are alike, use more queue pairs or adaptive routing",
        most.0 / mean,
        loads.len(),
        least.1.name,
        least.0 / mean
    );
    Some(Finding::warning("uneven_uplinks", most.1.place(), message))
}
