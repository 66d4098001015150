//! gnmic's `json` and `event` formats.

use serde_json::{Map, Value};

use super::collector::Collector;
use super::labels::SeriesName;
use super::time::{Micros, since_1970};
use crate::Error;

/// The keys of messages that have no samples.
const NO_SAMPLES: [&str; 2] = ["sync-response", "deletes"];
/// The leaves that name an entry of a list.
const LIST_KEYS: [&str; 4] = ["name", "index", "interface-id", "priority"];

pub(super) fn add_message(
    message: &Map<String, Value>,
    collector: &mut Collector,
) -> Result<(), Error> {
    let text = |key: &str| message.get(key).and_then(Value::as_str).unwrap_or_default();
    let time = || match message.get("timestamp") {
        Some(Value::String(text)) => collector.options.clock.parse(text),
        Some(Value::Number(time)) => since_1970(time.as_f64().unwrap_or(-1.0), 1e-3),
        _ => Err(Error::new("", "a message has no `timestamp`", "save gnmic's own output")),
    };
    let mut series = SeriesName::default();
    if let Some(Value::Object(values)) = message.get("values") {
        let time = time()?;
        let tags = message.get("tags").and_then(Value::as_object).into_iter().flatten();
        series.labels.extend(tags.filter_map(|(key, to)| Some((key.clone(), to.as_str()?.into()))));
        return values.iter().try_for_each(|(path, value)| {
            path.clone_into(&mut series.name);
            add_leaves(&mut series, value, time, collector)
        });
    }
    if let Some(Value::Array(updates)) = message.get("updates") {
        let time = time()?;
        series.labels.push(("source".into(), text("source").into()));
        add_path(&mut series, text("prefix"));
        return updates.iter().try_for_each(|update| {
            let mut own = series.clone();
            add_path(
                &mut own,
                update["Path"].as_str().or(update["path"].as_str()).unwrap_or_default(),
            );
            let mut values = update["values"].as_object().into_iter().flat_map(Map::values);
            values.try_for_each(|value| add_leaves(&mut own, value, time, collector))
        });
    }
    if message.contains_key("timestamp") || NO_SAMPLES.iter().any(|key| message.contains_key(*key))
    {
        return Ok(());
    }
    let keys = Vec::from_iter(message.keys().take(5).map(String::as_str)).join(", ");
    let cause = format!("an object with the keys {keys} is no message of gnmic or Prometheus");
    Err(Error::new("", cause, "give telemetry, or give dumps of counters to `import counters`"))
}

/// Appends a path's elements to the name, and its keys to the labels as `ELEMENT_KEY`.
fn add_path(series: &mut SeriesName, path: &str) {
    let mut is_in_key = false;
    let elements = path.split(|c| {
        is_in_key = c == '[' || is_in_key && c != ']';
        c == '/' && !is_in_key
    });
    for element in elements.filter(|element| !element.is_empty()) {
        let mut parts = element.split('[');
        let name = parts.next().unwrap_or_default();
        series.name.extend(["/", name]);
        for (key, value) in parts.filter_map(|key| key.trim_end_matches(']').split_once('=')) {
            series.labels.push((label(name, key), value.into()));
        }
    }
}

fn label(element: &str, key: &str) -> String {
    format!("{}_{key}", element.rsplit(['/', ':']).next().unwrap_or_default())
}

/// Adds a value, or every number in a subtree. Counters may be strings.
fn add_leaves(
    series: &mut SeriesName,
    value: &Value,
    time: Micros,
    collector: &mut Collector,
) -> Result<(), Error> {
    let number = match value {
        Value::Object(children) => {
            return children.iter().try_for_each(|(key, child)| {
                let length = series.name.len();
                series.name.extend(["/", key]);
                let outcome = add_leaves(series, child, time, collector);
                series.name.truncate(length);
                outcome
            });
        }
        Value::Array(entries) => {
            return entries.iter().try_for_each(|entry| {
                let mut own = series.clone();
                for (key, value) in LIST_KEYS.iter().filter_map(|key| Some((key, entry.get(key)?)))
                {
                    let text = value.as_str().map_or(value.to_string(), String::from);
                    own.labels.push((label(&series.name, key), text));
                }
                add_leaves(&mut own, entry, time, collector)
            });
        }
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    let Some(number) = number else { return Ok(()) };
    collector.handle(series)?.map_or(Ok(()), |handle| collector.add(handle, Some(time), number))
}
