//! Totals and findings from the counters of real switches.

use std::collections::BTreeMap;

use super::wording::{list_first_few, size};
use crate::results::measured::Counters;
use crate::results::{Finding, Severity, Totals};

/// An uplink is overloaded if it sent more than this many times the mean of its switch's uplinks.
const UNEVEN_RATIO: f64 = 1.25;

/// The counters of one switch port.
struct PortTotals<'a> {
    node: &'a str,
    name: &'a str,
    counters: &'a BTreeMap<String, Option<u64>>,
}

impl PortTotals<'_> {
    /// The counters whose names have this prefix and suffix, each with the rest of its name.
    fn values(&self, prefix: &str, suffix: &str) -> impl Iterator<Item = (&str, Option<u64>)> {
        self.counters.iter().filter_map(move |(name, value)| {
            Some((name.strip_prefix(prefix)?.strip_suffix(suffix)?, *value))
        })
    }

    fn sum(&self, prefix: &str, suffix: &str) -> u64 {
        self.values(prefix, suffix).filter_map(|(_, value)| value).fold(0, u64::saturating_add)
    }

    fn place(&self) -> String {
        format!("{}:{}", self.node, self.name)
    }
}

/// The entries of `counters` that are of switch ports, and not of NICs.
fn ports(counters: &Counters) -> Vec<PortTotals<'_>> {
    let of_switches = counters.iter().filter(|(_, counters)| {
        counters.keys().any(|name| {
            ["pfc", "queue", "pg", "pool"].iter().any(|prefix| name.starts_with(prefix))
        })
    });
    of_switches
        .filter_map(|(place, counters)| {
            place.rsplit_once(' ').map(|(node, name)| PortTotals { node, name, counters })
        })
        .collect()
}

pub(crate) fn has_switch_ports(counters: &Counters) -> bool {
    !ports(counters).is_empty()
}

