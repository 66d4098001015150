//! Runs and configurations whose cause is known, and what their findings must say.

use std::ops::ControlFlow;

use rocelab::results::{Finding, Severity};
use rocelab::{Scenario, Simulation};

use super::{advice, example};
use crate::support::*;

fn check(scenario: &Scenario) -> Vec<Finding> {
    Simulation::new(scenario).unwrap().check().to_vec()
}

/// The finding that has `code`, a place that begins with `place`, and all of `words`.
#[track_caller]
fn assert_says<'a>(
    findings: &'a [Finding],
    code: &str,
    place: &str,
    words: &[&str],
) -> &'a Finding {
    let found = findings.iter().find(|each| {
        each.code == code
            && each.place.starts_with(place)
            && words.iter().all(|word| each.message.contains(word))
    });
    found.unwrap_or_else(|| panic!("no {code} at {place} with {words:?} in {findings:#?}"))
}

#[track_caller]
fn assert_never_advises(findings: &[Finding], words: &str) {
    assert!(findings.iter().all(|each| !advice(each).contains(words)), "{findings:#?}");
}

#[test]
fn flows_left_on_dscp_0_are_named_and_blamed() {
    let scenario = example("dscp0-beside-lossless");
    let checked = check(&scenario);
    let found = assert_says(
        &checked,
        "priority_mismatch",
        "host5",
        &["host6", "host7", "host8", "such as 26"],
    );
    assert_eq!((checked.len(), found.severity), (1, Severity::Warning));
    let findings = run(&scenario).findings;
    assert_says(&findings, "packet_loss", "leaf0:0", &["lossy priority 0", "DSCP 26"]);
    assert_never_advises(&findings, "kmin");
}

#[test]
fn dropped_cnps_are_blamed_on_the_lossless_traffic_that_filled_the_pool() {
    let result = run(&set(&example("incast-63-400g"), "nic.dcqcn.cnp_dscp=8"));
    assert!(result.totals.drops > Some(0));
    let words =
        ["CNPs of priority 1", "lossless traffic had filled the pool", "leaf0:0 (to host0)"];
    assert_says(&result.findings, "cnp_loss", "leaf0", &words);
    assert!(result.findings.iter().all(|each| each.code != "microburst_loss"));
}

#[test]
fn wred_on_a_lossless_queue_drops_before_it_pauses() {
    let scenario = example("wred-on-lossless");
    let checked = check(&scenario);
    assert_says(
        &checked,
        "drop_before_pause",
        "leaf0:0",
        &["Kmin of 100 KB", "Kmax of 300 KB", "pause only at"],
    );
    assert_eq!(checked.len(), 1);
    assert_says(&run(&scenario).findings, "threshold_mismatch", "leaf0:0", &["WRED"]);
    // WRED spares what ECN can mark.
    assert_eq!(check(&set(&scenario, "switch.queues.3.ecn.enabled=true")), []);
}

#[test]
fn sustained_loss_is_reported_with_its_cost() {
    let result = run(&example("sustained-loss"));
    let dropped = format!("dropped {} packets", result.totals.drops.unwrap());
    let words = [&dropped, "resent", "longer than alone", "turn PFC on", "ECN"];
    let found = assert_says(&result.findings, "packet_loss", "leaf0:0", &words);
    assert_eq!(found.severity, Severity::Warning);
    assert_says(&result.findings, "retransmit_timeout", "host", &["leaf0:0 (to host0) dropped"]);
}

#[test]
fn step_time_sets_the_pace_of_a_collective() {
    let scenario = example("host-limited-collective");
    let words = ["`step_time` sets the pace", "thresholds are not the cure and will not help"];
    let findings = run(&scenario).findings;
    assert_says(&findings, "host_limited", "workloads.all_reduce", &words);
    assert_eq!(findings.len(), 1);
    assert_eq!(run(&set(&scenario, "all_reduce.step_time=1us")).findings, []);
}

#[test]
fn a_storm_with_gaps_escapes_the_watchdog() {
    let findings = run(&example("storm-with-gaps")).findings;
    let words = ["longest unbroken pause, 150 ms, is under `detection`, 200 ms"];
    assert_says(&findings, "watchdog_missed", "leaf0:0", &words);
    assert_says(&findings, "hol_blocking", "host0", &["lower `switch.watchdog.detection`"]);
}

#[test]
fn without_dcqcn_no_threshold_is_advised() {
    let findings = run(&example("dcqcn-off")).findings;
    let words = ["senders do not run DCQCN", "`nic.dcqcn.enabled` on first"];
    assert_says(&findings, "pause_storm", "leaf0:0", &words);
    assert_never_advises(&findings, "kmin");
    assert_never_advises(&findings, "calibrate");
}

#[test]
fn a_nic_with_a_smaller_mtu_is_noted() {
    let checked = check(&example("nic-mtu-differs"));
    let found = assert_says(&checked, "path_mtu_reduced", "host1", &["path MTU of 1024", "NCCL"]);
    assert_eq!((checked.len(), found.severity), (1, Severity::Info));
}

#[test]
fn late_clear_to_send_messages_are_blamed() {
    let findings = run(&example("clear-to-send-class")).findings;
    let words = ["`job` took", "`job` host1 to host0", "clear_to_send_dscp"];
    assert_says(&findings, "clear_to_send_delay", "leaf0:0", &words);
    assert_eq!(check(&set(&example("clear-to-send-class"), "job.clear_to_send_dscp=48")), []);
}

