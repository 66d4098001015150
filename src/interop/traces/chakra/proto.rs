//! The messages of Chakra's `et_def.proto`, with the fields that are used here.

use prost::{Message, Oneof};

// A node's types.
pub(super) const METADATA: i32 = 1;
pub(super) const LOAD: i32 = 2;
pub(super) const STORE: i32 = 3;
pub(super) const COMPUTE: i32 = 4;
pub(super) const SEND: i32 = 5;
pub(super) const RECEIVE: i32 = 6;
pub(super) const COLLECTIVE: i32 = 7;

#[derive(Message)]
pub(super) struct GlobalMetadata {
    #[prost(string, tag = "1")]
    pub version: String,
    #[prost(message, repeated, tag = "2")]
    pub attr: Vec<Attribute>,
    /// No metadata has this field, and so it shows a file that begins with a node.
    #[prost(int32, optional, tag = "3")]
    pub node_type: Option<i32>,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(int32, tag = "3")]
    pub node_type: i32,
    #[prost(uint64, repeated, tag = "4")]
    pub ctrl_deps: Vec<u64>,
    #[prost(uint64, repeated, tag = "5")]
    pub data_deps: Vec<u64>,
    #[prost(uint64, tag = "7")]
    pub duration_micros: u64,
    #[prost(message, optional, tag = "8")]
    pub inputs: Option<Inputs>,
    #[prost(message, repeated, tag = "10")]
    pub attr: Vec<Attribute>,
}

#[derive(Message)]
pub(super) struct Inputs {
    #[prost(string, tag = "1")]
    pub values: String,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(oneof = "Value", tags = "3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 28, 29")]
    pub value: Option<Value>,
}

#[derive(Oneof)]
pub(super) enum Value {
    #[prost(double, tag = "3")]
    Double(f64),
    #[prost(float, tag = "5")]
    Float(f32),
    #[prost(int32, tag = "7")]
    Int32(i32),
    #[prost(int64, tag = "9")]
    Int64(i64),
    #[prost(uint32, tag = "11")]
    Uint32(u32),
    #[prost(uint64, tag = "13")]
    Uint64(u64),
    #[prost(sint32, tag = "15")]
    Sint32(i32),
    #[prost(sint64, tag = "17")]
    Sint64(i64),
    #[prost(fixed32, tag = "19")]
    Fixed32(u32),
    #[prost(fixed64, tag = "21")]
    Fixed64(u64),
    #[prost(sfixed32, tag = "23")]
    Sfixed32(i32),
    #[prost(sfixed64, tag = "25")]
    Sfixed64(i64),
    #[prost(bool, tag = "27")]
    Bool(bool),
    #[prost(message, tag = "28")]
    Bools(Bools),
    #[prost(string, tag = "29")]
    Text(String),
}

#[derive(Message)]
pub(super) struct Bools {
    #[prost(bool, repeated, tag = "1")]
    pub values: Vec<bool>,
}

impl Value {
    /// The value as a count, whichever width its producer chose.
    pub fn count(&self) -> Option<u64> {
        let rounded = |real: f64| (real >= 0.0).then_some(real.round() as u64);
        match *self {
            Self::Double(real) => rounded(real),
            Self::Float(real) => rounded(real.into()),
            Self::Int32(n) | Self::Sint32(n) | Self::Sfixed32(n) => n.try_into().ok(),
            Self::Int64(n) | Self::Sint64(n) | Self::Sfixed64(n) => n.try_into().ok(),
            Self::Uint32(n) | Self::Fixed32(n) => Some(n.into()),
            Self::Uint64(n) | Self::Fixed64(n) => Some(n),
            Self::Bool(flag) => Some(flag.into()),
            Self::Text(ref text) => text.parse().ok(),
            Self::Bools(_) => None,
        }
    }
}

/// The value of the attribute `name`.
pub(super) fn find<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Value> {
    attributes.iter().find(|attribute| attribute.name == name)?.value.as_ref()
}
