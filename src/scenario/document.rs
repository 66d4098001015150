//! The top level of a scenario file. Doc comments here are the descriptions in `rocelab schema`.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::decode::{json, section};
use super::dialect::SwitchDialect;
use super::error::Error;
use super::fast::Fast;
use super::fault::Fault;
use super::nic::Nic;
use super::routing::Routing;
use super::selector::{Numbers, Selector};
use super::switch::Switch;
use super::topology::{Link, Topology};
use super::values::{Auto, Int, RunTime};
use super::version::{VERSION, check_version};
use super::workload::{Tenant, Workload};
use super::{limits, path, profile};

/// A fabric, its settings, and the traffic to run on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scenario")]
pub(crate) struct Document<T = Topology, W = Workload> {
    /// Where an editor finds this schema.
    #[serde(default, rename = "$schema", skip_serializing)]
    schema: Option<String>,
    /// The version of the file format.
    #[serde(default = "one::<1, VERSION>")]
    version: Int<1, VERSION>,
    /// A note for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// The name of the lab experiment that this is, as `identify` writes it. Its overrides are the settings that the lab applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experiment: Option<String>,
    /// The source of every random choice: paths, marks, permutations and jitter.
    #[serde(default = "one::<0, { u64::MAX }>")]
    pub seed: Int<0, { u64::MAX }>,
    /// The seed of the workloads alone, where it differs from `seed`.
    #[serde(skip)]
    pub traffic_seed: Option<u64>,
    /// The fabric, or the path of a file that holds it, relative to this one.
    pub topology: T,
    /// Load balancing and tunnels.
    #[serde(default)]
    pub routing: Routing,
    /// Settings of every switch.
    #[serde(default)]
    pub switch: Switch,
    /// Settings of every NIC.
    #[serde(default)]
    pub nic: Nic,
    /// Other settings for chosen nodes and ports. Later entries win.
    #[serde(default)]
    pub overrides: Vec<Override>,
    /// Whether the settings are real devices' whole ones, as `include` makes them. Then `check` passes over those that this traffic leaves idle.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deployed: bool,
    /// The configuration syntax of the switches, as `import` records it. `calibrate` keeps to values that they can hold, and `ticket` writes for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dialects: Vec<SwitchDialect>,
    /// The traffic. Workloads run at the same time.
    pub workloads: Vec<W>,
    /// Rate limits that workloads share.
    #[serde(default)]
    pub tenants: Vec<Tenant>,
    /// What goes wrong, and when.
    #[serde(default)]
    pub faults: Vec<Fault>,
    /// Give up at this simulated time if work is still unfinished.
    #[serde(default)]
    pub stop: Option<RunTime>,
    /// Skip what repeats, at an error of a job's time such as "3%", which true stands for.
    #[serde(default, skip_serializing_if = "Fast::is_off")]
    pub fast: Fast,
    /// The time series.
    #[serde(default)]
    pub telemetry: Telemetry,
    /// Conditions on the result, such as "totals.drops == 0". One that fails gives exit status 1.
    #[serde(default)]
    pub expect: Vec<String>,
    /// What `calibrate` and `evaluate` optimise here unless --objective is given: a result key, or several with weights, as in "mice.fct_us.p99:2, job.iteration_us.p99".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objective: Option<String>,
}

fn one<const MIN: u64, const MAX: u64>() -> Int<MIN, MAX> {
    Int(1)
}

/// Settings that differ on some nodes, or on some of their ports.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Override {
    /// The nodes.
    pub on: Selector,
    /// Only their ports with these numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ports: Option<Numbers>,
    /// Only their ports that lead to these nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facing: Option<Selector>,
    /// Only their ports with these names. Each has the number that stands for it on a node whose ports have no names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interfaces: Option<std::collections::BTreeMap<String, u32>>,
    /// What differs, where they are switches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Switch>")]
    pub switch: Option<Value>,
    /// What differs, where they are hosts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Nic>")]
    pub nic: Option<Value>,
    /// What differs on the ports' links, in both directions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Link>,
}

impl Override {
    /// Whether the override picks ports, and not whole nodes.
    pub fn is_of_ports(&self) -> bool {
        self.ports.is_some() || self.facing.is_some() || self.interfaces.is_some()
    }
}

