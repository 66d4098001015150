//! `import counters` on what NICs and switches really print.

use serde_json::{Value, json};

use crate::support::*;

fn import(dumps: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    let names = dumps.iter().enumerate().map(|(index, text)| {
        sandbox.write(&format!("{index}.txt"), text);
        format!(" {index}.txt")
    });
    sandbox.rocelab(&format!("import counters{} --json", String::from_iter(names)))
}

/// Imports a pair of dumps from one text, in which `<5|9>` is 5 before and 9 after.
fn pair(text: &str) -> Ran {
    let [before, after] = [0, 1].map(|when| {
        let mut parts = text.split('<');
        let start = parts.next().unwrap().to_owned();
        parts.fold(start, |dump, part| {
            let (choices, rest) = part.split_once('>').unwrap();
            dump + choices.split('|').nth(when).unwrap() + rest
        })
    });
    import(&[&before, &after])
}

/// Checks these totals, of which `null` is unknown, and that the findings are these codes at these
/// places.
#[track_caller]
fn check(ran: Ran, totals: Value, findings: &[&str]) -> Ran {
    let result = ran.json();
    for (key, expected) in totals.as_object().unwrap() {
        assert_eq!(result["totals"][key].as_f64(), expected.as_f64(), "{key}: {}", ran.err);
    }
    let found =
        result["findings"].as_array().unwrap().iter().filter(|each| each["severity"] != "info");
    let found = found.map(|each| format!("{} {}", each["code"], each["where"]).replace('"', ""));
    assert_eq!(Vec::from_iter(found), findings);
    ran
}

fn stored(ran: &Ran, key: &str) -> Value {
    ran.json()["measured"]["points"][0]["repeats"][0][key].take()
}

const QUEUES: &str = "     Port    TxQ    Counter/pkts    Counter/bytes    Drop/pkts    Drop/bytes
---------  -----  --------------  ---------------  -----------  ------------";
const PORTS: &str = "IFACE  STATE  RX_OK  RX_BPS  RX_UTIL  RX_ERR  RX_DRP  TX_OK  TX_BPS  TX_DRP";

#[test]
fn a_row_that_nonzero_left_out_is_zero_and_any_other_missing_row_is_unknown() {
    let rows =
        "Ethernet0  UC0  <310|350>  9  0  0\n<|Ethernet0  UC3  2,400,000  9  5,120  21,288,960>";
    let lost = "lossless_drops switch:Ethernet0";
    check(
        pair(&format!("$ show queue counters --nonzero\n{QUEUES}\n{rows}")),
        json!({ "drops": 5120 }),
        &[lost],
    );
    check(
        pair(&format!("$ show queue counters -nz\n<|{QUEUES}\nEthernet0 UC3 1 1 5 5>")),
        json!({ "drops": 5 }),
        &[lost],
    );
    check(
        pair(&format!("{QUEUES}\n{rows}")),
        json!({ "drops": 5120 }),
        &[lost, "rows_taken_as_zero switch Ethernet0"],
    );
    for text in [
        format!("$ show queue counters\n{QUEUES}\n{rows}"),
        format!("{QUEUES}\nEthernet0 UC1 0 0 0 0\n{rows}"),
        format!("{QUEUES}\nEthernet0 UC1 0 0 0 0\n<Ethernet0 UC3 1 1 5 5|>"),
    ] {
        check(pair(&text), json!({ "drops": null }), &["counter_unpaired switch Ethernet0"]);
    }
}

