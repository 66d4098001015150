//! Closed forms and device figures for thresholds, headroom and marking.

use serde_json::{Value, json};

use super::case::{ARITHMETIC, Case, CaseRunner, star};
use super::check::{Check, Checks, EXACT};
use crate::analysis::count;
use crate::results::tables::PortRow;
use crate::{Error, Simulation};

pub(super) const CASES: &[Case] = &[
    Case::new("closed/dynamic-threshold", ARITHMETIC, dynamic_threshold),
    Case::new("closed/headroom", ARITHMETIC, least_headroom),
    Case::new("closed/marking", ARITHMETIC, marking),
    Case::new(
        "closed/tomahawk5",
        "sonic-mgmt's Tomahawk 5 hardware tests: pauses at 120,117, 60,096, 30,085, 15,079 and 7,577 packets",
        tomahawk5,
    ),
    Case::new(
        "closed/spectrum4",
        "SONiC's pg_profile_lookup.ini for the ACS-SN5600, rounded up to cells of 192 bytes",
        spectrum4,
    ),
];

/// Makes host0 drain almost nothing, so that the packets sent to it stay in the switch until `stop`.
fn block_receiver(mut scenario: Value, stop: &str) -> Value {
    scenario["overrides"] = json!([{ "on": "host0", "nic": { "receive": { "rate": "10kbps" } } }]);
    scenario["switch"]["queues"]["3"]["ecn"]["enabled"] = false.into();
    scenario["stop"] = stop.into();
    scenario
}

/// A figure of the switch port that faces `host`.
fn port_figure(simulation: &Simulation, host: u64, value: impl Fn(&PortRow) -> u64) -> f64 {
    let port = simulation.port_rows().find(|row| row.peer == format!("host{host}"));
    port.map_or(f64::NAN, |row| value(&row) as f64)
}

/// Each of N blocked priority groups settles at alpha / (1 + N alpha) of the pool.
fn dynamic_threshold(runner: &CaseRunner) -> Checks {
    let check = |(groups, alpha): (u64, f64)| {
        let flows =
            json!([{ "from": format!("host[1-{groups}]"), "to": "host0", "size": "100MB" }]);
        let mut scenario = block_receiver(star(17, 100, 3, flows), "3ms");
        scenario["switch"]["buffer"]["size"] = (32_000_000 + 17 * 256_000).into();
        scenario["switch"]["queues"]["3"]["pfc"] = json!({ "alpha": alpha, "headroom": 256_000 });
        let occupancy =
            port_figure(&runner.simulate(&scenario)?, 1, |port| port.peak_ingress_bytes);
        // Priority groups grow by whole packets, each under 0.3% of the smallest answer.
        Ok(Check::new(
            format!("{}, alpha {alpha}, 32 MB pool (bytes)", count(groups as usize, "group")),
            alpha * 32e6 / (1.0 + groups as f64 * alpha),
            occupancy,
            0.005,
        ))
    };
    [(1, 0.125), (4, 0.125), (2, 1.0), (16, 1.0)].map(check).into_iter().collect()
}

/// Each further blocked priority group pauses at about half the occupancy of the one before.
fn tomahawk5(runner: &CaseRunner) -> Checks {
    const PACKETS: [f64; 5] = [120_117.0, 60_096.0, 30_085.0, 15_079.0, 7577.0];
    let flows = (1..=5).map(|host| json!({ "from": format!("host{host}"), "to": "host0", "size": "100MB", "start": format!("{host}ms") }));
    // Ports 0 to 5 of the 12 share a slice.
    let mut scenario = block_receiver(star(12, 400, 3, flows.collect()), "7ms");
    scenario["switch"]["profile"] = "tomahawk5".into();
    let simulation = runner.simulate(&scenario)?;
    let pause_point = |host| port_figure(&simulation, host, |port| port.peak_ingress_bytes);
    // The hardware's counts include a few dozen packets outside the pool, which are 1% of the last.
    let check = |host: u64| {
        Check::new(
            format!("pause point of group {host} over the first's"),
            PACKETS[host as usize - 1] / PACKETS[0],
            pause_point(host) / pause_point(1),
            0.015,
        )
    };
    Ok((2..=5).map(check).collect())
}

