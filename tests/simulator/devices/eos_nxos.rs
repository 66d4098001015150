//! EOS and NX-OS as people save them, and what all switch importers share.

use serde_json::json;

use super::*;

const SHUT_PORTS: &str = include_str!("files/nxos-shut-ports.cfg");
const WRAPPED: &str = include_str!("files/eos-wrapped.cfg");
const ROCE_PORT: &str =
    "mtu 9216\npriority-flow-control mode on\nservice-policy type qos input SORT\n";

/// The policies of `SHUT_PORTS`, and then `ports`.
fn nxos_with(ports: &str) -> String {
    SHUT_PORTS.split("interface").next().unwrap().to_owned() + ports
}

/// What an import wrote.
struct Imported {
    settings: Value,
    assumed: String,
    /// Each entry's line numbers and text.
    not_modelled: Vec<(Value, String)>,
}

impl Imported {
    #[track_caller]
    fn new(kind: &str, text: &str) -> Self {
        let sandbox = rack();
        sandbox.write("f", text);
        import(&sandbox, kind, "f").expect(0, &[]);
        let account = sandbox.json("in/import.json");
        assert!(!account.to_string().contains("hush"), "{account}");
        let entries = account["not_modelled"].as_array().unwrap().iter();
        Self {
            settings: sandbox.json("in/settings.json"),
            assumed: account["assumed"].to_string(),
            not_modelled: entries
                .map(|each| (each["lines"].clone(), each["text"].to_string()))
                .collect(),
        }
    }

    fn lists(&self, words: &str) -> bool {
        self.not_modelled.iter().any(|(_, text)| text.contains(words))
    }
}

#[track_caller]
fn assert_sorts_roce(text: &str) {
    assert_has(
        &Imported::new("nxos", text).settings["switch"],
        json!({ "mtu": 9216, "dscp_map.26": 3, "dscp_map.48": 7, "queues.3.pfc.enabled": true }),
    );
}

#[test]
fn ports_that_are_shut_or_idle_do_not_vote() {
    assert_sorts_roce(SHUT_PORTS);
    assert!(Imported::new("nxos", SHUT_PORTS).assumed.contains("shut or idle: Ethernet1/1"));
    assert_sorts_roce(&nxos_with(&format!(
        "interface Ethernet1/1-9\ninterface Ethernet1/10\n{ROCE_PORT}"
    )));
    let unaddressed = "interface Ethernet4-9\n   no switchport\n   service-profile ROCE\n";
    let eos =
        EOS.replace("   mtu 9000\n", "   mtu 9000\n   ip address 192.0.2.0/31\n") + unaddressed;
    assert_eq!(Imported::new("eos", &eos).settings["switch"]["mtu"], 9000);
}

#[test]
fn a_line_s_words_say_where_it_belongs_when_indentation_is_lost() {
    assert_sorts_roce(&nxos_with(&format!(
        "interface Ethernet1/1-8\n{ROCE_PORT}no shutdown\nend\n"
    )));
    for (kind, text) in [("eos", EOS), ("nxos", NXOS), ("nxos", SHUT_PORTS)] {
        let clean = Imported::new(kind, text).settings;
        let each_line = |edit: fn(&str) -> String| text.lines().map(edit).collect::<String>();
        for variant in [
            each_line(|line| format!("{}\n", line.trim())),
            each_line(|line| format!("    {line}\r\n\r\n")),
            each_line(|line| format!("{line}\n%LINK-3-UPDOWN: a port changed state\n")),
            each_line(|line| format!(" --More--      {line}\n")),
            text.to_uppercase(),
        ] {
            assert_eq!(Imported::new(kind, &variant).settings, clean, "{variant}");
        }
    }
}

#[test]
fn another_section_s_lines_do_not_reach_the_port_before_it() {
    let text = format!(
        "{NXOS}interface Ethernet1/2\nrouter bgp 1\n  shutdown\nport-profile P\n  mtu 1400\n"
    );
    assert_eq!(Imported::new("nxos", &text).settings, Imported::new("nxos", NXOS).settings);
}

#[test]
fn a_range_may_repeat_its_slot() {
    let text = nxos_with(&format!("interface Ethernet 1/1-1/54\n{ROCE_PORT}"));
    assert_sorts_roce(&text);
    let one_more = Imported::new("nxos", &format!("{text}interface Ethernet1/55\n mtu 1500\n"));
    assert!(one_more.assumed.contains("as 54 of this one's are"), "{}", one_more.assumed);
    let sandbox = rack();
    sandbox.write("f", text.replace("1/1-1/54", "1/54-1/1"));
    import(&sandbox, "nxos", "f").expect(2, &["cannot be followed"]);
}

#[test]
fn a_wrapped_line_is_joined_wherever_it_breaks() {
    let ecn = json!({ "enabled": true, "kmin": 256_000, "kmax": 512_000, "pmax": "20%" });
    let whole = WRAPPED.replace("kbytes\nmax", "kbytes max");
    for text in [
        WRAPPED.into(),
        whole.replace("max-mark", "max-ma\nrk"),
        whole.replace("probability 20", "probability 2\n0"),
        whole.replace(" 512", "\n         512"),
    ] {
        assert_eq!(Imported::new("eos", &text).settings["switch"]["queues"]["3"]["ecn"], ecn);
    }
}

