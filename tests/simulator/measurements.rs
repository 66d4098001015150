//! `import perftest`, `import nccl-tests` and `import counters`.

use serde_json::{Value, json};

use crate::support::*;

/// Rows are of size, average bandwidth and message rate.
pub fn write_bw(unit: &str, rows: &[(u64, f64, f64)]) -> String {
    let rows = rows.iter().map(|(size, bandwidth, millions)| {
        format!(" {size}  1000  0.00  {bandwidth:.2}\t\t {millions:.6}\n")
    });
    format!(
        "-----\n   RDMA_Write BW Test\n Dual-port : OFF\t\tDevice : mlx5_2\n Number of qps : 1\t\tTransport type : IB\n Connection type : RC\t\tUsing SRQ : OFF\n \
         TX depth : 128\n Mtu : 1024[B]\n Link type : Ethernet\n-----\n #bytes  #iterations  BW peak[{unit}]  BW average[{unit}]  MsgRate[Mpps]\n{}-----\n",
        String::from_iter(rows)
    )
}

fn import(kind: &str, texts: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    let names = texts.iter().enumerate().map(|(index, text)| {
        sandbox.write(&format!("{index}.txt"), text);
        format!(" {index}.txt")
    });
    sandbox.rocelab(&format!("import {kind}{} --json", String::from_iter(names)))
}

fn goodput(text: &str) -> f64 {
    at(&import("perftest", &[text]).json(), "/workloads/perftest/goodput_gbps")
}

#[test]
fn perftests_megabytes_are_mebibytes_whatever_the_heading_says() {
    // 160,000 messages of 64 KiB a second are 10,000 MiB/s.
    let gbps = 160_000.0 * 65_536.0 * 8e-9;
    let valid = r#"{"test_info": {"test": "RDMA_Write_BW_Test", "Connection_type": "RC", "Mtu": 1024}, "results": {"MsgSize": 65536, "n_iterations": 9, "BW_average": 10000.00, "MsgRate": 0.160000}}"#;
    let debians = "{\ntest_info: {\ntest: RDMA_Write_BW_Test,\nConnection_type: RC,\n},\nresults: {\nMsgSize: 65536,\nn_iterations: 9,\nBW_average: 83.886080,\nMsgRate: 0.160000,\n},\n}";
    let mebibytes = write_bw("MB/sec", &[(65_536, 10_000.0, 0.16)]);
    for text in [
        &mebibytes,
        &mebibytes.replace('\n', "\r\n"),
        &write_bw("Gb/sec", &[(65_536, gbps, 0.16)]),
        &write_bw("MB/sec", &[(65_536, gbps, 0.16)]),
        valid,
        debians,
    ] {
        assert_near(goodput(text), gbps, 1e-6);
    }
}

#[test]
fn lines_become_sizes_and_repeats_with_a_scenario_like_the_test() {
    let [first, second] = [4.0, 6.0].map(|millions| {
        write_bw("Gb/sec", &[(1000, 8.0 * millions, millions), (100_000, 80.0, 0.1)])
    });
    let measured = &import("perftest --rate 200G", &[&first, &second]).json()["measured"];
    let rates = [0, 1].map(|repeat| {
        at(measured, &format!("/points/0/repeats/{repeat}/result/workloads/perftest/goodput_gbps"))
    });
    assert_eq!((rates, measured["points"].as_array().unwrap().len()), ([32.0, 48.0], 2));
    assert_eq!(
        (
            &measured["scenario"]["topology"]["links"][0]["rate"],
            &measured["scenario"]["nic"]["path_mtu"]
        ),
        (&json!("200Gbps"), &json!(1024))
    );
    for (from, to, cause) in [
        (": RC", ": UD", "only RC"),
        (": Ethernet", ": IB", "InfiniBand"),
        ("80.00", "40.00", "disagree"),
        ("\t\t 0.100000", "", "cut short"),
    ] {
        import("perftest", &[&first, &second.replace(from, to)]).expect(2, &["1.txt", cause]);
    }
    import("perftest", &["hello"]).expect(2, &["no results of perftest"]);
}

