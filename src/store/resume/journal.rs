//! A sweep's journal: its plan, and a line for each run as it ends.

use std::path::Path;

use crate::Error;
use crate::experiment::FORMAT;
use crate::experiment::sweep::{RunRecord, SweepPlan};
use crate::store::error::{USE_ANOTHER_FOLDER, with_remedy};
use crate::store::folder::OutputFolder;
use crate::store::json::json_line;
use crate::store::lines::{self, LineFile};
use crate::store::names;
use crate::store::read::{read_bytes, read_stored};

/// The locked list of a sweep's runs. A sweep without an output folder has no file.
pub(crate) struct Journal(Option<LineFile>);

impl Journal {
    /// Returns the journal, and a slot for each run of the plan, which is filled if the run is done.
    pub fn open(
        folder: Option<&Path>,
        plan: &SweepPlan,
    ) -> Result<(Self, Vec<Option<RunRecord>>), Error> {
        let mut records = vec![None; plan.runs()];
        let Some(folder) = folder else { return Ok((Self(None), records)) };
        let path = folder.join(names::SWEEP_RUNS);
        let (file, bytes) = LineFile::open(&path)?;
        write_or_check_plan(folder, plan, !bytes.is_empty())?;
        for record in parse_records(&path, &bytes, plan)? {
            let number = plan.run_index(&record);
            records[number] = Some(record);
        }
        file.truncate(lines::complete_length(&bytes))?;
        Ok((Self(Some(file)), records))
    }

    pub fn append(&self, record: &RunRecord) -> Result<(), Error> {
        self.0.as_ref().map_or(Ok(()), |file| file.append(record))
    }
}

/// Writes all the runs again, so that the file does not depend on the order in which they ended.
pub(crate) fn rewrite(folder: &mut OutputFolder, records: &[RunRecord]) -> Result<(), Error> {
    folder.add(names::SWEEP_RUNS, |file| {
        records.iter().try_for_each(|record| file.write_all(json_line(record).as_bytes()))
    })
}

/// The plan and runs in `folder`, or `None` if it holds no sweep.
pub(crate) fn read(folder: &Path) -> Result<Option<(SweepPlan, Vec<RunRecord>)>, Error> {
    let path = folder.join(names::SWEEP_RUNS);
    let Ok(bytes) = std::fs::read(&path) else { return Ok(None) };
    let plan: SweepPlan = read_stored(&folder.join(names::SWEEP_PLAN))?;
    if !plan.is_valid() {
        let cause = format!("the plan in {} is damaged", folder.display());
        return Err(Error::new("", cause, "run the sweep again"));
    }
    let records = parse_records(&path, &bytes, &plan)?;
    Ok(Some((plan, records)))
}

fn parse_records(path: &Path, bytes: &[u8], plan: &SweepPlan) -> Result<Vec<RunRecord>, Error> {
    let parse = |(number, line): (usize, &[u8])| {
        let record = serde_json::from_slice(line).ok().filter(|record| plan.contains(record));
        record.ok_or_else(|| {
            Error::new(
                "",
                format!("line {number} of {} is not a run of this sweep", path.display()),
                "remove that line, and the sweep makes that run again",
            )
        })
    };
    lines::numbered(bytes).map(parse).collect()
}

/// Writes the plan to a folder that has none, and refuses a folder that has another.
fn write_or_check_plan(folder: &Path, plan: &SweepPlan, has_runs: bool) -> Result<(), Error> {
    let path = folder.join(names::SWEEP_PLAN);
    let refuse = |difference: &str| {
        let cause = format!("{} holds another sweep: {difference}", folder.display());
        Err(Error::new("", cause, USE_ANOTHER_FOLDER))
    };
    if !path.exists() {
        if has_runs {
            return refuse("it has runs and no plan");
        }
        let mut folder = OutputFolder::create(folder)?;
        folder.add_text(names::SWEEP_PLAN, &json_line(plan))?;
        return folder.commit();
    }
    let bytes = read_bytes(&path).map_err(|error| with_remedy(error, USE_ANOTHER_FOLDER))?;
    match serde_json::from_slice::<SweepPlan>(&bytes) {
        Ok(stored) if stored.format != FORMAT => {
            refuse(&format!("its format is {}, and this rocelab reads {FORMAT}", stored.format))
        }
        Ok(stored) if stored.axes != plan.axes || stored.files != plan.files => {
            refuse("it varies other keys or values")
        }
        Ok(stored) if stored.seeds != plan.seeds => refuse("its seeds differ"),
        Ok(stored) if stored.points != plan.points => refuse("it samples other points"),
        Ok(stored) if !stored.has_same_scenario(plan) => refuse("its scenario differs"),
        Ok(_) => Ok(()),
        Err(_) => refuse("its plan.json cannot be read"),
    }
}
