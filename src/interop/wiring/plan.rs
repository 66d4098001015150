//! A cabling plan, as each of its file formats gives it.

use std::collections::HashMap;

use crate::interop::rows::at_line;
use crate::scenario::{Error, Source};
use crate::units::{Length, Rate};

/// One end of a cable: a node, and its interface if that is named.
pub(super) type End = (String, Option<String>);

#[derive(Debug)]
pub(super) struct Link<'a> {
    /// The file and line that list the link.
    pub source: &'a Source,
    pub line: usize,
    pub ends: [End; 2],
    pub rate: Option<Rate>,
    pub cable: Option<Length>,
}

impl<'a> Link<'a> {
    pub fn new(source: &'a Source, line: usize, ends: [End; 2]) -> Self {
        Self { source, line, ends, rate: None, cable: None }
    }

    pub fn error(&self, cause: String, remedy: &str) -> Error {
        at_line(self.source, self.line, cause, remedy)
    }

    /// Where `self` is listed, for an error at `other`.
    pub fn place_seen_from(&self, other: &Self) -> String {
        match self.source.name == other.source.name {
            true => format!("line {}", self.line),
            false => format!("line {} of {}", self.line, self.source.name),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum NodeRole {
    Host,
    Switch,
    Management,
}

#[derive(Debug, Default)]
pub(super) struct CablingPlan<'a> {
    pub links: Vec<Link<'a>>,
    /// The roles that the files state, by node in lower case.
    roles: HashMap<String, NodeRole>,
}

impl CablingPlan<'_> {
    pub fn role(&self, node: &str) -> Option<NodeRole> {
        self.roles.get(&node.to_lowercase()).copied()
    }

    pub fn set_role(&mut self, node: &str, role: NodeRole) {
        self.roles.insert(node.to_lowercase(), role);
    }
}
