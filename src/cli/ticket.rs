//! `rocelab ticket`.

use std::path::PathBuf;

use clap::Args;

use super::batch::Batch;
use super::dialect::DialectArguments;
use super::import::DeviceInputs;
use super::input::Changes;
use super::status::ExitStatus;
use crate::experiment::ticket::{self, Advice, Change, Options};
use crate::scenario::json;
use crate::store::{CalibratedChange, OutputKind, names};
use crate::{Error, Scenario, report};

#[derive(Debug, Args)]
#[command(
    override_usage = "rocelab ticket <CALIBRATION> --out <DIR> [OPTIONS]\n       rocelab ticket <BEFORE> <AFTER> --out <DIR> [OPTIONS]",
    mut_arg("out", |out| out.required(true).help("Write the ticket and the devices' files to this folder"))
)]
pub(super) struct Arguments {
    /// A calibration's folder, or the scenario before the change
    #[arg(value_name = "CALIBRATION|BEFORE")]
    first: PathBuf,
    /// The scenario after the change; --set changes both scenarios, so the change must be in this file
    after: Option<PathBuf>,
    /// The switches' present configurations: one switch's files, which stand for all, or a folder with each switch's
    #[arg(long, value_name = "PATH", num_args = 1..)]
    from: Vec<PathBuf>,
    #[command(flatten)]
    dialect: DialectArguments,
    /// For SONiC, copy a shared profile, rather than edit it for queues and ports that the scenario does not use
    #[arg(long)]
    exact: bool,
    /// For SONiC, write the change for `config load`, which takes what `config apply-patch` refuses
    #[arg(long)]
    fragment: bool,
    /// The number of seeds for the counters' ranges [default: 5, or as many as take a minute]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: Option<u64>,
    /// Simulate the states between the steps even if that takes over two minutes
    #[arg(long)]
    check_order: bool,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    batch: Batch,
}

pub(super) fn ticket(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let batch = &arguments.batch;
    let mut warnings = Vec::new();
    let (scenarios, calibration) = load(arguments, &mut warnings)?;
    let [before, after] = scenarios;
    let after = arguments.dialect.apply(after)?;
    // Both sides are read in one dialect, and run at one fidelity.
    let shared =
        [("dialects", json(&after.document.dialects)), ("fast", json(&after.document.fast))];
    let shared = shared.map(|(key, value)| (key, value.to_string()));
    let before = before.with_all(shared.iter().map(|(key, value)| (*key, value.as_str())))?;
    let inputs = DeviceInputs::read(&arguments.from, true)?;
    let sonic = [arguments.exact, arguments.fragment];
    let mut change = Change::export([&before, &after], &inputs.by_device(None)?, sonic)?;
    let files = std::mem::take(&mut change.files);
    let paths = files.iter().map(|(path, _)| path.clone()).collect();
    let mut folder = batch.folder_with(OutputKind::Ticket, paths)?.expect("--out is required");
    let paths = [&arguments.first].into_iter().chain(&arguments.after);
    let options = Options {
        inputs: paths.map(|path| path.display().to_string()).collect(),
        calibration: calibration.as_ref(),
        warnings,
        seeds: arguments.seeds,
        check_order: arguments.check_order,
    };
    let Some(ticket) = batch.run(|runner| change.ticket(runner, options))? else {
        return Ok(ExitStatus::Failed);
    };
    files.iter().try_for_each(|(path, text)| folder.add_text(path, text))?;
    folder.add_text(names::TICKET_PAGE, &report::ticket_page(&ticket))?;
    let page = batch.out.clone().unwrap_or_default().join(names::TICKET_PAGE);
    batch.finish(Some(folder), &ticket, None, || report::ticket(&ticket, &page))?;
    Ok(ExitStatus::of(ticket.passed))
}

/// The scenarios before and after, and the calibration if its held-out runs are of just those.
fn load(
    Arguments { first, after, changes, .. }: &Arguments,
    warnings: &mut Vec<String>,
) -> Result<([Scenario; 2], Option<Advice>), Error> {
    if let Some(after) = after {
        return Ok(([changes.load(first)?, changes.load(after)?], None));
    }
    if !first.join(names::CALIBRATION).exists() && !first.join(names::PROGRESS).exists() {
        let cause = format!("{} is not a calibration's folder", first.display());
        let remedy =
            "give the --out folder of `rocelab calibrate`, or the scenarios before and after";
        return Err(Error::new("", cause, remedy));
    }
    if !changes.set.is_empty() {
        let cause = "a calibration's effect was measured without it";
        return Err(Error::new("--set", cause, "calibrate with it, or give two scenarios"));
    }
    let CalibratedChange { calibration, scenarios, scenario_count } =
        CalibratedChange::read(first)?;
    let [before, after] = scenarios;
    let recommended = before.with_settings(&calibration.recommended);
    let is_as_recommended =
        recommended.and_then(|each| ticket::is_same_fabric(&each, &after)).unwrap_or(false);
    if !is_as_recommended {
        warnings.push("The calibrated scenario has been edited, so the effect is from this ticket's own runs, and the calibration's checks do not cover it.".into());
    }
    if scenario_count > 1 {
        warnings.push(format!("The calibration had {scenario_count} scenarios. The objective is over all of them, and the rest of this ticket is for the first."));
    }
    // The calibrated scenario is stored without the `fast` that its runs had.
    let fast = calibration.fast().or(before.document.fast.0);
    let after = fast.map_or(Ok(after.clone()), |error| after.with("fast", &error.to_string()))?;
    let scenarios = [changes.apply(before.draft())?, changes.apply(after.draft())?];
    Ok((scenarios, is_as_recommended.then_some(calibration)))
}
