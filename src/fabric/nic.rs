//! A NIC's settings as plain numbers.

use super::congestion::CongestionRules;
use super::dcqcn::{CnpRules, ReactionPointRules};
use super::headroom::PfcLoop;
use super::port::{Classifier, PauseRules, QosTag, Scheduling, mask};
use super::wire::{self, Framing};
use crate::scenario::Error;
use crate::scenario::congestion::CongestionControl;
use crate::scenario::loss_recovery::RestartCut;
use crate::scenario::nic::Nic;
use crate::scenario::qos::CONTROL_DSCP;
use crate::scenario::values::Int;
use crate::units::{Bytes, Rate, Time};

/// A queue pair gives up after so many NAKs in a row, however long its timeout. InfiniBand counts
/// each NAK as a retry, but sends only one for each gap. Most repeated NAKs answer packets that were
/// in flight before the resend, so the limit is far higher. The figure is assumed.
pub(crate) const MAX_NAKS_WITHOUT_PROGRESS: u16 = 8192;

const DEFAULT_RECEIVE_BYTES: u64 = 256 << 10;

/// The resolved settings of one NIC.
#[derive(Debug, Clone)]
pub(crate) struct NicRules {
    pub classifier: Classifier,
    pub mtu: u32,
    pub path_mtu: u32,
    pub framing: Framing,
    /// TCP's largest payload, and its frames.
    pub tcp_mss: u32,
    pub tcp_framing: Framing,
    vlan: bool,
    pub ipv6: bool,
    pub ecn_capable: bool,
    pub pause: PauseRules,
    pub scheduling: Scheduling,
    pub receive: ReceiveRules,
    pub ack_every: u32,
    pub ack_dscp: Option<u8>,
    pub ack_priority: Option<u8>,
    /// The least time between NAKs for one gap. `Time::NEVER` sends only the first.
    pub nak_repeat: Time,
    /// The retransmission timeout. `Time::NEVER` turns it off.
    pub timeout: Time,
    pub retries: u8,
    /// The first wait of adaptive retransmission, or `Time::NEVER` without that.
    pub adaptive_timeout: Time,
    pub slow_restart: Option<RestartCut>,
    pub cnp_on_gap: bool,
    pub out_of_order: bool,
    pub reorder_wait: Time,
    pub selective_repeat: bool,
    /// The least time between the starts of messages, on the NIC and on one queue pair.
    pub message_gap: Time,
    pub qp_message_gap: Time,
    /// Whether a waiting packet is paced again when the rate changes.
    pub repace: bool,
    pub window: Option<u64>,
    pub window_follows_rate: bool,
    /// Whether the NIC sends CNPs and acts on them.
    pub dcqcn_enabled: bool,
    pub reaction_point: ReactionPointRules,
    pub cnp: CnpRules,
    pub congestion: Box<CongestionRules>,
    pub link: PfcLoop,
}

/// The receive buffer. Its size and levels are bytes of frames, for each priority.
#[derive(Debug, Clone)]
pub(crate) struct ReceiveRules {
    pub rate: Option<Rate>,
    pub size: u64,
    pub xoff: [u64; 8],
    pub xon: [u64; 8],
    /// Whether the user set the headroom of any priority.
    pub headroom_given: bool,
}

impl ReceiveRules {
    fn resolve(nic: &Nic, link: PfcLoop) -> Result<Self, Error> {
        // A host that keeps up stores nothing, so any buffer is enough for its automatic headroom.
        let unused = nic
            .receive
            .buffer
            .0
            .filter(|_| nic.receive.rate.is_none())
            .map_or(u64::MAX, Bytes::get);
        let headroom = nic.queues.0.each_ref().map(|queue| match queue.pfc.headroom.0 {
            _ if !queue.pfc.enabled.0 => 0,
            Some(given) => given.get(),
            None => link.headroom(1, 0).min(unused),
        });
        let most = headroom.into_iter().max().unwrap_or(0);
        let auto = DEFAULT_RECEIVE_BYTES.max(most.saturating_mul(2));
        let size = nic.receive.buffer.0.map_or(auto, Bytes::get);
        if most > size {
            let size = Bytes::new(size).rounded();
            let most = Bytes::new(most).rounded();
            let cause =
                format!("the receive buffer of {size} is smaller than its headroom of {most}");
            return Err(Error::new("receive.buffer", cause, "raise it, or lower `pfc.headroom`"));
        }
        let xoff = headroom.map(|headroom| size - headroom);
        let xon =
            std::array::from_fn(|p| xoff[p].saturating_sub(nic.queues[p].pfc.xon_offset.get()));
        Ok(Self {
            rate: nic.receive.rate,
            size,
            xoff,
            xon,
            headroom_given: nic.queues.0.iter().any(|queue| queue.pfc.headroom.0.is_some()),
        })
    }
}

/// A timeout of zero never fires.
pub(crate) fn timeout(given: Time) -> Time {
    if given == Time::ZERO { Time::NEVER } else { given }
}

/// The bytes of the IP packet in a frame.
fn ip_bytes(nic: &Nic, frame: u32) -> u32 {
    frame - wire::ETHERNET - u32::from(nic.vlan.0) * wire::VLAN_TAG
}

