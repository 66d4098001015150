//! From a scenario's `topology` to nodes and links.

use super::{NodeId, Port, PortId, Topology};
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
        let (leaves, spines, below) = (spec.leaves.0, spec.spines.0, spec.hosts_per_leaf.0);
        within("hosts_per_leaf", "hosts", leaves * below, limits::HOSTS)?;
        within("leaves", "switches", leaves + spines, limits::SWITCHES)?;
        within("spines", "links", leaves * (below + spines), limits::LINKS)?;
        let host_link = spec.host_link.over(Wiring::DEFAULT).map_err(|e| e.under("host_link"))?;
        let uplink = spec.uplink.over(host_link).map_err(|error| error.under("uplink"))?;

        let mut topology = Self { hosts: (leaves * below) as u32, ..Self::default() };
        for (tier, count) in [("host", leaves * below), ("leaf", leaves), ("spine", spines)] {
            (0..count).try_for_each(|index| topology.add_node(format!("{tier}{index}")))?;
        }
        let (first_leaf, first_spine) = (topology.hosts, topology.hosts + leaves as NodeId);
        for host in topology.hosts() {
            topology.connect(host, first_leaf + host / below as NodeId, host_link)?;
        }
        for leaf in first_leaf..first_spine {
            for spine in first_spine..topology.nodes().end {
                topology.connect(leaf, spine, uplink)?;
            }
        }
        Ok(topology)
    }

    fn graph(spec: &Graph) -> Result<Self, Error> {
        let mut topology = Self::default();
        topology.add_nodes("hosts", &spec.hosts, limits::HOSTS)?;
        topology.hosts = topology.nodes().end;
        if let Some(switches) = &spec.switches {
            topology.add_nodes("switches", switches, limits::SWITCHES)?;
        }
        let base = spec.link.over(Wiring::DEFAULT).map_err(|error| error.under("link"))?;
        let mut count = 0;
        for (index, links) in spec.links.iter().enumerate() {
            let mut add = || {
                let from = topology.select(&links.from).map_err(|error| error.under("from"))?;
                let to = topology.select(&links.to).map_err(|error| error.under("to"))?;
                count += from.len() as u64 * to.len() as u64;
                within("", "links", count, limits::LINKS)?;
                let wiring = links.link().over(base)?;
                let mut pairs = from.iter().flat_map(|&a| to.iter().map(move |&b| (a, b)));
                pairs.try_for_each(|(a, b)| topology.connect(a, b, wiring))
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
                let (name, limit) = (self.name(node), limits::PORTS_PER_NODE);
                let cause = format!("{name} is over the limit of {limit} ports");
                return Err(Error::new("", cause, "spread its links over more nodes"));
            }
            self.ports[node as usize].push(Port { peer, peer_port: peer_port as PortId, wiring });
        }
        Ok(())
    }
}

fn within(key: &str, what: &str, count: u64, limit: u64) -> Result<(), Error> {
    if count > limit {
        let cause = format!("{count} {what} are over the limit of {limit}");
        return Err(Error::new(key, cause, "simulate a part of the fabric"));
    }
    Ok(())
}
