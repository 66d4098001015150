//! RoCEv2, CNP and PFC frames in a nanosecond pcap file. Payloads are zeros, and there is no FCS.

use std::io;

use crate::fabric::port::QosTag;
use crate::scenario::workload::streams::Verb;
use crate::units::Time;

/// A port, from which its MAC and IP addresses follow.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Station {
    pub node: u32,
    pub port: u16,
}

#[derive(Debug)]
pub(crate) enum Body {
    Pfc {
        xoff: u8,
        xon: u8,
        quanta: u16,
    },
    Roce {
        from: Station,
        to: Station,
        ipv6: bool,
        qos_tag: QosTag,
        ecn: u8,
        source_port: u16,
        queue_pair: u32,
        /// The leaves between which VXLAN carries it here.
        tunnel: Option<[Station; 2]>,
        content: Roce,
    },
}

#[derive(Debug)]
pub(crate) enum Roce {
    Data(Data),
    ReadRequest { psn: u32, size: u64 },
    Ack { psn: u32, messages: u32, echo: bool },
    Nak { psn: u32, messages: u32 },
    Cnp,
}

#[derive(Debug)]
pub(crate) struct Data {
    pub verb: Verb,
    /// The queue pair's messages before this one, for the MSN.
    pub messages: u32,
    pub psn: u32,
    pub payload: u16,
    /// The size of the message, on its first packet.
    pub begins: Option<u64>,
    pub ends: bool,
    pub immediate: bool,
    pub ack_request: bool,
}

pub(crate) struct Capture<'a> {
    file: &'a mut dyn io::Write,
    /// The bytes that the file may still take.
    room: u64,
}

impl<'a> Capture<'a> {
    pub fn new(file: &'a mut dyn io::Write, size: u64) -> io::Result<Self> {
        // The magic number for nanoseconds, version 2.4, no time zone, the snap length, Ethernet.
        let header = [0xa1b2_3c4d, 0x0004_0002, 0, 0, 65_535, 1].map(u32::to_le_bytes).concat();
        file.write_all(&header)?;
        Ok(Self { file, room: size.saturating_sub(header.len() as u64) })
    }

    /// Adds a frame between two neighbours, and says whether there was room.
    pub fn add(&mut self, time: Time, from: Station, to: Station, body: &Body) -> io::Result<bool> {
        let frame = ethernet(from, to, body);
        let ns = time.as_ps() / 1000;
        let length = frame.len() as u32;
        let header = [(ns / 1_000_000_000) as u32, (ns % 1_000_000_000) as u32, length, length]
            .map(u32::to_le_bytes)
            .concat();
        let Some(room) = self.room.checked_sub((header.len() + frame.len()) as u64) else {
            return Ok(false);
        };
        self.room = room;
        self.file.write_all(&[header, frame].concat()).map(|()| true)
    }
}

impl Station {
    /// A locally administered MAC address.
    fn mac(self) -> Vec<u8> {
        [&[2], &self.node.to_be_bytes()[1..], &self.port.to_be_bytes()].concat()
    }

    /// An IP address in 10.0.0.0/8, where host0 is 10.0.0.1, or the same under fd00::/8.
    fn ip(self, ipv6: bool) -> Vec<u8> {
        let address = (10 << 24 | u32::from(self.port % 64) << 18 | (self.node + 1)).to_be_bytes();
        if ipv6 { [&[0xfd], &[0; 11][..], &address].concat() } else { address.into() }
    }
}

fn ethernet(from: Station, to: Station, body: &Body) -> Vec<u8> {
    let mut frame = match body {
        Body::Pfc { xoff, xon, quanta } => {
            let timers = (0..8)
                .flat_map(|priority| (u16::from(xoff >> priority & 1) * quanta).to_be_bytes());
            let head =
                [&[1, 0x80, 0xc2, 0, 0, 1], &from.mac()[..], &[0x88, 0x08, 1, 1, 0, xoff | xon]]
                    .concat();
            head.into_iter().chain(timers).collect()
        }
        Body::Roce {
            from: source,
            to: target,
            ipv6,
            qos_tag,
            ecn,
            source_port,
            queue_pair,
            tunnel,
            content,
        } => {
            let tag =
                if qos_tag.is_tagged() { vec![0x81, 0, qos_tag.pcp << 5, 1] } else { Vec::new() };
            let ether_type = if *ipv6 { vec![0x86, 0xdd] } else { vec![8, 0] };
            let addresses = [source.ip(*ipv6), target.ip(*ipv6)].concat();
            let packet = ip(
                &addresses,
                qos_tag.dscp << 2 | ecn,
                *source_port,
                &transport(*queue_pair, content),
            );
            let frame = [to.mac(), from.mac(), tag, ether_type, packet].concat();
            match tunnel {
                Some(leaves) => [
                    to.mac(),
                    from.mac(),
                    vec![8, 0],
                    vxlan(*leaves, qos_tag.dscp << 2 | ecn, *source_port, &frame),
                ]
                .concat(),
                None => frame,
            }
        }
    };
    frame.resize(frame.len().max(60), 0);
    frame
}

