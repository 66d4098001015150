//! The queue pairs that a program needs on real NICs, and what will pass over each.
//!
//! The coordinator and every agent compute the same layout from the scenario, so only addresses
//! have to be exchanged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::verbs::PathAttributes;
use crate::fabric::port::QosTag;
use crate::fabric::{Fabric, wire};
use crate::scenario::workload::streams::Verb;
use crate::scenario::{Document, Error};
use crate::topology::{NodeId, PortId};
use crate::traffic::{Connection, Program, SignalId, Step, Transfer};
use crate::units::Time;

const MAX_HOSTS: usize = 1024;
/// The most flows, steps and signals, since an agent keeps a record of each.
const MAX_RECORDS: u64 = 1 << 22;
/// Paced traffic is posted in pieces that take about this long.
const PACING_STEP: Time = Time::from_us(10);
/// Pings to each agent in one comparison of clocks. The quickest gives the agent's offset.
pub(super) const PINGS: u64 = 8;

#[derive(Debug)]
pub(crate) struct QpLayout {
    pub fabric: Arc<Fabric>,
    pub program: Arc<Program>,
    pub stop: Time,
    /// The hosts that have work. The first is the leader, whose clock the results go by.
    pub hosts: Vec<NodeId>,
    /// One link for each connection of the program, in its order, and then the links for signals.
    pub(super) links: Vec<QpLink>,
    /// By host and trigger, how many signals the host will get.
    pub(super) signals: BTreeMap<(NodeId, u32), u64>,
    /// By host, how many spans it will report.
    pub(super) spans: BTreeMap<NodeId, usize>,
    /// Whether every work request carries its number, for its receiver to check.
    pub(super) verify: bool,
}

/// Two queue pairs that are connected to each other. Data goes from the first end to the second.
#[derive(Debug, Clone)]
pub(super) struct QpLink {
    pub ends: [(NodeId, PortId); 2],
    pub path: PathAttributes,
    /// The most bytes of one work request. A longer message is posted as several.
    pub max_request_bytes: u32,
    /// The bytes of the largest work request.
    pub largest_request: u32,
    /// The bytes of all work requests together.
    pub bytes: u64,
    /// The work requests that each end posts, and the receives that it needs.
    pub sends: [u64; 2],
    pub receives: [u64; 2],
}

impl QpLayout {
    /// `buffer` is the most bytes of one work request.
    pub fn new(document: &Document, buffer: u32, verify: bool) -> Result<Self, Error> {
        if !document.faults.is_empty() {
            let remedy =
                "pass --set faults=[], and make the fault by hand or with the lab's `apply`";
            return Err(Error::new("faults", "a replay cannot cause faults", remedy));
        }
        if let Some(index) = document.workloads.iter().position(|each| each.kind() == "tcp") {
            let remedy = "leave it out, and run iperf3 beside the replay";
            return Err(Error::new(format!("workloads[{index}]"), "a replay sends no TCP", remedy));
        }
        let fabric = Arc::new(Fabric::resolve(document)?);
        let program = Arc::new(Program::compile(document, &fabric)?);
        let ends = program.connections.iter().flat_map(|each| [each.from.host, each.to.host]);
        let hosts = BTreeSet::from_iter(ends.chain(program.lanes.iter().map(|lane| lane.host)));
        if hosts.last().is_some_and(|&node| !fabric.topology.is_host(node)) {
            let cause =
                "a replay cannot run the algorithm `in_network`, which needs switches that reduce";
            return Err(Error::new("workloads", cause, "use another `algorithm`, such as `ring`"));
        }
        if hosts.len() > MAX_HOSTS {
            let cause = format!("{} hosts are over a replay's limit of {MAX_HOSTS}", hosts.len());
            return Err(Error::new("workloads", cause, "use fewer hosts"));
        }
        let links =
            program.connections.iter().map(|each| data_link(&fabric, &program, each, buffer));
        let mut layout = Self {
            links: links.collect::<Result<_, _>>()?,
            stop: document.stop.map_or(Time::NEVER, |stop| stop.0),
            hosts: hosts.into_iter().collect(),
            signals: BTreeMap::new(),
            spans: BTreeMap::new(),
            fabric,
            program,
            verify,
        };
        layout.count_steps().map(|()| layout)
    }

