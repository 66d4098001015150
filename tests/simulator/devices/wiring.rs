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
            json!({ "hosts": ["gpu1", "gpu2", "gpu3"], "switches": ["leaf1", "leaf2"], "links.3.from_port": "Ethernet2/1", "links.3.to": "leaf2" }),
        );
        assert_eq!(found["links"].as_array().unwrap().len(), 4);
    }
    assert_has(
        &topology(LINKS),
        json!({ "links.3.rate": "100Gbps", "links.3.cable": "30m", "links.0.rate": "400Gbps" }),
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

/// Four servers of four NICs, on four rails under one spine.
fn rail_rows() -> Vec<String> {
    let nics = (0..16).map(|i| {
        format!("gpu{},ens{}np0,rail{},Ethernet1/{},400G", i / 4, i % 4 * 4, i % 4, i / 4 + 1)
    });
    let uplinks =
        (0..4).map(|rail| format!("rail{rail},Ethernet1/33,spine0,Ethernet1/{},400G", rail + 1));
    nics.chain(uplinks).collect()
}

fn rail_table(rows: &[String]) -> String {
    format!("device_a,port_a,device_b,port_b,speed\n{}\n", rows.join("\n"))
}

#[test]
fn the_order_of_rows_and_ends_never_matters() {
    use rand::prelude::*;
    let sorted = topology(&rail_table(&rail_rows()));
    // ens12np0 comes after ens8np0, as a person would sort them.
    assert_has(
        &sorted,
        json!({ "server.gpus": 4, "links.3.from_port": "ens12np0", "links.3.to": "rail3" }),
    );
    for seed in 0..3 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut rows = rail_rows();
        let swapped = rows.iter().map(|row| {
            let cells = Vec::from_iter(row.split(','));
            [cells[2], &cells[3].replace("Ethernet", "Et"), cells[0], cells[1], ""].join(",")
        });
        rows.extend(Vec::from_iter(swapped));
        rows.shuffle(&mut random);
        assert_eq!(topology(&rail_table(&rows)), sorted);
    }
}

#[test]
fn a_server_has_a_gpu_for_each_nic_unless_told_otherwise() {
    let sandbox = Sandbox::new();
    sandbox.write("f", rail_table(&rail_rows()));
    sandbox.write("s.json", r#"{ "topology": "in/topology.json", "workloads": [{ "kind": "training", "ranks": "gpu[0-3]",
        "parallel": { "tensor": 4 }, "steps": [{ "kind": "all_reduce", "over": "data", "size": "400KB" }] }] }"#);
    import(&sandbox, "wiring", "f").expect(0, &["4 GPUs in each host"]);
    // Each of 16 ranks sends 2 (4 - 1) / 4 of the buffer.
    assert_eq!(
        at(&sandbox.rocelab("run s.json --json").json(), "/totals/payload_bytes"),
        16.0 * 600e3
    );
    import(&sandbox, "wiring", "f --gpus 2").expect(0, &[]);
    assert_eq!(sandbox.json("in/topology.json")["server"]["gpus"], 2);
}

#[test]
fn a_cable_with_two_rates_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("f", format!("{LINKS}leaf1,Et3/1,gpu1,ens1,200G,2m\n"));
    import(&sandbox, "wiring", "f").expect(2, &["another rate or length on line 2"]);
}

#[test]
fn roles_do_not_depend_on_letter_case_or_on_parts_of_words() {
    let plan =
        PLANS[2].replace("gpu1: { kind: linux", "gpu1: { Kind: Linux").replace("gpu2", "storage2");
    assert_has(&topology(&plan), json!({ "hosts": ["gpu1", "gpu3", "storage2"] }));
    assert_has(
        &topology(&LINKS.replace("leaf", "gpu-leaf")),
        json!({ "switches": ["gpu-leaf1", "gpu-leaf2"] }),
    );
}

#[test]
fn the_defaults_of_dot_hold_within_their_subgraph() {
    let plan = r#"Graph { edge [Speed="400G"]; { edge [speed="200G" length="5m"]; node [function=host]; a; a -- leaf1 } leaf1 -- spine1 }"#;
    assert_has(
        &topology(plan),
        json!({ "hosts": ["a"], "links.0.rate": "200Gbps", "links.0.cable": "5m", "links.1.rate": "400Gbps" }),
    );
}

