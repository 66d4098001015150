//! A program that was written against release 1's library, and names all of it. It must compile
//! unchanged, so add to it only in another file.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::ops::ControlFlow;

use rocelab::heuristics::{
    Context, Control, Failure, Offline, Online, Proposal, Settings, Trial, serve_offline,
    serve_online, steer, tune,
};
use rocelab::results::{
    Assumption, BusyPort, Drops, Event, Expectation, Finding, Observation, Onsets, PausedPort,
    Percentiles, PortObservation, RunResult, Severity, SizeResult, Status, Totals, View,
    WorkloadResult, XoffMargin,
};
use rocelab::units::{Time, UnitError};
use rocelab::{Error, Progress, Scenario, Simulation};
use serde::Serialize;
use serde::de::DeserializeOwned;

const INCAST: &str = r#"{
    "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 5 },
    "workloads": [{ "kind": "incast", "senders": "host[1-4]", "receiver": "host0", "size": "2MB" }]
}"#;

/// Compiles only if each struct has these fields, with these types.
macro_rules! fields {
    ($($owner:ty { $($($field:ident)+: $type:ty;)+ })+) => {
        $(const _: fn(&$owner) = |value| { $($(let _: &$type = &value.$field;)+)+ };)+
    };
}

fields! {
    RunResult {
        format: u32; status: Status; totals: Totals; workloads: BTreeMap<String, WorkloadResult>;
        onsets: Onsets; busiest_ports: Vec<BusyPort>; drops: Vec<Drops>; events: Vec<Event>;
        expectations: Vec<Expectation>; findings: Vec<Finding>; assumed: Vec<Assumption>;
        closest_to_xoff: Option<XoffMargin>;
    }
    Totals {
        duration_us: f64; flows flows_completed payload_bytes: u64;
        data_packets data_packet_hops drops retransmitted_packets ecn_marks cnps pause_frames
        pause_refreshes pause_resumes pfc_frames peak_queue_bytes acks naks timeouts local_bytes
        watchdog_storms watchdog_drops: Option<u64>;
        paused_us tail_us paused_share: Option<f64>;
    }
    Onsets { first_mark_us first_pause_us first_drop_us: Option<f64>; }
    BusyPort {
        node peer: String; port: u16; utilisation paused_us: f64;
        peak_queue_bytes ecn_marks drops: u64;
    }
    Drops { node peer reason: String; port: u16; priority: u8; packets: u64; first_us: f64; }
    XoffMargin { node peer: String; port: u16; priority: u8; held_bytes xoff_bytes: u64; }
    Event { time_us: f64; fault: u32; kind what place: String; }
    Assumption { key value profile reason: String; }
    Expectation { expect actual: String; passed: bool; }
    Finding {
        code place message: String; severity: Severity; queue_pairs: Vec<u32>;
        pause_tree: Vec<PausedPort>; start_us end_us cost_us: Option<f64>;
    }
    PausedPort { port behind: String; depth: u32; paused_us: f64; }
    WorkloadResult {
        kind: String; flows flows_completed payload_bytes: u64;
        start_us completion_us goodput_gbps: f64; sizes: Vec<SizeResult>;
        fct_us mice_fct_us slowdown iteration_us: Option<Percentiles>;
        local_bytes iterations: Option<u64>;
        algbw_gbytes_s busbw_gbytes_s iteration_stddev_us exposed_communication_us ideal_us
        time_over_ideal: Option<f64>;
    }
    SizeResult { size_bytes: u64; time_us algbw_gbytes_s busbw_gbytes_s: f64; }
    Percentiles { mean p50 p95 p99 max: f64; }
    Observation<'_> { time_us: f64; ports: Vec<PortObservation<'_>>; }
    PortObservation<'_> {
        node peer: Cow<'_, str>; port: u16; is_host: bool; rate_gbps paused_us: f64;
        tx_bytes ecn_marks cnps_sent pauses_sent drops watermark_bytes: u64;
        queue_bytes ingress_bytes xoff_bytes delivered_bytes: Option<u64>;
        active_queue_pairs: Option<u32>; allowed_gbps: Option<f64>;
    }
    Progress { now: Time; delivered: f64; }
    Context {
        seed kmin_bytes kmax_bytes: u64; priority: u8; rate_gbps pmax: f64; hosts: u32;
        switches: Vec<String>;
    }
    Trial { settings: Settings; cost: Option<f64>; violations: Vec<String>; result: RunResult; }
    Control { interval delay: Time; view: View; }
}

/// Compiles only if each type has these traits.
macro_rules! traits {
    ($($($type:ty),+: $bounds:tt;)+) => { $($(traits!(@one $type, $bounds);)+)+ };
    (@one $type:ty, [$($bounds:tt)+]) => {
        const _: fn() = || {
            fn has<T: Debug + Clone + Send + Sync + $($bounds)+>() {}
            has::<$type>();
        };
    };
}

