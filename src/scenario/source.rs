//! Commented JSON text, and the way back from a key to its line.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use super::error::{Error, Excerpt};
use super::{inputs, limits, path};

/// The text of one file that a user wrote.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: &str, text: &str) -> Result<Self, Error> {
        Self::from_bytes(name.to_owned(), text.as_bytes(), limits::FILE_BYTES)
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::read_up_to(path, limits::FILE_BYTES)
    }

    /// Reads a list of flows or a trace, which may be larger than other files.
    pub fn read_data(path: &Path) -> Result<Self, Error> {
        Self::read_up_to(path, limits::DATA_FILE_BYTES)
    }

    fn read_up_to(path: &Path, limit: u64) -> Result<Self, Error> {
        inputs::add(path);
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let read = |file: File| file.take(limit + 1).read_to_end(&mut bytes);
        match File::open(path).and_then(read) {
            Ok(_) => Self::from_bytes(name, &bytes, limit),
            Err(cause) => {
                Err(Error::new("", format!("cannot read {name}: {cause}"), "check the path"))
            }
        }
    }

    fn from_bytes(name: String, bytes: &[u8], limit: u64) -> Result<Self, Error> {
        if bytes.len() as u64 > limit {
            let cause = format!("{name} is over the limit of {} MiB", limit >> 20);
            return Err(Error::new("", cause, "describe the fabric and traffic by parameters"));
        }
        Ok(Self { name, text: encoding_rs::UTF_8.decode(bytes).0.into_owned() })
    }

    /// Reads a program's saved output, less any colours.
    pub fn read_output(path: &Path) -> Result<Self, Error> {
        let Self { name, text } = Self::read(path)?;
        Ok(Self { name, text: anstream::adapter::strip_str(&text).to_string() })
    }

    /// The file's value, with keys in lower case.
    pub fn value(&self) -> Result<Value, Error> {
        self.convert(&self.tree()?)
    }

    /// Points `error` at `key` in this file, or at the nearest enclosing key that the file has.
    pub fn locate(&self, error: Error, key: &str) -> Error {
        let Ok(tree) = self.tree() else { return error };
        let mut node = &tree;
        let mut span = 0..0;
        for segment in path::segments(key) {
            let child = match node {
                ast::Value::Object(object) => object
                    .properties
                    .iter()
                    .find(|entry| entry.name.as_str().eq_ignore_ascii_case(segment))
                    .map(|entry| (&entry.value, entry.range)),
                ast::Value::Array(array) => {
                    let element = segment.parse().ok().and_then(|i: usize| array.elements.get(i));
                    element.map(|element| (element, element.range()))
                }
                _ => None,
            };
            let Some((child, range)) = child else { break };
            (node, span) = (child, range.start..range.end);
        }
        self.at(error, (!span.is_empty()).then_some(span))
    }

    fn tree(&self) -> Result<ast::Value<'_>, Error> {
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let parsed = jsonc_parser::parse_to_ast(&self.text, &CollectOptions::default(), &options)
            .map_err(|fault| {
            let cause = format!("not valid JSON: {}", fault.kind());
            let remedy = "check the commas and brackets, and put values with units in quotes";
            self.at(Error::new("", cause, remedy), Some(fault.range().start..fault.range().end))
        })?;
        let empty = || Error::new("", "the file is empty", "`rocelab init` writes a starter");
        parsed.value.ok_or_else(|| self.at(empty(), None))
    }

    fn convert(&self, node: &ast::Value) -> Result<Value, Error> {
        Ok(match node {
            ast::Value::StringLit(text) => Value::from(text.value.as_ref()),
            ast::Value::BooleanLit(flag) => Value::from(flag.value),
            ast::Value::NullKeyword(_) => Value::Null,
            // What JSON cannot hold stays text, for the key's own reader to check.
            ast::Value::NumberLit(number) => {
                number.value.parse().map_or_else(|_| Value::from(number.value), Value::Number)
            }
            ast::Value::Array(array) => {
                array.elements.iter().map(|item| self.convert(item)).collect::<Result<_, _>>()?
            }
            ast::Value::Object(object) => {
                let mut map = Map::with_capacity(object.properties.len());
                for entry in &object.properties {
                    let key = entry.name.as_str().to_ascii_lowercase();
                    if map.insert(key, self.convert(&entry.value)?).is_some() {
                        let twice = Error::new(entry.name.as_str(), "given twice", "keep one");
                        return Err(self.at(twice, Some(entry.range.start..entry.range.end)));
                    }
                }
                Value::Object(map)
            }
        })
    }

    fn at(&self, mut error: Error, span: Option<Range<usize>>) -> Error {
        error.0.file = Some(self.name.clone());
        error.0.excerpt = span.map(|span| {
            let boundary = |index| self.text.floor_char_boundary(index);
            let from = boundary(span.start);
            let line_start = self.text[..from].rfind('\n').map_or(0, |index| index + 1);
            let line_end =
                self.text[from..].find(['\r', '\n']).map_or(self.text.len(), |i| from + i);
            // A generated file may be one enormous line.
            let start = line_start.max(boundary(from.saturating_sub(200)));
            let end = line_end.min(boundary(from + 200));
            Excerpt {
                line: self.text[..from].matches('\n').count() + 1,
                text: self.text[start..end].to_owned(),
                span: from - start..boundary(span.end).clamp(from, end) - start,
            }
        });
        error
    }
}