fn path_mtu(nic: &Nic, framing: Framing) -> Result<u32, Error> {
    let mtu = nic.mtu.0 as u32;
    let needed = |payload| ip_bytes(nic, framing.data(payload, true, true));
    let mut auto = wire::path_mtu(mtu);
    // An algorithm's own header takes its room from the payload, and does not halve the payload.
    if nic.congestion_control.header_bytes() > 0 {
        auto = auto.min(mtu.saturating_sub(needed(0)).max(64) & !3);
    }
    let path_mtu = nic.path_mtu.0.map_or(auto, |given| given.0 as u32);
    if needed(path_mtu) > mtu {
        let cause = format!("a payload of {path_mtu} does not fit an MTU of {mtu}");
        let remedy = format!("lower it, or raise `mtu` to {}", needed(path_mtu));
        return Err(Error::new("path_mtu", cause, remedy));
    }
    Ok(path_mtu)
}

fn adaptive_timeout(nic: &Nic) -> Result<Time, Error> {
    let adaptive = nic.adaptive_retransmission;
    match adaptive.first.0 {
        _ if !adaptive.enabled.0 => Ok(Time::NEVER),
        first if first >= Time::from_us(100) => Ok(first),
        _ => {
            Err(Error::new("adaptive_retransmission.first", "is too short", "give at least 100us"))
        }
    }
}

impl NicRules {
    pub(super) fn resolve(nic: &Nic, link: PfcLoop) -> Result<Self, Error> {
        let mtu = nic.mtu.0 as u32;
        let [framing, tcp_framing] = [Framing::of(nic), Framing::of_tcp(nic)];
        let path_mtu = path_mtu(nic, framing)?;
        let algorithm = nic.congestion_control;
        let is_dcqcn = algorithm == CongestionControl::Dcqcn;
        let dcqcn_enabled = is_dcqcn && nic.dcqcn.enabled.0;
        let control_dscp = (algorithm == CongestionControl::Nscc).then_some(CONTROL_DSCP);
        if nic.window.is_some_and(|window| window.get() == 0) {
            return Err(Error::new(
                "window",
                "nothing fits a window of 0",
                "write null for no window",
            ));
        }
        let gap = |rate: Option<Int<1, 1_000_000_000_000>>| {
            rate.map_or(Time::ZERO, |rate| Time::from_ps(1_000_000_000_000 / rate.0))
        };
        let default = nic.default_priority.0 as u8;
        Ok(Self {
            classifier: Classifier::new(nic.trust, &nic.dscp_map, &nic.pcp_map, default),
            mtu,
            path_mtu,
            framing,
            tcp_mss: mtu - ip_bytes(nic, tcp_framing.data(0, false, false)),
            tcp_framing,
            vlan: nic.vlan.0,
            ipv6: nic.ipv6.0,
            ecn_capable: nic.ecn_capable.0,
            pause: PauseRules::new(&nic.pause, mask(|p| nic.queues[p].pfc.enabled.0), link.rate),
            scheduling: Scheduling {
                strict: mask(|priority| nic.queues[priority].strict.0),
                weights: std::array::from_fn(|priority| nic.queues[priority].weight.0 as u32),
            },
            receive: ReceiveRules::resolve(nic, link)?,
            ack_every: if is_dcqcn { nic.ack_every.0 as u32 } else { 1 },
            ack_dscp: nic.ack_dscp.0.map(|dscp| dscp.0 as u8).or(control_dscp),
            ack_priority: nic.ack_priority.0.map(|priority| priority.0 as u8),
            nak_repeat: nic.nak_repeat.map_or(Time::NEVER, |every| every.0),
            timeout: timeout(nic.timeout.0),
            retries: nic.retries.0 as u8,
            adaptive_timeout: adaptive_timeout(nic)?,
            slow_restart: (dcqcn_enabled && nic.slow_restart.enabled.0)
                .then_some(nic.slow_restart.cut),
            cnp_on_gap: dcqcn_enabled && nic.cnp_on_gap.0,
            out_of_order: nic.out_of_order.0,
            reorder_wait: nic.reorder_wait.0,
            selective_repeat: nic.selective_repeat.0,
            message_gap: gap(nic.message_rate),
            qp_message_gap: gap(nic.qp_message_rate),
            repace: is_dcqcn && nic.dcqcn.repace.0 || algorithm == CongestionControl::Hpcc,
            window: nic.window.map(Bytes::get),
            window_follows_rate: nic.window_follows_rate.0,
            dcqcn_enabled,
            reaction_point: ReactionPointRules::resolve(&nic.dcqcn)
                .map_err(|error| error.under("dcqcn"))?,
            cnp: CnpRules::resolve(&nic.dcqcn),
            congestion: CongestionRules::resolve(nic)?.into(),
            link,
        })
    }

    /// The NIC's priority for traffic with the tag `wanted`, and that traffic's tag on the wire.
    /// The NIC classifies by the PCP that it was given, whether or not it sends a VLAN tag.
    pub fn classify(&self, wanted: QosTag) -> (u8, QosTag) {
        let pcp = if self.vlan { wanted.pcp } else { QosTag::UNTAGGED };
        (self.classifier.priority(wanted) as u8, QosTag { pcp, ..wanted })
    }

    /// The tag that ACKs ask for, given the tag of their data.
    pub fn ack_qos_tag(&self, data: QosTag) -> QosTag {
        self.ack_dscp.map_or(data, |dscp| QosTag { dscp, pcp: dscp / 8 })
    }

    /// The priority and the tag on the wire of the ACKs for data with the tag `data`.
    pub fn classify_ack(&self, data: QosTag) -> (u8, QosTag) {
        let (priority, qos_tag) = self.classify(self.ack_qos_tag(data));
        (self.ack_priority.unwrap_or(priority), qos_tag)
    }
}
