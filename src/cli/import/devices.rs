//! `rocelab import` of configurations and of wiring.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::cli::input::{Names, parse_fill_base, parse_names};
use crate::interop::devices::export::Configurations;
use crate::interop::devices::{self, Dialect, Hardware, ImportAccount, settings};
use crate::interop::wiring;
use crate::scenario::profile::SwitchProfile;
use crate::scenario::{self, Error, Source};
use crate::store::{list_folder, names};
use crate::topology::Topology;
use crate::units::Rate;

#[derive(Debug, Subcommand)]
pub(super) enum Format {
    /// SONiC's config_db.json, with its pg_profile_lookup.ini if it has no lossless profiles
    Sonic(Switch),
    /// An Arista EOS running configuration
    Eos(Switch),
    /// Cumulus Linux's `nv config show`, as YAML or as commands
    Nvue(Switch),
    /// A Junos configuration, in braces or as set commands
    Junos {
        #[command(flatten)]
        switch: Switch,
        /// The bytes that a drop profile's fill level of 100% stands for [default: the queue's dynamic limit]
        #[arg(long, value_name = "SIZE", value_parser = parse_fill_base)]
        fill_base: Option<u64>,
    },
    /// A Cisco NX-OS running configuration
    Nxos(Switch),
    /// A host's mlnx_qos, dcb, mlxconfig or sysfs output, and its NCCL environment
    Nic(Files),
    /// Cabling: a PTM .dot, a containerlab topology, a CSV of links, or LLDP neighbours
    #[command(visible_aliases = ["dot", "containerlab", "links", "lldp"])]
    Wiring {
        /// A .dot, .yml or .csv file; or files, or a folder, with each device's LLDP neighbours
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The nodes that are hosts, such as 'gpu*' [default: by the file's roles, or else by names]
        #[arg(long, value_name = "NAMES", value_parser = parse_names)]
        hosts: Option<Names>,
        /// The rate of links that state none [default: 100Gbps]
        #[arg(long)]
        rate: Option<Rate>,
        /// The GPUs of each host [default: one for each NIC]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
        gpus: Option<u16>,
    },
}

#[derive(Debug, Args)]
pub(super) struct Files {
    /// One device's files, or a folder with a file or a folder for each device
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Apply one device's settings, port by port, to these switches or hosts of the scenario [default: all, with the settings that most of the device's ports have]
    #[arg(long, value_name = "NODES")]
    on: Option<String>,
}

#[derive(Debug, Args)]
pub(super) struct Switch {
    #[command(flatten)]
    files: Files,
    /// The chip, for units that depend on it: trident3, tomahawk3, tomahawk4, tomahawk5, spectrum3, spectrum4 or deep_buffer
    #[arg(long)]
    profile: Option<SwitchProfile>,
    /// The speed of ports whose configuration does not state it
    #[arg(long)]
    rate: Option<Rate>,
}

/// Returns the name of the file to write, and its JSON.
pub(super) fn import(
    format: &Format,
    account: &mut ImportAccount,
) -> Result<(&'static str, Value), Error> {
    let (dialect, switch) = match format {
        Format::Sonic(switch) => (Dialect::Sonic, switch),
        Format::Eos(switch) => (Dialect::Eos, switch),
        Format::Nvue(switch) => (Dialect::Nvue, switch),
        Format::Junos { switch, .. } => (Dialect::Junos, switch),
        Format::Nxos(switch) => (Dialect::Nxos, switch),
        Format::Nic(files) => {
            return import_settings(Dialect::Nic, files, &Hardware::default(), account);
        }
        Format::Wiring { files, hosts, rate, gpus } => {
            let hosts = hosts.as_ref().map(|hosts| &hosts.0[..]);
            let options = wiring::Options { hosts, rate: *rate, gpus: *gpus };
            let topology = wiring::import(&read_plans(files)?, &options, account)?;
            build_topology(&topology).map_err(|error| in_file(error, &files[0]))?;
            return Ok((names::TOPOLOGY, topology));
        }
    };
    let fill_base = if let Format::Junos { fill_base, .. } = format { *fill_base } else { None };
    import_settings(
        dialect,
        &switch.files,
        &Hardware { profile: switch.profile, rate: switch.rate, fill_base, lossless_percent: None },
        account,
    )
}

/// Places an error in `file`, unless it has a file already.
fn in_file(mut error: Error, file: &Path) -> Error {
    error.0.file.get_or_insert(file.display().to_string());
    error
}

/// Reads `check --intended`: a scenario, a topology file, or a cabling plan. A plan's hosts are
/// taken to be those of `actual`.
pub(crate) fn intended_topology(file: &Path, actual: &Topology) -> Result<Topology, Error> {
    let sources = read_plans(&[file.into()])?;
    let hosts = Vec::from_iter(actual.hosts().map(|host| actual.name(host).to_owned()));
    let is_topology =
        |value: &Value| ["topology", "links", "leaves"].iter().any(|key| value.get(key).is_some());
    match sources[0].value().ok().filter(is_topology) {
        Some(value) if value.get("topology").is_some() => {
            Topology::build(&crate::Scenario::load(file)?.document.topology)
        }
        Some(value) => build_topology(&value),
        None => build_topology(&wiring::import(
            &sources,
            &wiring::Options { hosts: Some(&hosts), ..wiring::Options::default() },
            &mut ImportAccount::default(),
        )?),
    }
    .map_err(|error| in_file(error, file))
}

