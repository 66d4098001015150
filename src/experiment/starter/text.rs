//! The commented scenario of a plan, on a rail fabric that has just its servers.

use serde_json::Value;

use super::plan::{Plan, Request};
use crate::units::Bytes;

/// A leaf gives half of its ports to servers, and half to the spines.
const SWITCH_PORTS: u64 = 64;
/// Assumed, for a switch of 400G ports.
const BUFFER_MIB_PER_PORT: u64 = 2;

/// `config` is how the scenario names the model.
pub(super) fn scenario(request: &Request, plan: Plan, microbatches: u64, config: &str) -> String {
    let Request { gpus, gpu, sequence, context, .. } = request;
    let Plan { tensor, pipeline, data, expert, sharding, recompute } = plan;
    let name = request.model.name.replace(char::is_control, "?");
    let fabric = fabric(request);
    let last_server = gpus / request.gpus_per_server - 1;
    let config = Value::from(config);
    let sequence_parallel = tensor > 1;
    let experts = match request.model.experts() {
        0 => String::new(),
        _ => format!(r#", "expert": {expert}"#),
    };
    let memory = memory(request, plan);
    format!(
        r#"// Training {name} on {gpus} GPUs. `rocelab describe` lists its traffic, and `rocelab run` simulates it.
// `rocelab schema` describes every key, and `--set job.microbatches=8` tries a change.
{{
  "version": 1,

{fabric}

  "workloads": [
    {{
      "name": "job", "kind": "model", "config": {config}, "ranks": "host[0-{last_server}]",
      "gpu": "{gpu}",

      // {memory}
      "parallel": {{ "tensor": {tensor}, "context": {context}, "data": {data}, "pipeline": {pipeline}{experts} }},
      "sharding": "{sharding}", // "none" is DDP, "optimizer" is ZeRO-1, and "full" is FSDP
      "sequence_parallel": {sequence_parallel},
      "recompute": {recompute},

      // An iteration takes data × microbatches × microbatch_size sequences.
      "sequence": {sequence}, "microbatch_size": 1, "microbatches": {microbatches},
      "iterations": 1,
    }},
  ],

  // If this fails, the exit status is 1.
  "expect": ["totals.drops == 0"],
}}
"#
    )
}

/// A sentence on whether the plan fits its GPUs.
pub(super) fn memory(request: &Request, plan: Plan) -> String {
    let needed = Bytes::new(request.memory_of(plan) as u64).rounded();
    let memory = Bytes::new(request.memory).rounded();
    match request.fits(plan) {
        true => format!("The plan takes about {needed} of each GPU's {memory}."),
        false => format!(
            "The plan does not fit: it takes about {needed}, and at most 90% of a GPU's {memory} is free."
        ),
    }
}

/// Leaves that are not oversubscribed, under as few spines as have the ports, and at least two.
fn fabric(request: &Request) -> String {
    let rails = request.gpus_per_server;
    let servers = request.gpus / rails;
    let groups = servers.div_ceil(SWITCH_PORTS / 2);
    let hosts_per_leaf = servers.div_ceil(groups);
    let leaves = groups * rails;
    let links_per_spine = 1 << (SWITCH_PORTS / leaves).min(hosts_per_leaf / 2).max(1).ilog2();
    let spines = hosts_per_leaf.div_ceil(links_per_spine);
    let spine_ports = leaves * links_per_spine;
    let buffer = SWITCH_PORTS * BUFFER_MIB_PER_PORT;
    let chassis = match spine_ports * BUFFER_MIB_PER_PORT {
        larger if larger > buffer => format!(
            r#"
  "overrides": [{{ "on": "spine*", "switch": {{ "buffer": {{ "size": "{larger}MiB" }} }} }}],"#
        ),
        _ => String::new(),
    };
    format!(
        r#"  // Servers of {rails} GPUs. Each GPU has a NIC on the leaf of its rail, and a leaf has as many links
  // to the spines as to NICs, or more. Each spine uses {spine_ports} ports.
  "topology": {{
    "rails": {rails}, "leaves": {leaves}, "hosts_per_leaf": {hosts_per_leaf}, "spines": {spines}, "links_per_spine": {links_per_spine},
    "host_link": {{ "rate": "400Gbps", "cable": "10m" }},
    "uplink": {{ "cable": "50m" }},
    "server": {{ "rate": "3600Gbps" }}, // between the GPUs of a server: an H100's NVLink
  }},

  // Kmin is low enough to mark before PFC pauses, even when an all-to-all fills every queue.
  // The other settings are the defaults, which `rocelab init` without --model spells out.
  "switch": {{ "buffer": {{ "size": "{buffer}MiB" }}, "queues": {{ "3": {{ "ecn": {{ "kmin": "80KB" }} }} }} }},{chassis}

  // The NICs recover from loss as a ConnectX does.
  "nic": {{ "adaptive_retransmission": {{ "enabled": true }}, "slow_restart": {{ "enabled": true }}, "cnp_on_gap": true }},"#
    )
}
