//! The receive buffer, where data waits for a host that is slower than its link.

use std::collections::VecDeque;

use crate::device::{Options, Packet};
use crate::fabric::nic::ReceiveRules;
use crate::units::{Rate, Time};

#[derive(Debug, Clone)]
pub(super) struct ReceiveBuffer {
    /// The waiting packets, each with its priority.
    packets: VecDeque<(Packet, u8)>,
    /// The options of those that have any, in the same order.
    pub options: VecDeque<Options>,
    /// When the host will have taken the oldest packet.
    pub next_drain_at: Time,
    /// The rate at which the host takes payload, or `None` if it keeps up with any link.
    pub rate: Option<Rate>,
    /// The bytes of frames on each priority: now, and at most.
    pub occupancy: [u64; 8],
    pub peak: [u64; 8],
}

impl ReceiveBuffer {
    pub fn new() -> Self {
        Self {
            rate: None,
            packets: VecDeque::new(),
            options: VecDeque::new(),
            next_drain_at: Time::NEVER,
            occupancy: [0; 8],
            peak: [0; 8],
        }
    }

    /// Stores a packet, or returns false if there is no room.
    pub fn push(
        &mut self,
        now: Time,
        packet: Packet,
        priority: usize,
        rules: &ReceiveRules,
    ) -> bool {
        let occupancy = self.occupancy[priority] + u64::from(packet.frame);
        if occupancy > rules.size {
            return false;
        }
        self.occupancy[priority] = occupancy;
        self.peak[priority] = self.peak[priority].max(occupancy);
        self.packets.push_back((packet, priority as u8));
        if self.packets.len() == 1 {
            self.start_draining(now);
        }
        true
    }

    /// Removes the oldest packet if it is due, and returns it with its priority.
    pub fn pop_due(&mut self, now: Time) -> Option<(Packet, usize)> {
        let (packet, priority) = self.packets.pop_front_if(|_| self.next_drain_at <= now)?;
        self.occupancy[usize::from(priority)] -= u64::from(packet.frame);
        self.start_draining(now);
        Some((packet, priority.into()))
    }

    fn start_draining(&mut self, now: Time) {
        let drain_time = |packet: &Packet| {
            self.rate.map_or(Time::ZERO, |rate| rate.byte_time().of(packet.payload.into()))
        };
        self.next_drain_at =
            self.packets.front().map_or(Time::NEVER, |(packet, _)| now + drain_time(packet));
    }
}
