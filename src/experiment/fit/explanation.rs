//! The point that explains the lab best, and the other points that explain it as well.

use super::misfit::{Evaluated, Misfit, with_value};
use super::runs::Runs;
use super::search::{Search, WORTH_A_CHANGE};
use crate::experiment::Abort;

/// The extra cost within which a point explains the lab as well: three standard errors, squared.
const AS_WELL: f64 = 9.0;
/// How often the search starts again from its best point, with the noise and effects found there.
const MAX_PASSES: usize = 6;
const ROUNDS: usize = 4;

pub(super) struct Explanation<'a> {
    /// Anchored at the best point.
    pub misfit: Misfit<'a>,
    pub best: Evaluated,
    /// The highest cost at which a point explains the lab as well as the best.
    pub limit: f64,
    /// Points within the limit that have another choice, or that change another parameter.
    pub rivals: Vec<Evaluated>,
    /// A point that changes a value that the scenario states, and does clearly better for it.
    pub contradiction: Option<Evaluated>,
}

impl<'a> Explanation<'a> {
    pub fn find(runs: &'a Runs<'a>, cases: &'a [usize], seeds: usize) -> Result<Self, Abort> {
        let mut point = vec![None; runs.parameters.len()];
        let mut pass = 0;
        loop {
            pass += 1;
            let misfit = Misfit::around(runs, cases, point.clone(), seeds)?;
            let best = misfit.evaluate(point)?;
            // What the model misses does not average out as noise does, so it widens the limit.
            let limit = best.cost + AS_WELL + 2.0 * misfit.excess(&best);
            let mut found = Self { misfit, best, limit, rivals: Vec::new(), contradiction: None };
            if pass <= MAX_PASSES
                && let Some(better) = found.improve(found.best.clone())?
            {
                point = better.point;
                continue;
            }
            if pass <= MAX_PASSES
                && let Some(better) = found.mend_worst(cases, seeds)?
            {
                point = better.point;
                continue;
            }
            found.rivals = found.try_rivals()?;
            let least = found.rivals.iter().min_by(|a, b| a.cost.total_cmp(&b.cost));
            if let Some(rival) = least.filter(|own| own.cost + AS_WELL < found.best.cost)
                && pass <= MAX_PASSES
                && let Some(better) = found.improve(rival.clone())?
            {
                point = better.point;
                continue;
            }
            found.prefer_plain();
            found.try_suspects()?;
            return Ok(found);
        }
    }

    /// The parameters that act, and are suspects or are not.
    pub fn acting(&self, are_suspects: bool) -> Vec<usize> {
        let all = self.misfit.parameters().iter().enumerate();
        let wanted = all.filter(|(_, parameter)| parameter.is_suspect == are_suspects);
        wanted.map(|(index, _)| index).filter(|&index| self.misfit.has_effect(index)).collect()
    }

    fn changed(&self) -> Vec<usize> {
        (0..self.best.point.len()).filter(|&index| self.best.point[index].is_some()).collect()
    }

    /// The point that the search reaches from `start`, if it is better or simpler than the best.
    fn improve(&self, start: Evaluated) -> Result<Option<Evaluated>, Abort> {
        let mut free = self.acting(false);
        free.extend(self.changed());
        free.sort_unstable();
        free.dedup();
        let search = Search { misfit: &self.misfit, free, kept: None };
        let found = search.simplify(search.descend(start, ROUNDS)?)?;
        let is_simpler = found.point.iter().flatten().count() < self.changed().len();
        Ok((is_simpler || found.cost + WORTH_A_CHANGE / 2.0 < self.best.cost).then_some(found))
    }

    /// Two wrong values that make up for each other in one case cannot be mended one at a time. So
    /// each parameter is set by the worst case alone, and the rest are then fitted around it.
    fn mend_worst(&self, cases: &[usize], seeds: usize) -> Result<Option<Evaluated>, Abort> {
        let costs = self.best.by_case.iter().copied().enumerate();
        let worst = costs.filter(|own| own.1 > AS_WELL).max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((worst, cost)) = worst else { return Ok(None) };
        let point = self.best.point.clone();
        let misfit = Misfit::around(self.misfit.runs, &cases[worst..=worst], point.clone(), seeds)?;
        let start = misfit.evaluate(point)?;
        let alone = Search { misfit: &misfit, free: Vec::new(), kept: None };
        for index in self.acting(false) {
            let mended = alone.along(&start, index)?;
            if mended.cost < cost / 2.0 {
                let mended = self.misfit.evaluate(mended.point)?;
                let fitted = self.search_without(index).descend(mended, 1)?;
                if fitted.cost + WORTH_A_CHANGE < self.best.cost {
                    return Ok(self.improve(fitted.clone())?.or(Some(fitted)));
                }
            }
        }
        Ok(None)
    }

