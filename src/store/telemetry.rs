//! The `series.csv` of imported telemetry.

use std::path::Path;

use super::error::damaged;
use super::names;
use super::read::{file_in, read_stored};
use crate::Error;
use crate::results::measured::Measured;
use crate::results::signals::Signal;
use crate::results::tables::CsvText;
use crate::results::telemetry::{MeasuredBin, MeasuredSeries, Telemetry};
use crate::scenario::inputs;
use crate::units::number::significant;

const FIRST_COLUMNS: [&str; 5] = ["device", "start_s", "end_s", "tx_gbps", "rx_gbps"];

/// A row for each port and bin, and a column for each signal that some port has.
pub(super) fn series_csv(series: &MeasuredSeries) -> String {
    let all: crate::results::signals::Signals = series.totals().iter().sum();
    let signals = Vec::from_iter(all.known().map(|(signal, _)| signal));
    let mut table = csv::Writer::from_writer(Vec::new());
    let header = FIRST_COLUMNS.into_iter().chain(signals.iter().map(|signal| signal.key()));
    table.write_record(header).expect("it is in memory");
    for (device, bins) in &series.ports {
        for (bin, edges) in bins.iter().zip(series.edges.windows(2)) {
            let known = |value: f64| Some(value).filter(|value| !value.is_nan());
            let rates = bin.gbps.map(|gbps| known(significant(gbps, 7)));
            let counts =
                signals.iter().map(|&signal| known((1e3 * bin.signals[signal]).round() / 1e3));
            table
                .serialize((CsvText(device), edges, rates, Vec::from_iter(counts)))
                .expect("it is in memory");
        }
    }
    String::from_utf8(table.into_inner().expect("it is in memory")).expect("made of text")
}

/// What the measurement at `path` has of its course in time, if it is telemetry with times.
pub(crate) fn read(path: &Path) -> Result<Option<(Telemetry, MeasuredSeries)>, Error> {
    #[derive(serde::Deserialize)]
    struct Stored {
        measured: Option<Measured>,
    }
    let result = file_in(path, names::RESULT);
    let file = result.with_file_name(names::SERIES);
    // If the result has been renamed, the series beside it may be another's.
    if !result.ends_with(names::RESULT) || !result.exists() || !file.exists() {
        return Ok(None);
    }
    let stored: Stored = read_stored(&result)?;
    let Some(telemetry) = stored.measured.and_then(|it| it.telemetry) else { return Ok(None) };
    inputs::add(&file);
    let series = read_series(&file).map_err(|cause| damaged(&file, &format!(": {cause}")))?;
    Ok((series.bins() > 0).then_some((telemetry, series)))
}

/// A device, the edges of its bin, its rates and its counts.
type Row = (String, [f64; 2], [Option<f64>; 2], Vec<Option<f64>>);

fn read_series(file: &Path) -> Result<MeasuredSeries, Box<dyn std::error::Error>> {
    let mut table = csv::Reader::from_path(file)?;
    let header = table.headers()?.iter().skip(FIRST_COLUMNS.len());
    let signals = Vec::from_iter(header.map(|key| Signal::ALL.iter().find(|it| it.key() == key)));
    let mut series = MeasuredSeries::default();
    for row in table.records() {
        let (device, [start, end], gbps, counts): Row = row?.deserialize(None)?;
        let mut bin =
            MeasuredBin { gbps: gbps.map(|it| it.unwrap_or(f64::NAN)), ..MeasuredBin::default() };
        for (signal, count) in signals.iter().zip(counts) {
            signal.zip(count).into_iter().for_each(|(&signal, count)| bin.signals[signal] = count);
        }
        series.ports.entry(device).or_default().push(bin);
        if series.ports.len() == 1 {
            series.edges.pop();
            series.edges.extend([start, end]);
        }
    }
    match series.ports.values().all(|bins| bins.len() == series.bins()) {
        true => Ok(series),
        false => Err("its ports have different numbers of rows".into()),
    }
}
