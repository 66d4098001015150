//! The largest inputs that are accepted. `docs/scenario.md` lists them for users.

use crate::units::Time;

pub const FILE_BYTES: u64 = 64 << 20;
/// A list of flows or a trace.
pub const DATA_FILE_BYTES: u64 = 256 << 20;
pub const HOSTS: u64 = 131_072;
pub const SWITCHES: u64 = 8192;
pub const LINKS: u64 = 524_288;
/// A port number and a time share one 64-bit sort key, which bounds this and `RUN_TIME`.
pub const PORTS_PER_NODE: u64 = 4096;
pub const RUN_TIME: Time = Time::from_us(1_800_000_000);
/// A link's delay, and each of a device's latencies.
pub const DELAY: Time = Time::from_us(1_000_000);
pub const SLICES: u64 = 16;
pub const WORKLOADS: usize = 1024;
pub const OVERRIDES: usize = 65_536;
/// Ports that all the overrides together may look at.
pub const OVERRIDE_MATCHES: usize = 1 << 24;
pub const DISTINCT_SETTINGS: usize = 1 << 17;
pub const QUEUE_PAIRS: u64 = 1 << 22;
pub const DATA_PACKETS: u64 = 100_000_000_000;
/// Bins times ports, when the number of bins is chosen by hand.
pub const SERIES_POINTS: u64 = 1 << 24;
pub const NAME_BYTES: usize = 64;
pub const EXPECTATIONS: usize = 10_000;
/// For one trigger: the flows that signal it, times the hosts that wait.
pub const SIGNALS: u64 = 1 << 26;
/// GPUs that one selector names.
pub const RANKS: u64 = 1 << 20;
pub const GPUS_PER_HOST: u64 = 1024;
pub const BURSTS: u64 = 100_000_000;
pub const ITERATIONS: u64 = 100_000;
/// The steps of all the pipeline stages of a training job, in one iteration.
pub const STEPS: u64 = 1 << 20;
/// The steps of one rank of a model or a trace, in one iteration.
pub const GRAPH_STEPS: u64 = 1 << 24;
/// The peers of every rank in every channel, size and stage of every collective, which is what
/// their programs take in memory.
pub const RANK_ENTRIES: u64 = 1 << 24;
pub const FAULTS: usize = 4096;
pub const TRACE_RANKS: u64 = 1 << 17;
/// The files of a Chakra trace together, once they are unzipped.
pub const TRACE_BYTES: u64 = 2 << 30;
/// The nodes of a Chakra trace, over all its ranks.
pub const TRACE_NODES: u64 = 1 << 22;
pub const TRACE_DEPENDENCIES: u64 = 1 << 26;
