//! Shapes of fabric, load balancing, reordering, tunnels and tenants.

use rocelab::Scenario;

use crate::support::*;

/// The payload of a 100G link, in GB/s.
const LINK_BOUND: f64 = 12.5 * 4096.0 / 4178.0;

fn ring(changes: &str) -> rocelab::results::RunResult {
    let result = run(&set(
        &Scenario::load(shipped("load-balancing")).unwrap(),
        &format!("ring.size=16MiB {changes}"),
    ));
    assert!(result.passed());
    result
}

fn share_of_link(changes: &str) -> f64 {
    ring(changes).workloads["ring"].busbw_gbytes_s.unwrap() / LINK_BOUND
}

fn paths(scenario: &Scenario) -> Vec<String> {
    let sandbox = Sandbox::with(scenario);
    sandbox.rocelab("run s.json --out out");
    sandbox.table("out/flows.csv").iter().map(|flow| flow["path"].clone()).collect()
}

/// host0 writes to host1 under another leaf.
fn across(size: &str, changes: &str) -> Scenario {
    set(
        &lone(size),
        &format!("topology.leaves=2 topology.spines=4 topology.hosts_per_leaf=1 {changes}"),
    )
}

#[test]
fn ecmp_collisions_vary_with_the_seed_and_shrink_with_more_queue_pairs() {
    let by_seed = |changes: &str| {
        [1, 2, 3, 4]
            .map(|seed| share_of_link(&format!("seed={seed} nic.dcqcn.enabled=false {changes}")))
    };
    let one = by_seed("");
    let many = by_seed("ring.queue_pairs=32");
    // All four leaves avoid a collision on their uplinks once in 13,000 draws.
    assert!(
        one.iter().all(|&share| share < 0.55)
            && one.iter().any(|&share| (share - one[0]).abs() > 0.1),
        "{one:?}"
    );
    assert!(many.iter().all(|&share| share > 0.65), "{many:?}");
    assert!(
        by_seed("ring.queue_pairs=32 routing.hash_queue_pair=false")
            .iter()
            .all(|&share| share < 0.55)
    );
}

#[test]
fn adaptive_routing_pinning_and_flowlets_avoid_the_collisions() {
    for balancing in ["adaptive", "pinned", "flowlet"] {
        let share = share_of_link(&format!("routing.balancing={balancing}"));
        assert!((0.9..1.0).contains(&share), "{balancing}: {share}");
    }
}

#[test]
fn spraying_is_ruin_for_go_back_n_and_free_with_out_of_order_placement() {
    let resent = |changes: &str| {
        ring(&format!("ring.size=4MiB routing.balancing=spray {changes}"))
            .totals
            .retransmitted_packets
            .unwrap()
    };
    let packets = 30 * 1024;
    let selective = resent("nic.out_of_order=false nic.selective_repeat=true");
    assert_eq!(resent(""), 0);
    assert!(selective > 0 && selective < packets && resent("nic.out_of_order=false") > packets);
}

#[test]
fn a_flow_moves_only_between_flowlets() {
    let spines_used = |gap: &str| {
        let bursts = format!(
            "routing.balancing=flowlet routing.flowlet_gap={gap} workloads.0={}",
            r#"{"kind":"probe","senders":"host0","receivers":"host1","period":"50us","duration":"5ms"}"#
        );
        let sandbox = Sandbox::with(&across("1", &bursts));
        sandbox.rocelab("run s.json --out out");
        assert_eq!(sandbox.table("out/flows.csv")[0]["path"], "host0:0 leaf0:* leaf1:0 host1");
        sandbox
            .table("out/ports.csv")
            .iter()
            .filter(|port| {
                port["node"].starts_with("spine") && number(port, "tx_data_packets") > 0.0
            })
            .count()
    };
    assert_eq!((spines_used("51us"), spines_used("49us")), (1, 4));
}

#[test]
fn a_flow_can_be_sent_via_any_spine() {
    for spine in 0..4 {
        let path = format!("host0:0 leaf0:{} spine{spine}:1 leaf1:0 host1", spine + 1);
        assert_eq!(paths(&across("1", &format!("flows.flows.0.via=spine{spine}"))), [path]);
    }
}

