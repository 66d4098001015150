//! The least time that a call could take, from the load on its busiest links.

use foldhash::HashMap;

use crate::topology::NodeId;
use crate::units::Time;

/// How long one call keeps each NIC and each GPU's link busy, in each direction. A key is a host,
/// the index of a NIC or GPU, and a kind: 0 and 1 for a NIC's sending and receiving, 2 and 3 for a
/// GPU's.
#[derive(Debug, Default)]
pub(crate) struct Roofline(HashMap<(NodeId, u16, u8), Time>);

impl Roofline {
    pub(super) fn add(&mut self, link: (NodeId, u16, u8), time: Time) {
        let busy = self.0.entry(link).or_default();
        *busy = busy.saturating_add(time);
    }

    /// The time of the busiest NIC, and of the busiest link inside a server.
    pub fn times(&self) -> [Time; 2] {
        [0, 1].map(|inside| {
            self.0
                .iter()
                .filter(|(link, _)| link.2 / 2 == inside)
                .map(|(_, time)| *time)
                .max()
                .unwrap_or_default()
        })
    }
}
