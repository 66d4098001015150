//! Replays that go well.

use rocelab::Scenario;
use serde_json::json;

use super::double::Double;
use crate::support::*;

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn a_replay_delivers_the_scenarios_bytes_and_releases_everything() {
    let workloads = r#"
        { "kind": "incast", "senders": "host[1-4]", "receiver": "host0", "size": "600KB", "bursts": 2, "period": "30ms" },
        { "kind": "all_reduce", "ranks": "host[0-3]", "size": "1MB", "iterations": 2, "dscp": 24 },
        { "kind": "permutation", "hosts": "host*", "size": 100, "messages": 3000, "operation": "send" },
        { "kind": "probe", "senders": "host1", "receivers": "host2", "period": "1ms", "duration": "10ms", "operation": "read" }"#;
    let double = Double::new(&star(5, workloads));
    let result = double.run("replay --verify --repeats 3 --out lab --json").expect(0, &[]).json();
    assert_eq!(result, double.0.json("lab/result.json"));
    for (name, flows, bytes) in [
        ("incast", 8, 8 * 600_000),
        ("all_reduce", 48, 2 * 6 * 1_000_000),
        ("permutation", 5, 5 * 300_000),
        ("probe", 10, 640),
    ] {
        let own = &result["workloads"][name];
        assert_eq!([&own["flows_completed"], &own["payload_bytes"]], [flows, bytes], "{name}");
    }
    assert!(at(&result, "/workloads/incast/completion_us") > 30_000.0);
    // The double has a counter of CNPs, and none of marks.
    assert_eq!(
        [&result["totals"]["cnps"], &result["totals"]["ecn_marks"], &result["totals"]["drops"]],
        [&json!(0), &json!(null), &json!(null)]
    );
    let point = &result["measured"]["points"][0];
    assert!(
        point["repeats"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|repeat| at(repeat, "/skew_us") > 0.0)
            .count()
            == 3
    );
    let device = &point["devices"][4];
    assert_eq!(
        [
            &device["firmware"],
            &device["address"],
            &device["congestion_control"],
            &device["knobs"]["rpg_ai_rate"]
        ],
        ["1.2.3", "192.0.2.4", "dcqcn", "77"]
    );
    assert_eq!(double.0.read("leaks").matches("closed with 0\n").count(), 5);

    // DSCP 26 and 24 with ECT(0), on the RoCEv2 GID of the IPv4 address. The ring has eight ends,
    // which are connected for the preflight, the warm-up and each repeat.
    let paths = double.0.read("paths");
    assert!(paths.lines().all(|line| line.contains(" gid=3 ")
        && ["class=106 ", "class=98 "].iter().any(|class| line.starts_with(class))));
    assert_eq!(
        paths
            .lines()
            .filter(|line| line.starts_with("class=98 ")
                && line.ends_with("mtu=4096")
                && !line.contains("label=0 "))
            .count(),
        5 * 8
    );
    assert_eq!(
        (
            double.0.table("lab/flows.csv").len(),
            double.0.table("lab/repeats/1-3/iterations.csv").len()
        ),
        (71, 2)
    );
    double
        .0
        .rocelab("compare s.json lab")
        .expect(1, &["knobs_differ", "rpg_ai_rate is 77 and not 5", "distance of FCTs"]);
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn servers_use_a_device_for_each_rail_and_a_stop_cuts_a_run_short() {
    let text = r#"{ "topology": { "leaves": 2, "rails": 2, "spines": 1, "hosts_per_leaf": 2 }, "workloads": [{ "kind": "all_to_all", "ranks": "host*", "size": "4MB" }] }"#;
    let double = Double::new(&text.parse::<Scenario>().unwrap());
    double.lab(&json!({ "hosts": { "host[0-1]": { "device": "mlx5_[0-3]" } } }));
    let totals = &double.run("replay --verify --json").expect(0, &[]).json()["totals"];
    assert_eq!([&totals["payload_bytes"], &totals["local_bytes"]], [12_000_000, 4_000_000]);
    double.0.write("gbps", "0.01");
    double.run("replay --set stop=20ms --repeats 2").expect(1, &["UNFINISHED"]);
    double.0.write("s.json", set(&lone("1GB"), "stop=300ms").to_json());
    double.0.write("gbps", "1");
    let own =
        &double.run("replay --repeats 1 --warm-up 0 --json --out lab").json()["workloads"]["flows"];
    assert!((0.01..=1.0).contains(&at(own, "/goodput_gbps")) && own["fct_us"].is_null(), "{own}");
    double.0.rocelab("compare s.json lab").expect(1, &["only the simulation finished"]);
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn counters_are_read_around_each_repeat_and_show_a_wrong_priority() {
    let double = Double::new(&lone("1MB"));
    // Each reading finds a megabyte more on priority 0, and host0's finds two more pauses.
    double.script(
        "ethtool",
        r#"echo >>$2; n=$(wc -l <$2); echo "NIC statistics:
        tx_prio0_bytes: $((n * 1030000))
        tx_prio3_bytes: 5"; [ $2 = double1 ] || echo "rx_prio3_pause_transition: $((2 * n))""#,
    );
    double.0.write("sys/mlx5_1/ports/1/rate", "25 Gb/sec (1X EDR)");
    let result = double
        .run("replay --json")
        .expect(0, &["1 MB was meant for priority 3", "runs at 25 Gb/s"])
        .json();
    let places = Vec::from_iter(
        result["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|each| each["code"] == "wrong_priority")
            .map(|each| &each["where"]),
    );
    assert_eq!(
        (places, &result["totals"]["pause_frames"]),
        (vec![&json!("localhost/mlx5_0/1")], &json!(2))
    );
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn a_lab_that_is_not_what_the_model_describes_is_named() {
    let double = Double::new(&lone("1MB"));
    double.lab(&json!({ "hosts": { "host[0-1]": { "device": "mlx5_0", "prefix": ["sh", "-c", "printf Welcome; exec \"$0\" \"$1\""] } }, "collect": "true" }));
    double.0.write("sys/mlx5_0/device/net/double0/ecn/roce_rp/enable/0", "1");
    double.0.write("sys/mlx5_0/device/net/double0/ecn/roce_rp/enable/3", "0");
    double.run("replay --json --allow-commands").expect(
        0,
        &["one port stands for both", r#""congestion_control": "off""#, "nothing_collected"],
    );
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn the_reads_of_inference_are_replayed() {
    let workload = r#"{ "kind": "inference", "config": "llama-8b", "tensor": 2, "prompt": 4,
        "prefill": "host[0-1]", "decode": "host[2-3]", "requests_per_second": 500, "duration": "20ms" }"#;
    let double = Double::new(&star(5, workload));
    let result = double.run("replay --verify --repeats 1 --json").expect(0, &[]).json();
    let [requests, bytes] =
        ["incasts", "payload_bytes"].map(|key| at(&result, &format!("/workloads/inference/{key}")));
    // A token has a key and a value in 32 layers, of 8 heads of 128 elements of 2 bytes.
    assert_eq!(bytes, requests * f64::from(4 * 2 * 32 * 8 * 128 * 2));
    assert!(at(&result, "/workloads/inference/incast_us/max") > 0.0);
}
