//! What an online heuristic that changes nothing adds to a run, in process and at 100 us.

use std::time::Instant;

use rocelab::heuristics::{Control, Failure, Online, Settings, steer};
use rocelab::results::Observation;
use rocelab::{Scenario, Simulation};

const ROUNDS: usize = 61;
const SCENARIOS: [&str; 9] = [
    "suite/all-to-all",
    "suite/allreduce",
    "suite/degraded-link",
    "suite/incast",
    "suite/mixed",
    "suite/shifting",
    "suite/slow-receiver",
    "incast",
    "permutation",
];

struct Idle;

impl Online for Idle {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        std::hint::black_box(observation);
        Ok(Settings::new())
    }
}

fn main() {
    println!("| Scenario | Observed over plain: median (quartiles) |\n|---|---|");
    for name in SCENARIOS {
        let scenario =
            Scenario::load(format!("{}/scenarios/{name}.json", env!("CARGO_MANIFEST_DIR")))
                .expect("a shipped scenario");
        let time = |is_observed: bool| {
            let began = Instant::now();
            let result = if is_observed {
                steer(&scenario, &mut Idle, &Control::default())
            } else {
                Simulation::new(&scenario).map(|mut plain| plain.run())
            };
            std::hint::black_box(result.expect("a valid scenario"));
            began.elapsed().as_secs_f64()
        };
        // Each goes first in half of the rounds.
        let ratio = |round: usize| {
            if round.is_multiple_of(2) {
                time(true) / time(false)
            } else {
                time(false).recip() * time(true)
            }
        };
        let mut ratios =
            Vec::from_iter((0..if name == "permutation" { 9 } else { ROUNDS }).map(ratio));
        ratios.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| ratios[ratios.len() * quarter / 4]);
        println!("| {name} | {median:.3} ({low:.3} to {high:.3}) |");
    }
}
