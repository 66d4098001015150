//! A run as it is read back from its folder: the result, and the columns of its tables that reports
//! use.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};

use super::{RunResult, WorstEpisode};

#[derive(Debug, Default)]
pub(crate) struct RecordedRun {
    pub result: RunResult,
    pub ports: Vec<Port>,
    pub flows: Vec<Flow>,
    pub steps: Vec<Step>,
    pub iterations: Vec<Iteration>,
    pub job_bins: Vec<JobBin>,
    /// `None` unless the run had an online heuristic.
    pub actions: Option<Vec<Action>>,
    /// The worst episode as a run of its own, whose time begins at the episode's start.
    pub episode: Option<Box<RecordedRun>>,
    /// For each node, the indices of its ports in `ports`.
    port_indices: HashMap<String, Vec<usize>>,
}

/// Reads free text, without the quote that [`Text`](super::tables::Text) puts before a formula.
fn unescaped<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let text = String::deserialize(from)?;
    Ok(text
        .strip_prefix('\'')
        .filter(|rest| super::tables::is_formula(rest))
        .map_or(text.clone(), String::from))
}

/// A row of `ports.csv`, with the rows of other tables that are about that port.
#[derive(Debug, Deserialize)]
pub(crate) struct Port {
    pub node: String,
    pub port: u16,
    pub peer: String,
    pub peer_port: u16,
    pub tier: u8,
    pub tx_data_packets: u64,
    pub tx_wire_bytes: u64,
    #[serde(rename = "utilisation")]
    run_utilisation: f64,
    /// Release 1 has neither this column nor the next.
    pub busy_utilisation: Option<f64>,
    pub peer_nic: Option<String>,
    pub peak_queue_bytes: u64,
    pub peak_ingress_bytes: u64,
    pub peak_headroom_bytes: u64,
    pub kmin_bytes: Option<u64>,
    pub kmax_bytes: Option<u64>,
    pub ecn_marks: u64,
    pub cnps_sent: u64,
    pub naks_sent: u64,
    pub timeouts: u64,
    pub drops: u64,
    pub pauses_sent: u64,
    pub pause_refreshes_sent: u64,
    pub pause_resumes_sent: u64,
    pub paused_us: f64,
    pub cnps_handled: Option<u64>,
    pub cnps_ignored: Option<u64>,
    pub tx_lossy_bytes: Option<u64>,
    /// The time series, which is empty if the port was not used.
    #[serde(skip)]
    pub bins: Vec<Bin>,
    /// The pauses that the port sent to its peer.
    #[serde(skip)]
    pub pauses: Vec<Pause>,
}

