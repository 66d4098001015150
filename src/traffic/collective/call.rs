//! One collective operation, as a job calls it.

use crate::scenario::workload::collective::{Algorithm, Pattern, Skew};
use crate::scenario::{Error, check_keys};
use crate::traffic::builder::nonzero_size;
use crate::units::Bytes;

/// A collective's pattern, algorithm and size.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call {
    pub pattern: Pattern,
    pub algorithm: Algorithm,
    pub skew: f64,
    pub size: u64,
    /// How often the call is made in the whole run.
    pub times: u64,
}

impl Call {
    /// Refuses the keys that mean nothing to `pattern`.
    pub fn new(
        kind: impl std::fmt::Display,
        pattern: Pattern,
        algorithm: Option<Algorithm>,
        skew: Option<Skew>,
        size: Bytes,
        times: u64,
    ) -> Result<Self, Error> {
        let is_ring = algorithm.is_none_or(|algorithm| algorithm == Algorithm::Ring);
        let allowed: &[&str] = match pattern {
            Pattern::AllReduce => &["algorithm"],
            Pattern::AllToAll => &["skew"],
            Pattern::SendRecv => &[],
            _ if is_ring => &["algorithm"],
            _ => &[],
        };
        check_keys(
            kind,
            &[("algorithm", algorithm.is_some()), ("skew", skew.is_some())],
            &[],
            allowed,
        )?;
        let algorithm = algorithm.unwrap_or(Algorithm::Ring);
        let skew = skew.map_or(0.0, |skew| skew.0);
        Ok(Self { pattern, algorithm, skew, size: nonzero_size("size", size)?, times })
    }

    /// A send from one rank to another, as a broadcast between the two.
    pub fn transfer(size: u64, times: u64) -> Self {
        Self { pattern: Pattern::Broadcast, algorithm: Algorithm::Ring, skew: 0.0, size, times }
    }

    /// busbw over algbw, as nccl-tests defines it.
    pub fn bus_factor(&self, ranks: usize) -> f64 {
        let others = (ranks - 1) as f64 / ranks as f64;
        match self.pattern {
            Pattern::AllReduce => 2.0 * others,
            Pattern::Broadcast | Pattern::SendRecv => 1.0,
            Pattern::AllGather | Pattern::ReduceScatter | Pattern::AllToAll => others,
        }
    }
}
