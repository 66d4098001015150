//! Reads back what a report is made from: a folder's provenance, and a run's tables.

use std::path::Path;

use csv::StringRecord;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;
use crate::results::RunResult;
use crate::results::provenance::Provenance;
use crate::results::recorded::{Port, PortKey, RecordedRun};
use crate::store::names;
use crate::store::read::{list_folder, read_stored};
use crate::store::shards::Shard;

/// If the folder has no provenance, the error says what it holds in its place.
pub(super) fn read_provenance(folder: &Path) -> Result<Provenance, Error> {
    let file = folder.join(names::PROVENANCE);
    if file.exists() {
        return read_stored(&file);
    }
    let (cause, remedy) = if !folder.is_dir() {
        ("is not a folder", "give the one that --out wrote")
    } else if folder.join(names::SWEEP_RUNS).exists() {
        ("holds a sweep that has not ended", "run the same `sweep` again, which goes on from there")
    } else if folder.join(names::PROGRESS).exists() {
        ("holds work that has not ended", "run the same command again, which goes on from there")
    } else if list_folder(folder).is_ok_and(|all| all.iter().any(|path| Shard::is_file_name(path)))
    {
        ("holds shards", "join them with `rocelab merge DIR --out OTHER`, which has a report")
    } else if read_stored::<Value>(&folder.join(names::RESULT))
        .is_ok_and(|result| result["measured"].is_object())
    {
        (
            "holds a measurement",
            "set it beside a simulation with `rocelab compare SCENARIO DIR --out OTHER`, which has a report. `import telemetry` writes its own",
        )
    } else {
        (
            "has no provenance.json, so it is not the whole output of a command that has a report",
            "make it with --out",
        )
    };
    Err(Error::new("", format!("{} {cause}", folder.display()), remedy))
}

pub(super) fn read_run(folder: &Path, provenance: &Provenance) -> Result<RecordedRun, Error> {
    let tables = TableReader { folder, provenance };
    let mut run =
        RecordedRun::new(read_stored(&folder.join(names::RESULT))?, tables.rows(names::PORTS)?);
    tables.add_to_ports(names::SERIES, &mut run, |port| &mut port.bins)?;
    tables.add_to_ports(names::PAUSES, &mut run, |port| &mut port.pauses)?;
    run.flows = tables.rows(names::FLOWS)?;
    run.steps = tables.rows(names::STEPS)?;
    run.iterations = tables.rows(names::ITERATIONS)?;
    if provenance.rows.contains_key(names::JOB_SERIES) {
        run.job_bins = tables.rows(names::JOB_SERIES)?;
    }
    if provenance.rows.contains_key(names::ACTIONS) {
        run.actions = Some(tables.rows(names::ACTIONS)?);
    }
    if run.result.worst_episode.is_some() {
        let mut episode = RecordedRun::new(RunResult::default(), tables.rows(names::PORTS)?);
        tables.add_to_ports(names::EPISODE_SERIES, &mut episode, |port| &mut port.bins)?;
        episode.steps = tables.rows(names::EPISODE_STEPS)?;
        run.set_episode(episode);
    }
    Ok(run)
}

/// Callback for each row of a table, with the table's header. An error says how the row is damaged.
type OnRow<'a> = &'a mut dyn FnMut(&StringRecord, &StringRecord) -> Result<(), String>;

/// Reads a folder's tables, and checks each against the row count in the provenance.
struct TableReader<'a> {
    folder: &'a Path,
    provenance: &'a Provenance,
}

impl TableReader<'_> {
    fn rows<R: DeserializeOwned>(&self, name: &str) -> Result<Vec<R>, Error> {
        let mut rows = Vec::new();
        self.for_each_row(name, &mut |row, header| {
            rows.push(row.deserialize(Some(header)).map_err(|cause| cause.to_string())?);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Appends each row to the `list` of the port that the row names.
    fn add_to_ports<R: DeserializeOwned>(
        &self,
        name: &str,
        run: &mut RecordedRun,
        list: fn(&mut Port) -> &mut Vec<R>,
    ) -> Result<(), Error> {
        self.for_each_row(name, &mut |row, header| {
            let PortKey { node, port } =
                row.deserialize(Some(header)).map_err(|cause| cause.to_string())?;
            let item = row.deserialize(Some(header)).map_err(|cause| cause.to_string())?;
            let index = run
                .port_index(node, port)
                .ok_or_else(|| format!("{} has no {node}:{port}", names::PORTS))?;
            list(&mut run.ports[index]).push(item);
            Ok(())
        })
    }

    fn for_each_row(&self, name: &str, on_row: OnRow) -> Result<(), Error> {
        let path = self.folder.join(name);
        let damaged = |cause: String| {
            Error::new(
                "",
                format!("{} is missing or damaged: {cause}", path.display()),
                format!("make the folder again, with `{} --out DIR`", self.provenance.command),
            )
        };
        let mut table =
            csv::Reader::from_path(&path).map_err(|cause| damaged(cause.to_string()))?;
        let header = table.headers().map_err(|cause| damaged(cause.to_string()))?.clone();
        let mut row = StringRecord::new();
        let mut rows = 0;
        while table.read_record(&mut row).map_err(|cause| damaged(cause.to_string()))? {
            on_row(&row, &header).map_err(damaged)?;
            rows += 1;
        }
        match self.provenance.rows.get(name) {
            Some(&written) if written != rows => {
                Err(damaged(format!("it has {rows} rows, and the run wrote {written}")))
            }
            _ => Ok(()),
        }
    }
}
