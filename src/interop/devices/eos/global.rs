//! The settings of an EOS switch that hold for all its ports.

use super::syntax::MMU;
use crate::interop::devices::common::words::{ParseResult, number, number_below, number_list};
use crate::interop::devices::common::{Config, Understood};
use crate::scenario::Error;

/// A port's PFC watchdog, as far as the configuration states it.
#[derive(Clone, Copy, Default)]
pub(super) struct WatchdogLines {
    pub timeout_seconds: Option<f64>,
    pub recovery_seconds: Option<f64>,
    /// `None` stands for `errdisable`, which is EOS's default and which the model lacks.
    pub action: Option<&'static str>,
}

/// What the top-level lines say.
pub(super) struct Global {
    /// The traffic class of each DSCP.
    pub dscp: [u8; 64],
    /// The traffic class of each CoS.
    pub cos: [u8; 8],
    /// The queue of each traffic class.
    pub queue: [u8; 8],
    pub allows_pfc: bool,
    /// Whether a port is routed unless it says otherwise.
    pub is_routed: bool,
    pub watchdog: WatchdogLines,
    /// Whether the watchdog drops, whatever action is named.
    pub watchdog_always_drops: bool,
}

/// The model's name for one of EOS's watchdog actions.
pub(super) fn watchdog_action(word: &str) -> Option<&'static str> {
    match word {
        "drop" => Some("drop"),
        "no-drop" => Some("forward"),
        "notify-only" => Some("alert"),
        _ => None,
    }
}

impl Global {
    pub fn read(config: &Config) -> Result<Self, Error> {
        let class = |cos: usize| [1, 0, 2, 3, 4, 5, 6, 7][cos];
        let mut global = Self {
            dscp: std::array::from_fn(|dscp| class(dscp / 8)),
            cos: std::array::from_fn(class),
            queue: std::array::from_fn(|class| class as u8),
            allows_pfc: true,
            is_routed: false,
            watchdog: WatchdogLines::default(),
            watchdog_always_drops: false,
        };
        config.read(&[], |words| {
            match words {
                ["qos", "map", kind, rest @ ..] => {
                    let (from, to) =
                        rest.split_at(rest.iter().position(|word| *word == "to").unwrap_or(0));
                    let left_over = Understood::all_but(to.get(3..).unwrap_or_default());
                    let (map, to): (&mut [u8], _) = match (*kind, to) {
                        ("dscp", ["to", "traffic-class", to, ..]) => (&mut global.dscp, to),
                        ("cos", ["to", "traffic-class", to, ..]) => (&mut global.cos, to),
                        ("traffic-class", ["to", "tx-queue" | "uc-tx-queue", to]) => {
                            (&mut global.queue, to)
                        }
                        _ => return Ok(Understood::Nothing),
                    };
                    let to = number_below(to, 8)?;
                    number_list(from, map.len() as u8)?
                        .into_iter()
                        .for_each(|each| map[usize::from(each)] = to);
                    return Ok(left_over);
                }
                ["priority-flow-control", "all", "off"] => global.allows_pfc = false,
                ["priority-flow-control", "pause", "watchdog", rest @ ..] => {
                    return global.read_watchdog(rest);
                }
                ["switchport", "default", "mode", mode] => global.is_routed = *mode == "routed",
                _ => return Ok((words[0] == "no").into()),
            }
            Ok(Understood::Whole)
        })?;
        Ok(global)
    }

    /// Reads the words after `priority-flow-control pause watchdog`.
    fn read_watchdog(&mut self, words: &[&str]) -> ParseResult<Understood> {
        match words {
            ["default", "timeout", seconds] => {
                self.watchdog.timeout_seconds = Some(number(seconds)?)
            }
            ["default", "recovery-time", seconds, rest @ ..] => {
                self.watchdog.recovery_seconds = Some(number(seconds)?);
                return Ok(Understood::all_but(rest));
            }
            ["action", word] => {
                self.watchdog.action = watchdog_action(word);
                return Ok(self.watchdog.action.is_some().into());
            }
            ["override", "action", "drop"] => self.watchdog_always_drops = true,
            _ => return Ok(Understood::Nothing),
        }
        Ok(Understood::Whole)
    }
}

/// The name of the buffer profile that is applied.
pub(super) fn mmu_profile(config: &Config) -> Option<&str> {
    config.read_value(&[], MMU)?.strip_suffix(" apply")
}
