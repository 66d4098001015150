//! Starts the agents of a scenario, leads them through repeats, and ends them whatever happens.

mod clocks;
mod member;
mod process;

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use member::{Member, agent_command, launch_command};
pub(crate) use process::{Process, quoted, run_command};

use super::file::Launcher;
use super::protocol::{Brief, Order, Report, VERSION};
pub(crate) use super::protocol::{Flow, Log};
use super::{Lab, Layout};
use crate::results::Finding;
use crate::results::measured::DeviceRecord;
use crate::scenario::Error;
use crate::units::Time;

/// Why work in the lab ended early.
#[derive(Debug)]
pub(crate) enum Stop {
    Interrupted,
    /// Before any traffic: the input or the lab's set-up is wrong.
    Refused(Error),
    Broken(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// What one repeat gave.
pub(crate) struct RepeatLog {
    pub logs: Vec<Log>,
    pub skew_us: f64,
    pub clock_error_us: f64,
    /// Before and after, for each of the crew's devices.
    pub counters: [Vec<String>; 2],
}

pub(crate) struct Coordinator<'a> {
    lab: &'a Lab,
    layout: &'a Layout,
    interrupted: &'a AtomicBool,
    members: Vec<Member>,
    inbox: Receiver<(usize, Option<Report>)>,
    pub devices: Vec<DeviceRecord>,
    pub findings: Vec<Finding>,
}

/// For each host its name, its devices and the command that starts its agent.
pub(crate) fn commands(lab: &Lab, layout: &Layout) -> Result<Vec<[String; 3]>, Error> {
    let stations = layout.hosts.iter().zip(lab.stations(layout)?);
    Ok(Vec::from_iter(stations.map(|(&host, station)| {
        let devices = Vec::from_iter(
            station.ports.iter().map(|port| format!("{}:{}", port.device, port.port)),
        );
        [
            layout.fabric.topology.name(host).into(),
            devices.join(","),
            quoted(&agent_command(lab, &station)),
        ]
    })))
}

/// Takes from a report what its order asked for.
macro_rules! expected {
    ($pattern:pat => $value:expr) => {
        |report| if let $pattern = report { Some($value) } else { None }
    };
}

impl<'a> Coordinator<'a> {
    /// Starts the agents and runs their preflight. `scenario` is the layout's, resolved.
    pub fn launch(
        lab: &'a Lab,
        layout: &'a Layout,
        scenario: &str,
        interrupted: &'a AtomicBool,
    ) -> Result<Self, Stop> {
        let (sender, inbox) = mpsc::channel();
        let mut crew = Self {
            lab,
            layout,
            interrupted,
            members: Vec::new(),
            inbox,
            devices: Vec::new(),
            findings: Vec::new(),
        };
        for (index, station) in lab.stations(layout)?.into_iter().enumerate() {
            let host = layout.fabric.topology.name(layout.hosts[index]);
            crew.members.push(Member::launch(lab, host, station, index, sender.clone())?);
        }
        match crew.open(scenario) {
            Err(Stop::Broken(error)) => Err(Stop::Refused(error)),
            opened => opened.map(|()| crew),
        }
    }

