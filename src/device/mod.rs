//! Switches and hosts as state machines. They do no I/O and own no clock: each takes `now` and an
//! event, hands what it sends to an [`Output`], and says when it next needs waking.

mod counters;
mod host;

mod mac;
pub(crate) mod nic;
mod packet;

mod scheduler;
mod switch;

use std::sync::Arc;

pub(crate) use counters::{CounterSample, DropLog, DropReason, PortCounters};
pub(crate) use host::{Host, QpProgress};
pub(crate) use mac::Mac;
pub(crate) use nic::FlowEnd;
use nic::Nic;
pub(crate) use packet::{Kind, Packet, PfcFrame};
pub(crate) use switch::Switch;

use crate::fabric::Fabric;
use crate::fabric::faults::Impairment;
use crate::scenario::limits;
use crate::topology::{NodeId, PortId, Routes};
use crate::traffic::Program;
use crate::traffic::Span;

use crate::units::Time;

/// A time, a port and whether the frame is PFC, in one word that sorts in the order of delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(pub u64);

impl Stamp {
    /// The bits below the time.
    pub const TIE_BITS: u32 = limits::PORTS_PER_NODE.ilog2() + 1;

    /// Before all else at `time`.
    #[inline]
    pub fn at(time: Time) -> Self {
        debug_assert!(time.as_ps().leading_zeros() >= Self::TIE_BITS);
        Self(time.as_ps() << Self::TIE_BITS)
    }

    #[inline]
    pub fn new(time: Time, port: PortId, pfc: bool) -> Self {
        Self(Self::at(time).0 | u64::from(port) << 1 | u64::from(!pfc))
    }

    #[inline]
    pub fn time(self) -> Time {
        Time::from_ps(self.0 >> Self::TIE_BITS)
    }

    #[inline]
    pub fn port(self) -> PortId {
        (self.0 / 2 % limits::PORTS_PER_NODE) as PortId
    }
}

/// Where devices put what they do to the outside.
pub(crate) trait Output {
    /// `stamp` is when and where the owner of `mailbox` will act on the packet.
    fn send(&mut self, stamp: Stamp, mailbox: u32, packet: &Packet);
    fn note(&mut self, note: HostEvent);
}

/// What a host tells the world other than over its links.
#[derive(Debug, Clone, Copy)]
pub(crate) enum HostEvent {
    Flow(FlowEnd),
    Span(Span),
    Signal { trigger: u32, time: Time },
}

