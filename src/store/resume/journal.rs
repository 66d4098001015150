//! A sweep's journal: its plan, and a line for each run as it ends.

use std::path::Path;

use serde_json::Value;

use crate::Error;
use crate::experiment::FORMAT;
use crate::experiment::sweep::{RunRecord, SweepPlan};
use crate::scenario::json;
use crate::store::folder::OutputFolder;
use crate::store::json::json_line;
use crate::store::lines::{self, LineFile};
use crate::store::names;
use crate::store::provenance::{BUILD, other_build};
use crate::store::read::read_stored;

/// The list of a sweep's runs. A sweep without an output folder has no file.
pub(crate) struct Journal {
    file: Option<LineFile>,
    /// The text of `plan.json`.
    plan: String,
}

impl Journal {
    /// Returns the journal, and a slot for each run of the plan, which is filled if the run is done.
    pub fn open(
        folder: Option<&mut OutputFolder>,
        plan: &SweepPlan,
    ) -> Result<(Self, Vec<Option<RunRecord>>), Error> {
        let mut records = vec![None; plan.runs()];
        let mut journal = Self::unwritten(plan, Some(BUILD));
        let Some(folder) = folder else { return Ok((journal, records)) };
        match stored_plan(folder, plan, true)? {
            Some(text) => journal.plan = text,
            None => journal.add_files(folder, &[]).and_then(|()| folder.commit())?,
        }
        let path = folder.path.join(names::SWEEP_RUNS);
        let (file, bytes) = LineFile::open(&path)?;
        for record in parse_records(&path, &bytes, plan)? {
            let number = plan.run_index(&record);
            records[number] = Some(record);
        }
        file.truncate(lines::complete_length(&bytes))?;
        Ok((Self { file: Some(file), ..journal }, records))
    }

    /// The journal of runs that `build` has made in shards. It refuses the folder of another sweep.
    pub fn for_merge(
        folder: Option<&OutputFolder>,
        plan: &SweepPlan,
        build: Option<&str>,
    ) -> Result<Self, Error> {
        folder.map(|folder| stored_plan(folder, plan, false)).transpose()?;
        Ok(Self::unwritten(plan, build))
    }

    fn unwritten(plan: &SweepPlan, build: Option<&str>) -> Self {
        let mut plan = json(plan);
        if let Some(build) = build {
            plan["build"] = build.into();
        }
        Self { file: None, plan: json_line(&plan) }
    }

    pub fn append(&self, record: &RunRecord) -> Result<(), Error> {
        self.file.as_ref().map_or(Ok(()), |file| file.append(record))
    }

    /// Adds the plan and all the runs, so that the file does not depend on the order of their ends.
    pub fn add_files(&self, folder: &mut OutputFolder, records: &[RunRecord]) -> Result<(), Error> {
        folder.add_text(names::SWEEP_PLAN, &self.plan)?;
        folder.add(names::SWEEP_RUNS, |file| {
            records.iter().try_for_each(|record| file.write_all(json_line(record).as_bytes()))
        })
    }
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

/// The text of the folder's plan, if that is `plan`. Another plan is refused, unless it is to be
/// replaced by force. A sweep that `keeps_runs` refuses those of another build too.
fn stored_plan(
    folder: &OutputFolder,
    plan: &SweepPlan,
    keeps_runs: bool,
) -> Result<Option<String>, Error> {
    let Ok(text) = std::fs::read_to_string(folder.path.join(names::SWEEP_PLAN)) else {
        return Ok(None);
    };
    let stored: Value = serde_json::from_str(&text).unwrap_or_default();
    let build = stored["build"].as_str().filter(|&build| keeps_runs && build != BUILD);
    let difference = match serde_json::from_str::<SweepPlan>(&text) {
        Ok(stored) if stored.format != FORMAT => {
            &format!("its format is {}, and this rocelab reads {FORMAT}", stored.format)
        }
        Ok(stored) if stored.axes != plan.axes || stored.files != plan.files => {
            "it varies other keys or values"
        }
        Ok(stored) if stored.seeds != plan.seeds => "its seeds differ",
        Ok(stored) if stored.points != plan.points => "it samples other points",
        Ok(stored) if !stored.has_same_scenario(plan) => "its scenario differs",
        Ok(_) if build.is_some() => &other_build(build, Some(BUILD)),
        Ok(_) => return Ok(Some(text)),
        Err(_) => "its plan.json cannot be read",
    };
    let cause = format!("{} holds another sweep: {difference}", folder.path.display());
    folder.claim.refuse(cause, "folder").map(|()| None)
}
