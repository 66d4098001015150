//! `rocelab import`.

mod devices;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::Value;

use super::files::{self, Folder};
use super::input::{Names, names};
use super::{ExitStatus, Failure};
use crate::interop::Imported;
use crate::interop::devices::ImportAccount;
use crate::interop::htsim::{self, StartUnit};
use crate::interop::lab::counters::{Context, Dump, SWITCH};
use crate::interop::lab::{self, nccl::Collective};
use crate::interop::ns3::{self, Columns, Config};
use crate::scenario::Source;
use crate::units::Rate;
use crate::{Error, Scenario, Simulation, report};
pub(super) use devices::intended;

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    format: Format,
    /// The folder to write in
    #[arg(long, value_name = "DIR", global = true, default_value = ".")]
    out: PathBuf,
    /// Replace a file that is there and differs
    #[arg(long, global = true)]
    force: bool,
    /// Print JSON in place of the summary
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum Format {
    #[command(flatten)]
    Device(devices::Format),
    #[command(flatten)]
    Simulator(Simulator),
    #[command(flatten)]
    Measurement(Measurement),
}

#[derive(Debug, Subcommand)]
enum Measurement {
    /// The output of ib_write_bw, ib_read_lat and their kin, as text or JSON
    Perftest {
        /// Repeats of one test, or its sizes
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The rate of the link, which the output does not state
        #[arg(long)]
        rate: Option<Rate>,
    },
    /// The output of all_reduce_perf and its kin
    NcclTests {
        /// Repeats of one test, or its sizes
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The rate of each NIC, which the output does not state
        #[arg(long)]
        rate: Option<Rate>,
        /// If the output does not say: all_reduce, all_gather, reduce_scatter, broadcast or all_to_all
        #[arg(long)]
        collective: Option<Collective>,
    },
    /// Counters of NICs (ethtool -S, rdma statistic, hw_counters) and of SONiC, EOS and NVUE switches
    Counters {
        /// One from before a run and one from after it, for each device; or two folders of them
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The switches' ports that are uplinks, such as 'Ethernet[49-64]'
        #[arg(long, value_name = "NAMES", value_parser = names)]
        uplinks: Option<Names>,
        /// The priorities that are lossless, beside any that paused
        #[arg(long, value_name = "N,N", value_delimiter = ',', default_value = "3", value_parser = clap::value_parser!(u8).range(0..8))]
        lossless: Vec<u8>,
    },
}

#[derive(Debug, Subcommand)]
enum Simulator {
    /// A whole run of the HPCC ns-3 simulator, with its device model
    Hpcc {
        /// Its config file
        config: PathBuf,
        /// In place of the config's TOPOLOGY_FILE
        #[arg(long, value_name = "FILE")]
        topology: Option<PathBuf>,
        /// In place of the config's FLOW_FILE
        #[arg(long, value_name = "FILE")]
        flows: Option<PathBuf>,
        /// Use DCQCN whatever CC_MODE says
        #[arg(long)]
        dcqcn: bool,
    },
    /// Topologies, flows and size distributions of the ns-3 RDMA forks
    #[command(arg_required_else_help = true)]
    Ns3 {
        /// An edge list of HPCC, ns3-rdma, ConWeave, PowerTCP, Reverie or SimAI
        #[arg(long, value_name = "FILE", required_unless_present_any = ["flows", "sizes"])]
        topology: Option<PathBuf>,
        /// A flow file of HPCC or ns3-rdma
        #[arg(long, value_name = "FILE")]
        flows: Option<PathBuf>,
        /// A cumulative distribution of flow sizes
        #[arg(long, value_name = "FILE")]
        sizes: Option<PathBuf>,
        /// What the flows' columns mean, if that is ambiguous: hpcc or ns3-rdma
        #[arg(long)]
        columns: Option<Columns>,
    },
    /// Topologies and connection matrices of htsim
    #[command(arg_required_else_help = true)]
    Htsim {
        /// A .topo file
        #[arg(long, value_name = "FILE", required_unless_present = "matrix")]
        topology: Option<PathBuf>,
        /// A .cm file
        #[arg(long, value_name = "FILE", alias = "flows")]
        matrix: Option<PathBuf>,
        /// The unit of its start times: ps or us
        #[arg(long)]
        start_unit: Option<StartUnit>,
    },
}

