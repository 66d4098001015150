use std::fmt;
use std::str::FromStr;

use super::Time;
use super::number::{self, Quantity, UnitError};

const UNITS: [(u64, &str); 5] = [
    (1_000_000_000_000, "Tbps"),
    (1_000_000_000, "Gbps"),
    (1_000_000, "Mbps"),
    (1000, "Kbps"),
    (1, "bps"),
];

/// A rate in whole bits a second.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rate(u64);

impl Rate {
    /// Within this range one frame's time neither overflows nor rounds to nothing.
    pub const MIN: Self = Self(10_000);
    pub const MAX: Self = Self(100_000_000_000_000);

    /// From bits a second.
    pub const fn from_bps(bps: u64) -> Self {
        Self(bps)
    }

    /// In bits a second.
    pub const fn as_bps(self) -> u64 {
        self.0
    }

    pub const fn from_mbps(mbps: u64) -> Self {
        Self(mbps * 1_000_000)
    }

    pub fn as_gbps(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub fn byte_time(self) -> ByteTime {
        ByteTime((8_000_000_000_000 << ByteTime::FRACTION_BITS) / self.0)
    }

    /// The time that any number of bytes takes, saturating.
    pub fn time_of(self, bytes: u64) -> Time {
        let ps = (u128::from(bytes) * 8_000_000_000_000).div_ceil(self.0.into());
        Time::from_ps(ps.try_into().unwrap_or(u64::MAX))
    }

    /// The bytes that pass in `time`, rounded up.
    pub fn bytes_in(self, time: Time) -> u64 {
        let bytes = (u128::from(time.as_ps()) * u128::from(self.0)).div_ceil(8_000_000_000_000);
        bytes.try_into().unwrap_or(u64::MAX)
    }
}

/// Picoseconds a byte in fixed point, which spares the hot path a division for each frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ByteTime(u64);

impl ByteTime {
    const FRACTION_BITS: u32 = 16;

    /// The time of one frame, rounded up to a picosecond.
    #[inline]
    pub fn of(self, bytes: u32) -> Time {
        Time::from_ps(
            (self.0 * u64::from(bytes) + (1 << Self::FRACTION_BITS) - 1) >> Self::FRACTION_BITS,
        )
    }

    /// The whole bytes that pass in a part of one frame's time.
    pub fn bytes_in(self, time: Time) -> u64 {
        (time.as_ps() << Self::FRACTION_BITS) / self.0
    }
}

impl FromStr for Rate {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let quantity = Quantity::split(text, "100Gbps")?;
        let unit = quantity.unit.to_lowercase();
        let power = unit.chars().next().and_then(|prefix| "kmgt".find(prefix));
        let rest = &unit[usize::from(power.is_some())..];
        let known = ["bps", "b/s", "b/sec", "bit/s", "bits/s", "bit/sec", "bits/sec"]
            .contains(&rest)
            || power.is_some() && ["", "b", "be", "bit", "bits"].contains(&rest);
        if !known {
            return Err(quantity.wrong_unit("rate", "Mbps, Gbps or Gb/s"));
        }
        if quantity.unit.contains('B') && !quantity.unit.ends_with("BE") {
            let cause = format!("is ambiguous: `{}` may be bytes or bits", quantity.unit);
            return Err(quantity.error(cause, "give bits a second, as in 100Gbps or 100 Gb/s"));
        }
        let rate = Self(quantity.times(1000u64.pow(power.map_or(0, |index| index as u32 + 1)))?);
        if !(Self::MIN..=Self::MAX).contains(&rate) {
            let remedy = format!("give a rate from {} to {}", Self::MIN, Self::MAX);
            return Err(quantity.error("is out of range", remedy));
        }
        Ok(rate)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        number::write_exact(f, self.0, &UNITS)
    }
}

super::stored_as_text!(Rate, "a rate in bits a second, such as \"100G\" or \"400 Gb/s\"");
