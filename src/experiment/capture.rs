//! Packet captures of a simulation's links.

use std::collections::HashMap;
use std::io::{self, Write};

use super::Simulation;
use crate::device::{Kind, Packet, PfcFrame};
use crate::engine::CapturedFrame;
use crate::interop::pcap::{Body, Capture, Data, Roce, Station};
use crate::scenario::{Error, decode};
use crate::topology::{NodeId, PortId};
use crate::traffic::{ConnectionId, Cursor, End, Step, Transfer};
use crate::units::Bytes;

/// A link, identified by the end that the user named.
type Link = (NodeId, PortId);

/// A transfer, and its position on its connection.
#[derive(Clone, Copy)]
struct NumberedTransfer {
    packets_before: u64,
    messages_before: u64,
    transfer: Transfer,
}

/// Each connection's transfers, in the order in which they are posted.
type Transfers = HashMap<ConnectionId, Vec<NumberedTransfer>>;

impl Simulation {
    /// Records both directions of each `NODE:PORT` from now on.
    pub(crate) fn start_captures(
        &mut self,
        names: &[String],
        size: Bytes,
    ) -> Result<Vec<Link>, Error> {
        let model = &self.run.model;
        let other = model.program.first_ack_driven(&model.fabric).filter(|_| !names.is_empty());
        if let Some(name) = other.map(|connection| connection.algorithm_name(&model.fabric)) {
            let cause = format!("a capture has RoCEv2's headers with DCQCN, and not {name}'s");
            return Err(Error::new("--pcap", cause, "run without --pcap"));
        }
        let mut links: Vec<Link> = Vec::new();
        for name in names {
            let link = self.find_link(name).map_err(|error| error.under("--pcap"))?;
            let ends = self.ends(link);
            if !links.iter().any(|tapped| ends.contains(tapped)) {
                // A pcap record is larger than its frame, so a file of `size` holds fewer frame bytes.
                ends.into_iter().for_each(|(node, port)| {
                    self.run.scheduler.tap(node, port, size.get().saturating_add(1))
                });
            }
            if !links.contains(&link) {
                links.push(link);
            }
        }
        Ok(links)
    }

    fn find_link(&self, name: &str) -> Result<Link, Error> {
        let topology = self.run.topology();
        let not_a_port = || {
            Error::new(
                "",
                format!("`{name}` is not one port"),
                "write it like leaf0:3 or leaf0:host3",
            )
        };
        let (node, port) = name.rsplit_once(':').ok_or_else(not_a_port)?;
        let [node] = topology.select(&decode(&node.into())?)?[..] else { return Err(not_a_port()) };
        let mut ports = (0..).zip(topology.ports(node));
        let found = ports.find(|(number, link)| {
            port.parse() == Ok(*number) || topology.name(link.peer).eq_ignore_ascii_case(port)
        });
        found.map(|(number, _)| (node, number)).ok_or_else(|| {
            let remedy = format!(
                "give a neighbour, or one of its {} ports counted from 0",
                topology.ports(node).len()
            );
            Error::new("", format!("{} has no port `{port}`", topology.name(node)), remedy)
        })
    }

    fn ends(&self, link: Link) -> [Link; 2] {
        let port = self.run.topology().port(link.0, link.1);
        [link, (port.peer, port.peer_port)]
    }

    pub(crate) fn capture_name(&self, link: Link) -> String {
        format!("{}_{}.pcap", self.run.topology().name(link.0).replace('/', "_"), link.1)
    }

