//! A replay's folder. It is brought up to date after each repeat, so that a killed replay can go on.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use super::Failure;
use super::files::{self, Folder};
use crate::Scenario;
use crate::engine::Recording;
use crate::results::measured::{Measurement, Point, REPLAY};
use crate::scenario::json;

const RESULT: &str = "result.json";
const TABLES: [&str; 3] = ["flows.csv", "steps.csv", "iterations.csv"];

pub(super) struct Logbook {
    path: PathBuf,
    scenario: String,
    _lock: Option<File>,
}

impl Logbook {
    /// Also returns what has been measured.
    pub fn open(path: &Path, scenario: &Scenario) -> Result<(Self, Vec<Point>), Failure> {
        Folder::create(path)?;
        // A file system that has no locks is no reason not to run.
        let lock = File::open(path).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(Failure::new(
                format!("another replay is running in {}", path.display()),
                "wait for it to end",
            ));
        }
        let logbook = Self { path: path.into(), scenario: scenario.to_json(), _lock: lock };
        if !path.join(RESULT).exists() {
            return Ok((logbook, Vec::new()));
        }
        let stored = files::read_stored::<Measurement>(&path.join(RESULT))
            .ok()
            .map(|stored| stored.measured);
        let is_own = |stored: &_| {
            Scenario::from_value(RESULT, stored)
                .is_ok_and(|stored| stored.document == scenario.document)
        };
        let what = match stored.filter(|stored| stored.source == REPLAY) {
            Some(stored) if stored.scenario.as_ref().is_some_and(is_own) => {
                return Ok((logbook, stored.points));
            }
            Some(_) => "the replay of another scenario",
            None => "a result that is not a replay's",
        };
        Err(Failure::new(
            format!("{} holds {what}", path.display()),
            "name another --out folder, or remove this one",
        ))
    }

    fn folder_of(&self, [point, repeat]: [usize; 2]) -> PathBuf {
        self.path.join(format!("repeats/{point}-{repeat}"))
    }

    pub fn add(
        &self,
        place: [usize; 2],
        recording: &Recording,
        so_far: &Measurement,
    ) -> Result<(), Failure> {
        let mut tables = Folder::create(&self.folder_of(place))?;
        tables.add_csv(TABLES[0], recording.flow_rows())?;
        tables.add_csv(TABLES[1], recording.step_rows())?;
        tables.add_csv(TABLES[2], recording.iteration_rows())?;
        tables.commit()?;
        self.write(Folder::create(&self.path)?, so_far)
    }

    /// The tables of the repeat that stands for all go beside the result, as a run's do.
    pub fn close(&self, measurement: &Measurement) -> Result<(), Failure> {
        let typical = measurement.measured.points[0].typical().unwrap_or(0);
        let mut folder = Folder::create(&self.path)?;
        let own = self.folder_of([1, typical + 1]);
        for (name, mut table) in
            TABLES.iter().filter_map(|name| Some((name, File::open(own.join(name)).ok()?)))
        {
            folder.add(name, |file| std::io::copy(&mut table, file).map(drop))?;
        }
        self.write(folder, measurement)
    }

    fn write(&self, mut folder: Folder, measurement: &Measurement) -> Result<(), Failure> {
        folder.add_text("scenario.resolved.json", &self.scenario)?;
        folder.add_text(RESULT, &format!("{:#}\n", json(measurement)))?;
        folder.commit()
    }
}