/// Finds the least headroom that drops nothing, for frames of 258 bytes that take two cells.
fn least_headroom(runner: &CaseRunner) -> Checks {
    let check = |(gbps, quanta, metres): (u64, f64, u64)| {
        let flows = json!([{ "from": "host1", "to": "host0", "size": 180, "messages": 20_000, "depth": 20_000 }]);
        let mut scenario = block_receiver(star(2, gbps, metres, flows), "300us");
        let mut lossy_cells = 0;
        let mut lossless_cells = 8192;
        while lossless_cells - lossy_cells > 1 {
            let cells = (lossy_cells + lossless_cells) / 2;
            scenario["switch"]["queues"]["3"]["pfc"] =
                json!({ "xoff": "200 cells", "headroom": format!("{cells} cells") });
            if runner.result(&scenario)?.totals.drops == Some(0) {
                lossless_cells = cells;
            } else {
                lossy_cells = cells;
            }
        }
        let in_flight = (10.0 * metres as f64 + 700.0) * gbps as f64 / 8.0 + 64.0 * quanta + 84.0;
        Ok(Check::new(
            format!("least lossless, {gbps}G, {metres} m (cells)"),
            2.0 * (in_flight / 278.0).ceil(),
            f64::from(lossless_cells),
            EXACT,
        ))
    };
    [(25, 80.0, 3), (100, 394.0, 3), (100, 394.0, 300), (400, 905.0, 3), (400, 905.0, 300)]
        .map(check)
        .into_iter()
        .collect()
}

/// Counts the ECN marks on a queue of known depth. A strict-priority flow blocks the port while
/// the queue fills, and releases the port by ending.
fn marking(runner: &CaseRunner) -> Checks {
    const RELEASE_US: f64 = 10_000.0 * 1106.0 * 0.08e-3;
    let mut checks = Vec::new();
    for (point, packets) in ["enqueue", "dequeue"]
        .into_iter()
        .flat_map(|point| [1000, 3500, 6000, 8000].map(|packets| (point, packets)))
    {
        let blocker = json!({ "from": "host2", "to": "host0", "size": 10_000 * 1024, "dscp": 48 });
        let mut scenario = star(
            3,
            100,
            3,
            json!([blocker, { "from": "host1", "to": "host0", "size": packets * 1024, "start": "5us" }]),
        );
        scenario["nic"] = json!({ "mtu": 1500, "dcqcn": { "enabled": false } });
        // A packet takes five cells, so Kmin and Kmax are 1,000 and 6,000 packets.
        let ecn =
            json!({ "kmin": "5000 cells", "kmax": "30000 cells", "pmax": 0.5, "mark_at": point });
        scenario["switch"]["queues"]["3"] = json!({ "pfc": { "alpha": "inf" }, "ecn": ecn });
        let result = runner.result(&scenario)?;
        let probabilities = (0..packets).map(|depth| {
            if depth > 6000 { 1.0 } else { (f64::from(depth) - 1000.0).max(0.0) / 10_000.0 }
        });
        let (expected, variance) = probabilities
            .fold((0.0, 0.0), |(sum, variance), p: f64| (sum + p, variance + p * (1.0 - p)));
        let marks = result.totals.ecn_marks.unwrap_or(0) as f64;
        checks.push(Check::new(
            format!("{point}: marks of {packets} queued packets"),
            expected,
            marks,
            3.0 * variance.sqrt() / expected.max(1.0),
        ));
        if (point, packets) == ("dequeue", 8000) {
            let first = result.onsets.first_mark_us.unwrap_or(f64::NAN);
            checks.push(Check::new(
                "dequeue: the first mark comes at the release (us)",
                RELEASE_US + 0.8,
                first,
                0.001,
            ));
        }
    }
    Ok(checks)
}

/// The headroom that the profile derives, against the values that SONiC ships.
fn spectrum4(runner: &CaseRunner) -> Checks {
    const SHIPPED: [(u64, [u64; 3]); 4] = [
        (100, [113_664, 126_976, 225_280]),
        (200, [131_072, 157_696, 355_328]),
        (400, [231_424, 283_648, 677_888]),
        (800, [257_024, 362_496, 1_150_976]),
    ];
    let check = |(gbps, metres, xoff): (u64, u64, u64)| -> Result<Check, Error> {
        let mut scenario =
            star(2, gbps, metres, json!([{ "from": "host1", "to": "host0", "size": 1 }]));
        scenario["switch"]["profile"] = "spectrum4".into();
        let ours = port_figure(&runner.simulate(&scenario)?, 1, |port| port.headroom_bytes);
        Ok(Check::new(
            format!("headroom, {gbps}G, {metres} m (bytes)"),
            xoff.next_multiple_of(192) as f64,
            ours,
            EXACT,
        ))
    };
    SHIPPED
        .into_iter()
        .flat_map(|(gbps, xoffs)| {
            [5, 40, 300].into_iter().zip(xoffs).map(move |(metres, xoff)| (gbps, metres, xoff))
        })
        .map(check)
        .collect()
}
