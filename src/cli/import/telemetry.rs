//! `rocelab import telemetry`.

use std::path::PathBuf;

use clap::Args;

use super::devices::device_name;
use crate::interop::lab::ImportedMeasurement;
use crate::interop::telemetry::{self, Clock, Mapping, Options, TelemetryFile};
use crate::results::telemetry::MeasuredSeries;
use crate::units::Time;
use crate::{Error, store};

#[derive(Debug, Args)]
pub(super) struct Arguments {
    /// Files of gnmic, Prometheus or Grafana, and a CSV of the job's steps. A folder is one scrape, with a file named after each device
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// A JSON file that names the series, nodes, ports and queues that are not known
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// The zone of times that have none, such as UTC, +02:00 or Europe/Berlin
    #[arg(long, allow_hyphen_values = true)]
    zone: Option<String>,
    /// The device of series that name none
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// The time between saved scrapes that have no times, such as 15s
    #[arg(long, value_name = "TIME")]
    interval: Option<Time>,
    /// Leave out samples before this time, such as 2026-01-01T14:30:00Z
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Leave out samples after this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// The priorities that are lossless
    #[arg(long, value_name = "N,N", value_delimiter = ',', default_value = "3", value_parser = clap::value_parser!(u8).range(0..8))]
    lossless: Vec<u8>,
}

pub(super) fn import(
    arguments: &Arguments,
) -> Result<(ImportedMeasurement, MeasuredSeries), Error> {
    let Arguments { files, map, zone, node, interval, from, until, lossless } = arguments;
    if interval.is_some_and(|time| time < Time::from_us(1)) {
        return Err(Error::new(
            "--interval",
            "is too short",
            "give the time between scrapes, such as 15s",
        ));
    }
    let mut all = Vec::new();
    for (scrape, path) in (0..).zip(files) {
        if path.is_dir() {
            let named =
                |path: PathBuf| TelemetryFile { node: Some(device_name(&path)), path, scrape };
            all.extend(store::list_folder(path)?.into_iter().map(named));
        } else {
            all.push(TelemetryFile { path: path.clone(), node: node.clone(), scrape });
        }
    }
    let options = Options {
        mapping: &map.as_deref().map(Mapping::read).transpose()?.unwrap_or_default(),
        clock: &Clock::new(zone.as_deref())?,
        lossless,
        interval_s: interval.map(|time| time.as_us() / 1e6),
        window: [from.as_deref(), until.as_deref()],
    };
    telemetry::import(&all, &options)
}
