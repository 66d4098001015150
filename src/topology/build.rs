//! From a scenario's `topology` to nodes and links.

use std::iter::repeat_n;
use std::ops::Range;

use super::{NodeId, Port, PortId, ServerInterconnect, Topology};
use crate::scenario::topology::{self as spec, Graph, LeafSpine, Wiring};
use crate::scenario::{Error, Selector, limits};

impl Topology {
    pub fn build(spec: &spec::Topology) -> Result<Self, Error> {
        let built = match spec {
            spec::Topology::LeafSpine(spec) => Self::leaf_spine(spec),
            spec::Topology::Graph(spec) => Self::graph(spec),
        };
        built.map_err(|error| error.under("topology"))
    }

    fn leaf_spine(spec: &LeafSpine) -> Result<Self, Error> {
        check_shape(spec)?;
        let [pods, leaves, spines, below, rails] =
            [spec.pods.0, spec.leaves.0, spec.spines.0, spec.hosts_per_leaf.0, spec.rails.0]
                .map(|count| count as NodeId);
        let cores = spec.cores.map_or(0, |cores| cores.0 as NodeId);
        let host_link = spec.host_link.over(Wiring::DEFAULT).map_err(|e| e.under("host_link"))?;
        let uplink = spec.uplink.over(host_link).map_err(|error| error.under("uplink"))?;
        let core_link = spec.core_link.over(uplink).map_err(|error| error.under("core_link"))?;

        let hosts = pods * leaves / rails * below;
        let mut topology =
            Self { hosts, inside: ServerInterconnect::new(&spec.server, rails), ..Self::default() };
        for (tier, count) in
            [("host", hosts), ("leaf", pods * leaves), ("spine", pods * spines), ("core", cores)]
        {
            (0..count).try_for_each(|index| topology.add_node(format!("{tier}{index}")))?;
        }
        let first_spine = hosts + pods * leaves;
        let first_core = hosts + pods * (leaves + spines);
        let mut join = |node, peers: Range<NodeId>, links: u64, wiring| {
            peers
                .flat_map(|peer| repeat_n(peer, links as usize))
                .try_for_each(|peer| topology.connect(node, peer, wiring))
        };
        let block = |first: NodeId, index: NodeId, size: NodeId| {
            first + index * size..first + (index + 1) * size
        };
        for host in 0..hosts {
            join(host, block(hosts, host / below, rails), spec.links_per_host.0, host_link)?;
        }
        for leaf in 0..pods * leaves {
            join(
                hosts + leaf,
                block(first_spine, leaf / leaves, spines),
                spec.links_per_spine.0,
                uplink,
            )?;
        }
        for spine in 0..pods * spines {
            join(
                first_spine + spine,
                block(first_core, spine % spines, cores / spines),
                1,
                core_link,
            )?;
        }
        Ok(topology)
    }

    fn graph(spec: &Graph) -> Result<Self, Error> {
        if spec.links.is_empty() {
            return Err(Error::new("links", "the list is empty", "add a link"));
        }
        let mut topology =
            Self { inside: ServerInterconnect::new(&spec.server, 1), ..Self::default() };
        topology.add_nodes("hosts", &spec.hosts, limits::HOSTS)?;
        topology.hosts = topology.nodes().end;
        if let Some(switches) = &spec.switches {
            topology.add_nodes("switches", switches, limits::SWITCHES)?;
        }
        let base = spec.link.over(Wiring::DEFAULT).map_err(|error| error.under("link"))?;
        let mut count = 0;
        let mut taken = std::collections::HashSet::new();
        for (index, links) in spec.links.iter().enumerate() {
            let mut add = || {
                let from = topology.select(&links.from).map_err(|error| error.under("from"))?;
                let to = topology.select(&links.to).map_err(|error| error.under("to"))?;
                count += from.len() as u64 * to.len() as u64;
                within("", "links", count, limits::LINKS)?;
                let wiring = links.link().over(base)?;
                let mut pairs = from.iter().flat_map(|&a| to.iter().map(move |&b| (a, b)));
                pairs.try_for_each(|(a, b)| topology.connect(a, b, wiring))?;
                for (key, node, name) in
                    [("from_port", from[0], &links.from_port), ("to_port", to[0], &links.to_port)]
                {
                    let Some(name) = name else { continue };
                    if from.len() * to.len() > 1 {
                        return Err(Error::new(
                            key,
                            "names the port of one link, and these are several",
                            "write an entry for each",
                        ));
                    }
                    topology
                        .name_last_port(node, name, &mut taken)
                        .map_err(|error| error.under(key))?;
                }
                Ok(())
            };
            add().map_err(|error| error.under(format!("links[{index}]")))?;
        }
        Ok(topology)
    }

