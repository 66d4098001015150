//! A key and the values to try it at, as `--vary` gives them.

use serde::{Deserialize, Serialize};

use crate::scenario::values::Real;
use crate::units::number::significant;
use crate::units::{Bytes, Rate, Time};
use crate::{Error, Scenario};

const MAX_VALUES: usize = 10_000;
/// The endings of settings that take fractions even between whole numbers.
const FRACTIONAL_KEYS: [&str; 3] = ["alpha", "skew", "slowdown"];

/// One `--vary` flag, with its ranges expanded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub key: String,
    pub values: Vec<String>,
}

/// The unit of a setting's value, which says how to write a number back as a setting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SettingUnit {
    Count,
    Plain,
    Percent,
    Bytes,
    Time,
    Rate,
    /// A length or a number of cells, with its suffix.
    Other(String),
}

impl SettingUnit {
    /// A setting's number, in bytes, microseconds or bits a second where it has such a unit.
    pub fn read(text: &str) -> Option<(f64, Self)> {
        let text = text.trim();
        let other = || {
            let (number, unit) =
                text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let known =
                ["cm", "m", "km", "cell", "cells"].contains(&unit.trim().to_lowercase().as_str());
            Some((number.parse().ok().filter(|_| known)?, Self::Other(unit.trim().to_lowercase())))
        };
        (text.parse::<u64>().ok().map(|count| (count as f64, Self::Count)))
            .or_else(|| {
                text.parse::<Real<0, { u32::MAX }>>().ok().map(|real| {
                    (real.0, if text.ends_with('%') { Self::Percent } else { Self::Plain })
                })
            })
            .or_else(|| text.parse::<Bytes>().ok().map(|bytes| (bytes.get() as f64, Self::Bytes)))
            .or_else(|| text.parse::<Time>().ok().map(|time| (time.as_us(), Self::Time)))
            // `3m` is a length, and `3M` a rate.
            .or_else(|| other().filter(|_| !text.ends_with('M')))
            .or_else(|| text.parse::<Rate>().ok().map(|rate| (rate.as_bps() as f64, Self::Rate)))
    }

    pub fn write(&self, number: f64) -> String {
        match self {
            Self::Count => format!("{:.0}", number.round()),
            Self::Plain => significant(number, 9).to_string(),
            Self::Percent => format!("{}%", significant(100.0 * number, 9)),
            Self::Bytes => Bytes::new(number.round() as u64).to_string(),
            Self::Time => Time::from_ps((number * 1e6).round() as u64).to_string(),
            Self::Rate => Rate::from_bps(number.round() as u64).to_string(),
            Self::Other(unit) => format!("{}{unit}", significant(number, 9)),
        }
    }

    /// The unit in which both can be written. A bare number may be bytes or a share.
    pub fn shared(self, other: Self) -> Option<Self> {
        match (self, other) {
            (a, b) if a == b => Some(a),
            (Self::Count, unit @ (Self::Plain | Self::Percent | Self::Bytes))
            | (unit @ (Self::Plain | Self::Percent | Self::Bytes), Self::Count) => Some(unit),
            (Self::Plain, Self::Percent) | (Self::Percent, Self::Plain) => Some(Self::Percent),
            _ => None,
        }
    }
}

/// Whether two texts are the same value, as `1KB` and `1000` are.
pub(crate) fn same_value(a: &str, b: &str) -> bool {
    a == b
        || SettingUnit::read(a)
            .zip(SettingUnit::read(b))
            .is_some_and(|(a, b)| a.0 == b.0 && a.1.shared(b.1).is_some())
}

impl Axis {
    pub fn parse(flag: &str) -> Result<Self, Error> {
        let refuse = |cause: String| {
            Error::new(
                "--vary",
                cause,
                "write it like nic.mtu=1500,4200, or PATH=10KB..1MB:5, :5:log, :x2 or :+10KB",
            )
        };
        let (key, list) =
            flag.split_once('=').ok_or_else(|| refuse(format!("`{flag}` has no values")))?;
        let takes_fractions = FRACTIONAL_KEYS.iter().any(|end| key.trim().ends_with(end));
        let mut values = indexmap::IndexSet::new();
        for item in split_list(list) {
            let expanded = expand_range(item, takes_fractions);
            values.extend(expanded.map_err(|cause| refuse(format!("`{item}` {cause}")))?);
            if values.len() > MAX_VALUES {
                return Err(refuse(format!("`{key}` is over the limit of {MAX_VALUES} values")));
            }
        }
        if values.is_empty() {
            return Err(refuse(format!("`{flag}` has no values")));
        }
        Ok(Self { key: key.trim().into(), values: values.into_iter().collect() })
    }

    /// Parses the flags that vary `scenarios`, whose errors then name `--vary`.
    pub fn parse_all(flags: &[String], scenarios: &mut [Scenario]) -> Result<Vec<Self>, Error> {
        let axes = flags.iter().map(|flag| Self::parse(flag)).collect::<Result<Vec<_>, _>>()?;
        for scenario in scenarios.iter_mut().filter(|_| !axes.is_empty()) {
            scenario.attribute_changes_to("--vary");
            let draft = scenario.draft();
            for (index, Self { key, .. }) in axes.iter().enumerate() {
                if draft.undoes("seed", key) {
                    let cause = "seeds are paired across points, and not varied";
                    return Err(Error::new("--vary", cause, "use --seeds N"));
                }
                if let Some(earlier) =
                    axes[..index].iter().find(|each| draft.undoes(&each.key, key))
                {
                    let cause = format!("`{}` is varied twice: `{key}` replaces it", earlier.key);
                    return Err(Error::new("--vary", cause, "give all the values in one list"));
                }
            }
        }
        Ok(axes)
    }
}

