//! `rocelab identify`.

use clap::Args;

use super::batch::Batch;
use super::input::Input;
use super::status::ExitStatus;
use crate::experiment::identify::Candidates;
use crate::store::{OutputKind, names};
use crate::{Error, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn identify(Arguments { input, batch }: &Arguments) -> Result<ExitStatus, Error> {
    let candidates = Candidates::new(&input.load()?)?;
    let files = candidates.names().map(names::experiment).collect();
    let mut folder = batch.folder_with(OutputKind::Identification, files)?;
    let Some(found) = batch.run(|runner| candidates.identify(runner))? else {
        return Ok(ExitStatus::Failed);
    };
    if let Some(folder) = &mut folder {
        for experiment in &found.experiments {
            let text = format!("{:#}\n", experiment.scenario);
            folder.add_text(&names::experiment(experiment.name), &text)?;
        }
    }
    // `fit` would take the scenario as its file has it, and the experiments have it as it was set.
    let scenario = input.changes.set.is_empty().then_some(input.scenario.as_path());
    let summary = || report::identification(&found, scenario, batch.out.as_deref());
    batch.finish(folder, &found, None, summary)?;
    Ok(ExitStatus::Passed)
}
