//! `rocelab identify`, and `fit` on its experiments.

#[path = "../../benches/identify/hidden_lab.rs"]
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod hidden_lab;

use hidden_lab::{Experiments, number};
use rocelab::Scenario;
use serde_json::{Value, json};

use crate::support::*;

const FLOWS: &str = r#"[{ "kind": "permutation", "hosts": "host*", "size": "1MB" }]"#;

/// Sixteen hosts at 100G, with these further keys.
fn fabric(keys: &str) -> String {
    let topology = r#"{ "leaves": 2, "spines": 2, "hosts_per_leaf": 8 }"#;
    format!(r#"{{ "topology": {topology}, {keys} "workloads": {FLOWS} }}"#)
}

fn by_key<'a>(list: &'a Value, key: &str) -> &'a Value {
    let mut all = list.as_array().unwrap().iter();
    all.find(|each| each["key"] == key).unwrap_or_else(|| panic!("no {key} in {list:#}"))
}

/// A scenario that gives all but two choices, and these NIC keys, so that few experiments are left.
fn mostly_given(nic: &str) -> String {
    fabric(&format!(
        r#""nic": {{ {nic} "latency": "1us", "ack_every": 16,
             "dcqcn": {{ "cnp_delay": "1us", "rate_scope": "qp", "rpg_byte_reset_unit": 64 }} }},
           "switch": {{ "latency": "700ns", "buffer": {{ "cell": 256 }}, "pause": {{ "refresh": "50%" }},
             "queues": {{ "3": {{ "pfc": {{ "xon_offset": "18KiB" }} }} }} }},"#
    ))
}

