//! Seeded tests over random fabrics, settings, traffic and faults.

mod generator;
mod traffic;

use generator::Generator;
use serde_json::{Value, json};

use super::Scheduler;
use super::reference::Reference;
use super::run::{Ending, Run};
use super::windowed::{EngineTuning, Windowed};
use crate::Scenario;
use crate::device::Node;
use crate::fabric::Fabric;
use crate::results::Status;
use crate::units::Time;

fn parse(scenario: &Value) -> Scenario {
    let (name, text) = traffic::TRACE;
    Scenario::with_files("scenario", scenario, &[(name, text.into())]).unwrap()
}

fn windowed_run(scenario: &Scenario, tuning: EngineTuning) -> Run<Windowed> {
    Run::new(&scenario.document, |model| Windowed::new(model, tuning)).unwrap()
}

fn advance(run: &mut Run<impl Scheduler>, until: Time) {
    while run.now < until && run.ending.is_none() {
        run.step(until);
    }
}

/// Everything that a run would write.
fn output(run: &Run<impl Scheduler>) -> String {
    let flows: Vec<_> = run.flow_rows().collect();
    let ports: Vec<_> = run.port_rows().collect();
    let pauses: Vec<_> = run.pause_rows().collect();
    serde_json::to_string(&(
        run.result(),
        flows,
        ports,
        pauses,
        run.series_rows().collect::<Vec<_>>(),
        run.step_rows().collect::<Vec<_>>(),
        run.iteration_rows().collect::<Vec<_>>(),
        run.job_series_rows().collect::<Vec<_>>(),
        run.episode_rows().map(|(bins, steps)| (Vec::from_iter(bins), Vec::from_iter(steps))),
    ))
    .unwrap()
}

fn any_scenario(generator: &mut Generator, seed: u64) -> Value {
    if seed.is_multiple_of(2) { generator.lossless(true) } else { generator.lossy() }
}

fn cases() -> std::ops::Range<u64> {
    0..std::env::var("ROCELAB_CASES").map_or(60, |cases| cases.parse().unwrap())
}

#[test]
fn threads_windows_cuts_and_clones_all_match_the_reference_scheduler() {
    for seed in cases() {
        let mut generator = Generator::new(seed);
        let text = any_scenario(&mut generator, seed);
        let scenario = parse(&text);
        let changes = [
            ("switch.queues.3.ingress.reserved", "700"),
            ("switch.queues.4.pfc.alpha", "1"),
            ("nic.dcqcn.rpg_max_rate", "9000"),
            ("nic.receive.rate", "30G"),
            ("switch.watchdog.detection", "40us"),
            ("nic.pause.refresh", "30%"),
        ];
        let changed = Fabric::resolve(&scenario.with_all(changes).unwrap().document).unwrap();
        let change_at = generator.one_in(3).then(|| Time::from_ps(generator.range(0, 40_000_000)));

        let mut reference = Run::new(&scenario.document, Reference::new).unwrap();
        if let Some(time) = change_at {
            advance(&mut reference, time);
            reference.reconfigure(changed.clone());
        }
        advance(&mut reference, Time::NEVER);
        let expected = output(&reference);

        for threads in 1..=3 {
            let window = Time::from_ps(generator.pick(&[1 << 22, 1 << 22, 77_777, 2000]));
            // Waking threads for every window of two events would only make the test slow.
            let mut run =
                windowed_run(&scenario, EngineTuning { threads, window, min_parallel_events: 12 });
            if let Some(time) = change_at {
                advance(&mut run, time);
                run.reconfigure(changed.clone());
            }
            for _ in 0..generator.range(0, 30) {
                let until = run.now + Time::from_ps(generator.range(0, 3_000_000));
                advance(&mut run, until);
            }
            let mut copy = run.clone();
            advance(&mut run, Time::from_us(100));
            advance(&mut copy, Time::NEVER);
            assert!(output(&copy) == expected, "seed {seed} on {threads} threads: {text}");
        }
    }
}

/// Lets what was still in flight at the end arrive, and checks that nothing stays charged.
fn assert_drains(run: &mut Run<Windowed>, seed: u64) {
    let until = run.now + Time::from_us(100_000);
    run.model.work = u64::MAX;
    while run.now < until {
        run.now = run.scheduler.advance(until.min(run.fault_state.next_change()), &run.model);
        run.apply_faults();
    }
    for (_, port, node) in run.ports() {
        let in_use = match node {
            Node::Switch(switch) => switch.cells_in_use(),
            Node::Host(host) => host.nic(port).bytes_in_use(),
        };
        assert_eq!(
            (in_use, node.mac(port).xoff_asserted, node.mac(port).paused),
            (0, 0, 0),
            "seed {seed}"
        );
    }
}

/// Each workload's delivered bytes, and its planned bytes: from its text or, where sizes are
/// random, from its flows.
fn payloads(run: &Run<Windowed>, scenario: &Value) -> (Vec<u64>, Vec<u64>) {
    let result = run.result();
    let each = |workload: &Value| {
        let name = workload["name"].as_str().unwrap();
        let drawn = || {
            run.flow_rows()
                .filter(|flow| flow.workload.0 == name)
                .filter_map(|flow| flow.size_bytes)
                .sum()
        };
        (
            result.workloads[name].payload_bytes,
            traffic::planned_bytes(workload).unwrap_or_else(drawn),
        )
    };
    scenario["workloads"].as_array().unwrap().iter().map(each).unzip()
}

