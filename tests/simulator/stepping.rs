//! Advancing, cloning and changing a simulation from a program.

use std::ops::ControlFlow;

use rocelab::Simulation;
use rocelab::results::{RunResult, Status};
use rocelab::units::Time;

use crate::support::*;

#[test]
fn looking_and_changing_nothing_give_the_plain_result() {
    let scenario = incast("2MB");
    let mut simulation = Simulation::with_threads(&scenario, 2).unwrap();
    simulation.advance_to(Time::from_ns(12_345));
    assert_eq!(
        (simulation.now(), simulation.result().status),
        (Time::from_ns(12_345), Status::Incomplete)
    );
    simulation.reconfigure(&scenario).unwrap();
    assert_eq!(simulation.run_watched(|_| ControlFlow::Break(())).status, Status::Interrupted);
    assert_eq!(simulation.run(), run(&scenario));
}

#[test]
fn a_change_takes_effect_from_its_time() {
    let scenario = lone("10MB");
    let mut simulation = Simulation::new(&scenario).unwrap();
    simulation.advance_to(Time::from_us(400));
    simulation.reconfigure(&set(&scenario, "nic.dcqcn.rpg_max_rate=10000")).unwrap();
    let alone = 10e6 / 4096.0 * 4178.0 * 0.08e-3;
    assert_near(simulation.run().totals.duration_us, 400.0 + 10.0 * (alone - 400.0), 0.002);
}

#[test]
fn hardware_and_traffic_cannot_change_under_a_run() {
    let scenario = incast("1MB");
    let mut simulation = Simulation::new(&scenario).unwrap();
    for change in [
        "topology.host_link.rate=25G",
        "switch.buffer.cell=128",
        "nic.latency=2us",
        "incast.size=2MB",
        "seed=2",
    ] {
        assert!(simulation.reconfigure(&set(&scenario, change)).is_err(), "{change}");
    }
    assert_eq!(simulation.run(), run(&scenario));
}

#[test]
fn a_result_reads_back_whole() {
    let result = run(&set(
        &incast("8MB"),
        "switch.queues.3.pfc.headroom=0 nic.dcqcn.enabled=false stop=1ms",
    ));
    assert!(!result.drops.is_empty() && !result.findings.is_empty());
    assert_eq!(
        serde_json::from_str::<RunResult>(&serde_json::to_string(&result).unwrap()).unwrap(),
        result
    );
}
