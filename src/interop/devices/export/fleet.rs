//! Exports a change for every switch of a fabric, with one set of files for switches that are alike.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::caveats::with_caveats;
use super::difference::setting_changes;
use super::fleet_hosts::export_hosts;
use super::fleet_request::FleetRequest;
use super::group::{Basis, DeviceGroup, SettingChange};
use super::request::ExportRequest;
use super::routing::balancing;
use super::switch::{SwitchExport, export_switch, hardware};
use crate::analysis::list_first_few;
use crate::interop::devices::common::{Dialect, ImportAccount, ImportedDevice};
use crate::interop::devices::dialects::dialects_by_node;
use crate::interop::devices::dispatch::read;
use crate::scenario::dialect::SwitchDialect;
use crate::scenario::{Error, Source};
use crate::topology::NodeId;

/// The groups of devices that change: the switches by tier, and then the hosts.
pub(crate) fn export_fleet(request: &FleetRequest) -> Result<Vec<DeviceGroup>, Error> {
    let topology = &request.fabrics[1].topology;
    let dialects = dialects_by_node(&request.documents[1].dialects, topology)?;
    let own = own_configurations(request)?;
    let tiers = topology.tiers();
    let mut groups = Vec::new();
    let mut exported = HashMap::new();
    for node in topology.switches() {
        let name = topology.name(node);
        let entry = dialects.get(&node).copied();
        let template = request.from.get(&None).map(|files| (Basis::Template, &files[..]));
        let own = own.get(&node).map(|files| (Basis::Own, *files));
        let (basis, files) = own.or(template).unwrap_or((Basis::Scenario, &[]));
        if (files.is_empty() || entry.is_none()) && !request.changes(node) {
            continue;
        }
        let entry = check_inputs(request, name, entry, files)?;
        let tier = tiers[node as usize];
        let own_name = (basis == Basis::Own).then_some(node);
        let key = format!("{entry:?} {tier} {own_name:?} {}", request.signature(node));
        if !exported.contains_key(&key) {
            let switch = Switch { request, node, dialect: entry.dialect };
            exported.insert(key.clone(), switch.export(tier, basis, files)?);
        }
        // A switch whose change cannot be expressed at all is kept, so that this is said.
        let group = &exported[&key];
        if !group.texts[0].is_empty() || !group.missed.is_empty() {
            group.add_to(&mut groups, node, name.into());
        }
    }
    groups.sort_by_key(|group| group.tier);
    groups.extend(export_hosts(request)?);
    groups.iter_mut().for_each(annotate);
    Ok(groups)
}

fn own_configurations<'a>(
    request: &FleetRequest<'a>,
) -> Result<HashMap<NodeId, &'a [&'a Source]>, Error> {
    let topology = &request.fabrics[1].topology;
    let named = request.from.iter().filter_map(|(name, files)| Some((name.as_ref()?, files)));
    let locate = |(name, files): (&String, &'a Vec<&'a Source>)| {
        let node = topology.id(name).filter(|&node| !topology.is_host(node));
        let cause = format!("{} is of `{name}`, which is no switch of the scenario", files[0].name);
        let remedy = "leave it out, or name the file like its switch";
        Ok((node.ok_or(Error::new("--from", cause, remedy))?, &files[..]))
    };
    named.map(locate).collect()
}

/// Refuses a switch that must change, and of which too little is known.
fn check_inputs<'a>(
    request: &FleetRequest,
    name: &str,
    entry: Option<&'a SwitchDialect>,
    files: &[&Source],
) -> Result<&'a SwitchDialect, Error> {
    let Some(entry) = entry else {
        let cause = format!("{name} must change, and the scenario does not say what it runs");
        return Err(Error::new("--dialect", cause, "give sonic, eos, nvue, junos or nxos"));
    };
    if files.is_empty() && !request.from.is_empty() {
        let cause = format!("{name} must change, and none of the configurations is its own");
        let remedy = "give each switch's, named like it, or one file that stands for all";
        return Err(Error::new("--from", cause, remedy));
    }
    if files.is_empty() && entry.lossless_percent.is_some() && entry.fill_base.is_none() {
        let cause = format!("{name}'s fill levels depend on the partitions of its configuration");
        return Err(Error::new("--from", cause, "give the configuration that was imported"));
    }
    Ok(entry)
}

