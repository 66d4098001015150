//! `check`: each code fires at the right place, and not in a near twin.

use rocelab::results::{Finding, Severity};
use rocelab::{Scenario, Simulation};

use crate::support::*;

/// Three hosts under leaf1 write to host0 under leaf0, over either of two 400G spines.
fn fabric() -> Scenario {
    set(
        &incast("1MB"),
        "topology.leaves=2 topology.spines=2 topology.hosts_per_leaf=4 topology.uplink.rate=400G incast.senders=host[4-6]",
    )
}

fn findings(scenario: &Scenario, changes: &str) -> Vec<Finding> {
    let changes = changes.replace("Q.", "switch.queues.3.");
    Simulation::new(&set(scenario, &changes))
        .unwrap()
        .check()
        .iter()
        .filter(|finding| finding.severity > Severity::Info)
        .cloned()
        .collect()
}

/// `wrong` gives `code` first, at `place` and with `words`. `twin` gives nothing at all.
#[track_caller]
fn assert_fires(
    scenario: &Scenario,
    code: &str,
    [wrong, twin]: [&str; 2],
    place: &str,
    words: &str,
) {
    let found = findings(scenario, wrong);
    let first = found.first().unwrap_or_else(|| panic!("nothing for {wrong}"));
    assert!(
        first.code == code
            && first.place.starts_with(place)
            && first.message.contains(words)
            && first.message.contains("Fix: "),
        "{wrong}: {found:#?}"
    );
    assert_eq!(findings(scenario, twin), [], "{twin}");
}

#[test]
fn mtu_mismatch() {
    // 4,096 of payload, 20 of IP, 8 of UDP, 12 of BTH, 16 of RETH and 4 of ICRC. Either spine may be hashed to.
    for spine in ["spine0", "spine1"] {
        let [wrong, twin] = [4155, 4156].map(|mtu| format!("{spine}:switch.mtu={mtu}"));
        assert_fires(&fabric(), "mtu_mismatch", [&wrong, &twin], spine, "4156 bytes");
    }
    assert_fires(
        &fabric(),
        "mtu_mismatch",
        ["routing.vxlan=true switch.mtu=4200", "switch.mtu=4200"],
        "leaf1:4",
        "4156 + 50 of VXLAN",
    );
}

#[test]
fn priority_mismatch() {
    assert_fires(
        &fabric(),
        "priority_mismatch",
        ["spine1:switch.dscp_map.26=1", "spine1:switch.dscp_map.27=1"],
        "spine1:1 (to leaf1)",
        "maps DSCP 26 to priority 1",
    );
    assert_fires(
        &fabric(),
        "priority_mismatch",
        ["spine0:switch.dscp_map.48=0", "spine0:switch.dscp_map.48=6"],
        "spine0:0 (to leaf0)",
        "CNPs",
    );
    assert_fires(
        &fabric(),
        "priority_mismatch",
        ["incast.dscp=0", "incast.dscp=24"],
        "host4:0",
        "no PFC",
    );
    let background = r#"workloads.1={"kind":"permutation","hosts":"host*","size":1,"dscp":0}"#;
    assert_eq!(findings(&fabric(), background), []);
}

#[test]
fn untrusted_marking() {
    assert_fires(
        &fabric(),
        "untrusted_marking",
        ["leaf1:switch.trust=pcp", "leaf1:switch.trust=pcp nic.vlan=true"],
        "leaf1:0 (to host4)",
        "no VLAN tag",
    );
    assert_fires(
        &fabric(),
        "untrusted_marking",
        ["host5:nic.trust=none", "host7:nic.trust=none"],
        "host5:0",
        "ignores DSCP 26",
    );
}

#[test]
fn ecn_not_capable() {
    assert_fires(
        &fabric(),
        "ecn_not_capable",
        ["host5:nic.ecn_capable=false", "host0:nic.ecn_capable=false"],
        "host5:0",
        "not ECN-capable",
    );
    assert_fires(
        &fabric(),
        "ecn_not_capable",
        ["host0:nic.dcqcn.enabled=false", "nic.dcqcn.enabled=false"],
        "host0:0",
        "no CNPs",
    );
}

