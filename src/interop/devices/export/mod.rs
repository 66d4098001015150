//! A scenario's settings in a device's own syntax: all of them, or the change from a configuration.

mod caveats;
mod difference;
mod fleet;
mod fleet_hosts;
mod fleet_request;
mod group;
mod host;
mod probe;
mod request;
mod routing;
mod sonic;
mod switch;
mod targets;

pub(crate) use difference::hardware_changes;
pub(crate) use fleet::export_fleet;
pub(crate) use fleet_hosts::is_set_by_nccl;
pub(crate) use fleet_request::{Configurations, FleetRequest};
pub(crate) use group::{Basis, DeviceGroup, SettingChange};
use indexmap::IndexSet;
pub(crate) use probe::Probe;
pub(crate) use request::ExportRequest;

use self::caveats::with_caveats;
use super::common::Dialect;
use super::dispatch::hostname;
use crate::fabric::Fabric;
use crate::scenario::Error;
use crate::topology::NodeId;

/// One node's settings as text for its device.
#[derive(Debug)]
pub(crate) struct Export {
    /// The node whose settings these are.
    pub node: String,
    /// Whether the text has no command, since nothing that can be expressed differs.
    pub is_empty: bool,
    /// All the settings, or the change. The notes are in it, if its format allows that.
    pub text: String,
    pub rollback: Option<String>,
    /// What was rounded, could not be expressed, or was chosen.
    pub notes: Vec<String>,
}

pub(crate) fn export(request: &ExportRequest) -> Result<Export, Error> {
    let fabric = Fabric::resolve(request.document)?;
    let mut notes = Vec::new();
    let node = choose_node(request, &fabric, &mut notes)?;
    notes.extend(request.notes.iter().cloned());
    let (text, rollback) = if request.dialect == Dialect::Nic {
        host::export_host(request, &fabric, node, &mut notes)?
    } else {
        let export = switch::export_switch(request, &fabric, node, &mut notes)?;
        (export.text, export.rollback)
    };
    let notes = Vec::from_iter(IndexSet::<_>::from_iter(notes));
    let node = fabric.topology.name(node);
    let annotate = |subject: &str, text: &str| {
        let heading = format!("{subject} Review it first: rocelab has tried it on no device.");
        with_caveats(request.dialect, &heading, &notes, text)
    };
    let subject = if rollback.is_some() { "A change to" } else { "The settings of" };
    let is_empty = text.is_empty();
    let text = annotate(&format!("{subject} {node}."), &text);
    let subject = format!("The rollback of a change to {node}, with any notes on that change.");
    let rollback = rollback.map(|text| annotate(&subject, &text));
    Ok(Export { node: node.into(), is_empty, text, rollback, notes })
}

/// The node that `--node` names, or else the configuration's hostname, or else the first.
fn choose_node(
    request: &ExportRequest,
    fabric: &Fabric,
    notes: &mut Vec<String>,
) -> Result<NodeId, Error> {
    let is_nic = request.dialect == Dialect::Nic;
    let topology = &fabric.topology;
    let nodes = if is_nic { topology.hosts() } else { topology.switches() };
    let by_hostname = request.from.iter().find_map(|source| topology.id(&hostname(source)?));
    let node = request
        .node
        .map_or(by_hostname.or(Some(nodes.start)), |name| topology.id(name))
        .filter(|node| nodes.contains(node));
    let node = node.ok_or_else(|| {
        Error::new(
            "--node",
            format!("the scenario has no such {}", if is_nic { "host" } else { "switch" }),
            "name one of its nodes",
        )
    })?;
    if let Some(owner) = by_hostname.filter(|&owner| owner != node) {
        let [owner, node] = [owner, node].map(|each| topology.name(each));
        notes.push(format!(
            "WRONG DEVICE? The configuration's hostname is {owner}, another node of the fabric, but these are the settings of {node}. Give {node}'s configuration, or leave --node out to export {owner}'s settings"
        ));
    }
    if request.node.is_none()
        && by_hostname.is_none()
        && let Some(other) =
            nodes.into_iter().find(|&other| fabric.settings_of(other) != fabric.settings_of(node))
    {
        notes.push(format!(
            "{} has other settings than {}, which is exported; --node chooses",
            topology.name(other),
            topology.name(node)
        ));
    }
    Ok(node)
}
