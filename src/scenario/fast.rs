//! The key `fast`: whether a run may skip what repeats, and at what error.

use std::borrow::Cow;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::values::{Flag, Fraction};
use crate::units::UnitError;
use crate::units::number::from_scalar;

/// The error to aim for, as a share of a job's time, or `None` for the exact engine.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Fast(pub Option<f64>);

impl Fast {
    pub const DEFAULT_ERROR: f64 = 0.03;

    pub fn is_off(&self) -> bool {
        self.0.is_none()
    }
}

impl FromStr for Fast {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        // A bare 1 is more likely meant as 1% than as `true`, which is 3%.
        if let Some(Flag(is_on)) = text.parse().ok().filter(|_| text.trim() != "1") {
            return Ok(Self(is_on.then_some(Self::DEFAULT_ERROR)));
        }
        let error = text.parse().ok().map(|Fraction(error)| error);
        let error = error.filter(|error| (0.001..=0.5).contains(error));
        error.map(|error| Self(Some(error))).ok_or_else(|| {
            UnitError::new(text, "is no error to aim for", "write true, false, or 0.1% to 50%")
        })
    }
}

impl Serialize for Fast {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Some(error) => to.serialize_f64(error),
            None => to.serialize_bool(false),
        }
    }
}

impl<'de> Deserialize<'de> for Fast {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_scalar(from, "true, false or an error such as \"3%\"")
    }
}

impl JsonSchema for Fast {
    fn schema_name() -> Cow<'static, str> {
        "Fast".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["boolean", "number", "string"] })
    }
}