pub(super) fn import(
    Arguments { format, out, force, json }: &Arguments,
) -> Result<ExitStatus, Failure> {
    let (scenario, notes, measurement) = match format {
        Format::Device(format) => return of_devices(format, out, *force, *json),
        Format::Simulator(format) => {
            simulator(format).map(|Imported { scenario, notes }| (Some(scenario), notes, None))?
        }
        Format::Measurement(format) => {
            measured(format).map(|lab::Imported { measurement, notes }| {
                (measurement.measured.scenario.clone(), notes, Some(measurement))
            })?
        }
    };
    let mut texts = Vec::new();
    if let Some(scenario) = &scenario {
        // Nothing is written that `run` would refuse.
        Simulation::new(&Scenario::from_value("the imported scenario", scenario)?)?;
        texts.push(("scenario.json", laid_out(scenario, 0) + "\n"));
    }
    texts.extend(
        measurement
            .iter()
            .map(|each| ("result.json", format!("{:#}\n", crate::scenario::json(each)))),
    );
    write(out, &texts, *force)?;
    let notes = String::from_iter(
        notes.iter().map(|note| format!("- {}\n", note.replace(char::is_control, "?"))),
    );
    let [own, result] =
        ["scenario.json", "result.json"].map(|name| out.join(name).display().to_string());
    let summary =
        measurement.as_ref().map_or(String::new(), |each| report::measurement(each) + "\n");
    let next = match (scenario, measurement) {
        (_, None) => format!("Wrote {own}. Next: rocelab run {own}"),
        (None, _) => format!("Wrote {result}. Next: rocelab compare SCENARIO {result}"),
        _ => format!(
            "Wrote result.json, and a scenario.json that is like it, in {0}.\nNext: rocelab compare {own} {0}",
            out.display()
        ),
    };
    if *json {
        files::note(&format!("{notes}{next}"));
    }
    files::print(&if *json {
        texts.remove(texts.len() - 1).1
    } else {
        format!("{summary}{notes}{next}\n")
    })?;
    Ok(ExitStatus::Passed)
}

fn of_devices(
    format: &devices::Format,
    out: &Path,
    force: bool,
    json: bool,
) -> Result<ExitStatus, Failure> {
    let mut ledger = ImportAccount::default();
    let (name, value) = devices::import(format, &mut ledger)?;
    let account = serde_json::json!({ "format": crate::experiment::FORMAT, "understood": ledger.entries(true), "assumed": ledger.assumed, "not_modelled": ledger.entries(false) });
    let texts = [(name, laid_out(&value, 0) + "\n"), ("import.json", laid_out(&account, 0) + "\n")];
    write(out, &texts, force)?;
    let file = out.join(name).display().to_string();
    let key = if name == "topology.json" { "topology" } else { "include" };
    let next = format!(
        "Wrote {file}, and this list in import.json.\nNext: put \"{key}\": {} in a scenario, and run `rocelab check` on it",
        Value::from(file.clone())
    );
    if json {
        files::note(&next);
    }
    files::print(&if json {
        texts[1].1.clone()
    } else {
        format!("{}{next}\n", report::ledger(&ledger))
    })
    .map(|()| ExitStatus::Passed)
}

fn write(out: &Path, texts: &[(&str, String)], force: bool) -> Result<(), Failure> {
    let differs = |(name, text): &&(&str, String)| {
        std::fs::read(out.join(name)).is_ok_and(|there| there != text.as_bytes())
    };
    if let Some((name, _)) = texts.iter().find(differs).filter(|_| !force) {
        return Err(Failure::new(
            format!("{} exists already", out.join(name).display()),
            "name another folder, or pass --force",
        ));
    }
    let mut folder = Folder::create(out)?;
    texts.iter().try_for_each(|(name, text)| folder.add_text(name, text))?;
    folder.commit()
}

