//! Totals and findings from the counters of real NICs, under the names of mlx5 and of Soft-RoCE.

use std::collections::BTreeMap;

use super::wording::{list_first_few, size};
use crate::results::measured::Counters;
use crate::results::{Finding, Totals};

/// The device that the output of a lab's `collect` command is filed under.
pub(crate) const COLLECT_DEVICE: &str = "collect";
/// A gauge, like the watermarks: its value is the later reading, and not a difference.
const PEAK_QUEUE: &str = "peak_queue_bytes";

/// The increase of each counter that both readings have. A counter that fell gives `None`.
pub(crate) fn increases(before: &Counters, after: &Counters) -> Counters {
    let of_device = |(device, after): (&String, &BTreeMap<String, Option<u64>>)| {
        // `lifespan` is a setting that lies among the counters.
        let counters = after.iter().filter(|(name, _)| *name != "lifespan");
        let rises = counters.filter_map(|(name, &after)| {
            let before = if name == PEAK_QUEUE || name.ends_with("watermark") {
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

/// The sum of the named counters over all devices. `None` if no device has any, or if one fell.
fn sum(counters: &Counters, names: &[&str]) -> Option<u64> {
    let all = counters.values().flatten();
    let mut named = all.filter(|(name, _)| names.contains(&any_priority(name).as_str())).peekable();
    named.peek()?;
    named.try_fold(0u64, |sum, (_, rise)| Some(sum.saturating_add((*rise)?)))
}

/// Rewrites a name such as `rx_prio3_pause` as `rx_prioN_pause`.
fn any_priority(name: &str) -> String {
    match name.split_once("_prio") {
        Some((direction, rest)) => {
            format!("{direction}_prioN{}", rest.trim_start_matches(|c: char| c.is_ascii_digit()))
        }
        None => name.into(),
    }
}

/// A run's totals from counters. A counter named as the total itself, as those of `collect` may be,
/// takes precedence. NICs see only the pauses on their own links, so their pause counters are used
/// only with `no_switch_links`: a fabric without links between switches.
pub(crate) fn totals(counters: &Counters, no_switch_links: bool) -> Totals {
    let total_or =
        |total: &str, names: &[&str]| sum(counters, &[total]).or_else(|| sum(counters, names));
    let pause_total_or = |total, names| total_or(total, if no_switch_links { names } else { &[] });
    // mlx5 counts the starts only of the pauses that it receives.
    let has_sent_pauses = sum(counters, &["tx_prioN_pause"]) > Some(0);
    Totals {
        ecn_marks: total_or("ecn_marks", &["np_ecn_marked_roce_packets"]),
        cnps: total_or("cnps", &["np_cnp_sent"]),
        naks: total_or("naks", &["packet_seq_err", "rcvd_seq_err"]),
        timeouts: total_or("timeouts", &["local_ack_timeout_err"]),
        pause_frames: pause_total_or(
            "pause_frames",
            if has_sent_pauses { &[] } else { &["rx_prioN_pause_transition"] },
        ),
        paused_us: pause_total_or(
            "paused_us",
            &["rx_prioN_pause_duration", "tx_prioN_pause_duration"],
        )
        .map(|us| us as f64),
        drops: sum(counters, &["drops"]),
        peak_queue_bytes: counters.values().filter_map(|each| *each.get(PEAK_QUEUE)?).max(),
        ..Totals::default()
    }
}

/// Whether any counter shows marking, PFC and loss, in that order. `None` where none could tell.
pub(crate) fn congestion_signals(counters: &Counters) -> [Option<bool>; 3] {
    let indicators: [&[&str]; 3] = [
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
    indicators.map(|names| names.iter().filter_map(|name| Some(sum(counters, &[name])? > 0)).max())
}

/// A warning for each device that has a counter that fell.
pub(crate) fn reset_warnings(counters: &Counters) -> Vec<Finding> {
    let of_device = |(device, rises): (&String, &BTreeMap<String, Option<u64>>)| {
        let fell = Vec::from_iter(
            rises.iter().filter(|(_, rise)| rise.is_none()).map(|(name, _)| name.clone()),
        );
        let message = format!(
            "{} fell, by a reset or by wrapping, so the totals that need them are unknown. Next: measure again without clearing counters meanwhile",
            list_first_few(fell.iter().cloned())
        );
        (!fell.is_empty()).then(|| Finding::warning("counter_reset", device.clone(), message))
    };
    counters.iter().filter_map(of_device).collect()
}

/// A warning if a device sent under half of the bytes `intended` for a priority, and sent the rest
/// on another.
pub(crate) fn wrong_priority(
    device: &str,
    counters: &Counters,
    intended: [u64; 8],
) -> Option<Finding> {
    let sent = |priority: usize| *counters.get(device)?.get(&format!("tx_prio{priority}_bytes"))?;
    let short = (0..8)
        .find(|&priority| sent(priority).is_some_and(|sent| sent < intended[priority] / 2))?;
    let surpluses = (0..8)
        .filter_map(|priority| Some((sent(priority)?.checked_sub(intended[priority])?, priority)));
    let (extra, other) = surpluses.max()?;
    let message = format!(
        "{} was meant for priority {short}, which sent {}, while priority {other} sent {} more than its own. Fix: make the NIC trust DSCP and map it as the scenario does (`mlnx_qos -i IF --trust dscp`), and clear any forced `traffic_class` in sysfs",
        size(intended[short]),
        size(sent(short)?),
        size(extra),
    );
    (extra >= intended[short] / 2)
        .then(|| Finding::warning("wrong_priority", device.into(), message))
}
