//! Cabling plans as topologies: PTM's DOT, containerlab's YAML, and tables of links.

mod containerlab;
mod dot;
mod dot_tokens;
mod plan;
mod table;

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use plan::{CablingPlan, End, Link, NodeRole};
use serde_json::{Value, json};

use super::devices::ImportAccount;
use super::rows::{at_line, in_file};
use crate::scenario::{Error, Source, limits};
use crate::units::Rate;

/// A topology file's JSON. Names in `hosts` may end in `*`, and `rate` is that of links that state none.
pub(crate) fn import(
    source: &Source,
    hosts: Option<&[String]>,
    rate: Option<Rate>,
    account: &mut ImportAccount,
) -> Result<Value, Error> {
    let CablingPlan { links, roles } = read(source)?;
    let links = fabric_links(source, links, &roles, account)?;
    if links.is_empty() || links.len() as u64 > limits::LINKS {
        return Err(in_file(
            source,
            format!("it has {} links of a fabric", links.len()),
            format!("give from 1 to {}", limits::LINKS),
        ));
    }
    let [host_names, switch_names] = hosts_and_switches(&links, hosts, &roles);
    if host_names.is_empty() {
        return Err(in_file(
            source,
            "no node can be told to be a host",
            "name them with --hosts, such as 'gpu*' or 'node[1-8]'",
        ));
    }
    if hosts.is_none() && host_names.iter().any(|node| !roles.contains_key(*node)) {
        account.assume(format!(
            "that the hosts are {}, by their names and their ports'; --hosts names others",
            crate::analysis::list_first_few(host_names.iter().map(|&node| node.into()))
        ));
    }
    if rate.is_none() && links.iter().any(|link| link.rate.is_none()) {
        account.assume("100Gbps where a link states no rate; --rate gives another");
    }
    if links.iter().any(|link| link.cable.is_none()) {
        account.assume("3 m where a link states no length");
    }
    let mut topology = json!({ "version": 1, "kind": "graph", "hosts": host_names });
    if !switch_names.is_empty() {
        topology["switches"] = json!(switch_names);
    }
    if let Some(rate) = rate {
        topology["link"]["rate"] = json!(rate);
    }
    topology["links"] = links.iter().map(link_json).collect();
    Ok(topology)
}

/// Reads the file in whichever format it has.
fn read(source: &Source) -> Result<CablingPlan, Error> {
    let starts_a_line = |word: &str| {
        let mut lines = source.text.lines();
        lines.any(|line| line.trim_start().trim_start_matches("strict ").starts_with(word))
    };
    if starts_a_line("topology:") {
        containerlab::read(source)
    } else if (starts_a_line("graph") || starts_a_line("digraph")) && source.text.contains('{') {
        dot::read(source)
    } else {
        table::read(source)
    }
}

/// The links that carry data, each once, and with each node spelt as it is first.
fn fabric_links(
    source: &Source,
    links: Vec<Link>,
    roles: &HashMap<String, NodeRole>,
    account: &mut ImportAccount,
) -> Result<Vec<Link>, Error> {
    let is_management = |(node, port): &End| {
        roles.get(node) == Some(&NodeRole::Management)
            || node.contains("oob")
            || port.as_ref().is_some_and(|port| starts_with_any(port, &["mgmt", "management"]))
    };
    let mut kept = Vec::new();
    let mut far_ends = HashMap::<End, (End, usize)>::new();
    let mut spellings = HashMap::new();
    for mut link in links {
        for (node, _) in &mut link.ends {
            *node = spellings.entry(node.to_lowercase()).or_insert(node.clone()).clone();
        }
        let left_out = if link.ends[0].0 == link.ends[1].0 {
            Some("a link from a node to itself")
        } else if link.ends.iter().any(is_management) {
            Some("a link of the management network")
        } else {
            let is_repeat =
                far_ends.get(&link.ends[0]).is_some_and(|(far, _)| *far == link.ends[1]);
            is_repeat.then_some("a link that is listed from both ends")
        };
        account.record(left_out.is_none(), &source.name, link.line, left_out.unwrap_or("a link"));
        if left_out.is_some() {
            continue;
        }
        for side in 0..2 {
            let (node, Some(port)) = &link.ends[side] else { continue };
            let far_end = (link.ends[1 - side].clone(), link.line);
            if let Some((_, line)) = far_ends.insert(link.ends[side].clone(), far_end) {
                let cause = format!("{node}:{port} has another cable on line {line}");
                return Err(at_line(source, link.line, cause, "keep the right one"));
            }
        }
        kept.push(link);
    }
    Ok(kept)
}

/// `--hosts` decides which nodes are hosts, or else the file's roles, or else the names.
fn hosts_and_switches<'a>(
    links: &'a [Link],
    hosts: Option<&[String]>,
    roles: &HashMap<String, NodeRole>,
) -> [Vec<&'a str>; 2] {
    const HOST_WORDS: [&str; 9] =
        ["host", "server", "serv", "srv", "gpu", "node", "client", "dgx", "compute"];
    const NIC_PREFIXES: [&str; 8] = ["enp", "ens", "eno", "mlx", "rdma", "nic", "ibp", "roce"];
    let mut ports = IndexMap::<&str, IndexSet<&str>>::new();
    for (node, port) in links.iter().flat_map(|link| &link.ends) {
        ports.entry(node).or_default().extend(port.as_deref());
    }
    let is_host = |node: &&str| match (hosts, roles.get(*node)) {
        (Some(hosts), _) => hosts.iter().any(|name| match name.strip_suffix('*') {
            Some(prefix) => starts_with_any(node, &[&prefix.to_lowercase()]),
            None => node.eq_ignore_ascii_case(name),
        }),
        (None, Some(role)) => *role == NodeRole::Host,
        (None, None) => {
            HOST_WORDS.iter().any(|word| node.to_lowercase().contains(word))
                || ports[*node].iter().any(|port| starts_with_any(port, &NIC_PREFIXES))
        }
    };
    ports.keys().copied().partition(is_host).into()
}

/// `prefixes` are in lower case, and `name` may be in any.
fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    let name = name.to_lowercase();
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

fn link_json(link: &Link) -> Value {
    let Link { ends: [(from, from_port), (to, to_port)], rate, cable, .. } = link;
    let mut entry = json!({
        "from": from, "from_port": from_port, "to": to, "to_port": to_port,
        "rate": rate, "cable": cable,
    });
    entry.as_object_mut().expect("just made").retain(|_, value| !value.is_null());
    entry
}
