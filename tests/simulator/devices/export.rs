//! What is exported reads back as it was meant.

use super::*;

const ECN: &str =
    "switch.queues.3.ecn.kmin=256000 switch.queues.3.ecn.kmax=1024000 switch.queues.3.ecn.pmax=7%";
/// Junos counts in hundredths of a queue's limit: 3 and 20 of a ninth of half of 119,179,848 bytes.
const LEVELS: &str =
    "switch.queues.3.ecn.kmin=198633 switch.queues.3.ecn.kmax=1324221 switch.queues.3.ecn.pmax=7%";
const KNOBS: &str = "nic.dcqcn.rpg_ai_rate=77 nic.dcqcn.rpg_time_reset=55 nic.mtu=9000 nic.queues.4.pfc.enabled=true";

fn changes(kind: &str) -> &'static str {
    match kind {
        "junos" => LEVELS,
        "nic" => KNOBS,
        _ => ECN,
    }
}

fn flags(changes: &str) -> String {
    changes.split(' ').map(|change| format!(" --set {change}")).collect()
}

fn ending(kind: &str) -> &'static str {
    match kind {
        "sonic" => "json",
        "nic" | "nvue" => "sh",
        "junos" => "set",
        _ => "cfg",
    }
}

/// The priority of each DSCP, however the map is spelled.
fn dscps(settings: &Value) -> [u64; 64] {
    let mut all = std::array::from_fn(|dscp| dscp as u64 / 8);
    for (list, priority) in settings["dscp_map"].as_object().unwrap() {
        for range in list.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            all[low.parse().unwrap()..=high.parse::<usize>().unwrap()]
                .fill(priority.as_u64().unwrap());
        }
    }
    all
}

#[test]
fn export_and_then_import_gives_the_same_settings_for_each_vendor() {
    for (kind, text) in SWITCHES.into_iter().chain([("nic", NIC)]) {
        let sandbox = rack();
        sandbox.write("f", text);
        import(&sandbox, kind, "f").expect(0, &[]);
        let wanted = whole(
            &set(&rocelab::Scenario::load(sandbox.path("s.json")).unwrap(), changes(kind)),
            kind,
        );
        sandbox
            .rocelab(&format!("export {kind} s.json {} --out x", flags(changes(kind))))
            .expect(0, &[]);
        let found = resolved(&sandbox, kind, &format!("x/config.{}", ending(kind)));
        for key in ["mtu", "trust", "watchdog", "buffer", "dcqcn"] {
            assert_eq!(found[key], wanted[key], "{kind} {key}");
        }
        assert_eq!(found["queues"]["3"], wanted["queues"]["3"], "{kind}");
        assert_eq!(dscps(&found), dscps(&wanted), "{kind}");
    }
}

#[test]
fn a_change_is_only_what_differs_and_its_rollback_undoes_it() {
    let host = format!("{NIC}2: ens1: <UP> mtu 4400\nrpg_ai_rate=9\nrpg_time_reset=99\n");
    for (kind, text) in SWITCHES.into_iter().chain([("nic", host.as_str())]) {
        let sandbox = rack();
        let ending = ending(kind);
        sandbox.write("f", text);
        let before = resolved(&sandbox, kind, "f");
        assert_eq!(
            sandbox.rocelab(&format!("export {kind} s.json --from f")).expect(0, &["Nothing"]).out,
            ""
        );
        let wanted = whole(
            &set(&rocelab::Scenario::load(sandbox.path("s.json")).unwrap(), changes(kind)),
            kind,
        );
        let exact = if kind == "sonic" { "--exact" } else { "" };
        sandbox
            .rocelab(&format!(
                "export {kind} s.json {} --from f {exact} --out x",
                flags(changes(kind))
            ))
            .expect(0, &[]);
        assert!(!sandbox.read(&format!("x/change.{ending}")).contains("dscp"), "{kind}");
        assert_eq!(resolved(&sandbox, kind, &format!("f x/change.{ending}")), wanted, "{kind}");
        assert_eq!(
            resolved(&sandbox, kind, &format!("f x/change.{ending} x/rollback.{ending}")),
            before,
            "{kind}"
        );
    }
}