/// A file, or a folder with a file or a folder for each device.
fn dump(path: &Path) -> Result<Dump, Error> {
    if !path.is_dir() {
        return Ok(vec![(SWITCH.into(), Source::read_output(path)?)]);
    }
    let mut dump = Dump::new();
    for device in files::entries(path)? {
        for file in if device.is_dir() { files::entries(&device)? } else { vec![device.clone()] } {
            dump.push((devices::stem(&device), Source::read_output(&file)?));
        }
    }
    Ok(dump)
}

fn measured(format: &Measurement) -> Result<lab::Imported, Error> {
    let read = |files: &[PathBuf]| {
        files.iter().map(|file| Source::read_output(file)).collect::<Result<Vec<_>, _>>()
    };
    match format {
        Measurement::Perftest { files, rate } => lab::perftest::import(&read(files)?, *rate),
        Measurement::NcclTests { files, rate, collective } => {
            lab::nccl::import(&read(files)?, *collective, *rate)
        }
        Measurement::Counters { files, uplinks, lossless } => {
            let dumps = files.iter().map(|path| dump(path)).collect::<Result<Vec<_>, _>>()?;
            lab::counters::import(
                &dumps,
                &Context { lossless, uplinks: uplinks.as_ref().map(|names| &names.0[..]) },
            )
        }
    }
}

fn simulator(format: &Simulator) -> Result<Imported, Error> {
    let read = |file: &Option<PathBuf>| file.as_deref().map(Source::read).transpose();
    Ok(match format {
        Simulator::Hpcc { config: file, topology, flows, dcqcn } => {
            let source = Source::read(file)?;
            let config = Config::new(&source);
            let input = |given: &Option<PathBuf>, key, flag| -> Result<Source, Error> {
                read(given)?
                    .map_or_else(|| Source::read(&beside(file, config.file(key, flag)?)), Ok)
            };
            ns3::hpcc(
                &config,
                &input(topology, "TOPOLOGY_FILE", "--topology")?,
                &input(flows, "FLOW_FILE", "--flows")?,
                *dcqcn,
            )?
        }
        Simulator::Ns3 { topology, flows, sizes, columns } => ns3::import(
            read(topology)?.as_ref(),
            read(flows)?.as_ref(),
            read(sizes)?.as_ref(),
            *columns,
        )?,
        Simulator::Htsim { topology, matrix, start_unit } => {
            htsim::import(read(topology)?.as_ref(), read(matrix)?.as_ref(), *start_unit)?
        }
    })
}

/// A config names its files from ns-3's working directory, which is its own folder or one above.
fn beside(config: &Path, name: &str) -> PathBuf {
    let folder = config.parent().unwrap_or(Path::new(""));
    let name = Path::new(name);
    let places = [
        folder.join(name),
        folder.join("..").join(name),
        name.to_owned(),
        folder.join(name.file_name().unwrap_or_default()),
    ];
    places.iter().find(|place| place.is_file()).unwrap_or(&places[0]).clone()
}

/// JSON with a line for each link, flow, override and queue, so that a long scenario stays readable.
fn laid_out(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let block = |open, items: Vec<String>, close| {
        format!("{open}\n  {indent}{}\n{indent}{close}", items.join(&format!(",\n  {indent}")))
    };
    match value {
        Value::Object(map)
            if !map.is_empty()
                && (depth < 2
                    || map.values().any(Value::is_array)
                    || value.get("3").is_some_and(Value::is_object)) =>
        {
            block(
                '{',
                map.iter()
                    .map(|(key, child)| {
                        format!("{}: {}", Value::from(key.as_str()), laid_out(child, depth + 1))
                    })
                    .collect(),
                '}',
            )
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            block('[', items.iter().map(|item| laid_out(item, depth + 1)).collect(), ']')
        }
        _ => value.to_string(),
    }
}
