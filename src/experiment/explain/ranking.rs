//! Simulates hypotheses, and ranks them by how well they reproduce a measurement.

use super::hypotheses::{Form, Hypothesis};
use super::misfit::{Judge, SeenRun};
use super::outcome::Cause;
use crate::Scenario;
use crate::analysis::ports::Scale;
use crate::experiment::trial::Runner;
use crate::experiment::{Abort, port_runs};
use crate::units::number::significant;

/// Every form runs on one seed. The best forms then run on the others, up to two of a hypothesis.
const FINALISTS: usize = 9;
const FORMS_OF_ONE: usize = 2;
pub(super) const FINAL_SEEDS: usize = 4;
const MAX_CAUSES: usize = 5;
/// A cause must remove this share of the misfit.
const LEAST_SHARE: f64 = 0.2;
/// A cause is as likely as the first if it leaves at most this many times the first's misfit.
const AS_LIKELY: f64 = 1.25;

/// One form of a hypothesis, and its runs.
pub(super) struct Candidate<'a> {
    hypothesis: &'a Hypothesis,
    form: &'a Form,
    pub scenario: Scenario,
    pub runs: Vec<SeenRun>,
    misfit: f64,
}

pub(super) struct Ranker<'a> {
    pub runner: &'a Runner<'a>,
    pub scale: &'a Scale<'a>,
    pub judge: &'a Judge<'a>,
    pub seeds: &'a [u64],
}

impl Ranker<'_> {
    /// The best form of each hypothesis that removes enough of the `misfit`, the best first.
    pub fn rank<'h>(
        &self,
        scenario: &Scenario,
        hypotheses: &'h [Hypothesis],
        misfit: f64,
    ) -> Result<Vec<(Cause, Candidate<'h>)>, Abort> {
        let forms = hypotheses.iter().flat_map(|it| it.forms.iter().map(move |form| (it, form)));
        let forms = Vec::from_iter(forms);
        let built = self.runner.map(&forms, |&(hypothesis, form)| {
            // A form that these devices cannot have is no cause.
            let changed = scenario.with_settings(&form.settings).ok();
            let changed = changed.filter(|it| crate::fabric::Fabric::resolve(&it.document).is_ok());
            Ok(changed.map(|scenario| Candidate {
                hypothesis,
                form,
                scenario,
                runs: Vec::new(),
                misfit,
            }))
        })?;
        let mut candidates = Vec::from_iter(built.into_iter().flatten());
        self.run(&mut candidates, &self.seeds[..1])?;
        keep_best(&mut candidates, FORMS_OF_ONE, FINALISTS);
        self.run(&mut candidates, &self.seeds[1..FINAL_SEEDS])?;
        keep_best(&mut candidates, 1, MAX_CAUSES);
        candidates.retain(|it| it.misfit <= (1.0 - LEAST_SHARE) * misfit);
        let least = candidates.first().map_or(0.0, |it| it.misfit);
        let cause = |(index, candidate): (usize, Candidate<'h>)| {
            let Hypothesis { kind, place, .. } = candidate.hypothesis;
            let cause = Cause {
                kind: *kind,
                place: place.clone(),
                description: candidate.form.description.clone(),
                explained_share: significant(1.0 - candidate.misfit / misfit, 3),
                as_likely: index > 0 && candidate.misfit <= AS_LIKELY * least + 0.02 * misfit,
                check: kind.check(place),
                settings: candidate.form.settings.clone(),
            };
            (cause, candidate)
        };
        Ok(candidates.into_iter().enumerate().map(cause).collect())
    }

    /// Runs each candidate on further seeds, and sorts them by their misfit.
    fn run(&self, candidates: &mut [Candidate], seeds: &[u64]) -> Result<(), Abort> {
        let runs = candidates.iter().flat_map(|it| seeds.iter().map(|&seed| (&it.scenario, seed)));
        let runs = port_runs::run(self.runner, self.scale.ports, &Vec::from_iter(runs))?;
        for (candidate, own) in candidates.iter_mut().zip(runs.chunks(seeds.len())) {
            candidate.runs.extend(own.iter().map(|run| SeenRun::new(self.scale, run)));
            candidate.misfit = self.judge.misfit(&candidate.runs);
        }
        candidates.sort_by(|a, b| a.misfit.total_cmp(&b.misfit));
        Ok(())
    }
}

/// Keeps the first `count` candidates, with at most `of_one` forms of any hypothesis.
fn keep_best(candidates: &mut Vec<Candidate>, of_one: usize, count: usize) {
    let mut kept = Vec::<&Hypothesis>::new();
    candidates.retain(|candidate| {
        let forms = kept.iter().filter(|&&it| std::ptr::eq(it, candidate.hypothesis)).count();
        let keeps = forms < of_one && kept.len() < count;
        kept.extend(keeps.then_some(candidate.hypothesis));
        keeps
    });
}
