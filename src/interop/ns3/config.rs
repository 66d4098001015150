//! The HPCC simulator's `KEY value` file. It remembers which keys were read.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use crate::interop::rows::{Row, in_file, rows};
use crate::scenario::{Error, Source};
use crate::units::Rate;

#[derive(Debug)]
pub(crate) struct Config<'a> {
    source: &'a Source,
    /// A key that is given twice has its last value, as in ns-3.
    rows: BTreeMap<String, Row<'a>>,
    used: RefCell<BTreeSet<String>>,
}

impl<'a> Config<'a> {
    pub fn new(source: &'a Source) -> Self {
        let rows = rows(source).map(|row| (row.words[0].to_uppercase(), row)).collect();
        Self { source, rows, used: RefCell::default() }
    }

    pub(super) fn row(&self, key: &str) -> Option<&Row<'a>> {
        self.used.borrow_mut().insert(key.into());
        self.rows.get(key)
    }

    pub(super) fn error(&self, key: &str, cause: impl Display, remedy: impl Display) -> Error {
        self.row(key)
            .map_or_else(|| in_file(self.source, &cause, &remedy), |row| row.error(&cause, &remedy))
            .under(key)
    }

    pub(super) fn get<T: FromStr>(&self, key: &str, default: T) -> Result<T, Error> {
        self.row(key).map_or(Ok(default), |row| row.get(1, &format!("the value of {key}")))
    }

    pub(super) fn rate(&self, key: &str) -> Result<Option<Rate>, Error> {
        self.row(key).map(|row| row.quantity(1, key, "bps")).transpose()
    }

    /// The name of an input file.
    pub fn file(&self, key: &str, flag: &str) -> Result<&'a str, Error> {
        let name = self.row(key).and_then(|row| row.words.get(1).copied());
        name.ok_or_else(|| self.error(key, "is missing", format!("add it, or pass {flag}")))
    }

    /// A link rate's entry in a count and its pairs of rate and value.
    pub(super) fn by_rate(&self, key: &str, rate: Rate) -> Result<f64, Error> {
        if let Some(row) = self.row(key) {
            for pair in 0..row.get::<usize>(1, "a count")? {
                if row.quantity::<Rate>(2 + 2 * pair, "a rate", "bps")? == rate {
                    return row.get(3 + 2 * pair, "a threshold");
                }
            }
        }
        Err(self.error(
            key,
            format!("has no entry for the topology's {rate} links"),
            "add one, since ns-3 would assert or mark everything",
        ))
    }

    pub(super) fn unused(&self) -> Vec<&str> {
        self.rows
            .keys()
            .filter(|key| !self.used.borrow().contains(*key))
            .map(String::as_str)
            .collect()
    }
}
