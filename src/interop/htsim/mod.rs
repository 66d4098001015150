//! The topologies and connection matrices of htsim.

mod matrix;
mod topology;

pub(crate) use matrix::StartUnit;
use serde_json::json;

use super::rows::in_file;
use super::{Imported, stand_in_topology, stand_in_traffic};
use crate::scenario::{Error, Source};

/// A scenario from a topology, a matrix or both, on rocelab's default devices.
pub(crate) fn import(
    topology: Option<&Source>,
    matrix: Option<&Source>,
    unit: Option<StartUnit>,
) -> Result<Imported, Error> {
    let mut notes = Vec::new();
    let fabric = topology.map(|source| topology::read(source, &mut notes)).transpose()?;
    let traffic = matrix.map(|source| matrix::read(source, unit, &mut notes)).transpose()?;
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
    let (workload, file) =
        traffic.map_or_else(|| (stand_in_traffic(&mut notes), None), |(_, list)| list);
    scenario["workloads"] = json!([workload]);
    notes.push("assumed rocelab's default switches and NICs, with ECN and DCQCN".into());
    Ok(Imported { scenario, notes, files: Vec::from_iter(file) })
}
