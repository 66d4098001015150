//! The settings that a heuristic may change, and their rounding to what a device accepts.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::Error;
use crate::scenario::values::{Alpha, Fraction};

/// The most settings in one answer.
const MAX_SETTINGS: usize = 1 << 18;
/// Keys that describe the hardware, which no operator can set.
const HARDWARE_KEYS: [&str; 7] =
    ["mark_at", "variant", "signal", "cnp_delay", "repace", "cut_timing", "hyper_increase"];

/// Keys and values as `--set` takes them, in order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Settings(IndexMap<String, String>);

impl Settings {
    /// No settings, which changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a setting, in place of any with the same key.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        let key = key.into();
        self.0.shift_remove(&key);
        self.0.insert(key, value.to_string());
        self
    }

    /// Whether there are no settings.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each key with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// These settings followed by `later`, which replaces any with the same keys.
    pub(crate) fn followed_by(&self, later: &Self) -> Self {
        self.iter().filter(|(key, _)| !later.0.contains_key(*key)).chain(later.iter()).collect()
    }

    /// Checks each key, and rounds each value as a device does. A key that names no nodes is put on
    /// `*`, so that it wins over the scenario's overrides.
    pub(crate) fn normalized(&self) -> Result<Self, Error> {
        if self.0.len() > MAX_SETTINGS {
            return Err(Error::new(
                "",
                format!("{} settings are over the limit of {MAX_SETTINGS}", self.0.len()),
                "set nodes that are alike together",
            ));
        }
        let normalize = |(full_key, value): (&str, &str)| {
            let (nodes, key) = full_key.rsplit_once(':').unwrap_or(("*", full_key));
            let key = key.trim().to_lowercase();
            let is_scalar = !value.trim_start().starts_with(['{', '[']);
            let name = tunable_name(&key).filter(|_| is_scalar).ok_or_else(|| {
                Error::new(
                    full_key,
                    "is not one setting that a heuristic may change",
                    "use those under `switch.queues.N.ecn`, `pfc`, `ingress` and `egress`, or `nic.dcqcn`",
                )
            })?;
            Ok((format!("{nodes}:{key}"), rounded(name, value).unwrap_or(value.into())))
        };
        self.iter().map(normalize).collect()
    }
}

/// The last part of `key`, if a heuristic may change that setting.
fn tunable_name(key: &str) -> Option<&str> {
    match Vec::from_iter(key.split('.'))[..] {
        ["switch", "queues", _, "ecn" | "pfc" | "ingress" | "egress", name]
        | ["nic", "dcqcn", name]
        | ["nic", "dcqcn", "paper", name] => {
            Some(name).filter(|name| !HARDWARE_KEYS.contains(name))
        }
        _ => None,
    }
}

/// Devices take whole percents, alphas that are powers of two, and whole numbers. The fabric rounds sizes to cells.
fn rounded(key: &str, value: &str) -> Option<String> {
    let number = match key {
        "pmax" => {
            return value
                .parse::<Fraction>()
                .ok()
                .map(|share| format!("{}%", share.whole_percent()));
        }
        "alpha" => {
            value.parse::<Alpha>().ok().map(|alpha| f64::from(alpha.nearest_exponent(-8, 7)).exp2())
        }
        "g" => None,
        _ => value.parse::<f64>().ok().map(f64::round),
    };
    number.map(|number| number.to_string())
}

impl<K: Into<String>, V: ToString> FromIterator<(K, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.to_string())).collect())
    }
}

/// Values may be numbers and flags as well as text.
impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let given = IndexMap::<String, Value>::deserialize(from)?;
        Ok(given
            .into_iter()
            .map(|(key, value)| (key, value.as_str().map_or(value.to_string(), String::from)))
            .collect())
    }
}
