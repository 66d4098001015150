//! nccl-tests and perftest logs, as they are really saved.

use serde_json::{Value, json};

use crate::lab::double::Double;
use crate::measurements::write_bw;
use crate::support::*;

const ROWS: [(u64, f64); 3] = [(4 << 20, 212.4), (16 << 20, 598.7), (64 << 20, 2140.3)];

/// A run of `name` whose ranks have the given groups and servers. `factor` is busbw over algbw.
fn log(name: &str, ranks: &[(u32, u32)], factor: f64, rows: &[(u64, f64)]) -> String {
    let ranks = ranks.iter().enumerate().map(|(rank, (group, server))| {
        format!("#  Rank {rank:2} Group {group:2} Pid 41 on {server}node device  0 [0:18:0] H100\n")
    });
    let rows = rows.iter().map(|&(size, time)| {
        let algbw = size as f64 / time / 1000.0;
        let half = format!("  {time:.2}  {algbw:.2}  {:.2}  0", algbw * factor);
        format!("  {size}  {}  float  sum  -1{half}{half}\n", size / 4)
    });
    format!(
        "# Collective test starting: {name}\n# nThread 1 nGpus 1 minBytes 8 maxBytes 9\n# Using devices\n{}\
         #   out-of-place   in-place\n\
         #  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n\
         #  (B)  (elements)  (us)  (GB/s)  (GB/s)  (us)  (GB/s)  (GB/s)\n{}\
         # Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n",
        String::from_iter(ranks),
        String::from_iter(rows)
    )
}

const FOUR: [(u32, u32); 4] = [(0, 1), (0, 2), (0, 3), (0, 4)];

fn plain() -> String {
    log("all_reduce_perf", &FOUR, 1.5, &ROWS)
}

/// `plain` with NCCL's debug lines above its table.
fn with_debug(messages: &[&str]) -> String {
    let lines = messages.iter().map(|message| format!("1node:41:63 [0] NCCL INFO {message}\n"));
    plain().replace("#   out-of", &format!("{}#   out-of", String::from_iter(lines)))
}

fn prefixed(text: &str, prefix: &str) -> String {
    String::from_iter(text.lines().map(|line| format!("{prefix}{line}\n")))
}

fn import(arguments: &str, text: &str) -> (Sandbox, Ran) {
    let sandbox = Sandbox::new();
    sandbox.write("log", text);
    let ran = sandbox.rocelab(&format!("import {arguments} log --out m"));
    (sandbox, ran)
}

fn nccl(text: &str) -> Ran {
    import("nccl-tests --rate 400G --json", text).1
}

fn perftest(text: &str) -> Ran {
    import("perftest --json", text).1
}

fn times(result: &Value, workload: &str) -> Vec<f64> {
    let sizes = result["workloads"][workload]["sizes"].as_array().unwrap();
    sizes.iter().map(|size| at(size, "/time_us")).collect()
}

#[test]
fn prefixes_and_other_output_change_nothing() {
    let plain = plain();
    let expected = nccl(&plain).json();
    assert_eq!(times(&expected, "all_reduce"), ROWS.map(|row| row.1));
    let debug = "1node:41:63 [0] NCCL INFO Channel 00/02 : 0 1 2 3\n";
    let split = plain.replace("-1  598.70", &format!("-1{debug}{debug}  598.70"));
    let mut texts = vec![
        plain.replace("_perf", "_perf_mpi"),
        plain.replace('\n', "\r\n"),
        plain.to_uppercase(),
        plain.replace("0  598.70", &format!("0{debug}2 more processes sent help\n  598.70")),
        plain.replace("  67108864  ", &format!("  67108864  {debug}  ")),
        plain.replace("-1  598.70", "-1[1,0]<stdout>:  598.70"),
        plain.replace(
            "-1  598.70",
            "-1\n[2026-03-02 10:15:04] x:1:2 [0] a.cc:7 NCCL WARN b\n 598.70",
        ),
        plain.replace("03  0  ", "03  0\n  ").replace("#wrong  time", "#wrong\n  time"),
        split.clone(),
    ];
    for prefix in [
        "[0] ",
        "2026-03-02T10:15:04.1Z ",
        "node1: ",
        "> ",
        " 0: ",
        "[1,0]<stdout>:",
        "Mar 2 10:15:04 n1 job[7]: ",
    ] {
        texts.extend([prefixed(&plain, prefix), prefixed(&split, prefix)]);
    }
    for text in texts {
        assert_eq!(nccl(&text).json(), expected, "{text}");
    }
}

