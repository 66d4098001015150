//! One counter's samples, as the rises between them.

use smallvec::SmallVec;

use super::time::{Micros, seconds};

/// The most stretches of a series, which is as many files as may come out of order.
pub(super) const MAX_STRETCHES: usize = 256;

#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    pub time: Micros,
    pub value: f64,
}

/// How much a counter rose from one time to another.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rise {
    pub span: [Micros; 2],
    pub amount: f64,
    /// Whether the counter fell. `amount` is then its new value, and what came before is lost.
    pub is_reset: bool,
}

impl Rise {
    fn between(first: Sample, second: Sample) -> Self {
        let is_reset = second.value < first.value;
        let amount = second.value - if is_reset { 0.0 } else { first.value };
        Self { span: [first.time, second.time], amount, is_reset }
    }
}

/// What became of a sample.
pub(super) enum Taken {
    Rise(Rise),
    /// It begins a stretch.
    First,
    /// Its time has been covered.
    Repeated,
}

/// The first and the last sample of each stretch that came in order, by time.
#[derive(Debug, Default)]
pub(super) struct Stretches(SmallVec<[[Sample; 2]; 1]>);

impl Stretches {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn take(&mut self, sample: Sample) -> Taken {
        let after = self.0.partition_point(|[first, _]| first.time <= sample.time);
        match after.checked_sub(1).map(|index| &mut self.0[index][1]) {
            Some(last) if sample.time <= last.time => Taken::Repeated,
            Some(last) => Taken::Rise(Rise::between(std::mem::replace(last, sample), sample)),
            None => {
                self.0.insert(0, [sample; 2]);
                Taken::First
            }
        }
    }

    /// The rises from each stretch to the next.
    pub fn joins(&self) -> Vec<Rise> {
        self.0.windows(2).map(|pair| Rise::between(pair[0][1], pair[1][0])).collect()
    }

    pub fn latest(&self) -> Option<f64> {
        Some(self.0.last()?[1].value)
    }
}

/// The sums of a series' rises.
#[derive(Debug, Default)]
pub(super) struct Sums {
    pub amount: f64,
    pub rises: u64,
    pub resets: u64,
    pub gaps: u64,
    shortest: Option<Micros>,
    /// The amount and the time of the rises that are no resets.
    clean: [f64; 2],
}

impl Sums {
    pub fn add(&mut self, Rise { span: [start, end], amount, is_reset }: Rise) {
        let shortest = *self.shortest.insert(self.shortest.unwrap_or(Micros::MAX).min(end - start));
        self.gaps += u64::from(2 * (end - start) > 3 * shortest);
        self.amount += amount;
        self.rises += 1;
        self.resets += u64::from(is_reset);
        if !is_reset {
            self.clean = [self.clean[0] + amount, self.clean[1] + seconds(end - start)];
        }
    }

    /// The rise in a second, where there was no reset.
    pub fn rate(&self) -> Option<f64> {
        (self.clean[1] > 0.0).then(|| self.clean[0] / self.clean[1])
    }

    /// Whether it falls too often to be a counter.
    pub fn is_no_counter(&self) -> bool {
        self.resets >= 3 && 5 * self.resets > self.rises
    }
}
