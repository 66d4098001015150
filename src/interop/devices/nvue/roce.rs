//! The modes of `qos roce`, the defaults that each brings, and the pool that RoCE gets.

use serde_json::Value;

use super::profile::is_on;
use crate::interop::devices::common::words::number_below;
use crate::interop::devices::common::{Config, ConfigChange, Hardware, ImportAccount};
use crate::scenario::Error;

const POOLS: &str = "qos traffic-pool";
const LOSSY_POOL: &str = "default-lossy";

/// The state of `qos roce`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RoceMode {
    Off,
    Lossy,
    LossyMultiTc,
    Lossless,
    LosslessSinglePool,
}

/// What a port has under a mode, unless a profile says otherwise.
pub(super) struct ModeDefaults {
    /// The switch priority of each DSCP.
    pub dscp: [u8; 64],
    /// The traffic class of each switch priority.
    pub queue_of: [u8; 8],
    pub ecn_queues: &'static [usize],
    pub ecn_thresholds: [u64; 2],
    pub ecn_percent: u8,
    pub weights: [u8; 8],
    pub strict_queue: Option<usize>,
}

impl RoceMode {
    pub fn read(config: &Config) -> Result<Self, Error> {
        let mut is_mentioned = false;
        let mut is_enabled = None;
        let mut mode = Self::Lossless;
        config.read(&["qos roce"], |words| {
            let lower = words.join(" ").to_lowercase();
            match &Vec::from_iter(lower.split(' '))[..] {
                [""] => {}
                ["enable" | "state", state] => is_enabled = Some(is_on(state)?),
                ["mode", "lossless"] => mode = Self::Lossless,
                ["mode", "lossless-single-ipool"] => mode = Self::LosslessSinglePool,
                ["mode", "lossy"] => mode = Self::Lossy,
                ["mode", "lossy-multi-tc"] => mode = Self::LossyMultiTc,
                ["mode", ..] => {
                    return Err(format!(
                        "`{}` is not a mode of `qos roce` that is known here; those are lossless, lossless-single-ipool, lossy and lossy-multi-tc",
                        words[1..].join(" ")
                    ));
                }
                _ => return Ok(false),
            }
            is_mentioned = true;
            Ok(true)
        })?;
        Ok(if is_enabled.unwrap_or(is_mentioned) { mode } else { Self::Off })
    }

    pub fn has_pfc(self) -> bool {
        matches!(self, Self::Lossless | Self::LosslessSinglePool)
    }

    /// The values are those of the RoCE page of Cumulus Linux 5.15's manual.
    pub fn defaults(self) -> ModeDefaults {
        let plain = ModeDefaults {
            dscp: std::array::from_fn(|dscp| dscp as u8 / 8),
            queue_of: [0, 1, 2, 3, 4, 5, 6, 7],
            ecn_queues: &[0],
            ecn_thresholds: [150_000, 1_500_000],
            ecn_percent: 100,
            weights: [1; 8],
            strict_queue: None,
        };
        match self {
            Self::Off => plain,
            Self::LossyMultiTc => ModeDefaults {
                dscp: std::array::from_fn(|dscp| match dscp {
                    1..=6 => dscp.div_ceil(2) as u8,
                    11..=40 => 4,
                    _ => 0,
                }),
                ecn_queues: &[1, 2, 3],
                ecn_thresholds: [163 * 1024, 234 * 1024],
                ecn_percent: 5,
                weights: [4, 8, 18, 22, 22, 22, 4, 1],
                ..plain
            },
            _ => ModeDefaults {
                queue_of: [0, 0, 0, 3, 0, 0, 6, 0],
                ecn_queues: &[0, 3],
                weights: [50, 1, 1, 50, 1, 1, 1, 1],
                strict_queue: Some(6),
                ..plain
            },
        }
    }

    /// The defaults, as an import's assumption.
    pub fn description(self) -> &'static str {
        match self {
            Self::Off => {
                "the defaults without `qos roce`: PCP is trusted, and ECN is on class 0 from 150,000 to 1,500,000 bytes; an MTU of 9216"
            }
            Self::LossyMultiTc => {
                "the defaults of `lossy-multi-tc` in Cumulus Linux 5.15: no PFC; ECN from 163 to 234 KiB at 5% on classes 1 to 3; its own DSCP map and weights; an MTU of 9216. Its packet trimming is not modelled, so a full queue drops whole packets"
            }
            _ => {
                "the defaults of `qos roce`: PFC on priority 3 unless it is lossy; ECN from 150,000 to 1,500,000 bytes on classes 0 and 3; class 6 strict; an MTU of 9216"
            }
        }
    }

    /// The pool that RoCE has to itself in this mode, if it has one.
    fn pool(self) -> Option<&'static str> {
        match self {
            Self::Off => Some("default-lossless"),
            Self::Lossy => Some("roce-lossy"),
            Self::Lossless => Some("roce-lossless"),
            Self::LossyMultiTc | Self::LosslessSinglePool => None,
        }
    }

    /// Sets `switch`'s shared pool to RoCE's share of the chip's buffer.
    pub fn read_pool(
        self,
        config: &Config,
        hardware: &Hardware,
        switch: &mut Value,
        account: &mut ImportAccount,
    ) -> Result<(), Error> {
        let mut percent = match self {
            Self::Off | Self::Lossy => None,
            Self::Lossless => Some(50),
            Self::LossyMultiTc | Self::LosslessSinglePool => Some(100),
        };
        let total = hardware.cell_and_buffer_bytes("").ok().map(|(_, total)| total);
        config.read(&[&format!("{POOLS} {}", self.pool().unwrap_or_default())], |words| {
            let ["memory-percent", share] = words else { return Ok(false) };
            let share = number_below(share, 101).ok().filter(|&share| share > 0);
            percent = Some(share.ok_or(
                "a pool's memory-percent is from 1 to 100; give the line as the device prints it",
            )?);
            Ok(total.is_some())
        })?;
        match (percent, total) {
            (Some(percent), Some(total)) => {
                switch["buffer"]["shared_pool"] = (total * u64::from(percent) / 100).into();
                account.assume(format!("one shared pool, RoCE's, of {percent}% of the chip's whole buffer; the device takes reservations and headroom first, and so has somewhat less"));
                let rest = (100 - percent).to_string();
                config.read(&[&format!("{POOLS} {LOSSY_POOL}")], |words| {
                    Ok(words == ["memory-percent", rest.as_str()])
                })?;
            }
            (Some(percent @ ..100), None) => account.assume(format!("that RoCE can use the whole buffer, although its pool has {percent}% of it; --profile names the chip, and so sizes the pool")),
            _ => {}
        }
        Ok(())
    }

    /// Gives RoCE's pool the share that the change asks for, and the lossy pool the rest.
    pub fn write_pool(self, config: &mut Config, change: &ConfigChange, hardware: &Hardware) {
        let wanted = change.new.buffer.shared_pool;
        if wanted != change.old.buffer.shared_pool
            && let (Some(wanted), Some(pool)) = (wanted, self.pool())
            && let Ok((_, total)) = hardware.cell_and_buffer_bytes("")
        {
            let percent = (100.0 * change.bytes(wanted) as f64 / total as f64).round() as u64;
            let percent = percent.clamp(1, 99);
            for (name, share) in [(LOSSY_POOL, 100 - percent), (pool, percent)] {
                config.set(&[&format!("{POOLS} {name}")], "memory-percent", Some(share));
            }
        }
    }
}
