//! `ticket`: the files, their order, the counters and the rollback.

use super::*;

const CLOS: &str = r#"{ "include": "in/settings.json", "switch": { "dscp_map": { "26": 3 } },
    "topology": { "leaves": 2, "spines": 1, "hosts_per_leaf": 3 },
    "workloads": [{ "name": "incast", "kind": "incast", "senders": "host[1-4]", "receiver": "host0", "size": "300KB" }] }"#;

/// Writes `before.json` and `after.json`, which is `scenario` with `changes`.
fn write_pair(sandbox: &Sandbox, scenario: &rocelab::Scenario, changes: &str) {
    sandbox.write("before.json", scenario.to_json());
    sandbox.write("after.json", set(scenario, changes).to_json());
}

fn ticket(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.rocelab(&format!("ticket before.json after.json --out t --threads 1 {flags}"))
}

/// Each step's devices, with a star after a canary.
fn steps(ticket: &Value) -> Vec<String> {
    let step = |step: &Value| {
        let groups = step["devices"].as_object().unwrap().values();
        let names = groups.flat_map(|names| names.as_array().unwrap());
        let names = Vec::from_iter(names.map(|name| name.as_str().unwrap())).join(",");
        names + if step["canary"] == true { "*" } else { "" }
    };
    ticket["rollout"]["steps"].as_array().unwrap().iter().map(step).collect()
}

#[test]
fn each_tier_gets_a_file_that_makes_its_change_and_one_that_undoes_it() {
    for (kind, text) in SWITCHES {
        let sandbox = rack();
        sandbox.write("f", text);
        sandbox.write("clos.json", CLOS);
        let before = resolved(&sandbox, kind, "f");
        let clos = rocelab::Scenario::load(sandbox.path("clos.json")).unwrap();
        let changes = "switch.queues.3.ecn.pmax=13% spine*:switch.queues.3.ecn.pmax=9% nic.dcqcn.rpg_ai_rate=77";
        write_pair(&sandbox, &clos, changes);
        let found = ticket(&sandbox, "--from f --seeds 2 --json").json();
        let groups = found["groups"].as_array().unwrap();
        let devices = Vec::from_iter(groups.iter().map(|g| g["devices"].as_array().unwrap().len()));
        assert_eq!(devices, [2, 1, 6], "{kind}");
        assert_eq!(sandbox.read("t/tier1/devices.txt"), "leaf0\nleaf1\n");
        for (group, pmax) in groups.iter().zip(["13%", "9%"]) {
            let [change, rollback] =
                ["change", "rollback"].map(|k| group[k]["file"].as_str().unwrap());
            let changed = resolved(&sandbox, kind, &format!("f t/{change}"));
            assert_eq!(changed["queues"]["3"]["ecn"]["pmax"], pmax, "{kind}");
            assert_eq!(resolved(&sandbox, kind, &format!("f t/{change} t/{rollback}")), before);
        }
        assert!(sandbox.read("t/nics/change.sh").contains("echo 77 >"));
        assert!(sandbox.read("t/nics/rollback.sh").contains("echo 5 >"));
        // The SONiC leaf has DSCP 26 on another priority, which the starting scenario overrides.
        let page = sandbox.read("t/ticket.md");
        assert_eq!(page.contains("`dscp_map.26` is priority 1"), kind == "sonic", "{kind}");
    }
}

#[test]
fn the_order_avoids_a_state_that_drops() {
    // Four senders at 20 Gb/s need no PFC on a link of 100 Gb/s, and at line rate they do.
    let lossless = set(&incast("1MB"), "switch.queues.3.egress.limit=null nic.timeout=1ms");
    let changes = "switch.queues.3.pfc.enabled=false switch.queues.3.egress.limit=100KB nic.dcqcn.rpg_max_rate=20000 incast.fan_in=4";
    let sandbox = Sandbox::new();
    write_pair(&sandbox, &set(&lossless, "incast.fan_in=4"), changes);
    let forward = ticket(&sandbox, "--dialect sonic --seeds 2 --json").json();
    let orders = &forward["rollout"]["orders"];
    assert_eq!(orders[0]["tiers"], serde_json::json!([0, 1]));
    assert!(
        at(&orders[0], "/worst/drops_per_second") == 0.0 && orders[1]["worst"]["harmful"] == true
    );
    let forward = steps(&forward);
    assert!(forward[0].ends_with('*') && forward[2] == "leaf0", "{forward:?}");
    let back = "ticket after.json before.json --out back --dialect sonic --seeds 2 --json";
    assert_eq!(steps(&sandbox.rocelab(back).json())[0], "leaf0");
}

