//! What has been collected, as a measurement and its series.

use std::collections::BTreeMap;

use super::collector::{Collector, Series, UNNAMED};
use crate::Error;
use crate::analysis::counters::signals::signals;
use crate::analysis::ports::devices_of;
use crate::analysis::{count, list_first_few, switch_counters};
use crate::interop::lab::ImportedMeasurement;
use crate::interop::lab::counters::measurement;
use crate::results::measured::{Counters, TELEMETRY};
use crate::results::signals::{Signal, Signals};
use crate::results::telemetry::{JobStep, MeasuredBin, MeasuredSeries, Telemetry};
use crate::results::{Finding, Totals};

pub(super) fn of(
    mut collector: Collector,
    steps: Vec<JobStep>,
) -> Result<(ImportedMeasurement, MeasuredSeries), Error> {
    collector.join_stretches();
    check(&collector)?;
    let lossless = collector.options.lossless;
    let counters = counters(&collector);
    let sums: Signals = devices_of(&counters, lossless).iter().map(|(_, own)| own).sum();
    let has_times = collector.has_times[0] || collector.options.interval_s.is_some();
    let series = if has_times { series(&collector) } else { MeasuredSeries::default() };
    let all = || collector.series.values().map(|series| &series.sums);
    let telemetry = Telemetry {
        start_s: series.edges.first().copied().filter(|_| collector.has_times[0]),
        end_s: series.edges.last().copied().filter(|_| collector.has_times[0]),
        lossless: Vec::from_iter(std::collections::BTreeSet::from_iter(lossless.iter().copied())),
        series: collector.series.len(),
        samples: collector.samples,
        resets: all().map(|sums| sums.resets).sum(),
        gaps: all().map(|sums| sums.gaps).sum(),
        repeated: collector.repeated,
        sums: sums.to_map(),
        rates: if has_times { rates(&collector) } else { BTreeMap::new() },
        unknown: collector.unknown.iter().cloned().collect(),
        steps,
    };
    let mut findings = switch_counters::findings(&counters, lossless, None);
    findings.retain(|finding| finding.code != "uplinks_unknown");
    findings.extend(no_counters(&collector));
    let notes = notes(&collector, &telemetry, &series);
    let totals = totals(&counters, &sums);
    let mut measurement = measurement(TELEMETRY, totals, counters, Vec::new(), findings);
    measurement.measured.telemetry = Some(telemetry);
    Ok((ImportedMeasurement { measurement, notes }, series))
}

fn check(collector: &Collector) -> Result<(), Error> {
    if collector.samples == 0 && !collector.unknown.is_empty() && collector.series.is_empty() {
        let cause =
            format!("no series is known: {}", list_first_few(collector.unknown.iter().cloned()));
        let remedy = r#"say what they are in a file for --map, as in { "series": [{ "counter": "rdma_rx_bytes" }] }. A rate has no name of its own."#;
        return Err(Error::new("", cause, remedy));
    }
    if collector.samples == 0 {
        return Err(Error::new(
            "",
            "the files have no sample of a port",
            "check the query, and any --from and --until",
        ));
    }
    let fell = collector.series.values().find(|series| series.sums.resets > 0);
    match fell.filter(|_| collector.has_times[1] && collector.options.interval_s.is_none()) {
        Some(series) => Err(Error::new(
            "",
            format!(
                "{} fell between scrapes that have no times, so they may be out of order or of several devices",
                name(collector, series)
            ),
            "give a folder for each scrape, with a file named after each device; or give --interval, if it was reset",
        )),
        None => Ok(()),
    }
}

fn name(collector: &Collector, series: &Series) -> String {
    let port = collector.ports.get_index(series.port).map_or("", |(port, _)| port);
    format!("{} of {port}", series.counter)
}

/// Whether every counter has one sample, so that the counts are since the counters began.
fn is_one_scrape(collector: &Collector) -> bool {
    collector.series.values().all(|series| series.sums.rises == 0)
}

fn counters(collector: &Collector) -> Counters {
    let is_one_scrape = is_one_scrape(collector);
    let ports = Vec::from_iter(collector.ports.keys());
    let mut sums = BTreeMap::<_, Option<f64>>::new();
    for series @ Series { sums: own, .. } in collector.series.values() {
        let amount = match series.peak {
            Some(peak) => Some(peak),
            None if own.is_no_counter() => None,
            None if own.rises > 0 => Some(own.amount),
            None if is_one_scrape && series.stretches.len() > 0 => series.stretches.latest(),
            None => continue,
        };
        let combine = |(a, b): (f64, f64)| if series.peak.is_some() { a.max(b) } else { a + b };
        let sum = sums.entry((series.port, &series.counter)).or_insert(Some(0.0));
        *sum = sum.zip(amount).map(combine);
    }
    let mut counters = Counters::new();
    for ((port, counter), sum) in sums {
        let own = counters.entry(ports[port].clone()).or_default();
        own.insert(counter.clone(), sum.map(|sum| sum.round() as u64));
    }
    counters
}

