//! What the devices make of a calibration's knobs.
//!
//! Most values are rounded alone. But PFC's alpha moves other settings: on EOS, Junos and NVUE it
//! is one for all lossless queues, and on Junos it sizes the fill levels of Kmin and Kmax.

use indexmap::IndexMap;

use super::knob::{GridPoint, Knob, setting_text, sorted};
use crate::analysis::list_first_few;
use crate::experiment::axis::same_value;
use crate::experiment::holdable::{
    device, is_beyond, is_near, nearest, split_key, without_repeats,
};
use crate::fabric::Fabric;
use crate::interop::devices::export::Probe;
use crate::scenario::path;
use crate::{Error, Scenario};

/// Where the knobs' values come from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The default ladders, which lose the knobs and values that a device has nothing near to.
    Default,
    /// `--vary`, of which each value goes to the nearest, with a note.
    Asked,
}

#[derive(Debug, Default)]
pub(super) struct Limits {
    rescaled: Vec<Rescaled>,
    /// Settings that are not searched and that move with an alpha. Each has the index of that knob,
    /// and a value for each of its values.
    followers: Vec<(usize, Knob)>,
    /// The prefixes of the switches whose Kmax must be above their Kmin.
    ramps: Vec<String>,
    pub notes: Vec<String>,
}

/// A knob whose values depend on an alpha.
#[derive(Debug)]
struct Rescaled {
    knob: usize,
    alpha: usize,
    /// By the alpha's index and then the knob's. It is `None` where the device has no such value.
    values: Vec<Vec<Option<String>>>,
}

impl Limits {
    /// Edits `knobs`, each for the devices of the first scenario that has it.
    pub fn apply(
        knobs: &mut Vec<Knob>,
        scenarios: &[Scenario],
        origin: Origin,
    ) -> Result<Self, Error> {
        let devices = devices_by_prefix(knobs, scenarios)?;
        let mut limits = Self::default();
        let device_of = |knob: &Knob| {
            let (prefix, key) = split_key(knob.label())?;
            Some((devices.get(prefix)?, path::dotted(key).to_lowercase()))
        };
        let mut beyond = Vec::new();
        for knob in knobs.iter() {
            let Some((device, key)) = device_of(knob) else { continue };
            let values = Vec::from_iter(knob.values.iter().chain(&knob.current).map(|v| &**v));
            if is_beyond(device, &key, &values) {
                let outcome = match origin {
                    Origin::Default => "it stays as it is",
                    Origin::Asked => "no export will have what is found for it",
                };
                let [device, label] = [&device.name(), knob.label()];
                limits.notes.push(format!("{device} cannot set {label} alone, so {outcome}"));
                beyond.push(label.to_owned());
            }
        }
        let is_beyond = |knob: &Knob| beyond.iter().any(|label| label == knob.label());
        knobs.retain(|knob| origin == Origin::Asked || !is_beyond(knob));
        let mut rounded_alone = Vec::from_iter((0..knobs.len()).filter(|&k| !is_beyond(&knobs[k])));
        // An alpha comes first, since other knobs may have a value for each of its values.
        rounded_alone.sort_by_key(|&knob| !knobs[knob].label().ends_with("pfc.alpha"));
        for index in rounded_alone {
            let Some((device, key)) = device_of(&knobs[index]) else { continue };
            if limits.rescaled.iter().all(|each| each.knob != index) {
                limits.round(&mut knobs[index], device, &key, origin);
            }
            if key.ends_with("pfc.alpha") {
                limits.follow_alpha(knobs, index, device, origin);
            }
        }
        let ramps = devices.iter().filter(|(_, device)| device.needs_ramp());
        limits.ramps = ramps.map(|(prefix, _)| prefix.clone()).collect();
        Ok(limits)
    }

    fn round(&mut self, knob: &mut Knob, device: &Probe, key: &str, origin: Origin) {
        let held = Vec::from_iter(knob.values.iter().map(|value| nearest(device, &[], key, value)));
        if origin == Origin::Asked {
            self.note_rounding(knob, &held, device);
        }
        knob.values = sorted(without_repeats(&knob.values, held).into_iter().flatten().collect());
    }

    fn note_rounding(&mut self, knob: &Knob, held: &[String], device: &Probe) {
        let moved = knob.values.iter().zip(held).filter(|(value, held)| !same_value(value, held));
        let moved = Vec::from_iter(moved.map(|(value, held)| format!("{value} becomes {held}")));
        if !moved.is_empty() {
            let [device, moved] = [device.name(), list_first_few(moved.into_iter())];
            self.notes
                .push(format!("{device} cannot hold each value of {}: {moved}", knob.label()));
        }
    }

