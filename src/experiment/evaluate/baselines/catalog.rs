//! The names of the built-in heuristics, and the settings of the fixed ones.

use super::annealer::Annealer;
use super::standing::StandingQueue;
use super::window::SlidingWindow;
use crate::experiment::heuristics::{Context, Control, Online, Settings};

pub(crate) const UNCHANGED: &str = "unchanged";
pub(crate) const BEST_FIXED: &str = "best-fixed";
/// Runs only if it is asked for, since few scenarios have one.
pub(crate) const ORACLE: &str = "oracle";
pub(crate) const STANDING_QUEUE: &str = "standing-queue";
pub(crate) const CALIBRATE: &str = "calibrate";

/// The built-in heuristics that have changed since the first release, and how many times. The gate
/// compares a heuristic only with the same revision of it.
pub(crate) const REVISIONS: [(&str, u32); 1] = [(CALIBRATE, 1)];

/// A built-in heuristic.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Baseline {
    Fixed(Fixed),
    RandomSearch,
    Calibrate,
    /// The best of [`fixed_settings`] in hindsight, which regret is measured against.
    BestFixed,
    Online(Tuner),
    /// The schedule that the standard suite has for a scenario.
    Oracle,
}

/// A built-in online heuristic.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Tuner {
    SlidingWindow,
    Annealer,
    StandingQueue,
}

impl Tuner {
    pub fn start<'a>(self, context: &'a Context, control: &Control) -> Box<dyn Online + 'a> {
        match self {
            Self::SlidingWindow => Box::new(SlidingWindow::new(context)),
            Self::Annealer => Box::new(Annealer::new(context, control)),
            Self::StandingQueue => Box::new(StandingQueue::new(context)),
        }
    }
}

/// Settings that need no trial.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Fixed {
    Unchanged,
    /// Kmin and Kmax in bytes, and Pmax.
    Static(u64, u64, f64),
    BandwidthDelay,
    PfcOnly,
}

/// `docs/heuristics.md` says where each static setting is from.
pub(crate) const BASELINES: [(&str, Baseline); 16] = [
    (UNCHANGED, Baseline::Fixed(Fixed::Unchanged)),
    ("static-128KiB", Baseline::Fixed(Fixed::Static(131_072, 262_144, 0.05))),
    ("static-150KB", Baseline::Fixed(Fixed::Static(150_000, 1_500_000, 1.0))),
    ("static-508KB", Baseline::Fixed(Fixed::Static(2000 * 254, 10_000 * 254, 0.2))),
    ("static-950KiB", Baseline::Fixed(Fixed::Static(950 << 10, 3000 << 10, 0.07))),
    ("static-1MiB", Baseline::Fixed(Fixed::Static(1 << 20, 2 << 20, 0.05))),
    ("static-2MB", Baseline::Fixed(Fixed::Static(2_000_000, 10_000_000, 0.05))),
    ("bandwidth-delay", Baseline::Fixed(Fixed::BandwidthDelay)),
    ("pfc-only", Baseline::Fixed(Fixed::PfcOnly)),
    ("random-search", Baseline::RandomSearch),
    (CALIBRATE, Baseline::Calibrate),
    ("sliding-window", Baseline::Online(Tuner::SlidingWindow)),
    ("annealer", Baseline::Online(Tuner::Annealer)),
    (STANDING_QUEUE, Baseline::Online(Tuner::StandingQueue)),
    (BEST_FIXED, Baseline::BestFixed),
    (ORACLE, Baseline::Oracle),
];

impl Fixed {
    pub fn settings(self, context: &Context) -> Settings {
        match self {
            Self::Unchanged => Settings::new(),
            Self::Static(kmin, kmax, pmax) => context.ecn(kmin, kmax, pmax),
            // What the link carries in 32 us and in 128 us.
            Self::BandwidthDelay => context.ecn(
                (4e3 * context.rate_gbps) as u64,
                (16e3 * context.rate_gbps) as u64,
                0.2,
            ),
            Self::PfcOnly => Settings::new()
                .with("nic.dcqcn.enabled", false)
                .with(format!("switch.queues.{}.ecn.enabled", context.priority), false),
        }
    }
}

/// The candidates of `best-fixed`: the fixed baselines, and a grid.
pub(crate) fn fixed_settings(context: &Context) -> Vec<Settings> {
    let fixed = BASELINES.iter().filter_map(|(_, baseline)| {
        if let Baseline::Fixed(fixed) = baseline { Some(fixed.settings(context)) } else { None }
    });
    let mut all = Vec::from_iter(fixed);
    for (kmin, kmax_ratio) in
        [20_000, 80_000, 320_000, 1_280_000].into_iter().flat_map(|kmin| [(kmin, 2), (kmin, 8)])
    {
        for (pmax, alpha) in
            [0.01, 0.1, 1.0].into_iter().flat_map(|pmax| [(pmax, 0.125), (pmax, 2.0)])
        {
            all.push(context.ecn_and_alpha(kmin, kmax_ratio * kmin, pmax, alpha));
        }
    }
    all
}
