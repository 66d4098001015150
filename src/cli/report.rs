//! `rocelab report`, and the report that `--out` gets. Both are made from the folder's files.

use std::path::{Path, PathBuf};

use clap::Args;

use super::files::{self, Folder, read_stored};
use super::{ExitStatus, Failure, provenance, tables};
use crate::experiment::calibrate::Calibration;
use crate::experiment::compare::Comparison;
use crate::experiment::diff::Diff;
use crate::experiment::ramp::Ramp;
use crate::experiment::sweep::Sweep;
use crate::interop::{prometheus, trace};
use crate::report::{Chart, html};
use crate::results::provenance::Provenance;

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The --out folder of run, ramp, sweep, calibrate, diff, evaluate or compare
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write the report to this folder instead
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn report(Arguments { folder, out }: &Arguments) -> Result<ExitStatus, Failure> {
    let out = out.as_ref().unwrap_or(folder);
    let written = write(folder, out)?;
    files::print(&format!("Wrote {written} in {}\n", out.display())).map(|()| ExitStatus::Passed)
}

/// Says what it wrote.
pub(super) fn write(folder: &Path, out: &Path) -> Result<&'static str, Failure> {
    let provenance = provenance::read(folder)?;
    let (page, run) = page(folder, &provenance)?;
    let mut files = Folder::create(out)?;
    let charts = out.join("charts");
    // Those of an earlier report would pass for this one's.
    for old in std::fs::read_dir(&charts).into_iter().flatten().flatten().map(|entry| entry.path())
    {
        if std::fs::read_to_string(&old)
            .is_ok_and(|text| text.starts_with(&format!("<svg {}", Chart::SIGN)))
        {
            std::fs::remove_file(&old).map_err(|cause| Failure::writing(&old, cause))?;
        }
    }
    let mut pictures = Folder::create(&charts)?;
    page.charts().try_for_each(|(name, svg)| pictures.add_text(format!("{name}.svg"), svg))?;
    if let Some(run) = &run {
        files.add("trace.json", |file| trace::write(run, file))?;
        files.add("metrics.prom", |file| prometheus::write(run, file))?;
    }
    files.add_text("report.html", &page.html(&provenance))?;
    pictures.commit()?;
    files.commit().map(|()| {
        if run.is_some() {
            "report.html, charts/, trace.json and metrics.prom"
        } else {
            "report.html and charts/"
        }
    })
}

fn page(
    folder: &Path,
    provenance: &Provenance,
) -> Result<(html::Page, Option<crate::results::recorded::Recorded>), Failure> {
    let file = folder.join(&provenance.outcome);
    let page = match provenance.outcome.as_str() {
        "result.json" => {
            return tables::read(folder, provenance).map(|run| (html::run(&run), Some(run)));
        }
        "ramp.json" => Some(read_stored::<Ramp>(&file)?)
            .filter(|ramp| !ramp.curve.is_empty())
            .map(|ramp| html::ramp(&ramp)),
        "sweep.json" => Some(read_stored::<Sweep>(&file)?)
            .filter(|sweep| !sweep.objectives.is_empty())
            .map(|sweep| html::sweep(&sweep)),
        "diff.json" => Some(read_stored::<Diff>(&file)?)
            .filter(|diff| !diff.conditions.is_empty())
            .map(|diff| html::diff(&diff)),
        "calibration.json" => {
            let inputs = Vec::from_iter(
                provenance.scenarios.iter().map(|scenario| PathBuf::from(&scenario.name)),
            );
            Some(html::calibration(&read_stored::<Calibration>(&file)?, &inputs))
        }
        "evaluation.json" => Some(html::evaluation(&read_stored(&file)?)),
        "comparison.json" => Some(html::comparison(&read_stored::<Comparison>(&file)?)),
        other => {
            return Err(Failure::new(
                format!("this rocelab has no report of {other}"),
                "upgrade rocelab",
            ));
        }
    };
    Ok((
        page.ok_or_else(|| {
            Failure::new(
                format!("{} is damaged: it has no results", file.display()),
                "make it again",
            )
        })?,
        None,
    ))
}
