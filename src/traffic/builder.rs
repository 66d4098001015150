//! Adds connections and lanes to a program, and enforces the limits on its size.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::Uniform;

use super::nic_choice::choose_nics;
use super::{
    Connection, ConnectionId, End, Lane, Program, QpAttributes, Role, Script, Transfer,
    WorkloadPlan,
};
use crate::fabric::port::QosTag;
use crate::fabric::{Fabric, nic};
use crate::scenario::workload::streams::Incast;
use crate::scenario::workload::{Tenant, Workload};
use crate::scenario::{Error, Selector, limits, suggest};
use crate::topology::hash::{self, Purpose, Random};
use crate::topology::{Gpu, NodeId, PortId};
use crate::units::{Bytes, Rate, Time};

/// The load on one direction of one NIC.
#[derive(Debug, Clone, Copy, Default)]
struct NicUsage {
    queue_pairs: u32,
    busy: Time,
}

/// A program under construction. The file for each kind of workload adds its own methods.
pub(super) struct Builder<'a> {
    pub fabric: &'a Fabric,
    pub program: Program,
    /// The current workload's random stream.
    pub random: Random,
    /// The default attributes of the current workload's connections.
    pub attributes: QpAttributes,
    pub start: Time,
    pub jitter: Time,
    /// The next free [`SignalId::Counter`](super::SignalId::Counter).
    pub next_counter: u32,
    /// Whether a run with `fast` may cut long rings into slices. Beside other traffic than jobs',
    /// no slice could be skipped.
    pub may_slice: bool,
    /// By node and port, the load so far: sending, then receiving.
    nics: Vec<Vec<[NicUsage; 2]>>,
    /// The size of all ranks' scripts so far, which `limits::RANK_ENTRIES` bounds.
    rank_entries: u64,
    /// Whether the scenario has a stop time, so that its traffic need not be able to finish.
    open_ended: bool,
}

impl<'a> Builder<'a> {
    pub fn new(fabric: &'a Fabric, open_ended: bool) -> Self {
        let nics = |node| vec![[NicUsage::default(); 2]; fabric.topology.ports(node).len()];
        Self {
            fabric,
            program: Program::default(),
            random: hash::stream(fabric.traffic_seed, Purpose::Workload, 0),
            attributes: QpAttributes::default(),
            start: Time::ZERO,
            jitter: Time::ZERO,
            next_counter: 0,
            may_slice: false,
            nics: fabric.topology.nodes().map(nics).collect(),
            rank_entries: 0,
            open_ended,
        }
    }

    pub fn begin_workload(&mut self, workload: &Workload, tenants: &[Tenant]) -> Result<(), Error> {
        let common = workload.common();
        let index = self.program.workloads.len();
        self.random = hash::stream(self.fabric.traffic_seed, Purpose::Workload, index as u64);
        self.attributes = QpAttributes {
            workload: index as u16,
            qos_tag: QosTag { dscp: common.dscp, pcp: common.pcp },
            depth: u32::MAX,
            timeout: common.timeout.map(nic::timeout),
            tenant: common.tenant.map(|name| find_tenant(name, tenants)).transpose()?,
            ..QpAttributes::default()
        };
        self.start = common.start;
        self.jitter = common.jitter;
        self.program.workloads.push(WorkloadPlan {
            name: common.name.to_owned(),
            kind: workload.kind(),
            start: Time::NEVER,
            flows: 0,
            completions: 0,
            fabric_bytes: 0,
            largest_message: 0,
            most_messages: 0,
            incasts: Vec::new(),
            open_loop: matches!(
                workload,
                Workload::Poisson(_)
                    | Workload::ElephantsAndMice(_)
                    | Workload::OnOff(_)
                    | Workload::Probe(_)
                    | Workload::Inference(_)
                    | Workload::Incast(Incast { load: Some(_), .. })
            ),
            job: None,
        });
        Ok(())
    }

    /// The current workload.
    pub fn workload(&mut self) -> &mut WorkloadPlan {
        self.program.workloads.last_mut().expect("begun")
    }

    pub fn gpus(&self, key: &str, selector: &Selector) -> Result<Vec<Gpu>, Error> {
        self.fabric.topology.select_gpus(selector).map_err(|error| error.under(key))
    }

    /// As [`Self::gpus`], for GPUs that send to each other, of which there must be two or more.
    pub fn peer_gpus(&self, key: &str, selector: &Selector) -> Result<Vec<Gpu>, Error> {
        let gpus = self.gpus(key, selector)?;
        if gpus.len() < 2 {
            return Err(Error::new(key, "one host has nobody to send to", "name at least two"));
        }
        Ok(gpus)
    }