/// Each system's list of leaf-a's neighbours: two servers, a spine, and the management switch.
const NEIGHBOURS: [&str; 10] = [
    "Interface Ethernet1 detected 1 LLDP neighbors:
  - Chassis ID type: MAC address (4)
    Chassis ID     : 0200.0000.0001
    Port ID     : 0200.0000.0001
  - Port Description: \"eth2\"
  - System Name: \"r1n1\"
Interface Ethernet2 detected 1 LLDP neighbors:
    Chassis ID     : 0200.0000.0002
    Port ID     : \"eth2\"
  - System Name: \"r1n2\"
Interface Ethernet3 detected 0 LLDP neighbors:
Interface Ethernet9 detected 1 LLDP neighbors:
    Chassis ID     : 0200.0000.0003
    Port ID     : \"Ethernet4\"
  - System Name: \"spine-a\"",
    "Device ID            Local Intf      Hold-time  Capability  Port ID
Chassis id: 0200.0000.0001\nPort id: eth2\nLocal Port id: Ethernet1\nSystem Name: r1n1
Chassis id: 0200.0000.0002\nPort id: eth2\nLocal Port id: Ethernet2\nSystem Name: r1n2
Chassis id: 0200.0000.0003\nPort id: Ethernet4\nLocal Port id: Ethernet9\nSystem Name: spine-a",
    "admin@leaf-a:~$ show lldp table
Capability codes: (R) Router, (B) Bridge, (O) Other
LocalPort    RemoteDevice    RemotePortID       Capability    RemotePortDescr
-----------  --------------  -----------------  ------------  -----------------
Ethernet1    r1n1            02:00:00:00:00:01  O             eth2
Ethernet2    r1n2.lab.test   eth2
Ethernet9    spine-a         Ethernet4          BR            to leaf a
eth0         sw9             GigabitEthernet 7  B
--------------------------------------------------
Total entries displayed:  4",
    "Number of table inserts  : 4

Port       Neighbor Device ID     Neighbor Port ID     TTL
Ma1        sw9                    Gi0/7                120
Ethernet1  r1n1                   eth2                 120
Ethernet2 r1n2 eth2 120
Ethernet9  spine-a.a-long-name.lab.test Ethernet4      120",
    "leaf-a# show lldp neighbors
Device ID            Local Intf      Hold-time  Capability  Port ID
sw9                  mgmt0           120        B           Gi0/7
r1n1.a-long-name.lab.test
                     Ethernet1       120                    eth2
r1n2              Ethernet2       120        S           eth2
spine-a              Ethernet9       120        BR          Ethernet4
Total entries displayed: 4
leaf-a#",
    "leaf-a: Local Interface    Parent Interface    Chassis Id          Port info          System Name
leaf-a: me0.0              -                   02:00:00:00:00:09   Port 7             sw9
leaf-a: Ethernet1          -                   02:00:00:00:00:01   eth2               r1n1
leaf-a: Ethernet1          -                   02:00:00:00:01:01   02:00:00:00:01:01
leaf-a: Ethernet2          -                   02:00:00:00:00:02   eth2               r1n2
leaf-a: Ethernet9          ae1                 02:00:00:00:00:03   Ethernet4          spine-a",
    r#"{ "lldpNeighbors": [{ "port": "Ethernet1", "neighborDevice": "r1n1", "neighborPort": "eth2" },
      { "port": "Ethernet2", "neighborDevice": "r1n2", "neighborPort": "eth2" },
      { "port": "Ethernet9", "neighborDevice": "spine-a", "neighborPort": "Ethernet4" }] }"#,
    r#"{ "lldp": { "interface": [
      { "Ethernet1": { "via": "LLDP", "chassis": { "r1n1": {} }, "port": { "id": { "value": "02:00:00:00:00:01" }, "descr": "eth2" } } },
      { "name": "Ethernet2", "via": "LLDP", "chassis": [{ "name": [{ "value": "r1n2" }], "id": [] }], "port": [{ "id": [{ "value": "eth2" }] }] },
      { "Ethernet9": { "via": "LLDP", "chassis": { "spine-a": {} }, "port": { "id": { "value": "Ethernet4" } } } }] } }"#,
    "Interface:    Ethernet1, via: LLDP, RID: 1
    SysName:      r1n1
    PortID:       mac 02:00:00:00:00:01
    PortDescr:    eth2
Interface:    Ethernet2, via: LLDP, RID: 2
    SysName:      r1n2
    PortID:       ifname eth2
Interface:    Ethernet9, via: LLDP, RID: 3
    SysName:      spine-a
    PortID:       ifname Ethernet4",
    "<lldp-neighbors-information>
