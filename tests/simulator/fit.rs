//! `rocelab fit`, and the profiles that it writes.

use rand::{RngExt, SeedableRng};
use rocelab::Scenario;
use rocelab::units::Time;
use serde_json::{Value, json};

use crate::measurements::write_bw;
use crate::support::*;

/// Sweeps with hidden values into `name`, and then makes each number of each run up to 4% off.
fn measure(sandbox: &Sandbox, name: &str, arguments: &str) {
    fn shake(value: &mut Value, random: &mut impl RngExt) {
        match value {
            Value::Number(number) => {
                *value = (number.as_f64().unwrap() * random.random_range(0.96..1.04)).into()
            }
            Value::Object(map) => map.values_mut().for_each(|child| shake(child, random)),
            _ => {}
        }
    }
    sandbox.rocelab(&format!("sweep {arguments} --seeds 3 --out {name}")).expect(0, &[]);
    let file = format!("{name}/runs.jsonl");
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    let mut runs = Vec::from_iter(
        sandbox.read(&file).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    runs.sort_by_key(|run| (run["point"].as_u64(), run["seed"].as_u64()));
    runs.iter_mut().for_each(|run| shake(&mut run["result"], &mut random));
    sandbox.write(&file, String::from_iter(runs.iter().map(|run| format!("{run}\n"))));
}

fn value<'a>(fit: &'a Value, key: &str) -> &'a Value {
    fit["values"].as_array().unwrap().iter().find(|each| each["key"] == key).unwrap()
}

fn fitted(fit: &Value, key: &str) -> f64 {
    assert_eq!(value(fit, key)["status"], "fitted", "{key} in {fit:#}");
    let text = value(fit, key)["after"].as_str().unwrap();
    text.parse().unwrap_or_else(|_| text.parse::<Time>().unwrap().as_us())
}

