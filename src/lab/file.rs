//! The lab file: which machine and devices stand for each host, and how agents are started.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::layout::QpLayout;
use super::protocol::PortChoice;
use crate::scenario::values::{Int, RunTime, keywords};
use crate::scenario::{Error, Selector, Source, check_version, decode, section};
use crate::units::{Bytes, Time};

keywords! {
    /// How an agent is started on its machine.
    Launcher { Local = "local", Ssh = "ssh", Srun = "srun" }
}

/// The lab file as it is written. The fields' names are its keys.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LabFile {
    #[serde(rename = "version")]
    _version: Option<Value>,
    #[serde(rename = "description")]
    _description: Option<String>,
    launcher: Option<Launcher>,
    launcher_options: Option<Value>,
    program: Option<String>,
    library: Option<String>,
    hosts: IndexMap<String, Value>,
    congestion_control: Option<String>,
    buffer: Option<Bytes>,
    nap: Option<RunTime>,
    patience: Option<RunTime>,
    command_timeout: Option<RunTime>,
    apply: Option<Value>,
    restore: Option<Value>,
    collect: Option<Value>,
}

/// One value of the lab file's `hosts`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct HostEntry {
    machine: Option<Selector>,
    #[serde(alias = "devices")]
    device: Selector,
    gid_index: Option<Int<0, 255>>,
    address: Option<String>,
    prefix: Option<Value>,
}

/// The machine and devices that stand for one host of a scenario.
#[derive(Debug, Clone)]
pub(super) struct LabHost {
    pub machine: String,
    pub ports: Vec<PortChoice>,
    /// What the agent is run under, such as `numactl`.
    pub prefix: Vec<String>,
}

/// A lab file, checked and with its defaults filled in.
#[derive(Debug)]
pub(crate) struct Lab {
    source: Source,
    pub(super) launcher: Launcher,
    pub(super) launcher_options: Vec<String>,
    pub(super) program: String,
    pub(super) library: String,
    /// By the host's name in lower case.
    lab_hosts: BTreeMap<String, LabHost>,
    pub(super) congestion_control: Option<String>,
    /// The most bytes of one work request.
    pub buffer: u32,
    /// The file's `nap`.
    pub(super) idle_sleep: Option<Time>,
    /// The file's `patience`: how long an agent may be silent.
    pub(super) stall_timeout: Duration,
    pub(super) command_timeout: Duration,
    /// The user's own commands. Each is empty if it is not given.
    pub apply: Vec<String>,
    pub restore: Vec<String>,
    pub collect: Vec<String>,
}

