//! `import telemetry`, against sums that are worked out by hand and against a real Prometheus.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::*;

/// 2026-01-01T00:00:00Z.
const START: u64 = 1_767_225_600;

fn import(sandbox: &Sandbox, files: &str) -> Ran {
    sandbox.rocelab(&format!("import telemetry {files} --out m --force"))
}

/// `measured.telemetry` of the files.
fn imported(sandbox: &Sandbox, files: &str) -> Value {
    import(sandbox, files).expect(0, &[]);
    sandbox.json("m/result.json")["measured"]["telemetry"].take()
}

/// An answer to `query_range` with one series of a NIC, by the seconds since [`START`].
fn answer(name: &str, points: &[(u64, u64)]) -> String {
    let values = points.iter().map(|(time, value)| json!([START + time, value.to_string()]));
    let metric = json!({ "__name__": name, "instance": "gpu1:9100", "device": "mlx5_0" });
    let result = [json!({ "metric": metric, "values": Vec::from_iter(values) })];
    json!({ "status": "success", "data": { "resultType": "matrix", "result": result } }).to_string()
}

#[test]
fn resets_gaps_and_files_in_any_order_give_one_sum() {
    let sandbox = Sandbox::new();
    let name = "rdma_np_cnp_sent_total";
    // It rises by 10 a second, is reset at 25 s, and has no sample from 50 s to 70 s.
    sandbox.write("a.json", answer(name, &[(0, 1000), (10, 1100), (20, 1200), (30, 50)]));
    sandbox.write("b.json", answer(name, &[(30, 50), (40, 150), (80, 550), (90, 650)]));
    for files in ["a.json b.json", "b.json a.json", "a.json b.json a.json"] {
        let telemetry = imported(&sandbox, files);
        let found = ["/sums/cnps_sent", "/rates/gpu1~1mlx5_0/cnps_sent", "/resets", "/gaps"];
        assert_eq!(found.map(|key| at(&telemetry, key)), [850.0, 10.0, 1.0, 1.0], "{files}");
        let bins = sandbox.table("m/series.csv");
        assert_eq!(bins.iter().map(|bin| number(bin, "cnps_sent")).sum::<f64>(), 850.0);
    }
    let late = imported(&sandbox, "a.json b.json --from 2026-01-01T00:00:40Z");
    assert_eq!(at(&late, "/sums/cnps_sent"), 500.0);
}

#[test]
fn a_map_names_what_is_not_known() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", answer("my_kilobytes", &[(0, 5), (10, 12)]));
    import(&sandbox, "a.json").expect(2, &["my_kilobytes", "--map"]);
    let rule = json!({ "match": "kilobytes", "counter": "rdma_rx_bytes", "scale": 1000 });
    sandbox
        .write("map.json", json!({ "series": [rule], "nodes": { "gpu1": "host0" } }).to_string());
    assert_eq!(
        at(&imported(&sandbox, "a.json --map map.json"), "/rates/host0~1mlx5_0/rx_bytes"),
        700.0
    );
}

#[test]
fn a_bad_file_is_refused_by_its_cause() {
    let sandbox = Sandbox::new();
    let whole = answer("rdma_np_cnp_sent_total", &[(0, 1), (10, 2)]);
    let zoneless = "Time,rdma_np_cnp_sent_total\n2026-01-01 01:00:00,1\n2026-01-01 01:00:10,3\n";
    for (text, cause) in [
        (&whole[..whole.len() - 9], "cut short"),
        (
            r#"{"status":"error","errorType":"bad_data","error":"no such function"}"#,
            "no such function",
        ),
        (zoneless, "--zone"),
        ("", "empty"),
    ] {
        sandbox.write("file", text);
        import(&sandbox, "file").expect(2, &[cause]);
        assert!(!sandbox.path("m/result.json").exists());
    }
    sandbox.write("file", zoneless);
    assert_eq!(at(&imported(&sandbox, "file --zone Europe/Berlin"), "/start_s"), START as f64);
}

