//! Defaults and overrides resolved to plain numbers for each port.

mod buffer;
pub(crate) mod congestion;
pub(crate) mod dcqcn;
pub(crate) mod faults;
pub(crate) mod headroom;
mod layers;
pub(crate) mod nic;
pub(crate) mod port;
mod round_trip;
pub(crate) mod switch;
pub(crate) mod thresholds;
pub(crate) mod wire;

use std::sync::{Arc, OnceLock};

pub(crate) use buffer::BufferPlan;
use headroom::PfcLoop;
use layers::{LayeredSettings, Layers};
use nic::NicRules;
use port::{Classifier, PauseRules};
use switch::PortRules;

use crate::scenario::congestion::CongestionControl;
use crate::scenario::routing::{Balancing, Routing};
use crate::scenario::switch::Reduction;
use crate::scenario::{Document, Error};
use crate::topology::{NodeId, Port, PortId, Routes, ServerInterconnect, Topology};
use crate::units::{Rate, Time};

/// One direction of a link, as its transmitter sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cable {
    pub peer: NodeId,
    pub peer_port: PortId,
    pub rate: Rate,
    /// The time from a frame's last bit leaving until the peer acts on the frame.
    pub flight: Time,
    /// The same for a PFC frame.
    pub pause_flight: Time,
}

/// A switch's resolved settings.
#[derive(Debug, Clone)]
pub(crate) struct SwitchPlan {
    pub buffer: BufferPlan,
    pub ports: Vec<Arc<PortRules>>,
    pub reduction: Reduction,
}

/// A switch, and the rules of each of its ports.
pub(crate) type SwitchPorts = (NodeId, Vec<Arc<PortRules>>);

/// A scenario's network: its topology, its routes and the resolved settings of every port.
#[derive(Debug, Clone)]
pub(crate) struct Fabric {
    pub seed: u64,
    /// The seed of the workloads' random choices.
    pub traffic_seed: u64,
    pub topology: Topology,
    pub routing: Routing,
    /// The routes while no link has failed.
    pub routes: Routes,
    /// Whether links have one rate and flight time within each kind: from hosts, to hosts, and
    /// between switches.
    pub is_uniform: bool,
    cables: Vec<Vec<Cable>>,
    nics: Vec<Vec<Arc<NicRules>>>,
    aggregation_nic: OnceLock<Arc<NicRules>>,
    /// The egress ports from one to the other of the two NICs that are furthest apart.
    longest_path: OnceLock<Vec<(NodeId, PortId)>>,
    switches: Vec<SwitchPlan>,
    smallest_frame: u32,
    layers: Arc<Layers>,
}

impl Fabric {
    pub fn resolve(document: &Document) -> Result<Self, Error> {
        let mut topology = Topology::build(&document.topology)?;
        let layers = Layers::apply(document, &mut topology)?;
        let cables = |node| topology.ports(node).iter().map(|port| cable(port, &layers)).collect();
        let cables: Vec<Vec<Cable>> = topology.nodes().map(cables).collect();
        let nics = resolve_ports(&topology, &layers, topology.hosts(), |settings, _, link| {
            NicRules::resolve(settings.nic(), link)
        })?;
        let ports =
            resolve_ports(&topology, &layers, topology.switches(), |settings, node, link| {
                PortRules::resolve(
                    settings.switch(),
                    &layers.of_node(node).switch().buffer,
                    link,
                    wire::tunnel_bytes(&document.routing),
                )
            })?;
        let plan = |(node, ports): SwitchPorts| {
            let settings = layers.of_node(node);
            let buffer =
                BufferPlan::resolve(topology.name(node), &settings.switch().buffer, &ports);
            let buffer = buffer.map_err(|error| settings.locate_error(error))?;
            Ok(SwitchPlan { buffer, ports, reduction: settings.switch().reduction })
        };
        Ok(Self {
            seed: document.seed.0,
            traffic_seed: document.traffic_seed.unwrap_or(document.seed.0),
            smallest_frame: layers.smallest_frame(),
            switches: topology.switches().zip(ports).map(plan).collect::<Result<_, Error>>()?,
            nics,
            aggregation_nic: OnceLock::new(),
            longest_path: OnceLock::new(),
            is_uniform: is_uniform(&topology, &cables),
            cables,
            routes: Routes::new(
                &topology,
                document.seed.0,
                document.routing.balancing == Balancing::Pinned,
                |_, _| true,
            ),
            routing: document.routing,
            topology,
            layers: Arc::new(layers),
        })
    }

    /// The routes that use only the ports that are `usable`.
    pub fn routes_over(&self, usable: impl Fn(NodeId, PortId) -> bool) -> Routes {
        Routes::new(&self.topology, self.seed, self.routing.balancing == Balancing::Pinned, usable)
    }