    /// Writes a tapped link in at most `size` bytes. Returns whether every frame fitted.
    pub(crate) fn write_capture(
        &self,
        link: Link,
        size: Bytes,
        file: &mut dyn Write,
    ) -> io::Result<bool> {
        let ends = self.ends(link);
        let model = &self.run.model;
        let mut frames: Vec<CapturedFrame> =
            ends.into_iter().flat_map(|end| self.run.captured_frames(end)).collect();
        frames.sort_by_key(|frame| frame.time);
        // A packet names its queue pair only by the slot at its receiver.
        let key =
            |packet: &Packet| (packet.kind == Kind::Data, packet.to, packet.hash, packet.slot);
        let mut connections: HashMap<_, _> =
            frames.iter().map(|frame| (key(&frame.packet), None)).collect();
        for (id, connection) in (0..).zip(&model.program.connections) {
            for (is_data, route, to) in [
                (true, connection.forward(&model.fabric), connection.to),
                (false, connection.backward(&model.fabric), connection.from),
            ] {
                connections
                    .entry((is_data, route.address, route.hash, to.slot))
                    .and_modify(|connection| *connection = Some(id));
            }
        }
        let mut capture = Capture::new(file, size.get())?;
        let mut transfers = HashMap::new();
        for CapturedFrame { time, port, packet } in frames {
            let body = match connections[&key(&packet)].filter(|_| packet.kind != Kind::Pfc) {
                Some(id) => self.roce_body(
                    id,
                    &packet,
                    model.fabric.tunnel_bytes(port.0, port.1) > 0,
                    &mut transfers,
                ),
                None => {
                    let PfcFrame { xoff, xon, quanta, .. } = (&packet).into();
                    Body::Pfc { xoff, xon, quanta }
                }
            };
            let [from, to] = self.ends(port).map(|(node, port)| Station { node, port });
            if !capture.add(time, from, to, &body)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The RoCEv2 headers of a packet of connection `id`. `transfers` is filled in on demand.
    fn roce_body(
        &self,
        id: ConnectionId,
        packet: &Packet,
        is_tunnelled: bool,
        transfers: &mut Transfers,
    ) -> Body {
        let model = &self.run.model;
        let is_data = packet.kind == Kind::Data;
        let connection = model.program.connection(id);
        let [from, to] = if is_data {
            [connection.from, connection.to]
        } else {
            [connection.to, connection.from]
        };
        if !transfers.contains_key(&id) {
            self.number_transfers(connection.initiator().host, transfers);
        }
        let psn = u64::from(packet.psn);
        let posted = &transfers[&id];
        let NumberedTransfer { packets_before, messages_before, transfer } =
            posted[posted.partition_point(|each| each.packets_before <= psn) - 1];
        let per_message = transfer.packets_per_message(connection.path_mtu);
        let message = (psn - packets_before) / per_message;
        let packet_in_message = (psn - packets_before) % per_message;
        let messages = (messages_before + message) as u32;
        let station = |end: End| Station { node: end.host, port: end.nic };
        Body::Roce {
            from: station(from),
            to: station(to),
            ipv6: model.fabric.nic(from.host, from.nic).ipv6,
            qos_tag: packet.qos_tag,
            ecn: match packet.has(Packet::ECN_CAPABLE) {
                true => 0b10 | u8::from(packet.has(Packet::ECN_CE)),
                false => 0,
            },
            source_port: connection.source_port(),
            tunnel: is_tunnelled.then(|| {
                [from, to].map(|end| Station {
                    node: model.fabric.cable(end.host, end.nic).peer,
                    port: 0,
                })
            }),
            queue_pair: id,
            content: match packet.kind {
                Kind::Data => Roce::Data(Data {
                    verb: connection.attributes.operation.verb(),
                    messages,
                    psn: packet.psn,
                    payload: packet.payload,
                    begins: (packet_in_message == 0).then_some(transfer.size),
                    ends: packet_in_message + 1 == per_message,
                    immediate: packet.has(Packet::IMMEDIATE),
                    ack_request: packet.has(Packet::ACK_REQUEST),
                }),
                Kind::Ack => Roce::Ack {
                    psn: packet.psn.wrapping_sub(1),
                    messages,
                    echo: packet.has(Packet::ECHO),
                },
                Kind::Nak | Kind::SelectiveNak => Roce::Nak { psn: packet.psn, messages },
                Kind::ReadRequest => Roce::ReadRequest {
                    psn: packet.psn,
                    size: transfer.size - packet_in_message * u64::from(connection.path_mtu),
                },
                Kind::Cnp | Kind::Pfc | Kind::Trimmed | Kind::Options => Roce::Cnp,
            },
        }
    }

    /// Numbers the packets of every connection that `host` posts on, from its program.
    fn number_transfers(&self, host: NodeId, transfers: &mut Transfers) {
        let program = &self.run.model.program;
        let mut posts = Vec::new();
        for lane in program.lanes.iter().filter(|lane| lane.host == host) {
            let mut cursor = Cursor::default();
            while let Some(step) = lane.script.next(&mut cursor) {
                if let Step::Send(id, transfer) = step {
                    posts.push((cursor.pass, id, transfer));
                }
            }
        }
        // Lanes that share a connection take turns on it, once in each pass.
        posts.sort_by_key(|(pass, ..)| *pass);
        for (_, id, transfer) in posts {
            let list = transfers.entry(id).or_default();
            let path_mtu = program.connection(id).path_mtu;
            let (packets_before, messages_before) = list.last().map_or((0, 0), |last| {
                let messages = last.transfer.messages;
                (
                    last.packets_before + last.transfer.packets_per_message(path_mtu) * messages,
                    last.messages_before + messages,
                )
            });
            list.push(NumberedTransfer { packets_before, messages_before, transfer });
        }
    }
}
