//! The small value types that settings are made of. Each refuses what is out of its range.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::units::number::{Quantity, from_scalar};
use crate::units::{Bytes, Rate, Time, UnitError, stored_as_text};

/// A whole number from `MIN` to `MAX`. A device's knob with a `UNIT` may also be given with one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Int<const MIN: u64, const MAX: u64, const UNIT: char = ' '>(pub u64);

pub(crate) type Micros<const MIN: u64, const MAX: u64> = Int<MIN, MAX, 't'>;
pub(crate) type Mbps<const MIN: u64> = Int<MIN, 100_000_000, 'r'>;
pub(crate) type Percent = Int<0, 100, '%'>;
pub(crate) type Priority = Int<0, 7>;
pub(crate) type Dscp = Int<0, 63>;

/// A count that is not given is one.
impl<const MAX: u64> Default for Int<1, MAX> {
    fn default() -> Self {
        Self(1)
    }
}

impl<const MIN: u64, const MAX: u64, const UNIT: char> FromStr for Int<MIN, MAX, UNIT> {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        parse_int(text, MIN, MAX, UNIT).map(Self)
    }
}

/// Apart from [`Int`], so that it is compiled once and not for each range.
fn parse_int(text: &str, min: u64, max: u64, unit: char) -> Result<u64, UnitError> {
    let millions = |value: u64| value.is_multiple_of(1_000_000).then_some(value / 1_000_000);
    let (unit, converted) = match unit {
        't' => (" microseconds", text.parse().ok().map(Time::as_ps).and_then(millions)),
        'r' => (" Mb/s", text.parse().ok().map(Rate::as_bps).and_then(millions)),
        '%' => (
            " percent",
            text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok()),
        ),
        _ => ("", None),
    };
    let refuse = |cause| UnitError::new(text, cause, format!("give one from {min} to {max}{unit}"));
    let plain = Quantity::split(text, "8").ok().filter(|number| number.unit.is_empty());
    match plain.and_then(|number| number.whole()).or(converted) {
        None => Err(refuse("is not a whole number in range")),
        Some(value) if (min..=max).contains(&value) => Ok(value),
        Some(_) => Err(refuse("is outside the limit for this number")),
    }
}

fn int_schema(min: u64, max: u64) -> Schema {
    json_schema!({ "type": "integer", "minimum": min, "maximum": max })
}

impl<const MIN: u64, const MAX: u64, const UNIT: char> Display for Int<MIN, MAX, UNIT> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de, const MIN: u64, const MAX: u64, const UNIT: char> Deserialize<'de>
    for Int<MIN, MAX, UNIT>
{
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_scalar(from, "a whole number")
    }
}

impl<const MIN: u64, const MAX: u64, const UNIT: char> JsonSchema for Int<MIN, MAX, UNIT> {
    fn inline_schema() -> bool {
        true
    }
    fn schema_name() -> Cow<'static, str> {
        format!("Int{MIN}To{MAX}").into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        int_schema(MIN, MAX)
    }
}

/// On or off. Devices' own tools write these as 0 and 1, or as words.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Flag(pub bool);

impl FromStr for Flag {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        match text.trim().to_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Ok(Self(true)),
            "false" | "off" | "no" | "0" => Ok(Self(false)),
            _ => Err(UnitError::new(text, "is neither on nor off", "write true or false")),
        }
    }
}

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_scalar(from, "true or false")
    }
}

impl JsonSchema for Flag {
    fn schema_name() -> Cow<'static, str> {
        "Flag".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "enum": [true, false, 0, 1] })
    }
}

/// A value, or `"auto"` to have it worked out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Auto<T>(pub Option<T>);

impl<T> Default for Auto<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: FromStr> FromStr for Auto<T> {
    type Err = T::Err;
    fn from_str(text: &str) -> Result<Self, T::Err> {
        (!text.trim().eq_ignore_ascii_case("auto")).then(|| text.parse()).transpose().map(Self)
    }
}

impl<T: Serialize> Serialize for Auto<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(value) => value.serialize(to),
            None => to.serialize_str("auto"),
        }
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Auto<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_scalar(from, "a value or \"auto\"")
    }
}

impl<T: JsonSchema> JsonSchema for Auto<T> {
    fn inline_schema() -> bool {
        true
    }
    fn schema_name() -> Cow<'static, str> {
        format!("Auto{}", T::schema_name()).into()
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "const": "auto" }, generator.subschema_for::<T>()] })
    }
}

/// An amount of a switch's buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Bytes(Bytes),
    Cells(u64),
}

impl Space {
    pub const fn bytes(bytes: u64) -> Self {
        Self::Bytes(Bytes::new(bytes))
    }

    pub fn in_bytes(self, cell: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.get(),
            Self::Cells(cells) => cells.saturating_mul(cell),
        }
    }

    /// Whole cells, rounded up as devices round what they are given.
    pub fn in_cells(self, cell: u64) -> u64 {
        self.in_bytes(cell).div_ceil(cell)
    }
}

