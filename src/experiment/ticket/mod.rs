//! `ticket`: a change for a whole fabric, with its order, its expected effect and its rollback.

mod advice;
mod counters;
mod effect;
mod files;
mod outcome;
mod partial;
mod rollout;

pub(crate) use advice::Advice;
use counters::Sample;
pub(crate) use outcome::*;
use rollout::{Planner, Tiers};

use super::trial::{Runner, costs, seeds};
use super::{Abort, FORMAT};
use crate::analysis::doubts::doubts;
use crate::fabric::Fabric;
use crate::interop::devices::export::{Configurations, DeviceGroup, FleetRequest, export_fleet};
use crate::results::FastRuns;
use crate::scenario::json;
use crate::{Error, Scenario};

/// The estimated time on one core that the runs before and after may take, and those of the order.
const SECONDS_FOR_ENDS: f64 = 60.0;
const SECONDS_FOR_ORDER: f64 = 120.0;
const MAX_SEEDS: usize = 5;
const MAX_SEEDS_FOR_ORDER: usize = 3;

pub(crate) struct Options<'a> {
    pub inputs: Vec<String>,
    /// The calibration that recommends the change, if its held-out runs are of just this change.
    pub calibration: Option<&'a Advice>,
    /// The caller's own warnings.
    pub warnings: Vec<String>,
    pub seeds: Option<u64>,
    /// Whether to simulate the order however long that takes.
    pub check_order: bool,
}

/// A change that has been exported, and not yet simulated.
pub(crate) struct Change<'a> {
    scenarios: [&'a Scenario; 2],
    fabrics: [Fabric; 2],
    groups: Vec<(String, DeviceGroup)>,
    described: Vec<Group>,
    shortfalls: Vec<String>,
    /// The devices' files, by path and text.
    pub files: Vec<(String, String)>,
}

