//! Joins the shards of one command, and refuses any set of shards that is not exactly that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::file::{Entry, ShardFile};
use super::work::{Shard, ShardedWork, SweepDefinition, WorkKind};
use crate::Error;
use crate::experiment::evaluate::EvaluationPlan;
use crate::experiment::evaluate::outcome::RunScore;
use crate::experiment::sweep::RunRecord;
use crate::scenario::inputs;
use crate::store::read::list_folder;

/// The most problems of one kind that an error lists.
const MAX_LISTED: usize = 20;

/// All the shards of one command, each given once and finished.
pub(crate) struct Merged {
    pub work: ShardedWork,
    outcomes: MergedOutcomes,
}

impl Merged {
    /// Reads the shards at `paths`, which are files, folders of them, or folders of such folders.
    ///
    /// Each file is read once, and only one is in memory at a time.
    pub fn read(paths: &[PathBuf]) -> Result<Self, Error> {
        let paths = paths.iter().map(|path| shard_files(path)).collect::<Result<Vec<_>, _>>()?;
        let mut works = BTreeMap::new();
        let mut summaries = Vec::<ShardSummary>::new();
        let mut indices = BTreeSet::new();
        let mut outcomes = Some(MergedOutcomes::default());
        for path in paths.concat() {
            let file = ShardFile::read(&path)?.ok_or_else(|| {
                let cause = format!("{} is cut short, or is not a shard", path.display());
                Error::new("", cause, "run that shard again")
            })?;
            let shard = file.header.shard;
            let checksum = file.header.work.checksum();
            let is_foreign =
                summaries.first().is_some_and(|first| first.set() != (checksum, shard.count));
            if is_foreign || !indices.insert(shard.index) {
                // The merge will be refused, so the other files are read only to list all problems.
                outcomes = None;
            }
            let done = match &mut outcomes {
                Some(outcomes) => outcomes.add(&file)?,
                None => count_entries(&file)?,
            };
            works.entry(checksum).or_insert(file.header.work);
            summaries.push(ShardSummary { path, shard, checksum, done });
        }
        check_complete(&summaries, &works)?;
        let work = works.into_values().next().expect("there is a shard");
        // The merged output must replace neither the shards nor their command's inputs.
        summaries.iter().for_each(|summary| inputs::add(&summary.path));
        work.inputs.iter().for_each(|file| inputs::add(file.as_ref()));
        Ok(Self { work, outcomes: outcomes.expect("no shard is foreign or repeated") })
    }

    /// A sweep's definition, and all its runs in order.
    pub fn into_sweep(self) -> Result<(SweepDefinition, Vec<RunRecord>), Error> {
        let definition: SweepDefinition = self.definition()?;
        let records = in_item_order(self.outcomes.runs, self.outcomes.errors)?;
        let plan = &definition.plan;
        let is_consistent = plan.is_valid()
            && records.iter().all(|record| plan.contains(record))
            && records.iter().map(|record| plan.run_index(record)).eq(0..plan.runs());
        if is_consistent { Ok((definition, records)) } else { Err(damaged_shards("")) }
    }

    /// An evaluation's plan, and each case's runs in order.
    pub fn into_evaluation(self) -> Result<(EvaluationPlan, Vec<Vec<RunScore>>), Error> {
        Ok((self.definition()?, in_item_order(self.outcomes.cases, self.outcomes.errors)?))
    }

    fn definition<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(&self.work.definition).map_err(|cause| damaged_shards(&format!(": {cause}")))
    }
}

pub(crate) fn damaged_shards(detail: &str) -> Error {
    Error::new("", format!("the shards are damaged{detail}"), "make them again")
}

/// The entries of the shards read so far: a sweep's `runs`, or an evaluation's `cases`.
#[derive(Default)]
struct MergedOutcomes {
    runs: Vec<Entry<RunRecord>>,
    cases: Vec<Entry<Vec<RunScore>>>,
    /// The error of each shard, by index, that has a malformed outcome. It is held back so that
    /// missing and foreign shards are reported first.
    errors: BTreeMap<u32, Error>,
}

impl MergedOutcomes {
    /// Returns the number of items that `file` has.
    fn add(&mut self, file: &ShardFile) -> Result<usize, Error> {
        let added = match file.header.work.kind {
            WorkKind::Sweep => append_entries(file, &mut self.runs),
            WorkKind::Evaluate => append_entries(file, &mut self.cases),
            WorkKind::Trials => return count_entries(file),
        };
        added.or_else(|error| {
            self.errors.insert(file.header.shard.index, error);
            count_entries(file)
        })
    }
}

