//! A sender's record of each packet that is not yet acknowledged in order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::device::{Packet, Sack};
use crate::units::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Outstanding,
    /// It waits to be resent.
    Lost,
    Acknowledged,
}

/// A packet as it was last sent.
#[derive(Debug, Clone, Copy)]
pub(super) struct SentPacket {
    pub packet: Packet,
    pub psn: u64,
    pub sent_at: Time,
    /// Its place in the order of sending, in which resends count too.
    pub serial: u64,
    pub sends: u16,
    state: State,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Scoreboard {
    /// The packets from `first_psn` on.
    packets: VecDeque<SentPacket>,
    first_psn: u64,
    /// The PSN and serial of each sending, oldest first. Only the front is sure to be outstanding.
    sendings: VecDeque<(u64, u64)>,
    /// The lost PSNs, lowest first. Only the top is sure to be still lost.
    lost: BinaryHeap<Reverse<u64>>,
    next_serial: u64,
    /// The bytes of all packets so far that are not lost, and those that the receiver has reported.
    /// A report also covers packets that no ACK has named yet.
    sent_bytes: u64,
    received_bytes: u64,
}

impl Scoreboard {
    /// Packets before this PSN have been acknowledged in order.
    pub fn first_psn(&self) -> u64 {
        self.first_psn
    }

    /// The packets from the first unacknowledged one to the newest.
    pub fn span(&self) -> usize {
        self.packets.len()
    }

    pub fn in_flight(&self) -> u64 {
        self.sent_bytes.saturating_sub(self.received_bytes)
    }

    fn get(&self, psn: u64) -> Option<&SentPacket> {
        self.packets.get(psn.checked_sub(self.first_psn)? as usize)
    }

    pub fn outstanding(&self, psn: u64) -> Option<&SentPacket> {
        self.get(psn).filter(|sent| sent.state == State::Outstanding)
    }

    /// The outstanding packet that was sent longest ago.
    pub fn oldest(&self) -> Option<&SentPacket> {
        self.get(self.sendings.front()?.0)
    }

    /// The outstanding packet with the highest PSN.
    pub fn highest(&self) -> Option<&SentPacket> {
        self.packets.iter().rfind(|sent| sent.state == State::Outstanding)
    }

    /// The packet to resend next.
    pub fn next_lost(&self) -> Option<&SentPacket> {
        self.get(self.lost.peek()?.0)
    }

    /// Records a packet that is the next new one, or is [`Self::next_lost`].
    pub fn on_sent(&mut self, now: Time, psn: u64, packet: Packet) {
        let serial = self.next_serial;
        let state = State::Outstanding;
        let sent = SentPacket { packet, psn, sent_at: now, serial, sends: 1, state };
        match self.packets.get_mut((psn - self.first_psn) as usize) {
            Some(lost) => *lost = SentPacket { sends: lost.sends.saturating_add(1), ..sent },
            None => self.packets.push_back(sent),
        }
        self.next_serial += 1;
        self.sent_bytes += u64::from(packet.wire_bytes());
        self.sendings.push_back((psn, serial));
        self.drop_stale();
    }

    /// Queues an outstanding packet to be resent.
    pub fn lose(&mut self, psn: u64) {
        let sent = &mut self.packets[(psn - self.first_psn) as usize];
        sent.state = State::Lost;
        self.sent_bytes -= u64::from(sent.packet.wire_bytes());
        self.lost.push(Reverse(psn));
        self.drop_stale();
    }

    /// Takes in an ACK that expects `expected` next, and whose `sack` is of the packet `answered`.
    /// Returns the bytes that it newly reports, which are none if a later ACK has overtaken it.
    pub fn acknowledge(&mut self, expected: u64, answered: u64, sack: Sack) -> u64 {
        while self.first_psn < expected {
            self.mark_acknowledged(self.first_psn);
            self.packets.pop_front();
            self.first_psn += 1;
        }
        let mut held = sack.held;
        while held != 0 {
            self.mark_acknowledged(answered - u64::from(held.trailing_zeros()));
            held &= held - 1;
        }
        self.drop_stale();
        let bytes = (sack.received_bytes.wrapping_sub(self.received_bytes as u32) as i32).max(0);
        self.received_bytes += bytes as u64;
        bytes as u64
    }

    fn mark_acknowledged(&mut self, psn: u64) {
        let Some(index) = psn.checked_sub(self.first_psn) else { return };
        let sent = &mut self.packets[index as usize];
        if std::mem::replace(&mut sent.state, State::Acknowledged) == State::Lost {
            self.sent_bytes += u64::from(sent.packet.wire_bytes());
        }
    }

    fn drop_stale(&mut self) {
        while let Some(&(psn, serial)) = self.sendings.front()
            && self.outstanding(psn).is_none_or(|sent| sent.serial != serial)
        {
            self.sendings.pop_front();
        }
        while let Some(&Reverse(psn)) = self.lost.peek()
            && self.get(psn).is_none_or(|sent| sent.state != State::Lost)
        {
            self.lost.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 100 bytes on the wire.
    fn packet() -> Packet {
        Packet { frame: 80, ..Packet::default() }
    }

    #[test]
    fn a_packet_that_was_given_up_and_arrives_after_all_is_not_resent() {
        let mut board = Scoreboard::default();
        (0..4).for_each(|psn| board.on_sent(Time::ZERO, psn, packet()));
        [2, 1].into_iter().for_each(|psn| board.lose(psn));
        assert_eq!((board.in_flight(), board.next_lost().unwrap().psn), (200, 1));

        let sack = Sack { psn: 3, held: 0b101, received_bytes: 200 };
        assert_eq!([board.acknowledge(0, 3, sack), board.acknowledge(0, 3, sack)], [200, 0]);
        assert_eq!((board.in_flight(), board.next_lost().unwrap().psn), (100, 2));

        board.on_sent(Time::from_us(1), 2, packet());
        assert!(board.next_lost().is_none() && board.oldest().unwrap().psn == 0);
        board.acknowledge(4, 2, Sack { psn: 2, held: 0, received_bytes: 400 });
        assert_eq!((board.in_flight(), board.span(), board.oldest().is_none()), (0, 0, true));
    }
}
