//! The coordinator: starts a scenario's agents, takes them through repeats, and ends them whatever
//! happens.

mod clocks;
mod command;
mod handle;
mod launcher;
mod process;
mod stop;

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

pub(crate) use command::run_command;
use handle::AgentHandle;
use launcher::{agent_command, launch_command};
pub(crate) use process::{Process, shell_quoted};
pub(crate) use stop::ReplayError;

use super::file::Launcher;
use super::protocol::{AgentConfig, NicCounters, Reply, Request, VERSION};
pub(crate) use super::protocol::{FlowTimes, HostLog};
use super::{Lab, QpLayout};
use crate::analysis::counters::refresh_time;
use crate::results::measured::DeviceRecord;
use crate::results::{Finding, Severity};
use crate::scenario::Error;
use crate::units::Time;

/// The raw measurements of one repeat.
pub(crate) struct RepeatLog {
    pub logs: Vec<HostLog>,
    pub skew_us: f64,
    pub clock_error_us: f64,
    /// Each device's counters, before the run and after it.
    pub counters: [Vec<NicCounters>; 2],
}

pub(crate) struct Coordinator<'a> {
    lab: &'a Lab,
    layout: &'a QpLayout,
    interrupted: &'a AtomicBool,
    agents: Vec<AgentHandle>,
    replies: Receiver<(usize, Option<Reply>)>,
    pub devices: Vec<DeviceRecord>,
    pub findings: Vec<Finding>,
}

/// For each host: its name, its devices, and the command that starts its agent.
pub(crate) fn agent_commands(lab: &Lab, layout: &QpLayout) -> Result<Vec<[String; 3]>, Error> {
    let lab_hosts = layout.hosts.iter().zip(lab.lab_hosts(layout)?);
    Ok(Vec::from_iter(lab_hosts.map(|(&host, lab_host)| {
        let devices = Vec::from_iter(
            lab_host.ports.iter().map(|port| format!("{}:{}", port.device, port.port)),
        );
        [
            layout.fabric.topology.name(host).into(),
            devices.join(","),
            shell_quoted(&agent_command(lab, &lab_host)),
        ]
    })))
}

/// A note if a NIC is taken to run DCQCN, for which sysfs has only the enable bits.
fn dcqcn_unconfirmed(devices: &[DeviceRecord]) -> Option<Finding> {
    let DeviceRecord { host, device, .. } =
        devices.iter().find(|device| device.congestion_control == "dcqcn")?;
    let message = format!(
        "its enable bits are set, which does not prove that it runs DCQCN, since firmware may run another algorithm. Next: run `mlxconfig -d {device} query ROCE_CC_LEGACY_DCQCN USER_PROGRAMMABLE_CC` on each machine, and if the first is True, put \"congestion_control\": \"dcqcn\" in the lab file"
    );
    Some(Finding::new(Severity::Info, "dcqcn_unconfirmed", format!("{host} ({device})"), message))
}

/// Makes a closure that extracts the expected value from a reply.
macro_rules! expected {
    ($pattern:pat => $value:expr) => {
        |reply| if let $pattern = reply { Some($value) } else { None }
    };
}

impl<'a> Coordinator<'a> {
    /// Starts the agents and runs their preflight. `scenario` is the layout's, resolved.
    pub fn launch(
        lab: &'a Lab,
        layout: &'a QpLayout,
        scenario: &str,
        interrupted: &'a AtomicBool,
    ) -> Result<Self, ReplayError> {
        let (sender, replies) = mpsc::channel();
        let mut coordinator = Self {
            lab,
            layout,
            interrupted,
            agents: Vec::new(),
            replies,
            devices: Vec::new(),
            findings: Vec::new(),
        };
        for (index, lab_host) in lab.lab_hosts(layout)?.into_iter().enumerate() {
            let host = layout.fabric.topology.name(layout.hosts[index]);
            coordinator.agents.push(AgentHandle::launch(
                lab,
                host,
                lab_host,
                index,
                sender.clone(),
            )?);
        }
        match coordinator.open(scenario) {
            Err(ReplayError::Failed(error)) => Err(ReplayError::Refused(error)),
            opened => opened.map(|()| coordinator),
        }
    }

