//! Figures that others measured on real NICs and published.

use serde_json::{Value, json};

use super::case::{Case, CaseRunner, star};
use super::check::{Check, Checks};
use crate::analysis::statistics::mean;
use crate::{Error, Simulation};

pub(super) const CASES: &[Case] = &[
    Case::new(
        "hardware/gpu-operator",
        "ib_write_bw in NVIDIA's GPU Operator guide (cloud-native-docs 52dcb7b); the 100G rate is inferred",
        gpu_operator,
    ),
    Case::new(
        "hardware/oracle",
        "ib_write_bw in Oracle's OKE guide (oci-hpc-oke 61d210a); the 100G rate is inferred",
        oracle,
    ),
    Case::new(
        "hardware/connectx5",
        "perftest on two ConnectX-5 back to back (jurajliskalc/ai-networking-academy)",
        connectx5,
    ),
    Case::new(
        "hardware/dcqcn-paper",
        "Zhu et al., SIGCOMM 2015, through summaries; the topology is recalled and unverified",
        dcqcn_paper,
    )
    .slow(),
    Case::new(
        "hardware/hpcc-testbed",
        "Li et al., SIGCOMM 2019, section 5.2: DCQCN on an FPGA NIC",
        hpcc_testbed,
    ),
];

const GOODPUT_TOLERANCE: f64 = 0.015;
/// The tolerance for testbeds whose settings are only partly published.
pub(super) const CONGESTION_TOLERANCE: f64 = 0.2;

/// A scenario of RDMA WRITEs between two NICs on a 1 m cable.
fn back_to_back(profile: &str, mtu: u64, flows: &Value) -> Value {
    let topology = json!({ "hosts": "host[0-1]", "links": [{ "from": "host0", "to": "host1", "rate": "100G", "cable": "1m" }] });
    json!({ "topology": topology, "nic": { "profile": profile, "mtu": mtu }, "workloads": [{ "kind": "flows", "flows": flows }] })
}

/// The goodput in Gb/s of a run like perftest's `ib_write_bw`.
fn write_bw(
    runner: &CaseRunner,
    profile: &str,
    mtu: u64,
    queue_pairs: usize,
    size: u64,
) -> Result<f64, Error> {
    let flow = json!({ "from": "host0", "to": "host1", "size": size, "messages": (50_000_000 / size).min(20_000) });
    Ok(runner.result(&back_to_back(profile, mtu, &vec![flow; queue_pairs].into()))?.workloads["flows"].goodput_gbps)
}

fn gpu_operator(runner: &CaseRunner) -> Checks {
    let goodput = |(size, measured)| {
        Ok(Check::new(
            format!("{size} B, path MTU 1024 (Gb/s)"),
            measured,
            write_bw(runner, "connectx6", 1500, 1, size)?,
            GOODPUT_TOLERANCE,
        ))
    };
    let mut checks = [(2048, 91.47), (4096, 92.06), (8 << 20, 92.39)]
        .map(goodput)
        .into_iter()
        .collect::<Checks>()?;
    let million_messages = write_bw(runner, "connectx6", 1500, 1, 512)? * 1000.0 / 8.0 / 512.0;
    checks.push(Check::new("512 B (million messages/s); fitted", 7.1, million_messages, 0.2 / 7.1));
    Ok(checks)
}

fn oracle(runner: &CaseRunner) -> Checks {
    Ok(vec![Check::new(
        "65536 B, 4 queue pairs (Gb/s)",
        98.01,
        write_bw(runner, "connectx6", 9000, 4, 65_536)?,
        GOODPUT_TOLERANCE,
    )])
}

fn connectx5(runner: &CaseRunner) -> Checks {
    // The model has one sharp limit on the message rate. The real NIC approaches that limit
    // gradually, and slows again on large messages for a reason that the source does not explain.
    // Each row is a message size, the measured Gb/s, and the largest known error.
    let sweep = [
        (256, 10.01, 0.0),
        (1024, 40.58, 0.0),
        (2048, 72.83, 0.11),
        (4096, 94.81, 0.04),
        (16_384, 96.71, 0.0),
        (65_536, 96.93, 0.0),
        (262_144, 92.0, 0.07),
    ];
    let goodput = |(size, measured, max_error)| {
        let name = format!("{size} B (Gb/s){}", if size == 256 { "; fitted" } else { "" });
        Ok(Check::new(
            name,
            measured,
            write_bw(runner, "connectx5", 9000, 1, size)?,
            GOODPUT_TOLERANCE,
        )
        .known_miss(max_error))
    };
    let mut checks = sweep.map(goodput).into_iter().collect::<Checks>()?;
    let round_trip = runner
        .result(&back_to_back(
            "connectx5",
            9000,
            &json!([{ "from": "host0", "to": "host1", "size": 2 }]),
        ))?
        .totals
        .duration_us;
    checks.push(Check::new("2 B write latency (us); fitted", 1.11, round_trip / 2.0, 0.03));
    Ok(checks)
}

