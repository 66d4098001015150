//! Exports the scenario's load balancing.

use serde_json::Value;

use super::difference::{EffectiveSettings, Shortfalls};
use super::request::ExportRequest;
use crate::interop::devices::common::{Hardware, ImportAccount, ImportedDevice, RoutingChange};
use crate::interop::devices::dispatch::SwitchConfig;
use crate::scenario::routing::{Balancing, Routing};
use crate::scenario::{Error, json};

/// Edits `config`, of which `device` was read, to balance as the scenario does. Returns those
/// of its notes that name a setting which the switch will not have.
pub(super) fn export_routing(
    request: &ExportRequest,
    config: &mut SwitchConfig,
    device: &ImportedDevice,
    uplinks: Vec<String>,
    hardware: &Hardware,
    notes: &mut Vec<String>,
) -> Result<Vec<String>, Error> {
    let wanted = request.document.routing;
    let present = device.resolve_routing()?;
    if wanted.vxlan.0 && request.from.is_empty() {
        notes.push("the scenario has routing.vxlan, and no tunnel is exported".into());
    }
    if !wanted.hash_queue_pair.0 {
        notes.push("the scenario turns routing.hash_queue_pair off, and the device's hash is left as it is".into());
    }
    if balancing(&wanted) == balancing(&present) {
        return Ok(Vec::new());
    }
    if request.stated["routing"].is_null() && wanted == Routing::default() {
        notes.push(format!(
            "the device keeps its {} load balancing, while the scenario has no `routing` and so runs with ECMP; import the device again, or give routing.balancing",
            present.balancing
        ));
        return Ok(Vec::new());
    }
    config.write_routing(&RoutingChange { ports: uplinks, old: present, new: wanted }, notes);
    let reached = config.read(hardware, &mut ImportAccount::default())?.resolve_routing()?;
    let [wanted, reached] = [wanted, reached].map(|each| EffectiveSettings::new(&balancing(&each)));
    let mut shortfalls = Shortfalls::default();
    shortfalls.add("", &wanted, &reached);
    let missed = Vec::from_iter(shortfalls.notes(request.dialect, 0));
    notes.extend(missed.clone());
    Ok(missed)
}

/// The keys of `routing` that a switch's configuration sets, and that have an effect.
pub(super) fn balancing(routing: &Routing) -> Value {
    let mut keys = serde_json::json!({ "routing": { "balancing": routing.balancing } });
    if routing.balancing == Balancing::Flowlet {
        keys["routing"]["flowlet_gap"] = json(&routing.flowlet_gap);
    }
    keys
}