    fn open(&mut self, scenario: &str) -> Result<(), ReplayError> {
        let lab = self.lab;
        let layout = self.layout;
        let versions = self.ask(|_, _| None, expected!(Reply::Hello { version, .. } => version))?;
        if let Some((agent, version)) =
            self.agents.iter().zip(versions).find(|(_, version)| version != VERSION)
        {
            let cause = format!("{} has rocelab {version}, and this is {VERSION}", agent.name);
            return Err(Error::new("", cause, "install the same build on every machine").into());
        }
        let fingerprint = layout.fingerprint();
        let config = |index: usize, agent: &AgentHandle| {
            Some(Request::Open(Box::new(AgentConfig {
                scenario: scenario.into(),
                fingerprint,
                host: layout.hosts[index],
                ports: agent.lab_host.ports.clone(),
                library: lab.library.clone(),
                buffer: lab.buffer,
                verify: layout.verify,
                idle_sleep: lab.idle_sleep,
                stall_timeout: lab.stall_timeout,
            })))
        };
        let opened =
            self.ask(config, expected!(Reply::Opened(devices, findings) => (devices, findings)))?;
        for ((agent, &host), (devices, findings)) in
            self.agents.iter().zip(&layout.hosts).zip(opened)
        {
            self.findings.extend(findings);
            self.devices.extend(devices.into_iter().map(|device| DeviceRecord {
                host: layout.fabric.topology.name(host).into(),
                machine: agent.lab_host.machine.clone(),
                congestion_control:
                    lab.congestion_control.clone().unwrap_or(device.congestion_control.clone()),
                ..device
            }));
        }
        if lab.congestion_control.is_none() {
            self.findings.extend(dcqcn_unconfirmed(&self.devices));
        }
        // Only connecting shows whether memlock and the routes are good enough.
        self.connect()
    }

    /// Creates new queue pairs on every host, and connects them.
    fn connect(&mut self) -> Result<(), ReplayError> {
        let layout = self.layout;
        let created =
            self.ask_all(Request::CreateQps, expected!(Reply::QpsCreated(endpoints) => endpoints))?;
        let mut endpoints = vec![[None; 2]; layout.links.len()];
        for (&host, own) in layout.hosts.iter().zip(created) {
            layout
                .qps_of(host)
                .zip(own)
                .for_each(|((link, side), endpoint)| endpoints[link][side] = Some(endpoint));
        }
        let peers = |index: usize| {
            layout
                .qps_of(layout.hosts[index])
                .filter_map(|(link, side)| endpoints[link][1 - side])
                .collect()
        };
        self.ask(|index, _| Some(Request::Connect(peers(index))), expected!(Reply::Done => ()))?;
        Ok(())
    }

    /// Runs the traffic once. `around` is called just before the counters are first read, and just
    /// after they are last read.
    pub fn repeat(
        &mut self,
        mut around: impl FnMut() -> Result<(), ReplayError>,
    ) -> Result<RepeatLog, ReplayError> {
        let layout = self.layout;
        self.connect()?;
        around()?;
        let asked = Instant::now();
        let counted = self.read_counters()?;
        // The request to run must reach every agent in time, and reading the counters took at least
        // as long as that will.
        let lead = Duration::from_millis(20) + 2 * asked.elapsed();
        let asked = Instant::now();
        let (before, now) = self.compare_clocks()?;
        let start = now + Time::from_ns((lead + asked.elapsed().min(lead)).as_nanos() as u64);
        let own_start =
            |index: usize| Time::from_ps(((start.as_us() + before[index].ahead) * 1e6) as u64);
        let logs = self.ask(
            |index, _| Some(Request::Run(own_start(index))),
            expected!(Reply::RunLog(log) => log),
        )?;
        let (after, _) = self.compare_clocks()?;
        let names = counted.iter().flat_map(|own| own.keys());
        std::thread::sleep(names.map(|name| refresh_time(name)).max().unwrap_or_default());
        let counters = [counted, self.read_counters()?];
        around()?;
        if layout.verify {
            self.ask_all(Request::Verify, expected!(Reply::Done => ()))?;
        }
        let [skew_us, clock_error_us] =
            clocks::skew(start, logs.iter().map(|log| log.began), &before, &after);
        Ok(RepeatLog { logs, skew_us, clock_error_us, counters })
    }

    fn read_counters(&mut self) -> Result<Vec<NicCounters>, ReplayError> {
        Ok(self
            .ask_all(Request::ReadCounters, expected!(Reply::Counters(dumps) => dumps))?
            .concat())
    }

    /// Returns each host's offset, and the leader's time now.
    fn compare_clocks(&mut self) -> Result<(Vec<clocks::Offset>, Time), ReplayError> {
        let (times, now): (Vec<_>, Vec<_>) = self
            .ask_all(
                Request::CompareClocks,
                expected!(Reply::ClockTimes(times, now) => (times, now)),
            )?
            .into_iter()
            .unzip();
        Ok((clocks::offsets(&times), now[0]))
    }

    fn ask_all<T>(
        &mut self,
        request: Request,
        extract: impl Fn(Reply) -> Option<T>,
    ) -> Result<Vec<T>, ReplayError> {
        self.ask(|_, _| Some(request.clone()), extract)
    }