/// The paper's three tiers at 40G: two pods of two ToRs and two leaves, under two spines. Flows
/// are cut off at 100 ms. Returns each flow's mean rate on the wire in Gb/s, by seed.
fn paper_rates(
    runner: &CaseRunner,
    dcqcn: bool,
    flows: &[(&str, &str)],
) -> Result<Vec<Vec<f64>>, Error> {
    let mut links: Vec<Value> = (1..=4)
        .map(|tor| json!({ "from": format!("h{tor}[1-5]"), "to": format!("t{tor}") }))
        .collect();
    links.extend(
        [("t[1-2]", "l[1-2]"), ("t[3-4]", "l[3-4]"), ("l[1-4]", "s[1-2]")]
            .map(|(from, to)| json!({ "from": from, "to": to })),
    );
    let flows = flows.iter().map(|(from, to)| json!({ "from": from, "to": to, "size": "1GB" }));
    let scenario = json!({
        "topology": { "hosts": "h[1-4][1-5]", "switches": "t[1-4],l[1-4],s[1-2]", "link": { "rate": "40G" }, "links": links },
        "switch": { "mtu": 1500, "buffer": { "size": "12MB" }, "queues": { "3": { "ecn": { "enabled": dcqcn, "kmin": "5KB", "kmax": "200KB", "pmax": "1%" } } } },
        "nic": { "mtu": 1500, "dcqcn": { "variant": "paper" } },
        "workloads": [{ "kind": "flows", "flows": Value::from_iter(flows) }],
        "stop": "100ms",
    });
    runner.over_seeds(&scenario, 9, |run| {
        run.flow_rows()
            .map(|flow| flow.acked_bytes as f64 * 8.0 * 1106.0 / 1024.0 / 100e6)
            .collect()
    })
}

fn dcqcn_paper(runner: &CaseRunner) -> Checks {
    let median = |runs: Vec<Vec<f64>>| {
        let mut first: Vec<f64> = runs.iter().map(|rates| rates[0]).collect();
        first.sort_by(f64::total_cmp);
        first[first.len() / 2]
    };
    // The first sender is alone on its port of the receiver's ToR, and the others share uplinks.
    let incast = [("h41", "h45"), ("h11", "h45"), ("h21", "h45"), ("h31", "h45")];
    let best =
        paper_rates(runner, false, &incast)?.iter().map(|rates| rates[0]).fold(0.0, f64::max);
    let victim = [("h15", "h21"), ("h1[1-4]", "h45"), ("h3[1-2]", "h45")];
    Ok(vec![
        Check::new(
            "PFC alone: the near sender's best of 9 seeds (Gb/s)",
            20.0,
            best,
            CONGESTION_TOLERANCE,
        ),
        Check::new(
            "DCQCN: the near sender's median (Gb/s)",
            10.0,
            median(paper_rates(runner, true, &incast)?),
            CONGESTION_TOLERANCE,
        ),
        Check::new(
            "PFC alone: the victim's median (Gb/s)",
            10.0,
            median(paper_rates(runner, false, &victim[..2])?),
            CONGESTION_TOLERANCE,
        ),
        Check::new(
            "and with two more senders (Gb/s)",
            4.5,
            median(paper_rates(runner, false, &victim)?),
            CONGESTION_TOLERANCE,
        ),
    ])
}

fn hpcc_testbed(runner: &CaseRunner) -> Checks {
    let flows = json!([{ "from": "host1", "to": "host0", "size": "20MB" }, { "from": "host[2-8]", "to": "host0", "size": "1MB", "start": "1ms" }]);
    // These latencies give about the testbed's round trip of 5.4 us in a rack. Pmax is from the
    // paper's simulator.
    let mut scenario = star(9, 25, 3, flows);
    scenario["nic"] = json!({ "mtu": 1500, "latency": "1.6us" });
    scenario["switch"]["queues"]["3"] = json!({ "pfc": { "alpha": 0.11 }, "ecn": { "kmin": "100KB", "kmax": "400KB", "pmax": "20%" } });
    let peak = |run: &Simulation| run.result().totals.peak_queue_bytes.unwrap_or(0) as f64 / 1000.0;
    Ok(vec![
        Check::new(
            "peak queue as seven senders join (KB)",
            550.0,
            mean(runner.over_seeds(&scenario, 5, peak)?),
            CONGESTION_TOLERANCE,
        )
        .known_miss(0.9),
    ])
}
