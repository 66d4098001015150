//! The settings that a calibration may change, each with a ladder of values.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::prefixes::{nic_prefixes, tier_prefix, tiers};
use crate::experiment::axis::{Axis, SettingUnit, same_value};
use crate::fabric::Fabric;
use crate::scenario::path;
use crate::topology::NodeId;
use crate::traffic::Program;
use crate::{Error, Scenario};

/// An index into each knob's values.
pub(super) type GridPoint = Vec<usize>;

/// One setting, and the values that it may take.
#[derive(Debug, Clone)]
pub(super) struct Knob {
    /// The setting's key in each scenario, or `None` in one that lacks the tier.
    pub keys: Vec<Option<String>>,
    pub values: Vec<String>,
    /// The first scenario's value, if that is known.
    pub current: Option<String>,
}

impl Knob {
    fn current_index(&self) -> Option<usize> {
        self.values.iter().position(|value| {
            self.current.as_deref().is_some_and(|current| same_value(value, current))
        })
    }

    /// The key in the first scenario that has the setting.
    pub fn label(&self) -> &str {
        self.keys.iter().flatten().next().expect("some scenario has the setting")
    }
}

#[derive(Debug, Default)]
pub(super) struct SearchSpace {
    pub knobs: Vec<Knob>,
    /// Settings that every point makes beside its knobs. Each has one value.
    pub fixed: Vec<Knob>,
    /// By a knob's label, the switches that have each value, where those of its tier differ.
    pub uneven: IndexMap<String, IndexMap<String, Vec<String>>>,
    /// Pairs of knobs, Kmin and Kmax, of which the first must not be above the second.
    ordered: Vec<[usize; 2]>,
}

// The default ladders.
const KMIN: &str = "10KB 20KB 40KB 80KB 160KB 320KB 640KB 1.28MB 2.56MB";
const KMAX: &str = "40KB 80KB 160KB 320KB 640KB 1.28MB 2.56MB 5.12MB 10.24MB";
const PMAX: &str = "1% 2% 5% 10% 20% 50% 100%";
const ALPHA: &str = "0.015625 0.03125 0.0625 0.125 0.25 0.5 1 2 4";
const XOFF: &str = "50KB 100KB 200KB 400KB 800KB 1.6MB 3.2MB";
const NVIDIA_DCQCN: [(&str, &str); 5] = [
    ("rpg_time_reset", "20 50 100 300 600"),
    ("rpg_ai_rate", "5 20 50 200 1000"),
    ("rate_reduce_monitor_period", "4 10 25 50 100"),
    ("rpg_min_dec_fac", "50 65 80 90 95"),
    ("rpg_min_rate", "1 100 1000 5000"),
];
const PAPER_DCQCN: [(&str, &str); 4] = [
    ("paper.increase_timer", "20us 55us 100us 300us"),
    ("paper.rate_ai", "40Mbps 100Mbps 400Mbps 1Gbps"),
    ("paper.cnp_interval", "10us 25us 50us 100us"),
    ("paper.min_rate", "100Mbps 1Gbps 5Gbps"),
];

impl SearchSpace {
    /// The knobs that `--vary` names.
    pub fn from_axes(axes: &[Axis], scenarios: &[Scenario]) -> Self {
        let resolved = crate::scenario::json(&scenarios[0].document);
        let knob = |axis: &Axis| Knob {
            keys: vec![Some(axis.key.clone()); scenarios.len()],
            values: sorted(axis.values.clone()),
            current: path::get(&resolved, &axis.key.to_lowercase()).and_then(setting_text),
        };
        Self { knobs: axes.iter().map(knob).collect(), ..Self::default() }.with_ecn_pairs()
    }

