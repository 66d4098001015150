//! The forms in which a `config_db.json` is saved, and the fields of it that bear on QoS.

use std::rc::Rc;

use jsonc_parser::ast;

use crate::interop::devices::common::error_at;
use crate::scenario::Error;

pub(super) fn bears_on_qos(table: &str, field: &str) -> bool {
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

/// The `NAME` of a reference that is written as `NAME` or as `[TABLE|NAME]`.
pub(super) fn referenced_name(reference: &str) -> &str {
    reference.trim_matches(['[', ']']).rsplit('|').next().unwrap_or_default()
}

/// The start and the end of the JSON in a text, which may have a prompt before it and after it.
pub(super) fn json_span(text: &str) -> Option<(usize, usize)> {
    let start = text.match_indices(['{', '[']).map(|(index, _)| index).find(|&index| {
        text[..index].rsplit('\n').next().is_some_and(|before| before.trim().is_empty())
    })?;
    Some((start, text[start..].rfind(['}', ']']).map_or(text.len(), |end| start + end + 1)))
}

pub(super) fn unknown_format(file: Rc<str>, text: &str) -> Error {
    let cause = if text.contains("qos map ") || text.contains("priority-flow-control") {
        "this is Dell's sonic-cli, which is another dialect"
    } else if text.contains("-----") {
        "this is the output of a `show` command, which does not say what each port has"
    } else {
        "this is neither JSON nor a pg_profile_lookup.ini"
    };
    error_at(
        &(file, 0),
        format!(
            "{cause}; give /etc/sonic/config_db.json, or the output of `show runningconfiguration all`"
        ),
    )
}

/// The entries in a top-level property, each with its table's name, its key and its fields.
pub(super) fn table_entries<'a>(
    property: &'a ast::ObjectProp<'a>,
) -> Vec<(&'a str, &'a str, &'a ast::Object<'a>)> {
    let name = property.name.as_str();
    let Some(object) = property.value.as_object() else { return Vec::new() };
    // A dump of Redis has keys like `PORT|Ethernet0`, and may wrap their fields in `value`.
    match name.split_once('|') {
        Some((table, key)) => vec![(table, key, object.get_object("value").unwrap_or(object))],
        None => object
            .properties
            .iter()
            .filter_map(|entry| Some((name, entry.name.as_str(), entry.value.as_object()?)))
            .collect(),
    }
}

/// A field as Redis holds it: as text, with commas between the items of a list.
pub(super) fn field_text(value: &ast::Value) -> Option<String> {
    let scalar = |value: &ast::Value| match value {
        ast::Value::StringLit(text) => Some(text.value.to_string()),
        ast::Value::NumberLit(number) => Some(number.value.to_owned()),
        ast::Value::BooleanLit(flag) => Some(flag.value.to_string()),
        _ => None,
    };
    match value.as_array() {
        Some(items) => Some(Vec::from_iter(items.elements.iter().filter_map(scalar)).join(",")),
        None => scalar(value),
    }
}
