//! Every setting moves an outcome the way that it should.

use std::collections::BTreeSet;

use rocelab::Scenario;
use serde_json::Value;

use crate::bad_input::leaves;
use crate::support::*;
use crate::transports::TRIMMING;

/// A base scenario, changes to it, and cases. A case is a change, `more`, `less` or `other`, and a
/// value of the totals, the onsets, or the whole result.
const CASES: &[(&str, &str, &[&str])] = &[
    (
        "lone",
        "",
        &[
            "topology.host_link.rate=25G more duration_us",
            "topology.host_link.cable=1km more duration_us",
            "topology.host_link.delay=9us more duration_us",
            "switch.latency=2us more duration_us",
            "switch.mtu=1500 more drops",
            "nic.mtu=1500 more data_packets",
            "nic.path_mtu=1000 more data_packets",
            "nic.latency=3us more duration_us",
            "nic.vlan=true more duration_us",
            "nic.ipv6=true more duration_us",
            "nic.ack_every=1 more acks",
            "nic.window=8KiB more duration_us",
            "nic.timeout=1us more timeouts",
            "nic.receive.rate=10G more duration_us",
            "nic.dcqcn.rpg_max_rate=5000 more duration_us",
            "stop=10us less payload_bytes",
            "switch.loss=5% more drops",
            "switch.profile=deep_buffer more duration_us",
            "nic.profile=connectx5 more acks",
            "nic.wire.data_overhead=48 less duration_us",
            "nic.wire.reth=0 less duration_us",
            "nic.wire.ack=200 more duration_us",
            "workloads.0.flows.0.window=8KiB more duration_us",
            "workloads.0.start=1ms more duration_us",
            "workloads.0.jitter=1ms more duration_us",
            "workloads.0.flows.0.size=2MB more payload_bytes",
            "workloads.0.flows.0.messages=2 more payload_bytes",
            "workloads.0.flows.0.start=1ms more duration_us",
            "workloads.0.flows.0.rate=1G more duration_us",
        ],
    ),
    ("lone", "flows.flows.0.size=5", &["nic.wire.padding=false less duration_us"]),
    (
        "classes",
        r#"a.flows.0.signals=t a.flows.1={"from":"host2","to":"host1","size":"1MB","waits_for":"t"}"#,
        &["workloads.0.signal_latency=1ms more duration_us"],
    ),
    (
        "ring",
        "workloads.0.algorithm=in_network",
        &[
            "switch.reduction.rate=10G more duration_us",
            "switch.reduction.capacity=8KiB more duration_us",
        ],
    ),
    ("lone", "switch.mtu=1500", &["nic.retries=2 less timeouts"]),
    (
        "lone",
        "flows.flows.0.size=64 flows.flows.0.messages=500",
        &[
            "workloads.0.flows.0.depth=2 more duration_us",
            "nic.message_rate=1000000 more duration_us",
            "nic.qp_message_rate=1000000 more duration_us",
        ],
    ),
    (
        "lone",
        "nic.receive.rate=10G",
        &[
            "nic.receive.buffer=2MB less pause_frames",
            "nic.queues.3.pfc.enabled=false more drops",
            "nic.queues.3.pfc.headroom=0 more drops",
            "nic.queues.3.pfc.xon_offset=100KB less pause_frames",
            "nic.pause.quanta=500 more pause_refreshes",
            "nic.pause.refresh=1% more pause_refreshes",
            "switch.pause.response=10us less pause_frames",
            "nic.trust=none more drops",
            "workloads.0.flows.0.dscp=0 more drops",
            "nic.dscp_map={\"26\":1} more drops",
        ],
    ),
    ("lone", "nic.receive.rate=10G nic.trust=none", &["nic.default_priority=3 less drops"]),
    (
        "lone",
        "nic.receive.rate=10G nic.trust=pcp nic.vlan=true",
        &["nic.pcp_map={\"3\":0} more drops", "workloads.0.pcp=1 more drops"],
    ),
    (
        "incast",
        "",
        &[
            "seed=2 other first_mark_us",
            "switch.queues.3.ecn.enabled=false less ecn_marks",
            "switch.queues.3.ecn.kmin=1MB more first_mark_us",
            "switch.queues.3.ecn.kmax=150KB less first_mark_us",
            "switch.queues.3.ecn.pmax=1% more first_mark_us",
            "switch.queues.3.ecn.mark_at=enqueue more peak_queue_bytes",
            "nic.ecn_capable=false less ecn_marks",
            "nic.dcqcn.enabled=false less cnps",
            "nic.dcqcn.variant=paper less cnps",
            "nic.dcqcn.signal=ack less cnps",
            "nic.dcqcn.cut_timing=periodic more peak_queue_bytes",
            "nic.dcqcn.cnp_delay=30us more peak_queue_bytes",
            "nic.dcqcn.cnp_scope=port more peak_queue_bytes",
            "nic.dcqcn.min_time_between_cnps=40 less cnps",
            "nic.dcqcn.rate_reduce_monitor_period=40 more peak_queue_bytes",
            "nic.dcqcn.rpg_gd=10 other duration_us",
            "nic.dcqcn.rpg_min_dec_fac=95 more peak_queue_bytes",
            "nic.dcqcn.rpg_min_rate=50000 more peak_queue_bytes",
            "nic.dcqcn.rate_to_set_on_first_cnp=1000 less peak_queue_bytes",
            "nic.dcqcn.initial_alpha_value=10 more peak_queue_bytes",
            "nic.dcqcn.dce_tcp_g=500 more peak_queue_bytes",
            "nic.dcqcn.dce_tcp_rtt=1000 other duration_us",
            "nic.dcqcn.rpg_time_reset=3000 more duration_us",
            "nic.dcqcn.rpg_byte_reset_unit=1 other duration_us",
            "nic.dcqcn.clamp_tgt_rate=1 more duration_us",
            "nic.dcqcn.clamp_tgt_rate_after_time_inc=0 other duration_us",
            "nic.dcqcn.repace=false more duration_us",
            "workloads.0.size=1MB less payload_bytes",
            "workloads.0.messages=2 more payload_bytes",
            "workloads.0.senders=host1 less flows",
        ],
    ),
    ("incast", "nic.dcqcn.rpg_min_dec_fac=1", &["nic.dcqcn.rpg_gd=10 less peak_queue_bytes"]),
    (
        "incast",
        "nic.dcqcn.clamp_tgt_rate=1 nic.dcqcn.rpg_min_rate=1000 nic.dcqcn.rpg_byte_reset=1000",
        &[
            "nic.dcqcn.rpg_threshold=31 more duration_us",
            "nic.dcqcn.rpg_byte_reset=0 more duration_us",
            "nic.dcqcn.hyper_increase=timer other duration_us",
            "nic.dcqcn.rpg_ai_rate=1000 less duration_us",
            "nic.dcqcn.rpg_hai_rate=1000 less duration_us",
        ],
    ),
    (
        "classes",
        r#"b.dscp=26 nic.dcqcn.enabled=true a.flows.1={"from":"host1","to":"host0","size":"1MB"}"#,
        &["nic.dcqcn.rate_scope=destination other duration_us"],
    ),
    ("incast", "nic.window=400KB", &["nic.window_follows_rate=true other duration_us"]),
    (
        "incast",
        "incast.size=8KB incast.messages=100",
        &["workloads.0.depth=1 less peak_queue_bytes"],
    ),
    (
        "incast",
        "nic.dcqcn.variant=paper incast.size=8MB",
        &[
            "nic.dcqcn.paper.alpha_timer=1us other duration_us",
            "nic.dcqcn.paper.increase_timer=1ms more duration_us",
            "nic.dcqcn.paper.byte_counter=20KB less duration_us",
            "nic.dcqcn.paper.fast_recovery_steps=100 more duration_us",
            "nic.dcqcn.paper.rate_ai=1G less duration_us",
            "nic.dcqcn.paper.min_rate=30G less duration_us",
            "nic.dcqcn.paper.cnp_interval=5us more cnps",
        ],
    ),
    (
        "incast",
        "nic.dcqcn.variant=paper nic.dcqcn.paper.byte_counter=200KB nic.dcqcn.paper.fast_recovery_steps=0",
        &["nic.dcqcn.paper.rate_hai=10G less duration_us"],
    ),
    (
        "incast",
        "nic.dcqcn.variant=paper nic.dcqcn.paper.alpha_timer=10us",
        &["nic.dcqcn.paper.g=0.5 more peak_queue_bytes"],
    ),
    ("paused", "switch.queues.3.pfc.headroom=100KB", &["nic.pause.response=20us more drops"]),
    // CNPs that ride a class with no buffer are lost.
    (
        "incast",
        "switch.queues.2.egress.limit=0",
        &["nic.dcqcn.cnp_dscp=16 more drops", "nic.ack_dscp=16 more drops"],
    ),
    (
        "incast",
        "switch.queues.2.egress.limit=0 switch.trust=pcp nic.vlan=true",
        &["nic.dcqcn.cnp_802p_prio=2 more drops"],
    ),
    (
        "paused",
        "",
        &[
            "switch.buffer.size=8MiB more first_pause_us",
            "switch.buffer.cell=1024 less first_pause_us",
            "switch.buffer.cell_overhead=512 less first_pause_us",
            "switch.buffer.slices=2 less first_pause_us",
            "switch.queues.3.pfc.headroom_rule=sonic_spectrum4 other first_pause_us",
            "switch.buffer.headroom_pool=20KB more drops",
            "switch.buffer.shared_pool=8MiB more first_pause_us",
            "switch.pause.quanta=200 more pause_refreshes",
            "switch.pause.refresh=0.1% more pause_refreshes",
            "switch.queues.3.pfc.enabled=false less pause_frames",
            "switch.queues.3.pfc.alpha=1 more first_pause_us",
            "switch.queues.3.pfc.xoff=50KB less first_pause_us",
            "switch.queues.3.pfc.xon_offset=200KB less pause_frames",
            "switch.queues.3.pfc.headroom=0 more drops",
            "switch.queues.3.ingress.reserved=300KB more first_pause_us",
            "switch.queues.3.egress.limit=100KB more drops",
            "switch.queues.3.egress.alpha=1/64 more drops",
            "switch.trust=pcp more drops",
            "switch.dscp_map={\"24-31\":1} more drops",
            "workloads.0.dscp=0 more drops",
        ],
    ),
    // Lossless traffic with no threshold fills the pool.
    (
        "paused",
        "switch.queues.3.ecn.enabled=true switch.queues.3.pfc.alpha=inf nic.dcqcn.rpg_min_rate=100000",
        &["switch.queues.6.guaranteed=0 more drops"],
    ),
    ("paused", "switch.buffer.slices=2", &["switch.slice=0 other peak_queue_bytes"]),
    (
        "paused",
        "switch.queues.3.pfc.xon_offset=1MB",
        &["switch.queues.3.pfc.xon=200KB more pause_frames"],
    ),
    ("paused", "switch.trust=none", &["switch.default_priority=3 less drops"]),
    ("paused", "switch.trust=pcp nic.vlan=true", &["switch.pcp_map={\"3\":0} more drops"]),
    (
        "paused",
        "switch.queues.3.pfc.enabled=false",
        &[
            "switch.queues.3.ingress.alpha=1/128 less first_drop_us",
            "switch.queues.3.ingress.limit=20KB less first_drop_us",
            "switch.queues.3.egress.reserved=300KB more first_drop_us",
            "switch.queues.3.wred.enabled=true less first_drop_us",
        ],
    ),
    (
        "paused",
        "switch.queues.3.pfc.enabled=false switch.queues.3.egress.alpha=8 switch.queues.3.wred.enabled=true",
        &[
            "switch.queues.3.wred.kmin=1MB more first_drop_us",
            "switch.queues.3.wred.kmax=150KB less first_drop_us",
            "switch.queues.3.wred.pmax=0 more first_drop_us",
            "nic.nak_repeat=1us more naks",
        ],
    ),
    (
        "classes",
        "",
        &[
            "switch.queues.3.strict=true less /workloads/a/completion_us",
            "switch.queues.3.weight=4 less /workloads/a/completion_us",
        ],
    ),
    (
        "classes",
        "b.flows.0.from=host1",
        &[
            "nic.queues.3.strict=true less /workloads/a/completion_us",
            "nic.queues.3.weight=4 less /workloads/a/completion_us",
        ],
    ),
    // The ACKs of `a` wait at host0 behind the strict data of `b`, unless they are given a better queue.
    (
        "classes",
        "b.flows.0.from=host0 b.flows.0.to=host2 b.flows.0.size=4MB nic.queues.1.strict=true",
        &["nic.ack_priority=6 less /workloads/a/completion_us"],
    ),
    (
        "ring",
        "",
        &[
            "workloads.0.ranks=host[0-2] less flows",
            "workloads.0.step_time=10us more duration_us",
            "topology.leaves=3 more flows",
            "topology.hosts_per_leaf=3 more flows",
            "topology.uplink.rate=10G more duration_us",
        ],
    ),
    (
        "ring",
        "workloads.0.ranks=host[0,2,1,3] topology.spines=1",
        &["topology.spines=16 less duration_us"],
    ),
    (
        "ring",
        "",
        &[
            "workloads.0.placement=cross_leaf more data_packet_hops",
            "workloads.0.iterations=2 more payload_bytes",
            "workloads.0.min_size=1KB more payload_bytes",
            "workloads.0.channels=2 more flows",
            "workloads.0.queue_pairs=2 more flows",
            "workloads.0.chunk=10KB more flows",
            "workloads.0.clear_to_send=true more duration_us",
            "topology.links_per_host=2 other duration_us",
            "topology.rails=2 more local_bytes",
            "topology.server.gpus=2 more local_bytes",
            "routing.vxlan=true more duration_us",
        ],
    ),
    (
        "ring",
        "topology.rails=2",
        &[
            "workloads.0.pxn=false more data_packet_hops",
            "topology.server.rate=10G more duration_us",
            "topology.server.latency=1ms more duration_us",
        ],
    ),
    (
        "ring",
        "workloads.0.clear_to_send=true switch.queues.2.egress.limit=0 nic.timeout=1ms",
        &["workloads.0.clear_to_send_dscp=16 more drops"],
    ),
    (
        "incast",
        "incast.size=8KB incast.load=10% incast.duration=1ms",
        &["workloads.0.load=50% more flows", "workloads.0.duration=5ms more flows"],
    ),
    ("ring", "topology.cores=2", &["topology.pods=2 more flows"]),
    ("ring", "topology.cores=2 topology.pods=2", &["topology.core_link.rate=1G more duration_us"]),
    (
        "ring",
        "topology.hosts_per_leaf=4 topology.spines=4 workloads.0.placement=cross_leaf workloads.0.queue_pairs=16",
        &[
            "topology.links_per_spine=8 less duration_us",
            "routing.balancing=pinned less duration_us",
            "routing.hash_queue_pair=false more duration_us",
        ],
    ),
    (
        "ring",
        "workloads.0.placement=cross_leaf routing.balancing=flowlet workloads.0.channels=3 topology.uplink.rate=40G nic.timeout=1ms",
        &["routing.flowlet_gap=0s more naks"],
    ),
    (
        "ring",
        "workloads.0.placement=cross_leaf routing.balancing=spray nic.timeout=1ms",
        &[
            "nic.out_of_order=true less retransmitted_packets",
            "nic.selective_repeat=true less retransmitted_packets",
        ],
    ),
    (
        "ring",
        "workloads.0.placement=cross_leaf routing.balancing=spray nic.out_of_order=true",
        &["nic.reorder_wait=0s more naks"],
    ),
    (
        "incast",
        "incast.period=1ms",
        &[
            "workloads.0.bursts=2 more flows",
            "workloads.0.fan_in=2 less flows",
            "workloads.0.operation=read less acks",
        ],
    ),
    (
        "lone",
        r#"nic.timeout=0 faults.0={"kind":"pause_storm","on":"host1","until":"1s"}"#,
        &["switch.watchdog.enabled=true more watchdog_storms"],
    ),
    (
        "lone",
        r#"nic.timeout=300ms switch.watchdog.enabled=true faults.0={"kind":"pause_storm","on":"host1","until":"250ms"}"#,
        &[
            "switch.watchdog.detection=1s less watchdog_storms",
            "switch.watchdog.restoration=1ms less duration_us",
            "switch.watchdog.action=forward less watchdog_drops",
        ],
    ),
    (
        "lone",
        r#"nic.timeout=1s faults.0={"kind":"bit_errors","on":"host1","ber":0.5,"until":"1ms"}"#,
        &["nic.adaptive_retransmission.enabled=true less duration_us"],
    ),
    (
        "lone",
        r#"nic.timeout=1s nic.adaptive_retransmission.enabled=true faults.0={"kind":"bit_errors","on":"host1","ber":0.5,"until":"1ms"}"#,
        &[
            "nic.adaptive_retransmission.first=2ms less duration_us",
            "nic.slow_restart.enabled=true more duration_us",
        ],
    ),
    (
        "lone",
        "switch.loss=2% nic.slow_restart.enabled=true",
        &[
            "nic.slow_restart.cut=cnp less duration_us",
            "nic.cnp_on_gap=true more cnps",
            "switch.periodic_loss=true other first_drop_us",
        ],
    ),
    ("incast", "", &["nic.congestion_control=hpcc less peak_queue_bytes"]),
    (
        "incast",
        "nic.congestion_control=hpcc",
        &[
            "nic.base_rtt=20us more peak_queue_bytes",
            "nic.hpcc.target_utilisation=50% more duration_us",
            "nic.hpcc.max_stage=100 more duration_us",
            "nic.hpcc.rate_ai=2G less duration_us",
            "nic.hpcc.min_rate=50G less duration_us",
            "nic.hpcc.int_multiplier=200 other duration_us",
        ],
    ),
    (
        "incast",
        "nic.congestion_control=timely incast.size=20MB",
        &[
            "nic.timely.t_low=400us more peak_queue_bytes",
            "nic.timely.t_high=50us other duration_us",
            "nic.timely.beta=0.01 more peak_queue_bytes",
            "nic.timely.min_rtt=10ms more peak_queue_bytes",
            "nic.timely.rate_ai=5G less duration_us",
            "nic.timely.rate_hai=10G other duration_us",
            "nic.timely.min_rate=25G less duration_us",
        ],
    ),
    (
        "incast",
        "nic.congestion_control=dctcp switch.queues.3.ecn.kmin=50KB switch.queues.3.ecn.kmax=50KB",
        &[
            "nic.dctcp.g=1 other ecn_marks",
            "nic.dctcp.rate_ai=10G more ecn_marks",
            "nic.dctcp.min_rate=90G more ecn_marks",
        ],
    ),
    (
        "incast",
        TRIMMING,
        &[
            "switch.queues.3.trim.enabled=false more drops",
            "switch.queues.3.trim.dscp=26 other trims",
            "nic.nscc.target_delay=50us more trims",
            "nic.nscc.initial_window=8KB less trims",
            "nic.nscc.timeout=2us more timeouts",
        ],
    ),
    (
        "ring",
        "nic.congestion_control=nscc workloads.0.placement=cross_leaf workloads.0.size=8MB topology.uplink.rate=100G \
         switch.queues.3.ecn.kmin=10KB switch.queues.3.ecn.kmax=40KB",
        &["nic.nscc.entropies=1 more duration_us", "nic.nscc.spraying=oblivious other duration_us"],
    ),
];

