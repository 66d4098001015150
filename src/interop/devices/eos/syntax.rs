//! The lines of an EOS configuration that bear on QoS.

use crate::interop::devices::common::indented::Grammar;
use crate::interop::devices::common::{Config, Dialect};
use crate::scenario::{Error, Source};

/// The start of the lines that define and apply a buffer profile.
pub(super) const MMU: &str = "platform trident mmu queue profile";
pub(super) const WATCHDOG: &str = "priority-flow-control pause watchdog";

/// The bytes in a `kbyte`.
pub(super) const KBYTE: u64 = 1000;

/// The largest threshold of `random-detect`, which is recalled and unverified.
pub(super) const MAX_THRESHOLD_BYTES: u64 = 256_000_000;

pub(crate) fn parse(sources: &[&Source]) -> Result<Config, Error> {
    let grammar = Grammar {
        dialect: Dialect::Eos,
        spell_out: str::to_owned,
        section_words: &["match", "ingress", "egress"],
        sections: &[
            "qos profile ",
            "class-map type qos ",
            "policy-map type quality-of-service ",
            "policy-map type qos ",
            "platform trident mmu queue profile ",
        ],
        inner_sections: &["tx-queue ", "uc-tx-queue ", "mc-tx-queue ", "class "],
        inner_words: &[
            "priority",
            "bandwidth",
            "shape",
            "random-detect",
            "set",
            "police",
            "latency",
            "scheduler",
        ],
        is_global: |words| match words {
            ["qos", "trust" | "cos" | "dscp", ..]
            | ["priority-flow-control", "on" | "priority", ..] => false,
            ["priority-flow-control", rest @ ..] => {
                rest.len() > 1 && rest != ["pause", "watchdog"] && !rest.contains(&"port")
            }
            ["qos" | "dcbx", ..]
            | ["ip", "hardware", "fib", "load-balance", ..]
            | ["switchport", "default", "mode", ..]
            | ["l2", "mtu" | "mru", ..] => true,
            ["platform", "trident", "mmu", ..] => true,
            _ => false,
        },
        is_of_interface: |words| match words {
            ["qos", "map" | "rewrite" | "random-detect", ..]
            | ["priority-flow-control", "all", ..] => false,
            [
                "priority-flow-control",
                "pause",
                "watchdog",
                "default" | "action" | "override",
                ..,
            ] => false,
            [
                "qos"
                | "priority-flow-control"
                | "service-profile"
                | "mtu"
                | "shape"
                | "flowcontrol"
                | "speed"
                | "channel-group"
                | "dcbx"
                | "random-detect",
                ..,
            ] => true,
            ["switchport"]
            | ["l2", "mtu" | "mru", ..]
            | ["service-policy", "type", "qos", ..]
            | ["platform", "trident", "mmu", ..] => words.last() != Some(&"apply"),
            _ => false,
        },
    };
    grammar.parse(sources)
}
