//! Changing single settings of a running simulation, as an online heuristic does.

use super::heuristics::Settings;
use super::simulation::{Changes, Simulation};
use crate::Error;

impl Simulation {
    /// As [`Self::reconfigure`], with these keys changed from what they are now.
    ///
    /// It is much quicker if every key names its nodes, as `*:` and `leaf0:3:` do, and is a queue's
    /// `ecn.enabled`, `ecn.kmin`, `ecn.kmax`, `ecn.pmax`, `pfc.alpha` or `pfc.xoff`.
    pub fn change(&mut self, settings: &Settings) -> Result<(), Error> {
        if let Some(switches) = self.tuning.update(&self.run.model.fabric, settings.iter()) {
            self.run.retune(switches);
            self.forget_settings();
            return Ok(());
        }
        // Starting again from the base keeps a long series of changes from piling up overrides.
        let (base, earlier) = match &self.changes {
            Some(earlier) => (earlier.base.clone(), earlier.settings.clone()),
            None => (self.scenario.clone(), Vec::new()),
        };
        let tuned = Settings::from_iter(self.tuning.settings(self.run.topology()));
        let all = Settings::from_iter(earlier).followed_by(&tuned).followed_by(settings);
        self.reconfigure(&base.with_all(all.iter())?)?;
        let settings = all.iter().map(|(key, value)| (key.into(), value.into())).collect();
        self.changes = Some(Changes { base, settings });
        Ok(())
    }
}
