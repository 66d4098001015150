//! `rocelab report`, and the report, trace and metrics that `--out` gets.

use std::collections::BTreeMap;
use std::process::Command;

use quick_xml::events::Event;
use serde_json::{Value, json};

use crate::support::*;

const NASTY: &str = r#"=<script>alert("x")</script>&"#;

/// A folder of each kind, and figures of its outcome that its page must show in full.
fn each_kind() -> (Sandbox, Vec<(&'static str, Vec<f64>)>) {
    let sandbox = Sandbox::with(&incast("500KB"));
    sandbox.write("b.json", set(&incast("500KB"), "topology.host_link.rate=50G").to_json());
    let knobs = "--vary switch.queues.3.ecn.kmin=20KB,150KB,400KB --vary switch.queues.3.pfc.alpha=1/64,1/8,1";
    let kinds = [
        (
            "run",
            "run s.json".into(),
            "result.json",
            vec!["/totals/peak_queue_bytes", "/workloads/incast/fct_us/max"],
        ),
        (
            "ramp",
            "ramp s.json --by size".into(),
            "ramp.json",
            vec!["/curve/3/metrics/peak_queue_bytes/mean", "/curve/5/metrics/tail_us/mean"],
        ),
        (
            "sweep",
            format!("sweep s.json {knobs}"),
            "sweep.json",
            vec!["/points/0/metrics/totals.tail_us/mean", "/points/8/metrics/totals.tail_us/mean"],
        ),
        (
            "calibrate",
            format!("calibrate s.json {knobs}"),
            "calibration.json",
            vec!["/best/objective", "/baseline/peak_queue_bytes"],
        ),
        (
            "diff",
            "diff s.json b.json".into(),
            "diff.json",
            vec!["/conditions/0/metrics/0/before/mean", "/conditions/0/metrics/0/after/mean"],
        ),
        (
            "evaluate",
            "evaluate s.json --builtin pfc-only --seeds 2".into(),
            "evaluation.json",
            Vec::new(),
        ),
        (
            "compare",
            "compare b.json run".into(),
            "comparison.json",
            vec!["/points/0/metrics/0/simulated", "/points/0/metrics/0/measured/mean"],
        ),
    ];
    let figures = kinds.map(|(name, command, file, pointers): (_, String, _, _)| {
        assert!(sandbox.rocelab(&format!("{command} --out {name}")).code < Some(2));
        let outcome = sandbox.json(&format!("{name}/{file}"));
        (name, pointers.iter().map(|pointer| at(&outcome, pointer)).collect())
    });
    (sandbox, figures.into())
}

#[track_caller]
fn assert_shows(page: &str, figures: &[f64]) {
    let numbers = Vec::from_iter(
        page.replace(',', "")
            .split([' ', '\n', '(', ')'])
            .filter_map(|word| word.parse::<f64>().ok()),
    );
    for figure in figures {
        assert!(
            numbers.iter().any(|number| (number - figure).abs() < 1e-6),
            "{figure} is not on the page"
        );
    }
}

/// The names of its elements. It must be well formed.
fn elements(svg: &str) -> Vec<String> {
    let mut reader = quick_xml::Reader::from_str(svg);
    let mut names = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(element) | Event::Empty(element) => {
                names.push(format!("{:?}", element.name()).to_lowercase())
            }
            Event::Eof => return names,
            _ => {}
        }
    }
}

