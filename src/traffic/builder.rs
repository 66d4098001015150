//! Adds connections and lanes to a program, within the limits.

use rand::RngExt;
use rand_distr::Uniform;

use super::{Connection, ConnectionId, End, Lane, Program, Script, Transfer, WorkloadPlan};
use crate::fabric::Fabric;
use crate::fabric::port::Marking;
use crate::scenario::workload::Workload;
use crate::scenario::{Error, limits};
use crate::topology::hash::{self, Purpose, Random};
use crate::topology::{NodeId, PortId};
use crate::units::{Rate, Time};

/// What a connection will carry.
#[derive(Debug, Clone, Copy)]
pub(super) struct Load {
    /// The largest of its transfers.
    pub transfer: Transfer,
    pub flows: u32,
    pub depth: u32,
    pub rate: Option<Rate>,
    pub window: Option<u64>,
    pub signals: Option<u32>,
    /// In place of the workload's.
    pub marking: Option<Marking>,
}

impl Load {
    pub fn new(transfer: Transfer, flows: u32, depth: u32) -> Self {
        Self { transfer, flows, depth, rate: None, window: None, signals: None, marking: None }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Usage {
    queue_pairs: u32,
    busy: Time,
}

pub(super) struct Builder<'a> {
    pub fabric: &'a Fabric,
    pub program: Program,
    /// The current workload's own stream.
    pub random: Random,
    marking: Marking,
    start: Time,
    jitter: Time,
    /// What each NIC of each host sends and receives so far.
    nics: Vec<Vec<[Usage; 2]>>,
    packets: u64,
    /// With a stop time, traffic need not be able to finish.
    open_ended: bool,
}

impl<'a> Builder<'a> {
    pub fn new(fabric: &'a Fabric, open_ended: bool) -> Self {
        let nics = |host| vec![[Usage::default(); 2]; fabric.topology.ports(host).len()];
        Self {
            fabric,
            program: Program::default(),
            random: hash::stream(fabric.seed, Purpose::Workload, 0),
            marking: Marking::default(),
            start: Time::ZERO,
            jitter: Time::ZERO,
            nics: fabric.topology.hosts().map(nics).collect(),
            packets: 0,
            open_ended,
        }
    }

    pub fn begin(&mut self, workload: &Workload) {
        let common = workload.common();
        let index = self.program.workloads.len() as u64;
        self.random = hash::stream(self.fabric.seed, Purpose::Workload, index);
        self.marking = Marking { dscp: common.dscp, pcp: common.pcp };
        (self.start, self.jitter) = (common.start, common.jitter);
        self.program.workloads.push(WorkloadPlan {
            name: common.name.to_owned(),
            kind: workload.kind(),
            start: Time::NEVER,
            flows: 0,
            payload_bytes: 0,
            collective: None,
        });
    }

    pub fn workload(&mut self) -> &mut WorkloadPlan {
        self.program.workloads.last_mut().expect("begun")
    }

    pub fn next_connection(&self) -> ConnectionId {
        self.program.connections.len() as ConnectionId
    }

    /// Refuses `count` more connections before any is made.
    pub fn make_room(&self, count: u64) -> Result<(), Error> {
        let total = u64::from(self.next_connection()) + count;
        if total > limits::QUEUE_PAIRS {
            let cause =
                format!("{total} queue pairs are over the limit of {}", limits::QUEUE_PAIRS);
            return Err(Error::new("", cause, "use fewer flows or ranks"));
        }
        Ok(())
    }

