//! The rule for output folders, resuming, and what commands of many runs make of names and keys.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::*;

const PERFTEST: &str = "RDMA_Write BW Test\n \
    #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n \
    65536      100             92.00              91.00              0.173569\n";
const CALIBRATE: &str = "calibrate s.json --budget 30 --seeds 1 --held-out 2";
const EVALUATE: &str = "evaluate s.json --builtin none --seeds 1";
const SWEEP: &str = "sweep s.json --vary nic.mtu=1500,4200 --seeds 1";

fn small() -> Sandbox {
    Sandbox::with(&incast("20KB"))
}

/// Every file under `folder`, the hidden ones too. A subfolder has an entry of its own.
fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut all = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let inner = contents(&entry.path()).into_iter();
            all.extend(inner.map(|(file, bytes)| (format!("{name}/{file}"), bytes)));
        }
        all.insert(name, std::fs::read(entry.path()).unwrap_or_default());
    }
    all
}

#[track_caller]
fn assert_holds(sandbox: &Sandbox, folder: &str, expected: &BTreeMap<String, Vec<u8>>) {
    let found = contents(&sandbox.path(folder));
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
    found.iter().for_each(|(name, bytes)| assert!(*bytes == expected[name], "{name}"));
}

/// The command exits 2, says `said`, and changes no file.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, command: &str, said: &str) {
    let before = contents(&sandbox.path(""));
    assert_eq!(sandbox.rocelab(command).expect(2, &[said, "--force"]).out, "", "{command}");
    assert_holds(sandbox, "", &before);
}

fn copy_release_1(sandbox: &Sandbox) {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release-1/stored");
    let files = contents(&stored).into_iter().filter(|(name, _)| stored.join(name).is_file());
    files.for_each(|(name, bytes)| sandbox.write(&name, bytes));
}

#[test]
fn a_measurement_is_replaced_only_by_force() {
    let sandbox = small();
    sandbox.write("bw.txt", PERFTEST);
    for _ in 0..2 {
        sandbox.rocelab("import perftest bw.txt --out m").expect(0, &[]);
    }
    for command in ["run m/scenario.json", "compare m/scenario.json m", "fit m", SWEEP] {
        assert_refused(&sandbox, &format!("{command} --out m"), "m holds a measurement");
    }
    sandbox.write("bw.txt", PERFTEST.replace("91.00", "45.50").replace("173569", "086784"));
    assert_refused(&sandbox, "import perftest bw.txt --out m", "belongs to a measurement");
    sandbox.rocelab("run m/scenario.json --out m --force").expect(0, &[]);
    assert!(sandbox.json("m/result.json")["measured"].is_null());
    assert!(sandbox.path("m/scenario.json").exists());
}

#[test]
fn every_command_replaces_its_own_output_and_no_other() {
    let sandbox = small();
    sandbox.rocelab("run s.json --out measured").expect(0, &[]);
    sandbox.rocelab(&format!("{SWEEP} --shard 1/1 --out parts")).expect(0, &[]);
    sandbox.write("links.csv", "from,to\nhost0,leaf0\nhost1,leaf0\n");
    let commands = [
        ("run s.json", "flows.csv"),
        ("check s.json", "check.json"),
        ("ramp s.json --seeds 1 --vary incast.size=1KB,2KB", "ramp.csv"),
        (SWEEP, "sweep.csv"),
        ("merge parts", "report.html"),
        (CALIBRATE, "calibrated.json"),
        ("diff s.json s.json --seeds 2", "junit.xml"),
        (EVALUATE, "provenance.json"),
        ("compare s.json measured", "charts/errors.svg"),
        ("fit measured --only nic.latency", "profile.json"),
        ("report measured", "trace.json"),
        ("export nic s.json", "config.sh"),
        ("import wiring links.csv", "topology.json"),
    ];
    for (index, (command, file)) in commands.into_iter().enumerate() {
        let command = format!("{command} --out {index}");
        let file = format!("{index}/{file}");
        sandbox.write(&file, "mine");
        sandbox.write(&format!("{index}/charts/mine.svg"), "mine");
        assert_refused(&sandbox, &command, "exists already");
        sandbox.rocelab(&format!("{command} --force")).expect(0, &[]);
        let first = contents(&sandbox.path(&index.to_string()));
        sandbox.rocelab(&command).expect(0, &[]);
        assert_holds(&sandbox, &index.to_string(), &first);
        assert_eq!(first["charts/mine.svg"], b"mine");
        sandbox.write(&file, sandbox.read(&file) + "\n");
        assert_refused(&sandbox, &command, "has been edited");
    }
}