#[test]
fn each_kind_has_its_verdict_its_figures_its_charts_and_its_origin() {
    let (sandbox, kinds) = each_kind();
    for (name, figures) in kinds {
        let page = sandbox.read(&format!("{name}/report.html"));
        let places = [
            "class=\"verdict",
            "<h2>Findings",
            "<h2>Evidence",
            "<svg",
            env!("CARGO_PKG_VERSION"),
            "nic.latency",
            "&quot;rpg_gd&quot;: 11",
        ];
        let mut rest = page.as_str();
        places.iter().for_each(|part| {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("{name} lacks {part}")).1
        });
        assert_shows(&page, &figures);
        let charts = Vec::from_iter(
            std::fs::read_dir(sandbox.path(&format!("{name}/charts")))
                .unwrap()
                .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()),
        );
        assert_eq!(charts.len(), page.matches("<svg").count());
        assert!(charts.iter().all(|svg| page.contains(svg) && elements(svg).len() > 5));

        // The command that it gives makes the same page, on another number of threads.
        let command = sandbox.json(&format!("{name}/provenance.json"))["command"]
            .as_str()
            .unwrap()
            .replace('\'', "");
        sandbox.rocelab(&format!(
            "{} --threads 1 --json --out again --force",
            command.strip_prefix("rocelab ").unwrap()
        ));
        assert!(sandbox.read("again/report.html") == page, "{name}");
        assert_eq!(std::fs::read_dir(sandbox.path("again/charts")).unwrap().count(), charts.len());
        sandbox.rocelab(&format!("report {name} --out elsewhere")).expect(0, &["report.html"]);
        assert!(sandbox.read("elsewhere/report.html") == page, "{name}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn each_kind_opens_in_a_browser_with_no_error_and_no_request() {
    let (sandbox, kinds) = each_kind();
    let open = |file: &str| {
        let mut chromium = Command::new("chromium");
        // No name resolves, so that the browser's own services reach nothing.
        chromium.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--enable-logging=stderr",
            "--dump-dom",
        ]);
        chromium
            .arg(format!("--user-data-dir={}", sandbox.path("browser").display()))
            .arg(format!("--log-net-log={}", sandbox.path("net.json").display()));
        let ran: Ran = chromium
            .arg(format!("file://{}", sandbox.path(file).display()))
            .output()
            .unwrap()
            .into();
        // The browser's own requests have no origin, and those of a file have the origin `null`.
        (
            ran.err.matches(":CONSOLE").count(),
            sandbox.read("net.json").matches(r#""initiator":"null""#).count(),
            ran.out,
        )
    };
    sandbox
        .write("bad.html", r#"<img src="http://rocelab.invalid/a.png"><script>missing()</script>"#);
    let (errors, requests, _) = open("bad.html");
    assert!(errors > 0 && requests > 0, "the test cannot see what it looks for");
    for (name, figures) in kinds {
        let (errors, requests, page) = open(&format!("{name}/report.html"));
        assert_eq!((errors, requests), (0, 0), "{name}");
        assert_shows(&page, &figures);
    }
}

/// Pauses of both NICs and switches, drops, a fault, a job, and a name that is markup and a formula.
fn eventful() -> Sandbox {
    let mut scenario: Value =
        serde_json::from_str(&rocelab::Scenario::load(shipped("slow-receiver")).unwrap().to_json())
            .unwrap();
    let steps = json!([{ "name": NASTY, "kind": "all_reduce", "size": "1MB", "overlap": true }, { "kind": "compute", "time": "30us" }]);
    let more = [
        json!({ "name": NASTY, "kind": "training", "ranks": "host[1-3]", "iterations": 3, "steps": steps }),
        json!({ "name": "lossy", "kind": "incast", "senders": "host[2-7]", "receiver": "host1", "size": "2MB", "dscp": 0, "timeout": "1ms" }),
    ];
    scenario["workloads"].as_array_mut().unwrap().extend(more);
    (scenario["description"], scenario["expect"]) = (NASTY.into(), json!([]));
    let sandbox = Sandbox::new();
    sandbox.write("s.json", scenario.to_string());
    sandbox.rocelab("run s.json --out run --set stop=8ms --set switch.queues.0.egress.limit=200KB");
    sandbox
}

/// The sums of the samples of each metric.
fn metrics(text: &str) -> BTreeMap<&str, f64> {
    let mut sums = BTreeMap::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        *sums.entry(line.split_once('{').unwrap().0).or_default() +=
            line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap();
    }
    sums
}

#[test]
fn names_stay_text_and_the_trace_and_metrics_add_up_to_the_result() {
    let sandbox = eventful();
    let page = sandbox.read("run/report.html");
    let result = sandbox.json("run/result.json");
    assert!(
        !page.contains("<script") && page.contains("=&lt;script&gt;") && !page.contains("'=&lt;")
    );
    for name in ["timeline", "topology-drops", "topology-pause-time", "pause-tree", "fct-by-size"] {
        assert!(
            elements(&sandbox.read(&format!("run/charts/{name}.svg")))
                .iter()
                .all(|element| !element.contains("script"))
        );
    }
    assert!(
        sandbox
            .read("run/charts/pause-tree.svg")
            .contains("root: host0, which takes data too slowly")
    );

    let text = sandbox.read("run/metrics.prom");
    let total = |key| at(&result["totals"], key);
    let sums = metrics(&text);
    let sum = |parts: &[&str]| {
        sums.iter()
            .filter(|(name, _)| parts.iter().any(|part| name.contains(part)))
            .map(|(_, sum)| sum)
            .sum::<f64>()
    };
    assert_eq!(
        [sum(&["np_cnp_sent"]), sum(&["ecn_marked"]), sum(&["discards"])],
        ["/cnps", "/ecn_marks", "/drops"].map(total)
    );
    assert_eq!(
        [
            sum(&["tx_prio3_pause_transition", "on2off_tx"]),
            sum(&["rx_prio3_pause_transition", "on2off_rx"])
        ],
        [total("/pause_frames"); 2]
    );
    assert!(total("/drops") > 0.0 && sums["ethtool_tx_prio3_pause_total"] > 0.0);

    let trace = sandbox.json("run/trace.json");
    let events = || trace["traceEvents"].as_array().unwrap().iter();
    assert_eq!(
        events()
            .filter(|event| event["name"] == "pause")
            .map(|event| at(event, "/args/pauses"))
            .sum::<f64>(),
        total("/pause_frames")
    );
    assert_eq!(
        events().filter(|event| event["ph"] == "b").count(),
        events().filter(|event| event["ph"] == "e").count()
    );
    // Perfetto drops a span that overlaps another of its track.
    let mut spans = Vec::from_iter(
        events()
            .filter(|event| event["ph"] == "X")
            .map(|event| [at(event, "/tid"), at(event, "/ts"), at(event, "/dur")]),
    );
    spans.sort_by(|a, b| a.partial_cmp(b).unwrap());
    assert!(
        spans
            .windows(2)
            .all(|pair| pair[0][0] != pair[1][0] || pair[0][1] + pair[0][2] <= pair[1][1] + 1e-6)
    );
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let metrics = std::fs::File::open(eventful().path("run/metrics.prom")).unwrap();
    Ran::from(Command::new("promtool").args(["check", "metrics"]).stdin(metrics).output().unwrap())
        .expect(0, &[]);
}

