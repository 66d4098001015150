//! Lays files of tables and JSON patches over each other, and keeps each field's lines.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jsonc_parser::ast;
use serde_json::{Value, json};

use super::syntax::{field_text, is_listed, is_stored, path_parts, table_entries};
use crate::interop::devices::common::{Location, error_at};
use crate::scenario::Error;

/// A table's name, an entry's key and a field's name.
pub(super) type FieldPath = [String; 3];

/// The tables whose keys name the ports that have an address, a VLAN or a port channel.
const ATTACHMENTS: [&str; 4] =
    ["INTERFACE", "VLAN_SUB_INTERFACE", "VLAN_MEMBER", "PORTCHANNEL_MEMBER"];

/// What a switch's files have said so far.
#[derive(Debug)]
pub(super) struct Loaded {
    pub tables: Value,
    /// Each line that gives or removes a field that bears on QoS, in the order of the files.
    pub locations: HashMap<FieldPath, Vec<Location>>,
    /// The words in the keys of `ATTACHMENTS`.
    pub attached: HashSet<String>,
}

impl Loaded {
    pub fn new() -> Self {
        Self { tables: json!({}), locations: HashMap::new(), attached: HashSet::new() }
    }

    /// Lays the tables or the JSON patch at `text[start..]` over what has been loaded.
    pub fn merge(&mut self, file: &Rc<str>, text: &str, start: usize) -> Result<(), Error> {
        let line_ends = Vec::from_iter(text.match_indices('\n').map(|(index, _)| index));
        let location = |offset: usize| {
            (file.clone(), 1 + line_ends.partition_point(|&end| end < start + offset))
        };
        let refuse = |offset, cause: String| {
            error_at(
                &location(offset),
                format!("{cause}; give the whole file, as the switch wrote it"),
            )
        };
        let json = &text[start..];
        let parsed = jsonc_parser::parse_to_ast(json, &Default::default(), &Default::default())
            .map_err(|error| {
                refuse(error.range().start, format!("not valid JSON: {}", error.kind()))
            })?;
        let unknown = |offset| refuse(offset, "the file is neither tables nor a JSON patch".into());
        match parsed.value {
            Some(ast::Value::Object(root)) => {
                for (table, key, fields) in root.properties.iter().flat_map(table_entries) {
                    if ATTACHMENTS.contains(&table) {
                        self.attached.extend(key.split(['|', '.']).map(String::from));
                    }
                    for field in &fields.properties {
                        let path = [table, key, field.name.as_str()];
                        self.set(path, field_text(&field.value), location(field.range.start));
                    }
                }
            }
            Some(ast::Value::Array(operations)) => {
                for operation in &operations.elements {
                    let operation = operation.as_object().ok_or_else(|| unknown(0))?;
                    self.apply(operation, &location(operation.range.start))?;
                }
            }
            _ => return Err(unknown(0)),
        }
        Ok(())
    }

    fn set(
        &mut self,
        path @ [table, key, field]: [&str; 3],
        value: Option<String>,
        location: Location,
    ) {
        if let Some(value) = value.filter(|_| is_stored(table, field)) {
            self.tables[table][key][field] = value.into();
        } else if !is_listed(table, field) {
            return;
        }
        self.locations.entry(path.map(String::from)).or_default().push(location);
    }

    /// Applies one operation of a patch, as far as it bears on QoS.
    fn apply(&mut self, operation: &ast::Object, location: &Location) -> Result<(), Error> {
        let text = |name| operation.get_string(name).map(|text| text.value.as_ref());
        let (Some(verb @ ("add" | "replace" | "remove")), Some(pointer)) =
            (text("op"), text("path"))
        else {
            let message = "this is not an `add`, `replace` or `remove` of a JSON patch; apply it, and give the configuration that results";
            return Err(error_at(location, message.into()));
        };
        let path = path_parts(pointer);
        let path = Vec::from_iter(path.iter().map(String::as_str));
        let is_ours = match path[..] {
            [table] | [table, _] => is_stored(table, ""),
            [table, _, field] => is_stored(table, field),
            _ => false,
        };
        if is_ours && verb != "add" && self.tables.pointer(pointer).is_none() {
            let message = format!(
                "the patch does not fit the files before it, which have no {pointer}; give the configuration that it was made from first"
            );
            return Err(error_at(location, message));
        }
        if let Some((last, parents)) = path.split_last().filter(|_| path.len() <= 3) {
            let parent =
                parents.iter().try_fold(&mut self.tables, |value, part| value.get_mut(part));
            // What is replaced keeps its place, as it does on the switch.
            let old = parent.and_then(Value::as_object_mut).and_then(|keys| match verb {
                "remove" => keys.shift_remove(*last),
                _ => keys
                    .get_mut(*last)
                    .filter(|old| old.is_object())
                    .map(|old| std::mem::replace(old, json!({}))),
            });
            self.locate_removed(&path, &old.unwrap_or_default(), location);
        }
        if let Some(value) = operation.get("value").filter(|_| verb != "remove") {
            self.set_under(&path, &value.value, location);
        }
        Ok(())
    }

    /// Gives `location` to each field in `old`, which stood at `path`.
    fn locate_removed(&mut self, path: &[&str], old: &Value, location: &Location) {
        match (path, old) {
            (_, Value::Object(keys)) => keys.iter().for_each(|(key, old)| {
                self.locate_removed(&[path, &[key]].concat(), old, location)
            }),
            (&[table, key, field], Value::String(_)) => {
                let path = [table, key, field].map(String::from);
                self.locations.entry(path).or_default().push(location.clone())
            }
            _ => {}
        }
    }

    /// Sets each field in `value`, which is to stand at `path`.
    fn set_under(&mut self, path: &[&str], value: &ast::Value, location: &Location) {
        match *path {
            [table, key, field] => {
                self.set([table, key, field], field_text(value), location.clone())
            }
            // An edit to one item of a list is listed as not modelled.
            [table, key, field, ..] if is_listed(table, field) => {
                let path = [table, key, &format!("{field} item")].map(String::from);
                self.locations.entry(path).or_default().push(location.clone())
            }
            [] | [_] | [_, _] => {
                for inner in value.as_object().into_iter().flat_map(|object| &object.properties) {
                    self.set_under(
                        &[path, &[inner.name.as_str()]].concat(),
                        &inner.value,
                        location,
                    );
                }
            }
            _ => {}
        }
    }
}
