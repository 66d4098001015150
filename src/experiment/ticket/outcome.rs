//! What a change ticket says.

use serde::Serialize;

use crate::analysis::doubts::{Doubt, World};
use crate::analysis::statistics::Estimate;
use crate::experiment::calibrate::{ExactCheck, StressTest};
use crate::experiment::contrast::Contrast;
use crate::experiment::goal::Shortfall;
use crate::interop::devices::Dialect;
use crate::interop::devices::export::{Basis, SettingChange};
use crate::results::FastRuns;

/// `ticket.json`.
#[derive(Debug, Serialize)]
pub(crate) struct Ticket {
    pub format: u32,
    /// The calibration's folder, or the scenarios before and after.
    pub inputs: Vec<String>,
    /// Whether the devices can hold the change, and the simulation finds no harm in it.
    pub passed: bool,
    /// What to know before approving the change, the gravest first.
    pub warnings: Vec<String>,
    pub effect: Effect,
    /// Whether the effect holds in every world. `None` if the doubts were not screened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub robust: Option<bool>,
    pub doubts: Vec<Doubt>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worlds: Vec<WorldEffect>,
    /// The dialects of the switches, whether they change or not.
    pub dialects: Vec<Dialect>,
    pub groups: Vec<Group>,
    pub rollout: Rollout,
    pub counters: Counters,
    pub rollback_limits: RollbackLimits,
}

#[derive(Debug, Serialize)]
pub(crate) struct Effect {
    pub objective: String,
    /// After over before, less 1, with its 95% interval.
    pub change: Estimate,
    pub metrics: Vec<Contrast>,
    pub seeds: usize,
    /// Whether these are a calibration's held-out runs or stress test, and not the ticket's own.
    pub held_out: bool,
    /// The error that `fast` aimed for in these runs. `None` if they were exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fast: Option<f64>,
    /// The calibration's exact run of the change, after fast ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact_check: Option<ExactCheck>,
    /// The calibration's runs of the change on many further seeds, by world.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stress_tests: Vec<StressTest>,
    /// The calibration's constraints that fail before the change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mends: Vec<Shortfall>,
    /// The world in which they fail, if they hold as assumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mends_in: Option<World>,
}

/// The effect if some assumed values are otherwise.
#[derive(Debug, Serialize)]
pub(crate) struct WorldEffect {
    pub world: World,
    pub holds: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Estimate>,
    /// The constraints that the change breaks there.
    pub broken: Vec<String>,
}

/// Devices that get the same files. Paths are from the ticket's folder.
#[derive(Debug, Serialize)]
pub(crate) struct Group {
    /// The group's subfolder.
    pub name: String,
    pub dialect: Dialect,
    pub basis: Basis,
    pub devices: Vec<String>,
    pub changes: Vec<SettingChange>,
    pub change: Action,
    pub rollback: Action,
    /// For hosts, the change and its rollback in a form that survives a reboot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persistent: Option<[Action; 2]>,
    /// The configuration that was assumed, if none was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    pub notes: Vec<String>,
}

/// A file, and the commands that apply it on a device.
#[derive(Debug, Serialize)]
pub(crate) struct Action {
    pub file: String,
    pub commands: Vec<String>,
}

/// The steps, which a rollback takes in reverse, so that it passes through the same states.
#[derive(Debug, Serialize)]
pub(crate) struct Rollout {
    /// The state before the first step, on the seeds of the last step's.
    pub start: State,
    pub steps: Vec<Step>,
    /// The orders that were simulated, the chosen one first.
    pub orders: Vec<Order>,
    /// The number of seeds on which each state was simulated; 0 if none was.
    pub seeds: usize,
}

#[derive(Debug, Serialize)]
pub(crate) struct Step {
    /// The number of links from these devices to the nearest host.
    pub tier: u8,
    /// Whether this is one device that goes ahead of its tier.
    pub canary: bool,
    /// The groups whose files the step applies, each with its devices.
    pub devices: indexmap::IndexMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
}

/// The fabric part of the way through the change.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct State {
    /// The tail over that before the change, less 1.
    pub tail_change: f64,
    pub pfc_frames_per_second: f64,
    pub drops_per_second: f64,
    /// Whether it is clearly worse than both the start and the end.
    pub harmful: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct Order {
    pub tiers: Vec<u8>,
    /// The worst of its states between whole tiers.
    pub worst: State,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Counter {
    /// Sent by switches.
    PfcFrames,
    EcnMarks,
    Drops,
    /// A level, in bytes, and not a rate.
    PeakQueueBytes,
    Cnps,
    Timeouts,
    NicPausedUs,
}

#[derive(Debug, Serialize)]
pub(crate) struct Counters {
    pub seeds: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fast: Option<FastRuns>,
    /// The job whose iterations `per_iteration` counts by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    pub readings: Vec<Reading>,
}

/// What one counter is expected to show in one place. Each pair is before and after.
#[derive(Debug, Serialize)]
pub(crate) struct Reading {
    pub counter: Counter,
    pub place: Place,
    /// The count over the whole run, or the level.
    pub value: [Range; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_second: Option<[Range; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_iteration: Option<[Range; 2]>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    /// The sum over all ports.
    Fabric,
    /// Whichever port has the most.
    HighestPort,
    Port {
        node: String,
        interface: Option<String>,
        number: u16,
        peer: String,
    },
}

/// The least, the mean and the greatest over the seeds.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Range {
    pub low: f64,
    pub mean: f64,
    pub high: f64,
}

/// What the finished change should stay within.
#[derive(Debug, Serialize)]
pub(crate) struct RollbackLimits {
    /// The share by which the traffic may be slower than the operator measured it before.
    pub slowdown: f64,
    /// Over the whole fabric.
    pub drops_per_second: f64,
    pub timeouts_per_second: f64,
    pub pfc_frames_per_second: f64,
}
