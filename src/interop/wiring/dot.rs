//! A Graphviz file, as the Prescriptive Topology Manager takes it: its edges, and its nodes' roles.

use std::collections::HashMap;
use std::iter::Peekable;
use std::vec;

use super::dot_tokens::{Token, tokens};
use super::plan::{CablingPlan, End, Link, NodeRole};
use super::table;
use crate::interop::rows::{at_line, in_file};
use crate::scenario::{Error, Source};

/// Subgraphs are read by recursion, which this bounds.
const MAX_DEPTH: usize = 8;

pub(super) fn read<'a>(source: &'a Source, plan: &mut CablingPlan<'a>) -> Result<(), Error> {
    let tokens = tokens(&source.text).into_iter().peekable();
    Parser { source, tokens, line: 1, plan, defaults: Defaults::default() }.graph()
}

struct Parser<'a, 'p> {
    source: &'a Source,
    tokens: Peekable<vec::IntoIter<(usize, Token<'a>)>>,
    /// The line of the token that was looked at last.
    line: usize,
    plan: &'p mut CablingPlan<'a>,
    defaults: Defaults<'a>,
}

/// What `node [...]` and `edge [...]` have set so far. A subgraph's own end with it.
#[derive(Clone, Default)]
struct Defaults<'a> {
    node: Attributes<'a>,
    edge: Attributes<'a>,
}

/// The attributes that bear on the cabling, by their first name in `ATTRIBUTES`.
type Attributes<'a> = HashMap<&'static str, &'a str>;

const ATTRIBUTES: [&[&str]; 3] =
    [&["function", "role"], &["speed", "rate", "bandwidth"], &["length", "cable"]];

impl<'a> Parser<'a, '_> {
    fn graph(&mut self) -> Result<(), Error> {
        self.take(Token::Keyword("strict"));
        if !self.take(Token::Keyword("graph")) {
            self.expect(Token::Keyword("digraph"))?;
        }
        self.body(1)?;
        self.peek().map_or(Ok(()), |_| Err(self.invalid()))
    }

    /// An optional name, and statements in braces.
    fn body(&mut self, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            let cause = format!("its subgraphs are over {MAX_DEPTH} deep");
            return Err(in_file(self.source, cause, "list its edges at the top"));
        }
        if !self.take(Token::Symbol('{')) {
            self.id()?;
            self.expect(Token::Symbol('{'))?;
        }
        let outer = self.defaults.clone();
        while !self.take(Token::Symbol('}')) {
            self.statement(depth)?;
            self.take(Token::Symbol(';'));
        }
        self.defaults = outer;
        Ok(())
    }

    fn statement(&mut self, depth: usize) -> Result<(), Error> {
        if self.take(Token::Keyword("graph")) {
            return self.attributes(Attributes::new()).map(drop);
        }
        if self.take(Token::Keyword("node")) {
            return self.attributes(self.defaults.node.clone()).map(|all| self.defaults.node = all);
        }
        if self.take(Token::Keyword("edge")) {
            return self.attributes(self.defaults.edge.clone()).map(|all| self.defaults.edge = all);
        }
        if self.take(Token::Keyword("subgraph")) || self.peek() == Some(Token::Symbol('{')) {
            self.body(depth + 1)?;
            return if self.take(Token::Edge) { Err(self.edge_to_subgraph()) } else { Ok(()) };
        }
        let first = self.end()?;
        if self.take(Token::Symbol('=')) {
            return self.id().map(drop);
        }
        let mut links = Vec::new();
        let mut from = first.clone();
        while self.take(Token::Edge) {
            let line = self.line;
            if let Some(Token::Keyword("subgraph") | Token::Symbol('{')) = self.peek() {
                return Err(self.edge_to_subgraph());
            }
            let to = self.end()?;
            links.push(Link::new(self.source, line, [from, to.clone()]));
            from = to;
        }
        let Some(line) = links.first().map(|link| link.line) else {
            if let Some(function) = self.attributes(self.defaults.node.clone())?.get("function") {
                self.plan.set_role(&first.0, role(&function.to_lowercase()));
            }
            return Ok(());
        };
        let attributes = self.attributes(self.defaults.edge.clone())?;
        let refuse =
            |cause| at_line(self.source, line, cause, "write rates like 400G, and lengths like 3m");
        let rate = attributes.get("speed").map(|rate| table::rate(rate, ""));
        let rate = rate.transpose().map_err(refuse)?;
        let cable = attributes.get("length").map(|cable| table::length(cable, ""));
        let cable = cable.transpose().map_err(refuse)?;
        self.plan.links.extend(links.into_iter().map(|link| Link { rate, cable, ..link }));
        Ok(())
    }

    /// `node`, `node:port` or `node:port:compass`.
    fn end(&mut self) -> Result<End, Error> {
        let node = self.id()?;
        let port = self.take(Token::Symbol(':')).then(|| self.id()).transpose()?;
        if self.take(Token::Symbol(':')) {
            let compass = self.id()?;
            if !["n", "ne", "e", "se", "s", "sw", "w", "nw", "c", "_"].contains(&compass) {
                return Err(self.invalid());
            }
        }
        Ok((node.into(), port.map(String::from)))
    }

    /// Reads any lists of attributes over `attributes`.
    fn attributes(&mut self, mut attributes: Attributes<'a>) -> Result<Attributes<'a>, Error> {
        while self.take(Token::Symbol('[')) {
            while !self.take(Token::Symbol(']')) {
                let name = self.id()?.to_lowercase();
                self.expect(Token::Symbol('='))?;
                let value = self.id()?;
                let known = ATTRIBUTES.iter().find(|names| names.contains(&name.as_str()));
                attributes.extend(known.map(|names| (names[0], value)));
                _ = self.take(Token::Symbol(',')) || self.take(Token::Symbol(';'));
            }
        }
        Ok(attributes)
    }

    fn id(&mut self) -> Result<&'a str, Error> {
        let Some(Token::Id(text) | Token::Keyword(text)) = self.peek() else {
            return Err(self.invalid());
        };
        self.tokens.next();
        Ok(text)
    }

    fn peek(&mut self) -> Option<Token<'a>> {
        let (line, token) = *self.tokens.peek()?;
        self.line = line;
        Some(token)
    }

    /// Takes the next token if it is `wanted`.
    fn take(&mut self, wanted: Token) -> bool {
        self.peek() == Some(wanted) && self.tokens.next().is_some()
    }

    fn expect(&mut self, wanted: Token) -> Result<(), Error> {
        if self.take(wanted) { Ok(()) } else { Err(self.invalid()) }
    }

    fn invalid(&self) -> Error {
        in_file(
            self.source,
            format!("not valid DOT, at line {}", self.line),
            "put names and ports in quotes, as in \"leaf1\":\"swp1\" -- \"spine1\":\"swp1\"",
        )
    }

    fn edge_to_subgraph(&self) -> Error {
        in_file(self.source, "an edge leads to a subgraph", "give each cable an edge of its own")
    }
}