/// The files of a cabling plan. A folder stands for the files in it.
fn read_plans(paths: &[PathBuf]) -> Result<Vec<Source>, Error> {
    let files = paths.iter().map(expand).collect::<Result<Vec<_>, _>>()?.concat();
    if files.is_empty() {
        return Err(in_file(Error::new("", "the folder is empty", "check its path"), &paths[0]));
    }
    files.iter().map(|file| Source::read_output(file)).collect()
}

/// The files in a folder, or the one file.
pub(super) fn expand(path: impl AsRef<Path>) -> Result<Vec<PathBuf>, Error> {
    let path = path.as_ref();
    if path.is_dir() { list_folder(path) } else { Ok(vec![path.into()]) }
}

/// Builds the graph from the JSON of a topology file.
fn build_topology(topology: &Value) -> Result<Topology, Error> {
    let mut topology = topology.clone();
    topology
        .as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|key, _| key != "version" && key != "description"));
    Topology::build(&scenario::topology::Topology::decode(topology)?)
}

/// The device that a file or folder is named for: its name up to the first dot.
pub(super) fn device_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .split('.')
        .next()
        .unwrap_or_default()
        .into()
}

fn import_settings(
    dialect: Dialect,
    Files { files, on }: &Files,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<(&'static str, Value), Error> {
    let inputs = DeviceInputs::read(files, dialect != Dialect::Nic)?;
    let mut configs = Vec::new();
    for (name, sources) in inputs.by_device(on.as_ref())? {
        configs.push((name, devices::read(dialect, &sources, hardware, account)?));
    }
    let settings = settings::settings_file(dialect, hardware, &configs, account)
        .map_err(|error| in_file(error, &files[0]))?;
    Ok((names::SETTINGS, settings))
}

/// A file, or a subfolder of files, that describes one device.
struct DeviceInput {
    /// The name that the configuration gives the device.
    hostname: Option<String>,
    /// The name that the file or subfolder gives it.
    path_name: String,
    sources: Vec<Source>,
}

/// The files of some devices.
pub(crate) struct DeviceInputs {
    inputs: Vec<DeviceInput>,
    /// The `.ini` files, which all devices share.
    shared: Vec<Source>,
    has_folder: bool,
}

impl DeviceInputs {
    pub fn read(files: &[PathBuf], are_switches: bool) -> Result<Self, Error> {
        let mut inputs = Vec::new();
        let mut shared = Vec::new();
        for path in files.iter().map(expand).collect::<Result<Vec<_>, _>>()?.concat() {
            let sources = expand(&path)?
                .iter()
                .map(|file| Source::read_output(file))
                .collect::<Result<Vec<_>, _>>()?;
            if path.extension().is_some_and(|extension| extension == "ini") {
                shared.extend(sources);
            } else {
                let hostname = sources.iter().find_map(devices::hostname).filter(|_| are_switches);
                inputs.push(DeviceInput { hostname, path_name: device_name(&path), sources });
            }
        }
        Ok(Self { inputs, shared, has_folder: files.iter().any(|path| path.is_dir()) })
    }

    /// Each device's files, with the shared ones. There are none if no file was given.
    pub fn by_device(&self, on: Option<&String>) -> Result<Configurations<'_>, Error> {
        let mut groups = group_by_device(&self.inputs, on, self.has_folder)?;
        groups.values_mut().for_each(|sources| sources.extend(&self.shared));
        groups.retain(|_, sources| !sources.is_empty());
        Ok(groups)
    }
}

/// Each device's files, by the nodes that it stands for. `None` stands for all nodes.
fn group_by_device<'a>(
    inputs: &'a [DeviceInput],
    on: Option<&String>,
    has_folder: bool,
) -> Result<Configurations<'a>, Error> {
    let hostnames = IndexSet::<_>::from_iter(inputs.iter().flat_map(|input| &input.hostname));
    if on.is_some() && hostnames.len() > 1 {
        let cause = format!("--on is for one device, and these files name {}", hostnames.len());
        return Err(Error::new("", cause, "leave out --on"));
    }
    // A hostname that several inputs have is a template's, so it tells no device from another.
    let is_unique = |name: &&String| {
        inputs.iter().filter(|input| input.hostname.as_ref() == Some(name)).count() == 1
    };
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for DeviceInput { hostname, path_name, sources } in inputs {
        let nodes = if on.is_none() && (has_folder || hostnames.len() > 1) {
            Some(hostname.as_ref().filter(is_unique).unwrap_or(path_name))
        } else {
            on
        };
        groups.entry(nodes.cloned()).or_default().extend(sources);
    }
    if groups.is_empty() {
        groups.insert(None, Vec::new());
    }
    Ok(groups)
}