    /// Finds the settings of `device` that move with the knob `alpha`.
    fn follow_alpha(&mut self, knobs: &mut [Knob], alpha: usize, device: &Probe, origin: Origin) {
        let leader = knobs[alpha].clone();
        let Some((prefix, alpha_key)) = split_key(leader.label()) else { return };
        let mut contexts = Vec::from_iter(
            leader.values.iter().map(|value| vec![(alpha_key.into(), value.clone())]),
        );
        for (key, current) in lossless_settings(device).filter(|(key, _)| key != alpha_key) {
            let held_in = |context: &[(String, String)], value: &str| {
                let context = Vec::from_iter(context.iter().map(|(k, v)| (&**k, &**v)));
                nearest(device, &context, &key, value)
            };
            let label = format!("{prefix}.{key}");
            let own = knobs.iter().position(|knob| knob.label() == label);
            let marks = key.rsplit_once(".k").map(|(ecn, _)| format!("{ecn}.enabled"));
            let is_off =
                marks.is_some_and(|on| path::get(device.settings(), &on) != Some(&true.into()));
            if is_off && own.is_none() {
                continue;
            }
            // A value above the range shows the size of the range.
            let top = if key.ends_with("alpha") { &current } else { "10GB" };
            let present = nearest(device, &[], &key, top);
            let ends = [contexts.first(), contexts.last()].into_iter().flatten();
            if ends.into_iter().all(|context| same_value(&held_in(context, top), &present)) {
                continue;
            }
            let Some(own) = own else {
                let values = Vec::from_iter(contexts.iter().map(|each| held_in(each, &current)));
                // A Kmax is rounded with its Kmin, which it must stay above.
                for (context, value) in contexts.iter_mut().zip(&values) {
                    context.extend(key.ends_with("kmin").then(|| (key.clone(), value.clone())));
                }
                let stem = |full: &String| Some(format!("{}{key}", full.strip_suffix(alpha_key)?));
                let keys = leader.keys.iter().map(|full| stem(full.as_ref()?)).collect();
                self.followers.push((alpha, Knob { keys, values, current: Some(current) }));
                continue;
            };
            let knob = &knobs[own];
            let row = |context: &Vec<_>| {
                let held = knob.values.iter().map(|value| held_in(context, value)).collect();
                let mut row = without_repeats(&knob.values, held);
                for (held, value) in row.iter_mut().zip(&knob.values) {
                    held.take_if(|held| origin == Origin::Default && !is_near(value, held));
                }
                row
            };
            let values = contexts.iter().map(row).collect();
            if origin == Origin::Asked {
                let device = device.name();
                self.notes.push(format!("on {device}, {label} is a share of a limit that depends on alpha, so each point has the nearest value at its own alpha"));
            }
            self.rescale(&mut knobs[own], Rescaled { knob: own, alpha, values });
        }
    }

    /// Adds `rescaled`, less the values of its `knob` that the device has at no alpha.
    fn rescale(&mut self, knob: &mut Knob, mut rescaled: Rescaled) {
        for index in (0..knob.values.len()).rev() {
            if knob.values.len() > 1 && rescaled.values.iter().all(|row| row[index].is_none()) {
                knob.values.remove(index);
                rescaled.values.iter_mut().for_each(|row| _ = row.remove(index));
            }
        }
        self.rescaled.push(rescaled);
    }

    pub fn allows(&self, point: &GridPoint) -> bool {
        self.rescaled.iter().all(|each| each.values[point[each.alpha]][point[each.knob]].is_some())
    }

    pub fn needs_ramp(&self, knob: &Knob) -> bool {
        split_key(knob.label()).is_some_and(|(prefix, _)| self.ramps.iter().any(|p| p == prefix))
    }

    /// The value of `knob` at `point`, if that depends on an alpha.
    pub fn value(&self, point: &GridPoint, knob: usize) -> Option<&str> {
        let rescaled = self.rescaled.iter().find(|each| each.knob == knob)?;
        rescaled.values[point[rescaled.alpha]][point[knob]].as_deref()
    }

    /// Adds to `settings` the others that `point` moves. Each goes after the last that has its
    /// prefix, so that the two share an override.
    pub fn add_followers<'a>(&'a self, point: &GridPoint, settings: &mut Vec<(&'a Knob, &'a str)>) {
        let prefix = |knob: &'a Knob| split_key(knob.label()).map(|(prefix, _)| prefix);
        for (alpha, knob) in &self.followers {
            let value = &knob.values[point[*alpha]];
            if knob.current.as_ref().is_none_or(|current| !same_value(current, value)) {
                let last = settings.iter().rposition(|(other, _)| prefix(other) == prefix(knob));
                settings.insert(last.map_or(settings.len(), |last| last + 1), (knob, value));
            }
        }
    }
}

/// The devices whose limits are known, by the prefix of their knobs' keys.
fn devices_by_prefix(
    knobs: &[Knob],
    scenarios: &[Scenario],
) -> Result<IndexMap<String, Probe>, Error> {
    let mut prefixes = IndexMap::new();
    for knob in knobs {
        let scenario = knob.keys.iter().position(Option::is_some).unwrap_or(0);
        prefixes.extend(split_key(knob.label()).map(|(prefix, _)| (prefix, scenario)));
    }
    let mut devices = IndexMap::new();
    for (index, scenario) in scenarios.iter().enumerate() {
        let mut own = prefixes.iter().filter(|(_, first)| **first == index).peekable();
        if own.peek().is_some() {
            let fabric = Fabric::resolve(&scenario.document)?;
            for (&prefix, _) in own {
                devices.extend(device(scenario, &fabric, prefix)?.map(|d| (prefix.into(), d)));
            }
        }
    }
    Ok(devices)
}

/// The keys and values of the lossless queues that an alpha may move, with Kmin before Kmax.
fn lossless_settings(device: &Probe) -> impl Iterator<Item = (String, String)> {
    let queues = &device.settings()["queues"];
    let lossless = (0..8).map(|priority| (priority, &queues[priority.to_string()]));
    lossless.filter(|(_, queue)| queue["pfc"]["enabled"] == true).flat_map(|(priority, queue)| {
        let keys = ["pfc.alpha", "ecn.kmin", "ecn.kmax"].into_iter();
        keys.filter_map(move |key| {
            Some((format!("queues.{priority}.{key}"), setting_text(path::get(queue, key)?)?))
        })
    })
}
