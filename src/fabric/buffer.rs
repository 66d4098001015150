//! How a switch's memory divides into reservations, headroom and shared pools.

use std::sync::Arc;

use super::switch::{MAX_CELLS, PortRules, QueueRules};
use crate::scenario::Error;
use crate::scenario::switch::Buffer;
use crate::units::Bytes;

const DEFAULT_BYTES: u64 = 32 << 20;

/// The layout of one switch's buffer.
#[derive(Debug, Clone)]
pub(crate) struct BufferPlan {
    /// The bytes of a cell, and those that each frame takes beyond its own.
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
        let in_equal_blocks = |port: usize| (port * slices as usize / ports.len()) as u8;
        let slice_of: Vec<u8> = (ports.iter().enumerate())
            .map(|(number, port)| port.slice.unwrap_or(in_equal_blocks(number)))
            .collect();
        let by_slice = |cells: fn(&QueueRules) -> u32| {
            let mut sums = vec![0u64; slices as usize];
            for (port, &slice) in ports.iter().zip(&slice_of) {
                sums[usize::from(slice)] +=
                    port.queues.iter().map(|q| u64::from(cells(q))).sum::<u64>();
            }
            sums
        };
        let headroom_pool =
            buffer.headroom_pool.map(|pool| pool.in_cells(cell).min(MAX_CELLS) / slices);
        let headroom = match headroom_pool {
            Some(pool) => vec![pool; slices as usize],
            None => by_slice(|queue| queue.headroom),
        };
        let reserved = by_slice(|queue| queue.ingress.reserved);
        let ingress_aside: Vec<u64> = headroom.iter().zip(&reserved).map(|(a, b)| a + b).collect();
        let headroom: u64 = headroom.iter().sum();
        let egress_aside = headroom + by_slice(|queue| queue.egress.reserved).iter().sum::<u64>();
        let needed = egress_aside.max(ingress_aside.iter().max().map_or(0, |most| most * slices));
        let total = total_cells(buffer, needed);
        check_size(name, buffer, ports.len(), total, needed, headroom)?;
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

    /// Whether a stored frame is charged the same cells, in the same slice, under both plans.
    pub(super) fn same_layout(&self, other: &Self) -> bool {
        let layout = |plan: &Self| (plan.cell, plan.cell_overhead, plan.ingress_pools.len());
        layout(self) == layout(other) && self.slice_of == other.slice_of
    }
}

/// The size of the whole buffer, when `needed` cells of it are set aside.
fn total_cells(buffer: &Buffer, needed: u64) -> u64 {
    let cell = buffer.cell.0;
    match (buffer.shared_pool, buffer.size.0) {
        (Some(pool), _) => needed.saturating_add(pool.in_bytes(cell) / cell),
        (None, Some(size)) => size.in_bytes(cell) / cell,
        (None, None) => (DEFAULT_BYTES / cell).max(2 * needed),
    }
}

/// Refuses a buffer of `total` cells that is too large to count, or too small for the `needed`
/// cells that its ports set aside, of which `headroom` are headroom.
fn check_size(
    name: &str,
    buffer: &Buffer,
    ports: usize,
    total: u64,
    needed: u64,
    headroom: u64,
) -> Result<(), Error> {
    let bytes = |cells: u64| Bytes::new(cells.saturating_mul(buffer.cell.0)).rounded();
    if total > MAX_CELLS {
        let cause =
            format!("{name} would have {}, over the limit of {MAX_CELLS} cells", bytes(total));
        return Err(Error::new(
            "buffer.size",
            cause,
            "use a smaller buffer, shorter links or larger cells",
        ));
    }
    if needed > total || total < buffer.slices.0 {
        let cause = format!(
            "{name} has {} of buffer, but its {ports} ports set aside {}, of which {} is headroom",
            bytes(total),
            bytes(needed),
            bytes(headroom),
        );
        let remedy = "raise `buffer.size`, lower the reservations or `pfc.headroom`, or set `buffer.headroom_pool`";
        let mut error = Error::new("buffer.size", cause, remedy);
        error.0.finding = Some(("buffer_overcommitted", name.into()));
        return Err(error);
    }
    Ok(())
}
