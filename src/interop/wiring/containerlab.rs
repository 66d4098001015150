//! A containerlab topology.

use saphyr::MarkedYaml;

use super::plan::{CablingPlan, End, Link, NodeRole};
use super::roles::is_switch_name;
use crate::interop::devices::ImportAccount;
use crate::interop::rows::at_line;
use crate::interop::yaml::{self, text};
use crate::scenario::{Error, Source};

fn get<'a, 'b>(node: &'a MarkedYaml<'b>, key: &str) -> Option<&'a MarkedYaml<'b>> {
    let mut entries = node.data.as_mapping()?.iter();
    let is_key = |name| text(name).is_some_and(|name| name.eq_ignore_ascii_case(key));
    entries.find(|(name, _)| is_key(name)).map(|(_, value)| value)
}

/// A node's kind is its own, or its group's, or the default.
fn kind(topology: &MarkedYaml, node: &MarkedYaml) -> Option<String> {
    let group = || get(get(topology, "groups")?, &text(get(node, "group")?)?);
    let levels = [Some(node), group(), get(topology, "defaults")];
    levels.into_iter().flatten().find_map(|level| text(get(level, "kind")?))
}

fn end(end: &MarkedYaml) -> Option<End> {
    let (node, port) = match text(end) {
        Some(both) => both.split_once(':').map(|(node, port)| (node.into(), Some(port.into())))?,
        None => (text(get(end, "node")?)?, get(end, "interface").and_then(text)),
    };
    Some((node.trim().into(), port.map(|port: String| port.trim().into())))
}

pub(super) fn read<'a>(
    source: &'a Source,
    plan: &mut CablingPlan<'a>,
    account: &mut ImportAccount,
) -> Result<(), Error> {
    let document = yaml::load(source, &source.text)?;
    let Some(topology) = get(&document, "topology") else { return Ok(()) };
    let nodes = get(topology, "nodes").and_then(|nodes| nodes.data.as_mapping());
    for (name, node) in nodes.into_iter().flatten() {
        let (Some(name), Some(kind)) = (text(name), kind(topology, node)) else { continue };
        // FRR and its like run as plain Linux too, under the names of switches.
        let is_host = ["linux", "ext-container", "generic_vm", "k8s-kind"]
            .contains(&kind.to_lowercase().as_str())
            && !is_switch_name(&name);
        plan.set_role(&name, if is_host { NodeRole::Host } else { NodeRole::Switch });
    }
    let links = get(topology, "links").and_then(|links| links.data.as_sequence());
    for link in links.into_iter().flatten() {
        let line = link.span.start.line();
        if get(link, "endpoint").is_some() {
            account.record(false, &source.name, line, "a link that leads out of the lab");
            continue;
        }
        let ends =
            get(link, "endpoints").and_then(|ends| ends.data.as_sequence()).and_then(|ends| {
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
        for (node, _) in &ends {
            if ["host", "mgmt-net", "macvlan"].contains(&node.as_str()) {
                plan.set_role(node, NodeRole::Management);
            }
        }
        plan.links.push(Link::new(source, line, ends));
    }
    Ok(())
}
