//! `rocelab run`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::batch::Batch;
use super::heuristics::ControlArguments;
use super::input::Input;
use super::status::ExitStatus;
use super::{command_line, interrupt, online, terminal};
use crate::experiment::doubt_ranges::{DoubtRanges, doubt_ranges};
use crate::experiment::heuristics::online::WHY_EXACT;
use crate::results::{RunResult, RunSummary, Severity};
use crate::store::{self, Claim, OutputFolder, OutputKind, names};
use crate::units::{Bytes, Time};
use crate::{Error, Progress, Scenario, Simulation, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The number of threads to simulate on, which does not affect results [default: as many as the fabric can keep busy]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Write result.json, the resolved scenario, CSV tables and an HTML report to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace inputs, measurements, edited files and other commands' output
    #[arg(long)]
    force: bool,
    /// Print the result as JSON in place of the summary
    #[arg(long)]
    json: bool,
    /// List the assumed device values that the run relied on
    #[arg(long)]
    assumed: bool,
    /// Also show how far the results move if the assumed values are wrong, which takes some dozens of runs
    #[arg(long)]
    doubts: bool,
    /// Capture a port's link, by number or neighbour (leaf0:3, leaf0:host3), to NODE_PORT.pcap in --out or the working directory
    #[arg(long, value_name = "NODE:PORT")]
    pcap: Vec<String>,
    /// The size limit of each capture
    #[arg(long, value_name = "SIZE", default_value = "64MB")]
    pcap_size: Bytes,
    /// Run under a heuristic that changes settings: a program as for `evaluate`, or a built-in one such as standing-queue
    #[arg(long, value_name = "COMMAND", conflicts_with = "doubts")]
    online: Option<String>,
    #[command(flatten, next_help_heading = "With --online")]
    control: ControlArguments,
}

/// `result.json`, with what `--doubts` adds.
#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    result: &'a RunResult,
    #[serde(flatten)]
    ranges: &'a DoubtRanges,
}

pub(super) fn run(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let Arguments { input, out, pcap_size, .. } = arguments;
    let scenario = input.load()?;
    let mut simulation = build(arguments, &scenario)?;
    let links = simulation.start_captures(&arguments.pcap, *pcap_size)?;
    // Without --out, captures go to the working directory.
    let path = out.as_deref().or((!links.is_empty()).then_some("".as_ref()));
    let kind = if out.is_some() { OutputKind::Run } else { OutputKind::SingleFile };
    let captures = links.iter().map(|&link| simulation.capture_name(link)).collect();
    let claim = Claim::new(kind, arguments.force).with_files(captures);
    let folder = path.map(|path| OutputFolder::open(path, claim)).transpose()?;
    note_warnings_and_estimate(&simulation);
    let steer = |command| online::steer(&mut simulation, &scenario, command, &arguments.control);
    let actions = arguments.online.as_deref().map(steer).transpose()?;
    let result = simulate(&mut simulation);
    let ranges = over_doubts(arguments, &scenario, &result)?;
    let json = match &ranges {
        Some(ranges) => store::json_text(&Outcome { result: &result, ranges }),
        None => store::json_text(&result),
    };
    // The result is stored even if it cannot be printed.
    let printed = match arguments.json {
        true => terminal::print(&json),
        false => {
            let actions = actions.as_ref().map(online::summary).unwrap_or_default();
            terminal::print(&(summary(arguments, &result, ranges.as_ref()) + &actions))
        }
    };
    if let Some(mut folder) = folder {
        for &link in &links {
            let name = simulation.capture_name(link);
            let mut is_complete = true;
            folder.add(&name, |file| {
                is_complete = simulation.write_capture(link, *pcap_size, file)?;
                Ok(())
            })?;
            if !is_complete {
                terminal::note(&format!(
                    "warning: {name} ends early, at its --pcap-size of {pcap_size}"
                ));
            }
        }
        if out.is_some() {
            folder.add_text(names::RESOLVED_SCENARIO, &scenario.to_json())?;
            store::tables::add_simulated(&mut folder, &simulation, &result, actions.as_ref())?;
            let scenarios = [(input.scenario.as_path(), &scenario)];
            let seeds = vec![scenario.document.seed.0];
            let provenance = command_line::provenance(&scenarios, seeds, Some(&result.totals));
            store::commit_outcome(folder, &json, Some(provenance))?;
        } else {
            folder.commit()?;
        }
    }
    // The process is about to end, and freeing each queue pair would only delay that.
    std::mem::forget(simulation);
    printed.map(|()| ExitStatus::of(result.passed() && ranges.is_some() == arguments.doubts))
}

