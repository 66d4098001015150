//! Times as telemetry writes them, in microseconds since 1970.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::Error;

pub(super) type Micros = i64;

/// The first moment of the year 3000.
const LATEST: f64 = 3.25e16;

/// Reads times, in the zone that the user gave for those that have none.
#[derive(Debug, Clone, Default)]
pub(crate) struct Clock(Option<TimeZone>);

impl Clock {
    /// `zone` is a name such as `Europe/Berlin` or `UTC`, or an offset such as `+02:00`.
    pub fn new(zone: Option<&str>) -> Result<Self, Error> {
        let parse = |zone: &str| {
            jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(zone.trim()).map_err(|_| {
                let remedy = "write it like UTC, +02:00 or Europe/Berlin";
                Error::new("--zone", format!("`{zone}` is not a time zone"), remedy)
            })
        };
        zone.map(parse).transpose().map(Self)
    }

    /// A date and time, or the seconds, milliseconds, microseconds or nanoseconds since 1970.
    pub(super) fn parse(&self, text: &str) -> Result<Micros, Error> {
        let text = text.trim();
        if let Ok(number) = text.parse::<f64>() {
            let unit = [(1e17, 1e-3), (1e14, 1.0), (1e11, 1e3)].iter().find(|it| number >= it.0);
            return since_1970(number, unit.map_or(1e6, |it| it.1));
        }
        if let Ok(time) = text.parse::<Timestamp>() {
            return Ok(time.as_microsecond());
        }
        let civil = text.parse::<DateTime>().map_err(|_| {
            let remedy = "write it like 2026-01-01T14:30:00Z, or in seconds since 1970";
            Error::new("", format!("`{text}` is not a time"), remedy)
        })?;
        let zone = self.0.as_ref().ok_or_else(|| {
            let remedy = "give --zone, as in UTC or Europe/Berlin, or export the data unformatted";
            Error::new("", format!("the time `{text}` has no zone"), remedy)
        })?;
        let time = zone.to_ambiguous_timestamp(civil).unambiguous().map_err(|_| {
            let cause = format!("`{text}` is not one moment, since the clocks changed then");
            Error::new("", cause, "export the data unformatted, or in UTC")
        });
        Ok(time?.as_microsecond())
    }
}

/// `number` units of so many microseconds.
pub(super) fn since_1970(number: f64, unit: f64) -> Result<Micros, Error> {
    match number * unit {
        time @ 0.0..LATEST => Ok(time.round() as Micros),
        _ => Err(Error::new("", format!("{number} is not a time since 1970"), "check its unit")),
    }
}

pub(super) fn seconds(time: Micros) -> f64 {
    time as f64 / 1e6
}
