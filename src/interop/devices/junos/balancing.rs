//! Junos's dynamic load balancing (DLB), as the scenario's `routing`.

use serde_json::{Value, json};

use super::bindings::HASHING;
use super::write::note_hidden_lines;
use crate::interop::devices::common::words::number;
use crate::interop::devices::common::{Config, ImportAccount, RoutingChange};
use crate::scenario::Error;
use crate::scenario::routing::Balancing;

/// The default `inactivity-interval`, in microseconds.
const DEFAULT_GAP_US: u16 = 256;
const LEAST_GAP_US: f64 = 16.0;

/// The keys of `routing`, or null without DLB.
pub(super) fn read_routing(config: &Config, account: &mut ImportAccount) -> Result<Value, Error> {
    let mut balancing = None;
    let mut gap_us = None;
    config.read(&[HASHING], |words| {
        let ["ecmp-dlb", rest @ ..] = words else { return Ok(false) };
        match rest {
            ["per-packet"] => balancing = Some(Balancing::Adaptive),
            ["flowlet", "inactivity-interval", us] => {
                balancing = Some(Balancing::Flowlet);
                gap_us = Some(number::<u16>(us)?);
            }
            ["flowlet", options @ ..] => {
                balancing = Some(Balancing::Flowlet);
                return Ok(options.is_empty());
            }
            _ => return Ok(matches!(rest, ["ether-type", "ipv4" | "ipv6"])),
        }
        Ok(true)
    })?;
    // In a policy, `per-packet` is Junos's old name for a hash of each flow.
    config.read(&["policy-options policy-statement"], |words| {
        Ok(matches!(words, [.., "load-balance", "per-packet" | "per-flow"]))
    })?;
    if balancing == Some(Balancing::Flowlet) && gap_us.is_none() {
        account.assume(format!("Junos's default flowlet gap, {DEFAULT_GAP_US} us"));
    }
    Ok(match balancing {
        Some(Balancing::Flowlet) => {
            json!({ "balancing": balancing, "flowlet_gap": format!("{}us", gap_us.unwrap_or(DEFAULT_GAP_US)) })
        }
        Some(_) => json!({ "balancing": balancing }),
        None => Value::Null,
    })
}

pub(crate) fn write_routing(config: &mut Config, change: &RoutingChange, notes: &mut Vec<String>) {
    note_hidden_lines(config, notes);
    let gap_us = change.new.flowlet_gap.0.as_us().round().clamp(LEAST_GAP_US, u16::MAX.into());
    let mode = match change.new.balancing {
        Balancing::Flowlet if change.old.balancing == Balancing::Flowlet => {
            return config.set(&[HASHING], "ecmp-dlb flowlet inactivity-interval", Some(gap_us));
        }
        Balancing::Flowlet => Some(format!("flowlet inactivity-interval {gap_us}")),
        Balancing::Adaptive => Some("per-packet".into()),
        Balancing::Ecmp => None,
        Balancing::Pinned | Balancing::Spray => return,
    };
    let old =
        Vec::from_iter(config.peek_values(&[HASHING], "ecmp-dlb").into_iter().map(String::from));
    let mut new = Vec::from_iter(mode);
    if !new.is_empty() {
        notes.push("dynamic load balancing is not on every QFX model, and Junos refuses it beside `ecmp-resilient-hash`".into());
        let modes = ["flowlet", "per-packet", "assigned-flow"];
        new.extend(
            old.iter().filter(|line| !modes.iter().any(|mode| line.starts_with(mode))).cloned(),
        );
    }
    // The modes exclude each other, so `ecmp-dlb` is replaced whole.
    let commands = |from: &[String], to: &[String]| {
        let removal = (!from.is_empty()).then(|| "no ecmp-dlb".to_owned());
        Vec::from_iter(removal.into_iter().chain(to.iter().map(|line| format!("ecmp-dlb {line}"))))
    };
    config.edit(&[HASHING], commands(&old, &new), commands(&new, &old));
}
