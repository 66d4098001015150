//! A sum of counters that keeps absent, unknown and zero apart.

use std::iter::Sum;
use std::ops::Add;

/// The default is the sum of no counters, which is not zero.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Count {
    /// The sum of the rises that are known.
    pub at_least: u64,
    is_present: bool,
    has_unknown: bool,
}

impl Count {
    /// One counter's rise, which is `None` if it is unknown.
    pub fn of(rise: Option<u64>) -> Self {
        Self { at_least: rise.unwrap_or(0), is_present: true, has_unknown: rise.is_none() }
    }

    pub fn is_present(self) -> bool {
        self.is_present
    }

    /// The sum, unless there was no counter or one's rise is unknown.
    pub fn exact(self) -> Option<u64> {
        (self.is_present && !self.has_unknown).then_some(self.at_least)
    }

    /// Combines two counts of the same events, so that each event is counted once.
    pub fn overlapping(self, other: Self) -> Self {
        Self { at_least: self.at_least.max(other.at_least), ..self + other }
    }

    /// This count, or `other` if this one has no counter.
    pub fn or(self, other: Self) -> Self {
        if self.is_present { self } else { other }
    }
}

impl Add for Count {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            at_least: self.at_least.saturating_add(other.at_least),
            is_present: self.is_present || other.is_present,
            has_unknown: self.has_unknown || other.has_unknown,
        }
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}
