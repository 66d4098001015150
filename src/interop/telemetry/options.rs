//! The files to import, and what the user has said of them.

use std::path::PathBuf;

use super::mapping::Mapping;
use super::time::Clock;

/// One file, and what its place among the others says of it.
#[derive(Debug)]
pub(crate) struct TelemetryFile {
    pub path: PathBuf,
    /// The node of the series that name none.
    pub node: Option<String>,
    /// Which scrape it is, if its samples have no times.
    pub scrape: u32,
}

#[derive(Debug)]
pub(crate) struct Options<'a> {
    pub mapping: &'a Mapping,
    pub clock: &'a Clock,
    pub lossless: &'a [u8],
    /// The seconds between scrapes that have no times.
    pub interval_s: Option<f64>,
    /// The times between which samples are kept.
    pub window: [Option<&'a str>; 2],
}
