//! Where a unit stands in its burst: a run of one call's units without a long rest, such as a pass
//! through the layers.

use crate::units::Time;

/// A rest is this many times as long as the usual time from one unit to the next.
const REST: u64 = 8;

#[derive(Debug, Clone, Default)]
pub(super) struct Bursts {
    /// The present unit's place in its burst, and the length of the burst before.
    pub place: usize,
    pub last_length: Option<usize>,
    /// Whether no unit of the present burst has been skipped.
    pub is_unbroken: bool,
    /// Whether the first unit that it sees is somewhere within a burst, and so opens none.
    pub began_earlier: bool,
    last_start: Option<Time>,
    /// The times between the starts of units, outside rests: their sum and their number.
    periods: (Time, u64),
}

impl Bursts {
    pub fn begin_unit(&mut self, start: Time) {
        let Some(last) = self.last_start.replace(start) else {
            self.is_unbroken = !self.began_earlier;
            return;
        };
        let period = start.saturating_sub(last);
        if self.period().is_some_and(|usual| period > usual * REST) {
            self.last_length = Some(self.place + 1);
            self.place = 0;
            self.is_unbroken = true;
        } else {
            self.place += 1;
            self.periods = (self.periods.0 + period, self.periods.1 + 1);
        }
    }

    /// The usual time from one unit to the next.
    pub fn period(&self) -> Option<Time> {
        self.periods.0.as_ps().checked_div(self.periods.1).map(Time::from_ps)
    }
}
