//! A scenario's `dialects`: writing them for an import, and finding a switch's.

use indexmap::IndexMap;
use serde_json::Value;

use super::common::{Dialect, Hardware, ImportedDevice};
use crate::scenario::dialect::SwitchDialect;
use crate::scenario::values::Int;
use crate::scenario::{Error, json};
use crate::topology::{NodeId, Topology};

/// The `dialects` of imported switches, each of which comes with the nodes that it stands for.
pub(super) fn imported(
    dialect: Dialect,
    hardware: &Hardware,
    devices: &[(Option<String>, ImportedDevice)],
) -> Value {
    let mut nodes_by_partition = IndexMap::<_, Vec<&str>>::new();
    for (nodes, device) in devices {
        nodes_by_partition.entry(device.lossless_percent).or_default().extend(nodes.as_deref());
    }
    let entry = |(percent, nodes): (Option<u8>, Vec<&str>)| {
        let mut entry = json(&SwitchDialect {
            rate: hardware.rate,
            fill_base: hardware.fill_base.map(Int),
            lossless_percent: percent.map(|percent| Int(percent.into())),
            ..SwitchDialect::new(dialect)
        });
        if !nodes.is_empty() {
            entry["on"] = nodes.join(",").into();
        }
        entry
    };
    nodes_by_partition.into_iter().map(entry).collect()
}

/// The dialect of each node that an entry names. Entries for chosen switches win over those for
/// all, as overrides do, and otherwise later entries win.
pub(crate) fn dialects_by_node<'a>(
    dialects: &'a [SwitchDialect],
    topology: &Topology,
) -> Result<IndexMap<NodeId, &'a SwitchDialect>, Error> {
    let mut entries = Vec::from_iter(dialects.iter().enumerate());
    entries.sort_by_key(|(_, entry)| entry.on.is_some());
    let mut by_node = IndexMap::new();
    for (index, entry) in entries {
        if entry.dialect == Dialect::Nic {
            let remedy = "give sonic, eos, nvue, junos or nxos";
            return Err(Error::new(format!("dialects[{index}]"), "`nic` is no switch's", remedy));
        }
        let nodes = match &entry.on {
            Some(on) => {
                topology.select(on).map_err(|error| error.under(format!("dialects[{index}].on")))?
            }
            None => topology.switches().collect(),
        };
        let switches = nodes.into_iter().filter(|&node| !topology.is_host(node));
        by_node.extend(switches.map(|node| (node, entry)));
    }
    Ok(by_node)
}
