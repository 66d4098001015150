//! A fat tree described tier by tier.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::interop::rows::{in_file, rows};
use crate::scenario::{Error, Source, limits};

const KEYS: [&str; 10] = [
    "nodes",
    "tiers",
    "podsize",
    "downlink_speed_gbps",
    "downlink_latency_ns",
    "radix_down",
    "radix_up",
    "switch_latency_ns",
    "bundle",
    "oversubscribed",
];

/// Its number of hosts, and a scenario without workloads.
pub(super) fn read(source: &Source, notes: &mut Vec<String>) -> Result<(u64, Value), Error> {
    let mut values = HashMap::new();
    let mut tier = None;
    for row in rows(source) {
        match row.words[0].to_lowercase() {
            key if key == "tier" => tier = Some(row.get::<u8>(1, "a tier")?),
            key if KEYS.contains(&key.as_str()) => {
                _ = values
                    .insert((tier, key), u64::from(row.single()?.get::<u32>(1, "a whole number")?))
            }
            _ => notes.push(format!("ignored {} at {}:{}", row.words[0], source.name, row.line)),
        }
    }
    let find = |tier, key: &str| values.get(&(tier, key.to_lowercase())).copied();
    let need = |tier: Option<u8>, key: &str| {
        let place = tier.map_or("the header".into(), |tier| format!("tier {tier}"));
        find(tier, key).filter(|&value| value > 0).ok_or_else(|| {
            in_file(source, format!("{place} has no {key} above 0"), "give a whole htsim topology")
        })
    };
    let hosts = need(None, "Nodes")?;
    let tiers = need(None, "Tiers")?;
    let below = need(Some(0), "Radix_Down")?;
    let pod = if tiers == 3 { need(None, "Podsize")? } else { hosts };
    let bundle = |tier| find(Some(tier), "Bundle").unwrap_or(1).max(1);
    let up = need(Some(0), "Radix_Up")?;
    let above = if tiers == 3 { need(Some(1), "Radix_Up")? } else { 0 };
    let leaves_in_pod = pod / below;
    let middles_in_pod = up / bundle(1);
    let cores_each = above / bundle(2);
    let divides =
        hosts % pod == 0 && pod % below == 0 && up % bundle(1) == 0 && above % bundle(2) == 0;
    let radices = need(Some(1), "Radix_Down")? == leaves_in_pod * bundle(1)
        && (tiers != 3 || need(Some(2), "Radix_Down")? == hosts / pod * bundle(2));
    if !(2..=3).contains(&tiers) || !divides || !radices || bundle(0) != 1 {
        return Err(in_file(
            source,
            "its nodes, pod size, radices and bundles do not make a fat tree of 2 or 3 tiers",
            "make each tier's Radix_Down the number of links from below",
        ));
    }
    let total = u128::from(hosts)
        + u128::from(hosts / below) * u128::from(up)
        + u128::from(hosts / pod * middles_in_pod) * u128::from(above);
    if total > limits::LINKS.into() {
        return Err(in_file(
            source,
            format!("{total} links are over the limit of {}", limits::LINKS),
            "simulate a part of the fabric",
        ));
    }

    let names = ["host", "leaf", if tiers == 3 { "agg" } else { "spine" }, "core"];
    let counts = [hosts, hosts / below, hosts / pod * middles_in_pod, middles_in_pod * cores_each];
    let block = |level: usize, first: u64, count: u64| {
        format!("{}[{first}-{}]", names[level], first + count - 1)
    };
    let mut links = Vec::new();
    let mut join = |tier: u8, from: String, to: String| -> Result<(), Error> {
        let rate = need(Some(tier), "Downlink_speed_Gbps")?;
        let delay = need(Some(tier), "Downlink_Latency_ns")?;
        let link = json!({ "from": from, "to": to, "rate": format!("{rate}Gbps"), "delay": format!("{delay}ns") });
        links.extend(std::iter::repeat_n(link, bundle(tier) as usize));
        Ok(())
    };
    for leaf in 0..counts[1] {
        join(0, block(0, leaf * below, below), format!("leaf{leaf}"))?;
    }
    for pod in 0..hosts / pod {
        join(
            1,
            block(1, pod * leaves_in_pod, leaves_in_pod),
            block(2, pod * middles_in_pod, middles_in_pod),
        )?;
    }
    // The nth middle switch of every pod leads to the nth block of cores.
    for middle in (0..counts[2]).filter(|_| tiers == 3) {
        join(
            2,
            format!("agg{middle}"),
            block(3, middle % middles_in_pod * cores_each, cores_each),
        )?;
    }
    let switches: Vec<String> =
        (1..=tiers as usize).map(|level| block(level, 0, counts[level])).collect();
    let latencies = (0..).zip(&switches).map(|(tier, on)| json!({ "on": on, "switch": { "latency": format!("{}ns", find(Some(tier), "Switch_Latency_ns").unwrap_or(0)) } }));
    notes.push(format!("read {} as an htsim fat tree of {tiers} tiers, in Gb/s and ns; oversubscription follows from its radices", source.name));
    let topology = json!({ "kind": "graph", "hosts": block(0, 0, hosts), "switches": switches, "links": links });
    Ok((
        hosts,
        json!({ "version": 1, "topology": topology, "overrides": Value::from_iter(latencies) }),
    ))
}
