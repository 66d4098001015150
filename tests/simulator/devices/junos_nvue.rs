//! Junos and NVUE as they are really configured, and what every export says of itself.

use serde_json::json;

use super::*;

const JUNOS: &str = include_str!("files/junos-idle-ports.conf");
const ADAPTIVE: &str = "nv set qos roce mode lossless
nv set router adaptive-routing enable on
nv set interface swp1-64 router adaptive-routing enable on
nv set interface swp1-64 link mtu 9216
";
const FLOWLETS: &str = "forwarding-options { enhanced-hash-key { ecmp-dlb {
    flowlet { inactivity-interval 128; flowset-table-size 2048; }
    ether-type { ipv4; } } } }
";
const TOMAHAWK5: u64 = 173_268_640;
const SPECTRUM4: u64 = 160 << 20;

/// A rack into which `text` was imported as the file `f`.
#[track_caller]
fn rack_with(kind: &str, text: &str, flags: &str) -> Sandbox {
    let sandbox = rack();
    sandbox.write("f", text);
    reimport(&sandbox, kind, &format!("f {flags}"));
    sandbox
}

#[track_caller]
fn reimport(sandbox: &Sandbox, kind: &str, arguments: &str) -> Value {
    let chip = match kind {
        "junos" => "--profile tomahawk5",
        "nvue" => "--profile spectrum4",
        _ => "",
    };
    sandbox.rocelab(&format!("import {kind} {arguments} {chip} --out in --force")).expect(0, &[]);
    sandbox.json("in/settings.json")
}

#[track_caller]
fn settings(kind: &str, text: &str) -> Value {
    rack_with(kind, text, "").json("in/settings.json")
}

fn listed(sandbox: &Sandbox, list: &str) -> String {
    sandbox.json("in/import.json")[list].to_string()
}

/// The lines of an exported file that are not comments.
fn commands(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with(['#', '!'])).collect()
}

/// `set` commands that give a port an address, and then `lines`.
fn port(number: u32, lines: &[&str]) -> String {
    let address = ["unit 0 family inet address 192.0.2.1/31"];
    address
        .iter()
        .chain(lines)
        .map(|line| format!("set interfaces et-0/0/{number} {line}\n"))
        .collect()
}

#[track_caller]
fn assert_mtu(text: &str, media_mtu: u64) {
    assert_eq!(settings("junos", text)["switch"]["mtu"], media_mtu - 14, "{text}");
}

#[test]
fn ports_that_are_idle_disabled_or_broken_out_do_not_vote() {
    assert_mtu(JUNOS, 9216);
    let used = port(0, &["mtu 9216"]);
    assert_mtu(&format!("{used}{}{}", port(1, &["disable"]), port(2, &["disable"])), 9216);
    let parents = "set interfaces et-0/0/1 speed 400g\nset interfaces et-0/0/2 speed 400g\n";
    let children = "set interfaces et-0/0/1:0 mtu 9000\nset interfaces et-0/0/2:0 disable\n";
    assert_mtu(&format!("{parents}{children}"), 9000);
    assert_mtu(&format!("{used}set interfaces et-0/0/0:0 disable\n"), 9216);
    let bundled = "set interfaces et-0/0/1 gigether-options 802.3ad ae0
        set interfaces ae0 mtu 9100
        set interfaces ae0 unit 0 family ethernet-switching vlan members v10
        set interfaces et-0/0/2 unit 0 family inet
        set interfaces et-0/0/3 unit 0 family inet";
    assert_mtu(bundled, 9100);
    let nvue = "nv set interface swp1-3 link state down\nnv set interface swp4-6 link breakout 2x
        nv set interface swp4s0 link mtu 4200";
    assert_eq!(settings("nvue", nvue)["switch"]["mtu"], 4200);
    let sandbox = rack_with("junos", JUNOS, "");
    assert!(!sandbox.read("in/import.json").contains("192.0.2"));
    sandbox.rocelab("export junos s.json --from f").expect(0, &["Nothing"]);
}

