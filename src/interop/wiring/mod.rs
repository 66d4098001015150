//! Cabling plans as topologies: PTM's DOT, containerlab's YAML, and tables of links.

mod containerlab;
mod dot;
mod table;

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::devices::ImportAccount;
use super::rows::{at_line, in_file};
use crate::scenario::{Error, Source, limits};
use crate::units::{Length, Rate};

/// A node, and its interface if that is named.
type End = (String, Option<String>);

#[derive(Debug, Default)]
struct Link {
    line: usize,
    ends: [End; 2],
    rate: Option<Rate>,
    cable: Option<Length>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Role {
    Host,
    Switch,
    Management,
}

#[derive(Debug, Default)]
struct Plan {
    links: Vec<Link>,
    /// Where the file gives them.
    roles: HashMap<String, Role>,
}

/// `hosts` may end in `*`, and `rate` is that of links that state none.
pub(crate) fn import(
    source: &Source,
    hosts: Option<&[String]>,
    rate: Option<Rate>,
    ledger: &mut ImportAccount,
) -> Result<Value, Error> {
    let starts_a_line = |word: &str| {
        source
            .text
            .lines()
            .any(|line| line.trim_start().trim_start_matches("strict ").starts_with(word))
    };
    let Plan { links, roles } = match () {
        () if starts_a_line("topology:") => containerlab::read(source),
        () if (starts_a_line("graph") || starts_a_line("digraph")) && source.text.contains('{') => {
            dot::read(source)
        }
        () => table::read(source),
    }?;
    let (mut kept, mut far_ends, mut spellings) =
        (Vec::new(), HashMap::<End, (End, usize)>::new(), HashMap::new());
    for mut link in links {
        link.ends.iter_mut().for_each(|(node, _)| {
            *node = spellings.entry(node.to_lowercase()).or_insert(node.clone()).clone()
        });
        let is_management = |(node, port): &End| {
            roles.get(node) == Some(&Role::Management)
                || node.contains("oob")
                || port.as_ref().is_some_and(|port| {
                    ["mgmt", "management"].iter().any(|word| port.to_lowercase().starts_with(word))
                })
        };
        let why = match () {
            () if link.ends[0].0 == link.ends[1].0 => "a link from a node to itself",
            () if link.ends.iter().any(is_management) => "a link of the management network",
            () if far_ends.get(&link.ends[0]).is_some_and(|(far, _)| *far == link.ends[1]) => {
                "a link that is listed from both ends"
            }
            () => "",
        };
        ledger.record(
            why.is_empty(),
            &source.name,
            link.line,
            if why.is_empty() { "a link" } else { why },
        );
        for side in (0..2).filter(|&side| why.is_empty() && link.ends[side].1.is_some()) {
            if let Some((_, line)) =
                far_ends.insert(link.ends[side].clone(), (link.ends[1 - side].clone(), link.line))
            {
                let (node, port) = &link.ends[side];
                return Err(at_line(
                    source,
                    link.line,
                    format!(
                        "{node}:{} has another cable on line {line}",
                        port.as_deref().unwrap_or_default()
                    ),
                    "keep the right one",
                ));
            }
        }
        kept.extend(why.is_empty().then_some(link));
    }
    if kept.is_empty() || kept.len() as u64 > limits::LINKS {
        return Err(in_file(
            source,
            format!("it has {} links of a fabric", kept.len()),
            format!("give from 1 to {}", limits::LINKS),
        ));
    }
    let mut nodes = IndexMap::<&str, IndexSet<&str>>::new();
    kept.iter()
        .flat_map(|link| &link.ends)
        .for_each(|(node, port)| nodes.entry(node).or_default().extend(port.as_deref()));
    let is_host = |(node, ports): &(&&str, &IndexSet<&str>)| match (hosts, roles.get(**node)) {
        (Some(hosts), _) => hosts.iter().any(|name| {
            name.strip_suffix('*').map_or(node.eq_ignore_ascii_case(name), |start| {
                node.to_lowercase().starts_with(&start.to_lowercase())
            })
        }),
        (_, Some(role)) => *role == Role::Host,
        _ => {
            let is_nic = |port: &&str| {
                ["enp", "ens", "eno", "mlx", "rdma", "nic", "ibp", "roce"]
                    .iter()
                    .any(|start| port.to_lowercase().starts_with(start))
            };
            ["host", "server", "serv", "srv", "gpu", "node", "client", "dgx", "compute"]
                .iter()
                .any(|word| node.to_lowercase().contains(word))
                || ports.iter().any(is_nic)
        }
    };
    let (own, switches): (Vec<_>, Vec<_>) = nodes.iter().partition(is_host);
    let [own, switches] =
        [own, switches].map(|nodes| Vec::from_iter(nodes.into_iter().map(|(node, _)| *node)));
    if own.is_empty() {
        return Err(in_file(
            source,
            "no node can be told to be a host",
            "name them with --hosts, such as 'gpu*' or 'node[1-8]'",
        ));
    }
    if hosts.is_none() && own.iter().any(|node| !roles.contains_key(*node)) {
        ledger.assume(format!(
            "that the hosts are {}, by their names and their ports'; --hosts names others",
            crate::analysis::some_of(own.iter().map(|&node| node.into()))
        ));
    }
    if rate.is_none() && kept.iter().any(|link| link.rate.is_none()) {
        ledger.assume("100Gbps where a link states no rate; --rate gives another");
    }
    if kept.iter().any(|link| link.cable.is_none()) {
        ledger.assume("3 m where a link states no length");
    }
    let entry = |Link { ends: [(from, from_port), (to, to_port)], rate, cable, .. }: &Link| {
        let mut entry = json!({ "from": from, "from_port": from_port, "to": to, "to_port": to_port, "rate": rate, "cable": cable });
        entry.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
        entry
    };
    let mut topology = json!({ "version": 1, "kind": "graph", "hosts": own });
    (!switches.is_empty()).then(|| topology["switches"] = json!(switches));
    rate.into_iter().for_each(|rate| topology["link"]["rate"] = json!(rate));
    topology["links"] = kept.iter().map(entry).collect();
    Ok(topology)
}
