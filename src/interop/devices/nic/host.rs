//! What a host's files have said so far, and the settings that it comes to.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::nccl::NcclEnvironment;
use super::tos::tos_warning;
use crate::interop::devices::common::{ImportAccount, ImportedDevice, priority_map};
use crate::scenario::{Error, Source};

/// The traffic class of each priority when mlx5's driver starts.
const DEFAULT_CLASSES: [usize; 8] = [1, 0, 2, 3, 4, 5, 6, 7];

/// A transmission selection algorithm.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Tsa {
    Strict,
    Ets,
    /// The NIC's own, which is the model's default.
    Vendor,
}

/// A traffic class's scheduling, as far as it is given.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct TrafficClass {
    pub tsa: Option<Tsa>,
    pub share: Option<u8>,
}

/// What `mlxconfig` shows. The running values in sysfs override it.
#[derive(Debug, Default)]
pub(super) struct Firmware {
    /// The keys of `dcqcn`.
    pub dcqcn: Value,
    /// A bit for each priority that has congestion control.
    pub priority_mask: Option<u8>,
    pub is_legacy_dcqcn: Option<bool>,
    pub is_programmable: Option<bool>,
}

/// The state of reading one host's files.
#[derive(Debug, Default)]
pub(super) struct Host {
    /// The keys of `nic` that a single line gives.
    pub nic: Value,
    pub nccl: NcclEnvironment,
    pub firmware: Firmware,
    /// The ToS byte that the device gives every queue pair, whatever its application asks for.
    pub device_tos: Option<u8>,
    /// The ToS byte of the connections that rdma_cm makes.
    pub cm_tos: Option<u8>,
    /// The priority of each DSCP.
    pub dscp: Option<[usize; 64]>,
    /// Whether each priority has PFC.
    pub lossless: Option<[bool; 8]>,
    /// The receive buffer of each priority.
    pub buffer_of: [usize; 8],
    /// The traffic class of each priority.
    pub class_of: [Option<usize>; 8],
    /// Whether each priority has DCQCN's reaction point, and its notification point.
    pub dcqcn_on: [[Option<bool>; 2]; 8],
    pub buffer_sizes: [u64; 8],
    pub classes: [TrafficClass; 8],
    /// The class that `mlnx_qos` is listing.
    pub listed_class: usize,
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

    /// A warning if the firmware may run another algorithm than DCQCN.
    pub fn congestion_control_warning(&self) -> Option<String> {
        let cause = match (self.firmware.is_legacy_dcqcn, self.firmware.is_programmable) {
            (Some(true), _) | (None, None | Some(false)) => return None,
            (Some(false), Some(true)) => {
                "ROCE_CC_LEGACY_DCQCN is False and USER_PROGRAMMABLE_CC is True, which permits other algorithms and a user's own"
            }
            (Some(false), _) => "ROCE_CC_LEGACY_DCQCN is False, which permits other algorithms",
            (None, _) => {
                "USER_PROGRAMMABLE_CC is True, which permits a user's own algorithm unless ROCE_CC_LEGACY_DCQCN is True"
            }
        };
        Some(format!(
            "the NIC may not run DCQCN, and then DCQCN's parameters may have no effect: {cause}"
        ))
    }

    pub fn into_device(mut self, account: &mut ImportAccount) -> ImportedDevice {
        let traffic = self.traffic(account);
        let mut nic = self.nccl.nic_keys();
        if let Some(map) = self.dscp {
            nic["dscp_map"] = priority_map(&map);
        }
        for (priority, mut queue) in self.scheduling(account).into_iter().enumerate() {
            if let Some(lossless) = self.lossless {
                queue["pfc"]["enabled"] = lossless[priority].into();
            }
            if !queue.is_null() {
                nic["queues"][priority.to_string()] = queue;
            }
        }
        // Of several lossless priorities, the one that the traffic is on counts.
        let of_traffic = traffic["dscp"].as_u64().map(|dscp| dscp as usize);
        let of_traffic = of_traffic.map(|dscp| self.dscp.map_or(dscp / 8, |map| map[dscp]));
        let mut priorities = of_traffic.into_iter().chain(0..8);
        let lossless = priorities.find(|&priority| self.lossless.is_some_and(|all| all[priority]));
        if let Some(bytes @ 1..) = lossless.map(|each| self.buffer_sizes[self.buffer_of[each]]) {
            nic["receive"]["buffer"] = bytes.into();
        }
        if !self.firmware.dcqcn.is_null() {
            nic["dcqcn"] = self.firmware.dcqcn.take();
        }
        let priority = lossless.unwrap_or(3);
        let in_sysfs = self.dcqcn_on[priority].into_iter().flatten().reduce(|a, b| a && b);
        let in_firmware = self.firmware.priority_mask.map(|mask| mask >> priority & 1 == 1);
        if let Some(is_on) = in_sysfs.or(in_firmware) {
            nic["dcqcn"]["enabled"] = is_on.into();
        }
        if !self.nic.is_null() {
            json_patch::merge(&mut nic, &self.nic);
        }
        self.congestion_control_warning().into_iter().for_each(|warning| warn(account, warning));
        assume_defaults(&nic, account);
        ImportedDevice { global: nic, traffic, ..ImportedDevice::default() }
    }

