//! What the kernel tells any user about an RDMA port. Whatever cannot be read is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::analysis::counters::{bears_on_qos, meaning};
use crate::interop::lab::counters::parse;
use crate::lab::protocol::NicCounters;
use crate::results::measured::{SOFT_ROCE, UNKNOWN};

/// The kernel's limit on interfaces that are stacked on each other.
const MAX_STACKING: u8 = 8;

/// An entry of a port's GID table.
#[derive(Debug, Clone)]
pub(super) struct Gid {
    pub index: u8,
    pub address: Ipv6Addr,
    pub is_roce_v2: bool,
    pub interface: Option<String>,
}

/// The sysfs folders of a device and one of its ports.
#[derive(Debug)]
pub(super) struct Port {
    device: PathBuf,
    port: PathBuf,
}

fn read(file: impl AsRef<Path>) -> Option<String> {
    Some(std::fs::read_to_string(file).ok()?.trim().into())
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = (String, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

/// The name and contents of each file of a folder.
fn values(folder: impl AsRef<Path>) -> impl Iterator<Item = (String, String)> {
    entries(folder).filter_map(|(name, path)| Some((name, read(path)?)))
}

impl Port {
    pub fn new(device: &Path, port: u8) -> Self {
        Self { device: device.into(), port: device.join(format!("ports/{port}")) }
    }

    pub fn gids(&self, count: u32) -> Vec<Gid> {
        let gid = |index: u8| {
            let of = |folder: &str| read(self.port.join(format!("{folder}/{index}")));
            let address =
                of("gids")?.parse().ok().filter(|address: &Ipv6Addr| !address.is_unspecified())?;
            Some(Gid {
                index,
                address,
                is_roce_v2: of("gid_attrs/types")? == "RoCE v2",
                interface: of("gid_attrs/ndevs"),
            })
        };
        (0..=u8::MAX).take(count as usize).filter_map(gid).collect()
    }

    /// The file reads like `100 Gb/sec (4X EDR)`.
    pub fn rate_gbps(&self) -> Option<f64> {
        read(self.port.join("rate"))?.split_whitespace().next()?.parse().ok()
    }

    /// Whether the device is Soft-RoCE.
    pub fn is_soft(&self) -> bool {
        read(self.device.join("node_desc")).is_some_and(|description| description == "rxe")
    }

    /// The port's congestion control mode and parameters. They come from NVIDIA's own driver, or
    /// from debugfs, which only root can read. DCQCN counts as on if it is on for every priority
    /// whose bit is set in `priorities`.
    pub fn congestion_control(
        &self,
        interface: Option<&str>,
        priorities: u8,
    ) -> (String, BTreeMap<String, String>) {
        // The GID may be a VLAN's, and the knobs are those of the interface under it.
        let interfaces = Vec::from_iter(entries(self.device.join("device/net")));
        let physical = self.physical_interfaces(interface);
        let own =
            interfaces.iter().find(|(name, _)| physical.contains(name)).or(interfaces.first());
        let mut knobs = BTreeMap::new();
        let mut enabled = Vec::new();
        for (side, (_, folder)) in
            own.into_iter().flat_map(|own| [("roce_rp", own), ("roce_np", own)])
        {
            let folder = folder.join("ecn").join(side);
            knobs.extend(values(&folder));
            let switches =
                Vec::from_iter(BTreeMap::from_iter(values(folder.join("enable"))).into_values());
            if !switches.is_empty() {
                let mut used = (0..8).filter(|priority| priorities >> priority & 1 == 1);
                enabled.push(used.all(|priority| {
                    read(folder.join(format!("enable/{priority}")))
                        .is_none_or(|switch| switch == "1")
                }));
                knobs.insert(format!("{side}_enable"), switches.join(","));
            }
        }
        if let Some(address) =
            self.device.join("device").canonicalize().ok().as_deref().and_then(Path::file_name)
        {
            knobs.extend(values(
                Path::new("/sys/kernel/debug/mlx5").join(address).join("cc_params"),
            ));
        }
        let mode = match enabled[..] {
            _ if self.is_soft() => SOFT_ROCE,
            [] => UNKNOWN,
            _ if enabled.contains(&false) => "off",
            _ => "dcqcn",
        };
        (mode.into(), knobs)
    }

    pub fn numa_node(&self) -> Option<u16> {
        // The kernel gives -1 where it knows of no node.
        read(self.device.join("device/numa_node"))?.parse().ok()
    }

    /// The processors of the device's NUMA node, as a list such as `0-15,32-47`.
    pub fn local_processors(&self) -> Option<String> {
        read(self.device.join("device/local_cpulist"))
    }

    /// The physical interfaces that carry the traffic of `interface`, which may be a VLAN or a bond.
    fn physical_interfaces(&self, interface: Option<&str>) -> BTreeSet<String> {
        let own =
            BTreeSet::from_iter(entries(self.device.join("device/net")).map(|(name, _)| name));
        // The device is in /sys/class/infiniband, and every interface in /sys/class/net.
        let all = self.device.ancestors().nth(2).unwrap_or(Path::new("/sys/class")).join("net");
        let lowest =
            interface.map(|name| lowest_interfaces(name.into(), &all.join(name), MAX_STACKING));
        match lowest {
            Some(lowest) if own.len() != 1 || !lowest.is_disjoint(&own) => lowest,
            _ => own.into_iter().take(1).collect(),
        }
    }

    /// The port's counters, and those of its physical interfaces that bear on QoS, summed.
    pub fn counters(&self, interface: Option<&str>) -> NicCounters {
        let own = values(self.port.join("hw_counters"));
        let mut counters = BTreeMap::from_iter(own.filter_map(|(name, value)| {
            Some((name.to_lowercase().replace(' ', "_"), value.parse().ok()?))
        }));
        let mut sums = BTreeMap::<String, u64>::new();
        for interface in self.physical_interfaces(interface) {
            for (name, value) in
                parse(&ethtool_statistics(&interface), &interface).into_values().flatten()
            {
                if meaning(&name).is_some() || bears_on_qos(&name) {
                    let sum = sums.entry(name).or_default();
                    *sum = sum.saturating_add(value.unwrap_or(0));
                }
            }
        }
        counters.extend(sums);
        counters
    }
}

/// The interfaces at the ends of an interface's `lower_*` links, or itself if it has none.
fn lowest_interfaces(name: String, folder: &Path, depth: u8) -> BTreeSet<String> {
    let links = entries(folder).filter(|_| depth > 0);
    let lowest =
        BTreeSet::from_iter(links.flat_map(|(link, folder)| match link.strip_prefix("lower_") {
            Some(lower) => lowest_interfaces(lower.into(), &folder, depth - 1),
            None => BTreeSet::new(),
        }));
    if lowest.is_empty() { [name].into() } else { lowest }
}

fn ethtool_statistics(interface: &str) -> String {
    // ethtool is in /usr/sbin, which an ordinary user's PATH may lack.
    let output = ["ethtool", "/usr/sbin/ethtool"].iter().find_map(|program| {
        Command::new(program).args(["-S", interface]).stdin(Stdio::null()).output().ok()
    });
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

/// The processors that this process may run on, as a list such as `0-63`.
pub(super) fn allowed_processors() -> Option<String> {
    let status = read("/proc/self/status")?;
    status.lines().find_map(|line| Some(line.strip_prefix("Cpus_allowed_list:")?.trim().into()))
}