    /// The bytes that a tunnel adds to a frame which leaves by this port.
    pub fn tunnel_bytes(&self, node: NodeId, port: PortId) -> u32 {
        let at_edge = || self.topology.is_host(node.min(self.cable(node, port).peer));
        if !self.routing.vxlan.0 || at_edge() { 0 } else { wire::tunnel_bytes(&self.routing) }
    }

    pub fn cables(&self, node: NodeId) -> &[Cable] {
        &self.cables[node as usize]
    }

    pub fn cable(&self, node: NodeId, port: PortId) -> &Cable {
        &self.cables[node as usize][usize::from(port)]
    }

    /// The rules of a host's NIC, or of the queue pairs of a switch's aggregation node.
    pub fn nic(&self, node: NodeId, port: PortId) -> &Arc<NicRules> {
        match self.nics.get(node as usize) {
            Some(nics) => &nics[usize::from(port)],
            None => self.aggregation_nic.get_or_init(|| aggregation_nic(&self.nics)),
        }
    }

    /// The link between a host's GPUs. In a switch, its one path stands for the reduction.
    pub fn interconnect(&self, node: NodeId) -> ServerInterconnect {
        if self.topology.is_host(node) {
            return self.topology.inside;
        }
        let rate = self.switch(node).reduction.rate.unwrap_or(Rate::MAX);
        ServerInterconnect { gpus: 1, rate, latency: Time::ZERO }
    }

    pub fn switch(&self, node: NodeId) -> &SwitchPlan {
        &self.switches[node as usize - self.nics.len()]
    }

    /// Replaces rules with others that divide the buffer alike. [`Self::settings`] stay as they were.
    pub fn set_ports(&mut self, switches: Vec<SwitchPorts>) {
        for (node, ports) in switches {
            self.switches[node as usize - self.nics.len()].ports = ports;
        }
    }

