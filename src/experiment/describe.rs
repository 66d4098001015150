//! A scenario's fabric, its traffic and the cost of its run, without simulating.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::Serialize;

use super::FORMAT;
use super::forecast::Forecast;
use crate::fabric::Fabric;
use crate::scenario::workload::Workload;
use crate::scenario::{Error, Fast, Scenario};
use crate::topology::{NodeId, Topology};
use crate::traffic::demand::{Demand, WorkloadDemand};
use crate::units::{Rate, Time};

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Description {
    format: u32,
    pub fabric: FabricOutline,
    /// The rank whose operations are listed.
    pub rank: usize,
    pub workloads: IndexMap<String, WorkloadDemand>,
    /// The cost of an exact run.
    pub cost: Forecast,
    pub fast: FastOutline,
    /// A sentence for each limit that a run would be over, with `fast` if the scenario has it.
    pub over_limits: Vec<String>,
}

/// A run with `fast`, at the scenario's error or else at the default one.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct FastOutline {
    /// Whether the scenario has `fast`.
    pub enabled: bool,
    pub target: f64,
    pub cost: Forecast,
    pub within_limits: bool,
    /// Whether the scenario has TCP, or a NIC with another algorithm than DCQCN.
    #[serde(skip)]
    pub has_other_algorithm: bool,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct FabricOutline {
    pub hosts: usize,
    pub gpus: usize,
    pub nics: usize,
    /// The distinct rates of the NICs, slowest first.
    pub nic_gbps: Vec<f64>,
    /// Switches with hosts, those next to them, and all others.
    pub leaves: usize,
    pub spines: usize,
    pub cores: usize,
    /// The most that a leaf's rate to hosts is over its rate to switches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oversubscription: Option<f64>,
}

pub(crate) fn describe(scenario: &Scenario, rank: usize) -> Result<Description, Error> {
    let document = &scenario.document;
    let fabric = Fabric::resolve(document).map_err(|error| scenario.locate(error))?;
    let Demand { workloads, size, fast_size } =
        Demand::of(document, &fabric, rank).map_err(|error| scenario.locate(error))?;
    let ranks = workloads.values().filter_map(|each| Some(each.job.as_ref()?.ranks)).max();
    if rank >= ranks.unwrap_or(1) {
        let remedy = ranks
            .map_or("leave it out".into(), |ranks| format!("give one from 0 to {}", ranks - 1));
        return Err(Error::new("--rank", format!("no job has a rank {rank}"), remedy));
    }
    let cost =
        |size| Forecast::new(&fabric, size, document.stop.map_or(Time::NEVER, |stop| stop.0));
    let has_other_algorithm = fabric.other_algorithm().is_some()
        || document.workloads.iter().any(|it| matches!(it, Workload::Tcp(_)));
    let fast = FastOutline {
        has_other_algorithm,
        enabled: !document.fast.is_off(),
        target: document.fast.0.unwrap_or(Fast::DEFAULT_ERROR),
        cost: cost(&fast_size),
        within_limits: fast_size.over_limits(document.stop.is_some()).is_empty(),
    };
    let simulated = if fast.enabled { fast_size } else { size };
    Ok(Description {
        format: FORMAT,
        fabric: FabricOutline::new(&fabric.topology),
        rank,
        workloads,
        cost: cost(&size),
        fast,
        over_limits: simulated.over_limits(document.stop.is_some()),
    })
}

impl FabricOutline {
    fn new(topology: &Topology) -> Self {
        let tiers = topology.tiers();
        let of_tier = |tier| {
            let tiers = &tiers;
            topology.switches().filter(move |&switch| tiers[switch as usize].min(3) == tier)
        };
        let nics = || topology.hosts().flat_map(|host| topology.ports(host));
        let oversubscription = |leaf: NodeId| {
            let [down, up] = [true, false].map(|to_hosts| {
                let ports = topology.ports(leaf).iter();
                let ports = ports.filter(|port| topology.is_host(port.peer) == to_hosts);
                ports.map(|port| port.wiring.rate.as_gbps()).sum::<f64>()
            });
            (up > 0.0).then(|| down / up)
        };
        let rates = BTreeSet::from_iter(nics().map(|port| port.wiring.rate));
        Self {
            hosts: topology.hosts().len(),
            gpus: topology.hosts().len() * usize::from(topology.inside.gpus),
            nics: nics().count(),
            nic_gbps: rates.into_iter().map(Rate::as_gbps).collect(),
            leaves: of_tier(1).count(),
            spines: of_tier(2).count(),
            cores: of_tier(3).count(),
            oversubscription: of_tier(1).filter_map(oversubscription).reduce(f64::max),
        }
    }
}