impl Lab {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let source = Source::read(path)?;
        let value = source.value()?;
        let name = source.name.clone();
        let text = source.text.clone();
        Self::new(Source { name, text }, &value).map_err(|error| {
            let key = error.key().to_owned();
            source.locate(error, &key)
        })
    }

    fn new(source: Source, value: &Value) -> Result<Self, Error> {
        check_version(value)?;
        let file: LabFile = section(value)?;
        let mut lab_hosts = BTreeMap::new();
        let is_remote = file
            .hosts
            .values()
            .any(|entry| entry.get("machine").is_some_and(|name| name != "localhost"));
        let launcher =
            file.launcher.unwrap_or(if is_remote { Launcher::Ssh } else { Launcher::Local });
        for (hosts, entry) in &file.hosts {
            add_hosts(&mut lab_hosts, hosts, entry, launcher)
                .map_err(|error| error.under(format!("hosts.{hosts}")))?;
        }
        let buffer = file.buffer.map_or(256 << 10, Bytes::get);
        if !(4096..=1 << 30).contains(&buffer) {
            return Err(Error::new("buffer", "is out of range", "give from 4KiB to 1GiB"));
        }
        let seconds = |key, given: Option<RunTime>, default| match given
            .map_or(default, |time| time.0.as_us() / 1e6)
        {
            ..1.0 => Err(Error::new(key, "is too short", "give at least 1s")),
            seconds => Ok(Duration::from_secs_f64(seconds)),
        };
        let this_program =
            || crate::program::path().map_or("rocelab".into(), |path| path.display().to_string());
        let lab = Self {
            source,
            launcher,
            launcher_options: words("launcher_options", &file.launcher_options)?,
            program: file.program.unwrap_or_else(this_program),
            library: file.library.unwrap_or("libibverbs.so.1".into()),
            lab_hosts,
            congestion_control: file.congestion_control.map(|mode| mode.to_lowercase()),
            buffer: buffer as u32,
            idle_sleep: file.nap.map(|time| time.0),
            stall_timeout: seconds("patience", file.patience, 15.0)?,
            command_timeout: seconds("command_timeout", file.command_timeout, 300.0)?,
            apply: words("apply", &file.apply)?,
            restore: words("restore", &file.restore)?,
            collect: words("collect", &file.collect)?,
        };
        if lab.apply.is_empty() != lab.restore.is_empty() {
            let key = if lab.apply.is_empty() { "restore" } else { "apply" };
            return Err(Error::new(
                key,
                "`apply` and `restore` come as a pair",
                "give both, so that the lab is left as it was found",
            ));
        }
        Ok(lab)
    }

    /// Describes what repeats must share to be pooled. The hosts' devices appear as a checksum.
    pub fn setup(&self, layout: &QpLayout) -> Result<String, Error> {
        let lab_hosts = Vec::from_iter(
            self.lab_hosts(layout)?.into_iter().map(|lab_host| (lab_host.machine, lab_host.ports)),
        );
        let sum = crc32fast::hash(
            crate::scenario::json(&(lab_hosts, &self.congestion_control)).to_string().as_bytes(),
        );
        Ok(format!(
            "devices {sum:08x}, buffer {}, {} --verify",
            self.buffer,
            if layout.verify { "with" } else { "without" }
        ))
    }

    /// The lab host for each of the layout's hosts, with only the devices that the host uses.
    pub(super) fn lab_hosts(&self, layout: &QpLayout) -> Result<Vec<LabHost>, Error> {
        let lab_host = |&host: &u32| {
            let name = layout.fabric.topology.name(host);
            let needed = layout.nic_count(host);
            let refuse = |cause, remedy| {
                Err(self.source.locate(Error::new("hosts", cause, remedy), "hosts"))
            };
            match self.lab_hosts.get(&name.to_lowercase()) {
                None => refuse(
                    format!("nothing stands for {name}"),
                    format!("add \"{name}\": {{ \"machine\": ..., \"device\": ... }}"),
                ),
                Some(lab_host) if lab_host.ports.len() < needed => refuse(
                    format!("{name} uses {needed} NICs, and has {} here", lab_host.ports.len()),
                    "list a `device` for each, in the order of its rails".into(),
                ),
                Some(lab_host) => {
                    Ok(LabHost { ports: lab_host.ports[..needed].into(), ..lab_host.clone() })
                }
            }
        };
        layout.hosts.iter().map(lab_host).collect()
    }
}