    /// A search that makes up for a forced value of one parameter, and keeps explained the cases
    /// that this does not move.
    fn search_without(&self, forced: usize) -> Search<'_> {
        let moved = self.misfit.moved_by(forced);
        let kept = (0..self.best.by_case.len()).filter(|case| !moved.contains(case));
        let mut free = self.acting(false);
        free.retain(|&index| index != forced);
        Search { misfit: &self.misfit, free, kept: Some((kept.collect(), self.limit)) }
    }

    /// Tries each other choice with the rest fitted anew, and each changed number at its own value
    /// with another parameter changed in its place.
    fn try_rivals(&self) -> Result<Vec<Evaluated>, Abort> {
        let mut rivals = Vec::new();
        for index in self.acting(false) {
            let parameter = &self.misfit.parameters()[index];
            let search = self.search_without(index);
            let at = |value| self.misfit.evaluate(with_value(&self.best.point, index, value));
            if parameter.scale.is_some() {
                rivals.extend(self.in_place_of(index, &search.free)?);
                continue;
            }
            for value in parameter.listed_values() {
                if value != self.best.point[index] {
                    let mut other = at(value)?;
                    // A further round is worth its runs only while each halves what is over the limit.
                    let mut over = f64::INFINITY;
                    while other.cost > self.limit && other.cost - self.limit < over / 2.0 {
                        over = other.cost - self.limit;
                        other = search.descend(other, 1)?;
                    }
                    rivals.push(other);
                }
            }
        }
        rivals.retain(|rival| rival.cost <= self.limit);
        Ok(rivals)
    }

    /// The points within the limit at which one of `others` is changed, and the parameter `index`
    /// is not.
    fn in_place_of(&self, index: usize, others: &[usize]) -> Result<Vec<Evaluated>, Abort> {
        if self.best.point[index].is_none() {
            return Ok(Vec::new());
        }
        let own = self.misfit.evaluate(with_value(&self.best.point, index, None))?;
        let search = self.search_without(index);
        let mut rivals = Vec::new();
        for &other in others.iter().filter(|_| own.cost > self.limit) {
            let moved = self.misfit.moved_by(other).into_iter();
            if own.cost - moved.map(|case| own.by_case[case]).sum::<f64>() <= self.limit {
                rivals.push(search.along(&own, other)?);
            }
        }
        rivals.retain(|rival| rival.cost <= self.limit);
        Ok(rivals)
    }

    /// Of points that do equally well, takes the one with the fewest values that nobody listed, and
    /// then the one that changes the fewest and earliest.
    fn prefer_plain(&mut self) {
        let parameters = self.misfit.parameters();
        let rank = |own: &Evaluated| {
            let unchanged = Vec::from_iter(own.point.iter().map(Option::is_none));
            let values = parameters.iter().zip(&own.point);
            let unlisted = values.filter(|(of, value)| !of.listed_values().contains(value));
            (unlisted.count(), own.point.iter().flatten().count(), unchanged)
        };
        let most = self.best.cost + WORTH_A_CHANGE;
        for rival in &mut self.rivals {
            if rival.cost < most && rank(rival) < rank(&self.best) {
                std::mem::swap(rival, &mut self.best);
            }
        }
    }

    /// Tries the values that the scenario states in place of each change, and of all of them.
    fn try_suspects(&mut self) -> Result<(), Abort> {
        let suspects = self.acting(true);
        let changed = self.changed();
        if changed.is_empty() && self.misfit.excess(&self.best) < AS_WELL {
            return Ok(());
        }
        let mut found = Vec::new();
        for &index in &changed {
            found.extend(self.in_place_of(index, &suspects)?);
        }
        let search = Search { misfit: &self.misfit, free: self.acting(false), kept: None };
        let own = self.misfit.evaluate(vec![None; self.best.point.len()])?;
        let mut alone = Vec::new();
        for &index in &suspects {
            alone.push((index, search.along(&own, index)?));
            found.push(search.along(&self.best, index)?);
        }
        found.retain(|each| {
            let is_in_place = changed.iter().any(|&index| each.point[index].is_none());
            is_in_place || each.cost + WORTH_A_CHANGE < self.best.cost
        });
        alone.sort_by(|a, b| a.1.cost.total_cmp(&b.1.cost));
        if let Some((index, first)) = alone.first().filter(|(_, first)| first.cost < own.cost / 2.0)
        {
            let search = Search { free: [search.free, vec![*index]].concat(), ..search };
            found.push(search.simplify(search.descend(first.clone(), 2)?)?);
        }
        found.extend(alone.into_iter().map(|(_, each)| each));
        found.retain(|each| {
            each.cost <= self.limit && suspects.iter().any(|&index| each.point[index].is_some())
        });
        found.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let is_clearly_better =
            |own: &&Evaluated| own.cost + AS_WELL + 2.0 * self.misfit.excess(own) < self.best.cost;
        self.contradiction = found.first().filter(is_clearly_better).cloned();
        self.rivals.extend(found);
        Ok(())
    }
}
