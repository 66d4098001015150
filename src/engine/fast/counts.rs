//! The counters of one direction of a link, which are scaled up for what is skipped.

use std::ops::{Index, IndexMut};

use crate::device::Node;
use crate::topology::PortId;
use crate::units::Time;

/// The sending port counts the first four. The receiving port counts what it sends in answer.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Count {
    WireBytes,
    DataPackets,
    Marks,
    PausedPs,
    Cnps,
    Acks,
    Pauses,
    Resumes,
    Refreshes,
    /// Drops at either end, and what a NIC does about a packet that is lost or out of order.
    Losses,
}

impl Count {
    pub fn is_of_sender(self) -> bool {
        self as usize <= Self::PausedPs as usize
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Counts([f64; Count::Losses as usize + 1]);

impl Counts {
    /// What the two ends of a link have counted so far.
    pub fn read([(sender, out), (receiver, back)]: [(&Node, PortId); 2], now: Time) -> Self {
        let sent = sender.sample_counters(out, now);
        let answered = receiver.sample_counters(back, now);
        let nic = |node: &Node, port| node.as_host().map(|host| host.nic(port).counts);
        let pfc = &receiver.mac(back).pfc;
        let counts = [
            sent.wire_bytes,
            sender.mac(out).data_packets,
            sent.marks,
            sent.paused.as_ps(),
            answered.cnps,
            nic(receiver, back).map_or(0, |counts| counts.acks),
            answered.pauses,
            pfc.resumes_sent,
            pfc.refreshes(now),
            sent.drops
                + answered.drops
                + nic(sender, out).map_or(0, |counts| counts.timeouts + counts.retransmitted)
                + nic(receiver, back).map_or(0, |counts| counts.naks),
        ];
        Self(counts.map(|count| count as f64))
    }

    pub fn add(&mut self, other: &Self, times: f64) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, each)| *sum += each * times);
    }

    /// What has been counted since `before`, so many times.
    pub fn since(&self, before: &Self, times: f64) -> Self {
        Self(std::array::from_fn(|index| (self.0[index] - before.0[index]).max(0.0) * times))
    }

    /// The same congestion, with so many data packets and their share of bytes and ACKs.
    pub fn with_packets(mut self, packets: f64) -> Self {
        let ratio = packets / self[Count::DataPackets].max(1.0);
        self[Count::DataPackets] = packets;
        self[Count::WireBytes] *= ratio;
        self[Count::Acks] *= ratio;
        self
    }

    pub fn clear_congestion(&mut self) {
        use Count::{Cnps, Marks, PausedPs, Pauses, Refreshes, Resumes};
        for count in [Marks, Cnps, PausedPs, Pauses, Resumes, Refreshes] {
            self[count] = 0.0;
        }
    }

    pub fn is_congested(&self) -> bool {
        self[Count::PausedPs] > 0.0 || self[Count::Marks] > 0.0
    }
}

impl Index<Count> for Counts {
    type Output = f64;
    fn index(&self, count: Count) -> &f64 {
        &self.0[count as usize]
    }
}

impl IndexMut<Count> for Counts {
    fn index_mut(&mut self, count: Count) -> &mut f64 {
        &mut self.0[count as usize]
    }
}