impl<'a> Change<'a> {
    /// `sonic` is the export's `exact` and `fragment`.
    pub fn export(
        scenarios: [&'a Scenario; 2],
        from: &Configurations,
        [exact, fragment]: [bool; 2],
    ) -> Result<Self, Error> {
        let resolve = |each: &Scenario| Fabric::resolve(&each.document).map_err(|e| each.locate(e));
        let fabrics = [resolve(scenarios[0])?, resolve(scenarios[1])?];
        if fabrics[0].topology != fabrics[1].topology {
            let cause =
                "the scenarios have different nodes or links, which no configuration changes";
            return Err(Error::new(
                "",
                cause,
                "give both the same topology, or use `rocelab diff`",
            ));
        }
        let draft = scenarios[1].draft();
        // A return to ECMP is a change too, although the scenario then has no `routing`.
        let whole =
            (fabrics[0].routing != fabrics[1].routing).then(|| json(&scenarios[1].document));
        let mut groups = export_fleet(&FleetRequest {
            documents: scenarios.map(|scenario| &*scenario.document),
            fabrics: fabrics.each_ref(),
            stated: whole.as_ref().unwrap_or(draft.value()),
            from,
            exact,
            fragment,
        })?;
        let shortfalls = files::shortfalls(&groups, scenarios, fabrics.each_ref());
        groups.retain(|group| !group.texts[0].is_empty());
        if groups.is_empty() {
            let cause = match shortfalls.first() {
                Some(shortfall) => format!("there is nothing that a device can be given: {shortfall}"),
                None if from.is_empty() => "there is nothing to change: every device has the same settings before and after".into(),
                None => "there is nothing to change: the configurations have these settings already".into(),
            };
            return Err(Error::new("", cause, "no ticket is needed, and none was written"));
        }
        let groups = files::named(groups);
        let mut files = Vec::new();
        let described = groups.iter().map(|g| files::describe(g, fragment, &mut files)).collect();
        Ok(Self { scenarios, fabrics, groups, described, shortfalls, files })
    }

    /// The seeds for the runs before and after, and how many of them the order is checked on.
    fn plan_runs(&self, runner: &Runner, options: &Options) -> Result<(Vec<u64>, usize), Error> {
        let cost = costs([self.scenarios[1]], 1)?[0].0;
        let affordable =
            |seconds: f64, runs: usize| (seconds / cost.seconds / runs as f64) as usize;
        let count = options.seeds.map(|count| count as usize);
        let count = count.unwrap_or(affordable(SECONDS_FOR_ENDS, 2).clamp(1, MAX_SEEDS));
        let states = Tiers::new(&self.groups).state_count();
        let for_order =
            affordable(SECONDS_FOR_ORDER, states.max(1)).max(options.check_order.into());
        let for_order = for_order.min(count).min(MAX_SEEDS_FOR_ORDER);
        let runs = 2 * count + states * for_order;
        runner.announce(&[(cost, runs)]);
        runner.add_planned(runs);
        // The search chose by its own seeds, so those would flatter the change.
        let held_out = options.calibration.and_then(|each| each.held_out_seeds.first());
        let skipped =
            held_out.map_or(0, |first| first.wrapping_sub(self.scenarios[0].document.seed.0));
        Ok((seeds(self.scenarios[0], skipped, count as u64), for_order))
    }

    fn warnings(&self, effect: &Effect, rollout: &Rollout) -> Vec<String> {
        let shortfalls = self.shortfalls.iter().map(|shortfall| {
            format!("The devices will not have all that was simulated: {shortfall}.")
        });
        let worse_tails = effect.worse_tails().map(|(metric, change, is_sure)| {
            let noise = if is_sure { "" } else { ", although that is within the noise" };
            format!("`{metric}` gets {:.0}% worse{noise}.", 100.0 * change)
        });
        let steps = (1..).zip(&rollout.steps);
        let harmful = steps.filter(|(_, step)| step.state.is_some_and(|state| state.harmful));
        let harmful = harmful.map(|(number, _): (usize, _)| {
            format!("After step {number} the fabric is worse than at either end. Drain the jobs for it, or go straight on to the next step.")
        });
        shortfalls.chain(worse_tails).chain(harmful).chain(files::caveats(&self.groups)).collect()
    }

    pub fn ticket(self, runner: &Runner, options: Options) -> Result<Ticket, Abort> {
        let (seeds, for_order) = self.plan_runs(runner, &options)?;
        let Self { scenarios, fabrics, groups, .. } = &self;
        let runs = Sample::take_all(runner, &scenarios.map(Scenario::clone), &seeds)?;
        let ends = [&runs[0][..], &runs[1]];
        let fabrics = fabrics.each_ref();
        let planner =
            Planner { runner, scenarios: *scenarios, fabrics, ends, seeds: &seeds[..for_order] };
        let rollout = planner.plan(groups)?;
        let after = scenarios[1];
        let held_out = options.calibration.and_then(|each| each.effect(after.document.fast.0));
        let effect = held_out.unwrap_or_else(|| Effect::measured(after, ends));
        let harms = effect::harms(ends);
        let is_slower = !effect.held_out && effect.worse_tails().any(|(_, _, is_sure)| is_sure);
        let job = after.document.workloads.iter().find(|workload| workload.is_job());
        let job = job.map(|workload| workload.common().name.to_owned());
        let passed = harms.is_empty() && !is_slower && self.shortfalls.is_empty();
        let warnings = [harms, self.warnings(&effect, &rollout), options.warnings].concat();
        let mut dialects = Vec::from_iter(after.document.dialects.iter().map(|each| each.dialect));
        dialects.sort_by_key(ToString::to_string);
        dialects.dedup();
        let screened = options.calibration.filter(|advice| advice.robust.is_some());
        Ok(Ticket {
            format: FORMAT,
            inputs: options.inputs,
            passed,
            warnings,
            dialects,
            robust: screened.and_then(|advice| advice.robust),
            doubts: screened.map_or_else(|| doubts(after), |advice| advice.doubts.clone()),
            worlds: options.calibration.map(Advice::worlds).unwrap_or_default(),
            rollback_limits: effect::rollback_limits(&effect, ends[1]),
            counters: Counters {
                readings: counters::readings(ends, &fabrics[0].topology, job.as_deref()),
                fast: FastRuns::of(runs.iter().flatten().map(|run| run.summary.as_json())),
                seeds,
                job,
            },
            effect,
            rollout,
            groups: self.described,
        })
    }
}

/// Whether two scenarios have the same traffic, and the same settings on every port.
pub(crate) fn is_same_fabric(a: &Scenario, b: &Scenario) -> Result<bool, Error> {
    let fabrics = [Fabric::resolve(&a.document)?, Fabric::resolve(&b.document)?];
    let mut seen = std::collections::HashSet::new();
    let is_same_port = |(node, port)| {
        let [a, b] = fabrics.each_ref().map(|fabric| fabric.settings_for(node, Some(port)));
        !seen.insert([a.id, b.id]) || a.json() == b.json()
    };
    let [a, b] = [a, b].map(|each| (&each.document.workloads, &each.document.routing));
    Ok(a == b
        && fabrics[0].topology == fabrics[1].topology
        && fabrics[0].topology.all_ports().all(is_same_port))
}
