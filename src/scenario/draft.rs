//! A scenario as it was written and edited, before its keys and values are checked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::data_file::DataFiles;
use super::document::Document;
use super::error::Error;
use super::path::ScopedKey;
use super::profile::Entry;
use super::selector::Numbers;
use super::source::Source;
use super::version::check_version;
use super::{include, models, path, profile_file};

const FAST_FLAG: &str = "--fast";

#[derive(Debug, Clone)]
pub(crate) struct Draft {
    value: Value,
    /// `value` with the values of included and profile files in it, if it names any.
    expanded: Option<Value>,
    /// The file of each override that an include put before the scenario's own.
    included: Vec<String>,
    /// The values of profile files that have alternatives, by their keys.
    pub(super) doubted: Vec<(String, Entry)>,
    source: Arc<Source>,
    /// What the paths of topologies and profiles are relative to.
    pub(super) folder: PathBuf,
    topology_source: Option<Arc<Source>>,
    pub(super) data_files: DataFiles,
    /// Keys whose values came from `set` and not from the file, each with the flag that gave it.
    edited: Vec<(String, &'static str)>,
    /// The flag that gives the edits from now on.
    pub(super) flag: &'static str,
}

/// Refuses a file that a scenario would name, when it is given in place of that scenario.
fn refuse_other_input(value: &Value, file: &Path) -> Result<(), Error> {
    let has = |key| value.get(key).is_some();
    let file = file.display();
    let (what, remedy) = if has("topology") || has("workloads") {
        return Ok(());
    } else if has("graphs") {
        ("a job's trace", "give the scenario.json that `import` wrote beside it".into())
    } else if has("model_type") || has("architectures") {
        (
            "a model's configuration",
            format!("write one with `rocelab init --model {file} --gpus N`"),
        )
    } else {
        return Ok(());
    };
    Err(Error::new("", format!("{file} is {what}, and not a scenario"), remedy))
}

impl Draft {
    pub fn read(file: &Path) -> Result<Self, Error> {
        let inside = file.join("scenario.json");
        if inside.is_file() {
            let cause = format!("{} is a folder", file.display());
            return Err(Error::new("", cause, format!("give {}", inside.display())));
        }
        let draft = Self::new(Source::read(file)?, file.parent().unwrap_or(Path::new("")))?;
        refuse_other_input(&draft.value, file)?;
        Ok(draft)
    }

    pub fn new(source: Source, folder: &Path) -> Result<Self, Error> {
        Ok(Self {
            value: source.value()?,
            expanded: None,
            included: Vec::new(),
            doubted: Vec::new(),
            source: Arc::new(source),
            folder: folder.to_owned(),
            topology_source: None,
            data_files: DataFiles::default(),
            edited: Vec::new(),
            flag: "--set",
        })
    }

    /// Applies one `--set`. `text` is JSON if it reads as JSON, and otherwise a string.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), Error> {
        let text = text.trim();
        let parsed = Source::new(self.flag, text)?.value();
        let value =
            if text.starts_with(['{', '[']) { parsed? } else { parsed.unwrap_or(text.into()) };
        let scoped = self.scoped(key.trim());
        let key = scoped.as_deref().unwrap_or(key.trim());
        if path::after(key, "topology").is_some_and(|rest| !rest.is_empty()) {
            self.inline_topology()?;
        }
        if path::dotted(key).to_lowercase().contains(".config.") {
            // Keys that need each other are set one at a time, so their check waits for the last.
            self.inline_configs(|config| !models::Architecture::is_inline(config))?;
        }
        let key = if self.starts_with_workload(key) { &format!("workloads.{key}") } else { key };
        let key = path::set(&mut self.value, key, value)
            .map_err(|error| self.in_edit(error, self.flag))?;
        self.edited.push((key, self.flag));
        Ok(())
    }

    /// Applies `--fast`.
    pub fn set_fast_by_flag(&mut self, text: &str) -> Result<(), Error> {
        let flag = std::mem::replace(&mut self.flag, FAST_FLAG);
        let outcome = self.set("fast", text);
        self.flag = flag;
        outcome
    }