/// The right answers are those of the samples' `SOURCES.md`.
#[test]
fn the_samples_have_their_right_answers() {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    let sandbox = Sandbox::new();
    let paths = |files: &str| files.replace('@', &format!("{samples}/telemetry/"));
    let check = |files: &str, sums: &str| {
        let telemetry = imported(&sandbox, &paths(files));
        for (key, sum) in sums.split(' ').map(|pair| pair.split_once('=').unwrap()) {
            assert_eq!(
                at(&telemetry, &format!("/sums/{key}")),
                sum.parse::<f64>().unwrap(),
                "{files}: {key}"
            );
        }
        let rates = telemetry["rates"].as_object().unwrap().values();
        let rates = rates.flat_map(|port| port.as_object().unwrap().clone());
        Value::Object(rates.collect())
    };
    for file in ["@gnmic/eos-event-made-up.jsonl", "@gnmic/eos-json-made-up.json"] {
        let rates = check(
            file,
            "tx_packets=33e7 tx_bytes=137214e7 ecn_marks=33e5 pfc_received=11e3 paused_us=55e4",
        );
        assert_near(8e-9 * at(&rates, "/tx_bytes"), 199.584, 1e-9);
        assert_near(at(&rates, "/paused_us"), 1e4, 1e-9);
    }
    check(
        "@gnmic/sonic-event-made-up.jsonl",
        "tx_packets=36e7 tx_bytes=149688e7 pfc_received=12e3",
    );
    let rates = check(
        "@prometheus/range-counters-made-up.json",
        "rx_packets=675e6 rx_bytes=27648e8 marks_received=675e4 cnps_sent=225e4 cnps_handled=1125e3 pfc_received=22500 paused_us=225e4",
    );
    assert_near(at(&rates, "/paused_us"), 2e4, 1e-9);
    check("@prometheus/range-step5-made-up.json", "cnps_sent=225e4");
    check(
        "@prometheus/node-t0-made-up.prom @prometheus/node-t15-made-up.prom --interval 15s",
        "rx_packets=9e7 marks_received=9e5 cnps_sent=3e5 pfc_received=3e3 paused_us=3e5",
    );
    check("@prometheus/rdma-exporter-made-up.prom", "rx_bytes=36864e10");
    check("@prometheus/sonic-exporter-made-up.prom", "peak_queue_bytes=1524e3");
    import(&sandbox, &paths("@prometheus/range-error.json")).expect(2, &["error"]);

    import(&sandbox, &paths("@prometheus/range-rate-made-up.json")).expect(2, &["--map"]);
    let highest = |counter: &str, files: &str, of: &dyn Fn(&Row) -> Option<f64>| {
        sandbox.write(
            "map.json",
            json!({ "series": [{ "counter": counter, "rate": true }] }).to_string(),
        );
        imported(&sandbox, &paths(&format!("{files} --map map.json --zone UTC")));
        sandbox.table("m/series.csv").iter().filter_map(of).fold(0.0, f64::max)
    };
    let paused = |bin: &Row| {
        Some(
            bin["paused_us"].parse::<f64>().ok()? / (number(bin, "end_s") - number(bin, "start_s")),
        )
    };
    assert_near(
        highest("rx_prio3_pause_duration", "@prometheus/range-rate-made-up.json", &paused),
        2e4,
        1e-6,
    );
    for (file, gbytes) in [("raw", 24.576), ("formatted", 24.6), ("excel-utf16", 24.6)] {
        let file = format!("@grafana/{file}-made-up.csv");
        assert_near(
            highest("rdma_rx_bytes", &file, &|bin| bin["rx_gbps"].parse().ok()),
            8.0 * gbytes,
            1e-6,
        );
    }
}

/// A run in `r` with marks, CNPs and pauses, and its totals.
fn simulated() -> (Sandbox, Value) {
    let slow = r#"faults=[{"kind":"slow_receiver","on":"host0","rate":"30Gbps"}]"#;
    let sandbox = Sandbox::with(&set(&incast("2MB"), slow));
    let totals = sandbox.rocelab("run s.json --out r --json").json()["totals"].take();
    (sandbox, totals)
}

fn assert_same_totals(sandbox: &Sandbox, simulated: &Value) {
    let measured = &sandbox.json("m/result.json")["totals"];
    for key in ["/ecn_marks", "/cnps", "/pfc_frames", "/peak_queue_bytes"] {
        assert!(at(simulated, key) > 0.0 && at(measured, key) == at(simulated, key), "{key}");
    }
}

#[test]
fn our_own_metrics_import_to_the_totals_of_their_run() {
    let (sandbox, totals) = simulated();
    import(&sandbox, "r/metrics.prom").expect(0, &["likely_pause_root at host0"]);
    assert_same_totals(&sandbox, &totals);
    sandbox.rocelab("fit s.json m").expect(2, &["is telemetry"]);
}

/// Answers each scrape with `text`, whose values are 0 until the job `has_run`.
fn serve(listener: TcpListener, text: String, has_run: &'static AtomicBool) {
    let zeroed = text.lines().map(|line| match line.rsplit_once("} ") {
        Some((series, _)) => format!("{series}}} 0\n"),
        None => format!("{line}\n"),
    });
    let zeroed = String::from_iter(zeroed);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let body = if has_run.load(Ordering::Relaxed) { &text } else { &zeroed };
            let head = "HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4";
            _ = write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        }
    });
}

struct Server(std::process::Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs prometheus and curl"]
fn what_prometheus_scraped_imports_to_the_same_totals() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    let (sandbox, totals) = simulated();
    let [exporter, free] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [target, address] = [&exporter, &free].map(|it| it.local_addr().unwrap().to_string());
    drop(free);
    serve(exporter, sandbox.read("r/metrics.prom"), &HAS_RUN);
    let job = json!({ "job_name": "fabric", "static_configs": [{ "targets": [target] }] });
    let config = json!({ "global": { "scrape_interval": "500ms" }, "scrape_configs": [job] });
    sandbox.write("p.yml", config.to_string());
    let mut command = Command::new("prometheus");
    command.args([
        "--config.file=p.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address",
        &address,
    ]);
    let _server =
        Server(command.current_dir(sandbox.path("")).stderr(Stdio::null()).spawn().unwrap());
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().to_string();
    let start = now();
    let script = format!("{}/examples/telemetry/queries.sh", env!("CARGO_MANIFEST_DIR"));
    let has_sum = |cnps: f64| {
        let mut queries = Command::new("sh");
        queries.args([&script, &format!("http://{address}"), &start, &now(), "1s"]);
        queries.env("no_proxy", "127.0.0.1").current_dir(sandbox.path("")).output().unwrap();
        import(&sandbox, "nics.json switches.json").code == Some(0)
            && sandbox.json("m/result.json")["totals"]["cnps"].as_f64() == Some(cnps)
    };
    wait_for(|| has_sum(0.0));
    HAS_RUN.store(true, Ordering::Relaxed);
    wait_for(|| has_sum(at(&totals, "/cnps")));
    assert_same_totals(&sandbox, &totals);
}