    /// Walks the program to size each link, and adds the links for signals.
    fn count_steps(&mut self) -> Result<(), Error> {
        let program = Arc::clone(&self.program);
        let mut records = 0;
        // Signals and pings, by sender and receiver. Both use the same links.
        let mut messages = BTreeMap::new();
        for &host in &self.hosts[1..] {
            messages
                .extend([((self.hosts[0], host), 2 * PINGS), ((host, self.hosts[0]), 2 * PINGS)]);
        }
        for (host, step) in
            program.lanes.iter().flat_map(|lane| lane.script.steps().map(|step| (lane.host, step)))
        {
            let mut signalled = None;
            match step {
                Step::Send(id, transfer) => {
                    let connection = program.connection(id);
                    self.links[id as usize].add_transfer(connection, transfer, self.verify);
                    signalled = connection.attributes.signals;
                }
                Step::Signal(SignalId::Trigger(trigger)) => signalled = Some(trigger),
                Step::EndSpan(Some(_)) => *self.spans.entry(host).or_default() += 1,
                Step::SendLocal(..) => {}
                _ => continue,
            }
            records += 1;
            for (_, to, trigger) in signalled
                .into_iter()
                .flat_map(|trigger| program.signal_arrivals(trigger, Time::ZERO))
            {
                *self.signals.entry((to, trigger)).or_default() += 1;
                *messages.entry((host, to)).or_default() += 1;
                records += 1;
            }
            if records > MAX_RECORDS {
                let cause = format!(
                    "the traffic is over a replay's limit of {MAX_RECORDS} flows, steps and signals"
                );
                return Err(Error::new(
                    "workloads",
                    cause,
                    "run fewer iterations or bursts, and more repeats",
                ));
            }
        }
        let pairs = messages.keys().filter(|(a, b)| a != b).map(|&(a, b)| (a.min(b), a.max(b)));
        // Signals use the first workload's class, which is sure to be set up.
        let qos_tag =
            program.connections.first().map_or(QosTag::default(), |each| each.attributes.qos_tag);
        for (a, b) in BTreeSet::from_iter(pairs) {
            let [out, back] = [(a, b), (b, a)].map(|way| messages.get(&way).copied().unwrap_or(0));
            let path = path(&self.fabric, (a, 0), qos_tag, None);
            self.links.push(QpLink {
                sends: [out, back],
                receives: [back, out],
                ..QpLink::new([(a, 0), (b, 0)], path, 0)
            });
        }
        Ok(())
    }

    pub(super) fn connection(&self, link: usize) -> Option<&Connection> {
        self.program.connections.get(link)
    }

    /// A host's queue pairs, each as a link and a side of the link.
    pub(super) fn qps_of(&self, host: NodeId) -> impl Iterator<Item = (usize, usize)> {
        let ends = (0..self.links.len()).flat_map(|link| [(link, 0), (link, 1)]);
        ends.filter(move |&(link, side)| self.links[link].ends[side].0 == host)
    }

    /// How many NICs a host needs: all up to the last that it uses.
    pub fn nic_count(&self, host: NodeId) -> usize {
        let nics = self.qps_of(host).map(|(link, side)| usize::from(self.links[link].ends[side].1));
        nics.max().map_or(0, |last| last + 1)
    }

    /// The longest that a queue pair can go on retrying before it fails.
    pub(super) fn longest_retry_time(&self) -> std::time::Duration {
        let of_link =
            |link: &QpLink| (4096 << link.path.timeout) * u64::from(link.path.retries + 1);
        std::time::Duration::from_nanos(self.links.iter().map(of_link).max().unwrap_or(0))
    }

