//! The text of stored JSON.

use serde::Serialize;
use serde_json::Value;

use crate::experiment::FORMAT;
use crate::results::Finding;
use crate::scenario::json;

/// Indented JSON with a final newline, as outcomes are stored and printed.
pub(crate) fn json_text(value: &impl Serialize) -> String {
    format!("{:#}\n", json(value))
}

/// The text of `check.json`.
pub(crate) fn findings_json(findings: &[Finding]) -> String {
    format!("{:#}\n", serde_json::json!({ "format": FORMAT, "findings": findings }))
}

/// JSON on one line, with its newline.
pub(super) fn json_line(value: &impl Serialize) -> String {
    format!("{}\n", json(value))
}

/// JSON with a line for each link, flow, override and queue, so that a long scenario stays readable.
pub(super) fn compact_json_text(value: &Value) -> String {
    compact(value, 0) + "\n"
}

fn compact(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let block = |open, items: Vec<String>, close| {
        format!("{open}\n  {indent}{}\n{indent}{close}", items.join(&format!(",\n  {indent}")))
    };
    match value {
        Value::Object(map)
            if !map.is_empty()
                && (depth < 2
                    || map.values().any(Value::is_array)
                    || value.get("3").is_some_and(Value::is_object)) =>
        {
            block(
                '{',
                map.iter()
                    .map(|(key, child)| {
                        format!("{}: {}", Value::from(key.as_str()), compact(child, depth + 1))
                    })
                    .collect(),
                '}',
            )
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            block('[', items.iter().map(|item| compact(item, depth + 1)).collect(), ']')
        }
        _ => value.to_string(),
    }
}
