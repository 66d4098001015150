//! A node of the fabric, host or switch, as the engine sees it.

use std::sync::Arc;

use super::counters::{CounterSample, DropLog, PortCounters};
use super::host::Host;
use super::interface::{Device, Output};
use super::mac::Mac;
use super::nic::Nic;
use super::packet::Packet;
use super::prefetch::prefetch;
use super::skip::Skip;
use super::switch::Switch;
use crate::fabric::Fabric;
use crate::fabric::faults::Impairment;
use crate::topology::{NodeId, PortId, Routes};
use crate::traffic::Program;
use crate::units::Time;

/// A change that the engine makes to a node between two advances.
#[derive(Debug, Clone, Copy)]
pub(crate) enum NodeChange<'a> {
    /// New settings, from a fabric with the same hardware as the one that the node was built from.
    Rules(&'a Fabric),
    /// A port's faults from now on.
    Port(PortId, Impairment),
    Routes(&'a Routes),
    Skip(Skip),
}

#[derive(Debug, Clone)]
pub(crate) enum Node {
    Host(Host),
    Switch(Box<Switch>),
}

impl Node {
    /// Builds every node of the fabric, in order. `mailboxes` has the scheduler's number for each.
    pub fn build_all(fabric: &Fabric, program: &Arc<Program>, mailboxes: &[u32]) -> Vec<Self> {
        let has_options = program.first_ack_driven(fabric).is_some();
        let node = |(id, endpoint): (NodeId, Option<Host>)| match endpoint {
            Some(host) if fabric.topology.is_host(id) => Self::Host(host),
            _ => {
                let mut switch = Switch::new(fabric, id, mailboxes, has_options);
                if let Some(endpoint) = endpoint {
                    switch.add_aggregation_node(fabric, id, endpoint);
                }
                Self::Switch(switch.into())
            }
        };
        (0..).zip(Host::build_all(fabric, program, mailboxes)).map(node).collect()
    }

    /// When the next timer is due. At equal times a node's timers come before its arrivals.
    #[inline]
    pub fn wake(&self) -> Time {
        match self {
            Self::Host(host) => host.wake(),
            Self::Switch(switch) => switch.wake(),
        }
    }

    /// As [`Self::wake`], without the timers of a host's lanes.
    pub fn device_wake(&self) -> Time {
        match self {
            Self::Host(host) => host.nics.iter().fold(Time::NEVER, |wake, nic| wake.min(nic.wake)),
            Self::Switch(switch) => switch.wake(),
        }
    }

    /// Prefetches a host's NICs, which running the host reads first.
    #[inline]
    pub fn prefetch_outer(&self) {
        if let Self::Host(host) = self {
            prefetch(&host.nics, Nic::HOT_LINES);
        }
    }

    /// Prefetches the queue pairs that those NICs point to.
    #[inline]
    pub fn prefetch_inner<'a>(&self, arrivals: impl Iterator<Item = (PortId, &'a Packet)>) {
        if let Self::Host(host) = self {
            host.prefetch(arrivals);
        }
    }

    pub fn change(&mut self, now: Time, id: NodeId, change: &NodeChange, out: &mut impl Output) {
        match (self, *change) {
            (Self::Host(host), NodeChange::Rules(fabric)) => host.reconfigure(now, fabric, id, out),
            (Self::Host(host), NodeChange::Port(port, impairment)) => {
                host.nics[usize::from(port)].impair(now, impairment, out)
            }
            (Self::Host(host), NodeChange::Skip(skip)) => skip.apply(now, host, out),
            (Self::Host(_), NodeChange::Routes(_)) | (Self::Switch(_), NodeChange::Skip(_)) => {}
            (Self::Switch(switch), NodeChange::Rules(fabric)) => {
                switch.reconfigure(now, fabric, id, out)
            }
            (Self::Switch(switch), NodeChange::Port(port, impairment)) => {
                switch.impair(now, port.into(), impairment, out)
            }
            (Self::Switch(switch), NodeChange::Routes(routes)) => switch.reroute(routes.table(id)),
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
        std::mem::replace(&mut mac.peer_mailbox, mailbox)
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

    /// A port's running totals, and its deepest queue since the time series last took a sample.
    pub fn sample_counters(&self, port: PortId, now: Time) -> CounterSample {
        match self {
            Self::Host(host) => host.nic(port).sample_counters(now),
            Self::Switch(switch) => switch.sample_counters(port, now),
        }
    }

    /// Appends a sample of each port for the time series, and restarts each port's peak.
    pub fn take_samples(&mut self, now: Time, samples: &mut Vec<CounterSample>) {
        match self {
            Self::Host(host) => {
                samples.extend(host.nics.iter().map(|nic| nic.sample_counters(now)))
            }
            Self::Switch(switch) => switch.take_samples(now, samples),
        }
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

    /// What has the node's queue pairs: a host, or a switch's aggregation node.
    pub fn endpoint(&self) -> Option<&Host> {
        match self {
            Self::Host(host) => Some(host),
            Self::Switch(switch) => switch.aggregation_node(),
        }
    }

    pub fn as_switch_mut(&mut self) -> Option<&mut Switch> {
        if let Self::Switch(switch) = self { Some(switch) } else { None }
    }

    pub fn as_switch(&self) -> Option<&Switch> {
        if let Self::Switch(switch) = self { Some(switch) } else { None }
    }
}
