//! An edge list under a header of counts, whose fields differ from fork to fork.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::{Value, json};

use crate::interop::rows::{Row, counted, in_file, rows};
use crate::scenario::topology::Wiring;
use crate::scenario::{Error, Source, limits};

#[derive(Debug)]
pub(super) struct Graph {
    pub switches: BTreeSet<u32>,
    /// Hosts that have a link.
    pub hosts: BTreeSet<u32>,
    pub links: Vec<(u32, u32, Wiring)>,
    /// Each node's neighbours, in the order of its ports.
    pub ports: HashMap<u32, Vec<(u32, Wiring)>>,
}

impl Graph {
    pub fn read(source: &Source, notes: &mut Vec<String>) -> Result<Self, Error> {
        let all: Vec<Row> = rows(source).skip_while(|row| !row.is_numeric()).collect();
        let (header, rest) = all.split_first().ok_or_else(|| {
            in_file(source, "there is no header of counts", "give an ns-3 topology file")
        })?;
        let (switch_count, link_count) = declared_counts(source, header, notes)?;
        let nodes = header.get::<u32>(0, "a count")? as usize;
        if switch_count == 0 && nodes > 2 {
            return Err(header.error(
                "it has no switches, so its hosts would have to forward, which NICs do not",
                "put a switch at each host",
            ));
        }
        if nodes as u64 > limits::HOSTS + limits::SWITCHES {
            return Err(header.error(
                format!("{nodes} nodes are over the limit"),
                "simulate a part of the fabric",
            ));
        }
        let node = |row: &Row, column| match row.get::<u32>(column, "a node's number")? {
            id if (id as usize) < nodes => Ok(id),
            id => Err(row.error(
                format!("there is no node {id}"),
                format!("the header declares {nodes}, counted from 0"),
            )),
        };
        let mut switches = BTreeSet::new();
        let mut listed = 0;
        let mut rest = rest;
        while let Some((row, tail)) = rest.split_first().filter(|_| listed < switch_count) {
            (0..row.words.len())
                .try_for_each(|column| node(row, column).map(|id| _ = switches.insert(id)))?;
            (listed, rest) = (listed + row.words.len(), tail);
        }
        if (listed, switches.len()) != (switch_count, switch_count) {
            return Err(header.error(
                format!(
                    "the header declares {switch_count} switches, but {} are listed",
                    switches.len()
                ),
                "mend the count or the list",
            ));
        }
        let mut graph =
            Self { switches, hosts: BTreeSet::new(), links: Vec::new(), ports: HashMap::new() };
        for row in counted(header, rest, link_count, "links", notes)? {
            let wiring = Wiring {
                rate: row.quantity(2, "a rate", "bps")?,
                delay: row.quantity(3, "a delay", "")?,
            };
            if row.get::<f64>(4, "an error rate")? != 0.0 {
                return Err(row.error(
                    "links with an error rate cannot be imported",
                    "make it 0, and set `switch.loss` on the ports instead",
                ));
            }
            graph.add(node(row, 0)?, node(row, 1)?, wiring);
        }
        let unlinked = nodes - graph.hosts.len() - switch_count;
        notes.extend((unlinked > 0).then(|| format!("ignored {unlinked} hosts that have no link")));
        Ok(graph)
    }

    fn add(&mut self, a: u32, b: u32, wiring: Wiring) {
        self.links.push((a, b, wiring));
        for (node, peer) in [(a, b), (b, a)] {
            self.ports.entry(node).or_default().push((peer, wiring));
            self.hosts.extend(Some(node).filter(|node| !self.switches.contains(node)));
        }
    }

    /// Names keep ns-3's numbers.
    pub fn name(&self, node: u32) -> String {
        format!("{}{node}", if self.switches.contains(&node) { "switch" } else { "host" })
    }

    /// Folds `step` along a shortest path from a host to each host that it can reach.
    pub fn reach<T: Copy>(
        &self,
        from: u32,
        start: T,
        step: impl Fn(T, Wiring) -> T,
    ) -> HashMap<u32, T> {
        let mut found = HashMap::from([(from, start)]);
        let mut frontier = VecDeque::from([from]);
        while let Some(node) = frontier.pop_front() {
            for &(peer, wiring) in self.ports.get(&node).into_iter().flatten() {
                if !found.contains_key(&peer) {
                    found.insert(peer, step(found[&node], wiring));
                    frontier.extend(self.switches.get(&peer));
                }
            }
        }
        found.retain(|node, _| *node != from && self.hosts.contains(node));
        found
    }

    pub fn to_json(&self) -> Value {
        let links = self.links.iter().map(|&(a, b, Wiring { rate, delay })| json!({ "from": self.name(a), "to": self.name(b), "rate": rate, "delay": delay }));
        let names = |stem, ids: &BTreeSet<u32>| {
            (!ids.is_empty()).then(|| format!("{stem}[{}]", ranges(ids.iter().copied())))
        };
        json!({ "kind": "graph", "hosts": names("host", &self.hosts), "switches": names("switch", &self.switches), "links": Value::from_iter(links) })
    }
}

/// Rising numbers as `0-3,7`.
pub(super) fn ranges(numbers: impl Iterator<Item = u32>) -> String {
    let numbers: Vec<u32> = numbers.collect();
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [only] => only.to_string(),
        _ => format!("{}-{}", run[0], run[run.len() - 1]),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// The header's counts of switches and of links, wherever its fork puts them.
fn declared_counts(
    source: &Source,
    header: &Row,
    notes: &mut Vec<String>,
) -> Result<(usize, usize), Error> {
    let count = |column| header.get::<u32>(column, "a count").map(|count| count as usize);
    let (dialect, switch_count, link_count) = match header.words[..] {
        [_, _, _] => ("HPCC (nodes, switches, links)", count(1)?, count(2)?),
        [_, _, _, _] => ("PowerTCP (nodes, switches, ToRs, links)", count(1)?, count(3)?),
        [_, _, _, _, _, last] if last.parse::<f64>().is_ok() => (
            "Reverie (nodes, switches, ToRs, links, two capacities that are ignored)",
            count(1)?,
            count(3)?,
        ),
        [_, _, _, _, _, _] => {
            notes.push(
                "assumed that NVSwitches are Ethernet switches, and ignored the GPU type".into(),
            );
            (
                "SimAI (nodes, GPUs a server, NVSwitches, switches, links, GPU type)",
                count(2)? + count(3)?,
                count(4)?,
            )
        }
        _ => {
            return Err(header.error(
                format!("no known topology has a header of {} fields", header.words.len()),
                "give a file that starts with its counts of nodes, switches and links",
            ));
        }
    };
    notes.push(format!("read {} as {dialect}; a bare rate is bits a second", source.name));
    Ok((switch_count, link_count))
}
