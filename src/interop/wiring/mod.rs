//! Cabling as topologies: PTM's DOT, containerlab's YAML, tables of links, and LLDP neighbours.

mod cables;
mod containerlab;
mod dot;
mod dot_tokens;
mod lldp;
mod plan;
mod roles;
mod table;

use std::collections::{BTreeMap, HashMap, HashSet};

use plan::{CablingPlan, End, Link, NodeRole};
use serde_json::{Value, json};

use super::devices::ImportAccount;
use super::devices::natural_key;
use super::rows::in_file;
use crate::analysis::list_first_few;
use crate::scenario::{Error, Source, limits};
use crate::topology::canonical_interface;
use crate::units::Rate;

/// What the user says that the files do not.
#[derive(Debug, Default)]
pub(crate) struct Options<'a> {
    /// The hosts' names, which may end in `*`.
    pub hosts: Option<&'a [String]>,
    /// The rate of links that state none.
    pub rate: Option<Rate>,
    /// The GPUs of each host.
    pub gpus: Option<u16>,
}

/// A topology file's JSON, which is the same for any order of files, rows and ends.
pub(crate) fn import(
    sources: &[Source],
    options: &Options,
    account: &mut ImportAccount,
) -> Result<Value, Error> {
    let mut plan = read(sources, account)?;
    let mut links = cables::fabric_links(&mut plan, account)?;
    if links.is_empty() || links.len() as u64 > limits::LINKS {
        return Err(in_file(
            &sources[0],
            format!("it has {} links of a fabric", links.len()),
            format!("give from 1 to {}", limits::LINKS),
        ));
    }
    let [hosts, switches] = hosts_and_switches(&links, options.hosts, &plan);
    if hosts.is_empty() {
        return Err(in_file(
            &sources[0],
            "no node can be told to be a host",
            "name them with --hosts, such as 'gpu*' or 'node[1-8]'",
        ));
    }
    if options.hosts.is_none() && hosts.iter().any(|node| plan.role(node).is_none()) {
        account.assume(format!(
            "that the hosts are {}, by their names and their ports'; --hosts names others",
            list_first_few(hosts.iter().cloned())
        ));
    }
    if options.rate.is_none() && links.iter().any(|link| link.rate.is_none()) {
        account.assume("100Gbps where a link states no rate; --rate gives another");
    }
    if links.iter().any(|link| link.cable.is_none()) {
        account.assume("3 m where a link states no length");
    }
    let is_host = HashSet::from_iter(hosts.iter().map(String::as_str));
    sort(&mut links, &is_host);
    let mut topology = json!({ "version": 1, "kind": "graph", "hosts": hosts });
    if !switches.is_empty() {
        topology["switches"] = json!(switches);
    }
    if let Some(gpus) = gpus_per_host(&links, &is_host, options.gpus, account) {
        topology["server"]["gpus"] = json!(gpus);
    }
    if let Some(rate) = options.rate {
        topology["link"]["rate"] = json!(rate);
    }
    topology["links"] = links.iter().map(link_json).collect();
    Ok(topology)
}

/// Reads each file in whichever format it has.
fn read<'a>(sources: &'a [Source], account: &mut ImportAccount) -> Result<CablingPlan<'a>, Error> {
    let mut plan = CablingPlan::default();
    let mut neighbours = Vec::new();
    for source in sources {
        let starts_a_line = |word: &str| {
            let mut lines = source.text.split(['\r', '\n']).map(str::to_lowercase);
            lines.any(|line| line.trim_start().trim_start_matches("strict ").starts_with(word))
        };
        if starts_a_line("topology:") {
            containerlab::read(source, &mut plan, account)?;
        } else if (starts_a_line("graph") || starts_a_line("digraph")) && source.text.contains('{')
        {
            dot::read(source, &mut plan)?;
        } else if !table::read(source, &mut plan)? && !lldp::read(source, &mut neighbours, account)?
        {
            return Err(in_file(
                source,
                "it is not DOT, containerlab's YAML or a list of LLDP neighbours, and no row labels two columns of devices",
                "label them like StartDevice,StartPort,EndDevice,EndPort,Speed",
            ));
        }
    }
    lldp::add_links(neighbours, &mut plan, account);
    Ok(plan)
}

