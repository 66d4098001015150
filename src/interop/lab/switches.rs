//! Switches' counters of PFC, queues, ECN and watermarks, as SONiC, EOS and NVUE print them.
//!
//! A counter is filed under `NODE PORT`, with a name such as `pfc3_tx`, `queue3_drops` or
//! `queue3_watermark`.

use serde_json::Value;

use super::lines::output_lines;
use crate::interop::devices::without_prompt;
use crate::results::measured::Counters;

/// The one label of a table of EOS that has a row of marks for each queue.
const MARKS_BY_QUEUE: &str = "marked packets";

/// The counters under the switch's name in the prompts, or else under `default_node`.
/// They are empty if the text is not a switch's output.
pub(super) fn parse(text: &str, default_node: &str) -> Counters {
    let mut parser =
        Parser { node: default_node.into(), interface: "port".into(), ..Parser::default() };
    json_replies(text).for_each(|reply| parser.read_eos_json(&reply));
    output_lines(text).for_each(|(_, line)| parser.read_line(line));
    parser.counters
}

#[derive(Default)]
struct Parser {
    counters: Counters,
    node: String,
    /// The column labels of the table that is being read, in lower case.
    labels: Vec<String>,
    /// The last title, in lower case.
    title: String,
    /// The port that the last heading or command named.
    interface: String,
    /// NVUE's group of counters, such as `rx-pfc-stats`.
    group: String,
}

fn count(word: &str) -> Option<u64> {
    word.replace(',', "").parse().ok()
}

/// One of NVUE's counts or sizes, with any unit after it.
fn scaled_count(value: &str, unit: Option<&str>) -> Option<u64> {
    let factor = ["Bytes", "KB", "MB", "GB"]
        .iter()
        .position(|each| unit == Some(each))
        .map_or(1.0, |power| 1024f64.powi(power as i32));
    count(value)
        .filter(|_| factor == 1.0)
        .or(value.parse::<f64>().ok().map(|amount| (amount * factor) as u64))
}

impl Parser {
    fn add(&mut self, port: &str, name: String, value: Option<u64>) {
        if value.is_some() {
            self.counters.entry(format!("{} {port}", self.node)).or_default().insert(name, value);
        }
    }

    fn start_interface(&mut self, name: &str) {
        self.interface = name.into();
        self.labels.clear();
    }

    fn read_eos_json(&mut self, reply: &Value) {
        for (port, counts) in reply["intfQueueCounters"].as_object().into_iter().flatten() {
            for (queue, marks) in counts["queueCounters"].as_object().into_iter().flatten() {
                let marks = marks.as_u64().or_else(|| marks.as_str()?.parse().ok());
                self.add(port, format!("queue{queue}_marks"), marks);
            }
        }
        for (port, counts) in reply["interfaceCounters"].as_object().into_iter().flatten() {
            for direction in ["rx", "tx"] {
                self.add(
                    port,
                    format!("pfc_{direction}"),
                    counts[format!("{direction}Frames")].as_u64(),
                );
            }
        }
    }

