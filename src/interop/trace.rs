//! A run's timeline in the Trace Event format, which Perfetto opens.

use std::io::{self, Write};

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::results::recorded::{Bin, Port, RecordedRun};

/// The most spans of each kind, and the most ports for each counter. Perfetto slows down beyond that.
const MAX_SPANS: usize = 50_000;
const MAX_PORTS: usize = 16;

/// Perfetto shows a process as a group of tracks, and a thread as a track.
struct Trace<'a> {
    file: &'a mut dyn Write,
    groups: IndexSet<String>,
    tracks: IndexSet<(usize, String)>,
    events: usize,
    async_spans: usize,
}

impl Trace<'_> {
    fn event(&mut self, event: &Value) -> io::Result<()> {
        self.events += 1;
        write!(self.file, "{}\n{event}", if self.events > 1 { "," } else { "" })
    }

    fn group(&mut self, name: &str) -> io::Result<usize> {
        let (index, is_new) = self.groups.insert_full(name.into());
        if is_new {
            self.event(&json!({ "ph": "M", "name": "process_name", "pid": index + 1, "args": { "name": name } }))?;
        }
        Ok(index + 1)
    }

    /// A span on a track, whose spans must not overlap.
    fn span(
        &mut self,
        [group, track, name]: [&str; 3],
        [start, end]: [f64; 2],
        details: &Value,
    ) -> io::Result<()> {
        let pid = self.group(group)?;
        let (index, is_new) = self.tracks.insert_full((pid, track.into()));
        // Perfetto confuses a thread with a process of the same number.
        let tid = index + 100_000;
        if is_new {
            self.event(&json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": track } }))?;
        }
        // Times are whole nanoseconds, so that rounding cannot make neighbours overlap.
        let [start, end] = [start, end].map(|us| (us * 1000.0).round());
        self.event(&json!({ "ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start / 1000.0, "dur": (end - start) / 1000.0, "args": details }))
    }

    /// A span that may overlap others, as overlapped steps and the flows of one queue pair do.
    fn async_span(
        &mut self,
        [group, name]: [&str; 2],
        [start, end]: [f64; 2],
        details: Value,
    ) -> io::Result<()> {
        let pid = self.group(group)?;
        let id = json!({ "local": self.async_spans });
        self.async_spans += 1;
        self.event(&json!({ "ph": "b", "cat": "rocelab", "name": name, "pid": pid, "id2": id, "ts": start, "args": details }))?;
        self.event(
            &json!({ "ph": "e", "cat": "rocelab", "name": name, "pid": pid, "id2": id, "ts": end }),
        )
    }

    /// Each counter of the ports on which it is highest.
    fn port_counters(&mut self, run: &RecordedRun) -> io::Result<()> {
        let worst = |total: fn(&Port) -> f64| run.top_ports(MAX_PORTS, total);
        self.counters(worst(|port| port.peak_queue_bytes as f64), "peak_queue_bytes", |bin| {
            bin.peak_queue_bytes
        })?;
        self.counters(worst(Port::utilisation), "tx_gbps", |bin| bin.tx_gbps)?;
        self.counters(worst(|port| port.ecn_marks as f64), "ecn_marks", |bin| bin.ecn_marks)?;
        self.counters(worst(|port| port.cnps_sent as f64), "cnps_sent", |bin| bin.cnps_sent)?;
        self.counters(worst(|port| port.drops as f64), "drops", |bin| bin.drops)
    }

    fn counters(&mut self, ports: Vec<&Port>, name: &str, of: fn(&Bin) -> f64) -> io::Result<()> {
        for port in ports {
            let pid = self.group("Ports")?;
            let mut last = None;
            for bin in port.bins.iter().filter(|bin| last.replace(of(bin)) != Some(of(bin))) {
                self.event(&json!({ "ph": "C", "name": port.name(), "pid": pid, "ts": bin.start_us, "args": { name: of(bin) } }))?;
            }
        }
        Ok(())
    }
}

pub(crate) fn write(run: &RecordedRun, file: &mut dyn Write) -> io::Result<()> {
    write!(file, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut trace =
        Trace { file, groups: IndexSet::new(), tracks: IndexSet::new(), events: 0, async_spans: 0 };
    for each in run.iterations.iter().take(MAX_SPANS) {
        let name = format!("iteration {}", each.iteration);
        trace.span(
            [&format!("Job {}", each.workload), "iterations", &name],
            [each.start_us, each.end_us],
            &json!({ "last_gpu": each.last_gpu }),
        )?;
    }
    for step in run.steps.iter().take(MAX_SPANS) {
        let group = format!("Job {}", step.workload);
        let track = format!("rank {} ({})", step.rank, step.gpu);
        let times = [step.start_us, step.end_us];
        let details =
            json!({ "step": step.step, "activity": step.activity, "iteration": step.iteration });
        match step.activity.as_str() {
            "overlapped" => {
                trace.async_span([&group, &format!("{track}, overlapped")], times, details)?
            }
            _ => trace.span([&group, &track, &step.step], times, &details)?,
        }
    }
    for (flow, start, fct) in run
        .flows
        .iter()
        .filter_map(|flow| Some((flow, flow.start_us?, flow.fct_us?)))
        .take(MAX_SPANS)
    {
        let details = json!({ "to": flow.to, "queue_pair": flow.queue_pair, "size_bytes": flow.size_bytes, "slowdown": flow.slowdown, "status": flow.status });
        trace.async_span(
            [&format!("Flows of {}", flow.workload), &format!("from {}", flow.from)],
            [start, start + fct],
            details,
        )?;
    }
    for (port, pause) in run
        .ports
        .iter()
        .flat_map(|port| port.pauses.iter().map(move |pause| (port, pause)))
        .take(MAX_SPANS)
    {
        let track = format!(
            "{}:{} pauses {}, priority {}",
            port.node,
            port.port,
            port.peer_name(),
            pause.priority
        );
        trace.span(["PFC", &track, "pause"], [pause.start_us, pause.end_us], &json!({ "pauses": pause.pauses, "held_us": pause.held_us, "cause_port": pause.cause_port }))?;
    }
    for event in &run.result.events {
        let pid = trace.group("Faults")?;
        let name = format!("{} on {}: {}", event.kind, event.place, event.what);
        trace.event(
            &json!({ "ph": "i", "s": "p", "name": name, "pid": pid, "ts": event.time_us }),
        )?;
    }
    trace.port_counters(run)?;
    writeln!(trace.file, "\n]}}")
}
