//! `rocelab import` of benchmarks' output and of counters.

use std::path::{Path, PathBuf};

use clap::Subcommand;

use super::devices::device_name;
use crate::cli::input::{Names, parse_names};
use crate::interop::lab::counters::{Dump, SwitchFacts, UNNAMED_SWITCH};
use crate::interop::lab::{self, ImportedTest, ImportedTests, nccl::Collective};
use crate::scenario::Source;
use crate::units::Rate;
use crate::{Error, store};

#[derive(Debug, Subcommand)]
pub(super) enum Format {
    /// The output of ib_write_bw, ib_read_lat and the other perftest tools, as text or JSON
    Perftest {
        /// Output files. Runs that are alike are repeats, and several tests get a folder each
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The rate of the link, which the output does not state
        #[arg(long)]
        rate: Option<Rate>,
    },
    /// The output of all_reduce_perf and the other nccl-tests programs, as text or JSON
    NcclTests {
        /// Output files. Runs that are alike are repeats, and several tests get a folder each
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The rate of each NIC, which the output does not state
        #[arg(long)]
        rate: Option<Rate>,
        /// The one collective to import, or the one that the output does not name: all_reduce, all_gather, reduce_scatter, broadcast, all_to_all or sendrecv
        #[arg(long)]
        collective: Option<Collective>,
    },
    /// Counters of NICs (ethtool -S, rdma statistic, hw_counters) and of SONiC, EOS and NVUE switches
    Counters {
        /// For each device, one dump from before a run and one from after it; or two folders of dumps
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The switches' ports that are uplinks, such as 'Ethernet[49-64]'
        #[arg(long, value_name = "NAMES", value_parser = parse_names)]
        uplinks: Option<Names>,
        /// The priorities that are lossless, in addition to any that paused
        #[arg(long, value_name = "N,N", value_delimiter = ',', default_value = "3", value_parser = clap::value_parser!(u8).range(0..8))]
        lossless: Vec<u8>,
    },
}

pub(super) fn import(format: &Format) -> Result<ImportedTests, Error> {
    let read = |files: &[PathBuf]| {
        files.iter().map(|file| Source::read_output(file)).collect::<Result<Vec<_>, _>>()
    };
    match format {
        Format::Perftest { files, rate } => lab::perftest::import(&read(files)?, *rate),
        Format::NcclTests { files, rate, collective } => {
            lab::nccl::import(&read(files)?, *collective, *rate)
        }
        Format::Counters { files, uplinks, lossless } => {
            let dumps = files.iter().map(|path| read_dump(path)).collect::<Result<Vec<_>, _>>()?;
            let imported = lab::counters::import(
                &dumps,
                &SwitchFacts { lossless, uplinks: uplinks.as_ref().map(|names| &names.0[..]) },
            )?;
            let test = ImportedTest { kind: "counters".into(), place: String::new(), imported };
            Ok(ImportedTests { tests: vec![test], skipped: Vec::new() })
        }
    }
}

/// The folder of each test among several: its kind, with a number if others share that.
pub(super) fn folder_names(tests: &[ImportedTest]) -> Vec<String> {
    let name = |(index, test): (usize, &ImportedTest)| {
        let alike =
            |tests: &[ImportedTest]| tests.iter().filter(|each| each.kind == test.kind).count();
        match alike(tests) {
            1 => test.kind.clone(),
            _ => format!("{}-{}", test.kind, alike(&tests[..=index])),
        }
    };
    tests.iter().enumerate().map(name).collect()
}

/// Reads the counters of one moment: a file, or a folder with a file or a folder for each device.
fn read_dump(path: &Path) -> Result<Dump, Error> {
    if !path.is_dir() {
        return Ok(vec![(UNNAMED_SWITCH.into(), Source::read_output(path)?)]);
    }
    let mut dump = Dump::new();
    for device in store::list_folder(path)? {
        for file in
            if device.is_dir() { store::list_folder(&device)? } else { vec![device.clone()] }
        {
            dump.push((device_name(&device), Source::read_output(&file)?));
        }
    }
    Ok(dump)
}