#[test]
fn groups_apply_where_they_are_named_and_in_their_order() {
    let groups = "set groups a interfaces <et-*> mtu 9000\nset groups b interfaces <*> mtu 4000\n";
    let with = |lines: &str| format!("{groups}{}{lines}", port(0, &[]));
    assert_mtu(&with(""), 1514);
    assert_mtu(&with("set apply-groups [ a b ]"), 9000);
    assert_mtu(&with("set apply-groups [ b a ]"), 4000);
    assert_mtu(&with("set apply-groups a\nset interfaces et-0/0/0 apply-groups b"), 4000);
    assert_mtu(&with("set apply-groups a\nset interfaces et-0/0/0 mtu 2000"), 2000);
    assert_mtu(&with("set apply-groups a\nset interfaces et-0/0/0 apply-groups-except a"), 1514);
    assert_mtu(&with("set interfaces et-0/0/9 apply-groups a"), 1514);
    assert_mtu(&with("set protocols apply-groups a"), 1514);
    assert_mtu(&with("set apply-groups a\ndeactivate groups a"), 1514);
    assert_mtu(&with("set apply-groups a\ndeactivate apply-groups a"), 1514);
    let class = |class| {
        format!("set groups c interfaces \"<et-0/0/{class}>\" mtu 3000\nset apply-groups c")
    };
    assert_mtu(&with(&class("[0-3]")), 3000);
    assert_mtu(&with(&class("[1-3]")), 1514);
    assert!(listed(&rack_with("junos", &with(""), ""), "not_modelled").contains("groups a"));
}

#[test]
fn ranges_and_any_number_of_wildcards_reach_their_ports() {
    for members in [
        "member-range et-0/0/0 to et-0/0/7",
        "member \"et-0/0/[2-11]\"",
        "member et-0/0/[7]",
        "member et-0/0/*",
    ] {
        let range = "set interfaces interface-range gpus";
        assert_mtu(&format!("{range} {members}\n{range} mtu 9100\n{}", port(7, &[])), 9100);
    }
    let others = (1..=70).map(|slot| format!("xe-{slot}/* {{ scheduler-map out; }}\n"));
    let many = JUNOS.replace("        et-* {", &format!("{}et-* {{", String::from_iter(others)));
    assert_eq!(settings("junos", &many), settings("junos", JUNOS));
}

#[test]
fn what_is_deactivated_is_off_and_listed() {
    let ecn =
        |text: &str| settings("junos", text)["switch"]["queues"]["3"]["ecn"]["enabled"].take();
    let off = format!("{JUNOS}deactivate class-of-service schedulers bulk\n");
    assert_eq!(ecn(JUNOS), true);
    assert_eq!(ecn(&off), false);
    assert_eq!(ecn(&format!("{off}activate class-of-service schedulers bulk\n")), true);
    assert_eq!(ecn(&JUNOS.replace("bulk {", "inactive: bulk {")), false);
    assert_eq!(ecn(&format!("{JUNOS}deactivate class-of-service\n")), false);
    assert!(
        listed(&rack_with("junos", &off, ""), "not_modelled")
            .contains("inactive: class-of-service")
    );
    // A level stays inactive whatever is set under it later.
    assert_mtu(&format!("deactivate interfaces et-0/0/0 mtu\n{}", port(0, &["mtu 9216"])), 1514);
}

#[test]
fn a_pasted_session_reads_as_the_clean_file_does() {
    let clean = settings("junos", JUNOS);
    let wrapped =
        JUNOS.replace("protocol any drop-profile", "protocol any\n---(more 80%)---\ndrop-profile");
    assert_eq!(settings("junos", &wrapped), clean);
    let typed = JUNOS.replace("explicit-congestion-notification;", "")
        + "[edit class-of-service]\nme@leaf# set schedulers bulk explicit-congestion-notification\n";
    assert_eq!(settings("junos", &typed), clean);
    assert_eq!(settings("junos", &JUNOS.replace("[ 20 60 ]", "[ 60 20 ]")), clean);
    let wildcard = format!("{JUNOS}wildcard range set interfaces et-0/0/[0-1] mtu 4000");
    assert!(listed(&rack_with("junos", &wildcard, ""), "not_modelled").contains("wildcard range"));
    let line =
        "nv set qos congestion-control default-global traffic-class 3,4,5 min-threshold 200000";
    let clean = settings("nvue", &format!("{ADAPTIVE}{line}"));
    assert_eq!(clean["switch"]["queues"]["3"]["ecn"]["kmin"], 200_000);
    for line in [
        format!("{}\n{}", &line[..80], &line[80..]),
        line.replace(" min", "\n  min"),
        line.replace("nv set", "Nv set"),
        format!("cumulus@leaf:~$ history\n  12  {line}"),
        line.replace(" min", " \\\n  min"),
        format!("{line}  # from the tuning guide\nnv config apply\napplied"),
    ] {
        assert_eq!(settings("nvue", &format!("{ADAPTIVE}{line}")), clean, "{line}");
    }
}