/// IPv4, UDP and VXLAN's header in front of `frame`. All traffic has the network identifier 1.
fn vxlan([from, to]: [Station; 2], tos: u8, source_port: u16, frame: &[u8]) -> Vec<u8> {
    let length = (8 + 8 + frame.len()) as u16;
    let udp = [source_port, 4789, length, 0].map(u16::to_be_bytes).concat();
    [
        &ipv4(&[from.ip(false), to.ip(false)].concat(), tos, length),
        &udp,
        &[8, 0, 0, 0, 0, 0, 1, 0][..],
        frame,
    ]
    .concat()
}

/// The IPv4 header for `length` bytes of UDP.
fn ipv4(addresses: &[u8], tos: u8, length: u16) -> Vec<u8> {
    let [high, low] = (length + 20).to_be_bytes();
    let mut header = [&[0x45, tos, high, low, 0, 0, 0x40, 0, 64, 17, 0, 0], addresses].concat();
    let sum = checksum(&header);
    header[10..12].copy_from_slice(if sum == [255; 2] { &[0; 2] } else { &sum });
    header
}

/// IP and UDP around `transport`, and the ICRC after it.
fn ip(addresses: &[u8], tos: u8, source_port: u16, transport: &[u8]) -> Vec<u8> {
    let length = (8 + transport.len() + 4) as u16;
    let udp = [source_port, 4791, length, 0].map(u16::to_be_bytes).concat();
    let [high, low] = length.to_be_bytes();
    // The IP header, and the bits of it that a hop may change.
    let (header, variant): (Vec<u8>, &[(usize, u8)]) = match addresses.len() {
        8 => (ipv4(addresses, tos, length), &[(1, 255), (8, 255), (10, 255), (11, 255)]),
        _ => (
            [&[0x60 | tos >> 4, tos << 4, 0, 0, high, low, 17, 64], addresses].concat(),
            &[(0, 15), (1, 255), (2, 255), (3, 255), (7, 255)],
        ),
    };
    let mut packet = [&header, &udp, transport].concat();
    // The ICRC counts those bits as ones, and also the UDP checksum and the BTH's congestion bits.
    let mut masked = packet.clone();
    let later = [6, 7, 8 + 4].map(|offset| (header.len() + offset, 255));
    variant.iter().chain(&later).for_each(|&(offset, bits)| masked[offset] |= bits);
    let icrc = crc32fast::hash(&[&[255; 8], &masked[..]].concat());
    packet.extend(icrc.to_le_bytes());
    // NICs leave the UDP checksum at zero, but over IPv6 decoders take that for an error.
    if addresses.len() > 8 {
        let sum = checksum(&[addresses, &[high, low, 0, 17], &packet[header.len()..]].concat());
        packet[header.len() + 6..][..2].copy_from_slice(&sum);
    }
    packet
}

/// The Internet checksum of a whole number of words, in the form that is never zero.
fn checksum(bytes: &[u8]) -> [u8; 2] {
    let sum: u32 = bytes.chunks(2).map(|word| u32::from(word[0]) << 8 | u32::from(word[1])).sum();
    ((0xffff - sum % 0xffff) as u16).to_be_bytes()
}

/// The BTH and what follows it.
fn transport(queue_pair: u32, content: &Roce) -> Vec<u8> {
    const BECN: u8 = 0x40;
    let word = |top: u8, low: u32| (u32::from(top) << 24 | low & 0xff_ffff).to_be_bytes();
    // Numbers 0 and 1 are the management queue pairs.
    let bth = |opcode: u8, padding: u8, congestion: u8, ack_request: bool, psn: u32| {
        [
            [opcode, 0x40 | padding << 4, 255, 255],
            word(congestion, queue_pair + 0x100),
            word(u8::from(ack_request) << 7, psn),
        ]
        .concat()
    };
    let reth = |size: u64| [0, 0x1000, 1, size.min(1 << 31) as u32].map(u32::to_be_bytes).concat();
    match *content {
        Roce::Data(Data { verb, messages, psn, payload, begins, ends, immediate, ack_request }) => {
            // The opcodes of a message's first packet, a middle one, its last and its only one.
            let (opcodes, extension) = match verb {
                Verb::Send => ([0, 1, 2, 4], None),
                Verb::Write => ([6, 7, 8, 10], begins.map(reth)),
                Verb::Read => (
                    [13, 14, 15, 16],
                    (begins.is_some() || ends).then(|| word(0x1f, messages).into()),
                ),
            };
            let opcode = opcodes[if ends {
                2 + usize::from(begins.is_some())
            } else {
                usize::from(begins.is_none())
            }] + u8::from(immediate);
            let padding = payload.wrapping_neg() % 4;
            let rest = vec![0; 4 * usize::from(immediate) + usize::from(payload + padding)];
            [bth(opcode, padding as u8, 0, ack_request, psn), extension.unwrap_or_default(), rest]
                .concat()
        }
        Roce::ReadRequest { psn, size } => [bth(12, 0, 0, true, psn), reth(size)].concat(),
        // The syndromes are "no credit count" and "sequence error".
        Roce::Ack { psn, messages, echo } => {
            [bth(17, 0, u8::from(echo) * BECN, false, psn), word(0x1f, messages).into()].concat()
        }
        Roce::Nak { psn, messages } => {
            [bth(17, 0, 0, false, psn), word(0x60, messages).into()].concat()
        }
        Roce::Cnp => [bth(0x81, 0, BECN, false, 0), vec![0; 16]].concat(),
    }
}
