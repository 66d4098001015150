//! Hosts' files and SONiC's tables: all is accounted for, and an export applies or says it will not.

use serde_json::json;

use super::*;

const PROFILE: &str = "pg_lossless_100000_5m_profile";

/// Imports a text. Returns the sandbox, its `settings.json`, and what was printed, on one line.
#[track_caller]
fn imported(kind: &str, text: &str) -> (Sandbox, Value, String) {
    let sandbox = rack();
    sandbox.write("f", text);
    let said = import(&sandbox, kind, "f").expect(0, &[]).out;
    let settings = sandbox.json("in/settings.json");
    (sandbox, settings, Vec::from_iter(said.split_whitespace()).join(" "))
}

/// The numbers of the lines in one of the last import's lists.
fn listed(sandbox: &Sandbox, list: &str) -> Vec<u64> {
    let account = sandbox.json("in/import.json");
    let entries = account[list].as_array().unwrap().iter();
    let lines = entries.flat_map(|entry| entry["lines"].as_array().unwrap());
    let mut lines = Vec::from_iter(lines.map(|line| line.as_u64().unwrap()));
    lines.sort_unstable();
    lines
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(said.contains(part), "no `{part}` in {said}"));
}

/// Both orders of some lines.
fn both_orders(lines: &[&str]) -> [String; 2] {
    [lines.join("\n"), Vec::from_iter(lines.iter().rev().copied()).join("\n")]
}

fn merge(target: &mut Value, patch: &Value) {
    match patch {
        Value::Object(keys) => keys.iter().for_each(|(key, value)| merge(&mut target[key], value)),
        _ => *target = patch.clone(),
    }
}

/// The example's tables, with `patch` merged in.
fn sonic_with(patch: Value) -> String {
    let mut tables = serde_json::from_str::<Value>(SONIC).unwrap();
    merge(&mut tables, &patch);
    format!("{tables:#}")
}

/// Exports to `x/`. Returns each operation's verb and path, and the notes.
#[track_caller]
fn patch(sandbox: &Sandbox, flags: &str) -> (Vec<String>, String) {
    let notes = sandbox.rocelab(&format!("export sonic s.json --from f --out x {flags}"));
    let notes = notes.expect(0, &[]).err;
    let change = sandbox.json("x/change.json");
    let text = |each: &Value, key: &str| each[key].as_str().unwrap().to_owned();
    let operations = change.as_array().into_iter().flatten();
    (operations.map(|each| format!("{} {}", text(each, "op"), text(each, "path"))).collect(), notes)
}

#[test]
fn a_tos_byte_with_ce_or_like_a_dscp_is_explained() {
    let (_, settings, said) = imported("nic", &NIC.replace("=106", "=3"));
    assert_eq!(settings["traffic"]["dscp"], 0);
    assert_says(&said, &["3 is DSCP 0 with the ECN bits at CE", "neither a DSCP nor a priority"]);
    let (_, settings, said) = imported("nic", &NIC.replace("=106", "=107"));
    assert_eq!(settings["traffic"]["dscp"], 26);
    assert_says(&said, &["Warning: NCCL_IB_TC 107 is DSCP 26 with the ECN bits at CE", "give 106"]);
    assert!(!imported("nic", NIC).2.contains("Warning"));
}

#[test]
fn the_device_s_class_overrides_nccl_s_and_that_rdma_cm_s_in_any_order() {
    for class in [
        "Global tclass=162",
        "echo 162 | sudo tee /sys/class/infiniband/mlx5_0/tc/1/traffic_class",
        "sudo sh -c \"echo 0xa2 >/sys/class/infiniband/mlx5_0/tc/1/traffic_class\"",
        "# cat /sys/class/infiniband/mlx5_0/tc/1/traffic_class\n162",
    ] {
        for text in both_orders(&[class, "NCCL_IB_TC=106"]) {
            let (_, settings, said) = imported("nic", &text);
            assert_eq!(settings["traffic"]["dscp"], 162 / 4, "{text}");
            assert_says(&said, &["NCCL_IB_TC (106, DSCP 26) differ"]);
        }
    }
    for text in both_orders(&["cma_roce_tos -d mlx5_0 -t 162", "NCCL_IB_TC=106"]) {
        assert_eq!(imported("nic", &text).1["traffic"]["dscp"], 26);
    }
}

