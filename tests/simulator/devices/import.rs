//! Each vendor's values, and what an import says of itself.

use serde_json::json;

use super::*;

fn imported(kind: &str, text: &str) -> Value {
    let sandbox = rack();
    sandbox.write("f", text);
    import(&sandbox, kind, "f").expect(0, &[]);
    sandbox.json("in/settings.json")
}

#[test]
fn sonic_s_xoff_is_headroom_and_its_threshold_a_power_of_two() {
    assert_has(
        &imported("sonic", SONIC)["switch"],
        json!({
            "mtu": 9100, "dscp_map.3": 3, "dscp_map.48": 6, "watchdog.detection": "400ms", "watchdog.restoration": "600ms",
            "buffer.shared_pool": 12_000_000 - 4_000_000, "buffer.headroom_pool": 4_000_000,
            "queues.4.pfc": { "enabled": true, "headroom": 160_000, "xon": 4608, "xon_offset": 9216, "alpha": 1.0 / 8.0 },
            "queues.3.ecn": { "enabled": true, "kmin": 6 << 20, "kmax": 8 << 20, "pmax": "5%" },
            "queues.3.weight": 15, "queues.2.pfc.enabled": false,
        }),
    );
    let bracketed = SONIC
        .replace(
            "\"profile\": \"pg_lossless_100000_5m_profile\"",
            "\"profile\": \"[BUFFER_PROFILE|pg_lossless_100000_5m_profile]\"",
        )
        .replace(
            "\"wred_profile\": \"AZURE_LOSSLESS\"",
            "\"wred_profile\": \"[WRED_PROFILE|AZURE_LOSSLESS]\"",
        );
    assert_ne!(bracketed, SONIC);
    assert_eq!(imported("sonic", &bracketed), imported("sonic", SONIC));
}

#[test]
fn sonic_derives_a_missing_profile_from_the_table_or_the_formula() {
    let sandbox = rack();
    let mut database = serde_json::from_str::<Value>(SONIC).unwrap();
    database.as_object_mut().unwrap().remove("BUFFER_PG");
    sandbox.write("f", database.to_string());
    sandbox.write("t.ini", "# speed cable size xon xoff threshold\n100000 40m 1 2 3 1\n100000 5m 1248 2288 165568 -2\n");
    import(&sandbox, "sonic", "f t.ini").expect(0, &[]);
    assert_has(
        &sandbox.json("in/settings.json")["switch"]["queues"]["3"],
        json!({ "pfc.headroom": 165_568, "pfc.xon": 2288, "pfc.alpha": 0.25, "ingress.reserved": 1248 }),
    );

    database["DEVICE_METADATA"]["localhost"]["buffer_model"] = "dynamic".into();
    database["ASIC_TABLE"] = json!({ "SPECTRUM": { "cell_size": "144" } });
    // An MTU, 5 m each way at 100G, the MAC's delay and 394 quanta, all in 64-byte frames that count three times over.
    let delay: f64 = 9100.0 + 2.0 * 5.0 * 100e9 / 1.98e8 / 8.0 + 819.2 + 394.0 * 64.0;
    let xoff = ((1024.0 + 3.0 * delay) / 1024.0).ceil() as u64 * 1024;
    assert_has(
        &imported("sonic", &database.to_string())["switch"],
        json!({ "queues.3.pfc.headroom": xoff, "queues.3.pfc.xon": 19 * 1024 }),
    );
}

