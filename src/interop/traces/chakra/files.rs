//! Finds the files of a trace: `PREFIX.RANK.et` for each rank, and perhaps one of groups.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::scenario::Error;

pub(super) struct TraceFiles {
    folder: PathBuf,
    /// What the names have before the rank, with its dot.
    prefix: String,
    pub by_rank: BTreeMap<u32, PathBuf>,
    /// The JSON files that may hold the groups, by their names.
    pub group_files: Vec<PathBuf>,
}

/// A trace file's prefix and rank. One without a number is rank 0.
fn split(name: &str) -> Option<(&str, u32)> {
    let less = |name: &'_ str, end: &str| {
        let at = name.len().checked_sub(end.len())?;
        name.get(at..)?.eq_ignore_ascii_case(end).then_some(at)
    };
    let unzipped = &name[..less(name, ".gz").unwrap_or(name.len())];
    let stem = &unzipped[..less(unzipped, ".et")?];
    let prefix = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    Some(stem[prefix.len()..].parse().map_or((stem, 0), |rank| (prefix, rank)))
}

fn bare(prefix: &str) -> &str {
    prefix.trim_end_matches(['.', '_', '-'])
}

impl TraceFiles {
    /// `path` is the trace's folder, one of its files, or `FOLDER/PREFIX` as ASTRA-sim takes it.
    pub fn find(path: &Path) -> Result<Self, Error> {
        let last = path.file_name().unwrap_or_default().to_string_lossy();
        let (folder, wanted) = match path.parent() {
            Some(parent) if !path.is_dir() => {
                (parent, Some(bare(split(&last).map_or(&last, |(prefix, _)| prefix))))
            }
            _ => (path, None),
        };
        let names = list(folder)?;
        let traces = names.iter().filter_map(|name| Some((name, split(name)?)));
        let traces = Vec::from_iter(
            traces.filter(|(_, (prefix, _))| wanted.is_none_or(|wanted| wanted == bare(prefix))),
        );
        let Some(&(first, (prefix, _))) = traces.first() else {
            let cause = format!("found no Chakra trace at {}", path.display());
            let remedy = "give a folder of files named PREFIX.RANK.et, as chakra_converter writes";
            return Err(Error::new("", cause, remedy));
        };
        let mut by_rank = BTreeMap::new();
        for (name, (other, rank)) in traces {
            if other != prefix {
                let cause = format!("{} has several traces: {first} and {name}", path.display());
                let remedy = format!("choose one, as in {}", folder.join(bare(prefix)).display());
                return Err(Error::new("", cause, remedy));
            }
            if let Some(twin) = by_rank.insert(rank, folder.join(name)) {
                let cause = format!("{} and {name} are both of rank {rank}", twin.display());
                return Err(Error::new("", cause, "keep one of them"));
            }
        }
        let own = format!("{}.json", bare(prefix));
        let is_groups = |name: &&String| match names.contains(&own) {
            true => **name == own,
            false => name.ends_with(".json") && name.to_lowercase().contains("group"),
        };
        let group_files = names.iter().filter(is_groups).map(|name| folder.join(name)).collect();
        Ok(Self { folder: folder.into(), prefix: prefix.into(), by_rank, group_files })
    }

    /// The error for a rank that has no file. `why` says what shows that the job has the rank.
    pub fn missing(&self, rank: u32, why: &str) -> Error {
        let file = self.folder.join(format!("{}{rank}.et", self.prefix));
        let cause = format!("rank {rank} is missing: there is no {}, but {why}", file.display());
        Error::new("", cause, "put the file of every rank in the folder")
    }
}

/// The names in a folder, less hidden ones such as the `._` files that macOS adds.
fn list(folder: &Path) -> Result<Vec<String>, Error> {
    let entries = Path::new(".").join(folder).read_dir().and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    });
    let mut names: Vec<String> = entries.map_err(|cause| {
        Error::new("", format!("cannot read {}: {cause}", folder.display()), "check the path")
    })?;
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}
