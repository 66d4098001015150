//! The commands that take a host from some settings to others.

use serde_json::Value;

use super::knobs::KNOBS;
use crate::scenario::json;
use crate::scenario::nic::Nic;
use crate::scenario::qos::Trust;

/// The commands that take a host from `old` to `new`, each a NIC and its workloads' keys.
/// With no `old` they set everything, except DSCPs that keep their default priority.
pub(crate) fn commands(old: Option<(&Nic, &Value)>, new: (&Nic, &Value)) -> Vec<String> {
    let before = old.map_or(Vec::new(), all_commands);
    let is_default = |line: &String| {
        line.contains("dscp2prio") && all_commands((&Nic::default(), &Value::Null)).contains(line)
    };
    all_commands(new)
        .into_iter()
        .filter(|line| if old.is_some() { !before.contains(line) } else { !is_default(line) })
        .collect()
}

/// Whether `reported`, the settings that were imported, has the value that this command sets.
pub(crate) fn is_reported(command: &str, reported: &Value) -> bool {
    let keys = [
        ("ip link", "/mtu"),
        ("--trust", "/trust"),
        ("--dscp2prio", "/dscp_map"),
        ("--pfc", "/queues/0/pfc"),
        ("--tsa", "/queues/0/strict"),
        ("/enable/", "/dcqcn/enabled"),
        ("_TIMEOUT", "/timeout"),
        ("_RETRY", "/retries"),
    ];
    let knob =
        || command.strip_suffix('"')?.rsplit_once('/').map(|(_, name)| format!("/dcqcn/{name}"));
    let key = keys
        .iter()
        .find(|(part, _)| command.contains(part))
        .map(|(_, key)| (*key).into())
        .or_else(knob);
    key.is_none_or(|key| reported.pointer(&key).is_some())
}

/// The commands that set everything.
fn all_commands((nic, traffic): (&Nic, &Value)) -> Vec<String> {
    let mut lines = vec![format!("ip link set dev \"$IF\" mtu {}", nic.mtu)];
    lines.extend(mlnx_qos_flags(nic).iter().map(|flags| format!("mlnx_qos -i \"$IF\" {flags}")));
    lines.extend(dcqcn_commands(nic));
    lines.extend(nccl_variables(nic, traffic));
    lines
}

/// A list with an item for each priority.
fn by_priority(item: &dyn Fn(usize) -> String) -> String {
    Vec::from_iter((0..8).map(item)).join(",")
}

/// The flags of each `mlnx_qos` command.
fn mlnx_qos_flags(nic: &Nic) -> Vec<String> {
    let mut flags =
        vec![format!("--trust {}", if nic.trust == Trust::Pcp { "pcp" } else { "dscp" })];
    flags.extend((0..64).filter(|_| nic.trust != Trust::Pcp).map(|dscp| {
        format!("--dscp2prio set,{dscp},{}", nic.dscp_map.get(dscp).map_or(dscp / 8, u32::from))
    }));
    let lossless =
        by_priority(&|priority| u8::from(nic.queues[priority].pfc.enabled.0).to_string());
    flags.push(format!("--pfc {lossless}"));
    flags.push(scheduling_flags(nic));
    flags
}

fn scheduling_flags(nic: &Nic) -> String {
    let scheduling =
        |nic: &Nic, priority: usize| (nic.queues[priority].strict, nic.queues[priority].weight);
    let default = Nic::default();
    if (0..8).all(|priority| scheduling(nic, priority) == scheduling(&default, priority)) {
        return format!("--tsa {}", by_priority(&|_| "vendor".into()));
    }
    let weight = |priority: usize| {
        if nic.queues[priority].strict.0 { 0 } else { nic.queues[priority].weight.0 }
    };
    // The shares of ETS must add up to 100, so each is a difference of rounded running totals.
    let percent_below = |end: usize| {
        (100 * (0..end).map(weight).sum::<u64>()).checked_div((0..8).map(weight).sum()).unwrap_or(0)
    };
    format!(
        "--prio_tc 0,1,2,3,4,5,6,7 --tsa {} --tcbw {}",
        by_priority(&|priority| if nic.queues[priority].strict.0 { "strict" } else { "ets" }.into()),
        by_priority(&|priority| (percent_below(priority + 1) - percent_below(priority)).to_string())
    )
}

fn dcqcn_commands(nic: &Nic) -> Vec<String> {
    let echo =
        |value: u64, file: String| format!("echo {value} > \"/sys/class/net/$IF/ecn/{file}\"");
    let mut lines = Vec::new();
    for side in ["rp", "np"] {
        for priority in 0..8 {
            lines.push(echo(nic.dcqcn.enabled.0.into(), format!("roce_{side}/enable/{priority}")));
        }
    }
    let knobs = json(&nic.dcqcn);
    for (name, debugfs_name) in KNOBS {
        let value = knobs[name].as_u64().unwrap_or(u64::from(knobs[name] == true));
        lines.push(echo(value, format!("roce_{}/{name}", &debugfs_name[..2])));
    }
    lines
}

fn nccl_variables(nic: &Nic, traffic: &Value) -> Vec<String> {
    // The timeout is 4.096 us times two to the power of NCCL_IB_TIMEOUT.
    let timeout = nic.timeout.0.as_us() / 4.096;
    let exponent = if timeout == 0.0 { 0 } else { timeout.log2().round().clamp(1.0, 31.0) as u64 };
    let tos = |key: &str| traffic[key].as_u64().map(|dscp| 4 * dscp + 2);
    let numbers = [
        ("IB_TC", tos("dscp")),
        ("IB_FIFO_TC", tos("clear_to_send_dscp")),
        ("IB_SL", traffic["pcp"].as_u64()),
        ("IB_QPS_PER_CONNECTION", traffic["queue_pairs"].as_u64()),
        ("IB_SPLIT_DATA_ON_QPS", traffic["split_data_on_qps"].as_bool().map(u64::from)),
        ("IB_TIMEOUT", Some(exponent)),
        ("IB_RETRY_CNT", Some(nic.retries.0.min(7))),
        ("PXN_DISABLE", traffic["pxn"].as_bool().map(|pxn| u64::from(!pxn))),
        ("MIN_NCHANNELS", traffic["channels"].as_u64()),
    ];
    let algorithm = [("ring", "Ring"), ("tree", "Tree")]
        .into_iter()
        .find(|(key, _)| traffic["algorithm"] == *key)
        .map(|(_, name)| format!("export NCCL_ALGO={name}"));
    numbers
        .into_iter()
        .filter_map(|(name, value)| Some(format!("export NCCL_{name}={}", value?)))
        .chain(algorithm)
        .collect()
}
