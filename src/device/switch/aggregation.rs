//! A switch's aggregation node, which reduces in the network as SHARP's does.
//!
//! The node is an endpoint: it has queue pairs to its children and its parent in each tree, and
//! runs lanes as a host does. What it sends joins the egress queues like any other frame. What it
//! holds is in a memory of its own, which the ranks' credits bound, so it never sends XOFF.

use std::sync::Arc;

use rand::RngExt;

use super::aggregation_node::{AggregationNode, Outbox};
use super::port::Port;
use super::state::{Hop, Switch};
use super::steering::Steering;
use crate::device::{Device, DropReason, Host, Kind, Options, Output, Packet};
use crate::fabric::Fabric;
use crate::fabric::switch::Quota;
use crate::scenario::values::Alpha;
use crate::topology::NodeId;
use crate::units::Time;

/// The cells of the node's own memory, as a reservation that no run fills.
const OWN_CELLS: u32 = 1 << 30;

impl Switch {
    /// Adds the node, and after the switch's own ports the internal one that its frames enter by.
    pub(in crate::device) fn add_aggregation_node(
        &mut self,
        fabric: &Fabric,
        id: NodeId,
        mut endpoint: Host,
    ) {
        (0..).zip(&mut endpoint.nics).for_each(|(port, nic)| nic.mac.peer_mailbox = port);
        let mut rules = (*self.ports[0].rules).clone();
        rules.mtu = u16::MAX.into();
        rules.loss = 0.0;
        rules.pause.lossless = 0;
        for queue in &mut rules.queues {
            queue.ingress = Quota::new(OWN_CELLS, Alpha::UNLIMITED, None);
        }
        let rules = Arc::new(rules);
        let mut internal = Port::new(self.ports[0].mac.clone(), &rules, 0);
        internal.set_rules(&rules);
        self.ports.push(internal);
        // Only a switch that steers looks for the node's address.
        self.steering = Some(Steering::new(fabric, id));
        self.timers.set_aggregation_wake(endpoint.wake());
        self.aggregation = Some(Box::new(AggregationNode { endpoint, outbox: Outbox::default() }));
    }

    pub(in crate::device) fn aggregation_node(&self) -> Option<&Host> {
        self.aggregation.as_ref().map(|node| &node.endpoint)
    }

    /// The number of ports that have a link.
    pub(super) fn external_ports(&self) -> usize {
        self.ports.len() - usize::from(self.aggregation.is_some())
    }

    /// Hands the node a frame that is addressed to it, unless the link or the port loses it.
    #[cold]
    pub(super) fn aggregate(&mut self, now: Time, from: usize, priority: usize, packet: &Packet) {
        let port = &mut self.ports[from];
        let loss = port.loss_of_arrival();
        let lost = (port.mac.link_loss(now, packet))
            .or(packet.exceeds(port.rules.mtu).then_some(DropReason::Mtu))
            .or_else(|| {
                (loss > 0.0 && self.random.random_bool(loss)).then_some(DropReason::LinkError)
            });
        if let Some(reason) = lost {
            return port.count_drop(now, priority, reason, packet.kind);
        }
        let options = packet.has(Packet::OPTIONS).then_some(*self.arriving_options);
        self.with_aggregation_node(now, |endpoint, outbox| {
            for frame in options.iter().flat_map(Options::carriers).chain([*packet]) {
                endpoint.as_device().on_frame(now, from as u16, &frame, outbox);
            }
        });
    }

    pub(super) fn reconfigure_aggregation_node(&mut self, now: Time, fabric: &Fabric, id: NodeId) {
        self.with_aggregation_node(now, |endpoint, outbox| {
            endpoint.reconfigure(now, fabric, id, outbox)
        });
    }

    /// Lets `act` change the node. What it sends leaves on a timer, after the ports' own timers.
    fn with_aggregation_node(&mut self, now: Time, act: impl FnOnce(&mut Host, &mut Outbox)) {
        let Some(AggregationNode { endpoint, outbox }) = self.aggregation.as_deref_mut() else {
            return;
        };
        act(endpoint, outbox);
        let is_empty = outbox.frames.is_empty() && outbox.events.is_empty();
        self.timers.set_aggregation_wake(if is_empty { endpoint.wake() } else { now });
    }

    /// Runs the node's timers that are due, and queues what it has sent.
    #[cold]
    pub(super) fn on_aggregation_timer(&mut self, now: Time, out: &mut impl Output) {
        let from = self.external_ports();
        let mut node = self.aggregation.take().expect("its timer is set");
        while node.endpoint.wake() <= now {
            node.endpoint.as_device().on_timer(now, &mut node.outbox);
        }
        for (to, packet) in node.outbox.frames.drain(..) {
            let priority = self.classifier(to).priority(packet.qos_tag);
            let hop = Hop { from, to, priority, ingress_bytes: packet.frame };
            match packet.kind {
                Kind::Options => self.arriving_options.receive(&packet),
                _ if packet.has(Packet::OPTIONS) => self.admit_with_options(now, hop, &packet, out),
                _ => self.admit(now, hop, &packet, out),
            }
        }
        node.outbox.events.drain(..).for_each(|event| out.report(event));
        self.timers.set_aggregation_wake(node.endpoint.wake());
        self.aggregation = Some(node);
    }
}
