//! Writes the report of an output folder from the files in it. This is the only user of
//! `report::html` and of the charts.

mod sources;

use std::path::{Path, PathBuf};

use super::error::damaged;
use super::folder::OutputFolder;
use super::kind::OutputKind;
use super::names;
use super::overwrite::Claim;
use super::read::read_stored;
use crate::experiment::diff::Diff;
use crate::experiment::ramp::Ramp;
use crate::experiment::sweep::Sweep;
use crate::fabric::Fabric;
use crate::interop::{prometheus, trace};
use crate::report::html;
use crate::results::measured::Measurement;
use crate::results::provenance::Provenance;
use crate::results::telemetry::{MeasuredSeries, MeasuredTimeline};
use crate::{Error, Scenario};

/// Writes the report of `folder` to `out`, and returns a list in words of the files written.
pub(crate) fn write(folder: &Path, out: &Path, force: bool) -> Result<&'static str, Error> {
    let provenance = sources::read_provenance(folder)?;
    let is_in_place = folder.canonicalize().ok() == out.canonicalize().ok();
    let mut files = match OutputKind::with_outcome(&provenance.outcome).filter(|_| is_in_place) {
        // The report becomes part of the outcome, whose other files stay.
        Some(kind) => {
            let mut claim = Claim::new(kind, force);
            claim.supersedes = |name| name.starts_with(names::CHARTS);
            OutputFolder::lock(out, claim)?
        }
        None => OutputFolder::open(out, Claim::new(OutputKind::Report, force))?,
    };
    add(folder, &provenance, &mut files)?;
    files.commit()?;
    Ok(if provenance.outcome == names::RESULT {
        "report.html, charts/, trace.json and metrics.prom"
    } else {
        "report.html and charts/"
    })
}

/// Adds to `files` the report of the outcome in `folder`.
pub(super) fn add(
    folder: &Path,
    provenance: &Provenance,
    files: &mut OutputFolder,
) -> Result<(), Error> {
    let is_run = provenance.outcome == names::RESULT;
    let run = is_run.then(|| sources::read_run(folder, provenance)).transpose()?;
    let page = match &run {
        Some(run) => html::run(run),
        None => experiment_page(folder, provenance)?,
    };
    for (stem, svg) in page.charts() {
        let name = format!("{}/{stem}.svg", names::CHARTS);
        debug_assert!(names::is_chart(&name), "`is_chart` must know {name}");
        files.add_text(&name, svg)?;
    }
    if let Some(run) = &run {
        files.add(names::TRACE, |file| trace::write(run, file))?;
        files.add(names::METRICS, |file| prometheus::write(run, file))?;
    }
    files.add_text(names::REPORT, &page.html(provenance))
}

/// The page of imported telemetry, which has no provenance in its folder.
pub(crate) fn of_telemetry(
    measurement: &Measurement,
    series: &MeasuredSeries,
    provenance: &Provenance,
) -> Option<(&'static str, String)> {
    let telemetry = measurement.measured.telemetry.as_ref()?;
    let page = html::telemetry(measurement, telemetry, &MeasuredTimeline::new(telemetry, series));
    Some((names::REPORT, page.html(provenance)))
}

/// The page of any command but `run`.
fn experiment_page(folder: &Path, provenance: &Provenance) -> Result<html::Page, Error> {
    let file = folder.join(&provenance.outcome);
    let page = match provenance.outcome.as_str() {
        names::RAMP => Some(read_stored::<Ramp>(&file)?)
            .filter(|ramp| !ramp.curve.is_empty())
            .map(|ramp| html::ramp(&ramp)),
        names::SWEEP => Some(read_stored::<Sweep>(&file)?)
            .filter(|sweep| !sweep.objectives.is_empty())
            .map(|sweep| html::sweep(&sweep)),
        names::DIFF => Some(read_stored::<Diff>(&file)?)
            .filter(|diff| !diff.conditions.is_empty())
            .map(|diff| {
                let path = |side: usize| provenance.scenarios.get(side).map_or("", |it| &it.name);
                html::diff(&diff, [0, 1].map(path))
            }),
        names::CALIBRATION => {
            let inputs = Vec::from_iter(
                provenance.scenarios.iter().map(|scenario| PathBuf::from(&scenario.name)),
            );
            Some(html::calibration(&read_stored(&file)?, &inputs))
        }
        names::EVALUATION => Some(html::evaluation(&read_stored(&file)?)),
        names::COMPARISON => Some(html::comparison(&read_stored(&file)?)),
        names::EXPLANATION => {
            let scenario = Scenario::load(folder.join(names::RESOLVED_SCENARIO))?;
            let timeline = Some(folder.join(names::TIMELINE)).filter(|file| file.exists());
            let timeline = timeline.map(|file| read_stored(&file)).transpose()?;
            let topology = Fabric::resolve(&scenario.document)?.topology;
            Some(html::explanation(&read_stored(&file)?, &topology, timeline.as_ref()))
        }
        other => {
            let cause = format!("this rocelab has no report of {other}");
            return Err(Error::new("", cause, "upgrade rocelab"));
        }
    };
    page.ok_or_else(|| damaged(&file, ": it has no results"))
}
