//! A large file that a scenario names and never inlines, such as a list of flows or a trace.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::error::Error;
use super::inputs;
use super::source::Source;

/// Users write its path, relative to the scenario. A resolved scenario has its absolute path and
/// its checksum, so it runs from any folder, and refuses a file that has changed.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct DataFile {
    path: String,
    checksum: Option<String>,
    #[serde(skip)]
    slot: Arc<Slot>,
}

/// What has been read of one file.
#[derive(Default)]
struct Slot(Mutex<Option<Loaded>>);

struct Loaded {
    checksum: String,
    /// The file's [`Source`] until it is parsed, and then what it was parsed to.
    contents: Arc<dyn Any + Send + Sync>,
}

/// The files of a scenario by absolute path. Its changed copies share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct DataFiles(Arc<Mutex<HashMap<PathBuf, Arc<Slot>>>>);

impl DataFiles {
    /// Gives the text of a file that is not written yet.
    pub fn supply(&self, source: Source) {
        let path = absolute(Path::new(&source.name));
        let slot = Slot(Mutex::new(Some(Loaded::new(source))));
        self.0.lock().expect("no holder panics").insert(path, Arc::new(slot));
    }

    /// Resolves `file`. One that has its checksum is read only when it is needed, so that stored
    /// results open without it.
    pub fn open(&self, file: &mut DataFile, folder: &Path) -> Result<(), Error> {
        let path = absolute(&folder.join(&file.path));
        file.path = path.display().to_string();
        let mut slots = self.0.lock().expect("no holder panics");
        file.slot = Arc::clone(slots.entry(path.clone()).or_default());
        if file.checksum.is_some() {
            inputs::add(&path);
            return Ok(());
        }
        file.checksum = Some(file.with_loaded(|loaded| Ok(loaded.checksum.clone()))?);
        Ok(())
    }
}

/// One spelling for each file, so that a sweep resumes from any working directory.
fn absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name))
}

impl Loaded {
    fn new(source: Source) -> Self {
        let checksum = format!("crc32:{:08x}", crc32fast::hash(source.text.as_bytes()));
        Self { checksum, contents: Arc::new(source) }
    }
}

impl DataFile {
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The file's contents. `parse` runs once for a scenario and all its changed copies.
    pub fn parsed<T: Any + Send + Sync>(
        &self,
        parse: impl FnOnce(&Source) -> Result<T, Error>,
    ) -> Result<Arc<T>, Error> {
        self.with_loaded(|loaded| {
            if self.checksum.as_ref().is_some_and(|checksum| *checksum != loaded.checksum) {
                let cause = format!("{} has changed since this scenario was stored", self.path);
                let remedy = "restore the file, or give its path alone to use it as it is now";
                return Err(Error::new("", cause, remedy));
            }
            if let Some(source) = loaded.contents.downcast_ref::<Source>() {
                loaded.contents = Arc::new(parse(source).map_err(|error| self.within(error))?);
            }
            Arc::clone(&loaded.contents).downcast().map_err(|_| {
                let cause = format!("{} is named by workloads of two kinds", self.path);
                Error::new("", cause, "give each its own file")
            })
        })
    }

    /// Moves an error's place in this file into its cause, since its key will be the scenario's.
    pub fn within(&self, error: Error) -> Error {
        let file = error.0.file.as_deref().unwrap_or(&self.path);
        let line = error.0.excerpt.as_ref().map_or(String::new(), |at| format!(":{}", at.line));
        let key = if error.key().is_empty() { String::new() } else { format!("{}: ", error.key()) };
        Error::new("", format!("{file}{line}: {key}{}", error.0.cause), error.remedy())
    }

    fn with_loaded<T>(
        &self,
        action: impl FnOnce(&mut Loaded) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut slot = self.slot.0.lock().expect("no holder panics");
        if let Some(loaded) = &mut *slot {
            return action(loaded);
        }
        let source = Source::read_data(Path::new(&self.path)).map_err(|mut error| {
            if self.checksum.is_some() {
                error.0.remedy = "a stored scenario names this file and does not hold it, so put it at that path on each machine that runs the scenario".into();
            }
            error
        })?;
        action(slot.insert(Loaded::new(source)))
    }
}

impl PartialEq for DataFile {
    fn eq(&self, other: &Self) -> bool {
        self.checksum == other.checksum
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Slot")
    }
}

impl<'de> Deserialize<'de> for DataFile {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Resolved {
            path: String,
            checksum: Option<String>,
        }
        let Resolved { path, checksum } = match Value::deserialize(from)? {
            Value::String(path) => Resolved { path, checksum: None },
            keys @ Value::Object(_) => Resolved::deserialize(keys).map_err(D::Error::custom)?,
            _ => return Err(D::Error::custom("this takes a file's path; write it in quotes")),
        };
        Ok(Self { path, checksum, slot: Arc::default() })
    }
}

impl JsonSchema for DataFile {
    fn schema_name() -> Cow<'static, str> {
        "File".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A file's path, relative to the scenario. A resolved scenario adds its checksum.",
            "type": ["string", "object"],
            "properties": { "path": { "type": "string" }, "checksum": { "type": "string" } },
            "required": ["path"],
            "additionalProperties": false,
        })
    }
}