/// A pause is counted at both ends of its link, so the larger of the two sums is the nearer.
fn totals(counters: &Counters, sums: &Signals) -> Totals {
    let larger = |a: Signal, b: Signal| Some(sums[a].max(sums[b])).filter(|sum| !sum.is_nan());
    let counted = switch_counters::totals(counters);
    Totals {
        pfc_frames: larger(Signal::PfcSent, Signal::PfcReceived).map(|frames| frames as u64),
        paused_us: larger(Signal::PausedUs, Signal::PausingUs),
        peak_queue_bytes: sums.get(Signal::PeakQueue).map(|bytes| bytes as u64),
        ..counted
    }
}

fn rates(collector: &Collector) -> BTreeMap<String, indexmap::IndexMap<Signal, f64>> {
    let mut by_port = vec![Vec::new(); collector.ports.len()];
    for series in
        collector.series.values().filter(|it| it.peak.is_none() && !it.sums.is_no_counter())
    {
        let parts = series.parts.iter().filter_map(|&(part, _)| Some((part, series.sums.rate()?)));
        by_port[series.port].extend(parts);
    }
    let each = collector.ports.keys().zip(by_port).filter(|(_, parts)| !parts.is_empty());
    each.map(|(port, parts)| (port.clone(), signals(parts.into_iter()).to_map())).collect()
}

fn series(collector: &Collector) -> MeasuredSeries {
    let edges = collector.timeline.edges();
    let bins = edges.len().saturating_sub(1);
    let ports = collector.ports.iter().filter(|_| bins > 0).map(|(port, tracks)| {
        let bin = |edge: usize| {
            let mut bin = MeasuredBin::default();
            for (&(signal, _), &(track, counters)) in tracks {
                let Some((amount, covered)) = collector.timeline.get(track, edge) else { continue };
                bin.signals[signal] = bin.signals[signal].max(amount);
                if let Some(way) =
                    [Signal::TxBytes, Signal::RxBytes].iter().position(|&it| it == signal)
                {
                    let seconds = f64::from(covered) / f64::from(counters);
                    bin.gbps[way] = bin.gbps[way].max(8e-9 * amount / seconds);
                }
            }
            bin
        };
        (port.clone(), (0..bins).map(bin).collect())
    });
    MeasuredSeries { ports: ports.collect(), edges }
}

fn no_counters(collector: &Collector) -> Option<Finding> {
    let falling = collector.series.values().filter(|series| series.sums.is_no_counter());
    let names = Vec::from_iter(falling.map(|series| name(collector, series)));
    let message = format!(
        "these fall too often to be counters, so their totals are unknown: {}. They may be rates, or several devices under one name. Fix: say so with --map",
        list_first_few(names.iter().cloned())
    );
    Some(Finding::warning("counter_reset", names.first()?.clone(), message))
}

fn notes(collector: &Collector, telemetry: &Telemetry, series: &MeasuredSeries) -> Vec<String> {
    let Telemetry { resets, gaps, repeated, unknown, steps, .. } = telemetry;
    let counted = |number: &u64, noun| count(*number as usize, noun);
    let overlaps = |step: &JobStep| {
        series
            .edges
            .first()
            .zip(series.edges.last())
            .is_some_and(|(&first, &last)| step.end_s > first && step.start_s < last)
    };
    let notes = [
        (is_one_scrape(collector), "with one sample of each series, the counts are since the counters were last reset".into()),
        (collector.has_times[1] && !is_one_scrape(collector), format!(
            "the scrapes have no times, and were taken in the order given{}",
            if series.edges.is_empty() { "; --interval gives them rates" } else { "" }
        )),
        (collector.ports.keys().any(|port| port.starts_with(UNNAMED)), "some series do not name their device; give --node, or a folder with a file named after each".into()),
        (*resets > 0, format!("{}: what was counted just before each is lost, and the rates leave those intervals out", counted(resets, "reset"))),
        (*gaps > 0, format!("{}: a counter's rise is spread evenly over one, and a rate's is unknown", counted(gaps, "gap"))),
        (*repeated > 0, format!("{} repeated a time or a scrape, and counted once", counted(repeated, "sample"))),
        (collector.has_rates, "totals from rates are estimates: rate() reads low at a series' start and around a reset".into()),
        (!steps.is_empty() && !steps.iter().any(overlaps), "no step of the job is within the counters' times; check the zones".into()),
        (!unknown.is_empty(), format!(
            "not known, and listed in result.json for --map to name: {}",
            list_first_few(unknown.iter().cloned())
        )),
    ];
    let notes =
        notes.into_iter().filter_map(|(applies, note): (bool, String)| applies.then_some(note));
    notes.chain(collector.notes.iter().cloned()).collect()
}
