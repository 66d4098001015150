//! `rocelab compare`, against measurements that are made up from simulated runs by known factors.

use serde_json::{Value, json};

use crate::measurements::write_bw;
use crate::support::*;

/// Writes the folder `lab`: at each setting a repeat for each factor, by which its times are longer.
fn measure(sandbox: &Sandbox, mode: &str, points: &[(&str, &[f64])]) {
    let point = |(setting, factors): &(&str, &[f64])| {
        let flag = if setting.is_empty() { String::new() } else { format!("--set {setting}") };
        let result = sandbox.rocelab(&format!("run s.json --json --out last {flag}")).json();
        let mut fcts =
            Vec::from_iter(sandbox.table("last/flows.csv").iter().map(|row| number(row, "fct_us")));
        fcts.sort_by(f64::total_cmp);
        let repeat = |factor: &f64| {
            let time = factor * at(&result, "/workloads/incast/completion_us");
            let fcts = Vec::from_iter(fcts.iter().map(|fct| fct * factor));
            let own = json!({ "status": "complete", "totals": { "tail_us": factor * at(&result, "/totals/tail_us"), "ecn_marks": 1 }, "workloads": { "incast": { "completion_us": time } } });
            json!({ "result": own, "fct_quantiles_us": { "incast": fcts } })
        };
        let settings = Value::from_iter(setting.split_once('='));
        let devices = json!([{ "device": "d", "congestion_control": mode }]);
        json!({ "settings": settings, "devices": devices, "repeats": Vec::from_iter(factors.iter().map(repeat)), "findings": [] })
    };
    let points = Vec::from_iter(points.iter().map(point));
    let mut result = sandbox.json("last/result.json");
    result["measured"] =
        json!({ "source": "replay", "scenario": sandbox.json("s.json"), "points": points });
    sandbox.write("lab/result.json", result.to_string());
}

#[test]
fn errors_stand_beside_the_labs_spread_and_tolerances_set_the_status() {
    let sandbox = Sandbox::with(&incast("1MB"));
    measure(&sandbox, "dcqcn", &[("", &[1.2, 1.25, 1.3])]);
    for simulated in ["s.json", "last", "last/result.json"] {
        let comparison = sandbox
            .rocelab(&format!("compare {simulated} lab --seeds 1 --json"))
            .expect(1, &[])
            .json();
        let point = &comparison["points"][0];
        let line = &comparison["points"][0]["metrics"][0];
        assert_near(at(line, "/error"), -0.2, 1e-9);
        assert_near(at(line, "/repeatability"), 0.04, 1e-9);
        assert_near(at(point, "/distributions/0/distance"), 0.2, 0.01);
        assert_near(at(point, "/distributions/0/between_repeats"), 0.04, 1e-6);
        assert_eq!(
            [&line["within_noise"], &comparison["model_applies"], &point["metrics"][1]["verdict"]],
            [&json!(false), &json!(true), &json!("unknown")]
        );
    }
    let compare = |flags: &str| sandbox.rocelab(&format!("compare s.json lab --seeds 1 {flags}"));
    compare("--tolerance 21%").expect(0, &["Passed: 2 of 2", "Not measured, so unknown", "drops"]);
    compare("--tolerance 19% --tolerance tail_us=30%").expect(1, &["FAILED: 1 of 2"]);
    compare("--tolerance 21% --tolerance ecn_marks=50%").expect(1, &["FAILED: 1 of 3"]);
    compare("--tolerance 21% --tolerance drops=50%").expect(1, &["NOT MEASURED"]);
    compare("--tolerance cnp=5%").expect(2, &["did you mean `cnps`"]);
    compare("--tolerance 5").expect(2, &["like 5%"]);
    sandbox.rocelab("compare lab last").expect(2, &["give the simulation first"]);
    sandbox.rocelab("compare last s.json").expect(2, &["holds no measurement"]);
}