    pub fn connect(&mut self, from: NodeId, to: NodeId, load: Load) -> Result<ConnectionId, Error> {
        self.make_room(1)?;
        let (from_nic, to_nic) = self.choose_nics(from, to)?;
        let path_mtu =
            self.fabric.nic(from, from_nic).path_mtu.min(self.fabric.nic(to, to_nic).path_mtu);
        self.check_length(load, path_mtu, self.fabric.cable(from, from_nic).rate)?;
        let (from, to) = (self.add_end(from, from_nic, 0, load), self.add_end(to, to_nic, 1, load));
        self.workload().flows += u64::from(load.flows);
        self.program.connections.push(Connection {
            workload: (self.program.workloads.len() - 1) as u16,
            from,
            to,
            marking: load.marking.unwrap_or(self.marking),
            window: load.window,
            signals: load.signals,
            path_mtu,
            depth: load.depth,
            rate: load.rate,
            flows: load.flows,
        });
        Ok(self.next_connection() - 1)
    }

    fn add_end(&mut self, host: NodeId, nic: PortId, direction: usize, load: Load) -> End {
        let usage = &mut self.nics[host as usize][usize::from(nic)][direction];
        let busy =
            self.fabric.cable(host, nic).rate.time_of(load.transfer.bytes()) * load.flows.into();
        *usage =
            Usage { queue_pairs: usage.queue_pairs + 1, busy: usage.busy.saturating_add(busy) };
        self.program.shortest_run = self.program.shortest_run.max(usage.busy);
        End { host, nic, slot: usage.queue_pairs - 1 }
    }

    /// Adds a lane that starts `offset` after its workload, and later by the jitter.
    pub fn lane(&mut self, host: NodeId, offset: Time, script: Script) -> Result<(), Error> {
        let jitter = Uniform::new_inclusive(0, self.jitter.as_ps()).expect("a range from zero");
        let start = self.start + offset + Time::from_ps(self.random.sample(jitter));
        if start >= limits::RUN_TIME {
            let remedy = format!("a run lasts at most {}", limits::RUN_TIME);
            return Err(Error::new("start", format!("{start} is past the limit"), remedy));
        }
        let workload = self.workload();
        workload.start = workload.start.min(start);
        self.program.lanes.push(Lane { host, start, script });
        Ok(())
    }

    fn check_length(&mut self, load: Load, path_mtu: u32, line_rate: Rate) -> Result<(), Error> {
        let messages = load.transfer.messages.saturating_mul(load.flows.into());
        let packets = load.transfer.packets_per_message(path_mtu).saturating_mul(messages);
        self.packets = self.packets.saturating_add(packets);
        if self.packets > limits::DATA_PACKETS {
            let cause =
                format!("the traffic is over the limit of {} packets", limits::DATA_PACKETS);
            return Err(Error::new("size", cause, "send fewer or smaller messages"));
        }
        let rate = load.rate.map_or(line_rate, |rate| rate.min(line_rate));
        if !self.open_ended && rate.time_of(load.transfer.size * messages) > limits::RUN_TIME {
            let cause = format!("at {rate} this takes over the limit of {}", limits::RUN_TIME);
            return Err(Error::new("size", cause, "send less, or end the run early with `stop`"));
        }
        Ok(())
    }

    /// The pair of NICs with the shortest path. Equals are chosen by hash, as a bond does.
    fn choose_nics(&self, from: NodeId, to: NodeId) -> Result<(PortId, PortId), Error> {
        let Fabric { topology, routes, seed, .. } = self.fabric;
        if from == to {
            let cause = format!("{} would send to itself", topology.name(from));
            return Err(Error::new(
                "",
                cause,
                "keep it out of either the senders or the receivers",
            ));
        }
        let nics = |host| 0..topology.ports(host).len() as PortId;
        let pairs = nics(from).flat_map(|a| nics(to).map(move |b| (a, b)));
        let ranked = pairs.filter_map(|(a, b)| {
            let lot = hash::mix(
                *seed,
                Purpose::NicChoice,
                &[self.next_connection().into(), a.into(), b.into()],
            );
            Some((routes.distance(topology, (from, a), (to, b))?, lot, (a, b)))
        });
        ranked.min().map(|(_, _, pair)| pair).ok_or_else(|| {
            let cause =
                format!("{} is unreachable from {}", topology.name(to), topology.name(from));
            Error::new("", cause, "add a spine or a link that joins them (hosts do not forward)")
        })
    }
}
