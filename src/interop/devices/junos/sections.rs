//! Sorts the statements that bear on QoS into the sections that the reader looks up.

use std::collections::HashSet;

use super::bindings::{APPLIED_GROUPS, COS, HASHING, INACTIVE};
use super::hierarchy::{Hierarchy, Statement};
use super::interfaces::traffic_marker;
use super::syntax::collect_statements;
use crate::interop::devices::common::{Config, Dialect, bears_on_qos};
use crate::scenario::{Error, Source};

pub(crate) fn parse(sources: &[&Source]) -> Result<Config, Error> {
    let mut statements = Vec::new();
    sources.iter().try_for_each(|source| collect_statements(source, &mut statements))?;
    let hierarchy = Hierarchy::resolve(statements)?;
    let mut config = Config::new(Dialect::Junos);
    let mut marked = HashSet::new();
    let mut applied = HashSet::new();
    for (index, statement) in hierarchy.active.iter().enumerate() {
        let words = words_of(statement);
        if let ["interfaces", name, ref rest @ ..] = words[..] {
            let section = vec![format!("interfaces {name}")];
            if name.get(2..3) == Some("-") {
                config.open_section(&section);
            }
            // One marker is enough, and the address or the VLAN itself is not copied.
            if let Some(marker) = traffic_marker(name, rest).filter(|_| marked.insert(name)) {
                config.add(&statement.location, &section, &marker.join(" "))?;
            }
        }
        let Some((section, text)) = split_section(&words) else { continue };
        config.add(&statement.location, &vec![section], &text)?;
        if let Some((location, name)) = hierarchy.applied_by.get(index)
            && applied.insert((location, name))
        {
            config.add(location, &vec![APPLIED_GROUPS.into()], name)?;
        }
    }
    let inactive = hierarchy.inactive.iter().map(|each| (INACTIVE, each));
    for (tag, statement) in inactive.chain(hierarchy.unused.iter().map(|each| ("unused:", each))) {
        let words = words_of(statement);
        let (group, path) =
            words.split_at(if words[0] == "groups" { words.len().min(2) } else { 0 });
        if let Some((section, text)) = split_section(path) {
            let section = [&[tag], group, &[&section]].concat().join(" ");
            config.add(&statement.location, &vec![section], &text)?;
        }
    }
    Ok(config)
}

fn words_of(statement: &Statement) -> Vec<&str> {
    statement.words.iter().map(String::as_str).collect()
}

/// A statement's section and the rest of its text, if it bears on QoS.
fn split_section(words: &[&str]) -> Option<(String, String)> {
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let section_words = match words {
        _ if has_any(&["description", "apply-groups", "apply-groups-except"]) => return None,
        [COS, "classifiers", ..] => 4,
        [COS, "forwarding-classes" | "shared-buffer", ..] => 2,
        [COS, ..] => 3,
        ["interfaces", _, "disable"] | ["interfaces", _, "unit", _, "disable"] => 2,
        ["interfaces", ..] if has_any(&["802.3ad", "number-of-sub-ports", "dlb"]) => 2,
        _ if words.iter().copied().take(2).eq(HASHING.split(' ')) => 2,
        // These have secrets, or names that say nothing of what the device does.
        ["system" | "security" | "snmp" | "access" | "event-options", ..] => return None,
        ["policy-options", ..] if !has_any(&["load-balance", "cos-next-hop-map"]) => return None,
        ["firewall", ..] if has_any(&["loss-priority", "dynamic-load-balance"]) => 2,
        _ if bears_on_qos(words) => 2,
        _ => return None,
    };
    let (section, rest) = words.split_at(section_words.min(words.len()));
    Some((section.join(" "), rest.join(" ")))
}
