//! The counters that a ticket asks for, with their commands and their expected values.

use indexmap::{IndexMap, IndexSet};

use super::markdown::{blocks, code, table, text};
use crate::analysis::count;
use crate::experiment::ticket::{Counter, Counters, Place, Range, Reading, Ticket};
use crate::interop::devices::{Dialect, NIC_CNPS, NIC_PAUSED, NIC_TIMEOUTS, Procedure};
use crate::report::fast;
use crate::report::numbers::quantity;
use crate::results::metrics::MetricUnit;
use crate::units::number::significant;

/// A count or a rate in two digits, which is as far as a simulation can be trusted.
pub(super) fn rate(value: f64) -> String {
    quantity(MetricUnit::Count, significant(value, 2))
}

fn label(counter: Counter) -> &'static str {
    match counter {
        Counter::PfcFrames => "PFC frames that switches sent",
        Counter::EcnMarks => "ECN marks",
        Counter::Drops => "Drops",
        Counter::PeakQueueBytes => "Deepest queue",
        Counter::Cnps => "CNPs sent",
        Counter::Timeouts => "Timeouts",
        Counter::NicPausedUs => "Time that NICs were paused (`rx_prioN_pause_duration`)",
    }
}

fn range(counter: Counter, Range { low, high, .. }: Range) -> String {
    let unit = match counter {
        Counter::PeakQueueBytes => MetricUnit::Bytes,
        Counter::NicPausedUs => MetricUnit::Microseconds,
        _ => MetricUnit::Count,
    };
    let [low, high] = [low, high].map(|end| quantity(unit, significant(end, 2)));
    if low == high { low } else { format!("{low} to {high}") }
}

/// A reading before and after: for each iteration, or else each second, or else as a level.
fn pair(reading: &Reading) -> [String; 2] {
    let ranges = reading.per_iteration.or(reading.per_second).unwrap_or(reading.value);
    ranges.map(|each| range(reading.counter, each))
}

pub(super) fn section(ticket: &Ticket) -> String {
    let Counters { seeds, fast, job, readings } = &ticket.counters;
    let is_per_iteration = readings.iter().any(|reading| reading.per_iteration.is_some());
    let unit = match job.as_ref().filter(|_| is_per_iteration) {
        Some(job) => {
            format!("iteration of {}; `ticket.json` has them for each second too", code(job))
        }
        None => "second of this traffic".into(),
    };
    let ranges = match seeds.len() {
        1 => "They are from one seed, and `--seeds` gives ranges.".into(),
        seeds => format!("A range is the least and the most of {}.", count(seeds, "seed")),
    };
    let at = |counter, place| {
        let found = readings.iter().find(|each| each.counter == counter && each.place == place);
        found.map(pair).unwrap_or_default()
    };
    let counters = IndexSet::<_>::from_iter(readings.iter().map(|reading| reading.counter));
    let rows = counters.into_iter().map(|counter| {
        let cells = [at(counter, Place::Fabric), at(counter, Place::HighestPort)].concat();
        [label(counter).into()].into_iter().chain(cells).collect()
    });
    let header = ["Counter", "Whole fabric, before", "After", "Highest port, before", "After"];
    blocks([
        "## Counters".into(),
        format!("Counts are for each {unit}. {ranges} If your readings before the change are several times off these, the scenario does not describe your fabric: stop, and mend it first."),
        fast::runs(fast.filter(|fast| fast.has_skipped())).map(|sentence| text(&sentence.replace('\n', " ")) + " Counters of what was skipped are estimates, and are less certain than times.").unwrap_or_default(),
        table(&header, rows),
        ports(readings),
        "Take each counter twice, some iterations apart, and clear the queues' watermarks first. `IF` stands for an interface, and `N` for the lossless priority. `queues.N` is the queue that this priority pauses. A switch may give that queue another number, as a Junos forwarding class often does, so read its no-loss queue. `rocelab import counters` adds up the dumps of most of these.".into(),
        commands(ticket),
    ])
}

fn ports(readings: &[Reading]) -> String {
    let mut rows = IndexMap::<_, Vec<String>>::new();
    for reading in readings {
        let Place::Port { node, interface, number, peer } = &reading.place else { continue };
        let port = interface.as_ref().map_or(format!("port {number}"), |name| code(name));
        let place = format!("{} {port}, to {}", code(node), code(peer));
        rows.entry(place.clone()).or_insert(vec![place]).extend(pair(reading));
    }
    if rows.is_empty() {
        return String::new();
    }
    let header = [
        "Port",
        "PFC frames, before",
        "After",
        "ECN marks, before",
        "After",
        "Deepest queue, before",
        "After",
    ];
    blocks([
        "These ports are the busiest. Which of a switch's uplinks is busiest depends on its hash, so yours may be another.".into(),
        table(&header, rows.into_values()),
    ])
}

fn commands(ticket: &Ticket) -> String {
    let mut rows = Vec::new();
    for dialect in ticket.dialects.iter().copied() {
        let Some(procedure) = Procedure::of(dialect) else { continue };
        rows.extend(
            [
                (label(Counter::PfcFrames), procedure.pfc_frames),
                (label(Counter::EcnMarks), procedure.ecn_marks),
                (label(Counter::Drops), procedure.drops),
                (label(Counter::PeakQueueBytes), procedure.peak_queue),
                ("PFC watchdog", procedure.watchdog),
            ]
            .map(|(counter, command)| (dialect, counter, command)),
        );
    }
    let of_nics = [
        (Counter::Cnps, NIC_CNPS),
        (Counter::Timeouts, NIC_TIMEOUTS),
        (Counter::NicPausedUs, NIC_PAUSED),
    ];
    rows.extend(of_nics.map(|(counter, command)| (Dialect::Nic, label(counter), command)));
    let row = |(dialect, counter, command): (Dialect, &str, &str)| {
        vec![dialect.to_string(), counter.into(), code(command)]
    };
    table(&["On", "Counter", "Command"], rows.into_iter().map(row))
}
