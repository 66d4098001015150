//! Figures that others measured on real NICs without PFC, and published unreviewed.
//!
//! Slow restart's cut was chosen with the ConnectX-5's goodput and recovery in view, so those two
//! rows are marked as fitted. No other value was.

use serde_json::{Value, json};

use super::case::{Case, CaseRunner, star};
use super::check::{Check, Checks};
use super::hardware::CONGESTION_TOLERANCE;
use crate::analysis::statistics::mean;
use crate::results::tables::FlowRow;
use crate::units::Time;
use crate::{Error, Simulation};

const CONNECTX5: &str =
    "four ConnectX-5 Ex on a switch that only drops (ETH Zurich, openfabric-systems/simllm)";
const BLUEFIELD3: &str = "a BlueField-3 beside CUBIC (AtlanticBob/hpft-implementation); one run each, on a buffer that is not stated";

pub(super) const CASES: &[Case] = &[
    Case::new("hardware/lossy-incast", CONNECTX5, incast).slow(),
    Case::new("hardware/lossy-join", CONNECTX5, join_and_leave).slow(),
    Case::new("hardware/lossy-others", CONNECTX5, without_incast),
    Case::new("hardware/beside-tcp", BLUEFIELD3, beside_tcp).slow(),
];

/// A row, with the largest error that it is known to have.
fn check(name: impl Into<String>, measured: f64, ours: f64, max_error: f64) -> Check {
    Check::new(name, measured, ours, CONGESTION_TOLERANCE).known_miss(max_error)
}

fn ms(milliseconds: u64) -> Time {
    Time::from_us(1000 * milliseconds)
}

/// The payload that has been acknowledged on the flows that `counts`, in Gb.
fn gigabits(simulation: &Simulation, counts: impl Fn(&FlowRow) -> bool) -> f64 {
    simulation.flow_rows().filter(counts).map(|flow| flow.acked_bytes).sum::<u64>() as f64 * 8e-9
}

/// Four queue pairs, with this many WRITEs of 1 MiB each.
fn writes(from: &str, to: &str, messages: u64) -> Value {
    json!({ "from": from, "to": to, "size": "1MiB", "messages": messages, "depth": 1024, "queue_pairs": 4 })
}

fn connectx5(runner: &CaseRunner, flows: &[Value], nic: &Value) -> Result<Simulation, Error> {
    let off = json!({ "enabled": false });
    let mut scenario = star(4, 100, 3, flows.into());
    scenario["workloads"][0]["jitter"] = "10us".into();
    scenario["switch"]["queues"]["3"] =
        json!({ "pfc": off, "ecn": off, "egress": { "limit": "5.2MB" } });
    scenario["nic"] = json!({ "profile": "connectx5_v2", "timeout": "67.1ms", "queues": { "3": { "pfc": off } } });
    crate::scenario::path::merge(&mut scenario["nic"], nic)?;
    Simulation::new(&runner.scenario(&scenario)?)
}

/// The second second of a 2 to 1 incast.
fn incast(runner: &CaseRunner) -> Checks {
    let mut simulation = connectx5(runner, &[writes("host[1-2]", "host0", 100_000)], &json!({}))?;
    let [before, after] = [1000, 2000].map(|time| {
        simulation.advance_to(ms(time));
        let totals = simulation.result().totals;
        let ports = Vec::from_iter(simulation.port_rows());
        let wire = ports.iter().filter(|port| port.peer == "host0").map(|port| port.tx_wire_bytes);
        let handled = ports.iter().filter_map(|port| port.cnps_handled);
        let counts = [totals.drops, totals.data_packets, totals.cnps, Some(handled.sum())];
        let [drops, packets, cnps, handled] = counts.map(|count| count.unwrap_or(0) as f64);
        let [first, second] =
            ["host1", "host2"].map(|host| gigabits(&simulation, |it| it.from == host));
        [wire.sum::<u64>() as f64 * 8e-9, first, second, drops, packets, cnps, handled]
    });
    let [wire, first, second, drops, packets, cnps, handled] =
        std::array::from_fn(|index| after[index] - before[index]);
    Ok(vec![
        check("on the wire (Gb/s)", 99.4, wire, 0.0),
        check("goodput (Gb/s); fitted", 73.9, first + second, 0.0),
        check("lost at the switch (%)", 1.65, 100.0 * drops / packets, 1.0),
        check("the larger share (%)", 50.4, 100.0 * first.max(second) / (first + second), 0.0),
        check("CNPs sent each second", 2262.0, cnps, 1.0),
        check("CNPs handled for each one sent", 2.24, handled / cnps, 0.6),
    ])
}

