//! The work that shards divide, and which items of it belong to each shard.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::analysis::count;
use crate::experiment::FORMAT;
use crate::experiment::sweep::SweepPlan;
use crate::results::metrics::Metric;
use crate::results::provenance::Provenance;
use crate::scenario::{inputs, json};
use crate::store::provenance::{BUILD, other_build};
use crate::store::read::{parse_stored, read_bytes};
use crate::{Error, Scenario};

/// Part `index` of `count`, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    const MAX_COUNT: u32 = 100_000;

    pub(super) fn is_valid(self) -> bool {
        (1..=self.count).contains(&self.index) && self.count <= Self::MAX_COUNT
    }

    pub fn all(count: u32) -> impl Iterator<Item = Self> {
        (1..=count).map(move |index| Self { index, count })
    }

    /// This shard's share of `total` items. It is round-robin, since neighbours cost about the same.
    pub fn items(self, total: usize) -> impl ExactSizeIterator<Item = usize> {
        (self.index as usize - 1..total).step_by(self.count as usize)
    }

    pub fn file_name(self) -> String {
        format!("shard-{}-of-{}.jsonl", self.index, self.count)
    }

    /// Whether `path` is named as a shard's file is.
    pub fn is_file_name(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("shard-") && name.ends_with(".jsonl")
    }
}

impl FromStr for Shard {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        text.split_once('/').and_then(parse).filter(|shard| shard.is_valid()).ok_or_else(|| {
            let most = Self::MAX_COUNT;
            format!("write it like 2/8: shards count from 1 to N, and N is at most {most}")
        })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WorkKind {
    /// Each item is a run.
    Sweep,
    /// Each item is a case: one heuristic on one scenario, with all its seeds.
    Evaluate,
    /// Each item is a run of a [`TrialBatch`].
    Trials,
}

impl WorkKind {
    /// A number of items in words, such as "3 runs".
    pub fn count(self, items: usize) -> String {
        count(items, if self == Self::Evaluate { "case" } else { "run" })
    }

    /// Whether `outcome` is of a case whose heuristic failed. A later command tries that case again.
    pub fn has_failed(self, outcome: &impl Serialize) -> bool {
        self == Self::Evaluate
            && json(outcome)
                .as_array()
                .is_some_and(|runs| runs.iter().any(|run| run["failure"].is_string()))
    }
}

/// The description of the whole work, which every shard of one command carries.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ShardedWork {
    pub kind: WorkKind,
    /// The version of rocelab.
    version: String,
    /// The checksum of its source. Release 1 stored none.
    pub build: Option<String>,
    pub items: usize,
    /// All that decides the items' outcomes, and how they are summarised.
    #[serde(rename = "terms")]
    pub(super) definition: Value,
    /// This and `inputs` may differ from shard to shard.
    pub provenance: Option<Provenance>,
    /// The files that the command read, which `merge` must not replace.
    pub(super) inputs: Vec<String>,
}

impl ShardedWork {
    pub fn new(
        kind: WorkKind,
        items: usize,
        definition: &impl Serialize,
        provenance: Option<Provenance>,
    ) -> Self {
        let inputs = inputs::all().into_iter().filter_map(|path| path.canonicalize().ok());
        Self {
            kind,
            version: env!("CARGO_PKG_VERSION").into(),
            build: Some(BUILD.into()),
            items,
            definition: json(definition),
            provenance,
            inputs: inputs.map(|path| path.display().to_string()).collect(),
        }
    }

    pub(super) fn checksum(&self) -> u32 {
        let mut identity =
            json(&(self.kind, &self.version, &self.build, self.items, &self.definition));
        identity.sort_all_objects();
        crc32fast::hash(identity.to_string().as_bytes())
    }

    /// How this work differs from `expected`, in words, if it does.
    pub fn difference(&self, expected: &Self) -> Option<String> {
        if self.version != expected.version {
            return Some(format!("rocelab {} made it, and not {}", self.version, expected.version));
        }
        if self.build != expected.build {
            return Some(other_build(self.build.as_deref(), expected.build.as_deref()));
        }
        if self.kind != expected.kind {
            return Some("another command made it".into());
        }
        if self.definition == expected.definition && self.items == expected.items {
            return None;
        }
        let mut keys = self.definition.as_object().into_iter().flatten();
        let differing = keys.find(|(key, value)| expected.definition[key] != **value);
        Some(match differing.map_or("size", |(key, _)| key) {
            "axes" | "files" | "points" => "it varies other keys, values or points".into(),
            "arguments" | "scale" | "control" => {
                "it has other heuristics' commands, or other flags".into()
            }
            key => format!("it differs in its `{key}`"),
        })
    }
}

/// All that is needed to run and summarise a sweep, as its shards store it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SweepDefinition {
    #[serde(flatten)]
    pub plan: SweepPlan,
    pub objectives: Vec<Metric>,
    /// The scenario's own value of each varied key that has one.
    pub current: IndexMap<String, String>,
}

/// `trials.json`: one batch of a calibration, which runs each scenario on each seed.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TrialBatch {
    format: u32,
    scenarios: Vec<Value>,
    seeds: Vec<u64>,
}

impl TrialBatch {
    pub fn new(scenarios: &[Scenario], seeds: &[u64]) -> Self {
        let scenarios = scenarios.iter().map(|scenario| json(&scenario.document)).collect();
        Self { format: FORMAT, scenarios, seeds: seeds.into() }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        parse_stored(path, &String::from_utf8_lossy(&read_bytes(path)?))
    }

    pub(super) fn to_json(&self) -> String {
        json(self).to_string()
    }

    /// The scenarios may be large, so the shards carry only a checksum of them.
    pub fn work(&self) -> ShardedWork {
        let checksum = crc32fast::hash(self.to_json().as_bytes());
        let runs = self.scenarios.len() * self.seeds.len();
        ShardedWork::new(WorkKind::Trials, runs, &checksum, None)
    }

    /// The scenario and seed of one item.
    pub fn item(&self, item: usize) -> Result<(Scenario, u64), Error> {
        let scenario = Scenario::from_value("trials", &self.scenarios[item / self.seeds.len()])?;
        Ok((scenario, self.seeds[item % self.seeds.len()]))
    }
}
