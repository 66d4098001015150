//! What a switch does beyond ECMP: other ways to balance load, and VXLAN.

use rand::RngExt;

use crate::device::{Kind, Packet};
use crate::fabric::{Fabric, wire};
use crate::scenario::routing::Balancing;
use crate::topology::hash::Random;
use crate::topology::{NodeId, PortId, RouteTable};
use crate::units::Time;

/// Flows that hash to one entry share it, as they do in hardware.
const FLOWLET_ENTRIES: usize = 4096;

#[derive(Debug, Clone)]
pub(super) struct Steering {
    balancing: Balancing,
    flowlet_gap: Time,
    /// When each flowlet expires, and which of its destination's next hops it takes.
    flowlets: Vec<(Time, u16)>,
    /// The bytes that a tunnel adds on each port's link.
    tunnel_bytes: Vec<u16>,
}

impl Steering {
    /// False for plain ECMP.
    pub fn is_needed(Fabric { routing, .. }: &Fabric) -> bool {
        routing.balancing != Balancing::Ecmp || wire::tunnel_bytes(routing) > 0
    }

    pub fn new(fabric: &Fabric, id: NodeId) -> Box<Self> {
        let routing = &fabric.routing;
        let ports = 0..fabric.cables(id).len() as u16;
        let flowlets = if routing.balancing == Balancing::Flowlet { FLOWLET_ENTRIES } else { 0 };
        Box::new(Self {
            balancing: routing.balancing,
            flowlet_gap: routing.flowlet_gap.0,
            flowlets: vec![(Time::ZERO, 0); flowlets],
            tunnel_bytes: ports.map(|port| fabric.tunnel_bytes(id, port) as u16).collect(),
        })
    }

    /// The bytes that a tunnel adds on a port's link.
    pub fn tunnel_bytes(&self, port: usize) -> u16 {
        self.tunnel_bytes[port]
    }

    /// A frame's size once it has entered or left a tunnel between two ports.
    #[inline]
    pub fn egress_bytes(&self, ingress_bytes: u16, from: usize, to: usize) -> u16 {
        let tunnels = &self.tunnel_bytes;
        tunnels.get(to).map_or(ingress_bytes, |tunnel| ingress_bytes + tunnel - tunnels[from])
    }

    /// Only data leaves the hashed path, so that ACKs and CNPs stay in order.
    #[inline]
    pub fn egress_port(
        &mut self,
        now: Time,
        packet: &Packet,
        routes: &RouteTable,
        load: impl Fn(PortId) -> (bool, Time),
        random: &mut Random,
    ) -> PortId {
        let choices = routes.choices(packet.to);
        if self.balancing.is_static() || choices.len() < 2 || packet.kind != Kind::Data {
            return routes.static_port(packet.to, packet.hash);
        }
        // The search starts at a random port, which breaks ties.
        let mut least_loaded = || {
            let first = random.random_range(0..choices.len());
            let in_order = (first..choices.len()).chain(0..first);
            in_order.min_by_key(|&choice| load(choices[choice])).unwrap_or(first)
        };
        let choice = match self.balancing {
            Balancing::Adaptive => least_loaded(),
            Balancing::Flowlet => {
                let (expiry, choice) = &mut self.flowlets[packet.hash as usize % FLOWLET_ENTRIES];
                if *expiry <= now {
                    *choice = least_loaded() as u16;
                }
                *expiry = now + self.flowlet_gap;
                usize::from(*choice) % choices.len()
            }
            _ => random.random_range(0..choices.len()),
        };
        choices[choice]
    }
}