/// The port that a row of another table is about.
#[derive(Debug, Deserialize)]
pub(crate) struct PortKey<'a> {
    pub node: &'a str,
    pub port: u16,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub(crate) struct Bin {
    pub start_us: f64,
    pub end_us: f64,
    pub tx_gbps: f64,
    pub peak_queue_bytes: f64,
    pub ingress_bytes: Option<f64>,
    pub xoff_bytes: Option<f64>,
    pub ecn_marks: f64,
    pub cnps_sent: f64,
    pub drops: f64,
    pub pauses_sent: f64,
    pub paused_us: f64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Pause {
    pub priority: u8,
    pub start_us: f64,
    pub end_us: f64,
    pub pauses: u64,
    pub held_us: f64,
    pub cause_port: Option<u16>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Flow {
    #[serde(deserialize_with = "unescaped")]
    pub workload: String,
    pub queue_pair: u32,
    pub from: String,
    pub to: String,
    /// Release 1 has neither this column nor the next.
    pub from_nic: Option<u16>,
    pub to_nic: Option<u16>,
    pub status: String,
    pub size_bytes: Option<u64>,
    pub start_us: Option<f64>,
    pub fct_us: Option<f64>,
    pub slowdown: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Step {
    #[serde(deserialize_with = "unescaped")]
    pub workload: String,
    pub rank: u32,
    pub gpu: String,
    pub iteration: u32,
    #[serde(deserialize_with = "unescaped")]
    pub step: String,
    pub activity: String,
    pub start_us: f64,
    pub end_us: f64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Iteration {
    #[serde(deserialize_with = "unescaped")]
    pub workload: String,
    pub iteration: u32,
    pub size_bytes: Option<u64>,
    pub start_us: f64,
    pub end_us: f64,
    pub time_us: f64,
    pub last_rank: u32,
    pub last_gpu: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct JobBin {
    #[serde(deserialize_with = "unescaped")]
    pub workload: String,
    pub start_us: f64,
    pub end_us: f64,
    pub compute_share: f64,
    pub exposed_share: f64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Action {
    pub applied_us: f64,
    #[serde(deserialize_with = "unescaped")]
    pub on: String,
    #[serde(deserialize_with = "unescaped")]
    pub key: String,
    #[serde(deserialize_with = "unescaped")]
    pub value: String,
}

impl Port {
    /// Over the time with traffic, or over the whole run where that is not known.
    pub fn utilisation(&self) -> f64 {
        self.busy_utilisation.unwrap_or(self.run_utilisation)
    }

    /// The peer, or its NIC if it is a host with several.
    pub fn peer_name(&self) -> &str {
        self.peer_nic.as_deref().unwrap_or(&self.peer)
    }

    /// A name such as `leaf0:3 (to host3)`.
    pub fn name(&self) -> String {
        format!("{}:{} (to {})", self.node, self.port, self.peer_name())
    }
}

impl RecordedRun {
    pub fn new(result: RunResult, ports: Vec<Port>) -> Self {
        let mut port_indices = HashMap::<_, Vec<_>>::new();
        ports.iter().enumerate().for_each(|(index, port)| {
            port_indices.entry(port.node.clone()).or_default().push(index)
        });
        port_indices
            .values_mut()
            .for_each(|indices| indices.sort_by_key(|&index| ports[index].port));
        Self { result, ports, port_indices, ..Self::default() }
    }

    /// Adds the worst episode, from a run that has only its ports' bins and its steps.
    pub fn set_episode(&mut self, mut episode: Self) {
        let Some(WorstEpisode { start_us, end_us, .. }) = self.result.worst_episode else { return };
        for port in &mut episode.ports {
            let peak = |of: fn(&Bin) -> f64| port.bins.iter().map(of).fold(0.0, f64::max) as u64;
            port.peak_queue_bytes = peak(|bin| bin.peak_queue_bytes);
            port.peak_ingress_bytes = peak(|bin| bin.ingress_bytes.unwrap_or(0.0));
        }
        episode
            .ports
            .iter_mut()
            .filter(|port| port.bins.is_empty())
            .for_each(|port| port.tx_data_packets = 0);
        let overlaps = |flow: &&Flow| {
            let times = flow.start_us.zip(flow.fct_us);
            times.is_some_and(|(start, fct)| start < end_us && start + fct > start_us)
        };
        episode.flows = self.flows.iter().filter(overlaps).cloned().collect();
        let events = self.result.events.iter();
        episode.result.events =
            events.filter(|event| (start_us..=end_us).contains(&event.time_us)).cloned().collect();
        episode.actions = self.actions.as_ref().map(|_| Vec::new());
        episode.result.totals.duration_us = end_us - start_us;
        let bins = episode.ports.iter_mut().flat_map(|port| &mut port.bins);
        bins.flat_map(|bin| [&mut bin.start_us, &mut bin.end_us])
            .chain(episode.steps.iter_mut().flat_map(|step| [&mut step.start_us, &mut step.end_us]))
            .chain(episode.flows.iter_mut().flat_map(|flow| &mut flow.start_us))
            .chain(episode.result.events.iter_mut().map(|event| &mut event.time_us))
            .for_each(|time| *time -= start_us);
        self.episode = Some(Box::new(episode));
    }

    /// A host's name, or that of its NIC if it has several.
    pub fn nic_name<'a>(&'a self, host: &'a str, nic: Option<u16>) -> &'a str {
        let facing = nic.and_then(|nic| self.peer(&self.ports[self.port_index(host, nic)?]));
        facing.map_or(host, Port::peer_name)
    }

    /// The index of a port in `ports`.
    pub fn port_index(&self, node: &str, port: u16) -> Option<usize> {
        self.port_indices.get(node)?.get(usize::from(port)).copied()
    }

    /// The other end of a port's link.
    pub fn peer(&self, port: &Port) -> Option<&Port> {
        self.port_index(&port.peer, port.peer_port).map(|index| &self.ports[index])
    }

    /// The `count` ports with the highest values of `by`, highest first, leaving out zeros.
    pub fn top_ports(&self, count: usize, by: impl Fn(&Port) -> f64) -> Vec<&Port> {
        let mut ports = Vec::from_iter(self.ports.iter().filter(|port| by(port) > 0.0));
        ports.sort_by(|a, b| by(b).total_cmp(&by(a)));
        ports.truncate(count);
        ports
    }
}
