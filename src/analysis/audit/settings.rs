//! Settings that someone chose, and that cannot matter.

use std::collections::HashMap;

use serde_json::Value;

use super::Notes;
use crate::fabric::Fabric;
use crate::results::Severity::{self, Info, Warning};
use crate::scenario::routing::{Balancing, Routing};
use crate::scenario::{Document, json, path, profile};

/// The knobs that both variants of DCQCN have.
const COMMON: [&str; 7] =
    ["enabled", "variant", "signal", "cnp_delay", "cnp_dscp", "cnp_802p_prio", "repace"];

/// `ridden` has a bit for each priority that carries anything.
pub(super) fn check(document: &Document, fabric: &Fabric, ridden: u8, notes: &mut Notes) {
    let mut devices = HashMap::new();
    // The scenario's own choices, and whether any port still has each.
    let mut own = indexmap::IndexMap::<String, bool>::new();
    let mut chosen_in = |section: &'static str, settings: &Value| {
        let name = settings["profile"].clone();
        let device = devices
            .entry((section, name.clone()))
            .or_insert_with(|| profile::device(section, name));
        let mut keys = Vec::new();
        differences(settings, device, "", &mut keys);
        keys
    };
    if !document.overrides.is_empty() {
        for (section, settings) in
            [("switch", json(&document.switch)), ("nic", json(&document.nic))]
        {
            let has_any = fabric.settings().any(|each| each.section() == section);
            own.extend(
                chosen_in(section, &settings)
                    .into_iter()
                    .map(|key| (format!("{section}.{key}"), !has_any)),
            );
        }
    }
    for layer in fabric.settings() {
        let section = layer.section();
        let settings = layer.json();
        let keys = chosen_in(section, &settings);
        let tunes_ridden = keys
            .iter()
            .filter_map(|key| priority_of(key))
            .any(|priority| ridden >> priority & 1 != 0);
        for key in &keys {
            let place = layer.origin(key).map_or(format!("{section}.{key}"), |index| {
                format!("overrides[{index}].{section}.{key}")
            });
            let unridden =
                priority_of(key).filter(|priority| ridden >> priority & 1 == 0).map(|priority| {
                    (
                        if tunes_ridden { Info } else { Warning },
                        format!("no traffic rides priority {priority}"),
                        "set it on the priority that the workloads use".into(),
                    )
                });
            // A real device's configuration is mostly of classes and features that this traffic leaves idle.
            let idle = unridden.or_else(|| reason(key, &settings)).filter(|_| !document.deployed);
            if let Some((severity, why, fix)) = idle {
                notes.add(
                    severity,
                    "ineffective_setting",
                    place,
                    format!("it has no effect, because {why}"),
                    fix,
                );
            }
        }
        for (key, survives) in own.iter_mut() {
            *survives |= path::after(key, section).is_some_and(|key| {
                layer.origin(key).is_none()
                    && path::get(&settings, key).is_some_and(|value| !value.is_null())
            });
        }
    }
    for (key, _) in own.into_iter().filter(|(_, survives)| !survives) {
        notes.add(
            Warning,
            "ineffective_setting",
            key,
            "it has no effect, because overrides replace it on every port".into(),
            "set it in those overrides".into(),
        );
    }
    let routing = &document.routing;
    if routing.balancing != Balancing::Flowlet
        && routing.flowlet_gap != Routing::default().flowlet_gap
    {
        let what = format!("it has no effect, because `balancing` is {}", routing.balancing);
        notes.add(
            Info,
            "ineffective_setting",
            "routing.flowlet_gap".into(),
            what,
            "set that to flowlet".into(),
        );
    }
}

/// The keys at which `settings` have a value that `device` has not.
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

/// Why a key does nothing beside the other settings, and what would change that. A feature that is
/// simply switched off gives only a note, since that is how one tries running without it.
fn reason(key: &str, settings: &Value) -> Option<(Severity, String, String)> {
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
        ["dcqcn", knob] if value("dcqcn.variant") == "paper" && !COMMON.contains(&knob) => {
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
        ["queues", _, "wred", _] if lossless() => warning(
            "the priority is lossless, and only lossy queues drop early",
            "use `ecn`, or turn PFC off",
        ),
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
