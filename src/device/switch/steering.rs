//! What a switch does beyond ECMP: other ways to balance load, and VXLAN.

use rand::RngExt;

use super::Switch;
use super::ingress::Hop;
use crate::device::{Kind, Output, Packet};
use crate::fabric::{Fabric, wire};
use crate::scenario::routing::Balancing;
use crate::topology::NodeId;
use crate::units::Time;

/// Flows that hash to one entry share it, as they do in hardware.
const FLOWLETS: usize = 4096;

#[derive(Debug, Clone)]
pub(super) struct Steering {
    balancing: Balancing,
    flowlet_gap: Time,
    /// Until when each flowlet lasts, and which of its destination's ways it takes.
    flowlets: Vec<(Time, u16)>,
    /// The bytes that a tunnel adds on each port's link.
    tunnels: Vec<u16>,
}

impl Steering {
    /// `None` for plain ECMP.
    pub fn new(fabric: &Fabric, id: NodeId) -> Option<Box<Self>> {
        let routing = &fabric.routing;
        let ports = 0..fabric.cables(id).len() as u16;
        (routing.balancing != Balancing::Ecmp || wire::tunnel(routing) > 0).then(|| {
            Box::new(Self {
                balancing: routing.balancing,
                flowlet_gap: routing.flowlet_gap.0,
                flowlets: vec![
                    (Time::ZERO, 0);
                    if routing.balancing == Balancing::Flowlet { FLOWLETS } else { 0 }
                ],
                tunnels: ports.map(|port| fabric.tunnel(id, port) as u16).collect(),
            })
        })
    }
}

impl Switch {
    #[inline(never)]
    pub(super) fn steer(
        &mut self,
        now: Time,
        from: usize,
        priority: usize,
        packet: &Packet,
        out: &mut impl Output,
    ) {
        let to = self.choose(now, priority, packet);
        let tunnels = &self.steering.as_ref().expect("the caller looked").tunnels;
        let frame =
            tunnels.get(to).map_or(packet.frame, |tunnel| packet.frame + tunnel - tunnels[from]);
        self.forward(
            now,
            Hop { from, to, priority, arrived: packet.frame },
            &Packet { frame, ..*packet },
            out,
        );
    }

    /// Only data leaves the hash's way, so that ACKs and CNPs stay in order.
    fn choose(&mut self, now: Time, priority: usize, packet: &Packet) -> usize {
        let Self { steering: Some(steering), routes, ports, random, cells, .. } = self else {
            unreachable!("the caller looked")
        };
        let choices = routes.choices(packet.to);
        if steering.balancing.is_static() || choices.len() < 2 || packet.kind != Kind::Data {
            return routes.static_port(packet.to, packet.hash).into();
        }
        // A paused port is the last choice, and equals are met in a random order.
        let mut least_loaded = || {
            let first = random.random_range(0..choices.len());
            let load = |&choice: &usize| {
                let port = &ports[usize::from(choices[choice])];
                (
                    port.mac.paused >> priority & 1,
                    port.mac.free_after(now, cells.bytes(port.lanes[priority].queue.depth.cells)),
                )
            };
            (first..choices.len()).chain(0..first).min_by_key(load).unwrap_or(first)
        };
        let choice = match steering.balancing {
            Balancing::Adaptive => least_loaded(),
            Balancing::Flowlet => {
                let (until, choice) = &mut steering.flowlets[packet.hash as usize % FLOWLETS];
                if *until <= now {
                    *choice = least_loaded() as u16;
                }
                *until = now + steering.flowlet_gap;
                usize::from(*choice) % choices.len()
            }
            _ => random.random_range(0..choices.len()),
        };
        choices[choice].into()
    }
}
