//! The list of settings that a replay measures, from `--settings` or `--vary`.

use serde_json::Value;

use super::plan::MAX_REPEATS;
use crate::experiment::axis::Axis;
use crate::results::measured::ChangedKeys;
use crate::scenario::{Error, Source};

/// Reads a list of objects, or a calibration. A calibration gives its starting point, and then its
/// shortlist.
pub(crate) fn read(source: &Source) -> Result<Vec<ChangedKeys>, Error> {
    let value = source.value()?;
    let refuse = |key: &str, cause: &str| {
        source.locate(Error::new("", cause, "give a calibration.json, or a list such as [{ \"switch.queues.3.ecn.kmin\": \"100KB\" }]"), key)
    };
    let start = Value::Object(serde_json::Map::new());
    let items = match (value.as_array(), value["shortlist"].as_array()) {
        (Some(items), _) => Vec::from_iter(items),
        (_, Some(_)) if value["format"] != crate::experiment::FORMAT => {
            return Err(refuse("format", "this rocelab cannot read that format"));
        }
        (_, Some(shortlist)) => {
            [&start].into_iter().chain(shortlist.iter().map(|each| &each["settings"])).collect()
        }
        _ => Vec::new(),
    };
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let settings = |(index, item): (usize, &Value)| {
        let keys = item
            .as_object()
            .ok_or_else(|| refuse(&index.to_string(), "this is not a set of keys and values"))?;
        Ok(keys.iter().map(|(key, value)| (key.clone(), text(value))).collect())
    };
    let list = items.into_iter().enumerate().map(settings).collect::<Result<Vec<_>, _>>()?;
    Some(list)
        .filter(|list| !list.is_empty())
        .ok_or_else(|| refuse("", "the file lists no settings"))
}

/// Every combination, with the last axis running fastest. The list is cut off just past
/// [`MAX_REPEATS`], which is enough for it to be refused.
pub(crate) fn grid(axes: &[Axis]) -> Vec<ChangedKeys> {
    axes.iter().fold(vec![ChangedKeys::new()], |list, axis| {
        let with = |settings: &ChangedKeys, value: &String| {
            settings.clone().into_iter().chain([(axis.key.clone(), value.clone())]).collect()
        };
        list.iter()
            .flat_map(|settings| axis.values.iter().map(move |value| with(settings, value)))
            .take(MAX_REPEATS + 1)
            .collect()
    })
}
