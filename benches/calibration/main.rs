//! How near `calibrate` comes to the best of a whole grid on a fifth of its runs, beside random
//! search. Every figure is simulated and repeats exactly. `docs/calibration.md` has the table.

use std::process::Command;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use serde_json::Value;

const SEEDS: usize = 2;
const SEARCHES: u64 = 10;
const NEAR: f64 = 1.05;
const KMIN: &str = "switch.queues.3.ecn.kmin=10KB..160KB:x2";
const KMAX: &str = "switch.queues.3.ecn.kmax=160KB..2560KB:x2";
const ALPHA: &str = "switch.queues.3.pfc.alpha=1/64..1/4:x2";
const CASES: [(&str, &[&str]); 3] = [
    (
        "incast",
        &[
            KMIN,
            KMAX,
            "nic.dcqcn.rate_reduce_monitor_period=2,4,10,25,50",
            "nic.dcqcn.rpg_min_rate=100,1000,4000,10000,20000",
            "switch.queues.3.pfc.alpha=1",
        ],
    ),
    (
        "all-to-all",
        &[
            "switch.queues.3.ecn.kmax=80KB..1280KB:x2",
            ALPHA,
            "nic.dcqcn.rpg_min_rate=500..8000:x2",
            "nic.dcqcn.rpg_time_reset=20,50,100,300,600",
        ],
    ),
    ("slow-receiver", &[KMIN, KMAX, ALPHA, "nic.dcqcn.rpg_min_dec_fac=50,65,80,90,95"]),
];

fn rocelab(command: &str, (name, axes): (&str, &[&str]), more: &[&str]) -> Value {
    let file = format!("{}/benches/calibration/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let mut program = Command::new(env!("CARGO_BIN_EXE_rocelab"));
    program.args([command, &file, "--json", "--seeds", &SEEDS.to_string()]).args(more);
    let output =
        program.args(axes.iter().flat_map(|axis| ["--vary", axis])).output().expect("it starts");
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// Each point's settings and tail, as `calibrate` averages it. An infeasible point's is infinite.
fn grid(case: (&str, &[&str])) -> Vec<(Value, f64)> {
    let folder = tempfile::tempdir().expect("a folder");
    let sweep = rocelab("sweep", case, &["--out", folder.path().to_str().expect("a plain path")]);
    let points = sweep["points"].as_array().expect("a sweep");
    let mut grid: Vec<_> = points.iter().map(|point| (point["settings"].clone(), 1.0)).collect();
    for line in std::fs::read_to_string(folder.path().join("runs.jsonl")).expect("its runs").lines()
    {
        let run: Value = serde_json::from_str(line).expect("a run");
        let total = |key: &str| run["result"]["totals"][key].as_f64().unwrap_or(f64::INFINITY);
        let feasible = run["result"]["status"] == "complete"
            && total("drops") == 0.0
            && total("paused_share") <= 0.05;
        let tail = if feasible { total("tail_us") } else { f64::INFINITY };
        grid[run["point"].as_u64().expect("a point") as usize].1 *= tail.powf(1.0 / SEEDS as f64);
    }
    grid
}

/// How many searches came near the best, and how far over it they were.
fn verdict(mut ratios: Vec<f64>) -> String {
    ratios.sort_by(f64::total_cmp);
    let near = ratios.iter().filter(|&&ratio| ratio <= NEAR).count();
    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    format!(
        "{near} of {SEARCHES}; {:.1}%; {:.1}%",
        100.0 * (mean - 1.0),
        100.0 * (ratios[ratios.len() - 1] - 1.0)
    )
}

fn main() {
    println!(
        "| Scenario | Points | Within 5% of the best | Start over the best | Budget | `calibrate` | Random |\n|---|---|---|---|---|---|---|"
    );
    for case in CASES {
        let grid = grid(case);
        let best = grid.iter().map(|point| point.1).fold(f64::INFINITY, f64::min);
        let budget = grid.len() * SEEDS / 5;
        let calibrations: Vec<Value> = (1..=SEARCHES)
            .map(|seed| {
                rocelab(
                    "calibrate",
                    case,
                    &["--budget", &budget.to_string(), "--search-seed", &seed.to_string()],
                )
            })
            .collect();
        // What counts is what was recommended, as the grid has it. No recommendation is a miss.
        let of_grid = |found: &Value| {
            grid.iter()
                .find(|point| point.0 == found["recommended"])
                .map_or(f64::INFINITY, |point| point.1 / best)
        };
        // Random search spends the whole budget on points, and keeps none for checks.
        let random = |seed| {
            grid.sample(&mut Xoshiro256PlusPlus::seed_from_u64(seed), budget / SEEDS)
                .map(|point| point.1 / best)
                .fold(f64::INFINITY, f64::min)
        };
        let start = &calibrations[0]["baseline"];
        println!(
            "| {} | {} | {:.1}% | {:+.0}%{} | {} of {} | {} | {} |",
            case.0,
            grid.len(),
            100.0 * grid.iter().filter(|point| point.1 <= NEAR * best).count() as f64
                / grid.len() as f64,
            100.0 * (start["objective"].as_f64().expect("a number") / best - 1.0),
            if start["feasible"] == true { "" } else { ", infeasible" },
            budget,
            grid.len() * SEEDS,
            verdict(calibrations.iter().map(of_grid).collect()),
            verdict((1..=SEARCHES).map(random).collect()),
        );
    }
}
