//! An observation as two tables of 64-bit floats, which NumPy takes without a copy. What is absent
//! is NaN.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rocelab::results::{Observation, PortObservation, QueueObservation};

pub const PORT_COLUMNS: [&str; 13] = [
    "tx_bytes",
    "ecn_marks",
    "cnps_sent",
    "pauses_sent",
    "paused_us",
    "drops",
    "watermark_bytes",
    "queue_bytes",
    "ingress_bytes",
    "xoff_bytes",
    "delivered_bytes",
    "active_queue_pairs",
    "allowed_gbps",
];

pub const QUEUE_COLUMNS: [&str; 14] = [
    "row",
    "priority",
    "tx_bytes",
    "ecn_marks",
    "pauses_sent",
    "paused_us",
    "drops",
    "watermark_bytes",
    "queue_bytes",
    "kmin_bytes",
    "kmax_bytes",
    "pmax",
    "pfc_alpha",
    "pfc_xoff_bytes",
];

fn number(count: Option<u64>) -> f64 {
    count.map_or(f64::NAN, |count| count as f64)
}

fn port_row(port: &PortObservation) -> [f64; PORT_COLUMNS.len()] {
    [
        port.tx_bytes as f64,
        port.ecn_marks as f64,
        port.cnps_sent as f64,
        port.pauses_sent as f64,
        port.paused_us,
        port.drops as f64,
        port.watermark_bytes as f64,
        number(port.queue_bytes),
        number(port.ingress_bytes),
        number(port.xoff_bytes),
        number(port.delivered_bytes),
        number(port.active_queue_pairs.map(u64::from)),
        port.allowed_gbps.unwrap_or(f64::NAN),
    ]
}

/// `row` is that of the queue's port.
fn queue_row(row: usize, queue: &QueueObservation) -> [f64; QUEUE_COLUMNS.len()] {
    [
        // NumPy reads these two as integers.
        f64::from_bits(row as u64),
        f64::from_bits(queue.priority.into()),
        queue.tx_bytes as f64,
        queue.ecn_marks as f64,
        queue.pauses_sent as f64,
        queue.paused_us,
        queue.drops as f64,
        queue.watermark_bytes as f64,
        number(queue.queue_bytes),
        number(queue.kmin_bytes),
        number(queue.kmax_bytes),
        queue.pmax.unwrap_or(f64::NAN),
        queue.pfc_alpha.unwrap_or(f64::NAN),
        number(queue.pfc_xoff_bytes),
    ]
}

fn table<'py, const N: usize>(
    py: Python<'py>,
    count: usize,
    rows: impl Iterator<Item = [f64; N]>,
) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, count * N * size_of::<f64>(), |bytes| {
        let (cells, _) = bytes.as_chunks_mut();
        for (cells, row) in cells.as_chunks_mut::<N>().0.iter_mut().zip(rows) {
            *cells = row.map(f64::to_ne_bytes);
        }
        Ok(())
    })
}

/// The table of the ports, and that of their queues.
pub fn tables<'py>(py: Python<'py>, seen: &Observation) -> PyResult<[Bound<'py, PyBytes>; 2]> {
    let ports = seen.ports.iter().enumerate();
    let queues = ports.flat_map(|(row, port)| port.queues.iter().map(move |it| queue_row(row, it)));
    Ok([
        table(py, seen.ports.len(), seen.ports.iter().map(port_row))?,
        table(py, seen.ports.iter().map(|port| port.queues.len()).sum(), queues)?,
    ])
}
