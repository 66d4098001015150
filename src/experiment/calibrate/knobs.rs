//! The settings that a calibration may change, each with a ladder of values.

use std::collections::BTreeSet;

use indexmap::IndexMap;

pub(super) use super::knob::{GridPoint, Knob};
use super::knob::{knob, setting_text, sorted};
use super::ladders::{ALPHA, NVIDIA_DCQCN, PAPER_DCQCN, PMAX, XOFF, ecn_thresholds};
use super::limits::{Limits, Origin};
use super::prefixes::{nic_prefixes, tier_prefix, tiers};
use crate::experiment::axis::{Axis, SettingUnit};
use crate::fabric::Fabric;
use crate::scenario::path;
use crate::topology::NodeId;
use crate::traffic::Program;
use crate::{Error, Scenario};

#[derive(Debug, Default)]
pub(super) struct SearchSpace {
    pub knobs: Vec<Knob>,
    /// Settings that every point makes beside its knobs. Each has one value.
    pub fixed: Vec<Knob>,
    /// By a knob's label, the switches that have each value, where those of its tier differ.
    pub uneven: IndexMap<String, IndexMap<String, Vec<String>>>,
    /// Pairs of knobs, Kmin and Kmax, of which the first must not be above the second.
    ordered: Vec<[usize; 2]>,
    /// What the devices make of the knobs.
    limits: Limits,
}

impl SearchSpace {
    /// The knobs that `--vary` names.
    pub fn from_axes(axes: &[Axis], scenarios: &[Scenario]) -> Result<Self, Error> {
        let resolved = crate::scenario::json(&scenarios[0].document);
        let knob = |axis: &Axis| Knob {
            keys: vec![Some(axis.key.clone()); scenarios.len()],
            values: sorted(axis.values.clone()),
            current: path::get(&resolved, &axis.key.to_lowercase()).and_then(setting_text),
        };
        let space = Self { knobs: axes.iter().map(knob).collect(), ..Self::default() };
        space.on_devices(scenarios, Origin::Asked)
    }

    /// The default knobs: the ECN, PFC and buffer settings of each tier, on the lossless priorities
    /// that carry data.
    pub fn by_tier(scenarios: &[Scenario], with_dcqcn: bool) -> Result<Self, Error> {
        let fabrics = scenarios
            .iter()
            .map(|scenario| Fabric::resolve(&scenario.document))
            .collect::<Result<Vec<_>, _>>()?;
        require_dcqcn(&fabrics)?;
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
            let thresholds = ecn_thresholds(fabric, nodes[0]);
            for priority in &priorities {
                let knob = |key: &str, ladder: &str| {
                    knob(&prefixes, &settings, &format!("queues.{priority}.{key}"), ladder)
                };
                space.add_queue(knob, &thresholds, with_dcqcn || dcqcn.enabled.0);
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
        space.on_devices(scenarios, Origin::Default)
    }

    fn add_queue(
        &mut self,
        knob: impl Fn(&str, &str) -> Knob,
        [kmin, kmax]: &[String; 2],
        uses_ecn: bool,
    ) {
        if uses_ecn {
            self.knobs.extend([
                knob("ecn.kmin", kmin),
                knob("ecn.kmax", kmax),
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

    /// Keeps the knobs to values that their devices can hold, and pairs each Kmin with its Kmax.
    fn on_devices(mut self, scenarios: &[Scenario], origin: Origin) -> Result<Self, Error> {
        self.limits = Limits::apply(&mut self.knobs, scenarios, origin)?;
        for (low, knob) in self.knobs.iter().enumerate() {
            let kmax = knob.label().strip_suffix("kmin").map(|stem| format!("{stem}kmax"));
            self.ordered.extend(
                self.knobs
                    .iter()
                    .position(|other| Some(other.label()) == kmax.as_deref())
                    .map(|high| [low, high]),
            );
        }
        Ok(self)
    }

    /// What the devices' limits did to the knobs, for the user.
    pub fn notes(&self) -> &[String] {
        &self.limits.notes
    }

    /// A knob's value at `point`. On Junos, that of Kmin or Kmax depends on the point's alpha.
    pub fn value(&self, point: &GridPoint, knob: usize) -> &str {
        self.limits.value(point, knob).unwrap_or(&self.knobs[knob].values[point[knob]])
    }

    /// Rules out a point that a device cannot hold, or whose Kmin is above its Kmax.
    pub fn allows(&self, point: &GridPoint) -> bool {
        let read = |knob: usize| SettingUnit::read(self.value(point, knob));
        let is_ordered = |&[kmin, kmax]: &[usize; 2]| {
            read(kmin).zip(read(kmax)).is_none_or(|(low, high)| {
                low.1.shared(high.1).is_none()
                    || low.0 < high.0
                    || low.0 == high.0 && !self.limits.needs_ramp(&self.knobs[kmin])
            })
        };
        self.limits.allows(point) && self.ordered.iter().all(is_ordered)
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
        let fixed = self.fixed.iter().map(|knob| (knob, knob.values[0].as_str()));
        let chosen = (0..point.len()).map(|knob| (&self.knobs[knob], self.value(point, knob)));
        let mut settings = Vec::from_iter(fixed.chain(chosen));
        self.limits.add_followers(point, &mut settings);
        settings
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

/// The default knobs and their ladders were chosen for DCQCN.
fn require_dcqcn(fabrics: &[Fabric]) -> Result<(), Error> {
    fabrics.iter().find_map(Fabric::other_algorithm).map_or(Ok(()), |other| {
        let cause = format!("the default knobs are for DCQCN, and not for {}", other.name());
        let remedy = format!("name the knobs with --vary, such as those of `nic.{other}`");
        Err(Error::new("nic.congestion_control", cause, remedy))
    })
}
