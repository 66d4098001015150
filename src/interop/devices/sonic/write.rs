//! Edits a `config_db.json`.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::buffers::{Buffers, POOLS, PROFILES};
use super::database::Database;
use super::edit::{Edits, ObjectEdit, TableReference};
use super::maps::{PORT_QOS_MAP, class_maps, keys_by_port};
use super::syntax::{curve_fields, referenced_name};
use crate::interop::devices::common::{
    ActiveCurve, ConfigChange, Hardware, ImportAccount, QueueChange,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::switch::{Queue, Watchdog};
use crate::scenario::values::Alpha;

pub(crate) fn skeleton(ports: &[String]) -> String {
    let identity = json!({ "ROCELAB": Value::from_iter((0..8).map(|each: u8| (each.to_string(), each.to_string()))) });
    let for_each_port =
        |fields: Value| Value::from_iter(ports.iter().map(|port| (port, fields.clone())));
    let bound = json!({ "tc_to_queue_map": "ROCELAB", "tc_to_pg_map": "ROCELAB", "pfc_to_queue_map": "ROCELAB" });
    json!({ "PORT": for_each_port(json!({ "mtu": "9100" })), "TC_TO_QUEUE_MAP": identity, "TC_TO_PRIORITY_GROUP_MAP": identity, "MAP_PFC_PRIORITY_TO_QUEUE": identity, PORT_QOS_MAP: for_each_port(bound) }).to_string()
}

const WRED_PROFILE: TableReference = ["QUEUE", "wred_profile", "WRED_PROFILE"];
const SCHEDULER: TableReference = ["QUEUE", "scheduler", "SCHEDULER"];
const GROUP_PROFILE: TableReference = ["BUFFER_PG", "profile", PROFILES];
const QUEUE_PROFILE: TableReference = ["BUFFER_QUEUE", "profile", PROFILES];
const DSCP_MAP: TableReference = [PORT_QOS_MAP, "dscp_to_tc_map", "DSCP_TO_TC_MAP"];
const PCP_MAP: TableReference = [PORT_QOS_MAP, "dot1p_to_tc_map", "DOT1P_TO_TC_MAP"];
const GROUP_MAP: TableReference = [PORT_QOS_MAP, "tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP"];

pub(crate) fn write(
    database: &mut Database,
    changes: &[ConfigChange],
    hardware: &Hardware,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let mut planner = Planner {
        database,
        buffers: Buffers::new(database, hardware)?,
        binding_keys: keys_by_port(database, PORT_QOS_MAP),
        queue_keys: database.keys_by_slot("QUEUE")?,
        edits: Edits::default(),
        notes,
    };
    for change in changes {
        change.ports.iter().try_for_each(|port| planner.plan_port(change, port))?;
    }
    if let Some(change) = changes.last() {
        planner.plan_pools(change);
    }
    let edits = planner.edits;
    edits.apply(&database.original, &mut database.tables, notes);
    for (name, fields) in database.table(PROFILES) {
        let pool = fields.get("pool").and_then(Value::as_str).map(referenced_name);
        if let Some(pool) = pool.filter(|pool| database.tables[POOLS][pool].is_null())
            && database.original[PROFILES][name].is_null()
        {
            notes.push(format!("the export applies only if the switch has the {POOLS} {pool}, which it refers to and does not make"));
        }
    }
    Ok(())
}

/// Plans the edits for all ports before any is made, so that ports which change alike can go on
/// sharing an object.
struct Planner<'a> {
    database: &'a Database,
    buffers: Buffers<'a>,
    binding_keys: HashMap<&'a str, &'a str>,
    queue_keys: HashMap<(&'a str, u8), &'a str>,
    edits: Edits,
    notes: &'a mut Vec<String>,
}

impl<'a> Planner<'a> {
    fn binding_key(&self, port: &str) -> &'a str {
        self.binding_keys.get(port).copied().unwrap_or_default()
    }

    fn lossless_pool(&self) -> &'a str {
        self.buffers.pool.unwrap_or("ingress_lossless_pool")
    }

    /// Plans new `fields` for the object that a port, or its queue or group `index`, refers to.
    fn edit_object(
        &mut self,
        reference: TableReference,
        port: &str,
        index: Option<u8>,
        fields: Value,
    ) {
        let [table, field, _] = reference;
        let key = match (table, index) {
            ("QUEUE", Some(index)) => self.queue_keys.get(&(port, index)).copied(),
            ("BUFFER_PG", Some(index)) => self.buffers.groups.get(&(port, index)).copied(),
            ("BUFFER_QUEUE", Some(index)) => self.buffers.queues.get(&(port, index)).copied(),
            _ => Some(self.binding_key(port)),
        };
        let name = key
            .and_then(|key| self.database.get(table, key, field))
            .or(self.database.get(table, "global", field))
            .map(referenced_name)
            .filter(|name| *name != "NULL")
            .map(String::from);
        self.edits.edit_object(ObjectEdit { reference, name, fields }, (port.into(), index));
    }

    fn plan_port(&mut self, change: &ConfigChange, port: &str) -> Result<(), Error> {
        let ConfigChange { old, new, .. } = change;
        let [queue_of, group_of] = class_maps(self.database, self.binding_key(port))?;
        // For each priority, a traffic class that leads to its queue.
        let class_of: [usize; 8] = std::array::from_fn(|priority| {
            let queue = change.queue_of[priority];
            let mut classes = [usize::from(queue)].into_iter().chain(0..8);
            classes.find(|&class| queue_of[class] == queue).unwrap_or(priority)
        });
        self.plan_classification(change, port, class_of);
        if old.mtu != new.mtu {
            self.edits.set("PORT", port, "mtu", Some(new.mtu.to_string()));
        }
        if old.watchdog != new.watchdog {
            self.plan_watchdog(&new.watchdog, port)?;
        }
        if change.toggles_pfc() {
            let lossless = change.lossless_priorities();
            let list = Vec::from_iter(lossless.iter().map(usize::to_string)).join(",");
            self.edits.set(PORT_QOS_MAP, port, "pfc_enable", (!list.is_empty()).then_some(list));
            // A lossless class must be in the priority group that has its priority's number.
            let regrouped = Map::from_iter(
                lossless
                    .into_iter()
                    .filter(|&priority| usize::from(group_of[class_of[priority]]) != priority)
                    .map(|priority| (class_of[priority].to_string(), priority.to_string().into())),
            );
            if !regrouped.is_empty() {
                self.edit_object(GROUP_MAP, port, None, regrouped.into());
            }
        }
        for queue in change.queues() {
            self.plan_egress_queue(change, port, queue);
            self.plan_lossless_group(change, port, queue)?;
        }
        Ok(())
    }

    fn plan_classification(&mut self, change: &ConfigChange, port: &str, class_of: [usize; 8]) {
        for (reference, trust, moves, priorities) in [
            (DSCP_MAP, Trust::Dscp, change.dscp_moves(), change.dscp_priorities()),
            (PCP_MAP, Trust::Pcp, change.pcp_moves(), change.pcp_priorities()),
        ] {
            let entry = |point: usize| (point.to_string(), class_of[priorities[point]].to_string());
            let fields = match (change.old.trust == trust, change.new.trust == trust) {
                (true, true) if !moves.is_empty() => {
                    moves.into_values().flatten().map(entry).collect()
                }
                (false, true) => (0..priorities.len()).map(entry).collect(),
                (true, false) => Value::Null,
                _ => continue,
            };
            self.edit_object(reference, port, None, fields);
        }
    }

    fn plan_watchdog(&mut self, watchdog: &Watchdog, port: &str) -> Result<(), Error> {
        let poll_ms = self.database.number::<u16>(["PFC_WD", "GLOBAL", "POLL_INTERVAL"])?;
        let least = f64::from(poll_ms.unwrap_or(0).clamp(100, 5000));
        let timers = [
            ("detection", watchdog.detection, 5000.0),
            ("restoration", watchdog.restoration, 60_000.0),
        ];
        let [detection, restoration] = timers.map(|(name, time, most)| {
            let wanted = (time.0.as_us() / 1000.0).round();
            let written = wanted.clamp(least, most);
            if written != wanted && watchdog.enabled.0 {
                self.notes.push(format!("the watchdog's {name} time is written as {written} ms: SONiC takes 100 to {most} ms, and nothing under PFC_WD's POLL_INTERVAL"));
            }
            written.to_string()
        });
        for (field, value) in [
            ("action", watchdog.action.to_string()),
            ("detection_time", detection),
            ("restoration_time", restoration),
        ] {
            self.edits.set("PFC_WD", port, field, watchdog.enabled.0.then_some(value));
        }
        Ok(())
    }

    /// Plans a queue's WRED profile, scheduler and buffer profile.
    fn plan_egress_queue(&mut self, change: &ConfigChange, port: &str, queue_change: QueueChange) {
        let QueueChange { queue, old, new, .. } = queue_change;
        if queue_change.changes_ecn_or_wred() {
            let [table, field, profiles] = WRED_PROFILE;
            let key = self.queue_keys.get(&(port, queue));
            let name =
                key.and_then(|key| self.database.get(table, key, field)).map(referenced_name);
            let profile = &self.database.tables[profiles][name.unwrap_or_default()];
            let [old, new] =
                [old, new].map(|queue| wred_fields(change, queue, curve_fields(profile)));
            let fields = changed_fields(if profile.is_null() { Value::Null } else { old }, new);
            self.edit_object(WRED_PROFILE, port, Some(queue), fields);
        }
        if (old.strict, old.weight) != (new.strict, new.weight) {
            let kind = if new.strict.0 { "STRICT" } else { "DWRR" };
            let fields = json!({ "type": kind, "weight": new.weight.0.min(100).to_string() });
            self.edit_object(SCHEDULER, port, Some(queue), fields);
        }
        if old.egress != new.egress {
            let (default_alpha, pool) = match new.pfc.enabled.0 {
                true => (Alpha::UNLIMITED, "egress_lossless_pool"),
                false => (Alpha(0.125), "egress_lossy_pool"),
            };
            let limit = new.egress.limit.map(|limit| change.bytes(limit));
            let mut fields = threshold_fields(new.egress.alpha.0.unwrap_or(default_alpha), limit);
            fields["size"] = change.bytes(new.egress.reserved).to_string().into();
            fields["pool"] = pool.into();
            self.edit_object(QUEUE_PROFILE, port, Some(queue), fields);
        }
    }

    /// Plans the buffer profile of a lossless priority's group.
    fn plan_lossless_group(
        &mut self,
        change: &ConfigChange,
        port: &str,
        queue: QueueChange,
    ) -> Result<(), Error> {
        let QueueChange { priority, old, new, .. } = queue;
        if !new.pfc.enabled.0
            || (&old.pfc, old.ingress.reserved) == (&new.pfc, new.ingress.reserved)
        {
            return Ok(());
        }
        let group = priority as u8;
        let sizes = |queue: &Queue| {
            (queue.pfc.headroom, queue.pfc.xon, queue.pfc.xon_offset, queue.ingress.reserved)
        };
        let is_derived = self.buffers.is_dynamic
            && !self.buffers.has_own_headroom(port, group)?
            && self.buffers.lossless_profile(port, group, &mut ImportAccount::default())?.is_some()
            && sizes(old) == sizes(new);
        let fields_of = |queue: &Queue| {
            let mut fields =
                threshold_fields(queue.pfc.alpha, queue.pfc.xoff.map(|xoff| change.bytes(xoff)));
            fields["pool"] = self.lossless_pool().into();
            if is_derived {
                fields["headroom_type"] = "dynamic".into();
                return fields;
            }
            let headroom =
                queue.pfc.headroom.0.map_or(change.headroom(priority), |space| change.bytes(space));
            let has_headroom_pool =
                self.buffers.has_headroom_pool() || change.new.buffer.headroom_pool.is_some();
            let size =
                change.bytes(queue.ingress.reserved) + if has_headroom_pool { 0 } else { headroom };
            for (field, bytes) in [
                ("size", size),
                ("xoff", headroom),
                ("xon", change.bytes(queue.pfc.xon)),
                ("xon_offset", change.bytes(queue.pfc.xon_offset)),
            ] {
                fields[field] = bytes.to_string().into();
            }
            fields
        };
        // A profile keeps the fields that do not change, even absent ones, since the updater
        // refuses to add any.
        let has_profile = old.pfc.enabled.0 && self.buffers.has_own_headroom(port, group)?;
        let mut fields = fields_of(new);
        if has_profile {
            fields = changed_fields(fields_of(old), fields);
        }
        self.edit_object(GROUP_PROFILE, port, Some(group), fields);
        Ok(())
    }

    /// Plans the sizes of the lossless ingress pool and its headroom.
    fn plan_pools(&mut self, change: &ConfigChange) {
        let [old, new] = [&change.old.buffer, &change.new.buffer]
            .map(|buffer| [buffer.shared_pool, buffer.headroom_pool]);
        if old == new {
            return;
        }
        let [shared, headroom] = new.map(|space| space.map(|space| change.bytes(space)));
        let size = shared
            .map(|shared| shared + headroom.filter(|_| !self.buffers.is_spectrum).unwrap_or(0));
        let pool = self.lossless_pool();
        let mode = self.database.get(POOLS, pool, "mode").unwrap_or("dynamic");
        for (field, value) in [
            ("type", Some("ingress".into())),
            ("mode", Some(mode.into())),
            ("size", size.map(|bytes| bytes.to_string())),
            ("xoff", headroom.map(|bytes| bytes.to_string())),
        ] {
            self.edits.set(POOLS, pool, field, value);
        }
    }
}

/// The fields of a queue's WRED profile, or null if it needs none.
fn wred_fields(change: &ConfigChange, queue: &Queue, [min, max, probability]: [&str; 3]) -> Value {
    let Some(curve) = ActiveCurve::of(queue) else { return Value::Null };
    let mode = if curve.is_ecn { "ecn_all" } else { "ecn_none" };
    let [kmin, kmax] = curve.thresholds.map(|threshold| change.bytes(threshold).to_string());
    json!({ "ecn": mode, "wred_green_enable": "true", min: kmin, max: kmax, probability: curve.pmax_percent.to_string() })
}

/// A buffer profile's threshold: static if there is a limit, and otherwise dynamic.
fn threshold_fields(alpha: Alpha, limit: Option<u64>) -> Value {
    json!({ "dynamic_th": limit.is_none().then(|| alpha.nearest_exponent(-8, 7).to_string()), "static_th": limit.map(|bytes| bytes.to_string()) })
}

/// The fields of `new` that differ from those of `old`.
fn changed_fields(old: Value, mut new: Value) -> Value {
    new.as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|field, value| old[field] != *value));
    new
}
