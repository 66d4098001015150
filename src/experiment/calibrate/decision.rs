//! A calibration's choice among the points that were run, and its confirmation on further seeds and
//! in the exact engine.

use super::calibrator::{Calibrator, Decision};
use super::exact_check::ExactChecks;
use super::knobs::GridPoint;
use super::pool::{PFC_ONLY, Pool};
use super::search::{Search, TIE_MARGIN};
use super::standing::{Standard, Strictness};
use super::stress::Stage;
use crate::experiment::Abort;
use crate::experiment::goal::Score;

impl Decision {
    /// Whether the best candidate was taken as the least price of safety in every world.
    pub fn is_priced(&self) -> bool {
        self.standard.as_ref().is_some_and(|standard| standard.strictness == Strictness::Priced)
    }

    /// Whether the best candidate is past the margin on tails: in the scenarios' own world or, if it
    /// is priced, in any.
    pub fn gives_up_tails(&self, pool: &Pool) -> bool {
        let margin = self.standard.as_ref().and_then(|standard| standard.margin);
        let standings = pool.candidates[self.best].standings.iter();
        standings.filter(|(world, _)| **world == 0 || self.is_priced()).any(|(_, standing)| {
            margin.is_some_and(|margin| standing.excess_tails(margin, &Default::default()) > 0.0)
        })
    }
}

