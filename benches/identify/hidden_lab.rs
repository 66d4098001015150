//! A simulation with hidden values that stands for a lab, and what `fit` makes of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rocelab::units::Time;
use serde_json::Value;

/// The experiments that `identify` wrote for a scenario.
pub struct Experiments {
    folder: tempfile::TempDir,
    pub plan: Value,
}

/// One doubt's true value, and its entry in `fit.json`.
pub struct Recovery {
    pub key: String,
    pub hidden: String,
    pub found: Value,
}

fn rocelab(folder: &Path, arguments: &[&str]) -> Value {
    let mut program = Command::new(env!("CARGO_BIN_EXE_rocelab"));
    program.current_dir(folder).args(arguments).args(["--json", "--threads", "1"]);
    let output = program.output().expect("it starts");
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

fn text(value: &Value) -> &str {
    value.as_str().expect("text")
}

/// A value as a number, with the unit that it is then in.
pub fn number(text: &str) -> Option<(f64, &'static str)> {
    let bytes = |(unit, size): (&str, f64)| {
        Some((text.strip_suffix(unit)?.parse::<f64>().ok()? * size, "B"))
    };
    (text.parse().ok().map(|plain| (plain, "")))
        .or_else(|| Some((text.strip_suffix('%')?.parse().ok()?, "%")))
        .or_else(|| Some((text.parse::<Time>().ok()?.as_us() * 1e3, "ns")))
        .or_else(|| [("B", 1.0), ("KB", 1e3), ("KiB", 1024.0)].into_iter().find_map(bytes))
}

fn is_choice(key: &str, value: &str) -> bool {
    key.ends_with("_unit") || number(value).is_none()
}

/// One of a choice's values, or a number that is spread by its logarithm over those listed.
/// Each key has its own random stream, so a new doubt leaves the others' values as they were.
fn draw(doubt: &Value, seed: u64) -> String {
    let key = u64::from(crc32fast::hash(text(&doubt["key"]).as_bytes()));
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(key << 32 | seed);
    let values = Vec::from_iter(doubt["values"].as_array().expect("a list").iter().map(text));
    if is_choice(text(&doubt["key"]), values[0]) {
        return values.choose(random).expect("a value").to_string();
    }
    let numbers = || values.iter().filter_map(|value| Some(number(value)?.0.ln()));
    let range = numbers().fold(f64::INFINITY, f64::min)..=numbers().fold(0.0, f64::max);
    format!("{:.0}{}", random.random_range(range).exp(), number(values[0]).expect("a number").1)
}

/// Makes each number of a run up to `noise` off.
fn shake(value: &mut Value, noise: f64, random: &mut impl RngExt) {
    match value {
        Value::Number(own) => {
            let factor = 1.0 + noise * random.random_range(-1.0..1.0);
            *value = (own.as_f64().expect("a number") * factor).into();
        }
        Value::Object(map) => map.values_mut().for_each(|child| shake(child, noise, random)),
        _ => {}
    }
}

impl Experiments {
    pub fn identify(scenario: &str) -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        std::fs::write(folder.path().join("s.json"), scenario).expect("it is written");
        let plan = rocelab(folder.path(), &["identify", "s.json", "--out", "plan"]);
        Self { folder, plan }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Hides the values that `seed` draws in a lab, measures each experiment there three times with
    /// up to `noise` of error, and fits into the folder `fit-SEED`.
    pub fn recover(&self, seed: u64, noise: f64) -> Vec<Recovery> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let doubts = self.plan["doubts"].as_array().expect("a list").iter();
        let settled = doubts.filter(|doubt| doubt["unsettled"].is_null());
        let hidden = Vec::from_iter(settled.map(|own| (text(&own["key"]), draw(own, seed))));
        let mut flags = Vec::from_iter(hidden.iter().map(|(key, to)| format!("--set={key}={to}")));
        flags.push(format!("--seed={}", 1000 + 10 * seed));
        let mut fit = vec!["fit".into(), "s.json".into(), format!("--out=fit-{seed}")];
        for experiment in self.plan["experiments"].as_array().expect("a list") {
            let name = text(&experiment["name"]);
            let file = format!("plan/experiments/{name}.json");
            let out = format!("lab-{seed}/{name}");
            let mut sweep = vec!["sweep", &file, "--seeds=3", "--out", &out];
            sweep.extend(flags.iter().map(String::as_str));
            rocelab(self.folder.path(), &sweep);
            let runs = self.path(&out).join("runs.jsonl");
            let lines = std::fs::read_to_string(&runs).expect("its runs");
            let shaken = lines.lines().map(|line| {
                let mut run: Value = serde_json::from_str(line).expect("a run");
                shake(&mut run["result"], noise, &mut random);
                format!("{run}\n")
            });
            std::fs::write(runs, String::from_iter(shaken)).expect("it is written");
            fit.push(out);
        }
        let fit = rocelab(self.folder.path(), &Vec::from_iter(fit.iter().map(String::as_str)));
        let values = fit["values"].as_array().expect("a list");
        let recovery = |(key, hidden): (&str, String)| {
            let found = values.iter().find(|each| each["key"] == key).expect("it is fitted");
            Recovery { key: key.into(), hidden, found: found.clone() }
        };
        hidden.into_iter().map(recovery).collect()
    }
}

impl Recovery {
    pub fn is_choice(&self) -> bool {
        is_choice(&self.key, &self.hidden)
    }

    pub fn is_determined(&self) -> bool {
        self.found["status"] == "fitted"
    }

    pub fn range(&self) -> Option<[f64; 2]> {
        let end = |index: usize| Some(number(self.found["range"][index].as_str()?)?.0);
        Some([end(0)?, end(1)?])
    }

    /// Whether the choice was determined rightly, or the stated range holds the number.
    pub fn is_right(&self) -> bool {
        match self.range().zip(number(&self.hidden)) {
            Some(([low, high], (hidden, _))) => (low..=high).contains(&hidden),
            None => self.is_determined() && self.found["after"] == self.hidden,
        }
    }
}
