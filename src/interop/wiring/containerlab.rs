//! A containerlab topology.

use saphyr::MarkedYaml;

use super::plan::{CablingPlan, End, Link, NodeRole};
use crate::interop::rows::at_line;
use crate::interop::yaml::{self, text};
use crate::scenario::{Error, Source};

fn get<'a, 'b>(node: &'a MarkedYaml<'b>, key: &str) -> Option<&'a MarkedYaml<'b>> {
    node.data.as_mapping_get(key)
}

pub(super) fn read(source: &Source) -> Result<CablingPlan, Error> {
    let document = yaml::load(source, &source.text)?;
    let mut plan = CablingPlan::default();
    let Some(topology) = get(&document, "topology") else { return Ok(plan) };
    for (name, node) in
        get(topology, "nodes").and_then(|nodes| nodes.data.as_mapping()).into_iter().flatten()
    {
        let kind =
            get(node, "kind").or_else(|| get(get(topology, "defaults")?, "kind")).and_then(text);
        // FRR and its like run as plain Linux too, under the names of switches.
        let is_switch = |name: &str| {
            kind.as_deref() != Some("linux")
                || ["leaf", "spine", "tor", "switch", "router"]
                    .iter()
                    .any(|word| name.to_lowercase().contains(word))
        };
        plan.roles.extend(text(name).filter(|_| kind.is_some()).map(|name| {
            (name.clone(), if is_switch(&name) { NodeRole::Switch } else { NodeRole::Host })
        }));
    }
    let end = |end: &MarkedYaml| -> Option<End> {
        match text(end) {
            Some(both) => both.split_once(':').map(|(node, port)| (node.into(), Some(port.into()))),
            None => Some((text(get(end, "node")?)?, get(end, "interface").and_then(text))),
        }
    };
    for link in
        get(topology, "links").and_then(|links| links.data.as_sequence()).into_iter().flatten()
    {
        let Some(ends) = get(link, "endpoints") else { continue };
        let line = link.span.start.line();
        let ends = ends.data.as_sequence().and_then(|ends| {
            <[End; 2]>::try_from(ends.iter().map(end).collect::<Option<Vec<_>>>()?).ok()
        });
        let ends = ends.ok_or_else(|| {
            at_line(
                source,
                line,
                "a link needs two endpoints",
                "write them like [\"leaf1:e1-1\", \"spine1:e1-1\"]",
            )
        })?;
        // Containerlab's special endpoints lead out of the lab.
        plan.roles.extend(
            ends.iter()
                .filter(|(node, _)| ["host", "mgmt-net", "macvlan"].contains(&node.as_str()))
                .map(|(node, _)| (node.clone(), NodeRole::Management)),
        );
        plan.links.push(Link { line, ends, ..Link::default() });
    }
    Ok(plan)
}
