//! A whole run of the HPCC simulator, as settings over the `ns3_hpcc` profiles.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::flows::{Columns, Flow, Flows};
use super::topology::{Graph, ranges};
use super::{Config, algorithms};
use crate::interop::Imported;
use crate::scenario::congestion::CongestionControl;
use crate::scenario::topology::Wiring;
use crate::scenario::{Error, Source, limits, path};
use crate::units::{Rate, Time};

/// The bytes that the simulator reserves for each port.
const RESERVED: u64 = 4096;

/// With `as_dcqcn`, a run of another congestion control is imported with DCQCN in its place.
pub(crate) fn hpcc(
    config: &Config,
    topology: &Source,
    flows: &Source,
    as_dcqcn: bool,
) -> Result<Imported, Error> {
    let mut notes = Vec::new();
    let algorithm = algorithms::algorithm(config, as_dcqcn, &mut notes)?;
    refuse_unsupported(config)?;
    let marks = config.flag("ENABLE_QCN", true)? && algorithm.reacts_to_ecn();
    let graph = Graph::read(topology, &mut notes)?;
    let flows = Flows::read(flows, Some(Columns::Hpcc), Some(&graph), &mut notes)?;
    let priorities: Vec<u8> = flows.priorities().collect();
    let payload = config.get("PACKET_PAYLOAD_SIZE", 1000u16)?.into();

    let mut nic = nic(config, algorithm, &priorities, &mut notes)?;
    nic["path_mtu"] = json!(payload);
    let windowed = config.flag("HAS_WIN", true)?;
    let global = config.flag("GLOBAL_T", true)?;
    if windowed && (global || algorithm == CongestionControl::Hpcc) {
        let (round_trip, window) = largest_path(&graph, payload);
        nic["window"] = json!(window);
        if algorithm == CongestionControl::Hpcc {
            nic["base_rtt"] = json!(round_trip);
            let note = "took HPCC's T to be the largest base round trip, as under GLOBAL_T 1";
            notes.extend((!global).then(|| note.into()));
        }
    }
    let mut from_host = HashMap::new();
    let window = |flow: &Flow| {
        let own = (windowed && !global).then(|| {
            from_host.entry(flow.from).or_insert_with(|| windows(&graph, flow.from, payload))
        });
        own?.get(&flow.to).map(|&(_, window)| window)
    };
    let queues = per_priority(
        &priorities,
        &json!({
            "pfc": { "enabled": true, "alpha": 0.125, "xon": RESERVED, "xon_offset": 3072 },
            "ecn": { "enabled": marks },
            "ingress": { "reserved": RESERVED },
            "strict": false,
        }),
    );
    let mut switch = json!({ "profile": "ns3_hpcc", "buffer": { "size": format!("{}MiB", config.get("BUFFER_SIZE", 16u32)?) }, "queues": queues });
    if !priorities.contains(&3) {
        switch["queues"]["3"] =
            json!({ "pfc": { "enabled": false }, "ingress": { "reserved": 0 } });
    }
    let (common, overrides) = overrides(config, &graph, &priorities, marks)?;
    path::merge(&mut switch["queues"], &per_priority(&priorities, &common))?;
    let (workload, file) = flows.workload(window, &mut notes)?;
    let mut scenario = json!({
        "version": 1,
        "topology": graph.to_json(),
        "switch": switch,
        "nic": nic,
        "overrides": overrides,
        "workloads": [workload],
    });
    let stop = stop_time(config, &flows, &mut notes)?;
    scenario["stop"] = json!(stop.min(limits::RUN_TIME));
    notes.push("read ECN thresholds as 1000 bytes, BUFFER_SIZE as MiB, and DCQCN's periods as whole microseconds".into());
    notes.push(format!(
        "ignored these keys, and wrote to no file that they name: {}",
        config.unused().join(" ")
    ));
    Ok(Imported { scenario, notes, files: Vec::from_iter(file) })
}

