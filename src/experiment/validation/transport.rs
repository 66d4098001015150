//! Closed forms for the wire, the ring, DCQCN and go-back-N. Times are microseconds.

use serde_json::json;

use super::case::{ARITHMETIC, Case, CaseRunner, star};
use super::check::{Check, Checks, EXACT};
use crate::analysis::count;
use crate::device::cc::dcqcn::ReactionPoint;
use crate::fabric::Fabric;
use crate::units::Time;

pub(super) const CASES: &[Case] = &[
    Case::new("closed/lone-flow", ARITHMETIC, lone_flow),
    Case::new("closed/goodput", ARITHMETIC, goodput),
    Case::new("closed/ring", ARITHMETIC, ring),
    Case::new("closed/dcqcn", ARITHMETIC, dcqcn),
    Case::new("closed/go-back-n", ARITHMETIC, go_back_n).slow(),
];

/// The default switch and NIC latencies.
const LATENCIES: f64 = 0.7 + 1.0;

fn wire_time(bytes: f64, gbps: u64) -> f64 {
    bytes * 8.0 / gbps as f64 / 1000.0
}

fn lone_flow(runner: &CaseRunner) -> Checks {
    let check = |(packets, gbps, metres): (u64, u64, u64)| {
        let result = runner.result(&star(
            2,
            gbps,
            metres,
            json!([{ "from": "host0", "to": "host1", "size": 4096 * packets }]),
        ))?;
        // The first packet has the RETH and crosses both links; the rest follow it, and then the ACK.
        let bytes = 2.0 * 4194.0 + (packets - 1) as f64 * 4178.0 + 2.0 * 86.0;
        let expected = wire_time(bytes, gbps) + 2.0 * (0.01 * metres as f64 + LATENCIES);
        Ok(Check::new(
            format!("FCT of {}, {gbps}G, {metres} m (us)", count(packets as usize, "packet")),
            expected,
            result.totals.duration_us,
            EXACT,
        ))
    };
    [(1, 100, 3), (1000, 25, 300), (10_000, 400, 30)].map(check).into_iter().collect()
}

fn goodput(runner: &CaseRunner) -> Checks {
    let check = |(mtu, path_mtu, size): (u64, u64, u64)| {
        let flow = json!([{ "from": "host0", "to": "host1", "size": size, "messages": (100_000_000 / size).min(200_000), "depth": 1000 }]);
        let mut scenario = star(2, 100, 3, flow);
        scenario["nic"]["mtu"] = mtu.into();
        let expected = 100.0 * size as f64 / (size + 82 * size.div_ceil(path_mtu) + 16) as f64;
        // The last round trip is under 0.1% of the run.
        Ok(Check::new(
            format!("MTU {mtu}, {size} B messages (Gb/s)"),
            expected,
            runner.result(&scenario)?.workloads["flows"].goodput_gbps,
            0.001,
        ))
    };
    [
        (1500, 1024, 256),
        (1500, 1024, 65_536),
        (4191, 2048, 65_536),
        (9000, 4096, 5000),
        (9000, 4096, 1 << 20),
    ]
    .map(check)
    .into_iter()
    .collect()
}

fn ring(runner: &CaseRunner) -> Checks {
    let check = |ranks: u64| {
        let mut scenario = star(ranks, 400, 3, json!([]));
        scenario["workloads"][0] =
            json!({ "kind": "all_reduce", "ranks": "host*", "size": ranks << 20 });
        // A step is 256 packets with a RETH and immediate data, and the ACKs of the chunk coming in.
        let step = wire_time(256.0 * 4178.0 + 20.0 + 4194.0 + 16.0 * 86.0, 400) + 0.03 + LATENCIES;
        let expected = 2.0 * (ranks - 1) as f64 * step + 0.03 + LATENCIES;
        Ok(Check::new(
            format!("AllReduce of 1 MiB chunks, {ranks} ranks (us)"),
            expected,
            runner.result(&scenario)?.totals.duration_us,
            0.002,
        ))
    };
    [2, 8].map(check).into_iter().collect()
}

