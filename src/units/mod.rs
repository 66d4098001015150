//! Quantities as distinct integer types, parsed and printed as people write them.

mod bytes;
mod length;
pub(crate) mod number;
mod rate;
mod time;

pub(crate) use bytes::Bytes;
pub(crate) use length::Length;
pub use number::UnitError;
pub(crate) use rate::{ByteTime, Rate};
pub use time::Time;

/// Stores a type as the text of its `Display` and reads it back through `FromStr`, so that a file,
/// a flag and the schema all share one spelling. JSON numbers and booleans are read as their text.
macro_rules! stored_as_text {
    ($type:ty, $about:expr) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::units::number::from_scalar(from, $about)
            }
        }
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": ["string", "number"], "description": $about })
            }
        }
    };
}
pub(crate) use stored_as_text;

#[cfg(test)]
mod tests;
