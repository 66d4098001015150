//! The receive buffer, where data waits for a host that is slower than its link.

use std::collections::VecDeque;

use crate::device::Packet;
use crate::fabric::nic::ReceiveRules;
use crate::units::{Rate, Time};

#[derive(Debug, Clone)]
pub(super) struct Inbound {
    packets: VecDeque<(Packet, u8)>,
    /// When the host will have taken the oldest.
    pub taken_at: Time,
    /// The payload rate that the host takes, if it does not keep up with any link.
    pub rate: Option<Rate>,
    pub held: [u64; 8],
    pub peak: [u64; 8],
}

impl Inbound {
    pub fn new() -> Self {
        Self {
            rate: None,
            packets: VecDeque::new(),
            taken_at: Time::NEVER,
            held: [0; 8],
            peak: [0; 8],
        }
    }

    /// Says whether there was room.
    pub fn store(
        &mut self,
        now: Time,
        packet: Packet,
        priority: usize,
        rules: &ReceiveRules,
    ) -> bool {
        let held = self.held[priority] + u64::from(packet.frame);
        if held > rules.size {
            return false;
        }
        (self.held[priority], self.peak[priority]) = (held, self.peak[priority].max(held));
        self.packets.push_back((packet, priority as u8));
        if self.packets.len() == 1 {
            self.begin_oldest(now);
        }
        true
    }

    /// The oldest packet and its priority, once it is `taken_at`.
    pub fn take(&mut self, now: Time) -> Option<(Packet, usize)> {
        let (packet, priority) = self.packets.pop_front_if(|_| self.taken_at <= now)?;
        self.held[usize::from(priority)] -= u64::from(packet.frame);
        self.begin_oldest(now);
        Some((packet, priority.into()))
    }

    fn begin_oldest(&mut self, now: Time) {
        let takes = |packet: &Packet| {
            self.rate.map_or(Time::ZERO, |rate| rate.byte_time().of(packet.payload.into()))
        };
        self.taken_at = self.packets.front().map_or(Time::NEVER, |(packet, _)| now + takes(packet));
    }
}
