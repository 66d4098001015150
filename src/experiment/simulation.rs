//! [`Simulation`], the public interface to the simulator.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use super::tuning::Tuning;
use crate::analysis::{Expectations, assumptions, audit, diagnose};
use crate::engine::{EngineTuning, Run, Windowed};
use crate::fabric::Fabric;
use crate::results::tables::{
    FlowRow, IterationRow, JobSeriesRow, PauseRow, PortRow, RateRow, SeriesRow, StepRow,
};
use crate::results::{FastResult, Finding, Observation, RunResult, Status, View};
use crate::scenario::{Document, Error, Scenario};
use crate::traffic::Program;
use crate::units::Time;

/// A scenario being simulated. Clone it to branch: the copies go on independently.
///
/// The same scenario gives the same result whatever the threads, and however it is advanced.
#[derive(Debug, Clone)]
pub struct Simulation {
    pub(super) run: Run<Windowed>,
    pub(super) scenario: Scenario,
    pub(super) changes: Option<Changes>,
    /// What differs in the run's rules from `scenario`.
    pub(super) tuning: Tuning,
    /// The scenario and its fabric with `tuning` in them, made on first use.
    tuned: OnceLock<Option<(Scenario, Fabric)>>,
    expectations: Expectations,
    /// The audit of the present settings, made on first use.
    audit: OnceLock<Vec<Finding>>,
    /// Why the run is exact, though its scenario has `fast`.
    pub(super) exact_because: Option<&'static str>,
}

/// What [`Simulation::change`] has set since the scenario was last given whole.
#[derive(Debug, Clone)]
pub(super) struct Changes {
    pub base: Scenario,
    pub settings: Vec<(String, String)>,
}

/// How far a simulation has got.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The simulated time.
    pub now: Time,
    /// The share of the payload for the fabric that has been delivered, from 0 to 1.
    pub delivered: f64,
}

impl Simulation {
    /// Builds the fabric and the traffic, to run on the calling thread.
    pub fn new(scenario: &Scenario) -> Result<Self, Error> {
        Self::with_threads(scenario, 1)
    }

    /// As [`Self::new`], on up to `threads` threads. With 0 it takes as many as the machine has and
    /// the fabric can keep busy.
    pub fn with_threads(scenario: &Scenario, threads: usize) -> Result<Self, Error> {
        let document = &scenario.document;
        let expectations = Expectations::parse(document).map_err(|error| scenario.locate(error))?;
        let run = Run::new(document, |model| {
            let threads = if threads == 0 { useful_threads(&model.program) } else { threads };
            Windowed::new(model, EngineTuning::new(threads))
        });
        #[cfg(feature = "cli")]
        let run = run.and_then(|run| check_simulated_work(scenario, &run).map(|()| run));
        Ok(Self {
            run: run.map_err(|error| scenario.locate(error))?,
            scenario: scenario.clone(),
            changes: None,
            tuning: Tuning::default(),
            tuned: OnceLock::new(),
            expectations,
            audit: OnceLock::new(),
            exact_because: None,
        })
    }

    /// As [`Self::with_threads`], but nothing is skipped. With `fast`, the result gives the `reason`.
    pub(crate) fn exact(
        scenario: &Scenario,
        threads: usize,
        reason: &'static str,
    ) -> Result<Self, Error> {
        let exact = Self::with_threads(&scenario.without_fast()?, threads)?;
        Ok(Self { scenario: scenario.clone(), exact_because: Some(reason), ..exact })
    }

    /// The simulated time. Everything before it has happened.
    pub fn now(&self) -> Time {
        self.run.now
    }

    /// Whether the run is over: complete, stuck, or at its stop time.
    pub fn has_ended(&self) -> bool {
        self.run.ending.is_some()
    }

    /// Simulates up to `time`, or until the run ends if that is sooner.
    pub fn advance_to(&mut self, time: Time) {
        self.advance_unless(time, &mut || false);
    }

    /// As [`Self::advance_to`]. Returns false if it stopped early because it `is_interrupted`.
    pub(crate) fn advance_unless(
        &mut self,
        time: Time,
        is_interrupted: &mut dyn FnMut() -> bool,
    ) -> bool {
        while self.run.now < time && !self.has_ended() {
            if is_interrupted() {
                return false;
            }
            self.run.step(time);
        }
        true
    }

