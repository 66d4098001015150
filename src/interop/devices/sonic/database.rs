//! The tables of a `config_db.json`, in whichever form it was saved, and which fields have been
//! read.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::load::{FieldPath, Loaded};
use super::lookup::LookupTable;
use super::syntax::{is_stored, json_span, referenced_name, unknown_format};
use crate::interop::devices::common::words::{ParseResult, number, number_list};
use crate::interop::devices::common::{ImportAccount, Location, MAX_PORTS, error_at};
use crate::scenario::{Error, Source};

/// A SONiC configuration, with the edits that have been made to it.
#[derive(Debug, Default)]
pub(crate) struct Database {
    /// Only the tables that bear on QoS, so that no secret is kept. Every field is text.
    pub(super) tables: Value,
    pub(super) lookup: LookupTable,
    /// The tables as they were given, before any edit.
    pub(super) original: Value,
    /// Has the name of each port with an address, a VLAN or a port channel.
    pub(super) attached: HashSet<String>,
    /// The lines that give each field, of which the last counts.
    locations: HashMap<FieldPath, Vec<Location>>,
    /// The first JSON file, which an error names if it has no line.
    file: Option<Rc<str>>,
    understood: RefCell<HashSet<FieldPath>>,
}

impl Database {
    pub fn new(sources: &[&Source]) -> Result<Self, Error> {
        let mut database = Self::default();
        let mut loaded = Loaded::new();
        for source in sources {
            let file: Rc<str> = source.name.as_str().into();
            if let Some((start, end)) = json_span(&source.text) {
                loaded.merge(&file, &source.text[..end], start)?;
                database.file.get_or_insert(file);
            } else if !database.lookup.add(&file, &source.text)? {
                return Err(unknown_format(file, &source.text));
            }
        }
        Loaded {
            tables: database.tables,
            locations: database.locations,
            attached: database.attached,
        } = loaded;
        if database
            .tables
            .as_object()
            .is_some_and(|tables| tables.keys().all(|table| table == "DEVICE_METADATA"))
        {
            let cause = if database.file.is_none() {
                "a pg_profile_lookup.ini is only a table of headrooms"
            } else {
                "the file has none of SONiC's tables of ports, buffers or QoS"
            };
            return Err(error_at(
                &(sources[0].name.as_str().into(), 0),
                format!("{cause}; give the switch's config_db.json too"),
            ));
        }
        database.original = database.tables.clone();
        Ok(database)
    }

    pub(super) fn table(&self, name: &str) -> impl Iterator<Item = (&String, &Map<String, Value>)> {
        self.tables[name]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(key, fields)| Some((key, fields.as_object()?)))
    }

    pub(super) fn has_table(&self, table: &str) -> bool {
        self.table(table).next().is_some()
    }

    /// A field's value. The field then counts as understood.
    pub(super) fn get(&self, table: &str, key: &str, field: &str) -> Option<&str> {
        let value = self.tables[table][key][field].as_str()?;
        self.understood.borrow_mut().insert([table, key, field].map(String::from));
        Some(value.trim())
    }

    /// Parses a field's value with `read`, and gives any error the field's line.
    pub(super) fn parse<T>(
        &self,
        [table, key, field]: [&str; 3],
        read: impl FnOnce(&str) -> ParseResult<T>,
    ) -> Result<Option<T>, Error> {
        self.get(table, key, field)
            .map(read)
            .transpose()
            .map_err(|message| self.error([table, key, field], &message))
    }

    pub(super) fn number<T: std::str::FromStr>(&self, path: [&str; 3]) -> Result<Option<T>, Error> {
        self.parse(path, number)
    }

    pub(super) fn error(&self, path: [&str; 3], message: &str) -> Error {
        let whole = (self.file.clone().unwrap_or_default(), 0);
        error_at(
            self.locations
                .get(&path.map(String::from))
                .and_then(|all| all.last())
                .unwrap_or(&whole),
            format!("{}: {message}", path.join(" ")),
        )
    }

    /// The entry of `target` that a field names, as `NAME` or as `[TARGET|NAME]`. The entry must
    /// exist.
    pub(super) fn reference(&self, path: [&str; 3], target: &str) -> Result<Option<&str>, Error> {
        match self
            .get(path[0], path[1], path[2])
            .map(referenced_name)
            .filter(|name| !["", "NULL"].contains(name))
        {
            Some(name) if self.tables[target][name].is_null() => Err(self
                .error(path, &format!("{target} has no `{name}`; give the file that has it too"))),
            name => Ok(name),
        }
    }

    /// For a table with keys such as `Ethernet0,Ethernet4|3-4`, the key that covers each slot: a
    /// port with the number of a queue or a priority group. Of several keys, the narrowest counts.
    pub(super) fn keys_by_slot(&self, table: &str) -> Result<HashMap<(&str, u8), &str>, Error> {
        let mut slots = HashMap::new();
        let mut entries = Vec::from_iter(self.table(table));
        entries.sort_by_key(|(key, _)| Reverse((key.matches([',', '-']).count(), *key)));
        for (key, fields) in entries {
            let mut parts = key.rsplit('|');
            let Some(numbers) = parts.next() else { continue };
            let Some(ports) = parts.next() else { continue };
            let numbers = number_list(&[numbers], 32).map_err(|message| {
                self.error([table, key, fields.keys().next().map_or("", String::as_str)], &message)
            })?;
            slots.extend(ports.split(',').take(MAX_PORTS).flat_map(|port| {
                numbers.iter().take(32).map(move |&number| ((port, number), key.as_str()))
            }));
        }
        Ok(slots)
    }

    /// Records every field in `account`, except unread ones that change nothing.
    pub fn record_lines(&self, account: &mut ImportAccount) {
        let understood = self.understood.borrow();
        for (path @ [table, key, field], locations) in BTreeMap::from_iter(&self.locations) {
            let is_of_port = |name: &str| name.contains("Ethernet");
            let is_map = table.contains("_TO_") || is_of_port(field);
            let is_kept = is_stored(table, field);
            let key = if is_of_port(key) || !is_kept { "*" } else { key };
            let text = format!("{table} {key} {}", if is_map { "" } else { field });
            let value = &self.tables[table][&path[1]][field];
            let is_removed = is_kept && value.is_null() && !field.ends_with(" item");
            let is_understood = understood.contains(path) || is_removed;
            let is_ignorable = is_kept
                && ["PORT", "DEVICE_METADATA"].contains(&table.as_str())
                && (field != "pfc_asym" || value == "off");
            for (file, line) in locations.iter().filter(|_| is_understood || !is_ignorable) {
                account.record(is_understood, file, *line, &text);
            }
        }
        self.lookup.record_lines(account);
    }

    /// JSON patches for `config apply-patch`: the edits, and their rollback.
    pub fn change_and_rollback(&self) -> [String; 2] {
        [(&self.original, &self.tables), (&self.tables, &self.original)].map(|(from, to)| {
            let operations = Vec::from_iter(
                json_patch::diff(from, to)
                    .iter()
                    .map(|operation| format!("  {}", json!(operation))),
            );
            if operations.is_empty() {
                String::new()
            } else {
                format!("[\n{}\n]\n", operations.join(",\n"))
            }
        })
    }

    pub fn full_text(&self) -> String {
        format!("{:#}\n", self.tables)
    }
}
