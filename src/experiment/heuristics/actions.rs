//! The log of what an online heuristic changed in a run.

use foldhash::HashMap;

use super::Settings;
use crate::results::tables::{ActionRow, CsvText};
use crate::units::Time;

/// The most changes that are listed.
pub(crate) const MAX_ACTIONS: usize = 1 << 19;

#[derive(Debug, Default)]
pub(crate) struct ActionLog {
    /// The time from an observation to its changes.
    delay: Time,
    /// By key, the nodes that it was last given on and the value that each got. A key that is given
    /// on other nodes may undo those, so only a whole repeat of the last is known to change nothing.
    latest: HashMap<String, Vec<(String, String)>>,
    /// Each change's time, nodes, key and value.
    listed: Vec<(Time, [String; 3])>,
    /// The number of changes, listed or not.
    pub count: usize,
}

impl ActionLog {
    pub fn new(delay: Time) -> Self {
        Self { delay, ..Self::default() }
    }

    /// Adds normalised settings, without those that only repeat the ones before.
    pub fn add(&mut self, time: Time, settings: &Settings) {
        let mut by_key = indexmap::IndexMap::<_, Vec<(String, String)>>::new();
        for (key, value) in settings.iter() {
            let (on, key) = key.rsplit_once(':').unwrap_or(("*", key));
            by_key.entry(key).or_default().push((on.into(), value.into()));
        }
        for (key, given) in by_key {
            if self.latest.get(key) != Some(&given) {
                self.count += given.len();
                let listed = given.iter().take(MAX_ACTIONS - self.listed.len()).cloned();
                self.listed.extend(listed.map(|(on, value)| (time, [on, key.into(), value])));
                self.latest.insert(key.into(), given);
            }
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = ActionRow<'_>> {
        self.listed.iter().map(|(time, [on, key, value])| ActionRow {
            observed_us: (*time - self.delay).as_us(),
            applied_us: time.as_us(),
            on: CsvText(on),
            key: CsvText(key),
            value: CsvText(value),
        })
    }
}
