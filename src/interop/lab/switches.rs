//! What SONiC, EOS and NVUE print of PFC, queues, ECN and watermarks.
//!
//! A counter is filed under `NODE PORT`, with a name such as `pfc3_tx`, `queue3_drops` or `queue3_watermark`.

use serde_json::Value;

use super::lines;
use crate::interop::devices::without_prompt;
use crate::results::measured::Counters;

const MARKS_BY_QUEUE: &str = "marked packets";

/// Under the name in its prompts, or else under `usual`. It is empty if the text has no such output.
pub(super) fn parse(text: &str, usual: &str) -> Counters {
    let mut counters = Counters::new();
    let mut node = usual.to_owned();
    let mut add = |node: &str, port: &str, name: String, value: Option<u64>| {
        if value.is_some() {
            counters.entry(format!("{node} {port}")).or_default().insert(name, value);
        }
    };
    for reply in replies(text) {
        for (port, counts) in reply["intfQueueCounters"].as_object().into_iter().flatten() {
            for (queue, marks) in counts["queueCounters"].as_object().into_iter().flatten() {
                add(
                    usual,
                    port,
                    format!("queue{queue}_marks"),
                    marks.as_u64().or_else(|| marks.as_str()?.parse().ok()),
                );
            }
        }
        for (port, counts) in reply["interfaceCounters"].as_object().into_iter().flatten() {
            ["rx", "tx"].into_iter().for_each(|way| {
                add(usual, port, format!("pfc_{way}"), counts[format!("{way}Frames")].as_u64())
            });
        }
    }
    // The labels of the table that is being read, the last title, and NVUE's interface and group.
    let mut labels = Vec::<String>::new();
    let mut title = String::new();
    let mut interface = "port".to_owned();
    let mut group = String::new();
    for (_, line) in lines(text) {
        let (prompt, line) = without_prompt(line);
        let number = |word: &str| word.replace(',', "").parse::<u64>().ok();
        let lower = line.to_lowercase();
        let words = Vec::from_iter(line.split_whitespace());
        if let Some(name) = prompt
            .and_then(|prompt| prompt.rsplit('@').next()?.split([':', '(']).next())
            .filter(|name| !["", "sonic", "switch", "cumulus"].contains(name))
        {
            node = name.into();
        }
        match (&Vec::from_iter(lower.split_whitespace())[..], &words[..]) {
            (["nv", "show", "interface", ..], [_, _, _, name, ..]) => {
                (interface, labels) = ((*name).into(), Vec::new())
            }
            (["port", way @ ("rx" | "tx"), rest @ ..], _) => {
                labels = rest.iter().map(|priority| format!("{priority}_{way}")).collect()
            }
            (["port" | "intf" | "queue" | "pool", rest @ ..], _)
                if !rest.is_empty() && rest.iter().all(|label| number(label).is_none()) =>
            {
                labels = rest.iter().map(|&label| label.into()).collect()
            }
            // EOS gives each port a table of its own, under its name.
            (["tx-queue", "marked", ..], _) => labels = vec![MARKS_BY_QUEUE.into()],
            (_, [name]) if let Some(name) = name.strip_suffix(':') => {
                (interface, labels) = (name.into(), Vec::new())
            }
            (_, [queue, marks]) if labels == [MARKS_BY_QUEUE] => {
                add(&node, &interface, format!("queue{queue}_marks"), number(marks))
            }
            ([name], _) if name.ends_with("-stats") => group = (*name).into(),
            (_, [name, value, rest @ ..])
                if !group.is_empty()
                    && let Some(own) = roce_counter(&group, name) =>
            {
                let factor = ["Bytes", "KB", "MB", "GB"]
                    .iter()
                    .position(|unit| rest.first() == Some(unit))
                    .map_or(1.0, |power| 1024f64.powi(power as i32));
                add(
                    &node,
                    &interface,
                    own.into(),
                    number(value)
                        .filter(|_| factor == 1.0)
                        .or(value.parse::<f64>().ok().map(|amount| (amount * factor) as u64)),
                );
            }
            (_, [port, cells @ ..])
                if cells.iter().any(|cell| number(cell).is_some() || cell.contains('/'))
                    && !line.ends_with(':') =>
            {
                for (label, cell) in labels.iter().zip(cells) {
                    let queue = cells[0]
                        .to_lowercase()
                        .strip_prefix("uc")
                        .or(cells[0].to_lowercase().strip_prefix("all"))
                        .map(String::from)
                        .filter(|_| labels[0] == "txq");
                    let name = match (label.as_str(), queue) {
                        ("counter/pkts", Some(queue)) => format!("queue{queue}_packets"),
                        ("counter/bytes", Some(queue)) => format!("queue{queue}_bytes"),
                        ("drop/pkts", Some(queue)) => format!("queue{queue}_drops"),
                        ("ecnmarked/pkts" | "marked", Some(queue)) => format!("queue{queue}_marks"),
                        ("rxpfc", _) => "pfc_rx".into(),
                        ("txpfc", _) => "pfc_tx".into(),
                        ("bytes", _) if title.contains("occupancy") => "pool_watermark".into(),
                        (label, _) if label.starts_with("pfc") => label.into(),
                        (label, _) if let Some(queue) = label.strip_prefix("uc") => {
                            format!("queue{queue}_watermark")
                        }
                        (label, _) if label.starts_with("pg") && title.contains("drop") => {
                            format!("queue{}_ingress_drops", &label[2..])
                        }
                        (label, _) if label.starts_with("pg") => format!(
                            "{label}_{}watermark",
                            if title.contains("headroom") { "headroom_" } else { "" }
                        ),
                        ("storm", _)
                            if let Some(((port, queue), (storms, _))) =
                                port.split_once(':').zip(cell.split_once('/')) =>
                        {
                            add(&node, port, format!("queue{queue}_storms"), number(storms));
                            continue;
                        }
                        _ => continue,
                    };
                    add(&node, port, name, number(cell));
                }
            }
            _ if line.ends_with(':') => (title, labels) = (lower.clone(), Vec::new()),
            _ => {}
        }
    }
    counters
}

/// The JSON objects that begin a line, with whatever prompts are between them.
fn replies(mut text: &str) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        let start = if text.trim_start().starts_with('{') { 0 } else { text.find("\n{")? };
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let reply = values.next()?.ok()?;
        text = &text[start + values.byte_offset()..];
        Some(reply)
    })
}

/// NVUE calls the lossless class `roce`, whatever its number.
fn roce_counter(group: &str, name: &str) -> Option<&'static str> {
    Some(match (group, name) {
        ("rx-pfc-stats", "pause-packets") => "pfc_rx",
        ("tx-pfc-stats", "pause-packets") => "pfc_tx",
        ("tx-ecn-stats", "ecn-marked-packets") => "queueroce_marks",
        ("rx-roce-stats", "no-buffer-discard") => "queueroce_ingress_drops",
        ("rx-non-roce-stats", "no-buffer-discard") => "queueother_ingress_drops",
        ("tx-roce-stats", "unicast-no-buffer-discard") => "queueroce_drops",
        ("tx-cnp-stats", "unicast-no-buffer-discard") => "queuecnp_drops",
        ("tx-roce-stats", "roce-packets") => "queueroce_packets",
        ("tx-roce-stats", "tc-max-usage") => "queueroce_watermark",
        ("rx-roce-stats", "pg-max-usage") => "pgroce_watermark",
        _ => return None,
    })
}