    /// Simulates to the end.
    pub fn run(&mut self) -> RunResult {
        self.advance_to(Time::NEVER);
        self.result()
    }

    /// As [`Self::run`], calling `watch` several times a second. If that breaks, the result so far
    /// is returned as interrupted, and the simulation can still go on.
    pub fn run_watched(&mut self, mut watch: impl FnMut(Progress) -> ControlFlow<()>) -> RunResult {
        let planned: u64 =
            self.run.model.program.workloads.iter().map(|each| each.fabric_bytes).sum();
        while !self.has_ended() {
            let delivered = self.run.delivered_bytes() as f64 / planned.max(1) as f64;
            if watch(Progress { now: self.now(), delivered }).is_break() && !self.run.all_complete()
            {
                return self.with_findings(RunResult {
                    status: Status::Interrupted,
                    ..self.measurements()
                });
            }
            self.run.step_a_while();
        }
        self.result()
    }

    /// What has been measured so far.
    pub fn result(&self) -> RunResult {
        self.with_findings(self.measurements())
    }

    /// The result so far, without findings or expectations.
    fn measurements(&self) -> RunResult {
        let mut result = self.run.result();
        if let Some((target, reason)) = self.scenario.document.fast.0.zip(self.exact_because) {
            let exact = Some(reason.into());
            result.fast =
                Some(FastResult { target, simulated_share: 1.0, exact, ..FastResult::default() });
        }
        result
    }

    /// What `rocelab check` finds in the present settings. Results list these findings too.
    pub fn check(&self) -> &[Finding] {
        self.audit.get_or_init(|| {
            let (document, fabric) = self.present_settings();
            audit(document, fabric, &self.run.model.program)
        })
    }

    /// The scenario and the fabric as they are now. Only a scenario that is itself near the limit
    /// on overrides can fail to take the tuning, and is then given without it.
    fn present_settings(&self) -> (&Document, &Fabric) {
        let tuned = self.tuned.get_or_init(|| {
            let settings =
                (!self.tuning.is_empty()).then(|| self.tuning.settings(self.run.topology()))?;
            let scenario = self.scenario.with_settings(&settings.into_iter().collect()).ok()?;
            Fabric::resolve(&scenario.document).ok().map(|fabric| (scenario, fabric))
        });
        match tuned {
            Some((scenario, fabric)) => (&scenario.document, fabric),
            None => (&self.scenario.document, &self.run.model.fabric),
        }
    }

    /// Drops what was derived from settings that have changed.
    pub(super) fn forget_settings(&mut self) {
        self.tuned = OnceLock::new();
        self.audit = OnceLock::new();
    }

    /// Runs to the end without a diagnosis. `None` if the run was interrupted.
    pub(crate) fn run_without_diagnosis(
        &mut self,
        is_interrupted: impl Fn() -> bool,
    ) -> Option<RunResult> {
        self.advance_unless(Time::NEVER, &mut || is_interrupted()).then_some(())?;
        let mut result = self.measurements();
        self.expectations.evaluate(&mut result);
        Some(result)
    }

    /// Adds the audit, the diagnosis, the assumed values and the expectations.
    fn with_findings(&self, mut result: RunResult) -> RunResult {
        let (document, fabric) = self.present_settings();
        let diagnosis = diagnose(
            document,
            fabric,
            &self.run.model.program,
            self.run.fault_schedule(),
            &result,
            &self.run.evidence(),
        );
        result.findings.extend(self.check().iter().cloned().chain(diagnosis));
        result.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        result.assumed = assumptions(document, &result.totals);
        self.expectations.evaluate(&mut result);
        result
    }

    /// Goes on from now with the `switch`, `nic` and `overrides` settings of `scenario`.
    ///
    /// Everything else must be as it was, and so must links, latencies, cells and slices. Queue
    /// pairs keep their class, path MTU, headers and recovery. On an error nothing changes.
    pub fn reconfigure(&mut self, scenario: &Scenario) -> Result<(), Error> {
        let old = &self.scenario.document;
        let new = &scenario.document;
        if old.fast != new.fast {
            let remedy = "start a new simulation to change it";
            return Err(Error::new("fast", "it cannot change during a run", remedy));
        }
        let fabric = Fabric::resolve(new).map_err(|error| scenario.locate(error))?;
        let same_run = (&old.workloads, old.stop, &old.telemetry, &old.expect)
            == (&new.workloads, new.stop, &new.telemetry, &new.expect)
            && (&old.faults, &old.tenants) == (&new.faults, &new.tenants);
        if !same_run || !self.run.model.fabric.same_hardware(&fabric) {
            let cause = "only settings can change during a run, and not traffic, faults, routing, links, latencies, cells, slices, or any congestion control but DCQCN";
            return Err(Error::new("", cause, "start a new simulation to change any of these"));
        }
        self.run.reconfigure(fabric);
        self.scenario = scenario.clone();
        self.changes = None;
        self.tuning = Tuning::default();
        self.forget_settings();
        Ok(())
    }

