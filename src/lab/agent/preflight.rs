//! Opens a host's devices, and refuses any that would spoil a replay, with a remedy.

use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;

use super::sysfs::{Gid, Port};
use crate::lab::layout::QpLayout;
use crate::lab::protocol::{AgentConfig, PortChoice};
use crate::lab::verbs::{Device, DeviceAttributes, Library};
use crate::results::Finding;
use crate::results::measured::DeviceRecord;
use crate::scenario::Error;
use crate::units::Rate;

/// An open port that passed the checks.
pub(super) struct Nic {
    pub device: Rc<Device>,
    pub choice: PortChoice,
    pub attributes: DeviceAttributes,
    pub sysfs: Port,
    pub gid: Gid,
}

pub(super) fn open(config: &AgentConfig, layout: &QpLayout) -> Result<Vec<Nic>, Error> {
    let library = Library::load(&config.library).map_err(|cause| {
        let detail = std::error::Error::source(&cause).map_or(cause.to_string(), ToString::to_string);
        Error::new("", format!("libibverbs cannot be loaded: {detail}"), "install libibverbs1 and ibverbs-providers (rdma-core) on that machine, or give the library's path as `library` in the lab file")
    })?;
    let open = |(index, choice)| {
        let nic = Nic::open(&library, choice)?;
        nic.check_capacity(layout, (config.host, index)).map(|()| nic)
    };
    (0..).zip(&config.ports).map(open).collect()
}

impl Nic {
    fn open(library: &Rc<Library>, choice: &PortChoice) -> Result<Self, Error> {
        let name = &choice.device;
        let port = choice.port;
        let refuse = |cause: String, remedy: &str| Error::new("", cause, remedy);
        let device = Device::open(library, name)
            .map_err(|error| refuse(format!("{name}: {error}"), "check that this user may open /dev/infiniband/uverbs*"))?
            .map_err(|names| match names.is_empty() {
                true => refuse(format!("there is no device {name}, nor any other"), "load the NIC's RDMA driver and install ibverbs-providers, so that `ibv_devices` lists it"),
                false => refuse(format!("there is no device {name}"), &format!("use one of {}", names.join(", "))),
            })?;
        let attributes = device.attributes(port).map_err(|error| {
            refuse(format!("{name} port {port}: {error}"), "name a port that `ibv_devinfo` lists")
        })?;
        if !attributes.is_ethernet {
            return Err(refuse(
                format!("{name} is an InfiniBand port"),
                "name a RoCE device, or set its link type to Ethernet",
            ));
        }
        if !attributes.is_active {
            return Err(refuse(
                format!("port {port} of {name} is down"),
                "check its cable, and bring its interface up with `ip link set IF up`",
            ));
        }
        let sysfs = Port::new(&device.folder, port);
        let gid = choose_gid(&sysfs.gids(attributes.gid_table_len), choice)?;
        Ok(Self { device, choice: choice.clone(), attributes, sysfs, gid })
    }

    /// Checks that the port has the path MTU and the number of queue pairs that the layout needs.
    fn check_capacity(&self, layout: &QpLayout, own: (u32, u16)) -> Result<(), Error> {
        let links = || layout.links.iter().filter(|link| link.ends.contains(&own));
        let name = &self.choice.device;
        let max_mtu = self.attributes.path_mtu;
        if let Some(mtu) = links().map(|link| link.path.mtu).max().filter(|&mtu| mtu > max_mtu) {
            let interface = self.gid.interface.as_deref().unwrap_or("IF");
            let remedy = format!(
                "run `ip link set {interface} mtu {}` and raise the switches' too, or pass --set nic.path_mtu={max_mtu}",
                mtu + 104
            );
            return Err(Error::new(
                "",
                format!("{name} allows a path MTU of {max_mtu}, and the scenario has {mtu}"),
                remedy,
            ));
        }
        if links().count() > self.attributes.max_queue_pairs as usize {
            let cause = format!(
                "{name} allows {} queue pairs, and the scenario needs {}",
                self.attributes.max_queue_pairs,
                links().count()
            );
            return Err(Error::new("", cause, "use fewer flows"));
        }
        Ok(())
    }

