//! The comparison of counters port by port.

use serde::{Deserialize, Serialize};

use super::side::RunSet;
use crate::Scenario;
use crate::analysis::ports::{JoinAccount, PortDifferences, Ports, Scale};
use crate::experiment::trial::{self, Runner};
use crate::experiment::{Abort, port_runs};
use crate::fabric::Fabric;
use crate::results::Finding;
use crate::results::measured::TELEMETRY;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PortComparison {
    pub joined: JoinAccount,
    pub seeds: usize,
    pub differences: PortDifferences,
}

/// `None` if dumps of counters have no traffic on the scenario's ports. Telemetry must have some.
pub(super) fn compare(
    runner: &Runner,
    scenario: &Scenario,
    measured: &RunSet,
    seeds: usize,
    findings: &mut Vec<Finding>,
) -> Result<Option<PortComparison>, Abort> {
    let fabric = Fabric::resolve(&scenario.document).map_err(|error| scenario.locate(error))?;
    let ports = Ports::new(&fabric.topology);
    let (join, own) = port_runs::join(&ports, &measured.counters(), &fabric.lossless_priorities());
    let not_comparable = || match measured.source == TELEMETRY {
        true => Err(port_runs::not_comparable(&measured.name, &join).into()),
        false => Ok(None),
    };
    if join.account.measured == 0 {
        return not_comparable();
    }
    findings.extend(join.findings(&ports, &own));
    let seeds = trial::seeds(scenario, 0, seeds as u64);
    let runs = port_runs::run(
        runner,
        &ports,
        &Vec::from_iter(seeds.iter().map(|&seed| (scenario, seed))),
    )?;
    let Some(scale) = Scale::new(&ports, &own, &runs[0].table) else { return not_comparable() };
    let tables = Vec::from_iter(runs.iter().map(|run| scale.apply(&run.table)));
    let tables = Vec::from_iter(tables.iter().map(Vec::as_slice));
    let differences = PortDifferences::of(&scale, &scale.apply(&own), &tables);
    Ok(Some(PortComparison { joined: join.account, seeds: seeds.len(), differences }))
}
