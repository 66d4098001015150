//! The scenario of an imported trace, which comes without a fabric.

use serde_json::{Value, json};

use crate::scenario::VERSION;
use crate::units::Rate;

/// Half the ports of a 64-port switch, which face down so that it is not oversubscribed.
const PORTS_DOWN: u64 = 32;
const USUAL_GPUS_PER_HOST: u64 = 8;

/// A scenario that runs the trace in `file` on a rail fabric, and a note that describes the fabric.
pub(crate) fn around(
    file: &str,
    ranks: u64,
    gpus_per_host: Option<u64>,
    rate: Rate,
) -> (Value, String) {
    // A job that fits one server would send nothing over the fabric.
    let fills_servers = ranks > USUAL_GPUS_PER_HOST && ranks.is_multiple_of(USUAL_GPUS_PER_HOST);
    let gpus = gpus_per_host.unwrap_or(if fills_servers { USUAL_GPUS_PER_HOST } else { 1 });
    let gpus = gpus.min(ranks);
    let hosts = ranks.div_ceil(gpus);
    let whole_hosts = format!("host[0-{}]", ranks / gpus - 1);
    let selector = match ranks % gpus {
        0 => whole_hosts,
        rest => format!("{whole_hosts},host{}:[0-{}]", hosts - 1, rest - 1),
    };
    let scenario = json!({
        "version": VERSION,
        "topology": topology(hosts, gpus, rate),
        "workloads": [{ "name": "job", "kind": "trace", "file": file, "ranks": selector }],
    });
    let servers = match (hosts, gpus) {
        (1, _) => "one server, so that nothing crosses the fabric".into(),
        (_, 1) => format!("{hosts} servers of one GPU"),
        _ => format!("{hosts} servers of {gpus} GPUs"),
    };
    let note = format!(
        "assumed a fabric with no oversubscription and a {rate} NIC for each GPU, and {servers}; \
         --rate and --gpus-per-host change it"
    );
    (scenario, note)
}

fn topology(hosts: u64, rails: u64, rate: Rate) -> Value {
    let hosts_per_leaf = hosts.min(PORTS_DOWN);
    let leaf_groups = hosts.div_ceil(hosts_per_leaf);
    let fits_two_tiers = leaf_groups == 1 || leaf_groups * rails <= 2 * PORTS_DOWN;
    let groups_per_pod = if fits_two_tiers { leaf_groups } else { (PORTS_DOWN / rails).max(1) };
    let leaves = groups_per_pod * rails;
    let mut topology = json!({
        "kind": "leaf_spine",
        "rails": rails,
        "leaves": leaves,
        "spines": if leaves == 1 && fits_two_tiers { 0 } else { hosts_per_leaf },
        "hosts_per_leaf": hosts_per_leaf,
        "host_link": { "rate": rate },
    });
    if !fits_two_tiers {
        topology["pods"] = leaf_groups.div_ceil(groups_per_pod).into();
        topology["cores"] = (hosts_per_leaf * leaves).into();
    }
    topology
}
