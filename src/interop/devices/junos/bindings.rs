//! The `class-of-service` sections that apply to a port.

use crate::interop::devices::common::Config;

pub(super) const COS: &str = "class-of-service";

pub(super) fn section(kind: &str, name: &str) -> String {
    format!("{COS} {kind} {name}")
}

/// Whether a name fits a pattern with `*` in it.
pub(super) fn fits(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.trim_matches(['<', '>']).split('*');
    let rest = name.strip_prefix(parts.next().unwrap_or_default());
    match parts.next_back() {
        None => rest == Some(""),
        Some(last) => parts
            .fold(rest, |rest, part| Some(rest?.split_once(part)?.1))
            .is_some_and(|rest| rest.ends_with(last)),
    }
}

/// The sections under `class-of-service interfaces` that reach a port, the most particular last.
pub(super) fn bindings(config: &Config, patterns: &[&str], port: &str) -> Vec<String> {
    let own = format!("interfaces {port}");
    let bundle = ["ether-options", "gigether-options"]
        .iter()
        .find_map(|options| config.read_value(&[&own], &format!("{options} 802.3ad")));
    let mut fitting = Vec::from_iter(patterns.iter().copied().filter(|pattern| {
        *pattern == "all"
            || fits(pattern, port)
            || bundle.is_some_and(|bundle| fits(pattern, bundle))
    }));
    fitting.sort_by_key(|pattern| pattern.len());
    fitting
        .into_iter()
        .chain(bundle)
        .chain([port])
        .map(|name| section("interfaces", name))
        .collect()
}

pub(super) fn patterns(config: &Config) -> Vec<&str> {
    config
        .section_names(&format!("{COS} interfaces"))
        .into_iter()
        .filter(|name| name.contains('*') || *name == "all")
        .take(64)
        .collect()
}