#[test]
fn another_system_s_file_is_refused_by_name() {
    let os10 = "! Version 10.5.4.0\npolicy-map type network-qos P\n class C\n  pause\n  pfc-cos 3\n\
        interface ethernet1/1/1\n mtu 9216\n priority-flow-control mode on\n service-policy input type network-qos P\n";
    let h3c = "sysname a\ninterface HundredGigE1/0/1\n priority-flow-control enable\n qos trust dscp\nreturn\n";
    let onyx = "dcb priority-flow-control enable force\ninterface ethernet 1/1 mtu 9216 force\n";
    let sonic_cli = "qos map dscp-tc R\n dscp 26 traffic-class 3\ninterface Ethernet0\n mtu 9216\n";
    let sandbox = rack();
    for (text, name) in [
        (include_str!("files/huawei.cfg"), "Huawei"),
        (include_str!("files/dell-os9.cfg"), "Dell OS9"),
        (os10, "Dell OS10"),
        (h3c, "H3C"),
        (onyx, "Onyx"),
        (sonic_cli, "sonic-cli"),
        ("interface xe0\n frobnicate\n", "name its own system"),
    ] {
        sandbox.write("f", text);
        for kind in ["eos", "nxos"] {
            import(&sandbox, kind, "f").expect(2, &[name]);
        }
    }
    for (own, text) in SWITCHES {
        sandbox.write("f", text);
        for kind in
            ["sonic", "eos", "nxos", "nvue", "junos"].into_iter().filter(|&kind| kind != own)
        {
            import(&sandbox, kind, "f").expect(2, &[&format!("import {own}")]);
        }
    }
    assert!(!sandbox.path("in").exists());
}

#[test]
fn every_line_and_word_that_bears_on_qos_is_understood_or_listed() {
    let extra = "port-channel load-balance src-dst l4port\nswitching-mode store-forward\n\
        username qos password hush\nradius-server host 192.0.2.1 key hush qos\n\
        router bgp 1\n  maximum-paths 64\n  router-id 192.0.2.9\n\
        interface Ethernet1/1\n  description qos hush\n  storm-control broadcast level 1\n  flowcontrol send on\n";
    for (kind, text) in [("eos", EOS), ("nxos", NXOS)] {
        let found = Imported::new(kind, &format!("{text}{extra}"));
        let lines = [1, 2, 6, 10, 11].map(|line| json!([text.lines().count() + line]));
        let mut listed = Vec::from_iter(found.not_modelled.into_iter().map(|(lines, _)| lines));
        // The first is the fixture's shaper.
        listed.remove(0);
        assert_eq!(listed, lines, "{kind}");
    }
    assert!(
        Imported::new("nxos", &NXOS.replace("0 ecn", "0 ecn cap-average")).lists("... cap-average")
    );
    assert!(Imported::new("eos", &EOS.replace("time 0.6", "time 0.6 forced")).lists("... forced"));
}

#[test]
fn a_line_that_a_later_one_undoes_is_still_accounted_for() {
    let sandbox = rack();
    sandbox.write(
        "f",
        "interface Ethernet1\n   mtu 9000\n   shape rate 5 percent\n   default shape rate\n",
    );
    sandbox.write("notes", "see ticket 7\n");
    import(&sandbox, "eos", "f notes").expect(
        0,
        &[
            "3: interface * > shape rate 5 percent (not in force)",
            "4: interface",
            "nothing from notes",
        ],
    );
}

#[test]
fn load_balancing_is_exported_and_rolled_back() {
    for (kind, text, changes, expected) in [
        ("eos", EOS, "routing.balancing=flowlet", json!({ "balancing": "flowlet" })),
        ("nxos", NXOS, "routing.balancing=adaptive", json!({ "balancing": "adaptive" })),
        (
            "nxos",
            NXOS,
            "routing.balancing=flowlet --set routing.flowlet_gap=90us",
            json!({ "balancing": "flowlet", "flowlet_gap": "90us" }),
        ),
    ] {
        let sandbox = rack();
        sandbox.write("f", text);
        import(&sandbox, kind, "f").expect(0, &[]);
        sandbox
            .rocelab(&format!("export {kind} s.json --set {changes} --from f --out x"))
            .expect(0, &[]);
        for (files, expected) in [("", expected), ("x/rollback.cfg", Value::Null)] {
            import(&sandbox, kind, &format!("f x/change.cfg {files}")).expect(0, &[]);
            assert_eq!(sandbox.json("in/settings.json")["routing"], expected, "{changes}");
        }
    }
}

#[test]
fn the_order_of_sections_does_not_matter() {
    let mut sections = Vec::from_iter(EOS.split("!\n"));
    sections.reverse();
    assert_eq!(
        Imported::new("eos", &sections.join("!\n")).settings,
        Imported::new("eos", EOS).settings
    );
    let [lossy, lossless] = [
        "qos profile A\n qos trust cos\n",
        "qos profile B\n priority-flow-control on\n priority-flow-control priority 3 no-drop\n",
    ];
    for text in [[lossy, lossless], [lossless, lossy]] {
        assert_has(
            &Imported::new("eos", &text.concat()).settings,
            json!({ "switch.queues.3.pfc.enabled": true }),
        );
    }
}

