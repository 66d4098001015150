//! The `nic.dcqcn` section. Doc comments here are the descriptions in `rocelab schema`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{
    Delay, Dscp, Flag, Fraction, Int, Mbps, Micros, Percent, Priority, Span, keywords,
};
use crate::units::{Bytes, Rate, Time};

keywords! {
    /// The variant of DCQCN: NVIDIA's or the paper's.
    Variant {
        /// As NVIDIA documents it, set by its own knobs.
        Nvidia = "nvidia",
        /// As in the 2015 paper, set under `paper`.
        Paper = "paper",
    }
}

keywords! {
    /// What the gap between CNPs applies to.
    CnpScope {
        /// All queue pairs of the port together.
        Port = "port",
        /// Each queue pair.
        QueuePair = "qp",
    }
}

keywords! {
    /// What has a rate, a target and an alpha of its own.
    RateScope {
        /// Each queue pair.
        QueuePair = "qp",
        /// The NIC's queue pairs to one destination together. Each is paced at the shared rate.
        Destination = "destination",
    }
}

keywords! {
    /// How a receiver reports a mark.
    Signal {
        /// In a CNP.
        Cnp = "cnp",
        /// As a flag on the packet's ACK, with no delay and no least gap.
        Ack = "ack",
    }
}

keywords! {
    /// When a CNP cuts the rate.
    CutTiming {
        /// At once, unless the last cut was within the monitor period.
        Immediate = "immediate",
        /// At the next tick of a timer that the first CNP starts.
        Periodic = "periodic",
    }
}

keywords! {
    /// When the target gains the hyper step.
    HyperIncrease {
        /// Once the timer and the byte counter have both passed the threshold, in growing steps.
        BothCounters = "both_counters",
        /// From the timer's second event past the threshold, in equal steps.
        Timer = "timer",
    }
}

/// DCQCN. From `rpg_gd` on, keys have NVIDIA's names and units, and set its variant alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dcqcn {
    /// Whether the NIC sends CNPs and acts on them.
    pub enabled: Flag,
    /// The variant of DCQCN: NVIDIA's or the paper's.
    pub variant: Variant,
    /// How a receiver reports a mark.
    pub signal: Signal,
    /// From a marked packet to its CNP being ready to send.
    pub cnp_delay: Delay,
    /// The DSCP of CNPs.
    pub cnp_dscp: Dscp,
    /// The PCP of CNPs.
    pub cnp_802p_prio: Priority,
    /// Bring a waiting packet forward when the rate rises, and hold it back when the rate falls.
    pub repace: Flag,
    /// The paper's parameters.
    pub paper: Paper,
    /// A cut multiplies the rate by 1 − alpha / 2^rpg_gd, with alpha up to 1023.
    pub rpg_gd: Int<10, 11>,
    /// The smallest share of the rate that a cut keeps, in percent.
    pub rpg_min_dec_fac: Percent,
    /// The least time between cuts, in microseconds.
    pub rate_reduce_monitor_period: Micros<1, 1_000_000_000>,
    /// The rate and target after a queue pair's first CNP, in Mb/s; 0 makes an ordinary cut.
    pub rate_to_set_on_first_cnp: Mbps<0>,
    /// The floor of the rate, in Mb/s.
    pub rpg_min_rate: Mbps<1>,
    /// The ceiling of the rate, in Mb/s; 0 is the line rate.
    pub rpg_max_rate: Mbps<0>,
    /// The share of alpha that each update keeps, out of 1024.
    pub dce_tcp_g: Int<0, 1023>,
    /// The period of alpha updates, in microseconds.
    pub dce_tcp_rtt: Micros<1, 131_071>,
    /// Alpha at the first CNP, out of 1024.
    pub initial_alpha_value: Int<1, 1023>,
    /// The period of the increase timer, in microseconds.
    pub rpg_time_reset: Micros<1, 131_071>,
    /// Data sent between increases, in units of `rpg_byte_reset_unit`; 0 turns the counter off.
    pub rpg_byte_reset: Int<0, 1_000_000_000>,
    /// Bytes in one unit of `rpg_byte_reset`. NVIDIA's documents say both 1 and 64, so the default is unverified.
    pub rpg_byte_reset_unit: Int<1, 1024>,
    /// Increases of fast recovery before the target moves.
    pub rpg_threshold: Int<0, 31>,
    /// The additive step of the target, in Mb/s.
    pub rpg_ai_rate: Mbps<0>,
    /// The hyper step of the target, in Mb/s.
    pub rpg_hai_rate: Mbps<0>,
    /// Every cut first sets the target to the current rate.
    pub clamp_tgt_rate: Flag,
    /// A cut sets the target to the current rate after a timer increase too, and not only after a byte-counter increase.
    pub clamp_tgt_rate_after_time_inc: Flag,
    /// The least gap between CNPs, in microseconds. Marks inside it are not answered.
    pub min_time_between_cnps: Micros<0, 1_000_000>,
    /// What `min_time_between_cnps` applies to.
    pub cnp_scope: CnpScope,
    /// What has a rate, a target and an alpha of its own.
    pub rate_scope: RateScope,
    /// When a CNP cuts the rate.
    pub cut_timing: CutTiming,
    /// When the target gains the hyper step.
    pub hyper_increase: HyperIncrease,
}

