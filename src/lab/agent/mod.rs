//! `rocelab agent`: carries out the coordinator's orders for one host.

mod adapter;
mod executor;
mod preflight;
mod sender;
mod sysfs;
#[cfg(test)]
mod tests;
mod tether;

use std::rc::Rc;
use std::time::{Duration, Instant};

use adapter::Adapter;
use executor::Executor;
use preflight::Nic;
use tether::Tether;

use super::layout::{Layout, PINGS};
use super::protocol::{Brief, Order, Report};
use crate::Scenario;
use crate::scenario::Error;
use crate::units::Time;

/// Soft-RoCE runs on the same processors, so spinning would slow it down.
const SOFT_NAP: Time = Time::from_us(500);

/// Serves on standard input and output until the first closes. Says whether all went well.
pub(crate) fn serve() -> bool {
    let tether = Tether::new();
    let mut agent = None;
    while let Some(order) = tether.next_order() {
        let report = order.and_then(|order| match (order, &mut agent) {
            (Order::Open(brief), agent) => Ok(agent.insert(Agent::open(*brief, &tether)?).opened()),
            (order, Some(agent)) => agent.obey(order),
            (_, None) => Err(out_of_turn()),
        });
        let failed = report.is_err();
        tether.say(&report.unwrap_or_else(Report::from));
        if failed {
            return false;
        }
    }
    true
}

fn out_of_turn() -> Error {
    Error::new("", "an order came out of turn", "let `rocelab replay` start the agent")
}

struct Agent<'a> {
    brief: Brief,
    layout: Rc<Layout>,
    nics: Vec<Nic>,
    clock: Clock<'a>,
    repeat: Option<(Adapter, Executor)>,
}

struct Clock<'a> {
    epoch: Instant,
    /// How long to sleep when there is nothing to do. With 0 it spins.
    nap: Time,
    tether: &'a Tether,
}

impl Clock<'_> {
    fn now(&self) -> Time {
        Time::from_ns(self.epoch.elapsed().as_nanos() as u64)
    }

    /// Lets time pass, but no more than `most`.
    fn idle(&self, most: Time) -> Result<(), Error> {
        match self.nap.min(most) {
            Time::ZERO => std::hint::spin_loop(),
            time => std::thread::sleep(Duration::from_nanos(time.as_ps() / 1000)),
        }
        self.tether.check()
    }
}

impl<'a> Agent<'a> {
    fn open(brief: Brief, tether: &'a Tether) -> Result<Self, Error> {
        tether.allow_silence(brief.stall_timeout);
        let layout =
            Layout::new(&brief.scenario.parse::<Scenario>()?.document, brief.buffer, brief.verify)?;
        if layout.digest() != brief.digest || layout.nics_of(brief.host) != brief.ports.len() {
            return Err(Error::new(
                "",
                "its rocelab makes other traffic of this scenario",
                "install the same build on every machine",
            ));
        }
        let nics = preflight::open(&brief, &layout)?;
        let usual_nap =
            if nics.iter().any(|nic| nic.sysfs.is_soft()) { SOFT_NAP } else { Time::ZERO };
        let clock = Clock { epoch: Instant::now(), nap: brief.nap.unwrap_or(usual_nap), tether };
        Ok(Self { brief, layout: Rc::new(layout), nics, clock, repeat: None })
    }

    fn opened(&self) -> Report {
        let fabric = &self.layout.fabric;
        let host = self.brief.host;
        let findings = (0..).zip(&self.nics).filter_map(|(port, nic)| {
            nic.rate_mismatch(fabric.topology.describe(host, port), fabric.cable(host, port).rate)
        });
        let own = self
            .layout
            .program
            .connections
            .iter()
            .filter(|each| [each.from.host, each.to.host].contains(&host));
        let priorities = own.fold(0, |all, each| {
            all | 1 << fabric.nic(each.from.host, each.from.nic).class(each.attributes.qos_tag).0
        });
        Report::Opened(
            self.nics.iter().map(|nic| nic.record(priorities)).collect(),
            findings.collect(),
        )
    }

    fn obey(&mut self, order: Order) -> Result<Report, Error> {
        let layout = &self.layout;
        let host = self.brief.host;
        let clock = &self.clock;
        match (order, &mut self.repeat) {
            (Order::Create, repeat) => {
                // The old buffer goes first, since both might not fit within memlock.
                *repeat = None;
                let (adapter, endpoints) = Adapter::new(layout, host, &self.nics)?;
                *repeat = Some((adapter, Executor::new(layout, host)));
                Ok(Report::Created(endpoints))
            }
            (Order::Count, _) => Ok(Report::Counted(
                self.nics
                    .iter()
                    .map(|nic| nic.sysfs.counters(nic.gid.interface.as_deref()))
                    .collect(),
            )),
            (Order::Connect(peers), Some((adapter, executor))) => {
                adapter.connect(&peers, || clock.tether.progress())?;
                executor.flush(adapter, Time::ZERO).map(|()| Report::Done)
            }
            (Order::Compare, Some((adapter, executor))) => {
                let times = compare(&layout.hosts, host, adapter, executor, clock)?;
                Ok(Report::Compared(times, clock.now()))
            }
            (Order::Run(start), Some((adapter, executor))) => {
                run(start, layout.stop, adapter, executor, clock)
            }
            (Order::Verify, Some((adapter, executor))) => {
                adapter.verify(|end| executor.received_bytes(end)).map(|()| Report::Done)
            }
            _ => Err(out_of_turn()),
        }
    }
}

/// The leader pings each other host in turn, which answers at once.
fn compare(
    hosts: &[u32],
    own: u32,
    adapter: &mut Adapter,
    executor: &mut Executor,
    clock: &Clock,
) -> Result<Vec<Time>, Error> {
    let leads = own == hosts[0];
    let mut times = Vec::new();
    let peers = if leads { &hosts[1..] } else { &hosts[..1] };
    for &peer in peers.iter().flat_map(|peer| std::iter::repeat_n(peer, PINGS as usize)) {
        if leads {
            executor.ping(peer);
            times.push(clock.now());
            executor.flush(adapter, Time::ZERO)?;
        }
        while executor.pings.is_empty() {
            if !executor.turn(adapter, || clock.now())? {
                clock.idle(Time::NEVER)?;
            }
        }
        if !leads {
            executor.ping(peer);
            executor.flush(adapter, Time::ZERO)?;
        }
        times.extend(executor.pings.pop());
        clock.tether.progress();
    }
    Ok(times)
}

fn run(
    start: Time,
    stop: Time,
    adapter: &mut Adapter,
    executor: &mut Executor,
    clock: &Clock,
) -> Result<Report, Error> {
    while clock.now() < start {
        // A sleep overshoots, so the last stretch is spun.
        clock.idle(start.saturating_sub(clock.now() + Time::from_us(2000)))?;
    }
    let now = || clock.now() - start;
    let began = now();
    executor.is_running = true;
    while !executor.is_done() && (stop == Time::NEVER || now() < stop) {
        let completed = executor.turn(adapter, now)?;
        if completed || executor.wake() != Time::NEVER {
            clock.tether.progress();
        }
        clock.idle(if completed || clock.nap == Time::ZERO {
            Time::ZERO
        } else {
            executor.wake().saturating_sub(now())
        })?;
    }
    executor.is_running = false;
    Ok(Report::Ran(executor.log(began)))
}
