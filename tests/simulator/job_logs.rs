//! AICB files, NCCL logs and lists of flows in files.

mod aicb;
mod flow_files;
mod nccl_log;

use std::collections::BTreeMap;

use crate::support::Sandbox;

/// By kind and group, a count and the sum of the sizes.
type Totals = BTreeMap<String, (u64, u64)>;

fn totals(rows: &[(&str, u64, u64)]) -> Totals {
    rows.iter().map(|&(name, count, bytes)| (name.into(), (count, bytes))).collect()
}

/// What `describe` lists for a rank of the imported job.
fn described(sandbox: &Sandbox, rank: u32) -> Totals {
    let ran = sandbox.rocelab(&format!("describe scenario.json --json --rank {rank}"));
    let description = ran.expect(0, &[]).json();
    let mut totals = Totals::new();
    for row in description["workloads"]["job"]["collectives"].as_array().unwrap() {
        let [kind, over] = ["kind", "over"].map(|key| row[key].as_str().unwrap());
        let [count, size] = ["count", "size_bytes"].map(|key| row[key].as_u64().unwrap());
        let total = totals.entry(format!("{kind} {over}")).or_default();
        *total = (total.0 + count, total.1 + count * size);
    }
    totals
}

/// What the import's own summary lists for rank 0, less its receives.
fn summarised(summary: &str) -> Totals {
    let table = summary.lines().take_while(|line| !line.is_empty());
    let rows = table.filter_map(|line| {
        let words = Vec::from_iter(line.split_whitespace());
        let [name @ .., count, bytes] = &words[..] else { return None };
        let [count, bytes] = [count, bytes].map(|number| number.replace(',', "").parse().ok());
        Some((name.join(" "), (count?, bytes?)))
    });
    rows.filter(|(name, _)| !name.starts_with("receive") && !name.starts_with("Rank")).collect()
}

/// Imports a sample, and checks rank 0's totals in the summary and in `describe`.
fn check_sample(format: &str, file: &str, notes: &[&str], expected: &[(&str, u64, u64)]) {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    let sandbox = Sandbox::new();
    let ran = sandbox.rocelab(&format!("import {format} {samples}/workloads/{file}"));
    assert_eq!(summarised(&ran.expect(0, notes).out), totals(expected), "{file}");
    assert_eq!(described(&sandbox, 0), totals(expected), "{file}");
}
