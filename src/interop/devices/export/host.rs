//! Exports a host's settings as a shell script.

use serde_json::{Value, json};

use super::difference::{EffectiveSettings, Shortfalls};
use super::request::ExportRequest;
use crate::fabric::Fabric;
use crate::interop::devices::common::{ImportAccount, ImportedDevice, resolve_settings};
use crate::interop::devices::nic;
use crate::scenario::{Error, Source, decode, json, path};
use crate::topology::NodeId;

/// The script, and its rollback if the host's present settings are given.
pub(super) fn export_host(
    request: &ExportRequest,
    fabric: &Fabric,
    node: NodeId,
    notes: &mut Vec<String>,
) -> Result<(String, Option<String>), Error> {
    let mut wanted = fabric.settings_of(node);
    let profile = json!({ "profile": wanted["profile"] });
    let read = |sources: &[&Source]| {
        let device = nic::read(sources, &mut ImportAccount::default())?;
        let settings = resolve_settings("nic", &[&profile, &device.global])?;
        Ok::<_, Error>((settings, device))
    };
    let present = (!request.from.is_empty()).then(|| read(request.from)).transpose()?;
    let traffic = wanted_traffic(request, present.as_ref().map(|(_, device)| device), notes);
    if let Some((settings, _)) = present.as_ref().filter(|_| !request.asked.is_empty()) {
        keep_unstated(
            request,
            &resolve_settings("nic", &[&profile])?,
            settings,
            &mut wanted,
            notes,
        );
    }
    let new = decode(&wanted)?;
    let old = match present {
        Some((settings, device)) => Some((decode(&settings)?, device)),
        None => None,
    };
    let commands =
        nic::commands(old.as_ref().map(|(old, device)| (old, &device.traffic)), (&new, &traffic));
    let text = script(&commands);
    notes.extend(nic::caveats(request.from, &text)?);
    let exported = Source::new("the export", &text)?;
    let (reached, _) = read(&Vec::from_iter(
        request.from.iter().copied().chain((!text.is_empty()).then_some(&exported)),
    ))?;
    let mut shortfalls = Shortfalls::default();
    shortfalls.add("", &EffectiveSettings::new(&wanted), &EffectiveSettings::new(&reached));
    notes.extend(shortfalls.notes(request.dialect, 0));
    let script = if request.persistent { nic::persistent_script } else { script };
    let text = script(&commands);
    let Some((old, device)) = old else { return Ok((text, None)) };
    let mut rollback = nic::commands(Some((&new, &traffic)), (&old, &device.traffic));
    for command in rollback.iter_mut().filter(|command| !nic::is_reported(command, &device.global))
    {
        *command = format!("# The files do not have the old value. With the default: {command}");
        notes.push("the files do not show all that the change replaces, so a part of the rollback is only comments; read those values before you apply it".into());
    }
    Ok((text, Some(script(&rollback))))
}

/// Puts the host's `present` value in `wanted` wherever the scenario only has one of `defaults`.
fn keep_unstated(
    request: &ExportRequest,
    defaults: &Value,
    present: &Value,
    wanted: &mut Value,
    notes: &mut Vec<String>,
) {
    let overrides = request.stated["overrides"].as_array().into_iter().flatten();
    let sections = Vec::from_iter(overrides.chain([request.stated]).map(|each| &each["nic"]));
    let [of_scenario, of_host] = [&*wanted, present].map(EffectiveSettings::new);
    for [key, default, own] in of_scenario.differences(&of_host) {
        let is_stated = path::get(wanted, key) != path::get(defaults, key)
            || sections.iter().any(|section| path::get(section, key).is_some());
        let slot = wanted.pointer_mut(&format!("/{}", key.replace('.', "/")));
        if let Some((slot, value)) = slot.zip(path::get(present, key)).filter(|_| !is_stated) {
            *slot = value.clone();
            notes.push(format!("the host keeps its {key} of {own}, while the scenario runs with the default, {default}; --set nic.{key} changes the host's"));
        }
    }
}

/// The keys that NCCL's variables set, from the first job, or else from the first workload.
fn wanted_traffic(
    request: &ExportRequest,
    present: Option<&ImportedDevice>,
    notes: &mut Vec<String>,
) -> Value {
    let workloads = &request.document.workloads;
    let index = workloads.iter().position(|each| each.is_job()).unwrap_or(0);
    let workload = json(&workloads[index]);
    let name = &workloads[index].common().name;
    let keys = ["dscp", "clear_to_send_dscp", "queue_pairs", "pcp"];
    let Some(present) = present else {
        return keys.iter().map(|&key| (key, workload[key].clone())).collect();
    };
    let is_set = |key: &str| request.asked.iter().any(|each| each.rsplit('.').next() == Some(key));
    let mut traffic = present.traffic.clone();
    for (key, own) in traffic.as_object_mut().into_iter().flatten() {
        let wanted = &workload[key];
        // The variables hold for every job on the host, so one workload's are not written unasked.
        let is_stated = !request.stated["workloads"][index][key].is_null();
        let is_asked = is_set(key) || request.asked.is_empty() && is_stated;
        let kept = format!("the host keeps its {key} of {own}, while `{name}` runs with {wanted}");
        match keys.contains(&key.as_str()) {
            _ if wanted.is_null() || wanted == own => {}
            true if is_asked => *own = wanted.clone(),
            true => notes.push(format!("{kept}; --set {name}.{key}={wanted} changes the host's")),
            false => notes.push(format!("{kept}; that key is not exported")),
        }
    }
    for key in keys.into_iter().filter(|key| present.traffic[key].is_null()) {
        if is_set(key) {
            traffic[key] = workload[key].clone();
            notes.push(format!(
                "the files do not show the host's {key}, so the rollback does not restore it"
            ));
        } else if key == "dscp" {
            notes.push(format!(
                "the files do not show how the host marks its traffic; `{name}` needs NCCL_IB_TC={}",
                4 * workloads[index].common().dscp + 2
            ));
        }
    }
    traffic
}

pub(super) fn script(commands: &[String]) -> String {
    if commands.is_empty() {
        return String::new();
    }
    format!(
        "# Run this as root with IF set to the NIC's interface. The sysfs files are those of NVIDIA's own driver.\n{}\n",
        commands.join("\n")
    )
}
