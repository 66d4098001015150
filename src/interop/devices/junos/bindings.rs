//! The `class-of-service` sections that apply to a port.

use crate::interop::devices::common::Config;
use crate::scenario::Error;

pub(super) const COS: &str = "class-of-service";

/// The section with the hash's settings and dynamic load balancing.
pub(super) const HASHING: &str = "forwarding-options enhanced-hash-key";
/// The section that names the groups from which QoS lines were inherited.
pub(super) const APPLIED_GROUPS: &str = "apply-groups";
/// The start of the sections that hold deactivated lines.
pub(super) const INACTIVE: &str = "inactive:";

pub(super) fn cos_section(kind: &str, name: &str) -> String {
    format!("{COS} {kind} {name}")
}

/// Whether a name matches a pattern in which `*` stands for any text.
pub(super) fn matches_pattern(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let rest = name.strip_prefix(parts.next().unwrap_or_default());
    match parts.next_back() {
        None => rest == Some(""),
        Some(last) => parts
            .fold(rest, |rest, part| Some(rest?.split_once(part)?.1))
            .is_some_and(|rest| rest.ends_with(last)),
    }
}

/// The aggregated interface that a port is a member of.
pub(super) fn bundle_of<'a>(config: &'a Config, port: &str) -> Option<&'a str> {
    ["ether-options", "gigether-options"].iter().find_map(|options| {
        config.read_value(&[&format!("interfaces {port}")], &format!("{options} 802.3ad"))?;
        let values =
            config.peek_values(&[&format!("interfaces {port}")], &format!("{options} 802.3ad"));
        values.into_iter().rfind(|value| value.starts_with("ae"))
    })
}

/// The sections under `class-of-service interfaces` that apply to a port, the most specific last.
pub(super) fn interface_sections(config: &Config, patterns: &[&str], port: &str) -> Vec<String> {
    let bundle = bundle_of(config, port);
    let mut matching = Vec::from_iter(patterns.iter().copied().filter(|pattern| {
        *pattern == "all"
            || matches_pattern(pattern, port)
            || bundle.is_some_and(|bundle| matches_pattern(pattern, bundle))
    }));
    matching.sort_by_key(|pattern| (*pattern != "all", pattern.len(), *pattern));
    matching
        .into_iter()
        .chain(bundle)
        .chain([port])
        .map(|name| cos_section("interfaces", name))
        .collect()
}

/// The wildcards under `class-of-service interfaces`.
pub(super) fn interface_patterns(config: &Config) -> Vec<&str> {
    config
        .section_names(&format!("{COS} interfaces"))
        .into_iter()
        .filter(|name| name.contains('*') || *name == "all")
        .collect()
}

/// The names of a port's DSCP and PCP classifiers, its scheduler map, and its
/// congestion-notification profile, which sets PFC.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct BoundProfiles<'a> {
    pub dscp: Option<&'a str>,
    pub pcp: Option<&'a str>,
    pub schedulers: Option<&'a str>,
    pub notification: Option<&'a str>,
}

impl<'a> BoundProfiles<'a> {
    /// Later `sections` override earlier ones.
    pub fn of(config: &'a Config, sections: &[String]) -> Result<Self, Error> {
        let mut bound = Self::default();
        for section in sections {
            config.read(&[section], |words| {
                match if words[0] == "unit" { words.get(2..).unwrap_or_default() } else { words } {
                    ["classifiers", "dscp", name] => bound.dscp = Some(name),
                    ["classifiers", "ieee-802.1", name] => bound.pcp = Some(name),
                    ["scheduler-map", name] => bound.schedulers = Some(name),
                    ["congestion-notification-profile", name] => bound.notification = Some(name),
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
        }
        Ok(bound)
    }
}