    /// The rate of a GPU's slowest link.
    pub fn line_rate(&self, gpu: Gpu) -> Rate {
        let rates =
            self.fabric.topology.nics_of(gpu).map(|nic| self.fabric.cable(gpu.host, nic).rate);
        rates.min().unwrap_or(Rate::MIN)
    }

    /// Checks that `count` more connections are within the limit, before any is made.
    pub fn reserve_connections(&mut self, count: u64) -> Result<(), Error> {
        let total = self.program.connections.len() as u64 + count;
        if total > limits::QUEUE_PAIRS {
            let cause =
                format!("{total} queue pairs are over the limit of {}", limits::QUEUE_PAIRS);
            return Err(Error::new("", cause, "use fewer flows or ranks"));
        }
        self.program.connections.reserve(count as usize);
        Ok(())
    }

    /// Adds a connection. Where several NICs serve a GPU equally, `channel` chooses among them.
    pub fn connect(
        &mut self,
        from: Gpu,
        to: Gpu,
        attributes: &QpAttributes,
        channel: Option<u32>,
    ) -> Result<ConnectionId, Error> {
        let id = self.program.connections.len() as ConnectionId;
        let (from_nic, to_nic) = choose_nics(self.fabric, id, from, to, channel)?;
        self.connect_nics((from, from_nic), (to, to_nic), attributes)
    }

    pub fn sending_queue_pairs(&self, node: NodeId, port: PortId) -> u32 {
        self.nics[node as usize][usize::from(port)][0].queue_pairs
    }

    /// Adds a connection between two ports. A switch's port stands for its aggregation node.
    pub fn connect_nics(
        &mut self,
        (from, from_nic): (Gpu, PortId),
        (to, to_nic): (Gpu, PortId),
        attributes: &QpAttributes,
    ) -> Result<ConnectionId, Error> {
        self.reserve_connections(1)?;
        let id = self.program.connections.len() as ConnectionId;
        let from = self.add_end(from, from_nic, 0);
        let to = self.add_end(to, to_nic, 1);

        let connections = &mut self.program.connections;
        let shared =
            connections.last().map(|last| &last.attributes).filter(|last| ***last == *attributes);
        let attributes = shared.cloned().unwrap_or_else(|| Arc::new(attributes.clone()));
        let connection = Connection::new(self.fabric, from, to, attributes);
        connection.check_transport(self.fabric)?;
        connections.push(connection);
        Ok(id)
    }

    /// Records that the connections from `first` on split each message between them.
    pub fn mark_stripes(&mut self, first: ConnectionId) {
        let fabric = self.fabric;
        let stripes = &mut self.program.connections[first as usize..];
        if stripes.len() < 2 {
            return;
        }
        let mut sharing = foldhash::HashMap::<_, u64>::default();
        for hop in stripes.iter().flat_map(|stripe| stripe.forward(fabric).path(fabric)) {
            *sharing.entry(hop).or_default() += 1;
        }
        let mut attributes = Arc::clone(&stripes[0].attributes);
        for stripe in stripes {
            let share = |hop @ (node, port)| fabric.cable(node, port).rate.as_bps() / sharing[&hop];
            let least = stripe.forward(fabric).path(fabric).map(share).min();
            let stripe_rate = least.map(|bps| Rate::from_bps(bps).max(Rate::MIN));
            if attributes.stripe_rate != stripe_rate {
                Arc::make_mut(&mut attributes).stripe_rate = stripe_rate;
            }
            stripe.attributes = Arc::clone(&attributes);
        }
    }

    fn add_end(&mut self, Gpu { host, index: gpu }: Gpu, nic: PortId, direction: usize) -> End {
        let usage = &mut self.nics[host as usize][usize::from(nic)][direction];
        usage.queue_pairs += 1;
        End { host, nic, gpu, slot: usage.queue_pairs - 1 }
    }