impl Default for Dcqcn {
    fn default() -> Self {
        Self {
            enabled: Flag(true),
            variant: Variant::Nvidia,
            cnp_delay: Span(Time::from_us(1)),
            cnp_dscp: Int(48),
            cnp_802p_prio: Int(6),
            repace: Flag(true),
            paper: Paper::default(),
            rpg_gd: Int(11),
            rpg_min_dec_fac: Int(50),
            rate_reduce_monitor_period: Int(4),
            rate_to_set_on_first_cnp: Int(0),
            rpg_min_rate: Int(1),
            rpg_max_rate: Int(0),
            dce_tcp_g: Int(1019),
            dce_tcp_rtt: Int(1),
            initial_alpha_value: Int(1023),
            rpg_time_reset: Int(300),
            rpg_byte_reset: Int(32_767),
            rpg_byte_reset_unit: Int(64),
            rpg_threshold: Int(1),
            rpg_ai_rate: Int(5),
            rpg_hai_rate: Int(50),
            clamp_tgt_rate: Flag(false),
            clamp_tgt_rate_after_time_inc: Flag(true),
            min_time_between_cnps: Int(4),
            cnp_scope: CnpScope::QueuePair,
            rate_scope: RateScope::QueuePair,
            signal: Signal::Cnp,
            cut_timing: CutTiming::Immediate,
            hyper_increase: HyperIncrease::BothCounters,
        }
    }
}

/// The parameters of the 2015 paper's DCQCN.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Paper {
    /// The weight of a CNP in alpha.
    pub g: Fraction,
    /// Alpha decays after each such time without a CNP.
    pub alpha_timer: Delay,
    /// The period of the increase timer.
    pub increase_timer: Delay,
    /// Data sent between increases; 0 turns the counter off.
    pub byte_counter: Bytes,
    /// F: increases of fast recovery before the target moves.
    pub fast_recovery_steps: Int<0, 1000>,
    /// The additive step of the target.
    pub rate_ai: Rate,
    /// The hyper step of the target.
    pub rate_hai: Rate,
    /// The floor of the rate.
    pub min_rate: Rate,
    /// The least gap between a queue pair's CNPs. Marks inside it are answered at its end.
    pub cnp_interval: Delay,
}

impl Default for Paper {
    fn default() -> Self {
        Self {
            g: Fraction(1.0 / 256.0),
            alpha_timer: Span(Time::from_us(55)),
            increase_timer: Span(Time::from_us(55)),
            byte_counter: Bytes::new(10_000_000),
            fast_recovery_steps: Int(5),
            rate_ai: Rate::from_mbps(40),
            rate_hai: Rate::from_mbps(200),
            min_rate: Rate::from_mbps(100),
            cnp_interval: Span(Time::from_us(50)),
        }
    }
}
