use std::fmt;
use std::str::FromStr;

use super::Time;
use super::number::{self, Quantity, UnitError};

/// A cable's length in millimetres.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Length(u64);

impl Length {
    /// One-way propagation at 5 ns a metre.
    pub fn delay(self) -> Time {
        Time::from_ps(self.0) * 5
    }
}

impl FromStr for Length {
    type Err = UnitError;
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let quantity = Quantity::split(text, "3m")?;
        let scale = match quantity.unit.to_lowercase().as_str() {
            "" if quantity.is_zero() => 1,
            "mm" => 1,
            "cm" => 10,
            "m" | "meter" | "meters" | "metre" | "metres" => 1000,
            "km" => 1_000_000,
            _ => return Err(quantity.wrong_unit("length", "cm, m or km")),
        };
        quantity.times(scale).map(Self)
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        number::write_exact(f, self.0, &[(1_000_000, "km"), (1000, "m"), (1, "mm")])
    }
}

super::stored_as_text!(Length, "a length with its unit, such as \"3m\" or \"2 km\"");
