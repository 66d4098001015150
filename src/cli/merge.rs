//! `rocelab merge`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::batch::Batch;
use super::shards::{Header, Kind, Shard, Work};
use super::{ExitStatus, Failure, evaluate, files, sweep};
use crate::Error;

/// Problems of one kind that are named.
const NAMED: usize = 20;

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// The --out folders of a `sweep` or `evaluate` with --shard, a folder of those, or their files
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    /// Write what the command would have written without --shard to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the outcome as JSON in place of the summary
    #[arg(long)]
    json: bool,
    /// For an evaluation, write a JUnit report here too
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// A shard's file, in brief.
struct Found {
    path: PathBuf,
    shard: Shard,
    checksum: u32,
    done: usize,
}

pub(super) fn merge(arguments: &Arguments) -> Result<ExitStatus, Failure> {
    let paths =
        arguments.shards.iter().map(|path| files_of(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let mut works = BTreeMap::new();
    let mut found = Vec::new();
    for path in paths {
        let (header, bytes) = read(&path)?;
        let done = header.entries::<IgnoredAny>(&path, &bytes)?.len();
        let checksum = header.work.checksum();
        found.push(Found { path, shard: header.shard, checksum, done });
        works.entry(checksum).or_insert(header.work);
    }
    let (work, own) = check(&found, &works)?;
    let batch = Batch { threads: None, out: arguments.out.clone(), json: arguments.json };
    let shards = Vec::from_iter(own.iter().map(|each| each.path.as_path()));
    let inputs = Vec::from_iter(shards.iter().copied().chain(work.inputs.iter().map(Path::new)));
    let refuse = |cause, remedy| Err(Failure::new(cause, remedy));
    match (work.kind, work.provenance.clone()) {
        (Kind::Sweep, _) if arguments.junit.is_some() => {
            refuse("a sweep has no JUnit report", "leave out --junit")
        }
        (Kind::Sweep, Some(provenance)) => {
            sweep::merged(&batch, &inputs, work.terms()?, outcomes(&shards)?, provenance)
        }
        (Kind::Evaluate, Some(provenance)) => {
            let output = evaluate::Output::new(&batch, arguments.junit.as_deref(), &inputs)?;
            output.write(&work.terms()?, outcomes(&shards)?, provenance)
        }
        _ => refuse(
            "these are one batch of a calibration",
            "run the same `calibrate` again, which goes on from them",
        ),
    }
}

/// It looks in a folder, and in those directly in it.
fn files_of(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let inside = |path: PathBuf| {
        if path.is_dir() { files::entries(&path).unwrap_or_default() } else { vec![path] }
    };
    let all = files::entries(path).unwrap_or_default().into_iter().flat_map(inside);
    Some(Vec::from_iter(all.filter(|path| Shard::names_a_file(path))))
        .filter(|all| !all.is_empty())
        .ok_or_else(|| {
            Failure::new(
                format!("{} holds no shard", path.display()),
                "give the --out folders of a `sweep` or `evaluate` with --shard",
            )
        })
}

fn read(path: &Path) -> Result<(Header, Vec<u8>), Failure> {
    let bytes = files::read(path)?;
    let empty = || {
        Failure::new(
            format!("{} is cut short, or is not a shard", path.display()),
            "run that shard again",
        )
    };
    Ok((Header::read(path, &bytes)?.ok_or_else(empty)?, bytes))
}

/// The work that most shards are of, and its shards in order. Anything amiss is named at once.
fn check<'a>(
    found: &'a [Found],
    works: &'a BTreeMap<u32, Work>,
) -> Result<(&'a Work, Vec<&'a Found>), Failure> {
    let family = |each: &Found| (each.checksum, each.shard.count);
    let mut families = indexmap::IndexMap::<_, BTreeMap<u32, Vec<&Found>>>::new();
    found.iter().for_each(|each| {
        families.entry(family(each)).or_default().entry(each.shard.index).or_default().push(each)
    });
    let (&(checksum, count), own) =
        families.iter().rev().max_by_key(|(_, own)| own.len()).expect("one is required");
    let work = &works[&checksum];

    let missing = Shard::all(count)
        .filter(|shard| !own.contains_key(&shard.index))
        .map(|shard| format!("shard {shard} is missing"));
    let repeated = own.values().filter(|same| same.len() > 1).map(|same| {
        format!(
            "shard {} is repeated, in {} and {}",
            same[0].shard,
            same[0].path.display(),
            same[1].path.display()
        )
    });
    let foreign = found.iter().filter(|each| family(each) != (checksum, count)).map(|each| {
        let other_count =
            || format!("it is one of {} shards, and not of {count}", each.shard.count);
        format!(
            "{} is foreign: {}",
            each.path.display(),
            works[&each.checksum].difference(work).unwrap_or_else(other_count)
        )
    });
    let unfinished = own.values().flatten().filter_map(|Found { path, shard, done, .. }| {
        let all = shard.items(work.items).len();
        (*done < all).then(|| {
            format!(
                "shard {shard} is unfinished: {} has {done} of its {}",
                path.display(),
                work.kind.count(all)
            )
        })
    });
    let problems = [named(missing), named(repeated), named(foreign), named(unfinished)].concat();
    if !problems.is_empty() {
        let remedy =
            "run those that are missing or unfinished, and give each shard of one command once";
        return Err(Error::new("", "these shards do not make a whole:", remedy)
            .listing(problems)
            .into());
    }
    Ok((work, own.values().map(|same| same[0]).collect()))
}

fn named(mut problems: impl Iterator<Item = String>) -> Vec<String> {
    let mut named = Vec::from_iter(problems.by_ref().take(NAMED));
    named.extend(
        Some(problems.count())
            .filter(|&more| more > 0)
            .map(|more| format!("and {more} more like it")),
    );
    named
}

/// In order of item.
fn outcomes<R: DeserializeOwned>(paths: &[&Path]) -> Result<Vec<R>, Failure> {
    let mut entries = Vec::new();
    for path in paths {
        let (header, bytes) = read(path)?;
        entries.extend(header.entries::<R>(path, &bytes)?);
    }
    entries.sort_by_key(|entry| entry.item);
    Ok(entries.into_iter().map(|entry| entry.outcome).collect())
}
