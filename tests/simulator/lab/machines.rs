//! What the agents find on their machines: other NICs, bonds and VLANs, and NUMA nodes.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::double::Double;
use crate::support::*;

const ONCE: &str = "replay --repeats 1 --warm-up 0 --json";

fn places<'a>(result: &'a Value, code: &str) -> Vec<&'a str> {
    let findings = result["findings"].as_array().unwrap().iter();
    findings
        .filter(|each| each["code"] == code)
        .map(|each| each["where"].as_str().unwrap())
        .collect()
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn the_ports_under_a_vlan_on_a_bond_are_summed() {
    let double = Double::new(&lone("1MB"));
    for (upper, lower) in [("bond0.7", "bond0"), ("bond0", "double0"), ("bond0", "spare")] {
        double.0.write(&format!("net/{upper}/mtu"), "9000");
        symlink(format!("../{lower}"), double.0.path(&format!("net/{upper}/lower_{lower}")))
            .unwrap();
    }
    double.0.write("sys/mlx5_0/ports/1/gid_attrs/ndevs/3", "bond0.7");
    // Each reading finds 2 more pauses on one member, and 30 more on the other.
    double.script(
        "ethtool",
        r#"echo >>$2; n=$(wc -l <$2); case $2 in double0) step=2;; spare) step=30;; *) exit 94;; esac
        echo "rx_priority_3_xoff.nic: $((step * n))"; echo "rx_crc_errors.nic: $n""#,
    );
    let result = double.run(ONCE).expect(0, &[]).json();
    assert_eq!(result["totals"]["pause_frames"], 32);
    assert_eq!(
        result["measured"]["points"][0]["repeats"][0]["not_modelled"],
        json!(["rx_crc_errors.nic +2"])
    );
    let silent = places(&result, "no_priority_counters");
    assert!(silent.len() == 1 && silent[0].starts_with("host1"), "{silent:?}");
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn broadcom_s_counters_are_read_after_their_refresh() {
    let double = Double::new(&lone("1MB"));
    // As in bnxt_en, the figures change once a second, so a reading too soon would find no rise.
    double.script("ethtool", r#"echo "pfc_pri3_rx_transitions: $(date +%s)""#);
    let result = double.run(ONCE).expect(0, &[]).json();
    assert!(at(&result, "/totals/pause_frames") >= 2.0, "one or more for each NIC");
    assert!(places(&result, "no_priority_counters").is_empty());
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn enable_bits_do_not_prove_dcqcn() {
    let double = Double::new(&lone("1MB"));
    double.run(ONCE).expect(0, &["mlxconfig -d mlx5_0 query ROCE_CC_LEGACY_DCQCN"]);
    double.lab(&json!({ "congestion_control": "dcqcn" }));
    assert!(places(&double.run(ONCE).json(), "dcqcn_unconfirmed").is_empty());
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn an_agent_that_may_run_away_from_its_nics_is_named() {
    let text = r#"{ "topology": { "leaves": 2, "rails": 2, "spines": 1, "hosts_per_leaf": 3 }, "workloads": [{ "kind": "all_to_all", "ranks": "host*", "size": "60KB" }] }"#;
    let double = Double::new(&text.parse().unwrap());
    let devices =
        ["mlx5_[0-1]", "mlx5_[2-3]", "mlx5_[3-4]"].map(|device| json!({ "device": device }));
    double.lab(
        &json!({ "hosts": { "host0": devices[0], "host1": devices[1], "host2": devices[2] } }),
    );
    // Node 0 has every processor of this machine, and node 1 has none.
    for (device, node) in [0, 0, 1, 1, 0].into_iter().enumerate() {
        double.0.write(&format!("sys/mlx5_{device}/device/numa_node"), format!("{node}\n"));
        double
            .0
            .write(&format!("sys/mlx5_{device}/device/local_cpulist"), ["0-9999", "10000"][node]);
    }
    let result = double.run(ONCE).expect(0, &["numactl -N 1", "NUMA nodes 0 and 1"]).json();
    assert_eq!(places(&result, "numa_placement"), ["host1", "host2"]);
    assert_eq!(result["measured"]["points"][0]["devices"][2]["numa_node"], 1);
}