#[test]
fn a_port_s_drops_have_no_priority_and_those_of_its_queues_count_once() {
    let dump = |queue: u32, output: u32| {
        format!(
            "$ show queue counters\n{QUEUES}\nEthernet0 UC3 <1|9> 9 <0|{queue}> 0\n\n$ show interfaces counters\n{PORTS}
            Ethernet0  U  50  812.40 MB/s  6.50%  0  0  1,000  1.20 MB/s  <0|{output}>
            Ethernet8  U  1,000  812.40 MB/s  6.50%  <0|4>  <12|7,312>  50  N/A  0
            PortChannel1  U  1,000  N/A  N/A  0  <12|7,312>  50  N/A  0"
        )
    };
    let unclassified = "unclassified_drops switch:Ethernet8";
    let ran = check(pair(&dump(0, 0)), json!({ "drops": 7300 }), &[unclassified])
        .expect(0, &["7300 at switch:Ethernet8", "RX_DRP", "no priority"]);
    for item in ["rx_err +4", "rx_drp of PortChannel1 +7300"] {
        assert!(ran.err.contains(item) && stored(&ran, "not_modelled").to_string().contains(item));
    }
    let both = ["lossless_drops switch:Ethernet0", unclassified];
    check(pair(&dump(40, 45)), json!({ "drops": 7300 + 45 }), &both).expect(0, &["40 at", "5 at"]);
    let groups = "\nIngress PG dropped packets:\nPort PG0 PG3\nEthernet8 <0|300> <0|7000>";
    let by_class = ["lossless_drops switch:Ethernet8", "lossy_drops switch:Ethernet8"];
    check(pair(&(dump(0, 0) + groups)), json!({ "drops": 7300 }), &by_class);
}

#[test]
fn sonic_s_watchdog_lists_a_queue_only_once_it_has_fired() {
    let heading = "QUEUE  STATUS  STORM DETECTED/RESTORED  TX OK/DROP  RX OK/DROP  TX LAST OK/DROP  RX LAST OK/DROP";
    check(
        pair(&format!("{heading}\n<|Ethernet0:3  operational  2/2  0/6400  0/0  0/3100  0/0>")),
        json!({ "watchdog_storms": 2, "watchdog_drops": 6400, "drops": 6400 }),
        &["pfc_watchdog switch:Ethernet0"],
    );
    check(pair(heading), json!({ "watchdog_storms": 0, "drops": null }), &[]);
}

#[test]
fn each_vendor_s_nic_gives_its_drops_once_and_its_pauses() {
    let mlx5 = "NIC statistics:\n rx_discards_phy: <3|2753>\n rx_prio3_discards: <0|2750>
        rx_prio3_buf_discard: <0|2750>\n rx_prio3_cong_discard: 0\n tx_prio3_pause: <0|4100>
        tx_prio3_pause_duration: <0|52000>\n rx_prio3_pause_transition: 0";
    check(
        pair(mlx5),
        json!({ "drops": 2750, "paused_us": 52_000, "pause_frames": null }),
        &["likely_pause_root nic", "lossless_drops nic"],
    )
    .expect(0, &["2750 at nic on priority 3"]);
    let bnxt = "NIC statistics:\n [0]: rx_ucast_packets: <400|490>\n [0]: rx_discards: <0|6>\n [1]: rx_discards: <0|1>
        rx_pfc_frames: <0|1240>\n rx_pfc_ena_frames_pri3: <0|1240>\n tx_pfc_frames: 0
        rx_stat_discard: <0|1830>\n rx_discard_packets_cos4: <0|1830>
        pfc_pri3_rx_duration_us: <0|41000>\n pfc_pri3_rx_transitions: <0|620>";
    let ran = check(
        pair(bnxt),
        json!({ "drops": 1830, "pause_frames": 620, "paused_us": 41_000 }),
        &["unclassified_drops nic"],
    )
    .expect(0, &["priority 3 the NICs received 620 pauses", "1240 PFC", "ringN_rx_discards +7"]);
    assert_eq!(stored(&ran, "counters").as_object().unwrap().len(), 1);
    let ice = "NIC statistics:\n rx_dropped: 0\n rx_dropped.nic: <0|960>\n link_xoff_rx.nic: 0
        tx_priority_3_xoff.nic: 0\n rx_priority_3_xon.nic: <0|730>\n rx_priority_3_xoff.nic: <0|730>";
    check(pair(ice), json!({ "drops": 960, "pause_frames": 730 }), &["unclassified_drops nic"])
        .expect(0, &["priority 3 the NICs received 730 pauses (XOFF)"]);
    check(
        pair(&format!("{bnxt}\n{ice}")),
        json!({ "drops": 1830 + 960, "pause_frames": 620 + 730 }),
        &["unclassified_drops nic"],
    );
}

