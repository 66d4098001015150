//! Writes a changed scenario into the text of its file, so that the comments stay.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Map, Value};

use super::source::Source;

/// The text of `source`, edited where it differs from `value`. `None` if it has no comments.
pub(super) fn rewritten(source: &Source, value: &Value) -> Option<String> {
    let root = CstRootNode::parse(&source.text, &ParseOptions::default()).ok()?;
    if !root.children().iter().any(has_comment) {
        return None;
    }
    update(&root.value()?, &source.value().ok()?, value);
    // The settings matter more than the comments, so a text that reads otherwise is not used.
    let text = root.to_string();
    (Source::new("", &text).ok()?.value().ok()? == *value).then_some(text)
}

fn has_comment(node: &CstNode) -> bool {
    node.is_comment() || node.children().iter().any(has_comment)
}

/// Edits `node` from `old` to `new`. Returns false if it must be replaced as a whole.
fn update(node: &CstNode, old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            node.as_object().is_some_and(|object| update_object(&object, old, new))
        }
        (Value::Array(old), Value::Array(new)) if old.len() <= new.len() => {
            let Some(array) = node.as_array() else { return false };
            // The overrides of included files come before the scenario's own.
            let added = new.len() - old.len();
            let start = (0..=added).find(|&start| new.get(start) == old.first()).unwrap_or(0);
            let elements = array.elements();
            let mut pairs = elements.iter().zip(old).zip(&new[start..]);
            if !pairs.all(|((element, old), new)| update(element, old, new)) {
                return false;
            }
            let kept = start..start + old.len();
            for (index, item) in new.iter().enumerate().filter(|(index, _)| !kept.contains(index)) {
                array.insert(index, input(item));
            }
            true
        }
        _ => old == new,
    }
}

fn update_object(object: &CstObject, old: &Map<String, Value>, new: &Map<String, Value>) -> bool {
    // Of keys that are numbers or ranges, as in a priority map, the last one wins.
    let is_ordered = new.keys().any(|key| !key.starts_with(char::is_alphabetic));
    let kept_before = old.keys().filter(|key| new.contains_key(*key));
    if is_ordered && kept_before.ne(new.keys().filter(|key| old.contains_key(*key))) {
        return false;
    }
    for (property, (key, old)) in object.properties().into_iter().zip(old) {
        match new.get(key) {
            Some(new) if property.value().is_some_and(|node| update(&node, old, new)) => {}
            Some(new) => property.set_value(input(new)),
            None => property.remove(),
        }
    }
    for (index, (key, value)) in new.iter().enumerate() {
        if !old.contains_key(key) {
            object.insert(index.min(object.properties().len()), key, input(value));
        }
    }
    true
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(keys) => CstInputValue::Object(
            keys.iter().map(|(key, value)| (key.clone(), input(value))).collect(),
        ),
    }
}
