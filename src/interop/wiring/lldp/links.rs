//! From what each device sees to links. A link between two listed devices is reported twice.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;

use super::record::{Neighbour, is_mac};
use crate::interop::devices::ImportAccount;
use crate::interop::devices::natural_key;
use crate::interop::wiring::plan::{CablingPlan, Link, NodeRole};
use crate::interop::wiring::roles::{
    is_management_port, is_nic_name, is_switch_name, is_switch_port,
};
use crate::topology::{canonical_interface, is_same_interface};

pub(crate) fn add_links<'a>(
    mut neighbours: Vec<Neighbour<'a>>,
    plan: &mut CablingPlan<'a>,
    account: &mut ImportAccount,
) {
    drop_others(&mut neighbours, account);
    name_nodes(&mut neighbours, account);
    neighbours.sort_by_cached_key(|seen| natural_key(&canonical_interface(&seen.port)));
    set_roles(&neighbours, plan);
    let listed =
        HashSet::<String>::from_iter(neighbours.iter().map(|seen| seen.device.to_lowercase()));
    let mut pairs = BTreeMap::<[String; 2], [Vec<Neighbour>; 2]>::new();
    for seen in neighbours {
        let mut pair = [seen.device.to_lowercase(), seen.peer.to_lowercase()];
        let side = usize::from(pair[0] > pair[1]);
        pair.sort();
        pairs.entry(pair).or_default()[side].push(seen);
    }
    for (pair, [mut ours, mut theirs]) in pairs {
        if pair[0] != pair[1] && pair.iter().all(|node| listed.contains(node)) {
            join_reports(&mut ours, &mut theirs, account);
        }
        plan.links.extend(ours.into_iter().chain(theirs).map(|seen| {
            let ends = [(seen.device, Some(seen.port)), (seen.peer, seen.peer_port)];
            Link { rate: seen.rate, ..Link::new(seen.source, seen.line, ends) }
        }));
    }
    if !listed.is_empty() {
        account.assume("that every host runs LLDP; one that does not is missing from the topology");
    }
}

/// Whether a port is named as Linux names one, and not as a switch does.
fn is_linux_port(port: &str) -> bool {
    port.strip_prefix("eth").is_some_and(|number| number.parse::<u16>().is_ok())
}

/// Drops management ports, and the nameless second neighbour that a NIC's own firmware adds.
fn drop_others(neighbours: &mut Vec<Neighbour>, account: &mut ImportAccount) {
    let devices = neighbours.iter().filter(|seen| !is_linux_port(&seen.port));
    let has_other_ports = HashSet::<String>::from_iter(devices.map(|seen| seen.device.clone()));
    let port = |seen: &Neighbour| (seen.device.clone(), seen.port.clone());
    let named =
        HashSet::<_>::from_iter(neighbours.iter().filter(|seen| !is_mac(&seen.peer)).map(port));
    neighbours.retain(|seen| {
        let is_management = is_management_port(&seen.port)
            || ["eth0", "em0"].contains(&seen.port.as_str())
                && has_other_ports.contains(&seen.device);
        let why = if is_management {
            "a link of the management network"
        } else if is_mac(&seen.peer) && named.contains(&port(seen)) {
            "a second neighbour of one port, without a name"
        } else {
            return true;
        };
        account.record(false, &seen.source.name, seen.line, why);
        false
    });
}

/// Takes the domain off each name, unless two domains share the name.
fn name_nodes(neighbours: &mut [Neighbour], account: &mut ImportAccount) {
    fn short(name: &str) -> &str {
        let is_address = is_mac(name) || name.parse::<IpAddr>().is_ok();
        // NX-OS may add its serial number in brackets.
        name.split(['.', '(']).next().filter(|_| !is_address).unwrap_or(name)
    }
    let mut full_names = HashMap::<String, HashSet<String>>::new();
    for name in neighbours.iter().flat_map(|seen| [&seen.device, &seen.peer]) {
        if name.contains('.') {
            full_names.entry(short(name).to_lowercase()).or_default().insert(name.to_lowercase());
        }
    }
    let usable = |name: &str| {
        let is_shared =
            full_names.get(&short(name).to_lowercase()).is_some_and(|all| all.len() > 1);
        let name = if is_shared { name } else { short(name) };
        name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_./".contains(c), "-")
    };
    for seen in neighbours {
        seen.device = usable(&seen.device);
        if short(&seen.peer).eq_ignore_ascii_case("localhost") {
            account.assume("that each neighbour named localhost is a node of its own");
            seen.peer = format!("localhost-{}-{}", seen.device, seen.port);
        }
        seen.peer = usable(&seen.peer);
    }
}

/// The names of a node's ports show what it is, and so does a MAC address in their place.
fn set_roles(neighbours: &[Neighbour], plan: &mut CablingPlan) {
    let advertised =
        neighbours.iter().map(|seen| (&seen.peer, seen.peer_port.as_ref(), seen.gave_mac));
    let own = neighbours.iter().map(|seen| (&seen.device, Some(&seen.port), false));
    let mut hosts = Vec::new();
    let mut switches = Vec::new();
    for (node, port, gave_mac) in advertised.chain(own) {
        let port = port.map_or("", String::as_str);
        let is_nic = is_nic_name(port) || is_linux_port(port);
        if is_switch_name(node) || is_switch_port(port) && !is_nic {
            switches.push(node);
        } else if is_nic || gave_mac {
            hosts.push(node);
        }
    }
    hosts.into_iter().for_each(|node| plan.set_role(node, NodeRole::Host));
    switches.into_iter().for_each(|node| plan.set_role(node, NodeRole::Switch));
}

/// Gives both reports of each link between two devices the ports' own names. A port may advertise
/// an alias or an address, so the reports that match by no name are paired in order.
fn join_reports<'a>(
    ours: &mut [Neighbour<'a>],
    theirs: &mut [Neighbour<'a>],
    account: &mut ImportAccount,
) {
    let names = |seen: &Neighbour, other: &Neighbour| {
        seen.peer_port.as_ref().is_some_and(|port| is_same_interface(port, &other.port))
    };
    let mut free = Vec::from_iter(theirs);
    let mut unmatched = Vec::new();
    let join = |own: &mut Neighbour, other: &mut Neighbour| {
        own.peer_port = Some(other.port.clone());
        other.peer_port = Some(own.port.clone());
    };
    for own in ours {
        match free.iter().position(|other| names(own, other) || names(other, own)) {
            Some(index) => join(own, free.remove(index)),
            None => unmatched.push(own),
        }
    }
    if unmatched.len().min(free.len()) > 1 {
        account.assume("that parallel links whose ports advertise aliases join them in order");
    }
    let alone = unmatched.get(free.len()).or(free.get(unmatched.len()));
    if let Some(Neighbour { device, port, peer, .. }) = alone {
        account.assume(format!(
            "that {device}:{port} leads to {peer}, although {peer} lists no such link"
        ));
    }
    unmatched.into_iter().zip(free).for_each(|(own, other)| join(own, other));
}
