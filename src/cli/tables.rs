//! Reads a run's folder back.

use std::path::Path;

use csv::StringRecord;
use serde::de::DeserializeOwned;

use super::{Failure, files};
use crate::results::provenance::Provenance;
use crate::results::recorded::{Place, Port, Recorded};

struct Tables<'a> {
    folder: &'a Path,
    provenance: &'a Provenance,
}

pub(super) fn read(folder: &Path, provenance: &Provenance) -> Result<Recorded, Failure> {
    let tables = Tables { folder, provenance };
    let mut run =
        Recorded::new(files::read_stored(&folder.join("result.json"))?, tables.all("ports.csv")?);
    tables.by_port("series.csv", &mut run, |port| &mut port.bins)?;
    tables.by_port("pauses.csv", &mut run, |port| &mut port.pauses)?;
    (run.flows, run.steps, run.iterations) =
        (tables.all("flows.csv")?, tables.all("steps.csv")?, tables.all("iterations.csv")?);
    Ok(run)
}

impl Tables<'_> {
    fn all<R: DeserializeOwned>(&self, name: &str) -> Result<Vec<R>, Failure> {
        let mut rows = Vec::new();
        self.each(name, |row, labels| {
            row.deserialize(Some(labels))
                .map(|row| rows.push(row))
                .map_err(|cause| cause.to_string())
        })
        .map(|()| rows)
    }

    fn by_port<R: DeserializeOwned>(
        &self,
        name: &str,
        run: &mut Recorded,
        list: fn(&mut Port) -> &mut Vec<R>,
    ) -> Result<(), Failure> {
        self.each(name, |row, labels| {
            let (Place { node, port }, own) = row
                .deserialize(Some(labels))
                .and_then(|place| Ok((place, row.deserialize(Some(labels))?)))
                .map_err(|cause| cause.to_string())?;
            let place =
                run.place(node, port).ok_or_else(|| format!("ports.csv has no {node}:{port}"))?;
            list(&mut run.ports[place]).push(own);
            Ok(())
        })
    }

    fn each(
        &self,
        name: &str,
        mut take: impl FnMut(&StringRecord, &StringRecord) -> Result<(), String>,
    ) -> Result<(), Failure> {
        let path = self.folder.join(name);
        let damaged = |cause: String| {
            Failure::new(
                format!("{} is missing or damaged: {cause}", path.display()),
                format!("make the folder again, with `{} --out DIR`", self.provenance.command),
            )
        };
        let mut table =
            csv::Reader::from_path(&path).map_err(|cause| damaged(cause.to_string()))?;
        let labels = table.headers().map_err(|cause| damaged(cause.to_string()))?.clone();
        let mut row = StringRecord::new();
        let mut rows = 0;
        while table.read_record(&mut row).map_err(|cause| damaged(cause.to_string()))? {
            take(&row, &labels).map_err(damaged)?;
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
