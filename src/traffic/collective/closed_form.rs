//! The least time that a call could take, by arithmetic alone and without its connections.

use std::collections::{BTreeMap, BTreeSet};

use super::Call;
use crate::fabric::{Fabric, wire};
use crate::scenario::workload::collective::{Algorithm, Pattern};
use crate::topology::{Gpu, NodeId};
use crate::units::Time;

/// The time for which a call occupies its busiest NICs, or the busiest link inside a server.
pub(crate) fn least_time(fabric: &Fabric, gpus: &[Gpu], call: Call) -> Time {
    let mut servers = BTreeMap::<NodeId, Vec<Gpu>>::new();
    gpus.iter().for_each(|&gpu| servers.entry(gpu.host).or_default().push(gpu));
    let ranks = gpus.len() as f64;
    let size = call.size as f64;
    let inside = fabric.topology.inside.rate.as_bps() as f64 / 8.0;
    let seconds = servers.values().filter(|_| gpus.len() > 1).map(|own| {
        let local = own.len() as f64;
        let nics = payload_rate(fabric, own);
        // Shares of the buffer: through the server's NICs, and through each GPU's link.
        let ring = call.bus_factor(gpus.len());
        let ring_inside = if servers.len() == 1 { ring } else { ring * (local - 1.0) / local };
        let [remote, within] = match (call.pattern, call.algorithm) {
            (Pattern::AllToAll, _) => {
                let popular =
                    1.0 / (1..=gpus.len()).map(|k| (k as f64).powf(-call.skew)).sum::<f64>();
                // The most popular rank has only its own NICs to receive with.
                [(ranks - local) * popular * local, (local - 1.0) * popular]
            }
            (Pattern::SendRecv, _) => [local, ring_inside.ceil()],
            (_, Algorithm::Ring) => [ring, ring_inside],
            (_, Algorithm::Tree | Algorithm::HalvingDoubling | Algorithm::Hierarchical) => {
                [2.0 - 2.0 / servers.len() as f64, 2.0 - 2.0 / local]
            }
            (_, Algorithm::InNetwork) => [1.0, 2.0 - 2.0 / local],
        };
        let remote = if servers.len() == 1 { 0.0 } else { remote * size / nics };
        remote.max(within * size / inside)
    });
    Time::from_ps((seconds.fold(0.0, f64::max) * 1e12) as u64)
}

/// The time that the busiest NICs of `storage` need for `writers` writes, which go to its GPUs in
/// turn.
pub(crate) fn storage_time(fabric: &Fabric, storage: &[Gpu], writers: usize, size: u64) -> Time {
    let mut by_nic = BTreeMap::new();
    for (index, &gpu) in storage.iter().enumerate().take(writers) {
        let nic = (gpu.host, fabric.topology.nics_of(gpu).start);
        by_nic.entry(nic).or_insert((gpu, 0)).1 += (writers - index).div_ceil(storage.len());
    }
    let seconds = by_nic
        .into_values()
        .map(|(gpu, writes)| writes as f64 * size as f64 / payload_rate(fabric, &[gpu]));
    Time::from_ps((seconds.fold(0.0, f64::max) * 1e12) as u64)
}

/// The bytes of payload that the NICs of these GPUs, of one server, carry in a second.
fn payload_rate(fabric: &Fabric, gpus: &[Gpu]) -> f64 {
    let host = gpus[0].host;
    let nics = BTreeSet::from_iter(gpus.iter().flat_map(|&gpu| fabric.topology.nics_of(gpu)));
    let rate = |port| {
        let nic = fabric.nic(host, port);
        let on_wire = nic.framing.data(nic.path_mtu, false, false) + wire::GAP;
        fabric.cable(host, port).rate.as_bps() as f64 / 8.0 * f64::from(nic.path_mtu)
            / f64::from(on_wire)
    };
    nics.into_iter().map(rate).sum()
}