/// The measured times are the medians of three runs, whose ranges are 3 to 39 ms and 5 ms to 2.3 s.
fn join_and_leave(runner: &CaseRunner) -> Checks {
    const JOIN_MS: usize = 10;
    const LINE_GBPS: f64 = 98.0;
    let mut second = writes("host2", "host0", 1000);
    second["start"] = json!(ms(JOIN_MS as u64));
    let mut simulation =
        connectx5(runner, &[writes("host1", "host0", 100_000), second], &json!({}))?;
    let totals = Vec::from_iter((0..=2500).map(|time| {
        simulation.advance_to(ms(time));
        ["host1", "host2"].map(|host| gigabits(&simulation, |flow| flow.from == host))
    }));
    // Each sender's rate in each millisecond from the join on.
    let rates =
        totals[JOIN_MS..].windows(2).map(|two| [0, 1].map(|it| 1e3 * (two[1][it] - two[0][it])));
    let rates = Vec::from_iter(rates);
    let until = |rates: &[[f64; 2]], test: fn([f64; 2]) -> bool| {
        rates.iter().position(|&rates| test(rates)).map_or(f64::NAN, |index| index as f64 + 1.0)
    };
    let down = until(&rates, |[first, _]| first <= 0.7 * LINE_GBPS);
    let fair = until(&rates, |[a, b]| a + b > LINE_GBPS / 2.0 && a.min(b) >= 0.45 * (a + b));
    let left = rates.iter().rposition(|[_, second]| *second > 0.0).map_or(0, |index| index + 1);
    let back = until(&rates[left..], |[first, _]| first >= 0.95 * LINE_GBPS);
    Ok(vec![
        check("a second sender joins: the first is down 30% after (ms)", 16.0, down, 1.0),
        check("the shares are fair after (ms)", 1800.0, fair, 1.0),
        check("it leaves: 95% is back after (ms); fitted", 447.0, back, 0.0),
    ])
}

fn without_incast(runner: &CaseRunner) -> Checks {
    let run = |flows: Value, nic: Value| {
        connectx5(runner, &[flows], &nic).map(|mut simulation| (simulation.run(), simulation))
    };
    let (spread, _) = run(writes("host0", "host[1-2]", 10), json!({}))?;
    let (lone, _) = run(writes("host1", "host0", 10), json!({}))?;
    let lost = lone.totals.drops.unwrap_or(0) as f64 / lone.totals.data_packets.unwrap_or(0) as f64;
    // The streams did not slow down. With selective repeat, each one's resends are its losses.
    let mut paced = writes("host[1-2]", "host0", 100);
    paced["rate"] = "14G".into();
    let (_, paced) =
        run(paced, json!({ "selective_repeat": true, "dcqcn": { "enabled": false } }))?;
    let losses = Vec::from_iter(
        paced.flow_rows().filter_map(|flow| Some(flow.retransmitted_packets? as f64)),
    );
    let most = losses.iter().copied().fold(0.0, f64::max) / mean(&losses);
    Ok(vec![
        check("1 to 2 (Gb/s)", 97.8, spread.workloads["flows"].goodput_gbps, 0.0),
        check("eight paced streams: the most loss over the mean", 1.005, most, 2.5),
        check("one sender: lost in the receiving NIC (%)", 0.18, 100.0 * lost, 1.0),
    ])
}

/// How the switch queues RDMA and TCP.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Queues {
    /// One queue, which above 156 KB marks RDMA and drops TCP.
    SharedEcn,
    SharedTailDrop,
    /// Two, with weights of 60 and 40.
    Separate,
}