#[test]
fn the_other_switches_values_are_read_in_their_own_units() {
    let ecn = |kmin: u64, kmax: u64, pmax: &str| json!({ "enabled": true, "kmin": kmin, "kmax": kmax, "pmax": pmax });
    // Tomahawk 4 has 469,212 cells of 254 bytes in two slices, and an alpha of 1/8 gives a queue 1/9.
    let share = |percent: u64| ((469_212 * 254 / 2 + 4) / 9 * percent + 50) / 100;
    let nvue = json!({ "mtu": 9000, "queues.3.ecn": ecn(200_000, 900_000, "30%"), "dscp_map.24-31": 3, "queues.6.strict": true });
    let expected = [
        json!({ "mtu": 9000, "queues.3.ecn": ecn(500 * 254, 2_000_000, "20%"), "queues.3.weight": 80, "queues.4.strict": true, "watchdog.detection": "400ms" }),
        json!({ "mtu": 9216, "queues.3.ecn": ecn(150 * 1024, 3000 * 1024, "7%"), "dscp_map.24-26": 3, "queues.7.strict": true }),
        nvue.clone(),
        nvue,
        json!({ "mtu": 9216 - 14, "queues.3.ecn": ecn(share(10), share(50), "40%"), "dscp_map.26": 3 }),
    ];
    for ((kind, text), expected) in SWITCHES[1..].iter().zip(expected) {
        let found = imported(kind, text);
        assert_has(&found["switch"], expected);
        assert_has(
            &found["switch"],
            json!({ "trust": "dscp", "queues.3.pfc.enabled": true, "queues.4.pfc.enabled": false }),
        );
        assert_eq!(imported(kind, &text.replace('\n', "\r\n")), found);
    }
}

#[test]
fn what_is_not_modelled_is_listed_with_its_line_and_no_secret_is_copied() {
    for (kind, text) in SWITCHES.iter().filter(|(_, text)| text.contains("not-a-real-secret")) {
        let sandbox = rack();
        sandbox.write("f", text);
        let said =
            import(&sandbox, kind, "f").expect(0, &["Understood", "Assumed", "Not modelled"]).out;
        assert!(
            ![said, sandbox.read("in/import.json"), sandbox.read("in/settings.json")]
                .concat()
                .contains("not-a-real")
        );
        let line = 1 + text
            .lines()
            .position(|line| line.contains("shap") || line.contains("red_min"))
            .unwrap();
        assert!(
            sandbox.json("in/import.json")["not_modelled"]
                .as_array()
                .unwrap()
                .iter()
                .any(|entry| entry["lines"] == json!([line])),
            "{kind}"
        );
    }
}

#[test]
fn a_unit_that_depends_on_the_chip_is_refused_by_name_without_a_profile() {
    for ((kind, text), unit) in [(SWITCHES[1], "segments"), (SWITCHES[5], "percent")] {
        let sandbox = rack();
        sandbox.write("f", text);
        sandbox.rocelab(&format!("import {kind} f --out in")).expect(2, &[unit, "--profile"]);
        assert!(!sandbox.path("in").exists());
    }
}

#[test]
fn a_host_s_tos_byte_is_four_times_its_dscp() {
    assert_has(
        &imported("nic", NIC),
        json!({ "traffic.dscp": 26, "nic.trust": "dscp", "nic.queues.3.pfc.enabled": true, "nic.queues.4.pfc.enabled": false }),
    );
    assert_has(
        &imported("nic", "export NCCL_IB_TC=26 NCCL_IB_TIMEOUT=14"),
        json!({ "traffic.dscp": 6, "nic.timeout": format!("{}ns", 4096 << 14) }),
    );
    let dcb = "prio-pfc 0:off 1:off 2:off 3:off 4:on 5:off 6:off 7:off\ndscp-prio 26:4\n/sys/class/net/e/ecn/roce_rp/rpg_ai_rate:7\n  RPG_TIME_RESET_P1  300  55  55";
    assert_has(
        &imported("nic", dcb)["nic"],
        json!({ "queues.4.pfc.enabled": true, "queues.3.pfc.enabled": false, "dcqcn.rpg_ai_rate": 7, "dcqcn.rpg_time_reset": 55 }),
    );
}