fn dcqcn(runner: &CaseRunner) -> Checks {
    let cut = 1.0 - 1023.0 / 2048.0;
    let alpha_decay = 1019.0f64 / 1024.0;
    // NVIDIA's second cut comes after 100 quiet periods of alpha. Its target is still the line rate.
    let after_two_cuts = 100.0 * cut * (1.0 - 1023.0 / 2048.0 * alpha_decay.powi(100));
    // The variant, the times of the CNPs, the time at which the rate is read, and the rate in Gb/s.
    let cases: [(&str, &[u64], u64, f64); 6] = [
        ("paper", &[0, 50, 100], 100, 12.5),
        ("paper", &[0, 50, 100], 100 + 5 * 55, 25.0 - 12.5 / 32.0),
        ("paper", &[0, 50, 100], 100 + 6 * 55, (25.0 - 12.5 / 32.0 + 25.04) / 2.0),
        ("nvidia", &[0], 0, 100.0 * cut),
        ("nvidia", &[0, 100], 399, after_two_cuts),
        ("nvidia", &[0, 100], 400, (after_two_cuts + 100.0) / 2.0),
    ];
    let check = |(variant, cnps, at, expected): (&str, &[u64], u64, f64)| {
        let mut scenario = star(2, 100, 3, json!([]));
        scenario["nic"]["dcqcn"]["variant"] = variant.into();
        let fabric = Fabric::resolve(&runner.scenario(&scenario)?.document)?;
        let rules = &fabric.nic(0, 0).reaction_point;
        let mut control = ReactionPoint::new(fabric.cable(0, 0).rate, rules);
        cnps.iter().for_each(|&us| control.on_cnp(Time::from_us(us), rules));
        control.catch_up(Time::from_us(at), rules);
        Ok(Check::new(
            format!("{variant}: CNPs at {cnps:?}, rate at {at} us (Gb/s)"),
            expected,
            control.rate().as_gbps(),
            EXACT,
        ))
    };
    cases.map(check).into_iter().collect()
}

/// A loss wastes the packets of a round trip. If the resent packet is lost too, no second NAK
/// comes, and a timeout is wasted as well.
fn go_back_n(runner: &CaseRunner) -> Checks {
    const PACKETS: u64 = 600_000;
    let check = |(loss, metres, timeout): (f64, u64, f64)| {
        let packet = wire_time(4178.0, 100);
        let mut scenario = star(
            2,
            100,
            metres,
            json!([{ "from": "host0", "to": "host1", "size": PACKETS * 4096 }]),
        );
        scenario["nic"] = json!({ "ack_every": 1, "timeout": format!("{timeout}us") });
        scenario["overrides"] =
            json!([{ "on": "leaf0", "facing": "host0", "switch": { "loss": loss } }]);
        let round_trip = 2.0 * (0.01 * metres as f64 + LATENCIES + wire_time(4178.0 + 86.0, 100));
        let rewind = 1.0 + (round_trip / packet).ceil();
        let stall = loss / (1.0 - loss) * timeout / packet;
        let cost = 1.0 + loss * (rewind + stall);
        // The relative standard deviation that the numbers of losses and of timeouts cause.
        let deviation = loss * (rewind + stall).hypot(stall / loss.sqrt())
            / (PACKETS as f64 * loss).sqrt()
            / cost;
        let name =
            format!("{}% loss, RTT {round_trip:.0} us, timeout {timeout} us (Gb/s)", 100.0 * loss);
        Ok(Check::new(
            name,
            100.0 * 4096.0 / 4178.0 / cost,
            runner.result(&scenario)?.workloads["flows"].goodput_gbps,
            3.0 * deviation,
        ))
    };
    let cases = [
        (0.001, 3, 65.0),
        (0.001, 5000, 260.0),
        (0.001, 50_000, 2100.0),
        (0.01, 3, 65.0),
        (0.05, 3, 1000.0),
    ];
    cases.map(check).into_iter().collect()
}
