//! Exports a host's settings as a shell script.

use serde_json::{Value, json};

use super::difference::{EffectiveSettings, Shortfalls};
use super::request::ExportRequest;
use crate::fabric::Fabric;
use crate::interop::devices::common::{ImportAccount, ImportedDevice, resolve_settings};
use crate::interop::devices::nic;
use crate::scenario::{Document, Error, Source, decode, json};
use crate::topology::NodeId;

/// The script, and its rollback if the host's present settings are given.
pub(super) fn export_host(
    request: &ExportRequest,
    fabric: &Fabric,
    node: NodeId,
    notes: &mut Vec<String>,
) -> Result<(String, Option<String>), Error> {
    let wanted = fabric.settings_of(node);
    let read = |sources: &[&Source]| {
        let device = nic::read(sources, &mut ImportAccount::default())?;
        let settings =
            resolve_settings("nic", &[&json!({ "profile": wanted["profile"] }), &device.global])?;
        Ok::<_, Error>((settings, device))
    };
    let present = (!request.from.is_empty()).then(|| read(request.from)).transpose()?;
    let traffic =
        wanted_traffic(request.document, present.as_ref().map(|(_, device)| device), notes);
    let new = decode(&wanted)?;
    let old = match present {
        Some((settings, device)) => Some((decode(&settings)?, device)),
        None => None,
    };
    let text = script(&nic::commands(
        old.as_ref().map(|(old, device)| (old, &device.traffic)),
        (&new, &traffic),
    ));
    let exported = Source::new("the export", &text)?;
    let (reached, _) = read(&Vec::from_iter(
        request.from.iter().copied().chain((!text.is_empty()).then_some(&exported)),
    ))?;
    let mut shortfalls = Shortfalls::default();
    shortfalls.add("", &EffectiveSettings::new(&wanted), &EffectiveSettings::new(&reached));
    notes.extend(shortfalls.notes(request.dialect, 0));
    let Some((old, device)) = old else { return Ok((text, None)) };
    let mut rollback = nic::commands(Some((&new, &traffic)), (&old, &device.traffic));
    for command in rollback.iter_mut().filter(|command| !nic::is_reported(command, &device.global))
    {
        *command = format!("# The files do not have the old value. With the default: {command}");
        notes.push("the files do not show all that the change replaces, so a part of the rollback is only comments; read those values before you apply it".into());
    }
    Ok((text, Some(script(&rollback))))
}

/// The keys that NCCL's variables set, from the first job, or else from the first workload.
fn wanted_traffic(
    document: &Document,
    present: Option<&ImportedDevice>,
    notes: &mut Vec<String>,
) -> Value {
    let workloads = &document.workloads;
    let workload = workloads.iter().find(|each| each.is_job()).unwrap_or(&workloads[0]);
    let mut traffic = json!({ "dscp": workload.common().dscp, "queue_pairs": json(workload)["queue_pairs"], "pcp": json(workload)["pcp"] });
    let Some(present) = present else { return traffic };
    // A key that the host was not seen to set is left alone, since a rollback could not restore it.
    for (key, value) in traffic.as_object_mut().into_iter().flatten() {
        if present.traffic[key].is_null() && !value.take().is_null() && key == "dscp" {
            notes.push(format!(
                "the files do not show how the host marks its traffic; `{}` needs NCCL_IB_TC={}",
                workload.common().name,
                4 * workload.common().dscp + 2
            ));
        }
    }
    traffic
}

fn script(commands: &[String]) -> String {
    if commands.is_empty() {
        return String::new();
    }
    format!(
        "# Source this as root with IF set to the NIC's interface. The sysfs files are those of NVIDIA's own driver.\n{}\n",
        commands.join("\n")
    )
}