#[test]
fn a_fill_level_is_a_share_of_the_queue_s_limit_or_of_the_given_base() {
    let thresholds = |sandbox: &Sandbox| {
        let ecn = &sandbox.json("in/settings.json")["switch"]["queues"]["3"]["ecn"];
        ["kmin", "kmax"].map(|key| ecn[key].as_u64().unwrap())
    };
    let partitioned = format!(
        "{JUNOS}class-of-service {{ shared-buffer {{ ingress {{ buffer-partition lossless {{ percent 66; dynamic-threshold 10; }} }} }} }}"
    );
    // One of two slices has half of the partition, and an alpha of 8 lets a queue take 8/9 of that.
    let limit = (TOMAHAWK5 * 66 / 100 / 2 * 8 + 4) / 9;
    let sandbox = rack_with("junos", &partitioned, "");
    assert_eq!(thresholds(&sandbox), [20, 60].map(|level| (limit * level + 50) / 100));
    assert!(listed(&sandbox, "assumed").contains(&format!("{limit} bytes")));
    assert_eq!(thresholds(&rack_with("junos", JUNOS, "--fill-base 5MB")), [1_000_000, 3_000_000]);
    sandbox.write("plain", JUNOS);
    sandbox.rocelab("import junos plain --fill-base 5MB --out other").expect(0, &["--fill-base"]);
    sandbox.rocelab("import junos plain --fill-base 0 --out bad").expect(2, &["--fill-base"]);
}

#[test]
fn a_junos_export_keeps_to_the_levels_and_thresholds_that_junos_has() {
    let sandbox = rack_with("junos", JUNOS, "--fill-base 5MB");
    let export = |changes: &[&str]| {
        let flags =
            String::from_iter(changes.iter().map(|each| format!(" --set switch.queues.{each}")));
        sandbox.rocelab(&format!("export junos s.json --from f --fill-base 5MB{flags}"))
    };
    export(&["3.ecn.kmin=20KB"]).expect(2, &["kmin", "fill level 0", "50000 bytes", "--fill-base"]);
    let text = export(&["3.ecn.kmin=150KB", "3.ecn.kmax=5MB"]).expect(0, &["5000000 bytes"]).out;
    assert!(text.contains("fill-level 3\n") && text.contains("fill-level 99\n"), "{text}");
    assert_eq!(export(&["3.egress.alpha=2"]).expect(0, &["queues.3.egress.alpha"]).out, "");
    assert!(
        export(&["0.egress.alpha=2"]).expect(0, &[]).out.contains("buffer-dynamic-threshold 8")
    );
}

#[test]
fn nvue_s_modes_are_known_by_name_and_size_the_pool() {
    let switch =
        |lines: &str| settings("nvue", &format!("nv set qos roce mode {lines}"))["switch"].take();
    assert_has(
        &switch("lossless"),
        json!({ "buffer.shared_pool": SPECTRUM4 / 2, "queues.3.pfc.enabled": true }),
    );
    assert_has(
        &switch("lossless-single-ipool"),
        json!({ "buffer.shared_pool": SPECTRUM4, "queues.3.pfc.enabled": true }),
    );
    let pools = "lossless\nnv set qos traffic-pool default-lossy memory-percent 40\nnv set qos traffic-pool roce-lossless memory-percent 60";
    assert_has(&switch(pools), json!({ "buffer.shared_pool": SPECTRUM4 * 60 / 100 }));
    assert_has(
        &switch("lossy-multi-tc"),
        json!({
            "queues.3.pfc.enabled": false, "queues.0.ecn.enabled": false, "dscp_map.5-6": 3, "dscp_map.11-40": 4, "queues.2.weight": 18,
            "queues.1.ecn": { "enabled": true, "kmin": 163 << 10, "kmax": 234 << 10, "pmax": "5%" },
        }),
    );
    let sandbox = rack_with("nvue", "nv set qos roce mode lossy-multi-tc", "");
    assert!(listed(&sandbox, "assumed").contains("trimming is not modelled"));
    sandbox.write("f", "nv set qos roce mode bogus");
    import(&sandbox, "nvue", "f").expect(2, &["f:1", "`bogus`", "lossless-single-ipool"]);
}