/// Splits a list at the commas and semicolons that are outside brackets and quotes.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    let mut quoted = false;
    let is_separator = move |c: char| {
        quoted ^= c == '"';
        depth += if quoted { 0 } else { i32::from("[{".contains(c)) - i32::from("]}".contains(c)) };
        depth == 0 && !quoted && ",;".contains(c)
    };
    list.split(is_separator).map(str::trim).filter(|item| !item.is_empty())
}

/// The values of `LOW..HIGH`, or the item itself if it does not begin with a number and two dots.
/// Whole ends give whole values, unless the key `takes_fractions`.
fn expand_range(item: &str, takes_fractions: bool) -> Result<Vec<String>, &'static str> {
    let Some(((low, unit), rest)) =
        item.split_once("..").and_then(|(low, rest)| Some((SettingUnit::read(low)?, rest)))
    else {
        return Ok(vec![item.into()]);
    };
    let (high, steps) = rest.split_once(':').unwrap_or((rest, ""));
    let (high, other) = SettingUnit::read(high).ok_or("does not end in a number")?;
    let mut unit = unit
        .clone()
        .shared(other.clone())
        .or((low == 0.0).then_some(other))
        .ok_or("has ends of different units")?;
    if high <= low {
        return Err("does not rise");
    }
    let steps = steps.trim().to_lowercase();
    let until_high = |numbers: &mut dyn Iterator<Item = f64>| {
        Vec::from_iter(
            numbers.take_while(|&number| number <= high * (1.0 + 1e-9)).take(MAX_VALUES + 1),
        )
    };
    let numbers = if let Some(factor) = steps.strip_prefix(['x', '*']) {
        let factor = factor
            .parse()
            .ok()
            .filter(|&factor: &f64| factor > 1.0 && low > 0.0)
            .ok_or("needs a factor over 1 and a start over 0")?;
        until_high(&mut std::iter::successors(Some(low), |number| Some(number * factor)))
    } else if steps.starts_with('+') || steps.is_empty() && unit == SettingUnit::Count {
        let (step, of_step) = SettingUnit::read(rest.split_once('+').map_or("1", |(_, step)| step))
            .filter(|(step, _)| *step > 0.0)
            .ok_or("needs a step over 0")?;
        unit = unit.shared(of_step).ok_or("has a step of another unit")?;
        until_high(&mut (0..).map(|index| low + step * f64::from(index)))
    } else {
        let (count, log) = steps
            .strip_suffix("log")
            .map_or((steps.as_str(), false), |count| (count.trim_end_matches(':'), true));
        let count = if count.is_empty() {
            5
        } else {
            count
                .parse()
                .ok()
                .filter(|count| (2..=MAX_VALUES).contains(count))
                .ok_or("needs from 2 to 10000 points")?
        };
        if log && low == 0.0 {
            return Err("cannot be spaced by logarithms from 0");
        }
        if unit == SettingUnit::Count && (high <= 1.0 || takes_fractions) {
            unit = SettingUnit::Plain;
        }
        spaced(low, high, count, log)
    };
    Ok(numbers.into_iter().map(|number| unit.write(number)).collect())
}

/// `count` numbers from `low` to `high`, evenly or logarithmically spaced. The ends are exact, and
/// the others are rounded to be readable.
pub(crate) fn spaced(low: f64, high: f64, count: usize, log: bool) -> Vec<f64> {
    let between =
        (1..count - 1).map(|index| index as f64 / (count - 1) as f64).map(|share| match log {
            true => significant(low * (high / low).powf(share), 3),
            false => significant(low + (high - low) * share, 9),
        });
    [low].into_iter().chain(between).chain([high]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_give_their_values() {
        for (list, values) in [
            ("1500, 4200;9000,", "1500 4200 9000"),
            ("host[0,2],{\"a\":1,\"b\":2},../t.json", "host[0,2] {\"a\":1,\"b\":2} ../t.json"),
            ("2..5,8", "2 3 4 5 8"),
            ("10KB..50kb:3", "10KB 30KB 50KB"),
            ("64KiB..256KiB:x2", "64KiB 128KiB 256KiB"),
            ("1KB..1MB:4:log", "1KB 10KB 100KB 1MB"),
            ("1/8..1:x2", "0.125 0.25 0.5 1"),
            ("10%..30%:+10%", "10% 20% 30%"),
            ("0..1:3", "0 0.5 1"),
            ("0..1ms:3", "0s 500us 1ms"),
            ("25G..100G:X2", "25Gbps 50Gbps 100Gbps"),
            ("3m..9m:3", "3m 6m 9m"),
        ] {
            assert_eq!(Axis::parse(&format!("k={list}")).unwrap().values.join(" "), values);
        }
    }

    #[test]
    fn a_range_that_cannot_be_read_says_why() {
        for (list, cause) in [
            ("5..1", "does not rise"),
            ("1KB..2us", "different units"),
            ("1..1000000000", "limit"),
            ("1..x", "number"),
            ("0..8:x2", "over 0"),
            ("", "no values"),
        ] {
            assert!(
                Axis::parse(&format!("k={list}")).unwrap_err().to_string().contains(cause),
                "{list}"
            );
        }
    }
}
