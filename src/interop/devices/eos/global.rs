//! The settings of an EOS switch that hold for all its ports.

use super::syntax::MMU;
use crate::interop::devices::common::Config;
use crate::interop::devices::common::words::{number, number_below, number_list};
use crate::scenario::Error;

/// A port's PFC watchdog, as far as the configuration states it.
#[derive(Clone, Copy, Default)]
pub(super) struct WatchdogLines {
    pub timeout_seconds: Option<f64>,
    pub recovery_seconds: Option<f64>,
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
        };
        config.read(&[], |words| {
            match words {
                ["qos", "map", kind, rest @ ..] => {
                    let (from, to) =
                        rest.split_at(rest.iter().position(|word| *word == "to").unwrap_or(0));
                    let (map, to): (&mut [u8], _) = match (*kind, to) {
                        ("dscp", ["to", "traffic-class", to, ..]) => (&mut global.dscp, to),
                        ("cos", ["to", "traffic-class", to, ..]) => (&mut global.cos, to),
                        ("traffic-class", ["to", "tx-queue" | "uc-tx-queue", to]) => {
                            (&mut global.queue, to)
                        }
                        _ => return Ok(false),
                    };
                    let to = number_below(to, 8)?;
                    number_list(from, map.len() as u8)?
                        .into_iter()
                        .for_each(|each| map[usize::from(each)] = to);
                }
                ["priority-flow-control", "all", "off"] => global.allows_pfc = false,
                ["priority-flow-control", "pause", "watchdog", "default", "timeout", seconds] => {
                    global.watchdog.timeout_seconds = Some(number(seconds)?)
                }
                [
                    "priority-flow-control",
                    "pause",
                    "watchdog",
                    "default",
                    "recovery-time",
                    seconds,
                    ..,
                ] => global.watchdog.recovery_seconds = Some(number(seconds)?),
                ["priority-flow-control", "pause", "watchdog", "action", word]
                    if watchdog_action(word).is_some() =>
                {
                    global.watchdog.action = watchdog_action(word)
                }
                ["switchport", "default", "mode", mode] => global.is_routed = *mode == "routed",
                _ => return Ok(words[0] == "no"),
            }
            Ok(true)
        })?;
        Ok(global)
    }
}

/// The name of the buffer profile that is applied.
pub(super) fn mmu_profile(config: &Config) -> Option<&str> {
    config.read_value(&[], MMU)?.strip_suffix(" apply")
}
