//! The CSV files of Grafana's inspector, raw or formatted.

use csv::StringRecord;
use indexmap::IndexMap;

use super::collector::Collector;
use super::labels::SeriesName;
use super::table::Table;
use super::time::Micros;
use crate::Error;

/// Grafana's prefixes, and its units in bytes, packets or microseconds.
const PREFIXES: [(&str, f64); 15] = [
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
    ("Mil", 1e6),
    ("Bil", 1e9),
    ("Tri", 1e12),
    ("Quadr", 1e15),
    ("k", 1e3),
    ("K", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("", 1.0),
];
const UNITS: [(&str, f64); 5] = [("B", 1.0), ("b", 0.125), ("p", 1.0), ("c", 1.0), ("", 1.0)];
const TIMES: [(&str, f64); 7] =
    [("ns", 1e-3), ("µs", 1.0), ("μs", 1.0), ("us", 1.0), ("ms", 1e3), ("s", 1e6), ("%", 1e4)];

/// One column, or one series of a file that has a row for each sample.
struct Column {
    series: SeriesName,
    /// A first rate and its time, which wait until the step is known.
    first_rate: Option<(Micros, f64)>,
}

struct Reader<'r, 'c> {
    collector: &'r mut Collector<'c>,
    columns: IndexMap<String, Column>,
    /// The time of the last row, and from the one before to it.
    last: Option<Micros>,
    step: Option<Micros>,
}

pub(super) fn read(table: Table, collector: &mut Collector) -> Result<(), Error> {
    let header = table.header.clone();
    let titled = |title: &str| header.iter().position(|own| own.eq_ignore_ascii_case(title));
    let time = ["time", "timestamp", "date", "datetime"].into_iter().find_map(titled);
    let time =
        time.ok_or_else(|| Error::new("", "no column is named Time", "name that of the times so"))?;
    let long = titled("series").zip(titled("value"));
    let mut reader = Reader { collector, columns: IndexMap::new(), last: None, step: None };
    table.for_each(|row: &StringRecord| {
        let now = reader.collector.options.clock.parse(&row[time])?;
        let step = reader.last.replace(now).map(|last| now - last).filter(|&step| step > 0);
        reader.step = reader.step.into_iter().chain(step).min();
        match long {
            Some((series, value)) => reader.add(&row[series], now, &row[value]),
            None => {
                let cells = header.iter().zip(row).enumerate().filter(|(index, _)| *index != time);
                cells.into_iter().try_for_each(|(_, (title, cell))| reader.add(title, now, cell))
            }
        }
    })?;
    let waiting = reader.columns.values().filter_map(|it| Some((&it.series, it.first_rate?)));
    for (series, (time, rate)) in waiting {
        let cause = "its rates have no step, since no time follows an earlier one";
        let step = reader.step.ok_or_else(|| Error::new("", cause, "sort it, earliest first"))?;
        if let Some(handle) = reader.collector.handle(series)? {
            reader.collector.add_rate(handle, time, step, rate)?;
        }
    }
    Ok(())
}

impl Reader<'_, '_> {
    fn add(&mut self, legend: &str, time: Micros, cell: &str) -> Result<(), Error> {
        if ["", "null", "undefined", "-", "N/A"].contains(&cell) {
            return Ok(());
        }
        if !self.columns.contains_key(legend) {
            let parsed = SeriesName::parse(legend).filter(|(_, rest)| rest.trim().is_empty());
            let series =
                parsed.map_or(SeriesName { name: legend.into(), labels: Vec::new() }, |it| it.0);
            self.columns.insert(legend.into(), Column { series, first_rate: None });
        }
        let column = &mut self.columns[legend];
        let Some(handle) = self.collector.handle(&column.series)? else { return Ok(()) };
        let (value, has_rate_unit) = value(cell).ok_or_else(|| {
            Error::new(
                "",
                format!("`{cell}` is no number in a known unit"),
                "export the data unformatted",
            )
        })?;
        if cell.parse::<f64>().is_err() {
            self.collector
                .notes
                .insert("formatted values are rounded; unformatted data is exact".into());
        }
        if !handle.is_rate.unwrap_or(has_rate_unit || column.series.name.is_empty()) {
            return self.collector.add(handle, Some(time), value);
        }
        let Some(step) = self.step else {
            column.first_rate = Some((time, value));
            return Ok(());
        };
        let mut rates = column.first_rate.take().into_iter().chain([(time, value)]);
        rates.try_for_each(|(time, rate)| self.collector.add_rate(handle, time, step, rate))
    }
}

/// A cell's value in bytes, packets or microseconds, and whether its unit is that of a rate.
fn value(cell: &str) -> Option<(f64, bool)> {
    if let Ok(plain) = cell.parse() {
        return Some((plain, false));
    }
    let (number, unit) = cell.split_at(cell.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let unit = unit.trim();
    let per_second = unit.strip_suffix("/s").or(unit.strip_suffix("ps"));
    let bare = per_second.unwrap_or(unit);
    let prefixed = PREFIXES.iter().find_map(|(prefix, scale)| {
        let rest = bare.strip_prefix(prefix)?.trim();
        UNITS.iter().find(|it| it.0 == rest).map(|it| scale * it.1)
    });
    let factor = prefixed.or(TIMES.iter().find(|it| it.0 == bare).map(|it| it.1))?;
    Some((number.parse::<f64>().ok()? * factor, per_second.is_some() || unit == "%"))
}