#[test]
fn a_folder_of_devices_is_audited_across_vendors_by_node_and_port() {
    let sandbox = Sandbox::new();
    sandbox.write("eos/a.cfg", EOS);
    sandbox.write(
        "nxos/b.cfg",
        NXOS.replace("24-26", "24-25") + "interface Ethernet1/2\n  mtu 9216\n",
    );
    sandbox.write("links.csv", LINKS);
    for command in
        ["eos eos --profile tomahawk4 --out a", "nxos nxos --out b", "wiring links.csv --out w"]
    {
        sandbox.rocelab(&format!("import {command}")).expect(0, &[]);
    }
    sandbox.write("s.json", r#"{ "include": ["a/settings.json", "b/settings.json"], "topology": "w/topology.json",
        "workloads": [{ "kind": "incast", "senders": "gpu[1-2]", "receiver": "gpu3", "size": "1MB" }] }"#);
    sandbox.rocelab("check s.json").expect(
        1,
        &[
            "mtu_mismatch at leaf1:0 (Ethernet3/1, to gpu1)",
            "priority_mismatch at leaf2:1 (Ethernet1/1, to leaf1)",
        ],
    );
    // The scenario's own overrides come after, and keep their own numbers in errors.
    assert!(
        !sandbox.rocelab("check s.json --set leaf1:switch.mtu=9000").out.contains("mtu_mismatch")
    );
    sandbox.rocelab("check s.json --set leaf9:switch.mtu=9000").expect(2, &["overrides[0].on"]);
    sandbox.write("links.csv", LINKS.replace("leaf2", "leaf7"));
    sandbox.rocelab("import wiring links.csv --out w --force").expect(0, &[]);
    sandbox.rocelab("check s.json").expect(2, &["no node `leaf2`", "b/settings.json"]);
}

#[test]
fn calibration_reaches_settings_that_came_as_overrides() {
    let sandbox = Sandbox::new();
    sandbox.write("config_db.json", SONIC);
    sandbox.write(
        "s.json",
        include_str!("../../../examples/devices/fabric.json")
            .replace(", \"host/settings.json\"", ""),
    );
    sandbox.rocelab("import sonic config_db.json --on leaf0 --out leaf").expect(0, &[]);
    sandbox
        .rocelab("calibrate s.json --set leaf0:switch.dscp_map.26=3 --budget 60 --out tuned")
        .expect(0, &["constraints now hold", "6MiB"]);
    sandbox
        .rocelab("export sonic tuned --from config_db.json")
        .expect(0, &["/DSCP_TO_TC_MAP/AZURE/26", "_PROFILE/"]);
}

#[test]
fn what_is_turned_off_again_is_off() {
    let port = "   mtu 9000\n   service-profile ROCE\n";
    let eos = EOS
        .replace(
            port,
            &format!(
                "{port}   no priority-flow-control\n   uc-tx-queue 3\n      no random-detect ecn\n"
            ),
        )
        .replace("Ethernet3/1", "Management1");
    assert_has(
        &imported("eos", &eos)["switch"],
        json!({ "queues.3.pfc.enabled": false, "queues.3.ecn.enabled": false }),
    );
    assert_has(
        &imported("nvue", "nv set qos roce enable off\nnv set qos roce mode lossless")["switch"],
        json!({ "queues.3.pfc.enabled": false }),
    );
}

#[test]
fn a_host_s_shell_history_gives_its_own_interface_and_no_password() {
    let links = "1: lo: <LOOPBACK> mtu 65536\n2: ens1: <UP> mtu 9000 qdisc mq\n3: docker0: <UP> mtu 1500\n4: ib0: <UP> mtu 65520\n";
    let history = "export ROCE_PW=hush1\nsshpass -p hush2 ssh gpu1 mlnx_qos -i ens1 --trust dscp\nipmitool -P hush3 sdr | grep cable\n/sys/class/infiniband/mlx5_0/tc/1/traffic_class:Global tclass=106\nUCX_IB_TRAFFIC_CLASS=106\n";
    let sandbox = rack();
    sandbox.write("f", format!("{links}{history}"));
    let said = import(&sandbox, "nic", "f").expect(0, &["9: UCX_IB_TRAFFIC_CLASS"]).out;
    assert!(!(said + &sandbox.read("in/import.json")).contains("hush"));
    assert_has(&sandbox.json("in/settings.json"), json!({ "nic.mtu": 9000, "traffic.dscp": 26 }));
    sandbox.write("f", links);
    import(&sandbox, "nic", "f").expect(2, &["ens1 and docker0 have different MTUs"]);
}

#[test]
fn a_line_cut_short_after_no_changes_nothing() {
    assert_eq!(imported("eos", &format!("{EOS}no")), imported("eos", EOS));
}
