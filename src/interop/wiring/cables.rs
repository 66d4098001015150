//! From the links that files list to the fabric's cables, each once.

use std::collections::HashMap;

use super::plan::{CablingPlan, End, Link, NodeRole};
use super::roles::{is_management_node, is_management_port};
use crate::interop::devices::ImportAccount;
use crate::scenario::Error;
use crate::topology::canonical_interface;

/// A named port, in a spelling that all its mentions share.
type PortKey = (String, String);

fn key((node, port): &End) -> Option<PortKey> {
    Some((node.clone(), canonical_interface(port.as_ref()?)))
}

/// Takes the links that carry data out of `plan`, each once, with one spelling for each node.
pub(super) fn fabric_links<'a>(
    plan: &mut CablingPlan<'a>,
    account: &mut ImportAccount,
) -> Result<Vec<Link<'a>>, Error> {
    let mut links = std::mem::take(&mut plan.links);
    unify_spellings(&mut links);
    let is_management = |(node, port): &End| {
        plan.role(node) == Some(NodeRole::Management)
            || is_management_node(node)
            || port.as_deref().is_some_and(is_management_port)
    };
    let mut kept = Vec::<Link>::new();
    let mut owners = HashMap::<PortKey, usize>::new();
    for link in links {
        let keys = link.ends.each_ref().map(key);
        let earlier = (0..2).find_map(|side| Some((side, *owners.get(keys[side].as_ref()?)?)));
        let left_out = if link.ends[0].0 == link.ends[1].0 {
            Some("a link from a node to itself")
        } else if link.ends.iter().any(is_management) {
            Some("a link of the management network")
        } else {
            earlier.map(|_| "a link that is listed from both ends")
        };
        let text = left_out.unwrap_or("a link");
        account.record(left_out.is_none(), &link.source.name, link.line, text);
        let is_fabric = link.ends[0].0 != link.ends[1].0 && !link.ends.iter().any(is_management);
        if !is_fabric {
            continue;
        }
        let index = earlier.map_or(kept.len(), |(_, index)| index);
        for (side, key) in keys.into_iter().enumerate() {
            let Some(key) = key else { continue };
            let owner = *owners.entry(key).or_insert(index);
            if owner != index {
                return Err(second_cable(&kept[owner], &link, side));
            }
        }
        match earlier {
            Some((side, _)) => merge(&mut kept[index], link, side)?,
            None => kept.push(link),
        }
    }
    Ok(kept)
}

/// Gives each node the least of its spellings, which no order of rows changes.
fn unify_spellings(links: &mut [Link]) {
    let mut spellings = HashMap::<String, String>::new();
    for (node, _) in links.iter().flat_map(|link| &link.ends) {
        let least = spellings.entry(node.to_lowercase()).or_insert(node.clone());
        *least = node.clone().min(least.clone());
    }
    for (node, _) in links.iter_mut().flat_map(|link| &mut link.ends) {
        node.clone_from(&spellings[&node.to_lowercase()]);
    }
}

fn second_cable(first: &Link, second: &Link, side: usize) -> Error {
    let (node, port) = &second.ends[side];
    let port = port.as_deref().unwrap_or_default();
    let cause = format!("{node}:{port} has another cable on {}", first.place_seen_from(second));
    second.error(cause, "keep the right one")
}

/// Adds what a second listing says to `first`. Its end `side` is a port that `first` has too.
fn merge(first: &mut Link, second: Link, side: usize) -> Result<(), Error> {
    let mut ends = second.ends.clone();
    if first.ends[0].0 != ends[0].0 {
        ends.reverse();
    }
    let agree = |a: &End, b: &End| a.0 == b.0 && key(a).zip(key(b)).is_none_or(|(a, b)| a == b);
    if !agree(&first.ends[0], &ends[0]) || !agree(&first.ends[1], &ends[1]) {
        return Err(second_cable(first, &second, side));
    }
    let differs = first.rate.zip(second.rate).is_some_and(|(a, b)| a != b)
        || first.cable.zip(second.cable).is_some_and(|(a, b)| a != b);
    if differs {
        let place = first.place_seen_from(&second);
        let cause = format!("this cable has another rate or length on {place}");
        return Err(second.error(cause, "make them agree"));
    }
    for ((_, port), (_, other)) in first.ends.iter_mut().zip(ends) {
        // The longest spelling is the full one: `Ethernet1/1`, not `Et1/1`.
        *port = [port.take(), other]
            .into_iter()
            .flatten()
            .max_by_key(|name| (name.len(), name.clone()));
    }
    first.rate = first.rate.or(second.rate);
    first.cable = first.cable.or(second.cable);
    Ok(())
}
