//! A measurement and simulated runs as tables of the same ports, for `compare` and `explain`.

use super::Abort;
use super::trial::Runner;
use crate::analysis::list_first_few;
use crate::analysis::ports::{Join, Ports, devices_of};
use crate::results::measured::Counters;
use crate::results::metrics::Total;
use crate::results::signals::{Signal, Signals};
use crate::{Error, Scenario, Simulation};

/// What one simulated run counted.
#[derive(Debug, Clone)]
pub(super) struct PortRun {
    pub table: Vec<Signals>,
    /// `None` if work was left unfinished.
    pub tail_us: Option<f64>,
}

/// Runs each scenario on its seed.
pub(super) fn run(
    runner: &Runner,
    ports: &Ports,
    runs: &[(&Scenario, u64)],
) -> Result<Vec<PortRun>, Abort> {
    runner.add_planned(runs.len());
    runner.map(runs, |&(scenario, seed)| {
        let (summary, simulation) = runner.simulate(&scenario.on_seed(seed, false))?;
        let tail_us = summary.is_complete().then(|| summary.total(Total::Tail));
        Ok(PortRun { table: table(ports, &simulation), tail_us })
    })
}

fn table(ports: &Ports, simulation: &Simulation) -> Vec<Signals> {
    use Signal::*;
    let mut table = vec![Signals::default(); ports.rows().len()];
    for (row, port) in simulation.port_rows().enumerate() {
        let frames = port.pauses_sent + port.pause_refreshes_sent + port.pause_resumes_sent;
        for (sent, received, count) in [
            (TxBytes, RxBytes, port.tx_wire_bytes),
            (TxPackets, RxPackets, port.tx_data_packets),
            (PfcSent, PfcReceived, frames),
        ] {
            table[row][sent] = count as f64;
            table[ports.peer(row)][received] = count as f64;
        }
        let of_kind = match port.tier {
            0 => [
                (CnpsSent, Some(port.cnps_sent)),
                (CnpsHandled, port.cnps_handled),
                (CnpsIgnored, port.cnps_ignored),
                (OutOfSequence, Some(port.naks_sent)),
                (Timeouts, Some(port.timeouts)),
            ]
            .to_vec(),
            _ => [
                (Marks, Some(port.ecn_marks)),
                (PeakQueue, Some(port.peak_queue_bytes)),
                (LossyBytes, port.tx_lossy_bytes),
                (TxDrops, Some(0)),
            ]
            .to_vec(),
        };
        let own = &mut table[row];
        of_kind
            .iter()
            .for_each(|&(signal, count)| own[signal] = count.map_or(f64::NAN, |it| it as f64));
        (own[PausedUs], own[PausingUs], own[RxDrops]) = (port.paused_us, 0.0, 0.0);
    }
    let row = |node: &str, port: u16| {
        ports.rows_of(ports.topology.id(node).expect("of this topology")).start + usize::from(port)
    };
    simulation.pause_rows().for_each(|it| table[row(it.node, it.port)][PausingUs] += it.held_us);
    for drops in simulation.run.drops() {
        let signal = if drops.is_at_egress() { TxDrops } else { RxDrops };
        table[row(&drops.node, drops.port)][signal] += drops.packets as f64;
    }
    table
}

/// Joins `counters` to the ports, and gives each port's own counts.
pub(super) fn join(ports: &Ports, counters: &Counters, lossless: &[u8]) -> (Join, Vec<Signals>) {
    let devices = devices_of(counters, lossless);
    let join = Join::new(ports, &devices);
    let table = join.table(devices);
    (join, table)
}

/// Why a measurement cannot be set beside the scenario's ports.
pub(super) fn not_comparable(name: &str, join: &Join) -> Error {
    let devices = join.account.not_joined.iter().map(|(device, why)| format!("{device} ({why})"));
    let (cause, remedy) = match (join.account.measured, devices.len()) {
        (0, 0) => ("has no counters of ports".into(), "give the folder of `import telemetry` or `import counters`. A run's is its metrics.prom, imported"),
        (measured, 1..) => (
            format!("has no {} of the scenario: {}", if measured == 0 { "port" } else { "bytes on a port" }, list_first_few(devices)),
            "give them the topology's names with the --map of `import telemetry`; or, if the topology has no names, `import wiring`",
        ),
        _ => (
            "has no bytes or packets on the ports that the scenario's traffic uses, and every count is taken as a ratio to those".into(),
            "import them too, from a time at which the job ran",
        ),
    };
    Error::new("", format!("{name} {cause}"), remedy)
}