#[test]
fn a_test_that_was_not_over_roce_is_refused() {
    let ports = |layer| format!("NET/IB : Using [0]mlx5_0:1/{layer} [RO]; OOB eth0:192.0.2.1<0>");
    nccl(&with_debug(&["Using network Socket"])).expect(2, &["sockets", "only RoCE"]);
    nccl(&with_debug(&["Using network AWS Libfabric"])).expect(2, &["libfabric"]);
    nccl(&with_debug(&[&ports("IB/SHARP"), "Using network IBext_v8"])).expect(2, &["InfiniBand"]);
    nccl(&with_debug(&[&ports("IB"), &ports("RoCE")])).expect(0, &["both InfiniBand and RoCE"]);
    let roce =
        nccl(&with_debug(&["NET/Socket : Using [0]eth0", &ports("RoCE"), "Using network IB"]));
    assert_eq!(roce.json(), nccl(&plain()).json());
    nccl(&format!("$ mpirun -x NCCL_IB_DISABLE=1 all_reduce_perf -b 8\n{}", plain()))
        .expect(2, &["sockets"]);
}

#[test]
fn the_logs_own_settings_go_into_the_scenario() {
    let text = with_debug(&[
        "NCCL_IB_QPS_PER_CONNECTION set by environment to 4.",
        "NCCL_IB_TC set by environment to 162.",
        "NCCL_ALGO set by environment to Tree",
        "NCCL_IB_SPLIT_DATA_ON_QPS set by environment to 0.",
        "NCCL_IB_ADAPTIVE_ROUTING set by environment to 1.",
    ]);
    let keys = |text: &str| {
        let workload = &nccl(text).json()["measured"]["scenario"]["workloads"][0];
        ["queue_pairs", "dscp", "algorithm"].map(|key| workload[key].clone())
    };
    assert_eq!(keys(&text), [json!(4), json!(40), json!("tree")]);
    let scenario = &nccl(&text).json()["measured"]["scenario"];
    assert_eq!(scenario["workloads"][0]["split_data_on_qps"], false);
    nccl(&text).expect(0, &["not modelled: NCCL_IB_ADAPTIVE_ROUTING"]);
    // Runs with other settings are not repeats.
    let both = nccl(&format!("{text}{}", plain())).json();
    assert_eq!(both["all_reduce-2"], nccl(&plain()).json());
    assert_eq!(keys(&format!("export NCCL_IB_TC=106\n{}", plain()))[1], 26);
}

#[test]
fn each_test_of_a_file_gets_a_folder_or_is_picked() {
    let all_to_all = log("alltoall_perf", &FOUR, 0.75, &[(64 << 20, 1122.6)]);
    let text = format!("{}{}{all_to_all}", plain(), log("gather_perf", &FOUR, 0.75, &ROWS));
    let (sandbox, ran) = import("nccl-tests --rate 400G", &text);
    ran.expect(0, &["SKIPPED log:16", "no workload like gather_perf", "Imported 2 tests"]);
    assert_eq!(times(&sandbox.json("m/all_reduce/result.json"), "all_reduce")[2], 2140.3);
    assert_eq!(times(&sandbox.json("m/all_to_all/result.json"), "all_to_all"), [1122.6]);
    let (sandbox, _) = import("nccl-tests --collective all_to_all", &text);
    assert_eq!(times(&sandbox.json("m/result.json"), "all_to_all"), [1122.6]);
    import("nccl-tests --collective all_gather", &all_to_all).1.expect(2, &["no all_gather"]);
}

