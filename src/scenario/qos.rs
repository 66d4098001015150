//! The class-of-service settings that switches and NICs have in common.

use std::borrow::Cow;
use std::ops::Index;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::selector::Numbers;
use super::values::{Auto, Delay, Fraction, Int, Priority, keywords};

pub(crate) const PRIORITIES: usize = 8;
pub(crate) const ROCE_PRIORITY: usize = 3;
pub(crate) const CNP_PRIORITY: usize = 6;
/// The DSCP of Ultra Ethernet's ACKs and trimmed packets, which maps to the priority of CNPs.
pub(crate) const CONTROL_DSCP: u8 = 48;

keywords! {
    /// Which marking chooses a packet's priority.
    Trust {
        /// The DSCP of the IP header.
        Dscp = "dscp",
        /// The PCP of the VLAN tag; untagged frames take the default priority.
        Pcp = "pcp",
        /// Neither: everything takes the default priority.
        None = "none",
    }
}

/// Exceptions to a default map from markings (at most `MAX`) to priorities.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct PriorityMap<const MAX: u32>(
    #[schemars(with = "std::collections::BTreeMap<String, Priority>")] IndexMap<String, Priority>,
);

impl<const MAX: u32> PriorityMap<MAX> {
    /// The priority of a DSCP or PCP. The last entry that covers it wins, so that an override's does.
    pub fn get(&self, marking: u32) -> Option<u8> {
        let covers = |key: &str| key.parse::<Numbers>().is_ok_and(|list| list.contains(marking));
        self.0.iter().rfind(|(key, _)| covers(key)).map(|(_, priority)| priority.0 as u8)
    }
}

impl<'de, const MAX: u32> Deserialize<'de> for PriorityMap<MAX> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let map = IndexMap::<String, Priority>::deserialize(from)?;
        for key in map.keys() {
            if key.parse::<Numbers>().map_err(D::Error::custom)?.max() > MAX {
                let message = format!("`{key}` is not a marking; use keys from 0 to {MAX}");
                return Err(D::Error::custom(message));
            }
        }
        Ok(Self(map))
    }
}

/// One `T` for each priority, keyed `"0"` to `"7"`. Defaults are merged in before it is read.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PerPriority<T>(pub [T; PRIORITIES]);

impl<T> Index<usize> for PerPriority<T> {
    type Output = T;
    fn index(&self, priority: usize) -> &T {
        &self.0[priority]
    }
}

impl<T: Serialize> Serialize for PerPriority<T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(
            self.0.iter().enumerate().map(|(priority, item)| (priority.to_string(), item)),
        )
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PerPriority<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut map = IndexMap::<String, T>::deserialize(from)?;
        let items = (0..PRIORITIES).filter_map(|priority| map.shift_remove(&priority.to_string()));
        match (items.collect::<Vec<_>>().try_into(), map.keys().next()) {
            (Ok(items), None) => Ok(Self(items)),
            (_, stray) => Err(D::Error::custom(format!(
                "`{}` is not a priority; use keys from \"0\" to \"7\"",
                stray.map_or("", String::as_str)
            ))),
        }
    }
}

impl<T: JsonSchema> JsonSchema for PerPriority<T> {
    fn inline_schema() -> bool {
        true
    }
    fn schema_name() -> Cow<'static, str> {
        format!("PerPriority{}", T::schema_name()).into()
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "patternProperties": { "^[0-7]$": generator.subschema_for::<T>() },
            "additionalProperties": false,
        })
    }
}

/// A port's PFC frames.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pause {
    /// The length of the pause that each frame asks for, in quanta of 512 bit times.
    pub quanta: Int<1, 65_535>,
    /// The share of that length after which the frame is sent again; 0 never repeats it.
    pub refresh: Fraction,
    /// How long this port takes to act on a PFC frame; "auto" follows its rate.
    pub response: Auto<Delay>,
}

impl Default for Pause {
    fn default() -> Self {
        Self { quanta: Int(65_535), refresh: Fraction(0.5), response: Auto(None) }
    }
}
