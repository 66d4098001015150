//! The state of a switch.

use super::aggregation_node::AggregationNode;
use super::buffer::{CellSize, MAX_SLICES, Pool, Slice};
use super::fast_path_limits::FastPaths;
use super::memory::Memory;
use super::port::Port;
use super::steering::Steering;
use super::timers::Timers;
use crate::device::{Options, prefetch};
use crate::topology::RouteTable;
use crate::topology::hash::Random;

#[derive(Debug, Clone)]
pub(crate) struct Switch {
    pub(super) timers: Timers,
    pub(super) ports: Vec<Port>,
    pub(super) routes: RouteTable,
    pub(super) steering: Option<Box<Steering>>,
    pub(super) cell_size: CellSize,
    pub(super) fast_paths: FastPaths,
    /// Only the first `slice_count` are in use.
    pub(super) slices: [Slice; MAX_SLICES],
    pub(super) slice_count: usize,
    pub(super) egress_pool: Pool,
    pub(super) memory: Memory,
    pub(super) random: Random,
    /// The options of the last frame that had any.
    pub(super) arriving_options: Box<Options>,
    /// Only a switch in a tree of in-network reduction has one.
    pub(super) aggregation: Option<Box<AggregationNode>>,
}

/// A frame's way through a switch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Hop {
    /// The ingress port.
    pub from: usize,
    /// The egress port, which is out of range if there is no route.
    pub to: usize,
    pub priority: usize,
    /// The frame's size on arrival, before it entered or left a tunnel. It is 0 for a packet that
    /// this switch has trimmed, which has crossed its link already.
    pub ingress_bytes: u16,
}

impl Switch {
    /// Prefetches the ports and their oldest frames, if so many `arrivals` will need most of them.
    /// Calls `prefetch_mailbox` with the mailbox of each port's peer.
    #[inline]
    pub fn prefetch(&self, arrivals: usize, prefetch_mailbox: impl Fn(u32)) {
        if 2 * arrivals < self.ports.len() {
            return;
        }
        self.ports.iter().for_each(|port| prefetch(std::slice::from_ref(port), 2));
        for port in &self.ports {
            self.memory.prefetch(port.priorities.0[0].queue.fifo);
            prefetch_mailbox(port.mac.peer_mailbox);
        }
    }
}