#[test]
fn the_json_report_is_read_without_its_environment() {
    let results = ROWS.map(|(size, time)| {
        let algbw = size as f64 / time / 1000.0;
        let half = json!({ "time": time, "alg_bw": algbw, "bus_bw": 1.5 * algbw, "nwrong": 0.0 });
        json!({ "size": size, "type": "float", "redop": "sum", "root": "    -1", "out_of_place": half, "in_place": half })
    });
    let devices = [0, 1, 2, 3].map(|rank| json!({ "rank": rank, "hostname": format!("n{rank}") }));
    let report = json!({
        "args": ["./build/all_reduce_perf", "-J", "out.json"],
        "env": ["NCCL_IB_TC=162", "TOKEN=hush", "NCCL_TOKEN=hush"],
        "config": { "devices": devices },
        "results": results,
    })
    .to_string();
    let ran = nccl(&report);
    assert_eq!(ran.json()["workloads"], nccl(&plain()).json()["workloads"]);
    assert_eq!(ran.json()["measured"]["scenario"]["workloads"][0]["dscp"], 40);
    assert!(!format!("{}{}", ran.out, ran.err).contains("hush"));
    nccl(&report[..report.len() - 9]).expect(2, &["cut short"]);
    nccl(&report.replace("\"nwrong\":0.0", "\"nwrong\":3.0")).expect(2, &["wrong values"]);
}

#[test]
fn algbw_gives_the_time_where_its_column_cannot() {
    let cpu = plain().replace(" time", " cputime");
    let cpu = ROWS.iter().fold(cpu, |text, row| text.replace(&format!("{:.2}", row.1), "9.41"));
    let found = times(&nccl(&cpu).expect(0, &["CPU's time"]).json(), "all_reduce");
    assert_eq!(found.len(), 3);
    found.iter().zip(ROWS).for_each(|(&time, row)| assert_near(time, row.1, 1e-3));
    let slow = log("all_reduce_perf", &FOUR, 1.5, &[(16 << 30, 10_480_000.0)]);
    let result = nccl(&slow.replace("10480000.00", "1.0e+07")).json();
    assert_near(times(&result, "all_reduce")[0], 10.48e6, 0.005 / 1.64);
}

#[test]
fn no_row_is_lost_without_a_word() {
    let plain = plain();
    let crashed = format!(
        "{}1node: Test NCCL failure common.cu:9\n",
        &plain[..plain.find("  2140.30").unwrap()]
    );
    let result =
        nccl(&crashed).expect(0, &["FAILURE after 16777216 bytes", "left out log:13"]).json();
    assert_eq!(times(&result, "all_reduce"), [212.4, 598.7]);
    let middle = "  598.70  28.02  42.03  0";
    for (from, to, cause) in [
        (middle, "", "cut short"),
        ("  16777216  4194304  float  sum  -1", "", "cut short"),
        ("  16777216  4194304", "  16,777,216  4,194,304", "cut short"),
        ("598.70", "598,70", "cut short"),
        ("0 OK", "2 FAILED", "wrong values"),
        ("(us)", "(ms)", "units"),
    ] {
        nccl(&plain.replace(from, to)).expect(2, &[cause]);
    }
    let unusable = plain.replace("0 OK", "2 FAILED") + &with_debug(&["Using network Socket"]);
    nccl(&unusable).expect(2, &["wrong values", "another run: the test ran over TCP"]);
    nccl(&plain.replace("out-of-place", "")).expect(0, &["in-place columns"]);
    nccl(&log("all_reduce_perf", &FOUR, 1.5, &[(0, 9.0), ROWS[0]]))
        .expect(0, &["1 row of 0 bytes"]);
}

