//! The protocol that a connection runs, and what follows from it and from the connection's path.

use super::Connection;
use crate::fabric::nic::NicRules;
use crate::fabric::port::QosTag;
use crate::fabric::wire::Framing;
use crate::fabric::{Fabric, wire};
use crate::scenario::Error;
use crate::scenario::congestion::CongestionControl;
use crate::scenario::routing::Balancing;
use crate::topology::{NodeId, PortId};
use crate::units::Time;

/// Linux's floor on TCP's retransmission timeout.
const TCP_MIN_TIMEOUT: Time = Time::from_us(200_000);

/// How a connection delivers its packets and recovers its losses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Transport {
    Roce,
    /// Ultra Ethernet's, which goes with NSCC.
    Uet,
    Tcp,
}

/// A switch queue that a connection's data passes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PathQueue {
    pub port: (NodeId, PortId),
    pub priority: usize,
    /// The longest that the queue can delay a packet, while no other queue holds any.
    pub longest_delay: Time,
    pub trims: bool,
    pub marks: bool,
}

impl Connection {
    pub fn sender<'a>(&self, fabric: &'a Fabric) -> &'a NicRules {
        fabric.nic(self.from.host, self.from.nic)
    }

    pub fn receiver<'a>(&self, fabric: &'a Fabric) -> &'a NicRules {
        fabric.nic(self.to.host, self.to.nic)
    }

    /// The congestion control of the sending NIC, or `None` for TCP, which has its own.
    pub fn nic_algorithm(&self, fabric: &Fabric) -> Option<CongestionControl> {
        self.attributes.tcp.is_none().then(|| self.sender(fabric).congestion.algorithm)
    }

    pub fn transport(&self, fabric: &Fabric) -> Transport {
        match self.nic_algorithm(fabric) {
            None => Transport::Tcp,
            Some(CongestionControl::Nscc) => Transport::Uet,
            Some(_) => Transport::Roce,
        }
    }

    /// "TCP", or the name of the NIC's algorithm.
    pub fn algorithm_name(&self, fabric: &Fabric) -> String {
        self.nic_algorithm(fabric).map_or("TCP".into(), CongestionControl::name)
    }

    /// Whether its congestion control follows ACKs, as all but DCQCN do. Those ACKs have options.
    pub fn is_ack_driven(&self, fabric: &Fabric) -> bool {
        self.nic_algorithm(fabric) != Some(CongestionControl::Dcqcn)
    }

    /// Whether its packets have different entropy values, which switches hash to different paths.
    pub fn is_sprayed(&self, fabric: &Fabric) -> bool {
        self.transport(fabric) == Transport::Uet
            && self.sender(fabric).congestion.nscc.entropies.0 > 1
            && fabric.routing.hash_queue_pair.0
            && fabric.routing.balancing != Balancing::Pinned
    }

    /// Whether all its data takes one path, while no link fails.
    pub fn has_own_path(&self, fabric: &Fabric) -> bool {
        fabric.routing.balancing.is_static() && !self.is_sprayed(fabric)
    }

    /// Whether the sender acts on CNPs.
    pub fn runs_dcqcn(&self, fabric: &Fabric) -> bool {
        self.attributes.tcp.is_none() && self.sender(fabric).dcqcn_enabled
    }

    pub fn is_ecn_capable(&self, fabric: &Fabric) -> bool {
        self.attributes.tcp.map_or(self.sender(fabric).ecn_capable, |tcp| tcp.is_ecn_capable)
    }

    /// Whether the sender's algorithm would slow down for marks, if its packets got any.
    pub fn reacts_to_ecn(&self, fabric: &Fabric) -> bool {
        match self.nic_algorithm(fabric) {
            None => self.is_ecn_capable(fabric),
            Some(CongestionControl::Dcqcn) => self.runs_dcqcn(fabric),
            Some(other) => other.reacts_to_ecn(),
        }
    }

    /// The sizes of its data frames.
    pub fn framing(&self, fabric: &Fabric) -> Framing {
        let sender = self.sender(fabric);
        match self.attributes.tcp {
            Some(_) => sender.tcp_framing,
            None => sender.framing.for_verb(self.attributes.operation.verb()),
        }
    }

    pub fn ack_frame(&self, fabric: &Fabric) -> u32 {
        let receiver = self.receiver(fabric);
        self.attributes.tcp.map_or(receiver.framing, |_| receiver.tcp_framing).ack()
    }

    /// Whether its replies are marked and queued as the receiving NIC's `ack_dscp` and
    /// `ack_priority` say. Otherwise they are as its data.
    pub fn has_ack_class(&self, fabric: &Fabric) -> bool {
        match self.transport(fabric) {
            Transport::Roce => !self.is_read(),
            Transport::Uet => true,
            Transport::Tcp => false,
        }
    }

    /// The priority at the receiving NIC, and the tag on the wire, of its replies.
    pub fn classify_replies(&self, fabric: &Fabric) -> (u8, QosTag) {
        match self.has_ack_class(fabric) {
            true => self.receiver(fabric).classify_ack(self.attributes.qos_tag),
            false => self.receiver(fabric).classify(self.attributes.qos_tag),
        }
    }

    /// A full packet's bytes on the wire.
    pub fn packet_bytes(&self, fabric: &Fabric) -> u64 {
        (self.framing(fabric).data(self.path_mtu, false, false) + wire::GAP).into()
    }

    /// The limit on unacknowledged payload that the scenario gives it.
    pub fn window(&self, fabric: &Fabric) -> Option<u64> {
        let of_nic = self.sender(fabric).window.filter(|_| self.attributes.tcp.is_none());
        self.attributes.window.or(of_nic)
    }

    /// The round trip of a full packet and its ACK on its own empty path.
    pub fn round_trip(&self, fabric: &Fabric) -> Time {
        fabric.round_trip(self.forward(fabric).path(fabric), self.round_trip_bytes(fabric))
    }

    fn round_trip_bytes(&self, fabric: &Fabric) -> u64 {
        self.packet_bytes(fabric) + u64::from(self.ack_frame(fabric) + wire::GAP)
    }

    /// `nic.base_rtt`, or else the longest round trip of the empty fabric.
    pub fn base_rtt(&self, fabric: &Fabric) -> Time {
        self.sender(fabric).congestion.base_rtt.unwrap_or_else(|| {
            fabric.longest_round_trip(self.round_trip_bytes(fabric)).max(self.round_trip(fabric))
        })
    }

    /// The switches' queues on its path. Under spraying that is one path of many.
    pub fn queues(&self, fabric: &Fabric) -> impl Iterator<Item = PathQueue> {
        let ports = self.forward(fabric).path(fabric);
        let of_switches = ports.filter(|&(node, _)| !fabric.topology.is_host(node));
        of_switches.map(|port| self.queue_at(fabric, port))
    }

    fn queue_at(&self, fabric: &Fabric, (node, port): (NodeId, PortId)) -> PathQueue {
        let plan = fabric.switch(node);
        let rules = &plan.ports[usize::from(port)];
        let (_, qos_tag) = self.sender(fabric).classify(self.attributes.qos_tag);
        let priority = rules.classifier.priority(qos_tag);
        let queue = &rules.queues[priority];
        let cells = queue.egress.most_alone(plan.buffer.egress_pool);
        let bytes = u64::from(cells) * u64::from(plan.buffer.cell) + self.packet_bytes(fabric);
        PathQueue {
            port: (node, port),
            priority,
            longest_delay: fabric.cable(node, port).rate.time_of(bytes),
            trims: queue.trim_dscp.is_some(),
            marks: queue.ecn_curve().is_some(),
        }
    }

    /// The retransmission timeout that the scenario gives it. For TCP that is a floor.
    pub fn timeout(&self, fabric: &Fabric) -> Time {
        let of_nic = fabric.nic(self.initiator().host, self.initiator().nic).timeout;
        self.attributes.timeout.unwrap_or(self.attributes.tcp.map_or(of_nic, |_| TCP_MIN_TIMEOUT))
    }

    /// The least wait after which it resends for want of a reply.
    pub fn first_timeout(&self, fabric: &Fabric) -> Time {
        let nic = fabric.nic(self.initiator().host, self.initiator().nic);
        match self.transport(fabric) {
            Transport::Roce => self.timeout(fabric).min(nic.adaptive_timeout),
            Transport::Tcp => self.timeout(fabric),
            Transport::Uet => self.sender(fabric).congestion.nscc.timeout.0.map_or_else(
                || {
                    let queueing = self.queues(fabric).last().map(|queue| queue.longest_delay);
                    let usual = Time::from_us(15) + queueing.unwrap_or_default() * 6;
                    usual.max(self.base_rtt(fabric) * 2)
                },
                |given| given.0,
            ),
        }
    }

    /// Refuses a mix of settings under which the connection could not work.
    pub(super) fn check_transport(&self, fabric: &Fabric) -> Result<(), Error> {
        let Some(algorithm) = self.nic_algorithm(fabric) else { return Ok(()) };
        let of_receiver = self.receiver(fabric).congestion.algorithm;
        let balancing = fabric.routing.balancing;
        let (cause, remedy) = match algorithm {
            _ if algorithm != of_receiver => {
                let [from, to] = [self.from, self.to].map(|end| fabric.topology.name(end.host));
                let [sent, received] = [algorithm, of_receiver].map(CongestionControl::name);
                (
                    format!("{from} runs {sent} and sends to {to}, which runs {received}"),
                    "give both ends one `nic.congestion_control`",
                )
            }
            CongestionControl::Dcqcn | CongestionControl::Nscc => return Ok(()),
            _ if self.is_read() => (
                format!("{} follows ACKs, and a READ's data gets none", algorithm.name()),
                "use the `operation` write or send. The kind `inference` always reads, and needs DCQCN or NSCC",
            ),
            CongestionControl::Hpcc if !balancing.is_static() => (
                format!("HPCC compares the telemetry of one path, which {balancing} does not keep"),
                "set `routing.balancing` to ecmp or pinned",
            ),
            _ => return Ok(()),
        };
        Err(Error::new("", cause, remedy))
    }
}
