//! The values that a fit may change, and the settings that it only suspects.

use serde_json::Value;

use crate::analysis::doubts::{Doubt, doubts};
use crate::experiment::axis::{SettingUnit, same_value, spaced};
use crate::fabric::Fabric;
use crate::fabric::headroom::{QUANTUM_BYTES, response_quanta};
use crate::scenario::{json, path, profile, suggest};
use crate::units::number::significant;
use crate::{Error, Scenario};

/// The values that are fitted whether or not they are doubts, with their bounds. Of two that
/// explain the same error, the earlier is changed.
pub(super) const ALWAYS_FITTED: [(&str, SettingUnit, [f64; 2]); 8] = [
    ("nic.qp_message_rate", SettingUnit::Count, [1e5, 3e8]),
    ("nic.message_rate", SettingUnit::Count, [1e5, 3e8]),
    ("nic.latency", SettingUnit::Time, [0.1, 50.0]),
    ("switch.latency", SettingUnit::Time, [0.1, 20.0]),
    ("nic.dcqcn.min_time_between_cnps", SettingUnit::Count, [1.0, 500.0]),
    ("nic.dcqcn.cnp_delay", SettingUnit::Time, [0.1, 200.0]),
    ("nic.pause.response", SettingUnit::Time, [0.1, 50.0]),
    ("switch.pause.response", SettingUnit::Time, [0.1, 50.0]),
];

/// The settings that an operator chooses, and can read from a device. A lab that has others than
/// its scenario looks like a lab with other hardware.
const CONFIGURED: [&str; 9] = [
    "switch.queues.3.ecn.kmin",
    "switch.queues.3.ecn.kmax",
    "switch.queues.3.ecn.pmax",
    "switch.queues.3.pfc.alpha",
    "switch.queues.3.pfc.xon",
    "nic.dcqcn.min_time_between_cnps",
    "nic.dcqcn.rate_reduce_monitor_period",
    "nic.dcqcn.rpg_time_reset",
    "nic.dcqcn.rpg_ai_rate",
];

/// The endings of keys whose values are numbers with nothing between them.
const NUMBERED_CHOICES: [&str; 2] = ["rpg_byte_reset_unit", "slices"];
/// How many times smaller or larger than any of its listed values a number may be.
const REACH: f64 = 8.0;
/// Half a cell would store small frames as a whole one does, so cells keep near those of real chips.
const CELL_BOUNDS: [f64; 2] = [96.0, 512.0];
/// The number of values at which a number is scanned.
pub(super) const SCAN_POINTS: usize = 8;

/// A value for each parameter: a number, or the index of a choice. `None` is the scenario's own.
pub(super) type Point = Vec<Option<f64>>;

pub(crate) fn is_configured(key: &str) -> bool {
    CONFIGURED.contains(&key)
}

#[derive(Debug)]
pub(super) struct Parameter {
    pub key: String,
    /// The scenario's own value, and then any alternatives.
    pub listed: Vec<String>,
    /// `None` for a choice among the listed values.
    pub scale: Option<Scale>,
    pub doubt: Option<Doubt>,
    /// Whether the scenario states the value, so that a fit may only say that it looks wrong.
    pub is_suspect: bool,
}

#[derive(Debug)]
pub(super) struct Scale {
    unit: SettingUnit,
    pub bounds: [f64; 2],
    /// The scenario's own value, if that is a number above 0.
    pub own: Option<f64>,
}

impl Parameter {
    fn new(key: &str, listed: Vec<String>) -> Self {
        let numbers = Vec::from_iter(listed.iter().filter_map(|text| SettingUnit::read(text)));
        let own = SettingUnit::read(&listed[0]).map(|(own, _)| own).filter(|own| *own > 0.0);
        let of_listed = || {
            let mut units = numbers.iter().map(|(_, unit)| unit.clone());
            let unit = units.try_fold(numbers.first()?.1.clone(), SettingUnit::shared)?;
            let positive = || numbers.iter().map(|each| each.0).filter(|number| *number > 0.0);
            let [low, high] = [positive().reduce(f64::min)?, positive().reduce(f64::max)?];
            let bounds = match unit {
                _ if key.ends_with(".cell") => [CELL_BOUNDS[0].min(low), CELL_BOUNDS[1].max(high)],
                SettingUnit::Percent => [low / REACH, (high * REACH).min(1.0)],
                SettingUnit::Count => [(low / REACH).ceil(), high * REACH],
                _ => [low / REACH, high * REACH],
            };
            let is_choice = NUMBERED_CHOICES.iter().any(|end| key.ends_with(end));
            (!is_choice).then_some(Scale { unit, bounds, own })
        };
        let scale = match ALWAYS_FITTED.iter().find(|(known, ..)| *known == key) {
            Some((_, unit, [low, high])) => {
                let bounds = [own.unwrap_or(*low).min(*low), own.unwrap_or(*high).max(*high)];
                Some(Scale { unit: unit.clone(), bounds, own })
            }
            None => of_listed(),
        };
        Self { key: key.into(), listed, scale, doubt: None, is_suspect: true }
    }

    /// The value as `--set` takes it.
    pub fn text(&self, value: Option<f64>) -> String {
        match (value, &self.scale) {
            (None, _) => self.listed[0].clone(),
            (Some(index), None) => self.listed[index as usize].clone(),
            (Some(number), Some(scale)) => {
                let text = scale.unit.write(number);
                self.listed.iter().find(|listed| same_value(listed, &text)).cloned().unwrap_or(text)
            }
        }
    }

