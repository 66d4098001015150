//! A Graphviz file, as the Prescriptive Topology Manager takes it.

use graphviz_rust::dot_structures::{Attribute, EdgeTy, Graph, Id, NodeId, Stmt, Vertex};

use super::{End, Link, Plan, Role};
use crate::interop::rows::in_file;
use crate::scenario::{Error, Source};

/// The parser backtracks at each level.
const DEEPEST: usize = 8;

fn text(id: &Id) -> String {
    let (Id::Html(text) | Id::Escaped(text) | Id::Plain(text) | Id::Anonymous(text)) = id;
    text.trim_matches('"').into()
}

pub(super) fn read(source: &Source) -> Result<Plan, Error> {
    let mut depths = source.text.chars().scan(0usize, |depth, c| {
        *depth = (*depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        Some(*depth)
    });
    if depths.any(|depth| depth > DEEPEST) {
        return Err(in_file(
            source,
            format!("its subgraphs are over {DEEPEST} deep"),
            "list its edges at the top",
        ));
    }
    let refuse = |fault: String| {
        in_file(
            source,
            format!(
                "not valid DOT, at{}",
                fault
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches([' ', '-', '>'])
                    .split(':')
                    .next()
                    .map_or(String::new(), |line| format!(" line {line}"))
            ),
            "put names and ports in quotes, as in \"leaf1\":\"swp1\" -- \"spine1\":\"swp1\"",
        )
    };
    let (Graph::Graph { stmts, .. } | Graph::DiGraph { stmts, .. }) =
        graphviz_rust::parse(&source.text).map_err(refuse)?;
    // The parser keeps no places, but edges come in the order of the file.
    let mut lines = (1..)
        .zip(source.text.lines())
        .filter(|(_, line)| !line.trim_start().starts_with(['#', '/']))
        .flat_map(|(number, line)| {
            std::iter::repeat_n(number, line.matches("--").count() + line.matches("->").count())
        });
    let mut plan = Plan::default();
    walk(&stmts, &mut plan, &mut lines)
        .map(|()| plan)
        .map_err(|(cause, remedy)| in_file(source, cause, remedy))
}

fn walk(
    statements: &[Stmt],
    plan: &mut Plan,
    lines: &mut dyn Iterator<Item = usize>,
) -> Result<(), (String, &'static str)> {
    let attribute = |all: &[Attribute], names: &[&str]| {
        all.iter().find(|each| names.contains(&text(&each.0).as_str())).map(|each| text(&each.1))
    };
    for statement in statements {
        match statement {
            Stmt::Subgraph(inner) => walk(&inner.stmts, plan, lines)?,
            Stmt::Node(node) => {
                let role =
                    attribute(&node.attributes, &["function", "role"]).map(|role| {
                        match role.as_str() {
                            "host" | "server" => Role::Host,
                            other if other.starts_with("oob") || other == "fake" => {
                                Role::Management
                            }
                            _ => Role::Switch,
                        }
                    });
                plan.roles.extend(role.map(|role| (text(&node.id.0), role)));
            }
            Stmt::Edge(edge) => {
                let vertices = match &edge.ty {
                    EdgeTy::Pair(from, to) => vec![from, to],
                    EdgeTy::Chain(all) => all.iter().collect(),
                };
                let end = |vertex: &Vertex| match vertex {
                    Vertex::N(NodeId(node, port)) => Ok::<End, _>((
                        text(node),
                        port.as_ref().and_then(|port| port.0.as_ref().map(text).or(port.1.clone())),
                    )),
                    Vertex::S(_) => Err((
                        "an edge leads to a subgraph".to_owned(),
                        "give each cable an edge of its own",
                    )),
                };
                let rate = attribute(&edge.attributes, &["speed", "rate"])
                    .map(|rate| super::table::rate(&rate, ""))
                    .transpose()
                    .map_err(|cause| (cause, "write it like 400G"))?;
                for pair in vertices.windows(2) {
                    plan.links.push(Link {
                        line: lines.next().unwrap_or(0),
                        ends: [end(pair[0])?, end(pair[1])?],
                        rate,
                        cable: None,
                    });
                }
            }
            _ => {}
        }
    }
    Ok(())
}
