//! `rocelab validate`, and the device profiles.

use crate::support::*;

#[test]
fn the_quick_cases_pass() {
    let ran = Sandbox::new().rocelab("validate --quick");
    assert_eq!(ran.code, Some(0), "{}{}", ran.out, ran.err);
    assert!(
        ["closed/", "ns3/", "hardware/", "fast-job/", "Source:", "MISS"]
            .iter()
            .all(|part| ran.out.contains(part))
    );
}

#[test]
fn a_wrong_setting_fails_each_kind_of_case() {
    let wrong = [
        ("closed/goodput", "nic.vlan=true"),
        ("closed/dcqcn", "nic.dcqcn.rpg_time_reset=55"),
        ("closed/headroom", "switch.latency=0s"),
        ("ns3/03", "nic.dcqcn.rpg_time_reset=55"),
        ("hardware/oracle", "nic.mtu=1500"),
        ("ns3/02", "switch.queues.3.ecn.enabled=false"),
        ("ns3/05", "switch.queues.3.pfc.alpha=1"),
        ("hardware/hpcc", "switch.queues.3.ecn.enabled=false"),
        ("uet/03", "nic.nscc.initial_window=8KB"),
        ("ns3/hpcc-incast", "nic.hpcc.target_utilisation=70%"),
        ("closed/tcp-loss", "tcp.flows.0.window=20KB"),
        ("fast-job/scattered", "stop=1ms"),
        ("fast-ranking", "stop=1ms"),
    ];
    for (case, change) in wrong {
        let ran = Sandbox::new().rocelab(&format!("validate {case} --set {change}"));
        assert!(ran.code == Some(1) && ran.out.contains("FAIL"), "{case}: {}{}", ran.out, ran.err);
    }
    assert_eq!(Sandbox::new().rocelab("validate nonesuch").code, Some(2));
}

#[test]
fn a_run_lists_the_assumed_values_that_it_kept_and_needed() {
    let assumed = |changes| {
        let result = run(&set(&lone("1MB"), changes));
        result
            .assumed
            .iter()
            .map(|each| format!("{} {} {}", each.key, each.value, each.profile))
            .collect::<Vec<_>>()
    };
    let plain = assumed("switch.profile=Tomahawk-4");
    assert!(plain.contains(&"switch.latency 850ns tomahawk4".into()), "{plain:?}");
    // The cell is sourced, and nothing was marked.
    assert!(!plain.iter().any(|each| each.contains("buffer.cell ") || each.contains("mark_at")));
    assert!(
        !assumed("switch.profile=tomahawk4 switch.latency=1us")
            .iter()
            .any(|each| each.starts_with("switch.latency"))
    );
    let spine = assumed(r#"overrides=[{"on":"leaf0","switch":{"profile":"deep_buffer"}}]"#);
    assert!(spine.contains(&"overrides[0].switch.latency 4us deep_buffer".into()), "{spine:?}");
    assert!(
        Sandbox::with(&lone("1"))
            .rocelab("run s.json --assumed")
            .out
            .contains("nic.latency = 1us (default)")
    );
}

#[test]
fn every_profile_carries_an_allreduce_at_400g_without_loss() {
    let switches = [
        "trident3",
        "tomahawk3",
        "tomahawk4",
        "tomahawk5",
        "spectrum3",
        "spectrum4",
        "deep_buffer",
    ];
    for (switch, nic) in switches.iter().zip(["connectx5", "connectx6", "connectx7"].iter().cycle())
    {
        let base = rocelab::Scenario::load(shipped("allreduce")).unwrap();
        let result = run(&set(
            &base,
            &format!("allreduce.size=1MiB switch.profile={switch} nic.profile={nic}"),
        ));
        assert!(result.passed() && result.totals.drops == Some(0), "{switch} {nic}");
    }
}

#[test]
fn a_profile_in_an_override_replaces_the_scenarios_but_not_the_users_own_values() {
    let base = set(
        &incast("8MB"),
        "switch.queues.3.ecn.mark_at=enqueue switch.queues.3.pfc.xon_offset=50KB nic.dcqcn.enabled=false",
    );
    let replaced = run(&set(
        &base,
        r#"switch.profile=tomahawk5 overrides=[{"on":"leaf0","switch":{"profile":"trident3"}}]"#,
    ));
    assert_eq!(replaced.totals, run(&set(&base, "switch.profile=trident3")).totals);
    assert!(replaced.totals.pause_frames > Some(0));
}
