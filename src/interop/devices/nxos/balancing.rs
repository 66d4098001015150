//! NX-OS's dynamic load balancing, in and out.

use serde_json::{Value, json};

use super::syntax::DLB;
use crate::interop::devices::common::{Config, ImportAccount, RoutingChange, Understood};
use crate::scenario::Error;
use crate::scenario::routing::Balancing;

const DEFAULT_AGING_US: u32 = 500;
const MAX_AGING_US: f64 = 2e6;

/// The keys of `routing`, or null if no interface has dynamic load balancing.
pub(super) fn read_routing(config: &Config, account: &mut ImportAccount) -> Result<Value, Error> {
    if config.read_value(&[DLB], "dlb-interface").is_none() {
        return Ok(Value::Null);
    }
    account.assume("dynamic load balancing on every uplink and for all traffic, whichever `dlb-interface` and the policies name");
    let mut balancing = Balancing::Flowlet;
    config.read(&[DLB], |words| {
        let ["mode", scope @ .., mode @ ("flowlet" | "per-packet")] = words else {
            return Ok((words[0] == "no").into());
        };
        balancing = if *mode == "flowlet" { Balancing::Flowlet } else { Balancing::Adaptive };
        Ok(Understood::all_but(scope))
    })?;
    if balancing != Balancing::Flowlet {
        return Ok(json!({ "balancing": balancing }));
    }
    let aging_us = config.read_number(&[DLB], "flowlet-aging")?.unwrap_or_else(|| {
        account.assume(format!("a `flowlet-aging` of {DEFAULT_AGING_US} us, which is unverified"));
        DEFAULT_AGING_US
    });
    Ok(json!({ "balancing": balancing, "flowlet_gap": format!("{aging_us}us") }))
}

pub(crate) fn write_routing(config: &mut Config, change: &RoutingChange, notes: &mut Vec<String>) {
    let RoutingChange { ports, old, new } = change;
    if old.balancing.is_static() != new.balancing.is_static() {
        let ports = (!new.balancing.is_static()).then(|| ports.join(","));
        config.set(&[DLB], "dlb-interface", ports);
        notes.push("`dlb-interface` takes effect only after the configuration is saved and the switch reloaded. It needs NX-OS 10.5(1) on a chip with dynamic load balancing, routed ports, and one DLB `mac-address` throughout the fabric".into());
    }
    if new.balancing.is_static() {
        return;
    }
    let is_flowlet = new.balancing == Balancing::Flowlet;
    if old.balancing != new.balancing {
        config.set(&[DLB], "mode", Some(if is_flowlet { "flowlet" } else { "per-packet" }));
    }
    if is_flowlet && (old.balancing != new.balancing || old.flowlet_gap != new.flowlet_gap) {
        let aging_us = new.flowlet_gap.0.as_us().round().clamp(1.0, MAX_AGING_US);
        config.set(&[DLB], "flowlet-aging", Some(aging_us));
    }
}