    /// The scenario's keys, with `fast` as its file has it if `--fast` changed that. The flag is for
    /// one command, and a scenario that the command writes must not make later runs fast.
    pub(super) fn without_fast_flag(&self) -> Map<String, Value> {
        let mut keys = self.value().as_object().cloned().unwrap_or_default();
        if let Some((key, _)) = self.edited.iter().find(|(_, flag)| *flag == FAST_FLAG) {
            match self.source.value().ok().and_then(|file| file.get(key).cloned()) {
                Some(own) => keys.insert(key.clone(), own),
                None => keys.shift_remove(key),
            };
        }
        keys
    }

    /// Whether setting the key `later` undoes setting `earlier`: they are one key however spelt, or
    /// `later` is a section that holds it, or a key that excludes it.
    pub fn undoes(&self, earlier: &str, later: &str) -> bool {
        let mut draft = self.clone();
        let Ok(()) = draft.set(earlier, "earlier") else { return false };
        let key = draft.last_edited().unwrap_or_default().to_owned();
        draft.set(later, "later").is_ok()
            && path::get(&draft.value, &key).is_none_or(|value| value != "earlier")
    }

    /// Reads the files that the draft names, and checks its keys and values.
    pub(super) fn decode(&mut self) -> Result<Document, Error> {
        self.inline_topology()?;
        self.inline_configs(|_| true)?;
        self.included.clear();
        let located = |draft: &Self, error: Error| {
            if error.0.file.is_some() { error } else { draft.locate(error) }
        };
        let (whole, included) = include::expand(&self.value, &self.folder)
            .map_err(|error| located(self, error))?
            .unzip();
        self.included = included.unwrap_or_default();
        self.doubted.clear();
        let with_includes = whole.as_ref().unwrap_or(&self.value);
        self.expanded = profile_file::expand(with_includes, &self.folder, &mut self.doubted)
            .map_err(|error| located(self, error))?
            .or(whole);
        let mut document =
            Document::decode(self.value().clone()).map_err(|error| self.locate(error))?;
        for (index, workload) in document.workloads.iter_mut().enumerate() {
            if let Some((key, file)) = workload.data_file() {
                let located =
                    |error: Error| self.locate(error.under(format!("workloads[{index}].{key}")));
                self.data_files.open(file, &self.folder).map_err(located)?;
            }
        }
        Ok(document)
    }

    /// The keys of the included files to which the scenario itself gives another value.
    pub fn hidden_included_keys(&self) -> Vec<String> {
        include::hidden_keys(&self.value, &self.folder)
    }

    /// Points an error at the file and line, or the edit, that its key came from.
    pub fn locate(&self, mut error: Error) -> Error {
        if let Some((index, rest)) = override_of(error.key()) {
            let Some(own) = index.checked_sub(self.included.len()) else {
                error.0.file = Some(self.included[index].clone());
                return error;
            };
            error.0.key = format!("overrides[{own}]{rest}");
        }
        let key = error.key().to_owned();
        let within = |inner: &str, outer: &str| {
            path::after(&path::dotted(inner), &path::dotted(outer)).is_some()
        };
        let in_file = || self.source.value().is_ok_and(|file| path::get(&file, &key).is_some());
        let edits = || self.edited.iter().rev();
        let edit = edits().find(|(e, _)| within(&key, e) || within(e, &key) && !in_file());
        match (&self.topology_source, key.strip_prefix("topology"), edit) {
            (Some(source), Some(rest), _)
                if !edits().any(|(e, _)| e != "topology" && within(&key, e)) =>
            {
                source.locate(error, rest)
            }
            (_, _, Some((_, flag))) => self.in_edit(error, flag),
            _ => self.source.locate(error, &key),
        }
    }