#[test]
fn running_values_override_the_firmware_s_in_any_order() {
    let lines = ["RPG_AI_RATE_P1 5 6 7", "/sys/class/net/e/ecn/roce_rp/rpg_ai_rate:50"];
    for text in both_orders(&lines) {
        assert_eq!(imported("nic", &text).1["nic"]["dcqcn"]["rpg_ai_rate"], 50);
    }
}

#[test]
fn ets_shares_without_a_map_are_weights_under_the_driver_s_own() {
    let tsa = "ets,ets,ets,ets,ets,ets,strict,ets";
    for text in [
        format!("mlnx_qos -i eth2 --tsa {tsa} --tcbw 20,0,0,80,0,0,0,0"),
        format!("mlnx_qos -i eth2 \\\n  --tsa={tsa} \\\n  --tcbw 20,0,0,80,0,0,0,0 # RoCE"),
        "dcb ets set dev eth2 tc-tsa all:ets 6:strict tc-bw 0:20 3:80".into(),
    ] {
        let (_, settings, said) = imported("nic", &text);
        assert_has(
            &settings["nic"]["queues"],
            json!({ "3.weight": 80, "1.weight": 20, "6.strict": true }),
        );
        assert_says(&said, &["priority 0 is in class 1"]);
    }
}

#[test]
fn of_several_interfaces_the_one_with_pfc_counts_in_any_order() {
    let management = "$ mlnx_qos -i eth0\nPriority trust state: pcp\nenabled 0 0 0 0 0 0 0 0";
    for text in both_orders(&[management, NIC]) {
        let (_, settings, said) = imported("nic", &text);
        assert_has(&settings["nic"], json!({ "trust": "dscp", "queues.3.pfc.enabled": true }));
        assert_says(&said, &["settings of eth0 are left out"]);
    }
}

#[test]
fn every_variable_of_nccl_is_set_or_listed_and_reaches_the_jobs() {
    let (sandbox, settings, _) = imported(
        "nic",
        "NCCL_IB_TC=106\nNCCL_CROSS_NIC=0\nNCCL_PXN_DISABLE=1\nNCCL_MIN_NCHANNELS=16\nNCCL_ALGO=Tree\nNCCL_BUFFSIZE=8388608\nNCCL_IB_FIFO_TC=192\n",
    );
    let keys = json!({ "dscp": 26, "clear_to_send_dscp": 48, "pxn": false, "channels": 16, "algorithm": "tree" });
    assert_eq!(settings["traffic"], keys);
    assert_eq!(listed(&sandbox, "understood"), [1, 3, 4, 5, 7]);
    assert_eq!(listed(&sandbox, "not_modelled"), [2, 6]);
    sandbox.write("s.json", r#"{ "include": "in/settings.json", "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 3 },
        "workloads": [{ "kind": "all_reduce", "hosts": "host[0-2]", "size": "1MB" },
        { "kind": "all_gather", "ranks": "host[0-2]", "size": "3MB", "channels": 2 },
        { "kind": "training", "ranks": "host[0-2]", "steps": [{ "kind": "all_reduce", "size": "1MB" }] },
        { "kind": "incast", "senders": "host[1-2]", "receiver": "host0", "size": "100KB" },
        { "name": "ddp", "kind": "model", "ranks": "host[0-2]", "config": "llama-8b" },
        { "name": "fsdp", "kind": "model", "ranks": "host[0-2]", "config": "llama-8b", "sharding": "full" }] }"#);
    let scenario = rocelab::Scenario::load(sandbox.path("s.json")).unwrap();
    let workloads = &serde_json::from_str::<Value>(&scenario.to_json()).unwrap()["workloads"];
    assert_has(&workloads[0], keys);
    assert_has(
        workloads,
        json!({ "1.channels": 2, "1.pxn": false, "2.steps.0.algorithm": "tree", "3.dscp": 26 }),
    );
    assert_has(workloads, json!({ "4.algorithm": "tree", "5.dscp": 26 }));
    assert!(workloads[5]["algorithm"].is_null());
    sandbox
        .rocelab("export nic s.json --from f --set all_reduce.clear_to_send_dscp=46")
        .expect(0, &["NCCL_IB_FIFO_TC=186"]);
}

