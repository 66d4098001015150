//! A lane's steps, generated on demand so that a large collective never sits in memory.

pub(super) mod actions;
pub(super) mod bursts;
pub(super) mod channel;
mod cursor;
pub(super) mod driver;
pub(super) mod messages;

use std::sync::Arc;

use bursts::Bursts;
use channel::ChannelScript;
pub(crate) use cursor::Cursor;
use driver::DriverScript;

use super::{ConnectionId, SignalId, Step, Transfer};

/// The generator of one lane's steps. Clones share it.
#[derive(Debug, Clone)]
pub(crate) enum Script {
    /// One transfer. `after` is a trigger, and the count of its signals to wait for first.
    Once {
        connection: ConnectionId,
        transfer: Transfer,
        after: Option<(u32, u32)>,
    },
    Bursts(Arc<Bursts>),
    Channel(Arc<ChannelScript>),
    Driver(Arc<DriverScript>),
    /// Signals `release` each time that all `ranks` have signalled `arrive`.
    Barrier {
        arrive: u32,
        release: u32,
        ranks: u32,
        times: u64,
    },
}

impl Script {
    /// All the steps, which do not depend on what happens in a run.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let mut cursor = Cursor::default();
        std::iter::from_fn(move || self.next(&mut cursor))
    }

    /// Returns the step at `cursor`, and advances the cursor.
    pub fn next(&self, cursor: &mut Cursor) -> Option<Step> {
        match *self {
            Self::Once { connection, transfer, after } => {
                cursor.position += 1;
                match (after, cursor.position) {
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
            Self::Channel(ref channel) => channel.next(cursor),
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
