//! Cisco NX-OS.

mod read;
mod write;

pub(super) use read::read;
pub(super) use write::{skeleton, write};

use super::Dialect;
use super::blocks::Grammar;
use super::config::Config;
use crate::scenario::{Error, Source};

const SYSTEM: &str = "system qos";

pub(super) fn parse(sources: &[&Source]) -> Result<Config, Error> {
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

/// The section of the policy of a `kind`, such as `queuing output`, that the first of `sections` to bind one has.
fn policy(config: &Config, sections: &[&str], kind: &str) -> Option<String> {
    let name = sections
        .iter()
        .chain([&SYSTEM])
        .find_map(|section| config.get(&[section], &format!("service-policy type {kind}")))?;
    Some(format!("policy-map type {} {}", kind.split(' ').next()?, name.split(' ').next()?))
}

/// The qos-group of a line such as `class type queuing c-out-8q-q3`.
fn group(config: &Config, class: &str) -> Option<u8> {
    let (kind, name) =
        class.strip_prefix("class ")?.rsplit_once(' ').unwrap_or(("type queuing", &class[6..]));
    let built_in = || {
        if name.ends_with("default") {
            "0"
        } else {
            name.rsplit_once('q')
                .filter(|_| name.starts_with("c-"))
                .map_or("", |(_, number)| number)
        }
    };
    config
        .get(&[&format!("class-map {kind} {name}")], "match qos-group")
        .unwrap_or_else(built_in)
        .parse()
        .ok()
        .filter(|&group| group < 8)
}
