//! The pauses that one port sent on one priority, in bounded space.

use crate::topology::PortId;
use crate::units::Time;

/// One pause, or several in a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PauseInterval {
    pub start: Time,
    pub end: Time,
    pub pauses: u64,
    /// The time from XOFF to XON, summed over those pauses.
    pub paused_time: Time,
    /// The egress port that kept the group's frames waiting. A merge keeps the longer part's.
    pub cause: Option<PortId>,
}

impl PauseInterval {
    fn merge(self, later: Self) -> Self {
        let cause = if later.paused_time > self.paused_time { later.cause } else { self.cause };
        let pauses = self.pauses + later.pauses;
        let held = self.paused_time + later.paused_time;
        Self { start: self.start, end: later.end, pauses, paused_time: held, cause }
    }
}

/// When the log is full, neighbouring intervals merge in pairs, so that it covers the whole run
/// evenly.
#[derive(Debug, Clone, Default)]
pub(crate) struct PauseLog {
    pub intervals: Vec<PauseInterval>,
    /// How often the log has been halved. An interval holds up to 2 to this power of pauses.
    merges: u32,
}

impl PauseLog {
    const CAPACITY: usize = 128;

    pub fn record(&mut self, pause: PauseInterval) {
        if let Some(last) = self.intervals.last_mut().filter(|last| last.pauses < 1 << self.merges)
        {
            *last = last.merge(pause);
            return;
        }
        if self.intervals.len() == Self::CAPACITY {
            for pair in 0..Self::CAPACITY / 2 {
                self.intervals[pair] = self.intervals[2 * pair].merge(self.intervals[2 * pair + 1]);
            }
            self.intervals.truncate(Self::CAPACITY / 2);
            self.merges += 1;
        }
        self.intervals.push(pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_keeps_every_pause_and_its_time() {
        let mut log = PauseLog::default();
        for index in 0..1000 {
            let start = Time::from_us(10 * index);
            let held = Time::from_us(3);
            log.record(PauseInterval {
                start,
                end: start + held,
                pauses: 1,
                paused_time: held,
                cause: None,
            });
        }
        assert_eq!(log.intervals.len(), 1000 / 8);
        assert!(
            log.intervals
                .iter()
                .all(|each| (each.pauses, each.paused_time) == (8, Time::from_us(24)))
        );
        assert_eq!(log.intervals.last().unwrap().end, Time::from_us(9993));
    }
}
