//! Look-ups of NX-OS's policies and classes, for the reader and the writer.

use super::syntax::SYSTEM;
use crate::interop::devices::common::Config;

/// The section of the policy of a `kind`, such as `queuing output`, that is in force: the first
/// that one of `sections` binds, or else the system's.
pub(super) fn bound_policy(config: &Config, sections: &[&str], kind: &str) -> Option<String> {
    let name = sections.iter().chain([&SYSTEM]).find_map(|section| {
        config.read_value(&[section], &format!("service-policy type {kind}"))
    })?;
    Some(format!("policy-map type {} {}", kind.split(' ').next()?, name.split(' ').next()?))
}

/// The qos-group of a line such as `class type queuing c-out-8q-q3`.
pub(super) fn qos_group(config: &Config, class: &str) -> Option<u8> {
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
        .read_value(&[&format!("class-map {kind} {name}")], "match qos-group")
        .unwrap_or_else(built_in)
        .parse()
        .ok()
        .filter(|&group| group < 8)
}
