//! uet-htsim's answers for NSCC, on inputs that go through the ordinary importer.

use serde_json::Value;

use super::case::{Case, CaseRunner};
use super::check::{Check, Checks};
use crate::analysis::statistics::mean;
use crate::interop::htsim::{self, Devices};

const SOURCE: &str = "uet-htsim 40ccb05: the mean of its 20 seeds against the mean of five of ours";
const SEEDS: u64 = 5;
/// Fewer resends than this vary too much from seed to seed to be compared.
const MIN_RESENDS: f64 = 1000.0;

pub(super) const CASES: &[Case] = &[
    Case::new("uet/01-lone-400g", SOURCE, nscc),
    Case::new("uet/02-incast-8to1-100g", SOURCE, nscc),
    Case::new("uet/03-incast-96to1-400g", SOURCE, nscc),
    Case::new("uet/04-permutation-64-800g", SOURCE, nscc).slow(),
    Case::new("uet/05-oversubscribed-128-200g", SOURCE, nscc).slow(),
];

fn nscc(runner: &CaseRunner) -> Checks {
    let [topology, matrix] = ["fabric.topo", "flows.cm"].map(|name| runner.file(name));
    let devices = Devices::Uec { mtu: runner.figure("/setup/mtu_bytes") as u64 };
    let scenario: Value = htsim::import(Some(&topology), Some(&matrix), None, devices)?.scenario;
    let runs = runner.over_seeds(&scenario, SEEDS, |simulation| {
        let result = simulation.result();
        let flows = &result.workloads["flows"];
        let mean_fct = flows.fct_us.filter(|_| result.passed()).map_or(f64::NAN, |fct| fct.mean);
        [mean_fct, flows.completion_us, result.totals.retransmitted_packets.unwrap_or(0) as f64]
    })?;
    let figures = [
        ("mean completion (us)", "mean_completion_us", 0.05),
        ("last completion (us)", "last_completion_us", 0.05),
        ("resends", "retransmissions", 0.15),
    ];
    let checks = figures.into_iter().enumerate().map(|(index, (name, key, tolerance))| {
        let expected = runner.figure(&format!("/over_20_seeds/{key}/mean"));
        Check::new(name, expected, mean(runs.iter().map(|run| run[index])), tolerance)
    });
    Ok(checks.filter(|check| check.check != "resends" || check.expected >= MIN_RESENDS).collect())
}