fn acknowledged_by_hosts(run: &Run<Windowed>) -> u64 {
    run.flow_rows().filter(|flow| flow.to.starts_with("host")).map(|flow| flow.acked_bytes).sum()
}

#[track_caller]
fn assert_conserved(run: &Run<Windowed>, scenario: &Value) {
    let (delivered, planned) = payloads(run, scenario);
    assert_eq!(delivered, planned, "{scenario}");
    let totals = run.result().totals;
    let acknowledged = acknowledged_by_hosts(run);
    assert_eq!(
        (totals.flows_completed, acknowledged + totals.local_bytes.unwrap()),
        (totals.flows, totals.payload_bytes),
        "{scenario}"
    );
}

#[test]
fn the_cases_have_every_kind_of_workload_and_fault() {
    let cases: String =
        (0..60).map(|seed| any_scenario(&mut Generator::new(seed), seed).to_string()).collect();
    let schema = Scenario::schema();
    let words = |name: &str, pointer: &str| -> Vec<Value> {
        schema["$defs"][name]["oneOf"]
            .as_array()
            .unwrap()
            .iter()
            .map(|each| each.pointer(pointer).unwrap().clone())
            .collect()
    };
    let lists = [
        "FaultKind",
        "Algorithm",
        "Balancing",
        "Verb",
        "WatchdogAction",
        "Placement",
        "CongestionControl",
    ]
    .map(|name| words(name, "/const"));
    for word in lists.concat().into_iter().chain(words("Workload", "/properties/kind/const")) {
        assert!(cases.contains(&format!(":{word}")), "{word}");
    }
}

#[test]
fn a_lossless_class_delivers_every_byte_once_and_never_drops() {
    let mut paused = 0;
    for seed in 0..3 * cases().end {
        let text = Generator::new(1000 + seed).lossless(false);
        let mut run = windowed_run(&parse(&text), EngineTuning::new(1));
        advance(&mut run, Time::NEVER);
        let result = run.result();
        let totals = run.result().totals;
        assert_eq!(result.status, Status::Complete, "seed {seed}: {text}");
        assert_eq!(totals.drops, Some(0), "seed {seed}: {text}");
        // TCP and NSCC have timers that are shorter than these pauses, and TCP resends what is overtaken.
        let may_resend =
            [":\"tcp\"", ":\"nscc\""].iter().any(|word| text.to_string().contains(word));
        assert!(may_resend || totals.retransmitted_packets == Some(0), "seed {seed}: {text}");
        assert_conserved(&run, &text);
        assert_drains(&mut run, seed);
        paused += u64::from(totals.pause_frames > Some(0));
    }
    assert!(paused > cases().end, "too few cases paused to prove anything: {paused}");
}

#[test]
fn a_lossy_fabric_accounts_for_every_packet_and_flow() {
    let mut recovered = 0;
    let mut unfinished = 0;
    let mut trimmed = 0;
    for seed in 0..3 * cases().end {
        let text = Generator::new(2000 + seed).lossy();
        let mut run = windowed_run(&parse(&text), EngineTuning::new(1));
        advance(&mut run, Time::NEVER);
        let result = run.result();
        assert_eq!(run.flow_rows().count() as u64, result.totals.flows, "seed {seed}");
        assert!(acknowledged_by_hosts(&run) <= result.totals.payload_bytes);
        if run.ending == Some(Ending::Complete) {
            assert_conserved(&run, &text);
            assert_drains(&mut run, seed);
            trimmed += u64::from(result.totals.trims > Some(0));
            recovered += u64::from(result.totals.drops > Some(0));
        } else {
            let (delivered, planned) = payloads(&run, &text);
            assert!(delivered.iter().zip(&planned).all(|(a, b)| a <= b), "seed {seed}");
            assert!(
                result.findings.len() >= 2,
                "seed {seed} does not say what waits: {:?}",
                result.findings
            );
            unfinished += 1;
        }
    }
    assert!(recovered >= 10 && unfinished >= 10, "{recovered} recovered, {unfinished} unfinished");
    assert!(trimmed > 0, "no case recovered from a trim");
}

#[test]
fn one_message_alone_has_a_slowdown_of_exactly_one() {
    for seed in 0..3 * cases().end {
        let mut generator = Generator::new(3000 + seed);
        let (topology, gpus) = generator.topology(true);
        let flow = json!({ "from": gpus[0], "to": generator.pick(&gpus[1..]), "size": generator.range(1, 60_000) });
        let nic = json!({ "mtu": generator.pick(&[1500, 9000]), "ipv6": generator.one_in(2), "ack_every": 1000 });
        let routing = json!({ "balancing": generator.pick(&["ecmp", "pinned"]), "vxlan": generator.one_in(2) });
        let workload = json!({ "kind": "flows", "flows": [flow], "operation": generator.pick(&["write", "send", "read"]) });
        let text = json!({ "topology": topology, "nic": nic, "routing": routing, "workloads": [workload] });
        let mut run = windowed_run(&parse(&text), EngineTuning::new(1));
        advance(&mut run, Time::NEVER);
        let flow = run.flow_rows().next().unwrap();
        assert_eq!(flow.fct_us, flow.ideal_fct_us, "seed {seed}: {text}");
    }
}