#[test]
fn pfc_mismatch() {
    assert_fires(
        &fabric(),
        "pfc_mismatch",
        ["spine1:Q.pfc.enabled=false", "Q.pfc.enabled=false nic.queues.3.pfc.enabled=false"],
        "spine1:",
        "priority 3",
    );
    assert_fires(
        &fabric(),
        "pfc_mismatch",
        ["host4:nic.queues.3.pfc.enabled=false", "host7:nic.queues.3.pfc.enabled=false"],
        "host4:0",
        "neither sends nor obeys",
    );
}

#[test]
fn headroom_short() {
    // 100G × (2 × 500 ns + 700 ns + 394 quanta) is 46,466 bytes. With a frame and the PFC frame that is
    // 50,744, or 206 cells at 17 for each 4,194 bytes, and two more frames make 240.
    let star = set(&incast("1MB"), "topology.host_link.cable=100m");
    assert_fires(
        &star,
        "headroom_short",
        ["Q.pfc.headroom=239cells", "Q.pfc.headroom=240cells"],
        "leaf0:1 (to host1)",
        "= 46.5 KB",
    );
    let dropped = |cells| {
        run(&set(&star, &format!("switch.queues.3.pfc.headroom={cells}cells switch.queues.3.pfc.xoff=20KB nic.receive.rate=1G nic.dcqcn.enabled=false"))).totals.drops
    };
    assert!(dropped(240) == Some(0) && dropped(160) > Some(0));
}

#[test]
fn buffer_overcommitted() {
    let pooled =
        ["switch.buffer.headroom_pool=150KB", "switch.buffer.headroom_pool=150KB incast.fan_in=2"];
    assert_fires(
        &incast("1MB"),
        "buffer_overcommitted",
        pooled,
        "leaf0:",
        "4 ingress groups can pause together",
    );
    assert_fires(
        &incast("1MB"),
        "buffer_overcommitted",
        ["Q.pfc.xoff=9MB", "Q.pfc.xoff=8MB"],
        "leaf0:",
        "add up to 36.0 MB",
    );
    let ran =
        Sandbox::with(&incast("1MB")).rocelab("check s.json --json --set switch.buffer.size=100KB");
    assert_eq!(
        (ran.code, &ran.json()["findings"][0]["code"]),
        (Some(1), &"buffer_overcommitted".into())
    );
}

#[test]
fn pfc_before_ecn_depends_on_the_fan_in() {
    let marks_first = |scenario: &Scenario| run(scenario).onsets.first_mark_us.is_some();
    // Kmin is above one group's limit in both, but under the sum of four.
    let fixed =
        set(&incast("2MB"), "switch.queues.3.pfc.xoff=100KB switch.queues.3.ecn.kmin=300KB");
    assert_fires(
        &fixed,
        "pfc_before_ecn",
        ["incast.fan_in=2", "incast.fan_in=4"],
        "leaf0:0 (to host0)",
        "a fan-in of 2 makes this queue 200 KB deep",
    );
    assert!(!marks_first(&set(&fixed, "incast.fan_in=2")) && marks_first(&fixed));
    // Under a dynamic limit, N groups hold N × pool / (8 + N): 600 KB of 3 MB for two, and 1 MB for four.
    let dynamic = set(
        &incast("2MB"),
        "switch.buffer.size=3.5MB switch.queues.3.pfc.headroom=100KB switch.queues.3.ecn.kmin=800KB",
    );
    assert_fires(
        &dynamic,
        "pfc_before_ecn",
        ["incast.fan_in=2", "incast.fan_in=4"],
        "leaf0:0",
        "this queue 600 KB deep",
    );
    assert_fires(
        &incast("2MB"),
        "pfc_before_ecn",
        ["Q.ecn.enabled=false", "Q.ecn.enabled=false incast.fan_in=1"],
        "leaf0:0",
        "does not mark",
    );
}

