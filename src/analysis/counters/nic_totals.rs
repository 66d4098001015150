//! Totals from the counters of real NICs.

use super::count::Count;
use super::kinds::PEAK_QUEUE;
use super::names::Direction::{Rx, Tx};
use super::names::Meaning::*;
use super::nic::{Nic, nics, sum};
use crate::results::Totals;
use crate::results::measured::Counters;

/// The sum of the counters that are named as the total itself, as those of `collect` may be.
fn named(counters: &Counters, total: &str) -> Count {
    counters.values().filter_map(|own| own.get(total)).map(|rise| Count::of(*rise)).sum()
}

/// The pauses that began on a NIC's link. They are unknown if it has PFC frames in a direction
/// whose starts it does not count, as mlx5 does not for those that it sends.
fn pauses(nic: &Nic) -> Count {
    let one_way = |direction| {
        let has_frames = nic.count(PfcFrames(direction)).at_least > 0;
        nic.count(Pauses(direction)).or(if has_frames { Count::of(None) } else { Count::default() })
    };
    one_way(Rx) + one_way(Tx)
}

/// A run's totals from counters. A counter named as the total itself takes precedence. NICs see
/// only the pauses on their own links, so their pause counters are used only with
/// `no_switch_links`: a fabric without links between switches. `of_switches` is what the switches
/// dropped, to which the NICs' drops are added. It is `None` in a replay, whose total of drops must
/// be the whole fabric's.
pub(crate) fn totals(
    counters: &Counters,
    no_switch_links: bool,
    of_switches: Option<Count>,
) -> Totals {
    let nics = nics(counters);
    let total_or = |total, of_nics| named(counters, total).or(of_nics).exact();
    let pause_total_or =
        |total, of_nics| total_or(total, if no_switch_links { of_nics } else { Count::default() });
    let drops = of_switches.map(|drops| drops + sum(&nics, Drops(Rx)) + sum(&nics, Drops(Tx)));
    Totals {
        ecn_marks: total_or("ecn_marks", sum(&nics, MarksReceived)),
        cnps: total_or("cnps", sum(&nics, CnpsSent)),
        naks: total_or("naks", sum(&nics, NaksReceived)),
        timeouts: total_or("timeouts", sum(&nics, Timeouts)),
        pause_frames: pause_total_or("pause_frames", nics.iter().map(pauses).sum()),
        pfc_frames: pause_total_or(
            "pfc_frames",
            sum(&nics, PfcFrames(Rx)) + sum(&nics, PfcFrames(Tx)),
        ),
        paused_us: pause_total_or("paused_us", sum(&nics, PausedUs(Rx)) + sum(&nics, PausedUs(Tx)))
            .map(|us| us as f64),
        drops: total_or("drops", drops.unwrap_or_default()),
        peak_queue_bytes: counters.values().filter_map(|each| *each.get(PEAK_QUEUE)?).max(),
        ..Totals::default()
    }
}

/// Whether any counter shows marking, PFC and loss, in that order. `None` where none could tell.
pub(crate) fn congestion_signals(counters: &Counters) -> [Option<bool>; 3] {
    let nics = nics(counters);
    let indicators: [(&str, &[_]); 3] = [
        ("ecn_marks", &[MarksReceived, CnpsSent, CnpsReceived]),
        ("pause_frames", &[PfcFrames(Rx), PfcFrames(Tx), Pauses(Rx), Pauses(Tx)]),
        ("drops", &[Drops(Rx), NaksReceived, OutOfSequence, Timeouts, Resends]),
    ];
    indicators.map(|(total, meanings)| {
        let counts = meanings.iter().map(|&meaning| sum(&nics, meaning));
        counts.chain([named(counters, total)]).filter_map(|count| Some(count.exact()? > 0)).max()
    })
}

/// A sentence for each priority and direction in which the NICs counted pauses.
pub(crate) fn pauses_by_priority(counters: &Counters) -> Vec<String> {
    let nics = nics(counters);
    let sentence = |(priority, direction)| {
        let figures = [
            (Pauses(direction), "pauses (XOFF)"),
            (PfcFrames(direction), "PFC frames in all"),
            (PausedUs(direction), "us of pause"),
        ];
        let figures = Vec::from_iter(figures.into_iter().filter_map(|(meaning, what)| {
            let count: Count = nics.iter().map(|nic| nic.on_priority(meaning, priority)).sum();
            Some(format!("{} {what}", count.exact().filter(|&count| count > 0)?))
        }));
        let verb = if direction == Rx { "received" } else { "sent" };
        (!figures.is_empty())
            .then(|| format!("on priority {priority} the NICs {verb} {}", figures.join(", ")))
    };
    (0..8).flat_map(|priority| [(priority, Rx), (priority, Tx)]).filter_map(sentence).collect()
}