#[test]
fn the_xoff_limit_falls_as_the_buffer_fills() {
    let sandbox = Sandbox::with(&set(
        &incast("20MB"),
        "switch.queues.3.ecn.enabled=false switch.queues.3.pfc.alpha=1/2",
    ));
    sandbox.rocelab("run s.json --out run");
    let limits = Vec::from_iter(
        sandbox
            .table("run/series.csv")
            .iter()
            .filter(|row| row["peer"] == "host1")
            .map(|row| number(row, "xoff_bytes")),
    );
    // Alpha times the pool when it is empty, and that over 1 + 4 alpha with four groups at their limit.
    let [least, most] =
        [f64::min, f64::max].map(|pick| limits.iter().copied().reduce(pick).unwrap());
    assert_near(most / least, 3.0, 0.03);
    assert!(sandbox.read("run/charts/timeline.svg").contains("its XOFF limit"));
}

#[test]
fn a_report_of_8192_hosts_is_under_five_megabytes() {
    let topology =
        json!({ "pods": 8, "leaves": 32, "hosts_per_leaf": 32, "spines": 32, "cores": 512 });
    let workloads = json!([{ "kind": "permutation", "hosts": "host*", "size": "16KB" }, { "kind": "incast", "senders": "host[1-999]", "receiver": "host0", "size": "40KB" }]);
    let sandbox = Sandbox::new();
    sandbox.write("s.json", json!({ "topology": topology, "workloads": workloads, "switch": { "queues": { "3": { "pfc": { "xoff": "20KB" } } } } }).to_string());
    sandbox.rocelab("run s.json --out run").expect(0, &[]);
    let page = sandbox.read("run/report.html");
    assert!(
        page.len() < 5_000_000 && page.contains("Nodes are grouped") && page.contains("Pause tree"),
        "{}",
        page.len()
    );
}

#[test]
fn a_missing_partial_or_damaged_folder_is_named() {
    let sandbox = Sandbox::with(&incast("500KB"));
    sandbox.rocelab("report nowhere").expect(2, &["nowhere is not a folder"]);
    sandbox.rocelab("report .").expect(2, &["has no provenance.json"]);
    type Damage = fn(&str) -> Option<String>;
    let damages: [(&str, Damage, &str); 6] = [
        ("series.csv", |_| None, "series.csv is missing"),
        (
            "series.csv",
            |text| Some(String::from_iter(text.split_inclusive('\n').take(9))),
            "it has 8 rows",
        ),
        (
            "flows.csv",
            |text| Some(text[..text.len() - 40].into()),
            "flows.csv is missing or damaged",
        ),
        ("ports.csv", |text| Some(text.replace("leaf0", "other")), "ports.csv has no leaf0"),
        ("result.json", |text| Some(text[..99].into()), "result.json is damaged"),
        (
            "provenance.json",
            |text| Some(text.replace("\"format\": 1", "\"format\": 2")),
            "has format 2",
        ),
    ];
    for (file, damage, said) in damages {
        sandbox.rocelab("run s.json --out run --force");
        let file = format!("run/{file}");
        let page = sandbox.read("run/report.html");
        damage(&sandbox.read(&file)).map_or_else(
            || std::fs::remove_file(sandbox.path(&file)).unwrap(),
            |text| sandbox.write(&file, text),
        );
        sandbox.rocelab("report run").expect(2, &[said]);
        assert!(sandbox.read("run/report.html") == page);
    }
}
