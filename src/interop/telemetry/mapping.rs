//! The user's file that names the series, nodes, ports and queues that are not known.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

use super::labels::SeriesName;
use super::names::{self, Identity};
use crate::Error;
use crate::analysis::counters::signals::switch_parts;
use crate::scenario::{Source, check_version, decode};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Mapping {
    #[serde(rename = "version")]
    _version: Option<u32>,
    series: Vec<Rule>,
    /// Each has names in the files, in lower case, with those to take in their place.
    nodes: IndexMap<String, String>,
    ports: IndexMap<String, String>,
    queues: IndexMap<String, u8>,
}

/// What some series are. The first rule that matches counts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    /// Text in the series' name or labels. Without it, the rule is for every unknown series.
    #[serde(rename = "match")]
    text: Option<String>,
    /// Text in the file's path.
    file: Option<String>,
    counter: String,
    /// Whether the values are the counter's rise in a second. By default they are if the series has
    /// no name, or if they have such a unit.
    pub rate: Option<bool>,
    scale: Option<f64>,
    /// A label that has the name, or else the name itself.
    node: Option<String>,
    port: Option<String>,
}

impl Mapping {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let source = Source::read(path)?;
        let located = |error: Error| {
            let key = error.key().to_owned();
            source.locate(error, &key)
        };
        let value = source.value()?;
        check_version(&value).map_err(located)?;
        let mapping: Self = decode(&value).map_err(located)?;
        for (index, rule) in mapping.series.iter().enumerate() {
            rule.check().map_err(|error| located(error.under(format!("series[{index}]"))))?;
        }
        Ok(mapping)
    }

    /// The rule for a series of `file`, which rocelab may know by itself.
    pub(super) fn rule(&self, series: &SeriesName, file: &str, is_known: bool) -> Option<&Rule> {
        let text =
            if self.series.is_empty() { String::new() } else { series.to_string().to_lowercase() };
        self.series.iter().find(|rule| {
            rule.text.as_ref().map_or(!is_known, |part| text.contains(&part.to_lowercase()))
                && rule.file.as_ref().is_none_or(|part| file.contains(part))
        })
    }

    pub(super) fn node<'a>(&'a self, name: &'a str) -> &'a str {
        self.nodes.get(&name.to_lowercase()).map_or(name, String::as_str)
    }

    /// An entry for `NODE PORT` comes before one for the port on any node.
    pub(super) fn port<'a>(&'a self, node: &str, name: &'a str) -> &'a str {
        let short = node.split('.').next().unwrap_or(node);
        let on = |node| [" ", "/"].map(|between| format!("{node}{between}{name}"));
        let keys = [&on(node)[..], &on(short), &[name.into()]].concat();
        keys.iter().find_map(|key| self.ports.get(&key.to_lowercase())).map_or(name, String::as_str)
    }

    /// A queue's priority if that is clear, and otherwise its name as a part of a counter's.
    pub(super) fn queue(&self, name: &str) -> String {
        let name = name.to_lowercase();
        let number = ["uc", "queue", "q", "tc"].iter().find_map(|start| name.strip_prefix(start));
        let number = number.unwrap_or(&name).trim_start_matches(['-', '_', ' ']).parse::<u8>().ok();
        match self.queues.get(&name).copied().or(number) {
            Some(priority) => priority.to_string(),
            None => name.chars().filter(char::is_ascii_alphanumeric).collect(),
        }
    }
}

impl Rule {
    fn check(&self) -> Result<(), Error> {
        let name = self.counter.replace('N', "0");
        if switch_parts(&name, &[]).is_empty() && !names::is_nic_counter(&name) {
            let remedy = "name one such as queue3_marks, pfc3_rx, port_bytes, rx_prio3_pause_duration or rdma_rx_bytes, as docs/telemetry.md lists them";
            return Err(Error::new("counter", format!("`{}` is not known", self.counter), remedy));
        }
        if self.scale.is_some_and(|scale| scale <= 0.0) {
            return Err(Error::new(
                "scale",
                "is not above 0",
                "give the factor to the counter's unit",
            ));
        }
        Ok(())
    }

    pub fn identity(&self) -> Identity {
        Identity { counter: self.counter.clone(), factor: self.scale.unwrap_or(1.0) }
    }

    /// The names of the node and the port, where the rule says how to find them.
    pub fn place<'a>(&'a self, series: &'a SeriesName) -> [Option<&'a str>; 2] {
        [&self.node, &self.port].map(|given| {
            let given = given.as_deref()?;
            Some(series.label(&[&given.to_lowercase().replace('-', "_")]).unwrap_or(given))
        })
    }
}
