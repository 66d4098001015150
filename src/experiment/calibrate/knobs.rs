//! The settings that a calibration may change, each with a ladder of values.

use serde_json::Value;

use crate::experiment::axis::{Axis, Unit, same};
use crate::fabric::Fabric;
use crate::scenario::path;
use crate::topology::{NodeId, Topology};
use crate::traffic::Program;
use crate::{Error, Scenario};

/// An index into each knob's values.
pub(super) type Point = Vec<usize>;

#[derive(Debug, Clone)]
pub(super) struct Knob {
    /// For each scenario. One that has no such tier has none.
    pub keys: Vec<Option<String>>,
    pub values: Vec<String>,
    /// What the first scenario has, where that is known.
    pub current: Option<String>,
}

impl Knob {
    fn current_rung(&self) -> Option<usize> {
        self.values
            .iter()
            .position(|value| self.current.as_deref().is_some_and(|current| same(value, current)))
    }

    pub fn label(&self) -> &str {
        self.keys.iter().flatten().next().expect("some scenario has it")
    }
}

#[derive(Debug, Default)]
pub(super) struct Space {
    pub knobs: Vec<Knob>,
    /// What every point sets beside them. Each has one value.
    pub fixed: Vec<Knob>,
    /// Knobs of which the first must not be above the second.
    ordered: Vec<[usize; 2]>,
}

const KMIN: &str = "10KB 20KB 40KB 80KB 160KB 320KB 640KB 1.28MB 2.56MB";
const KMAX: &str = "40KB 80KB 160KB 320KB 640KB 1.28MB 2.56MB 5.12MB 10.24MB";
const PMAX: &str = "1% 2% 5% 10% 20% 50% 100%";
const ALPHA: &str = "0.015625 0.03125 0.0625 0.125 0.25 0.5 1 2 4";
const XOFF: &str = "50KB 100KB 200KB 400KB 800KB 1.6MB 3.2MB";
const NVIDIA: [(&str, &str); 5] = [
    ("rpg_time_reset", "20 50 100 300 600"),
    ("rpg_ai_rate", "5 20 50 200 1000"),
    ("rate_reduce_monitor_period", "4 10 25 50 100"),
    ("rpg_min_dec_fac", "50 65 80 90 95"),
    ("rpg_min_rate", "1 100 1000 5000"),
];
const PAPER: [(&str, &str); 4] = [
    ("paper.increase_timer", "20us 55us 100us 300us"),
    ("paper.rate_ai", "40Mbps 100Mbps 400Mbps 1Gbps"),
    ("paper.cnp_interval", "10us 25us 50us 100us"),
    ("paper.min_rate", "100Mbps 1Gbps 5Gbps"),
];

impl Space {
    pub fn given(axes: &[Axis], scenarios: &[Scenario]) -> Self {
        let resolved = crate::scenario::json(&scenarios[0].document);
        let knob = |axis: &Axis| Knob {
            keys: vec![Some(axis.key.clone()); scenarios.len()],
            values: ladder(axis.values.clone()),
            current: path::get(&resolved, &axis.key.to_lowercase()).and_then(text),
        };
        Self { knobs: axes.iter().map(knob).collect(), ..Self::default() }.with_order()
    }

