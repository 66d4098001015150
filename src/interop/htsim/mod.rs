//! The topologies and connection matrices of htsim.

mod matrix;
mod topology;
mod uec;

pub(crate) use matrix::StartUnit;
use serde_json::json;

use super::rows::in_file;
use super::{Imported, stand_in_topology, stand_in_traffic};
use crate::scenario::{Error, Source};

/// The switches and NICs that an import gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Devices {
    Default,
    /// Those of uet-htsim, whose packets have this many bytes in all.
    Uec {
        mtu: u64,
    },
}

/// A scenario from a topology, a matrix or both.
pub(crate) fn import(
    topology: Option<&Source>,
    matrix: Option<&Source>,
    unit: Option<StartUnit>,
    devices: Devices,
) -> Result<Imported, Error> {
    let mut notes = Vec::new();
    let is_uec = devices != Devices::Default;
    let mut fabric = topology.map(|source| topology::read(source, &mut notes)).transpose()?;
    let unit = unit.or(is_uec.then_some(StartUnit::Microseconds));
    let traffic = matrix.map(|source| matrix::read(source, unit, &mut notes)).transpose()?;
    let lacks_topology = traffic.as_ref().filter(|_| is_uec && fabric.is_none());
    if let Some(tree) = lacks_topology.and_then(|(nodes, _)| uec::fat_tree(*nodes)) {
        fabric = Some(topology::read(&tree, &mut notes)?);
    }
    if let (Some((have, _)), Some((need, _)), Some(source)) = (&fabric, &traffic, matrix)
        && need > have
    {
        return Err(in_file(
            source,
            format!("the matrix is for {need} nodes, and the topology has {have}"),
            "give the two that belong together",
        ));
    }
    let mut scenario = match fabric {
        Some((_, scenario)) => scenario,
        None => {
            json!({ "version": 1, "topology": stand_in_topology(traffic.as_ref().map_or(2, |(nodes, _)| *nodes), &mut notes)? })
        }
    };
    match devices {
        Devices::Uec { mtu } => uec::add_devices(&mut scenario, mtu, &mut notes)?,
        Devices::Default => {
            notes.push("assumed rocelab's default switches and NICs, with ECN and DCQCN".into())
        }
    }
    let (workload, file) =
        traffic.map_or_else(|| (stand_in_traffic(&mut notes), None), |(_, list)| list);
    scenario["workloads"] = json!([workload]);
    Ok(Imported { scenario, notes, files: Vec::from_iter(file) })
}