#[test]
fn other_traffic_is_refused_and_other_settings_are_not() {
    let sandbox = Sandbox::with(&set(&incast("1MB"), "incast.jitter=5us"));
    measure(&sandbox, "dcqcn", &[("", &[1.0])]);
    let compare = |flags: &str| sandbox.rocelab(&format!("compare last lab {flags}"));
    compare("--set incast.size=2MB")
        .expect(2, &[r#"`workloads.0.size` is "1MB" there, and "2MB" in the simulation"#]);
    compare("--seed 2").expect(2, &["`seed` is 1 there"]);
    compare(
        "--set incast.senders=host[1-2],host[3-4] --set topology.hosts_per_leaf=9 --tolerance 50%",
    )
    .expect(0, &[]);
    compare("--set topology.host_link.rate=25G").expect(1, &["OVER"]);
    sandbox.write("bare.json", sandbox.rocelab("run s.json --json --set incast.fan_in=2").out);
    sandbox.rocelab("compare bare.json last").expect(2, &["`workloads.incast.flows` is 4 there"]);

    sandbox.write("bw.txt", write_bw("Gb/sec", &[(100_000, 92.0, 0.115)]));
    sandbox.rocelab("import perftest bw.txt --out bw").expect(0, &[]);
    sandbox.rocelab("compare bw/scenario.json bw --tolerance 1%").expect(0, &[]);
    sandbox
        .rocelab("compare bw/scenario.json bw --set perftest.flows.0.queue_pairs=2")
        .expect(2, &["`queue_pairs` is 1 there, and 2"]);
    sandbox.rocelab("compare s.json bw").expect(2, &["other traffic"]);
}

#[test]
fn the_model_agrees_with_itself_whatever_the_seeds() {
    let ring = r#"{ "topology": { "leaves": 2, "spines": 2, "hosts_per_leaf": 4, "links_per_spine": 2 },
        "workloads": [{ "kind": "all_reduce", "ranks": "host*", "placement": "cross_leaf", "size": "1MiB" }] }"#;
    let sandbox = Sandbox::with(&ring.parse().unwrap());
    sandbox
        .rocelab("sweep s.json --vary all_reduce.size=1MiB --seeds 10 --out same")
        .expect(0, &[]);
    let same = sandbox.rocelab("compare s.json same --json").expect(0, &[]).json();
    assert_eq!(
        ["/points/0/seeds", "/points/0/metrics/0/error"].map(|key| at(&same, key)),
        [10.0, 0.0]
    );
    // Paths collide differently on each seed, which no tolerance of 0% can blame on the model.
    sandbox.rocelab("run s.json --seed 50 --out other").expect(0, &[]);
    sandbox.rocelab("compare s.json other --tolerance 0%").expect(0, &["spread over seeds"]);
    sandbox.rocelab("compare s.json same --set topology.host_link.rate=40G").expect(1, &["OVER"]);
}

#[test]
fn other_seeds_keep_the_flows_that_were_measured() {
    let flows = r#"{ "kind": "poisson", "hosts": "host*", "sizes": [["1KB", 0.5], ["20KB", 1]], "load": "10%", "duration": "50us" }"#;
    let sandbox = Sandbox::with(&star(4, flows));
    sandbox.rocelab("run s.json --out m").expect(0, &[]);
    // One switch that marks nothing leaves only the flows to chance.
    let point = &sandbox.rocelab("compare s.json m --json").expect(0, &[]).json()["points"][0];
    assert_eq!(["/seeds", "/metrics/0/seed_spread"].map(|key| at(point, key)), [8.0, 0.0]);
}

#[test]
fn it_says_when_the_model_does_not_apply() {
    let sandbox = Sandbox::with(&incast("100KB"));
    for (mode, said) in [
        ("soft_roce", "no PFC or DCQCN"),
        ("ztr-rtt", "it runs `ztr-rtt`"),
        ("off", "its DCQCN is off"),
    ] {
        measure(&sandbox, mode, &[("", &[1.0])]);
        assert_eq!(
            sandbox.rocelab("compare s.json lab --json").expect(0, &[said]).json()["model_applies"],
            false
        );
    }
    assert_eq!(
        sandbox.rocelab("compare s.json lab --json --set nic.dcqcn.enabled=false").json()["model_applies"],
        true
    );
}

#[test]
fn the_ranking_counts_only_pairs_that_the_lab_tells_apart() {
    let sandbox = Sandbox::with(&set(&incast("100KB"), "switch.queues.3.ecn.enabled=false"));
    // In the lab they take about 3, 2 and 3 units, and in the simulation 1, 2 and 3.
    measure(
        &sandbox,
        "dcqcn",
        &[
            ("incast.size=100KB", &[2.8, 3.1, 3.4]),
            ("incast.size=200KB", &[0.99, 1.0, 1.01]),
            ("incast.size=300KB", &[0.99, 1.0, 1.01]),
        ],
    );
    sandbox
        .rocelab("sweep s.json --vary workloads.incast.size=300KB,100KB --seeds 1 --out swept")
        .expect(0, &[]);
    for simulated in ["s.json", "swept"] {
        let ranking =
            &sandbox.rocelab(&format!("compare {simulated} lab --json")).json()["ranking"];
        assert_eq!(
            ["/pairs", "/agreeing", "/best_simulated", "/best_measured"]
                .map(|key| at(ranking, key)),
            [2.0, 1.0, 0.0, 1.0]
        );
        assert_near(at(ranking, "/kendall_tau"), -1.0 / 3.0, 1e-9);
    }
}

#[test]
fn a_damaged_or_later_result_is_named() {
    let sandbox = Sandbox::with(&incast("100KB"));
    for (text, said) in [
        (r#"{ "format": 1, "status""#, "is damaged"),
        (r#"{ "format": 1 }"#, "is damaged"),
        (r#"{ "format": 2 }"#, "has format 2"),
    ] {
        sandbox.write("lab/result.json", text);
        sandbox.rocelab("compare s.json lab").expect(2, &["lab/result.json", said]);
    }
    sandbox.rocelab("compare s.json nowhere").expect(2, &["cannot read nowhere"]);
}