    /// ECN, PFC and buffer settings of each tier, on the lossless priorities that data rides.
    pub fn usual(scenarios: &[Scenario], with_dcqcn: bool) -> Result<Self, Error> {
        let fabrics = scenarios
            .iter()
            .map(|scenario| Fabric::resolve(&scenario.document))
            .collect::<Result<Vec<_>, _>>()?;
        let mut priorities = std::collections::BTreeSet::new();
        for (scenario, fabric) in scenarios.iter().zip(&fabrics) {
            for connection in &Program::compile(&scenario.document, fabric)?.connections {
                let nic = fabric.nic(connection.from.host, connection.from.nic);
                priorities.extend(
                    Some(nic.class(connection.attributes.qos_tag).0)
                        .filter(|&priority| nic.pause.is_lossless(priority.into())),
                );
            }
        }
        let tiers = Vec::from_iter(fabrics.iter().map(|fabric| tiers(&fabric.topology)));
        let mut space = Self::default();
        let dcqcn = &scenarios[0].document.nic.dcqcn;
        for tier in 0..tiers.iter().map(Vec::len).max().unwrap_or(0) {
            let (fabric, nodes) = fabrics
                .iter()
                .zip(&tiers)
                .find_map(|(fabric, tiers)| Some((fabric, tiers.get(tier)?)))
                .expect("the deepest has it");
            let prefix =
                |((scenario, fabric), tiers): ((&Scenario, &Fabric), &Vec<Vec<NodeId>>)| match tier
                    == 0
                    && scenario.document.overrides.is_empty()
                {
                    // The other tiers get all their knobs in overrides, so this is the first alone.
                    true => Some("switch".to_owned()),
                    false => {
                        Some(format!("{}:switch", selector(&fabric.topology, tiers.get(tier)?)))
                    }
                };
            let prefixes = Vec::from_iter(scenarios.iter().zip(&fabrics).zip(&tiers).map(prefix));
            let settings = fabric.settings_of(nodes[0]);
            for priority in &priorities {
                let knob = |key: &str, ladder: &str| {
                    knob(&prefixes, &settings, &format!("queues.{priority}.{key}"), ladder)
                };
                space.add_queue(knob, with_dcqcn || dcqcn.enabled.0);
            }
        }
        if with_dcqcn {
            let prefixes = nic_prefixes(scenarios)?;
            let settings = crate::scenario::json(&scenarios[0].document.nic);
            let ladders: &[_] = if dcqcn.variant == crate::scenario::dcqcn::Variant::Paper {
                &PAPER
            } else {
                &NVIDIA
            };
            space.knobs.extend(
                ladders.iter().map(|(key, ladder)| {
                    knob(&prefixes, &settings, &format!("dcqcn.{key}"), ladder)
                }),
            );
            space.switch_on(knob(&prefixes, &settings, "dcqcn.enabled", ""));
        }
        if space.knobs.is_empty() {
            return Err(Error::new(
                "",
                "no traffic crosses a switch on a lossless priority",
                "run `rocelab check`, or name the knobs with --vary",
            ));
        }
        Ok(space.with_order())
    }