fn build(arguments: &Arguments, scenario: &Scenario) -> Result<Simulation, Error> {
    let threads = arguments.threads.map_or(0, usize::from);
    if arguments.online.is_some() {
        return Simulation::exact(scenario, threads, WHY_EXACT);
    }
    if let Some((flag, _)) = arguments.control.given().next() {
        return Err(Error::new(flag, "is for a heuristic", "add --online, or leave it out"));
    }
    match arguments.pcap.is_empty() {
        true => Simulation::with_threads(scenario, threads),
        false => Simulation::exact(scenario, threads, "a capture needs every packet"),
    }
}

/// `None` without `--doubts`, or after Ctrl-C.
fn over_doubts(
    arguments: &Arguments,
    scenario: &Scenario,
    result: &RunResult,
) -> Result<Option<DoubtRanges>, Error> {
    if !arguments.doubts || interrupt::is_set() {
        return Ok(None);
    }
    let batch = Batch { threads: arguments.threads, out: None, force: false, json: false };
    batch.run(|runner| doubt_ranges(runner, scenario, RunSummary::new(result)))
}

fn summary(arguments: &Arguments, result: &RunResult, ranges: Option<&DoubtRanges>) -> String {
    let assumed = arguments.assumed.then(|| report::assumed(result));
    let path = arguments.input.scenario.display().to_string();
    let ranges = ranges.map(|ranges| report::doubt_ranges(ranges, &path));
    report::summary(result) + &assumed.unwrap_or_default() + &ranges.unwrap_or_default()
}

/// Shows the audit's warnings and the run's cost before it starts, since it may be long and in vain.
fn note_warnings_and_estimate(simulation: &Simulation) {
    let serious = simulation.check().iter().filter(|finding| finding.severity > Severity::Info);
    for findings in Vec::from_iter(serious).chunk_by(|a, b| a.code == b.code) {
        terminal::note(&format!(
            "{}; `rocelab check` explains it",
            report::finding_headline(findings[0])
        ));
    }
    if let Some(estimate) = report::forecast(simulation.forecast(), 1, 1) {
        terminal::note(&estimate);
    }
}

/// Runs to the end or to Ctrl-C, showing progress once the run has proved long.
fn simulate(simulation: &mut Simulation) -> RunResult {
    let interrupted = interrupt::flag();
    let style = ProgressStyle::with_template(
        "{bar:30} {percent}% delivered, {msg} simulated, about {eta} left",
    );
    let bar = ProgressBar::new(1000).with_style(style.expect("a fixed template"));
    // The bar is hidden if standard error is not a terminal, which then gets a line now and then.
    let interval =
        if bar.is_hidden() { Duration::from_secs(5) } else { Duration::from_millis(300) };
    let mut last_shown = Instant::now();
    let result = simulation.run_watched(|Progress { now, delivered }| {
        if last_shown.elapsed() >= interval {
            last_shown = Instant::now();
            bar.set_message(Time::rounded(now.as_us()));
            bar.set_position((delivered * 1000.0) as u64);
            if bar.is_hidden() {
                terminal::note(&format!(
                    "{:.1}% delivered, {} simulated",
                    100.0 * delivered,
                    bar.message()
                ));
            }
        }
        if interrupted.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    bar.finish_and_clear();
    result
}
