//! Closes a folder: says how its outcome was made, and then reports it.

use std::path::Path;

use serde_json::Value;

use super::files::{self, Folder, read_stored};
use super::shards::Shard;
use super::{Failure, report};
use crate::Scenario;
use crate::analysis::assumptions;
use crate::lab::coordinator::quoted;
use crate::results::provenance::{Provenance, Resolved};
use crate::results::{FORMAT, Totals};
use crate::scenario::json;

const FILE: &str = "provenance.json";
/// Of any list in a scenario.
const ITEMS: usize = 200;

/// What an outcome was made from.
pub(super) struct Origin<'a> {
    pub scenarios: Vec<(&'a Path, &'a Scenario)>,
    pub seeds: Vec<u64>,
    /// Which assumed values mattered goes by these. Without them any may have.
    pub totals: Option<&'a Totals>,
}

/// It is whole once [`close`] has named the outcome.
impl From<Origin<'_>> for Provenance {
    fn from(origin: Origin) -> Self {
        let any = Totals {
            ecn_marks: Some(1),
            cnps: Some(1),
            pause_frames: Some(1),
            ..Totals::default()
        };
        let mut assumed = Vec::new();
        for each in origin.scenarios.iter().flat_map(|(_, scenario)| {
            assumptions(&scenario.document, origin.totals.unwrap_or(&any))
        }) {
            assumed.extend(Some(each).filter(|each| !assumed.contains(each)));
        }
        let resolved = |(path, scenario): &(&Path, &Scenario)| Resolved {
            name: path.display().to_string(),
            settings: abridged(json(&scenario.document)),
        };
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            command: quoted(&[vec!["rocelab".into()], arguments(&[])].concat()),
            outcome: String::new(),
            rows: Default::default(),
            seeds: origin.seeds,
            assumed,
            scenarios: origin.scenarios.iter().map(resolved).collect(),
        }
    }
}

/// `outcome` goes in last, so that a folder that has it is whole.
pub(super) fn close(
    mut folder: Folder,
    provenance: Provenance,
    outcome: &str,
    text: &str,
) -> Result<(), Failure> {
    let provenance =
        Provenance { outcome: outcome.into(), rows: folder.rows.clone(), ..provenance };
    folder.add_text(FILE, &format!("{:#}\n", json(&provenance)))?;
    folder.add_text(outcome, text)?;
    let path = folder.path.clone();
    folder.commit()?;
    report::write(&path, &path).map(drop)
}

pub(super) fn read(folder: &Path) -> Result<Provenance, Failure> {
    let has = |name| folder.join(name).exists();
    let (cause, remedy) = match () {
        () if has(FILE) => return read_stored(&folder.join(FILE)),
        () if !folder.is_dir() => ("is not a folder", "give the one that --out wrote"),
        () if has("runs.jsonl") => (
            "holds a sweep that has not ended",
            "run the same `sweep` again, which goes on from there",
        ),
        () if files::entries(folder)
            .is_ok_and(|all| all.iter().any(|path| Shard::names_a_file(path))) =>
        {
            ("holds shards", "join them with `rocelab merge DIR --out OTHER`, which has a report")
        }
        () if read_stored::<Value>(&folder.join("result.json"))
            .is_ok_and(|result| result["measured"].is_object()) =>
        {
            (
                "holds a measurement",
                "set it beside a simulation with `rocelab compare SCENARIO DIR --out OTHER`, which has a report",
            )
        }
        () => (
            "has no provenance.json, so it is not the whole output of a command that has a report",
            "make it with --out",
        ),
    };
    Err(Failure::new(format!("{} {cause}", folder.display()), remedy))
}

/// This program's own, less `others` and the flags that say only where the work is done or put.
pub(super) fn arguments(others: &[&str]) -> Vec<String> {
    let mut given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::new();
    while let Some(word) = given.next() {
        match word.split('=').next().unwrap_or_default() {
            "--json" | "--slurm" => {}
            flag if ["--out", "--threads", "--shard", "--tasks"].contains(&flag)
                || others.contains(&flag) =>
            {
                if flag == word {
                    given.next();
                }
            }
            _ => words.push(word),
        }
    }
    words
}

fn abridged(value: Value) -> Value {
    match value {
        Value::Array(items) => {
            let rest =
                (items.len() > ITEMS).then(|| format!("and {} more", items.len() - ITEMS).into());
            items.into_iter().take(ITEMS).map(abridged).chain(rest).collect()
        }
        Value::Object(keys) => {
            keys.into_iter().map(|(key, child)| (key, abridged(child))).collect()
        }
        other => other,
    }
}