#[test]
fn selective_repeat_resends_one_packet_for_each_loss_and_go_back_n_a_round_trip() {
    let lossy = set(
        &lone("40MB"),
        r#"topology.host_link.cable=1km nic.timeout=1ms overrides.0={"on":"leaf0","facing":"host0","switch":{"loss":0.003}}"#,
    );
    let selective = run(&set(&lossy, "nic.selective_repeat=true")).totals;
    assert!(selective.drops > Some(10) && selective.retransmitted_packets == selective.drops);
    assert_near(selective.duration_us, wire_us(40e6), 0.02);
    // A round trip of 23.4 us is 70 packets, and a loss among those costs nothing more.
    let back = run(&lossy).totals;
    assert_near(back.retransmitted_packets.unwrap() as f64 / back.naks.unwrap() as f64, 73.0, 0.1);
    assert_eq!(
        run(&set(&lossy, r#"overrides.1={"on":"host1","nic":{"selective_repeat":true}}"#)).totals,
        back
    );
}

#[test]
fn three_tiers_take_one_two_or_three_switches_up_and_down() {
    let shape = "topology.pods=2 topology.leaves=2 topology.spines=2 topology.cores=4 flows.flows.0.to=host[1,2,4]";
    let tiers = |path: &String| path.split(' ').map(|hop| &hop[..1]).collect::<String>();
    assert_eq!(
        paths(&set(&lone("1"), shape)).iter().map(tiers).collect::<Vec<_>>(),
        ["hlh", "hlslh", "hlscslh"]
    );
}

#[test]
fn oversubscription_binds_and_parallel_links_lift_it() {
    let shape = "topology.leaves=2 topology.spines=1 topology.hosts_per_leaf=4 flows.flows.0.from=host[0-3] flows.flows.0.to=host[4-7]";
    for links in [1.0, 2.0, 4.0] {
        let changes = format!(
            "{shape} topology.links_per_spine={links} routing.balancing=pinned nic.dcqcn.enabled=false"
        );
        assert_near(
            run(&set(&lone("8MB"), &changes)).totals.duration_us,
            wire_us(4.0 / links * 8e6),
            0.02,
        );
    }
}

#[test]
fn gpus_that_share_a_nic_share_its_rate() {
    for (nics, sharing) in [(4, 1.0), (2, 2.0), (1, 4.0)] {
        let servers =
            set(&lone("8MB"), &format!("topology.server.gpus=4 topology.links_per_host={nics}"));
        assert_near(run(&servers).totals.duration_us, wire_us(sharing * 8e6), 0.01);
    }
}

#[test]
fn vxlan_adds_fifty_bytes_between_switches_alone() {
    let time = |changes| run(&across("8MB", changes)).totals.duration_us;
    assert_near(time("routing.vxlan=true") - time(""), (8e6 / 4096.0 + 2.0) * 50.0 * 0.08e-3, 0.01);
    assert_eq!(run(&set(&lone("1MB"), "routing.vxlan=true")).totals, run(&lone("1MB")).totals);
    // The first packet is 4,156 bytes of IP, and 4,206 in the tunnel.
    let tight = run(&across("4096", "routing.vxlan=true switch.mtu=4205 nic.retries=0"));
    assert_eq!(
        (&*tight.drops[0].node, &tight.drops[0].peer[..5], &*tight.drops[0].reason),
        ("leaf0", "spine", "mtu_exceeded")
    );
    assert!(run(&across("4096", "routing.vxlan=true switch.mtu=4206")).passed());
}

#[test]
fn a_tenants_queue_pairs_share_its_limit_and_others_get_the_rest() {
    let workload = |name, tenant, to, size| {
        format!(
            r#"{{ "name": "{name}", "kind": "flows", {tenant} "flows": [{{ "from": "host0", "to": "{to}", "size": "{size}" }}] }}"#
        )
    };
    let limited = r#""tenant": "Small","#;
    let workloads = [
        workload("a", limited, "host[1-2]", "1MB"),
        workload("b", limited, "host3", "1MB"),
        workload("c", "", "host4", "9MB"),
    ];
    let result =
        run(&set(&star(5, &workloads.join(",")), r#"tenants.0={"name":"small","rate":"25G"}"#));
    for name in ["a", "b", "c"] {
        assert_near(result.workloads[name].completion_us, wire_us(12e6), 0.01);
    }
}
