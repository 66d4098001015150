//! A job's step times, from a CSV file.

use super::table::Table;
use super::time::{Clock, seconds, since_1970};
use crate::Error;
use crate::results::telemetry::JobStep;

/// More steps than this are merged with their neighbours.
const MAX_STORED: usize = 4096;
const MAX_STEPS: usize = 10_000_000;
const UNITS: [(&str, f64); 7] = [
    ("ns", 1e-9),
    ("us", 1e-6),
    ("ms", 1e-3),
    ("s", 1.0),
    ("sec", 1.0),
    ("secs", 1.0),
    ("seconds", 1.0),
];

/// A column, and the seconds in the unit that its title gives.
type Column = (usize, Option<f64>);

#[derive(Debug, Default)]
pub(super) struct Columns {
    start: Option<Column>,
    end: Option<Column>,
    duration: Option<Column>,
}

impl Columns {
    /// `None` if the table is not of steps.
    pub fn of(header: &[String]) -> Option<Self> {
        let mut columns = Self::default();
        let mut is_of_steps = false;
        for (index, title) in header.iter().enumerate() {
            let title = title.to_lowercase();
            let mut words = Vec::from_iter(
                title.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()),
            );
            let unit = UNITS.iter().find(|it| words.last() == Some(&it.0)).map(|it| it.1);
            words.truncate(words.len() - usize::from(unit.is_some()));
            let is_step = matches!(words.first(), Some(&("step" | "iteration" | "iter")));
            let column = match words[usize::from(is_step)..] {
                ["start" | "begin"] | ["start", "time"] => &mut columns.start,
                ["end" | "finish" | "timestamp" | "date"] | ["end", "time"] => &mut columns.end,
                ["time"] if !is_step && unit.is_none() => &mut columns.end,
                ["time" | "duration" | "elapsed"] | ["elapsed", "time"] => &mut columns.duration,
                [] if unit.is_some() => &mut columns.duration,
                _ => {
                    is_of_steps |= is_step && words.len() == 1;
                    continue;
                }
            };
            column.get_or_insert((index, unit));
        }
        let has_two = columns.duration.is_some() || columns.start.is_some();
        (is_of_steps || has_two).then_some(columns)
    }
}

pub(super) fn read(
    table: Table,
    columns: &Columns,
    clock: &Clock,
    steps: &mut Vec<JobStep>,
) -> Result<(), Error> {
    if columns.start.or(columns.end).is_none() {
        let cause = "its steps have no times of day, so they cannot be set beside the counters";
        return Err(Error::new("", cause, "add a column `end`, as in 2026-01-01T14:30:00Z"));
    }
    let mut previous = None;
    table.for_each(|row| {
        let time = |column: Option<Column>| {
            let parse = |(index, unit): Column| match row[index].parse().ok().zip(unit) {
                Some((number, unit)) => since_1970(number, 1e6 * unit),
                None => clock.parse(&row[index]),
            };
            column.map(|column| parse(column).map(seconds)).transpose()
        };
        let duration =
            columns.duration.map(|(index, unit)| duration(&row[index], unit)).transpose()?;
        let span = match (time(columns.start)?, time(columns.end)?, duration) {
            (Some(start), Some(end), _) => Some([start, end]),
            (Some(start), None, Some(duration)) => Some([start, start + duration]),
            (None, Some(end), Some(duration)) => Some([end - duration, end]),
            (start, end, _) => {
                let now = start.or(end).unwrap_or_default();
                previous.replace(now).map(|before| [before, now])
            }
        };
        if span.is_some_and(|[start, end]| end < start) {
            return Err(Error::new(
                "",
                "a step ends before it starts",
                "sort the rows, earliest first",
            ));
        }
        if steps.len() == MAX_STEPS {
            return Err(Error::new(
                "",
                format!("it is over the limit of {MAX_STEPS} steps"),
                "give a part",
            ));
        }
        steps.extend(span.map(|[start_s, end_s]| JobStep {
            start_s,
            end_s,
            seconds: duration.unwrap_or(end_s - start_s),
        }));
        Ok(())
    })
}

/// In seconds. A bare number is in the title's `unit`, or in seconds.
fn duration(cell: &str, unit: Option<f64>) -> Result<f64, Error> {
    let bare = cell.parse::<f64>().ok().map(|number| number * unit.unwrap_or(1.0));
    let with_unit = || cell.parse().ok().map(|time: crate::units::Time| time.as_us() / 1e6);
    let duration = bare.or_else(with_unit).filter(|seconds| (0.0..1e7).contains(seconds));
    duration.ok_or_else(|| {
        Error::new("", format!("`{cell}` is no step's time"), "write it like 1.5 or 1500ms")
    })
}

/// The steps in order, with neighbours merged if they are too many.
pub(super) fn merged(mut steps: Vec<JobStep>) -> Vec<JobStep> {
    steps.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    let merge = |some: &[JobStep]| JobStep {
        start_s: some[0].start_s,
        end_s: some[some.len() - 1].end_s,
        seconds: some.iter().map(|step| step.seconds).sum::<f64>() / some.len() as f64,
    };
    steps.chunks(steps.len().div_ceil(MAX_STORED).max(1)).map(merge).collect()
}
