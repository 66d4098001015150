//! What a heuristic may ask for, and what a device makes of it.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::Error;
use crate::scenario::values::{Alpha, Fraction};

/// Of one request.
const MOST: usize = 16_384;
/// These describe the hardware, and no operator can set them.
const FIXED: [&str; 7] =
    ["mark_at", "variant", "signal", "cnp_delay", "repace", "cut_timing", "hyper_increase"];

/// Keys and values as `--set` takes them, in order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Settings(IndexMap<String, String>);

impl Settings {
    /// No change.
    pub fn new() -> Self {
        Self::default()
    }

    /// These, and then one more.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        let key = key.into();
        self.0.shift_remove(&key);
        self.0.insert(key, value.to_string());
        self
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each key with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// These with `later` after them, in place of any of the same keys.
    pub(crate) fn then(&self, later: &Self) -> Self {
        self.iter().filter(|(key, _)| !later.0.contains_key(*key)).chain(later.iter()).collect()
    }

    /// Rounded as a device rounds, and with a key that names no nodes put on all, whatever overrides they have.
    pub(crate) fn on_devices(&self) -> Result<Self, Error> {
        if self.0.len() > MOST {
            return Err(Error::new(
                "",
                format!("{} settings are over the limit of {MOST}", self.0.len()),
                "set nodes that are alike together",
            ));
        }
        let each = self.iter().map(|(whole, value)| {
            let (nodes, key) = whole.rsplit_once(':').unwrap_or(("*", whole));
            let key = key.trim().to_lowercase();
            let last = match Vec::from_iter(key.split('.'))[..] {
                ["switch", "queues", _, "ecn" | "pfc" | "ingress" | "egress", last] | ["nic", "dcqcn", last] | ["nic", "dcqcn", "paper", last] if !FIXED.contains(&last) && !value.trim_start().starts_with(['{', '[']) => last,
                _ => return Err(Error::new(whole, "is not one setting that a heuristic may change", "use those under `switch.queues.N.ecn`, `pfc`, `ingress` and `egress`, or `nic.dcqcn`")),
            };
            Ok((format!("{nodes}:{key}"), rounded(last, value).unwrap_or(value.into())))
        });
        each.collect()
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
