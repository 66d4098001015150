//! One setting that a calibration may change, with its ladder of values.

use serde_json::Value;

use crate::experiment::axis::{SettingUnit, same_value};
use crate::scenario::path;

/// An index into each knob's values.
pub(super) type GridPoint = Vec<usize>;

/// One setting, and the values that it may take.
#[derive(Debug, Clone)]
pub(super) struct Knob {
    /// The setting's key in each scenario, or `None` in one that lacks the tier.
    pub keys: Vec<Option<String>>,
    pub values: Vec<String>,
    /// The first scenario's value, if that is known.
    pub current: Option<String>,
}

impl Knob {
    pub fn current_index(&self) -> Option<usize> {
        self.values.iter().position(|value| {
            self.current.as_deref().is_some_and(|current| same_value(value, current))
        })
    }

    /// The key in the first scenario that has the setting.
    pub fn label(&self) -> &str {
        self.keys.iter().flatten().next().expect("some scenario has the setting")
    }
}

fn numeric_value(text: &str) -> f64 {
    SettingUnit::read(text).map_or(f64::INFINITY, |read| read.0)
}

/// Sorts numbers in rising order, and puts words after them in the order given.
pub(super) fn sorted(mut values: Vec<String>) -> Vec<String> {
    values.sort_by(|a, b| numeric_value(a).total_cmp(&numeric_value(b)));
    values
}

pub(super) fn setting_text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or(value.to_string(), String::from))
}

/// A knob whose ladder is `defaults` and the current value. That value replaces any default within
/// a fifth of it, except for `rpg_min_dec_fac`, whose defaults lie closer together than that.
pub(super) fn knob(
    prefixes: &[Option<String>],
    settings: &Value,
    key: &str,
    defaults: &str,
) -> Knob {
    let current = path::get(settings, key).and_then(setting_text);
    let is_apart = |value: &&str| {
        current.as_deref().is_none_or(|current| {
            !(0.8..1.2).contains(&(numeric_value(value) / numeric_value(current)))
                || key.ends_with("fac") && *value != current
        })
    };
    let values = defaults
        .split_whitespace()
        .filter(is_apart)
        .map(String::from)
        .chain(current.clone())
        .collect();
    Knob {
        keys: prefixes.iter().map(|prefix| Some(format!("{}.{key}", prefix.as_ref()?))).collect(),
        values: sorted(values),
        current,
    }
}