    /// Sends each agent its request, and waits for all their answers or the first failure.
    fn ask<T>(
        &mut self,
        request: impl Fn(usize, &AgentHandle) -> Option<Request>,
        extract: impl Fn(Reply) -> Option<T>,
    ) -> Result<Vec<T>, ReplayError> {
        let mut progressed = Instant::now();
        for (index, agent) in self.agents.iter_mut().enumerate() {
            agent.last_heard = progressed;
            if let Some((requests, request)) = agent.requests.as_ref().zip(request(index, agent)) {
                let _ = requests.send(request);
            }
        }
        let mut answers = Vec::from_iter(self.agents.iter().map(|_| None));
        let mut first_missing = (!answers.is_empty()).then_some(0);
        let longest_stall = self.lab.stall_timeout + self.layout.longest_retry_time();
        while first_missing.is_some() {
            if self.interrupted.load(Ordering::Relaxed) {
                return Err(ReplayError::Interrupted);
            }
            if let Some((index, reply)) = self.receive(&mut progressed)? {
                answers[index] = extract(reply);
                first_missing = answers.iter().position(Option::is_none);
            }
            self.check_heartbeats()?;
            if let Some(index) = first_missing.filter(|_| progressed.elapsed() > longest_stall) {
                let cause = format!(
                    "nothing has moved for {} s, and {} is still waiting",
                    longest_stall.as_secs(),
                    self.agents[index].name
                );
                let remedy =
                    "look for a pause storm or a deadlock, or raise `patience` in the lab file";
                return Err(ReplayError::Failed(Error::new("", cause, remedy)));
            }
        }
        Ok(answers.into_iter().flatten().collect())
    }

    /// Waits briefly for an answer from any agent, and returns it with the agent's index. An
    /// answer, or a heartbeat that shows progress, moves `progressed` to the present.
    fn receive(&mut self, progressed: &mut Instant) -> Result<Option<(usize, Reply)>, ReplayError> {
        let Ok((index, reply)) = self.replies.recv_timeout(4 * process::POLL_INTERVAL) else {
            return Ok(None);
        };
        let agent = &mut self.agents[index];
        agent.last_heard = Instant::now();
        match reply.ok_or_else(|| ReplayError::Failed(agent.exit_error()))? {
            Reply::Heartbeat(count) => {
                if count != agent.progress {
                    agent.progress = count;
                    *progressed = agent.last_heard;
                }
                Ok(None)
            }
            Reply::Failed { cause, remedy } => {
                Err(ReplayError::Failed(Error::new("", format!("{}: {cause}", agent.name), remedy)))
            }
            reply => {
                if let Reply::Hello { process, .. } = reply {
                    agent.pid = Some(process);
                }
                *progressed = agent.last_heard;
                Ok(Some((index, reply)))
            }
        }
    }

    /// Fails if an agent has been silent for too long.
    fn check_heartbeats(&self) -> Result<(), ReplayError> {
        let timeout = self.lab.stall_timeout;
        let Some(agent) = self.agents.iter().find(|agent| agent.last_heard.elapsed() > timeout)
        else {
            return Ok(());
        };
        let what =
            if agent.pid.is_some() { "has been silent for" } else { "has not started within" };
        let cause = format!("the agent of {} {what} {} s", agent.name, timeout.as_secs());
        let remedy = "look at that machine, or raise `patience` in the lab file";
        Err(ReplayError::Failed(Error::new("", cause, remedy)))
    }
}

impl Drop for Coordinator<'_> {
    /// Closes each agent's input, which ends an agent that is still responsive. The rest are killed
    /// on their machines.
    fn drop(&mut self) {
        self.agents.iter_mut().for_each(|agent| agent.requests = None);
        let deadline = Instant::now() + Duration::from_secs(3);
        self.agents.retain_mut(|agent| agent.process.wait_until(deadline).is_none());
        let remote = self.agents.iter().filter(|_| self.lab.launcher == Launcher::Ssh);
        let mut killers = Vec::from_iter(remote.filter_map(|agent| {
            let words = ["kill".into(), "-KILL".into(), agent.pid?.to_string()];
            let words = launch_command(self.lab, &agent.lab_host.machine, &words);
            Process::spawn(&words, |command| {
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null())
            })
            .ok()
        }));
        self.agents.iter_mut().for_each(|agent| agent.process.signal(false));
        let deadline = Instant::now() + Duration::from_secs(if killers.is_empty() { 2 } else { 5 });
        let processes =
            killers.iter_mut().chain(self.agents.iter_mut().map(|agent| &mut agent.process));
        processes.for_each(|process| _ = process.wait_until(deadline));
    }
}
