//! Importers and exporters of other tools' and devices' formats.

pub(crate) mod devices;
mod flow_list;
pub(crate) mod htsim;
pub(crate) mod lab;
pub(crate) mod ns3;
pub(crate) mod pcap;
#[cfg(feature = "reports")]
pub(crate) mod prometheus;
mod rows;
pub(crate) mod telemetry;
#[cfg(feature = "reports")]
pub(crate) mod trace;
pub(crate) mod traces;
pub(crate) mod wiring;
mod yaml;

use serde_json::{Value, json};

use crate::scenario::{Error, limits};

/// A scenario made from another simulator's files, and what was chosen, assumed or ignored.
#[derive(Debug)]
pub(crate) struct Imported {
    pub scenario: Value,
    pub notes: Vec<String>,
    /// The names and texts of the files beside it that the scenario names.
    pub files: Vec<(&'static str, String)>,
}

/// A topology for traffic that came without one: enough 100G hosts, with no oversubscription.
fn stand_in_topology(hosts: u64, notes: &mut Vec<String>) -> Result<Value, Error> {
    if hosts > limits::HOSTS {
        return Err(Error::new(
            "",
            format!("{hosts} hosts are over the limit of {}", limits::HOSTS),
            "check the host numbers",
        ));
    }
    let (below, spines) = if hosts <= 64 { (hosts.max(2), 0) } else { (64, 64) };
    let leaves = hosts.div_ceil(below);
    notes.push(format!("assumed a topology, since none was given: {leaves} leaves of {below} hosts and {spines} spines, at 100Gbps and 1us"));
    Ok(
        json!({ "kind": "leaf_spine", "leaves": leaves, "spines": spines, "hosts_per_leaf": below, "host_link": { "rate": "100Gbps", "delay": "1us" } }),
    )
}

/// A workload for a topology that came without traffic.
fn stand_in_traffic(notes: &mut Vec<String>) -> Value {
    notes.push("assumed a permutation of 1MB flows, since no traffic was given".into());
    json!({ "name": "permutation", "kind": "permutation", "hosts": "host*", "size": "1MB" })
}
