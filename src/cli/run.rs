//! `rocelab run`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use super::files::{self, Folder};
use super::input::Input;
use super::provenance::{self, Origin};
use super::{ExitStatus, Failure, interrupt};
use crate::results::{RunResult, Severity};
use crate::units::{Bytes, Time};
use crate::{Progress, Simulation, report};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Threads to simulate on; results do not depend on it [default: as many as the fabric can keep busy]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Write result.json, the resolved scenario, CSV tables and an HTML report to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as JSON in place of the summary
    #[arg(long)]
    json: bool,
    /// List the assumed device values that the run relied on
    #[arg(long)]
    assumed: bool,
    /// Capture a port's link, by number or neighbour (leaf0:3, leaf0:host3), to NODE_PORT.pcap in --out or here
    #[arg(long, value_name = "NODE:PORT")]
    pcap: Vec<String>,
    /// The most that each capture may hold
    #[arg(long, value_name = "SIZE", default_value = "64MB")]
    pcap_size: Bytes,
}

pub(super) fn run(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let scenario = arguments.input.load()?;
    let mut simulation =
        Simulation::with_threads(&scenario, arguments.threads.map_or(0, usize::from))?;
    let links = simulation.tap(&arguments.pcap, arguments.pcap_size)?;
    let here = (!links.is_empty()).then_some("".as_ref());
    let mut folder = Folder::for_output(
        arguments.out.as_deref().or(here),
        &[&arguments.input.scenario],
        &["result.json"],
    )?;
    // These are said at once, since the run may be long and in vain.
    let serious = simulation.check().iter().filter(|finding| finding.severity > Severity::Info);
    for findings in Vec::from_iter(serious).chunk_by(|a, b| a.code == b.code) {
        files::note(&format!("{}; `rocelab check` explains it", report::headline(findings[0])));
    }
    if let Some(forecast) = report::forecast(simulation.forecast(), 1, 1) {
        files::note(&forecast);
    }
    let result = simulate(&mut simulation);
    let json = format!("{:#}\n", crate::scenario::json(&result));
    let assumed = if arguments.assumed { report::assumed(&result) } else { String::new() };
    let printed = files::print(&if arguments.json {
        json.clone()
    } else {
        report::summary(&result) + &assumed
    });
    for &link in &links {
        let name = simulation.capture_name(link);
        let mut whole = true;
        let folder = folder.as_mut().expect("made for the captures");
        folder.add(&name, |file| {
            simulation.write_capture(link, arguments.pcap_size, file).map(|all| whole = all)
        })?;
        if !whole {
            files::note(&format!(
                "warning: {name} ends early, at its --pcap-size of {}",
                arguments.pcap_size
            ));
        }
    }
    if let Some(folder) = folder.as_mut().filter(|_| arguments.out.is_some()) {
        // Not `scenario.json`, which may be the user's own file if `--out` is its folder.
        folder.add_text("scenario.resolved.json", &scenario.to_json())?;
        folder.add_csv("flows.csv", simulation.flow_rows())?;
        folder.add_csv("steps.csv", simulation.step_rows())?;
        folder.add_csv("iterations.csv", simulation.iteration_rows())?;
        folder.add_csv("ports.csv", simulation.port_rows())?;
        folder.add_csv("series.csv", simulation.series_rows())?;
        folder.add_csv("pauses.csv", simulation.pause_rows())?;
    }
    match folder {
        Some(folder) if arguments.out.is_some() => {
            let scenarios = vec![(arguments.input.scenario.as_path(), &scenario)];
            let seeds = vec![scenario.document.seed.0];
            let origin = Origin { scenarios, seeds, totals: Some(&result.totals) };
            provenance::close(folder, origin.into(), "result.json", &json)?;
        }
        captures => captures.map_or(Ok(()), Folder::commit)?,
    }
    // The process is about to end, and freeing each queue pair would only delay that.
    std::mem::forget(simulation);
    printed.map(|()| ExitStatus::of(result.passed()))
}

/// Runs to the end or to Ctrl-C, showing progress once the run has proved long.
fn simulate(simulation: &mut Simulation) -> RunResult {
    let interrupted = interrupt::flag();
    let style = ProgressStyle::with_template(
        "{bar:30} {percent}% delivered, {msg} simulated, about {eta} left",
    );
    let bar = ProgressBar::new(1000).with_style(style.expect("a fixed template"));
    // A log gets a line now and then, and a terminal a bar.
    let interval =
        if bar.is_hidden() { Duration::from_secs(5) } else { Duration::from_millis(300) };
    let mut shown = Instant::now();
    let result = simulation.run_watched(|Progress { now, delivered }| {
        if shown.elapsed() >= interval {
            shown = Instant::now();
            bar.set_message(Time::rounded(now.as_us()));
            bar.set_position((delivered * 1000.0) as u64);
            if bar.is_hidden() {
                files::note(&format!(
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