#[test]
fn what_a_configuration_leaves_unsaid_is_listed_as_assumed() {
    let sandbox = rack();
    sandbox.write("f", EOS);
    sandbox.rocelab("import eos f --profile tomahawk5 --out in").expect(0, &["PFC's alpha = 1,"]);
    let stated = format!(
        "{EOS}platform trident mmu queue profile M\n   ingress threshold 1/4\nplatform trident mmu queue profile M apply\n"
    );
    assert!(!Imported::new("eos", &stated).assumed.contains("alpha"));
    assert!(!Imported::new("eos", EOS).assumed.contains("error-disable"));
    for (old, new, assumption) in [
        (" max-mark-probability 20", "", "Pmax of 100%"),
        ("action drop", "action errdisable", "error-disable"),
        ("priority-flow-control pause watchdog action drop\n", "", "error-disable"),
        ("qos profile ROCE", "qos profile OTHER", "does not define it"),
    ] {
        assert!(Imported::new("eos", &EOS.replace(old, new)).assumed.contains(assumption), "{old}");
    }
}

#[test]
fn a_watchdog_time_of_nxos_is_read_or_refused() {
    let text = format!(
        "{NXOS}  priority-flow-control watch-dog-interval on\n\
        priority-flow-control watch-dog interval 200\npriority-flow-control watch-dog shutdown-multiplier 3\n"
    );
    assert_has(
        &Imported::new("nxos", &text).settings["switch"]["watchdog"],
        json!({ "detection": format!("{}ms", 200 * 3), "restoration": format!("{}ms", 200 * 10) }),
    );
    let sandbox = rack();
    sandbox.write("f", text.replace("interval 200", "interval 2OO"));
    import(&sandbox, "nxos", "f").expect(2, &["`2OO` is not a number"]);
}

#[test]
fn dynamic_load_balancing_is_imported_as_routing() {
    let routing = |kind, text: String| Imported::new(kind, &text).settings["routing"].take();
    let dlb = format!("{NXOS}hardware profile dlb\n  dlb-interface Eth1/1\n");
    assert_eq!(routing("nxos", NXOS.into()), Value::Null);
    assert_eq!(
        routing("nxos", format!("{dlb}  flowlet-aging 256\n")),
        json!({ "balancing": "flowlet", "flowlet_gap": "256us" })
    );
    assert_eq!(
        routing("nxos", format!("{dlb}  mode per-packet\n")),
        json!({ "balancing": "adaptive" })
    );
    assert_eq!(
        routing("eos", format!("{EOS}ip hardware fib load-balance distribution dynamic\n")),
        json!({ "balancing": "flowlet" })
    );
}

#[test]
fn strict_queues_of_nxos_begin_at_the_highest() {
    let sandbox = Sandbox::with(&incast("1MB"));
    let ran = sandbox.rocelab("export nxos s.json").expect(0, &["queue 7 is made strict too"]);
    for class in ["q7\n      priority level 1\n", "q6\n      priority level 2\n"] {
        assert!(ran.out.contains(class), "{}", ran.out);
    }
}

#[test]
fn shares_of_bandwidth_never_add_up_to_over_100() {
    let sandbox = rack();
    sandbox.write("f", SHUT_PORTS);
    import(&sandbox, "nxos", "f").expect(0, &[]);
    // 180 and 20 are 90% and 10%. The 20% must fall before the 80% rises.
    let change = sandbox
        .rocelab("export nxos s.json --from f --set switch.queues.3.weight=180")
        .expect(0, &[])
        .out;
    let shares =
        change.lines().filter_map(|line| line.trim().strip_prefix("bandwidth remaining percent "));
    assert_eq!(Vec::from_iter(shares), ["10", "90"]);
}

#[test]
fn the_watchdog_of_eos_keeps_to_its_actions_and_range() {
    let flags = "--set switch.watchdog.enabled=true --set switch.watchdog.action=forward --set switch.watchdog.detection=90s";
    Sandbox::with(&incast("1MB"))
        .rocelab(&format!("export eos s.json {flags}"))
        .expect(0, &["no known EOS form", "watchdog action drop\n", "default timeout 60\n"]);
}

#[test]
fn an_assumed_value_that_overrides_replace_everywhere_is_not_listed() {
    let keys = |overrides: &str| {
        let result = run(&set(&lone("1MB"), &format!("overrides={overrides}")));
        Vec::from_iter(result.assumed.into_iter().map(|each| each.key))
    };
    let [switch, nic] = ["switch.latency", "nic.latency"].map(String::from);
    let found =
        keys(r#"[{"on":"*","switch":{"latency":"2us"}},{"on":"host0","nic":{"latency":"3us"}}]"#);
    assert!(!found.contains(&switch) && found.contains(&nic), "{found:?}");
}
