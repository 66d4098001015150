//! A sweep's folder: its plan, and a line for each run as it ends, so that a killed sweep can go on.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::Failure;
use super::files::{self, Folder};
use crate::Error;
use crate::experiment::FORMAT;
use crate::experiment::sweep::{Plan, Record};

const PLAN: &str = "plan.json";
const RUNS: &str = "runs.jsonl";
const ELSEWHERE: &str = "name another --out folder, or remove this one";

pub(super) struct Journal {
    path: PathBuf,
    file: Mutex<File>,
}

impl Journal {
    /// Also returns the runs that are done.
    pub fn open(folder: &Path, plan: &Plan) -> Result<(Self, Vec<Record>), Failure> {
        let path = folder.join(RUNS);
        let failed = |cause| Failure::writing(&path, cause);
        let mut file =
            File::options().read(true).append(true).create(true).open(&path).map_err(failed)?;
        // A file system that has no locks is no reason not to run.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Failure::new(
                format!("another sweep is running in {}", folder.display()),
                "wait for it to end",
            ));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(failed)?;
        claim(folder, plan, bytes.is_empty())?;
        let (records, whole) = records(&path, &bytes, plan)?;
        file.set_len(whole as u64).map_err(failed)?;
        Ok((Self { path, file: Mutex::new(file) }, records))
    }

    pub fn append(&self, record: &Record) -> Result<(), Error> {
        let line = format!("{}\n", crate::scenario::json(record));
        let written = self.file.lock().expect("no writer panics").write_all(line.as_bytes());
        written.map_err(|cause| Failure::writing(&self.path, cause).into_error())
    }
}

/// The plan and runs of a folder, if it is a sweep's.
pub(super) fn read(folder: &Path) -> Option<Result<(Plan, Vec<Record>), Failure>> {
    let [plan, runs] = [PLAN, RUNS].map(|name| folder.join(name));
    let bytes = std::fs::read(&runs).ok()?;
    Some(files::read_stored(&plan).and_then(|plan: Plan| {
        if plan.seeds.is_empty()
            || plan.points.iter().any(|point| {
                plan.axes.iter().zip(point).any(|(axis, &index)| index >= axis.values.len())
            })
        {
            return Err(Failure::new(
                format!("the plan in {} is damaged", folder.display()),
                "run the sweep again",
            ));
        }
        records(&runs, &bytes, &plan).map(|(records, _)| (plan, records))
    }))
}

/// With the length of their lines. A kill can leave part of a line at the end, whose run is made again.
fn records(path: &Path, bytes: &[u8], plan: &Plan) -> Result<(Vec<Record>, usize), Failure> {
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    let lines = (1..)
        .zip(bytes[..whole].split(|&byte| byte == b'\n'))
        .filter(|(_, line)| !line.trim_ascii().is_empty());
    let read = |(number, line): (usize, &[u8])| {
        let record = serde_json::from_slice(line).ok().filter(|record| plan.has(record));
        record.ok_or_else(|| {
            Failure::new(
                format!("line {number} of {} is not a run of this sweep", path.display()),
                "remove that line, and it is run again",
            )
        })
    };
    Ok((lines.map(read).collect::<Result<_, _>>()?, whole))
}

/// Writes the plan to a folder that has none, and refuses one that has another.
fn claim(folder: &Path, plan: &Plan, is_empty: bool) -> Result<(), Failure> {
    let path = folder.join(PLAN);
    let refuse = |what: &str| {
        Err(Failure::new(format!("{} holds another sweep: {what}", folder.display()), ELSEWHERE))
    };
    if !path.exists() {
        if !is_empty {
            return refuse("it has runs and no plan");
        }
        let mut files = Folder::create(folder)?;
        files.add_text(PLAN, &format!("{}\n", crate::scenario::json(plan)))?;
        return files.commit();
    }
    let bytes = std::fs::read(&path).map_err(|cause| {
        Failure::new(format!("cannot read {}: {cause}", path.display()), ELSEWHERE)
    })?;
    match serde_json::from_slice::<Plan>(&bytes) {
        Ok(stored) if stored.format != FORMAT => {
            refuse(&format!("its format is {}, and this rocelab reads {FORMAT}", stored.format))
        }
        Ok(stored) if stored.axes != plan.axes || stored.files != plan.files => {
            refuse("it varies other keys or values")
        }
        Ok(stored) if stored.seeds != plan.seeds => refuse("its seeds differ"),
        Ok(stored) if stored.points != plan.points => refuse("it samples other points"),
        Ok(stored) if !stored.has_scenario_of(plan) => refuse("its scenario differs"),
        Ok(_) => Ok(()),
        Err(_) => refuse("its plan.json cannot be read"),
    }
}
