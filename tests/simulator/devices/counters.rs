//! Switches' counters, before and after a job.

use serde_json::json;

use super::*;

/// SONiC's output for two ports, of which each has its PFC frames in and out, packets, drops and watermark.
fn sonic(ports: [[u64; 5]; 2]) -> String {
    let rows = |row: &dyn Fn([u64; 5]) -> String| {
        String::from_iter(
            (0..2).map(|port| format!("Ethernet{}  {}\n", 8 * port, row(ports[port]))),
        )
    };
    format!(
        "Port Rx  PFC2  PFC3\n---  ---  ---\n{}\nPort Tx  PFC2  PFC3\n{}\nPort  TxQ  Counter/pkts  Counter/bytes  Drop/pkts  Drop/bytes\n{}\nEgress shared pool occupancy per unicast queue:\nPort  UC2  UC3\n{}",
        rows(&|each| format!("0  {}", each[0])),
        rows(&|each| format!("0  {}", each[1])),
        rows(&|each| format!("UC3  {}  {}  {}  N/A", each[2], 1000 * each[2], each[3])),
        rows(&|each| format!("0  {}", each[4])),
    )
}

#[test]
fn counters_alone_give_the_likely_root_lossless_drops_and_uneven_uplinks() {
    let sandbox = Sandbox::with(&incast("1MB"));
    for (file, ports) in [
        ("before/leaf0.txt", [[10, 10, 10, 10, 99_999]; 2]),
        ("before/leaf1.txt", [[10, 10, 10, 10, 0]; 2]),
        ("after/leaf0.txt", [[10, 510, 110, 10, 4000], [10, 10, 110, 17, 900_000]]),
        ("after/leaf1.txt", [[510, 30, 310, 10, 1000], [10, 10, 110, 10, 0]]),
    ] {
        sandbox.write(file, sonic(ports));
    }
    let result = sandbox
        .rocelab("import counters before after --uplinks Ethernet* --out m --json")
        .expect(0, &["cannot rule out", "1.50 times the mean"])
        .json();
    assert_has(
        &result,
        json!({
            "totals.pfc_frames": 500 + 20, "totals.drops": 7, "totals.peak_queue_bytes": 900_000,
            "findings.0.code": "likely_pause_root", "findings.0.where": "leaf0:Ethernet8",
            "findings.1.code": "lossless_drops", "findings.1.where": "leaf0:Ethernet8",
            "findings.2.code": "uneven_uplinks", "findings.2.where": "leaf1:Ethernet0",
        }),
    );
    assert!(result["findings"][3].is_null() && result["totals"]["ecn_marks"].is_null());
    assert!(sandbox.rocelab("compare s.json m").out.contains("pfc_frames"));
    sandbox
        .rocelab("import counters before after --uplinks swp1")
        .expect(2, &["names no port", "Ethernet8"]);
    sandbox.rocelab("import counters after before --out back").expect(0, &["counter_reset"]);
}

#[test]
fn eos_and_nvue_counters_are_read() {
    let eos = |sent| {
        format!("leaf1#show priority-flow-control counters\nPort  RxPfc  TxPfc\nEt1/1  3  {sent}\n")
    };
    let nvue = |count| {
        format!(
            "cumulus@leaf3:~$ nv show interface swp1 qos roce counters\ntx-stats\n  tx-ecn-stats\n    ecn-marked-packets  {count}\n  tx-pfc-stats\n    pause-packets  {count}\n"
        )
    };
    let sandbox = Sandbox::new();
    for (name, text) in [("a", eos(5)), ("b", eos(45)), ("c", nvue(100)), ("d", nvue(350))] {
        sandbox.write(name, text);
    }
    assert_has(
        &sandbox.rocelab("import counters a b c d --json").json(),
        json!({ "totals.pfc_frames": 40 + 250, "totals.ecn_marks": 250 }),
    );
}

#[test]
fn eos_s_marks_are_read_as_text_and_as_json() {
    let text = "leaf1#show qos interfaces ecn counters queue\nEthernet1/1:\n  Tx-Queue  Marked Packets\n  ----  ----\n  0  -\n  3  70\nEthernet2/1:\n  Tx-Queue  Marked Packets\n  3  7\n";
    let replies = format!(
        "leaf1#a | json\n{:#}\nleaf1#b | json\n{:#}\n",
        json!({ "interfaceCounters": { "Ethernet1/1": { "rxFrames": 0, "txFrames": 2 } } }),
        json!({ "intfQueueCounters": { "Ethernet1/1": { "queueCounters": { "0": "-", "3": "77" } } } })
    );
    for (output, frames) in [(text, None), (&replies, Some(2))] {
        let sandbox = Sandbox::new();
        sandbox.write("f", output);
        let totals = sandbox.rocelab("import counters f --json").json()["totals"].take();
        assert_eq!(
            (totals["ecn_marks"].as_u64(), totals["pfc_frames"].as_u64()),
            (Some(77), frames)
        );
    }
}
