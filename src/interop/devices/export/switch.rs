//! Exports a switch's settings, by editing a configuration and reading it back.

use super::difference::{EffectiveSettings, Shortfalls};
use super::request::ExportRequest;
use super::routing::export_routing;
use super::sonic;
use super::targets::{Targets, changes_to_reach, port_targets};
use crate::fabric::Fabric;
use crate::interop::devices::common::{Dialect, Hardware, ImportAccount, ImportedDevice};
use crate::interop::devices::dialects::dialects_by_node;
use crate::interop::devices::dispatch::{SwitchConfig, default_port_name, skeleton};
use crate::scenario::{Error, Source, decode};
use crate::topology::{NodeId, PortId, is_same_interface};

pub(super) struct SwitchExport {
    pub text: String,
    pub rollback: Option<String>,
    /// Those of the notes that name a setting which the switch will not have.
    pub missed: Vec<String>,
}

/// The whole configuration, or the change and its rollback if the present one is given.
pub(super) fn export_switch(
    request: &ExportRequest,
    fabric: &Fabric,
    node: NodeId,
    notes: &mut Vec<String>,
) -> Result<SwitchExport, Error> {
    let dialect = request.dialect;
    let topology = &fabric.topology;
    let hardware = hardware(request, fabric, node)?;
    let is_from_scratch = request.from.is_empty();
    let names = port_names(request, fabric, node, notes)?;
    let blank = Source::new("the export", &skeleton(dialect, &names))?;
    let blank = [&blank];
    let mut config =
        SwitchConfig::parse(dialect, if is_from_scratch { &blank } else { request.from })?;
    let mut device = config.read(&hardware, &mut ImportAccount::default())?;
    if !is_from_scratch && config.lacks_ethernet_ports() {
        notes.push("the configuration has no Ethernet interface, so nothing that belongs to one can be changed; give all of it".into());
    }
    if is_from_scratch && dialect == Dialect::Eos {
        notes.push("each port gets `no switchport`, which takes it out of any VLAN; with --from its mode is kept".into());
    }
    let port_count = topology.ports(node).len() as PortId;
    let scenario_port = |name: &str| match is_from_scratch {
        true => names
            .iter()
            .position(|each| is_same_interface(each, name))
            .map(|index| index as PortId)
            .filter(|&port| port < port_count),
        false => topology.port_named(node, name),
    };
    let mut targets = port_targets(&device, fabric, node, &scenario_port, notes)?;
    if let SwitchConfig::Sonic(database) = &config {
        sonic::prefer_edits_in_place(request, database, &device, &mut targets, notes)?;
    }
    let headroom = largest_headroom(fabric, node);
    // An edit can change a profile that other ports share, which a second round puts right.
    for _ in 0..2 {
        config.write(&changes_to_reach(&device, &targets, headroom)?, &hardware, notes)?;
        device = config.read(&hardware, &mut ImportAccount::default())?;
    }
    let mut shortfalls = shortfalls(&device, &targets)?;
    notes.extend(shortfalls.clone().notes(dialect, targets.len()));
    // An automatic value is written as the number that it comes to, and so nothing is missed.
    shortfalls.retain(|_, wanted| wanted != "auto");
    let mut missed = Vec::from_iter(shortfalls.notes(dialect, targets.len()));
    let uplinks = uplinks(&device, fabric, node, &scenario_port);
    missed.extend(export_routing(request, &mut config, &device, uplinks, &hardware, notes)?);
    if is_from_scratch {
        return Ok(SwitchExport { text: config.full_text(), rollback: None, missed });
    }
    let [change, rollback] = match &config {
        SwitchConfig::Sonic(database) => sonic::change_and_rollback(request, database, notes),
        _ => config.change_and_rollback(),
    };
    Ok(SwitchExport { text: change, rollback: Some(rollback), missed })
}

/// The switch's chip, with what the flags say of it, or else what its import recorded.
pub(super) fn hardware(
    request: &ExportRequest,
    fabric: &Fabric,
    node: NodeId,
) -> Result<Hardware, Error> {
    let profile = decode(&fabric.settings_of(node)["profile"])?;
    let recorded =
        dialects_by_node(&request.document.dialects, &fabric.topology)?.get(&node).copied();
    let recorded = Hardware::of(profile, recorded.filter(|entry| entry.dialect == request.dialect));
    Ok(Hardware {
        profile,
        rate: request.rate.or(recorded.rate),
        fill_base: request.fill_base.or(recorded.fill_base),
        lossless_percent: None,
    })
}

/// The ports' names from `--ports`, or else from the scenario, or else the dialect's usual ones.
fn port_names(
    request: &ExportRequest,
    fabric: &Fabric,
    node: NodeId,
    notes: &mut Vec<String>,
) -> Result<Vec<String>, Error> {
    let topology = &fabric.topology;
    let is_from_scratch = request.from.is_empty();
    let ports = 0..topology.ports(node).len() as PortId;
    let of_scenario =
        || ports.clone().map(|port| topology.interface(node, port).map(String::from)).collect();
    let default_name = |port| default_port_name(request.dialect, port);
    let names = request.ports.clone().or_else(of_scenario).unwrap_or_else(|| {
        if is_from_scratch {
            notes.push(format!(
                "the scenario does not name its ports, so they are {} upward; --ports names them",
                default_name(0)
            ));
        }
        ports.clone().map(default_name).collect()
    });
    let is_valid =
        |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/:.".contains(c));
    match names.iter().find(|name| is_from_scratch && !is_valid(name)) {
        Some(name) => Err(Error::new(
            "",
            format!("`{name}` is not an interface's name"),
            "use letters, digits and - _ / : .",
        )),
        None => Ok(names),
    }
}

/// The device's ports that face a switch in the scenario. If it has none such, these are all the
/// ports that are in use.
fn uplinks(
    device: &ImportedDevice,
    fabric: &Fabric,
    node: NodeId,
    scenario_port: &dyn Fn(&str) -> Option<PortId>,
) -> Vec<String> {
    let topology = &fabric.topology;
    let faces_switch =
        |port: PortId| topology.switches().contains(&topology.ports(node)[usize::from(port)].peer);
    let names = || device.ports.keys().cloned();
    let uplinks =
        Vec::from_iter(names().filter(|name| scenario_port(name).is_some_and(faces_switch)));
    let votes = device.voters();
    if uplinks.is_empty() { names().filter(|name| votes(name)).collect() } else { uplinks }
}

/// Each priority's largest headroom on any port of the switch, in bytes.
pub(super) fn largest_headroom(fabric: &Fabric, node: NodeId) -> [u64; 8] {
    let plan = fabric.switch(node);
    std::array::from_fn(|priority| {
        plan.ports
            .iter()
            .map(|port| u64::from(port.queues[priority].headroom) * u64::from(plan.buffer.cell))
            .max()
            .unwrap_or(0)
    })
}

/// Where the edited device misses its targets.
fn shortfalls(device: &ImportedDevice, targets: &Targets) -> Result<Shortfalls, Error> {
    let mut shortfalls = Shortfalls::default();
    for (settings, ports) in device.port_groups() {
        let reached = EffectiveSettings::new(&device.resolve_port(settings)?);
        for (_, name) in ports {
            if let Some(wanted) = targets.get(name) {
                shortfalls.add(name, &EffectiveSettings::new(wanted), &reached);
            }
        }
    }
    Ok(shortfalls)
}
