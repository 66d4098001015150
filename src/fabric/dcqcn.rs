//! The settings of both variants of DCQCN, resolved to one set of plain parameters.

use super::port::QosTag;
use crate::scenario::Error;
use crate::scenario::dcqcn::{
    CnpScope, CutTiming, Dcqcn, HyperIncrease, RateScope, Signal, Variant,
};
use crate::units::{Rate, Time};

/// Which cuts first set the target rate to the current rate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TargetClamp {
    /// Every cut: the paper, and `clamp_tgt_rate`.
    Always,
    /// A cut that follows any increase since the last cut: `clamp_tgt_rate_after_time_inc`.
    AfterAnyIncrease,
    /// Only a cut that follows an increase by the byte counter.
    AfterByteIncrease,
}

/// The parameters of the reaction point, which is the sender. Rates are in bits a second.
#[derive(Debug, Clone)]
pub(crate) struct ReactionPointRules {
    pub variant: Variant,
    pub one_minus_g: f64,
    /// The period of α updates.
    pub alpha_period: Time,
    pub initial_alpha: f64,
    /// A cut multiplies the rate by 1 − α × `cut_gain`, or by `min_cut_factor` if that is larger.
    pub cut_gain: f64,
    pub min_cut_factor: f64,
    /// The least time between cuts.
    pub monitor_period: Time,
    pub clamp: TargetClamp,
    pub rate_on_first_cnp: Option<u64>,
    pub min_rate: u64,
    pub max_rate: Rate,
    pub increase_period: Time,
    /// The byte counter's limit. `u64::MAX` turns the counter off.
    pub increase_bytes: u64,
    /// F, the number of increases that leave the target unchanged.
    pub fast_recovery_steps: u32,
    pub additive_step: u64,
    pub hyper_step: u64,
    /// Whether cuts come only at whole numbers of monitor periods.
    pub periodic_cuts: bool,
    /// Whether hyper increase depends on the timer alone, and has equal steps.
    pub hyper_by_timer: bool,
    /// Whether the queue pairs to one destination share one state.
    pub is_per_destination: bool,
}

impl ReactionPointRules {
    pub fn resolve(settings: &Dcqcn) -> Result<Self, Error> {
        match settings.variant {
            Variant::Nvidia => Self::nvidia(settings),
            Variant::Paper => Self::paper(settings).map_err(|error| error.under("paper")),
        }
    }

    fn nvidia(settings: &Dcqcn) -> Result<Self, Error> {
        let bps = |mbps: u64| Rate::from_mbps(mbps).as_bps();
        let nonzero = |value: u64| (value > 0).then_some(value);
        let max_rate = nonzero(settings.rpg_max_rate.0)
            .filter(|_| settings.enabled.0)
            .map_or(Rate::MAX, Rate::from_mbps);
        if bps(settings.rpg_min_rate.0) > max_rate.as_bps() {
            return Err(Error::new("rpg_min_rate", "is above `rpg_max_rate`", "lower it"));
        }
        Ok(Self {
            variant: Variant::Nvidia,
            one_minus_g: settings.dce_tcp_g.0 as f64 / 1024.0,
            alpha_period: Time::from_us(settings.dce_tcp_rtt.0),
            initial_alpha: settings.initial_alpha_value.0 as f64 / 1024.0,
            cut_gain: 1024.0 / (1u64 << settings.rpg_gd.0) as f64,
            min_cut_factor: settings.rpg_min_dec_fac.0 as f64 / 100.0,
            monitor_period: Time::from_us(settings.rate_reduce_monitor_period.0),
            clamp: match (settings.clamp_tgt_rate.0, settings.clamp_tgt_rate_after_time_inc.0) {
                (true, _) => TargetClamp::Always,
                (false, true) => TargetClamp::AfterAnyIncrease,
                (false, false) => TargetClamp::AfterByteIncrease,
            },
            rate_on_first_cnp: nonzero(settings.rate_to_set_on_first_cnp.0).map(bps),
            min_rate: bps(settings.rpg_min_rate.0),
            max_rate,
            increase_period: Time::from_us(settings.rpg_time_reset.0),
            increase_bytes: nonzero(settings.rpg_byte_reset.0 * settings.rpg_byte_reset_unit.0)
                .unwrap_or(u64::MAX),
            fast_recovery_steps: settings.rpg_threshold.0 as u32,
            additive_step: bps(settings.rpg_ai_rate.0),
            hyper_step: bps(settings.rpg_hai_rate.0),
            periodic_cuts: settings.cut_timing == CutTiming::Periodic,
            hyper_by_timer: settings.hyper_increase == HyperIncrease::Timer,
            is_per_destination: settings.rate_scope == RateScope::Destination,
        })
    }

    fn paper(settings: &Dcqcn) -> Result<Self, Error> {
        let paper = &settings.paper;
        for (key, period) in
            [("alpha_timer", paper.alpha_timer), ("increase_timer", paper.increase_timer)]
        {
            if period.0 < Time::from_us(1) {
                return Err(Error::new(key, "is too short for a NIC's timer", "give at least 1us"));
            }
        }
        Ok(Self {
            variant: Variant::Paper,
            one_minus_g: 1.0 - paper.g.0,
            alpha_period: paper.alpha_timer.0,
            initial_alpha: 1.0,
            cut_gain: 0.5,
            min_cut_factor: 0.0,
            monitor_period: Time::ZERO,
            clamp: TargetClamp::Always,
            rate_on_first_cnp: None,
            min_rate: paper.min_rate.as_bps(),
            max_rate: Rate::MAX,
            increase_period: paper.increase_timer.0,
            increase_bytes: Some(paper.byte_counter.get())
                .filter(|&bytes| bytes > 0)
                .unwrap_or(u64::MAX),
            fast_recovery_steps: paper.fast_recovery_steps.0 as u32,
            additive_step: paper.rate_ai.as_bps(),
            hyper_step: paper.rate_hai.as_bps(),
            periodic_cuts: false,
            hyper_by_timer: false,
            is_per_destination: false,
        })
    }
}

/// The parameters of the notification point, which is the receiver.
#[derive(Debug, Clone)]
pub(crate) struct CnpRules {
    /// Whether ECN marks are echoed on ACKs, in place of CNPs.
    pub on_acks: bool,
    pub qos_tag: QosTag,
    /// The time from a marked packet to its CNP being ready to send.
    pub delay: Time,
    /// The least time between CNPs within `scope`.
    pub gap: Time,
    pub scope: CnpScope,
    /// Whether a mark inside the gap is answered at its end, or not at all.
    pub deferred: bool,
}

impl CnpRules {
    pub fn resolve(settings: &Dcqcn) -> Self {
        let (gap, scope, deferred) = match settings.variant {
            Variant::Nvidia => {
                (Time::from_us(settings.min_time_between_cnps.0), settings.cnp_scope, false)
            }
            Variant::Paper => (settings.paper.cnp_interval.0, CnpScope::QueuePair, true),
        };
        let qos_tag =
            QosTag { dscp: settings.cnp_dscp.0 as u8, pcp: settings.cnp_802p_prio.0 as u8 };
        Self {
            on_acks: settings.signal == Signal::Ack,
            qos_tag,
            delay: settings.cnp_delay.0,
            gap,
            scope,
            deferred,
        }
    }
}
