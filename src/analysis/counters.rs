//! What the counters of real NICs say, under the names of mlx5 and of Soft-RoCE.

use std::collections::BTreeMap;

use super::wording::{size, some_of};
use crate::results::measured::Counters;
use crate::results::{Finding, Totals};

/// The device that the output of a lab's `collect` command is filed under.
pub(crate) const COLLECTED: &str = "collect";
/// This is a level, as watermarks are, which its reading afterwards gives.
const PEAK: &str = "peak_queue_bytes";

/// How much each counter that both readings have rose.
pub(crate) fn rise(before: &Counters, after: &Counters) -> Counters {
    let of_device = |(device, after): (&String, &BTreeMap<String, Option<u64>>)| {
        // `lifespan` is a setting that lies among the counters.
        let counters = after.iter().filter(|(name, _)| *name != "lifespan");
        let rises = counters.filter_map(|(name, &after)| {
            let before = if name == PEAK || name.ends_with("watermark") {
                0
            } else {
                (*before.get(device)?.get(name)?)?
            };
            Some((name.clone(), after?.checked_sub(before)))
        });
        (device.clone(), rises.collect())
    };
    after.iter().map(of_device).collect()
}

/// Over all devices. `None` if none has such a counter, or if one of them fell.
fn sum(counters: &Counters, names: &[&str]) -> Option<u64> {
    let all = counters.values().flatten();
    let mut named = all.filter(|(name, _)| names.contains(&any_priority(name).as_str())).peekable();
    named.peek()?;
    named.try_fold(0u64, |sum, (_, rise)| Some(sum.saturating_add((*rise)?)))
}

/// `rx_prio3_pause` as `rx_prioN_pause`.
fn any_priority(name: &str) -> String {
    match name.split_once("_prio") {
        Some((way, rest)) => {
            format!("{way}_prioN{}", rest.trim_start_matches(|c: char| c.is_ascii_digit()))
        }
        None => name.into(),
    }
}

/// A counter that has a total's own name, as those of `collect` may, comes before any other. NICs
/// see only the pauses on their own links, which are all of them only with `no_trunks`.
pub(crate) fn totals(counters: &Counters, no_trunks: bool) -> Totals {
    let either = |own: &str, names: &[&str]| sum(counters, &[own]).or_else(|| sum(counters, names));
    let of_pauses = |own, names| either(own, if no_trunks { names } else { &[] });
    // mlx5 counts the starts only of the pauses that it receives.
    let has_sent_pauses = sum(counters, &["tx_prioN_pause"]) > Some(0);
    Totals {
        ecn_marks: either("ecn_marks", &["np_ecn_marked_roce_packets"]),
        cnps: either("cnps", &["np_cnp_sent"]),
        naks: either("naks", &["packet_seq_err", "rcvd_seq_err"]),
        timeouts: either("timeouts", &["local_ack_timeout_err"]),
        pause_frames: of_pauses(
            "pause_frames",
            if has_sent_pauses { &[] } else { &["rx_prioN_pause_transition"] },
        ),
        paused_us: of_pauses("paused_us", &["rx_prioN_pause_duration", "tx_prioN_pause_duration"])
            .map(|us| us as f64),
        drops: sum(counters, &["drops"]),
        peak_queue_bytes: counters.values().filter_map(|each| *each.get(PEAK)?).max(),
        ..Totals::default()
    }
}

/// Whether there was marking, PFC and loss, by any sign of each. `None` where no counter could tell.
pub(crate) fn signs(counters: &Counters) -> [Option<bool>; 3] {
    let signs: [&[&str]; 3] = [
        &["ecn_marks", "np_ecn_marked_roce_packets", "np_cnp_sent", "rp_cnp_handled"],
        &["pause_frames", "rx_prioN_pause", "tx_prioN_pause", "rx_prioN_pause_transition"],
        &[
            "drops",
            "rx_discards_phy",
            "rx_prioN_discards",
            "packet_seq_err",
            "out_of_sequence",
            "local_ack_timeout_err",
            "rcvd_seq_err",
            "completer_retry_err",
        ],
    ];
    signs.map(|names| names.iter().filter_map(|name| Some(sum(counters, &[name])? > 0)).max())
}

pub(crate) fn resets(counters: &Counters) -> Vec<Finding> {
    let of_device = |(device, rises): (&String, &BTreeMap<String, Option<u64>>)| {
        let fell = Vec::from_iter(
            rises.iter().filter(|(_, rise)| rise.is_none()).map(|(name, _)| name.clone()),
        );
        let message = format!(
            "{} fell, by a reset or by wrapping, so the totals that need them are unknown. Next: measure again without clearing counters meanwhile",
            some_of(fell.iter().cloned())
        );
        (!fell.is_empty()).then(|| Finding::warning("counter_reset", device.clone(), message))
    };
    counters.iter().filter_map(of_device).collect()
}

/// A device sent under half of what was `meant` for a priority there, and the rest went on another.
pub(crate) fn wrong_priority(
    device: &str,
    counters: &Counters,
    meant: [u64; 8],
) -> Option<Finding> {
    let sent = |priority: usize| *counters.get(device)?.get(&format!("tx_prio{priority}_bytes"))?;
    let short =
        (0..8).find(|&priority| sent(priority).is_some_and(|sent| sent < meant[priority] / 2))?;
    let (extra, other) = (0..8)
        .filter_map(|priority| Some((sent(priority)?.checked_sub(meant[priority])?, priority)))
        .max()?;
    let message = format!(
        "{} was meant for priority {short}, which sent {}, while priority {other} sent {} more than its own. Fix: make the NIC trust DSCP and map it as the scenario does (`mlnx_qos -i IF --trust dscp`), and clear any forced `traffic_class` in sysfs",
        size(meant[short]),
        size(sent(short)?),
        size(extra),
    );
    (extra >= meant[short] / 2).then(|| Finding::warning("wrong_priority", device.into(), message))
}
