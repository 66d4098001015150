//! A run as it is read back from its folder: the result, and the columns of its tables that reports use.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};

use super::RunResult;

#[derive(Debug, Default)]
pub(crate) struct Recorded {
    pub result: RunResult,
    pub ports: Vec<Port>,
    pub flows: Vec<Flow>,
    pub steps: Vec<Step>,
    pub iterations: Vec<Iteration>,
    /// By node, its ports' places in `ports`.
    places: HashMap<String, Vec<usize>>,
}

/// Undoes what [`Text`](super::tables::Text) does.
fn text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let text = String::deserialize(from)?;
    Ok(text
        .strip_prefix('\'')
        .filter(|rest| super::tables::is_formula(rest))
        .map_or(text.clone(), String::from))
}

#[derive(Debug, Deserialize)]
pub(crate) struct Port {
    pub node: String,
    pub port: u16,
    pub peer: String,
    pub peer_port: u16,
    pub tier: u8,
    pub tx_data_packets: u64,
    pub tx_wire_bytes: u64,
    pub utilisation: f64,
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
    /// Empty if it was not used.
    #[serde(skip)]
    pub bins: Vec<Bin>,
    /// Those that it asked of its peer.
    #[serde(skip)]
    pub pauses: Vec<Pause>,
}

/// The port that a row of another table is about.
#[derive(Debug, Deserialize)]
pub(crate) struct Place<'a> {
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

#[derive(Debug, Deserialize)]
pub(crate) struct Flow {
    #[serde(deserialize_with = "text")]
    pub workload: String,
    pub queue_pair: u32,
    pub from: String,
    pub to: String,
    pub status: String,
    pub size_bytes: Option<u64>,
    pub start_us: Option<f64>,
    pub fct_us: Option<f64>,
    pub slowdown: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Step {
    #[serde(deserialize_with = "text")]
    pub workload: String,
    pub rank: u32,
    pub gpu: String,
    pub iteration: u32,
    #[serde(deserialize_with = "text")]
    pub step: String,
    pub activity: String,
    pub start_us: f64,
    pub end_us: f64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Iteration {
    #[serde(deserialize_with = "text")]
    pub workload: String,
    pub iteration: u32,
    pub size_bytes: Option<u64>,
    pub start_us: f64,
    pub end_us: f64,
    pub time_us: f64,
    pub last_rank: u32,
    pub last_gpu: String,
}

impl Port {
    /// `leaf0:3 (to host3)`.
    pub fn name(&self) -> String {
        format!("{}:{} (to {})", self.node, self.port, self.peer)
    }
}

impl Recorded {
    pub fn new(result: RunResult, ports: Vec<Port>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        ports
            .iter()
            .enumerate()
            .for_each(|(place, port)| places.entry(port.node.clone()).or_default().push(place));
        places.values_mut().for_each(|own| own.sort_by_key(|&place| ports[place].port));
        Self { result, ports, places, ..Self::default() }
    }

    pub fn place(&self, node: &str, port: u16) -> Option<usize> {
        self.places.get(node)?.get(usize::from(port)).copied()
    }

    /// The other end of a port's link.
    pub fn peer(&self, port: &Port) -> Option<&Port> {
        self.place(&port.peer, port.peer_port).map(|place| &self.ports[place])
    }

    /// At most `count` of those that have any of it, the most first.
    pub fn worst(&self, count: usize, by: impl Fn(&Port) -> f64) -> Vec<&Port> {
        let mut ports = Vec::from_iter(self.ports.iter().filter(|port| by(port) > 0.0));
        ports.sort_by(|a, b| by(b).total_cmp(&by(a)));
        ports.truncate(count);
        ports
    }
}
