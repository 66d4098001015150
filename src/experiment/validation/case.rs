//! A validation case, and the helpers with which cases build and run their scenarios.

use include_dir::{Dir, include_dir};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::check::Checks;
use crate::results::RunResult;
use crate::scenario::Source;
use crate::{Error, Scenario, Simulation};

/// The source of every closed form.
pub(super) const ARITHMETIC: &str = "arithmetic on the RoCEv2 wire format and the model's rules";

/// A named group of checks that have one source.
pub(super) struct Case {
    pub name: &'static str,
    pub source: &'static str,
    /// Whether `--quick` leaves the case out.
    pub is_slow: bool,
    pub run: fn(&CaseRunner) -> Checks,
}

impl Case {
    pub const fn new(
        name: &'static str,
        source: &'static str,
        run: fn(&CaseRunner) -> Checks,
    ) -> Self {
        Self { name, source, is_slow: false, run }
    }

    pub const fn slow(self) -> Self {
        Self { is_slow: true, ..self }
    }
}

/// Runs a case's scenarios, with the user's `--set` changes applied to each.
pub(super) struct CaseRunner<'a> {
    pub case: &'static str,
    pub changes: &'a [(&'a str, &'a str)],
}

impl CaseRunner<'_> {
    pub fn scenario(&self, scenario: &Value) -> Result<Scenario, Error> {
        Scenario::from_value(self.case, scenario)?.with_all(self.changes.iter().copied())
    }

    /// A file of a peer's case, which is in the folder of the case's name.
    pub fn file(&self, name: &str) -> Source {
        built_in(&format!("{}/{name}", self.case))
    }

    /// A figure of the peer's result, by its JSON pointer.
    pub fn figure(&self, pointer: &str) -> f64 {
        let answers: Value =
            serde_json::from_str(&self.file("result.json").text).expect("a built-in file");
        answers.pointer(pointer).and_then(Value::as_f64).unwrap_or(f64::NAN)
    }

    pub fn simulate(&self, scenario: &Value) -> Result<Simulation, Error> {
        let mut simulation = Simulation::new(&self.scenario(scenario)?)?;
        simulation.run();
        Ok(simulation)
    }

    pub fn result(&self, scenario: &Value) -> Result<RunResult, Error> {
        Ok(Simulation::new(&self.scenario(scenario)?)?.run())
    }

    /// Runs the scenario on seeds 1 to `count`, and returns what `measure` reads from each run.
    pub fn over_seeds<T: Send>(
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

/// A file of the folder `validation/`.
pub(super) fn built_in(name: &str) -> Source {
    static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/validation");
    let text = FILES.get_file(name).and_then(|file| file.contents_utf8()).expect("a built-in file");
    Source { name: name.into(), text: text.into() }
}

/// A scenario of `hosts` hosts on one switch, with these flows.
pub(super) fn star(hosts: u64, gbps: u64, metres: u64, flows: Value) -> Value {
    let link = json!({ "rate": format!("{gbps}G"), "cable": format!("{metres}m") });
    let mut scenario = json!({ "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": hosts, "host_link": link }, "workloads": [{ "kind": "flows" }] });
    scenario["workloads"][0]["flows"] = flows;
    scenario
}
