//! Chooses a plan that fits its GPUs, and that can be simulated.

use super::plan::{Plan, Request};
use super::text;
use crate::experiment::describe::{Description, describe};
use crate::scenario::{Error, Scenario, limits};

/// How many plans are described, in search of one that is within a run's limits.
const MOST_TRIED: usize = 16;

/// A plan, with what a run of it would be.
#[derive(Debug, Clone)]
pub(crate) struct Starter {
    request: Request,
    plan: Plan,
    microbatches: u64,
    pub description: Description,
}

impl Starter {
    /// `config` names the model from the working directory. If no plan fits, it takes the one that
    /// needs least memory.
    pub fn choose(request: &Request, config: &str) -> Result<Self, Error> {
        let all = request.plans()?;
        let mut plans = Vec::from_iter(all.iter().copied().filter(|&plan| request.fits(plan)));
        if plans.is_empty() {
            let by_memory =
                |a: &Plan, b: &Plan| request.memory_of(*a).total_cmp(&request.memory_of(*b));
            plans.extend(all.into_iter().min_by(by_memory));
        }
        let mut first = None;
        for plan in plans.into_iter().take(MOST_TRIED) {
            // Four microbatches for each stage keep the bubble under a fifth. One fills the pipeline.
            let usual = vec![4 * plan.pipeline, plan.pipeline];
            for microbatches in request.microbatches.map_or(usual, |given| vec![given]) {
                let starter = Self::new(request, plan, microbatches, config);
                if starter.as_ref().is_ok_and(|starter| starter.description.over_limits.is_empty())
                {
                    return starter;
                }
                first.get_or_insert(starter);
            }
        }
        first.expect("there is a plan")
    }

    fn new(request: &Request, plan: Plan, microbatches: u64, config: &str) -> Result<Self, Error> {
        let scenario = text::scenario(request, plan, microbatches, config).parse::<Scenario>();
        let description =
            scenario.and_then(|scenario| describe(&scenario, 0)).map_err(|error| {
                // The error's file and line are of a text that the user has not seen.
                Error::new(
                    error.key().trim_start_matches("workloads[0]."),
                    &error.0.cause,
                    error.remedy(),
                )
            })?;
        Ok(Self { request: request.clone(), plan, microbatches, description })
    }

    /// The scenario's text. `config` names the model from the scenario's folder.
    pub fn text(&self, config: &str) -> String {
        text::scenario(&self.request, self.plan, self.microbatches, config)
    }

    /// Whether the plan fits its GPUs and, if not, how many would do.
    pub fn memory(&self) -> String {
        let sentence = text::memory(&self.request, self.plan);
        if self.request.fits(self.plan) {
            return sentence;
        }
        let doublings = std::iter::successors(Some(2 * self.request.gpus), |gpus| Some(2 * gpus));
        let enough = doublings.take_while(|&gpus| gpus <= limits::HOSTS).find(|&gpus| {
            let larger = Request { gpus, ..self.request.clone() };
            larger.plans().is_ok_and(|plans| plans.into_iter().any(|plan| larger.fits(plan)))
        });
        match enough {
            Some(gpus) => format!("{sentence} The model fits with --gpus {gpus}."),
            None => format!("{sentence} Give a shorter --sequence, or higher degrees."),
        }
    }
}