/// What is done to a node from outside, between two advances.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Change<'a> {
    /// Of a fabric that has the same hardware as the one that it was built from.
    Rules(&'a Fabric),
    Port(PortId, Impairment),
    Routes(&'a Routes),
}

#[derive(Debug, Clone)]
pub(crate) enum Node {
    Host(Host),
    Switch(Box<Switch>),
}

impl Node {
    /// Every node of the fabric, in order. `mailboxes` has the number that the scheduler knows each by.
    pub fn build_all(fabric: &Fabric, program: &Arc<Program>, mailboxes: &[u32]) -> Vec<Self> {
        let switches = fabric
            .topology
            .switches()
            .map(|id| Self::Switch(Switch::new(fabric, id, mailboxes).into()));
        Host::build_all(fabric, program, mailboxes)
            .into_iter()
            .map(Self::Host)
            .chain(switches)
            .collect()
    }

    /// When it must next be woken. At equal times a node's timers come before its arrivals.
    #[inline]
    pub fn wake(&self) -> Time {
        match self {
            Self::Host(host) => host.wake(),
            Self::Switch(switch) => switch.wake(),
        }
    }

    /// Begins to fetch into cache the state that a visit starts from.
    #[inline]
    pub fn prefetch_outer(&self) {
        if let Self::Host(host) = self {
            prefetch(&host.nics, Nic::HOT_LINES);
        }
    }

    /// Begins to fetch what that state points to.
    #[inline]
    pub fn prefetch_inner<'a>(&self, arrivals: impl Iterator<Item = (PortId, &'a Packet)>) {
        if let Self::Host(host) = self {
            host.prefetch(arrivals);
        }
    }

    pub fn change(&mut self, now: Time, id: NodeId, change: &Change, out: &mut impl Output) {
        match (self, *change) {
            (Self::Host(host), Change::Rules(fabric)) => host.reconfigure(now, fabric, id, out),
            (Self::Host(host), Change::Port(port, faults)) => {
                host.nics[usize::from(port)].impair(now, faults, out)
            }
            (Self::Host(_), Change::Routes(_)) => {}
            (Self::Switch(switch), Change::Rules(fabric)) => {
                switch.reconfigure(now, fabric, id, out)
            }
            (Self::Switch(switch), Change::Port(port, faults)) => {
                switch.impair(now, port.into(), faults, out)
            }
            (Self::Switch(switch), Change::Routes(routes)) => switch.reroute(routes.table(id)),
        }
    }

    pub fn mac(&self, port: PortId) -> &Mac {
        match self {
            Self::Host(host) => host.nic(port).mac(),
            Self::Switch(switch) => switch.mac(port),
        }
    }

    /// Makes a port send to another mailbox, and returns the one that it had.
    pub fn redirect(&mut self, port: PortId, mailbox: u32) -> u32 {
        let mac = match self {
            Self::Host(host) => &mut host.nics[usize::from(port)].mac,
            Self::Switch(switch) => switch.mac_mut(port),
        };
        std::mem::replace(&mut mac.peer, mailbox)
    }

    /// Tells a host that a trigger will be signalled to it at `time`.
    pub fn signal(&mut self, time: Time, trigger: u32) {
        if let Self::Host(host) = self {
            host.lanes.signal(time, trigger);
        }
    }

    pub fn counters(&self, port: PortId) -> PortCounters {
        match self {
            Self::Host(host) => host.nic(port).counters(),
            Self::Switch(switch) => switch.counters(port),
        }
    }

    /// A port's running totals, and its deepest queue since [`Self::take_readings`].
    pub fn reading(&self, port: PortId, now: Time) -> CounterSample {
        match self {
            Self::Host(host) => host.nic(port).reading(now),
            Self::Switch(switch) => switch.reading(port, now),
        }
    }

    /// Adds a reading of each port, and restarts its peak.
    pub fn take_readings(&mut self, now: Time, readings: &mut Vec<CounterSample>) {
        match self {
            Self::Host(host) => readings.extend(host.nics.iter().map(|nic| nic.reading(now))),
            Self::Switch(switch) => switch.take_readings(now, readings),
        }
    }

    /// A switch port's deepest queue since this was last asked, and its deepest now, in bytes.
    pub fn take_watermark(&mut self, port: PortId) -> Option<(u64, u64)> {
        if let Self::Switch(switch) = self { Some(switch.take_watermark(port)) } else { None }
    }

    pub fn drops(&self, port: PortId) -> &DropLog {
        match self {
            Self::Host(host) => host.nic(port).drops(),
            Self::Switch(switch) => switch.drops(port),
        }
    }

    pub fn as_host(&self) -> Option<&Host> {
        if let Self::Host(host) = self { Some(host) } else { None }
    }

    pub fn as_switch(&self) -> Option<&Switch> {
        if let Self::Switch(switch) = self { Some(switch) } else { None }
    }
}

/// What a scheduler drives. It is generic so that a window's loop is compiled for each device.
pub(crate) trait Device {
    fn wake(&self) -> Time;
    /// Handles what is due at `now`, which is what [`Self::wake`] last gave.
    fn on_timer(&mut self, now: Time, out: &mut impl Output);
    fn on_frame(&mut self, now: Time, port: PortId, packet: &Packet, out: &mut impl Output);
}

/// Begins to fetch the first cache lines of `items`. On a large fabric a node's state has left the
/// cache by its next window, and waiting for it would be half of the run.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], lines: usize) {
    for line in 0..lines.min(size_of_val(items).div_ceil(64)) {
        branches::prefetch_read_data::<u8, 0>(items.as_ptr().cast::<u8>().wrapping_add(64 * line));
    }
}

/// The set bits of a mask of priorities, lowest first.
#[inline]
pub(crate) fn priorities(mut mask: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize & 7)?;
        mask &= mask - 1;
        Some(lowest)
    })
}

/// By squaring. `f64::powi` may round differently from one platform to the next.
fn power(mut base: f64, mut exponent: u64) -> f64 {
    let mut product = 1.0;
    while exponent > 0 {
        product *= if exponent & 1 == 1 { base } else { 1.0 };
        (base, exponent) = (base * base, exponent >> 1);
    }
    product
}