#[test]
fn a_victim_has_its_loss_and_its_time_to_recover() {
    let scenario = example("victim-recovery");
    let result = run(&scenario);
    let victim = &result.workloads["victim"];
    let burst = &result.workloads["burst"];
    let burst_end = burst.start_us + burst.completion_us;
    assert_near(victim.burst_loss_us.unwrap(), victim.completion_us - wire_us(300e6), 0.05);
    assert_near(burst_end + victim.recovery_us.unwrap(), 7000.0, 0.1);
    assert_eq!(burst.recovery_us, None);
    let found = assert_says(
        &result.findings,
        "victim_flow",
        "leaf1:16",
        &["`victim` host31 to host1", "burst of `burst`", "95%"],
    );
    assert_eq!((found.severity, found.cost_us), (Severity::Warning, victim.burst_loss_us));
    // A burst under the other leaf leaves the victim alone.
    let apart = run(&set(&scenario, "burst.senders=host[2-15]"));
    assert_eq!(apart.workloads["victim"].burst_loss_us, None);
}

#[test]
fn acks_that_are_never_paused_are_named_by_check_and_by_run() {
    let scenario = example("unpaused-acks");
    let words = ["ACKs", "by priority 0", "never pauses", "ack_priority"];
    assert_says(&check(&scenario), "priority_mismatch", "host", &words);
    let findings = run(&scenario).findings;
    assert_says(&findings, "threshold_mismatch", "leaf0", &words);
    assert_never_advises(&findings, "pfc.headroom");
}

#[test]
fn cnps_may_move_to_another_strict_queue() {
    let moved = set(&incast("1MB"), "switch.dscp_map.48=4");
    assert_says(&check(&moved), "priority_mismatch", "leaf0", &["CNPs may wait"]);
    assert_eq!(check(&set(&moved, "switch.queues.4.strict=true")), []);
}

#[test]
fn like_warnings_are_one() {
    let workload = |index| {
        format!(r#"{{ "name": "w{index}", "kind": "permutation", "hosts": "host*", "size": 1 }}"#)
    };
    let many = star(4, &Vec::from_iter((0..20).map(workload)).join(","));
    assert_eq!(check(&set(&many, "switch.dscp_map.48=4")).len(), 1);
}

#[test]
fn a_kmin_that_no_traffic_can_reach_is_warned_of() {
    // One flow congests nothing, and two ports hold 2 × pool / (8 + 2).
    let pooled = set(&lone("1MB"), "switch.buffer.shared_pool=10MB switch.queues.3.ecn.kmax=20MB");
    let with_kmin =
        |changes: &str| check(&set(&pooled, &format!("switch.queues.3.ecn.kmin={changes}")));
    assert_says(
        &with_kmin("2.1MB"),
        "pfc_before_ecn",
        "leaf0:1",
        &["at any fan-in", "2.00 MB deep"],
    );
    assert_eq!(with_kmin("1.9MB"), []);
    let sliced = with_kmin("6MB switch.buffer.slices=2 switch.queues.3.pfc.alpha=8");
    assert_says(&sliced, "pfc_before_ecn", "leaf0:1", &["share a slice", "5.00 MB"]);
}

#[test]
fn a_workload_that_sends_nothing_is_warned_of() {
    let job = r#"{ "name": "job", "kind": "training", "ranks": "host*", "parallel": { "tensor": 8 },
        "steps": [{ "kind": "all_reduce", "over": "data", "size": "16MB" }] }"#;
    let sandbox = Sandbox::with(&star(8, job));
    for command in ["check", "run"] {
        sandbox
            .rocelab(&format!("{command} s.json"))
            .expect(0, &["warning: no_traffic at workloads.job", "sends nothing"]);
    }
}

#[test]
fn no_finding_begins_before_the_traffic() {
    // The late workload keeps the run going for seconds, and one bin holds the whole incast.
    let late = set(
        &incast("10MB"),
        r#"incast.start=4ms telemetry.interval=1s switch.queues.3.ecn.kmin=5MB switch.queues.3.ecn.kmax=10MB workloads.1={"name":"late","kind":"permutation","hosts":"host*","size":1,"start":"100s"}"#,
    );
    let result =
        Simulation::new(&late).unwrap().run_watched(|progress| match progress.now.as_us() > 5e6 {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        });
    assert_says(&result.findings, "deep_queue", "leaf0:0", &["between 4 ms and", "bins of 1 s"]);
    for finding in &result.findings {
        assert!(finding.start_us.is_none_or(|start| start >= 4000.0), "{finding:#?}");
    }
}

#[test]
fn pauses_over_a_twentieth_of_the_run_have_a_finding() {
    let idle = |start| {
        format!(
            r#"workloads.1={{"name":"late","kind":"permutation","hosts":"host*","size":1,"start":"{start}"}}"#
        )
    };
    let paused = set(&incast("2MB"), "nic.dcqcn.enabled=false switch.queues.3.pfc.xoff=100KB");
    // Each sender is paused for three quarters of the incast's 650 us.
    let result = run(&set(&paused, &idle("4ms")));
    assert_near(result.totals.paused_share.unwrap(), 0.75 * wire_us(8e6) / 4000.0, 0.1);
    assert_says(&result.findings, "long_pauses", "leaf0:0", &["4 ports", "of the run"]);
    assert!(
        run(&set(&paused, &idle("20ms"))).findings.iter().all(|each| each.code != "long_pauses")
    );
}

#[test]
fn flows_and_queue_pairs_are_counted_apart() {
    let bursts = set(&incast("5MB"), "incast.bursts=3 incast.period=2ms nic.dcqcn.enabled=false");
    assert_says(
        &run(&bursts).findings,
        "deep_queue",
        "leaf0:0",
        &["12 flows on 4 queue pairs", "and 1 more"],
    );
}
