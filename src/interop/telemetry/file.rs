//! Opens a file of telemetry, and finds its format from how it begins.

use std::fs::File;
use std::io::{BufReader, Cursor, Read};

use super::collector::Collector;
use super::labels::SeriesName;
use super::lines::cannot_read;
use super::options::TelemetryFile;
use super::table::Table;
use super::{grafana, json, prometheus, steps};
use crate::Error;
use crate::results::telemetry::JobStep;
use crate::scenario::inputs;

/// How much of a file is looked at for its format.
const START_BYTES: u64 = 1 << 16;

pub(super) fn read(
    file: &TelemetryFile,
    collector: &mut Collector,
    steps: &mut Vec<JobStep>,
) -> Result<(), Error> {
    inputs::add(&file.path);
    collector.begin_file(file);
    read_any(file, collector, steps).map_err(|mut error| {
        let line = error.0.file.take().unwrap_or_default();
        error.0.file = Some(format!("{}{line}", file.path.display()));
        error
    })
}

fn read_any(
    file: &TelemetryFile,
    collector: &mut Collector,
    steps: &mut Vec<JobStep>,
) -> Result<(), Error> {
    let bytes = File::open(&file.path).map_err(cannot_read)?;
    let bytes: Box<dyn Read> = match file.path.extension().is_some_and(|end| end == "gz") {
        true => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        false => Box::new(bytes),
    };
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut text = decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
    let mut start = Vec::new();
    text.by_ref().take(START_BYTES).read_to_end(&mut start).map_err(cannot_read)?;
    let start_text = String::from_utf8_lossy(&start).into_owned();
    let mut input = BufReader::with_capacity(1 << 16, Cursor::new(start).chain(text));
    let mut lines = start_text.lines().map(str::trim).filter(|line| !line.is_empty());
    match lines.clone().next() {
        None => Err(Error::new("", "it is empty", "save it again")),
        Some(first) if first.starts_with(['{', '[']) => json::read(input, collector),
        _ if lines.any(is_exposition) => prometheus::read_text(&mut input, collector),
        _ => {
            let table = Table::new(input)?;
            match steps::Columns::of(&table.header) {
                Some(columns) => steps::read(table, &columns, collector.options.clock, steps),
                None => grafana::read(table, collector),
            }
        }
    }
}

fn is_exposition(line: &str) -> bool {
    let is_sample = |(series, rest): (SeriesName, &str)| {
        series.name.contains('_')
            && series.name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c))
            && rest.split_whitespace().next().is_some_and(|value| value.parse::<f64>().is_ok())
    };
    line.starts_with("# TYPE ") || SeriesName::parse(line).is_some_and(is_sample)
}