#[test]
fn each_vendor_s_transport_counters_give_the_same_totals() {
    for [marks, cnps, naks, timeouts] in [
        ["np_ecn_marked_roce_packets", "np_cnp_sent", "packet_seq_err", "local_ack_timeout_err"],
        ["rx_ecn_marked_pkts", "tx_cnp_pkts", "seq_err_naks_rcvd", "to_retransmits"],
        ["np_ecn_marked_roce_packets", "np_cnp_pkts", "packet_seq_err", "local_ack_timeout_err"],
        ["RxECNMrkd", "cnpSent", "Nak Sequence Error", "RTO"],
    ] {
        let counts = [(marks, "<1|91>"), (cnps, "<2|42>"), (naks, "<0|7>"), (timeouts, "<5|8>")];
        let files = counts
            .map(|(name, count)| {
                format!("/sys/class/infiniband/r0/ports/1/hw_counters/{name}:{count}\n")
            })
            .concat();
        let link = format!(
            "link r0/1 {}\n",
            counts.map(|(name, count)| format!("{name} {count} ")).concat()
        );
        for text in [&files, &link, &format!("{link}{files}")] {
            let totals = json!({ "ecn_marks": 90, "cnps": 40, "naks": 7, "timeouts": 3 });
            check(pair(text), totals, &["packet_loss r0/1"]);
        }
    }
}

#[test]
fn link_pause_is_not_taken_for_pfc() {
    let table = "Port  Send FlowControl  Receive FlowControl  RxPause TxPause
        admin  oper  admin  oper\nEth1/2  on  on  on  on  <0|7>  <1|9>";
    check(pair(table), json!({ "pfc_frames": null }), &["link_pause switch:Eth1/2"])
        .expect(0, &["7 frames received, 8 sent"]);
    let text = "rx_pause_ctrl_phy: <0|88000>\nrx_global_pause: <0|88000>\nrx_global_pause_duration: <0|2170000>\ntx_global_pause: 0";
    check(pair(text), json!({ "paused_us": null, "pause_frames": null }), &["link_pause nic"])
        .expect(0, &["802.3x", "88000 frames received, 2.17 s paused"]);
}

#[test]
fn loss_that_only_the_transport_shows_has_a_finding() {
    let text = "Port 1 hw counters:\nout_of_sequence: <0|1811101>\npacket_seq_err: 0\nresp_cqe_error: <0|9>";
    check(pair(text), json!({ "naks": 0, "drops": null }), &["packet_loss nic/1"])
        .expect(0, &["1811101 packets out of sequence", "resp_cqe_error +9"]);
    let sandbox = Sandbox::with(&lone("1MB"));
    sandbox.write("a", "roce_adp_retrans: 500\nroce_adp_retrans_to: 4\nlocal_ack_timeout_err: 0");
    check(
        sandbox.rocelab("import counters a --out m --json"),
        json!({ "timeouts": 0 }),
        &["adaptive_retransmission nic"],
    )
    .expect(0, &["500 adaptive"]);
    assert!(sandbox.rocelab("compare s.json m").out.contains("adaptive_retransmission"));
}

#[test]
fn dcb_and_ethtool_show_the_same_frames() {
    let text = "root@a:~# dcb -s pfc show dev eth0\nrequests 0:0 3:<1|31>\nindications 0:0 3:<0|8>
        root@a:~# ethtool -S eth0\nNIC statistics:\n tx_prio3_pause: <1|31>";
    check(pair(text), json!({}), &["likely_pause_root a/eth0"])
        .expect(0, &["sent 30 PFC", "received 8 PFC"]);
}

