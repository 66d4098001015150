//! What a heuristic is told before it starts.

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::{Error, Scenario, Simulation};

/// The fabric, as its operator would know it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Context {
    /// The seed for the heuristic's own random choices.
    pub seed: u64,
    /// The lossless priority that carries the data.
    pub priority: u8,
    /// The rate of a sender's NIC.
    pub rate_gbps: f64,
    /// The number of hosts.
    pub hosts: u32,
    /// The switches' names.
    pub switches: Vec<String>,
    /// Kmin of that priority on the first switch.
    pub kmin_bytes: u64,
    /// Kmax of the same queue.
    pub kmax_bytes: u64,
    /// Pmax of the same queue, from 0 to 1.
    pub pmax: f64,
}

impl Context {
    /// The context of `scenario`. It is an error if no traffic crosses a switch on a lossless priority.
    pub fn of(scenario: &Scenario) -> Result<Self, Error> {
        let simulation = Simulation::new(scenario)?;
        let fabric = &simulation.run.model.fabric;
        let program = &simulation.run.model.program;
        let lossless = program.connections.iter().find_map(|connection| {
            let from = connection.from;
            let nic = fabric.nic(from.host, from.nic);
            let priority = nic.classify(connection.attributes.qos_tag).0;
            nic.pause
                .is_lossless(priority.into())
                .then(|| (priority, fabric.cable(from.host, from.nic).rate))
        });
        let Some(((priority, rate), first_switch)) =
            lossless.zip(fabric.topology.switches().next())
        else {
            return Err(scenario.locate(Error::new(
                "workloads",
                "no traffic crosses a switch on a lossless priority, so there is nothing to tune",
                "run `rocelab check`",
            )));
        };
        let settings: crate::scenario::switch::Switch =
            crate::scenario::decode(&fabric.settings_of(first_switch))?;
        let ecn = &settings.queues.0[usize::from(priority)].ecn;
        let cell = settings.buffer.cell.0;
        Ok(Self {
            seed: fabric.seed,
            priority,
            rate_gbps: rate.as_gbps(),
            hosts: fabric.topology.hosts().end,
            switches: fabric
                .topology
                .switches()
                .map(|node| fabric.topology.name(node).into())
                .collect(),
            kmin_bytes: ecn.kmin.in_bytes(cell),
            kmax_bytes: ecn.kmax.in_bytes(cell),
            pmax: ecn.pmax.0,
        })
    }

    /// The settings that enable ECN marking with this RED curve on every switch.
    pub fn ecn(&self, kmin_bytes: u64, kmax_bytes: u64, pmax: f64) -> Settings {
        let curve = [
            ("enabled", true.to_string()),
            ("kmin", kmin_bytes.to_string()),
            ("kmax", kmax_bytes.to_string()),
            ("pmax", pmax.to_string()),
        ];
        curve
            .into_iter()
            .map(|(key, value)| (format!("switch.queues.{}.ecn.{key}", self.priority), value))
            .collect()
    }

    /// [`Self::ecn`], and the alpha of the dynamic XOFF threshold.
    pub(crate) fn ecn_and_alpha(
        &self,
        kmin_bytes: u64,
        kmax_bytes: u64,
        pmax: f64,
        alpha: f64,
    ) -> Settings {
        self.ecn(kmin_bytes, kmax_bytes, pmax)
            .with(format!("switch.queues.{}.pfc.alpha", self.priority), alpha)
    }
}
