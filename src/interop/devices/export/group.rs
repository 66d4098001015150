//! The files of devices that change alike.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::interop::devices::common::Dialect;
use crate::topology::NodeId;

/// One setting that a file changes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SettingChange {
    pub key: String,
    pub before: String,
    pub after: String,
}

/// The configuration that a change was made against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Basis {
    /// Each device's own.
    Own,
    /// One device's, which stands for all.
    Template,
    /// The starting scenario's settings, since no configuration was given.
    Scenario,
}

/// Devices of one tier that get the same files.
#[derive(Debug, Clone)]
pub(crate) struct DeviceGroup {
    pub dialect: Dialect,
    /// The number of links to the nearest host.
    pub tier: u8,
    pub basis: Basis,
    pub nodes: Vec<NodeId>,
    /// The nodes' names. A host's has a NIC's number, as in `host3:5`, if its NICs differ.
    pub devices: Vec<String>,
    /// The change and its rollback.
    pub texts: [String; 2],
    /// For hosts, the same in a form that survives a reboot.
    pub persistent: Option<[String; 2]>,
    /// For switches without a configuration, the one that was made up from the starting scenario.
    pub baseline: Option<String>,
    /// What the change does, by reading it back.
    pub changes: IndexSet<SettingChange>,
    /// Where the configuration is not as the starting scenario has it.
    pub drift: IndexSet<SettingChange>,
    /// What was simulated, and these devices will not have.
    pub missed: IndexSet<String>,
    pub notes: IndexSet<String>,
}

impl DeviceGroup {
    pub(super) fn new(dialect: Dialect, tier: u8, basis: Basis, texts: [String; 2]) -> Self {
        Self {
            dialect,
            tier,
            basis,
            nodes: Vec::new(),
            devices: Vec::new(),
            texts,
            persistent: None,
            baseline: None,
            changes: IndexSet::new(),
            drift: IndexSet::new(),
            missed: IndexSet::new(),
            notes: IndexSet::new(),
        }
    }

    /// Adds a device with these files to the group that has them, or else to a new one.
    pub(super) fn add_to(&self, groups: &mut Vec<Self>, node: NodeId, name: String) {
        let is_alike = |other: &Self| {
            (other.dialect, other.tier, other.basis, &other.texts, &other.baseline)
                == (self.dialect, self.tier, self.basis, &self.texts, &self.baseline)
        };
        let index = groups.iter().position(is_alike).unwrap_or_else(|| {
            groups.push(self.clone());
            groups.len() - 1
        });
        let group = &mut groups[index];
        if group.nodes.last() != Some(&node) {
            group.nodes.push(node);
        }
        group.devices.push(name);
        group.changes.extend(self.changes.iter().cloned());
        group.drift.extend(self.drift.iter().cloned());
        group.missed.extend(self.missed.iter().cloned());
        group.notes.extend(self.notes.iter().cloned());
    }
}
