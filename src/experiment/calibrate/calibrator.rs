//! The stages of a calibration before its held-out test: the reference points, the screening of
//! doubts and the search.

use indexmap::IndexMap;

use super::exact_check::ExactChecks;
use super::knobs::{GridPoint, Knob};
use super::options::{Budget, MAX_CONFIRMATIONS, MIN_POINTS, Options};
use super::pool::{BASELINE, PFC_ONLY, Pool};
use super::prefixes::nic_prefixes;
use super::search::Search;
use super::standing::{Standard, Strictness};
use crate::Error;
use crate::experiment::Abort;
use crate::fabric::Fabric;
use crate::results::metrics::Total;

/// How often the search may be extended for a point that is safe in every world, and how many of
/// each world's best points are then run in all.
const MAX_EXTENSIONS: usize = 2;
const RACED: usize = 3;
/// About how many runs it takes to screen the doubts of one scenario.
const SCREENING_RUNS: usize = 30;

/// What the search ends with.
pub(super) struct Decision {
    /// The place of the best candidate, or of the nearest to feasible.
    pub best: usize,
    /// The search's own choice, which PFC alone may have beaten.
    pub point: GridPoint,
    /// The strictest standard that the best candidate meets, if it meets any.
    pub standard: Option<Standard>,
}

pub(super) struct Calibrator<'a> {
    pub pool: Pool<'a>,
    options: &'a Options<'a>,
    pub budget: &'a Budget,
    /// The place among the candidates of each point that has been run.
    pub tried: IndexMap<GridPoint, usize>,
    /// The candidates that were run on the confirmation's seeds, each with its cost there.
    pub confirmed: IndexMap<usize, f64>,
    pub max_confirmations: usize,
    /// The candidates on which the doubts were screened.
    pub screened: Vec<usize>,
    pub exact_checks: ExactChecks,
    /// Whether the time limit left out any runs.
    pub is_cut_short: bool,
    /// Why the last point that could not be built was refused.
    last_error: Option<Error>,
}

impl<'a> Calibrator<'a> {
    pub fn new(pool: Pool<'a>, options: &'a Options<'a>, budget: &'a Budget) -> Self {
        Self {
            pool,
            options,
            budget,
            tried: IndexMap::new(),
            confirmed: IndexMap::new(),
            max_confirmations: MAX_CONFIRMATIONS as usize,
            screened: Vec::new(),
            exact_checks: ExactChecks::default(),
            is_cut_short: false,
            last_error: None,
        }
    }

    /// Runs the reference points and up to `points` of the search, and decides on one.
    pub fn optimise(&mut self, search: &mut Search, points: usize) -> Result<Decision, Abort> {
        self.run_references(search)?;
        self.check_time()?;
        self.screen(BASELINE)?;
        self.explore(search, &self.standards()[0], points, 0.4)?;
        for place in self.probes(search) {
            self.screen(place)?;
        }
        self.explore(search, &self.standards()[0], points, 2.0 / 3.0)?;
        // If nothing is safe by the strictest standard yet, the rest serves one that can be met.
        let mut standards = self.standards();
        while standards.len() > 1 && self.settle(search, &standards[0])?.is_none() {
            standards.remove(0);
        }
        self.explore(search, &standards[0], points, 1.0)?;
        let mut decision = self.decide_and_check(search)?;
        for round in 0.. {
            if self.is_refuted(decision.best) {
                break;
            }
            let worlds = self.pool.trials.worlds.len();
            self.screen(decision.best)?;
            let all = self.pool.trials.worlds.len();
            let is_everywhere = decision.standard.as_ref() == Some(&self.standards()[0]);
            let may_extend = !self.budget.has_long_runs;
            // After the first extension, only new worlds can change the decision.
            let is_final = all == worlds && (round > 0 || !may_extend);
            if all == 1 || is_everywhere || round == MAX_EXTENSIONS || is_final {
                break;
            }
            self.pool.trials.is_for_doubts = true;
            self.max_confirmations += MAX_CONFIRMATIONS as usize;
            if may_extend {
                self.extend(search, points)?;
            }
            decision = self.decide_and_check(search)?;
            self.pool.trials.is_for_doubts = false;
        }
        Ok(decision)
    }

    /// Looks further for a point that is safe in every world, if none is known. What suits the
    /// hardest world often suits all, so each world is first searched alone.
    fn extend(&mut self, search: &mut Search, points: usize) -> Result<(), Abort> {
        let standards = self.standards();
        if self.confirmed_choice(search, &standards[0])?.is_some() {
            return Ok(());
        }
        // A price tells the models how far each point is from the margin.
        let priced = standards.iter().find(|each| each.strictness == Strictness::Priced);
        let everywhere = priced.unwrap_or(&standards[0]);
        let others = &everywhere.worlds[1..];
        for &world in others {
            let mut alone = Search::new(search.space, self.options.search_seed);
            self.best_in_world(&mut alone, world, points / others.len().max(3))?;
            let safe = alone.ranked().into_iter().filter(|(_, score)| score.is_feasible());
            let places = Vec::from_iter(safe.take(RACED).map(|(point, _)| self.tried[point]));
            if self.has_time_for(places.len() * self.runs_per_point() * others.len()) {
                self.pool.race(&places, everywhere, false)?;
            }
        }
        self.rescore(search, everywhere);
        let known = search.scores.len();
        self.explore(search, everywhere, known + points / 2, 1.0)
    }