#[test]
fn nvue_s_pools_and_weights_are_exported_within_a_hundred_percent() {
    let sandbox = rack_with("nvue", ADAPTIVE, "");
    let export = |change: &str| {
        sandbox
            .rocelab(&format!("export nvue s.json --from f --set switch.{change}"))
            .expect(0, &[])
            .out
    };
    assert_eq!(
        commands(&export("buffer.shared_pool=120MiB")),
        ["default-lossy memory-percent 25", "roce-lossless memory-percent 75"]
            .map(|rest| format!("nv set qos traffic-pool {rest}"))
    );
    // 150 beside class 0's 50 is three quarters.
    assert_eq!(
        commands(&export("queues.3.weight=150")),
        ["0 bw-percent 25", "3 bw-percent 75"]
            .map(|rest| format!("nv set qos egress-scheduler default-global traffic-class {rest}"))
    );
}

#[test]
fn nvue_s_headroom_needs_both_its_buffer_and_its_threshold() {
    let buffer = format!("{ADAPTIVE}nv set qos pfc default-global port-buffer 90000\n");
    let sandbox = rack_with("nvue", &buffer, "");
    let headroom = |settings: Value| settings["switch"]["queues"]["3"]["pfc"]["headroom"].clone();
    assert_eq!(headroom(sandbox.json("in/settings.json")), Value::Null);
    assert!(listed(&sandbox, "not_modelled").contains("port-buffer"));
    sandbox
        .rocelab("export nvue s.json --from f --set switch.queues.3.pfc.headroom=70000 --out x")
        .expect(0, &["xoff-threshold"]);
    assert_eq!(headroom(reimport(&sandbox, "nvue", "f x/change.sh")), 70_000);
    let both = |xoff: u32| format!("{buffer}nv set qos pfc default-global xoff-threshold {xoff}");
    assert_eq!(headroom(settings("nvue", &both(20_000))), 70_000);
    sandbox.write("f", both(100_000));
    import(&sandbox, "nvue", "f").expect(2, &["less than the xoff-threshold"]);
}

#[test]
fn load_balancing_goes_in_and_out() {
    let junos = format!("{JUNOS}{FLOWLETS}");
    let flowlets = json!({ "balancing": "flowlet", "flowlet_gap": "128us" });
    let adaptive = json!({ "balancing": "adaptive" });
    for (kind, text, ending, routing) in
        [("junos", junos.as_str(), "set", &flowlets), ("nvue", ADAPTIVE, "sh", &adaptive)]
    {
        let sandbox = rack_with(kind, text, "");
        assert_eq!(&sandbox.json("in/settings.json")["routing"], routing);
        sandbox.rocelab(&format!("export {kind} s.json --from f")).expect(0, &["Nothing"]);
        sandbox
            .rocelab(&format!("export {kind} s.json --from f --set routing.balancing=spray"))
            .expect(0, &["cannot express routing.balancing = spray"]);
        sandbox.rocelab(&format!("export {kind} s.json --out all")).expect(0, &[]);
        sandbox
            .rocelab(&format!("export {kind} s.json --from f --set routing.balancing=ecmp --out x"))
            .expect(0, &[]);
        let read =
            |files: &str| reimport(&sandbox, kind, &files.replace('*', ending))["routing"].take();
        assert_eq!(&read("all/config.*"), routing);
        assert!([Value::Null, json!({ "balancing": "ecmp" })].contains(&read("f x/change.*")));
        assert_eq!(&read("f x/change.* x/rollback.*"), routing);
    }
    let sandbox = rack_with("junos", &junos, "");
    assert!(listed(&sandbox, "not_modelled").contains("flowset-table-size"));
    let text = sandbox
        .rocelab("export junos s.json --from f --set routing.flowlet_gap=2us")
        .expect(0, &["will have 16us"])
        .out;
    assert_eq!(
        commands(&text),
        ["set forwarding-options enhanced-hash-key ecmp-dlb flowlet inactivity-interval 16"]
    );
    // A scenario that says nothing of routing does not ask for ECMP.
    sandbox.write("plain", JUNOS);
    reimport(&sandbox, "junos", "plain");
    assert_eq!(
        sandbox.rocelab("export junos s.json --from f").expect(0, &["keeps its flowlet"]).out,
        ""
    );
    let only_global = "nv set qos roce\nnv set router adaptive-routing state enabled";
    assert_eq!(settings("nvue", only_global)["routing"]["balancing"], "ecmp");
}