#[test]
fn hidden_values_are_recovered_and_are_doubts_no_longer() {
    let experiments = Experiments::identify(&fabric(""));
    let doubts = experiments.plan["doubts"].as_array().unwrap();
    assert!(doubts.iter().all(|doubt| doubt["unsettled"].is_null()), "{:#}", experiments.plan);
    let recovered = experiments.recover(500, 0.02);
    for each in &recovered {
        assert!(each.is_right(), "{} is {}, but {:#}", each.key, each.hidden, each.found);
    }
    assert_eq!(recovered.len(), doubts.len());
    assert_eq!(recovered.iter().filter(|each| each.is_choice()).count(), 4);
    let profile = experiments.path("fit-500/profile.json");
    let sandbox = Sandbox::new();
    let named = json!({ "profile": profile });
    sandbox.write("s.json", fabric(&format!(r#""nic": {named}, "switch": {named},"#)));
    sandbox.rocelab("identify s.json").expect(0, &["has no doubts"]);
    let resolved = Scenario::load(sandbox.path("s.json")).unwrap().to_json();
    let resolved: Value = serde_json::from_str(&resolved).unwrap();
    let mark_at = recovered.iter().find(|each| each.key.ends_with("mark_at")).unwrap();
    assert_eq!(resolved["switch"]["queues"]["3"]["ecn"]["mark_at"], mark_at.hidden);
}

#[test]
fn experiments_have_the_scenarios_devices_and_leave_its_doubts_open() {
    let sandbox = Sandbox::new();
    sandbox.write("s.json", mostly_given(r#""mtu": 1500,"#));
    let identify = "identify s.json --set topology.host_link.rate=25G --out d";
    sandbox.rocelab(identify).expect(
        0,
        &[
            "settle 2 of 2 doubts",
            "switch.queues.3.ecn.kmin=32KB",
            "replay d/experiments/NAME.json",
        ],
    );
    let plan = sandbox.json("d/identify.json");
    assert_eq!(by_key(&plan["doubts"], "nic.dcqcn.cnp_scope")["settled_by"], json!(["cells"]));
    assert_eq!(std::fs::read_dir(sandbox.path("d/experiments")).unwrap().count(), 2);
    let text = sandbox.read("d/experiments/marking.json");
    assert!(!text.contains("mark_at") && !text.contains("cnp_scope"), "{text}");
    let marking = sandbox.json("d/experiments/marking.json");
    assert_eq!([&marking["nic"]["mtu"], &marking["nic"]["ack_every"]], [1500, 16]);
    assert_eq!(marking["topology"]["link"]["rate"], "25Gbps");
    // On departure all 80 small packets are marked. On arrival they are not, and at most the 40 large.
    let marks = |place: &str| {
        let flag = format!("--set switch.queues.3.ecn.mark_at={place}");
        let ran = sandbox.rocelab(&format!("run d/experiments/marking.json --json {flag}"));
        at(&ran.json(), "/totals/ecn_marks")
    };
    assert!(marks("dequeue") >= 80.0 && marks("enqueue") <= 40.0);
    sandbox.write("lab.json", r#"{ "hosts": { "host[0-3]": { "device": "mlx5_[0-3]" } } }"#);
    sandbox.rocelab("replay d/experiments/cells.json --lab lab.json --dry-run").expect(0, &[]);

    // A later plan leaves none of an earlier one's experiments behind.
    sandbox.rocelab(&format!("{identify} --set nic.dcqcn.cnp_scope=qp")).expect(0, &["1 of 1"]);
    assert!(!sandbox.path("d/experiments/cells.json").exists());
}

#[test]
fn it_says_which_doubts_no_experiment_settles() {
    let sandbox = Sandbox::new();
    sandbox.write("s.json", mostly_given(""));
    // With marks reported on ACKs there are no CNPs to count.
    let flags = "--set switch.profile=tomahawk4 --set nic.dcqcn.signal=ack";
    let plan = sandbox.rocelab(&format!("identify s.json {flags} --json")).expect(0, &[]).json();
    let reason = |key| by_key(&plan["doubts"], key)["unsettled"].as_str().unwrap_or_default();
    assert!(reason("switch.queues.3.ecn.kmin").contains("read it from the device"));
    assert!(reason("switch.buffer.cell_overhead").contains("no experiment"));
    assert!(reason("nic.dcqcn.cnp_scope").contains("no effect"));
    assert_eq!(reason("switch.queues.3.ecn.mark_at"), "");
}

#[test]
fn fit_never_reads_a_simulated_labs_values_and_keeps_what_it_cannot_tell() {
    let sandbox = Sandbox::new();
    sandbox.write("s.json", mostly_given(""));
    sandbox.rocelab("identify s.json --out d").expect(0, &[]);
    // The experiment cannot show the second and third, so only a look at its scenario could.
    let hidden = "--set switch.queues.3.ecn.mark_at=enqueue --set switch.pause.refresh=90% \
        --set nic.dcqcn.rpg_byte_reset_unit=1 --seed 7";
    sandbox.rocelab(&format!("run d/experiments/marking.json {hidden} --out m")).expect(0, &[]);
    for inputs in ["s.json m", "m"] {
        let fit = sandbox.rocelab(&format!("fit {inputs} --out f --json")).expect(0, &[]).json();
        let mark_at = by_key(&fit["values"], "switch.queues.3.ecn.mark_at");
        assert_eq!(["before", "after"].map(|key| &mark_at[key]), ["dequeue", "enqueue"]);
        assert!(!sandbox.read("f/fitted.json").contains("90%"));
    }
    let values = &sandbox.json("f/profile.json")["values"];
    assert!(values["switch.queues.3.ecn.mark_at"]["alternatives"].is_null());
    let unit = &values["nic.dcqcn.rpg_byte_reset_unit"];
    assert_eq!([&unit["value"], &unit["alternatives"]], [&json!(64), &json!([1])]);
    assert!(unit["assumed"].is_string() && unit["moot_with"]["dcqcn.rpg_byte_reset"] == 0);
    assert_eq!(
        number(values["switch.pause.refresh"]["alternatives"][0].as_str().unwrap()),
        Some((90.0, "%"))
    );
}

#[test]
fn a_lab_that_skipped_its_settings_or_has_no_dcqcn_determines_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("s.json", mostly_given(""));
    sandbox.rocelab("identify s.json --out d").expect(0, &[]);
    let replay = |name: &str, flags: &str, congestion_control: &str| {
        let file = format!("d/experiments/{name}.json");
        let mut result = sandbox.rocelab(&format!("run {file} --json {flags}")).json();
        let devices = json!([{ "device": "d", "congestion_control": congestion_control }]);
        let point = json!({ "settings": {}, "devices": devices, "repeats": [{ "result": result }], "findings": [] });
        result["measured"] =
            json!({ "source": "replay", "scenario": sandbox.json(&file), "points": [point] });
        sandbox.write(&format!("{name}/result.json"), result.to_string());
    };
    let status = |fit: &Value, key| by_key(&fit["values"], key)["status"].clone();

    // With the usual thresholds nothing is marked, which is nearer to marking on arrival.
    for name in ["cells", "marking"] {
        replay(name, "--set overrides=[]", "dcqcn");
    }
    let fit =
        sandbox.rocelab("fit s.json cells marking --json").expect(1, &["not_explained"]).json();
    assert_eq!(status(&fit, "switch.queues.3.ecn.mark_at"), "unexplained");

    replay("cells", "--set nic.dcqcn.cnp_scope=port", "soft_roce");
    let fit = sandbox.rocelab("fit s.json cells --json").json();
    assert_eq!(status(&fit, "nic.dcqcn.cnp_scope"), "not_modelled");
    sandbox.rocelab("fit s.json cells").expect(1, &["Soft-RoCE", "nothing about DCQCN"]);
}

#[test]
fn a_smaller_cell_is_not_taken_for_fewer_acks() {
    let sandbox = Sandbox::new();
    let open = mostly_given("").replace(r#""ack_every": 16,"#, "").replace(r#""cell": 256"#, "");
    sandbox.write("s.json", open);
    sandbox.rocelab("identify s.json --out d").expect(0, &[]);
    // 22 cells of 189 bytes fill with an ACK for 33 packets as 16 of 256 do with one for 45.
    let hidden = "--set switch.buffer.cell=189 --set nic.ack_every=33";
    for name in ["cells", "many-acks", "few-acks"] {
        let run = format!("run d/experiments/{name}.json {hidden} --out {name}");
        sandbox.rocelab(&run).expect(0, &[]);
    }
    let only = "--only switch.buffer.cell --only nic.ack_every";
    let fit = sandbox.rocelab(&format!("fit s.json cells many-acks few-acks {only} --json"));
    let fit = fit.expect(0, &[]).json();
    for (key, hidden) in [("switch.buffer.cell", 189.0), ("nic.ack_every", 33.0)] {
        let after = by_key(&fit["values"], key)["after"].as_str().unwrap();
        assert_near(after.parse().unwrap(), hidden, 0.05);
    }
}

#[test]
fn an_experiment_that_the_switchs_dialect_cannot_set_up_is_named() {
    // Junos has no static XOFF, and its least Kmin is a hundredth of a queue's limit.
    let scenario: Scenario = mostly_given("").parse().unwrap();
    let junos = r#"switch.profile=tomahawk5 dialects=[{"dialect":"junos"}]"#;
    let words = ["WARNING", "switch.queues.3.pfc.xoff", "switch.queues.3.ecn.kmin"];
    Sandbox::with(&set(&scenario, junos)).rocelab("identify s.json").expect(0, &words);
    let plain = Sandbox::with(&scenario).rocelab("identify s.json").expect(0, &["marking"]);
    assert!(!plain.out.contains("WARNING"), "{}", plain.out);
}
