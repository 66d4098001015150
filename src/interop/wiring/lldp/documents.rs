//! LLDP neighbours as JSON and XML.

use quick_xml::events::Event;
use serde_json::Value;

use super::record::{Field, Record};
use crate::interop::rows::in_file;
use crate::scenario::{Error, Source};

fn joined(lines: &[(usize, &str)]) -> String {
    Vec::from_iter(lines.iter().map(|line| line.1)).join("\n")
}

/// The JSON of EOS, NX-OS, lldpd or OpenConfig. `None` if it lists no neighbour.
pub(super) fn json(source: &Source, lines: &[(usize, &str)]) -> Result<Option<Vec<Record>>, Error> {
    let document = serde_json::from_str(&joined(lines)).map_err(|fault| {
        in_file(source, format!("not valid JSON: {fault}"), "save the output whole")
    })?;
    let mut records = Vec::new();
    walk(&document, None, &mut records);
    records.iter_mut().for_each(|record| record.line = lines[0].0);
    Ok((!records.is_empty()).then_some(records))
}

/// Finds the objects that describe a neighbour. `port` is the interface that `value` lies under.
fn walk(value: &Value, port: Option<&str>, records: &mut Vec<Record>) {
    let Some(object) = value.as_object() else {
        return value.as_array().into_iter().flatten().for_each(|item| walk(item, port, records));
    };
    let port = value["name"].as_str().or(port);
    let mut fields = Vec::from_iter(
        object
            .iter()
            .filter_map(|(key, value)| Some((Field::of(key)?, value.as_str()?.to_owned()))),
    );
    if object.contains_key("via") {
        fields.extend(lldpd_fields(value));
    }
    fields.extend(port.map(|port| (Field::LocalPort, port.into())));
    let record = Record { line: 0, fields };
    let has = |field| record.get(field).is_some();
    if has(Field::LocalPort) && has(Field::PortId) {
        return records.push(record);
    }
    for (key, child) in object {
        walk(child, if child.get("via").is_some() { Some(key) } else { port }, records);
    }
}

/// lldpd's `json` keys the chassis by its name. Its `json0` wraps each value in a list.
fn lldpd_fields(neighbour: &Value) -> impl Iterator<Item = (Field, String)> {
    fn first(value: &Value) -> &Value {
        value.get(0).unwrap_or(value)
    }
    let text = |value| first(value).as_str().or(first(value)["value"].as_str());
    let chassis = first(&neighbour["chassis"]);
    let port = first(&neighbour["port"]);
    let keyed = chassis
        .as_object()
        .filter(|keys| !keys.contains_key("id"))
        .and_then(|keys| keys.keys().next());
    let fields = [
        (Field::SystemName, text(&chassis["name"]).or(keyed.map(String::as_str))),
        (Field::ChassisId, text(&chassis["id"])),
        (Field::PortId, text(&port["id"])),
        (Field::PortDescription, text(&port["descr"])),
    ];
    fields.into_iter().filter_map(|(field, value)| Some((field, value?.into())))
}

/// The XML of Junos. `None` if it lists no neighbour.
pub(super) fn xml(source: &Source, lines: &[(usize, &str)]) -> Result<Option<Vec<Record>>, Error> {
    let text = joined(lines);
    let mut reader = quick_xml::Reader::from_str(&text);
    let invalid =
        |fault| in_file(source, format!("not valid XML: {fault}"), "save the output whole");
    let mut records = Vec::<Record>::new();
    let mut starts = lines.iter().filter(|line| line.1.contains("<lldp-neighbor-information"));
    loop {
        let start = match reader.read_event().map_err(invalid)? {
            Event::Start(start) => start,
            Event::Eof => return Ok((!records.is_empty()).then_some(records)),
            _ => continue,
        };
        let name = start.local_name();
        let name: &str = name.as_ref();
        if name == "lldp-neighbor-information" {
            records.push(Record { line: starts.next().unwrap_or(&lines[0]).0, fields: Vec::new() });
        } else if let (Some(field), Some(record)) = (Field::of(name), records.last_mut()) {
            record
                .fields
                .push((field, reader.read_text(start.name()).map_err(invalid)?.to_string()));
        }
    }
}
