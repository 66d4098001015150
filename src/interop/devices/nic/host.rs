//! What a host's files have said so far, and the settings that it comes to.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::interop::devices::common::{ImportAccount, ImportedDevice, priority_map};
use crate::scenario::{Error, Source};

/// A traffic class's scheduling, as far as it is given.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct TrafficClass {
    pub is_strict: Option<bool>,
    pub share: Option<u8>,
}

/// The state of reading one host's files.
#[derive(Debug, Default)]
pub(super) struct Host {
    /// The keys of `nic` that a single line gives.
    pub nic: Value,
    /// The keys for the host's workloads.
    pub traffic: Value,
    /// The priority of each DSCP.
    pub dscp: Option<[usize; 64]>,
    /// Whether each priority has PFC.
    pub lossless: Option<[bool; 8]>,
    /// The receive buffer of each priority.
    pub buffer_of: [usize; 8],
    /// The traffic class of each priority.
    pub class_of: [Option<usize>; 8],
    /// Whether DCQCN is off for each priority.
    pub dcqcn_off: [Option<bool>; 8],
    pub buffer_sizes: Vec<u64>,
    pub classes: [TrafficClass; 8],
    /// The class that `mlnx_qos` is listing.
    pub listed_class: usize,
    pub has_nccl: bool,
    /// The interfaces that `ip link` lists, with their MTUs.
    pub links: Vec<(String, u32)>,
}

impl Host {
    /// Takes the MTU from `ip link`'s list. If the other commands name an interface, that one
    /// counts.
    pub fn choose_mtu(&mut self, sources: &[&Source]) -> Result<(), Error> {
        let text =
            String::from_iter(sources.iter().map(|source| source.text.to_lowercase() + "\n"));
        let words = Vec::from_iter(text.split(|c: char| c.is_whitespace() || c == '/'));
        let named = HashSet::<&str>::from_iter(
            words
                .windows(2)
                .filter(|pair| ["-i", "dev", "net"].contains(&pair[0]))
                .map(|pair| pair[1]),
        );
        if self.links.iter().any(|(name, _)| named.contains(name.as_str())) {
            self.links.retain(|(name, _)| named.contains(name.as_str()));
        }
        let Some((first, mtu)) = self.links.first().filter(|_| self.nic["mtu"].is_null()) else {
            return Ok(());
        };
        if let Some((other, _)) = self.links.iter().find(|(_, other)| other != mtu) {
            return Err(Error::new(
                "",
                format!(
                    "{first} and {other} have different MTUs, and nothing says which is the RoCE interface"
                ),
                "give the output of `ip link show dev IF`",
            ));
        }
        self.nic["mtu"] = (*mtu).into();
        Ok(())
    }

    pub fn into_device(mut self, account: &mut ImportAccount) -> ImportedDevice {
        if self.has_nccl && self.traffic["dscp"].is_null() {
            account.assume("DSCP 0, which is NCCL's own when NCCL_IB_TC is not set");
            self.traffic["dscp"] = 0.into();
        }
        if let Some(dscp) = self.traffic["dscp"].as_u64().filter(|&dscp| dscp > 0) {
            let caveat = if dscp < 16 {
                "; if that number was meant as the DSCP, the ToS byte must be 4 times it, plus 2"
            } else {
                ""
            };
            account.assume(format!("that every workload without its own has DSCP {dscp}, which is the ToS byte over 4{caveat}"));
        }
        if let Some(map) = self.dscp {
            self.nic["dscp_map"] = priority_map(&map);
        }
        for priority in 0..8 {
            let mut queue = json!({});
            let class =
                self.class_of[priority].map(|class| self.classes[class]).unwrap_or_default();
            if let Some(lossless) = self.lossless {
                queue["pfc"]["enabled"] = lossless[priority].into();
            }
            if let Some(is_strict) = class.is_strict {
                queue["strict"] = is_strict.into();
            }
            if class.is_strict == Some(false)
                && let Some(share) = class.share
            {
                queue["weight"] = share.max(1).into();
            }
            if queue != json!({}) {
                self.nic["queues"][priority.to_string()] = queue;
            }
        }
        let lossless = (0..8).find(|&priority| self.lossless.is_some_and(|all| all[priority]));
        if let Some(&bytes) = lossless
            .and_then(|priority| self.buffer_sizes.get(self.buffer_of[priority]))
            .filter(|&&bytes| bytes > 0)
        {
            self.nic["receive"]["buffer"] = bytes.into();
        }
        if let Some(is_off) = self.dcqcn_off[lossless.unwrap_or(3)] {
            self.nic["dcqcn"]["enabled"] = (!is_off).into();
        }
        let defaults = [
            ("mtu", "an MTU of 4200"),
            ("trust", "trust in DSCP"),
            ("queues", "PFC on priority 3"),
            ("dcqcn", "NVIDIA's default DCQCN"),
        ];
        let unknown = Vec::from_iter(
            defaults.iter().filter(|(key, _)| self.nic[key].is_null()).map(|(_, what)| *what),
        );
        if !unknown.is_empty() {
            account.assume(format!(
                "the scenario's own settings for what is not given, which by default are {}",
                unknown.join(", ")
            ));
        }
        ImportedDevice {
            global: if self.nic.is_null() { json!({}) } else { self.nic },
            traffic: self.traffic,
            ..ImportedDevice::default()
        }
    }
}