    fn open(&mut self, scenario: &str) -> Result<(), Stop> {
        let lab = self.lab;
        let layout = self.layout;
        let versions =
            self.ask(|_, _| None, expected!(Report::Hello { version, .. } => version))?;
        if let Some((member, version)) =
            self.members.iter().zip(versions).find(|(_, version)| version != VERSION)
        {
            let cause = format!("{} has rocelab {version}, and this is {VERSION}", member.name);
            return Err(Error::new("", cause, "install the same build on every machine").into());
        }
        let digest = layout.digest();
        let brief = |index: usize, member: &Member| {
            Some(Order::Open(Box::new(Brief {
                scenario: scenario.into(),
                digest,
                host: layout.hosts[index],
                ports: member.station.ports.clone(),
                library: lab.library.clone(),
                buffer: lab.buffer,
                verify: layout.verify,
                nap: lab.nap,
                stall_timeout: lab.patience,
            })))
        };
        let opened =
            self.ask(brief, expected!(Report::Opened(devices, findings) => (devices, findings)))?;
        for ((member, &host), (devices, findings)) in
            self.members.iter().zip(&layout.hosts).zip(opened)
        {
            self.findings.extend(findings);
            self.devices.extend(devices.into_iter().map(|device| DeviceRecord {
                host: layout.fabric.topology.name(host).into(),
                machine: member.station.machine.clone(),
                congestion_control:
                    lab.congestion_control.clone().unwrap_or(device.congestion_control.clone()),
                ..device
            }));
        }
        // Only this shows whether memlock and the routes will do.
        self.connect()
    }

    /// New queue pairs.
    fn connect(&mut self) -> Result<(), Stop> {
        let layout = self.layout;
        let created =
            self.all(Order::Create, expected!(Report::Created(endpoints) => endpoints))?;
        let mut endpoints = vec![[None; 2]; layout.lines.len()];
        for (&host, own) in layout.hosts.iter().zip(created) {
            layout
                .ends_of(host)
                .zip(own)
                .for_each(|((line, side), endpoint)| endpoints[line][side] = Some(endpoint));
        }
        let peers = |index: usize| {
            layout
                .ends_of(layout.hosts[index])
                .filter_map(|(line, side)| endpoints[line][1 - side])
                .collect()
        };
        self.ask(|index, _| Some(Order::Connect(peers(index))), expected!(Report::Done => ()))?;
        Ok(())
    }

    /// `around` is called just before the counters are first read, and just after they last are.
    pub fn repeat(
        &mut self,
        mut around: impl FnMut() -> Result<(), Stop>,
    ) -> Result<RepeatLog, Stop> {
        let layout = self.layout;
        self.connect()?;
        around()?;
        let asked = Instant::now();
        let counted = self.count()?;
        // The order to start must reach every agent in time, and this took at least as long.
        let lead = Duration::from_millis(20) + 2 * asked.elapsed();
        let asked = Instant::now();
        let (before, now) = self.compare()?;
        let start = now + Time::from_ns((lead + asked.elapsed().min(lead)).as_nanos() as u64);
        let own_start =
            |index: usize| Time::from_ps(((start.as_us() + before[index].ahead) * 1e6) as u64);
        let logs = self.ask(
            |index, _| Some(Order::Run(own_start(index))),
            expected!(Report::Ran(log) => log),
        )?;
        let (after, _) = self.compare()?;
        // The kernel keeps a reading of `hw_counters` for about 10 ms.
        std::thread::sleep(Duration::from_millis(20));
        let counters = [counted, self.count()?];
        around()?;
        if layout.verify {
            self.all(Order::Verify, expected!(Report::Done => ()))?;
        }
        let [skew_us, clock_error_us] =
            clocks::skew(start, logs.iter().map(|log| log.began), &before, &after);
        Ok(RepeatLog { logs, skew_us, clock_error_us, counters })
    }

    fn count(&mut self) -> Result<Vec<String>, Stop> {
        Ok(self.all(Order::Count, expected!(Report::Counted(dumps) => dumps))?.concat())
    }

    /// With the leader's time.
    fn compare(&mut self) -> Result<(Vec<clocks::Offset>, Time), Stop> {
        let (times, now): (Vec<_>, Vec<_>) = self
            .all(Order::Compare, expected!(Report::Compared(times, now) => (times, now)))?
            .into_iter()
            .unzip();
        Ok((clocks::offsets(&times), now[0]))
    }

    fn all<T>(&mut self, order: Order, take: impl Fn(Report) -> Option<T>) -> Result<Vec<T>, Stop> {
        self.ask(|_, _| Some(order.clone()), take)
    }

