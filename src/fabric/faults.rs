//! Faults as a timetable of what is wrong with which ports.

use std::collections::BTreeMap;

use super::Fabric;
use crate::scenario::fault::{Fault, FaultKind};
use crate::scenario::{Error, check_keys, limits};
use crate::topology::hash::{self, Purpose};
use crate::topology::{NodeId, PortId};
use crate::units::{Rate, Time};

const RECONVERGENCE: Time = Time::from_us(10_000);

/// All that is wrong with a port at one time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Impairment {
    pub down: bool,
    pub rate: Rate,
    pub bit_error_rate: f64,
    /// Decides, with a frame's time, whether it is corrupted.
    pub salt: u64,
    pub receive_rate: Option<Rate>,
    pub storms: bool,
    pub ignores_pauses: bool,
    pub ignores_cnps: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FaultPhase {
    Begin,
    End,
    /// The routes leave its links out, and take them back.
    Withdraw,
    Restore,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FaultEvent {
    pub time: Time,
    pub fault: usize,
    pub turn: FaultPhase,
    /// Which of a flapping link's outages it belongs to.
    pub outage: u64,
}

#[derive(Debug, Default)]
pub(crate) struct FaultSchedule {
    /// Each fault with its ports. A link's fault has both of its ends.
    pub faults: Vec<(Fault, Vec<(NodeId, PortId)>)>,
    /// For each fault, how long after its end its ports stay deaf: what was put on a dead link
    /// must not come out of it.
    flights: Vec<Time>,
    by_port: BTreeMap<(NodeId, PortId), Vec<usize>>,
}

impl FaultSchedule {
    pub fn resolve(faults: &[Fault], fabric: &Fabric) -> Result<Self, Error> {
        let mut timetable = Self::default();
        let mut looked_at = 0;
        for (index, fault) in faults.iter().enumerate() {
            let ports = check(fault).and_then(|()| ports_of(fault, fabric, &mut looked_at));
            let ports = ports.map_err(|error| error.under(format!("faults[{index}]")))?;
            let flights = ports
                .iter()
                .filter(|_| cuts_links(fault.kind))
                .map(|&(node, port)| fabric.cable(node, port).flight);
            timetable.flights.push(flights.max().unwrap_or_default());
            ports.iter().for_each(|&port| timetable.by_port.entry(port).or_default().push(index));
            timetable.faults.push((fault.clone(), ports));
        }
        Ok(timetable)
    }

    /// The beginning of a fault's `outage`th spell, if it has so many.
    pub fn beginning(&self, fault: usize, outage: u64) -> Option<FaultEvent> {
        let spec = &self.faults[fault].0;
        let (period, count) = match spec.down.zip(spec.up) {
            Some((down, up)) => (down.0 + up.0, spec.count.map_or(u64::MAX, |count| count.0)),
            None => (Time::ZERO, 1),
        };
        let time = spec.at.0 + period * outage;
        (outage < count && time < end_of(spec).min(limits::RUN_TIME)).then_some(FaultEvent {
            time,
            fault,
            turn: FaultPhase::Begin,
            outage,
        })
    }

    /// What follows from a beginning, up to the next one.
    pub fn sequel(&self, begin: FaultEvent) -> impl Iterator<Item = FaultEvent> {
        let spec = &self.faults[begin.fault].0;
        let flight = self.flights[begin.fault];
        let end = spec.down.map_or(Time::NEVER, |down| begin.time + down.0).min(end_of(spec));
        let delay = spec.reconvergence.map_or(RECONVERGENCE, |given| given.0);
        let turns = [
            (end.saturating_add(flight), FaultPhase::End),
            (begin.time + delay, FaultPhase::Withdraw),
            (end.saturating_add(delay.max(flight)), FaultPhase::Restore),
        ];
        let noticed = cuts_links(spec.kind) && begin.time + delay < end;
        let turns = turns
            .into_iter()
            .take(if noticed { 3 } else { 1 })
            .filter(|(time, _)| *time < limits::RUN_TIME);
        turns
            .map(move |(time, turn)| FaultEvent { time, turn, ..begin })
            .chain(self.beginning(begin.fault, begin.outage + 1))
    }

    /// The faults that a port ever has.
    pub fn of_port(&self, port: (NodeId, PortId)) -> impl Iterator<Item = usize> {
        self.by_port.get(&port).into_iter().flatten().copied()
    }

    /// What a port's faults add up to, of those that are `active`.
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
        let of = |kind| faults().filter(move |fault| fault.kind == kind);
        let least_rate = |kind| of(kind).filter_map(|fault| fault.rate).min();
        Impairment {
            down: faults().any(|fault| cuts_links(fault.kind)),
            rate: least_rate(FaultKind::SlowLink).unwrap_or(fabric.cable(node, port).rate),
            bit_error_rate: faults()
                .filter_map(|fault| fault.ber)
                .fold(0.0, |sum, ber| (sum + ber.0).min(1.0)),
            salt: hash::mix(fabric.seed, Purpose::BitErrors, &[node.into(), port.into()]),
            receive_rate: least_rate(FaultKind::SlowReceiver),
            storms: of(FaultKind::PauseStorm).next().is_some(),
            ignores_pauses: of(FaultKind::IgnorePauses).next().is_some(),
            ignores_cnps: of(FaultKind::IgnoreCnps).next().is_some(),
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
    pub fn cuts(&self, port: (NodeId, PortId)) -> bool {
        self.of_port(port).any(|fault| cuts_links(self.faults[fault].0.kind))
    }

    /// What slow links add to the fabric's patience, while a frame or pause of theirs may be left.
    pub fn patience(&self, now: Time) -> Time {
        let slow = self
            .faults
            .iter()
            .map(|(fault, _)| fault)
            .filter(|fault| fault.kind == FaultKind::SlowLink && fault.at.0 <= now);
        let each = slow.filter_map(|fault| {
            Some(super::patience(fault.rate?, Time::ZERO))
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

fn ports_of(
    fault: &Fault,
    fabric: &Fabric,
    looked_at: &mut usize,
) -> Result<Vec<(NodeId, PortId)>, Error> {
    let topology = &fabric.topology;
    let nodes = topology.select(&fault.on).map_err(|error| error.under("on"))?;
    let of_links =
        cuts_links(fault.kind) || matches!(fault.kind, FaultKind::SlowLink | FaultKind::BitErrors);
    let wrong = |&&node: &&NodeId| match topology.is_host(node) {
        true => fault.kind == FaultKind::SwitchDown,
        false => !of_links,
    };
    if let Some(&node) = nodes.iter().find(wrong) {
        let wanted = if topology.is_host(node) { "a switch" } else { "a host" };
        let cause =
            format!("{} happens to {wanted}, and {} is not one", fault.kind, topology.name(node));
        return Err(Error::new("on", cause, format!("name {wanted}")));
    }
    let mut ports =
        topology.select_ports(&nodes, fault.ports.as_ref(), fault.facing.as_ref(), looked_at)?;
    let too_slow = |&&(node, port): &&(NodeId, PortId)| {
        fault.kind == FaultKind::SlowLink && fault.rate > Some(fabric.cable(node, port).rate)
    };
    if let Some(&(node, port)) = ports.iter().find(too_slow) {
        let cause = format!(
            "is above the {} of {}",
            fabric.cable(node, port).rate,
            topology.describe(node, port)
        );
        return Err(Error::new("rate", cause, "give a lower one"));
    }
    for index in 0..if of_links { ports.len() } else { 0 } {
        let link = topology.port(ports[index].0, ports[index].1);
        ports.push((link.peer, link.peer_port));
    }
    ports.sort_unstable();
    ports.dedup();
    Ok(ports)
}
