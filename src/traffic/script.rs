//! A lane's steps, generated on demand so that a large collective never sits in memory.

use super::ConnectionId;
use crate::units::Time;

/// RDMA WRITEs of one size, back to back on one connection. This is one flow in the results.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Transfer {
    pub size: u64,
    pub messages: u64,
    /// Whether the last message has immediate data, which completes a receive.
    pub immediate: bool,
}

impl Transfer {
    /// One message that its receiver waits for.
    pub fn signalled(size: u64) -> Self {
        Self { size, messages: 1, immediate: true }
    }

    /// A message of no bytes still takes a packet.
    pub fn packets_per_message(&self, path_mtu: u32) -> u64 {
        self.size.div_ceil(path_mtu.into()).max(1)
    }

    pub fn bytes(&self) -> u64 {
        self.size.saturating_mul(self.messages)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    /// Posts the transfer and goes on at once.
    Send(ConnectionId, Transfer),
    /// Waits for the connection's next WRITE with immediate.
    Receive(ConnectionId),
    Compute(Time),
    /// Waits until this host has seen so many signals of a trigger.
    Await {
        trigger: u32,
        count: u32,
    },
}

#[derive(Debug, Clone)]
pub(crate) enum Script {
    Write(ConnectionId, Transfer),
    /// A write that waits for a trigger.
    Triggered {
        trigger: u32,
        count: u32,
        connection: ConnectionId,
        transfer: Transfer,
    },
    /// A rank of a ring AllReduce. Connection `first + r` leads from rank `r` to the next.
    Ring {
        first: ConnectionId,
        rank: u32,
        ranks: u32,
        size: u64,
        step_time: Time,
    },
    /// A rank of an all-to-all. Connection `first + r × (ranks − 1) + k − 1` leads from rank `r`
    /// to the `k`th after it, so that ranks do not all begin with the same peer.
    AllToAll {
        first: ConnectionId,
        rank: u32,
        ranks: u32,
        size: u64,
    },
}

impl Script {
    pub fn step(&self, index: u64) -> Option<Step> {
        match *self {
            Self::Write(connection, transfer) => {
                (index == 0).then_some(Step::Send(connection, transfer))
            }
            Self::Triggered { trigger, count, connection, transfer } => {
                [Step::Await { trigger, count }, Step::Send(connection, transfer)]
                    .get(index as usize)
                    .copied()
            }
            Self::Ring { first, rank, ranks, size, step_time } => {
                // Each round is a send, a receive and the work on what came, but for the last.
                let (round, rounds) = (index / 3, 2 * u64::from(ranks - 1));
                let behind =
                    |by: u64| ((u64::from(rank + 2 * ranks) - by) % u64::from(ranks)) as u32;
                (index + 1 < 3 * rounds).then(|| match index % 3 {
                    0 => Step::Send(
                        first + rank,
                        Transfer::signalled(chunk(size, ranks, behind(round))),
                    ),
                    1 => Step::Receive(first + behind(1)),
                    _ => Step::Compute(step_time),
                })
            }
            Self::AllToAll { first, rank, ranks, size } => {
                let peers = ranks - 1;
                let apart = (index % u64::from(peers)) as u32 + 1;
                let connection = |from: u32| first + from * peers + apart - 1;
                match index / u64::from(peers) {
                    0 => {
                        let share = chunk(size, ranks, (rank + apart) % ranks);
                        Some(Step::Send(connection(rank), Transfer::signalled(share)))
                    }
                    1 => Some(Step::Receive(connection((rank + ranks - apart) % ranks))),
                    _ => None,
                }
            }
        }
    }
}

/// Part `index` of `size` bytes in `parts`; the first parts take a byte each of the remainder.
fn chunk(size: u64, parts: u32, index: u32) -> u64 {
    size / u64::from(parts) + u64::from(u64::from(index) < size % u64::from(parts))
}
