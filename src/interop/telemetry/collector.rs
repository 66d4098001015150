//! Files each sample under its port and counter, in memory that grows with the series alone.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::labels::SeriesName;
use super::names;
use super::options::{Options, TelemetryFile};
use super::series::{MAX_STRETCHES, Rise, Sample, Stretches, Sums, Taken};
use super::time::Micros;
use super::timeline::Timeline;
use crate::Error;
use crate::analysis::counters::is_gauge;
use crate::analysis::counters::signals::{Part, nic_parts, switch_parts};
use crate::interop::lab::counters::is_outside_fabric;

const MAX_PORTS: usize = 16_384;
const MAX_SERIES: usize = 1 << 20;
/// The most names of unknown series that are kept.
const MAX_UNKNOWN: usize = 1000;
const MAX_DAYS: Micros = 400;
/// The node of series that name none.
pub(super) const UNNAMED: &str = "unnamed";

/// One counter of one port, or the part of it that has one reason.
#[derive(Debug)]
pub(super) struct Series {
    pub port: usize,
    pub counter: String,
    /// Its parts, each with its track in the timeline.
    pub parts: SmallVec<[(Part, usize); 2]>,
    pub stretches: Stretches,
    pub sums: Sums,
    /// The greatest value, if it is a watermark.
    pub peak: Option<f64>,
    is_gauge: bool,
}

/// A series as one file spells it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Handle {
    series: usize,
    factor: f64,
    /// Whether its values are rates, if the user has said.
    pub is_rate: Option<bool>,
}

pub(super) struct Collector<'a> {
    pub options: &'a Options<'a>,
    window: [Micros; 2],
    /// The file being read: its path, its node and its number among the scrapes.
    file: (String, Option<String>, u32),
    handles: HashMap<SeriesName, Option<Handle>>,
    /// By port, its tracks, with the number of series that add to each.
    pub ports: IndexMap<String, BTreeMap<Part, (usize, u32)>>,
    /// By port, counter and reason.
    pub series: IndexMap<(usize, String, String), Series>,
    pub timeline: Timeline,
    span: Option<[Micros; 2]>,
    pub unknown: BTreeSet<String>,
    /// Whether there were samples with times, and without.
    pub has_times: [bool; 2],
    pub samples: u64,
    pub repeated: u64,
    pub has_rates: bool,
    pub notes: BTreeSet<String>,
}

impl<'a> Collector<'a> {
    pub fn new(options: &'a Options) -> Result<Self, Error> {
        let edge = |index: usize, flag, none| {
            let time = options.window[index].map(|text| options.clock.parse(text));
            time.unwrap_or(Ok(none)).map_err(|error: Error| error.under(flag))
        };
        Ok(Self {
            options,
            window: [edge(0, "--from", Micros::MIN)?, edge(1, "--until", Micros::MAX)?],
            file: Default::default(),
            handles: HashMap::default(),
            ports: IndexMap::new(),
            series: IndexMap::new(),
            timeline: Timeline::default(),
            span: None,
            unknown: BTreeSet::new(),
            has_times: [false; 2],
            samples: 0,
            repeated: 0,
            has_rates: false,
            notes: BTreeSet::new(),
        })
    }

    pub fn begin_file(&mut self, file: &TelemetryFile) {
        self.file = (file.path.display().to_string(), file.node.clone(), file.scrape);
        self.handles.clear();
    }

    /// `None` if the series is not used.
    pub fn handle(&mut self, series: &SeriesName) -> Result<Option<Handle>, Error> {
        if let Some(&handle) = self.handles.get(series) {
            return Ok(handle);
        }
        let handle = self.new_handle(series);
        if self.ports.len() > MAX_PORTS || self.series.len() > MAX_SERIES {
            let cause =
                format!("it is over the limit of {MAX_PORTS} ports and {MAX_SERIES} series");
            return Err(Error::new("", cause, "import the job's own devices"));
        }
        // Labels that never repeat must not fill the memory.
        if self.handles.len() == 2 * MAX_SERIES {
            self.handles.clear();
        }
        self.handles.insert(series.clone(), handle);
        Ok(handle)
    }

    fn not_used(&mut self, series: &SeriesName, why: &str) -> Option<Handle> {
        if self.unknown.len() < MAX_UNKNOWN {
            let name =
                if series.name.is_empty() { series.to_string() } else { series.name.clone() };
            self.unknown.insert(name + why);
        }
        None
    }

    fn new_handle(&mut self, series: &SeriesName) -> Option<Handle> {
        let Options { mapping, lossless, .. } = *self.options;
        let known = names::identify(series);
        let rule = mapping.rule(series, &self.file.0, known.is_some());
        let Some(identity) = rule.map(|rule| rule.identity()).or(known) else {
            return self.not_used(series, "");
        };
        let is_of_switch = identity.is_of_switch();
        let [node, port] = rule.map_or([None; 2], |rule| rule.place(series));
        let node = node.or(names::node(series)).or(self.file.1.as_deref()).unwrap_or(UNNAMED);
        let node = mapping.node(node).replace(' ', "_");
        let port = port.map(String::from).or_else(|| names::port(series, is_of_switch));
        let Some(port) = port.or((!is_of_switch).then(|| "nic".into())) else {
            return self.not_used(series, " (no label names its port)");
        };
        let port = mapping.port(&node, &port).replace(' ', "");
        if is_of_switch && is_outside_fabric(&port) {
            self.notes.insert("aggregates, VLANs and management ports are left out".into());
            return None;
        }
        let class = names::class(series).map(|name| mapping.queue(&name));
        let counter = match (&class, identity.counter.split_once('N')) {
            (_, None) => identity.counter.clone(),
            (Some(class), Some((start, end))) => format!("{start}{class}{end}"),
            (None, Some(("queue", end))) => format!("port{end}"),
            (None, Some(("pfc", end))) => format!("pfc{end}"),
            (None, Some(_)) => return self.not_used(series, " (no label names its priority)"),
        };
        let device = format!("{node}{}{port}", if is_of_switch { ' ' } else { '/' });
        let parts =
            if is_of_switch { switch_parts(&counter, lossless) } else { nic_parts(&counter) };
        // A counter without a queue in its name may come in parts, which add up.
        let reason = [series.label(&["reason"]), class.as_deref()].map(Option::unwrap_or_default);
        let reason = if counter.starts_with("port_") { reason.join(" ") } else { reason[0].into() };
        let is_rate = rule.and_then(|rule| rule.rate);
        Some(Handle {
            series: self.series_of(device, counter, reason, &parts),
            factor: identity.factor,
            is_rate,
        })
    }

