//! `rocelab agent`: carries out the coordinator's requests for one host.

mod control;
mod executor;
mod host;
mod preflight;
mod sender;
mod sysfs;
#[cfg(test)]
mod tests;
mod transport;
mod warnings;

use std::rc::Rc;
use std::time::{Duration, Instant};

use control::ControlChannel;
use executor::Executor;
use preflight::Nic;
use transport::VerbsTransport;

use super::layout::{PINGS, QpLayout};
use super::protocol::{AgentConfig, Reply, Request};
use crate::Scenario;
use crate::scenario::Error;
use crate::units::Time;

/// Soft-RoCE runs on the same processors, so spinning would slow it down.
const SOFT_ROCE_SLEEP: Time = Time::from_us(500);

/// Serves on standard input and output until the input closes. Returns whether all went well.
pub(crate) fn serve() -> bool {
    let control = ControlChannel::new();
    let mut agent = None;
    while let Some(request) = control.next_request() {
        let reply = request.and_then(|request| match (request, &mut agent) {
            (Request::Open(config), agent) => {
                Ok(agent.insert(Agent::open(*config, &control)?).opened())
            }
            (request, Some(agent)) => agent.handle(request),
            (_, None) => Err(out_of_sequence()),
        });
        let failed = reply.is_err();
        control.send(&reply.unwrap_or_else(Reply::from));
        if failed {
            return false;
        }
    }
    true
}

fn out_of_sequence() -> Error {
    Error::new("", "a request came out of sequence", "let `rocelab replay` start the agent")
}

struct Agent<'a> {
    config: AgentConfig,
    layout: Rc<QpLayout>,
    nics: Vec<Nic>,
    clock: Clock<'a>,
    /// The queue pairs and progress of the present repeat.
    repeat: Option<(VerbsTransport, Executor)>,
}

/// The agent's own clock, and its way of waiting.
struct Clock<'a> {
    epoch: Instant,
    /// How long to sleep when there is nothing to do. With 0 the agent spins.
    idle_sleep: Time,
    control: &'a ControlChannel,
}

impl Clock<'_> {
    fn now(&self) -> Time {
        Time::from_ns(self.epoch.elapsed().as_nanos() as u64)
    }

    /// Sleeps or spins briefly, for no longer than `limit`. Fails if the coordinator has gone.
    fn idle(&self, limit: Time) -> Result<(), Error> {
        match self.idle_sleep.min(limit) {
            Time::ZERO => std::hint::spin_loop(),
            time => std::thread::sleep(Duration::from_nanos(time.as_ps() / 1000)),
        }
        self.control.check_open()
    }
}

impl<'a> Agent<'a> {
    fn open(config: AgentConfig, control: &'a ControlChannel) -> Result<Self, Error> {
        control.set_timeout(config.stall_timeout);
        let layout = QpLayout::new(
            &config.scenario.parse::<Scenario>()?.document,
            config.buffer,
            config.verify,
        )?;
        if layout.fingerprint() != config.fingerprint
            || layout.nic_count(config.host) != config.ports.len()
        {
            return Err(Error::new(
                "",
                "the agent's rocelab compiles this scenario to different traffic",
                "install the same build on every machine",
            ));
        }
        let nics = preflight::open(&config, &layout)?;
        let default_sleep =
            if nics.iter().any(|nic| nic.sysfs.is_soft()) { SOFT_ROCE_SLEEP } else { Time::ZERO };
        let clock = Clock {
            epoch: Instant::now(),
            idle_sleep: config.idle_sleep.unwrap_or(default_sleep),
            control,
        };
        Ok(Self { config, layout: Rc::new(layout), nics, clock, repeat: None })
    }

