//! When a RoCE queue pair that hears nothing resends, and when it gives up.
//!
//! By the standard it resends after each `timeout`, and gives up when `retries` have not helped.
//!
//! With adaptive retransmission, as measured on a ConnectX-6, the first wait is short and each next
//! one is twice as long, up to the timeout or 268 ms if that is longer. All of those resends use
//! one retry together. The waits that follow are twice that limit. A `timeout` that is no longer
//! than the first wait leaves no room for any of this.

use crate::fabric::nic::NicRules;
use crate::units::Time;

/// A ConnectX takes any shorter timeout as this one, 4.096 us × 2^16.
const MIN_ADAPTIVE_LIMIT: Time = Time::from_ns(4096 << 16);

/// The NIC wakes a queue pair after each period of its first wait, however long the present wait
/// is. So progress, which brings the first wait back, never has to move a wake-up forward.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C, packed)]
pub(super) struct RetryTimer {
    /// The periods since the last resend.
    periods: u32,
    resends: u8,
}

/// What a queue pair does when a period has passed in silence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expiry {
    Wait,
    Resend,
    GiveUp,
}

impl RetryTimer {
    /// The time between wake-ups.
    #[inline(always)]
    pub fn period(timeout: Time, rules: &NicRules) -> Time {
        if timeout == Time::NEVER { timeout } else { timeout.min(rules.adaptive_timeout) }
    }

    pub fn on_period(&mut self, timeout: Time, rules: &NicRules) -> Expiry {
        let (periods, is_last) = self.wait(timeout, rules);
        self.periods += 1;
        if u64::from(self.periods) < periods {
            return Expiry::Wait;
        }
        *self = Self { periods: 0, resends: self.resends.saturating_add(1) };
        if is_last { Expiry::GiveUp } else { Expiry::Resend }
    }

    /// The periods of the present wait, and whether the queue pair gives up at its end.
    fn wait(&self, timeout: Time, rules: &NicRules) -> (u64, bool) {
        if rules.adaptive_timeout >= timeout {
            return (1, self.resends >= rules.retries);
        }
        let period = Self::period(timeout, rules).as_ps();
        let limit = timeout.max(MIN_ADAPTIVE_LIMIT).as_ps() / period;
        match u32::from(self.resends).checked_sub(limit.ilog2() + 1) {
            None => (1 << self.resends, rules.retries == 0),
            Some(ordinary) => (2 * limit, ordinary + 2 >= rules.retries.into()),
        }
    }
}