    fn add_nodes(&mut self, key: &str, names: &Selector, limit: u64) -> Result<(), Error> {
        let names = names.names().map_err(|cause| Error::from_message(key, cause))?;
        within(key, key, names.len() as u64, limit)?;
        names.into_iter().try_for_each(|name| self.add_node(name)).map_err(|error| error.under(key))
    }

    fn add_node(&mut self, name: String) -> Result<(), Error> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(plain) {
            let remedy = "start with a letter or digit, and go on with those or - _ . /";
            return Err(Error::new("", format!("`{name}` is not a usable node name"), remedy));
        }
        if self.ids.insert(name.to_ascii_lowercase(), self.nodes().end).is_some() {
            return Err(Error::new("", format!("two nodes are named `{name}`"), "rename one"));
        }
        self.names.push(name);
        self.ports.push(Vec::new());
        Ok(())
    }

    fn connect(&mut self, a: NodeId, b: NodeId, wiring: Wiring) -> Result<(), Error> {
        if a == b {
            let cause = format!("{} is linked to itself", self.name(a));
            return Err(Error::new("", cause, "keep it out of either `from` or `to`"));
        }
        let ends = [(a, b, self.ports(b).len()), (b, a, self.ports(a).len())];
        for (node, peer, peer_port) in ends {
            if self.ports(node).len() as u64 == limits::PORTS_PER_NODE {
                let name = self.name(node);
                let limit = limits::PORTS_PER_NODE;
                let cause = format!("{name} is over the limit of {limit} ports");
                return Err(Error::new("", cause, "spread its links over more nodes"));
            }
            self.ports[node as usize].push(Port { peer, peer_port: peer_port as PortId, wiring });
        }
        Ok(())
    }
}

fn check_shape(spec: &LeafSpine) -> Result<(), Error> {
    let pods = spec.pods.0;
    let leaves = spec.leaves.0;
    let spines = spec.spines.0;
    let rails = spec.rails.0;
    let below = spec.hosts_per_leaf.0;
    let cores = spec.cores.map_or(0, |cores| cores.0);
    if !leaves.is_multiple_of(rails) {
        let cause = format!("{leaves} leaves do not make whole groups of {rails} rails");
        return Err(Error::new("leaves", cause, "give a multiple of `rails`"));
    }
    if !cores.is_multiple_of(spines) {
        let cause =
            format!("{cores} cores cannot be shared evenly by the {spines} spines of a pod");
        return Err(Error::new("cores", cause, "give a multiple of `spines`"));
    }
    within("hosts_per_leaf", "hosts", pods * leaves / rails * below, limits::HOSTS)?;
    within("leaves", "switches", pods * (leaves + spines) + cores, limits::SWITCHES)?;
    let of_leaf = below * spec.links_per_host.0 + spines * spec.links_per_spine.0;
    within("spines", "links", pods * (leaves * of_leaf + cores), limits::LINKS)
}

fn within(key: &str, what: &str, count: u64, limit: u64) -> Result<(), Error> {
    if count > limit {
        let cause = format!("{count} {what} are over the limit of {limit}");
        return Err(Error::new(key, cause, "simulate a part of the fabric"));
    }
    Ok(())
}