#[test]
fn the_counters_are_those_of_a_run_over_its_time() {
    let sandbox = Sandbox::new();
    let unmarked =
        set(&incast("1MB"), "switch.queues.3.ecn.enabled=false switch.queues.3.pfc.xoff=100KB");
    write_pair(&sandbox, &unmarked, "switch.queues.3.ecn.enabled=true");
    let found = ticket(&sandbox, "--dialect sonic --seeds 1 --json").json();
    let reading = |counter: &str| {
        let mut readings = found["counters"]["readings"].as_array().unwrap().iter();
        readings.find(|each| each["counter"] == counter && each["place"] == "fabric").unwrap()
    };
    assert_eq!(at(reading("ecn_marks"), "/per_second/0/high"), 0.0);
    for (side, file, counter) in [(0, "before", "pfc_frames"), (1, "after", "cnps")] {
        let totals = &sandbox.rocelab(&format!("run {file}.json --json")).json()["totals"];
        let per_second = totals[counter].as_f64().unwrap() / at(totals, "/duration_us") * 1e6;
        assert!(per_second > 0.0);
        assert_near(at(reading(counter), &format!("/per_second/{side}/mean")), per_second, 1e-4);
    }
    let page = sandbox.read("t/ticket.md");
    assert!(page.contains("`show pfc counters`") && page.contains("No configuration was given"));
}

#[test]
fn a_calibration_gives_its_held_out_effect_unless_it_has_nothing_to_deploy() {
    let held = set(&incast("500KB"), "incast.fan_in=2 nic.dcqcn.rpg_max_rate=10000");
    let sandbox = Sandbox::with(&held);
    let calibrate = |flags: &str| {
        sandbox.rocelab(&format!("calibrate s.json --budget 40 --seeds 1 --held-out 2 {flags}"))
    };
    calibrate("--vary nic.dcqcn.rpg_max_rate=10000,40000 --constraint totals.tail_us>95 --out c")
        .expect(0, &[]);
    let found = sandbox.rocelab("ticket c --out t --json").json();
    // Four times the rate takes a quarter of the time.
    assert_eq!(found["effect"]["held_out"], true);
    assert_near(at(&found, "/effect/change/mean"), -0.75, 0.05);
    assert!(sandbox.read("t/nics/rollback.sh").contains("echo 10000 >"));

    let mut doubted = sandbox.json("c/calibration.json");
    let key = "nic.dcqcn.cnp_scope";
    doubted["robust"] = false.into();
    doubted["fidelity"] = serde_json::json!({ "confirmation": 0.05 });
    doubted["doubts"] = serde_json::json!([{ "key": key, "values": ["qp", "port"], "matters": true, "reason": "" }]);
    doubted["worlds"] =
        serde_json::json!([{ "world": { key: "port" }, "status": "no_gain", "holds": false }]);
    sandbox.write("c/calibration.json", doubted.to_string());
    sandbox.rocelab("ticket c --out t").expect(0, &["fast runs"]);
    let page = sandbox.read("t/ticket.md");
    let first = page.lines().nth(2).unwrap();
    assert!(first.contains("advice depends") && first.contains("cnp_scope=port"), "{first}");

    let edited = sandbox.read("c/calibrated.json").replace("40000", "5000");
    sandbox.write("c/calibrated.json", edited);
    sandbox.rocelab("ticket c --out t").expect(1, &["Do not deploy", "has been edited", "worse"]);
    sandbox.rocelab("ticket c --out c").expect(2, &["holds a calibration"]);
    calibrate("--vary nic.retries=3,7 --constraint totals.tail_us<1 --out failed").expect(1, &[]);
    sandbox.rocelab("ticket failed --out none").expect(2, &["recommends nothing"]);
    calibrate("--vary nic.retries=3,7 --constraint totals.tail_us>400 --out same").expect(0, &[]);
    sandbox.rocelab("ticket same --out none").expect(2, &["nothing to change"]);
    sandbox.rocelab("ticket s.json s.json --out none").expect(2, &["nothing to change"]);
    sandbox.rocelab("ticket s.json --out none").expect(2, &["not a calibration's folder"]);
    assert!(!sandbox.path("none").exists());
}

#[test]
fn what_no_device_can_take_is_said_first_or_refused() {
    let sandbox = Sandbox::new();
    write_pair(&sandbox, &incast("100KB"), "switch.queues.3.pfc.alpha=0.3 switch.latency=2us");
    ticket(&sandbox, "").expect(2, &["--dialect", "leaf0 must change"]);
    ticket(&sandbox, "--dialect nxos").expect(2, &["nxos cannot express"]);
    ticket(&sandbox, "--dialect eos").expect(1, &["Do not deploy", "0.25", "switch.latency"]);
    write_pair(&sandbox, &incast("100KB"), "topology.hosts_per_leaf=30");
    ticket(&sandbox, "--dialect eos").expect(2, &["different nodes or links"]);
}

