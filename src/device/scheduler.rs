//! Which priority a port sends next: the highest strict one, or else the weighted ones, which
//! share bytes by their weights.

use super::priorities;
use crate::fabric::port::Scheduling;

#[derive(Debug, Clone, Default)]
pub(super) struct EgressScheduler {
    /// How far each weighted priority is ahead of the one last served, in bytes over weight.
    lead: [u32; 8],
}

impl EgressScheduler {
    /// `eligible` has a bit for each priority that could send, and is not zero.
    #[inline(always)]
    pub fn pick(&self, eligible: u8, rules: &Scheduling) -> usize {
        (if is_single(eligible) {
            eligible.trailing_zeros() as usize
        } else {
            self.arbitrate(eligible, rules)
        }) & 7
    }

    #[inline(never)]
    fn arbitrate(&self, eligible: u8, rules: &Scheduling) -> usize {
        match eligible & rules.strict {
            0 => priorities(eligible).min_by_key(|&priority| self.lead[priority]).unwrap_or(0),
            strict => strict.ilog2() as usize,
        }
    }

    /// Accounts for a frame that was sent. Only one that kept another priority waiting counts, so
    /// an idle priority saves up no credit.
    #[inline(always)]
    pub fn charge(&mut self, priority: usize, bytes: u32, eligible: u8, rules: &Scheduling) {
        if !is_single(eligible) && eligible & rules.strict == 0 {
            let served = self.lead[priority];
            self.lead = self.lead.map(|lead| lead.saturating_sub(served));
            self.lead[priority] = (bytes << 16) / rules.weights[priority];
        }
    }
}

#[inline(always)]
fn is_single(eligible: u8) -> bool {
    eligible & (eligible - 1) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_share_bytes_and_not_frames() {
        let rules = Scheduling { strict: 0, weights: [1, 3, 1, 1, 1, 1, 1, 1] };
        let mut scheduler = EgressScheduler::default();
        let mut sent = [0u32; 2];
        for _ in 0..50_000 {
            let priority = scheduler.pick(0b11, &rules);
            let bytes = [4000, 100][priority];
            scheduler.charge(priority, bytes, 0b11, &rules);
            sent[priority] += bytes;
        }
        assert!(sent[1].abs_diff(3 * sent[0]) <= 3 * 4000, "{sent:?}");
    }

    #[test]
    fn the_highest_strict_priority_goes_first() {
        let rules = Scheduling { strict: 0b0010_0010, weights: [1; 8] };
        assert_eq!(EgressScheduler::default().pick(0b1010_1010, &rules), 5);
        assert_eq!(EgressScheduler::default().pick(0b1000_1010, &rules), 1);
    }
}
