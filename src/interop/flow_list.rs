//! The `flows` workload of an import. A long list goes in a CSV file beside the scenario.

use serde_json::{Value, json};

use crate::scenario::Error;

/// Not `flows.csv`, which a run writes.
const FILE: &str = "flow-list.csv";
const MAX_INLINE: usize = 10_000;

/// The workload, and the name and text of its file if it has one.
pub(super) type FlowList = (Value, Option<(&'static str, String)>);

/// `keys` are all that any of the flows may have.
pub(super) fn flow_list(
    keys: &[&str],
    flows: impl ExactSizeIterator<Item = Result<Value, Error>>,
    notes: &mut Vec<String>,
) -> Result<FlowList, Error> {
    let workload = |flows: Value| json!({ "name": "flows", "kind": "flows", "flows": flows });
    if flows.len() <= MAX_INLINE {
        return Ok((workload(flows.collect::<Result<_, _>>()?), None));
    }
    notes.push(format!("put the {} flows in {FILE}, which the scenario names", flows.len()));
    // The cells are numbers and made-up names, which need no quotes.
    let mut text = keys.join(",") + "\n";
    for flow in flows {
        let flow = flow?;
        let cells = keys.iter().map(|&key| match &flow[key] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        });
        text += &Vec::from_iter(cells).join(",");
        text.push('\n');
    }
    Ok((workload(FILE.into()), Some((FILE, text))))
}