impl FromStr for Space {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let quantity = Quantity::split(text, "150KB")?;
        match quantity.unit.to_lowercase().as_str() {
            "cell" | "cells" => quantity.times(1).map(Self::Cells),
            _ => text.parse().map(Self::Bytes),
        }
    }
}

impl Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => bytes.fmt(f),
            Self::Cells(cells) => write!(f, "{cells} cells"),
        }
    }
}

stored_as_text!(Space, "an amount of buffer, such as \"150KB\", \"32MiB\" or \"600 cells\"");

/// A time of at most `MAX_US` microseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Span<const MAX_US: u64>(pub Time);

/// A link's delay or a device's latency.
pub(crate) type Delay = Span<{ super::limits::DELAY.as_ps() / 1_000_000 }>;
/// A time within the longest run.
pub(crate) type RunTime = Span<{ super::limits::RUN_TIME.as_ps() / 1_000_000 }>;

impl<const MAX_US: u64> FromStr for Span<MAX_US> {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let time = text.parse()?;
        let limit = Time::from_us(MAX_US);
        if time > limit {
            return Err(UnitError::new(text, "is over the limit", format!("give at most {limit}")));
        }
        Ok(Self(time))
    }
}

impl<'de, const MAX_US: u64> Deserialize<'de> for Span<MAX_US> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_scalar(from, "a time such as \"2us\"")
    }
}

/// Reads `0.125`, `1/8` or `12.5%`.
fn ratio(text: &str) -> Option<f64> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|value| value.is_finite());
    match (text.split_once('/'), text.trim().strip_suffix('%')) {
        (Some((numerator, denominator)), _) => Some(number(numerator)? / number(denominator)?),
        (None, Some(percent)) => Some(number(percent)? / 100.0),
        (None, None) => number(text),
    }
}

/// A probability or share, from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Fraction(pub f64);

impl Fraction {
    /// The share in whole percent, as devices take it. It is 0 only for 0, which turns marking off.
    pub fn whole_percent(self) -> u64 {
        ((100.0 * self.0).round() as u64).clamp(u64::from(self.0 > 0.0), 100)
    }
}

impl FromStr for Fraction {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let share = ratio(text).filter(|share| (0.0..=1.0).contains(share));
        let remedy = "write a percentage with its sign, as \"20%\", or a fraction, as 0.2";
        share.map(Self).ok_or_else(|| UnitError::new(text, "is not between 0 and 1", remedy))
    }
}

impl Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let percent = (self.0 * 1e5).round() / 1e3;
        if percent / 100.0 == self.0 { write!(f, "{percent}%") } else { self.0.fmt(f) }
    }
}

stored_as_text!(Fraction, "a share, such as \"20%\", 0.2 or \"1/5\"");

/// A number from `MIN` to `MAX` that need not be whole.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Real<const MIN: u32, const MAX: u32>(pub f64);

impl<const MIN: u32, const MAX: u32> FromStr for Real<MIN, MAX> {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let value = ratio(text).filter(|value| (f64::from(MIN)..=f64::from(MAX)).contains(value));
        let remedy = format!("give one from {MIN} to {MAX}, such as 1.5");
        value.map(Self).ok_or_else(|| UnitError::new(text, "is not a number in range", remedy))
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Real<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_scalar(from, "a number")
    }
}

/// The dynamic-threshold factor: a group may hold alpha times what is still free.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Alpha(pub f64);

impl Alpha {
    pub const UNLIMITED: Self = Self(f64::INFINITY);

    /// The exponent of the nearest power of two, which is how devices take an alpha.
    pub fn nearest_exponent(self, least: i32, most: i32) -> i32 {
        self.0.log2().round().clamp(least.into(), most.into()) as i32
    }
}

impl FromStr for Alpha {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        if ["inf", "infinite", "infinity", "unlimited"].contains(&&*text.trim().to_lowercase()) {
            return Ok(Self::UNLIMITED);
        }
        let alpha = ratio(text).filter(|alpha| (0.0..=1024.0).contains(alpha));
        let remedy =
            "give the factor itself and not its logarithm, such as 0.125, \"1/8\" or \"inf\"";
        alpha
            .map(Self)
            .ok_or_else(|| UnitError::new(text, "is not an alpha from 0 to 1024", remedy))
    }
}

impl Display for Alpha {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

stored_as_text!(Alpha, "a dynamic-threshold factor, such as 0.125, \"1/8\" or \"inf\"");

/// An enum that is written as one word, in any letter case and with `-` or `_`.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
        pub(crate) enum $name { $($(#[$each])* #[serde(rename = $word)] $variant),+ }

        impl std::str::FromStr for $name {
            type Err = $crate::units::UnitError;
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let plain = |word: &str| word.to_lowercase().replace(['-', '_', ' '], "");
                $(if plain(text) == plain($word) { return Ok(Self::$variant); })+
                let remedy = $crate::scenario::suggest(text, &[$($word),+]);
                Err(Self::Err::new(text, "is not known here", remedy))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word),+ })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::units::number::from_scalar(from, concat!("one of" $(, " ", $word)+))
            }
        }
    };
}
pub(crate) use keywords;
