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

/// The file's numbers, by tier (`None` for the header) and key in lower case.
struct Values<'a> {
    source: &'a Source,
    numbers: HashMap<(Option<u8>, String), u64>,
}

impl<'a> Values<'a> {
    fn read(source: &'a Source, notes: &mut Vec<String>) -> Result<Self, Error> {
        let mut numbers = HashMap::new();
        let mut tier = None;
        for row in rows(source) {
            match row.words[0].to_lowercase() {
                key if key == "tier" => tier = Some(row.get::<u8>(1, "a tier")?),
                key if KEYS.contains(&key.as_str()) => {
                    let number: u32 = row.single()?.get(1, "a whole number")?;
                    numbers.insert((tier, key), number.into());
                }
                _ => {
                    notes.push(format!("ignored {} at {}:{}", row.words[0], source.name, row.line))
                }
            }
        }
        Ok(Self { source, numbers })
    }

    fn optional(&self, tier: Option<u8>, key: &str) -> Option<u64> {
        self.numbers.get(&(tier, key.to_lowercase())).copied()
    }

    fn required(&self, tier: Option<u8>, key: &str) -> Result<u64, Error> {
        self.optional(tier, key).filter(|&value| value > 0).ok_or_else(|| {
            let place = tier.map_or("the header".into(), |tier| format!("tier {tier}"));
            in_file(
                self.source,
                format!("{place} has no {key} above 0"),
                "give a whole htsim topology",
            )
        })
    }

    /// The parallel links from a switch of `tier` to each node below it.
    fn bundle(&self, tier: u8) -> u64 {
        self.optional(Some(tier), "Bundle").unwrap_or(1).max(1)
    }
}

/// The counts of a fat tree. In two tiers there is one pod, whose aggregation switches are the spines.
struct FatTree {
    tiers: u64,
    hosts: u64,
    hosts_per_leaf: u64,
    pods: u64,
    leaves_per_pod: u64,
    aggs_per_pod: u64,
    cores_per_agg: u64,
}

impl FatTree {
    fn new(values: &Values) -> Result<Self, Error> {
        let hosts = values.required(None, "Nodes")?;
        let tiers = values.required(None, "Tiers")?;
        let hosts_per_leaf = values.required(Some(0), "Radix_Down")?;
        let pod_size = if tiers == 3 { values.required(None, "Podsize")? } else { hosts };
        let leaf_uplinks = values.required(Some(0), "Radix_Up")?;
        let agg_uplinks = if tiers == 3 { values.required(Some(1), "Radix_Up")? } else { 0 };
        let bundles = [0, 1, 2].map(|tier| values.bundle(tier));
        let tree = Self {
            tiers,
            hosts,
            hosts_per_leaf,
            pods: hosts / pod_size,
            leaves_per_pod: pod_size / hosts_per_leaf,
            aggs_per_pod: leaf_uplinks / bundles[1],
            cores_per_agg: agg_uplinks / bundles[2],
        };
        let divides = hosts % pod_size == 0
            && pod_size % hosts_per_leaf == 0
            && leaf_uplinks % bundles[1] == 0
            && agg_uplinks % bundles[2] == 0;
        let radices_match = values.required(Some(1), "Radix_Down")?
            == tree.leaves_per_pod * bundles[1]
            && (tiers != 3 || values.required(Some(2), "Radix_Down")? == tree.pods * bundles[2]);
        if !(2..=3).contains(&tiers) || !divides || !radices_match || bundles[0] != 1 {
            return Err(in_file(
                values.source,
                "its nodes, pod size, radices and bundles do not make a fat tree of 2 or 3 tiers",
                "make each tier's Radix_Down the number of links from below",
            ));
        }
        let links = u128::from(hosts)
            + u128::from(tree.count(1)) * u128::from(leaf_uplinks)
            + u128::from(tree.count(2)) * u128::from(agg_uplinks);
        if links > limits::LINKS.into() {
            return Err(in_file(
                values.source,
                format!("{links} links are over the limit of {}", limits::LINKS),
                "simulate a part of the fabric",
            ));
        }
        Ok(tree)
    }

    /// The nodes at a level: 0 for hosts, 1 for leaves, 2 for aggregation switches and 3 for cores.
    fn count(&self, level: usize) -> u64 {
        match level {
            0 => self.hosts,
            1 => self.hosts / self.hosts_per_leaf,
            2 => self.pods * self.aggs_per_pod,
            _ => self.aggs_per_pod * self.cores_per_agg,
        }
    }

    /// A selector of the `index`th block of `size` nodes at a level.
    fn block(&self, level: usize, index: u64, size: u64) -> String {
        let names = ["host", "leaf", if self.tiers == 3 { "agg" } else { "spine" }, "core"];
        format!("{}[{}-{}]", names[level], index * size, (index + 1) * size - 1)
    }

    fn links(&self, values: &Values) -> Result<Vec<Value>, Error> {
        let mut links = Vec::new();
        let mut join = |tier: u8, from: String, to: String| -> Result<(), Error> {
            let rate = format!("{}Gbps", values.required(Some(tier), "Downlink_speed_Gbps")?);
            let delay = format!("{}ns", values.required(Some(tier), "Downlink_Latency_ns")?);
            let link = json!({ "from": from, "to": to, "rate": rate, "delay": delay });
            links.extend(std::iter::repeat_n(link, values.bundle(tier) as usize));
            Ok(())
        };
        for leaf in 0..self.count(1) {
            join(0, self.block(0, leaf, self.hosts_per_leaf), format!("leaf{leaf}"))?;
        }
        for pod in 0..self.pods {
            join(
                1,
                self.block(1, pod, self.leaves_per_pod),
                self.block(2, pod, self.aggs_per_pod),
            )?;
        }
        // The nth aggregation switch of every pod leads to the nth block of cores.
        for agg in (0..self.count(2)).filter(|_| self.tiers == 3) {
            let cores = self.block(3, agg % self.aggs_per_pod, self.cores_per_agg);
            join(2, format!("agg{agg}"), cores)?;
        }
        Ok(links)
    }
}

/// The topology's number of hosts, and a scenario without workloads.
pub(super) fn read(source: &Source, notes: &mut Vec<String>) -> Result<(u64, Value), Error> {
    let values = Values::read(source, notes)?;
    let tree = FatTree::new(&values)?;
    let links = tree.links(&values)?;
    let all_of = |level| tree.block(level, 0, tree.count(level));
    let switches: Vec<String> = (1..=tree.tiers as usize).map(all_of).collect();
    let latencies = (0..).zip(&switches).map(|(tier, on)| {
        let latency = values.optional(Some(tier), "Switch_Latency_ns").unwrap_or(0);
        json!({ "on": on, "switch": { "latency": format!("{latency}ns") } })
    });
    notes.push(format!(
        "read {} as an htsim fat tree of {} tiers, in Gb/s and ns; oversubscription follows from its radices",
        source.name, tree.tiers
    ));
    let topology =
        json!({ "kind": "graph", "hosts": all_of(0), "switches": switches, "links": links });
    let overrides = Value::from_iter(latencies);
    Ok((tree.hosts, json!({ "version": 1, "topology": topology, "overrides": overrides })))
}