impl Calibrator<'_> {
    /// The first world of `standard` in which a candidate has not been run.
    fn next_world(&self, place: usize, standard: &Standard) -> Option<usize> {
        let standings = &self.pool.candidates[place].standings;
        standard.worlds.iter().copied().find(|world| !standings.contains_key(world))
    }

    /// The search's choice by `standard`, once it has been run in all of that standard's worlds.
    pub fn settle(
        &mut self,
        search: &mut Search,
        standard: &Standard,
    ) -> Result<Option<GridPoint>, Abort> {
        loop {
            self.rescore(search, standard);
            let Some(choice) = search.choice() else { return Ok(None) };
            let place = self.tried[&choice];
            let Some(world) = self.next_world(place, standard) else { return Ok(Some(choice)) };
            if !self.has_time_for(self.runs_per_point()) {
                return Ok(Some(choice));
            }
            self.pool.run_in(&[place], world)?;
        }
    }

    /// PFC alone in place of the search's choice, if it is safe and clearly better: turning DCQCN
    /// off is a larger step than any threshold.
    pub fn or_pfc_only(
        &mut self,
        choice: Option<usize>,
        standard: &Standard,
    ) -> Result<Option<usize>, Abort> {
        self.pool.run_in(&[PFC_ONLY], standard.worlds[0])?;
        loop {
            let scores = standard.scores(&self.pool.candidates);
            let to_beat = choice.and_then(|place| scores[place]);
            let wins = |own: Score| {
                own.is_feasible()
                    && to_beat
                        .is_none_or(|other| own.objective + TIE_MARGIN.ln_1p() < other.objective)
            };
            match self.next_world(PFC_ONLY, standard) {
                _ if !scores[PFC_ONLY].is_some_and(wins) => return Ok(choice),
                Some(world) => self.pool.run_in(&[PFC_ONLY], world)?,
                None => return Ok(Some(PFC_ONLY)),
            }
        }
    }

    /// Decides, and decides again while an exact run refutes the choice. Once one has, fast runs
    /// alone prove nothing, so the last refuted choice stays if no other can be checked.
    pub fn decide_and_check(&mut self, search: &mut Search) -> Result<Decision, Abort> {
        let mut decision = self.decide(search)?;
        // A choice that further worlds have changed is checked as the earlier one was.
        let is_checked = !self.exact_checks.is_empty() || self.may_check();
        while is_checked
            && decision.standard.is_some()
            && !self.exact_checks.run(&mut self.pool, decision.best)?
        {
            search.refuted.extend((decision.best != PFC_ONLY).then(|| decision.point.clone()));
            let next = self.may_check().then(|| self.decide(search)).transpose()?;
            match next.filter(|next| next.standard.is_some()) {
                Some(next) => decision = next,
                None => {
                    self.rescore(search, &self.standards()[0]);
                    break;
                }
            }
        }
        Ok(decision)
    }

    /// Whether there is room for one more exact run.
    fn may_check(&mut self) -> bool {
        let trials = &self.pool.trials;
        let to_come = self.held_out_runs(self.budget.held_out_seeds.len());
        let fast_runs = trials.own_runs + trials.doubt_runs() + to_come;
        ExactChecks::cost(&self.pool).is_some_and(|cost| {
            self.exact_checks.has_room(cost, fast_runs) && self.has_time_for(cost)
        })
    }

    /// Whether the candidate at `place` broke a constraint in an exact run.
    pub fn is_refuted(&self, place: usize) -> bool {
        self.exact_checks.of(&self.pool, place).is_some_and(|check| !check.is_met())
    }

    /// The best candidate by the strictest standard that any meets.
    fn decide(&mut self, search: &mut Search) -> Result<Decision, Abort> {
        for standard in self.standards() {
            let point = self.confirmed_choice(search, &standard)?;
            let place = point.as_ref().map(|point| self.tried[point]);
            let mut best = self.or_pfc_only(place, &standard)?;
            while best == Some(PFC_ONLY) && self.stress(PFC_ONLY, &standard)? == Stage::Ran {
                best = self.or_pfc_only(place, &standard)?;
            }
            if let Some(best) = best {
                let point = point.unwrap_or_else(|| search.ranked()[0].0.clone());
                return Ok(Decision { best, point, standard: Some(standard) });
            }
        }
        let point = search.ranked()[0].0.clone();
        let score = |place: &usize| self.pool.candidates[*place].standings[&0].score;
        let nearest = [self.tried[&point], PFC_ONLY].into_iter();
        let best = nearest.min_by(|a, b| score(a).order(&score(b))).expect("there are two");
        Ok(Decision { best, point, standard: None })
    }

    /// Checks the search's choice on further seeds, and chooses again if it is unsafe there, since
    /// the best of many points is often one that was lucky.
    pub fn confirmed_choice(
        &mut self,
        search: &mut Search,
        standard: &Standard,
    ) -> Result<Option<GridPoint>, Abort> {
        loop {
            let Some(choice) = self.settle(search, standard)? else { return Ok(None) };
            if self.confirm(self.tried[&choice], standard)? {
                continue;
            }
            let choice = self.best_finalist(search, choice, standard)?;
            match self.stress(self.tried[&choice], standard)? {
                Stage::Ran => {}
                Stage::NoneLeft => return Ok(Some(choice)),
                Stage::NoRoom => return Ok(self.best_stressed(search, choice, standard)),
            }
        }
    }

    /// The best safe point that has had the stress test, in place of a `choice` that cannot have it.
    /// That stays only if no point has had it.
    fn best_stressed(
        &self,
        search: &Search,
        choice: GridPoint,
        standard: &Standard,
    ) -> Option<GridPoint> {
        let mut stressed = search.ranked();
        stressed.retain(|(point, _)| self.pool.is_stressed(self.tried[*point], &standard.worlds));
        match stressed.first() {
            Some((point, score)) => score.is_feasible().then(|| (*point).clone()),
            None => Some(choice),
        }
    }

    /// Runs a candidate on the confirmation's seeds, unless it has been or there is no room.
    /// Returns whether it did.
    fn confirm(&mut self, place: usize, standard: &Standard) -> Result<bool, Abort> {
        let seeds = &self.budget.confirmation_seeds;
        let is_due = !self.confirmed.contains_key(&place)
            && self.confirmed.len() < self.max_confirmations
            && self.next_world(place, standard).is_none()
            && self.has_time_for(self.held_out_runs(seeds.len()) / 2 + self.screening_runs());
        if is_due {
            let tail_worlds = if self.budget.has_long_runs { 1 } else { usize::MAX };
            self.confirmed.insert(place, self.pool.confirm(place, standard, seeds, tail_worlds)?);
        }
        Ok(is_due)
    }

    /// After a loose search, sets `choice` against the points that its error may have hidden.
    fn best_finalist(
        &mut self,
        search: &mut Search,
        mut choice: GridPoint,
        standard: &Standard,
    ) -> Result<GridPoint, Abort> {
        let fidelity = self.pool.fidelity;
        let Some(error) = fidelity.search.filter(|_| fidelity.search != fidelity.confirmation)
        else {
            return Ok(choice);
        };
        let bound = search.scores[&choice].objective + error.ln_1p();
        let near =
            search.ranked().into_iter().filter(|(_, it)| it.is_feasible() && it.objective <= bound);
        for rival in Vec::from_iter(near.map(|(point, _)| point.clone())) {
            if self.confirm(self.tried[&rival], standard)? {
                self.rescore(search, standard);
                let cost = |point: &GridPoint| self.confirmed.get(&self.tried[point]).copied();
                let is_better = cost(&rival).map(|cost| cost + TIE_MARGIN.ln_1p()) < cost(&choice);
                if is_better && search.scores[&rival].is_feasible() {
                    choice = rival;
                }
            }
        }
        Ok(choice)
    }
}
