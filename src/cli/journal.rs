//! A sweep's folder: its plan, and a line for each run as it ends, so that a killed sweep can go on.

use std::path::Path;

use super::Failure;
use super::files::{self, Folder};
use super::lines::{self, Lines};
use crate::experiment::FORMAT;
use crate::experiment::sweep::{Plan, Record};

const PLAN: &str = "plan.json";
const RUNS: &str = "runs.jsonl";
const ELSEWHERE: &str = "name another --out folder, or remove this one";

/// Also returns the runs that are done.
pub(super) fn open(folder: &Path, plan: &Plan) -> Result<(Lines, Vec<Record>), Failure> {
    let path = folder.join(RUNS);
    let (journal, bytes) = Lines::open(&path)?;
    claim(folder, plan, bytes.is_empty())?;
    let records = records(&path, &bytes, plan)?;
    journal.keep(lines::whole(&bytes)).map(|()| (journal, records))
}

/// Writes all the runs again, so that their order is not that in which they happened to end.
pub(super) fn settle(folder: &mut Folder, records: &[Record]) -> Result<(), Failure> {
    folder.add(RUNS, |file| {
        records.iter().try_for_each(|record| file.write_all(lines::line(record).as_bytes()))
    })
}

/// The plan and runs of a folder, if it is a sweep's.
pub(super) fn read(folder: &Path) -> Option<Result<(Plan, Vec<Record>), Failure>> {
    let [plan, runs] = [PLAN, RUNS].map(|name| folder.join(name));
    let bytes = std::fs::read(&runs).ok()?;
    Some(files::read_stored(&plan).and_then(|plan: Plan| {
        if !plan.is_sound() {
            return Err(Failure::new(
                format!("the plan in {} is damaged", folder.display()),
                "run the sweep again",
            ));
        }
        records(&runs, &bytes, &plan).map(|records| (plan, records))
    }))
}

fn records(path: &Path, bytes: &[u8], plan: &Plan) -> Result<Vec<Record>, Failure> {
    let read = |(number, line): (usize, &[u8])| {
        let record = serde_json::from_slice(line).ok().filter(|record| plan.has(record));
        record.ok_or_else(|| {
            Failure::new(
                format!("line {number} of {} is not a run of this sweep", path.display()),
                "remove that line, and it is run again",
            )
        })
    };
    lines::numbered(bytes).map(read).collect()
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
    let bytes = files::read(&path).map_err(|failure| failure.with_remedy(ELSEWHERE))?;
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
