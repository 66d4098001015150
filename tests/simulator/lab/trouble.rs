//! Each trouble ends a replay with its cause, leaves no agent, and keeps the finished repeats.

use serde_json::json;

use super::double::{Double, signal};
use crate::support::*;

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn the_preflight_says_what_is_wrong_and_how_to_mend_it() {
    let double = Double::new(&lone("1MB"));
    for (entry, said) in [
        (
            json!({ "device": "mlx5_0", "gid_index": 2 }),
            ["GID 2 of mlx5_0 is RoCEv1", "3 (192.0.2.0)"],
        ),
        (json!({ "device": "mlx5_0", "gid_index": 7 }), ["mlx5_0 has no GID 7", "3 (192.0.2.0)"]),
        (
            json!({ "device": "mlx5_0", "address": "10.0.0.0/8" }),
            ["no RoCEv2 GID for 10.0.0.0/8", "192.0.2.0"],
        ),
        (json!({ "device": "mlx5_9" }), ["no device mlx5_9", "use one of mlx5_0"]),
        (json!({ "device": "mlx5_0:2" }), ["port 2", "ibv_devinfo"]),
    ] {
        double.lab(&json!({ "hosts": { "host0": entry, "host1": { "device": "mlx5_1" } } }));
        double.run("replay").expect(2, &["host0 (localhost)", said[0], said[1]]);
    }
    double.lab(&json!({}));
    for (flag, said) in
        [("mtu_1024", ["path MTU of 1024", "mtu 4200"]), ("down", ["is down", "ip link set"])]
    {
        double.0.write(flag, "1");
        double.run("replay").expect(2, &said);
    }
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn a_killed_or_frozen_agent_and_ctrl_c_keep_the_finished_repeats() {
    for (name, of_agent, said) in [
        ("KILL", true, "died (signal: 9"),
        ("STOP", true, "has been silent for 5 s"),
        ("INT", false, "Interrupted"),
        ("TERM", false, "Interrupted"),
    ] {
        let double = Double::new(&incast("1MB"));
        double.lab(&json!({ "patience": "5s" }));
        let replay = double.under_way();
        double
            .0
            .rocelab("replay s.json --lab lab.json --out lab")
            .expect(2, &["another replay is running"]);
        signal(name, if of_agent { double.agents()[2].clone() } else { replay.id().to_string() });
        double.finish(replay).expect(1, &[said, "finished repeat", "CUT SHORT"]);
        let kept = double.0.json("lab/result.json");
        let repeats = kept["measured"]["points"][0]["repeats"].as_array().unwrap();
        assert_eq!(
            (&kept["status"], &kept["totals"]["payload_bytes"]),
            (&json!("interrupted"), &json!(4_000_000))
        );

        double.0.rocelab("compare s.json lab --tolerance 1e9%").expect(0, &["cut_short"]);
        double.run("replay --verify --repeats 1 --out lab").expect(2, &["measured otherwise"]);
        let resumed = double
            .run(&format!("replay --repeats {} --out lab --json", repeats.len() + 1))
            .expect(0, &["Resuming"])
            .json();
        assert_eq!(
            resumed["measured"]["points"][0]["repeats"].as_array().unwrap().split_last().unwrap().1,
            repeats
        );
    }
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn agents_end_by_themselves_when_the_coordinator_is_killed() {
    let double = Double::new(&incast("1MB"));
    let replay = double.under_way();
    signal("KILL", replay.id());
    assert_eq!(double.finish(replay).code, None);
    assert_eq!(double.0.read("leaks").matches("closed with 0\n").count(), 5);
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn a_fabric_that_hangs_or_corrupts_is_reported() {
    let double = Double::new(&set(&lone("1MB"), "nic.timeout=1ms"));
    double.0.write("corrupt", "1");
    double
        .run("replay --verify")
        .expect(1, &["queue pair 0, from host0 to host1, delivered a wrong byte"]);
    double.0.write("dead", "1");
    double.lab(&json!({ "patience": "5s" }));
    double.run("replay").expect(1, &["nothing has moved for 5 s"]);
}
