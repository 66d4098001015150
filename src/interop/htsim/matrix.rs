//! A connection matrix: flows, and the triggers that chain them.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::interop::flow_list::{FlowList, flow_list};
use crate::interop::rows::{Row, in_file, rows};
use crate::scenario::values::keywords;
use crate::scenario::{Error, Source};
use crate::units::Time;

keywords! {
    /// The unit of a matrix's `start`, on which htsim's forks disagree.
    StartUnit { Picoseconds = "ps", Microseconds = "us" }
}

#[derive(Debug, Clone, Copy)]
enum TriggerKind {
    /// The waiting flows all start after this many signals: 1 for a oneshot, more for a barrier.
    At(u64),
    /// Each signal starts the next waiting flow. This many flows wait so far.
    Multishot(u64),
}

/// The matrix's number of nodes, and a `flows` workload.
pub(super) fn read(
    source: &Source,
    unit: Option<StartUnit>,
    notes: &mut Vec<String>,
) -> Result<(u64, FlowList), Error> {
    let mut header = HashMap::new();
    let mut triggers = HashMap::new();
    let mut connections = Vec::new();
    for row in rows(source) {
        match row.words[0].to_lowercase().as_str() {
            word if word.contains("->") => connections.push(row),
            word @ ("nodes" | "connections" | "triggers" | "failures") => {
                _ = header.insert(word.to_owned(), row.get::<u64>(1, "a count")?)
            }
            "trigger" => _ = triggers.insert(row.get::<u64>(2, "a trigger's id")?, trigger(&row)?),
            "failure" => {
                return Err(row.error(
                    "failed links are not modelled",
                    "remove the line, and leave the link out of the topology",
                ));
            }
            _ if header.is_empty() => {
                notes.push(format!("ignored the text at {}:{}", source.name, row.line))
            }
            _ => {
                return Err(row.error(
                    format!("`{}` starts no line of a connection matrix", row.words[0]),
                    "write a flow like 0->1 start 0 size 2000000",
                ));
            }
        }
    }
    let nodes = *header.get("nodes").ok_or_else(|| {
        in_file(source, "there is no Nodes line", "give an htsim connection matrix")
    })?;
    for (what, present) in [("connections", connections.len()), ("triggers", triggers.len())] {
        let declared = header.get(what).copied().unwrap_or(0);
        if declared != present as u64 {
            return Err(in_file(
                source,
                format!("the header declares {declared} {what}, but {present} follow"),
                "mend the count, or restore the lines",
            ));
        }
    }
    let flows = connections.iter().map(|row| flow(row, nodes, unit, &mut triggers));
    let keys = ["from", "to", "size", "start", "signals", "waits_for", "wait_count"];
    let list = flow_list(&keys, flows, notes)?;
    let starts = unit.map_or("every start is 0".into(), |unit| format!("starts are in {unit}"));
    notes.push(format!(
        "read {} as an htsim connection matrix: sizes are bytes, and {starts}; ignored id and prio",
        source.name
    ));
    if !triggers.is_empty() {
        notes.push(
            "assumed that a trigger takes 1us to act (signal_latency); in htsim it takes none"
                .into(),
        );
    }
    Ok((nodes, list))
}

fn trigger(row: &Row) -> Result<TriggerKind, Error> {
    match row.get::<String>(3, "a trigger's kind")?.to_lowercase().as_str() {
        "oneshot" => Ok(TriggerKind::At(1)),
        "barrier" => row.get(5, "a barrier's count").map(TriggerKind::At),
        "multishot" => Ok(TriggerKind::Multishot(0)),
        other => Err(row.error(
            format!("`{other}` is not a kind of trigger"),
            "use oneshot, multishot or barrier",
        )),
    }
}

fn flow(
    row: &Row,
    nodes: u64,
    unit: Option<StartUnit>,
    triggers: &mut HashMap<u64, TriggerKind>,
) -> Result<Value, Error> {
    let ends =
        row.words[0].split("->").map(|end| end.parse::<u64>().ok().filter(|&host| host < nodes));
    let [Some(from), Some(to)] = ends.collect::<Vec<_>>()[..] else {
        return Err(row.error(
            format!("`{}` is not two of the {nodes} nodes", row.words[0]),
            "count them from 0",
        ));
    };
    let mut flow = json!({ "from": format!("host{from}"), "to": format!("host{to}") });
    for column in (2..=row.words.len()).step_by(2) {
        let id = || match row.get(column, "a trigger's id")? {
            id if triggers.contains_key(&id) => Ok(id),
            id => Err(
                row.error(format!("there is no trigger {id}"), "declare it in a `trigger id` line")
            ),
        };
        match row.words[column - 1].to_lowercase().as_str() {
            "id" | "prio" => {}
            "size" => flow["size"] = row.get::<u64>(column, "a size in bytes")?.into(),
            "start" if row.get::<f64>(column, "a start")? == 0.0 => {}
            "start" => {
                let ambiguous = || {
                    row.error("`start` is ambiguous: csg-htsim calls it picoseconds, and uet-htsim reads microseconds", "say which with --start-unit ps or --start-unit us")
                };
                flow["start"] = json!(row.quantity::<Time>(
                    column,
                    "a start",
                    &unit.ok_or_else(ambiguous)?.to_string()
                )?);
            }
            "send_done_trigger" => flow["signals"] = id()?.to_string().into(),
            "trigger" => {
                let id: u64 = id()?;
                let (TriggerKind::At(count) | TriggerKind::Multishot(count)) = *triggers
                    .entry(id)
                    .and_modify(TriggerKind::add_waiter)
                    .or_insert(TriggerKind::At(1));
                flow["waits_for"] = id.to_string().into();
                flow["wait_count"] = count.into();
            }
            "recv_done_trigger" => {
                return Err(row.error(
                    "recv_done_trigger is not modelled, and htsim's RoCE ignores it",
                    "use send_done_trigger",
                ));
            }
            other => {
                return Err(row.error(
                    format!("`{other}` is not a key of a flow"),
                    "use id, start, size, trigger or send_done_trigger",
                ));
            }
        }
    }
    if flow["size"].as_u64().unwrap_or(0) == 0 {
        return Err(row.error("a flow without a size never ends", "give it a size"));
    }
    Ok(flow)
}

impl TriggerKind {
    fn add_waiter(&mut self) {
        if let Self::Multishot(waiters) = self {
            *waiters += 1;
        }
    }
}