    /// The keys for the host's workloads, or null if there are none.
    fn traffic(&self, account: &mut ImportAccount) -> Value {
        let mut traffic = self.nccl.workload_keys();
        self.nccl.warnings().into_iter().for_each(|warning| warn(account, warning));
        let of_nccl = self.nccl.tos().or(self.nccl.leaves_tos_unset().then_some(0));
        let bytes = [
            ("the device's traffic class", self.device_tos),
            ("NCCL_IB_TC", of_nccl),
            ("rdma_cm's ToS", self.cm_tos),
        ];
        let mut bytes = bytes.into_iter().filter_map(|(name, byte)| Some((name, byte?)));
        if let Some((name, byte)) = bytes.next() {
            let dscp = byte / 4;
            traffic["dscp"] = dscp.into();
            tos_warning(name, byte).into_iter().for_each(|warning| warn(account, warning));
            account.assume(match self.device_tos.is_none() && self.nccl.leaves_tos_unset() {
                true => "DSCP 0, which is NCCL's own when NCCL_IB_TC is not set".into(),
                false => format!("that every workload without its own has DSCP {dscp}, which is the ToS byte over 4"),
            });
            let reason = match self.device_tos {
                Some(_) => "the device's class overrides an application's",
                None => "NCCL does not connect by rdma_cm",
            };
            let is_unset = |other| other == "NCCL_IB_TC" && self.nccl.tos().is_none();
            for (other, its) in bytes.filter(|&(other, its)| its / 4 != dscp && !is_unset(other)) {
                warn(
                    account,
                    format!(
                        "{name} ({byte}, DSCP {dscp}) and {other} ({its}, DSCP {}) differ. DSCP {dscp} is taken, since {reason}",
                        its / 4
                    ),
                );
            }
        }
        let Value::Object(mut keys) = traffic else { return Value::Null };
        if self.device_tos.is_some() && keys.shift_remove("clear_to_send_dscp").is_some() {
            warn(
                account,
                "NCCL_IB_FIFO_TC has no effect, since the device's class overrides an application's",
            );
        }
        if keys.contains_key("channels") {
            account.assume("that NCCL uses no more channels than NCCL_MIN_NCHANNELS");
        }
        if keys.is_empty() { Value::Null } else { keys.into() }
    }

    /// Each priority's `strict` and `weight`, or null where its class does not give them.
    fn scheduling(&self, account: &mut ImportAccount) -> [Value; 8] {
        let is_mapped = self.class_of.iter().any(Option::is_some);
        let class_of = if is_mapped { self.class_of } else { DEFAULT_CLASSES.map(Some) };
        std::array::from_fn(|priority| {
            let class = class_of[priority].map(|class| self.classes[class]).unwrap_or_default();
            let queue = match (class.tsa, class.share) {
                (Some(Tsa::Vendor), _) | (None, None | Some(0)) => return Value::Null,
                (Some(Tsa::Strict), _) => json!({ "strict": true }),
                (Some(Tsa::Ets), None) => json!({ "strict": false }),
                (_, Some(share)) => json!({ "strict": false, "weight": share.max(1) }),
            };
            if class.tsa.is_none() {
                account.assume(
                    "that a traffic class with a share of the bandwidth is scheduled by ETS",
                );
            }
            if !is_mapped {
                account.assume("mlx5's default map of priorities to traffic classes, since no --prio_tc is given: priority 0 is in class 1, priority 1 in class 0, and each other in the class of its own number");
            } else if class_of.iter().filter(|each| **each == class_of[priority]).count() > 1 {
                account.assume("that priorities in one traffic class each have its whole share, since the model has a queue for each priority");
            }
            queue
        })
    }
}

/// Says which of the main settings the files leave to the scenario.
fn assume_defaults(nic: &Value, account: &mut ImportAccount) {
    let defaults = [
        ("/mtu", "an MTU of 4200"),
        ("/trust", "trust in DSCP"),
        ("/queues/0/pfc", "PFC on priority 3"),
        ("/dcqcn", "NVIDIA's default DCQCN"),
    ];
    let unknown = defaults.iter().filter(|(key, _)| nic.pointer(key).is_none());
    let unknown = Vec::from_iter(unknown.map(|(_, what)| *what));
    if !unknown.is_empty() {
        account.assume(format!(
            "the scenario's own settings for what is not given, which by default are {}",
            unknown.join(", ")
        ));
    }
}

/// Adds a warning to what the import says that it assumed.
pub(super) fn warn(account: &mut ImportAccount, warning: impl std::fmt::Display) {
    account.assume(format!("Warning: {warning}"));
}
