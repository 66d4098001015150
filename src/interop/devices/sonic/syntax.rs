//! The forms in which a `config_db.json` is saved, and the fields of it that bear on QoS.

use std::rc::Rc;

use jsonc_parser::ast;
use serde_json::Value;

use crate::interop::devices::common::{bears_on_qos, error_at};
use crate::scenario::Error;

/// Whether a field's value is kept, which a field must be to be read or edited.
pub(super) fn is_stored(table: &str, field: &str) -> bool {
    const STEMS: &str =
        "BUFFER QOS _TO_ QUEUE WRED SCHEDULER PFC CABLE_LENGTH LOSSLESS ASIC_TABLE SWITCH_HASH";
    match table {
        "PORT" => ["mtu", "speed", "lanes", "pfc_asym", "admin_status"].contains(&field),
        "DEVICE_METADATA" => ["buffer_model", "platform", "hwsku"].contains(&field),
        _ if table.contains("COPP") => false,
        _ => table.starts_with("ARS_") || STEMS.split(' ').any(|stem| table.contains(stem)),
    }
}

/// Whether a field bears on QoS, so that an import lists it even if nothing reads it.
pub(super) fn is_listed(table: &str, field: &str) -> bool {
    const TERMS: [&str; 9] = ["ars", "ar", "doai", "fg", "pbh", "wcmp", "pfcwd", "tc", "tos"];
    let name = format!("{table}_{field}").to_lowercase();
    let words = Vec::from_iter(name.split('_'));
    let is_of_control_plane = ["COPP", "MGMT", "CRM"].iter().any(|stem| table.starts_with(stem))
        || words.contains(&"dhcp");
    is_stored(table, field)
        || !is_of_control_plane
            && (bears_on_qos(&words) || words.iter().any(|word| TERMS.contains(word)))
}

/// The fields of a WRED profile with Kmin, Kmax and Pmax. Newer releases can give ECN its own.
pub(super) fn curve_fields(profile: &Value) -> [&'static str; 3] {
    match profile["ecn_green_max_threshold"] {
        Value::Null => ["green_min_threshold", "green_max_threshold", "green_drop_probability"],
        _ => ["ecn_green_min_threshold", "ecn_green_max_threshold", "ecn_green_mark_probability"],
    }
}

/// The keys in a JSON pointer.
pub(super) fn path_parts(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|part| part.replace("~1", "/").replace("~0", "~")).collect()
}

/// The `NAME` of a reference that is written as `NAME` or as `[TABLE|NAME]`.
pub(super) fn referenced_name(reference: &str) -> &str {
    reference.trim_matches(['[', ']']).rsplit('|').next().unwrap_or_default()
}

/// The start and the end of the JSON in a text, which may have a prompt before it and after it.
pub(super) fn json_span(text: &str) -> Option<(usize, usize)> {
    let start = text.match_indices(['{', '[']).map(|(index, _)| index).find(|&index| {
        let before = text[..index].trim_end_matches([' ', '\t']);
        // A prompt or a time may be in brackets too.
        let is_json = text[index..].starts_with('{')
            || text[index + 1..].trim_start().starts_with(['{', ']']);
        is_json && (before.is_empty() || before.ends_with(['\n', '\r']))
    })?;
    let closer = if text[start..].starts_with('{') { '}' } else { ']' };
    Some((start, text[start..].rfind(closer).map_or(text.len(), |end| start + end + 1)))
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