<lldp-neighbor-information><lldp-local-port-id>Ethernet1</lldp-local-port-id><lldp-remote-port-id>eth2</lldp-remote-port-id><lldp-remote-system-name>r1n1</lldp-remote-system-name></lldp-neighbor-information>
<lldp-neighbor-information><lldp-local-interface>Ethernet2.0</lldp-local-interface><lldp-remote-port-description>eth2</lldp-remote-port-description><lldp-remote-system-name>r1n2</lldp-remote-system-name></lldp-neighbor-information>
<lldp-neighbor-information><lldp-local-port-id>Ethernet9</lldp-local-port-id><lldp-remote-port-id>517</lldp-remote-port-id><lldp-remote-port-description>Ethernet4</lldp-remote-port-description><lldp-remote-system-name>spine-a</lldp-remote-system-name></lldp-neighbor-information>
</lldp-neighbors-information>",
];

#[test]
fn each_system_s_lldp_neighbours_give_the_same_cables() {
    let expected = json!([
        { "from": "r1n1", "from_port": "eth2", "to": "leaf-a", "to_port": "Ethernet1" },
        { "from": "r1n2", "from_port": "eth2", "to": "leaf-a", "to_port": "Ethernet2" },
        { "from": "leaf-a", "from_port": "Ethernet9", "to": "spine-a", "to_port": "Ethernet4" },
    ]);
    let sandbox = Sandbox::new();
    for list in NEIGHBOURS {
        sandbox.write("leaf-a-lldp.txt", list.replace('\n', "\r\n"));
        import(&sandbox, "wiring", "leaf-a-lldp.txt").expect(0, &[]);
        assert_has(
            &sandbox.json("in/topology.json"),
            json!({ "hosts": ["r1n1", "r1n2"], "links": expected }),
        );
    }
    sandbox.write("f", NEIGHBOURS[2].replace("Ethernet2    r1n2.lab.test   eth2\n", ""));
    import(&sandbox, "wiring", "f").expect(2, &["counts 4 neighbours, and has 3"]);
    for (end, cause) in
        [(" --More-- \n", "ends at the pager's prompt"), ("r1n3\n", "middle of a row")]
    {
        sandbox.write("f", format!("{}{end}", NEIGHBOURS[4].split_once("spine-a").unwrap().0));
        import(&sandbox, "wiring", "f").expect(2, &[cause]);
    }
}

#[test]
fn a_link_that_both_devices_report_is_one_cable_whatever_alias_they_give() {
    let sandbox = Sandbox::new();
    sandbox.write("all/1.txt", NEIGHBOURS[2].replace("Ethernet4 ", "etp2      "));
    sandbox.write(
        "all/spine-a.txt",
        "LocalPort  RemoteDevice  RemotePortID\nEthernet4  LEAF-A.lab    etp3\n",
    );
    import(&sandbox, "wiring", "all").expect(0, &[]);
    let found = sandbox.json("in/topology.json");
    assert_has(&found, json!({ "links.2.from_port": "Ethernet9", "links.2.to_port": "Ethernet4" }));
    assert_eq!(found["links"].as_array().unwrap().len(), 3);
}

#[test]
fn check_names_the_server_that_is_off_its_rails() {
    let sandbox = Sandbox::new();
    sandbox.write("s.json", r#"{ "topology": "in/topology.json", "workloads": [{ "kind": "all_reduce", "ranks": "gpu*", "size": "1MB" }] }"#);
    let off_rail = |rows: &[String]| {
        sandbox.write("f", rail_table(rows));
        import(&sandbox, "wiring", "f").expect(0, &[]);
        let found = sandbox.rocelab("check s.json --json").json();
        let findings = found["findings"].as_array().unwrap().iter();
        Vec::from_iter(
            findings.filter(|each| each["code"] == "off_rail").map(|each| each["where"].clone()),
        )
    };
    let mut rows = rail_rows();
    assert_eq!(off_rail(&rows), [""; 0]);
    // All of a server's NICs under one switch are no rails.
    let one_switch = (0..16).map(|i| format!("gpu{},ens{},leaf1,Ethernet{i},400G", i / 4, i % 4));
    assert_eq!(off_rail(&Vec::from_iter(one_switch)), [""; 0]);
    rows[0] = rows[0].replace("rail0", "rail2");
    rows[2] = rows[2].replace("rail2", "rail0");
    assert_eq!(off_rail(&rows), ["gpu0"]);
    let mut rows = rail_rows();
    rows.remove(9);
    assert_eq!(off_rail(&rows), ["gpu2"]);
    sandbox.rocelab("check s.json").expect(0, &["3 cables, with none to rail1"]);
}
