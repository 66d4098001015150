//! All that the files of one moment say: their counters, and what was not understood.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::cells::{Problem, bad_count, is_absent, scaled_count};
use super::labels::Known;
use super::nics::NicCounters;
use crate::analysis::counters::{OTHER, is_gauge};
use crate::results::measured::Counters;

/// Whether a table has the rows in which every counter is 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ZeroRows {
    Omitted,
    /// It has none, and the file does not show its command.
    Unclear,
    Shown,
}

/// Where in a device's output a line is.
#[derive(Debug, Default)]
pub(super) struct Context {
    /// The switch.
    pub node: String,
    /// The last command, in lower case, if the file shows it.
    pub command: String,
    /// The port that the last heading or command named.
    pub port: Option<String>,
}

impl Context {
    pub fn port(&self) -> &str {
        self.port.as_deref().unwrap_or("port")
    }
}

/// One figure of a switch's output.
pub(super) struct Figure<'a> {
    pub port: &'a str,
    pub queue: Option<&'a str>,
    pub known: Option<Known>,
    /// What the output calls it.
    pub label: &'a str,
    /// What sets it apart from other parts of the same counter, such as a drop precedence.
    pub part: &'a str,
    pub cell: &'a str,
}

/// A counter's parts, by the sum in the table of labels that gave them.
type Sums = BTreeMap<&'static str, BTreeMap<String, u64>>;

#[derive(Default)]
pub(super) struct Reading {
    pub nics: NicCounters,
    /// By switch and port, and then by counter.
    switches: BTreeMap<(String, String), BTreeMap<String, Sums>>,
    /// The tables that were seen, by switch and the pattern of a counter's name.
    pub tables: BTreeMap<(String, &'static str), ZeroRows>,
    /// The switches on which a command left out rows of zeros, and so perhaps a whole table.
    pub filtered: BTreeSet<String>,
    /// What bears on QoS and was not read as a counter, by a key that both dumps share.
    pub unread: IndexMap<String, String>,
    pub notes: BTreeSet<String>,
    /// The machines that prompts name.
    pub hosts: BTreeSet<String>,
    /// How many counters and known tables there were.
    pub items: usize,
}

/// Whether a port's counts repeat those of physical ports, or are not of the fabric.
pub(crate) fn is_outside_fabric(port: &str) -> bool {
    let port = port.to_lowercase();
    let kind = port.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let kinds = "po portchannel port-channel ae bond vlan vl irb lo loopback mgmt ma management em \
        fxp me cpu";
    port.contains('.') || kinds.split_whitespace().any(|each| each == kind)
}

impl Reading {
    /// Files a figure under its meaning or, if it has none, under its label.
    pub fn add(&mut self, node: &str, figure: &Figure) -> Result<(), Problem> {
        let &Figure { port, queue, label, part, cell, .. } = figure;
        let known = figure.known.filter(|_| !is_outside_fabric(port));
        let Some((value, is_rounded)) = scaled_count(cell) else {
            return match known {
                Some(_) if is_absent(cell) => {
                    let text = format!("{label}, where the switch prints {cell}");
                    self.unread.insert(text.to_lowercase(), text);
                    Ok(())
                }
                Some(_) => Err(bad_count(label, cell)),
                None => Ok(()),
            };
        };
        let name = match (known, figure.known) {
            (Some(known), _) => known.name(queue),
            (None, Some(_)) => format!("{OTHER}{} of {port}", label.to_lowercase()),
            (None, None) => format!("{OTHER}{}", label.to_lowercase()),
        };
        if is_rounded && name.ends_with("drops") && known.is_some() {
            self.notes.insert(format!("{label} is rounded, as NVUE prints this count of packets as a size; `-o json` gives it whole"));
        }
        self.items += 1;
        let may_repeat = known.is_none() || is_gauge(&name);
        let counters = self.switches.entry((node.into(), port.into())).or_default();
        let parts = counters.entry(name).or_default().entry(known.map_or("", |known| known.sum));
        let key = format!("{} {queue:?} {part}", label.to_lowercase());
        let own = parts.or_default().entry(key).or_insert(value);
        if *own != value && !may_repeat {
            return Err((
                format!("{label} of {node} {port} is here twice, as {own} and as {value}"),
                "keep each moment's output in a file of its own, and each switch's too unless the prompts name it",
            ));
        }
        *own = value.max(*own);
        Ok(())
    }

    /// Records that a table of these counters is in the dump, even if it has no row.
    pub fn add_table(&mut self, node: &str, pattern: &'static str, zero_rows: ZeroRows) {
        self.items += 1;
        let own = self.tables.entry((node.into(), pattern)).or_insert(zero_rows);
        if *own == ZeroRows::Unclear {
            *own = zero_rows;
        }
    }

    pub fn zero_rows(&self, node: &str, pattern: &str) -> Option<ZeroRows> {
        let own = self.tables.range((node.to_owned(), "")..);
        own.take_while(|((each, _), _)| each == node)
            .find(|((_, each), _)| *each == pattern)
            .map(|(_, rows)| *rows)
    }

    pub fn ports(&self) -> impl Iterator<Item = &(String, String)> {
        self.switches.keys()
    }

    /// Every counter. `spelling` gives the one name of a port that commands abbreviate differently.
    pub fn counters(&self, spelling: impl Fn(&str, &str) -> String) -> Counters {
        let mut counters = self.nics.counters.clone();
        for ((node, port), own) in &self.switches {
            let filed = counters.entry(format!("{node} {}", spelling(node, port))).or_default();
            for (name, sums) in own {
                let values = sums.values().flat_map(|parts| parts.values().copied());
                // Two commands may show one counter, cleared at different times, so both dumps
                // must take it from the same one.
                let first = sums.values().take(1).flat_map(|parts| parts.values().copied());
                let value =
                    if is_gauge(name) { values.max() } else { first.reduce(u64::saturating_add) };
                filed.entry(name.clone()).or_insert(value);
            }
        }
        counters
    }
}