#[test]
fn drop_before_pause() {
    let base = set(
        &incast("2MB"),
        "switch.queues.3.pfc.xoff=100KB switch.queues.3.egress.limit=350KB nic.dcqcn.enabled=false",
    );
    assert_fires(
        &base,
        "drop_before_pause",
        ["incast.fan_in=4", "incast.fan_in=2"],
        "leaf0:0 (to host0)",
        "pause only at 400 KB",
    );
    assert!(
        run(&base).totals.drops > Some(0)
            && run(&set(&base, "incast.fan_in=2")).totals.drops == Some(0)
    );
}

#[test]
fn ineffective_setting() {
    for (wrong, twin, place) in [
        (
            "nic.dcqcn.rpg_min_dec_fac=25",
            "nic.dcqcn.rpg_min_dec_fac=25 nic.dcqcn.rpg_gd=10",
            "nic.dcqcn.rpg_min_dec_fac",
        ),
        (
            "nic.dcqcn.variant=paper nic.dcqcn.rpg_ai_rate=9",
            "nic.dcqcn.rpg_ai_rate=9",
            "nic.dcqcn.rpg_ai_rate",
        ),
        (
            "nic.dcqcn.paper.g=0.1",
            "nic.dcqcn.variant=paper nic.dcqcn.paper.g=0.1",
            "nic.dcqcn.paper.g",
        ),
        (
            "switch.queues.4.ecn.kmin=9KB",
            "switch.queues.4.ecn.kmin=9KB Q.ecn.kmin=9KB",
            "switch.queues.4.ecn.kmin",
        ),
        ("leaf0:switch.pcp_map.3=1", "leaf0:switch.dscp_map.3=1", "overrides[0].switch.pcp_map.3"),
        (
            "Q.ecn.kmin=9KB leaf*,spine*:Q.ecn.kmin=20KB",
            "Q.ecn.kmin=9KB leaf*:Q.ecn.kmin=20KB",
            "switch.queues.3.ecn.kmin",
        ),
        ("incast.period=1ms", "incast.period=1ms incast.bursts=2", "workloads[0].period"),
    ] {
        assert_fires(&fabric(), "ineffective_setting", [wrong, twin], place, "no effect");
    }
}

#[test]
fn defaults_and_profiles_pass_on_every_shipped_topology() {
    let all_to_all = r#"workloads.0={"kind":"all_to_all","ranks":"host[0-4]","size":"1MB"} workloads.1={"kind":"permutation","hosts":"host*","size":"1MB"}"#;
    for name in ["lab-8", "leaf-spine-128", "oversubscribed-192", "rail-64", "rail-1024", "ring-5"]
    {
        let scenario = incast("1MB")
            .with("topology", shipped(&format!("../topologies/{name}")).to_str().unwrap())
            .unwrap();
        assert_eq!(findings(&scenario, all_to_all), [], "{name}");
    }
    for (switch, nic) in [
        ("trident3", "connectx5"),
        ("tomahawk3", "connectx6"),
        ("tomahawk5", "connectx7"),
        ("spectrum4", "connectx7"),
    ] {
        assert_eq!(
            findings(&fabric(), &format!("switch.profile={switch} nic.profile={nic}")),
            [],
            "{switch}"
        );
    }
}

#[test]
fn the_command_fails_on_errors_alone_and_run_warns_with_the_same_findings() {
    let sandbox = Sandbox::with(&fabric());
    for (change, code) in [
        ("seed=2", 0),
        ("nic.dcqcn.rpg_min_dec_fac=25", 0),
        ("switch.queues.3.pfc.headroom=0", 1),
        ("switch.mut=1", 2),
    ] {
        assert_eq!(
            sandbox.rocelab(&format!("check s.json --set {change}")).code,
            Some(code),
            "{change}"
        );
    }
    let [checked, ran] = ["check", "run"].map(|command| {
        sandbox.rocelab(&format!("{command} s.json --json --set switch.queues.3.pfc.headroom=0"))
    });
    assert_eq!(checked.json()["findings"][0], ran.json()["findings"][0]);
    assert!(
        ran.err.contains("error: headroom_short at leaf1:0") && ran.code == Some(0),
        "{}",
        ran.err
    );
}