    fn read_line(&mut self, line: &str) {
        let (prompt, line) = without_prompt(line);
        let lower = line.to_lowercase();
        let words = Vec::from_iter(line.split_whitespace());
        if let Some(name) = prompt
            .and_then(|prompt| prompt.rsplit('@').next()?.split([':', '(']).next())
            .filter(|name| !["", "sonic", "switch", "cumulus"].contains(name))
        {
            self.node = name.into();
        }
        match (&Vec::from_iter(lower.split_whitespace())[..], &words[..]) {
            (["nv", "show", "interface", ..], [_, _, _, name, ..]) => self.start_interface(name),
            (["port", direction @ ("rx" | "tx"), rest @ ..], _) => {
                self.labels =
                    rest.iter().map(|priority| format!("{priority}_{direction}")).collect()
            }
            (["port" | "intf" | "queue" | "pool", rest @ ..], _)
                if !rest.is_empty() && rest.iter().all(|label| count(label).is_none()) =>
            {
                self.labels = rest.iter().map(|&label| label.into()).collect()
            }
            // EOS gives each port a table of its own, under its name.
            (["tx-queue", "marked", ..], _) => self.labels = vec![MARKS_BY_QUEUE.into()],
            (_, [name]) if let Some(name) = name.strip_suffix(':') => self.start_interface(name),
            (_, [queue, marks]) if self.labels == [MARKS_BY_QUEUE] => {
                self.add(&self.interface.clone(), format!("queue{queue}_marks"), count(marks))
            }
            ([name], _) if name.ends_with("-stats") => self.group = (*name).into(),
            (_, [name, value, rest @ ..])
                if let Some(counter) = nvue_counter(&self.group, name) =>
            {
                let value = scaled_count(value, rest.first().copied());
                self.add(&self.interface.clone(), counter.into(), value)
            }
            (_, [port, cells @ ..])
                if cells.iter().any(|cell| count(cell).is_some() || cell.contains('/'))
                    && !line.ends_with(':') =>
            {
                self.read_row(port, cells)
            }
            _ if line.ends_with(':') => {
                self.title = lower.clone();
                self.labels.clear();
            }
            _ => {}
        }
    }

    /// Reads a table's row, whose first cell is `port` and whose others are `cells`.
    fn read_row(&mut self, port: &str, cells: &[&str]) {
        let first = cells[0].to_lowercase();
        let queue = first
            .strip_prefix("uc")
            .or(first.strip_prefix("all"))
            .filter(|_| self.labels.first().is_some_and(|label| label == "txq"));
        for (label, cell) in self.labels.clone().iter().zip(cells) {
            if let Some(name) = column_counter(label, queue, &self.title) {
                self.add(port, name, count(cell));
            } else if label == "storm"
                && let Some((port, queue)) = port.split_once(':')
                && let Some((storms, _)) = cell.split_once('/')
            {
                self.add(port, format!("queue{queue}_storms"), count(storms));
            }
        }
    }
}

/// The counter in a table's column. `queue` is the row's, in a table that has a row for each.
fn column_counter(label: &str, queue: Option<&str>, title: &str) -> Option<String> {
    Some(match (label, queue) {
        ("counter/pkts", Some(queue)) => format!("queue{queue}_packets"),
        ("counter/bytes", Some(queue)) => format!("queue{queue}_bytes"),
        ("drop/pkts", Some(queue)) => format!("queue{queue}_drops"),
        ("ecnmarked/pkts" | "marked", Some(queue)) => format!("queue{queue}_marks"),
        ("rxpfc", _) => "pfc_rx".into(),
        ("txpfc", _) => "pfc_tx".into(),
        ("bytes", _) if title.contains("occupancy") => "pool_watermark".into(),
        _ if label.starts_with("pfc") => label.into(),
        _ if let Some(queue) = label.strip_prefix("uc") => format!("queue{queue}_watermark"),
        _ if label.starts_with("pg") && title.contains("drop") => {
            format!("queue{}_ingress_drops", &label[2..])
        }
        _ if label.starts_with("pg") => {
            format!(
                "{label}_{}watermark",
                if title.contains("headroom") { "headroom_" } else { "" }
            )
        }
        _ => return None,
    })
}

/// The JSON objects that begin a line, with whatever prompts are between them.
fn json_replies(mut text: &str) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        let start = if text.trim_start().starts_with('{') { 0 } else { text.find("\n{")? };
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let reply = values.next()?.ok()?;
        text = &text[start + values.byte_offset()..];
        Some(reply)
    })
}

/// The name under which one of NVUE's counters is filed. NVUE calls the lossless class `roce`,
/// whatever its number.
fn nvue_counter(group: &str, name: &str) -> Option<&'static str> {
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
