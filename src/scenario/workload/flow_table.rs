//! A CSV file of flows. Its columns are the keys of a [`Flow`].

use csv::{ReaderBuilder, StringRecord, Trim};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::streams::Flow;
use crate::scenario::decode::decode;
use crate::scenario::error::{Error, suggest};
use crate::scenario::limits;
use crate::scenario::selector::Selector;
use crate::scenario::source::Source;
use crate::scenario::values::RunTime;
use crate::units::Bytes;

/// Each key, and the other titles of its column.
const KEYS: [(&str, &[&str]); 14] = [
    ("from", &["src", "source", "sender"]),
    ("to", &["dst", "dest", "destination", "receiver"]),
    ("size", &["bytes"]),
    ("start", &["start_time"]),
    ("messages", &[]),
    ("depth", &[]),
    ("queue_pairs", &[]),
    ("rate", &[]),
    ("dscp", &[]),
    ("window", &[]),
    ("via", &[]),
    ("signals", &[]),
    ("waits_for", &[]),
    ("wait_count", &[]),
];
const KEYS_WITH_UNITS: [&str; 4] = ["size", "start", "rate", "window"];
/// Columns that are for people.
const IGNORED: [&str; 6] = ["id", "name", "note", "notes", "comment", "description"];
/// How far down the header may be.
const MAX_TITLE_ROWS: usize = 100;

/// Distinct values, by the text that they were read from.
type Distinct<T> = IndexMap<String, T, RandomState>;

/// The flows of a file. What rows have in common is kept once, so that a row takes 32 bytes.
#[derive(Default)]
pub(crate) struct FlowTable {
    rows: Vec<Row>,
    hosts: Distinct<Selector>,
    /// Flows that give the keys which a [`Row`] lacks.
    others: Distinct<Flow>,
}

struct Row {
    line: u32,
    from: u32,
    to: u32,
    others: u32,
    size: Bytes,
    start: RunTime,
}

struct Column {
    /// Empty for a column that is ignored.
    key: &'static str,
    /// What the title gives as the unit of bare numbers, as in `start (us)`.
    unit: String,
}

impl FlowTable {
    pub fn read(source: &Source) -> Result<Self, Error> {
        let text = source.text.as_str();
        let header = b",;\t|".iter().find_map(|&delimiter| {
            let mut first = records(text, delimiter).take(MAX_TITLE_ROWS);
            first.find(|(_, record)| is_header(record)).map(|header| (delimiter, header))
        });
        let (delimiter, (header_line, header)) = header.ok_or_else(|| {
            let remedy = "begin the CSV file with a row such as from,to,size,start";
            Error::new("", "no row names the columns `from` and `to`", remedy)
        })?;
        let columns =
            columns(&header).map_err(|error| at_line(error, &source.name, header_line))?;
        let mut table = Self::default();
        for (line, record) in records(text, delimiter).filter(|(line, _)| *line > header_line) {
            let is_empty = record.iter().all(str::is_empty);
            let is_comment = record[0].starts_with('#') && !header[0].eq("#");
            if !is_empty && !is_comment && record != header {
                let added = table.add(line, &columns, &record);
                added.map_err(|error| at_line(error, &source.name, line))?;
            }
        }
        Ok(table)
    }

    /// Each flow, with its line.
    pub fn flows(&self) -> impl ExactSizeIterator<Item = (u32, Flow)> {
        self.rows.iter().map(|row| {
            let [from, to] = [row.from, row.to].map(|index| self.hosts[index as usize].clone());
            let others = self.others[row.others as usize].clone();
            (row.line, Flow { from, to, size: row.size, start: row.start, ..others })
        })
    }

    fn add(&mut self, line: u32, columns: &[Column], record: &StringRecord) -> Result<(), Error> {
        if self.rows.len() as u64 == limits::QUEUE_PAIRS {
            let cause = format!("the file is over the limit of {} flows", limits::QUEUE_PAIRS);
            return Err(Error::new("", cause, "use fewer flows"));
        }
        let mut own = [const { None }; 4];
        let mut others = serde_json::Map::new();
        for (index, cell) in record.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let Column { key, unit } = columns.get(index).ok_or_else(|| {
                let remedy = "name its column, or put a cell that has a comma in quotes";
                Error::new("", format!("`{cell}` is past the last column"), remedy)
            })?;
            if !key.is_empty()
                && matches!(&*unit.to_lowercase(), "" | "b" | "bytes")
                && may_be_thousands(cell)
            {
                let cause =
                    format!("`{cell}` is ambiguous: a point may mark decimals or thousands");
                return Err(Error::new(key, cause, "write numbers without grouping"));
            }
            let is_bare = !unit.is_empty() && cell.parse::<f64>().is_ok();
            let text = if is_bare { format!("{cell}{unit}") } else { cell.to_owned() };
            match KEYS[..own.len()].iter().position(|(name, _)| name == key) {
                Some(place) => own[place] = Some(text),
                None if key.is_empty() => {}
                None => _ = others.insert((*key).into(), text.into()),
            }
        }
        let [from, to, size, start] = own;
        let needed = |key, cell: Option<String>| {
            cell.ok_or_else(|| Error::new(key, "the cell is empty", "fill it in"))
        };
        let mut host = |key, cell| {
            let name = needed(key, cell)?;
            intern(&mut self.hosts, name, |name| value(key, name))
        };
        let from = host("from", from)?;
        let to = host("to", to)?;
        let size = value("size", &needed("size", size)?)?;
        let start = start.map_or(Ok(RunTime::default()), |start| value("start", &start))?;
        let mut others = Value::Object(others);
        let others = intern(&mut self.others, others.to_string(), |_| {
            for key in ["from", "to", "size"] {
                others[key] = json!(0);
            }
            decode(&others)
        })?;
        self.rows.push(Row { line, from, to, others, size, start });
        Ok(())
    }
}

