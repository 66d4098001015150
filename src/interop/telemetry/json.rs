//! Streams a file of JSON values, and hands on each gNMI message and each of Prometheus's series.

use std::fmt;
use std::io::Read;

use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::collector::Collector;
use super::lines::{at_line, cannot_read, cut_short};
use super::{gnmi, prometheus};
use crate::Error;

/// Where in the file a value is.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    /// A message, a list of them, or a reply of Prometheus.
    Top,
    /// A reply's `data`, and its `result`.
    Data,
    Result,
}

struct Reader<'r, 'c> {
    collector: &'r mut Collector<'c>,
    /// Serde's own errors cannot carry ours.
    error: &'r mut Option<Error>,
    level: Level,
}

pub(super) fn read(input: impl Read, collector: &mut Collector) -> Result<(), Error> {
    let mut values = serde_json::Deserializer::from_reader(input);
    // `end` fails while there is more than white space.
    while values.end().is_err() {
        let mut error = None;
        let reader = Reader { collector, error: &mut error, level: Level::Top };
        reader.deserialize(&mut values).map_err(|cause| {
            let remedy =
                "give gnmic's JSON or events, or a reply of Prometheus, as they were written";
            let own = error.unwrap_or_else(|| match cause.classify() {
                serde_json::error::Category::Eof => cut_short("in the middle of a JSON value"),
                serde_json::error::Category::Io => cannot_read(&cause),
                _ => Error::new("", format!("it is not telemetry's JSON: {cause}"), remedy),
            });
            at_line(cause.line() as u64)(own)
        })?;
    }
    Ok(())
}

impl<'c> Reader<'_, 'c> {
    fn at(&mut self, level: Level) -> Reader<'_, 'c> {
        Reader { collector: self.collector, error: self.error, level }
    }

    fn check<E: serde::de::Error>(&mut self, outcome: Result<(), Error>) -> Result<(), E> {
        outcome.map_err(|error| {
            *self.error = Some(error);
            E::custom("")
        })
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_, '_> {
    type Value = ();
    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        if self.level != Level::Result {
            while items.next_element_seed(self.at(Level::Top))?.is_some() {}
            return Ok(());
        }
        while let Some(series) = items.next_element()? {
            let outcome = prometheus::add_series(series, self.collector);
            self.check(outcome)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        let mut rest = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            match (self.level, key.as_str()) {
                (Level::Top, "data") => entries.next_value_seed(self.at(Level::Data))?,
                (Level::Top | Level::Data, "result") => {
                    entries.next_value_seed(self.at(Level::Result))?
                }
                _ => _ = rest.insert(key, entries.next_value::<Value>()?),
            }
        }
        let outcome = match self.level {
            Level::Top if rest.contains_key("status") => {
                prometheus::check_reply(&rest, self.collector)
            }
            Level::Top if !rest.contains_key("resultType") => {
                gnmi::add_message(&rest, self.collector)
            }
            Level::Top | Level::Data => Ok(()),
            Level::Result => return Err(A::Error::custom("`result` is no list")),
        };
        self.check(outcome)
    }
}
