//! Slurm-style lists of nodes (`host[1-16,20]`) and of numbers (`0-3,7`).

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::limits;
use crate::units::UnitError;

/// The most names that one selector may expand to: every node of the largest fabric.
const MAX_NAMES: u64 = limits::HOSTS + limits::SWITCHES;

/// Node names as written. A JSON list is the same as its items joined by commas.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Selector(String);

impl From<&str> for Selector {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Selector {
    /// Every name in order, with ranges expanded. A trailing `*` is left for the topology.
    pub fn names(&self) -> Result<Vec<String>, UnitError> {
        let mut inside = false;
        let terms = self.0.split(|c: char| {
            inside = c == '[' || inside && c != ']';
            !inside && (c == ',' || c == ';' || c.is_whitespace())
        });
        let mut names = Vec::new();
        for term in terms.filter(|term| !term.is_empty()) {
            names.extend(self.expand(term, MAX_NAMES.saturating_sub(names.len() as u64))?);
        }
        if names.is_empty() {
            return Err(self.error("names no node"));
        }
        Ok(names)
    }

    fn expand(&self, term: &str, room: u64) -> Result<Vec<String>, UnitError> {
        let too_many = || {
            let remedy = format!("a fabric has at most {MAX_NAMES} nodes");
            UnitError::new(&self.0, "is over the limit", remedy)
        };
        let mut names = vec![String::new()];
        let mut rest = term;
        while let Some((prefix, tail)) = rest.split_once('[') {
            let (list, tail) = tail.split_once(']').ok_or_else(|| self.error("lacks a `]`"))?;
            let numbers: Numbers = list.parse()?;
            if numbers.len().saturating_mul(names.len() as u64) > room {
                return Err(too_many());
            }
            if names[0].len() + prefix.len() > limits::NAME_BYTES {
                return Err(self.error("is longer than any name"));
            }
            let numbered = |name: &String| -> Vec<String> {
                numbers.padded().map(|number| format!("{name}{prefix}{number}")).collect()
            };
            (names, rest) = (names.iter().flat_map(numbered).collect(), tail);
        }
        if rest.len() > limits::NAME_BYTES {
            return Err(self.error("is longer than any name"));
        }
        if room == 0 {
            return Err(too_many());
        }
        Ok(names.into_iter().map(|name| name + rest).collect())
    }

    fn error(&self, cause: &str) -> UnitError {
        UnitError::new(&self.0, cause, "write it like host0, host[1-16,20] or leaf*")
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whole numbers and ranges of them, each with the width it is zero-padded to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Numbers(Vec<(RangeInclusive<u32>, usize)>);

impl Numbers {
    pub fn len(&self) -> u64 {
        self.0.iter().map(|(range, _)| u64::from(range.end() - range.start()) + 1).sum()
    }

    pub fn max(&self) -> u32 {
        self.0.iter().map(|(range, _)| *range.end()).max().unwrap_or(0)
    }

    pub fn contains(&self, number: u32) -> bool {
        self.0.iter().any(|(range, _)| range.contains(&number))
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|(range, _)| range.clone())
    }

    fn padded(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(range, width)| range.clone().map(move |n| format!("{n:0width$}")))
    }
}

impl FromStr for Numbers {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let range = |part: &str| {
            let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
            let first = first.trim();
            let range = first.parse().ok()?..=last.trim().parse().ok()?;
            let width = if first.starts_with('0') { first.len() } else { 0 };
            (!range.is_empty() && width <= 10).then_some((range, width))
        };
        let parts = text.trim().trim_matches(['[', ']']).split([',', ';']);
        let refuse =
            || UnitError::new(text, "is not a list of rising ranges", "write it like 0-3,7");
        parts.map(range).collect::<Option<_>>().map(Self).ok_or_else(refuse)
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let part = |(range, _): &(RangeInclusive<u32>, usize)| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(part).collect::<Vec<_>>().join(","))
    }
}

impl Serialize for Numbers {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

fn joined<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let word = |value: Value| match value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(D::Error::custom("this takes text or a list; write it like \"host[0-3]\"")),
    };
    match Value::deserialize(from)? {
        Value::Array(items) => {
            Ok(items.into_iter().map(word).collect::<Result<Vec<_>, _>>()?.join(","))
        }
        single => word(single),
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        joined(from).map(Self)
    }
}

impl<'de> Deserialize<'de> for Numbers {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        joined(from)?.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for Selector {
    fn schema_name() -> Cow<'static, str> {
        "Nodes".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let about = "Nodes, such as \"host0\", \"host[1-16,20]\" or \"leaf*\", or a list of those.";
        json_schema!({ "type": ["string", "array"], "items": { "type": "string" }, "description": about })
    }
}

impl JsonSchema for Numbers {
    fn schema_name() -> Cow<'static, str> {
        "Numbers".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer", "array"], "description": "Numbers, such as \"0-3,7\"." })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_expand_in_order_and_keep_their_padding() {
        let names = |text| Selector(String::from(text)).names().unwrap().join(" ");
        assert_eq!(names("host[2-3, 0], leaf1"), "host2 host3 host0 leaf1");
        assert_eq!(names("gpu[09-10]"), "gpu09 gpu10");
        assert_eq!(names("r[0-1]n[0-1]x"), "r0n0x r0n1x r1n0x r1n1x");
    }

    #[test]
    fn malformed_and_enormous_selectors_are_refused() {
        for (text, cause) in [
            ("host[3-1]", "rising"),
            ("host[1-3", "lacks"),
            ("", "names no node"),
            ("host[0-4000000000]", "limit"),
            ("a[0-999]b[0-999]", "limit"),
        ] {
            let message = Selector(String::from(text)).names().unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
