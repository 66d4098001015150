//! What the kernel tells any user about an RDMA port. Whatever cannot be read is left out.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::results::measured::{SOFT_ROCE, UNKNOWN};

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
        let own = interfaces
            .iter()
            .find(|(name, _)| Some(name.as_str()) == interface)
            .or(interfaces.first());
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

    /// The port's counters, and its interface's counters by priority, as lines of `name: value`.
    pub fn counters(&self, interface: Option<&str>) -> String {
        let own =
            values(self.port.join("hw_counters")).map(|(name, value)| format!("{name}: {value}\n"));
        let under =
            entries(self.device.join("device/net")).map(|(name, _)| name).collect::<Vec<_>>();
        let interface = interface
            .filter(|name| under.len() != 1 || under[0] == *name)
            .or(under.first().map(String::as_str));
        // ethtool is in /usr/sbin, which an ordinary user's PATH may lack.
        let statistics = ["ethtool", "/usr/sbin/ethtool"].iter().find_map(|program| {
            Command::new(program).args(["-S", interface?]).stdin(Stdio::null()).output().ok()
        });
        let text = statistics
            .as_ref()
            .map(|output| String::from_utf8_lossy(&output.stdout))
            .unwrap_or_default();
        let kept =
            text.lines().filter(|line| line.contains("_prio") || line.contains("discards_phy"));
        own.chain(kept.map(|line| format!("{line}\n"))).collect()
    }
}