#[test]
fn sendrecv_sends_each_buffer_to_the_next_rank() {
    let result = run(&star(4, r#"{ "kind": "sendrecv", "ranks": "host*", "size": "4MB" }"#));
    let workload = &result.workloads["sendrecv"];
    assert_eq!((workload.flows, workload.payload_bytes), (4, 16_000_000));
    assert_eq!(workload.algbw_gbytes_s, workload.busbw_gbytes_s);
    // Every link carries one buffer each way, at once, and so takes as long as one flow alone.
    assert_near(workload.completion_us, run(&lone("4MB")).totals.duration_us, 0.03);
}

#[test]
#[ignore = "needs a C compiler and the headers of libibverbs"]
fn sendrecv_replays() {
    let double =
        Double::new(&star(3, r#"{ "kind": "sendrecv", "ranks": "host*", "size": "1MB" }"#));
    let result = double.run("replay --verify --repeats 1 --out lab --json").expect(0, &[]).json();
    let own = &result["workloads"]["sendrecv"];
    assert_eq!([&own["flows_completed"], &own["payload_bytes"]], [3, 3_000_000]);
    assert_eq!(at(own, "/algbw_gbytes_s"), at(own, "/busbw_gbytes_s"));
}

#[test]
fn a_sendrecv_log_keeps_the_order_of_its_ranks_and_compares() {
    // 1 MiB and its headers take 21.4 us at 400 Gb/s, and the way there a few more.
    let rows = [(1 << 20, 24.0)];
    let (sandbox, ran) = import("nccl-tests --rate 400G", &log("sendrecv_perf", &FOUR, 1.0, &rows));
    ran.expect(0, &[]);
    sandbox.rocelab("compare m/scenario.json m --tolerance 20%").expect(0, &["busbw"]);
    let by_node = log("sendrecv_perf", &[(0, 1), (0, 2), (0, 1), (0, 2)], 1.0, &rows);
    let unnamed = by_node.split_once('\n').unwrap().1;
    let workload = &nccl(unnamed).json()["measured"]["scenario"]["workloads"][0];
    assert_eq!(
        [&workload["kind"], &workload["ranks"]],
        ["sendrecv", "host0:0,host1:0,host0:1,host1:1"]
    );
}

#[test]
fn split_groups_run_at_once() {
    let ranks = Vec::from_iter((0..16).map(|rank| (rank % 8, rank / 8)));
    let text = log("all_reduce_perf", &ranks, 1.0, &[(1 << 16, 9.0), (1 << 18, 13.0)]);
    let (sandbox, ran) = import("nccl-tests --rate 400G", &text);
    ran.expect(0, &["8 groups of 2 ranks"]);
    let result = sandbox.rocelab("run m/scenario.json --out r --json").json();
    for group in 0..8 {
        // Two ranks each send half of the buffer twice.
        assert_eq!(
            at(&result, &format!("/workloads/all_reduce_group{group}/payload_bytes")),
            524_288.0
        );
    }
    sandbox.rocelab("compare m/scenario.json m --tolerance 100%").expect(0, &["group7"]);
    let inside = Vec::from_iter((0..4).map(|rank| (rank / 2, rank / 2)));
    nccl(&log("all_reduce_perf", &inside, 1.0, &ROWS)).expect(2, &["2 groups", "no network"]);
}

#[test]
fn a_test_too_large_to_simulate_is_still_a_measurement() {
    let ranks = Vec::from_iter((0..2160).map(|rank| (0, rank / 8)));
    let text = log("alltoall_perf", &ranks, 2159.0 / 2160.0, &[(141_557_760, 4310.0)]);
    let (sandbox, ran) = import("nccl-tests --rate 400G", &text);
    ran.expect(0, &["too large to run"]);
    assert_eq!(times(&sandbox.json("m/result.json"), "all_to_all"), [4310.0]);
    assert!(!sandbox.path("m/scenario.json").exists());
}

/// `write_bw` of 64 KiB at `gbps`, with more lines of parameters.
fn write_bw_with(parameters: &str, gbps: f64) -> String {
    write_bw("Gb/sec", &[(65_536, gbps, gbps * 1000.0 / 8.0 / 65_536.0)])
        .replace(" Link type", &format!("{parameters}\n Link type"))
}

#[test]
fn perftests_tos_and_gid_reach_the_scenario() {
    perftest(&write_bw_with(" Data ex. method : rdma_cm \tTOS    : 3", 90.0))
        .expect(0, &["TOS 3 is DSCP 0", "CE", "neither a DSCP nor a priority"]);
    for (gid, is_ipv6) in [
        ("32:01:13:184:00:00:00:00:00:00:00:00:00:00:00:01", true),
        ("2001:db8::1", true),
        ("00:00:00:00:00:00:00:00:00:00:255:255:192:00:02:01", false),
    ] {
        // 1,024 bytes of payload have 82 more on the wire, and 102 with IPv6.
        let gbps = 100.0 * 1024.0 / if is_ipv6 { 1126.0 } else { 1106.0 };
        let (sandbox, _) = import("perftest", &write_bw_with(&format!(" GID: {gid}"), gbps));
        assert_eq!(sandbox.json("m/scenario.json")["nic"]["ipv6"] == true, is_ipv6);
        sandbox.rocelab("compare m/scenario.json m --tolerance 0.5%").expect(0, &[]);
    }
}

#[test]
fn perftest_is_read_behind_prefixes_and_among_other_tests() {
    let text = write_bw_with(" TOS : 106", 90.0).replace("qps : 1", "qps : 4");
    let expected = perftest(&text).json();
    assert_eq!(expected["measured"]["scenario"]["workloads"][0]["flows"][0]["queue_pairs"], 4);
    for prefix in ["[0] ", "2026-03-02T10:15:04.1Z ", "node1: ", "> ", "3: "] {
        assert_eq!(perftest(&prefixed(&text, prefix)).json(), expected);
    }
    let both_ways = write_bw_with("", 180.0).replace("BW Test", "Bidirectional BW Test");
    let several = format!(
        "{text}{}{both_ways}2 runs done\n 8 2 float sum -1 9.0 0.1 0.1 0\n",
        text.replace(": RC", ": UD")
    );
    let results = perftest(&several).expect(0, &["SKIPPED", "only RC"]).json();
    assert_eq!(results["write_bw-1"], expected);
    assert_eq!(
        results["write_bw-2"]["measured"]["scenario"]["topology"]["links"][0]["rate"],
        "100Gbps"
    );
}

#[test]
fn the_two_ends_of_a_perftest_run_are_one_repeat() {
    let end = |local, remote| {
        let addresses = format!(
            " local address: LID 0000 QPN 0x1 PSN {local}\n remote address: LID 0000 QPN 0x1 PSN {remote}"
        );
        write_bw_with(&addresses, 90.0)
    };
    let text = [end("0xa", "0xb"), end("0xb", "0xa"), end("0xc", "0xd")].concat();
    let result = perftest(&text).expect(0, &["other end"]).json();
    assert_eq!(result["measured"]["points"][0]["repeats"].as_array().unwrap().len(), 2);
}

#[test]
fn perftests_json_reports_do_not_share_parameters() {
    let report = |extra: &str| {
        format!(
            r#"{{"results": {{"BW_average": 80.00, "MsgRate": 0.100000, "MsgSize": 100000, "n_iterations": 9}}, "test_info": {{{extra}"test": "RDMA_Write_BW_Test"}}}}"#
        )
    };
    let results = perftest(&(report("\"TOS\": 162, ") + &report(""))).json();
    let dscp = |name: &str| results[name]["measured"]["scenario"]["workloads"][0]["dscp"].clone();
    assert_eq!([dscp("write_bw-1"), dscp("write_bw-2")], [json!(40), Value::Null]);
}