    fn add_queue(&mut self, knob: impl Fn(&str, &str) -> Knob, marks_matter: bool) {
        if marks_matter {
            self.knobs.extend([
                knob("ecn.kmin", KMIN),
                knob("ecn.kmax", KMAX),
                knob("ecn.pmax", PMAX),
            ]);
            self.switch_on(knob("ecn.enabled", ""));
        }
        self.switch_on(knob("pfc.enabled", ""));
        self.knobs.push(
            Some(knob("pfc.xoff", XOFF))
                .filter(|fixed| fixed.current.is_some())
                .unwrap_or_else(|| knob("pfc.alpha", ALPHA)),
        );
        // These can only cost packets, so the choice is between what is there and what is safe.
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

    fn switch_on(&mut self, flag: Knob) {
        self.fixed.extend(
            (flag.current.as_deref() == Some("false"))
                .then(|| Knob { values: vec!["true".into()], ..flag }),
        );
    }

    fn with_order(mut self) -> Self {
        for (low, knob) in self.knobs.iter().enumerate() {
            let twin = knob.label().strip_suffix("kmin").map(|stem| format!("{stem}kmax"));
            self.ordered.extend(
                self.knobs
                    .iter()
                    .position(|other| Some(other.label()) == twin.as_deref())
                    .map(|high| [low, high]),
            );
        }
        self
    }

    /// Rules out what is sure to be refused, without building it.
    pub fn allows(&self, point: &Point) -> bool {
        let read = |knob: usize| Unit::read(&self.knobs[knob].values[point[knob]]);
        self.ordered.iter().all(|&[low, high]| {
            read(low)
                .zip(read(high))
                .is_none_or(|(low, high)| low.1.shared(high.1).is_none() || low.0 <= high.0)
        })
    }

    /// The settings as they are, if the ladders have them.
    pub fn current(&self) -> Option<Point> {
        self.knobs.iter().map(Knob::current_rung).collect()
    }

    /// The knobs that a point moves from a rung that they are on, each with that rung.
    pub fn moved(&self, point: &Point) -> Vec<(usize, usize)> {
        let rungs = self
            .knobs
            .iter()
            .enumerate()
            .filter_map(|(knob, each)| Some((knob, each.current_rung()?)));
        rungs.filter(|&(knob, rung)| point[knob] != rung).collect()
    }

    /// Each knob with its value.
    pub fn settings(&self, point: &Point) -> Vec<(&Knob, &str)> {
        let chosen =
            self.knobs.iter().zip(point).map(|(knob, &index)| (knob, knob.values[index].as_str()));
        self.fixed.iter().map(|knob| (knob, knob.values[0].as_str())).chain(chosen).collect()
    }
}

fn number(text: &str) -> f64 {
    Unit::read(text).map_or(f64::INFINITY, |read| read.0)
}

/// Numbers rise, and words follow them as they were given.
fn ladder(mut values: Vec<String>) -> Vec<String> {
    values.sort_by(|a, b| number(a).total_cmp(&number(b)));
    values
}

/// For each scenario, where a setting of all NICs must go so that no override hides it.
pub(super) fn nic_prefixes(scenarios: &[Scenario]) -> Result<Vec<Option<String>>, Error> {
    let prefix = |scenario: &Scenario| {
        if scenario.document.overrides.iter().all(|entry| entry.nic.is_none()) {
            return Ok(Some("nic".into()));
        }
        let topology = Topology::build(&scenario.document.topology)?;
        Ok(Some(format!("{}:nic", selector(&topology, &Vec::from_iter(topology.hosts())))))
    };
    scenarios.iter().map(prefix).collect()
}

fn text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or(value.to_string(), String::from))
}

/// The present value takes its place on the ladder, in that of a rung within a fifth of it.
fn knob(prefixes: &[Option<String>], settings: &Value, key: &str, rungs: &str) -> Knob {
    let current = path::get(settings, key).and_then(text);
    let is_apart = |rung: &&str| {
        current.as_deref().is_none_or(|current| {
            !(0.8..1.2).contains(&(number(rung) / number(current)))
                || key.ends_with("fac") && *rung != current
        })
    };
    let values = rungs
        .split_whitespace()
        .filter(is_apart)
        .map(String::from)
        .chain(current.clone())
        .collect();

    Knob {
        keys: prefixes.iter().map(|prefix| Some(format!("{}.{key}", prefix.as_ref()?))).collect(),
        values: ladder(values),
        current,
    }
}

/// The switches by their distance from the nearest host.
fn tiers(topology: &Topology) -> Vec<Vec<NodeId>> {
    let mut placed = Vec::from_iter(topology.nodes().map(|node| topology.is_host(node)));
    let next = |below: &Vec<NodeId>| {
        let peers = below.iter().flat_map(|&node| topology.ports(node)).map(|port| port.peer);
        let mut tier: Vec<NodeId> =
            peers.filter(|&peer| !std::mem::replace(&mut placed[peer as usize], true)).collect();
        tier.sort_unstable();
        (!tier.is_empty()).then_some(tier)
    };
    std::iter::successors(Some(topology.hosts().collect()), next).skip(1).collect()
}

/// `leaf*` where that names just these, and otherwise a list.
fn selector(topology: &Topology, nodes: &[NodeId]) -> String {
    let pattern =
        format!("{}*", topology.name(nodes[0]).trim_end_matches(|c: char| c.is_ascii_digit()));
    let selected = crate::scenario::decode(&pattern.as_str().into())
        .and_then(|selector| topology.select(&selector));
    if selected.is_ok_and(|selected| selected == nodes) {
        pattern
    } else {
        Vec::from_iter(nodes.iter().map(|&node| topology.name(node))).join(",")
    }
}
