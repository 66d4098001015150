//! The names that devices give their ports.

use std::collections::HashSet;

use super::{NodeId, PortId, Topology};
use crate::scenario::{Error, check_name};

/// One spelling for an interface, since `Ethernet1/1`, `Eth1/1` and `et1/1` are one port.
pub(crate) fn canonical_interface(name: &str) -> String {
    let name = name.trim().to_lowercase();
    let rest = ["ethernet", "eth", "et"]
        .iter()
        .find_map(|start| name.strip_prefix(start))
        .map(str::trim_start);
    rest.filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        .map_or(name.clone(), |rest| format!("et{rest}"))
}

pub(crate) fn is_same_interface(a: &str, b: &str) -> bool {
    canonical_interface(a) == canonical_interface(b)
}

impl Topology {
    pub fn interface(&self, node: NodeId, port: PortId) -> Option<&str> {
        self.interfaces.get(&(node, port)).map(String::as_str)
    }

    pub fn names_ports(&self, node: NodeId) -> bool {
        self.interfaces.range((node, 0)..=(node, PortId::MAX)).next().is_some()
    }

    pub fn port_named(&self, node: NodeId, name: &str) -> Option<PortId> {
        let mut own = self.interfaces.range((node, 0)..=(node, PortId::MAX));
        own.find(|(_, own)| is_same_interface(own, name)).map(|((_, port), _)| *port)
    }

    /// Names the port that `node` got last. `taken` has the names given so far.
    pub(super) fn name_last_port(
        &mut self,
        node: NodeId,
        name: &str,
        taken: &mut HashSet<(NodeId, String)>,
    ) -> Result<(), Error> {
        check_name(name).map_err(|_| {
            Error::new("", "is not a usable name", "shorten it, and use printable characters")
        })?;
        if !taken.insert((node, canonical_interface(name))) {
            return Err(Error::new(
                "",
                format!("{} has two links on `{name}`", self.name(node)),
                "keep the right one",
            ));
        }
        self.interfaces.insert((node, self.ports(node).len() as PortId - 1), name.into());
        Ok(())
    }
}