#[test]
fn a_folder_holds_one_outcome() {
    let sandbox = small();
    sandbox.rocelab("run s.json --out d --pcap leaf0:0").expect(0, &[]);
    sandbox.rocelab("run s.json --out d --seed 2").expect(0, &[]);
    sandbox.rocelab("run s.json --out fresh --seed 2").expect(0, &[]);
    assert_holds(&sandbox, "d", &contents(&sandbox.path("fresh")));

    // The refusal comes before the work, which here would take days.
    assert_refused(&sandbox, &format!("{SWEEP} --set incast.size=10TB --out d"), "d holds a run");
    sandbox.rocelab(&format!("{SWEEP} --seed 2 --out d --force")).expect(0, &[]);
    assert_refused(&sandbox, &format!("{SWEEP} --out d"), "holds another sweep");
    sandbox.rocelab(&format!("{SWEEP} --out d --force")).expect(0, &[]);
    sandbox.rocelab(&format!("{SWEEP} --out swept")).expect(0, &[]);
    assert_holds(&sandbox, "d", &contents(&sandbox.path("swept")));
}

#[test]
fn inputs_and_the_files_that_they_name_are_kept() {
    let sandbox = small();
    sandbox.rocelab("run s.json --out d").expect(0, &[]);
    assert_refused(&sandbox, "run d/scenario.resolved.json --set nic.mtu=1500 --out d", "an input");
    sandbox.rocelab("fit d --only nic.latency --out f").expect(0, &[]);
    let refit = "fit d --only nic.latency --set nic.profile=../f/profile.json --out f";
    assert_refused(&sandbox, refit, "profile.json, which is an input");
    sandbox.write("check.json", r#"{ "nic": { "mtu": 1500 } }"#);
    assert_refused(&sandbox, "check s.json --set include=check.json --out .", "an input");
    sandbox.write("check.json", sandbox.read("s.json"));
    assert_refused(&sandbox, "check s.json --intended check.json --out .", "an input");
}

#[test]
fn an_import_replaces_only_that_of_the_same_files() {
    let sandbox = small();
    let links = "from,to\nhost0,leaf0\nhost1,leaf0\n";
    sandbox.write("a.csv", links);
    sandbox.write("b.csv", links);
    sandbox.rocelab("import wiring a.csv").expect(0, &[]);
    sandbox.rocelab("run s.json --out .").expect(0, &[]);
    sandbox.write("a.csv", format!("{links}host2,leaf0\n"));
    sandbox.rocelab("import wiring ./a.csv").expect(0, &[]);
    assert!(sandbox.read("topology.json").contains("host2"));
    assert_refused(&sandbox, "import wiring b.csv", "belongs to another import");
    sandbox.rocelab("report .").expect(0, &[]);
}

#[test]
fn single_files_follow_the_rule() {
    let sandbox = small();
    for (command, file) in [
        ("diff s.json s.json --seeds 2 --junit gate.xml", "gate.xml"),
        ("run s.json --pcap leaf0:0", "leaf0_0.pcap"),
    ] {
        sandbox.write(file, "mine");
        assert_refused(&sandbox, command, "exists already");
        sandbox.rocelab(&format!("{command} --force")).expect(0, &[]);
        sandbox.rocelab(&format!("{command} --set incast.size=9KB")).expect(0, &[]);
        let written = std::fs::read(sandbox.path(file)).unwrap();
        sandbox.write(file, [&written[..], b"\n"].concat());
        assert_refused(&sandbox, command, "has been edited");
    }
    let diff = "diff s.json s.json --seeds 2 --out d --junit";
    for file in ["d/junit.xml", "d/gate.xml", "d/junit.xml"] {
        sandbox.rocelab(&format!("{diff} {file}")).expect(0, &[]);
    }
    assert_eq!(sandbox.read("d/gate.xml"), sandbox.read("d/junit.xml"));
    sandbox.rocelab(&format!("{diff} d/diff.json")).expect(2, &["--out writes"]);
}

#[test]
fn release_1s_folders_follow_the_rule() {
    let sandbox = small();
    copy_release_1(&sandbox);
    assert_refused(&sandbox, "run s.json --out measured", "holds a measurement");
    assert_refused(&sandbox, "run s.json --out replay", "holds a measurement");
    assert_refused(&sandbox, "run s.json --out calibration", "holds a calibration");
    let flows = sandbox.read("run/flows.csv");
    sandbox.write("run/flows.csv", "mine");
    assert_refused(&sandbox, "run s.json --out run", "flows.csv exists already");
    sandbox.write("run/flows.csv", flows);

    sandbox.rocelab("run s.json --pcap leaf0:0 --out new").expect(0, &[]);
    sandbox.rocelab("export nic s.json --set nic.mtu=1500 --out export").expect(0, &[]);
    for record in ["new/.rocelab.json", "export/.rocelab.json"] {
        std::fs::remove_file(sandbox.path(record)).unwrap();
    }
    for command in [
        "export nic s.json --set nic.mtu=9000 --out export",
        "run s.json --out new",
        "report run",
        "run s.json --out run",
        "check s.json --out check",
        "ramp s.json --seeds 1 --vary incast.size=1KB,2KB --out ramp",
        "merge sweep-shards --out sweep",
        "diff s.json s.json --seeds 2 --out diff",
        "compare s.json run --out comparison",
        "fit run --only nic.latency --out fit",
        "import sonic config_db.json --out leaf",
        &format!("{CALIBRATE} --out calibration"),
        &format!("{EVALUATE} --out evaluation"),
    ] {
        sandbox.rocelab(command).expect(0, &[]);
    }
    assert_holds(&sandbox, "new", &contents(&sandbox.path("run")));
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_earlier_run_whole() {
    let sandbox = small();
    sandbox.rocelab("run s.json --out d --pcap leaf0:0").expect(0, &[]);
    let before = contents(&sandbox.path("d"));
    // In blocks of 512 bytes: no file fits, or all but the page.
    for blocks in [0, before["report.html"].len() / 512 * 3 / 4] {
        let script = format!(r#"ulimit -f {blocks}; exec "$0" run s.json --seed 2 --out d"#);
        let mut shell = Command::new("sh");
        shell.current_dir(sandbox.path("")).args(["-c", &script, env!("CARGO_BIN_EXE_rocelab")]);
        Ran::from(shell.output().unwrap()).expect(2, &["cannot write d/"]);
        assert_holds(&sandbox, "d", &before);
    }
    // This is what SIGKILL leaves, if it comes while the files are written.
    sandbox.write("d/.rocelab-aB3xYz/flows.csv", "half");
    sandbox.rocelab("run s.json --out d --pcap leaf0:0").expect(0, &[]);
    assert_holds(&sandbox, "d", &before);
}

#[test]
fn a_failed_calibration_leaves_no_thresholds_to_export() {
    let sandbox = small();
    sandbox.rocelab(&format!("{CALIBRATE} --out c")).expect(0, &[]);
    let earlier = sandbox.read("c/calibrated.json");
    sandbox.rocelab(&format!("{CALIBRATE} --constraint totals.tail_us<1 --out c")).expect(1, &[]);
    assert!(!sandbox.path("c/calibrated.json").exists());
    let export = "export eos c --set switch.profile=tomahawk4";
    sandbox.rocelab(export).expect(2, &["the calibration in c failed"]);
    // Release 1 left the file.
    sandbox.write("c/calibrated.json", earlier);
    sandbox.rocelab(export).expect(2, &["the calibration in c failed"]);
}

#[test]
fn a_killed_calibration_goes_on_to_the_same_bytes() {
    let sandbox = Sandbox::with(&incast("500KB"));
    sandbox.rocelab(&format!("{CALIBRATE} --out whole")).expect(0, &[]);
    let lines = || {
        let progress = std::fs::read(sandbox.path("cut/progress.jsonl")).unwrap_or_default();
        progress.iter().filter(|&&byte| byte == b'\n').count()
    };
    // On a busy machine the calibration may end before the kill, and is then started again.
    wait_for(|| {
        let mut command = sandbox.command(&format!("{CALIBRATE} --out cut --threads 1"));
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        wait_for(|| lines() > 3 || child.try_wait().unwrap().is_some());
        let _ = (child.kill(), child.wait());
        lines() > 3
    });
    sandbox.rocelab("export nic cut").expect(2, &["has not ended"]);
    sandbox.write("cut/progress.jsonl", sandbox.read("cut/progress.jsonl") + r#"{"run":1"#);
    sandbox.rocelab(&format!("{CALIBRATE} --out cut")).expect(0, &["Resuming"]);
    assert_holds(&sandbox, "cut", &contents(&sandbox.path("whole")));
}

/// A heuristic that counts its starts, and whose third start sends rocelab the signal in `signal`.
#[cfg(unix)]
fn evaluate_with_signal(sandbox: &Sandbox, out: &str) -> Ran {
    let trap = "echo >>starts; if [ $(wc -l <starts) = 3 ]; then \
        read line; kill -s $(cat signal) $PPID; sleep 60; fi";
    sandbox.write("tuner.sh", format!("{trap}\n{}", crate::evaluate::script(r#""set":{}"#)));
    let flags = format!("evaluate s.json --builtin none --seeds 4 --threads 1 --out {out}");
    sandbox.command(&flags).args(["--online", "mine=sh tuner.sh"]).output().unwrap().into()
}

#[cfg(unix)]
#[test]
fn an_evaluation_goes_on_without_repeating_a_run() {
    for signal in ["INT", "KILL"] {
        let sandbox = small();
        sandbox.write("signal", signal);
        assert_ne!(evaluate_with_signal(&sandbox, "cut").code, Some(0));
        evaluate_with_signal(&sandbox, "cut").expect(0, &["Resuming"]);
        // Four seeds, and the start that was cut short.
        assert_eq!(sandbox.read("starts").len(), 5);
        evaluate_with_signal(&sandbox, "whole").expect(0, &[]);
        assert_holds(&sandbox, "cut", &contents(&sandbox.path("whole")));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_hanging_heuristic_and_its_children_end_with_a_killed_evaluation() {
    let sandbox = small();
    sandbox.write("hang.sh", "read line; sleep 300 & echo $$ $! >pids; kill -s KILL $PPID; wait");
    let ran = sandbox.command(EVALUATE).args(["--online", "sh hang.sh"]).output().unwrap();
    assert_eq!(ran.status.code(), None);
    for pid in sandbox.read("pids").split_whitespace() {
        let state = || std::fs::read_to_string(format!("/proc/{pid}/stat"));
        wait_for(|| state().ok().is_none_or(|state| state.contains(") Z ")));
    }
}

#[test]
fn shards_of_different_builds_are_named_and_refused() {
    let sandbox = small();
    copy_release_1(&sandbox);
    for index in 1..=2 {
        sandbox.rocelab(&format!("{SWEEP} --shard {index}/2 --out parts")).expect(0, &[]);
    }
    let second = "parts/shard-2-of-2.jsonl";
    sandbox.write(second, sandbox.read(second).replacen(r#""build":""#, r#""build":"ff"#, 1));
    let named = "shard-2-of-2.jsonl is foreign: another build of rocelab made it: build ff";
    sandbox.rocelab("merge parts").expect(2, &[named]);
    let mixed = "merge parts/shard-1-of-2.jsonl sweep-shards/shard-2-of-2.jsonl";
    sandbox.rocelab(mixed).expect(2, &["made it: release 1"]);

    let again = format!("{SWEEP} --shard 2/2 --out parts");
    assert_refused(&sandbox, &again, "another build");
    sandbox.rocelab(&format!("{again} --force")).expect(0, &[]);
    sandbox.rocelab("merge parts --out d").expect(0, &[]);
    sandbox.rocelab(&format!("{SWEEP} --out d")).expect(0, &["Resuming: 2 of 2"]);
}

#[test]
fn a_workload_with_brackets_in_its_name_is_ramped() {
    let sandbox = Sandbox::with(&set(&incast("20KB"), "incast.name=job[1]"));
    let ramp = sandbox.rocelab("ramp s.json --by size --seeds 1 --json").expect(0, &[]).json();
    assert_eq!(ramp["key"], "workloads.job[1].size");
    let run = sandbox.rocelab("run s.json --set job[1].size=1KB --json").json();
    assert_eq!(at(&run, "/totals/payload_bytes"), 4000.0);
}

#[cfg(unix)]
#[test]
fn junit_and_charts_have_no_character_that_xml_forbids() {
    let sandbox = Sandbox::new();
    sandbox.write("s\u{fffe}\u{1}.json", incast("1KB").to_json());
    sandbox.write("bad.sh", "echo 'a\u{ffff}\u{2}b'");
    let mut command = sandbox.command("evaluate . --builtin none --seeds 1 --out d");
    Ran::from(command.args(["--online", "sh bad.sh"]).output().unwrap()).expect(1, &[]);
    assert!(sandbox.read("d/junit.xml").contains("it wrote `a?"));
    for file in ["junit.xml", "charts/cases.svg"] {
        let forbidden = ['\u{1}', '\u{2}', '\u{fffe}', '\u{ffff}'];
        assert!(!sandbox.read(&format!("d/{file}")).contains(forbidden), "{file}");
    }
}

#[test]
fn a_bad_key_is_put_down_to_its_own_flag() {
    let sandbox = small();
    for command in ["sweep", "ramp", "calibrate"] {
        let flags = "--set nic.latency=2us --vary nic.mut=1500,4200";
        sandbox.rocelab(&format!("{command} s.json {flags}")).expect(2, &["s.json with --vary"]);
    }
    sandbox.rocelab(&format!("{SWEEP} --set nic.mut=1")).expect(2, &["s.json with --set"]);
}

#[test]
fn one_key_under_two_spellings_is_refused() {
    let sandbox = small();
    for [first, second] in [
        ["incast.size", "workloads[0].SIZE"],
        ["workloads.incast.size", "workloads.0.size"],
        ["leaf*:switch.queues.3.ecn.kmin", "leaf*:switch.queues[3].ecn.kmin"],
        ["switch.queues.3.pfc.xoff", "switch.queues.3.pfc.alpha"],
    ] {
        let command = format!("sweep s.json --vary {first}=1,2 --vary {second}=3,4");
        sandbox.rocelab(&command).expect(2, &["varied twice", first, second]);
    }
    let scopes = "--vary host0:nic.latency=1us --vary host1:nic.latency=2us --seeds 1";
    sandbox.rocelab(&format!("sweep s.json {scopes}")).expect(0, &[]);
}

#[test]
fn a_calibrated_scenario_keeps_its_comments() {
    let sandbox = Sandbox::new();
    sandbox.write("more.json", r#"{ "overrides": [{ "on": "host1", "nic": { "mtu": 4200 } }] }"#);
    let scenario = r#"// Rack 7
        { "include": "more.json",
          "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 2 }, /* one switch */
          "nic": { "dcqcn": { "RPG_max_rate": "1Gbps", /* too slow */ } },
          "overrides": [{ "on": "host0", /* old card */ "nic": { "latency": "2us" } }],
          "workloads": [{ "kind": "permutation", "hosts": "host*", "size": "40KB" }] }"#;
    sandbox.write("s.json", scenario);
    let flags = "--set nic.dcqcn.rpg_max_rate=50Gbps --set switch.mtu=9000";
    let calibrate = format!("{CALIBRATE} {flags} --vary nic.latency=1us --out c --json");
    let recommended = sandbox.rocelab(&calibrate).expect(0, &[]).json()["recommended"].take();
    let calibrated = sandbox.read("c/calibrated.json");
    for comment in ["// Rack 7", "/* one switch */", "/* too slow */", "/* old card */"] {
        assert!(calibrated.contains(comment), "{calibrated}");
    }
    let load = |name| rocelab::Scenario::load(sandbox.path(name)).unwrap();
    let settings = recommended.as_object().unwrap().iter();
    let expected = set(&load("s.json"), &flags.replace("--set ", ""))
        .with_all(settings.map(|(key, value)| (key.as_str(), value.as_str().unwrap())));
    assert_eq!(load("c/calibrated.json").to_json(), expected.unwrap().to_json());
}

#[test]
fn diff_takes_the_names_that_it_prints_and_the_margin_to_xoff() {
    let sandbox = small();
    sandbox.write("b.json", incast("40KB").to_json());
    let diff = |flags: &str| sandbox.rocelab(&format!("diff s.json b.json --seeds 2 {flags}"));
    diff("").expect(1, &["tail_us"]);
    diff("--accept tail_us").expect(0, &[]);
    diff("--accept tail_us --metric incast.fct_us.p50").expect(1, &["incast.fct_us.p50"]);
    // Bursts of twice the size fill the buffer further.
    let margin = "closest_to_xoff.held_bytes";
    diff(&format!("--accept tail_us --metric {margin}")).expect(1, &[margin, "REGRESSION"]);
    diff("--accept tail_us --metric onsets.first_drop_us").expect(0, &["is not compared"]);
    let constraint = format!("--constraint {margin}<closest_to_xoff.xoff_bytes");
    sandbox.rocelab(&format!("{CALIBRATE} {constraint}")).expect(0, &[]);
}