traits! {
    RunResult, Totals, Onsets, BusyPort, Drops, XoffMargin, Event, Assumption, Expectation, Finding,
    PausedPort, WorkloadResult, SizeResult, Percentiles, Settings:
        [Default + PartialEq + Serialize + DeserializeOwned];
    Status, Severity, View, Control, Time: [Copy + Default + Eq + Serialize + DeserializeOwned];
    Severity, Time: [Ord + std::hash::Hash];
    Context, Proposal, Observation<'static>, PortObservation<'static>:
        [PartialEq + Serialize + DeserializeOwned];
    Trial: [Serialize + DeserializeOwned];
    Progress: [Copy + PartialEq];
    Error, UnitError: [std::error::Error];
    Scenario, Simulation: [Sized];
}

/// Tries a low Kmin, and keeps it if its run finished.
struct Tuner(Context);

impl Offline for Tuner {
    fn propose(&mut self, last: Option<&Trial>, trials_left: u64) -> Result<Proposal, Failure> {
        match last {
            None if trials_left > 0 => Ok(Proposal::Try(self.0.ecn(25_600, 256_000, 0.2))),
            Some(trial) if trial.cost.is_some() => Ok(Proposal::Choose(trial.settings.clone())),
            _ => Err("no trial finished".into()),
        }
    }
}

impl Online for Tuner {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        assert_eq!(observation.ports.len(), 10);
        Ok(Settings::new().with("switch.queues.3.ecn.enabled", false))
    }
}

const _: fn() -> Result<(), Failure> = || {
    serve_offline(|context: &Context| Tuner(context.clone()))?;
    serve_online(|context: &Context| Tuner(context.clone()))
};

#[test]
fn a_program_steps_changes_and_tunes_a_run() -> Result<(), Failure> {
    let scenario: Scenario = INCAST.parse()?;
    let mut simulation = Simulation::with_threads(&scenario, 2)?;
    assert!(simulation.check().iter().all(|finding| finding.severity < Severity::Error));
    simulation.advance_to(Time::from_us(2));
    assert_eq!((simulation.now(), simulation.has_ended()), (Time::from_ns(2000), false));
    assert_ne!(simulation.result().status, Status::Complete);
    assert!(simulation.observe(View::Counters).ports.iter().all(|port| port.queue_bytes.is_none()));
    assert!(
        simulation.observe(View::Everything).ports.iter().any(|port| port.queue_bytes.is_some())
    );

    let no_ecn: Settings = [("switch.queues.3.ecn.enabled", "false")].into_iter().collect();
    let mut changed = simulation.clone();
    changed.change(&no_ecn)?;
    let mut reconfigured = simulation.clone();
    reconfigured.reconfigure(&scenario.with_all(no_ecn.iter())?)?;
    assert_eq!(changed.run().totals.cnps, Some(0));
    assert_eq!(reconfigured.run().totals.cnps, Some(0));

    let result = simulation.run_watched(|_: Progress| ControlFlow::Continue(()));
    assert!(result.passed() && result.totals.cnps > Some(0));
    assert_eq!(result.totals.payload_bytes, 8_000_000);
    let stopped = Simulation::new(&scenario)?.run_watched(|_| ControlFlow::Break(()));
    assert_eq!(stopped.status, Status::Interrupted);

    let mut tuner = Tuner(Context::of(&scenario)?);
    assert!(!tune(&scenario, &mut tuner, 2)?.is_empty());
    let mut control = Control::default();
    control.interval = Time::from_us(1);
    control.delay = Time::ZERO;
    assert_eq!(steer(&scenario, &mut tuner, &control)?.totals.ecn_marks, Some(0));
    Ok(())
}

#[test]
fn a_program_reads_scenarios_times_and_errors() -> Result<(), Failure> {
    let scenario = Scenario::load(super::fixture("stored/scenario.json"))?;
    assert_eq!(scenario.to_json().parse::<Scenario>()?.to_json(), scenario.to_json());
    let error: Error = scenario.with("nic.mut", "1500").unwrap_err();
    assert!(error.key().starts_with("nic") && error.remedy().contains("mtu"), "{error}");

    let mut time = "1.5us".parse::<Time>()? * 2 - Time::from_ps(500_000);
    time += Time::from_ns(250) + Time::from_ns(250);
    assert_eq!((time.as_ps(), time.as_us(), time.to_string()), (3_000_000, 3.0, "3us".into()));
    let _: UnitError = "3 parsecs".parse::<Time>().unwrap_err();

    let severities = HashSet::from([Severity::Info, Severity::Warning, Severity::Error]);
    assert_eq!((severities.len(), Status::default()), (3, Status::Incomplete));
    Ok(())
}
