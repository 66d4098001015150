//! The `trace` workload and its file.

use serde_json::Value;

use super::*;

/// Three turns of 1,000 us and a blocking AllReduce, which takes as long at 1 Gb/s.
fn written() -> Value {
    let turn = json!([{ "compute": "1ms" }, { "call": "gradients" }]);
    json!({
        "version": 1,
        "ranks": 2,
        "partitions": { "data": [[0, 1]] },
        "operations": { "gradients": { "kind": "all_reduce", "over": "data", "size": "125KB" } },
        "graphs": [{ "ranks": "0-1", "nodes": [{ "repeat": { "turns": 3, "nodes": turn } }] }],
    })
}

fn with(trace: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let scenario = json!({
        "topology": { "leaves": 1, "spines": 0, "hosts_per_leaf": 3, "host_link": { "rate": "1Gbps" } },
        "workloads": [{ "name": "job", "kind": "trace", "file": "mine.json", "ranks": "host[0-1]" }],
    });
    sandbox.write("o/scenario.json", scenario.to_string());
    sandbox.write("o/mine.json", trace.to_string());
    sandbox
}

#[test]
fn a_trace_written_by_hand_runs_with_the_keys_of_a_job() {
    let sandbox = with(&written());
    assert_near(job_us(&sandbox, "--set job.iterations=2"), 3.0 * 2000.0, 0.05);
    let slow = r#"--set job.stragglers=[{"on":"host1","slowdown":2}]"#;
    assert_near(job_us(&sandbox, slow), 3.0 * 3000.0, 0.05);
    let ran = sandbox.rocelab("run o/scenario.json --set job.ranks=host*");
    ran.expect(2, &["names 3 GPUs", "has 2 ranks"]);
}

#[test]
fn a_faulty_file_is_refused_with_its_place() {
    for (pointer, value, cause) in [
        ("/version", json!(2), "reads format 1, not 2"),
        ("/operations/gradients/over", json!("date"), "did you mean `data`?"),
        ("/operations/gradients/kind", json!("receive"), "no send has"),
        ("/graphs/0/ranks", json!("0"), "rank 1 has no graph"),
        ("/graphs/0/ranks", json!("0-4000000000"), "rank 2 is past the last"),
        ("/graphs/0/nodes/0", json!({ "call": "x" }), "graphs[0].nodes[0]: there is no operation"),
        ("/graphs/0/nodes/0", json!({ "sleep": 1 }), "unknown variant `sleep`"),
    ] {
        let mut trace = written();
        *trace.pointer_mut(pointer).unwrap() = value;
        with(&trace).rocelab("run o/scenario.json").expect(2, &["mine.json", cause]);
    }
}

#[test]
fn a_stored_run_finds_its_trace_and_notices_a_change() {
    let sandbox = with(&written());
    sandbox.rocelab("run o/scenario.json --out r").expect(0, &[]);
    sandbox.rocelab("run r/scenario.resolved.json").expect(0, &[]);
    sandbox.write("o/mine.json", written().to_string().replace("1ms", "2ms"));
    sandbox.rocelab("run r/scenario.resolved.json").expect(2, &["mine.json has changed"]);
}

#[test]
fn an_import_keeps_a_users_file_and_shares_its_folder_with_a_run() {
    let nodes = [collective(1, ALL_REDUCE, 100)];
    let sandbox = trace(ASTRA, &[&nodes, &nodes]);
    sandbox.write("o/job.trace.json", "mine");
    import(&sandbox, "").expect(2, &["job.trace.json", "--force"]);
    assert_eq!(sandbox.read("o/job.trace.json"), "mine");
    import(&sandbox, "--force").expect(0, &[]);
    for _ in 0..2 {
        sandbox.rocelab("run o/scenario.json --out o").expect(0, &[]);
    }
}