    /// `key` with its override's index moved past the overrides that includes put in front.
    pub fn after_includes(&self, key: &str) -> String {
        override_of(key).map_or(key.into(), |(index, rest)| {
            format!("overrides[{}]{rest}", index + self.included.len())
        })
    }

    fn in_edit(&self, mut error: Error, flag: &str) -> Error {
        error.0.file = Some(format!("{} with {flag}", self.source.name));
        error
    }

    /// Turns `leaf*:switch.mtu` or `leaf0:3:switch.mtu` into the key of an override on those nodes
    /// or ports. The override is added unless the last one is on just those already.
    fn scoped(&mut self, key: &str) -> Option<String> {
        let ScopedKey { nodes, ports, key: rest } = ScopedKey::parse(key)?;
        let mut scope = serde_json::json!({ "on": nodes });
        if let Some(ports) = ports {
            scope[if ports.parse::<Numbers>().is_ok() { "ports" } else { "facing" }] = ports.into();
        }
        let overrides = self
            .value
            .as_object_mut()?
            .entry("overrides")
            .or_insert(Value::Array(Vec::new()))
            .as_array_mut()?;
        if !overrides.last().is_some_and(|last| {
            ["on", "ports", "facing", "interfaces"].iter().all(|key| last[key] == scope[key])
        }) {
            overrides.push(scope);
            self.edited.push((format!("overrides[{}]", overrides.len() - 1), self.flag));
        }
        Some(format!("overrides.{}.{rest}", overrides.len() - 1))
    }

    /// Whether a `--set` gave `key`, or a section that holds it.
    pub(super) fn is_edited(&self, key: &str) -> bool {
        let key = path::dotted(key);
        let mut edits =
            self.edited.iter().map(|(edit, _)| path::dotted(&self.after_includes(edit)));
        edits.any(|edit| path::after(&key, &edit).is_some())
    }

    /// Writes the included and profile files in, so that `set` takes a resolved scenario's keys.
    pub(super) fn inline_files(&mut self) {
        if let Some(expanded) = self.expanded.take() {
            self.value = expanded;
        }
    }

    pub fn last_edited(&self) -> Option<&str> {
        self.edited.last().map(|(key, _)| key.as_str())
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    pub fn value(&self) -> &Value {
        self.expanded.as_ref().unwrap_or(&self.value)
    }

    /// `incast.size` is short for `workloads.incast.size`.
    fn starts_with_workload(&self, key: &str) -> bool {
        let sections = [
            "topology",
            "routing",
            "tenants",
            "faults",
            "switch",
            "nic",
            "overrides",
            "dialects",
            "workloads",
            "telemetry",
            "expect",
        ];
        let mut workloads =
            self.value.get("workloads").and_then(Value::as_array).into_iter().flatten();
        !sections.iter().any(|section| path::after(key, section).is_some())
            && workloads
                .any(|item| path::after(key, path::name(item)).is_some_and(|rest| !rest.is_empty()))
    }

    fn inline_configs(&mut self, wanted: fn(&Value) -> bool) -> Result<(), Error> {
        models::inline_configs(&mut self.value, &self.folder, wanted)
            .map_err(|error| if error.0.file.is_some() { error } else { self.locate(error) })
    }

    fn inline_topology(&mut self) -> Result<(), Error> {
        let Some(file) = self.value.get("topology").and_then(Value::as_str) else { return Ok(()) };
        let source = Source::read(&self.folder.join(file))
            .map_err(|error| self.locate(error.under("topology")))?;
        let mut topology = source.value()?;
        check_version(&topology).map_err(|error| source.locate(error, "version"))?;
        if let Some(map) = topology.as_object_mut() {
            map.retain(|key, _| key != "version" && key != "description");
        }
        self.value["topology"] = topology;
        self.topology_source = Some(Arc::new(source));
        Ok(())
    }
}

fn override_of(key: &str) -> Option<(usize, &str)> {
    let (index, rest) = key.strip_prefix("overrides[")?.split_once(']')?;
    Some((index.parse().ok()?, rest))
}