/// Each port's counters are kept in bins of time, which merge in pairs as a run outgrows them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Telemetry {
    /// The most bins; "auto" is 512, or as few as 16 on a large fabric.
    pub bins: Auto<Int<2, 65_536>>,
    /// A bin's width before any merging; "auto" suits the shortest time that the traffic could take.
    pub interval: Auto<RunTime>,
    /// Hosts whose queue pairs' rates and alphas are kept too, at the end of each bin, for rates.csv.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub senders: Option<Selector>,
}

impl Default for Telemetry {
    fn default() -> Self {
        Self { bins: Auto(None), interval: Auto(None), senders: None }
    }
}

impl Document {
    /// Reads a scenario whose topology is inline.
    pub fn decode(mut value: Value) -> Result<Self, Error> {
        check_version(&value)?;
        if let Some(map) = value.as_object_mut() {
            // Defaults differ by priority, which serde's own defaults cannot express.
            for (key, mut merged) in
                [("switch", json(&Switch::default())), ("nic", json(&Nic::default()))]
            {
                if let Some(given) = map.get_mut(key) {
                    profile::expand(key, given)
                        .and_then(|patch| path::merge(&mut merged, &patch))
                        .map_err(|error| error.under(key))?;
                    *given = merged;
                }
            }
        }
        let raw: Document<Value, Value> = section(&value)?;
        drop(value);
        let workload = |(index, value)| {
            Workload::decode(value).map_err(|error| error.under(format!("workloads[{index}]")))
        };
        let document = Self {
            schema: None,
            version: Int(VERSION),
            description: raw.description,
            experiment: raw.experiment,
            seed: raw.seed,
            traffic_seed: None,
            topology: Topology::decode(raw.topology).map_err(|error| error.under("topology"))?,
            switch: raw.switch,
            nic: raw.nic,
            overrides: raw.overrides,
            deployed: raw.deployed,
            dialects: raw.dialects,
            workloads: raw
                .workloads
                .into_iter()
                .enumerate()
                .map(workload)
                .collect::<Result<_, _>>()?,
            routing: raw.routing,
            tenants: raw.tenants,
            faults: raw.faults,
            stop: raw.stop,
            fast: raw.fast,
            telemetry: raw.telemetry,
            expect: raw.expect,
            objective: raw.objective,
        };
        document.check_lists()?;
        Ok(document)
    }

    fn check_lists(&self) -> Result<(), Error> {
        if self.workloads.is_empty() {
            return Err(Error::new("workloads", "there is no traffic", "add a workload"));
        }
        for (key, count, limit) in [
            ("workloads", self.workloads.len(), limits::WORKLOADS),
            ("overrides", self.overrides.len(), limits::OVERRIDES),
            ("dialects", self.dialects.len(), limits::OVERRIDES),
            ("tenants", self.tenants.len(), limits::WORKLOADS),
            ("faults", self.faults.len(), limits::FAULTS),
            ("expect", self.expect.len(), limits::EXPECTATIONS),
        ] {
            if count > limit {
                let cause = format!("{count} entries are over the limit of {limit}");
                return Err(Error::new(key, cause, "combine some of them"));
            }
        }
        let mut names = HashSet::new();
        if let Some(index) =
            self.tenants.iter().position(|tenant| !names.insert(tenant.name.to_lowercase()))
        {
            let cause = format!("two tenants are named `{}`", self.tenants[index].name);
            return Err(Error::new(
                format!("tenants[{index}].name"),
                cause,
                "give each its own `name`",
            ));
        }
        names.clear();
        for (index, workload) in self.workloads.iter().enumerate() {
            let key = format!("workloads[{index}].name");
            let name = workload.common().name;
            check_name(name).map_err(|error| error.under(format!("workloads[{index}]")))?;
            if !names.insert(name.to_lowercase()) {
                let cause = format!("two workloads are named `{name}`");
                return Err(Error::new(key, cause, "give each its own `name`"));
            }
        }
        Ok(())
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    if name.len() > limits::NAME_BYTES || name.contains(char::is_control) {
        let remedy = format!("use at most {} printable characters", limits::NAME_BYTES);
        return Err(Error::new("name", "is not a usable name", remedy));
    }
    Ok(())
}
