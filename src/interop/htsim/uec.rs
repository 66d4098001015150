//! The devices of uet-htsim: NSCC with spraying, and switches that trim and share no buffer.

use serde_json::{Value, json};

use crate::fabric::{Fabric, wire};
use crate::scenario::{Error, Scenario, Source, path};

/// The bytes of a packet's headers, and of a whole ACK or trimmed packet.
const HEADER_BYTES: u64 = 64;
/// A buffer that no queue here can exhaust.
const AMPLE_BUFFER: &str = "2000MB";

/// The topology that uet-htsim builds when it is given none: a full fat tree of three tiers, if one
/// has this many hosts.
pub(super) fn fat_tree(hosts: u64) -> Option<Source> {
    let half = (1..=64).find(|half| 2 * half * half * half == hosts)?;
    let tier = |number, down| {
        let links = "Downlink_speed_Gbps 100\nDownlink_Latency_ns 1000";
        format!("Tier {number}\n{links}\nRadix_Down {down}\nRadix_Up {half}\n")
    };
    let tiers = [tier(0, half), tier(1, half), tier(2, 2 * half)].concat();
    let text = format!("Nodes {hosts}\nTiers 3\nPodsize {}\n{tiers}", half * half);
    Some(Source { name: "uet-htsim's default topology".into(), text })
}

/// Gives `scenario`, which has no workloads yet, those devices. A packet is `mtu` bytes in all.
pub(super) fn add_devices(
    scenario: &mut Value,
    mtu: u64,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let no_pfc = json!({ "enabled": false });
    let devices = json!({
        "nic": {
            "congestion_control": "nscc",
            "latency": "0s",
            "mtu": 16_000,
            "path_mtu": mtu - HEADER_BYTES,
            "wire": { "data_overhead": HEADER_BYTES, "ack": HEADER_BYTES, "reth": 0, "padding": false },
            "queues": { "3": { "pfc": no_pfc } },
        },
        "switch": {
            "mtu": 16_000,
            "buffer": { "size": AMPLE_BUFFER, "cell": 1, "cell_overhead": wire::GAP },
            "queues": { "3": { "pfc": no_pfc, "trim": { "enabled": true } } },
        },
    });
    path::merge(scenario, &devices)?;
    // A topology file gives each tier's latency as an override.
    if scenario.get("overrides").is_none() {
        scenario["switch"]["latency"] = "0s".into();
    }
    let mut trial = scenario.clone();
    trial["workloads"] = json!([{ "kind": "permutation", "hosts": "host*", "size": 1 }]);
    let fabric = Fabric::resolve(&Scenario::from_value("the topology", &trial)?.document)?;
    let round_trip = fabric.longest_round_trip(mtu + HEADER_BYTES);
    let packets = fabric.cable(0, 0).rate.bytes_in(round_trip).div_ceil(mtu).max(2);
    let ecn = json!({ "kmin": packets.div_ceil(5) * mtu, "kmax": (4 * packets).div_ceil(5) * mtu });
    // There the packet that is being sent still counts as queued.
    let queues = json!({
        "3": { "ecn": ecn, "egress": { "limit": (packets - 1) * mtu } },
        "6": { "egress": { "limit": 2 * packets * mtu } },
    });
    notes.push(format!(
        "assumed uet-htsim's defaults: NSCC, mixed spraying over 64 entropy values, trimming, and packets of {mtu} bytes. The longest round trip is {round_trip}, so a queue holds {packets} packets"
    ));
    path::merge(&mut scenario["switch"]["queues"], &queues)
}
