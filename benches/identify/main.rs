//! How often `identify` and `fit` recover values that are hidden in a simulated lab. Every figure
//! repeats exactly. `docs/compare.md` has the table. Two numbers choose other sets: the first, and
//! how many.

mod hidden_lab;

use hidden_lab::{Experiments, Recovery};

/// The most by which each measured number is off.
const NOISE: f64 = 0.02;
/// The sets take turns on these.
const SCENARIOS: [&str; 3] = [
    include_str!("../../scenarios/gpu-64.json"),
    include_str!("../../scenarios/incast.json"),
    r#"{ "topology": { "leaves": 2, "spines": 2, "hosts_per_leaf": 4, "host_link": { "rate": "200G" } },
         "nic": { "profile": "connectx7" }, "switch": { "profile": "tomahawk4" },
         "workloads": [{ "kind": "all_reduce", "ranks": "host*", "size": "1MiB" }] }"#,
];

fn main() {
    let numbers = Vec::from_iter(std::env::args().filter_map(|word| word.parse::<u64>().ok()));
    let [first, count] = numbers.try_into().unwrap_or([1, 20]);
    let labs = SCENARIOS.map(Experiments::identify);
    let mut all: Vec<Recovery> = Vec::new();
    for set in first..first + count {
        for each in labs[set as usize % labs.len()].recover(set, NOISE) {
            if !each.is_right() {
                println!("Set {set}: {} is {}, and fit says {}", each.key, each.hidden, each.found);
            }
            all.push(each);
        }
    }
    println!(
        "| Doubt | Sets | Determined | Right | Median ratio of the range's ends |\n|---|---|---|---|---|"
    );
    for key in indexmap::IndexSet::<_>::from_iter(all.iter().map(|each| &each.key)) {
        let own = Vec::from_iter(all.iter().filter(|each| each.key == *key));
        let determined = own.iter().filter(|each| each.is_determined()).count();
        let right = own.iter().filter(|each| each.is_right()).count();
        let ranges = own.iter().filter_map(|each| each.range());
        let mut ratios = Vec::from_iter(ranges.map(|[low, high]| high / low));
        ratios.sort_by(f64::total_cmp);
        let median = ratios.get(ratios.len() / 2).map_or(String::new(), |own| format!("{own:.2}"));
        println!("| `{key}` | {} | {determined} | {right} | {median} |", own.len());
    }
    let (choices, numbers): (Vec<_>, Vec<_>) = all.iter().partition(|each| each.is_choice());
    let right = |own: &[&Recovery]| own.iter().filter(|each| each.is_right()).count();
    println!("Choices recovered: {} of {}", right(&choices), choices.len());
    println!("Numbers within a stated range: {} of {}", right(&numbers), numbers.len());
    assert!(right(&choices) == choices.len() && 10 * right(&numbers) >= 9 * numbers.len());
}