    fn series_of(
        &mut self,
        device: String,
        counter: String,
        reason: String,
        parts: &[Part],
    ) -> usize {
        let entry = self.ports.entry(device);
        let port = entry.index();
        let tracks = entry.or_default();
        let entry = self.series.entry((port, counter.clone(), reason));
        let index = entry.index();
        entry.or_insert_with(|| {
            let is_gauge = is_gauge(&counter);
            let parts = parts.iter().map(|&part| {
                let track =
                    tracks.entry(part).or_insert_with(|| (self.timeline.new_track(is_gauge), 0));
                track.1 += 1;
                (part, track.0)
            });
            let (stretches, sums) = Default::default();
            Series { port, counter, parts: parts.collect(), stretches, sums, peak: None, is_gauge }
        });
        index
    }

    /// Whether a sample is to be kept. Prometheus writes NaN for one that is missing.
    fn accepts(&mut self, time: Option<Micros>, value: f64) -> Result<bool, Error> {
        if value < 0.0 && value.is_finite() {
            return Err(Error::new(
                "",
                format!("a counter is {value}"),
                "check which series this is",
            ));
        }
        self.has_times[usize::from(time.is_none())] = true;
        if self.has_times == [true; 2] {
            let cause = "some samples have times and others have none, so they cannot be summed";
            return Err(Error::new("", cause, "import saved scrapes by themselves"));
        }
        if !value.is_finite() || time.is_some_and(|it| it < self.window[0] || it > self.window[1]) {
            return Ok(false);
        }
        if let Some(time) = time {
            let [first, last] = self.span.unwrap_or([time; 2]);
            let [first, last] = *self.span.insert([first.min(time), last.max(time)]);
            if last - first > MAX_DAYS * 86_400_000_000 {
                let cause = format!("its times are over the limit of {MAX_DAYS} days apart");
                return Err(Error::new("", cause, "check the devices' clocks, or give --from"));
            }
        }
        self.samples += 1;
        Ok(true)
    }

    /// Adds a counter's value at a time, or in the file's scrape.
    pub fn add(&mut self, handle: Handle, time: Option<Micros>, value: f64) -> Result<(), Error> {
        if !self.accepts(time, value)? {
            return Ok(());
        }
        let interval = 1e6 * self.options.interval_s.unwrap_or(1.0);
        let time = time.unwrap_or((interval * f64::from(self.file.2)) as Micros);
        let series = &mut self.series[handle.series];
        let value = value * handle.factor;
        series.peak = series.is_gauge.then(|| series.peak.unwrap_or(0.0).max(value));
        match series.stretches.take(Sample { time, value }) {
            Taken::Rise(rise) if series.is_gauge => {
                self.add_rise(handle.series, Rise { amount: value, is_reset: false, ..rise })
            }
            Taken::Rise(rise) => self.add_rise(handle.series, rise),
            Taken::Repeated => self.repeated += 1,
            Taken::First if series.stretches.len() > MAX_STRETCHES => {
                return Err(Error::new("", "its times run backwards", "sort it, earliest first"));
            }
            Taken::First => {}
        }
        Ok(())
    }

    /// Adds the mean rise in a second over the `step` that ends at `time`.
    pub fn add_rate(
        &mut self,
        handle: Handle,
        time: Micros,
        step: Micros,
        rate: f64,
    ) -> Result<(), Error> {
        if self.series[handle.series].is_gauge {
            return self.add(handle, Some(time), rate);
        }
        if !self.accepts(Some(time), rate)? {
            return Ok(());
        }
        self.has_rates = true;
        // Rates join no stretches, so only the times matter.
        let step = match self.series[handle.series].stretches.take(Sample { time, value: f64::NAN })
        {
            Taken::Repeated => {
                self.repeated += 1;
                return Ok(());
            }
            Taken::Rise(Rise { span: [last, _], .. }) => {
                self.series[handle.series].sums.gaps += u64::from(2 * (time - last) > 3 * step);
                step.min(time - last)
            }
            Taken::First => step,
        };
        let amount = rate * handle.factor * super::time::seconds(step);
        self.add_rise(handle.series, Rise { span: [time - step, time], amount, is_reset: false });
        Ok(())
    }

    fn add_rise(&mut self, series: usize, rise: Rise) {
        let series = &mut self.series[series];
        series.sums.add(rise);
        for &(_, track) in &series.parts {
            self.timeline.add(track, rise.span, rise.amount);
        }
    }

    /// Adds the rises between the stretches of files that came out of order.
    pub fn join_stretches(&mut self) {
        for index in 0..self.series.len() {
            let series = &self.series[index];
            let joins = if series.is_gauge { Vec::new() } else { series.stretches.joins() };
            for rise in joins.into_iter().filter(|rise| !rise.amount.is_nan()) {
                self.add_rise(index, rise);
            }
        }
    }
}