const NCCL: &str = "# Using devices
#  Rank  0 Group  0 Pid 11 on a device  0 [0x07] GPU
#  Rank  1 Group  0 Pid 12 on a device  1 [0x08] GPU
#  Rank  2 Group  0 Pid 13 on b device  0 [0x07] GPU
#  Rank  3 Group  0 Pid 14 on b device  1 [0x08] GPU
#       size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong
a:11:11 [0] NCCL INFO something else
     1000000  250000 float   sum    -1 100.0  10.00  15.00      0  99.0  10.10  15.15      0
     8000000 2000000 float   sum    -1 400.0  20.00  30.00      0   1.0   1.00   1.00      0
";

#[test]
fn nccl_tests_give_their_collective_by_the_ratio_of_the_bandwidths() {
    let result = import("nccl-tests", &[NCCL]).json();
    assert_eq!(
        [
            at(&result, "/workloads/all_reduce/busbw_gbytes_s"),
            at(&result, "/workloads/all_reduce/sizes/0/time_us")
        ],
        [30.0, 100.0]
    );
    let scatter = NCCL.replace("15.00", "7.50").replace("30.00", "15.00");
    assert_eq!(
        at(&import("nccl-tests", &[&scatter]).json(), "/workloads/reduce_scatter/busbw_gbytes_s"),
        15.0
    );
    let gather = scatter.replace("sum", "none");
    import("nccl-tests", &[&gather]).expect(2, &["pass --collective"]);
    import("nccl-tests --collective all_to_all", &[&gather]).expect(0, &["all_to_all"]);
    import("nccl-tests", &[&NCCL.replace("30.00      0", "30.00      7")])
        .expect(2, &["0.txt:9", "wrong values"]);
    import("nccl-tests", &[&NCCL.replace("on b", "on a")]).expect(2, &["4 ranks on 1 servers"]);
}

#[test]
fn counters_give_their_rise_and_one_that_fell_is_unknown() {
    let forms: [fn([u32; 2]) -> String; 4] = [
        |[marks, cnps]| {
            format!(
                "NIC statistics:\n  np_ecn_marked_roce_packets: {marks}\n  np_cnp_sent: {cnps}\n"
            )
        },
        |[marks, cnps]| {
            format!("link mlx5_0/1 np_ecn_marked_roce_packets {marks} np_cnp_sent {cnps}\n")
        },
        |[marks, cnps]| {
            json!([{ "ifname": "mlx5_0", "port": 1, "np_ecn_marked_roce_packets": marks, "np_cnp_sent": cnps }]).to_string()
        },
        |[marks, cnps]| {
            format!(
                "mlx5_0/ports/1/hw_counters/np_ecn_marked_roce_packets:{marks}\nmlx5_0/ports/1/hw_counters/np_cnp_sent:{cnps}\n"
            )
        },
    ];
    for form in forms {
        let result =
            import("counters", &[&form([100, 50]), &form([130, 2]), &form([0, 0]), &form([7, 1])])
                .json();
        assert_eq!(
            [
                &result["totals"]["ecn_marks"],
                &result["totals"]["cnps"],
                &result["findings"][0]["code"]
            ],
            [&json!(37), &Value::Null, &json!("counter_reset")]
        );
    }
    import("counters", &["a: 1", "b: 1"]).expect(2, &["no counter that"]);
}

#[test]
fn the_counters_of_several_nics_in_one_dump_are_summed() {
    let cnps = |dumps: [&str; 2]| at(&import("counters", &dumps).json(), "/totals/cnps");
    assert_eq!(
        cnps(["np_cnp_sent: 1\nnp_cnp_sent: 50", "np_cnp_sent: 8\n\x1b[1mnp_cnp_sent\x1b[m: 50"]),
        7.0
    );
    assert_eq!(
        cnps(["a: np_cnp_sent: 1\nb: np_cnp_sent: 50", "b: np_cnp_sent: 52\na: np_cnp_sent: 8"]),
        9.0
    );
    let sent = import("counters", &["tx_prio3_pause: 9\nrx_prio3_pause_transition: 0"]).json();
    assert_eq!(sent["totals"]["pause_frames"], Value::Null);
}