    /// Describes the port for the result. `priorities` has a bit for each priority in use.
    pub fn record(&self, priorities: u8) -> DeviceRecord {
        let (congestion_control, knobs) =
            self.sysfs.congestion_control(self.gid.interface.as_deref(), priorities);
        DeviceRecord {
            device: self.choice.device.clone(),
            port: Some(self.choice.port),
            interface: self.gid.interface.clone(),
            firmware: self.attributes.firmware.clone(),
            rate_gbps: self.sysfs.rate_gbps(),
            path_mtu: Some(self.attributes.path_mtu),
            gid_index: Some(self.gid.index),
            numa_node: self.sysfs.numa_node(),
            address: self.gid.address.to_canonical().to_string(),
            congestion_control,
            knobs,
            ..DeviceRecord::default()
        }
    }

    /// A warning if the port's rate differs from the scenario's. Soft-RoCE's rate means nothing,
    /// and is not checked.
    pub fn rate_mismatch(&self, place: String, wanted: Rate) -> Option<Finding> {
        let gbps = self
            .sysfs
            .rate_gbps()
            .filter(|gbps| !self.sysfs.is_soft() && (gbps / wanted.as_gbps() - 1.0).abs() > 0.01)?;
        let message = format!(
            "{} runs at {gbps} Gb/s, and the scenario's link at {wanted}. Fix: change the scenario's `topology.host_link.rate`, or the port's speed",
            self.choice.device
        );
        Some(Finding::warning("rate_mismatch", place, message))
    }
}

/// The RoCEv2 GID for the wanted address, or for the port's only address.
fn choose_gid(gids: &[Gid], choice: &PortChoice) -> Result<Gid, Error> {
    let subnet = choice
        .address
        .as_deref()
        .and_then(|text| text.parse().ok().or(text.parse::<IpAddr>().ok().map(IpNet::from)));
    let usable = || gids.iter().filter(|gid| gid.is_roce_v2);
    let mut matching = Vec::from_iter(usable().filter(|gid| {
        choice.gid_index.is_none_or(|index| index == gid.index)
            && subnet.is_none_or(|subnet: IpNet| subnet.contains(&gid.address.to_canonical()))
            // A link-local address cannot be routed, so it is taken only when it is asked for.
            && (choice.gid_index.is_some() || subnet.is_some() || !gid.address.is_unicast_link_local())
    }));
    if matching.iter().any(|gid| gid.address.to_canonical().is_ipv4()) {
        matching.retain(|gid| gid.address.to_canonical().is_ipv4());
    }
    let listed = Vec::from_iter(
        usable().map(|gid| format!("{} ({})", gid.index, gid.address.to_canonical())),
    );
    let name = &choice.device;
    let cause = match (&matching[..], choice.gid_index, &choice.address) {
        ([only], ..) => return Ok(Gid::clone(only)),
        ([], Some(index), _) => match gids.iter().find(|gid| gid.index == index) {
            Some(gid) if gid.is_roce_v2 => {
                format!("GID {index} of {name} is not for that `address`")
            }
            Some(_) => format!("GID {index} of {name} is RoCEv1, which has no DSCP or ECN"),
            None => format!("{name} has no GID {index}"),
        },
        ([], None, Some(address)) => format!("{name} has no RoCEv2 GID for {address}"),
        ([], None, None) => {
            return Err(Error::new(
                "",
                format!("{name} has no RoCEv2 GID that can be routed"),
                "give its interface an IP address",
            ));
        }
        _ => format!("{name} has several RoCEv2 GIDs that would do"),
    };
    Err(Error::new(
        "",
        cause,
        format!("give `address` or `gid_index` in the lab file for one of: {}", listed.join(", ")),
    ))
}
