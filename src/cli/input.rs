//! The arguments that name a scenario and change it.

use std::path::{Path, PathBuf};

use clap::Args;

use super::Failure;
use crate::Scenario;
use crate::scenario::{Draft, Selector, decode};

#[derive(Debug, Args)]
pub(super) struct Input {
    /// The scenario file (JSON, with comments allowed)
    pub scenario: PathBuf,
    #[command(flatten)]
    changes: Changes,
}

#[derive(Debug, Args)]
pub(super) struct Changes {
    /// Change a key, as in nic.mtu=1500, incast.size=1MB or leaf*:switch.mtu=4200; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// Use this seed in place of the scenario's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Input {
    pub fn load(&self) -> Result<Scenario, Failure> {
        self.changes.load(&self.scenario)
    }

    /// The folder of a calibration stands for the scenario that it recommends.
    pub fn load_calibrated(&self) -> Result<Scenario, Failure> {
        self.changes.load(&if self.scenario.is_dir() {
            self.scenario.join("calibrated.json")
        } else {
            self.scenario.clone()
        })
    }
}

impl Changes {
    pub fn load(&self, file: &Path) -> Result<Scenario, Failure> {
        self.apply(Draft::read(file)?)
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.seed.is_none()
    }

    pub fn apply(&self, mut draft: Draft) -> Result<Scenario, Failure> {
        for (key, value) in changes(&self.set)? {
            draft.set(key, value)?;
        }
        if let Some(seed) = self.seed {
            draft.set("seed", &seed.to_string())?;
        }
        Ok(draft.finish()?)
    }
}

/// The keys and values of `--set` flags.
pub(super) fn changes(flags: &[String]) -> Result<Vec<(&str, &str)>, Failure> {
    let malformed = |flag| {
        Failure::new(format!("`--set {flag}` has no value"), "write it like --set nic.mtu=1500")
    };
    flags.iter().map(|flag| flag.split_once('=').ok_or_else(|| malformed(flag))).collect()
}

/// Names as a scenario writes them, with their ranges written out.
#[derive(Debug, Clone)]
pub(super) struct Names(pub Vec<String>);

pub(super) fn names(text: &str) -> Result<Names, String> {
    let selector: Selector = decode(&text.into()).map_err(|error| error.0.cause.clone())?;
    selector.names().map(Names).map_err(|error| error.to_string())
}
