//! Cases whose answers come from arithmetic, from ns-3 or from hardware. `docs/model.md`
//! explains each.

mod buffers;
mod hardware;
mod ns3;
mod transport;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use crate::results::RunResult;
use crate::{Error, Scenario, Simulation};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Pass,
    /// Outside its tolerance, and published as such.
    Miss,
    Fail,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Check {
    pub case: String,
    pub check: String,
    pub expected: f64,
    pub ours: f64,
    /// These two are shares of the expected value.
    pub error: f64,
    pub tolerance: f64,
    pub outcome: Outcome,
    pub source: &'static str,
}

/// Nothing but the rounding of floating point.
const EXACT: f64 = 1e-9;

impl Check {
    fn new(check: impl Into<String>, expected: f64, ours: f64, tolerance: f64) -> Self {
        let error = if ours == expected { 0.0 } else { ours / expected - 1.0 };
        let outcome = if error.abs() <= tolerance { Outcome::Pass } else { Outcome::Fail };
        Self {
            case: String::new(),
            check: check.into(),
            expected,
            ours,
            error,
            tolerance,
            outcome,
            source: "",
        }
    }

    /// For a figure that the model is known not to reproduce. Its tolerance stays as it was set,
    /// and it fails if its error grows past `up_to`.
    fn known_miss(mut self, up_to: f64) -> Self {
        if self.error.abs() <= up_to && self.outcome == Outcome::Fail {
            self.outcome = Outcome::Miss;
        }
        self
    }
}

type Checks = Result<Vec<Check>, Error>;

struct Case {
    name: &'static str,
    source: &'static str,
    slow: bool,
    run: fn(&Bench) -> Checks,
}

impl Case {
    const fn new(name: &'static str, source: &'static str, run: fn(&Bench) -> Checks) -> Self {
        Self { name, source, slow: false, run }
    }

    const fn slow(self) -> Self {
        Self { slow: true, ..self }
    }
}

/// Runs a case's scenarios, with the user's changes in each.
struct Bench<'a> {
    case: &'static str,
    changes: &'a [(&'a str, &'a str)],
}

impl Bench<'_> {
    fn scenario(&self, scenario: &Value) -> Result<Scenario, Error> {
        Scenario::from_value(self.case, scenario)?.with_all(self.changes.iter().copied())
    }

    fn simulate(&self, scenario: &Value) -> Result<Simulation, Error> {
        let mut simulation = Simulation::new(&self.scenario(scenario)?)?;
        simulation.run();
        Ok(simulation)
    }

    fn result(&self, scenario: &Value) -> Result<RunResult, Error> {
        Ok(Simulation::new(&self.scenario(scenario)?)?.run())
    }

    /// Something of each run with the seeds 1 to `count`.
    fn over_seeds<T: Send>(
        &self,
        scenario: &Value,
        count: u64,
        measure: impl Fn(&Simulation) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let seeded = |seed: u64| {
            let mut scenario = scenario.clone();
            scenario["seed"] = seed.into();
            self.simulate(&scenario).map(|simulation| measure(&simulation))
        };
        (1..=count).into_par_iter().map(seeded).collect()
    }
}

/// `hosts` on one switch, with these flows.
fn star(hosts: u64, gbps: u64, metres: u64, flows: Value) -> Value {
    let link = json!({ "rate": format!("{gbps}G"), "cable": format!("{metres}m") });
    let mut scenario = json!({ "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": hosts, "host_link": link }, "workloads": [{ "kind": "flows" }] });
    scenario["workloads"][0]["flows"] = flows;
    scenario
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub(crate) fn run(filter: &str, quick: bool, changes: &[(&str, &str)]) -> Checks {
    let all = [transport::CASES, buffers::CASES, ns3::CASES, hardware::CASES].into_iter().flatten();
    let cases: Vec<&Case> =
        all.filter(|case| case.name.contains(filter) && !(quick && case.slow)).collect();
    if cases.is_empty() {
        return Err(Error::new(
            "",
            format!("no {}case is named like `{filter}`", if quick { "quick " } else { "" }),
            "try closed, ns3 or hardware",
        ));
    }
    let checks = cases.par_iter().map(|case| {
        let checks = (case.run)(&Bench { case: case.name, changes })?;
        Ok(checks
            .into_iter()
            .map(|check| Check { case: case.name.into(), source: case.source, ..check })
            .collect())
    });
    Ok(checks.collect::<Vec<Checks>>().into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}
