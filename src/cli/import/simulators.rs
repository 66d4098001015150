//! `rocelab import` of other simulators' files.

use std::path::{Path, PathBuf};

use clap::Subcommand;

use crate::Error;
use crate::interop::Imported;
use crate::interop::htsim::{self, Devices, StartUnit};
use crate::interop::ns3::{self, Columns, Config};
use crate::scenario::Source;

#[derive(Debug, Subcommand)]
pub(super) enum Format {
    /// A whole run of the HPCC ns-3 simulator, with its device model
    Hpcc {
        /// The simulator's config file
        config: PathBuf,
        /// Read this file in place of the config's TOPOLOGY_FILE
        #[arg(long, value_name = "FILE")]
        topology: Option<PathBuf>,
        /// Read this file in place of the config's FLOW_FILE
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
        /// The unit of the matrix's start times: ps or us [default with --uec: us]
        #[arg(long)]
        start_unit: Option<StartUnit>,
        /// Use uet-htsim's defaults: NSCC, spraying, and switches that trim
        #[arg(long)]
        uec: bool,
        /// With --uec, the bytes of a packet with its headers, as uet-htsim's -mtu
        #[arg(long, value_name = "BYTES", requires = "uec", default_value_t = 4150, value_parser = clap::value_parser!(u64).range(128..=15_000))]
        mtu: u64,
    },
}

pub(super) fn import(format: &Format) -> Result<Imported, Error> {
    let read = |file: &Option<PathBuf>| file.as_deref().map(Source::read_data).transpose();
    Ok(match format {
        Format::Hpcc { config: file, topology, flows, dcqcn } => {
            let source = Source::read(file)?;
            let config = Config::new(&source);
            let input = |given: &Option<PathBuf>, key, flag| -> Result<Source, Error> {
                read(given)?.map_or_else(
                    || Source::read_data(&find_input(file, config.file(key, flag)?)),
                    Ok,
                )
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
        Format::Htsim { topology, matrix, start_unit, uec, mtu } => {
            let devices = if *uec { Devices::Uec { mtu: *mtu } } else { Devices::Default };
            htsim::import(read(topology)?.as_ref(), read(matrix)?.as_ref(), *start_unit, devices)?
        }
    })
}

/// Finds a file that `config` names. The name is relative to ns-3's working directory, which is
/// usually the config's folder or the one above.
fn find_input(config: &Path, name: &str) -> PathBuf {
    let folder = config.parent().unwrap_or(Path::new(""));
    let name = Path::new(name);
    let candidates = [
        folder.join(name),
        folder.join("..").join(name),
        name.to_owned(),
        folder.join(name.file_name().unwrap_or_default()),
    ];
    candidates.iter().find(|path| path.is_file()).unwrap_or(&candidates[0]).clone()
}
