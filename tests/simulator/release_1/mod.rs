//! The two promises to users of release 1: their programs keep working, and their files open.

mod api;
mod flags;
mod stored;
mod totals;

use std::path::{Path, PathBuf};

use serde_json::Value;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release-1").join(name)
}

/// `found` has every value of `released`. It may have more keys, as later releases add some.
#[track_caller]
fn assert_keeps(found: &Value, released: &Value, path: &str) {
    match (found, released) {
        (Value::Object(found), Value::Object(released)) => {
            for (key, released) in released {
                let found = found.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone"));
                assert_keeps(found, released, &format!("{path}.{key}"));
            }
        }
        (Value::Array(found), Value::Array(released)) => {
            assert_eq!(found.len(), released.len(), "the length of {path}");
            for (index, (found, released)) in found.iter().zip(released).enumerate() {
                assert_keeps(found, released, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(found, released, "{path}"),
    }
}
