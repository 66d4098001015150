//! The files of the ns-3 RDMA simulators: HPCC, and the forks that share its formats.

mod algorithms;
mod config;
mod flows;
mod hpcc;
mod sizes;
mod topology;

pub(crate) use config::Config;
pub(crate) use flows::Columns;
pub(crate) use hpcc::hpcc;
use serde_json::json;

use super::{Imported, stand_in_topology, stand_in_traffic};
use crate::scenario::{Error, Source};

/// A scenario from any of a topology, flows and a size distribution, on rocelab's default devices.
pub(crate) fn import(
    topology: Option<&Source>,
    flows: Option<&Source>,
    sizes: Option<&Source>,
    columns: Option<Columns>,
) -> Result<Imported, Error> {
    let mut notes = Vec::new();
    let graph = topology.map(|source| topology::Graph::read(source, &mut notes)).transpose()?;
    let flows = flows
        .map(|source| flows::Flows::read(source, columns, graph.as_ref(), &mut notes))
        .transpose()?;
    let hosts = flows
        .iter()
        .flat_map(|flows| &flows.list)
        .map(|flow| u64::from(flow.from.max(flow.to)) + 1)
        .max();
    let topology = match &graph {
        Some(graph) => graph.to_json(),
        None => stand_in_topology(hosts.unwrap_or(16), &mut notes)?,
    };
    let list = flows.as_ref().map(|flows| flows.workload(|_| None, &mut notes));
    let (workload, file) = list.transpose()?.unzip();
    let mut workloads = Vec::from_iter(workload);
    workloads.extend(sizes.map(|source| sizes::workload(source, &mut notes)).transpose()?);
    if workloads.is_empty() {
        workloads.push(stand_in_traffic(&mut notes));
    }
    let mut scenario = json!({ "version": 1, "topology": topology, "workloads": workloads });
    if let Some(flows) = &flows {
        for priority in flows.priorities().filter(|&priority| priority != 3) {
            notes.push(format!(
                "assumed that priority {priority} has PFC and ECN, as it does in ns-3"
            ));
            scenario["switch"]["queues"][priority.to_string()] =
                json!({ "pfc": { "enabled": true }, "ecn": { "enabled": true } });
            scenario["nic"]["queues"][priority.to_string()] = json!({ "pfc": { "enabled": true } });
        }
        flows.stop.inspect(|stop| scenario["stop"] = json!(stop));
    }
    notes.push("assumed rocelab's default switches and NICs".into());
    Ok(Imported { scenario, notes, files: Vec::from_iter(file.flatten()) })
}
