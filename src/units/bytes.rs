use std::fmt;
use std::str::FromStr;

use super::number::{self, Quantity, UnitError};

const DECIMAL: [(u64, &str); 5] =
    [(1_000_000_000_000, "TB"), (1_000_000_000, "GB"), (1_000_000, "MB"), (1000, "KB"), (1, "B")];
const BINARY: [(u64, &str); 4] =
    [(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];

/// A size in whole bytes. KB is 1000 and KiB is 1024.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bytes(u64);

impl Bytes {
    /// From a count of bytes.
    pub const fn new(bytes: u64) -> Self {
        Self(bytes)
    }

    /// The count of bytes.
    pub const fn get(self) -> u64 {
        self.0
    }

    /// To three digits, for reading.
    pub fn rounded(self) -> String {
        number::rounded(self.0 as f64, &DECIMAL)
    }
}

impl FromStr for Bytes {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let quantity = Quantity::split(text, "64KiB")?;
        let unit = quantity.unit.to_lowercase();
        let power = unit.chars().next().and_then(|prefix| "kmgt".find(prefix));
        let rest = &unit[usize::from(power.is_some())..];
        let prefix = unit[..unit.len() - rest.len()].to_uppercase();
        let power = power.map_or(0, |index| index as u32 + 1);
        // In `10mb` the case says nothing, but in `10Mb` it says bits.
        let says_bits = quantity.unit.ends_with('b') && quantity.unit != unit;
        let base: u64 = match rest {
            "" if power > 0 => {
                let cause = format!("is ambiguous: `{prefix}` may be decimal or binary");
                return Err(quantity.error(cause, format!("write {prefix}B or {prefix}iB")));
            }
            "b" | "ib" if says_bits => {
                let cause = format!("is ambiguous: `{}` may be bits or bytes", quantity.unit);
                return Err(quantity.error(cause, format!("write {prefix}B or {prefix}iB")));
            }
            "" | "b" | "byte" | "bytes" => 1000,
            "ib" if power > 0 => 1024,
            _ => return Err(quantity.wrong_unit("size", "B, KB, KiB, MB, MiB, GB or GiB")),
        };
        quantity.times(base.pow(power)).map(Self)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let whole = |(scale, _): &&(u64, &str)| self.0 > 0 && self.0.is_multiple_of(*scale);
        match BINARY.iter().find(whole) {
            Some((scale, name)) if !self.0.is_multiple_of(10_000) => {
                write!(f, "{}{name}", self.0 / scale)
            }
            _ => number::write_exact(f, self.0, &DECIMAL),
        }
    }
}

super::stored_as_text!(Bytes, "a size, such as 4096, \"64KiB\" or \"1.5 MB\"");
