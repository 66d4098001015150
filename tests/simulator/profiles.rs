//! The stress profiles, and the three RDMA operations.

use rocelab::Scenario;

use crate::support::*;

fn flows(scenario: &Scenario) -> Vec<Row> {
    let sandbox = Sandbox::with(scenario);
    assert_eq!(sandbox.rocelab("run s.json --out out").code, Some(0));
    sandbox.table("out/flows.csv")
}

#[test]
fn a_periodic_incast_starts_each_burst_within_its_jitter() {
    let periodic = set(
        &incast("40KB"),
        "incast.fan_in=3 incast.bursts=50 incast.period=100us incast.start=1ms incast.jitter=10us",
    );
    let late: Vec<f64> = flows(&periodic)
        .iter()
        .map(|flow| number(flow, "start_us") - 1000.0 - 100.0 * number(flow, "step"))
        .collect();
    assert!(late.len() == 150 && late.iter().all(|late| (0.0..=10.0).contains(late)));
    // The mean of 150 uniform draws deviates by 0.24 us.
    assert_near(late.iter().sum::<f64>() / 150.0, 5.0, 0.15);
}

#[test]
fn many_to_many_gives_each_receiver_its_fan_in_and_loads_senders_evenly() {
    let workload = r#"{ "kind": "many_to_many", "senders": "host[0-5]", "receivers": "host[6-9]", "fan_in": 3, "size": "1MB" }"#;
    let scenario = set(&star(10, workload), "nic.dcqcn.enabled=false");
    let rows = flows(&scenario);
    for (host, column, count) in
        (0..6).map(|host| (host, "from", 2)).chain((6..10).map(|host| (host, "to", 3)))
    {
        assert_eq!(rows.iter().filter(|flow| flow[column] == format!("host{host}")).count(), count);
    }
    assert_near(run(&scenario).totals.duration_us, wire_us(3e6), 0.02);
    assert_eq!(
        run(&set(&scenario, "many_to_many.receivers=host[0-5] many_to_many.fan_in=auto"))
            .totals
            .flows,
        30
    );
}

#[test]
fn on_off_senders_offer_their_load_together_or_apart() {
    let workload = r#"{ "kind": "on_off", "senders": "host[1-4]", "receivers": "host0", "size": "50KB", "load": "4%", "duration": "40ms" }"#;
    let apart = star(5, workload);
    let random = run(&apart);
    let together = run(&set(&apart, "on_off.synchronised=true"));
    // A burst is 4 us at 100 Gb/s, so there is one every 100 us. 400 exponential gaps deviate by 5%.
    assert_eq!((random.totals.flows, together.totals.flows), (1600, 1600));
    assert_near(together.totals.duration_us, 39_900.0 + wire_us(200e3), 0.001);
    assert_near(random.totals.duration_us, 40_000.0, 0.15);
    // Three of the four bursts queue behind the first.
    assert_near(together.totals.peak_queue_bytes.unwrap() as f64, 150e3 * 4352.0 / 4096.0, 0.08);
    assert_eq!(random.workloads["on_off"].slowdown.unwrap().p50, 1.0);
}

#[test]
fn mice_have_their_share_of_the_load_and_their_own_times() {
    let workload = r#"{ "name": "w", "kind": "elephants_and_mice", "hosts": "host*", "elephant": "200KB", "mouse": "4KB", "mice_share": "20%", "load": "10%", "duration": "40ms" }"#;
    let scenario = star(4, workload);
    let rows = flows(&scenario);
    // 200 MB in all: 10,000 ± 100 mice and 800 ± 28 elephants.
    for (size, count, tolerance) in [("4000", 10_000.0, 0.03), ("200000", 800.0, 0.11)] {
        assert_near(
            rows.iter().filter(|flow| flow["size_bytes"] == size).count() as f64,
            count,
            tolerance,
        );
    }
    let slowest_mouse = rows
        .iter()
        .filter(|flow| flow["size_bytes"] == "4000")
        .map(|flow| number(flow, "fct_us"))
        .fold(0.0, f64::max);
    assert_eq!(run(&scenario).workloads["w"].mice_fct_us.unwrap().max, slowest_mouse);
}

