//! What an export for a whole fabric is asked for.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::difference::setting_changes;
use super::routing::balancing;
use crate::fabric::Fabric;
use crate::scenario::{Document, Source};
use crate::topology::{NodeId, PortId};

/// The files of each device's present configuration, by its name. `None` stands for all devices.
pub(crate) type Configurations<'a> = IndexMap<Option<String>, Vec<&'a Source>>;

/// A change to a whole fabric. Each pair is before and after, on one topology.
pub(crate) struct FleetRequest<'a> {
    pub documents: [&'a Document; 2],
    pub fabrics: [&'a Fabric; 2],
    /// The scenario after the change, without the defaults that are to leave a device as it is.
    pub stated: &'a Value,
    pub from: &'a Configurations<'a>,
    /// As in [`ExportRequest`](super::ExportRequest).
    pub exact: bool,
    pub fragment: bool,
}

impl FleetRequest<'_> {
    /// Whether the two scenarios differ in anything that a configuration of the switch sets.
    pub(super) fn changes(&self, node: NodeId) -> bool {
        let [before, after] = self.fabrics;
        let ports = (0..after.topology.ports(node).len() as PortId).map(Some).chain([None]);
        let mut seen = IndexSet::new();
        let mut distinct =
            ports.filter(|&port| seen.insert(self.fabrics.map(|f| f.settings_for(node, port).id)));
        balancing(&before.routing) != balancing(&after.routing)
            || distinct.any(|port| {
                let [old, new] = self.fabrics.map(|fabric| fabric.settings_for(node, port).json());
                !setting_changes(&old, &new).is_empty()
            })
    }

    /// All that a switch's export depends on, but for its configuration.
    pub(super) fn signature(&self, node: NodeId) -> String {
        let after = self.fabrics[1];
        let topology = &after.topology;
        let ids = |port| self.fabrics.map(|fabric| fabric.settings_for(node, port).id);
        let ports = (0..).zip(topology.ports(node)).map(|(number, port)| {
            let faces_host = topology.is_host(port.peer);
            (ids(Some(number)), topology.interface(node, number), port.wiring, faces_host)
        });
        format!("{:?} {:?}", ids(None), Vec::from_iter(ports))
    }
}
