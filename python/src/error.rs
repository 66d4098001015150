//! Bad input, as a Python exception.

use pyo3::PyErr;
use pyo3::exceptions::PyValueError;

pyo3::create_exception!(rocelab, Error, PyValueError, "Bad input, in the words of the command.");

pub fn raise(error: rocelab::Error) -> PyErr {
    let text = rocelab::cli::embedded::error_text(&error);
    Error::new_err(text.strip_prefix("error: ").unwrap_or(&text).to_owned())
}
