//! Load balancing: the fields of ECMP's hash, and adaptive routing and switching (ARS).

use serde_json::{Value, json};

use super::database::Database;
use crate::interop::devices::common::{ImportAccount, RoutingChange};
use crate::scenario::Error;
use crate::scenario::routing::Balancing;

const OBJECTS: &str = "ARS_OBJECT";
const DEFAULT_IDLE_US: u16 = 256;

/// The keys of `routing`, or null if the configuration says nothing of them.
pub(super) fn read(database: &Database, account: &mut ImportAccount) -> Result<Value, Error> {
    let mut routing = Value::Null;
    if let Some(fields) = database.get("SWITCH_HASH", "GLOBAL", "ecmp_hash") {
        // Queue pairs between two NICs differ in their UDP source port alone.
        let has_port =
            fields.split(',').any(|field| field.trim().eq_ignore_ascii_case("L4_SRC_PORT"));
        routing["hash_queue_pair"] = has_port.into();
    }
    let Some(name) = ars_object(database) else { return Ok(routing) };
    let mode = database.parse([OBJECTS, name, "assign_mode"], |mode| match mode {
        "per_flowlet_quality" => Ok(Balancing::Flowlet),
        "per_packet_quality" | "per_packet" => Ok(Balancing::Adaptive),
        _ => Err(format!(
            "`{mode}` is not a mode of ARS; give per_flowlet_quality or per_packet_quality"
        )),
    })?;
    let balancing = mode.unwrap_or(Balancing::Flowlet);
    routing["balancing"] = json!(balancing);
    if balancing == Balancing::Flowlet {
        let idle = database.number([OBJECTS, name, "flowlet_idle_time"])?;
        routing["flowlet_gap"] = format!("{}us", idle.unwrap_or(DEFAULT_IDLE_US)).into();
    }
    account.assume(format!("that {OBJECTS} {name} balances all routes"));
    Ok(routing)
}

/// The ARS object that the profile makes the default, or else the one that an entry names, or else
/// the only one. Without a profile, ARS is off.
fn ars_object(database: &Database) -> Option<&str> {
    let named = |table, field| {
        database.table(table).filter_map(|(key, _)| database.get(table, key, field)).min()
    };
    let names = Vec::from_iter(database.table(OBJECTS).map(|(name, _)| name.as_str()));
    database.table("ARS_PROFILE").next()?;
    named("ARS_PROFILE", "default_ars_object")
        .or_else(|| named("ARS_INTERFACES", "ars_obj_name"))
        .or_else(|| named("ARS_NEXTHOPS", "ars_obj_name"))
        .or(names.first().copied().filter(|_| names.len() == 1))
        .filter(|name| names.contains(name))
}

/// Edits the ARS object that the switch has. None is made, since only some vendors' builds have ARS.
pub(crate) fn write_routing(
    database: &mut Database,
    change: &RoutingChange,
    notes: &mut Vec<String>,
) {
    let mode = match change.new.balancing {
        Balancing::Flowlet => "per_flowlet_quality",
        Balancing::Adaptive => "per_packet_quality",
        _ => return,
    };
    let Some(name) = ars_object(database).map(String::from) else {
        notes.push(format!("only some vendors' builds of SONiC have adaptive routing; on those, set up ARS_PROFILE and an {OBJECTS} with assign_mode {mode}, and export again"));
        return;
    };
    let object = &mut database.tables[OBJECTS][name];
    object["assign_mode"] = mode.into();
    if change.new.balancing == Balancing::Flowlet {
        let idle_us = change.new.flowlet_gap.0.as_us().round().clamp(1.0, u16::MAX.into());
        object["flowlet_idle_time"] = idle_us.to_string().into();
    }
}
