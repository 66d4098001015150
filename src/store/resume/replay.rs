//! A replay's folder, which is brought up to date after each repeat.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::engine::ReplayRecords;
use crate::results::measured::{MeasuredPoint, Measurement, REPLAY};
use crate::store::error::USE_ANOTHER_FOLDER;
use crate::store::folder::OutputFolder;
use crate::store::json::json_text;
use crate::store::read::read_stored;
use crate::store::{lines, names, tables};
use crate::{Error, Scenario};

/// The locked folder of a replay: the measurement so far, and each repeat's tables.
pub(crate) struct ReplayFolder {
    path: PathBuf,
    scenario_json: String,
    _lock: Option<File>,
}

impl ReplayFolder {
    /// Returns the folder, and the settings that it has measurements of.
    pub fn open(path: &Path, scenario: &Scenario) -> Result<(Self, Vec<MeasuredPoint>), Error> {
        OutputFolder::create(path)?;
        let lock = File::open(path).ok();
        if !lock.as_ref().is_none_or(lines::try_lock) {
            let cause = format!("another replay is running in {}", path.display());
            return Err(Error::new("", cause, "wait for it to end"));
        }
        let folder = Self { path: path.into(), scenario_json: scenario.to_json(), _lock: lock };
        let result = path.join(names::RESULT);
        if !result.exists() {
            return Ok((folder, Vec::new()));
        }
        let stored = read_stored::<Measurement>(&result).ok().map(|stored| stored.measured);
        let is_same_scenario = |stored: &_| {
            Scenario::from_value(names::RESULT, stored)
                .is_ok_and(|stored| stored.document == scenario.document)
        };
        let contents = match stored.filter(|stored| stored.source == REPLAY) {
            Some(stored) if stored.scenario.as_ref().is_some_and(is_same_scenario) => {
                return Ok((folder, stored.points));
            }
            Some(_) => "the replay of another scenario",
            None => "a result that is not a replay's",
        };
        Err(Error::new("", format!("{} holds {contents}", path.display()), USE_ANOTHER_FOLDER))
    }

    /// Points and repeats count from 1.
    fn repeat_folder(&self, point: usize, repeat: usize) -> PathBuf {
        self.path.join(names::REPEATS).join(format!("{point}-{repeat}"))
    }

    pub fn add_repeat(
        &self,
        [point, repeat]: [usize; 2],
        recording: &ReplayRecords,
        so_far: &Measurement,
    ) -> Result<(), Error> {
        let mut folder = OutputFolder::create(&self.repeat_folder(point, repeat))?;
        tables::add_measured(&mut folder, recording)?;
        folder.commit()?;
        self.commit(OutputFolder::create(&self.path)?, so_far)
    }

    /// Writes the result, with the tables of the first point's median repeat beside it, as a run has.
    pub fn finish(&self, measurement: &Measurement) -> Result<(), Error> {
        let median = measurement.measured.points[0].median_repeat().unwrap_or(0);
        let source = self.repeat_folder(1, median + 1);
        let mut folder = OutputFolder::create(&self.path)?;
        for name in tables::MEASURED {
            if let Ok(mut table) = File::open(source.join(name)) {
                folder.add(name, |file| std::io::copy(&mut table, file).map(drop))?;
            }
        }
        self.commit(folder, measurement)
    }

    fn commit(&self, mut folder: OutputFolder, measurement: &Measurement) -> Result<(), Error> {
        folder.add_text(names::RESOLVED_SCENARIO, &self.scenario_json)?;
        folder.add_text(names::RESULT, &json_text(measurement))?;
        folder.commit()
    }
}
