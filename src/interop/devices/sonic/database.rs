//! The tables of a `config_db.json`, in whichever form it was saved, and which fields have been read.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jsonc_parser::ast;
use serde_json::{Map, Value, json};

use super::lookup::Lookup;
use crate::interop::devices::common::words::{ParseResult, number, number_list};
use crate::interop::devices::common::{ImportAccount, Location, MAX_PORTS, error_at};
use crate::scenario::{Error, Source};

/// A table, a key in it, and a field of that.
type Path = [String; 3];

#[derive(Debug, Default)]
pub(crate) struct Database {
    /// Only those that bear on QoS, so that no secret is kept. Every field is text.
    pub(super) tables: Value,
    pub(super) lookup: Lookup,
    /// As they were given, before any edit.
    original: Value,
    places: HashMap<Path, Location>,
    file: Option<Rc<str>>,
    read: RefCell<HashSet<Path>>,
}

fn is_relevant(table: &str, field: &str) -> bool {
    match table {
        "PORT" => ["mtu", "speed", "lanes", "pfc_asym", "admin_status"].contains(&field),
        "DEVICE_METADATA" => ["buffer_model", "platform", "hwsku"].contains(&field),
        _ => {
            [
                "BUFFER",
                "QOS",
                "_TO_",
                "QUEUE",
                "WRED",
                "SCHEDULER",
                "PFC",
                "CABLE_LENGTH",
                "LOSSLESS",
                "ASIC_TABLE",
            ]
            .iter()
            .any(|part| table.contains(part))
                && !table.contains("COPP")
        }
    }
}

impl Database {
    pub fn new(sources: &[&Source]) -> Result<Self, Error> {
        let mut database = Self { tables: json!({}), ..Self::default() };
        for source in sources {
            let file: Rc<str> = source.name.as_str().into();
            // A prompt may come before it and after it.
            let start =
                source.text.match_indices(['{', '[']).map(|(place, _)| place).find(|&place| {
                    source.text[..place]
                        .rsplit('\n')
                        .next()
                        .is_some_and(|before| before.trim().is_empty())
                });
            match start.map(|start| {
                (
                    start,
                    source.text[start..]
                        .rfind(['}', ']'])
                        .map_or(source.text.len(), |end| start + end + 1),
                )
            }) {
                Some((start, end)) => database.merge(&file, &source.text[..end], start)?,
                None if database.lookup.add(&file, &source.text)? => continue,
                None => {
                    let cause = match () {
                        () if source.text.contains("qos map ")
                            || source.text.contains("priority-flow-control") =>
                        {
                            "this is Dell's sonic-cli, which is another dialect"
                        }
                        () if source.text.contains("-----") => {
                            "this is the output of a `show` command, which does not say what each port has"
                        }
                        () => "this is neither JSON nor a pg_profile_lookup.ini",
                    };
                    return Err(error_at(
                        &(file, 0),
                        format!(
                            "{cause}; give /etc/sonic/config_db.json, or the output of `show runningconfiguration all`"
                        ),
                    ));
                }
            }
            database.file.get_or_insert(file);
        }
        if database
            .tables
            .as_object()
            .is_some_and(|tables| tables.keys().all(|table| table == "DEVICE_METADATA"))
        {
            let cause = if database.file.is_none() {
                "a pg_profile_lookup.ini is only a table of headrooms"
            } else {
                "it has none of SONiC's tables of ports, buffers or QoS"
            };
            return Err(error_at(
                &(sources[0].name.as_str().into(), 0),
                format!("{cause}; give the switch's config_db.json too"),
            ));
        }
        database.original = database.tables.clone();
        Ok(database)
    }

    fn merge(&mut self, file: &Rc<str>, text: &str, start: usize) -> Result<(), Error> {
        let ends = Vec::from_iter(text.match_indices('\n').map(|(place, _)| place));
        let place =
            |offset: usize| (file.clone(), 1 + ends.partition_point(|&end| end < start + offset));
        let refuse = |offset, cause: String| {
            error_at(
                &place(offset),
                format!("{cause}; give the whole file, as the switch wrote it"),
            )
        };
        let parsed =
            jsonc_parser::parse_to_ast(&text[start..], &Default::default(), &Default::default());
        let root = match parsed
            .map_err(|fault| {
                refuse(fault.range().start, format!("not valid JSON: {}", fault.kind()))
            })?
            .value
        {
            Some(ast::Value::Object(root)) => root,
            _ => {
                let patch: json_patch::Patch = serde_json::from_str(&text[start..])
                    .map_err(|_| refuse(0, "it is neither tables nor a JSON patch".into()))?;
                return json_patch::patch(&mut self.tables, &patch).map_err(|fault| {
                    refuse(0, format!("the patch does not fit the files before it: {fault}"))
                });
            }
        };
        for table in &root.properties {
            let (name, Some(entries)) = (table.name.as_str(), table.value.as_object()) else {
                continue;
            };
            // A dump of Redis has keys like `PORT|Ethernet0`, and may wrap their fields in `value`.
            let entries = match name.split_once('|') {
                Some((name, key)) => {
                    vec![(name, key, entries.get_object("value").unwrap_or(entries))]
                }
                None => entries
                    .properties
                    .iter()
                    .filter_map(|entry| Some((name, entry.name.as_str(), entry.value.as_object()?)))
                    .collect(),
            };
            for (name, key, field) in entries.into_iter().flat_map(|(name, key, fields)| {
                fields.properties.iter().map(move |field| (name, key, field))
            }) {
                let scalar = |value: &ast::Value| match value {
                    ast::Value::StringLit(text) => Some(text.value.to_string()),
                    ast::Value::NumberLit(number) => Some(number.value.to_owned()),
                    ast::Value::BooleanLit(flag) => Some(flag.value.to_string()),
                    _ => None,
                };
                let items = field.value.as_array().map(|items| {
                    Vec::from_iter(items.elements.iter().filter_map(scalar)).join(",")
                });
                if let Some(value) = scalar(&field.value)
                    .or(items)
                    .filter(|_| is_relevant(name, field.name.as_str()))
                {
                    if !self.tables[name][key].is_object() && !self.tables[name][key].is_null()
                        || !self.tables[name].is_object() && !self.tables[name].is_null()
                    {
                        continue;
                    }
                    self.tables[name][key][field.name.as_str()] = value.into();
                    self.places.insert(
                        [name, key, field.name.as_str()].map(String::from),
                        place(field.range.start),
                    );
                }
            }
        }
        Ok(())
    }

