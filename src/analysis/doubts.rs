//! Doubts: the assumed values of a scenario that have plausible alternatives.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::assumed::{assumed_in_force, spelt};
use crate::scenario::path;
use crate::scenario::profile::{Entry, Needs};
use crate::{Error, Scenario};

/// An assumed value that the user has not given, with its alternatives.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Doubt {
    /// The key in the resolved scenario.
    pub key: String,
    /// The scenario's own value, and then the alternatives.
    pub values: Vec<String>,
    /// Whether an alternative moved the outcome. It is false until the doubt is screened.
    pub matters: bool,
    /// Why the value is only assumed.
    pub reason: String,
    /// Settings under which the value has no effect.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub moot_with: IndexMap<String, String>,
    /// What a run must have for the value to have an effect.
    #[serde(skip)]
    pub needs: Option<Needs>,
}

impl Doubt {
    fn new(key: String, value: String, entry: &Entry) -> Self {
        let device_end =
            ["nic.", "switch."].iter().find_map(|name| Some(key.find(name)? + name.len()));
        let device = &key[..device_end.unwrap_or(0)];
        let moot_with = entry.moot_with.iter();
        Self {
            values: [value].into_iter().chain(entry.alternatives.iter().map(spelt)).collect(),
            matters: false,
            reason: entry.assumed.clone().unwrap_or_default(),
            moot_with: moot_with.map(|(key, to)| (format!("{device}{key}"), spelt(to))).collect(),
            needs: entry.when,
            key,
        }
    }

    /// Whether every NIC or switch of `scenario` has the settings of `moot_with`.
    pub fn is_moot_in(&self, scenario: &Scenario) -> bool {
        if self.moot_with.is_empty() {
            return false;
        }
        let Ok(fabric) = crate::fabric::Fabric::resolve(&scenario.document) else { return false };
        fabric.settings().all(|device| {
            let settings = device.json();
            self.moot_with.iter().all(|(key, value)| {
                key.split_once(&format!("{}.", device.section())).is_none_or(|(_, key)| {
                    path::get(&settings, key).is_some_and(|own| spelt(own) == *value)
                })
            })
        })
    }
}

/// The doubts of `scenario`, none of them screened.
pub(crate) fn doubts(scenario: &Scenario) -> Vec<Doubt> {
    let built_in = assumed_in_force(&scenario.document)
        .into_iter()
        .filter(|(each, entry)| !entry.alternatives.is_empty() && !scenario.gives(&each.key))
        .map(|(each, entry)| Doubt::new(each.key, each.value, &entry));
    let in_files = scenario.doubted_in_files().iter();
    built_in
        .chain(in_files.map(|(key, entry)| Doubt::new(key.clone(), spelt(&entry.value), entry)))
        .collect()
}

/// One value for each of some doubts. It lists only those that are not the scenario's own, so the
/// scenario's own world is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct World(pub IndexMap<String, String>);

impl World {
    /// The doubt in which the two worlds differ, if there is just one.
    pub fn only_difference<'a>(&'a self, other: &'a Self) -> Option<&'a str> {
        let keys = self.0.keys().chain(other.0.keys().filter(|key| !self.0.contains_key(*key)));
        let mut differing = keys.filter(|key| self.0.get(*key) != other.0.get(*key));
        differing.next().filter(|_| differing.next().is_none()).map(String::as_str)
    }

    /// `scenario` in this world. A value that it gives, or has made moot, stays as it is.
    pub fn apply(&self, scenario: &Scenario) -> Result<Scenario, Error> {
        if self.0.is_empty() {
            return Ok(scenario.clone());
        }
        let open = doubts(scenario);
        let mut settings = self.0.clone();
        settings.retain(|key, _| {
            open.iter().any(|doubt| doubt.key == *key && !doubt.is_moot_in(scenario))
        });
        if settings.is_empty() { Ok(scenario.clone()) } else { scenario.with_resolved(&settings) }
    }
}

impl std::fmt::Display for World {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        let settings = Vec::from_iter(self.0.iter().map(|(key, value)| format!("{key}={value}")));
        if settings.is_empty() {
            write!(to, "as assumed")
        } else {
            write!(to, "{}", settings.join(", "))
        }
    }
}
