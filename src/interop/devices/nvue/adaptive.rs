//! NVUE's adaptive routing, as the scenario's `routing`.

use serde_json::{Value, json};

use super::profile::{bonds, is_on};
use crate::interop::devices::common::{Config, ImportAccount, RoutingChange};
use crate::scenario::Error;
use crate::scenario::routing::Balancing;

/// The section of the global switch, and the start of each port's.
pub(super) const ADAPTIVE: &str = "router adaptive-routing";

/// The keys of `routing`, or null if nothing turns adaptive routing on or off.
pub(super) fn read_routing(config: &Config, account: &mut ImportAccount) -> Result<Value, Error> {
    let state = |section: &str, prefix: &[&str]| {
        let mut state = None;
        config.read(&[section], |words| {
            let Some(["enable" | "state", word]) = words.strip_prefix(prefix) else {
                return Ok(false);
            };
            state = Some(is_on(word)?);
            Ok(true)
        })?;
        Ok::<_, Error>(state)
    };
    let global = state(ADAPTIVE, &[])?;
    let mut port_count = 0;
    for name in config.section_names("interface") {
        let state = state(&format!("interface {name}"), &["router", "adaptive-routing"])?;
        port_count += usize::from(state == Some(true));
    }
    let balancing = match (global, port_count) {
        (None, 0) => return Ok(Value::Null),
        (Some(false), _) => Balancing::Ecmp,
        (Some(true), 1..) => {
            account.assume("adaptive routing for all data and on all uplinks, while the device adapts only eligible packets, on the ports that have it");
            Balancing::Adaptive
        }
        _ => {
            account.assume("ECMP, since adaptive routing must be on both globally and on the ports, and the files have only one of the two");
            Balancing::Ecmp
        }
    };
    Ok(json!({ "balancing": balancing }))
}

pub(crate) fn write_routing(config: &mut Config, change: &RoutingChange, notes: &mut Vec<String>) {
    let is_on = match change.new.balancing {
        Balancing::Adaptive => true,
        Balancing::Ecmp => false,
        _ => return,
    };
    let has_state = ["qos roce", ADAPTIVE]
        .iter()
        .any(|section| !config.peek_values(&[section], "state").is_empty());
    let (key, on, off) =
        if has_state { ("state", "enabled", "disabled") } else { ("enable", "on", "off") };
    let word = if is_on { on } else { off };
    if !has_state {
        notes.push("from Cumulus Linux 5.15 on, adaptive routing takes `state enabled` and `state disabled` in place of `enable on` and `enable off`".into());
    }
    notes.push("a change of adaptive routing restarts switchd, and so stops traffic, up to Cumulus Linux 5.12".into());
    config.set(&[ADAPTIVE], key, Some(word));
    let prefix = format!("{ADAPTIVE} {key}");
    let ports = if is_on {
        let bonds = bonds(config);
        notes.push("adaptive routing needs Spectrum-4 and NICs that support it, and is left off on members of bonds, where NVUE lacks it".into());
        Vec::from_iter(change.ports.iter().filter(|port| !bonds.contains_key(*port)).cloned())
    } else {
        let has_line =
            |name: &&str| !config.peek_values(&[&format!("interface {name}")], &prefix).is_empty();
        config.section_names("interface").into_iter().filter(has_line).map(String::from).collect()
    };
    for port in ports {
        config.set(&[&format!("interface {port}")], &prefix, Some(word));
    }
}