#[test]
fn a_host_s_change_has_only_what_was_asked_for() {
    let sandbox =
        rack_with("nic", "NCCL_IB_TC=106\nNCCL_IB_QPS_PER_CONNECTION=4\nNCCL_IB_TIMEOUT=22\n", "");
    let job = |include: &str| {
        format!(
            r#"{{ {include} "topology": {{ "leaves": 1, "spines": 0, "hosts_per_leaf": 2 }},
        "workloads": [{{ "name": "job", "kind": "all_reduce", "ranks": "host[0-1]", "size": "1MB", "queue_pairs": 1 }}] }}"#
        )
    };
    sandbox.write("included.json", job(r#""include": "in/settings.json","#));
    sandbox.write("alone.json", job(""));
    for scenario in ["s.json", "included.json", "alone.json"] {
        let command = format!("export nic {scenario} --set nic.dcqcn.rpg_ai_rate=50 --from f");
        let text = sandbox.rocelab(&command).expect(0, &[]).out;
        assert_eq!(text.contains("keeps its queue_pairs of 4"), scenario != "s.json");
        assert_eq!(commands(&text), ["echo 50 > \"/sys/class/net/$IF/ecn/roce_rp/rpg_ai_rate\""]);
    }
    let text = sandbox
        .rocelab("export nic included.json --set job.queue_pairs=2 --from f")
        .expect(0, &[])
        .out;
    assert_eq!(commands(&text), ["export NCCL_IB_QPS_PER_CONNECTION=2"]);
}

#[test]
fn every_caveat_is_in_the_exported_files_and_they_still_apply() {
    for (kind, text) in SWITCHES.into_iter().chain([("nic", NIC)]) {
        let sandbox = rack();
        sandbox.write("f", text);
        let before = resolved(&sandbox, kind, "f");
        let changes = match kind {
            "nic" => "--set nic.mtu=4200 --set nic.timeout=1s",
            _ => "--set switch.mtu=4200 --set switch.queues.3.pfc.alpha=0.3",
        };
        let ran = sandbox
            .rocelab(&format!("export {kind} s.json {changes} --from f --out x --json"))
            .expect(0, &[]);
        let printed: Value = serde_json::from_str(&ran.out).unwrap();
        let ending = [("sonic", "json"), ("junos", "set"), ("nvue", "sh"), ("nic", "sh")];
        let ending = ending.iter().find(|each| each.0 == kind).map_or("cfg", |each| each.1);
        let [change, rollback] = ["change", "rollback"].map(|stem| format!("x/{stem}.{ending}"));
        let notes = printed["notes"].as_array().unwrap();
        assert!(
            notes.iter().any(|note| note.as_str().unwrap().contains("cannot express")),
            "{kind}"
        );
        for note in notes.iter().map(|note| note.as_str().unwrap()) {
            let file = sandbox.read(if kind == "sonic" { "x/notes.txt" } else { &change });
            assert!(file.contains(note), "{kind}: {note}");
            assert!(kind == "sonic" || !commands(&file).concat().contains(note), "{kind}: {note}");
        }
        if kind == "sonic" {
            assert_eq!(sandbox.json(&change)[0]["comment"].as_array().unwrap()[1..], notes[..]);
        }
        assert_eq!(resolved(&sandbox, kind, &format!("f {change}"))["mtu"], 4200, "{kind}");
        if kind != "nic" {
            assert_eq!(
                resolved(&sandbox, kind, &format!("f {change} {rollback}")),
                before,
                "{kind}"
            );
        }
    }
}
