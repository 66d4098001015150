//! Once queues have reached their depth, simulating a packet allocates nothing.

use rocelab::Simulation;
use rocelab::units::Time;

use crate::support::*;
use crate::transports::TRIMMING;

#[test]
fn the_steady_state_allocates_next_to_nothing() {
    let hpcc = "nic.congestion_control=hpcc";
    for changes in ["nic.ack_every=1", "nic.dcqcn.enabled=false", hpcc, TRIMMING] {
        let mut simulation = Simulation::new(&set(&incast("1GB"), changes)).unwrap();
        simulation.advance_to(Time::from_us(150_000));
        let before = simulation.result().totals.data_packet_hops.unwrap();
        let allocations =
            allocation_counter::measure(|| simulation.advance_to(Time::from_us(250_000)));
        let hops = simulation.result().totals.data_packet_hops.unwrap() - before;
        // A list may still double when it meets a new record.
        assert!(
            hops > 100_000 && allocations.count_total <= 10,
            "{changes}: {allocations:?} in {hops} hops"
        );
    }
}
