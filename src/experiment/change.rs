//! Changing single settings of a running simulation, as an online heuristic does.

use super::heuristics::Settings;
use super::simulation::{Changes, Simulation};
use crate::Error;

impl Simulation {
    /// As [`Self::reconfigure`], with these keys changed from what they are now.
    pub fn change(&mut self, settings: &Settings) -> Result<(), Error> {
        // Starting again from the base keeps a long series of changes from piling up overrides.
        let (base, all) = match &self.changes {
            Some(earlier) => (
                earlier.base.clone(),
                Settings::from_iter(earlier.settings.clone()).followed_by(settings),
            ),
            None => (self.scenario.clone(), settings.clone()),
        };
        self.reconfigure(&base.with_all(all.iter())?)?;
        let settings = all.iter().map(|(key, value)| (key.into(), value.into())).collect();
        self.changes = Some(Changes { base, settings });
        Ok(())
    }
}