#[test]
fn numbers_are_read_as_people_write_them_or_refused() {
    for line in [
        "X: 6 080",
        "X: 6\u{a0}080",
        "X = 6,080",
        "X\t6'080",
        "X,6080",
        "X: 6080.0",
        "\"X\";\"6080\"",
        "X: 6080\r",
    ] {
        let line = line.replace('X', "RX_Prio3_Pause_Duration");
        check(import(&["rx_prio3_pause_duration: 0", &line]), json!({ "paused_us": 6080 }), &[]);
    }
    for number in ["6.080", "6k", "6,08", "-1", ""] {
        import(&[&format!("np_cnp_sent: 1\nrx_prio3_pause_duration: {number}")])
            .expect(2, &["0.txt:2", "is not a count"]);
    }
    let lost = ["lossless_drops switch:Ethernet0"];
    for rows in ["Ethernet0  UC3  2 400 000  9  5 120  0", "Ethernet0  UC3  2  9\n  5,120  0"] {
        check(import(&[&format!("{QUEUES}\n{rows}")]), json!({ "drops": 5120 }), &lost);
    }
    for rows in
        ["Ethernet0  UC3  2  9  5,1\n20  0", "Ethernet0  UC3  2  9", "Ethernet0 UC3 2 9 5 1\n20"]
    {
        import(&[&format!("{QUEUES}\n{rows}")]).expect(2, &["wraps or cuts"]);
    }
}

#[test]
fn the_order_of_nics_machines_and_dumps_is_handled_or_named() {
    let listing =
        |name, count| format!("$ ethtool -S {name}\nNIC statistics:\n rx_discards_phy: {count}\n");
    let dumps =
        [listing("eth0", 5) + &listing("eth1", 900), listing("eth1", 900) + &listing("eth0", 9)];
    check(import(&[&dumps[0], &dumps[1]]), json!({ "drops": 4 }), &["unclassified_drops eth0"]);
    let ranks = ["0: np_cnp_sent: 1\n1: np_cnp_sent: 50", "1: np_cnp_sent: 52\n0: np_cnp_sent: 8"];
    check(import(&ranks), json!({ "cnps": 9 }), &[]);
    let switches = "a: Port Tx PFC3\nb: Port Rx PFC3\na: Ethernet0 <0|70>\nb: Ethernet0 <0|70>";
    check(pair(switches), json!({ "pfc_frames": 70 }), &["likely_pause_root a"]);
    check(
        pair("<leaf1# show x|>\nPort RxPfc TxPfc\nEt1 0 <1|3>"),
        json!({ "pfc_frames": 2 }),
        &["likely_pause_root switch"],
    );
    pair("<leaf1|leaf2># show x\nPort RxPfc TxPfc\nEt1 0 <1|3>")
        .expect(2, &["of leaf1", "of leaf2"]);
    check(pair("np_cnp_sent: <9|2>"), json!({ "cnps": null }), &["counter_reset nic"])
        .expect(0, &["swapped"]);
    import(&["Port RxPfc TxPfc\nEt1 0 1\nPort RxPfc TxPfc\nEt1 0 3"])
        .expect(2, &["0.txt:4", "twice"]);

    let sandbox = Sandbox::new();
    sandbox.write("d/host/eth0.txt", "rx_discards_phy: 3");
    sandbox.write("d/host/eth1.txt", "rx_discards_phy: 4");
    assert_eq!(sandbox.rocelab("import counters d --json").json()["totals"]["drops"], 7);
}