    /// The places of the points that have been run in the scenarios' own world, in order.
    pub fn tried_in_own_world(&self) -> impl Iterator<Item = usize> {
        let places = self.tried.values().copied();
        places.filter(|&place| self.pool.candidates[place].standings.contains_key(&0))
    }

    /// The best candidate for one world alone, after up to `points` more of a search in it.
    pub fn best_in_world(
        &mut self,
        search: &mut Search,
        world: usize,
        points: usize,
    ) -> Result<Option<usize>, Abort> {
        let standards = self.standards_of(&[vec![world]]);
        self.rescore(search, &standards[0]);
        let known = search.scores.len();
        self.explore(search, &standards[0], known + points, 1.0)?;
        for standard in &standards {
            let point = self.settle(search, standard)?;
            let place = point.map(|point| self.tried[&point]);
            if let Some(place) = self.or_pfc_only(place, standard)? {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// The standards from the strictest: safe in every world, and then in the scenarios' own.
    pub fn standards(&self) -> Vec<Standard> {
        let mut sets = vec![Vec::from_iter(0..self.pool.trials.worlds.len()), vec![0]];
        sets.dedup();
        self.standards_of(&sets)
    }

    /// A firm standard for each set of worlds, and then a lenient one. Where a stress test can
    /// measure so small a price, the first set is not given up to save it.
    fn standards_of(&self, sets: &[Vec<usize>]) -> Vec<Standard> {
        let margin = self.options.tail_margin;
        let with = |strictness| {
            sets.iter().map(move |set| Standard { worlds: set.clone(), margin, strictness })
        };
        let has_stress_test = !self.budget.stress_seeds.is_empty();
        let mut standards = Vec::from_iter(with(Strictness::Firm));
        if margin.is_some() && has_stress_test {
            standards.splice(1..1, with(Strictness::Priced).next());
        }
        standards.extend(with(Strictness::Lenient).filter(|_| margin.is_some() || has_stress_test));
        standards
    }

    /// Runs the scenarios as they are, and with PFC alone.
    fn run_references(&mut self, search: &Search) -> Result<(), Abort> {
        let prefixes = nic_prefixes(self.pool.scenarios)?;
        let [dcqcn, algorithm] = ["dcqcn.enabled", "congestion_control"].map(|key| Knob {
            keys: prefixes
                .iter()
                .map(|prefix| Some(format!("{}.{key}", prefix.as_ref()?)))
                .collect(),
            values: Vec::new(),
            current: None,
        });
        let mut dcqcn_off = vec![(&dcqcn, "false")];
        // Another algorithm has no switch of its own, so it gives way to a DCQCN that is off.
        for scenario in self.pool.scenarios {
            if Fabric::resolve(&scenario.document)?.other_algorithm().is_some() {
                dcqcn_off.push((&algorithm, "dcqcn"));
                break;
            }
        }
        // Without DCQCN only the buffer keeps pauses away, so each PFC limit is at the top of its
        // ladder.
        let highest_limits = (search.space.knobs.iter())
            .filter(|knob| {
                knob.label().ends_with("pfc.alpha") || knob.label().ends_with("pfc.xoff")
            })
            .map(|knob| (knob, knob.values[knob.values.len() - 1].as_str()));
        let pfc_only = dcqcn_off.iter().copied().chain(highest_limits).collect();
        if self.pool.add(&[pfc_only])?[0].is_err() {
            self.pool.add(&[dcqcn_off])?.remove(0)?;
        }
        self.pool.run_in(&[BASELINE, PFC_ONLY], 0)
    }

    /// Refuses a time limit that has no room for the least search and test.
    fn check_time(&self) -> Result<(), Error> {
        let trials = &self.pool.trials;
        let least = MIN_POINTS as usize * self.runs_per_point() + self.held_out_runs(2);
        if trials.has_time_for(least) {
            return Ok(());
        }
        let seconds = trials.seconds_per_run() * (least + trials.own_runs) as f64;
        Err(Error::new(
            "--time",
            format!("is too short: even the least search and test take about {seconds:.0} s"),
            "give several times that, or use more threads or fewer --seeds",
        ))
    }

    pub fn runs_per_point(&self) -> usize {
        self.pool.scenarios.len() * self.budget.search_seeds.len()
    }

    /// What two candidates cost in every world on so many seeds, in runs of the search.
    pub fn held_out_runs(&self, seeds: usize) -> usize {
        let fidelity = self.pool.fidelity;
        let tighter = if fidelity.search == fidelity.confirmation { 1 } else { 2 };
        2 * seeds * tighter * self.pool.scenarios.len() * self.pool.trials.worlds.len()
    }

    pub fn screening_runs(&self) -> usize {
        usize::from(self.options.with_doubts) * SCREENING_RUNS * self.pool.scenarios.len()
    }

    /// Whether the time limit has room for `runs` beside the held-out test.
    pub fn has_time_for(&mut self, runs: usize) -> bool {
        let has_time = self
            .pool
            .trials
            .has_time_for(runs + self.held_out_runs(self.budget.held_out_seeds.len()));
        self.is_cut_short |= !has_time;
        has_time
    }

    fn screen(&mut self, place: usize) -> Result<(), Abort> {
        // Before the choice, a screening must leave time for some search, and for the choice's own.
        let is_early = self.confirmed.is_empty() && self.tried.len() < MIN_POINTS as usize;
        let runs = self.screening_runs() * if is_early { 3 } else { 1 };
        if self.options.with_doubts && !self.screened.contains(&place) && self.has_time_for(runs) {
            let Pool { trials, candidates, fidelity, .. } = &mut self.pool;
            trials.screen(&candidates[place].scenarios, fidelity.search)?;
            self.screened.push(place);
        }
        Ok(())
    }

    /// The best point so far and, since DCQCN's doubts show only there, the best that had CNPs.
    fn probes(&mut self, search: &Search) -> Vec<usize> {
        if self.budget.has_long_runs || !self.has_time_for(3 * self.screening_runs()) {
            return Vec::new();
        }
        let mut ranked = search.ranked().into_iter().map(|(point, _)| self.tried[point]);
        let has_cnps = |place: &usize| {
            let mut runs = self.pool.candidates[*place].standings[&0].runs.iter().flatten();
            runs.any(|run| run.total(Total::Cnps) > 0.0)
        };
        [ranked.clone().next(), ranked.find(has_cnps)].into_iter().flatten().collect()
    }

    /// As many of `points` as the time limit leaves beside the checks at the end.
    fn affordable(&mut self, points: usize, done: usize) -> usize {
        let Some(left) = self.pool.trials.runs_left() else { return points };
        let checks = self.budget.held_out_seeds.len() + self.budget.confirmation_seeds.len();
        let left = left.saturating_sub(self.held_out_runs(checks) + self.screening_runs());
        // Most points are run in one world, and a few in all.
        let worlds = self.pool.trials.worlds.len().min(2);
        let affordable = (done + left / (self.runs_per_point() * worlds)).max(MIN_POINTS as usize);
        self.is_cut_short |= affordable < points;
        points.min(affordable)
    }

    /// Goes on with a search of `points` until it has run `share` of them.
    fn explore(
        &mut self,
        search: &mut Search,
        standard: &Standard,
        points: usize,
        share: f64,
    ) -> Result<(), Abort> {
        self.rescore(search, standard);
        loop {
            let done = search.scores.len();
            let points = self.affordable(points, done);
            if done as f64 >= share * points as f64 || search.refused.len() >= 10 * points {
                break;
            }
            let batch = search.next_batch(points);
            if batch.is_empty() {
                break;
            }
            let new = Vec::from_iter(batch.iter().filter(|point| !self.tried.contains_key(*point)));
            let settings = Vec::from_iter(new.iter().map(|point| search.space.settings(point)));
            for (point, place) in new.into_iter().zip(self.pool.add(&settings)?) {
                match place {
                    Ok(place) => _ = self.tried.insert(point.clone(), place),
                    Err(error) => {
                        search.refused.insert(point.clone());
                        self.last_error = Some(error);
                    }
                }
            }
            let places = batch.iter().filter_map(|point| self.tried.get(point).copied());
            self.pool.race(&Vec::from_iter(places), standard, self.budget.has_long_runs)?;
            self.rescore(search, standard);
        }
        if !self.tried.is_empty() {
            return Ok(());
        }
        let none_allowed = || {
            Error::new("--vary", "every `kmin` is above every `kmax`", "give values that overlap")
        };
        Err(self.last_error.take().unwrap_or_else(none_allowed).into())
    }

    /// Gives the search each point's score by `standard`.
    pub fn rescore(&self, search: &mut Search, standard: &Standard) {
        let scores = standard.scores(&self.pool.candidates);
        for (point, &place) in &self.tried {
            match (scores[place], search.scores.get_mut(point)) {
                (Some(score), Some(known)) => *known = score,
                (Some(score), None) => _ = search.scores.insert(point.clone(), score),
                (None, _) => {}
            }
        }
    }
}