    /// A checksum of the traffic, by which an agent shows that it compiled the same program.
    pub(super) fn fingerprint(&self) -> u32 {
        self.program.fingerprint(&self.fabric)
    }

    /// Names a link, as the subject of a message.
    pub(super) fn describe(&self, link: usize) -> String {
        let [from, to] = self.links[link].ends.map(|(host, _)| self.fabric.topology.name(host));
        match self.connection(link) {
            Some(_) => format!("queue pair {link}, from {from} to {to},"),
            None => format!("the queue pair for signals between {from} and {to}"),
        }
    }
}

impl QpLink {
    fn new(ends: [(NodeId, PortId); 2], path: PathAttributes, max_request_bytes: u32) -> Self {
        Self {
            ends,
            path,
            max_request_bytes,
            largest_request: 0,
            bytes: 0,
            sends: [0; 2],
            receives: [0; 2],
        }
    }

    fn add_transfer(&mut self, connection: &Connection, transfer: Transfer, verify: bool) {
        let requests =
            transfer.size.div_ceil(self.max_request_bytes.into()).max(1) * transfer.messages;
        self.largest_request =
            self.largest_request.max(transfer.size.min(self.max_request_bytes.into()) as u32);
        self.bytes += transfer.bytes();
        self.sends[usize::from(connection.is_read())] += requests;
        self.receives[1] += match connection.attributes.operation.verb() {
            Verb::Read => 0,
            Verb::Write if !verify => transfer.immediate.into(),
            _ => requests,
        };
    }
}

fn data_link(
    fabric: &Fabric,
    program: &Program,
    connection: &Connection,
    buffer: u32,
) -> Result<QpLink, Error> {
    let ends = [connection.from, connection.to].map(|end| (end.host, end.nic));
    let attributes = &*connection.attributes;
    let mtu = connection.path_mtu;
    if wire::path_mtu(mtu + 128) != mtu {
        let cause = format!(
            "`{}` would have a path MTU of {mtu}, which no NIC has",
            program.workloads[usize::from(attributes.workload)].name
        );
        return Err(Error::new("nic.path_mtu", cause, "use 256, 512, 1024, 2048 or 4096"));
    }
    let rates = attributes.rate.into_iter().chain(attributes.tenant.map(|(_, rate)| rate));
    let limits = rates
        .map(|rate| rate.bytes_in(PACING_STEP))
        .chain(attributes.window.map(|window| window / 4));
    let max_request_bytes = (limits.fold(buffer.into(), u64::min) as u32 / mtu).max(1) * mtu;
    // The source port is the low 14 bits of the label XOR its high ones. A label of 0 would leave it to the NIC.
    let flow_label = 1 << 14 | u32::from(connection.source_port() & 0x3fff) ^ 1;
    Ok(QpLink::new(
        ends,
        PathAttributes {
            mtu,
            flow_label,
            ..path(fabric, ends[0], attributes.qos_tag, attributes.timeout)
        },
        max_request_bytes,
    ))
}

fn path(
    fabric: &Fabric,
    (host, nic): (NodeId, PortId),
    qos_tag: QosTag,
    timeout: Option<Time>,
) -> PathAttributes {
    const ECT: u8 = 0b10;
    let rules = fabric.nic(host, nic);
    let exponent = |timeout: Time| (timeout.as_us() / 4.096).log2().round().clamp(1.0, 31.0) as u8;
    PathAttributes {
        mtu: 256,
        traffic_class: qos_tag.dscp << 2 | if rules.ecn_capable { ECT } else { 0 },
        service_level: qos_tag.pcp,
        flow_label: 0,
        timeout: timeout.unwrap_or(rules.timeout).finite().map_or(0, exponent),
        // Soft-RoCE takes 7 to mean for ever.
        retries: rules.retries.min(6),
    }
}
