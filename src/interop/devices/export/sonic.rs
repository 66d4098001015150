//! What only an export to a running SONiC switch needs, since its updater refuses many edits.

use serde_json::Value;

use super::request::ExportRequest;
use super::targets::Targets;
use crate::interop::devices::common::ImportedDevice;
use crate::interop::devices::sonic::{Database, share_changes};
use crate::scenario::qos::PriorityMap;
use crate::scenario::{Error, decode, json};

/// Widens `targets` where that lets a shared profile be edited in place.
pub(super) fn prefer_edits_in_place(
    request: &ExportRequest,
    database: &Database,
    device: &ImportedDevice,
    targets: &mut Targets,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    if request.exact || request.from.is_empty() {
        return Ok(());
    }
    let workloads = Vec::from_iter(request.document.workloads.iter().map(json));
    let code_points = |keys: &[&str]| {
        let values =
            workloads.iter().flat_map(|each| keys.iter().filter_map(|key| each[key].as_u64()));
        Vec::from_iter(values.map(|value| value as u32))
    };
    let dscps = code_points(&["dscp", "clear_to_send_dscp"]);
    let pcps = code_points(&["pcp"]);
    let has_traffic = |settings: &Value, priority: usize| {
        let reaches = |map: &str, points: &[u32], per_priority: u32| {
            let map = decode::<PriorityMap<63>>(&settings[map]).unwrap_or_default();
            points.iter().any(|&point| {
                map.get(point).map_or(point / per_priority, u32::from) == priority as u32
            })
        };
        match settings["trust"] == "dscp" {
            true => reaches("dscp_map", &dscps, 8),
            false => reaches("pcp_map", &pcps, 1) || settings["default_priority"] == priority,
        }
    };
    share_changes(database, device, targets, &has_traffic, notes)
}

/// The change and its rollback, as patches or as fragments.
pub(super) fn change_and_rollback(
    request: &ExportRequest,
    database: &Database,
    notes: &mut Vec<String>,
) -> [String; 2] {
    if request.fragment {
        return database.fragments(notes);
    }
    notes.extend(database.patch_notes());
    database.change_and_rollback()
}