fn role(function: &str) -> NodeRole {
    match function {
        "host" | "server" => NodeRole::Host,
        _ if function.starts_with("oob") || function == "fake" => NodeRole::Management,
        _ => NodeRole::Switch,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_source(source: &Source) -> Result<CablingPlan<'_>, String> {
        let mut plan = CablingPlan::default();
        read(source, &mut plan).map(|()| plan).map_err(|error| error.to_string())
    }

    #[test]
    fn edges_keep_their_lines_among_comments_labels_and_subgraphs() {
        let source = Source::new(
            "plan.dot",
            r#"strict digraph "a plan" { # gpu9 -- leaf9
              rankdir = LR; node [shape=box, label=<<b>a -- b</b>>]
              /* gpu8 --
                 leaf8 */ "gpu1" [label="say \"--\"" function=server]
              subgraph rack { { gpu1:ens1:n -> "leaf-1":"Ethernet1/1" [speed=400000] } }
              a -- b -- // c
                1.5; }"#,
        )
        .unwrap();
        let plan = read_source(&source).unwrap();
        let name = |(node, port): &End| format!("{node}:{}", port.as_deref().unwrap_or(""));
        let links =
            plan.links.iter().map(|link| (link.line, link.ends.each_ref().map(name).join(" ")));
        let expected = [(5, "gpu1:ens1 leaf-1:Ethernet1/1"), (6, "a: b:"), (6, "b: 1.5:")];
        assert_eq!(Vec::from_iter(links), expected.map(|(line, ends)| (line, ends.to_owned())));
        assert_eq!(plan.links[0].rate, "400G".parse().ok());
        assert_eq!((plan.links[1].rate, plan.role("gpu1")), (None, Some(NodeRole::Host)));
    }

    #[test]
    fn what_is_not_a_list_of_cables_is_refused() {
        let deep = format!("graph {}", "{".repeat(100_000));
        for (text, cause) in [
            ("graph {\n a -- b\n leaf-1 -- b }", "line 3"),
            ("graph {\n a:Ethernet1/1 -- b }", "line 2"),
            ("graph {\n a:swp1.100 -- b }", "line 2"),
            ("graph {\n a:swp1:2 -- b }", "line 2"),
            ("graph {\n a -- 1b }", "line 2"),
            ("graph { a -- \"b }", "line 1"),
            ("graph { a -- b", "line 1"),
            ("graph { a -- b }\ngraph { c -- d }", "line 2"),
            ("graph { a -- { b c } }", "subgraph"),
            ("graph { { b c } -- a }", "subgraph"),
            (&deep, "over 8 deep"),
        ] {
            let error = read_source(&Source::new("plan.dot", text).unwrap()).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
