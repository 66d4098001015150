//! The nodes, ports and GPUs that a user names.

use foldhash::HashSet;

use super::{Gpu, NodeId, PortId, Topology};
use crate::scenario::{Error, Numbers, Selector, closest, limits};

impl Topology {
    /// The nodes that `selector` names, in its order. Errors have no key yet.
    pub fn select(&self, selector: &Selector) -> Result<Vec<NodeId>, Error> {
        let mut nodes = Vec::new();
        let mut seen = HashSet::default();
        for name in selector.names().map_err(|cause| Error::from_message("", cause))? {
            for node in self.named(&name)? {
                if !seen.insert(node) {
                    return Err(twice(selector, self.name(node)));
                }
                nodes.push(node);
            }
        }
        Ok(nodes)
    }

    /// As [`Self::select`], where `host3` is all of its GPUs and `host3:5` is one.
    pub fn select_gpus(&self, selector: &Selector) -> Result<Vec<Gpu>, Error> {
        let mut gpus = Vec::new();
        let mut seen = HashSet::default();
        let all = self.inside.gpus;
        for name in selector.names().map_err(|cause| Error::from_message("", cause))? {
            let (hosts, indices) =
                match name.split_once(':').map(|(hosts, index)| (hosts, index.parse())) {
                    None => (name.as_str(), 0..all),
                    Some((hosts, Ok(index))) if index < all => (hosts, index..index + 1),
                    Some(_) => {
                        let remedy = format!(
                            "a host has {all}, counted from 0, as `topology.server.gpus` says"
                        );
                        return Err(Error::new("", format!("there is no GPU `{name}`"), remedy));
                    }
                };
            for host in self.named(hosts)? {
                if !self.is_host(host) {
                    let cause = format!("{} is a switch", self.name(host));
                    return Err(Error::new(
                        "",
                        cause,
                        "traffic runs between hosts, so name a host",
                    ));
                }
                for gpu in indices.clone().map(|index| Gpu { host, index }) {
                    if !seen.insert(gpu) {
                        return Err(twice(selector, &self.gpu_name(gpu)));
                    }
                    gpus.push(gpu);
                }
                if gpus.len() as u64 > limits::RANKS {
                    let cause = format!("`{selector}` is over the limit of {} GPUs", limits::RANKS);
                    return Err(Error::new("", cause, "name fewer hosts"));
                }
            }
        }
        Ok(gpus)
    }

    /// The ports of `nodes` that have one of `numbers` and lead to one of `facing`. `looked_at`
    /// counts the work of all such choices together, and errors have the keys of an override.
    pub fn select_ports(
        &self,
        nodes: &[NodeId],
        numbers: Option<&Numbers>,
        facing: Option<&Selector>,
        looked_at: &mut usize,
    ) -> Result<Vec<(NodeId, PortId)>, Error> {
        let peers = facing.map(|facing| self.select(facing)).transpose();
        let peers = peers.map_err(|error| error.under("facing"))?.map(HashSet::<NodeId>::from_iter);
        *looked_at += peers.as_ref().map_or(0, HashSet::len);
        let mut chosen = Vec::new();
        for &node in nodes {
            let ports = self.ports(node);
            *looked_at += ports.len().max(1);
            if *looked_at > limits::OVERRIDE_MATCHES {
                let cause = format!(
                    "the entries reach over the limit of {} ports",
                    limits::OVERRIDE_MATCHES
                );
                return Err(Error::new("on", cause, "combine those that name the same nodes"));
            }
            if let Some(stray) = numbers.map(Numbers::max).filter(|&n| n as usize >= ports.len()) {
                let cause = format!("{} has no port {stray}", self.name(node));
                return Err(Error::new(
                    "ports",
                    cause,
                    format!("its {} ports count from 0", ports.len()),
                ));
            }
            let wanted = (0..).zip(ports).filter(|(number, port)| {
                numbers.is_none_or(|numbers| numbers.contains(u32::from(*number)))
                    && peers.as_ref().is_none_or(|peers| peers.contains(&port.peer))
            });
            chosen.extend(wanted.map(|(number, _)| (node, number)));
        }
        if let (Some(facing), true) = (facing, chosen.is_empty()) {
            let cause = format!("no chosen port of {} leads to {facing}", self.name(nodes[0]));
            return Err(Error::new("facing", cause, "name a direct neighbour"));
        }
        Ok(chosen)
    }

    /// The node of one name, or all whose names begin with what is before a `*`.
    fn named(&self, name: &str) -> Result<Vec<NodeId>, Error> {
        let lower = name.to_ascii_lowercase();
        let nodes: Vec<NodeId> = match lower.strip_suffix('*') {
            Some(prefix) => self
                .nodes()
                .filter(|&node| {
                    self.name(node)
                        .get(..prefix.len())
                        .is_some_and(|n| n.eq_ignore_ascii_case(prefix))
                })
                .collect(),
            None => self.ids.get(&lower).copied().into_iter().collect(),
        };
        if nodes.is_empty() {
            return Err(Error::new("", format!("there is no node `{name}`"), self.hint(&lower)));
        }
        Ok(nodes)
    }

    /// A remedy that gives the range of the names that resemble a missing one.
    fn hint(&self, missing: &str) -> String {
        fn stem(name: &str) -> &str {
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '*')
        }
        let mut stems: Vec<&str> = self.names.iter().map(|name| stem(name)).collect();
        stems.dedup();
        let nearest = closest(stem(missing), stems.iter().copied()).unwrap_or(stems[0]);
        let mut alike = self.names.iter().filter(|name| stem(name) == nearest);
        match (alike.next(), alike.next_back()) {
            (Some(first), Some(last)) => format!("the topology has {first} to {last}"),
            (only, _) => format!("did you mean `{}`?", only.unwrap_or(&self.names[0])),
        }
    }
}

fn twice(selector: &Selector, name: &str) -> Error {
    Error::new("", format!("`{selector}` names {name} twice"), "name each node once")
}
