//! One input of `compare` or `fit`.

use crate::experiment::replay::MAX_REPEATS;
use crate::results::measured::{Counters, MeasuredPoint, SIMULATION, TELEMETRY};
use crate::{Error, Scenario};

/// Runs of a scenario at some settings. A scenario alone has no points.
#[derive(Debug)]
pub(crate) struct RunSet {
    /// The path of the input, as the user gave it.
    pub name: String,
    /// Where the runs came from, as in [`Measured`](crate::results::measured::Measured).
    pub source: String,
    pub scenario: Option<Scenario>,
    pub points: Vec<MeasuredPoint>,
}

impl RunSet {
    /// The seeds that a point's repeats had. A lab repeats the same flows on the same paths.
    pub(in crate::experiment) fn seeds_at(&self, point: &MeasuredPoint) -> usize {
        if self.source == SIMULATION { point.repeats.len() } else { 1 }
    }

    /// The counters of the first point's first repeat.
    pub(in crate::experiment) fn counters(&self) -> Counters {
        let first = self.points.first().and_then(|point| point.repeats.first());
        first.map(|repeat| repeat.counters.clone()).unwrap_or_default()
    }

    /// Refuses an input with no points, with too many, or with no totals of one run.
    pub(in crate::experiment) fn check_measured(&self) -> Result<(), Error> {
        if self.source == TELEMETRY {
            let cause =
                format!("{} is telemetry, whose totals are not those of one run", self.name);
            let remedy = "give it to `explain`, or to `compare` with a scenario and no --tolerance";
            return Err(Error::new("", cause, remedy));
        }
        match self.points.len() {
            0 => Err(Error::new(
                "",
                format!("{} holds no measurement", self.name),
                "give the folder of `replay` or `import`, after any scenario",
            )),
            1..=MAX_REPEATS => Ok(()),
            _ => Err(Error::new(
                "",
                format!("{} is over the limit of {MAX_REPEATS} settings", self.name),
                "measure fewer settings at a time",
            )),
        }
    }
}
