//! The values that each default knob is tried at.

use crate::fabric::Fabric;
use crate::topology::NodeId;
use crate::units::Bytes;

pub(super) const PMAX: &str = "1% 2% 5% 10% 20% 50% 100%";
pub(super) const ALPHA: &str = "0.015625 0.03125 0.0625 0.125 0.25 0.5 1 2 4 8 16";
pub(super) const XOFF: &str = "50KB 100KB 200KB 400KB 800KB 1.6MB 3.2MB";
pub(super) const NVIDIA_DCQCN: [(&str, &str); 5] = [
    ("rpg_time_reset", "20 50 100 300 600"),
    ("rpg_ai_rate", "5 20 50 200 1000"),
    ("rate_reduce_monitor_period", "4 10 25 50 100"),
    ("rpg_min_dec_fac", "50 65 80 90 95"),
    ("rpg_min_rate", "1 100 1000 5000"),
];
pub(super) const PAPER_DCQCN: [(&str, &str); 4] = [
    ("paper.increase_timer", "20us 55us 100us 300us"),
    ("paper.rate_ai", "40Mbps 100Mbps 400Mbps 1Gbps"),
    ("paper.cnp_interval", "10us 25us 50us 100us"),
    ("paper.min_rate", "100Mbps 1Gbps 5Gbps"),
];

/// The least and the greatest Kmin on links of up to 100 Gb/s. The greatest grows with the rate,
/// so that it stays a queue of 205 us.
const KMIN_BYTES: [u64; 2] = [10_000, 2_560_000];
const KMAX_OVER_KMIN: u64 = 4;
const MAX_THRESHOLDS: usize = 10;

/// The ladders of Kmin and Kmax for a switch. Each doubles up to what suits the fastest link, and
/// what the buffer can hold: half of the pool for Kmin, and all of it for Kmax.
pub(super) fn ecn_thresholds(fabric: &Fabric, switch: NodeId) -> [String; 2] {
    let fastest = fabric.cables(switch).iter().map(|cable| cable.rate.as_bps()).max();
    let hundreds = fastest.unwrap_or(0).div_ceil(100_000_000_000).max(1);
    let buffer = &fabric.switch(switch).buffer;
    let pool = u64::from(buffer.egress_pool) * u64::from(buffer.cell);
    [(1, pool / 2), (KMAX_OVER_KMIN, pool)].map(|(factor, limit)| {
        let [least, most] = KMIN_BYTES.map(|bytes| factor * bytes);
        let most = (most * hundreds).min(limit).max(least);
        let doubled = std::iter::successors(Some(least), |bytes| Some(2 * bytes));
        let all = Vec::from_iter(doubled.take_while(|&bytes| bytes <= most));
        let highest = all[all.len().saturating_sub(MAX_THRESHOLDS)..].iter();
        Vec::from_iter(highest.map(|&bytes| Bytes::new(bytes).to_string())).join(" ")
    })
}
