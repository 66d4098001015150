//! Writes the report of an output folder from the files in it. This is the only user of
//! `report::html` and of the charts.

mod sources;

use std::path::{Path, PathBuf};

use super::error::{cannot_write, damaged};
use super::folder::OutputFolder;
use super::names;
use super::read::read_stored;
use crate::Error;
use crate::experiment::diff::Diff;
use crate::experiment::ramp::Ramp;
use crate::experiment::sweep::Sweep;
use crate::interop::{prometheus, trace};
use crate::report::{Chart, html};
use crate::results::provenance::Provenance;

/// Writes the report of `folder` to `out`, and returns a list in words of the files written.
pub(crate) fn write(folder: &Path, out: &Path) -> Result<&'static str, Error> {
    let provenance = sources::read_provenance(folder)?;
    let is_run = provenance.outcome == names::RESULT;
    let run = is_run.then(|| sources::read_run(folder, &provenance)).transpose()?;
    let page = match &run {
        Some(run) => html::run(run),
        None => experiment_page(folder, &provenance)?,
    };
    let mut files = OutputFolder::create(out)?;
    remove_old_charts(&out.join(names::CHARTS))?;
    let mut charts = OutputFolder::create(&out.join(names::CHARTS))?;
    page.charts().try_for_each(|(name, svg)| charts.add_text(format!("{name}.svg"), svg))?;
    if let Some(run) = &run {
        files.add(names::TRACE, |file| trace::write(run, file))?;
        files.add(names::METRICS, |file| prometheus::write(run, file))?;
    }
    files.add_text(names::REPORT, &page.html(&provenance))?;
    charts.commit()?;
    files.commit()?;
    Ok(if is_run {
        "report.html, charts/, trace.json and metrics.prom"
    } else {
        "report.html and charts/"
    })
}

/// Removes the charts of an earlier report, which would pass for this one's. Other files stay.
fn remove_old_charts(folder: &Path) -> Result<(), Error> {
    let signature = format!("<svg {}", Chart::MARKER_ATTRIBUTE);
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if std::fs::read_to_string(&path).is_ok_and(|text| text.starts_with(&signature)) {
            std::fs::remove_file(&path).map_err(|cause| cannot_write(&path, cause))?;
        }
    }
    Ok(())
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
            .map(|diff| html::diff(&diff)),
        names::CALIBRATION => {
            let inputs = Vec::from_iter(
                provenance.scenarios.iter().map(|scenario| PathBuf::from(&scenario.name)),
            );
            Some(html::calibration(&read_stored(&file)?, &inputs))
        }
        names::EVALUATION => Some(html::evaluation(&read_stored(&file)?)),
        names::COMPARISON => Some(html::comparison(&read_stored(&file)?)),
        other => {
            let cause = format!("this rocelab has no report of {other}");
            return Err(Error::new("", cause, "upgrade rocelab"));
        }
    };
    page.ok_or_else(|| damaged(&file, ": it has no results"))
}
