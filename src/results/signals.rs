//! What a port counts, under one set of names for simulations, dumps of counters and telemetry.

use std::ops::{Index, IndexMut};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Declares the signals, each with its key in files and its name in sentences.
macro_rules! signals {
    ($($variant:ident: $key:literal, $words:literal;)*) => {
        /// One thing that a port counts, over all its priorities.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub(crate) enum Signal { $(#[serde(rename = $key)] $variant,)* }

        impl Signal {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn key(self) -> &'static str {
                [$($key,)*][self as usize]
            }

            pub fn words(self) -> &'static str {
                [$($words,)*][self as usize]
            }
        }
    };
}

signals! {
    TxBytes: "tx_bytes", "bytes sent";
    RxBytes: "rx_bytes", "bytes received";
    TxPackets: "tx_packets", "packets sent";
    RxPackets: "rx_packets", "packets received";
    LossyBytes: "lossy_bytes", "bytes sent by lossy queues";
    Marks: "ecn_marks", "ECN marks";
    MarksReceived: "marks_received", "marked packets received";
    CnpsSent: "cnps_sent", "CNPs sent";
    CnpsHandled: "cnps_handled", "CNPs handled";
    CnpsIgnored: "cnps_ignored", "CNPs ignored";
    PfcSent: "pfc_sent", "PFC frames sent";
    PfcReceived: "pfc_received", "PFC frames received";
    PausedUs: "paused_us", "time paused";
    PausingUs: "pausing_us", "time spent pausing the peer";
    RxDrops: "rx_drops", "drops and errors on arrival";
    TxDrops: "tx_drops", "drops at queues";
    OutOfSequence: "out_of_sequence", "packets out of sequence";
    Timeouts: "timeouts", "retransmission timeouts";
    PeakQueue: "peak_queue_bytes", "peak queue";
}

impl Signal {
    /// Pairs of which the first at one end of a link counts what the second does at the other.
    pub const MIRRORED: [[Self; 2]; 4] = [
        [Self::TxBytes, Self::RxBytes],
        [Self::TxPackets, Self::RxPackets],
        [Self::PfcSent, Self::PfcReceived],
        [Self::PausedUs, Self::PausingUs],
    ];

    /// Two values as one: over two stretches of time, or over two ports. NaN counts as absent.
    pub fn combine(self, a: f64, b: f64) -> f64 {
        if self == Self::PeakQueue || a.is_nan() || b.is_nan() { a.max(b) } else { a + b }
    }
}

/// A value of each signal. One that is not known is NaN.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Signals([f64; Signal::ALL.len()]);

impl Default for Signals {
    fn default() -> Self {
        Self([f64::NAN; _])
    }
}

impl Signals {
    pub fn get(&self, signal: Signal) -> Option<f64> {
        Some(self[signal]).filter(|value| !value.is_nan())
    }

    pub fn known(&self) -> impl Iterator<Item = (Signal, f64)> {
        Signal::ALL.iter().filter_map(|&signal| Some((signal, self.get(signal)?)))
    }

    pub fn to_map(self) -> IndexMap<Signal, f64> {
        self.known().collect()
    }

    /// Adds the counts of another stretch of time, or of another port.
    pub fn add(&mut self, other: &Self) {
        other
            .known()
            .for_each(|(signal, value)| self[signal] = signal.combine(self[signal], value));
    }

    /// These signals, less those that `other` lacks.
    pub fn known_in(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|it| if other.0[it].is_nan() { f64::NAN } else { self.0[it] }))
    }

    /// Takes in another count of the same events.
    pub fn overlap(&mut self, other: &Self) {
        other.known().for_each(|(signal, value)| self[signal] = self[signal].max(value));
    }
}

impl<'a> std::iter::Sum<&'a Self> for Signals {
    fn sum<I: Iterator<Item = &'a Self>>(each: I) -> Self {
        let mut sum = Self::default();
        each.for_each(|signals| sum.add(signals));
        sum
    }
}

impl Index<Signal> for Signals {
    type Output = f64;
    fn index(&self, signal: Signal) -> &f64 {
        &self.0[signal as usize]
    }
}

impl IndexMut<Signal> for Signals {
    fn index_mut(&mut self, signal: Signal) -> &mut f64 {
        &mut self.0[signal as usize]
    }
}
