//! Finds switch, NIC and routing settings that the scenario sets, and that can have no effect.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::collector::FindingCollector;
use super::paths::TrafficPaths;
use crate::fabric::Fabric;
use crate::results::Severity::{self, Info, Warning};
use crate::scenario::congestion::CongestionControl;
use crate::scenario::routing::{Balancing, Routing};
use crate::scenario::{Document, json, path, profile};
use crate::topology::Topology;
use crate::traffic::{Connection, Program, Transport};

/// The knobs that both variants of DCQCN have.
const COMMON_DCQCN_KNOBS: [&str; 7] =
    ["enabled", "variant", "signal", "cnp_delay", "cnp_dscp", "cnp_802p_prio", "repace"];

/// A cache of each profile's settings, by section and profile name.
#[derive(Default)]
struct Profiles(HashMap<(&'static str, Value), Value>);

impl Profiles {
    /// The keys at which `settings` differ from their profile.
    fn changed_keys(&mut self, section: &'static str, settings: &Value) -> Vec<String> {
        let name = settings["profile"].clone();
        let device =
            self.0.entry((section, name.clone())).or_insert_with(|| profile::device(section, name));
        let mut keys = Vec::new();
        differences(settings, device, "", &mut keys);
        keys
    }
}

/// What the traffic makes use of.
struct Uses {
    /// A bit for each priority that carries any.
    priorities: u8,
    /// The name of a congestion control that ignores marks, if all the traffic's do.
    ignores_marks: Option<String>,
    has_uet: bool,
    is_sprayed: bool,
}

impl Uses {
    fn new(fabric: &Fabric, paths: &TrafficPaths, program: &Program) -> Self {
        let connections = || program.connections.iter();
        let ignores = |each: &Connection| each.is_ack_driven(fabric) && !each.reacts_to_ecn(fabric);
        let has_uet = paths.classes.iter().any(|class| class.transport == Transport::Uet);
        let first = connections().next().filter(|_| connections().all(ignores));
        Self {
            priorities: paths.used_priorities(),
            ignores_marks: first.map(|each| each.algorithm_name(fabric)),
            has_uet,
            is_sprayed: has_uet && connections().any(|each| each.is_sprayed(fabric)),
        }
    }
}

pub(super) fn check(
    document: &Document,
    fabric: &Fabric,
    paths: &TrafficPaths,
    program: &Program,
    findings: &mut FindingCollector,
) {
    let uses = Uses::new(fabric, paths, program);
    let mut profiles = Profiles::default();
    let mut base_keys = base_keys(document, fabric, &mut profiles);
    for layer in fabric.settings() {
        let section = layer.section();
        let settings = layer.json();
        // A real device's configuration is mostly of classes and features that this traffic leaves
        // idle, so those are not reported.
        if !document.deployed {
            let keys = profiles.changed_keys(section, &settings);
            for (key, (severity, why, fix)) in ineffective_keys(&keys, &settings, &uses) {
                let place = layer.origin(key).map_or(format!("{section}.{key}"), |index| {
                    format!("overrides[{index}].{section}.{key}")
                });
                findings.add_ineffective(severity, place, &why, &fix);
            }
        }
        for (key, survives) in base_keys.iter_mut() {
            *survives |= path::after(key, section).is_some_and(|key| {
                layer.origin(key).is_none()
                    && path::get(&settings, key).is_some_and(|value| !value.is_null())
            });
        }
    }
    for (key, _) in base_keys.into_iter().filter(|(_, survives)| !survives) {
        let why = "overrides replace it on every port";
        let nodes = example_selector(&fabric.topology, key.starts_with("nic."));
        let fix = format!(
            "set it in those overrides, or name the nodes, as in --set '{nodes}:{key}=...'"
        );
        findings.add_ineffective(Warning, key, why, &fix);
    }
    check_routing(&document.routing, findings);
}

/// A selector such as `leaf*`, for the first host or switch and those named like it.
fn example_selector(topology: &Topology, of_hosts: bool) -> String {
    let nodes = if of_hosts { topology.hosts() } else { topology.switches() };
    let name = topology.name(nodes.start);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut others = topology.nodes().filter(|node| !nodes.contains(node));
    if others.any(|node| topology.name(node).starts_with(stem)) {
        name.into()
    } else {
        format!("{stem}*")
    }
}

/// The keys set in the top-level `switch` and `nic` sections, which overrides could replace. Each
/// has a flag for whether it survives on any port, which starts true if its section has no ports.
fn base_keys(
    document: &Document,
    fabric: &Fabric,
    profiles: &mut Profiles,
) -> IndexMap<String, bool> {
    let mut keys = IndexMap::new();
    if !document.overrides.is_empty() {
        for (section, settings) in
            [("switch", json(&document.switch)), ("nic", json(&document.nic))]
        {
            let has_ports = fabric.settings().any(|each| each.section() == section);
            for key in profiles.changed_keys(section, &settings) {
                keys.insert(format!("{section}.{key}"), !has_ports);
            }
        }
    }
    keys
}

fn check_routing(routing: &Routing, findings: &mut FindingCollector) {
    if routing.balancing != Balancing::Flowlet
        && routing.flowlet_gap != Routing::default().flowlet_gap
    {
        let why = format!("`balancing` is {}", routing.balancing);
        findings.add_ineffective(Info, "routing.flowlet_gap".into(), &why, "set that to flowlet");
    }
}

/// A severity, why a key has no effect, and the fix.
type Reason = (Severity, String, String);

/// Those of `keys` that have no effect, each with its reason.
fn ineffective_keys<'a>(
    keys: &'a [String],
    settings: &Value,
    uses: &Uses,
) -> Vec<(&'a str, Reason)> {
    let is_used = |priority: u8| uses.priorities >> priority & 1 != 0;
    let tunes_used_priority = keys.iter().filter_map(|key| priority_of(key)).any(is_used);
    let reason = |key: &str| match priority_of(key).filter(|&priority| !is_used(priority)) {
        Some(priority) => Some((
            if tunes_used_priority { Info } else { Warning },
            format!("no traffic rides priority {priority}"),
            "set it on the priority that the workloads use".into(),
        )),
        None => unused_by_algorithm(key, settings, uses)
            .or_else(|| masked_by_other_setting(key, settings)),
    };
    keys.iter().filter_map(|key| Some((key.as_str(), reason(key)?))).collect()
}

/// Adds to `found` the keys under `key` at which `settings` have a value other than `device`'s.
fn differences(settings: &Value, device: &Value, key: &str, found: &mut Vec<String>) {
    match settings {
        _ if settings == device || settings.is_null() => {}
        Value::Object(map) => map.iter().for_each(|(name, child)| {
            differences(child, &device[name], &format!("{key}.{name}"), found)
        }),
        _ => found.push(key[1..].into()),
    }
}

fn priority_of(key: &str) -> Option<u8> {
    path::segments(key.strip_prefix("queues.")?).next()?.parse().ok()
}

/// Why the congestion control that runs has no use for `key`, if it has none. What is simply left
/// over from RoCE gives only a note, since that is how one tries another algorithm.
fn unused_by_algorithm(key: &str, settings: &Value, uses: &Uses) -> Option<Reason> {
    let parts = Vec::from_iter(path::segments(key));
    let algorithm = CongestionControl::of_settings(settings);
    if let Some(algorithm) = algorithm.filter(|algorithm| algorithm.ignores(key)) {
        let why = format!("`congestion_control` is {algorithm}");
        return Some(match parts[0].parse::<CongestionControl>() {
            Ok(owner) => {
                (Warning, why, format!("set `congestion_control` to {owner}, or remove this"))
            }
            Err(_) => (Info, why, "remove this".into()),
        });
    }
    let is_set_on = |key: &str| {
        parts.last() != Some(&"enabled") || path::get(settings, key) == Some(&true.into())
    };
    let (severity, why, fix) = match parts[..] {
        ["queues", _, "ecn", _] if is_set_on(key) => {
            (Warning, format!("{} ignores marks", uses.ignores_marks.as_ref()?), "remove this")
        }
        ["queues", _, "trim", _] if !uses.has_uet => (
            Warning,
            "only NSCC's packets can be trimmed".into(),
            "set `nic.congestion_control` to nscc",
        ),
        ["queues", priority, "trim", _]
            if settings["queues"][priority]["pfc"]["enabled"] == true
                && settings["queues"][priority]["egress"]["limit"].is_null() =>
        {
            (
                Warning,
                "PFC keeps the queue from filling".into(),
                "turn `pfc.enabled` off, on the switches and the NICs",
            )
        }
        ["nscc", "spraying"] if !uses.is_sprayed => (
            Warning,
            "each connection has one path".into(),
            "use more `entropies`, under ecmp with `hash_queue_pair`",
        ),
        ["slow_restart" | "cnp_on_gap", ..] if settings["dcqcn"]["enabled"] == false => {
            (Info, "`dcqcn.enabled` is off".into(), "turn that on, or remove this")
        }
        _ => return None,
    };
    Some((severity, why, fix.into()))
}

/// Why the other settings leave `key` without effect, if they do. A feature that is simply switched
/// off gives only a note, since that is how one tries running without it.
fn masked_by_other_setting(key: &str, settings: &Value) -> Option<Reason> {
    let parts = Vec::from_iter(path::segments(key));
    let value = |key: &str| path::get(settings, key).unwrap_or(&Value::Null);
    let last = parts[parts.len() - 1];
    let parent = parts[..parts.len() - 1].join(".");
    let lossless = || value(&format!("queues.{}.pfc.enabled", parts[1])) == true;
    let warning = |why: &str, fix: &str| Some((Warning, why.to_owned(), fix.to_owned()));
    let feature = if parts[0] == "dcqcn" { "dcqcn" } else { &parent };
    if last != "enabled" && value(&format!("{feature}.enabled")) == false {
        return Some((
            Info,
            format!("`{feature}.enabled` is off"),
            "turn that on, or remove this".into(),
        ));
    }
    match parts[..] {
        ["dcqcn", "paper", _] if value("dcqcn.variant") != "paper" => {
            warning("the variant is nvidia", "set `dcqcn.variant` to paper, or use NVIDIA's knobs")
        }
        ["dcqcn", knob]
            if value("dcqcn.variant") == "paper" && !COMMON_DCQCN_KNOBS.contains(&knob) =>
        {
            warning("the variant is paper", "set it under `dcqcn.paper`, or use the nvidia variant")
        }
        ["dcqcn", "rpg_min_dec_fac"]
            if value(key).as_u64() < Some(50) && value("dcqcn.rpg_gd") == 11 =>
        {
            warning(
                "with `rpg_gd` 11 a cut keeps at least 1 − 1023 / 2^11 = 50% anyway",
                "lower `rpg_gd` to 10 to cut harder",
            )
        }
        ["queues", _, "ingress", "alpha" | "limit"] if lossless() => {
            warning("a lossless group's limit is `pfc.alpha` or `pfc.xoff`", "set one of those")
        }
        ["queues", _, "pfc" | "ingress" | "egress", "alpha"]
            if ["xoff", "limit"]
                .iter()
                .any(|fixed| !value(&format!("{parent}.{fixed}")).is_null()) =>
        {
            warning("a static limit beside it takes its place", "remove `xoff` or `limit`")
        }
        ["queues", _, "pfc", "headroom_rule"] if value(&format!("{parent}.headroom")) != "auto" => {
            warning("`headroom` is given", "set that to auto")
        }
        ["queues", _, "weight"] if value(&format!("{parent}.strict")) == true => {
            warning("the queue is strict", "turn `strict` off")
        }
        [map @ ("dscp_map" | "pcp_map"), ..] if value("trust") != map.trim_end_matches("_map") => {
            Some((
                Warning,
                format!("`trust` is {}", value("trust").as_str()?),
                format!("set that to {}", map.trim_end_matches("_map")),
            ))
        }
        ["reorder_wait"]
            if value("out_of_order") == false && value("selective_repeat") == false =>
        {
            Some((Info, "early packets are not kept".into(), "turn `out_of_order` on".into()))
        }
        _ => None,
    }
}
