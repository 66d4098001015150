//! Packet captures of a simulation's links.

use std::collections::HashMap;
use std::io::{self, Write};

use super::Simulation;
use crate::device::{Kind, Packet, PfcFrame};
use crate::engine::Tapped;
use crate::interop::pcap::{Body, Capture, Data, Roce, Station};
use crate::scenario::{Error, decode};
use crate::topology::{NodeId, PortId};
use crate::traffic::{ConnectionId, Cursor, End, Step, Transfer};
use crate::units::Bytes;

/// A link, by the end that the user named.
type Link = (NodeId, PortId);

/// A connection's transfers, each with the packets and messages before it.
type Transfers = Vec<(u64, u64, Transfer)>;

impl Simulation {
    /// Records both directions of each `NODE:PORT` from now on.
    pub(crate) fn tap(&mut self, names: &[String], size: Bytes) -> Result<Vec<Link>, Error> {
        let mut links: Vec<Link> = Vec::new();
        for name in names {
            let link = self.find_link(name).map_err(|error| error.under("--pcap"))?;
            let ends = self.ends(link);
            if !links.iter().any(|known| ends.contains(known)) {
                // A record is larger than its frame, so neither direction can need more than this.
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
        let refuse = || {
            Error::new(
                "",
                format!("`{name}` is not one port"),
                "write it like leaf0:3 or leaf0:host3",
            )
        };
        let (node, port) = name.rsplit_once(':').ok_or_else(refuse)?;
        let [node] = topology.select(&decode(&node.into())?)?[..] else { return Err(refuse()) };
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

    /// Writes a tapped link in at most `size` bytes, and says whether all of it fitted.
    pub(crate) fn write_capture(
        &self,
        link: Link,
        size: Bytes,
        file: &mut dyn Write,
    ) -> io::Result<bool> {
        let ends = self.ends(link);
        let model = &self.run.model;
        let mut frames: Vec<Tapped> =
            ends.into_iter().flat_map(|end| self.run.tapped(end)).collect();
        frames.sort_by_key(|frame| frame.time);
        // A packet names its queue pair only by the slot at its receiver.
        let key =
            |packet: &Packet| (packet.kind == Kind::Data, packet.to, packet.hash, packet.slot);
        let mut connections: HashMap<_, _> =
            frames.iter().map(|frame| (key(&frame.packet), None)).collect();
        for (id, each) in (0..).zip(&model.program.connections) {
            for (data, heading, to) in [
                (true, each.forward(&model.fabric), each.to),
                (false, each.backward(&model.fabric), each.from),
            ] {
                connections
                    .entry((data, heading.address, heading.hash, to.slot))
                    .and_modify(|known| *known = Some(id));
            }
        }
        let mut capture = Capture::new(file, size.get())?;
        let mut transfers = HashMap::new();
        for Tapped { time, port, packet } in frames {
            let body = match connections[&key(&packet)].filter(|_| packet.kind != Kind::Pfc) {
                Some(id) => {
                    self.roce(id, &packet, model.fabric.tunnel(port.0, port.1) > 0, &mut transfers)
                }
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

    fn roce(
        &self,
        id: ConnectionId,
        packet: &Packet,
        tunnelled: bool,
        known: &mut HashMap<ConnectionId, Transfers>,
    ) -> Body {
        let model = &self.run.model;
        let data = packet.kind == Kind::Data;
        let connection = model.program.connection(id);
        let [from, to] =
            if data { [connection.from, connection.to] } else { [connection.to, connection.from] };
        if !known.contains_key(&id) {
            self.list_transfers(connection.initiator().host, known);
        }
        let psn = u64::from(packet.psn);
        let (packets_before, messages_before, transfer) =
            known[&id][known[&id].partition_point(|each| each.0 <= psn) - 1];
        let per_message = transfer.packets_per_message(connection.path_mtu);
        let message = (psn - packets_before) / per_message;
        let place = (psn - packets_before) % per_message;
        let messages = (messages_before + message) as u32;
        let station = |end: End| Station { node: end.host, port: end.nic };
        Body::Roce {
            from: station(from),
            to: station(to),
            ipv6: model.fabric.nic(from.host, from.nic).ipv6,
            marking: packet.qos_tag,
            ecn: match packet.has(Packet::ECN_CAPABLE) {
                true => 0b10 | u8::from(packet.has(Packet::ECN_CE)),
                false => 0,
            },
            source_port: connection.source_port(),
            tunnel: tunnelled.then(|| {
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
                    begins: (place == 0).then_some(transfer.size),
                    ends: place + 1 == per_message,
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
                    size: transfer.size - place * u64::from(connection.path_mtu),
                },
                Kind::Cnp | Kind::Pfc => Roce::Cnp,
            },
        }
    }

    /// Numbers the packets of every connection that `host` posts on, from its program.
    fn list_transfers(&self, host: NodeId, known: &mut HashMap<ConnectionId, Transfers>) {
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
            let list = known.entry(id).or_default();
            let path_mtu = program.connection(id).path_mtu;
            let (packets, messages) = list.last().map_or((0, 0), |(packets, messages, last)| {
                (
                    packets + last.packets_per_message(path_mtu) * last.messages,
                    messages + last.messages,
                )
            });
            list.push((packets, messages, transfer));
        }
    }
}