/// The queues, the numbers of RDMA and TCP flows, and for go-back-N and selective repeat each the
/// measured Gb/s of one RDMA and one TCP flow, with the largest known errors.
type Row = (Queues, [u64; 2], [[(f64, f64); 2]; 2]);

const BESIDE_TCP: [Row; 6] = [
    (Queues::SharedEcn, [1, 1], [[(17.28, 0.3), (5.89, 0.8)], [(17.10, 0.3), (6.43, 0.7)]]),
    (Queues::SharedEcn, [1, 4], [[(9.73, 0.5), (3.45, 0.4)], [(9.73, 0.5), (3.45, 0.4)]]),
    (Queues::SharedEcn, [4, 1], [[(5.34, 0.0), (2.18, 0.4)], [(2.19, 1.3), (0.55, 10.0)]]),
    (Queues::SharedTailDrop, [1, 1], [[(0.86, 18.0), (0.37, 31.0)], [(0.45, 14.0), (0.35, 60.0)]]),
    (Queues::Separate, [1, 1], [[(13.88, 0.0), (9.64, 0.0)], [(13.88, 0.0), (9.62, 0.0)]]),
    (Queues::Separate, [4, 1], [[(1.17, 2.0), (3.46, 1.8)], [(3.47, 0.0), (9.64, 0.0)]]),
];

/// One 200G host sends both kinds to a 25G one.
fn coexistence(queues: Queues, flows: [u64; 2], is_selective: bool) -> Value {
    let off = json!({ "enabled": false });
    let step =
        json!({ "enabled": queues != Queues::SharedTailDrop, "kmin": "156KB", "kmax": "156KB" });
    // ib_write_bw keeps 128 messages outstanding, and iperf3 sends one stream.
    let flows = [(flows[0], "64KiB", 1_000_000), (flows[1], "64GiB", 1)].map(|(count, size, messages)| {
        json!([{ "from": "host1", "to": "host0", "size": size, "messages": messages, "queue_pairs": count }])
    });
    let links = [("host1", "200G"), ("host0", "25G")]
        .map(|(host, rate)| json!({ "from": host, "to": "switch", "rate": rate }));
    json!({
        "topology": { "hosts": "host[0-1]", "switches": "switch", "links": links },
        "switch": { "profile": "spectrum4", "queues": {
            "3": { "pfc": off, "ecn": step, "wred": step, "weight": 60 },
            "0": { "weight": 40 },
        } },
        "nic": { "profile": "connectx7_v2", "mtu": 1500, "selective_repeat": is_selective, "queues": { "3": { "pfc": off } } },
        "workloads": [
            { "name": "rdma", "kind": "flows", "flows": flows[0] },
            { "name": "tcp", "kind": "tcp", "flows": flows[1], "dscp": if queues == Queues::Separate { 0 } else { 26 } },
        ],
    })
}

/// The second half of a second of each setting.
fn beside_tcp(runner: &CaseRunner) -> Checks {
    let mut checks = Vec::new();
    for (queues, flows @ [rdma, tcp], measured) in BESIDE_TCP {
        for (is_selective, measured) in [false, true].into_iter().zip(measured) {
            let scenario = runner.scenario(&coexistence(queues, flows, is_selective))?;
            let mut simulation = Simulation::new(&scenario)?;
            let [before, after] = [500, 1000].map(|time| {
                simulation.advance_to(ms(time));
                ["rdma", "tcp"].map(|name| gigabits(&simulation, |flow| flow.workload.0 == name))
            });
            let queues = match queues {
                Queues::SharedEcn => "shared, ECN",
                Queues::SharedTailDrop => "shared, tail drop",
                Queues::Separate => "separate",
            };
            let recovery = if is_selective { "selective" } else { "go-back-N" };
            for (kind, (name, (gbps, max_error))) in
                ["RDMA", "TCP"].iter().zip(measured).enumerate()
            {
                let ours = (after[kind] - before[kind]) / 0.5 / flows[kind] as f64;
                let name = format!("{queues}, {rdma}:{tcp}, {recovery}: {name} (Gb/s)");
                checks.push(check(name, gbps, ours, max_error));
            }
        }
    }
    Ok(checks)
}
