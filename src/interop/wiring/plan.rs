//! A cabling plan, as each of its file formats gives it.

use std::collections::HashMap;

use crate::units::{Length, Rate};

/// One end of a cable: a node, and its interface if that is named.
pub(super) type End = (String, Option<String>);

#[derive(Debug, Default)]
pub(super) struct Link {
    /// The line of the file that lists the link.
    pub line: usize,
    pub ends: [End; 2],
    pub rate: Option<Rate>,
    pub cable: Option<Length>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum NodeRole {
    Host,
    Switch,
    Management,
}

#[derive(Debug, Default)]
pub(super) struct CablingPlan {
    pub links: Vec<Link>,
    /// The roles that the file states, by node.
    pub roles: HashMap<String, NodeRole>,
}
