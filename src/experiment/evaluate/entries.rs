//! The scenarios of an evaluation, each in every world that is to be tried.

use super::outcome::SuiteScenario;
use crate::analysis::doubts::World;
use crate::experiment::Abort;
use crate::experiment::trial::Runner;
use crate::experiment::worlds::Screening;
use crate::{Error, Scenario};

/// One scenario in one world.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    /// The name of the scenario's file.
    pub stem: String,
    pub scenario: Scenario,
    /// `None` without `--doubts`.
    world: Option<World>,
}

impl Entry {
    pub fn new(stem: String, scenario: Scenario) -> Self {
        Self { stem, scenario, world: None }
    }

    pub fn name(&self) -> String {
        match self.world.as_ref().filter(|world| !world.0.is_empty()) {
            Some(world) => format!("{} with {world}", self.stem),
            None => self.stem.clone(),
        }
    }

    /// The fingerprint leaves out defaults, so that stored baselines outlive a release that adds a
    /// setting. It leaves out `fast` too, which changes neither the fabric nor the traffic.
    pub(super) fn describe(&self, objective: Option<String>) -> Result<SuiteScenario, Error> {
        let mut written = self.scenario.with("seed", "0")?.draft().value().clone();
        if let Some(keys) = written.as_object_mut() {
            keys.retain(|key, _| !key.eq_ignore_ascii_case("fast"));
        }
        written.sort_all_objects();
        Ok(SuiteScenario {
            name: self.name(),
            fingerprint: format!("{:08x}", crc32fast::hash(written.to_string().as_bytes())),
            objective,
            world: self.world.clone(),
        })
    }
}

/// The worlds of the doubts that move the outcome of any of `entries`, as they are.
pub(crate) fn screen_worlds(runner: &Runner, entries: &[Entry]) -> Result<Vec<World>, Abort> {
    let mut screening = Screening::new(entries.iter().map(|entry| &entry.scenario));
    for entry in entries {
        screening.screen(runner, &entry.scenario)?;
    }
    Ok(screening.worlds())
}

/// Each entry in each world, by entry and then by world.
pub(crate) fn in_worlds(entries: &[Entry], worlds: &[World]) -> Result<Vec<Entry>, Error> {
    let pairs = entries.iter().flat_map(|entry| worlds.iter().map(move |world| (entry, world)));
    let each = pairs.map(|(Entry { stem, scenario, .. }, world)| {
        let scenario = world.apply(scenario)?;
        Ok(Entry { stem: stem.clone(), scenario, world: Some(world.clone()) })
    });
    each.collect()
}