    pub(super) fn table(&self, name: &str) -> impl Iterator<Item = (&String, &Map<String, Value>)> {
        self.tables[name]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(key, fields)| Some((key, fields.as_object()?)))
    }

    pub(super) fn has(&self, table: &str) -> bool {
        self.table(table).next().is_some()
    }

    /// It then counts as understood.
    pub(super) fn get(&self, table: &str, key: &str, field: &str) -> Option<&str> {
        let value = self.tables[table][key][field].as_str()?;
        self.read.borrow_mut().insert([table, key, field].map(String::from));
        Some(value.trim())
    }

    /// `read` says what is wrong with it, and that gets its line.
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
            self.places.get(&path.map(String::from)).unwrap_or(&whole),
            format!("{}: {message}", path.join(" ")),
        )
    }

    /// The entry of `target` that a field names, as `NAME` or as `[TARGET|NAME]`. It must be there.
    pub(super) fn reference(&self, path: [&str; 3], target: &str) -> Result<Option<&str>, Error> {
        match self
            .get(path[0], path[1], path[2])
            .map(bare)
            .filter(|name| !["", "NULL"].contains(name))
        {
            Some(name) if self.tables[target][name].is_null() => Err(self
                .error(path, &format!("{target} has no `{name}`; give the file that has it too"))),
            name => Ok(name),
        }
    }

    /// Of a table with keys such as `Ethernet0,Ethernet4|3-4`: the key that covers each port and number.
    pub(super) fn slots(&self, table: &str) -> Result<HashMap<(&str, u8), &str>, Error> {
        let mut slots = HashMap::new();
        for (key, fields) in self.table(table) {
            let mut parts = key.rsplit('|');
            let (Some(numbers), Some(ports)) = (parts.next(), parts.next()) else { continue };
            let numbers = number_list(&[numbers], 32).map_err(|message| {
                self.error([table, key, fields.keys().next().map_or("", String::as_str)], &message)
            })?;
            slots.extend(ports.split(',').take(MAX_PORTS).flat_map(|port| {
                numbers.iter().take(32).map(move |&number| ((port, number), key.as_str()))
            }));
        }
        Ok(slots)
    }

    pub fn record_lines(&self, account: &mut ImportAccount) {
        let read = self.read.borrow();
        for (path @ [table, key, field], (file, line)) in
            std::collections::BTreeMap::from_iter(&self.places)
        {
            let is_of_port = |name: &str| name.contains("Ethernet");
            let is_map = table.contains("_TO_") || is_of_port(field);
            let text = format!(
                "{table} {} {}",
                if is_of_port(key) { "*" } else { key },
                if is_map { "" } else { field }
            );
            let is_idle = ["PORT", "DEVICE_METADATA"].contains(&table.as_str())
                && (field != "pfc_asym" || self.tables[table][key][field] == "off");
            if read.contains(path) || !is_idle {
                account.record(read.contains(path), file, *line, &text);
            }
        }
    }

    /// JSON patches for `config apply-patch`: the edits, and what takes them back.
    pub fn change_and_rollback(&self) -> [String; 2] {
        [(&self.original, &self.tables), (&self.tables, &self.original)].map(|(from, to)| {
            let steps = Vec::from_iter(
                json_patch::diff(from, to).iter().map(|step| format!("  {}", json!(step))),
            );
            if steps.is_empty() { String::new() } else { format!("[\n{}\n]\n", steps.join(",\n")) }
        })
    }

    pub fn full_text(&self) -> String {
        format!("{:#}\n", self.tables)
    }
}

pub(super) fn bare(reference: &str) -> &str {
    reference.trim_matches(['[', ']']).rsplit('|').next().unwrap_or_default()
}
