//! The work requests in a send queue, and their positions in the connection's sequence.

use crate::traffic::Transfer;
use crate::units::Time;

/// A transfer in the send queue.
#[derive(Debug, Clone, Copy)]
pub(super) struct WorkRequest {
    pub transfer: Transfer,
    pub posted_at: Time,
    pub packets_per_message: u64,
    pub first: Position,
}

/// A position in all that a connection sends, counted in packets, messages and bytes.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Position {
    pub psn: u64,
    pub message: u64,
    pub byte: u64,
}

impl WorkRequest {
    pub fn end(&self) -> Position {
        Position {
            psn: self.first.psn + self.packets_per_message * self.transfer.messages,
            message: self.first.message + self.transfer.messages,
            byte: self.first.byte + self.transfer.bytes(),
        }
    }

    /// The position of one of the request's packets, and that packet's offset in its message.
    pub fn locate(&self, psn: u64, path_mtu: u32) -> (Position, u64) {
        let packets = psn - self.first.psn;
        let messages = packets / self.packets_per_message;
        let offset = packets % self.packets_per_message * u64::from(path_mtu);
        let byte = self.first.byte + messages * self.transfer.size + offset;
        (Position { psn, message: self.first.message + messages, byte }, offset)
    }
}