    /// Every port's counters now. It restarts their watermarks, and changes no result.
    pub fn observe(&mut self, view: View) -> Observation<'_> {
        self.run.observe(view)
    }

    pub(crate) fn flow_rows(&self) -> impl Iterator<Item = FlowRow<'_>> {
        self.run.flow_rows()
    }

    pub(crate) fn step_rows(&self) -> impl Iterator<Item = StepRow<'_>> {
        self.run.step_rows()
    }

    pub(crate) fn iteration_rows(&self) -> impl Iterator<Item = IterationRow<'_>> {
        self.run.iteration_rows()
    }

    pub(crate) fn port_rows(&self) -> impl Iterator<Item = PortRow<'_>> {
        self.run.port_rows()
    }

    pub(crate) fn series_rows(&self) -> impl Iterator<Item = SeriesRow<'_>> {
        self.run.series_rows()
    }

    /// `None` unless the scenario has `telemetry.senders`.
    pub(crate) fn rate_rows(&self) -> Option<impl Iterator<Item = RateRow<'_>>> {
        self.scenario.document.telemetry.senders.is_some().then(|| self.run.rate_rows())
    }

    pub(crate) fn job_series_rows(&self) -> impl Iterator<Item = JobSeriesRow<'_>> {
        self.run.job_series_rows()
    }

    pub(crate) fn episode_rows(
        &self,
    ) -> Option<(impl Iterator<Item = SeriesRow<'_>>, impl Iterator<Item = StepRow<'_>>)> {
        self.run.episode_rows()
    }

    pub(crate) fn pause_rows(&self) -> impl Iterator<Item = PauseRow<'_>> {
        self.run.pause_rows()
    }
}

/// Refuses a fast run that would, by its estimate, simulate more than the limit.
#[cfg(feature = "cli")]
fn check_simulated_work(scenario: &Scenario, run: &Run<Windowed>) -> Result<(), Error> {
    use crate::scenario::limits;
    use crate::traffic::demand::Demand;

    let document = &scenario.document;
    if document.fast.is_off() || run.model.program.packets_and_steps <= limits::DATA_PACKETS {
        return Ok(());
    }
    let Some(times) = Demand::of(document, &run.model.fabric, 0)?.fast_size.work_over_limit()
    else {
        return Ok(());
    };
    let cause = format!(
        "the run would still simulate about {times:.2} times the limit of {} packets and steps",
        limits::DATA_PACKETS
    );
    let remedy = "allow a larger error, send less, or leave out open-loop workloads and bit errors, under which nothing is skipped";
    Err(Error::new("fast", cause, remedy))
}

/// The threads that a program can keep busy. A thread with less work than these constants loses
/// more in handing packets over than it gains.
fn useful_threads(program: &Program) -> usize {
    const BUSY_NICS_PER_THREAD: f64 = 60.0;
    const PACKETS_PER_THREAD: u64 = 100_000;
    let busy_nics = program.total_send_time.as_us() / program.shortest_run.as_us().max(1e-6);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores
        .min((busy_nics / BUSY_NICS_PER_THREAD) as usize)
        .min((program.data_packets / PACKETS_PER_THREAD) as usize)
}

/// As [`Simulation::check`], but a buffer that cannot hold its own reservations is a finding too.
pub(crate) fn check(scenario: &Scenario) -> Result<Vec<Finding>, Error> {
    Simulation::new(scenario).map(|simulation| simulation.check().into()).or_else(|error| {
        match &error.0.finding {
            Some((code, place)) => Ok(vec![Finding::error(
                code,
                place.clone(),
                format!("{}. Fix: {}", error.0.cause, error.0.remedy),
            )]),
            None => Err(error),
        }
    })
}
