//! A simulation that Python steps, and its result.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rocelab::cli::embedded;
use rocelab::heuristics::Settings;
use rocelab::results::{RunResult, View};
use rocelab::units::Time;

use crate::error::raise;
use crate::observation;
use crate::scenario::Scenario;

/// How long a simulation runs between two looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The simulation is shared with its results, whose tables are made from it on demand. Whatever
/// changes it while one of those lives takes a copy first.
#[pyclass(frozen, module = "rocelab._native")]
pub struct Simulation {
    scenario: Py<Scenario>,
    state: Mutex<Arc<rocelab::Simulation>>,
}

/// A port's node, number and peer, whether it is a NIC, and its rate.
type PortName = (String, u16, String, bool, f64);

impl Simulation {
    fn state(&self) -> PyResult<MutexGuard<'_, Arc<rocelab::Simulation>>> {
        let in_use = "another thread is using this simulation; give each thread a clone";
        self.state.try_lock().map_err(|_| PyRuntimeError::new_err(in_use))
    }

    /// Does `work` on the simulation without the GIL.
    fn detached<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut rocelab::Simulation) -> T + Send,
    ) -> PyResult<T> {
        let mut state = self.state()?;
        let shared = &mut *state;
        Ok(py.detach(|| work(Arc::make_mut(shared))))
    }
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(py: Python, scenario: Py<Scenario>, threads: usize, is_exact: bool) -> PyResult<Self> {
        let build = if is_exact {
            embedded::simulation_to_steer
        } else {
            rocelab::Simulation::with_threads
        };
        let given = &scenario.get().scenario;
        let simulation = py.detach(|| build(given, threads)).map_err(raise)?;
        Ok(Self { scenario, state: Mutex::new(Arc::new(simulation)) })
    }

    fn clone(&self, py: Python) -> PyResult<Self> {
        let state = Mutex::new(Arc::clone(&*self.state()?));
        Ok(Self { scenario: self.scenario.clone_ref(py), state })
    }

    #[getter]
    fn now_ps(&self) -> PyResult<u64> {
        Ok(self.state()?.now().as_ps())
    }

    #[getter]
    fn has_ended(&self) -> PyResult<bool> {
        Ok(self.state()?.has_ended())
    }

    /// Without a time, it runs to the end.
    fn advance_to(&self, py: Python, picoseconds: Option<u64>) -> PyResult<()> {
        let time = Time::from_ps(picoseconds.unwrap_or(u64::MAX));
        let a_while = |simulation: &mut rocelab::Simulation| {
            let began = Instant::now();
            embedded::advance(simulation, time, &mut || began.elapsed() > SIGNAL_INTERVAL)
        };
        while !self.detached(py, a_while)? {
            py.check_signals()?;
        }
        Ok(())
    }

    fn change(&self, py: Python, settings: Vec<(String, String)>) -> PyResult<()> {
        let settings = Settings::from_iter(settings);
        self.detached(py, |simulation| embedded::change(simulation, &settings))?.map_err(raise)
    }

    /// The reward, and the tables of the ports and of their queues.
    fn observe<'py>(
        &self,
        py: Python<'py>,
        sees_all: bool,
    ) -> PyResult<(f64, [Bound<'py, PyBytes>; 2])> {
        let mut state = self.state()?;
        let view = if sees_all { View::Everything } else { View::Counters };
        let seen = Arc::make_mut(&mut state).observe(view);
        Ok((seen.reward, observation::tables(py, &seen)?))
    }

    fn ports(&self) -> PyResult<Vec<PortName>> {
        let state = self.state()?;
        let ports = embedded::ports(&state);
        Ok(ports
            .map(|(a, port, b, is_host, gbps)| (a.into(), port, b.into(), is_host, gbps))
            .collect())
    }

    fn outcome(&self, py: Python) -> PyResult<Outcome> {
        let simulation = Arc::clone(&*self.state()?);
        let result = py.detach(|| simulation.result());
        Ok(Outcome { scenario: self.scenario.clone_ref(py), simulation, result })
    }

    /// The JSON of the ended run's cost, violations and result, without a diagnosis.
    fn trial(&self, py: Python) -> PyResult<String> {
        let scenario = &self.scenario.get().scenario;
        self.detached(py, |simulation| embedded::trial(simulation, scenario))?.map_err(raise)
    }
}

#[pyclass(frozen, module = "rocelab._native")]
pub struct Outcome {
    scenario: Py<Scenario>,
    simulation: Arc<rocelab::Simulation>,
    result: RunResult,
}

#[pymethods]
impl Outcome {
    fn json(&self) -> String {
        serde_json::to_string(&self.result).expect("a result has only text keys")
    }

    fn summary(&self) -> String {
        embedded::summary(&self.result)
    }

    fn table<'py>(&self, py: Python<'py>, name: &str) -> Option<Bound<'py, PyBytes>> {
        let text = py.detach(|| embedded::table(&self.simulation, &self.result, name));
        text.map(|text| PyBytes::new(py, &text))
    }

    fn save(&self, py: Python, out: PathBuf, force: bool) -> PyResult<()> {
        let Scenario { name, scenario } = self.scenario.get();
        let save = || embedded::save(&self.simulation, &self.result, (name, scenario), &out, force);
        py.detach(save).map_err(raise)
    }
}
