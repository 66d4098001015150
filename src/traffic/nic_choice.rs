//! Chooses the NICs that a connection between two GPUs uses.

use super::ConnectionId;
use crate::fabric::Fabric;
use crate::scenario::Error;
use crate::topology::hash::{self, Purpose};
use crate::topology::{Gpu, PortId};

/// The pair of the two GPUs' NICs with the shortest path. Among equals, a collective's `channel`
/// takes the NIC of its own number, and otherwise a hash chooses, as in a bond.
pub(super) fn choose_nics(
    fabric: &Fabric,
    connection: ConnectionId,
    from: Gpu,
    to: Gpu,
    channel: Option<u32>,
) -> Result<(PortId, PortId), Error> {
    let Fabric { topology, routes, traffic_seed: seed, .. } = fabric;
    if from == to {
        let cause = format!("{} would send to itself", topology.gpu_name(from));
        return Err(Error::new("", cause, "keep it out of either the senders or the receivers"));
    }
    let sending = topology.nics_of(from);
    let receiving = topology.nics_of(to);
    let only = (sending.start, receiving.start);
    if sending.len() * receiving.len() == 1
        && routes.distance(topology, (from.host, only.0), (to.host, only.1)).is_some()
    {
        return Ok(only);
    }
    let pairs = sending.flat_map(|a| receiving.clone().map(move |b| (a, b)));
    let is_off_channel = |gpu, nic: PortId| {
        let nics = topology.nics_of(gpu);
        channel
            .is_some_and(|channel| channel as usize % nics.len() != usize::from(nic - nics.start))
    };
    let ranked = pairs.filter_map(|(a, b)| {
        let tie_break =
            hash::mix(*seed, Purpose::NicChoice, &[connection.into(), a.into(), b.into()]);
        Some((
            routes.distance(topology, (from.host, a), (to.host, b))?,
            (is_off_channel(from, a), is_off_channel(to, b), tie_break),
            (a, b),
        ))
    });
    ranked.min().map(|(_, _, pair)| pair).ok_or_else(|| {
        let cause =
            format!("{} is unreachable from {}", topology.gpu_name(to), topology.gpu_name(from));
        Error::new("", cause, "add a spine or a link that joins them (hosts do not forward)")
    })
}
