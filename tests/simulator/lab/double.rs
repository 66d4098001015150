//! A lab of made-up devices in a sandbox.

use std::process::{Child, Command, Stdio};

use rocelab::Scenario;
use serde_json::{Value, json};

use crate::support::*;

pub struct Double(pub Sandbox);

impl Double {
    /// Five devices that look like NVIDIA's, each with RoCEv1 and RoCEv2 GIDs for two addresses.
    pub fn new(scenario: &Scenario) -> Self {
        let double = Self(Sandbox::with(scenario));
        double.0.write("verbs.c", include_str!("verbs.c"));
        let built = Command::new("cc")
            .args(["-O2", "-shared", "-fPIC", "-o", "verbs.so", "verbs.c"])
            .current_dir(double.0.path(""))
            .status();
        assert!(built.unwrap().success());
        for n in 0..5 {
            let write = |name: &str, text: &str| {
                double.0.write(&format!("sys/mlx5_{n}/{name}"), format!("{text}\n"))
            };
            for gid in 0..4 {
                let address = if gid < 2 {
                    format!("fe80::{n}:1")
                } else {
                    format!("0000:0000:0000:0000:0000:ffff:c000:020{n}")
                };
                write(&format!("ports/1/gids/{gid}"), &address);
                write(
                    &format!("ports/1/gid_attrs/types/{gid}"),
                    ["IB/RoCE v1", "RoCE v2"][gid % 2],
                );
                write(&format!("ports/1/gid_attrs/ndevs/{gid}"), &format!("double{n}"));
            }
            write("ports/1/rate", "100 Gb/sec (4X EDR)");
            write("ports/1/hw_counters/np_cnp_sent", "1000");
            for name in ["roce_rp/enable/3", "roce_np/enable/3"] {
                write(&format!("device/net/double{n}/ecn/{name}"), "1");
            }
            write(&format!("device/net/double{n}/ecn/roce_rp/rpg_ai_rate"), "77");
        }
        double.script("ethtool", "");
        double.lab(&json!({}));
        double
    }

    /// Writes `lab.json`, with these keys over the usual ones.
    pub fn lab(&self, keys: &Value) {
        let mut lab = json!({ "library": self.0.path("verbs.so"), "nap": "100us", "hosts": { "host[0-4]": { "device": "mlx5_[0-4]" } } });
        lab.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.0.write("lab.json", lab.to_string());
    }

    /// A program that comes first on the `PATH`.
    pub fn script(&self, name: &str, body: &str) {
        // A shell writes it. A file that this process had open could be inherited by another
        // test's fork, and running it would then fail with ETXTBSY.
        let written = Command::new("sh")
            .args(["-c", r#"mkdir -p bin && printf %s "$1" >"bin/$0" && chmod 755 "bin/$0""#])
            .args([name, &format!("#!/bin/sh\n{body}\n")])
            .current_dir(self.0.path(""))
            .status();
        assert!(written.unwrap().success());
    }

    pub fn start(&self, arguments: &str) -> Child {
        let path = format!("{}:{}", self.0.path("bin").display(), std::env::var("PATH").unwrap());
        let mut command = self.0.command(&format!("{arguments} s.json --lab lab.json"));
        command.env("PATH", path).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.finish(self.start(arguments))
    }

    /// It must end, and leave no agent.
    pub fn finish(&self, child: Child) -> Ran {
        let output = std::thread::spawn(move || child.wait_with_output().unwrap());
        wait_for(|| output.is_finished());
        self.wait_for_no_agent();
        output.join().unwrap().into()
    }

    pub fn wait_for_no_agent(&self) {
        // One that has ended, and that nobody has reaped, has no command line.
        let lives = |id: &String| {
            std::fs::read(format!("/proc/{id}/cmdline"))
                .is_ok_and(|line| line.ends_with(b"agent\0"))
        };
        wait_for(|| !self.agents().iter().any(lives));
    }

    pub fn agents(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.0.path("leaks")).unwrap_or_default();
        log.lines().filter_map(|line| line.strip_suffix(" opened")).map(String::from).collect()
    }

    /// Starts a replay that would go on for minutes, and waits for its first repeat.
    pub fn under_way(&self) -> Child {
        let child = self.start("replay --repeats 1500 --warm-up 0 --out lab");
        wait_for(|| self.0.path("lab/result.json").exists());
        child
    }
}

pub fn signal(name: &str, process: impl ToString) {
    assert!(
        Command::new("sh")
            .args(["-c", "kill -s $0 $1", name, &process.to_string()])
            .status()
            .unwrap()
            .success()
    );
}