#[test]
fn what_a_platform_rounds_or_lacks_is_said() {
    let sandbox = Sandbox::with(&incast("1MB"));
    let rounded = sandbox
        .rocelab("export sonic s.json --set switch.queues.3.pfc.alpha=0.3")
        .expect(0, &["cannot express queues.3.pfc.alpha = 0.3", "will have 0.25"]);
    assert!(rounded.out.contains("\"dynamic_th\": \"-2\""), "{}", rounded.out);
    sandbox
        .rocelab("export eos s.json --set switch.queues.3.pfc.headroom=90KB")
        .expect(0, &["eos cannot express queues.3.pfc.headroom"]);
    sandbox.rocelab("export junos s.json").expect(2, &["depends on the chip"]);
}

#[test]
fn a_queue_without_a_wred_profile_gets_a_whole_one() {
    let sandbox = rack();
    let mut database = serde_json::from_str::<Value>(SONIC).unwrap();
    database
        .as_object_mut()
        .unwrap()
        .retain(|table, _| !["QUEUE", "WRED_PROFILE"].contains(&table.as_str()));
    sandbox.write("f", database.to_string());
    import(&sandbox, "sonic", "f").expect(0, &[]);
    sandbox
        .rocelab(&format!(
            "export sonic s.json {} --set switch.queues.3.ecn.enabled=true --from f --out x",
            flags(ECN)
        ))
        .expect(0, &[]);
    assert_eq!(
        resolved(&sandbox, "sonic", "f x/change.json")["queues"]["3"]["ecn"]["kmin"],
        "250KiB"
    );
}

#[test]
fn a_rollback_removes_what_its_change_made_and_guesses_nothing() {
    for ((kind, text), removal) in [
        (SWITCHES[2], "no policy-map type qos ROCELAB_QOS\n"),
        (SWITCHES[5], "delete class-of-service classifiers dscp rocelab\n"),
    ] {
        let sandbox = rack();
        let ending = ending(kind);
        sandbox.write("f", text);
        let before = resolved(&sandbox, kind, "f");
        sandbox.rocelab(&format!("export {kind} s.json --set switch.dscp_map.34=3 --set switch.queues.0.weight=9 --from f --out x")).expect(0, &[]);
        assert!(sandbox.read(&format!("x/rollback.{ending}")).contains(removal), "{kind}");
        assert_eq!(dscps(&resolved(&sandbox, kind, &format!("f x/change.{ending}")))[34], 3);
        assert_eq!(
            resolved(&sandbox, kind, &format!("f x/change.{ending} x/rollback.{ending}")),
            before,
            "{kind}"
        );
    }
    let sandbox = rack();
    sandbox.write("f", NIC);
    import(&sandbox, "nic", "f").expect(0, &[]);
    sandbox
        .rocelab("export nic s.json --set nic.mtu=9000 --from f --out x")
        .expect(0, &["only comments"]);
    assert!(sandbox.read("x/rollback.sh").lines().all(|line| line.starts_with('#')));
}

#[test]
fn a_threshold_that_all_lossless_queues_share_is_written_once() {
    for (kind, text) in [SWITCHES[1], SWITCHES[3], SWITCHES[5]] {
        let sandbox = rack();
        sandbox.write("f", text);
        import(&sandbox, kind, "f").expect(0, &[]);
        sandbox.rocelab(&format!("export {kind} s.json --set switch.queues.3.pfc.alpha=0.25 --set switch.queues.5.pfc.enabled=true --set switch.dscp_map.40=5 --from f --out x")).expect(0, &["cannot express queues.5.pfc.alpha"]);
        assert_eq!(
            resolved(&sandbox, kind, &format!("f x/change.{}", ending(kind)))["queues"]["3"]["pfc"]
                ["alpha"],
            "0.25",
            "{kind}"
        );
    }
}