    /// The reply to `Open`: the host's devices, and what may spoil their measurements.
    fn opened(&self) -> Reply {
        let fabric = &self.layout.fabric;
        let host = self.config.host;
        let of_ports = (0..).zip(&self.nics).flat_map(|(port, nic)| {
            let place = fabric.topology.describe(host, port);
            [
                nic.rate_mismatch(place.clone(), fabric.cable(host, port).rate),
                warnings::no_priority_counters(place, nic),
            ]
        });
        let placement = warnings::numa_placement(fabric.topology.name(host).into(), &self.nics);
        let findings = of_ports.chain([placement]).flatten();
        let own = self
            .layout
            .program
            .connections
            .iter()
            .filter(|each| [each.from.host, each.to.host].contains(&host));
        let priorities = own.fold(0, |all, each| {
            all | 1 << fabric.nic(each.from.host, each.from.nic).classify(each.attributes.qos_tag).0
        });
        Reply::Opened(
            self.nics.iter().map(|nic| nic.record(priorities)).collect(),
            findings.collect(),
        )
    }

    fn handle(&mut self, request: Request) -> Result<Reply, Error> {
        let layout = &self.layout;
        let host = self.config.host;
        let clock = &self.clock;
        match (request, &mut self.repeat) {
            (Request::CreateQps, repeat) => {
                // The old buffer goes first, since both might not fit within memlock.
                *repeat = None;
                let (transport, endpoints) = VerbsTransport::new(layout, host, &self.nics)?;
                *repeat = Some((transport, Executor::new(layout, host)));
                Ok(Reply::QpsCreated(endpoints))
            }
            (Request::ReadCounters, _) => Ok(Reply::Counters(
                self.nics
                    .iter()
                    .map(|nic| nic.sysfs.counters(nic.gid.interface.as_deref()))
                    .collect(),
            )),
            (Request::Connect(peers), Some((transport, executor))) => {
                transport.connect(&peers, || clock.control.note_progress())?;
                executor.flush(transport, Time::ZERO).map(|()| Reply::Done)
            }
            (Request::CompareClocks, Some((transport, executor))) => {
                let times = exchange_pings(&layout.hosts, host, transport, executor, clock)?;
                Ok(Reply::ClockTimes(times, clock.now()))
            }
            (Request::Run(start), Some((transport, executor))) => {
                run(start, layout.stop, transport, executor, clock)
            }
            (Request::Verify, Some((transport, executor))) => {
                transport.verify(|qp| executor.received_bytes(qp)).map(|()| Reply::Done)
            }
            _ => Err(out_of_sequence()),
        }
    }
}

/// The leader pings each other host in turn, which answers at once. Returns the times for
/// [`Reply::ClockTimes`].
fn exchange_pings(
    hosts: &[u32],
    own: u32,
    transport: &mut VerbsTransport,
    executor: &mut Executor,
    clock: &Clock,
) -> Result<Vec<Time>, Error> {
    let is_leader = own == hosts[0];
    let mut times = Vec::new();
    let peers = if is_leader { &hosts[1..] } else { &hosts[..1] };
    for &peer in peers.iter().flat_map(|peer| std::iter::repeat_n(peer, PINGS as usize)) {
        if is_leader {
            executor.ping(peer);
            times.push(clock.now());
            executor.flush(transport, Time::ZERO)?;
        }
        while executor.pings.is_empty() {
            if !executor.poll(transport, || clock.now())? {
                clock.idle(Time::NEVER)?;
            }
        }
        if !is_leader {
            executor.ping(peer);
            executor.flush(transport, Time::ZERO)?;
        }
        times.extend(executor.pings.pop());
        clock.control.note_progress();
    }
    Ok(times)
}

/// Waits for `start`, and runs the host's traffic until it is done or `stop` has passed.
fn run(
    start: Time,
    stop: Time,
    transport: &mut VerbsTransport,
    executor: &mut Executor,
    clock: &Clock,
) -> Result<Reply, Error> {
    while clock.now() < start {
        // A sleep overshoots, so the last stretch is spun.
        clock.idle(start.saturating_sub(clock.now() + Time::from_us(2000)))?;
    }
    let now = || clock.now() - start;
    let began = now();
    executor.is_running = true;
    while !executor.is_done() && (stop == Time::NEVER || now() < stop) {
        let completed = executor.poll(transport, now)?;
        if completed || executor.wake() != Time::NEVER {
            clock.control.note_progress();
        }
        clock.idle(if completed || clock.idle_sleep == Time::ZERO {
            Time::ZERO
        } else {
            executor.wake().saturating_sub(now())
        })?;
    }
    executor.is_running = false;
    Ok(Reply::RunLog(executor.log(began)))
}
