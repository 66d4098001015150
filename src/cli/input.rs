//! The arguments that name a scenario and change it.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::scenario::{Draft, Fast, Selector, decode};
use crate::units::{Bytes, UnitError};
use crate::{Error, Scenario, store};

#[derive(Debug, Args)]
pub(super) struct Input {
    /// The scenario file (JSON, with comments allowed)
    pub scenario: PathBuf,
    #[command(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Args)]
pub(super) struct Changes {
    /// Change a key, as in nic.mtu=1500, incast.size=1MB or leaf*:switch.mtu=4200; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// Use this seed in place of the scenario's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Skip what repeats, aiming for this error of a job's time, as in --fast=10% [default with the flag: 3%]
    #[arg(long, value_name = "ERROR", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = parse_fast)]
    pub fast: Option<String>,
}

fn parse_fast(text: &str) -> Result<String, UnitError> {
    text.parse::<Fast>().map(|_| text.into())
}

impl Input {
    pub fn load(&self) -> Result<Scenario, Error> {
        self.changes.load(&self.scenario)
    }

    /// As [`Self::load`], but a calibration's folder stands for the scenario that it recommends.
    pub fn load_calibrated(&self) -> Result<Scenario, Error> {
        self.changes.load(&store::calibrated_scenario(&self.scenario)?)
    }
}

impl Changes {
    pub fn load(&self, file: &Path) -> Result<Scenario, Error> {
        self.apply(Draft::read(file)?)
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.seed.is_none() && self.fast.is_none()
    }

    pub fn apply(&self, mut draft: Draft) -> Result<Scenario, Error> {
        for (key, value) in parse_set_flags(&self.set)? {
            draft.set(key, value)?;
        }
        if let Some(seed) = self.seed {
            draft.set("seed", &seed.to_string())?;
        }
        if let Some(error) = &self.fast {
            draft.set_fast_by_flag(error)?;
        }
        draft.finish()
    }
}

/// The keys and values of `--set` flags.
pub(super) fn parse_set_flags(flags: &[String]) -> Result<Vec<(&str, &str)>, Error> {
    let malformed = |flag| {
        Error::new("", format!("`--set {flag}` has no value"), "write it like --set nic.mtu=1500")
    };
    flags.iter().map(|flag| flag.split_once('=').ok_or_else(|| malformed(flag))).collect()
}

/// The names that a selector such as `Ethernet[1-32]` expands to.
#[derive(Debug, Clone)]
pub(super) struct Names(pub Vec<String>);

pub(super) fn parse_names(text: &str) -> Result<Names, String> {
    let selector: Selector = decode(&text.into()).map_err(|error| error.0.cause.clone())?;
    selector.names().map(Names).map_err(|error| error.to_string())
}

/// Parses `--fill-base`. Below 100 bytes, two fill levels would be the same size.
pub(super) fn parse_fill_base(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<Bytes>().map_err(|error| error.to_string())?.get();
    let is_a_queue = (100..=1 << 36).contains(&bytes);
    is_a_queue.then_some(bytes).ok_or("give a size from 100B to 64GiB, such as 8MB".into())
}
