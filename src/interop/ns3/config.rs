//! The HPCC simulator's `KEY value` file, with a record of which keys were read.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use crate::interop::rows::{Row, in_file, rows};
use crate::scenario::values::Flag;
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
        // Line breaks mean nothing to ns-3, so a name starts an entry unless a value is due.
        let mut entries: Vec<Row> = Vec::new();
        for row in rows(source) {
            for (column, &word) in row.words.iter().enumerate() {
                let is_name = word.starts_with(char::is_alphabetic)
                    && word.chars().all(|c| c.is_alphanumeric() || c == '_');
                let value_due = |entry: &Row| {
                    entry.words.len() == 1 && (column > 0 || entry.words[0].ends_with("_FILE"))
                };
                match entries.last_mut().filter(|entry| !is_name || value_due(entry)) {
                    Some(entry) => entry.words.push(word),
                    None => entries.push(row.with_words(vec![word])),
                }
            }
        }
        let rows = entries.into_iter().map(|row| (row.words[0].to_uppercase(), row)).collect();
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
        self.row(key)
            .map_or(Ok(default), |row| row.single()?.get(1, &format!("the value of {key}")))
    }

    pub(super) fn flag(&self, key: &str, default: bool) -> Result<bool, Error> {
        self.get(key, Flag(default)).map(|flag| flag.0)
    }

    pub(super) fn rate(&self, key: &str) -> Result<Option<Rate>, Error> {
        self.row(key).map(|row| row.single()?.quantity(1, key, "bps")).transpose()
    }

    /// The name of an input file.
    pub fn file(&self, key: &str, flag: &str) -> Result<&'a str, Error> {
        let name = self.row(key).and_then(|row| row.words.get(1).copied());
        name.ok_or_else(|| self.error(key, "is missing", format!("add it, or pass {flag}")))
    }

    /// The value for a link rate in a map such as `KMIN_MAP`: a count, and pairs of rate and value.
    pub(super) fn by_rate(&self, key: &str, rate: Rate) -> Result<f64, Error> {
        if let Some(row) = self.row(key) {
            for pair in 0..row.get::<usize>(1, "a count")? {
                if row.quantity::<Rate>(2 + 2 * pair, "a rate", "bps")? == rate {
                    let value =
                        Some(row.get(3 + 2 * pair, "a threshold")?).filter(|value| *value >= 0.0);
                    return value
                        .ok_or_else(|| self.error(key, "has a negative entry", "give 0 or more"));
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
