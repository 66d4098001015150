//! Edits a `config_db.json`.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::buffers::{Buffers, POOLS, PROFILES};
use super::database::{Database, bare};
use super::read::{BINDINGS, by_port, classes};
use crate::interop::devices::common::words::{format_ranges, number_list};
use crate::interop::devices::common::{Change, Hardware, ImportAccount, first_unused_name};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::switch::Queue;
use crate::scenario::values::Alpha;

pub(crate) fn skeleton(ports: &[String]) -> String {
    let same = json!({ "ROCELAB": Value::from_iter((0..8).map(|each: u8| (each.to_string(), each.to_string()))) });
    let each = |fields: Value| Value::from_iter(ports.iter().map(|port| (port, fields.clone())));
    let bound = json!({ "tc_to_queue_map": "ROCELAB", "tc_to_pg_map": "ROCELAB", "pfc_to_queue_map": "ROCELAB" });
    json!({ "PORT": each(json!({ "mtu": "9100" })), "TC_TO_QUEUE_MAP": same, "TC_TO_PRIORITY_GROUP_MAP": same, "MAP_PFC_PRIORITY_TO_QUEUE": same, BINDINGS: each(bound) }).to_string()
}

/// The table that refers, its field, and the table that is referred to.
type Link = [&'static str; 3];
/// A port, with the number of a queue or a group.
type Slot = (String, Option<u8>);

const WRED: Link = ["QUEUE", "wred_profile", "WRED_PROFILE"];
const SCHEDULER: Link = ["QUEUE", "scheduler", "SCHEDULER"];
const GROUP: Link = ["BUFFER_PG", "profile", PROFILES];
const EGRESS: Link = ["BUFFER_QUEUE", "profile", PROFILES];
const DSCP: Link = [BINDINGS, "dscp_to_tc_map", "DSCP_TO_TC_MAP"];
const PCP: Link = [BINDINGS, "dot1p_to_tc_map", "DOT1P_TO_TC_MAP"];
const GROUPS: Link = [BINDINGS, "tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP"];

/// The slots that want the same fields changed in the same object. A null takes a field away, or all of them the reference.
#[derive(Default)]
struct Wishes(IndexMap<(Link, Option<String>, Value), Vec<Slot>>);

pub(crate) fn write(
    database: &mut Database,
    changes: &[Change],
    hardware: &Hardware,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let mut wishes = Wishes::default();
    let mut fields = Vec::new();
    let buffers = Buffers::new(database, hardware)?;
    let bindings = by_port(database, BINDINGS);
    let queues = database.slots("QUEUE")?;
    for (change, port) in changes
        .iter()
        .flat_map(|change| change.ports.iter().map(move |port| (change, port.as_str())))
    {
        let old = &change.old;
        let new = &change.new;
        let binding = bindings.get(port).copied().unwrap_or_default();
        let mut wish = |link: Link, number: Option<u8>, wanted: Value| {
            let slots = [
                ("QUEUE", &queues),
                ("BUFFER_PG", &buffers.groups),
                ("BUFFER_QUEUE", &buffers.queues),
            ]
            .into_iter()
            .find(|(table, _)| *table == link[0]);
            let key = slots
                .zip(number)
                .map_or(Some(binding), |((_, slots), number)| slots.get(&(port, number)).copied());
            let name = key
                .and_then(|key| database.get(link[0], key, link[1]))
                .or(database.get(link[0], "global", link[1]))
                .map(bare);
            wishes
                .0
                .entry((link, name.filter(|name| *name != "NULL").map(String::from), wanted))
                .or_default()
                .push((port.into(), number));
        };
        let [queue_of, group_of] = classes(database, binding)?;
        let class = |priority: usize| {
            Some(change.queue_of[priority])
                .and_then(|queue| {
                    [usize::from(queue)]
                        .into_iter()
                        .chain(0..8)
                        .find(|&class| queue_of[class] == queue)
                })
                .unwrap_or(priority)
        };
        for (link, trust, moves, all) in [
            (DSCP, Trust::Dscp, change.dscp_moves(), change.dscp_priorities()),
            (PCP, Trust::Pcp, change.pcp_moves(), change.pcp_priorities()),
        ] {
            let entries = |markings: Vec<usize>| {
                markings
                    .into_iter()
                    .map(|marking| (marking.to_string(), class(all[marking]).to_string()))
                    .collect()
            };
            match (old.trust == trust, new.trust == trust) {
                (true, true) if !moves.is_empty() => wish(
                    link,
                    None,
                    entries(moves.into_iter().flat_map(|(_, markings)| markings).collect()),
                ),
                (false, true) => wish(link, None, entries((0..all.len()).collect())),
                (true, false) => wish(link, None, Value::Null),
                _ => {}
            }
        }
        let mut set = |table: &'static str, field: &'static str, value: Option<String>| {
            fields.push((table, port.to_owned(), field, value))
        };
        if old.mtu != new.mtu {
            set("PORT", "mtu", Some(new.mtu.to_string()));
        }
        if old.watchdog != new.watchdog {
            let [detection, restoration] = [new.watchdog.detection, new.watchdog.restoration]
                .map(|time| (time.0.as_us() / 1000.0).round().clamp(100.0, 60_000.0).to_string());
            for (field, value) in [
                ("action", new.watchdog.action.to_string()),
                ("detection_time", detection),
                ("restoration_time", restoration),
            ] {
                set("PFC_WD", field, new.watchdog.enabled.0.then_some(value));
            }
        }
        if change.queues().any(|(_, _, old, new)| old.pfc.enabled != new.pfc.enabled) {
            let lossless =
                Vec::from_iter((0..8).filter(|&priority| new.queues[priority].pfc.enabled.0));
            set(
                BINDINGS,
                "pfc_enable",
                Some(Vec::from_iter(lossless.iter().map(usize::to_string)).join(","))
                    .filter(|list| !list.is_empty()),
            );
            let strays = Map::from_iter(
                lossless
                    .iter()
                    .filter(|&&priority| usize::from(group_of[class(priority)]) != priority)
                    .map(|&priority| (class(priority).to_string(), priority.to_string().into())),
            );
            (!strays.is_empty()).then(|| wish(GROUPS, None, strays.into()));
        }
        for (priority, queue, old, new) in change.queues() {
            if (&old.ecn, &old.wred) != (&new.ecn, &new.wred) {
                let has_profile = queues
                    .get(&(port, queue))
                    .and_then(|key| database.get(WRED[0], key, WRED[1]))
                    .is_some();
                let old = if has_profile { wred(change, old) } else { Value::Null };
                wish(WRED, Some(queue), differing(old, wred(change, new)));
            }
            if (old.strict, old.weight) != (new.strict, new.weight) {
                wish(
                    SCHEDULER,
                    Some(queue),
                    json!({ "type": if new.strict.0 { "STRICT" } else { "DWRR" }, "weight": new.weight.0.min(100).to_string() }),
                );
            }
            if old.egress != new.egress {
                let alpha = new.egress.alpha.0.unwrap_or(if new.pfc.enabled.0 {
                    Alpha::UNLIMITED
                } else {
                    Alpha(0.125)
                });
                let mut profile =
                    threshold(alpha, new.egress.limit.map(|limit| change.bytes(limit)));
                (profile["size"], profile["pool"]) = (
                    change.bytes(new.egress.reserved).to_string().into(),
                    if new.pfc.enabled.0 { "egress_lossless_pool" } else { "egress_lossy_pool" }
                        .into(),
                );
                wish(EGRESS, Some(queue), profile);
            }
            if new.pfc.enabled.0
                && (&old.pfc, old.ingress.reserved) != (&new.pfc, new.ingress.reserved)
            {
                let mut profile =
                    threshold(new.pfc.alpha, new.pfc.xoff.map(|xoff| change.bytes(xoff)));
                let headroom = change.headroom(priority);
                profile["pool"] = buffers.pool.unwrap_or("ingress_lossless_pool").into();
                let sizes = |own: &Queue| {
                    (own.pfc.headroom, own.pfc.xon, own.pfc.xon_offset, own.ingress.reserved)
                };
                let is_derived = buffers.is_dynamic
                    && buffers
                        .lossless_profile(port, priority as u8, &mut ImportAccount::default())?
                        .is_some()
                    && sizes(old) == sizes(new);
                let size = change.bytes(new.ingress.reserved)
                    + if buffers.has_headroom_pool() || change.new.buffer.headroom_pool.is_some() {
                        0
                    } else {
                        headroom
                    };
                for (field, bytes) in [
                    ("size", size),
                    ("xoff", headroom),
                    ("xon", change.bytes(new.pfc.xon)),
                    ("xon_offset", change.bytes(new.pfc.xon_offset)),
                ]
                .into_iter()
                .filter(|_| !is_derived)
                {
                    profile[field] = bytes.to_string().into();
                }
                if is_derived {
                    profile["headroom_type"] = "dynamic".into();
                }
                wish(GROUP, Some(priority as u8), profile);
            }
        }
    }
    let pool = buffers.pool.unwrap_or("ingress_lossless_pool").to_owned();
    if let Some(change) = changes.last().filter(|change| {
        (change.old.buffer.shared_pool, change.old.buffer.headroom_pool)
            != (change.new.buffer.shared_pool, change.new.buffer.headroom_pool)
    }) {
        let [shared, headroom] = [change.new.buffer.shared_pool, change.new.buffer.headroom_pool]
            .map(|space| space.map(|space| change.bytes(space)));
        let size =
            shared.map(|shared| shared + headroom.filter(|_| !buffers.is_spectrum).unwrap_or(0));
        let values = [
            ("type", Some("ingress".into())),
            ("mode", Some("dynamic".into())),
            ("size", size.map(|bytes| bytes.to_string())),
            ("xoff", headroom.map(|bytes| bytes.to_string())),
        ];
        fields.extend(values.map(|(field, value)| (POOLS, pool.clone(), field, value)));
    }
    for (table, port, field, value) in fields {
        put(&mut database.tables, table, &(port, None), field, value);
    }
    wishes.grant(&mut database.tables, notes);
    Ok(())
}

fn threshold(alpha: Alpha, limit: Option<u64>) -> Value {
    json!({ "dynamic_th": limit.is_none().then(|| alpha.nearest_exponent(-8, 7).to_string()), "static_th": limit.map(|bytes| bytes.to_string()) })
}

fn wred(change: &Change, own: &Queue) -> Value {
    let (mode, ends, pmax) = match (own.ecn.enabled.0, own.wred.enabled.0) {
        (true, _) => ("ecn_all", [own.ecn.kmin, own.ecn.kmax], own.ecn.pmax),
        (_, true) => ("ecn_none", [own.wred.kmin, own.wred.kmax], own.wred.pmax),
        _ => return Value::Null,
    };
    let [kmin, kmax] = ends.map(|end| change.bytes(end).to_string());
    json!({ "ecn": mode, "wred_green_enable": "true", "green_min_threshold": kmin, "green_max_threshold": kmax, "green_drop_probability": pmax.whole_percent().to_string() })
}

fn differing(old: Value, mut new: Value) -> Value {
    new.as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|field, value| old[field] != *value));
    new
}