/// Places an error at a line of a file.
pub(crate) fn at_line(mut error: Error, file: &str, line: u32) -> Error {
    error.0.file = Some(format!("{file}:{line}"));
    error
}

/// Whether a number that should be whole is like `10.000`, as some spreadsheets write ten thousand.
pub(crate) fn may_be_thousands(cell: &str) -> bool {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = cell.split_once('.').filter(|(whole, rest)| is_digits(whole) && is_digits(rest));
    parts
        .is_some_and(|(whole, rest)| whole.len() <= 3 && !whole.starts_with('0') && rest.len() == 3)
}

fn value<T: DeserializeOwned>(key: &str, cell: &str) -> Result<T, Error> {
    decode(&cell.into()).map_err(|error| error.under(key))
}

fn intern<T>(
    all: &mut Distinct<T>,
    text: String,
    read: impl FnOnce(&str) -> Result<T, Error>,
) -> Result<u32, Error> {
    if let Some(index) = all.get_index_of(&text) {
        return Ok(index as u32);
    }
    let value = read(&text)?;
    Ok(all.insert_full(text, value).0 as u32)
}

/// The records of a text, each with its line. The reader's own count is short after empty lines.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u32, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    let bytes = text.as_bytes();
    let ends_line = |at: &usize| {
        bytes[*at] == b'\n' || bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n')
    };
    let mut counted = 0;
    let mut line = 1;
    builder.from_reader(bytes).into_records().map(move |record| {
        let record = record.expect("the text is UTF-8, and rows may have any length");
        let after_last = record.position().map_or(0, |position| position.byte() as usize);
        let gap = bytes[after_last..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += (counted..after_last + gap).filter(ends_line).count() as u32;
        counted = after_last + gap;
        (line, record)
    })
}

fn is_header(record: &StringRecord) -> bool {
    let has = |key| record.iter().filter_map(column).any(|column| column.key == key);
    has("from") && has("to")
}

fn column(title: &str) -> Option<Column> {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words);
    let key_of = |words: &[&str]| {
        let name = words.join("_").to_lowercase();
        KEYS.iter().find(|(key, others)| *key == name || others.contains(&&*name)).map(|key| key.0)
    };
    if let Some(key) = key_of(&words) {
        return Some(Column { key, unit: String::new() });
    }
    if title == "#" || IGNORED.iter().any(|name| name.eq_ignore_ascii_case(title)) {
        return Some(Column { key: "", unit: String::new() });
    }
    let (unit, name) = words.split_last()?;
    let key = key_of(name).filter(|key| KEYS_WITH_UNITS.contains(key))?;
    Some(Column { key, unit: (*unit).into() })
}

fn columns(header: &StringRecord) -> Result<Vec<Column>, Error> {
    let titles = Vec::from_iter(header);
    let count = titles.iter().rposition(|title| !title.is_empty()).map_or(0, |last| last + 1);
    let mut columns = Vec::<Column>::new();
    for title in &titles[..count] {
        // A spreadsheet's margin and a data frame's index have no title.
        let untitled = title.is_empty().then(|| Column { key: "", unit: String::new() });
        let column = untitled.or_else(|| column(title)).ok_or_else(|| {
            let remedy = suggest(title, &KEYS.map(|(key, _)| key));
            Error::new(
                "",
                format!("a flow has no key `{title}`, and only a column such as `note` is ignored"),
                remedy,
            )
        })?;
        if !column.key.is_empty() && columns.iter().any(|other| other.key == column.key) {
            return Err(Error::new(column.key, "two columns give it", "keep one"));
        }
        columns.push(column);
    }
    if columns.iter().all(|column| column.key != "size") {
        return Err(Error::new("", "there is no column `size`", "add it"));
    }
    Ok(columns)
}