/// `--hosts` decides which nodes are hosts, or else the files' roles, or else the names.
fn hosts_and_switches(
    links: &[Link],
    hosts: Option<&[String]>,
    plan: &CablingPlan,
) -> [Vec<String>; 2] {
    let mut has_nic = HashMap::<&str, bool>::new();
    for (node, port) in links.iter().flat_map(|link| &link.ends) {
        *has_nic.entry(node).or_default() |= port.as_deref().is_some_and(roles::is_nic_name);
    }
    let given = hosts.into_iter().flatten().map(|name| name.to_lowercase());
    let (patterns, names): (HashSet<_>, HashSet<_>) = given.partition(|name| name.ends_with('*'));
    let is_host = |node: &String| match (hosts, plan.role(node)) {
        (Some(_), _) => {
            let node = node.to_lowercase();
            names.contains(&node)
                || patterns.iter().any(|pattern| node.starts_with(pattern.trim_end_matches('*')))
        }
        (None, Some(role)) => role == NodeRole::Host,
        (None, None) => {
            !roles::is_switch_name(node) && (roles::is_host_name(node) || has_nic[node.as_str()])
        }
    };
    let mut nodes = Vec::from_iter(has_nic.keys().map(|&node| node.to_owned()));
    nodes.sort_by_cached_key(|node| natural_key(&node.to_lowercase()));
    nodes.into_iter().partition(is_host).into()
}

/// Ports are numbered in the order of the links, and GPUs take NICs in that order. So hosts' links
/// come first, by the NIC's name, and by the switch's where the NIC has none.
fn sort(links: &mut [Link], hosts: &HashSet<&str>) {
    let key = |(node, port): &End| {
        let port = natural_key(&canonical_interface(port.as_deref().unwrap_or_default()));
        (!hosts.contains(node.as_str()), natural_key(&node.to_lowercase()), port)
    };
    links.iter_mut().for_each(|link| link.ends.sort_by_key(key));
    links.sort_by_cached_key(|link| {
        (link.ends.each_ref().map(key), link.rate, link.cable.map(|cable| cable.delay()))
    });
}

/// The number of GPUs to state: that given, or one for each NIC of the commonest kind of server.
fn gpus_per_host(
    links: &[Link],
    hosts: &HashSet<&str>,
    given: Option<u16>,
    account: &mut ImportAccount,
) -> Option<u16> {
    let mut nics = BTreeMap::<&str, Vec<Option<Rate>>>::new();
    for link in links {
        for (host, _) in link.ends.iter().filter(|(node, _)| hosts.contains(node.as_str())) {
            nics.entry(host).or_default().push(link.rate);
        }
    }
    let mixed = nics.iter().find(|(_, rates)| rates.iter().any(|rate| *rate != rates[0]));
    if let Some((host, _)) = mixed {
        account.assume(format!(
            "that every NIC of {host} carries the job, although their rates differ; leave out the cables of storage and front-end networks"
        ));
    }
    let mut servers = BTreeMap::<usize, usize>::new();
    nics.values()
        .filter(|own| own.len() > 1)
        .for_each(|own| *servers.entry(own.len()).or_default() += 1);
    let commonest = servers.into_iter().max_by_key(|&(_, count)| count).map(|(nics, _)| nics);
    let gpus = given.or(commonest.map(|nics| nics.min(limits::GPUS_PER_HOST as usize) as u16))?;
    if given.is_none() {
        account.assume(format!(
            "{gpus} GPUs in each host, one for each NIC; --gpus gives another number"
        ));
    }
    if commonest.is_some() && gpus > 1 {
        account.assume("that a host's GPUs take its NICs in the order of the NICs' names, or else of their switches'");
    }
    let is_unnamed = |(node, port): &End| {
        port.is_none() && nics.get(node.as_str()).is_some_and(|own| own.len() > 1)
    };
    if gpus > 1 && links.iter().flat_map(|link| &link.ends).any(is_unnamed) {
        account.assume("that NICs without names are on their rails; swapped cables cannot be seen without the names, which `lldpcli configure lldp portidsubtype ifname` advertises");
    }
    Some(gpus)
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