    /// Gives each agent its order, and waits for all their answers or the first sign of trouble.
    fn ask<T>(
        &mut self,
        order: impl Fn(usize, &Member) -> Option<Order>,
        take: impl Fn(Report) -> Option<T>,
    ) -> Result<Vec<T>, Stop> {
        let mut progressed = Instant::now();
        for (index, member) in self.members.iter_mut().enumerate() {
            member.heard = progressed;
            if let Some((orders, order)) = member.orders.as_ref().zip(order(index, member)) {
                let _ = orders.send(order);
            }
        }
        let mut answers = Vec::from_iter(self.members.iter().map(|_| None));
        let mut missing = self.members.len();
        let longest_stall = self.lab.patience + self.layout.longest_silence();
        while missing > 0 {
            if self.interrupted.load(Ordering::Relaxed) {
                return Err(Stop::Interrupted);
            }
            if let Ok((index, report)) = self.inbox.recv_timeout(4 * process::TICK) {
                let member = &mut self.members[index];
                member.heard = Instant::now();
                match report.ok_or_else(|| Stop::Broken(member.obituary()))? {
                    Report::Beat(count) if count == member.progress => {}
                    Report::Beat(count) => (member.progress, progressed) = (count, member.heard),
                    Report::Failed { cause, remedy } => {
                        return Err(Stop::Broken(Error::new(
                            "",
                            format!("{}: {cause}", member.name),
                            remedy,
                        )));
                    }
                    report => {
                        if let Report::Hello { process, .. } = report {
                            member.id = Some(process);
                        }
                        (answers[index], progressed) = (take(report), member.heard);
                        missing = answers.iter().filter(|answer| answer.is_none()).count();
                    }
                }
            }
            let trouble = |cause, remedy| Err(Stop::Broken(Error::new("", cause, remedy)));
            if let Some(member) =
                self.members.iter().find(|member| member.heard.elapsed() > self.lab.patience)
            {
                let what = if member.id.is_some() {
                    "has been silent for"
                } else {
                    "has not started within"
                };
                let cause = format!(
                    "the agent of {} {what} {} s",
                    member.name,
                    self.lab.patience.as_secs()
                );
                return trouble(cause, "look at that machine, or raise `patience` in the lab file");
            }
            if let Some(index) = answers
                .iter()
                .position(Option::is_none)
                .filter(|_| progressed.elapsed() > longest_stall)
            {
                let cause = format!(
                    "nothing has moved for {} s, and {} is still waiting",
                    longest_stall.as_secs(),
                    self.members[index].name
                );
                return trouble(
                    cause,
                    "look for a pause storm or a deadlock, or raise `patience` in the lab file",
                );
            }
        }
        Ok(answers.into_iter().flatten().collect())
    }
}

impl Drop for Coordinator<'_> {
    /// Closing its input ends an agent that can still run. Any other is killed where it is.
    fn drop(&mut self) {
        self.members.iter_mut().for_each(|member| member.orders = None);
        let deadline = Instant::now() + Duration::from_secs(3);
        self.members.retain_mut(|member| member.process.wait_until(deadline).is_none());
        let remote = self.members.iter().filter(|_| self.lab.launcher == Launcher::Ssh);
        let mut killers = Vec::from_iter(remote.filter_map(|member| {
            let words = ["kill".into(), "-KILL".into(), member.id?.to_string()];
            let words = launch_command(self.lab, &member.station.machine, &words);
            Process::spawn(&words, |command| {
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null())
            })
            .ok()
        }));
        self.members.iter_mut().for_each(|member| member.process.signal(false));
        let deadline = Instant::now() + Duration::from_secs(if killers.is_empty() { 2 } else { 5 });
        let processes =
            killers.iter_mut().chain(self.members.iter_mut().map(|member| &mut member.process));
        processes.for_each(|process| _ = process.wait_until(deadline));
    }
}
