//! TCP against its closed forms.

use serde_json::{Value, json};

use super::case::{Case, CaseRunner};
use super::check::{Check, Checks};
use crate::analysis::statistics::mean;
use crate::units::Time;
use crate::{Error, Simulation};

const TOLERANCE: f64 = 0.1;
/// At an MTU of 1500: a segment's payload, and its bytes on the wire.
const MSS: f64 = 1448.0;
const SEGMENT_BYTES: f64 = 1538.0;

pub(super) const CASES: &[Case] = &[
    Case::new("closed/tcp-loss", "the mean windows of RFC 9438, section 5", mean_windows),
    Case::new("closed/tcp-cubic", "the mean windows of RFC 9438, section 5", cubic_at_long_delay)
        .slow(),
    Case::new("closed/tcp-dctcp", "RFC 8257, and its paper's peak of K + N packets", dctcp),
];

/// `senders` endless connections to host0 through one switch, with this round trip on the cables.
fn scenario(variant: &str, senders: u64, gbps: u64, rtt_us: u64) -> Value {
    let link = json!({ "rate": format!("{gbps}G"), "delay": format!("{}us", rtt_us / 4) });
    let flow = json!({ "from": format!("host[1-{senders}]"), "to": "host0", "size": "1TB" });
    json!({
        "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": senders + 1, "host_link": link },
        "switch": { "latency": "0s", "buffer": { "cell": 1 }, "queues": { "3": { "pfc": { "enabled": false } } } },
        "nic": { "mtu": 1500, "latency": "0s", "queues": { "3": { "pfc": { "enabled": false } } } },
        "workloads": [{ "kind": "tcp", "congestion_control": variant, "fast_convergence": false, "flows": [flow] }],
    })
}

/// The segments that a lone connection delivers in each round trip, if one in `packets` is lost.
/// The first `warm_up` round trips are left out.
fn mean_window(
    runner: &CaseRunner,
    variant: &str,
    (rtt_us, packets): (u64, u32),
    warm_up: u64,
) -> Result<f64, Error> {
    const ROUND_TRIPS: u64 = 2000;
    let mut scenario = scenario(variant, 1, 100, rtt_us);
    let loss = json!({ "loss": 1.0 / f64::from(packets), "periodic_loss": true });
    scenario["overrides"] = json!([{ "on": "leaf0", "facing": "host1", "switch": loss }]);
    let mut simulation = Simulation::new(&runner.scenario(&scenario)?)?;
    let [before, after] = [warm_up, warm_up + ROUND_TRIPS].map(|round_trips| {
        simulation.advance_to(Time::from_us(rtt_us * round_trips));
        simulation.result().totals.payload_bytes
    });
    Ok((after - before) as f64 / MSS / ROUND_TRIPS as f64)
}

/// At 100 us, CUBIC has Reno's window of √(1.5 / p).
fn mean_windows(runner: &CaseRunner) -> Checks {
    let cases = [("reno", 1000), ("reno", 10_000), ("cubic", 1000), ("cubic", 10_000)];
    let check = |(variant, packets): (&str, u32)| {
        let name = format!("{variant} at 100 us, 1 loss in {packets} (segments)");
        let ours = mean_window(runner, variant, (100, packets), 2000)?;
        Ok(Check::new(name, (1.5 * f64::from(packets)).sqrt(), ours, TOLERANCE))
    };
    cases.into_iter().map(check).collect()
}

/// At 100 ms, CUBIC's window is 1.054 × (RTT / p)^0.75. Without fast convergence it takes
/// over a hundred losses to come down to that from the end of slow start.
fn cubic_at_long_delay(runner: &CaseRunner) -> Checks {
    let check = |packets: u32| {
        let name = format!("at 100 ms, 1 loss in {packets} (segments)");
        let ours = mean_window(runner, "cubic", (100_000, packets), 12_000)?;
        Ok(Check::new(name, 1.054 * (0.1 * f64::from(packets)).powf(0.75), ours, TOLERANCE))
    };
    [10_000, 100_000].into_iter().map(check).collect()
}

/// With K at a third of the bandwidth-delay product, which is over the seventh that it needs.
fn dctcp(runner: &CaseRunner) -> Checks {
    const SENDERS: u64 = 4;
    const K_PACKETS: u64 = 70;
    let frame_bytes = SEGMENT_BYTES as u64 - 20;
    let mut scenario = scenario("dctcp", SENDERS, 25, 100);
    let step = K_PACKETS * frame_bytes;
    scenario["switch"]["queues"]["0"]["ecn"] =
        json!({ "enabled": true, "kmin": step, "kmax": step, "mark_at": "enqueue" });
    scenario["stop"] = "100ms".into();
    let simulation = runner.simulate(&scenario)?;
    let settled = Vec::from_iter(
        simulation.series_rows().filter(|bin| bin.peer == "host0" && bin.start_us >= 50_000.0),
    );
    let gbps = mean(settled.iter().map(|bin| bin.tx_gbps));
    let peak = settled.iter().map(|bin| bin.peak_queue_bytes).max().unwrap_or(0) / frame_bytes;
    Ok(vec![
        Check::new("the link's use (Gb/s)", 25.0, gbps, TOLERANCE),
        Check::new("peak queue (packets)", (K_PACKETS + SENDERS) as f64, peak as f64, TOLERANCE),
    ])
}