fn base(name: &str) -> Scenario {
    let flow = |name, dscp, from| {
        format!(
            r#"{{ "name": "{name}", "kind": "flows", "dscp": {dscp}, "flows": [{{ "from": "{from}", "to": "host0", "size": "1MB" }}] }}"#
        )
    };
    match name {
        "lone" => set(&lone("1MB"), "nic.timeout=1ms"),
        "incast" => incast("4MB"),
        "paused" => set(
            &incast("2MB"),
            "switch.queues.3.ecn.enabled=false switch.buffer.size=4MiB nic.timeout=1ms",
        ),
        "classes" => set(
            &star(3, &[flow("a", 26, "host1"), flow("b", 8, "host2")].join(",")),
            "nic.dcqcn.enabled=false",
        ),
        _ => set(
            &star(2, r#"{ "kind": "all_reduce", "ranks": "host*", "size": "1MB" }"#),
            "topology.leaves=2 topology.spines=2",
        ),
    }
}

fn measure(scenario: &Scenario, metric: &str) -> f64 {
    let result = serde_json::to_value(run(scenario)).unwrap();
    let places =
        [result["totals"].get(metric), result["onsets"].get(metric), result.pointer(metric)];
    places.into_iter().flatten().next().and_then(Value::as_f64).unwrap_or(f64::NAN)
}

#[test]
fn each_setting_moves_an_outcome() {
    let mut failures = Vec::new();
    for (name, changes, cases) in CASES {
        let scenario = set(&base(name), changes);
        for case in *cases {
            let [change, direction, metric] = case.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{case}")
            };
            let before = measure(&scenario, metric);
            let after = measure(&set(&scenario, change), metric);
            if !(direction != "less" && after > before || direction != "more" && after < before) {
                failures.push(format!("{case}: from {before} to {after}"));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn telemetry_settings_shape_the_series() {
    let sandbox = Sandbox::with(&lone("1MB"));
    let widths = |changes: &str| {
        sandbox.rocelab(&format!("run s.json --out out --set telemetry.interval=5us {changes}"));
        let series = sandbox.table("out/series.csv");
        series
            .iter()
            .filter(|row| row["node"] == "host0")
            .map(|row| number(row, "start_us"))
            .collect::<Vec<_>>()
    };
    // The flow takes 85.4 us.
    assert_eq!(widths("").len(), 18);
    assert_eq!(widths("--set telemetry.bins=4"), [0.0, 40.0, 80.0]);
}

#[test]
fn no_setting_is_left_out() {
    // These name things or have a single value. The rest are in the test above, or have their own.
    let exempt = [
        "version",
        "kind",
        "name",
        "algorithm",
        "from",
        "to",
        "receiver",
        "overrides",
        "faults",
        "tenants",
        "expect",
        "bins",
        "interval",
    ];
    let general = |key: &str| {
        key.split('.').filter(|part| part.parse::<u8>().is_err()).collect::<Vec<_>>().join(".")
    };
    let covered: BTreeSet<String> = CASES
        .iter()
        .flat_map(|(_, _, cases)| *cases)
        .map(|case| general(case.split('=').next().unwrap()))
        .collect();
    let mut keys = Vec::new();
    for name in ["lone", "incast", "ring"] {
        let full = set(
            &base(name),
            "topology.host_link.rate=100G topology.uplink.rate=100G topology.core_link.rate=100G",
        );
        leaves(&serde_json::from_str(&full.to_json()).unwrap(), "", &mut keys);
    }
    let missing: BTreeSet<String> = keys
        .iter()
        .map(|key| general(key))
        .filter(|key| !covered.contains(key) && !exempt.contains(&key.rsplit('.').next().unwrap()))
        .collect();
    assert!(keys.len() > 300 && missing.is_empty(), "{missing:?}");
}

#[test]
fn the_manual_lists_every_setting() {
    let manual =
        concat!(include_str!("../../docs/settings.md"), include_str!("../../docs/fabrics.md"));
    let mut keys = Vec::new();
    leaves(&serde_json::from_str(&lone("1").to_json()).unwrap(), "", &mut keys);
    for key in keys.iter().filter(|key| {
        ["switch.", "nic.", "routing."].iter().any(|section| key.starts_with(section))
    }) {
        assert!(manual.contains(&format!("{}`", key.rsplit('.').next().unwrap())), "{key}");
    }
}
