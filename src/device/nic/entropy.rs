//! Ultra Ethernet's spraying: the entropy value of each packet, from which switches hash its path.
//!
//! A sender walks over all its values, in an order that changes with each pass. With `mixed`
//! spraying it first reuses the values that came back unmarked, and its walk skips those that have
//! a penalty from a mark, a trim or a timeout.

use std::collections::VecDeque;

use crate::scenario::congestion::{Nscc, Spraying};
use crate::topology::hash::{self, Purpose};

const MAX_PENALTY: u8 = 15;

/// What became of a packet.
#[derive(Debug, Clone, Copy)]
pub(super) enum PathFeedback {
    Clear,
    Marked,
    /// It was trimmed before the last hop, which all paths share.
    Trimmed,
    TimedOut,
}

/// The flow hash of a packet with this entropy value. The value is its lowest byte, so that a reply
/// can take the same value, and so bring it back.
pub(super) fn sprayed_hash(flow_hash: u32, entropy: u8) -> u32 {
    let mixed = hash::mix(flow_hash.into(), Purpose::Entropy, &[entropy.into()]);
    mixed as u32 & !0xff | u32::from(entropy)
}

pub(super) fn entropy_of(sprayed_hash: u32) -> u8 {
    sprayed_hash as u8
}

#[derive(Debug, Clone)]
pub(super) struct EntropyPicker {
    flow_hash: u32,
    heeds_feedback: bool,
    /// By entropy value. Their number is a power of two.
    penalties: Box<[u8]>,
    /// The values that came back clear, oldest first.
    clear: VecDeque<u8>,
    steps: u64,
    /// What this pass's steps are XORed with.
    pass_mask: u64,
}

impl EntropyPicker {
    pub fn new(flow_hash: u32, settings: &Nscc) -> Self {
        Self {
            flow_hash,
            heeds_feedback: settings.spraying == Spraying::Mixed,
            penalties: vec![0; settings.entropies.0 as usize].into(),
            clear: VecDeque::new(),
            steps: 0,
            pass_mask: 0,
        }
    }

    /// The flow hash of the next packet.
    pub fn next_hash(&mut self) -> u32 {
        let entropy = self.clear.pop_front().unwrap_or_else(|| self.walk());
        sprayed_hash(self.flow_hash, entropy)
    }

    /// The next value without a penalty, if any is. The first one skipped has its penalty eased.
    fn walk(&mut self) -> u8 {
        let mut entropy = self.step();
        let first = entropy;
        for _ in 1..self.penalties.len() {
            if self.penalties[entropy] == 0 {
                break;
            }
            entropy = self.step();
        }
        self.penalties[first] = self.penalties[first].saturating_sub(1);
        entropy as u8
    }

    fn step(&mut self) -> usize {
        let values = self.penalties.len() as u64;
        if self.steps & (values - 1) == 0 {
            self.pass_mask = hash::mix(self.flow_hash.into(), Purpose::Entropy, &[0, self.steps]);
        }
        self.steps += 1;
        (((self.steps - 1) ^ self.pass_mask) & (values - 1)) as usize
    }

    /// `hash` is that of the packet, or of its reply.
    pub fn on_feedback(&mut self, hash: u32, feedback: PathFeedback) {
        let entropy = entropy_of(hash);
        let more = match feedback {
            _ if !self.heeds_feedback => return,
            PathFeedback::Clear => return self.clear.push_back(entropy),
            PathFeedback::Marked => 1,
            PathFeedback::Trimmed => 4,
            PathFeedback::TimedOut => MAX_PENALTY,
        };
        let penalty = &mut self.penalties[usize::from(entropy)];
        *penalty = (*penalty + more).min(MAX_PENALTY);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn take(picker: &mut EntropyPicker, count: usize) -> BTreeSet<u8> {
        (0..count).map(|_| entropy_of(picker.next_hash())).collect()
    }

    #[test]
    fn a_pass_takes_each_value_once_and_feedback_goes_before_it() {
        let mut picker = EntropyPicker::new(77, &Nscc::default());
        assert!(take(&mut picker, 64).into_iter().eq(0..64));
        picker.on_feedback(9, PathFeedback::Clear);
        picker.on_feedback(5, PathFeedback::Trimmed);
        assert_eq!(take(&mut picker, 1), [9].into());
        // A trim's penalty lasts for four passes.
        assert!(!take(&mut picker, 4 * 63).contains(&5));
        assert!(take(&mut picker, 65).contains(&5));
    }
}
