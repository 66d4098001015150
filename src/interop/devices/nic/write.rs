//! The commands that take a host from some settings to others.

use serde_json::Value;

use super::knobs::KNOBS;
use crate::scenario::json;
use crate::scenario::nic::Nic;
use crate::scenario::qos::Trust;

/// Each side is a NIC and its traffic. With no `old`, all is set.
pub(crate) fn commands(old: Option<(&Nic, &Value)>, new: (&Nic, &Value)) -> Vec<String> {
    let before = old.map_or(Vec::new(), all);
    let is_usual = |line: &String| {
        line.contains("dscp2prio") && all((&Nic::default(), &Value::Null)).contains(line)
    };
    all(new)
        .into_iter()
        .filter(|line| if old.is_some() { !before.contains(line) } else { !is_usual(line) })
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
        .find(|(sign, _)| command.contains(sign))
        .map(|(_, key)| (*key).into())
        .or_else(knob);
    key.is_none_or(|key| reported.pointer(&key).is_some())
}

fn all((nic, traffic): (&Nic, &Value)) -> Vec<String> {
    let qos = |flags: String| format!("mlnx_qos -i \"$IF\" {flags}");
    let each = |of: &dyn Fn(usize) -> String| Vec::from_iter((0..8).map(of)).join(",");
    let mut lines = vec![
        format!("ip link set dev \"$IF\" mtu {}", nic.mtu),
        qos(format!("--trust {}", if nic.trust == Trust::Pcp { "pcp" } else { "dscp" })),
    ];
    lines.extend((0..64).filter(|_| nic.trust != Trust::Pcp).map(|dscp| {
        qos(format!(
            "--dscp2prio set,{dscp},{}",
            nic.dscp_map.get(dscp).map_or(dscp / 8, u32::from)
        ))
    }));
    lines.push(qos(format!(
        "--pfc {}",
        each(&|priority| u8::from(nic.queues[priority].pfc.enabled.0).to_string())
    )));
    // The shares of ETS must add up to 100.
    let weight = |priority: usize| {
        if nic.queues[priority].strict.0 { 0 } else { nic.queues[priority].weight.0 }
    };
    let up_to = |end: usize| {
        (100 * (0..end).map(weight).sum::<u64>()).checked_div((0..8).map(weight).sum()).unwrap_or(0)
    };
    let schedule = format!(
        "--tsa {} --tcbw {}",
        each(&|priority| if nic.queues[priority].strict.0 { "strict" } else { "ets" }.into()),
        each(&|priority| (up_to(priority + 1) - up_to(priority)).to_string())
    );
    let is_usual = (0..8).all(|priority| {
        Some(&Nic::default().queues[priority]).is_some_and(|usual| {
            (usual.strict, usual.weight)
                == (nic.queues[priority].strict, nic.queues[priority].weight)
        })
    });
    lines.push(qos(if is_usual {
        format!("--tsa {}", each(&|_| "vendor".into()))
    } else {
        format!("--prio_tc 0,1,2,3,4,5,6,7 {schedule}")
    }));
    let (knobs, write) = (json(&nic.dcqcn), |value: u64, file: String| {
        format!("echo {value} > \"/sys/class/net/$IF/ecn/{file}\"")
    });
    for (side, priority) in
        ["rp", "np"].into_iter().flat_map(|side| (0..8).map(move |priority| (side, priority)))
    {
        lines.push(write(nic.dcqcn.enabled.0.into(), format!("roce_{side}/enable/{priority}")));
    }
    for (name, other) in KNOBS {
        lines.push(write(
            knobs[name].as_u64().unwrap_or(u64::from(knobs[name] == true)),
            format!("roce_{}/{name}", &other[..2]),
        ));
    }
    let timeout = nic.timeout.0.as_us() / 4.096;
    let variables = [
        ("TC", traffic["dscp"].as_u64().map(|dscp| 4 * dscp + 2)),
        ("SL", traffic["pcp"].as_u64()),
        ("QPS_PER_CONNECTION", traffic["queue_pairs"].as_u64()),
        (
            "TIMEOUT",
            Some(if timeout == 0.0 { 0 } else { timeout.log2().round().clamp(1.0, 31.0) as u64 }),
        ),
        ("RETRY_CNT", Some(nic.retries.0.min(7))),
    ];
    lines.extend(
        variables
            .into_iter()
            .filter_map(|(name, value)| Some(format!("export NCCL_IB_{name}={}", value?))),
    );
    lines
}
