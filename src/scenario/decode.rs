//! Between untyped JSON and settings, with errors in a user's words.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::Error;

/// Reads `value` as a `T`. Keys in errors are relative to `value`.
pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let key = error.path().to_string();
        reword(key.trim_start_matches('.'), &error.inner().to_string())
    })
}

/// Reads a section of settings, which must be an object. Serde
/// would fill a struct from a list too, by position.
pub(crate) fn section<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    if !value.is_object() {
        return Err(Error::new("", "this takes an object", "write it as { \"key\": value }"));
    }
    decode(value)
}

/// Splits an object's `kind` from the rest, which can then be read as that kind's own struct.
/// Serde's tagged enums would lose the key of any error inside.
pub(crate) fn split_kind<K: DeserializeOwned>(value: &mut Value) -> Result<Option<K>, Error> {
    let kind = value.as_object_mut().and_then(|map| map.shift_remove("kind"));
    kind.map(|kind| decode(&kind).map_err(|error| error.under("kind"))).transpose()
}

/// Turns one of serde's messages, the only form in which it gives its errors, into a cause and
/// remedy.
fn reword(key: &str, message: &str) -> Error {
    if let Some(rest) = message.strip_prefix("unknown field `") {
        let (word, known) = rest.rsplit_once("`, expected").unwrap_or((rest, ""));
        let known: Vec<&str> = known.split('`').skip(1).step_by(2).collect();
        return Error::unknown_key(key, word, &known);
    }
    if let Some(word) = message.strip_prefix("missing field ") {
        return Error::new(key, format!("{word} is missing"), format!("add {word}"));
    }
    if let Some((found, wanted)) = message.rsplit_once(", expected ")
        && let Some(found) = found.strip_prefix("invalid type: ")
    {
        let wanted = match wanted {
            "a sequence" => "a list in [ ]",
            _ if wanted.starts_with("struct") || wanted == "a map" => "an object in { }",
            _ => wanted,
        };
        let found = found.replace("sequence", "list").replace("map", "object");
        return Error::new(key, format!("cannot take this {found}"), format!("give {wanted}"));
    }
    Error::from_message(key, message)
}

/// Settings as untyped JSON.
pub(crate) fn json(settings: &impl Serialize) -> Value {
    serde_json::to_value(settings).expect("settings have only text keys")
}
