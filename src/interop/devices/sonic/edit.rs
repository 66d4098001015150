//! Applies edits to SONiC's tables, splitting the keys and copying the objects that ports share.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::buffers::{POOLS, PROFILES};
use super::syntax::referenced_name;
use super::updater::is_replaceable;
use crate::interop::devices::common::first_unused_name;
use crate::interop::devices::common::words::{format_ranges, number_list};

/// A kind of reference: the table that refers, its field, and the table of objects referred to.
pub(super) type TableReference = [&'static str; 3];
/// A port, with the number of a queue or a priority group if the table has those.
pub(super) type Slot = (String, Option<u8>);

/// An edit to an object that entries refer to, such as a WRED profile.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ObjectEdit {
    pub reference: TableReference,
    /// The object that is referred to before the edit.
    pub name: Option<String>,
    /// The new fields. A null field is removed, and null in place of them all removes the
    /// reference.
    pub fields: Value,
}

/// The edits that are planned, and not yet applied.
#[derive(Default)]
pub(super) struct Edits {
    /// Fields to set or remove, each with its table and its entry's key.
    fields: Vec<(&'static str, String, &'static str, Option<String>)>,
    /// Each edit to an object, with the slots that need it.
    objects: IndexMap<ObjectEdit, Vec<Slot>>,
}

impl Edits {
    pub fn set(
        &mut self,
        table: &'static str,
        key: &str,
        field: &'static str,
        value: Option<String>,
    ) {
        self.fields.push((table, key.into(), field, value));
    }

    pub fn edit_object(&mut self, edit: ObjectEdit, slot: Slot) {
        self.objects.entry(edit).or_default().push(slot);
    }

    /// `original` has the tables that the switch has now.
    pub fn apply(self, original: &Value, tables: &mut Value, notes: &mut Vec<String>) {
        for (table, key, field, value) in self.fields {
            set_field(tables, table, &(key, None), field, value);
        }
        for (edit, slots) in self.objects {
            edit.apply(&slots, original, tables, notes);
        }
    }
}

impl ObjectEdit {
    /// Changes the object in place if `slots` are all its users and a release accepts that, and
    /// otherwise gives them a copy.
    fn apply(&self, slots: &[Slot], original: &Value, tables: &mut Value, notes: &mut Vec<String>) {
        let [table, field, objects] = self.reference;
        if self.fields.is_null() {
            slots.iter().for_each(|slot| set_field(tables, table, slot, field, None));
            return;
        }
        // Older releases of SONiC write references as `[TABLE|NAME]`.
        let has_brackets = tables.to_string().contains("\"[");
        let object = self.edited_object(tables, has_brackets);
        let mut reason = None;
        if let Some(name) = &self.name {
            let present = &tables[objects][name];
            let fixed =
                fixed_field(&original[objects][name], &object).filter(|_| objects == PROFILES);
            reason = match fixed {
                _ if present.as_object() == Some(&object) => return,
                Some(field) => Some(format!("no release can change its {field} in place")),
                None if self.count_users(tables, slots[0].1.is_some()) > slots.len() => {
                    Some("it also serves ports or queues that are not to change alike; give those the same settings, and it is edited in place".into())
                }
                None => {
                    tables[objects][name] = object.into();
                    return;
                }
            };
        }
        let kind = if table == "BUFFER_PG" { "PG" } else { "Q" };
        let suffix = slots[0].1.map_or(String::new(), |number| format!("_{kind}{number}"));
        // All but a buffer profile have names of at most 32 characters.
        let length = if objects == PROFILES { usize::MAX } else { 24 };
        let stem =
            String::from_iter(self.name.as_deref().unwrap_or("ROCELAB").chars().take(length));
        let copy = first_unused_name(&(stem + &suffix), &|name| !tables[objects][name].is_null());
        if let Some((name, reason)) = self.name.as_ref().zip(reason) {
            notes.push(format!("{objects} {name} is copied as {copy}, since {reason}"));
        }
        tables[objects][&copy] = object.into();
        let reference = if has_brackets { format!("[{objects}|{copy}]") } else { copy };
        for slot in slots {
            set_field(tables, table, slot, field, Some(reference.clone()));
        }
    }

    /// The number of slots that refer to the object.
    fn count_users(&self, tables: &Value, is_numbered: bool) -> usize {
        let [table, field, _] = self.reference;
        let entries = tables[table].as_object().into_iter().flatten();
        entries
            .filter_map(|(key, fields)| Some((key, referenced_name(fields[field].as_str()?))))
            .filter(|&(key, name)| Some(name) == self.name.as_deref() && key != "global")
            .map(|(key, _)| slots_of(key, is_numbered).len())
            .sum()
    }

    /// The object's fields after the edit. An object that exists keeps its pool.
    fn edited_object(&self, tables: &Value, has_brackets: bool) -> Map<String, Value> {
        let [.., objects] = self.reference;
        let present = self.name.as_ref().and_then(|name| tables[objects][name].as_object());
        let mut object = present.cloned().unwrap_or_default();
        for (key, value) in self.fields.as_object().into_iter().flatten() {
            let value = match key.as_str() {
                "pool" if self.name.is_some() => continue,
                "pool" if has_brackets => {
                    format!("[{POOLS}|{}]", value.as_str().unwrap_or_default()).into()
                }
                _ => value.clone(),
            };
            object.insert(key.clone(), value);
        }
        object.retain(|_, value| !value.is_null());
        object
    }
}

/// A field that the updater would refuse to change in place, to take a buffer profile from `old`,
/// if the switch has it, to `new`.
fn fixed_field(old: &Value, new: &Map<String, Value>) -> Option<String> {
    let old = old.as_object()?;
    let is_fixed = |field: &&String| match (old.get(*field), new.get(*field)) {
        (Some(before), Some(after)) => before != after && !is_replaceable(field),
        _ => true,
    };
    new.keys().chain(old.keys()).find(is_fixed).cloned()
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
fn set_field(tables: &mut Value, table: &str, slot: &Slot, field: &str, value: Option<String>) {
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
    let mut own_key = name(slot);
    if let Some((key, fields)) = shared.and_then(|key| entries.shift_remove_entry(&key)) {
        // A chassis puts the card and the chip in front of the port.
        let chassis_prefix = key
            .rmatch_indices('|')
            .nth(usize::from(slot.1.is_some()))
            .map_or("", |(index, _)| &key[..=index]);
        let others = Vec::from_iter(
            slots_of(&key, slot.1.is_some()).into_iter().filter(|other| other != slot),
        );
        for port in others.chunk_by(|a, b| a.0 == b.0) {
            let numbers =
                format_ranges(port.iter().filter_map(|(_, number)| number.map(usize::from)));
            entries.extend(numbers.split(',').map(|part| {
                (
                    format!(
                        "{chassis_prefix}{}{}{part}",
                        port[0].0,
                        if part.is_empty() { "" } else { "|" }
                    ),
                    fields.clone(),
                )
            }));
        }
        own_key = format!("{chassis_prefix}{own_key}");
        entries.insert(own_key.clone(), fields);
        tables[table] = entries.into();
    }
    tables[table][&own_key][field] = json!(value);
    // Redis cannot hold an empty entry.
    if let Some(fields) = tables[table][&own_key].as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    if let Some(entries) = tables[table].as_object_mut().filter(|_| value.is_none()) {
        entries.retain(|_, fields| *fields != json!({}));
    }
    if let Some(tables) = tables.as_object_mut() {
        tables.retain(|_, entries| entries.as_object().is_none_or(|entries| !entries.is_empty()));
    }
}