    /// Accounts for `flows` more flows on a connection, none of them larger than `transfer`.
    pub fn add_flows(
        &mut self,
        id: ConnectionId,
        transfer: Transfer,
        flows: u64,
    ) -> Result<(), Error> {
        let &Connection { from, to, path_mtu, ref attributes, flows: before, .. } =
            self.program.connection(id);
        let limits = [attributes.rate, attributes.tenant.map(|(_, rate)| rate)];
        let role = attributes.role;
        let messages = transfer.messages.saturating_mul(flows);
        let packets = transfer.packets_per_message(path_mtu).saturating_mul(messages);
        self.count_work("size", packets)?;
        self.program.data_packets += packets;
        let bytes = transfer.size * messages;
        let line_rate = self.fabric.cable(from.host, from.nic).rate;
        self.check_rate(limits.into_iter().flatten().fold(line_rate, Rate::min), bytes)?;
        self.program.connections[id as usize].flows = u32::try_from(u64::from(before) + flows)
            .map_err(|_| {
                let cause = format!("a queue pair is over the limit of {} flows", u32::MAX);
                Error::new("", cause, "send fewer and larger messages")
            })?;
        let sending = line_rate.time_of(bytes);
        let receiving = self.fabric.cable(to.host, to.nic).rate.time_of(bytes);
        self.program.total_send_time = self.program.total_send_time.saturating_add(sending);
        for (direction, (end, time)) in [(from, sending), (to, receiving)].into_iter().enumerate() {
            let busy = &mut self.nics[end.host as usize][usize::from(end.nic)][direction].busy;
            *busy = busy.saturating_add(time);
            self.program.shortest_run = self.program.shortest_run.max(*busy);
        }
        let delivered = if self.fabric.topology.is_host(to.host) { bytes } else { 0 };
        let workload = self.workload();
        workload.completions += flows;
        workload.flows += if role == Role::ClearToSend { 0 } else { flows };
        workload.fabric_bytes += delivered;
        workload.largest_message = workload.largest_message.max(transfer.size);
        workload.most_messages = workload.most_messages.max(transfer.messages);
        Ok(())
    }

    /// Counts packets, or steps that cost as much to simulate, against the limit.
    pub fn count_work(&mut self, key: &str, packets: u64) -> Result<(), Error> {
        self.program.packets_and_steps = self.program.packets_and_steps.saturating_add(packets);
        // With `fast` the limit is on what is simulated, and this one keeps bytes within a word.
        let limit = limits::DATA_PACKETS * if self.program.fast.is_some() { 10_000 } else { 1 };
        if self.program.packets_and_steps > limit {
            let cause = format!("the work is over the limit of {limit} packets and steps");
            return Err(Error::new(
                key,
                cause,
                "use --fast, or fewer messages or iterations; smaller messages can hide pauses",
            ));
        }
        Ok(())
    }

    /// Counts entries of the ranks' scripts against the limit on their memory.
    pub fn count_rank_entries(&mut self, count: u64) -> Result<(), Error> {
        self.rank_entries = self.rank_entries.saturating_add(count);
        check_rank_entries(self.rank_entries)
    }

    /// Refuses `bytes` if sending them at `rate` would outlast the longest run.
    pub fn check_rate(&self, rate: Rate, bytes: u64) -> Result<(), Error> {
        self.check_time("size", format_args!("at {rate} this traffic"), rate.time_of(bytes))
    }

    pub fn check_time(
        &self,
        key: &str,
        what: impl std::fmt::Display,
        time: Time,
    ) -> Result<(), Error> {
        if !self.open_ended && time > limits::RUN_TIME {
            let cause = format!("{what} takes over the limit of {}", limits::RUN_TIME);
            return Err(Error::new(key, cause, "ask for less, or end the run early with `stop`"));
        }
        Ok(())
    }

    /// Adds a lane that starts `offset` after its workload, plus a random part of the jitter.
    pub fn add_lane(&mut self, host: NodeId, offset: Time, script: Script) -> Result<(), Error> {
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

    /// Adds a lane whose first step waits for another lane, and which therefore needs no jitter.
    pub fn add_waiting_lane(&mut self, host: NodeId, script: Script) {
        self.program.lanes.push(Lane { host, start: self.start, script });
    }
}

fn find_tenant(name: &str, tenants: &[Tenant]) -> Result<(u16, Rate), Error> {
    let found =
        (0..).zip(tenants).find(|(_, tenant)| tenant.name.to_lowercase() == name.to_lowercase());
    found.map(|(index, tenant)| (index, tenant.rate)).ok_or_else(|| {
        let known: Vec<&str> = tenants.iter().map(|tenant| tenant.name.as_str()).collect();
        let remedy = if known.is_empty() {
            "list the tenant, with its `rate`, under `tenants`".into()
        } else {
            suggest(name, &known)
        };
        Error::new("tenant", format!("there is no tenant `{name}`"), remedy)
    })
}

pub(super) fn check_rank_entries(count: u64) -> Result<(), Error> {
    if count > limits::RANK_ENTRIES {
        let cause =
            format!("the ranks' programs are over the limit of {} entries", limits::RANK_ENTRIES);
        return Err(Error::new("", cause, "use fewer ranks, channels, sizes or steps"));
    }
    Ok(())
}

pub(super) fn nonzero_size(key: &str, size: Bytes) -> Result<u64, Error> {
    match size.get() {
        0 => Err(Error::new(key, "there is nothing to send", "give at least one byte")),
        size => Ok(size),
    }
}
