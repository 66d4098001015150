//! How a switch's memory divides into reservations, headroom and shared pools.

use std::sync::Arc;

use super::switch::{MOST_CELLS, PortRules, QueueRules};
use crate::scenario::Error;
use crate::scenario::switch::Buffer;
use crate::units::Bytes;

const DEFAULT_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone)]
pub(crate) struct BufferPlan {
    pub cell: u32,
    pub cell_overhead: u32,
    /// The slice of each port.
    pub slice_of: Vec<u8>,
    /// The shared cells of each slice, as ingress groups count them.
    pub ingress_pools: Vec<u32>,
    /// The headroom cells of each slice, if they are pooled.
    pub headroom_pool: Option<u32>,
    /// The shared cells of the whole switch, as egress queues count them.
    pub egress_pool: u32,
}

impl BufferPlan {
    pub(super) fn resolve(
        name: &str,
        buffer: &Buffer,
        ports: &[Arc<PortRules>],
    ) -> Result<Self, Error> {
        let cell = buffer.cell.0;
        let slices = buffer.slices.0;
        let block = |port: usize| (port * slices as usize / ports.len()) as u8;
        let slice_of: Vec<u8> =
            ports.iter().enumerate().map(|(n, port)| port.slice.unwrap_or(block(n))).collect();
        let by_slice = |cells: fn(&QueueRules) -> u32| {
            let mut sums = vec![0u64; slices as usize];
            for (port, &slice) in ports.iter().zip(&slice_of) {
                sums[usize::from(slice)] +=
                    port.queues.iter().map(|q| u64::from(cells(q))).sum::<u64>();
            }
            sums
        };
        let headroom_pool =
            buffer.headroom_pool.map(|pool| pool.in_cells(cell).min(MOST_CELLS) / slices);
        let headroom = match headroom_pool {
            Some(pool) => vec![pool; slices as usize],
            None => by_slice(|queue| queue.headroom),
        };
        let reserved = by_slice(|queue| queue.ingress.reserved);
        let ingress_aside: Vec<u64> = headroom.iter().zip(&reserved).map(|(a, b)| a + b).collect();
        let headroom: u64 = headroom.iter().sum();
        let egress_aside = headroom + by_slice(|queue| queue.egress.reserved).iter().sum::<u64>();
        let needed = egress_aside.max(ingress_aside.iter().max().map_or(0, |most| most * slices));

        let bytes = |cells: u64| Bytes::new(cells.saturating_mul(cell)).rounded();
        let auto = buffer.shared_pool.map_or((DEFAULT_BYTES / cell).max(2 * needed), |pool| {
            needed.saturating_add(pool.in_bytes(cell) / cell)
        });
        let total = buffer
            .size
            .0
            .filter(|_| buffer.shared_pool.is_none())
            .map_or(auto, |size| size.in_bytes(cell) / cell);
        if total > MOST_CELLS {
            let cause =
                format!("{name} would have {}, over the limit of {MOST_CELLS} cells", bytes(total));
            return Err(Error::new(
                "buffer.size",
                cause,
                "use a smaller buffer, shorter links or larger cells",
            ));
        }
        if needed > total || total < slices {
            let cause = format!(
                "{name} has {} of buffer, but its {} ports set aside {}, of which {} is headroom",
                bytes(total),
                ports.len(),
                bytes(needed),
                bytes(headroom),
            );
            let remedy = "raise `buffer.size`, lower the reservations or `pfc.headroom`, or set `buffer.headroom_pool`";
            let mut error = Error::new("buffer.size", cause, remedy);
            error.0.finding = Some(("buffer_overcommitted", name.into()));
            return Err(error);
        }
        Ok(Self {
            cell: cell as u32,
            cell_overhead: buffer.cell_overhead.0 as u32,
            slice_of,
            ingress_pools: ingress_aside
                .iter()
                .map(|aside| (total / slices - aside) as u32)
                .collect(),
            headroom_pool: headroom_pool.map(|pool| pool as u32),
            egress_pool: (total - egress_aside) as u32,
        })
    }

    /// Whether a stored frame is charged the same cells, in the same slice, under both.
    pub(super) fn same_layout(&self, other: &Self) -> bool {
        let layout = |plan: &Self| (plan.cell, plan.cell_overhead, plan.ingress_pools.len());
        layout(self) == layout(other) && self.slice_of == other.slice_of
    }
}