#[test]
fn nccl_s_variables_are_read_from_its_log_and_from_launch_scripts() {
    for text in [
        "# Using devices\ng:1:2 [0] NCCL INFO NCCL_IB_QPS_PER_CONNECTION set by environment to 4.\ng:1:2 [0] NCCL INFO NET/IB: port 1 mtu 5\n#g:1:2 [0] NCCL INFO NCCL_IB_TC set by environment to 162.",
        "mpirun -x NCCL_IB_QPS_PER_CONNECTION=4 \\\n  -x NCCL_IB_TC=\"162\" all_reduce_perf",
        "srun --export=ALL,NCCL_IB_QPS_PER_CONNECTION=4,NCCL_IB_TC=162 train",
        "export NCCL_IB_TC=${NCCL_IB_TC:-162}; export NCCL_IB_QPS_PER_CONNECTION=4 # NCCL_IB_TC=0",
        "- name: NCCL_IB_TC\n  value: \"162\"\nNCCL_IB_QPS_PER_CONNECTION: 4",
        "os.environ[\"NCCL_IB_TC\"] = \"162\"\nENV NCCL_IB_QPS_PER_CONNECTION 4",
    ] {
        let expected =
            json!({ "version": 1, "nic": {}, "traffic": { "dscp": 40, "queue_pairs": 4 } });
        assert_eq!(imported("nic", text).1, expected, "{text}");
    }
}

#[test]
fn a_host_s_file_of_which_nothing_is_understood_is_refused() {
    let sandbox = rack();
    for (text, cause) in [
        ("NCCL_DEBUG=INFO", "no variable of NCCL"),
        ("$ mlnx_qos -i eth2\nPFC configuration:", "no setting of a NIC"),
        (
            "NCCL INFO NCCL_IB_TC set by environment to 1.\nNCCL INFO NCCL_IB_TC set by environment to 2.",
            "both 1 and 2",
        ),
    ] {
        sandbox.write("f", text);
        import(&sandbox, "nic", "f").expect(2, &[cause]);
    }
}

#[test]
fn what_only_a_shell_could_work_out_is_listed() {
    let text = "mlnx_qos -i $IF --trust dscp\nmlnx_qos -i $IF --pfc $PFC\nexport NCCL_IB_TC=$TOS\nethtool -A $IF rx on\nROCE_ADAPTIVE_ROUTING_EN True(1)";
    let (sandbox, settings, _) = imported("nic", text);
    assert_eq!(settings, json!({ "version": 1, "nic": { "trust": "dscp" } }));
    assert_eq!(listed(&sandbox, "not_modelled"), [2, 3, 4, 5]);
}

#[test]
fn a_script_s_constants_are_used_and_its_branches_are_not_guessed() {
    let (_, settings, _) = imported(
        "nic",
        "TOS=105\ncma_roce_tos -d $DEV -t ${TOS}\necho run mlnx_qos -i e --trust pcp",
    );
    assert_eq!(settings, json!({ "version": 1, "nic": {}, "traffic": { "dscp": 26 } }));
    let [on, off] = [1, 0].map(|flag| format!("mlnx_qos -i $IF --pfc 0,0,0,{flag},0,0,0,0"));
    let (sandbox, settings, said) = imported("nic", &format!("{off}\n{on}"));
    assert_has(&settings["nic"], json!({ "queues.3.pfc.enabled": true }));
    assert_says(&said, &["line 2 of f gives a setting another value"]);
    sandbox.write("f", format!("if [ $1 ]; then\n{on}\nelse\n{off}\nfi"));
    import(&sandbox, "nic", "f").expect(2, &["f:4", "has branches"]);
}

#[test]
fn firmware_that_may_not_run_dcqcn_is_warned_of_on_import_and_export() {
    let flags = "ROCE_CC_LEGACY_DCQCN False(0)\n* USER_PROGRAMMABLE_CC False(0) True(1) True(1)\n";
    let (sandbox, _, said) = imported("nic", &format!("{NIC}{flags}"));
    let parts = ["may not run DCQCN", "USER_PROGRAMMABLE_CC is True"];
    assert_says(&said, &parts);
    sandbox
        .rocelab("export nic s.json --from f --set nic.dcqcn.rpg_ai_rate=50 --out x")
        .expect(0, &parts);
    assert_says(&sandbox.read("x/change.sh"), &parts);
    assert!(!imported("nic", &flags.replacen("False(0)", "True(1)", 1)).2.contains("Warning"));
}

