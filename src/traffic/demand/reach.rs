//! Payload by how far it travels.

use serde::{Serialize, Serializer};

/// Bytes, or shares of them.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(crate) struct Reach {
    pub inside_servers: f64,
    /// Through one switch at most.
    pub under_a_leaf: f64,
    pub across_spines: f64,
}

impl Reach {
    /// `bytes` on a path of so many links, of which there are none inside a server.
    pub fn on_path(links: u16, bytes: f64) -> Self {
        match links {
            0 => Self { inside_servers: bytes, ..Self::default() },
            1 | 2 => Self { under_a_leaf: bytes, ..Self::default() },
            _ => Self { across_spines: bytes, ..Self::default() },
        }
    }

    pub fn add(&mut self, other: Self) {
        self.inside_servers += other.inside_servers;
        self.under_a_leaf += other.under_a_leaf;
        self.across_spines += other.across_spines;
    }

    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self {
            inside_servers: change(self.inside_servers),
            under_a_leaf: change(self.under_a_leaf),
            across_spines: change(self.across_spines),
        }
    }

    pub fn on_fabric(self) -> f64 {
        self.under_a_leaf + self.across_spines
    }

    pub fn whole_bytes<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map([
            ("inside_servers", self.inside_servers.round() as u64),
            ("under_a_leaf", self.under_a_leaf.round() as u64),
            ("across_spines", self.across_spines.round() as u64),
        ])
    }

    pub fn shares(self) -> Self {
        let total = self.inside_servers + self.on_fabric();
        self.map(|bytes| if total > 0.0 { bytes / total } else { 0.0 })
    }
}