    /// Reads a value from a port's rules, whether the port is a switch's or a NIC's.
    fn read_rules<'a, T>(
        &'a self,
        node: NodeId,
        port: PortId,
        from_nic: impl Fn(&'a NicRules) -> T,
        from_switch: impl Fn(&'a PortRules) -> T,
    ) -> T {
        if self.topology.is_host(node) {
            from_nic(self.nic(node, port))
        } else {
            from_switch(&self.switch(node).ports[usize::from(port)])
        }
    }

    pub fn classifier(&self, node: NodeId, port: PortId) -> &Classifier {
        self.read_rules(node, port, |nic| &nic.classifier, |port| &port.classifier)
    }

    pub fn pause(&self, node: NodeId, port: PortId) -> &PauseRules {
        self.read_rules(node, port, |nic| &nic.pause, |port| &port.pause)
    }

    /// The priorities that have PFC on some port.
    #[cfg(feature = "cli")]
    pub fn lossless_priorities(&self) -> Vec<u8> {
        let ports = self.topology.all_ports();
        let mask = ports.fold(0, |mask, (node, port)| mask | self.pause(node, port).lossless);
        (0..8).filter(|priority| mask >> priority & 1 != 0).collect()
    }

    pub fn mtu(&self, node: NodeId, port: PortId) -> u32 {
        self.read_rules(node, port, |nic| nic.mtu, |port| port.mtu)
    }

    /// A congestion control other than DCQCN, if any NIC has one.
    pub fn other_algorithm(&self) -> Option<CongestionControl> {
        let nics = self.settings().filter(|each| each.section() == "nic");
        nics.map(|each| each.nic().congestion_control).find(|&it| it != CongestionControl::Dcqcn)
    }

    /// The distinct settings of the fabric's ports, as a scenario spells them.
    pub fn settings(&self) -> impl Iterator<Item = &LayeredSettings> {
        self.layers.in_use()
    }

    /// The settings of a port, or else of its node.
    pub fn settings_for(&self, node: NodeId, port: Option<PortId>) -> &LayeredSettings {
        port.map_or(self.layers.of_node(node), |port| self.layers.of_port(node, port))
    }

    pub fn settings_of(&self, node: NodeId) -> serde_json::Value {
        self.layers.of_node(node).json()
    }

    pub fn settings_at(&self, node: NodeId, port: PortId) -> serde_json::Value {
        self.layers.of_port(node, port).json()
    }

    /// Nothing that a node sends acts on another sooner than this. It is above zero because every
    /// frame takes time to send.
    pub fn lookahead(&self) -> Time {
        let soonest = |cable: &Cable| {
            cable.rate.byte_time().of(self.smallest_frame + wire::GAP)
                + cable.flight.min(cable.pause_flight)
        };
        self.cables.iter().flatten().map(soonest).min().unwrap_or(Time::NEVER)
    }

    /// How long the fabric can be silent and still have a frame on its way, or a pause that will
    /// end by itself, with a margin.
    pub fn stall_timeout(&self) -> Time {
        let of_cable =
            |cable: &Cable| link_stall_timeout(cable.rate, cable.flight + cable.pause_flight);
        self.cables.iter().flatten().map(of_cable).max().unwrap_or_default()
    }

    /// Whether a run on this fabric can go on with `other`'s settings: frames in flight and in
    /// buffers must mean the same on both.
    pub fn same_hardware(&self, other: &Self) -> bool {
        let mut switches = self.switches.iter().zip(&other.switches);
        let mut nics = self.nics.iter().flatten().zip(other.nics.iter().flatten());
        (self.seed, &self.topology, &self.cables) == (other.seed, &other.topology, &other.cables)
            && self.routing == other.routing
            && nics.all(|(a, b)| a.congestion == b.congestion)
            && self.smallest_frame == other.smallest_frame
            && switches.all(|(a, b)| a.buffer.same_layout(&b.buffer) && a.reduction == b.reduction)
    }
}

/// Aggregation nodes take the commonest settings of the NICs, and keep up with their links.
fn aggregation_nic(nics: &[Vec<Arc<NicRules>>]) -> Arc<NicRules> {
    let mut counts = indexmap::IndexMap::new();
    for nic in nics.iter().flatten() {
        counts.entry(Arc::as_ptr(nic)).or_insert((nic, 0)).1 += 1;
    }
    let commonest = counts.into_values().max_by_key(|&(_, count): &(_, u32)| count);
    let mut rules = NicRules::clone(commonest.expect("a tree has hosts").0);
    rules.receive.rate = None;
    Arc::new(rules)
}

fn is_uniform(topology: &Topology, cables: &[Vec<Cable>]) -> bool {
    let mut first = [[None; 2]; 2];
    topology.nodes().zip(cables).all(|(node, cables)| {
        cables.iter().all(|cable| {
            let [from, to] = [node, cable.peer].map(|end| usize::from(topology.is_host(end)));
            *first[from][to].get_or_insert((cable.rate, cable.flight)) == (cable.rate, cable.flight)
        })
    })
}

/// Four times the sum of a largest frame's time, `flights` and the longest pause.
fn link_stall_timeout(rate: Rate, flights: Time) -> Time {
    (rate.byte_time().of(wire::MAX_FRAME + wire::GAP)
        + flights
        + PauseRules::length(u16::MAX, rate))
        * 4
}

fn cable(port: &Port, layers: &Layers) -> Cable {
    let peer = layers.of_port(port.peer, port.peer_port);
    let rate = port.wiring.rate;
    Cable {
        peer: port.peer,
        peer_port: port.peer_port,
        rate,
        flight: port.wiring.delay + peer.latency(),
        pause_flight: port.wiring.delay + headroom::response(peer.pause(), rate),
    }
}

/// Resolves the rules of each port of `nodes`. Ports that are alike share one copy, which keeps a
/// large fabric's rules in cache.
fn resolve_ports<R>(
    topology: &Topology,
    layers: &Layers,
    nodes: std::ops::Range<NodeId>,
    resolve: impl Fn(&LayeredSettings, NodeId, PfcLoop) -> Result<R, Error>,
) -> Result<Vec<Vec<Arc<R>>>, Error> {
    let mut resolved = foldhash::HashMap::default();
    let smallest_frame = layers.smallest_frame();
    let mut rules = |node, own: &LayeredSettings, peer: &LayeredSettings, port: &Port| {
        let link = PfcLoop {
            rate: port.wiring.rate,
            delay: port.wiring.delay,
            latency: own.latency(),
            response: headroom::response(peer.pause(), port.wiring.rate),
            smallest_frame,
            largest_frame: wire::largest_frame(own.mtu().max(peer.mtu())),
        };
        let key = (own.id, layers.of_node(node).id, link);
        if let Some(rules) = resolved.get(&key) {
            return Ok::<_, Error>(Arc::clone(rules));
        }
        let rules = resolve(own, node, link).map_err(|error| own.locate_error(error))?;
        Ok(Arc::clone(resolved.entry(key).or_insert(Arc::new(rules))))
    };
    let mut by_node = Vec::with_capacity(nodes.len());
    for node in nodes {
        let mut ports: Vec<Arc<R>> = Vec::with_capacity(topology.ports(node).len());
        // Neighbouring ports mostly have the same settings, peers' settings and link.
        let mut previous = None;
        for (number, port) in (0..).zip(topology.ports(node)) {
            let own = layers.of_port(node, number);
            let peer = layers.of_port(port.peer, port.peer_port);
            let inputs = Some((own.id, peer.id, port.wiring));
            ports.push(match ports.last() {
                Some(last) if previous == inputs => Arc::clone(last),
                _ => rules(node, own, peer, port)?,
            });
            previous = inputs;
        }
        by_node.push(ports);
    }
    Ok(by_node)
}