#[test]
fn sonic_s_shut_and_idle_ports_do_not_vote() {
    let port = |mtu: u32, status: &str| json!({ "mtu": mtu.to_string(), "admin_status": status });
    let shut = json!({ "PORT": { "Ethernet0": port(1500, "down"), "Ethernet4": { "mtu": "1500" }, "Ethernet8": port(9000, "up") } });
    let idle = json!({ "PORT": { "Ethernet0": port(1500, "up"), "Ethernet4": port(1500, "up"), "Ethernet8": port(9000, "up") },
        "VLAN_MEMBER": { "Vlan7|Ethernet8": {} } });
    for tables in [shut, idle] {
        assert_eq!(imported("sonic", &tables.to_string()).1["switch"]["mtu"], 9000);
    }
}

#[test]
fn sonic_s_other_tables_that_bear_on_qos_are_listed() {
    let (_, _, said) = imported(
        "sonic",
        &sonic_with(json!({
            "SWITCH_TRIMMING": { "GLOBAL": { "size": "128" } }, "POLICER": { "p": { "cir": "600" } },
            "SCHEDULER": { "scheduler.1": { "pir": "1000" } }, "PORT": { "Ethernet0": { "pfc_asym": "on" } },
            "ACL_RULE": { "T|R": { "DSCP": "26" } }, "PORTCHANNEL": { "PortChannel1": { "mtu": "1500" } },
            "SWITCH_HASH": { "GLOBAL": { "ecmp_hash_algorithm": "XOR" } }, "AR_PORT": { "Ethernet0": { "link_utilization_threshold": "70" } },
        })),
    );
    let parts = [
        "SWITCH_TRIMMING",
        "POLICER",
        "scheduler.1 pir",
        "pfc_asym",
        "ACL_RULE * DSCP",
        "PORTCHANNEL * mtu",
        "ecmp_hash_algorithm",
        "AR_PORT",
    ];
    assert_says(said.split_once("Not modelled").unwrap().1, &parts);
}

#[test]
fn sonic_s_load_balancing_goes_in_and_out() {
    let (sandbox, settings, _) = imported(
        "sonic",
        &sonic_with(json!({
            "SWITCH_HASH": { "GLOBAL": { "ecmp_hash": ["SRC_IP", "DST_IP", "INNER_L4_SRC_PORT"] } },
            "ARS_PROFILE": { "p": { "default_ars_object": "o" } },
            "ARS_OBJECT": { "o": { "assign_mode": "per_flowlet_quality", "flowlet_idle_time": "128" } },
        })),
    );
    assert_eq!(
        settings["routing"],
        json!({ "hash_queue_pair": false, "balancing": "flowlet", "flowlet_gap": "128us" })
    );
    assert_eq!(
        patch(&sandbox, "--set routing.flowlet_gap=64us").0,
        ["replace /ARS_OBJECT/o/flowlet_idle_time"]
    );
    let (operations, notes) = patch(&imported("sonic", SONIC).0, "--set routing.balancing=flowlet");
    assert!(operations.is_empty());
    assert_says(&notes, &["cannot express routing.balancing"]);
}

#[test]
fn a_change_to_one_lossless_queue_is_made_in_place_for_its_idle_twin_too() {
    let (sandbox, ..) = imported("sonic", SONIC);
    let flags = "--set incast.dscp=3 --set switch.queues.3.ecn.kmin=1MB --set switch.queues.3.pfc.alpha=0.5";
    let (operations, notes) = patch(&sandbox, flags);
    let expected = [
        "/WRED_PROFILE/AZURE_LOSSLESS/green_min_threshold".into(),
        format!("/BUFFER_PROFILE/{PROFILE}/dynamic_th"),
    ];
    assert_eq!(operations, expected.map(|path| format!("replace {path}")));
    assert_says(&notes, &["also changes `ecn` of priority 4", "also changes `pfc` of priority 4"]);
    assert!(!notes.contains("refuses") && !notes.contains("cannot express"), "{notes}");
    for copying in ["--exact", "--set incast.dscp=4"] {
        let (_, notes) = patch(&sandbox, &format!("{flags} {copying}"));
        let parts = [
            "refuses the whole change in releases 202311 to 202505",
            "add /WRED_PROFILE/AZURE_LOSSLESS_Q3",
            "--fragment",
        ];
        assert_says(&notes, &parts);
        assert_says(&sandbox.read("x/change.json"), &parts);
    }
}