#[test]
fn telemetry_and_files_without_a_known_counter_are_refused() {
    let gnmi = json!([{ "source": "leaf2:6030", "timestamp": 17, "updates": [{ "values": { "a/b": 1 } }] }]);
    pair(&gnmi.to_string()).expect(2, &["gNMI telemetry", "`import telemetry`"]);
    pair("node_ethtool_received_prio3_pause{device=\"eth0\"} 5").expect(2, &["Prometheus"]);
    pair("frames_rx_pripause: <1|2>").expect(2, &["none of its counters (frames_rx_pripause)"]);
    pair("Port  Queue length\nEt1  <1|2>").expect(2, &["no counters", "Port Queue length"]);
    pair("{\n \"interfaceCounters\": {\n").expect(2, &["cut short"]);
}

#[test]
fn a_table_that_is_not_understood_is_listed() {
    let ran = pair("Port RxPfc TxPfc\nEt1 0 0\n\nleaf# show queue-monitor length\nType Time Intf Length\nE 0:00:03 Et1 77
        leaf# show version\nUptime 5 days\nusername dropbox secret 5 abc");
    assert_eq!(stored(&ran, "not_modelled"), json!(["1.txt:6: show queue-monitor length"]));
    ran.expect(0, &["not modelled: 1.txt:6: show queue-monitor length"]);
}

#[test]
fn nxos_s_pfc_queuing_and_watchdog_are_read() {
    let pfc = "leaf-b# show interface priority-flow-control\n=====\nPort  Mode Oper(VL bmap)  RxPPP  TxPPP\n=====\n
        Ethernet1/4  On   On  (8)  <40|340>  0\nEthernet1/5  On   On  (8)  0  <100|5100>\nEthernet1/6  Auto Off  0  0\n";
    check(pair(pfc), json!({ "pfc_frames": 5000, "drops": null }), &["likely_pause_root leaf-b"])
        .expect(0, &["sent: 5000 by leaf-b:Ethernet1/5", "received: 300 by leaf-b:Ethernet1/4"]);
    let text = format!(
        "{pfc}leaf-b# show queuing interface ethernet 1/5\nEgress Queuing for Ethernet1/5 [System]
        QoS-Group# Bandwidth% PrioLevel\n 3  50  -\n| QOS GROUP 3 |\n|   |  Unicast  |Multicast  |
        |  Tx Pkts |  <1|900>|  0|\n| WRED/AFD & Tail Drop Pkts |  <0|20>|  <0|1>|\n|  ECN Pkts |  <5|65>|  0|
        |  WD & Tail Drop Pkts |  <0|30>|  0|\nIngress Queuing for Ethernet1/5\nPort Ingress Statistics
        Ingress MMU Drop Pkts   <0|200>\nPFC Statistics\nTxPPP:   <100|5100>, RxPPP:   0
        COS QOS Group  PG  TxPause  TxCount  RxPause  RxCount\n 3  3  1  Active  <100|5100>  Inactive  0
        leaf-b# show queuing pfc-queue detail\nEthernet1/5 Interface PFC watchdog: [Enabled]
        | QOS GROUP 3 [Active] PFC [YES] PFC-COS [3]\n|  Shutdown|  <0|1>|\n|  Aggregate pkts dropped|  <0|10>|"
    );
    let totals = json!({ "pfc_frames": 5000, "ecn_marks": 60, "drops": 30 + 1 + 200, "watchdog_storms": 1, "watchdog_drops": 10 });
    let findings = [
        "likely_pause_root",
        "lossless_drops",
        "unclassified_drops",
        "lossy_drops",
        "pfc_watchdog",
    ];
    let findings = findings.map(|code| format!("{code} leaf-b:Ethernet1/5"));
    check(pair(&text), totals, &findings.each_ref().map(String::as_str));
}

#[test]
fn junos_s_interfaces_and_queues_are_read() {
    let text = "me@leaf1> show interfaces et-0/0/1 extensive\nPhysical interface: et-0/0/1, Enabled, Physical link is Up
          Input errors:\n Errors: 0, Drops: 0, Resource errors: 3\n Output errors:\n Carrier transitions: 3, Drops: 12
          Queue counters:   Queued packets  Transmitted packets   Dropped packets\n 0 best-effort  9  9  0\n 3  90  78  12
          Queue number:   Mapped forwarding classes\n 3   no-loss\n MAC statistics:   Receive   Transmit
          MAC pause frames   0   0\n MAC Priority Flow Control Statistics:\n Priority :  3     4     500
        me@leaf1> show interfaces queue\nPhysical interface: et-0/0/2, Enabled, Physical link is Up
        Queue: 3, Forwarding classes: no-loss\n Queued:\n Packets   :   80   0 pps\n Transmitted:\n Packets   :   73   0 pps
          Tail-dropped packets :   5   0 pps\n RED-dropped packets  :   2   0 pps\n Low   :   2   0 pps\n ECN-CE packets   :   44   0 pps";
    check(
        import(&[text]),
        json!({ "drops": 12 + 5 + 2, "pfc_frames": 500, "ecn_marks": 44 }),
        &["likely_pause_root leaf1:et-0/0/2", "lossless_drops leaf1:et-0/0/1"],
    )
    .expect(0, &["resource errors +3"]);
}

#[test]
fn eos_s_queues_and_discards_are_one_port_s_however_it_is_spelled() {
    let text = "leaf1#show interfaces counters queue detail\nPort  Traffic  DropPrec  DestType  OutEnqPkts  OutDropPkts\n  Class
        Et3/1  TC3  DP0  UC  9  <0|5>\nEt3/1  TC3  DP1  UC  9  <0|2>\nleaf1#show interfaces counters discards
        Port  InDiscards  OutDiscards\nEt3/1  0  <1|8>\nTotals  0  <1|8>\nleaf1#show interfaces Ethernet3/1
        Ethernet3/1 is up, line protocol is up (connected)\n 0 input errors, 0 input discards\n <0|6> PAUSE input
        0 late collision, <1|8> output discards\nleaf1#show priority-flow-control counters watchdog | json
        { \"interfaces\": { <|\"Ethernet3/1\": { \"txQueues\": { \"3\": { \"stuckCount\": 2 } } }> } }";
    let findings = ["lossless_drops", "pfc_watchdog", "link_pause"]
        .map(|code| format!("{code} leaf1:Ethernet3/1"));
    check(
        pair(text),
        json!({ "drops": 7, "watchdog_storms": 2 }),
        &findings.each_ref().map(String::as_str),
    );
}

#[test]
fn nvue_s_qos_counters_are_read_as_text_and_as_json() {
    let command = "cumulus@leaf3:mgmt:~$ nv show interface swp1 counters qos";
    let text = format!(
        "{command}\nIngress Buffer Statistics\n====\npriority-group  rx-frames  rx-buffer-discards\n3  90  4 Bytes\n
        Egress Queue Statistics\ntraffic-class  tx-frames  tx-bytes  tx-uc-buffer-discards  wred-discards\n3  7  1.5 MB  2.00 KB  1\n
        PFC Statistics\nswitch-priority  rx-pause-frames  tx-pause-frames\n3  0  60\n
        Qos Port Statistics\nCounter  Receive  Transmit\necn-marked-packets  n/a  33"
    );
    let reply = json!({
        "ingress-buffer-stats": { "3": { "rx-frames": 90, "rx-buffer-discards": 4 } },
        "egress-queue-stats": { "3": { "tx-frames": 7, "tx-uc-buffer-discards": 2048, "wred-discards": 1, "ecn-marked-frames": 33 } },
        "pfc-stats": { "3": { "rx-pause-frames": 0, "tx-pause-frames": 60 } },
    });
    for (text, is_rounded) in [(text, true), (format!("{command} -o json\n{reply:#}"), false)] {
        let totals = json!({ "drops": 4 + 2048 + 1, "pfc_frames": 60, "ecn_marks": 33 });
        let ran = check(
            import(&[&text]),
            totals,
            &["likely_pause_root leaf3:swp1", "lossless_drops leaf3:swp1"],
        );
        assert_eq!(ran.err.contains("is rounded"), is_rounded);
    }
}
