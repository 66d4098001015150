//! A Graphviz file, as the Prescriptive Topology Manager takes it: its edges, and its nodes' roles.

use std::iter::Peekable;
use std::vec;

use super::dot_tokens::{Token, tokens};
use super::plan::{CablingPlan, End, Link, NodeRole};
use super::table;
use crate::interop::rows::in_file;
use crate::scenario::{Error, Source};

/// Subgraphs are read by recursion, which this bounds.
const MAX_DEPTH: usize = 8;

pub(super) fn read(source: &Source) -> Result<CablingPlan, Error> {
    let tokens = tokens(&source.text).into_iter().peekable();
    let mut parser = Parser { source, tokens, line: 1, plan: CablingPlan::default() };
    parser.graph()?;
    Ok(parser.plan)
}

struct Parser<'a> {
    source: &'a Source,
    tokens: Peekable<vec::IntoIter<(usize, Token<'a>)>>,
    /// The line of the token that was looked at last.
    line: usize,
    plan: CablingPlan,
}

type Attributes<'a> = Vec<(&'a str, &'a str)>;

impl<'a> Parser<'a> {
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
        while !self.take(Token::Symbol('}')) {
            self.statement(depth)?;
            self.take(Token::Symbol(';'));
        }
        Ok(())
    }

    fn statement(&mut self, depth: usize) -> Result<(), Error> {
        if ["graph", "node", "edge"].iter().any(|word| self.take(Token::Keyword(word))) {
            return self.attributes().map(drop);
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
            links.push(Link { line, ends: [from, to.clone()], ..Link::default() });
            from = to;
        }
        let attributes = self.attributes()?;
        let attribute = |names: [&str; 2]| {
            attributes.iter().find(|(name, _)| names.contains(name)).map(|(_, value)| *value)
        };
        if links.is_empty() {
            self.plan
                .roles
                .extend(attribute(["function", "role"]).map(|word| (first.0, role(word))));
            return Ok(());
        }
        let rate = attribute(["speed", "rate"]).map(|rate| table::rate(rate, "")).transpose();
        let rate = rate.map_err(|cause| in_file(self.source, cause, "write it like 400G"))?;
        self.plan.links.extend(links.into_iter().map(|link| Link { rate, ..link }));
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

    fn attributes(&mut self) -> Result<Attributes<'a>, Error> {
        let mut attributes = Vec::new();
        while self.take(Token::Symbol('[')) {
            while !self.take(Token::Symbol(']')) {
                let name = self.id()?;
                self.expect(Token::Symbol('='))?;
                attributes.push((name, self.id()?));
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

    fn read_text(text: &str) -> Result<CablingPlan, String> {
        read(&Source::new("plan.dot", text).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn edges_keep_their_lines_among_comments_labels_and_subgraphs() {
        let plan = read_text(
            r#"strict digraph "a plan" { # gpu9 -- leaf9
              rankdir = LR; node [shape=box, label=<<b>a -- b</b>>]
              /* gpu8 --
                 leaf8 */ "gpu1" [label="say \"--\"" function=server]
              subgraph rack { { gpu1:ens1:n -> "leaf-1":"Ethernet1/1" [speed=400000] } }
              a -- b -- // c
                1.5; }"#,
        )
        .unwrap();
        let name = |(node, port): &End| format!("{node}:{}", port.as_deref().unwrap_or(""));
        let links =
            plan.links.iter().map(|link| (link.line, link.ends.each_ref().map(name).join(" ")));
        let expected = [(5, "gpu1:ens1 leaf-1:Ethernet1/1"), (6, "a: b:"), (6, "b: 1.5:")];
        assert_eq!(Vec::from_iter(links), expected.map(|(line, ends)| (line, ends.to_owned())));
        assert_eq!(plan.links[0].rate, "400G".parse().ok());
        assert_eq!((plan.links[1].rate, plan.roles["gpu1"]), (None, NodeRole::Host));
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
            let error = read_text(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