    /// The default knobs: the ECN, PFC and buffer settings of each tier, on the lossless priorities
    /// that carry data.
    pub fn by_tier(scenarios: &[Scenario], with_dcqcn: bool) -> Result<Self, Error> {
        let fabrics = scenarios
            .iter()
            .map(|scenario| Fabric::resolve(&scenario.document))
            .collect::<Result<Vec<_>, _>>()?;
        let priorities = lossless_data_priorities(scenarios, &fabrics)?;
        let tiers = Vec::from_iter(fabrics.iter().map(|fabric| tiers(&fabric.topology)));
        let mut space = Self::default();
        let dcqcn = &scenarios[0].document.nic.dcqcn;
        for tier in 0..tiers.iter().map(Vec::len).max().unwrap_or(0) {
            let (fabric, nodes) = fabrics
                .iter()
                .zip(&tiers)
                .find_map(|(fabric, tiers)| Some((fabric, tiers.get(tier)?)))
                .expect("the deepest fabric has every tier");
            let prefixes = Vec::from_iter(scenarios.iter().zip(&fabrics).zip(&tiers).map(
                |((scenario, fabric), tiers)| tier_prefix(scenario, &fabric.topology, tiers, tier),
            ));
            let settings = fabric.settings_of(nodes[0]);
            let first_knob = space.knobs.len();
            for priority in &priorities {
                let knob = |key: &str, ladder: &str| {
                    knob(&prefixes, &settings, &format!("queues.{priority}.{key}"), ladder)
                };
                space.add_queue(knob, with_dcqcn || dcqcn.enabled.0);
            }
            space.note_uneven(first_knob, fabric, nodes);
        }
        if with_dcqcn {
            let prefixes = nic_prefixes(scenarios)?;
            let settings = crate::scenario::json(&scenarios[0].document.nic);
            let ladders: &[_] = if dcqcn.variant == crate::scenario::dcqcn::Variant::Paper {
                &PAPER_DCQCN
            } else {
                &NVIDIA_DCQCN
            };
            space.knobs.extend(
                ladders.iter().map(|(key, ladder)| {
                    knob(&prefixes, &settings, &format!("dcqcn.{key}"), ladder)
                }),
            );
            space.enable(knob(&prefixes, &settings, "dcqcn.enabled", ""));
        }
        if space.knobs.is_empty() {
            return Err(Error::new(
                "",
                "no traffic crosses a switch on a lossless priority",
                "run `rocelab check`, or name the knobs with --vary",
            ));
        }
        Ok(space.with_ecn_pairs())
    }

    fn add_queue(&mut self, knob: impl Fn(&str, &str) -> Knob, uses_ecn: bool) {
        if uses_ecn {
            self.knobs.extend([
                knob("ecn.kmin", KMIN),
                knob("ecn.kmax", KMAX),
                knob("ecn.pmax", PMAX),
            ]);
            self.enable(knob("ecn.enabled", ""));
        }
        self.enable(knob("pfc.enabled", ""));
        self.knobs.push(
            Some(knob("pfc.xoff", XOFF))
                .filter(|fixed| fixed.current.is_some())
                .unwrap_or_else(|| knob("pfc.alpha", ALPHA)),
        );
        // Tightening these can only cause drops, so each is either as it is or at its safe value.
        for (key, safe) in
            [("pfc.headroom", "auto"), ("egress.alpha", "auto"), ("egress.limit", "null")]
        {
            let mut knob = knob(key, "");
            if knob.current.as_ref().is_some_and(|current| current != safe) {
                knob.values.push(safe.into());
                self.knobs.push(knob);
            }
        }
    }

    /// Records which knobs, from `first_knob` on, now differ among the switches of their `tier`.
    fn note_uneven(&mut self, first_knob: usize, fabric: &Fabric, tier: &[NodeId]) {
        let knobs = &self.knobs[first_knob..];
        let mut by_knob = vec![IndexMap::<String, Vec<String>>::new(); knobs.len()];
        for &node in tier {
            let settings = fabric.settings_of(node);
            for (knob, by_value) in knobs.iter().zip(&mut by_knob) {
                let key = knob.label().rsplit("switch.").next().unwrap_or_default();
                let value = path::get(&settings, key).and_then(setting_text);
                let switches = by_value.entry(value.unwrap_or("unset".into())).or_default();
                switches.push(fabric.topology.name(node).into());
            }
        }
        let labelled = knobs.iter().map(|knob| knob.label().to_owned()).zip(by_knob);
        self.uneven.extend(labelled.filter(|(_, by_value)| by_value.len() > 1));
    }