#[test]
fn runs_in_one_log_are_repeats_only_if_they_are_alike() {
    let elsewhere = NCCL.replace("on a", "on c").replace("on b", "on d");
    let measured = &import("nccl-tests", &[&format!("{NCCL}{elsewhere}")]).json()["measured"];
    assert_eq!(
        (
            at(measured, "/scenario/topology/hosts_per_leaf"),
            measured["points"][0]["repeats"].as_array().unwrap().len()
        ),
        (2.0, 2)
    );
    let wider = NCCL.replace("12 on a", "12 on c").replace("14 on b", "14 on d");
    import("nccl-tests", &[&format!("{NCCL}{wider}")]).expect(0, &["Imported 2 tests"]);
    import("nccl-tests", &[&NCCL.replace("1.00      0", "1.00      9")])
        .expect(2, &["wrong values"]);
    let blank = NCCL.replace("sum", "").replace("15.00", "7.50").replace("30.00", "15.00");
    // Each rank sends half of its 160 Gb/s to the other server.
    let result = import("nccl-tests --collective all_to_all", &[&blank]).json();
    assert_eq!(result["measured"]["scenario"]["topology"]["host_link"]["rate"], "100Gbps");
}

#[test]
fn the_links_rate_must_carry_what_was_measured_with_its_headers() {
    // 97 Gb/s in packets of 1,024 bytes are 104.8 on the wire.
    let text = write_bw("Gb/sec", &[(100_000, 97.0, 0.12125)]);
    import("perftest", &[&text]).expect(0, &["links of 200Gbps"]);
    import("perftest --rate 100G", &[&text]).expect(2, &["cannot carry"]);
    import("perftest", &[&text, &text.replace(" TX depth", " Post List : 16\n TX depth")])
        .expect(0, &["Imported 2 tests"]);
    import("perftest", &[&text.replace("port : OFF", "port : ON")]).expect(2, &["two ports"]);
}

#[test]
fn an_import_does_not_replace_another_result() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "np_cnp_sent: 1");
    sandbox.write("result.json", "mine");
    sandbox.rocelab("import counters a.txt").expect(2, &["result.json exists already"]);
    assert_eq!(sandbox.read("result.json"), "mine");
}

#[test]
fn real_files_of_labs_give_the_figures_that_they_print() {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    let rate = "/workloads/perftest/goodput_gbps";
    let time = "/workloads/perftest/sizes/0/time_us";
    for (kind, file, pointer, expected) in [
        ("perftest", "lab/perftest-write_bw-100g-mtu1024-sweep.txt", rate, 92.39),
        ("perftest", "lab/perftest-write_bw-100g-mtu4096-4qp.txt", rate, 98.01),
        ("perftest", "lab/perftest-write_bw-cx7-mtu1024-run_infinitely.txt", rate, 92.57),
        ("perftest", "lab/perftest-write_lat-cx5-100g.txt", time, 1.12),
        ("perftest", "soft-roce/ib_write_bw.v6.06.json", rate, 0.016573),
        (
            "nccl-tests",
            "lab/nccl-all_reduce-2x1-h100.txt",
            "/workloads/all_reduce/busbw_gbytes_s",
            14.97,
        ),
        ("counters", "lab/ethtool-S-cx5-pfc-prio3.txt", "/totals/paused_us", 608.0 + 114.0),
        ("counters", "soft-roce/rdma-statistic.json", "/totals/naks", 16.0),
    ] {
        let sandbox = Sandbox::new();
        let ran: Ran = sandbox
            .command(&format!("import {kind} --json"))
            .arg(format!("{samples}/{file}"))
            .output()
            .unwrap()
            .into();
        assert_near(at(&ran.json(), pointer), expected, 5e-4);
    }
}
