//! Lists of flows in CSV files, and scenarios that name such a file.

use serde_json::{Value, json};

use crate::support::{Sandbox, at};

const FLOWS: &str = "from,to,size,start,signals,waits_for\n\
    host0,host1,10KB,,first,\nhost2,host1,2000,5us,,\nhost1,host0,3000,,,first\n";

fn scenario(flows: Value) -> String {
    let topology = json!({ "kind": "leaf_spine", "leaves": 1, "spines": 0, "hosts_per_leaf": 3 });
    json!({ "topology": topology, "workloads": [{ "kind": "flows", "flows": flows }] }).to_string()
}

/// With the scenario `in/s.json`, which names `in/list.csv`.
fn with_list(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/s.json", scenario("list.csv".into()));
    sandbox.write("in/list.csv", text);
    sandbox
}

fn workloads(sandbox: &Sandbox, scenario: &str) -> Value {
    sandbox.rocelab(&format!("run {scenario} --json")).expect(0, &[]).json()["workloads"].take()
}

#[test]
fn a_file_of_flows_runs_as_the_same_list_inline_however_it_was_saved() {
    let inline = Sandbox::new();
    let flows = json!([
        { "from": "host0", "to": "host1", "size": "10KB", "signals": "first" },
        { "from": "host2", "to": "host1", "size": 2000, "start": "5us" },
        { "from": "host1", "to": "host0", "size": 3000, "waits_for": "first" },
    ]);
    inline.write("s.json", scenario(flows));
    let expected = workloads(&inline, "s.json");
    let spreadsheet = "\u{feff}My flows;;\r\n\r\n;Source;DST;Size (KB);Start [us];Signals;Waits for;Note\r\n\
        ;host0;host1;10;0;first;;\"a; b\"\r\n;;;;;;;\r\n; host2 ;\"host1\";2;5\r\n;host1;host0;3000B;;;first;\r\n";
    for text in [FLOWS, &FLOWS.replace(',', "\t"), &FLOWS.replace('\n', "\r"), spreadsheet] {
        assert_eq!(workloads(&with_list(text), "in/s.json"), expected, "{text}");
    }
}

#[test]
fn a_bad_row_is_refused_by_its_line() {
    for (text, message) in [
        (
            "from,to,size\r\n\r\nhost0,host1,1\r\n\r\nhost0,host9,1\r\n",
            "list.csv:5: to: there is no node",
        ),
        ("from,to,size\nhost0,host1,\n", "list.csv:2: size: the cell is empty"),
        ("from,to,size\nhost0,host1,1,000\n", "list.csv:2: `000` is past the last column"),
        ("from,to,size,\nhost0,host1,1,000\n", "list.csv:2: `000` is past the last column"),
        ("from;to;size\nhost0;host1;1,5MB\n", "list.csv:2: size: `1,5MB` is ambiguous"),
        ("from;to;size\nhost0;host1;10.000\n", "list.csv:2: size: `10.000` is ambiguous"),
        ("from,to,size,start\nhost0,host1,1,2\n", "list.csv:2: start: `2`"),
        ("from,to,size,dscp\nhost0,host1,1,64\n", "list.csv:2: dscp"),
        ("from,to,size,waits_for\nhost0,host1,1,a\n", "list.csv:2: waits_for"),
        ("from,to,size,strat\n", "did you mean `start`"),
        ("from,to,size\n", "the list is empty"),
        ("host0,host1,1\n", "no row names the columns"),
    ] {
        with_list(text).rocelab("check in/s.json").expect(2, &[message]);
    }
}

#[test]
fn stored_scenarios_find_the_file_and_notice_a_change() {
    let sandbox = with_list(FLOWS);
    let sweep = "sweep in/s.json --vary nic.mtu=1500,4200";
    sandbox.rocelab("run in/s.json --out run").expect(0, &[]);
    assert_eq!(workloads(&sandbox, "run/scenario.resolved.json"), workloads(&sandbox, "in/s.json"));
    sandbox.rocelab(&format!("{sweep} --out sweep")).expect(0, &[]);
    sandbox.rocelab(&format!("{} --out sweep", sweep.replace("in/", "run/../in/"))).expect(0, &[]);
    sandbox.rocelab(&format!("{sweep} --shard 1/1 --out shards")).expect(0, &[]);
    sandbox.rocelab("calibrate in/s.json --budget 42 --out tuned").expect(0, &[]);
    sandbox.rocelab("run tuned/calibrated.json").expect(0, &[]);

    sandbox.write("in/list.csv", FLOWS.replace("2000", "2001"));
    sandbox.rocelab("run run/scenario.resolved.json").expect(2, &["list.csv has changed"]);
    sandbox.rocelab(&format!("{sweep} --out sweep")).expect(2, &["another sweep"]);

    std::fs::remove_file(sandbox.path("in/list.csv")).unwrap();
    sandbox.rocelab("run run/scenario.resolved.json").expect(2, &["on each machine"]);
    sandbox.rocelab("merge shards --out merged").expect(0, &[]);
}

#[test]
fn a_run_does_not_replace_its_file_of_flows() {
    let sandbox = with_list(FLOWS);
    sandbox.write("in/flows.csv", FLOWS);
    let command = "run in/s.json --set flows.flows=flows.csv --out in";
    sandbox.rocelab(command).expect(2, &["flows.csv, which is an input"]);
    assert_eq!(sandbox.read("in/flows.csv"), FLOWS);
}

#[test]
fn imports_put_long_lists_in_a_file() {
    let rows = |count, row: &dyn Fn(u64) -> String| String::from_iter((0..count).map(row));
    let ns3 = |count| {
        let row = |index| format!("{} 4 3 100 {} 2.{index:06}\n", index % 4, 100 + index % 2);
        format!("{count}\n{}", rows(count, &row))
    };
    let sandbox = Sandbox::new();
    sandbox.write("short.txt", ns3(3));
    sandbox.rocelab("import ns3 --flows short.txt --out short").expect(0, &[]);
    assert_eq!(sandbox.json("short/scenario.json")["workloads"][0]["flows"][2]["start"], "2us");

    sandbox.write("long.txt", ns3(10_002));
    sandbox.rocelab("import ns3 --flows long.txt --out long").expect(0, &["flow-list.csv"]);
    assert_eq!(sandbox.read("long/flow-list.csv").lines().nth(4), Some("host3,host4,101,3us,,"));
    assert_eq!(at(&workloads(&sandbox, "long/scenario.json"), "/flows/flows_completed"), 10_002.0);

    let matrix = rows(10_001, &|_| "0->1 start 0 size 64\n".into());
    sandbox.write("long.cm", format!("Nodes 2\nConnections 10001\n{matrix}"));
    sandbox.rocelab("import htsim --matrix long.cm --out htsim").expect(0, &[]);
    assert_eq!(sandbox.table("htsim/flow-list.csv").len(), 10_001);
}