    /// Makes every point turn `flag` on, if it is off.
    fn enable(&mut self, flag: Knob) {
        self.fixed.extend(
            (flag.current.as_deref() == Some("false"))
                .then(|| Knob { values: vec!["true".into()], ..flag }),
        );
    }

    fn with_ecn_pairs(mut self) -> Self {
        for (low, knob) in self.knobs.iter().enumerate() {
            let kmax = knob.label().strip_suffix("kmin").map(|stem| format!("{stem}kmax"));
            self.ordered.extend(
                self.knobs
                    .iter()
                    .position(|other| Some(other.label()) == kmax.as_deref())
                    .map(|high| [low, high]),
            );
        }
        self
    }

    /// Rules out a point whose Kmin is above its Kmax, without building it.
    pub fn allows(&self, point: &GridPoint) -> bool {
        let read = |knob: usize| SettingUnit::read(&self.knobs[knob].values[point[knob]]);
        self.ordered.iter().all(|&[low, high]| {
            read(low)
                .zip(read(high))
                .is_none_or(|(low, high)| low.1.shared(high.1).is_none() || low.0 <= high.0)
        })
    }

    /// The point of the current settings, if the ladders have them.
    pub fn current(&self) -> Option<GridPoint> {
        self.knobs.iter().map(Knob::current_index).collect()
    }

    /// The knobs that `point` changes, each with the index of its current value.
    pub fn changed_knobs(&self, point: &GridPoint) -> Vec<(usize, usize)> {
        let currents = self
            .knobs
            .iter()
            .enumerate()
            .filter_map(|(knob, each)| Some((knob, each.current_index()?)));
        currents.filter(|&(knob, current)| point[knob] != current).collect()
    }

    /// Each knob with its value at `point`, after the fixed ones.
    pub fn settings(&self, point: &GridPoint) -> Vec<(&Knob, &str)> {
        let chosen =
            self.knobs.iter().zip(point).map(|(knob, &index)| (knob, knob.values[index].as_str()));
        self.fixed.iter().map(|knob| (knob, knob.values[0].as_str())).chain(chosen).collect()
    }
}

/// The lossless priorities that any scenario's connections use.
fn lossless_data_priorities(
    scenarios: &[Scenario],
    fabrics: &[Fabric],
) -> Result<BTreeSet<u8>, Error> {
    let mut priorities = BTreeSet::new();
    for (scenario, fabric) in scenarios.iter().zip(fabrics) {
        for connection in &Program::compile(&scenario.document, fabric)?.connections {
            let nic = fabric.nic(connection.from.host, connection.from.nic);
            let priority = nic.classify(connection.attributes.qos_tag).0;
            if nic.pause.is_lossless(priority.into()) {
                priorities.insert(priority);
            }
        }
    }
    Ok(priorities)
}

fn numeric_value(text: &str) -> f64 {
    SettingUnit::read(text).map_or(f64::INFINITY, |read| read.0)
}

/// Sorts numbers in rising order, and puts words after them in the order given.
fn sorted(mut values: Vec<String>) -> Vec<String> {
    values.sort_by(|a, b| numeric_value(a).total_cmp(&numeric_value(b)));
    values
}

fn setting_text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or(value.to_string(), String::from))
}

/// A knob whose ladder is `defaults` and the current value. That value replaces any default within
/// a fifth of it, except for `rpg_min_dec_fac`, whose defaults lie closer together than that.
fn knob(prefixes: &[Option<String>], settings: &Value, key: &str, defaults: &str) -> Knob {
    let current = path::get(settings, key).and_then(setting_text);
    let is_apart = |value: &&str| {
        current.as_deref().is_none_or(|current| {
            !(0.8..1.2).contains(&(numeric_value(value) / numeric_value(current)))
                || key.ends_with("fac") && *value != current
        })
    };
    let values = defaults
        .split_whitespace()
        .filter(is_apart)
        .map(String::from)
        .chain(current.clone())
        .collect();
    Knob {
        keys: prefixes.iter().map(|prefix| Some(format!("{}.{key}", prefix.as_ref()?))).collect(),
        values: sorted(values),
        current,
    }
}
