//! What an importer of measurements returns.

use crate::results::measured::Measurement;

/// A measurement, and what was assumed in making the scenario that is like it.
#[derive(Debug)]
pub(crate) struct ImportedMeasurement {
    pub measurement: Measurement,
    pub notes: Vec<String>,
}