fn append_entries<R: DeserializeOwned>(
    file: &ShardFile,
    all: &mut Vec<Entry<R>>,
) -> Result<usize, Error> {
    let before = all.len();
    all.extend(file.entries()?);
    Ok(all.len() - before)
}

fn count_entries(file: &ShardFile) -> Result<usize, Error> {
    Ok(file.entries::<IgnoredAny>()?.len())
}

fn in_item_order<R>(
    mut entries: Vec<Entry<R>>,
    errors: BTreeMap<u32, Error>,
) -> Result<Vec<R>, Error> {
    if let Some(error) = errors.into_values().next() {
        return Err(error);
    }
    entries.sort_by_key(|entry| entry.item);
    Ok(entries.into_iter().map(|entry| entry.outcome).collect())
}

/// `path` if it is a file, and otherwise the shards in that folder and in its direct subfolders.
fn shard_files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let expand = |path: PathBuf| {
        if path.is_dir() { list_folder(&path).unwrap_or_default() } else { vec![path] }
    };
    let all = list_folder(path).unwrap_or_default().into_iter().flat_map(expand);
    let files = Vec::from_iter(all.filter(|path| Shard::is_file_name(path)));
    if files.is_empty() {
        return Err(Error::new(
            "",
            format!("{} holds no shard", path.display()),
            "give the --out folders of a `sweep` or `evaluate` with --shard",
        ));
    }
    Ok(files)
}

/// What [`check_complete`] needs to know of a shard's file.
struct ShardSummary {
    path: PathBuf,
    shard: Shard,
    /// The checksum of the shard's work.
    checksum: u32,
    /// The number of items in the file.
    done: usize,
}

impl ShardSummary {
    /// Shards belong to one set if they divide the same work into the same number of parts.
    fn set(&self) -> (u32, u32) {
        (self.checksum, self.shard.count)
    }
}

/// Takes the set with the most shards as the intended one, and lists every shard that is missing,
/// repeated, foreign or unfinished. `works` is keyed by checksum.
fn check_complete(
    summaries: &[ShardSummary],
    works: &BTreeMap<u32, ShardedWork>,
) -> Result<(), Error> {
    let mut sets = IndexMap::<_, BTreeMap<u32, Vec<&ShardSummary>>>::new();
    for summary in summaries {
        let set = sets.entry(summary.set()).or_default();
        set.entry(summary.shard.index).or_default().push(summary);
    }
    // Reversed, so that the first of several equally large sets is chosen.
    let (&(checksum, count), by_index) =
        sets.iter().rev().max_by_key(|(_, set)| set.len()).expect("there is a shard");
    let work = &works[&checksum];

    let missing = Shard::all(count)
        .filter(|shard| !by_index.contains_key(&shard.index))
        .map(|shard| format!("shard {shard} is missing"));
    let repeated = by_index.values().filter(|copies| copies.len() > 1).map(|copies| {
        format!(
            "shard {} is repeated, in {} and {}",
            copies[0].shard,
            copies[0].path.display(),
            copies[1].path.display()
        )
    });
    let foreign = summaries.iter().filter(|each| each.set() != (checksum, count)).map(|each| {
        let other_count =
            || format!("it is one of {} shards, and not of {count}", each.shard.count);
        let difference = works[&each.checksum].difference(work).unwrap_or_else(other_count);
        format!("{} is foreign: {difference}", each.path.display())
    });
    let unfinished = by_index.values().flatten().filter_map(|summary| {
        let ShardSummary { path, shard, done, .. } = summary;
        let total = shard.items(work.items).len();
        (*done < total).then(|| {
            let total = work.kind.count(total);
            format!("shard {shard} is unfinished: {} has {done} of its {total}", path.display())
        })
    });
    let problems =
        [listed(missing), listed(repeated), listed(foreign), listed(unfinished)].concat();
    if problems.is_empty() {
        return Ok(());
    }
    let remedy = "run the missing or unfinished shards, and merge the shards of one command and one build, each once";
    Err(Error::new("", "these shards do not make a whole:", remedy).listing(problems))
}

/// The first [`MAX_LISTED`] problems, and a line that counts the rest.
fn listed(mut problems: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines = Vec::from_iter(problems.by_ref().take(MAX_LISTED));
    if let more @ 1.. = problems.count() {
        lines.push(format!("and {more} more like it"));
    }
    lines
}
