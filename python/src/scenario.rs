//! A scenario that has been read and checked.

use std::path::PathBuf;

use pyo3::prelude::*;
use rocelab::cli::embedded;
use rocelab::heuristics::Context;

use crate::error::raise;

#[pyclass(frozen, module = "rocelab._native")]
pub struct Scenario {
    pub name: PathBuf,
    pub scenario: rocelab::Scenario,
}

#[pymethods]
impl Scenario {
    #[new]
    fn new(
        py: Python,
        name: PathBuf,
        text: Option<&str>,
        changes: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let scenario = py.detach(|| embedded::load(&name, text, &changes)).map_err(raise)?;
        Ok(Self { name, scenario })
    }

    fn on_seed(&self, seed: u64) -> PyResult<Self> {
        let scenario = self.scenario.with("seed", &seed.to_string()).map_err(raise)?;
        Ok(Self { name: self.name.clone(), scenario })
    }

    fn portable_text(&self) -> String {
        embedded::portable_text(&self.scenario)
    }

    /// The JSON of what a heuristic is told before it starts.
    fn context(&self, py: Python) -> PyResult<String> {
        let context = py.detach(|| Context::of(&self.scenario)).map_err(raise)?;
        Ok(serde_json::json!(context).to_string())
    }
}