/// Adds the hosts of one entry. Hosts that have a machine each get all of the entry's devices.
/// Hosts that share one machine divide the devices among them.
fn add_hosts(
    lab_hosts: &mut BTreeMap<String, LabHost>,
    hosts: &str,
    entry: &Value,
    launcher: Launcher,
) -> Result<(), Error> {
    let hosts = names("", &decode(&hosts.into())?)?;
    let entry = section::<HostEntry>(entry)?;
    let devices = names("device", &entry.device)?;
    let prefix = words("prefix", &entry.prefix)?;
    let machines = entry.machines(launcher, hosts.len())?;
    let shares = if machines.len() == 1 && devices.len() > 1 { hosts.len() } else { 1 };
    if devices.len() % shares != 0 {
        return Err(Error::new(
            "device",
            format!("{} devices cannot be dealt out to {shares} hosts", devices.len()),
            "name the same number of devices for each host",
        ));
    }
    entry.check_address()?;
    if hosts.len() * (devices.len() / shares) > 1 << 20 {
        return Err(Error::new(
            "device",
            "this entry is over the limit of a million devices",
            "list only the lab's own devices",
        ));
    }
    for (host, (machine, devices)) in hosts
        .iter()
        .zip(machines.iter().cycle().zip(devices.chunks(devices.len() / shares).cycle()))
    {
        let ports =
            devices.iter().map(|name| entry.port_choice(name)).collect::<Result<_, Error>>()?;
        if lab_hosts
            .insert(
                host.to_lowercase(),
                LabHost { machine: machine.clone(), ports, prefix: prefix.clone() },
            )
            .is_some()
        {
            return Err(Error::new("", format!("{host} is given twice"), "keep one"));
        }
    }
    Ok(())
}

impl HostEntry {
    /// One machine for all of the entry's hosts, or one for each.
    fn machines(&self, launcher: Launcher, hosts: usize) -> Result<Vec<String>, Error> {
        let machines = match &self.machine {
            Some(machines) => names("machine", machines)?,
            None if launcher == Launcher::Local => vec!["localhost".into()],
            None => {
                let cause = format!("{launcher} needs a `machine`");
                return Err(Error::new("", cause, "add the machine's name"));
            }
        };
        let is_name = |name: &String| {
            !name.starts_with('-')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@:%".contains(c))
        };
        if let Some(name) = machines.iter().find(|name| !is_name(name)) {
            let cause = format!("`{name}` is not a machine's name");
            return Err(Error::new("machine", cause, "use letters, digits and . _ - @ :"));
        }
        if ![1, hosts].contains(&machines.len()) {
            let cause = format!("names {} machines for {hosts} hosts", machines.len());
            return Err(Error::new("machine", cause, "name one machine, or one for each host"));
        }
        Ok(machines)
    }

    fn check_address(&self) -> Result<(), Error> {
        match &self.address {
            Some(text)
                if text.parse::<ipnet::IpNet>().is_err() && text.parse::<IpAddr>().is_err() =>
            {
                let remedy = "write it like 10.1.0.7 or 10.1.0.0/16";
                Err(Error::new("address", "is not an address or a subnet", remedy))
            }
            _ => Ok(()),
        }
    }

    /// Reads one of the entry's devices, such as `mlx5_0` or `mlx5_0:1`.
    fn port_choice(&self, name: &str) -> Result<PortChoice, Error> {
        let (device, port) = name.split_once([':', '/']).unwrap_or((name, "1"));
        let port = port.parse().map_err(|_| {
            let cause = format!("`{name}` has no port number");
            Error::new("device", cause, "write it like mlx5_0 or mlx5_0:1")
        })?;
        Ok(PortChoice {
            device: device.into(),
            port,
            gid_index: self.gid_index.map(|index| index.0 as u8),
            address: self.address.clone(),
        })
    }
}

fn names(key: &str, selector: &Selector) -> Result<Vec<String>, Error> {
    selector.names().map_err(|cause| Error::from_message(key, cause))
}

/// Reads a command: a list of arguments, or a text that is split as a shell would. Nothing is
/// expanded.
fn words(key: &str, given: &Option<Value>) -> Result<Vec<String>, Error> {
    let word = |item: &Value| {
        item.as_str().map(String::from).or(item.as_number().map(ToString::to_string))
    };
    let words = match given {
        None => Some(Vec::new()),
        Some(Value::Array(items)) => items.iter().map(word).collect(),
        Some(other) => other.as_str().and_then(shlex::split),
    };
    words.ok_or_else(|| {
        Error::new(
            key,
            "is not a command's words",
            "write them like [\"./apply.sh\", \"leaf1\"], or close the quotes",
        )
    })
}