/// Puts the devices' names and the notes at the head of each file.
fn annotate(group: &mut DeviceGroup) {
    let devices = list_first_few(group.devices.iter().cloned());
    let notes = Vec::from_iter(group.missed.union(&group.notes).cloned());
    let subjects = ["A change to", "The rollback of a change to"];
    let pairs = [&mut group.texts].into_iter().chain(&mut group.persistent);
    for (text, subject) in pairs.flat_map(|pair| pair.iter_mut().zip(subjects)) {
        let heading =
            format!("{subject} {devices}. Review it first: rocelab has tried it on no device.");
        if !text.is_empty() {
            *text = with_caveats(group.dialect, &heading, &notes, text);
        }
    }
}

struct Switch<'a> {
    request: &'a FleetRequest<'a>,
    node: NodeId,
    dialect: Dialect,
}

impl Switch<'_> {
    fn export(&self, tier: u8, basis: Basis, files: &[&Source]) -> Result<DeviceGroup, Error> {
        let mut notes = Vec::new();
        let baseline =
            files.is_empty().then(|| self.export_side(0, &[], &mut Vec::new())).transpose()?;
        let made_up = baseline.as_ref().map(|all| Source::new("the baseline", &all.text));
        let made_up = made_up.transpose()?;
        let files = Vec::from_iter(files.iter().copied().chain(&made_up));
        let start = self.export_side(0, &files, &mut Vec::new());
        let end = self.export_side(1, &files, &mut notes)?;
        let present = self.read(&files, &[])?;
        let rollback = end.rollback.unwrap_or_default();
        let mut group = DeviceGroup::new(self.dialect, tier, basis, [end.text, rollback]);
        let [change, rollback] = &group.texts;
        group.changes = device_changes(&present, &self.read(&files, &[change])?)?;
        let left = device_changes(&present, &self.read(&files, &[change, rollback])?)?;
        notes.extend(left.iter().map(|SettingChange { key, before, after }| {
            format!("the rollback leaves {key} at {after}, and not at {before}")
        }));
        // What the device lacked before the change is no fault of the change.
        let lacked = start.as_ref().map_or(&[][..], |start| &start.missed);
        group.missed = end.missed.into_iter().filter(|note| !lacked.contains(note)).collect();
        if let Ok(start) = &start {
            group.drift = device_changes(&present, &self.read(&files, &[&start.text])?)?;
        }
        group.notes = notes.into_iter().filter(|note| !group.missed.contains(note)).collect();
        group.baseline = baseline.map(|all| all.text);
        Ok(group)
    }

    fn request<'a>(&'a self, side: usize, from: &'a [&'a Source]) -> ExportRequest<'a> {
        let is_sonic = self.dialect == Dialect::Sonic;
        ExportRequest {
            dialect: self.dialect,
            document: self.request.documents[side],
            stated: self.request.stated,
            asked: Vec::new(),
            notes: Vec::new(),
            node: None,
            from,
            ports: None,
            rate: None,
            fill_base: None,
            persistent: false,
            exact: is_sonic && self.request.exact,
            fragment: is_sonic && self.request.fragment,
        }
    }

    /// Exports the scenario before the change (`side` 0) or after it (1).
    fn export_side(
        &self,
        side: usize,
        from: &[&Source],
        notes: &mut Vec<String>,
    ) -> Result<SwitchExport, Error> {
        export_switch(&self.request(side, from), self.request.fabrics[side], self.node, notes)
    }

    /// The switch once it has been given `texts`.
    fn read(&self, files: &[&Source], texts: &[&String]) -> Result<ImportedDevice, Error> {
        let texts = texts.iter().filter(|text| !text.is_empty());
        let added = texts.map(|text| Source::new("the export", text));
        let added = added.collect::<Result<Vec<_>, _>>()?;
        let hardware = hardware(&self.request(1, files), self.request.fabrics[1], self.node)?;
        let sources = Vec::from_iter(files.iter().copied().chain(&added));
        read(self.dialect, &sources, &hardware, &mut ImportAccount::default())
    }
}

/// The settings that differ on any port of a device.
fn device_changes(
    old: &ImportedDevice,
    new: &ImportedDevice,
) -> Result<IndexSet<SettingChange>, Error> {
    let mut changes = IndexSet::new();
    let mut seen = IndexSet::new();
    for (name, before) in &old.ports {
        let Some(after) = new.ports.get(name) else { continue };
        if seen.insert((&before.patch, &after.patch)) {
            changes.extend(setting_changes(&old.resolve_port(before)?, &new.resolve_port(after)?));
        }
    }
    let [old, new] = [old.resolve_routing()?, new.resolve_routing()?];
    changes.extend(setting_changes(&balancing(&old), &balancing(&new)));
    Ok(changes)
}
