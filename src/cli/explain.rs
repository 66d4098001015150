//! `rocelab explain`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::input::Input;
use super::status::ExitStatus;
use super::{command_line, terminal};
use crate::experiment::explain::{self, ExplanationStatus};
use crate::experiment::trial;
use crate::results::telemetry::MeasuredTimeline;
use crate::store::{self, OutputKind, names};
use crate::{Error, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The folder or result.json of `import telemetry` or `import counters`
    measured: PathBuf,
    /// Take the scenario's own faults as known, and look for a further cause [default: leave them out]
    #[arg(long)]
    keep_faults: bool,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn explain(
    Arguments { input, measured, keep_faults, batch }: &Arguments,
) -> Result<ExitStatus, Error> {
    let mut scenario = input.load()?;
    if !keep_faults && !scenario.document.faults.is_empty() {
        terminal::note(
            "The scenario's own faults are left out; --keep-faults takes them as known.",
        );
        scenario = scenario.with("faults", "[]")?;
    }
    let counters = store::side::load(measured)?;
    let course = store::telemetry::read(measured)?;
    let course = course.as_ref().map(|(telemetry, series)| (telemetry, series));
    let further = [names::EXPLAINED_SCENARIO, names::TIMELINE].map(String::from);
    let mut folder = batch.folder_with(OutputKind::Explanation, further.into())?;
    let Some((explanation, explained)) =
        batch.run(|runner| explain::explain(runner, &scenario, &counters, course))?
    else {
        return Ok(ExitStatus::Failed);
    };
    if let Some(folder) = &mut folder {
        folder.add_text(names::RESOLVED_SCENARIO, &scenario.to_json())?;
        if let Some(explained) = &explained {
            folder.add_text(names::EXPLAINED_SCENARIO, &explained.as_edited())?;
        }
        if let Some((telemetry, series)) = course {
            folder.add_text(
                names::TIMELINE,
                &store::json_text(&MeasuredTimeline::new(telemetry, series)),
            )?;
        }
    }
    let seeds = trial::seeds(&scenario, 0, explanation.seeds as u64);
    let provenance = command_line::provenance(&[(&input.scenario, &scenario)], seeds, None);
    let summary = || report::explanation(&explanation, &input.scenario, batch.out.as_deref());
    batch.finish(folder, &explanation, Some(provenance), summary)?;
    Ok(ExitStatus::of(explanation.status != ExplanationStatus::Unexplained))
}