/// `SIMULATOR_STOP_TIME`, counted from the first flow's start.
fn stop_time(config: &Config, flows: &Flows, notes: &mut Vec<String>) -> Result<Time, Error> {
    let stop = Time::from_ps((config.get("SIMULATOR_STOP_TIME", 3.01f64)? * 1e12).round() as u64)
        .saturating_sub(flows.origin);
    if stop == Time::ZERO {
        return Err(config.error(
            "SIMULATOR_STOP_TIME",
            format!("is not after the first flow's start, {}", flows.origin),
            "raise it",
        ));
    }
    let late = flows.list.iter().filter(|flow| flow.start - flows.origin >= stop).count();
    notes.extend((late > 0).then(|| {
        format!("{late} flows start after SIMULATOR_STOP_TIME, so the run will not finish")
    }));
    Ok(stop)
}

fn refuse_unsupported(config: &Config) -> Result<(), Error> {
    let unsupported = [
        ("ERROR_RATE_PER_LINK", "errors on links cannot be imported"),
        ("LINK_DOWN", "failing links are not modelled"),
        ("L2_BACK_TO_ZERO", "only go-back-N is modelled"),
    ];
    for (key, cause) in unsupported {
        if config.row(key).map_or(Ok(0.0), |row| row.get::<f64>(1, "a number"))? != 0.0 {
            return Err(config.error(key, cause, "make it 0"));
        }
    }
    Ok(())
}

fn per_priority(priorities: &[u8], settings: &Value) -> Value {
    priorities.iter().map(|priority| (priority.to_string(), settings.clone())).collect()
}

fn nic(
    config: &Config,
    algorithm: CongestionControl,
    priorities: &[u8],
    notes: &mut Vec<String>,
) -> Result<Value, Error> {
    let mut nic = json!({
        "profile": "ns3_hpcc",
        "window_follows_rate": config.flag("VAR_WIN", false)?,
        "queues": per_priority(priorities, &json!({ "pfc": { "enabled": true }, "strict": false })),
    });
    path::merge(&mut nic, &algorithms::settings(config, algorithm, notes)?)?;
    notes.extend((config.get("L2_ACK_INTERVAL", 0u64)? != 1).then(|| {
        "assumed an ACK for every packet, which is what ns-3 soon does for any L2_ACK_INTERVAL"
            .into()
    }));
    if config.flag("ACK_HIGH_PRIO", false)? {
        // No flow rides priority 0, and nothing pauses it.
        (nic["ack_priority"], nic["queues"]["0"]) = (0.into(), json!({ "strict": true }));
    }
    Ok(nic)
}

/// The largest round trip, and the largest bandwidth-delay product, between any two hosts.
fn largest_path(graph: &Graph, payload: u64) -> (Time, u64) {
    // Hosts on like links of one switch see the same paths.
    let distinct: HashMap<_, u32> =
        graph.hosts.iter().map(|host| (&graph.ports[host], *host)).collect();
    let paths = distinct.values().flat_map(|&host| windows(graph, host, payload).into_values());
    paths.fold((Time::ZERO, 0), |most, path| (most.0.max(path.0), most.1.max(path.1)))
}

/// The round trip and the bandwidth-delay product from a host to each other, as ns-3 reckons them.
fn windows(graph: &Graph, from: u32, payload: u64) -> HashMap<u32, (Time, u64)> {
    let step = |(round_trip, rate): (Time, Rate), link: Wiring| {
        (
            round_trip.saturating_add(link.delay * 2).saturating_add(link.rate.time_of(payload)),
            rate.min(link.rate),
        )
    };
    let paths = graph.reach(from, (Time::ZERO, Rate::MAX), step);
    paths
        .into_iter()
        .map(|(host, (round_trip, rate))| (host, (round_trip, rate.bytes_in(round_trip))))
        .collect()
}