/// The totals from switch counters. Those that switches do not count are taken from `of_nics`.
pub(crate) fn totals(counters: &Counters, of_nics: Totals) -> Totals {
    let ports = ports(counters);
    let all = |prefix, suffix| {
        Vec::from_iter(
            ports.iter().flat_map(|port| port.values(prefix, suffix)).map(|(_, value)| value),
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

/// `lossless` lists the priorities that are known to have PFC, and `is_uplink` takes a port's name.
pub(crate) fn findings(
    counters: &Counters,
    lossless: &[u8],
    is_uplink: Option<&dyn Fn(&str) -> bool>,
) -> Vec<Finding> {
    let ports = ports(counters);
    let switches = Vec::from_iter(ports.chunk_by(|a, b| a.node == b.node));
    let mut findings = Vec::from_iter(pause_root(&switches));
    findings.extend(lossless_drops(&ports, lossless));
    let has_loads = ports.iter().any(|port| port.values("queue", "_packets").next().is_some());
    match is_uplink {
        Some(is_uplink) => {
            findings.extend(switches.iter().filter_map(|ports| {
                uneven_uplinks(ports.iter().filter(|port| is_uplink(port.name)))
            }))
        }
        None if has_loads => {
            let message = "they do not say which ports are uplinks, so balance is not judged. Next: name them with --uplinks";
            findings.push(Finding::new(
                Severity::Info,
                "uplinks_unknown",
                "the counters".into(),
                message.into(),
            ));
        }
        None => {}
    }
    findings
}

/// Drops on lossless priorities: those in `lossless`, and any that has paused anywhere.
fn lossless_drops(ports: &[PortTotals], lossless: &[u8]) -> Option<Finding> {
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
    let lost = |port: &PortTotals| {
        port.values("queue", "_drops")
            .filter(|(queue, _)| classes.contains(queue.trim_end_matches("_ingress")))
            .filter_map(|(_, count)| count)
            .fold(0, u64::saturating_add)
    };
    let mut losing =
        Vec::from_iter(ports.iter().map(|port| (lost(port), port)).filter(|(lost, _)| *lost > 0));
    losing.sort_by_key(|(lost, _)| std::cmp::Reverse(*lost));
    let (_, worst) = losing.first()?;
    let message = format!(
        "packets of a lossless class were dropped: {}. Counters cannot tell too little headroom from a peer that ignores pauses or from the watchdog, and a queue's number is taken for its priority. Next: import the configurations, and run `rocelab check`",
        list_first_few(losing.iter().map(|(lost, port)| format!("{lost} at {}", port.place())))
    );
    Some(Finding::error("lossless_drops", worst.place(), message))
}

/// The likely root of the pauses: a switch that sends far more PFC frames than it receives, or else
/// the device beyond the most paused port.
fn pause_root(switches: &[&[PortTotals]]) -> Option<Finding> {
    const CAVEAT: &str = "Counters have no times, so they cannot rule out several roots, a cycle, or pauses from other traffic";
    let count = |ports: &[PortTotals], direction| {
        ports.iter().map(|port| port.sum("pfc", direction)).fold(0, u64::saturating_add)
    };
    let source = switches
        .iter()
        .map(|switch| (count(switch, "_tx"), count(switch, "_rx"), switch))
        .filter(|(sent, received, _)| *sent / 2 > *received)
        .max_by_key(|(sent, received, _)| sent - received);
    let Some((sent, received, switch)) = source else {
        let port = switches
            .iter()
            .copied()
            .flatten()
            .max_by_key(|port| port.sum("pfc", "_rx"))
            .filter(|port| port.sum("pfc", "_rx") > 0)?;
        let message = format!(
            "the pauses most likely come from what it leads to, a slow NIC or a switch that is not in these files: it received {} PFC frames, and no switch here sent twice as many as it received. {CAVEAT}. Next: read that device's counters",
            port.sum("pfc", "_rx")
        );
        return Some(Finding::warning("likely_pause_root", port.place(), message));
    };
    let indicators = [
        ("_watermark", "had its deepest queue"),
        ("_marks", "marked most"),
        ("_packets", "sent most"),
    ];
    let busiest = indicators.iter().find_map(|(suffix, what)| {
        switch
            .iter()
            .max_by_key(|port| port.sum("queue", suffix))
            .filter(|port| port.sum("queue", suffix) > 0)
            .map(|port| (port, what))
    });
    let (place, which) = busiest.map_or(
        (switch[0].node.into(), "Its queue counters or watermarks would show which port".into()),
        |(port, what)| {
            let depth = Some(port.sum("queue", "_watermark"))
                .filter(|&bytes| bytes > 0)
                .map_or(String::new(), |bytes| format!(" ({})", size(bytes)));
            (port.place(), format!("This port {what}{depth}"))
        },
    );
    let message = format!(
        "the pauses most likely begin here: {} sent {sent} PFC frames and received {received}. {which}. {CAVEAT}. Next: simulate the job, and see whether ECN acts first there",
        switch[0].node
    );
    Some(Finding::warning("likely_pause_root", place, message))
}

/// The busiest of one switch's uplinks, if it is overloaded.
fn uneven_uplinks<'a>(uplinks: impl Iterator<Item = &'a PortTotals<'a>>) -> Option<Finding> {
    let uplinks =
        Vec::from_iter(uplinks.filter(|port| port.values("queue", "_packets").next().is_some()));
    let (suffix, unit) =
        if uplinks.iter().all(|port| port.values("queue", "_bytes").next().is_some()) {
            ("_bytes", "bytes")
        } else {
            ("_packets", "packets")
        };
    let loads = Vec::from_iter(uplinks.iter().map(|port| (port.sum("queue", suffix) as f64, port)));
    let mean = loads.iter().map(|(load, _)| load).sum::<f64>() / loads.len() as f64;
    let by_load = |a: &&(f64, _), b: &&(f64, _)| a.0.total_cmp(&b.0);
    let most = loads.iter().max_by(by_load).filter(|most| most.0 > UNEVEN_RATIO * mean)?;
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
