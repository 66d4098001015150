//! Junos's schedulers and their drop profiles.

use indexmap::IndexMap;
use serde_json::Value;

use super::bindings::{BoundProfiles, cos_section};
use super::buffers::{FillBase, SharedBuffer, alpha};
use super::classes::ForwardingClass;
use crate::interop::devices::common::words::{ParseResult, number_below};
use crate::interop::devices::common::{Config, Hardware, ImportAccount, Port, red_curve, weight};
use crate::scenario::Error;

/// Reads each queue's scheduler: its scheduling, its alpha, and its ECN or WRED.
pub(super) fn read_schedulers(
    config: &Config,
    classes: &IndexMap<&str, ForwardingClass>,
    bound: &BoundProfiles,
    (buffer, hardware): (&SharedBuffer, &Hardware),
    port: &mut Port,
    account: &mut ImportAccount,
) -> Result<(), Error> {
    if let Some(alpha) = buffer.lossy_alpha {
        let is_lossless = |queue: u8| port.lossless.iter().flatten().any(|each| each.0 == queue);
        for queue in (0..8).filter(|&queue| !is_lossless(queue)) {
            port.queues[usize::from(queue)]["egress"]["alpha"] = alpha.into();
        }
    }
    for (class, scheduler) in read_scheduler_map(config, classes, bound)? {
        let is_lossless = port.lossless.iter().flatten().any(|each| each.0 == class.queue);
        let queue = &mut port.queues[usize::from(class.queue)];
        let section = cos_section("schedulers", scheduler);
        let has_ecn = config.read_value(&[&section], "explicit-congestion-notification").is_some();
        let has_excess_rate = !config.peek_values(&[&section], "excess-rate percent").is_empty();
        let mut profile = None;
        config.read(&[&section], |words| {
            match words {
                ["priority", level @ ("low" | "strict-high")] => {
                    queue["strict"] = (*level != "low").into()
                }
                ["transmit-rate", "percent", _] if has_excess_rate => return Ok(false),
                ["transmit-rate" | "excess-rate", "percent", share] => {
                    queue["weight"] = weight(share)?
                }
                ["buffer-dynamic-threshold", threshold] if !is_lossless => {
                    queue["egress"]["alpha"] = alpha(threshold)?.into()
                }
                ["drop-profile-map", "loss-priority", "any" | "low", rest @ ..] => match rest {
                    ["protocol", "any" | "non-tcp", "drop-profile", name]
                    | ["drop-profile", name] => profile = Some(*name),
                    _ => return Ok(false),
                },
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        let egress_alpha = queue["egress"]["alpha"].as_f64();
        let base = buffer.fill_base(hardware, is_lossless, egress_alpha);
        match profile.map(|name| read_drop_profile(config, name, &base, account)).transpose()? {
            Some(Some(curve)) => queue[if has_ecn { "ecn" } else { "wred" }] = curve,
            None if !has_ecn => {}
            _ => account.assume(format!("no ECN or WRED from the scheduler {scheduler}, since the files have no whole drop profile for it")),
        }
    }
    Ok(())
}

/// The forwarding classes of a port's scheduler map, each with its scheduler's name.
fn read_scheduler_map<'a>(
    config: &'a Config,
    classes: &IndexMap<&str, ForwardingClass>,
    bound: &BoundProfiles,
) -> Result<Vec<(ForwardingClass, &'a str)>, Error> {
    let mut schedulers = IndexMap::new();
    let section = cos_section("scheduler-maps", bound.schedulers.unwrap_or_default());
    config.read(&[&section], |words| {
        let ["forwarding-class", name, "scheduler", scheduler] = words else { return Ok(false) };
        let Some(class) = classes.get(name) else { return Ok(false) };
        schedulers.insert(*name, (*class, *scheduler));
        Ok(true)
    })?;
    Ok(schedulers.into_values().collect())
}

/// The keys of `ecn` or `wred` for a drop profile, if it has a probability for each fill level.
fn read_drop_profile(
    config: &Config,
    name: &str,
    base: &ParseResult<FillBase>,
    account: &mut ImportAccount,
) -> Result<Option<Value>, Error> {
    let mut levels = Vec::new();
    let mut probabilities = Vec::new();
    config.read(&[&cos_section("drop-profiles", name)], |words| {
        base.as_ref()?;
        let (level, probability) = match words {
            ["interpolate", "fill-level", level] => (Some(level), None),
            ["interpolate", "drop-probability", probability] => (None, Some(probability)),
            ["interpolate", "fill-level", level, "drop-probability", probability]
            | ["fill-level", level, "drop-probability", probability] => {
                (Some(level), Some(probability))
            }
            _ => return Ok(false),
        };
        levels.extend(level.map(|word| number_below(word, 101)).transpose()?);
        probabilities.extend(probability.map(|word| number_below(word, 101)).transpose()?);
        Ok(true)
    })?;
    let (Ok(base), Some(last)) = (base, levels.len().checked_sub(1)) else { return Ok(None) };
    if levels.len() != probabilities.len() {
        return Ok(None);
    }
    // Both lists rise, whatever the order of their lines.
    levels.sort_unstable();
    probabilities.sort_unstable();
    account.assume(format!("that {}", base.description()));
    let first = probabilities.iter().rposition(|&probability| probability == 0).unwrap_or(0);
    if levels.len() != 2 || probabilities[0] != 0 {
        account.assume(format!(
            "one straight line for the drop profile {name}, from 0% at a fill level of {} to its end",
            levels[first]
        ));
    }
    let thresholds = [levels[first], levels[last]].map(|level| base.bytes_at(level));
    Ok(red_curve(thresholds, Some(&probabilities[last].to_string())).ok())
}
