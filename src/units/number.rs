//! The decimal number in front of a unit, read without going through floating point.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error as _};
use serde_json::Value;

/// Why a quantity could not be read, and how to write it instead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnitError(String);

impl UnitError {
    pub(crate) fn new(text: &str, cause: impl Display, remedy: impl Display) -> Self {
        Self(format!("`{}` {cause}; {remedy}", text.trim()))
    }
}

impl Display for UnitError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UnitError {}

/// `digits × 10^exponent`, and the unit that followed it.
pub(crate) struct Quantity<'a> {
    text: &'a str,
    digits: u128,
    exponent: i32,
    pub unit: &'a str,
}

impl<'a> Quantity<'a> {
    /// Splits `1.5 MB` into its number and its unit. `example` is shown if it is not of that form.
    pub fn split(text: &'a str, example: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let refuse = |cause| UnitError::new(text, cause, format_args!("write it like {example}"));
        if text.starts_with('-') {
            return Err(refuse("is negative"));
        }
        let end = text.find(|c: char| !c.is_ascii_digit() && !"._,".contains(c));
        let (number, rest) = text.split_at(end.unwrap_or(text.len()));
        if number.contains(',') {
            let cause = "is ambiguous: a comma may mark decimals or thousands";
            return Err(UnitError::new(text, cause, "use a decimal point and no grouping"));
        }
        let number = number.replace('_', "");
        let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
        let fraction = fraction.get(..20).unwrap_or(fraction);
        let digits = format!("{whole}{fraction}").parse().map_err(|_| refuse("is not a number"))?;
        let (power, unit) = split_exponent(rest);
        let exponent = i32::from(power) - fraction.len() as i32;
        Ok(Self { text, digits, exponent, unit: unit.trim() })
    }

    pub fn is_zero(&self) -> bool {
        self.digits == 0
    }

    /// The number itself, if it has no fraction and fits.
    pub fn whole(&self) -> Option<u64> {
        let power = 10u128.checked_pow(self.exponent.unsigned_abs())?;
        (self.exponent >= 0 || self.digits.is_multiple_of(power)).then(|| self.times(1).ok())?
    }

    /// The number times `scale`, to the nearest integer.
    pub fn times(&self, scale: u64) -> Result<u64, UnitError> {
        let scaled = self.digits.checked_mul(scale.into());
        let power = 10u128.checked_pow(self.exponent.unsigned_abs());
        let value = scaled.and_then(|scaled| match power {
            Some(power) if self.exponent < 0 => Some(scaled.checked_add(power / 2)? / power),
            None if self.exponent < 0 => Some(0),
            _ => scaled.checked_mul(power?),
        });
        match value.and_then(|value| u64::try_from(value).ok()) {
            None => Err(self.error("is too large", "check the number and its unit")),
            Some(0) if !self.is_zero() => {
                Err(self.error("is too small to tell from zero", "check the number and its unit"))
            }
            Some(value) => Ok(value),
        }
    }

    pub fn error(&self, cause: impl Display, remedy: impl Display) -> UnitError {
        UnitError::new(self.text, cause, remedy)
    }

    /// The error for a unit that is missing or is not one of `known`.
    pub fn wrong_unit(&self, kind: &str, known: &str) -> UnitError {
        match self.unit {
            "" => self.error("has no unit", format_args!("add one of {known}")),
            unit => self.error(
                format_args!("is not a {kind}"),
                format_args!("replace `{unit}` with one of {known}"),
            ),
        }
    }
}

fn split_exponent(text: &str) -> (i16, &str) {
    let Some(rest) = text.strip_prefix(['e', 'E']) else { return (0, text) };
    let end = rest.find(|c: char| !c.is_ascii_digit() && c != '-' && c != '+');
    let (power, unit) = rest.split_at(end.unwrap_or(rest.len()));
    power.parse().map_or((0, text), |power| (power, unit))
}

/// Writes `value` exactly, in the largest of `units` (listed largest first) that needs at most
/// three decimals.
pub(crate) fn write_exact(
    f: &mut fmt::Formatter,
    value: u64,
    units: &[(u64, &str)],
) -> fmt::Result {
    let thousandths = u128::from(value) * 1000;
    let fits = |(scale, _): &&(u64, &str)| value >= *scale && thousandths % u128::from(*scale) == 0;
    let (scale, name) = units.iter().find(fits).unwrap_or(&units[units.len() - 1]);
    let decimals = format!(".{:03}", thousandths / u128::from(*scale) % 1000);
    write!(f, "{}{}{name}", value / scale, decimals.trim_end_matches('0').trim_end_matches('.'))
}

/// `value` to about three digits, in the largest of `units` (listed largest first) that it fills.
pub(crate) fn rounded(value: f64, units: &[(u64, &str)]) -> String {
    let filled = units.iter().find(|(scale, _)| value >= *scale as f64);
    let (scale, name) = filled.unwrap_or(&units[units.len() - 1]);
    let value = value / *scale as f64;
    let decimals = match value {
        _ if value.fract() == 0.0 => 0,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {name}")
}

/// Reads a JSON string, number or boolean through `FromStr`.
pub(crate) fn from_scalar<'de, D, T>(from: D, about: &str) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    scalar_text(from, about)?.parse().map_err(D::Error::custom)
}

/// Apart from [`from_scalar`], so that it is not compiled again for each type.
fn scalar_text<'de, D: Deserializer<'de>>(from: D, about: &str) -> Result<String, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) => Ok(text),
        scalar @ (Value::Number(_) | Value::Bool(_)) => Ok(scalar.to_string()),
        _ => Err(D::Error::custom(format!("this takes a single value; give {about}"))),
    }
}

/// Rounds to `digits` significant digits.
#[cfg(feature = "cli")]
pub(crate) fn significant(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number)
}
