//! What the tests share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use rocelab::results::{Finding, RunResult};
use rocelab::{Scenario, Simulation};

pub fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").join(name).with_extension("json")
}

/// `hosts` 100G hosts on one switch, with 3 m cables.
pub fn star(hosts: u32, workloads: &str) -> Scenario {
    let topology = format!(r#"{{ "leaves": 1, "spines": 0, "hosts_per_leaf": {hosts} }}"#);
    format!(r#"{{ "topology": {topology}, "workloads": [{workloads}] }}"#).parse().unwrap()
}

pub fn lone(size: &str) -> Scenario {
    star(
        2,
        &format!(
            r#"{{ "kind": "flows", "flows": [{{ "from": "host0", "to": "host1", "size": "{size}" }}] }}"#
        ),
    )
}

/// Four hosts write `size` each to host0.
pub fn incast(size: &str) -> Scenario {
    star(
        5,
        &format!(
            r#"{{ "kind": "incast", "senders": "host[1-4]", "receiver": "host0", "size": "{size}" }}"#
        ),
    )
}

/// Applies `KEY=VALUE` changes that are separated by spaces.
pub fn set(scenario: &Scenario, changes: &str) -> Scenario {
    scenario
        .with_all(changes.split_whitespace().map(|change| change.split_once('=').unwrap()))
        .unwrap()
}

pub fn run(scenario: &Scenario) -> RunResult {
    Simulation::new(scenario).unwrap().run()
}

/// A small packet through one switch: two cables, the switch, the NIC, and about 100 bytes twice.
pub const ONE_WAY_US: f64 = 2.0 * 0.015 + 0.7 + 1.0 + 2.0 * 0.008;

/// What so much payload takes at 100 Gb/s, in full packets.
pub fn wire_us(bytes: f64) -> f64 {
    bytes / 4096.0 * 4178.0 * 0.08e-3
}

#[track_caller]
pub fn finding<'a>(result: &'a RunResult, code: &str) -> &'a Finding {
    let found = result.findings.iter().find(|finding| finding.code == code);
    found.unwrap_or_else(|| panic!("no {code} in {:?}", result.findings))
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

/// Polls until `happened`. The bound tells a hang from a busy machine, and is no measure of speed.
#[track_caller]
pub fn wait_for(mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(90), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// An empty folder to run the program in.
pub struct Sandbox(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// It ended with this status, and said all of these on either stream.
    #[track_caller]
    pub fn expect(self, code: i32, parts: &[&str]) -> Self {
        let said = format!("{}{}", self.out, self.err);
        assert!(
            self.code == Some(code) && parts.iter().all(|part| said.contains(part)),
            "{:?}: {said}",
            self.code
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

pub type Row = HashMap<String, String>;

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `scenario` in it as `s.json`.
    pub fn with(scenario: &Scenario) -> Self {
        let sandbox = Self::new();
        sandbox.write("s.json", scenario.to_json());
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn table(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rocelab"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    pub fn rocelab(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[track_caller]
pub fn at(value: &serde_json::Value, pointer: &str) -> f64 {
    value
        .pointer(pointer)
        .and_then(serde_json::Value::as_f64)
        .unwrap_or_else(|| panic!("no {pointer} in {value}"))
}