#[test]
fn a_probe_measures_the_round_trip_and_the_queue_in_its_way() {
    let probe = r#"workloads.1={"kind":"probe","senders":"host3","receivers":"host0","period":"10us","duration":"1ms"}"#;
    let result =
        run(&set(&incast("2MB"), &format!("incast.fan_in=2 nic.dcqcn.enabled=false {probe}")));
    let probes = &result.workloads["probe"];
    let times = result.workloads["probe"].fct_us.unwrap();
    assert_eq!(probes.flows, 100);
    assert_near(times.p50, 2.0 * 1.73 + 2.0 * (162.0 + 86.0) * 0.08e-3, 1e-9);
    // The queue grows at the line rate until the senders end, and the last probe before that is at 160 us.
    assert_near(times.max, 160.0 + 2.0 * ONE_WAY_US, 0.01);
}

#[test]
fn lossy_background_traffic_drops_and_the_lossless_class_beside_it_does_not() {
    let background = r#"workloads.1={"name":"b","kind":"incast","senders":"host[1-4]","receiver":"host0","size":"4MB","dscp":0,"timeout":"1ms"}"#;
    let result = run(&set(&incast("1MB"), &format!("{background} nic.dcqcn.enabled=false")));
    assert!(
        result.passed()
            && !result.drops.is_empty()
            && result.drops.iter().all(|drops| drops.priority == 0)
    );
    // The two classes have equal weights, and the background never waits for the NIC's 4.3 s.
    assert_near(result.workloads["incast"].completion_us, 2.0 * wire_us(4e6), 0.02);
    assert!(result.totals.duration_us < 1e5);
}

#[test]
fn each_operation_has_its_own_headers() {
    // 8 KiB are two packets of 4,178 bytes on the wire. The one with the larger header is stored twice.
    for (operation, first, last, back) in
        [("write", 16.0, 0.0, 86.0), ("send", 0.0, 0.0, 86.0), ("read", 4.0, 4.0, 98.0)]
    {
        let totals = run(&set(&lone("8KiB"), &format!("flows.operation={operation}"))).totals;
        assert_near(
            totals.duration_us,
            (3.0 * 4178.0 + 2.0 * first + last + 2.0 * back) * 0.08e-3 + 2.0 * 1.73,
            1e-9,
        );
        assert_eq!(totals.acks, Some(u64::from(operation != "read")));
    }
}

#[test]
fn sixteen_reads_are_all_that_a_round_trip_carries() {
    let reads = set(
        &lone("4KiB"),
        "flows.operation=read flows.flows.0.messages=1600 topology.host_link.cable=10km",
    );
    assert_near(
        run(&reads).totals.duration_us,
        100.0 * (2.0 * 101.7 + 2.0 * wire_us(4096.0)),
        0.001,
    );
    assert_near(run(&reads).workloads["flows"].slowdown.unwrap().max, 1.0, 0.001);
}

#[test]
fn a_reader_asks_again_for_what_is_lost_and_gives_up_on_a_dead_path() {
    let lossy = run(&set(&lone("8MB"), "flows.operation=read switch.loss=1% nic.timeout=100us"));
    assert!(
        lossy.passed()
            && lossy.totals.payload_bytes == 8_000_000
            && lossy.totals.retransmitted_packets > Some(10)
    );
    let dead = run(&set(
        &lone("8MB"),
        r#"flows.operation=read nic.timeout=1ms faults.0={"kind":"link_down","on":"host0"}"#,
    ));
    assert_eq!((dead.totals.timeouts, dead.totals.drops), (Some(8), Some(8)));
    assert!(finding(&dead, "retry_exhausted").message.contains("at 8"));
}
