//! `rocelab import`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::Value;

use super::files::{self, Folder};
use super::{Failure, Verdict};
use crate::interop::Imported;
use crate::interop::htsim::{self, StartUnit};
use crate::interop::ns3::{self, Columns, Config};
use crate::scenario::Source;
use crate::{Error, Scenario, Simulation};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    format: Format,
    /// The folder to write scenario.json in
    #[arg(long, value_name = "DIR", global = true, default_value = ".")]
    out: PathBuf,
    /// Replace a scenario.json that is there and differs
    #[arg(long, global = true)]
    force: bool,
}

#[derive(Debug, Subcommand)]
enum Format {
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

pub(super) fn import(Arguments { format, out, force }: &Arguments) -> Result<Verdict, Failure> {
    let read = |file: &Option<PathBuf>| file.as_deref().map(Source::read).transpose();
    let Imported { scenario, notes } = match format {
        Format::Hpcc { config: file, topology, flows, dcqcn } => {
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
        Format::Ns3 { topology, flows, sizes, columns } => ns3::import(
            read(topology)?.as_ref(),
            read(flows)?.as_ref(),
            read(sizes)?.as_ref(),
            *columns,
        )?,
        Format::Htsim { topology, matrix, start_unit } => {
            htsim::import(read(topology)?.as_ref(), read(matrix)?.as_ref(), *start_unit)?
        }
    };
    // Nothing is written that `run` would refuse.
    Simulation::new(&Scenario::from_value("the imported scenario", &scenario)?)?;
    let (text, file) = (laid_out(&scenario, 0) + "\n", out.join("scenario.json"));
    if !force && std::fs::read(&file).is_ok_and(|there| there != text.as_bytes()) {
        return Err(Failure::new(
            format!("{} exists already", file.display()),
            "name another folder, or pass --force",
        ));
    }
    let mut folder = Folder::create(out)?;
    folder.add_text("scenario.json", &text)?;
    folder.commit()?;
    let notes = notes.iter().map(|note| format!("- {}\n", note.replace(char::is_control, "?")));
    files::print(&format!(
        "{}Wrote {1}. Next: rocelab run {1}\n",
        String::from_iter(notes),
        file.display()
    ))?;
    Ok(Verdict::Passed)
}

/// A config names its files from ns-3's working directory, which is its own folder or one above.
fn beside(config: &Path, name: &str) -> PathBuf {
    let (folder, name) = (config.parent().unwrap_or(Path::new("")), Path::new(name));
    let places = [
        folder.join(name),
        folder.join("..").join(name),
        name.to_owned(),
        folder.join(name.file_name().unwrap_or_default()),
    ];
    places.iter().find(|place| place.is_file()).unwrap_or(&places[0]).clone()
}

/// JSON with a line for each link, flow and override, so that a long scenario stays readable.
fn laid_out(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let block = |open, items: Vec<String>, close| {
        format!("{open}\n  {indent}{}\n{indent}{close}", items.join(&format!(",\n  {indent}")))
    };
    match value {
        Value::Object(map) if depth < 2 || map.values().any(Value::is_array) => block(
            '{',
            map.iter()
                .map(|(key, child)| format!("\"{key}\": {}", laid_out(child, depth + 1)))
                .collect(),
            '}',
        ),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            block('[', items.iter().map(|item| laid_out(item, depth + 1)).collect(), ']')
        }
        _ => value.to_string(),
    }
}
