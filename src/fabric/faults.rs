//! The fault schedule: what is wrong with which ports, and when.

use std::collections::BTreeMap;

use super::Fabric;
use crate::scenario::fault::{Fault, FaultKind};
use crate::scenario::{Error, check_keys, limits};
use crate::topology::hash::{self, Purpose};
use crate::topology::{NodeId, PortId};
use crate::units::{Rate, Time};

/// How long routing takes to notice that a link has gone or come back, unless the fault says.
const RECONVERGENCE: Time = Time::from_us(10_000);

/// All that is wrong with a port at one time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Impairment {
    pub down: bool,
    pub rate: Rate,
    pub bit_error_rate: f64,
    /// Hashed with a frame's arrival time to decide whether the frame is corrupted.
    pub salt: u64,
    /// The rate at which a slow host takes data from its NIC.
    pub receive_rate: Option<Rate>,
    /// Whether the NIC pauses its peer without end.
    pub pause_storm: bool,
    pub ignores_pauses: bool,
    pub ignores_cnps: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FaultPhase {
    Begin,
    End,
    /// Routing stops using the fault's links.
    Withdraw,
    /// Routing uses them again.
    Restore,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FaultEvent {
    pub time: Time,
    /// The fault's index in the scenario.
    pub fault: usize,
    pub phase: FaultPhase,
    /// Which of a flapping link's outages the event belongs to.
    pub outage: u64,
}

#[derive(Debug, Default)]
pub(crate) struct FaultSchedule {
    /// Each fault with its ports. A link's fault has both of its ends.
    pub faults: Vec<(Fault, Vec<(NodeId, PortId)>)>,
    /// For each fault, how long after its end its ports still lose frames: what was put on a dead
    /// link must not come out of it.
    flights: Vec<Time>,
    /// The indices of each port's faults.
    by_port: BTreeMap<(NodeId, PortId), Vec<usize>>,
}

impl FaultSchedule {
    pub fn resolve(faults: &[Fault], fabric: &Fabric) -> Result<Self, Error> {
        let mut schedule = Self::default();
        let mut ports_matched = 0;
        for (index, fault) in faults.iter().enumerate() {
            let ports = check(fault).and_then(|()| ports_of(fault, fabric, &mut ports_matched));
            let ports = ports.map_err(|error| error.under(format!("faults[{index}]")))?;
            let flights = ports
                .iter()
                .filter(|_| cuts_links(fault.kind))
                .map(|&(node, port)| fabric.cable(node, port).flight);
            schedule.flights.push(flights.max().unwrap_or_default());
            ports.iter().for_each(|&port| schedule.by_port.entry(port).or_default().push(index));
            schedule.faults.push((fault.clone(), ports));
        }
        Ok(schedule)
    }

    /// The event that begins a fault's outage number `outage`, if the fault has so many.
    pub fn outage_start(&self, fault: usize, outage: u64) -> Option<FaultEvent> {
        let spec = &self.faults[fault].0;
        let (period, count) = match spec.down.zip(spec.up) {
            Some((down, up)) => (down.0 + up.0, spec.count.map_or(u64::MAX, |count| count.0)),
            None => (Time::ZERO, 1),
        };
        let time = spec.at.0 + period * outage;
        (outage < count && time < end_of(spec).min(limits::RUN_TIME)).then_some(FaultEvent {
            time,
            fault,
            phase: FaultPhase::Begin,
            outage,
        })
    }

    /// The later events of the outage that `begin` starts, and the beginning of the next outage.
    pub fn events_after(&self, begin: FaultEvent) -> impl Iterator<Item = FaultEvent> {
        let spec = &self.faults[begin.fault].0;
        let flight = self.flights[begin.fault];
        let end = spec.down.map_or(Time::NEVER, |down| begin.time + down.0).min(end_of(spec));
        let delay = spec.reconvergence.map_or(RECONVERGENCE, |given| given.0);
        let phases = [
            (end.saturating_add(flight), FaultPhase::End),
            (begin.time + delay, FaultPhase::Withdraw),
            (end.saturating_add(delay.max(flight)), FaultPhase::Restore),
        ];
        let is_rerouted = cuts_links(spec.kind) && begin.time + delay < end;
        let phases = phases
            .into_iter()
            .take(if is_rerouted { 3 } else { 1 })
            .filter(|(time, _)| *time < limits::RUN_TIME);
        phases
            .map(move |(time, phase)| FaultEvent { time, phase, ..begin })
            .chain(self.outage_start(begin.fault, begin.outage + 1))
    }

    /// The faults that a port ever has.
    pub fn of_port(&self, port: (NodeId, PortId)) -> impl Iterator<Item = usize> {
        self.by_port.get(&port).into_iter().flatten().copied()
    }

    /// The combined effect on a port of those of its faults that are `active`.
    pub fn impairment(
        &self,
        fabric: &Fabric,
        (node, port): (NodeId, PortId),
        active: impl Fn(usize) -> bool,
    ) -> Impairment {
        let faults = || {
            self.of_port((node, port))
                .filter(|&fault| active(fault))
                .map(|fault| &self.faults[fault].0)
        };
        let of_kind = |kind| faults().filter(move |fault| fault.kind == kind);
        let least_rate = |kind| of_kind(kind).filter_map(|fault| fault.rate).min();
        Impairment {
            down: faults().any(|fault| cuts_links(fault.kind)),
            rate: least_rate(FaultKind::SlowLink).unwrap_or(fabric.cable(node, port).rate),
            bit_error_rate: faults()
                .filter_map(|fault| fault.ber)
                .fold(0.0, |sum, ber| (sum + ber.0).min(1.0)),
            salt: hash::mix(fabric.seed, Purpose::BitErrors, &[node.into(), port.into()]),
            receive_rate: least_rate(FaultKind::SlowReceiver),
            pause_storm: of_kind(FaultKind::PauseStorm).next().is_some(),
            ignores_pauses: of_kind(FaultKind::IgnorePauses).next().is_some(),
            ignores_cnps: of_kind(FaultKind::IgnoreCnps).next().is_some(),
        }
    }

    /// The slow links among a port's faults, each with its start and end.
    pub fn slow_spans(&self, port: (NodeId, PortId)) -> impl Iterator<Item = (Rate, Time, Time)> {
        let slow = self
            .of_port(port)
            .map(|fault| &self.faults[fault].0)
            .filter(|fault| fault.kind == FaultKind::SlowLink);
        slow.filter_map(|fault| Some((fault.rate?, fault.at.0, end_of(fault))))
    }

    /// Whether a port's link ever goes down.
    pub fn link_goes_down(&self, port: (NodeId, PortId)) -> bool {
        self.of_port(port).any(|fault| cuts_links(self.faults[fault].0.kind))
    }

    /// What slow links add to the fabric's stall timeout, for as long as a slowed frame or pause
    /// may remain.
    pub fn extra_stall_timeout(&self, now: Time) -> Time {
        let slow = self
            .faults
            .iter()
            .map(|(fault, _)| fault)
            .filter(|fault| fault.kind == FaultKind::SlowLink && fault.at.0 <= now);
        let each = slow.filter_map(|fault| {
            Some(super::link_stall_timeout(fault.rate?, Time::ZERO))
                .filter(|&time| now <= end_of(fault).saturating_add(time))
        });
        each.max().unwrap_or_default()
    }
}

fn cuts_links(kind: FaultKind) -> bool {
    matches!(kind, FaultKind::LinkDown | FaultKind::Flap | FaultKind::SwitchDown)
}

fn end_of(fault: &Fault) -> Time {
    fault.until.map_or(Time::NEVER, |until| until.0)
}

/// Refuses missing keys, keys that the fault's kind does not take, and impossible times.
fn check(fault: &Fault) -> Result<(), Error> {
    let (needed, allowed): (&[&str], &[&str]) = match fault.kind {
        FaultKind::LinkDown => (&[], &["ports", "facing", "reconvergence"]),
        FaultKind::Flap => (&["down", "up"], &["ports", "facing", "reconvergence", "count"]),
        FaultKind::SwitchDown => (&[], &["reconvergence"]),
        FaultKind::SlowLink | FaultKind::SlowReceiver => (&["rate"], &["ports", "facing"]),
        FaultKind::BitErrors => (&["ber"], &["ports", "facing"]),
        FaultKind::PauseStorm | FaultKind::IgnorePauses | FaultKind::IgnoreCnps => {
            (&[], &["ports", "facing"])
        }
    };
    let given = [
        ("ports", fault.ports.is_some()),
        ("facing", fault.facing.is_some()),
        ("reconvergence", fault.reconvergence.is_some()),
        ("rate", fault.rate.is_some()),
        ("ber", fault.ber.is_some()),
        ("down", fault.down.is_some()),
        ("up", fault.up.is_some()),
        ("count", fault.count.is_some()),
    ];
    check_keys(fault.kind, &given, needed, allowed)?;
    if end_of(fault) <= fault.at.0 {
        let cause = format!("it would end no later than it starts, at {}", fault.at.0);
        return Err(Error::new(
            "until",
            cause,
            "give a time from the start of the run, and not a length",
        ));
    }
    match [("down", fault.down), ("up", fault.up)]
        .iter()
        .find(|(_, time)| time.is_some_and(|time| time.0 < Time::from_us(1)))
    {
        Some((key, _)) => Err(Error::new(key, "is too short for a flap", "give at least 1us")),
        None => Ok(()),
    }
}

/// The ports that a fault affects, in order, with both ends of a link.
fn ports_of(
    fault: &Fault,
    fabric: &Fabric,
    ports_matched: &mut usize,
) -> Result<Vec<(NodeId, PortId)>, Error> {
    let topology = &fabric.topology;
    let nodes = topology.select(&fault.on).map_err(|error| error.under("on"))?;
    let is_link_fault =
        cuts_links(fault.kind) || matches!(fault.kind, FaultKind::SlowLink | FaultKind::BitErrors);
    let is_wrong_kind = |&&node: &&NodeId| match topology.is_host(node) {
        true => fault.kind == FaultKind::SwitchDown,
        false => !is_link_fault,
    };
    if let Some(&node) = nodes.iter().find(is_wrong_kind) {
        let wanted = if topology.is_host(node) { "a switch" } else { "a host" };
        let cause =
            format!("{} happens to {wanted}, and {} is not one", fault.kind, topology.name(node));
        return Err(Error::new("on", cause, format!("name {wanted}")));
    }
    let mut ports = topology.select_ports(
        &nodes,
        fault.ports.as_ref(),
        fault.facing.as_ref(),
        ports_matched,
    )?;
    let is_above_link_rate = |&&(node, port): &&(NodeId, PortId)| {
        fault.kind == FaultKind::SlowLink && fault.rate > Some(fabric.cable(node, port).rate)
    };
    if let Some(&(node, port)) = ports.iter().find(is_above_link_rate) {
        let cause = format!(
            "is above the {} of {}",
            fabric.cable(node, port).rate,
            topology.describe(node, port)
        );
        return Err(Error::new("rate", cause, "give a lower one"));
    }
    for index in 0..if is_link_fault { ports.len() } else { 0 } {
        let link = topology.port(ports[index].0, ports[index].1);
        ports.push((link.peer, link.peer_port));
    }
    ports.sort_unstable();
    ports.dedup();
    Ok(ports)
}
