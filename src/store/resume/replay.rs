//! A replay's folder, which is brought up to date after each repeat.

use std::fs::File;
use std::path::Path;

use crate::engine::ReplayRecords;
use crate::results::measured::{MeasuredPoint, Measurement, REPLAY};
use crate::store::folder::OutputFolder;
use crate::store::json::json_text;
use crate::store::kind::OutputKind;
use crate::store::overwrite::Claim;
use crate::store::read::read_own;
use crate::store::{names, tables};
use crate::{Error, Scenario};

/// The locked folder of a replay: the measurement so far, and each repeat's tables.
pub(crate) struct ReplayFolder {
    folder: OutputFolder,
    scenario_json: String,
}

impl ReplayFolder {
    /// Returns the folder, and the settings that it has measurements of.
    pub fn open(
        path: &Path,
        scenario: &Scenario,
        force: bool,
    ) -> Result<(Self, Vec<MeasuredPoint>), Error> {
        let mut folder = OutputFolder::open(path, Claim::new(OutputKind::Replay, force))?;
        let result = path.join(names::RESULT);
        let stored = read_own::<Measurement>(&result).ok().map(|stored| stored.measured);
        let is_same_scenario = |stored: &_| {
            Scenario::from_value(names::RESULT, stored)
                .is_ok_and(|stored| stored.document == scenario.document)
        };
        let mut points = Vec::new();
        match stored.filter(|stored| stored.source == REPLAY) {
            Some(stored) if stored.scenario.as_ref().is_some_and(is_same_scenario) => {
                folder.claim.supersedes = |_| false;
                points = stored.points;
            }
            _ if result.exists() => {
                let cause = format!("{} holds the replay of another scenario", path.display());
                folder.claim.refuse(cause, "folder")?;
            }
            _ => {}
        }
        Ok((Self { folder, scenario_json: scenario.to_json() }, points))
    }

    pub fn add_repeat(
        &mut self,
        [point, repeat]: [usize; 2],
        recording: &ReplayRecords,
        so_far: &Measurement,
    ) -> Result<(), Error> {
        tables::add_measured(&mut self.folder, &repeat_folder(point, repeat), recording)?;
        self.commit(so_far)
    }

    /// Writes the result, with the tables of the first point's median repeat beside it, as a run has.
    pub fn finish(&mut self, measurement: &Measurement) -> Result<(), Error> {
        let median = measurement.measured.points[0].median_repeat().unwrap_or(0);
        let source = self.folder.path.join(repeat_folder(1, median + 1));
        for name in names::MEASURED_TABLES {
            if let Ok(mut table) = File::open(source.join(name)) {
                self.folder.add(name, |file| std::io::copy(&mut table, file).map(drop))?;
            }
        }
        self.commit(measurement)
    }

    fn commit(&mut self, measurement: &Measurement) -> Result<(), Error> {
        self.folder.add_text(names::RESOLVED_SCENARIO, &self.scenario_json)?;
        self.folder.add_text(names::RESULT, &json_text(measurement))?;
        self.folder.commit()?;
        // What the folder holds now is of this replay, and later repeats add to it.
        self.folder.claim.supersedes = |_| false;
        Ok(())
    }
}

/// Points and repeats count from 1.
fn repeat_folder(point: usize, repeat: usize) -> String {
    format!("{}/{point}-{repeat}", names::REPEATS)
}
