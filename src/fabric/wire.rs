//! The sizes of RoCEv2 frames and headers on Ethernet, in bytes.

use crate::scenario::nic::Nic;
use crate::scenario::routing::Routing;
use crate::scenario::workload::streams::Verb;

/// Preamble, start delimiter and inter-frame gap: time on the wire, but no part of the frame.
pub const GAP: u32 = 20;

pub const MAX_FRAME: u32 = 16_384;
pub const PFC_FRAME: u32 = 64;
/// The Ethernet header and FCS, which an MTU does not count.
pub const ETHERNET: u32 = 14 + 4;
pub const VLAN_TAG: u32 = 4;
const IPV4: u32 = 20;
const IPV6: u32 = 40;
/// UDP, BTH and ICRC.
const TRANSPORT: u32 = 8 + 12 + 4;

/// TCP's header with its timestamps.
const TCP: u32 = 20 + 12;

const IMMEDIATE: u32 = 4;
const AETH: u32 = 4;
const CNP_PADDING: u32 = 16;
const RETH: u32 = 16;

/// VXLAN puts an Ethernet header, IPv4, UDP and its own 8 bytes in front of a frame.
pub fn tunnel_bytes(routing: &Routing) -> u32 {
    u32::from(routing.vxlan.0) * (14 + IPV4 + 8 + 8)
}

pub fn largest_frame(mtu: u32) -> u32 {
    mtu + ETHERNET + VLAN_TAG
}

/// Linux's rule: the largest power of two from 256 to 4096 that leaves 96 bytes for headers.
pub fn path_mtu(ethernet_mtu: u32) -> u32 {
    (1 << (ethernet_mtu - 96).ilog2()).min(4096)
}

/// The Ethernet and IP headers of a NIC's frames.
fn below_transport(nic: &Nic) -> u32 {
    ETHERNET + u32::from(nic.vlan.0) * VLAN_TAG + if nic.ipv6.0 { IPV6 } else { IPV4 }
}

/// The sizes of the frames that one NIC sends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Framing {
    headers: u16,
    ack: u16,
    /// The header bytes that a message's first packet adds, and its last if that is not the first.
    first: u8,
    last: u8,
    /// Payloads are padded to a multiple of this plus one.
    padding: u8,
}

impl Framing {
    pub fn of(nic: &Nic) -> Self {
        let wire = &nic.wire;
        let standard = below_transport(nic) + TRANSPORT;
        let headers = wire.data_overhead.0.map_or(standard, |given| given.0 as u32 - GAP);
        let ack = wire.ack.0.map_or(headers + AETH, |given| given.0 as u32 - GAP);
        let options = nic.congestion_control.header_bytes();
        Self {
            headers: (headers + options) as u16,
            ack: (ack + options) as u16,
            first: wire.reth.0 as u8,
            last: 0,
            padding: 3 * u8::from(wire.padding.0),
        }
    }

    pub fn of_tcp(nic: &Nic) -> Self {
        let headers = (below_transport(nic) + TCP) as u16;
        Self { headers, ack: headers, first: 0, last: 0, padding: 0 }
    }

    /// A WRITE begins with a RETH, a SEND has none, and a READ's response has an AETH at each end.
    pub fn for_verb(self, verb: Verb) -> Self {
        match verb {
            Verb::Write => self,
            Verb::Send => Self { first: 0, ..self },
            Verb::Read => Self { first: AETH as u8, last: AETH as u8, ..self },
        }
    }

    /// The size of the frame that ends a message.
    pub fn last(self, payload: u32, first: bool, immediate: bool) -> u32 {
        self.data(payload, first, immediate) + u32::from(!first) * u32::from(self.last)
    }

    pub fn read_request(self) -> u32 {
        u32::from(self.headers) + RETH
    }

    #[inline]
    pub fn data(self, payload: u32, first: bool, immediate: bool) -> u32 {
        let extensions =
            u32::from(first) * u32::from(self.first) + u32::from(immediate) * IMMEDIATE;
        u32::from(self.headers)
            + extensions
            + ((payload + u32::from(self.padding)) & !u32::from(self.padding))
    }

    pub fn ack(self) -> u32 {
        self.ack.into()
    }

    pub fn smallest(self) -> u32 {
        self.data(1, false, false).min(self.data(0, true, true)).min(self.ack())
    }

    pub fn cnp(self) -> u32 {
        u32::from(self.headers) + CNP_PADDING
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_have_the_published_sizes() {
        let framing = Framing::of(&Nic::default());
        assert_eq!(framing.data(4096, false, false), 4096 + 62);
        assert_eq!(framing.data(1, true, true), 4 + 62 + 16 + 4);
        assert_eq!((framing.ack(), framing.cnp()), (66, 78));
    }

    #[test]
    fn jumbo_frames_carry_4096_bytes_at_most() {
        let mtus = [352, 1119, 1500, 4191, 4192, 9000].map(path_mtu);
        assert_eq!(mtus, [256, 512, 1024, 2048, 4096, 4096]);
    }
}
