//! The module `rocelab._native`. `rocelab/_native.pyi` has its types, and the rest of the package
//! makes it pleasant to use.

mod error;
mod observation;
mod scenario;
mod simulation;
mod thresholds;

/// The simulator's own code.
#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::error::Error;
    #[pymodule_export]
    use super::scenario::Scenario;
    #[pymodule_export]
    use super::simulation::{Outcome, Simulation};
    #[pymodule_export]
    use super::thresholds::Thresholds;

    /// Runs the `rocelab` program, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| rocelab::cli::embedded::main(words))
    }

    /// A time such as `100us`, in picoseconds.
    #[pyfunction]
    fn picoseconds(time: &str) -> PyResult<u64> {
        let time = time.parse::<rocelab::units::Time>();
        time.map(|time| time.as_ps()).map_err(|cause| Error::new_err(cause.to_string()))
    }

    /// A setting's value as a number, if it is one.
    #[pyfunction]
    fn number(value: &str) -> Option<f64> {
        rocelab::cli::embedded::number(value)
    }

    /// The columns of an observation's ports, those of its queues, and an agent's features.
    #[pyfunction]
    fn columns() -> [&'static [&'static str]; 3] {
        use super::observation::{PORT_COLUMNS, QUEUE_COLUMNS};
        [&PORT_COLUMNS, &QUEUE_COLUMNS, &super::thresholds::FEATURES]
    }
}