#[test]
fn each_operation_that_a_release_refuses_is_named_with_what_applies() {
    let renamed = SONIC.replace(PROFILE, "lossless").replace("AZURE_LOSSLESS", "ROCE");
    let (sandbox, ..) = imported("sonic", &renamed);
    for (key, parts) in [
        (
            "queues.3.ecn.pmax=9%",
            [
                "202311 to 202411",
                "replace /WRED_PROFILE/ROCE/green_drop_probability",
                "`config ecn -profile ROCE -gdrop 9`",
            ],
        ),
        (
            "queues.3.pfc.alpha=0.5",
            [
                "202311 to 202505",
                "replace /BUFFER_PROFILE/lossless/dynamic_th",
                "`mmuconfig -p lossless -a -1`",
            ],
        ),
        (
            "buffer.shared_pool=7MB",
            ["from 202511", "replace /BUFFER_POOL/ingress_lossless_pool/size", "--fragment"],
        ),
        (
            "queues.3.pfc.xon_offset=4096 --set switch.queues.4.pfc.xon_offset=4096",
            [
                "202311 to 202505",
                "add /BUFFER_PROFILE/lossless_PG3",
                "change its xon_offset in place",
            ],
        ),
    ] {
        assert_says(&patch(&sandbox, &format!("--set switch.{key}")).1, &parts);
    }
}

#[test]
fn a_fragment_makes_the_same_change_as_the_patch() {
    let (sandbox, ..) = imported("sonic", SONIC);
    let (_, notes) = patch(&sandbox, "--set switch.queues.3.ecn.pmax=9% --exact --fragment");
    assert_says(&notes, &["cannot remove", "QUEUE|Ethernet0|3-4"]);
    assert!(sandbox.json("x/change.json")["BUFFER_PROFILE"].is_null());
    assert_has(
        &resolved(&sandbox, "sonic", "f x/change.json")["queues"],
        json!({ "3.ecn.pmax": "9%", "4.ecn.pmax": "5%" }),
    );
}

#[test]
fn the_watchdog_keeps_to_sonic_s_ranges_and_its_poll_interval() {
    let (sandbox, ..) = imported(
        "sonic",
        &sonic_with(json!({ "PFC_WD": { "GLOBAL": { "POLL_INTERVAL": "300" } } })),
    );
    let (_, notes) = patch(
        &sandbox,
        "--set switch.watchdog.detection=10s --set switch.watchdog.restoration=100ms",
    );
    assert_says(
        &notes,
        &["detection time is written as 5000 ms", "restoration time is written as 300 ms"],
    );
    import(&sandbox, "sonic", "f x/change.json").expect(0, &[]);
    assert_has(
        &sandbox.json("in/settings.json")["switch"]["watchdog"],
        json!({ "detection": "5000ms", "restoration": "300ms" }),
    );
}

#[test]
fn an_applied_patch_is_understood_and_may_touch_other_tables() {
    let (sandbox, ..) = imported("sonic", SONIC);
    let before = listed(&sandbox, "not_modelled");
    patch(&sandbox, "--set switch.queues.3.pfc.alpha=0.5 --exact");
    sandbox.write("p", r#"[{ "op": "remove", "path": "/NTP_SERVER/a" }, { "op": "replace", "path": "/PFC_WD/Ethernet0/detection_time", "value": 400 }]"#);
    import(&sandbox, "sonic", "f x/change.json p").expect(0, &[]);
    assert_eq!(listed(&sandbox, "not_modelled"), before);
    assert_says(&sandbox.json("in/import.json")["understood"].to_string(), &["change.json"]);
    sandbox.write("p", r#"[{ "op": "remove", "path": "/QUEUE/Ethernet1|0" }]"#);
    import(&sandbox, "sonic", "f p").expect(2, &["does not fit"]);
}

#[test]
fn a_second_lookup_table_overrides_the_first_and_a_bad_threshold_is_explained() {
    let sandbox = rack();
    sandbox.write("f", sonic_with(json!({ "BUFFER_PG": null })));
    sandbox.write("a.ini", "100000 5m 1248 2288 165568 -2\n");
    sandbox.write("b.ini", "100000 5m 1248 2288 170000 -2\n");
    import(&sandbox, "sonic", "f a.ini b.ini").expect(0, &[]);
    assert_eq!(
        sandbox.json("in/settings.json")["switch"]["queues"]["3"]["pfc"]["headroom"],
        170_000
    );
    sandbox.write("f", SONIC.replace("\"-3\"", "\"12\""));
    import(&sandbox, "sonic", "f").expect(2, &["alpha is 2^n", "from -8 to 7"]);
}