#[test]
fn each_switch_may_have_its_own_configuration_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let config = |name: &str| {
        EOS.lines()
            .map(|line| {
                if line.starts_with("hostname") {
                    format!("hostname {name}\n")
                } else {
                    format!("{line}\n")
                }
            })
            .collect::<String>()
    };
    for (index, name) in ["a/../../x", "b"].into_iter().enumerate() {
        sandbox.write(&format!("configs/{index}.cfg"), config(name));
    }
    import(&sandbox, "eos", "configs").expect(0, &[]);
    sandbox.write("s.json", r#"{ "include": "in/settings.json",
        "topology": { "hosts": "h[0-2]", "switches": "a/../../x,b", "links": [{ "from": "h[0-1]", "to": "a/../../x" }, { "from": "h2", "to": "b" }, { "from": "b", "to": "a/../../x" }] },
        "workloads": [{ "name": "<b>`x`|[y](z)", "kind": "all_reduce", "ranks": "h*", "size": "100KB" }] }"#);
    let scenario = rocelab::Scenario::load(sandbox.path("s.json")).unwrap();
    write_pair(
        &sandbox,
        &set(&scenario, "nic.mtu=1500"),
        "a/../../x,b:switch.queues.3.ecn.pmax=13%",
    );
    ticket(&sandbox, "--from configs --seeds 2").expect(0, &[]);
    assert_eq!(sandbox.read("t/tier1/devices.txt"), "a/../../x\nb\n");
    assert!(sandbox.read("t/ticket.md").contains("iteration of `<b>?x??[y](z)`"));
    std::fs::remove_file(sandbox.path("configs/1.cfg")).unwrap();
    ticket(&sandbox, "--from configs").expect(2, &["b must change"]);
}

#[cfg(unix)]
#[test]
fn a_persistent_script_sets_the_firmware_a_unit_and_nccls_file() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    let changes =
        "nic.dcqcn.rpg_ai_rate=77 nic.dcqcn.min_time_between_cnps=0 nic.mtu=2200 nic.retries=5";
    write_pair(&sandbox, &incast("100KB"), changes);
    ticket(&sandbox, "--seeds 1");
    for tool in ["bin/mlxconfig", "bin/systemctl"] {
        sandbox.write(tool, "#!/bin/sh\necho \"$@\" >> \"$DESTDIR/calls\"\n");
        std::fs::set_permissions(sandbox.path(tool), PermissionsExt::from_mode(0o755)).unwrap();
    }
    sandbox.write("etc/nccl.conf", "NCCL_IB_RETRY_CNT=7\nNCCL_DEBUG=WARN");
    let run = |script: &str| {
        let path = format!("{}:/usr/bin:/bin", sandbox.path("bin").display());
        let mut shell = std::process::Command::new("sh");
        shell.arg(sandbox.path(script)).env("PATH", path).env("DESTDIR", sandbox.path(""));
        assert!(shell.envs([("IF", "eth9"), ("DEV", "0000:3b:00.1")]).status().unwrap().success());
    };
    run("t/nics/persistent-change.sh");
    let calls = "-y -d 0000:3b:00.1 set RPG_AI_RATE_P2=77 MIN_TIME_BETWEEN_CNPS_P2=0\nenable rocelab-nic@eth9.service\n";
    assert_eq!(sandbox.read("calls"), calls);
    assert_eq!(sandbox.read("etc/nccl.conf"), "NCCL_DEBUG=WARN\nNCCL_IB_RETRY_CNT=5\n");
    assert!(sandbox.read("etc/systemd/system/rocelab-nic@.service").contains("/etc/rocelab/%i.sh"));
    run("t/nics/persistent-rollback.sh");
    assert!(sandbox.read("calls").contains("RPG_AI_RATE_P2=5 MIN_TIME_BETWEEN_CNPS_P2=4"));
    let mtu = |bytes| format!("ip link set dev \"$IF\" mtu {bytes}\n");
    assert_eq!(sandbox.read("etc/rocelab/eth9.sh"), mtu(2200) + &mtu(4200));
    sandbox.rocelab("export nic after.json --persistent").expect(0, &["RPG_AI_RATE_P$PORT=77"]);
    sandbox.rocelab("export eos after.json --persistent").expect(2, &["only for NICs"]);
}