/// The slots that a key such as `Ethernet0,Ethernet4|3-4` stands for.
fn slots_of(key: &str, is_numbered: bool) -> Vec<Slot> {
    let mut parts = key.rsplit('|');
    let numbers = if is_numbered {
        number_list(&[parts.next().unwrap_or_default()], 32)
            .unwrap_or_default()
            .into_iter()
            .map(Some)
            .collect()
    } else {
        vec![None]
    };
    parts
        .next()
        .into_iter()
        .flat_map(|ports| ports.split(','))
        .flat_map(|port| numbers.iter().map(move |&number| (port.to_owned(), number)))
        .collect()
}

/// Sets a field for one slot, which first gets a key of its own if it shares one.
fn put(tables: &mut Value, table: &str, slot: &Slot, field: &str, value: Option<String>) {
    let name =
        |(port, number): &Slot| number.map_or(port.clone(), |number| format!("{port}|{number}"));
    let mut entries = tables[table]
        .as_object()
        .cloned()
        .filter(|_| tables[table].get(name(slot)).is_none())
        .unwrap_or_default();
    let shared = entries
        .keys()
        .find(|key| key.contains(&slot.0) && slots_of(key, slot.1.is_some()).contains(slot))
        .cloned();
    let mut own = name(slot);
    if let Some((key, fields)) = shared.and_then(|key| entries.shift_remove_entry(&key)) {
        // A chassis puts the card and the chip in front.
        let front = key
            .rmatch_indices('|')
            .nth(usize::from(slot.1.is_some()))
            .map_or("", |(place, _)| &key[..=place]);
        let others = Vec::from_iter(
            slots_of(&key, slot.1.is_some()).into_iter().filter(|other| other != slot),
        );
        for port in others.chunk_by(|a, b| a.0 == b.0) {
            let numbers =
                format_ranges(port.iter().filter_map(|(_, number)| number.map(usize::from)));
            entries.extend(numbers.split(',').map(|part| {
                (
                    format!("{front}{}{}{part}", port[0].0, if part.is_empty() { "" } else { "|" }),
                    fields.clone(),
                )
            }));
        }
        own = format!("{front}{own}");
        entries.insert(own.clone(), fields);
        tables[table] = entries.into();
    }
    tables[table][&own][field] = json!(value);
    // Redis cannot hold an empty entry.
    tables[table][&own]
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    tables[table]
        .as_object_mut()
        .into_iter()
        .filter(|_| value.is_none())
        .for_each(|entries| entries.retain(|_, fields| *fields != json!({})));
    tables.as_object_mut().into_iter().for_each(|all| {
        all.retain(|_, entries| entries.as_object().is_none_or(|entries| !entries.is_empty()))
    });
}

