//! Juniper Junos, on QFX switches.

mod read;
mod syntax;
mod write;

pub(super) use read::read;
pub(super) use syntax::parse;
pub(super) use write::{skeleton, write};

use super::config::Config;

const COS: &str = "class-of-service";

fn section(kind: &str, name: &str) -> String {
    format!("{COS} {kind} {name}")
}

/// Whether a name fits a pattern with `*` in it.
fn fits(pattern: &str, name: &str) -> bool {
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
fn bindings(config: &Config, patterns: &[&str], port: &str) -> Vec<String> {
    let own = format!("interfaces {port}");
    let bundle = ["ether-options", "gigether-options"]
        .iter()
        .find_map(|options| config.get(&[&own], &format!("{options} 802.3ad")));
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

fn patterns(config: &Config) -> Vec<&str> {
    config
        .named(&format!("{COS} interfaces"))
        .into_iter()
        .filter(|name| name.contains('*') || *name == "all")
        .take(64)
        .collect()
}