#[test]
fn hidden_latencies_and_a_message_rate_are_recovered_from_noisy_runs() {
    let flows = r#"[{ "name": "f", "kind": "flows", "flows": [{ "from": "host0", "to": "host1", "size": 64, "messages": 300 }] }]"#;
    let sandbox = Sandbox::with(&format!(r#"{{ "topology": {{ "leaves": 2, "spines": 1, "hosts_per_leaf": 2 }}, "workloads": {flows} }}"#).parse().unwrap());
    let hidden = "s.json --set nic.latency=2.6us --set switch.latency=0.4us --set nic.qp_message_rate=3300000";
    measure(
        &sandbox,
        "far",
        &format!(
            "{hidden} --vary f.flows.0.to=host1,host2 --vary f.flows.0.depth=1,2,4,128 --vary f.flows.0.queue_pairs=1,3"
        ),
    );
    let fit = sandbox.rocelab("fit s.json far --json").expect(0, &[]).json();
    assert_near(fitted(&fit, "nic.latency"), 2.6, 0.05);
    assert_near(fitted(&fit, "switch.latency"), 0.4, 0.1);
    assert_near(fitted(&fit, "nic.qp_message_rate"), 3.3e6, 0.05);
    assert!(
        at(&fit, "/held_out/before") > 0.2
            && at(&fit, "/held_out/after") < 0.03
            && fit["held_out"]["settings"] == 5,
        "{fit:#}"
    );
    assert_eq!(value(&fit, "nic.dcqcn.cnp_delay")["status"], "no_effect");

    // With one switch on every path, only the sum of the two latencies can be known.
    measure(&sandbox, "near", &format!("{hidden} --vary f.flows.0.depth=1,2,3,4"));
    let fit = sandbox
        .rocelab("fit s.json near --held-out far --only nic.latency --only switch.latency --json")
        .json();
    assert_eq!(
        [&value(&fit, "nic.latency")["confounded_with"], &fit["held_out"]["settings"]],
        [&json!(["switch.latency"]), &json!(16)]
    );
}

#[test]
fn hidden_values_of_congestion_are_recovered_from_noisy_runs() {
    let sandbox = Sandbox::with(&incast("1MB"));
    measure(
        &sandbox,
        "cnps",
        "s.json --set nic.dcqcn.min_time_between_cnps=40 --vary incast.size=600KB,1MB --vary incast.fan_in=2,3,4",
    );
    let fit = sandbox.rocelab("fit s.json cnps --only nic.dcqcn.min_time_between_cnps --only nic.dcqcn.cnp_delay --json").expect(0, &[]).json();
    assert_near(fitted(&fit, "nic.dcqcn.min_time_between_cnps"), 40.0, 0.15);

    sandbox.write(
        "s.json",
        set(&incast("1MB"), "switch.queues.3.ecn.enabled=false switch.queues.3.pfc.xoff=60KB")
            .to_json(),
    );
    measure(&sandbox, "pauses", "s.json --set nic.pause.response=12us --vary incast.fan_in=2,3,4");
    let fit =
        sandbox.rocelab("fit s.json pauses --only nic.pause.response --json").expect(0, &[]).json();
    assert_near(fitted(&fit, "nic.pause.response"), 12.0, 0.15);
}

/// Sweeps an incast with `hidden` on other seeds, and fits the scenario without it to that.
fn fit_to_incast(hidden: &str, code: i32) -> Value {
    let sandbox = Sandbox::with(&set(&incast("500KB"), "nic.profile=connectx6 incast.jitter=5us"));
    let axes = "--vary incast.fan_in=2,4";
    sandbox
        .rocelab(&format!("sweep s.json {axes} --seeds 5 --seed 101 --set {hidden} --out t"))
        .expect(0, &[]);
    sandbox.rocelab("fit s.json t --json").expect(code, &[]).json()
}

#[test]
fn marking_on_arrival_is_not_taken_for_a_late_cnp() {
    let fit = fit_to_incast("switch.queues.3.ecn.mark_at=enqueue", 0);
    assert_eq!(value(&fit, "switch.queues.3.ecn.mark_at")["after"], "enqueue", "{fit:#}");
    // A CNP delay of 19 us does about as well, so neither is sure.
    assert_eq!(value(&fit, "switch.queues.3.ecn.mark_at")["status"], "confounded", "{fit:#}");
    assert_eq!(value(&fit, "nic.dcqcn.cnp_delay")["status"], "undetermined", "{fit:#}");
}

#[test]
fn a_threshold_that_differs_in_the_lab_is_named_and_nothing_is_fitted_to_it() {
    let fit = fit_to_incast("switch.queues.3.ecn.kmin=400KB", 1);
    let finding = &fit["findings"][0];
    assert_eq!(
        [&finding["code"], &finding["where"]],
        ["setting_differs", "switch.queues.3.ecn.kmin"]
    );
    let mut values = fit["values"].as_array().unwrap().iter();
    assert!(values.all(|each| each["after"].is_null() && each["range"].is_null()), "{fit:#}");
}

#[test]
fn what_no_value_explains_is_not_fitted() {
    let sandbox = Sandbox::with(&lone("1MB"));
    // No delay makes a flow faster than its link.
    measure(
        &sandbox,
        "m",
        "s.json --set topology.host_link.rate=125G --vary flows.flows.0.size=1MB,2MB",
    );
    let ran =
        sandbox.rocelab("fit s.json m --out f").expect(1, &["does not explain", "not_explained"]);
    assert!(!ran.out.contains("Likely range"));
    assert_eq!(value(&sandbox.json("f/fit.json"), "nic.latency")["status"], "unexplained");
    let latency = &sandbox.json("f/profile.json")["values"]["nic.latency"];
    assert!(latency["value"] == "1us" && latency["assumed"].is_string());
    sandbox.rocelab("fit s.json m --tolerance 30%").expect(0, &[]);
}

#[test]
fn noise_alone_changes_nothing() {
    let sandbox = Sandbox::with(&incast("20KB"));
    measure(&sandbox, "same", "s.json --vary incast.size=1KB,4KB,20KB --vary incast.fan_in=1,4");
    sandbox.rocelab("fit same").expect(0, &["none was changed"]);
    sandbox.rocelab("fit same --only nic.latncy").expect(2, &["did you mean `nic.latency`"]);
    sandbox.rocelab("fit s.json").expect(2, &["holds no measurement"]);
}

/// The averages and message rates of `ib_write_bw` in NVIDIA's GPU Operator guide (cloud-native-docs 52dcb7b).
#[test]
fn the_public_perftest_sweep_is_met_better_on_sizes_that_were_held_out() {
    let millions = [
        6.897101, 6.995646, 7.014752, 7.017509, 7.020162, 7.00711, 7.00954, 7.313517, 7.259329,
        7.178529, 5.582931, 2.809574, 1.408535, 0.705381,
    ];
    let rows =
        Vec::from_iter((1..).zip(millions).map(|(power, millions)| {
            (1 << power, millions * f64::from(1 << power) * 8e-3, millions)
        }));
    let sandbox = Sandbox::new();
    sandbox.write("bw.txt", write_bw("Gb/sec", &rows));
    sandbox.rocelab("import perftest bw.txt --out bw").expect(0, &[]);
    sandbox.rocelab("compare bw/scenario.json bw").expect(1, &[]);
    let fit = sandbox.rocelab("fit bw --out fit --json").expect(0, &[]).json();
    assert!(at(&fit, "/held_out/before") > 1.0 && at(&fit, "/held_out/after") < 0.03, "{fit:#}");
    // One queue pair cannot show whether the limit is its own or the NIC's.
    assert_eq!(value(&fit, "nic.qp_message_rate")["confounded_with"][0], "nic.message_rate");
    sandbox.rocelab("compare fit/fitted.json bw --tolerance 5%").expect(0, &[]);
    sandbox
        .rocelab("compare bw/scenario.json bw --tolerance 5% --set nic.profile=../fit/profile.json")
        .expect(0, &[]);
}

#[test]
fn a_profile_file_lies_between_its_built_in_device_and_the_scenario() {
    let sandbox = Sandbox::new();
    let values = json!({ "nic.profile": { "value": "connectx5" }, "nic.latency": { "value": "3us" }, "nic.ack_every": { "value": 2 }, "switch.latency": { "value": "2us" } });
    sandbox.write("p/mine.json", json!({ "version": 1, "values": values }).to_string());
    let nic = json!({ "profile": "p/mine.json", "ack_every": 5 });
    let overrides = json!([{ "on": "leaf0", "switch": { "profile": "p/mine.json" } }]);
    let own = json!({ "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 2 }, "nic": nic, "overrides": overrides, "workloads": [{ "kind": "permutation", "hosts": "host*", "size": 1 }] });
    sandbox.write("s.json", own.to_string());
    let scenario = Scenario::load(sandbox.path("s.json")).unwrap();
    let resolved = |scenario: &Scenario| {
        serde_json::from_str::<Value>(&scenario.to_json()).unwrap()["nic"].clone()
    };
    let nic = resolved(&scenario);
    assert_eq!(
        [&nic["latency"], &nic["ack_every"], &nic["qp_message_rate"]],
        [&json!("3us"), &json!(5), &json!(4_890_000)]
    );
    assert_near(run(&scenario).totals.duration_us, 2.0 * (ONE_WAY_US + 2.0 + 1.3), 0.01);
    assert_eq!(resolved(&scenario.with("nic.profile", "connectx5").unwrap())["latency"], "1.1us");
    for (text, said) in [
        (r#"{ "version": 2 }"#, "reads format 1"),
        (r#"{ "values": { "nic.latncy": { "value": 1 } } }"#, "did you mean `latency`"),
        (r#"{ "values": { "latency": { "value": 1 } } }"#, "begin it with `nic.`"),
    ] {
        sandbox.write("p/mine.json", text);
        sandbox.rocelab("run s.json").expect(2, &["mine.json", said]);
    }
    sandbox
        .rocelab("run s.json --set nic.profile=gone.json")
        .expect(2, &["nic.profile", "cannot read"]);
}
