//! Which ranks a node's group has: from the file of groups, or a `process_group:init` node.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::read::{Comm, RankFile};
use crate::scenario::{Error, Source};

/// A group as PyTorch lists it. No `ranks` means every rank.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    pg_name: Value,
    pg_desc: String,
    ranks: Vec<u32>,
    group_size: u32,
}

#[derive(Default)]
pub(super) struct Groups {
    /// By the file that lists it, which is `None` for the file of groups, and by name.
    listed: IndexMap<(Option<usize>, String), Listed>,
    /// The sizes of ASTRA-sim's dimensions, of which the first counts fastest.
    dimensions: Vec<u32>,
    /// The ranks that the lists show the job to have at least, and what shows it.
    pub least_ranks: (u64, String),
}

/// A node's group.
pub(super) struct Members<'a> {
    /// What the job calls it, if it says.
    pub description: Option<&'a str>,
    pub ranks: Vec<u32>,
}

impl Groups {
    /// `given` is `--groups`. The `found` files are only named like files of groups.
    pub fn read(
        given: Option<&Path>,
        found: &[PathBuf],
        files: &[RankFile],
        dimensions: &[u32],
    ) -> Result<Self, Error> {
        let mut groups = Self { dimensions: dimensions.into(), ..Self::default() };
        for (index, file) in files.iter().enumerate() {
            for text in &file.group_lists {
                groups.add_init_node(index, &file.name, text)?;
            }
        }
        match (given, found) {
            (Some(file), _) => groups.add_file(file)?,
            (None, _) if !groups.listed.is_empty() => {}
            (None, []) => {}
            (None, [file]) => groups.add_file(file)?,
            (None, [first, second, ..]) => {
                let (first, second) = (first.display(), second.display());
                let cause = format!("{first} and {second} may each hold the groups");
                return Err(Error::new("", cause, "choose one with --groups"));
            }
        }
        Ok(groups)
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        let Source { name: file, text } = Source::read(path)?;
        let lists: IndexMap<String, Vec<u32>> = serde_json::from_str(&text).map_err(|fault| {
            let cause = format!("{file} is not a file of groups: {fault}");
            Error::new("", cause, r#"give --groups one like {"1": [0, 1], "2": [2, 3]}"#)
        })?;
        for (name, ranks) in lists {
            self.add(None, &file, name, Listed { ranks, ..Listed::default() });
        }
        Ok(())
    }

    /// `text` is Python's form of a list that holds one string, which is JSON.
    fn add_init_node(&mut self, index: usize, file: &str, text: &str) -> Result<(), Error> {
        let json = text.get(2..text.len().saturating_sub(2)).unwrap_or_default();
        let list: Vec<Listed> = serde_json::from_str(json).map_err(|fault| {
            let cause = format!("the node process_group:init of {file} lists no groups: {fault}");
            Error::new("", cause, "convert the trace again")
        })?;
        for group in list {
            let name = group.pg_name.as_str().map_or(group.pg_name.to_string(), String::from);
            self.add(Some(index), file, name, group);
        }
        Ok(())
    }

    fn add(&mut self, index: Option<usize>, file: &str, name: String, group: Listed) {
        let ranks = group.ranks.iter().max().map_or(group.group_size.into(), |&r| u64::from(r) + 1);
        if ranks > self.least_ranks.0 {
            self.least_ranks =
                (ranks, format!("the group `{name}` in {file} has rank {}", ranks - 1));
        }
        self.listed.insert((index, name), group);
    }

    /// The group of a node of `rank`, in a job of `all` ranks. An error's cause lacks its subject.
    pub fn of(&self, comm: &Comm, rank: u32, all: u32) -> Result<Members<'_>, Error> {
        let name = &comm.group;
        let listed = |index| self.listed.get(&(index, name.clone()));
        let group = listed(None).or_else(|| listed(Some(rank as usize)));
        let ranks = match group {
            Some(group) if !group.ranks.is_empty() => group.ranks.clone(),
            None if name.is_empty() && comm.involved_dim.contains(&false) => {
                self.along(&comm.involved_dim, rank, all)?
            }
            None if !["", "0"].contains(&name.as_str()) => {
                let cause = format!("is in the group `{name}`, whose ranks nothing lists");
                let remedy = format!(r#"give --groups a JSON file like {{"{name}": [0, 1]}}"#);
                return Err(Error::new("", cause, remedy));
            }
            _ => (0..all).collect(),
        };
        if !ranks.contains(&rank) {
            let cause = format!("is in the group `{name}`, which does not have rank {rank}");
            return Err(Error::new("", cause, "check that the groups are those of this trace"));
        }
        let description = group.map(|group| group.pg_desc.as_str());
        let description =
            description.filter(|text| !["", "undefined", "default_pg"].contains(text));
        Ok(Members { description, ranks })
    }

    /// The ranks that differ from `rank` only in the dimensions that are involved.
    fn along(&self, involved: &[bool], rank: u32, all: u32) -> Result<Vec<u32>, Error> {
        let product = self.dimensions.iter().try_fold(1, |all: u32, &size| all.checked_mul(size));
        if product != Some(all) {
            let cause = "runs in only some dimensions of ASTRA-sim's network (`involved_dim`)";
            let remedy =
                format!("give --dimensions their sizes, such as 4,2, with a product of {all}");
            return Err(Error::new("", cause, remedy));
        }
        let mut ranks = vec![0];
        let mut stride = 1;
        for (index, &size) in self.dimensions.iter().enumerate() {
            let own = rank / stride % size;
            let places = if involved.get(index) == Some(&true) { 0..size } else { own..own + 1 };
            ranks =
                places.flat_map(|at| ranks.iter().map(move |rank| rank + at * stride)).collect();
            stride *= size;
        }
        Ok(ranks)
    }
}