    /// The listed values, in order, that are choices or are numbers above 0.
    pub fn listed_values(&self) -> Vec<Option<f64>> {
        let others = self.listed.iter().enumerate().skip(1).filter_map(|(index, text)| {
            let number = || Some(SettingUnit::read(text)?.0).filter(|number| *number > 0.0);
            if self.scale.is_some() { number() } else { Some(index as f64) }
        });
        [None].into_iter().chain(others.map(Some)).collect()
    }

    /// The listed values, and for a number some more that span its bounds.
    pub fn scanned_values(&self) -> Vec<Option<f64>> {
        let spread = self.scale.iter().flat_map(|scale| {
            let numbers = spaced(scale.bounds[0], scale.bounds[1], SCAN_POINTS, true);
            numbers.into_iter().map(|number| Some(scale.held(number)))
        });
        self.listed_values().into_iter().chain(spread).collect()
    }

    /// The values that show whether a run depends on the parameter at all.
    pub fn extremes(&self) -> Vec<Option<f64>> {
        match &self.scale {
            Some(scale) => scale.bounds.map(|end| Some(scale.held(end))).into(),
            None => self.listed_values(),
        }
    }

    /// The number that `value` stands for, unless it is a choice or a word such as `none`.
    pub fn number(&self, value: Option<f64>) -> Option<f64> {
        value.or(self.scale.as_ref()?.own).filter(|_| self.scale.is_some())
    }

    /// `value` times `exp(step)`, within the bounds.
    pub fn scaled(&self, value: Option<f64>, step: f64) -> Option<f64> {
        Some(self.scale.as_ref()?.held(self.number(value)? * step.exp()))
    }

    /// Whether only a switch with ECN and PFC, or a NIC with DCQCN, has this value.
    pub fn is_of_congestion(&self) -> bool {
        !["latency", "message_rate"].iter().any(|end| self.key.ends_with(end))
    }
}

impl Scale {
    /// The nearest value within the bounds that is written with three digits.
    fn held(&self, number: f64) -> f64 {
        let number = significant(number.clamp(self.bounds[0], self.bounds[1]), 3);
        if self.unit == SettingUnit::Count { number.round() } else { number }
    }
}

/// The parameters of a fit to `scenarios`, with their own values from the first. If `only` names
/// any, all others are taken to be right.
pub(super) fn parameters(
    scenarios: &[&Scenario],
    only: &[String],
) -> Result<Vec<Parameter>, Error> {
    let document = json(&scenarios[0].document);
    let open = Vec::from_iter(scenarios.iter().flat_map(|scenario| doubts(scenario)));
    let mut alternatives = indexmap::IndexMap::<String, Vec<String>>::new();
    alternatives.extend(ALWAYS_FITTED.iter().map(|(key, ..)| (key.to_string(), Vec::new())));
    // A profile cannot hold the keys of overrides.
    for doubt in open.iter().filter(|doubt| !doubt.key.starts_with("overrides")) {
        alternatives.entry(doubt.key.clone()).or_default().extend(doubt.values.clone());
    }
    let fitted = alternatives.len();
    for section in ["nic", "switch"] {
        for (key, entry) in profile::entries(section, "default") {
            let values = [&entry.value].into_iter().chain(&entry.alternatives).map(spelt);
            alternatives.entry(format!("{section}.{key}")).or_insert_with(|| values.collect());
        }
    }
    CONFIGURED.iter().for_each(|key| _ = alternatives.entry(key.to_string()).or_default());
    let mut all = Vec::new();
    for (index, (key, values)) in alternatives.into_iter().enumerate() {
        let mut listed = vec![path::get(&document, &key).map_or(String::new(), spelt)];
        for value in values {
            if !listed.iter().any(|known| same_value(known, &value)) {
                listed.push(value);
            }
        }
        let mut parameter = Parameter::new(&key, listed);
        parameter.is_suspect = index >= fitted && only.is_empty();
        parameter.doubt = open.iter().find(|doubt| doubt.key == key).cloned();
        if let Some(scale) = parameter.scale.as_mut().filter(|_| key.ends_with(".response")) {
            scale.own = scale.own.or_else(|| automatic_response_us(scenarios[0]));
        }
        all.push(parameter);
    }
    let known = Vec::from_iter(all.iter().map(|parameter| parameter.key.as_str()));
    if let Some(key) = only.iter().find(|key| !known.contains(&key.to_lowercase().as_str())) {
        let cause = format!("`{key}` cannot be fitted");
        return Err(Error::new("--only", cause, suggest(key, &known)));
    }
    all.retain(|each| only.is_empty() || only.iter().any(|key| key.to_lowercase() == each.key));
    Ok(all)
}

fn spelt(value: &Value) -> String {
    if value.is_null() { "none".into() } else { value.to_string().replace('"', "") }
}

/// What `pause.response: auto` is on the first host's link.
fn automatic_response_us(scenario: &Scenario) -> Option<f64> {
    let rate = Fabric::resolve(&scenario.document).ok()?.cables(0).first()?.rate;
    Some(rate.time_of(response_quanta(rate) * QUANTUM_BYTES).as_us())
}
