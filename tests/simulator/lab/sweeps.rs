//! Several settings, the lab's own commands, and `ramp --lab`.

use std::process::{Command, Stdio};

use serde_json::json;

use super::double::{Double, signal};
use crate::support::*;

const KMIN: &str = "switch.queues.3.ecn.kmin";

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn devices_change_only_when_allowed_and_are_restored_on_failure_too() {
    let double = Double::new(&lone("1MB"));
    double.lab(&json!({ "apply": ["apply", "a b; c"], "restore": "restore" }));
    double.script("apply", r#"echo "apply $1 $ROCELAB_SETTINGS" >>log; [ -e mended ] || ! grep -q '"kmin": "30KB"' "$ROCELAB_SCENARIO""#);
    double.script("restore", "echo restore >>log");
    double.0.write("list.json", json!([{}, { KMIN: "20KB" }, { KMIN: "30KB" }]).to_string());
    let sweep = "replay --settings list.json --repeats 2 --out lab";
    double.run(sweep).expect(2, &["pass --allow-commands"]);
    double.run(&format!("{sweep} --dry-run")).expect(0, &["apply: apply 'a b; c'"]);
    assert!(!double.0.path("log").exists() && double.agents().is_empty());

    let sweep = format!("{sweep} --allow-commands");
    double.run(&sweep).expect(1, &["`apply` command", "Kept 4 finished repeats"]);
    double.0.write("mended", "");
    double.run(&sweep).expect(0, &["Measured 6 repeats"]);
    let once = |kmin| format!("apply a b; c {}\nrestore\n", json!({ KMIN: kmin }));
    assert_eq!(double.0.read("log"), ["20KB", "30KB", "30KB"].map(once).concat());
    double.run(&format!("{sweep} --seed 9")).expect(2, &["the replay of another scenario"]);

    double.0.write("down", "1");
    double.0.write("log", "");
    double.run(&format!("replay --vary {KMIN}=40KB --allow-commands")).expect(2, &["is down"]);
    assert_eq!(double.0.read("log"), once("40KB"));
    double.script("apply", "kill -s STOP $$");
    double
        .run(&format!("replay --vary {KMIN}=40KB --allow-commands"))
        .expect(1, &["as at a prompt"]);
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn the_shortlist_of_a_calibration_is_replayed_after_its_start() {
    let double = Double::new(&incast("300KB"));
    double.lab(&json!({ "apply": "true", "restore": "true" }));
    double.0.rocelab(&format!("calibrate s.json --vary {KMIN}=10KB,50KB,90KB --out tuned"));
    let result = double
        .run("replay --settings tuned/calibration.json --repeats 1 --allow-commands --json")
        .expect(0, &[])
        .json();
    let settings = |list: &serde_json::Value| {
        Vec::from_iter(list.as_array().unwrap().iter().map(|each| each["settings"].clone()))
    };
    let shortlist = settings(&double.0.json("tuned/calibration.json")["shortlist"]);
    assert!(!shortlist.is_empty());
    assert_eq!(settings(&result["measured"]["points"]), [vec![json!({})], shortlist].concat());
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn a_ramp_in_the_lab_reads_its_onsets_from_counters() {
    let double = Double::new(&incast("1MB"));
    double.lab(&json!({ "collect": "collect" }));
    // This switch marks from two senders on, pauses from four, and has no counter of drops.
    double.script(
        "collect",
        r#"echo >>calls; n=$(wc -l <calls); senders=$(echo "$ROCELAB_SETTINGS" | tr -cd 0-9)
        echo "ecn_marks: $((n * (senders >= 2)))"; echo "pause_frames: $((n * (senders >= 4)))""#,
    );
    let ramp = "ramp --vary incast.fan_in=1,4 --repeats 1 --warm-up 0 --allow-commands --out ramp";
    double.run(ramp).expect(0, &["in the lab    at 4, and not at 3"]);
    let expected = json!({
        "marking": { "status": "reached", "at": 2.0, "not_at": 1.0 },
        "pfc": { "status": "reached", "at": 4.0, "not_at": 3.0 },
        "loss": { "status": "unknown" },
    });
    assert_eq!(double.0.json("ramp/ramp.json")["measured_onsets"], expected);
    double.0.rocelab("compare s.json ramp/lab --tolerance 1e9%").expect(0, &["Kendall"]);
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn a_closed_terminal_still_restores_the_devices() {
    let double = Double::new(&lone("1MB"));
    double.lab(&json!({ "apply": "true", "restore": "touch restored" }));
    // The tests may themselves run under nohup.
    let replay = Command::new("env")
        .args(["--default-signal=HUP", env!("CARGO_BIN_EXE_rocelab")])
        .args(
            format!(
                "replay s.json --lab lab.json --vary {KMIN}=9KB --allow-commands --repeats 1500"
            )
            .split(' '),
        )
        .current_dir(double.0.path(""))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for(|| !double.agents().is_empty());
    signal("HUP", replay.id());
    double.finish(replay).expect(1, &["Interrupted"]);
    assert!(double.0.path("restored").exists());
}
