//! Exports a change for every host of a fabric, with one set of scripts for NICs that are alike.

use std::collections::hash_map::{Entry, HashMap};

use serde_json::{Value, json};

use super::difference::{EffectiveSettings, Shortfalls, setting_changes};
use super::fleet_request::FleetRequest;
use super::group::{Basis, DeviceGroup};
use super::host::script;
use crate::interop::devices::common::{Dialect, ImportAccount, resolve_settings};
use crate::interop::devices::nic;
use crate::scenario::{Document, Error, Source, decode, json};
use crate::topology::PortId;

/// The keys of a workload that NCCL's variables set.
const NCCL_KEYS: [&str; 8] = [
    "dscp",
    "clear_to_send_dscp",
    "pcp",
    "queue_pairs",
    "split_data_on_qps",
    "pxn",
    "channels",
    "algorithm",
];

/// The index of the workload that NCCL's variables stand for: the first job, or else the first.
fn nccl_workload(document: &Document) -> usize {
    document.workloads.iter().position(|each| each.is_job()).unwrap_or(0)
}

/// Whether a host's script sets this key of a resolved scenario.
pub(crate) fn is_set_by_nccl(document: &Document, key: &str) -> bool {
    let own = key.strip_prefix(&format!("workloads.{}.", nccl_workload(document)));
    own.is_some_and(|key| NCCL_KEYS.contains(&key))
}

pub(super) fn export_hosts(request: &FleetRequest) -> Result<Vec<DeviceGroup>, Error> {
    let topology = &request.fabrics[1].topology;
    let traffic = request.documents.map(|document| {
        let workload = json(&document.workloads[nccl_workload(document)]);
        Value::from_iter(NCCL_KEYS.map(|key| (key, workload[key].clone())))
    });
    let mut groups = Vec::new();
    let mut exported = HashMap::new();
    for host in topology.hosts() {
        let mut nics = Vec::new();
        for port in 0..topology.ports(host).len() as PortId {
            let settings = request.fabrics.map(|fabric| fabric.settings_for(host, Some(port)));
            let ids = settings.map(|each| each.id);
            if let Entry::Vacant(slot) = exported.entry(ids) {
                slot.insert(export_nic(&settings.map(|each| each.json()), &traffic)?);
            }
            nics.push(ids);
        }
        let is_uniform = nics.iter().all(|ids| exported[ids].texts == exported[&nics[0]].texts);
        nics.truncate(if is_uniform { 1 } else { usize::MAX });
        for (number, ids) in nics.iter().enumerate() {
            let group = &exported[ids];
            let suffix = if is_uniform { String::new() } else { format!(":{number}") };
            if !group.texts[0].is_empty() || !group.missed.is_empty() {
                group.add_to(&mut groups, host, format!("{}{suffix}", topology.name(host)));
            }
        }
    }
    Ok(groups)
}

fn export_nic(settings: &[Value; 2], traffic: &[Value; 2]) -> Result<DeviceGroup, Error> {
    let nics = [decode(&settings[0])?, decode(&settings[1])?];
    let [old, new] = [0, 1].map(|side| (&nics[side], &traffic[side]));
    let commands = [nic::commands(Some(old), new), nic::commands(Some(new), old)];
    let texts = commands.each_ref().map(|commands| script(commands));
    let mut group = DeviceGroup::new(Dialect::Nic, 0, Basis::Scenario, texts);
    group.persistent = Some(commands.each_ref().map(|each| nic::persistent_script(each)));
    let mut applied = Value::Null;
    if !commands[0].is_empty() {
        let whole = Source::new("the export", &nic::commands(None, new).join("\n"))?;
        applied = nic::read(&[&whole], &mut ImportAccount::default())?.global;
    }
    let reached = resolve_settings("nic", &[&settings[0], &applied])?;
    let mut shortfalls = Shortfalls::default();
    shortfalls.add("", &EffectiveSettings::new(&settings[1]), &EffectiveSettings::new(&reached));
    let wanted = setting_changes(&settings[0], &settings[1]);
    shortfalls.retain(|key, _| wanted.iter().any(|change| change.key == key));
    group.missed = shortfalls.notes(Dialect::Nic, 0).collect();
    let [before, after] = traffic.each_ref().map(|keys| json!({ "nccl": keys }));
    group.changes = setting_changes(&settings[0], &reached).into_iter().collect();
    group.changes.retain(|change| wanted.iter().any(|each| each.key == change.key));
    group.changes.extend(setting_changes(&before, &after));
    if commands[0].iter().any(|command| command.starts_with("export ")) {
        group.notes.insert("NCCL reads its variables when a job starts, so put those in the jobs' environment and restart them".into());
    }
    Ok(group)
}
