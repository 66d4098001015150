//! What a result says of the fabric as a whole, and of its worst episode.

use serde::{Deserialize, Serialize};

use super::record::record;

record! {
    /// The size of a fabric.
    FabricSize {
        /// All hosts, used or not.
        hosts: u64,
        /// Their NICs.
        nics: u64,
        /// All switches.
        switches: u64,
        /// The distinct rates of the NICs' links, lowest first.
        nic_gbps: Vec<f64>,
    }
}

record! {
    /// The stretch of traffic with the most drops or, failing that, pause time, marks or bytes.
    WorstEpisode {
        /// The start of its first bin.
        start_us: f64,
        /// The end of its last bin.
        end_us: f64,
        /// Packets that a switch marked.
        ecn_marks: u64,
        /// Starts of pauses.
        pause_frames: u64,
        /// Time spent paused, summed over ports and priorities.
        paused_us: f64,
        /// Frames dropped.
        drops: u64,
        /// The deepest that any egress queue got.
        peak_queue_bytes: u64,
    }
}
