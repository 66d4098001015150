//! The lines of an NX-OS configuration that bear on QoS.

use crate::interop::devices::common::indented::Grammar;
use crate::interop::devices::common::{Config, Dialect};
use crate::scenario::{Error, Source};

pub(super) const SYSTEM: &str = "system qos";
pub(super) const DLB: &str = "hardware profile dlb";

/// The bytes in a `kbyte`.
pub(super) const KBYTE: u64 = 1024;

/// The largest threshold of `random-detect`, which is recalled and unverified.
pub(super) const MAX_THRESHOLD_BYTES: u64 = 52_428_800;

/// A class or a policy is of type `qos` unless it names another.
fn with_type(text: &str) -> String {
    let (no, command) = text.split_at(if text.starts_with("no ") { 3 } else { 0 });
    match command.split_once(' ') {
        Some((kind @ ("class-map" | "policy-map" | "service-policy"), rest))
            if !rest.starts_with("type ") =>
        {
            format!("{no}{kind} type qos {rest}")
        }
        _ => text.into(),
    }
}

pub(crate) fn parse(sources: &[&Source]) -> Result<Config, Error> {
    let grammar = Grammar {
        dialect: Dialect::Nxos,
        spell_out: with_type,
        section_words: &[
            "match",
            "dlb-interface",
            "mode",
            "flowlet-aging",
            "mac-address",
            "static-pinning",
            "source",
            "dre-thresholds",
            "decay-factor",
        ],
        sections: &[
            "class-map type qos ",
            "class-map type queuing ",
            "class-map type network-qos ",
            "policy-map type qos ",
            "policy-map type queuing ",
            "policy-map type network-qos ",
            SYSTEM,
            DLB,
        ],
        inner_sections: &["class "],
        inner_words: &[
            "set",
            "police",
            "priority",
            "bandwidth",
            "shape",
            "random-detect",
            "pause",
            "mtu",
            "queue-limit",
            "congestion-control",
            "afd",
            "dpp",
            "multicast-optimize",
        ],
        is_global: |words| match words {
            ["priority-flow-control", "mode", ..] => false,
            ["priority-flow-control" | "qos", ..]
            | ["system", "jumbomtu", ..]
            | ["hardware", "qos", ..]
            | ["hardware", "profile", "buffer" | "pfc", ..] => true,
            _ => false,
        },
        is_of_interface: |words| {
            matches!(
                words,
                [
                    "mtu"
                        | "speed"
                        | "flowcontrol"
                        | "service-policy"
                        | "channel-group"
                        | "untagged",
                    ..
                ] | ["switchport"]
                    | ["priority-flow-control", "mode" | "watch-dog-interval", ..]
            )
        },
    };
    grammar.parse(sources)
}
