//! Other simulators' files. The fixtures are ours; `ROCELAB_SAMPLES` names a folder of real ones.

use serde_json::{Value, json};

use crate::support::*;

const LINKS: &str = "3 4\n0 3 100Gbps 0.001ms 0\n1 3 25000000000.0 1us 0\n2 4 100Gb/s 1000ns 0.0\n3 4 400Gbps 2us 0\n";
const FLOWS: &str = "2\n0 2 3 100 50000 2.001\n1 2 4 100 7000 2\n";
const CONFIG: &str = "TOPOLOGY_FILE mix/t.txt\nFLOW_FILE mix/f.txt\nFCT_OUTPUT_FILE mix/fct.txt\nRP_TIMER 300\nEWMA_GAIN 0.00390625\n\
    RATE_AI 5Mb/s\nRATE_HAI 50Mb/s\nGLOBAL_T 0\nKMIN_MAP 3 25000000000 100 100000000000 400 400000000000 800\n\
    KMAX_MAP 3 25000000000 400 100000000000 1600 400000000000 3200\nPMAX_MAP 3 25000000000 0.2 100000000000 0.2 400000000000 0.2\n";
const FAT_TREE: &str = "Nodes 16\nTiers 3\nPodsize 4\nTier 0\nDownlink_speed_Gbps 100\nRadix_Down 2\nRadix_Up 2\nDownlink_Latency_ns 1000\n\
    Tier 1\nDownlink_speed_Gbps 100\nRadix_Down 2\nRadix_Up 2\nDownlink_Latency_ns 1000\nTier 2\nDownlink_speed_Gbps 100\nRadix_Down 4\nDownlink_Latency_ns 1000\n";

/// The scenario and the notes, or the error.
fn import(files: &[(&str, &str)], arguments: &str) -> Result<(Value, String, Sandbox), String> {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    let ran = sandbox.rocelab(&format!("import {arguments} --out out"));
    if ran.code != Some(0) {
        assert!(ran.code == Some(2) && !sandbox.path("out").exists(), "{}", ran.err);
        return Err(ran.err);
    }
    Ok((serde_json::from_str(&sandbox.read("out/scenario.json")).unwrap(), ran.out, sandbox))
}

fn hpcc(config: &str, flags: &str) -> Result<(Value, String, Sandbox), String> {
    import(
        &[("mix/c.txt", config), ("mix/t.txt", &format!("5 2 4\n{LINKS}")), ("mix/f.txt", FLOWS)],
        &format!("hpcc mix/c.txt {flags}"),
    )
}

#[test]
fn an_hpcc_run_becomes_settings_worked_out_from_its_files() {
    let (scenario, notes, sandbox) = hpcc(CONFIG, "").unwrap();
    // Twice 4 us of links, and 1000 bytes at 100G, 400G and 100G, times the narrowest rate.
    assert_eq!(
        scenario["workloads"][0]["flows"][0],
        json!({ "from": "host0", "to": "host2", "size": 50_000, "start": "1ms", "window": 102_250 })
    );
    assert_eq!(scenario["workloads"][0]["flows"][1]["dscp"], 32);
    let trunk = scenario["overrides"]
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each["on"] == "switch[3]" && each["ports"] == "2")
        .unwrap();
    let expected = json!({ "pfc": { "headroom": 300_000, "alpha": 0.5 }, "ecn": { "kmin": 800_000, "kmax": 3_200_000 } });
    assert_eq!(trunk["switch"]["queues"]["4"], expected);
    assert_eq!(scenario["switch"]["queues"]["3"]["ecn"]["kmin"], 400_000);
    assert_eq!(hpcc(&CONFIG.replace('\n', " "), "").unwrap().0, scenario);
    assert_eq!(hpcc(&CONFIG.replace(' ', "\n"), "").unwrap().0, scenario);
    assert!(notes.contains("FCT_OUTPUT_FILE") && !sandbox.path("mix/fct.txt").exists());
    assert_eq!(sandbox.rocelab("run out/scenario.json").code, Some(0));

    sandbox.write("out/scenario.json", "edited");
    assert_eq!(sandbox.rocelab("import hpcc mix/c.txt --out out").code, Some(2));
    assert_eq!(sandbox.read("out/scenario.json"), "edited");
}

