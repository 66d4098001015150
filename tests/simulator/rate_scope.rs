//! DCQCN's state, kept for each queue pair or for each destination.

use rocelab::units::Time;
use rocelab::{Scenario, Simulation};

use crate::support::*;

/// Two short flows meet at host0, and their CNPs set their rates to 10 Gb/s for good. At 1 ms host1
/// sends `size` on a new queue pair to each of `receivers`, in a class that is never marked.
fn after_a_cut(receivers: &[&str], size: &str) -> Scenario {
    let flow = |to| format!(r#"{{ "from": "host1", "to": "{to}", "size": "{size}" }}"#);
    let flows = Vec::from_iter(receivers.iter().map(flow)).join(",");
    let workloads = format!(
        r#"{{ "kind": "incast", "senders": "host[1-2]", "receiver": "host0", "size": "32KiB" }},
        {{ "name": "later", "kind": "flows", "dscp": 8, "start": "1ms", "flows": [{flows}] }}"#
    );
    set(
        &star(4, &workloads),
        "switch.queues.3.ecn.kmin=0 switch.queues.3.ecn.kmax=0 nic.dcqcn.rate_scope=destination \
         nic.dcqcn.rate_to_set_on_first_cnp=10000 nic.dcqcn.rpg_min_rate=10000 \
         nic.dcqcn.rpg_ai_rate=0 nic.dcqcn.rpg_hai_rate=0",
    )
}

/// The time of the later flows, without the round trip of their last packet.
fn sending_us(mut simulation: Simulation) -> f64 {
    simulation.run().totals.duration_us - 1000.0 - 2.0 * ONE_WAY_US
}

#[track_caller]
fn assert_takes(scenario: &Scenario, us: f64) {
    assert_near(sending_us(Simulation::new(scenario).unwrap()), us, 0.01);
}

#[test]
fn a_cut_slows_each_queue_pair_to_the_same_destination_and_no_other() {
    let alone = wire_us(4e6);
    let shared = after_a_cut(&["host0"], "4MB");
    assert_takes(&shared, 10.0 * alone);
    assert_takes(&set(&shared, "nic.dcqcn.rate_scope=qp"), alone);
    assert_takes(&after_a_cut(&["host3"], "4MB"), alone);
    assert_takes(&after_a_cut(&["host0"; 3], "4MB"), 10.0 * alone);
    assert_takes(&set(&shared, "later.flows.0.rate=50G"), 2.0 * alone);
}

/// After `bytes` of frames the target gains 100 Gb/s, and the rate goes half way to it.
fn recovering_after(bytes: u64, size: &str) -> Scenario {
    let changes = format!(
        "nic.dcqcn.rpg_byte_reset={bytes} nic.dcqcn.rpg_byte_reset_unit=1 nic.dcqcn.rpg_threshold=0 \
         nic.dcqcn.rpg_time_reset=131071 nic.dcqcn.rpg_hai_rate=100000"
    );
    set(&after_a_cut(&["host0"; 2], size), &changes)
}

#[test]
fn the_byte_counter_counts_what_all_of_them_send() {
    // 1000 frames of 4158 bytes are 500 from each. Then two at 55 Gb/s fill the link.
    let slow = 500.0 * 4096.0;
    let expected = 10.0 * wire_us(slow) + wire_us(2.0 * (3e6 - slow));
    assert_takes(&recovering_after(4_158_000, "3MB"), expected);
}

#[test]
fn the_scope_changes_during_a_run() {
    let changed = |from: &str, to: &str| {
        let scenario = after_a_cut(&["host0"], "4MB");
        let scoped = |scope| set(&scenario, &format!("nic.dcqcn.rate_scope={scope}"));
        let mut simulation = Simulation::new(&scoped(from)).unwrap();
        simulation.advance_to(Time::from_us(1100));
        simulation.reconfigure(&scoped(to)).unwrap();
        sending_us(simulation)
    };
    // Queue pairs that come to share take the lowest rate, and those that part keep the shared one.
    assert_near(changed("qp", "destination"), 100.0 + 10.0 * (wire_us(4e6) - 100.0), 0.01);
    assert_near(changed("destination", "qp"), 10.0 * wire_us(4e6), 0.01);
}

#[test]
fn a_fast_run_counts_the_skipped_bytes_of_all_of_them() {
    let slow = 20_000.0 * 4096.0;
    let expected = 10.0 * wire_us(slow) + wire_us(2.0 * (100e6 - slow));
    let result = run(&set(&recovering_after(40_000 * 4158, "100MB"), "fast=10%"));
    assert!(result.fast.unwrap().simulated_share < 0.75);
    assert_near(result.totals.duration_us - 1000.0, expected, 0.03);
}

#[test]
fn import_reads_the_scope_from_mlxconfig() {
    let sandbox = Sandbox::new();
    for (value, scope) in
        [("DEVICE_DEFAULT(0)", None), ("1", Some("destination")), ("2", Some("qp"))]
    {
        sandbox.write("nic.txt", format!("RPG_AI_RATE_P1 5\nROCE_CC_SHAPER_COALESCE_P1 {value}\n"));
        sandbox.rocelab("import nic nic.txt --out nic --force").expect(0, &[]);
        let settings = sandbox.json("nic/settings.json");
        assert_eq!(settings["nic"]["dcqcn"]["rate_scope"].as_str(), scope, "{settings}");
    }
}
