//! The lines of an NX-OS configuration that bear on QoS.

use crate::interop::devices::common::indented::Grammar;
use crate::interop::devices::common::{Config, Dialect};
use crate::scenario::{Error, Source};

pub(super) const SYSTEM: &str = "system qos";

/// The bytes in a `kbyte`.
pub(super) const KBYTE: u64 = 1024;

pub(crate) fn parse(sources: &[&Source]) -> Result<Config, Error> {
    let grammar = Grammar {
        dialect: Dialect::Nxos,
        sections: &[
            "class-map type qos ",
            "class-map type queuing ",
            "class-map type network-qos ",
            "class-map match-",
            "policy-map type qos ",
            "policy-map type queuing ",
            "policy-map type network-qos ",
            SYSTEM,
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
                ] | ["priority-flow-control", "mode" | "watch-dog-interval", ..]
            )
        },
    };
    grammar.parse(sources)
}
