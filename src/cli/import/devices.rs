//! `rocelab import` of configurations and of wiring.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::Value;

use crate::cli::Failure;
use crate::cli::files::entries;
use crate::cli::input::{Names, names};
use crate::interop::devices::{self, Dialect, Hardware, ImportAccount, settings};
use crate::interop::wiring;
use crate::scenario::profile::SwitchProfile;
use crate::scenario::topology::Topology;
use crate::scenario::{Error, Source};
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
    Junos(Switch),
    /// A Cisco NX-OS running configuration
    Nxos(Switch),
    /// A host's mlnx_qos, dcb, mlxconfig or sysfs output, and its NCCL environment
    Nic(Files),
    /// Cabling: a PTM .dot, a containerlab topology, or a CSV of links
    #[command(visible_aliases = ["dot", "containerlab", "links"])]
    Wiring {
        /// A .dot, .yml or .csv file
        file: PathBuf,
        /// The nodes that are hosts, such as 'gpu*' [default: by the file's roles, or else by names]
        #[arg(long, value_name = "NAMES", value_parser = names)]
        hosts: Option<Names>,
        /// The rate of links that state none [default: 100Gbps]
        #[arg(long)]
        rate: Option<Rate>,
    },
}

#[derive(Debug, Args)]
pub(super) struct Files {
    /// One device's files, or a folder with a file or a folder for each device
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The scenario's switches or hosts that one device stands for, port by port [default: all, with the settings that most of its ports have]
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
    /// The speed of ports that do not state theirs
    #[arg(long)]
    rate: Option<Rate>,
}

/// The name of the file to write, and its value.
pub(super) fn import(
    format: &Format,
    ledger: &mut ImportAccount,
) -> Result<(&'static str, Value), Failure> {
    let (dialect, switch) = match format {
        Format::Sonic(switch) => (Dialect::Sonic, switch),
        Format::Eos(switch) => (Dialect::Eos, switch),
        Format::Nvue(switch) => (Dialect::Nvue, switch),
        Format::Junos(switch) => (Dialect::Junos, switch),
        Format::Nxos(switch) => (Dialect::Nxos, switch),
        Format::Nic(files) => {
            return configurations(Dialect::Nic, files, &Hardware::default(), ledger);
        }
        Format::Wiring { file, hosts, rate } => {
            let topology = wiring::import(
                &Source::read(file)?,
                hosts.as_ref().map(|hosts| &hosts.0[..]),
                *rate,
                ledger,
            )?;
            return Ok((
                "topology.json",
                built(&topology).map(|_| topology.clone()).map_err(|error| in_file(error, file))?,
            ));
        }
    };
    configurations(
        dialect,
        &switch.files,
        &Hardware { profile: switch.profile, rate: switch.rate },
        ledger,
    )
}

fn in_file(mut error: Error, file: &Path) -> Error {
    error.0.file.get_or_insert(file.display().to_string());
    error
}

/// From a scenario, a topology file or a cabling plan, whose hosts are then those of `actual`.
pub(in crate::cli) fn intended(
    file: &Path,
    actual: &crate::topology::Topology,
) -> Result<crate::topology::Topology, Error> {
    let source = Source::read(file)?;
    let hosts = Vec::from_iter(actual.hosts().map(|host| actual.name(host).to_owned()));
    match source.value().ok().filter(Value::is_object) {
        Some(value) if value.get("topology").is_some() => {
            crate::topology::Topology::build(&crate::Scenario::load(file)?.document.topology)
        }
        Some(value) => built(&value),
        None => built(&wiring::import(&source, Some(&hosts), None, &mut ImportAccount::default())?),
    }
    .map_err(|error| in_file(error, file))
}

/// From the value of a topology file.
fn built(topology: &Value) -> Result<crate::topology::Topology, Error> {
    let mut topology = topology.clone();
    topology
        .as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|key, _| key != "version" && key != "description"));
    crate::topology::Topology::build(&Topology::decode(topology)?)
}

/// Up to its first dot.
pub(super) fn stem(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .split('.')
        .next()
        .unwrap_or_default()
        .into()
}

fn configurations(
    dialect: Dialect,
    Files { files, on }: &Files,
    hardware: &Hardware,
    ledger: &mut ImportAccount,
) -> Result<(&'static str, Value), Failure> {
    let has_folder = files.iter().any(|path| path.is_dir());
    let paths = files
        .iter()
        .map(|path| if path.is_dir() { entries(path) } else { Ok(vec![path.clone()]) })
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    // Each with the name in its configuration, and that of its file or folder.
    let mut all = Vec::new();
    let mut shared = Vec::new();
    for path in &paths {
        let own = if path.is_dir() { entries(path)? } else { vec![path.clone()] }
            .iter()
            .map(|file| Source::read_output(file))
            .collect::<Result<Vec<_>, _>>()?;
        match path.extension().is_some_and(|ending| ending == "ini") {
            true => shared.extend(own),
            false => all.push((
                own.iter().find_map(devices::hostname).filter(|_| dialect != Dialect::Nic),
                stem(path),
                own,
            )),
        }
    }
    let hostnames = indexmap::IndexSet::<_>::from_iter(
        all.iter().filter_map(|(hostname, ..)| hostname.as_ref()),
    );
    let mut groups = indexmap::IndexMap::<Option<String>, Vec<&Source>>::new();
    for (hostname, stem, sources) in &all {
        // A hostname that several files have is a template's, so it tells no device from another.
        let is_unique = |name: &&String| {
            all.iter().filter(|(other, ..)| other.as_ref() == Some(name)).count() == 1
        };
        let name = if on.is_none() && (has_folder || hostnames.len() > 1) {
            Some(hostname.as_ref().filter(is_unique).unwrap_or(stem).clone())
        } else {
            on.clone()
        };
        groups.entry(name).or_default().extend(sources);
    }
    if groups.is_empty() {
        groups.insert(None, Vec::new());
    }
    if on.is_some() && hostnames.len() > 1 {
        return Err(Failure::new(
            format!("--on is for one device, and these files name {}", hostnames.len()),
            "leave it out",
        ));
    }
    let read = |(name, own): (Option<String>, Vec<&Source>)| {
        Ok((
            name,
            devices::read(
                dialect,
                &Vec::from_iter(own.into_iter().chain(&shared)),
                hardware,
                ledger,
            )?,
        ))
    };
    let devices = groups.into_iter().map(read).collect::<Result<Vec<_>, Error>>()?;
    Ok((
        "settings.json",
        settings::file(dialect, &devices, ledger).map_err(|error| in_file(error, &files[0]))?,
    ))
}
