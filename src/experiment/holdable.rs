//! The values that a device can hold for a knob.

use indexmap::IndexSet;

use crate::experiment::axis::{SettingUnit, same_value};
use crate::fabric::Fabric;
use crate::interop::devices::dialects_by_node;
use crate::interop::devices::export::Probe;
use crate::scenario::{decode, path};
use crate::topology::NodeId;
use crate::{Error, Scenario};

/// How far a device's value may be from a default ladder's, and still stand for it.
const MAX_RATIO: f64 = 1.5;

/// A knob's key, as the prefix that names its devices and its key within their settings.
pub(super) fn split_key(label: &str) -> Option<(&str, &str)> {
    let scope = label.rfind(':').map_or(0, |colon| colon + 1);
    let is_section = |&(start, _): &(usize, &str)| start == scope || label.starts_with("overrides");
    let sections = ["switch.", "nic."].iter().flat_map(|section| label.match_indices(section));
    let (start, section) = sections.filter(is_section).min()?;
    Some((&label[..start + section.len() - 1], &label[start + section.len()..]))
}

/// The first device that `prefix` names, if it is known what that device can hold.
pub(super) fn device(
    scenario: &Scenario,
    fabric: &Fabric,
    prefix: &str,
) -> Result<Option<Probe>, Error> {
    let document = &scenario.document;
    let topology = &fabric.topology;
    let is_nic = prefix.ends_with("nic");
    let of_override = || {
        let index = path::segments(prefix).nth(1)?.parse::<usize>().ok()?;
        Some(document.overrides.get(index)?.on.clone())
    };
    let scope = prefix.rsplit_once(':').and_then(|(nodes, _)| decode(&nodes.into()).ok());
    let nodes: Vec<NodeId> = match scope.or_else(of_override) {
        Some(selector) => topology.select(&selector).unwrap_or_default(),
        None => topology.nodes().collect(),
    };
    let Some(node) = nodes.into_iter().find(|&node| topology.is_host(node) == is_nic) else {
        return Ok(None);
    };
    if is_nic {
        let profile = fabric.settings_of(node)["profile"].take();
        let is_connectx = profile.as_str().is_some_and(|name| name.starts_with("connectx"));
        let is_real = is_connectx || !document.dialects.is_empty();
        return Ok(is_real.then(|| Probe::of_nic(fabric, node)));
    }
    let dialects = dialects_by_node(&document.dialects, topology);
    let dialect = dialects.map_err(|error| scenario.locate(error))?.get(&node).copied();
    let probe = Probe::of_switch(fabric, node, dialect);
    probe.iter().try_for_each(Probe::check).map_err(|error| scenario.locate(error))?;
    Ok(probe)
}

fn number(text: &str) -> Option<f64> {
    SettingUnit::read(text).map(|(number, _)| number)
}

/// Whether the device has the same value for `key` whichever it is given.
pub(super) fn is_beyond(device: &Probe, key: &str, values: &[&str]) -> bool {
    // All of the values may be over the device's greatest, so a far smaller one is tried too.
    let smaller = values.iter().filter_map(|value| SettingUnit::read(value)).take(1);
    let smaller = Vec::from_iter(smaller.map(|(number, unit)| unit.write(number / 256.0)));
    let tried = IndexSet::<&str>::from_iter(smaller.iter().map(|s| &**s).chain(values.to_vec()));
    let mut held = tried.iter().filter_map(|value| device.held(&[], key, value));
    let Some((first, second)) = held.next().zip(held.next()) else { return false };
    [second].into_iter().chain(held).all(|other| same_value(&first, &other))
}

/// The nearest value to `value` that the device holds for `key`. A word stays as it is.
pub(super) fn nearest(device: &Probe, context: &[(&str, &str)], key: &str, value: &str) -> String {
    let held = number(value).and_then(|_| device.held(context, key, value));
    held.filter(|held| number(held).is_some()).unwrap_or(value.into())
}

/// Whether `held` is near enough to stand for `value` in a default ladder.
pub(super) fn is_near(value: &str, held: &str) -> bool {
    number(value).zip(number(held)).is_none_or(|(a, b)| a.max(b) <= MAX_RATIO * a.min(b))
}

/// Whether the device holds a number that is near `value` for `key`. A word is taken to be held.
pub(super) fn holds(device: &Probe, key: &str, value: &str) -> bool {
    let is_close = |held: String| number(&held).is_some() && is_near(value, &held);
    number(value).is_none() || device.held(&[], key, value).is_some_and(is_close)
}

/// Replaces each value that an earlier or a nearer one already stands for with `None`.
pub(super) fn without_repeats(values: &[String], held: Vec<String>) -> Vec<Option<String>> {
    let distance = |index: usize| {
        number(&values[index]).zip(number(&held[index])).map_or(0.0, |(a, b)| (a - b).abs())
    };
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
    let mut kept = vec![None; values.len()];
    let mut taken = IndexSet::new();
    for index in order {
        let text = &held[index];
        if taken.insert(number(text).map_or(text.clone(), |number| number.to_string())) {
            kept[index] = Some(text.clone());
        }
    }
    kept
}
