//! What a writer is asked to do for ports that are alike.

use indexmap::IndexMap;
use serde_json::Value;

use crate::interop::devices::Device;
use crate::interop::devices::settings::resolved;
use crate::scenario::qos::{ROCE_PRIORITY, Trust};
use crate::scenario::switch::{Queue, Switch};
use crate::scenario::values::Space;
use crate::scenario::{Error, decode};

#[derive(Debug)]
pub(in crate::interop::devices) struct Change {
    pub ports: Vec<String>,
    pub old: Switch,
    pub new: Switch,
    /// By priority: the device's number for its queue, and what automatic headroom comes to in the scenario.
    pub queue_of: [u8; 8],
    automatic: [u64; 8],
}

impl Change {
    /// The one for most ports is last, so that it has the last word on what they share.
    pub(super) fn all(
        device: &Device,
        targets: &IndexMap<String, Value>,
        automatic: [u64; 8],
    ) -> Result<Vec<Self>, Error> {
        let mut changes = Vec::new();
        for (own, ports) in device.groups() {
            let (now, mut alike) = (
                resolved("switch", &[&device.whole, &own.patch])?,
                IndexMap::<&Value, Vec<String>>::new(),
            );
            ports
                .iter()
                .filter_map(|(_, name)| targets.get_key_value(*name))
                .for_each(|(name, wanted)| alike.entry(wanted).or_default().push(name.clone()));
            for (wanted, ports) in alike {
                let new = super::difference::carry(&now, wanted, &now).0;
                if new != now {
                    changes.push(Self {
                        ports,
                        old: decode(&now)?,
                        new: decode(&new)?,
                        queue_of: own.queue_of,
                        automatic,
                    });
                }
            }
        }
        changes.sort_by_key(|change| change.ports.len());
        Ok(changes)
    }

    /// Each priority with its queue's number, and its settings before and after.
    pub fn queues(&self) -> impl Iterator<Item = (usize, u8, &Queue, &Queue)> {
        (0..8).map(|priority| {
            (
                priority,
                self.queue_of[priority],
                &self.old.queues[priority],
                &self.new.queues[priority],
            )
        })
    }

    /// Whether this priority's pause threshold is the one for a device that has one for all.
    pub fn leads(&self, priority: usize) -> bool {
        [ROCE_PRIORITY].into_iter().chain(0..8).find(|&each| self.new.queues[each].pfc.enabled.0)
            == Some(priority)
    }

    pub fn bytes(&self, space: Space) -> u64 {
        space.in_bytes(self.new.buffer.cell.0)
    }

    /// As EOS and NX-OS write a ramp's ends. They differ in the size of a `kbyte`.
    pub fn thresholds(&self, ends: [Space; 2], kbyte: u64) -> String {
        let ([low, high], unit) = match ends.map(|end| self.bytes(end).max(1)) {
            bytes if bytes.iter().all(|each| each % kbyte == 0) => {
                (bytes.map(|each| each / kbyte), "kbytes")
            }
            bytes => (bytes, "bytes"),
        };
        format!("minimum-threshold {low} {unit} maximum-threshold {high} {unit}")
    }

    pub fn headroom(&self, priority: usize) -> u64 {
        self.new.queues[priority]
            .pfc
            .headroom
            .0
            .map_or(self.automatic[priority], |space| self.bytes(space))
    }

    /// The weights, scaled down if they add up to over 100.
    pub fn percentages(&self) -> [u64; 8] {
        let all = self
            .queues()
            .filter(|(.., new)| !new.strict.0)
            .map(|(.., new)| new.weight.0)
            .sum::<u64>()
            .max(100);
        std::array::from_fn(|priority| {
            (100 * self.new.queues[priority].weight.0 / all).clamp(1, 100)
        })
    }

    /// The priority that each is to have.
    pub fn dscps(&self) -> Vec<usize> {
        dscps(&self.new)
    }

    pub fn pcps(&self) -> Vec<usize> {
        pcps(&self.new)
    }

    /// By priority, the trusted markings that move to it.
    pub fn dscp_moves(&self) -> IndexMap<usize, Vec<usize>> {
        self.moves(Trust::Dscp, dscps)
    }

    pub fn pcp_moves(&self) -> IndexMap<usize, Vec<usize>> {
        self.moves(Trust::Pcp, pcps)
    }

    fn moves(&self, trust: Trust, of: fn(&Switch) -> Vec<usize>) -> IndexMap<usize, Vec<usize>> {
        let mut moves = IndexMap::<_, Vec<_>>::new();
        let pairs = of(&self.old)
            .into_iter()
            .zip(of(&self.new))
            .enumerate()
            .filter(|(_, (old, new))| old != new && self.new.trust == trust);
        pairs.for_each(|(marking, (_, new))| moves.entry(new).or_default().push(marking));
        moves
    }
}

fn dscps(switch: &Switch) -> Vec<usize> {
    (0..64).map(|dscp| switch.dscp_map.get(dscp).map_or(dscp as usize / 8, usize::from)).collect()
}

fn pcps(switch: &Switch) -> Vec<usize> {
    (0..8).map(|pcp| switch.pcp_map.get(pcp).map_or(pcp as usize, usize::from)).collect()
}
