//! Cabling plans.

use serde_json::json;

use super::*;

fn topology(text: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("f", text);
    import(&sandbox, "wiring", "f").expect(0, &[]);
    sandbox.json("in/topology.json")
}

#[test]
fn each_format_gives_the_same_cables() {
    for plan in PLANS {
        let found = topology(plan);
        assert_has(
            &found,
            json!({ "hosts": ["gpu1", "gpu2", "gpu3"], "switches": ["leaf1", "leaf2"], "links.2.from_port": "Ethernet2/1", "links.2.to": "leaf2" }),
        );
        assert_eq!(found["links"].as_array().unwrap().len(), 4);
    }
    assert_has(
        &topology(LINKS),
        json!({ "links.2.rate": "100Gbps", "links.2.cable": "30m", "links.0.rate": "400Gbps" }),
    );
}

#[test]
fn a_table_reads_alike_however_a_spreadsheet_saved_it() {
    let (head, rows) = LINKS.split_once('\n').unwrap();
    for saved in [
        LINKS.replace(',', ";").replace('\n', "\r\n"),
        LINKS.replace(',', "\t"),
        LINKS
            .replace("Length", "Length,Length Unit")
            .replace("G,2m", "GE,200,cm")
            .replace("30m", "30,Meters"),
        format!("\u{feff}Rack 7,,,,,\n,,,,,\n{}\n{rows},,,,,\n\n", head.to_uppercase()),
        format!(
            "A Device,A Port,Z Device,Z Port,Speed (Mb/s),Length (m)\n{}",
            rows.replace("00G", "00000").replace("m\n", "\n")
        ),
    ] {
        assert_eq!(topology(&saved), topology(LINKS), "{saved}");
    }
    let sandbox = Sandbox::new();
    sandbox.write("f", LINKS.replace("Ethernet3/1", "Ethernet1/1"));
    import(&sandbox, "wiring", "f").expect(2, &["leaf1:Ethernet1/1 has another cable on line 2"]);
}

#[test]
fn check_names_the_cables_that_are_not_as_intended() {
    let sandbox = Sandbox::new();
    sandbox.write("s.json", r#"{ "topology": "in/topology.json", "workloads": [{ "kind": "incast", "senders": "gpu2", "receiver": "gpu3", "size": "1MB" }] }"#);
    for plan in PLANS {
        sandbox.write("plan", plan);
        sandbox.write("f", LINKS.replace("Ethernet", "Eth"));
        import(&sandbox, "wiring", "f").expect(0, &[]);
        sandbox.rocelab("check s.json --intended plan").expect(0, &[]);
        sandbox.write("f", LINKS.replace("leaf1,Ethernet3/1", "leaf2,Ethernet1/9"));
        import(&sandbox, "wiring", "f").expect(0, &[]);
        let found = sandbox
            .rocelab("check s.json --intended plan --json")
            .expect(1, &["leads to leaf2:Ethernet1/9, and should lead to leaf1:Ethernet3/1"])
            .json();
        assert_has(
            &found,
            json!({ "findings.0.code": "miswired", "findings.0.where": "gpu1:ens1" }),
        );
        assert_ne!(found["findings"][1]["code"], "miswired");
    }
}