#[test]
fn what_an_hpcc_config_cannot_mean_here_is_refused_by_name() {
    for (line, cause) in [
        ("CC_MODE 10", "--dcqcn"),
        ("CC_MODE 3 HAS_WIN 1 VAR_WIN 1", "MULTI_RATE 0"),
        ("LINK_DOWN 5 3 4", "failing links"),
        ("KMIN_MAP 1 100000000000 400", "25Gbps"),
        ("RP_TIMER soon", "c.txt:12"),
        ("EWMA_GAIN 0,004", "one value"),
        ("ENABLE_QCN 2", "ENABLE_QCN"),
        ("SIMULATOR_STOP_TIME 1", "first flow"),
        ("HAS_WIN 0 CC_MODE 8", "DCTCP is modelled only with HAS_WIN 1"),
    ] {
        let error = hpcc(&format!("{CONFIG}{line}\n"), "").err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
    assert!(
        hpcc(&format!("{CONFIG}CC_MODE 3\n"), "--dcqcn").unwrap().1.contains("replaced CC_MODE 3")
    );
}

#[test]
fn every_topology_header_and_a_messy_file_give_the_same_graph() {
    let read = |text: &str| {
        import(&[("t", text)], "ns3 --topology t").map(|(scenario, notes, _)| (scenario, notes))
    };
    let (clean, _) = read(&format!("5 2 4\n{LINKS}")).unwrap();
    assert_eq!(
        clean["topology"]["links"][1],
        json!({ "from": "host1", "to": "switch3", "rate": "25Gbps", "delay": "1us" })
    );
    let messy = format!("\u{feff}My lab\n\n5 2 4\n{LINKS}0 4 1Gbps 1us 0\n\nsrc dst rate\n")
        .replace('\n', "\r\n")
        .replace(' ', "\t");
    for (text, note) in [
        (format!("5 2 2 4\n{LINKS}"), "PowerTCP"),
        (format!("5 2 2 4 25000000000 1e11\n{LINKS}"), "Reverie"),
        (format!("5 8 1 1 4 H100\n{LINKS}"), "SimAI"),
        (messy, "ignored 1 more links"),
        (format!("5 2 4\n{LINKS}").replace('\n', "\r"), "HPCC"),
    ] {
        let (scenario, notes) = read(&text).unwrap();
        assert!(scenario == clean && notes.contains(note), "{notes}");
    }
    for (text, cause) in [
        (format!("5 2 9\n{LINKS}"), "declares 9 links, but 4 follow"),
        ("3 0 2\n\n0 1 1G 1us 0\n1 2 1G 1us 0".into(), "no switches"),
        (format!("4 2 4\n{LINKS}"), "no node 4"),
    ] {
        assert!(read(&text).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn six_columns_are_read_by_what_they_can_mean() {
    let size = |row: &str, flags: &str| {
        import(&[("f", &format!("1\n{row}\n"))], &format!("ns3 --flows f {flags}"))
            .map(|each| each.0["workloads"][0]["flows"][0]["size"].clone())
    };
    assert_eq!(size("0 1 3 100 5000 2", ""), Ok(json!(5000)));
    assert_eq!(size("0 1 3 100 2.0 9.5", ""), Ok(json!(100_000)));
    assert!(size("0 1 3 100 2.0 9.5", "--columns hpcc").unwrap_err().contains("cannot have"));
    assert!(size("0 1 3 100 2 9", "").unwrap_err().contains("ambiguous"));
    assert_eq!(size("0 1 3 100 2 9", "--columns hpcc"), Ok(json!(2)));
}

#[test]
fn a_distribution_is_in_percent_or_fractions_by_its_last_row() {
    let sizes = |text| {
        import(&[("d", text)], "ns3 --sizes d").map(|each| each.0["workloads"][0]["sizes"].clone())
    };
    for text in ["0 0\n100KB 25\n900000 100", "size,share\n0,0.0\n100000,0.25\n900000,1\n"] {
        assert_eq!(sizes(text), Ok(json!([[0, 0.0], [100_000, 0.25], [900_000, 1.0]])));
    }
    assert!(sizes("0 0\n1000 50").unwrap_err().contains("neither"));
    assert!(sizes("0 60\n1000 50\n2000 100").unwrap_err().contains("rise"));
}

#[test]
fn htsim_triggers_start_flows_as_their_kinds_say() {
    let matrix = "Nodes 16\nConnections 6\nTriggers 3\n0->15 id 1 start 5 size 4000 send_done_trigger 1\n\
        1->2 id 2 trigger 1 size 4000 send_done_trigger 2\n3->4 id 3 trigger 1 size 400000 send_done_trigger 2\n\
        5->6 id 4 trigger 2 size 1 send_done_trigger 3\n7->8 id 5 trigger 2 size 1 send_done_trigger 3\n9->10 id 6 trigger 3 size 1\n\
        trigger id 1 oneshot\ntrigger id 2 multishot\ntrigger id 3 barrier count 2\n";
    let files = [("t", FAT_TREE), ("m", matrix)];
    assert!(
        import(&files, "htsim --topology t --matrix m").err().unwrap().contains("--start-unit")
    );
    let (_, _, sandbox) = import(&files, "htsim --topology t --matrix m --start-unit us").unwrap();
    assert_eq!(sandbox.rocelab("run out/scenario.json --out out").code, Some(0));
    let flows = sandbox.table("out/flows.csv");
    assert_eq!((number(&flows[0], "start_us"), flows[0]["path"].matches(':').count()), (5.0, 6));
    for (flow, after) in [(1, 0), (2, 0), (3, 1), (4, 2), (5, 4)] {
        assert_near(
            number(&flows[flow], "start_us"),
            number(&flows[after], "start_us") + number(&flows[after], "fct_us") + 1.0,
            1e-9,
        );
    }
    assert!(
        import(&[("m", &matrix.replace("Connections 6", "Connections 7"))], "htsim --matrix m")
            .err()
            .unwrap()
            .contains("declares 7")
    );
}

#[test]
fn flows_that_wait_for_each_other_are_stuck_and_say_so() {
    let flow = |from, own, other| json!({ "from": from, "to": "host2", "size": 1, "signals": own, "waits_for": other });
    let result = run(&star(
        3,
        &json!({ "kind": "flows", "flows": [flow("host0", "a", "b"), flow("host1", "b", "a")] })
            .to_string(),
    ));
    assert!(
        result
            .findings
            .iter()
            .any(|each| each.place == "host0" && each.message.contains("trigger `b`"))
    );
}

#[test]
fn real_files_import_or_are_refused_for_a_true_reason() {
    let Ok(samples) = std::env::var("ROCELAB_SAMPLES") else {
        return eprintln!("skipped: ROCELAB_SAMPLES is not set");
    };
    let cases = [
        ("hpcc @hpcc/config.txt", Ok("ignored 191 more links")),
        ("hpcc @hpcc/config.txt --dcqcn", Ok("replaced CC_MODE")),
        ("hpcc @hpcc/config.txt --dcqcn --topology @hpcc/fat.txt", Err("400Gbps")),
        ("hpcc @simai/SimAI.conf", Err("TOPOLOGY_FILE")),
        (
            "hpcc @simai/SimAI.conf --topology @hpcc/fat.txt --flows @hpcc/flow.txt",
            Ok("FCT_OUTPUT_FILE"),
        ),
        ("ns3 --topology @hpcc/fat.txt --sizes @hpcc/WebSearch_distribution.txt", Ok("percent")),
        ("ns3 --topology @ns3-rdma/topology.txt --flows @ns3-rdma/flow.txt", Ok("ns3-rdma (")),
        (
            "ns3 --topology @conweave/leaf_spine_128_100G_OS2.txt --sizes @conweave/Solar2022.txt",
            Ok("ignored the text"),
        ),
        (
            "ns3 --topology @ns3-datacenter/powertcp-topology.txt --flows @ns3-datacenter/flow-burstExp-10.txt",
            Ok("130ms"),
        ),
        ("ns3 --topology @ns3-datacenter/powertcp-topology.txt", Ok("PowerTCP")),
        (
            "ns3 --topology @ns3-datacenter/reverie-leaf-spine.txt --sizes @ns3-datacenter/websearch.txt",
            Ok("fractions"),
        ),
        ("ns3 --flows @simai/microAllReduce.txt", Err("SimAI or AICB")),
        ("ns3 --flows @aicb/micro_all_reduce.txt", Err("SimAI or AICB")),
        ("ns3 --topology @astra-ns3/8nodes_ring_topology.txt", Err("no switches")),
        ("ns3 --topology @simai/Spectrum-X_128g_8gps_100Gbps_A100", Ok("SimAI")),
        ("htsim --topology @htsim/leaf_spine_tiny.topo --matrix @htsim/incast.cm", Ok("2 tiers")),
        ("htsim --matrix @htsim/perm_1024n_1024c_0u_2000000b.cm", Ok("16 leaves")),
        (
            "htsim --uec --matrix @htsim/perm_1024n_1024c_0u_2000000b.cm",
            Ok("a queue holds 43 packets"),
        ),
        ("htsim --uec --matrix @uet-htsim/gen_random_incast_8192n_8c_16us_2Ms.cm", Ok("in us")),
        ("htsim --matrix @uet-htsim/alltoall_serial_16n.cm", Ok("trigger")),
        ("htsim --matrix @uet-htsim/gen_random_incast_8192n_8c_16us_2Ms.cm", Err("--start-unit")),
        (
            "htsim --matrix @uet-htsim/gen_random_incast_8192n_8c_16us_2Ms.cm --start-unit us",
            Ok("in us"),
        ),
    ];
    for (arguments, expected) in cases {
        match (
            import(&[], &arguments.replace('@', &format!("{samples}/simulators/")))
                .map(|each| each.1),
            expected,
        ) {
            (Ok(text), Ok(part)) | (Err(text), Err(part)) => {
                assert!(text.contains(part), "{arguments}: {text}")
            }
            (found, _) => panic!("{arguments}: {found:?}"),
        }
    }
}
