//! A frame, as the small value that moves between devices.

use crate::fabric::port::QosTag;
use crate::fabric::wire;
use crate::topology::Address;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Data,
    Ack,
    Nak,
    /// Names `payload` missing packets from `psn` on. Ultra Ethernet's NACK is one too.
    SelectiveNak,
    ReadRequest,
    Cnp,
    Pfc,
    /// The headers of a data packet that a switch had no room for.
    Trimmed,
    /// No frame, but a word of the next frame's [`Options`](super::Options).
    Options,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Packet {
    pub to: Address,
    /// The flow hash, by which switches pick among equal paths.
    pub hash: u32,
    /// The queue pair's slot on the receiving NIC.
    pub slot: u32,
    /// A data packet's own number, or the next that an ACK or NAK expects. It is wider than the
    /// wire's 24 bits, so a sender never stalls on half the number space being in flight.
    pub psn: u32,
    /// Bytes from the Ethernet header to the FCS.
    pub frame: u16,
    pub payload: u16,
    pub qos_tag: QosTag,
    pub kind: Kind,
    pub flags: u8,
}

impl Packet {
    pub const ECN_CAPABLE: u8 = 1;
    pub const ECN_CE: u8 = 1 << 1;
    pub const ACK_REQUEST: u8 = 1 << 2;
    pub const IMMEDIATE: u8 = 1 << 3;
    /// ECN echo: set on an ACK by a NIC that reports marks that way, and not by CNPs.
    pub const ECHO: u8 = 1 << 4;
    /// The frame's [`Options`](super::Options) arrive just before it.
    pub const OPTIONS: u8 = 1 << 5;
    /// On a data packet that was sent before, and on the reply to one. RoCE does not say so.
    pub const RESENT: u8 = 1 << 6;
    pub const TRIMMABLE: u8 = 1 << 7;
    /// On data, which has no echo: switches add their telemetry to its options.
    pub const TELEMETRY: u8 = Self::ECHO;
    /// On a trimmed packet and its NACK, which have no data: the last switch trimmed it.
    pub const LAST_HOP: u8 = Self::IMMEDIATE;

    pub fn is_trimmable(&self) -> bool {
        self.has(Self::TRIMMABLE)
    }

    pub fn collects_telemetry(&self) -> bool {
        self.kind == Kind::Data && self.has(Self::TELEMETRY)
    }

    #[inline]
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    #[inline]
    pub fn wire_bytes(&self) -> u32 {
        u32::from(self.frame) + wire::GAP
    }

    /// Whether the IP packet in the frame is larger than `mtu`.
    #[inline]
    pub fn exceeds(&self, mtu: u32) -> bool {
        u32::from(self.frame)
            > mtu + wire::ETHERNET + u32::from(self.qos_tag.is_tagged()) * wire::VLAN_TAG
    }
}

/// The content of a PFC frame, which travels in the fields of [`Packet`] that PFC does not use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PfcFrame {
    /// A bit for each priority to pause for `quanta`.
    pub xoff: u8,
    /// A bit for each priority whose timer is set to zero.
    pub xon: u8,
    pub quanta: u16,
    /// Whether the pauses last until XON, in place of the refreshes that would keep them up.
    pub standing: bool,
}

impl From<PfcFrame> for Packet {
    fn from(pfc: PfcFrame) -> Self {
        Self {
            kind: Kind::Pfc,
            frame: wire::PFC_FRAME as u16,
            psn: pfc.xoff.into(),
            slot: pfc.xon.into(),
            payload: pfc.quanta,
            flags: pfc.standing.into(),
            ..Self::default()
        }
    }
}

impl From<&Packet> for PfcFrame {
    fn from(packet: &Packet) -> Self {
        Self {
            xoff: packet.psn as u8,
            xon: packet.slot as u8,
            quanta: packet.payload,
            standing: packet.flags != 0,
        }
    }
}
