//! `diff`: whether one scenario is worse than another, beyond the noise of seeds, and whether that
//! depends on an assumed value.

mod gate;
mod memo;
mod options;
mod outcome;
mod paired;
mod uplinks;
mod worlds;

use gate::Gate;
use memo::Memo;
pub(crate) use options::{Options, UplinkFailures};
pub(crate) use outcome::{
    ConditionDiff, Decision, Diff, DiffVerdict, MetricDiff, Obstacle, WorldDiff,
};
use paired::{Condition, Paired};

use super::trial::{Runner, check_run_limit, seeds};
use super::{Abort, FORMAT};
use crate::results::FastTally;
use crate::{Error, Scenario, Simulation};

pub(crate) fn diff(
    runner: &Runner,
    [a, b]: [&Scenario; 2],
    options: &Options,
) -> Result<Diff, Abort> {
    let b = &b.with("seed", &a.document.seed.0.to_string())?;
    let cost = |side| Simulation::new(side).map(|simulation| simulation.forecast());
    let costs = [cost(a)?, cost(b)?];
    check_same_workloads(a, b)?;
    let gate = Gate::new([a, b], options)?;
    let links = match options.uplink_failures {
        Some(which) => uplinks::to_fail([a, b], which)?,
        None => Vec::new(),
    };
    let looks = match options.seeds {
        Some(seeds) => vec![seeds],
        None => paired::looks(costs[0].seconds + costs[1].seconds),
    };
    let max_seeds = looks[looks.len() - 1];
    let conditions = links.len() as u64 + 1;
    check_run_limit(2 * max_seeds * conditions, "use fewer seeds, or a smaller fabric")?;
    let screening = options.screens_doubts.then(|| worlds::open_doubts([a, b]));
    let to_screen = screening.as_ref().map_or(0, |screening| screening.least_runs());
    runner.announce(&costs.map(|cost| (cost, (looks[0] * conditions) as usize + to_screen)));

    let fast = FastTally::default();
    let memo = Memo::default();
    let remembered = |scenarios: &[Scenario], seeds: &[u64]| memo.run_all(runner, scenarios, seeds);
    let remembering = &Runner { remote: Some(&remembered), ..*runner };
    let paired = Paired { runner: remembering, gate: &gate, looks: &looks, family: 1, fast: &fast };
    let mut conditions =
        vec![paired.compare(Condition::Healthy, &[a.clone(), b.clone()], |_| true)?];
    for link in &links {
        let paired = Paired { runner, family: links.len(), ..paired };
        conditions.push(link.compare(&paired, [a, b])?);
    }
    let most_seeds = conditions.iter().map(|each| each.seeds).max().unwrap_or(0);
    let least = if options.is_strict { Decision::Pass } else { Decision::Undecided };
    let mut diff = Diff {
        format: FORMAT,
        passed: conditions.iter().all(|each| each.decision() >= least),
        robust: None,
        seeds: seeds(a, 0, most_seeds as u64),
        max_seeds: options.seeds.is_none().then_some(max_seeds),
        tolerance: options.tolerance,
        strict: options.is_strict,
        must_be_robust: options.must_be_robust,
        conditions,
        doubts: None,
        b_adds_doubts: false,
        worlds: Vec::new(),
        fast: None,
    };
    if let Some(screening) = screening {
        let (doubts, worlds) = worlds::compare(&paired, screening, [a, b], &diff.conditions[0])?;
        let holds_in = |world: &WorldDiff| {
            world.agrees_with(&worlds[0]) && !worlds.iter().any(|other| other.contradicts(world))
        };
        diff.robust = Some(worlds.iter().all(holds_in));
        let of_a = crate::analysis::doubts::doubts(a);
        let mut that_matter = doubts.iter().filter(|doubt| doubt.matters);
        diff.b_adds_doubts = that_matter.any(|doubt| of_a.iter().all(|own| own.key != doubt.key));
        (diff.doubts, diff.worlds) = (Some(doubts), worlds);
    }
    Ok(Diff { fast: fast.total(), ..diff })
}

/// Refuses sides with different workloads, whose tails cannot be compared.
fn check_same_workloads(a: &Scenario, b: &Scenario) -> Result<(), Error> {
    let [a, b] = [a, b].map(|side| {
        std::collections::BTreeSet::from_iter(
            side.document.workloads.iter().map(|each| each.common().name),
        )
    });
    match a.symmetric_difference(&b).next() {
        Some(name) => Err(Error::new(
            "workloads",
            format!("only one side has a workload named `{name}`"),
            "give both sides the same workloads",
        )),
        None => Ok(()),
    }
}