impl Wishes {
    /// An object is changed where it is if all who use it want that, and is otherwise copied.
    fn grant(self, tables: &mut Value, notes: &mut Vec<String>) {
        for (([table, field, objects], name, wanted), slots) in self.0 {
            let references = || {
                tables[table]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter_map(|(key, fields)| Some((key, fields[field].as_str()?)))
            };
            let users = references()
                .filter(|(key, reference)| {
                    Some(bare(reference)) == name.as_deref() && *key != "global"
                })
                .map(|(key, _)| slots_of(key, slots[0].1.is_some()).len())
                .sum::<usize>();
            let has_brackets = tables.to_string().contains("\"[");
            let mut object = name
                .as_ref()
                .and_then(|name| tables[objects][name].as_object())
                .cloned()
                .unwrap_or_default();
            for (key, value) in wanted
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| *key != "pool" || name.is_none())
            {
                let value = if key == "pool" && has_brackets {
                    format!("[{POOLS}|{}]", value.as_str().unwrap_or_default()).into()
                } else {
                    value.clone()
                };
                object.insert(key.clone(), value);
            }
            object.retain(|_, value| !value.is_null());
            if let Some(name) = name.as_ref().filter(|_| {
                !wanted.is_null()
                    && (users == slots.len()
                        || tables[objects][name.as_deref().unwrap_or_default()].as_object()
                            == Some(&object))
            }) {
                tables[objects][name] = object.into();
                continue;
            }
            let stem = format!(
                "{}{}",
                name.as_deref().unwrap_or("ROCELAB"),
                slots[0].1.map_or(String::new(), |number| format!(
                    "_{}{number}",
                    if table == "BUFFER_PG" { "PG" } else { "Q" }
                ))
            );
            let fresh = first_unused_name(&stem, &|name| !tables[objects][name].is_null());
            if !wanted.is_null() {
                notes.extend(name.map(|name| format!("{objects} {name} has other users that do not change, so it is copied as {fresh}; if they change alike, it is edited where it is")));
                tables[objects][&fresh] = object.into();
            }
            let reference = (!wanted.is_null())
                .then(|| if has_brackets { format!("[{objects}|{fresh}]") } else { fresh });
            slots.iter().for_each(|slot| put(tables, table, slot, field, reference.clone()));
        }
    }
}