/// What depends on a port's link: its ECN thresholds, headroom and alpha. The commonest link's
/// values are returned apart, to go in `switch` where `--set` reaches them; overrides hold what differs.
fn overrides(
    config: &Config,
    graph: &Graph,
    priorities: &[u8],
    marks: bool,
) -> Result<(Value, Vec<Value>), Error> {
    let nic_rate = graph.hosts.first().map_or(Rate::MAX, |host| graph.ports[host][0].1.rate);
    let headroom = |link: &Wiring| link.rate.bytes_in(link.delay * 3);
    let mut alike: IndexMap<(Wiring, String), Vec<u32>> = IndexMap::new();
    let mut extra: BTreeMap<u64, Vec<u32>> = BTreeMap::new();
    for (&switch, ports) in graph.switches.iter().filter_map(|id| Some((id, graph.ports.get(id)?)))
    {
        let mut by_link: IndexMap<Wiring, Vec<u32>> = IndexMap::new();
        (0..)
            .zip(ports)
            .for_each(|(number, (_, link))| by_link.entry(*link).or_default().push(number));
        by_link.into_iter().for_each(|(link, numbers)| {
            alike.entry((link, ranges(numbers.into_iter()))).or_default().push(switch)
        });
        // ns-3 sets a port's share aside once, however many priorities use it.
        let set_aside = ports.iter().fold(0u64, |sum, (_, link)| {
            sum.saturating_add(headroom(link)).saturating_add(RESERVED)
        });
        extra
            .entry(set_aside.saturating_mul(priorities.len() as u64 - 1))
            .or_default()
            .push(switch);
    }
    let on = |switches: Vec<u32>| format!("switch[{}]", ranges(switches.into_iter()));
    let queue = |link: Wiring| -> Result<Value, Error> {
        let halvings =
            (0..3).take_while(|&times| link.rate.as_bps() >> times > nic_rate.as_bps()).count();
        let mut queue = json!({ "pfc": { "headroom": headroom(&link), "alpha": f64::from(1 << halvings) / 8.0 } });
        if marks {
            let bytes =
                |key| config.by_rate(key, link.rate).map(|thousands| (thousands * 1000.0) as u64);
            queue["ecn"] = json!({ "kmin": bytes("KMIN_MAP")?, "kmax": bytes("KMAX_MAP")?, "pmax": config.by_rate("PMAX_MAP", link.rate)? });
        }
        Ok(queue)
    };
    let mut counts: IndexMap<Wiring, usize> = IndexMap::new();
    graph
        .links
        .iter()
        .filter(|(a, b, _)| graph.switches.contains(a) || graph.switches.contains(b))
        .for_each(|(_, _, link)| *counts.entry(*link).or_default() += 1);
    let common = counts
        .iter()
        .max_by_key(|(_, count)| **count)
        .map_or(Ok(json!({})), |(link, _)| queue(*link))?;
    let mut overrides = Vec::new();
    for ((link, ports), switches) in alike {
        if let Some(queue) = difference(&queue(link)?, &common) {
            overrides.push(json!({ "on": on(switches), "ports": ports, "switch": { "queues": per_priority(priorities, &queue) } }));
        }
    }
    let size = u64::from(config.get("BUFFER_SIZE", 16u32)?) << 20;
    let larger = extra.into_iter().filter(|(extra, _)| *extra > 0);
    overrides.extend(larger.map(|(extra, switches)| json!({ "on": on(switches), "switch": { "buffer": { "size": size.saturating_add(extra) } } })));
    Ok((common, overrides))
}

/// The part of `value` that is not as in `base`.
fn difference(value: &Value, base: &Value) -> Option<Value> {
    let differing =
        |(key, child): (&String, &Value)| Some((key.clone(), difference(child, &base[key])?));
    (value != base).then(|| {
        value.as_object().map_or(value.clone(), |map| map.iter().filter_map(differing).collect())
    })
}
