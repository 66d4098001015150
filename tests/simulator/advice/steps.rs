//! For each code: an example, the step that its finding advises, and a figure that the step improves.

use std::collections::BTreeSet;
use std::path::Path;

use rocelab::Scenario;
use rocelab::results::RunResult;

use super::{advice, example};
use crate::support::*;
use crate::transports::{TRIMMING, neighbours};

/// A figure of which less is better.
type Harm = fn(&RunResult) -> f64;

const DROPS: Harm = |result| result.totals.drops.unwrap() as f64;
const DURATION: Harm = |result| result.totals.duration_us;
const PAUSED: Harm = |result| result.totals.paused_us.unwrap();
const QUEUE: Harm = |result| result.totals.peak_queue_bytes.unwrap() as f64;
const RESENT: Harm = |result| result.totals.retransmitted_packets.unwrap() as f64;
const UNFINISHED: Harm = |result| (result.totals.flows - result.totals.flows_completed) as f64;
const VICTIM: Harm = |result| result.workloads["victim"].completion_us;
const RDMA: Harm = |result| result.workloads["rdma"].completion_us;
const JOB: Harm = |result| result.workloads["job"].completion_us;
const IDLE: Harm = |result| f64::from(u8::from(result.totals.flows == 0));

/// A code, a scenario by its name in [`base`], the changes that make the example, words of the
/// advice, the changes that follow that advice, and the figure that they must improve.
/// `Q.` stands for `switch.queues.3.`.
type Step = (&'static str, &'static str, &'static str, &'static str, &'static str, Harm);

const OFF: &str = "nic.dcqcn.enabled=false";

#[rustfmt::skip]
const CHECKS: &[Step] = &[
    ("mtu_mismatch", "incast", "switch.mtu=1500 nic.timeout=100us", "raise `switch.mtu` here to 4156", "switch.mtu=4156", DROPS),
    ("mtu_mismatch", "incast", "switch.mtu=1500 nic.timeout=100us", "lower the senders' `nic.mtu`", "nic.mtu=1500", DROPS),
    ("path_mtu_reduced", "nic-mtu-differs", "overrides.0.nic.mtu=600", "`nic.mtu` here to 4200", "overrides.0.nic.mtu=4200", DURATION),
    ("priority_mismatch", "incast", "switch.dscp_map.26=1", "`switch.dscp_map.26` to 3", "switch.dscp_map.26=3", DROPS),
    ("priority_mismatch", "incast", "incast.dscp=0", "such as 26", "incast.dscp=26", DROPS),
    ("priority_mismatch", "unpaused-acks", "in.size=5MB back.flows.0.size=5MB", "`nic.ack_priority` to auto", "nic.ack_priority=auto", DROPS),
    ("untrusted_marking", "incast", "switch.trust=none", "`switch.trust` to dscp", "switch.trust=dscp", DROPS),
    ("untrusted_marking", "incast", "switch.trust=pcp", "`nic.vlan` on the senders", "nic.vlan=true", DROPS),
    ("ecn_not_capable", "incast", "nic.ecn_capable=false", "`nic.ecn_capable`", "nic.ecn_capable=true", QUEUE),
    ("ecn_not_capable", "incast", "host0:nic.dcqcn.enabled=false", "`nic.dcqcn.enabled`", "host0:nic.dcqcn.enabled=true", QUEUE),
    ("ecn_not_capable", "neighbours", "storage.congestion_control=dctcp Q.ecn.kmax=200KB", "`switch.queues.0.ecn.enabled`", "switch.queues.0.ecn.enabled=true", QUEUE),
    ("pfc_mismatch", "tight", "nic.queues.3.pfc.enabled=false", "`nic.queues.3.pfc.enabled`", "nic.queues.3.pfc.enabled=true", DROPS),
    ("headroom_short", "tight", "Q.pfc.headroom=0", "to auto", "Q.pfc.headroom=auto", DROPS),
    ("buffer_overcommitted", "tight", "switch.buffer.headroom_pool=20KB", "raise `switch.buffer.headroom_pool` to", "switch.buffer.headroom_pool=200KB", DROPS),
    ("buffer_overcommitted", "tight", "switch.buffer.shared_pool=4MB Q.pfc.xoff=2MB", "lower `switch.queues.3.pfc.xoff`", "Q.pfc.xoff=500KB", QUEUE),
    ("pfc_before_ecn", "incast", "Q.pfc.xoff=200KB Q.ecn.kmin=900KB", "lower `switch.queues.3.ecn.kmin`", "Q.ecn.kmin=50KB Q.ecn.kmax=200KB", PAUSED),
    ("pfc_before_ecn", "incast", "Q.pfc.xoff=200KB Q.ecn.kmin=900KB", "raise `switch.queues.3.pfc.alpha` or `xoff`", "Q.pfc.xoff=2MB", PAUSED),
    ("pfc_before_ecn", "incast", "Q.ecn.kmin=40MB Q.ecn.kmax=50MB", "lower `switch.queues.3.ecn.kmin` and `kmax`", "Q.ecn.kmin=150KB Q.ecn.kmax=1MB", PAUSED),
    ("pfc_before_ecn", "incast", "Q.ecn.enabled=false", "`switch.queues.3.ecn.enabled`", "Q.ecn.enabled=true", PAUSED),
    ("drop_before_pause", "tight", "Q.egress.limit=300KB", "raise the limit to", "Q.egress.limit=600KB", DROPS),
    ("drop_before_pause", "wred-on-lossless", "", "`switch.queues.3.wred.enabled` off", "Q.wred.enabled=false", DROPS),
    ("ineffective_setting", "incast", "switch.queues.4.ecn.kmax=200KB", "the priority that the workloads use", "Q.ecn.kmax=200KB", QUEUE),
    ("off_rail", "off-rail", "", "the same switch as that NIC", "topology.links.1.to=rail0 topology.links.2.to=rail1", JOB),
    ("unconfigured_switch", "half-imported", "", "import its configuration too", "overrides.0.on=leaf*", DROPS),
    ("no_traffic", "silent", "", "more than one rank", "job.parallel.tensor=1", IDLE),
];

#[rustfmt::skip]
const LOSSES: &[Step] = &[
    ("packet_loss", "dscp0-beside-lossless", "", "DSCP 26", "copy.flows.1.dscp=26", DROPS),
    ("packet_loss", "sustained-loss", "", "turn PFC on", "Q.pfc.enabled=true nic.queues.3.pfc.enabled=true Q.egress.limit=null", DROPS),
    ("packet_loss", "sustained-loss", "", "`nic.dcqcn.enabled` on first, and `switch.queues.3.ecn.enabled`", "nic.dcqcn.enabled=true Q.ecn.enabled=true", DROPS),
    ("packet_loss", "incast", "Q.pfc.enabled=false Q.egress.limit=300KB", "`switch.queues.3.pfc.enabled` on", "Q.pfc.enabled=true Q.egress.limit=null", DROPS),
    ("packet_loss", "trimming", "Q.trim.enabled=false", "`switch.queues.3.trim.enabled` on", "Q.trim.enabled=true", DROPS),
    ("packet_loss", "neighbours", "switch.queues.0.egress.limit=200KB", "`congestion_control` dctcp", "storage.congestion_control=dctcp switch.queues.0.ecn.enabled=true switch.queues.0.ecn.kmin=30KB switch.queues.0.ecn.kmax=30KB", DROPS),
    ("tcp_interference", "neighbours", "storage.dscp=26", "a `dscp` such as 0", "storage.dscp=0", RDMA),
    ("tcp_interference", "neighbours", "", "raise `switch.queues.3.weight`", "Q.weight=9", RDMA),
    ("microburst_loss", "microbursts", "", "DSCP 26", "incast.dscp=26", DROPS),
    ("microburst_loss", "microbursts", "", "More buffer", "switch.queues.0.egress.limit=500KB", DROPS),
    ("microburst_loss", "microbursts", "", "spread out", "incast.jitter=500us", DROPS),
    ("cnp_loss", "incast-63-400g", "nic.dcqcn.cnp_dscp=8", "`switch.queues.1.guaranteed`", "switch.queues.1.guaranteed=9KiB", DROPS),
    ("cnp_loss", "incast-63-400g", "nic.dcqcn.cnp_dscp=8", "lower `switch.queues.3.pfc.alpha`", "Q.pfc.alpha=1/64", DROPS),
    ("threshold_mismatch", "tight", "Q.pfc.headroom=0", "raise `switch.queues.3.pfc.headroom`", "Q.pfc.headroom=auto", DROPS),
    ("threshold_mismatch", "tight", "switch.buffer.headroom_pool=20KB", "raise `switch.buffer.headroom_pool`", "switch.buffer.headroom_pool=1MB", DROPS),
    ("threshold_mismatch", "tight", "Q.egress.limit=300KB", "remove `switch.queues.3.egress.limit`", "Q.egress.limit=null", DROPS),
    ("threshold_mismatch", "tight", "switch.pause.quanta=100 switch.pause.refresh=0", "`switch.pause.quanta` to 65535", "switch.pause.quanta=65535 switch.pause.refresh=50%", DROPS),
    ("threshold_mismatch", "wred-on-lossless", "", "raise `wred.kmin`", "Q.wred.kmin=8MB Q.wred.kmax=9MB", DROPS),
    ("threshold_mismatch", "unpaused-acks", "in.size=5MB back.flows.0.size=5MB", "`nic.ack_dscp` to a DSCP that maps to priority 0", "nic.ack_dscp=0", DROPS),
    ("link_errors", "lone", r#"faults.0={"kind":"bit_errors","on":"host1","ber":1e-6}"#, "replace the cable", "faults=[]", DROPS),
    ("link_errors", "lone", r#"faults.0={"kind":"bit_errors","on":"host1","ber":1e-6}"#, "`nic.selective_repeat`", "nic.selective_repeat=true", RESENT),
    ("link_errors", "two-spines", r#"faults.0={"kind":"link_down","on":"leaf0","facing":"spine0","at":"20us","reconvergence":"3ms"}"#, "shorter `reconvergence`", "faults.0.reconvergence=100us", DURATION),
    ("link_errors", "lone", r#"faults.0={"kind":"slow_link","on":"host1","rate":"10G"}"#, "mend the link", "faults=[]", DURATION),
    ("retransmit_timeout", "incast", "incast.dscp=0 nic.timeout=50ms", "shorter `nic.timeout`", "nic.timeout=1ms", DURATION),
    ("retransmit_timeout", "lone", "nic.timeout=100us host1:link.rate=1G flows.flows.0.size=60KB", "raise `nic.timeout`", "nic.timeout=10ms", RESENT),
    ("reordering", "sprayed", "", "`nic.out_of_order` on", "nic.out_of_order=true", RESENT),
    ("reordering", "sprayed", "", "to ecmp", "routing.balancing=ecmp", RESENT),
];

#[rustfmt::skip]
const PAUSES: &[Step] = &[
    ("threshold_mismatch", "incast", "Q.pfc.xoff=200KB Q.ecn.kmin=900KB", "lower `switch.queues.3.ecn.kmin` and `kmax`", "Q.ecn.kmin=50KB Q.ecn.kmax=200KB", PAUSED),
    ("long_pauses", "incast", OFF, "`nic.dcqcn.enabled` on first", "nic.dcqcn.enabled=true", PAUSED),
    ("long_pauses", "incast", "Q.pfc.xoff=60KB", "raise `switch.queues.3.pfc.alpha` or `xoff`", "Q.pfc.xoff=2MB", PAUSED),
    ("long_pauses", "incast", "Q.pfc.xoff=60KB", "set `nic.window`", "nic.window=40KB", PAUSED),
    ("pause_storm", "dcqcn-off", "", "`nic.dcqcn.enabled` on first", "nic.dcqcn.enabled=true", PAUSED),
    ("pause_storm", "dcqcn-off", "nic.dcqcn.enabled=true Q.ecn.kmin=4MB Q.ecn.kmax=40MB Q.ecn.pmax=1%", "lower `switch.queues.3.ecn.kmin` and `kmax`", "Q.ecn.kmin=50KB Q.ecn.kmax=200KB", PAUSED),
    ("pause_storm", "storm-with-gaps", "switch.watchdog.enabled=false", "`switch.watchdog.enabled` on", "switch.watchdog.enabled=true switch.watchdog.detection=50ms", VICTIM),
    ("hol_blocking", "slow-receiver", "", "mend host0", "faults=[]", VICTIM),
    ("hol_blocking", "slow-receiver", "", "`nic.dcqcn.enabled` on first", "nic.dcqcn.enabled=true", VICTIM),
    ("watchdog_missed", "storm-with-gaps", "", "lower `switch.watchdog.detection`", "switch.watchdog.detection=50ms", VICTIM),
    ("pfc_watchdog", "pause-storm", "", "mend that host", "faults=[]", DROPS),
    ("pfc_deadlock", "deadlock", "", "turn `switch.watchdog` on", "switch.watchdog.enabled=true", UNFINISHED),
    ("pfc_deadlock", "deadlock", "switch.watchdog.enabled=true", "mend the links", "faults=[]", DURATION),
];

#[rustfmt::skip]
const DELAYS: &[Step] = &[
    ("deep_queue", "incast", "Q.ecn.kmin=5MB Q.ecn.kmax=10MB", "lower `switch.queues.3.ecn.kmin` and `kmax`", "Q.ecn.kmin=100KB Q.ecn.kmax=400KB", QUEUE),
    ("deep_queue", "incast", OFF, "`nic.dcqcn.enabled` on first", "nic.dcqcn.enabled=true", QUEUE),
    ("deep_queue", "incast-63-400g", "incast.size=1MB", "set `nic.window`", "nic.window=64KB", QUEUE),
    ("over_throttling", "incast", "nic.dcqcn.rpg_time_reset=3000", "shorter `nic.dcqcn.rpg_time_reset`", "nic.dcqcn.rpg_time_reset=50", DURATION),
    ("over_throttling", "incast", "nic.dcqcn.rpg_time_reset=3000", "higher `ecn.kmin` and `kmax`", "Q.ecn.kmin=8MB Q.ecn.kmax=30MB", DURATION),
    ("victim_flow", "victim-recovery", "", "shorter `nic.dcqcn.rpg_time_reset`", "nic.dcqcn.rpg_time_reset=50", |result| result.workloads["victim"].recovery_us.unwrap()),
    ("victim_flow", "victim-recovery", OFF, "different lossless priorities", "burst.dscp=34 switch.queues.4.pfc.enabled=true nic.queues.4.pfc.enabled=true", |result| VICTIM(result) - wire_us(300e6)),
    ("asymmetric_congestion", "collided", "", "adaptive `routing.balancing`", "flows.flows.0.via=null flows.flows.1.via=null routing.balancing=adaptive nic.out_of_order=true", DURATION),
    ("host_limited", "lone", "host1:nic.receive.rate=40G", "take data faster", "host1:nic.receive.rate=100G", DURATION),
    ("host_limited", "lone", "host1:nic.receive.rate=40G flows.dscp=0", "a priority that the NIC and the switch both pause", "flows.dscp=26", DROPS),
    ("host_limited", "lone", "nic.window=16KB", "raise `window`", "nic.window=100KB", DURATION),
    ("host_limited", "lone", "flows.flows.0.size=256 flows.flows.0.messages=4096 nic.message_rate=5000000", "larger messages", "flows.flows.0.size=4096 flows.flows.0.messages=256", DURATION),
    ("host_limited", "host-limited-collective", "", "lower `step_time`", "all_reduce.step_time=2us", DURATION),
    ("host_limited", "host-limited-collective", "", "larger `chunk`", "all_reduce.chunk=1MiB", DURATION),
    ("host_limited", "host-limited-collective", "", "more `channels`", "all_reduce.channels=4", DURATION),
    ("clear_to_send_delay", "clear-to-send-class", "", "`clear_to_send_dscp` such as 48", "job.clear_to_send_dscp=48", JOB),
    ("latency_bound", "ring", "job.chunk=4KB", "larger `chunk`", "job.chunk=256KB", JOB),
    ("latency_bound", "ring", "job.chunk=4KB", "more `channels`", "job.channels=4", JOB),
    ("latency_bound", "ring", "job.jitter=2ms", "lower `jitter`", "job.jitter=10us", JOB),
    ("slow_workload", "ring", "nic.dcqcn.rpg_max_rate=10000", "raise `nic.dcqcn.rpg_max_rate`", "nic.dcqcn.rpg_max_rate=50000", JOB),
    ("slow_workload", "ring", r#"tenants.0={"name":"t","rate":"10G"} job.tenant=t"#, "raise the tenant's `rate`", "tenants.0.rate=50G", JOB),
    ("slow_workload", "narrow", "", "add capacity", "topology.uplink.rate=400G", JOB),
    ("slow_workload", "narrow", "", "place the traffic", "job.placement=ordered", JOB),
    ("misleading_throughput", "permutation", "host5:nic.receive.rate=20G", "mend what held that flow up", "host5:nic.receive.rate=100G", DURATION),
    ("misleading_throughput", "straggler", "", "look at host1", "job.stragglers=[]", JOB),
];

/// The codes that have no next step of their own.
const WITHOUT_ADVICE: [&str; 1] = ["slow_step"];

fn base(name: &str) -> Scenario {
    let from = |name, changes: &str| set(&base(name), changes);
    match name {
        "incast" => set(&incast("5MB"), "nic.timeout=2ms"),
        "tight" => {
            from("incast", "incast.size=2MB switch.queues.3.pfc.xoff=100KB nic.dcqcn.enabled=false")
        }
        "microbursts" => set(
            &incast("100KB"),
            "incast.dscp=0 switch.queues.0.egress.limit=250KB incast.bursts=20 incast.period=1ms nic.timeout=20us nic.retries=100",
        ),
        "lone" => set(&lone("5MB"), "nic.timeout=1ms"),
        "trimming" => from("incast", TRIMMING),
        "neighbours" => neighbours("20MB"),
        "two-spines" => from(
            "lone",
            "topology.leaves=2 topology.spines=2 flows.flows.0.to=host2 flows.flows.0.via=spine0",
        ),
        "collided" => from(
            "two-spines",
            r#"flows.flows.1={"from":"host1","to":"host3","size":"5MB","via":"spine0"}"#,
        ),
        "sprayed" => from(
            "two-spines",
            "flows.flows.0.size=200KB flows.flows.0.via=null routing.balancing=spray spine0:switch.latency=3us",
        ),
        "ring" => {
            star(4, r#"{ "name": "job", "kind": "all_reduce", "ranks": "host*", "size": "4MB" }"#)
        }
        "narrow" => from(
            "ring",
            "topology.leaves=2 topology.spines=1 job.placement=cross_leaf job.size=1MB nic.dcqcn.enabled=false",
        ),
        "permutation" => star(16, r#"{ "kind": "permutation", "hosts": "host*", "size": "2MB" }"#),
        "silent" => star(
            2,
            r#"{ "name": "job", "kind": "training", "ranks": "host*", "parallel": { "tensor": 2 },
            "steps": [{ "kind": "compute", "time": "1ms" }, { "kind": "all_reduce", "size": "1MB" }] }"#,
        ),
        "straggler" => {
            from("silent", r#"job.parallel.tensor=1 job.stragglers=[{"on":"host1","slowdown":2}]"#)
        }
        "slow-receiver" | "pause-storm" | "deadlock" => Scenario::load(shipped(name)).unwrap(),
        _ => example(name),
    }
}

/// Each example has its finding with the advice, and following that improves the figure by a tenth.
fn assert_help(steps: &[Step]) {
    let mut failures = Vec::new();
    for &(code, name, wrong, words, step, harm) in steps {
        let [wrong, step] = [wrong, step].map(|changes| changes.replace("Q.", "switch.queues.3."));
        let scenario = set(&base(name), &wrong);
        let before = run(&scenario);
        if !before.findings.iter().any(|each| each.code == code && advice(each).contains(words)) {
            let said =
                Vec::from_iter(before.findings.iter().map(|each| (&each.code, advice(each))));
            failures.push(format!("{name} {wrong}: no {code} advises {words:?} in {said:?}"));
        }
        let [before, after] = [before, run(&set(&scenario, &step))].map(|result| harm(&result));
        if after >= 0.9 * before {
            failures.push(format!("{name} {wrong}: {step} takes {before} to {after}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_fixes_of_check_help() {
    assert_help(CHECKS);
}

#[test]
fn the_steps_against_loss_help() {
    assert_help(LOSSES);
}

#[test]
fn the_steps_against_pauses_help() {
    assert_help(PAUSES);
}

#[test]
fn the_steps_against_delay_help() {
    assert_help(DELAYS);
}

/// A code is a string such as "pause_storm" in the rules' source that is neither a word of the
/// scenario's schema nor the reason for a drop.
#[test]
fn every_code_has_an_example_and_is_in_the_manual() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap();
    let folders = ["src/analysis/audit", "src/analysis/diagnosis"];
    let files = folders.iter().flat_map(|folder| std::fs::read_dir(root.join(folder)).unwrap());
    let files =
        files.map(|entry| entry.unwrap().path()).chain(["src/engine/collect/findings.rs".into()]);
    let source = String::from_iter(files.map(|file| read(&file)));
    let other_words =
        Sandbox::new().rocelab("schema").out + &read("src/device/counters.rs".as_ref());
    let with_examples = [CHECKS, LOSSES, PAUSES, DELAYS].concat().into_iter().map(|step| step.0);
    let with_examples = BTreeSet::from_iter(with_examples.chain(WITHOUT_ADVICE));
    let is_code = |word: &&str| {
        let is_snake_case = word.trim_matches('_').contains('_')
            && word.bytes().all(|each| each.is_ascii_lowercase() || each == b'_');
        with_examples.contains(word)
            || is_snake_case && !other_words.contains(&format!("\"{word}\""))
    };
    let codes = BTreeSet::from_iter(source.split('"').filter(is_code));
    assert_eq!(codes, with_examples);
    let manual = read("docs/findings.md".as_ref());
    for code in codes {
        assert!(manual.contains(&format!("`{code}`")), "{code}");
    }
}
