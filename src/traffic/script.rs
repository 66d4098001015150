//! A lane's steps, generated on demand so that a large collective never sits in memory.

use super::ConnectionId;
use super::collective::Part;
use super::job::{Driver, Mark};
use crate::topology::hash::{self, Purpose};
use crate::units::Time;

/// Messages of one size, back to back on one connection. This is one flow in the results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Transfer {
    pub size: u64,
    pub messages: u64,
    /// Whether the last message has immediate data, which completes a receive.
    pub immediate: bool,
}

impl Transfer {
    /// One message that nothing waits for.
    pub fn plain(size: u64) -> Self {
        Self { size, messages: 1, immediate: false }
    }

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

/// Something that a host counts, and that its lanes can wait on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SignalId {
    /// Signals of one of [`Program::triggers`](super::Program::triggers), from any host.
    Trigger(u32),
    /// Signals from the host's own lanes, which take no time.
    Counter(u32),
    /// Messages that have arrived on one of [`Program::locals`](super::Program::locals).
    Local(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    /// Posts the transfer and goes on at once. A READ is posted by the host that gets the data.
    Send(ConnectionId, Transfer),
    /// Waits for the connection's next WRITE with immediate.
    Receive(ConnectionId),
    /// The same two for so many bytes inside a server.
    SendLocal(u32, u64),
    ReceiveLocal(u32),
    Compute(Time),
    /// Waits until this long after the start of the run.
    Until(Time),
    Signal(SignalId),
    /// Waits until this host has seen so many signals.
    Await(SignalId, u64),
    /// Ends the span that began at the lane's last mark, and reports it unless this is `None`.
    Mark(Option<Mark>),
}

/// How far a lane has got. Each kind of script counts with the fields that it needs.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cursor {
    /// How often the whole has been done.
    pub pass: u64,
    pub(super) round: u64,
    pub(super) stage: u32,
    pub(super) slot: u32,
}

#[derive(Debug, Clone)]
pub(crate) enum Script {
    /// One transfer, perhaps after so many signals of a trigger.
    Once {
        connection: ConnectionId,
        transfer: Transfer,
        after: Option<(u32, u32)>,
    },
    Bursts(Box<Bursts>),
    /// One rank's part in one channel of a collective.
    Part(Box<Part>),
    Driver(Box<Driver>),
    /// Signals `release` each time that all `ranks` have signalled `arrive`.
    Barrier {
        arrive: u32,
        release: u32,
        ranks: u32,
        times: u64,
    },
}

/// One transfer again and again, whether or not the last has ended.
#[derive(Debug, Clone)]
pub(crate) struct Bursts {
    pub connection: ConnectionId,
    pub transfer: Transfer,
    pub count: u64,
    pub spacing: Spacing,
    pub seed: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Spacing {
    /// Burst k starts up to `jitter` after `first + k × period`.
    Periodic { first: Time, period: Time, jitter: Time },
    /// A burst is followed by the time `on`, and then by an exponential time with the mean `off`.
    Random { on: Time, off: Time },
}

impl Script {
    /// They do not depend on what happens in a run.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let mut cursor = Cursor::default();
        std::iter::from_fn(move || self.next(&mut cursor))
    }

    /// The step at `cursor`, which moves past it.
    pub fn next(&self, cursor: &mut Cursor) -> Option<Step> {
        match *self {
            Self::Once { connection, transfer, after } => {
                cursor.slot += 1;
                match (after, cursor.slot) {
                    (Some((trigger, count)), 1) => {
                        Some(Step::Await(SignalId::Trigger(trigger), count.into()))
                    }
                    (None, 1) | (Some(_), 2) => Some(Step::Send(connection, transfer)),
                    _ => None,
                }
            }
            Self::Bursts(ref bursts) => {
                cursor.round += 1;
                let burst = Some(cursor.round / 2).filter(|&burst| burst < bursts.count)?;
                Some(if cursor.round % 2 == 1 {
                    Step::Send(bursts.connection, bursts.transfer)
                } else {
                    bursts.wait_for(burst)
                })
            }
            Self::Part(ref part) => part.next(cursor),
            Self::Driver(ref driver) => driver.next(cursor),
            Self::Barrier { arrive, release, ranks, times } => {
                cursor.round += 1;
                let time = Some(cursor.round.div_ceil(2)).filter(|&time| time <= times)?;
                Some(match cursor.round % 2 {
                    1 => Step::Await(SignalId::Trigger(arrive), time * u64::from(ranks)),
                    _ => Step::Signal(SignalId::Trigger(release)),
                })
            }
        }
    }
}

impl Bursts {
    fn wait_for(&self, burst: u64) -> Step {
        let draw = hash::uniform(self.seed, Purpose::Timing, &[self.connection.into(), burst]);
        match self.spacing {
            Spacing::Periodic { first, period, jitter } => {
                Step::Until(first + period * burst + jitter.scaled(draw))
            }
            Spacing::Random { on, off } => Step::Compute(on + off.scaled(-(1.0 - draw).ln())),
        }
    }
}

/// Part `index` of `size` bytes in `parts`; the first parts take a byte each of the remainder.
pub(super) fn share(size: u64, parts: u64, index: u64) -> u64 {
    size / parts + u64::from(index < size % parts)
}
