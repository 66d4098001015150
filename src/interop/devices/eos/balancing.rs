//! EOS's dynamic load balancing, in and out.

use serde_json::{Value, json};

use crate::interop::devices::common::words::number;
use crate::interop::devices::common::{Config, ImportAccount, RoutingChange, Understood};
use crate::scenario::Error;
use crate::scenario::routing::Balancing;

const DYNAMIC: &str = "ip hardware fib load-balance distribution dynamic";

/// The keys of `routing`, or null if the configuration does not say how it balances.
pub(super) fn read_routing(config: &Config, account: &mut ImportAccount) -> Result<Value, Error> {
    let mut is_dynamic = None;
    let mut is_per_packet = false;
    let mut gap_us = None;
    config.read(&[], |words| {
        let ["ip", "hardware", "fib", "load-balance", "distribution", kind, rest @ ..] = words
        else {
            return Ok(Understood::Nothing);
        };
        match (*kind, rest) {
            ("hash", _) => is_dynamic = Some(false),
            ("dynamic", ["member-selection", "optimal", when @ ("always" | "timer")]) => {
                is_per_packet = *when == "always";
                return Ok(Understood::Whole);
            }
            ("dynamic", ["inactivity", us]) => {
                gap_us = Some(number::<u32>(us)?);
                return Ok(Understood::Whole);
            }
            ("dynamic", [] | ["flow-set-size", _]) => is_dynamic = Some(true),
            _ => return Ok(Understood::Nothing),
        }
        Ok(Understood::all_but(rest))
    })?;
    Ok(match (is_dynamic, gap_us) {
        (None, _) => Value::Null,
        (Some(false), _) => json!({ "balancing": Balancing::Ecmp }),
        _ if is_per_packet => {
            account.assume("that `member-selection optimal always` chooses a port for each packet, which is unverified");
            json!({ "balancing": Balancing::Adaptive })
        }
        (_, Some(us)) => {
            account.assume(
                "that `inactivity` is the flowlet gap in microseconds, which is unverified",
            );
            json!({ "balancing": Balancing::Flowlet, "flowlet_gap": format!("{us}us") })
        }
        (_, None) => {
            account.assume("that dynamic load balancing is by flowlet, with the scenario's `routing.flowlet_gap`, since EOS does not state its own");
            json!({ "balancing": Balancing::Flowlet })
        }
    })
}

/// Writes only the command that Arista's schema confirms, which balances by flowlet.
pub(crate) fn write_routing(config: &mut Config, change: &RoutingChange, notes: &mut Vec<String>) {
    let RoutingChange { old, new, .. } = change;
    if new.balancing == old.balancing {
        return;
    }
    if new.balancing.is_static() {
        config.replace(&[], DYNAMIC, &[]);
        return;
    }
    if old.balancing.is_static() {
        config.edit(&[], vec![DYNAMIC.into()], vec![format!("default {DYNAMIC}")]);
        notes.push("dynamic load balancing needs a chip that has it, such as a Tomahawk, and covers only routed ECMP groups".into());
    }
    match new.balancing {
        Balancing::Flowlet => config.replace(&[], &format!("{DYNAMIC} member-selection"), &[]),
        _ => notes.push("no EOS command for balancing each packet is verified, so the export balances by flowlet".into()),
    }
}
