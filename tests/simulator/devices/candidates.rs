//! `calibrate` keeps to values that the devices can hold.

use super::*;

const QUICK: &str = "--budget 36 --seeds 1 --held-out 2 --threads 1 --json";

/// A second lossless queue, which shares the first's alpha, and a partition that sizes fill levels.
const JUNOS_EXTRA: &str = "
set class-of-service shared-buffer egress buffer-partition lossless percent 66
set class-of-service forwarding-classes class STORAGE queue-num 5 no-loss pfc-priority 4
set class-of-service classifiers dscp marks forwarding-class STORAGE loss-priority low code-points 100010
set class-of-service congestion-notification-profile lossless input dscp code-point 100010 pfc
set class-of-service scheduler-maps all forwarding-class STORAGE scheduler storage
set class-of-service schedulers storage explicit-congestion-notification
set class-of-service schedulers storage drop-profile-map loss-priority any protocol any drop-profile ramp
";

fn values<'a>(found: &'a Value, key: &str) -> Vec<&'a str> {
    let knob = found["knobs"].as_array().unwrap().iter().find(|knob| knob["key"] == key);
    let values = knob.into_iter().flat_map(|knob| knob["values"].as_array().unwrap());
    values.map(|value| value.as_str().unwrap()).collect()
}

#[test]
fn each_candidate_of_each_dialect_is_exported_as_it_was_simulated() {
    let cases = SWITCHES.map(|(kind, text)| (kind, text, "f"));
    for (kind, text, files) in cases.into_iter().chain([("junos", SWITCHES[5].1, "f extra")]) {
        let sandbox = rack();
        sandbox.write("f", text);
        sandbox.write("extra", JUNOS_EXTRA);
        import(&sandbox, kind, files).expect(0, &[]);
        let lossless = "--set switch.dscp_map.26=3";
        let found = sandbox.rocelab(&format!("calibrate s.json {lossless} --dcqcn {QUICK}")).json();
        let tried = found["tried"].as_array().unwrap();
        assert!(tried.len() >= 6, "{kind}");
        let shortfalls = |kind: &str, flags: &str| {
            let from = if kind == "nic" { String::new() } else { format!("--from {files}") };
            let ran = sandbox.rocelab(&format!("export {kind} s.json {lossless} {flags} {from}"));
            let said = ran.expect(0, &[]).err;
            Vec::from_iter(said.lines().filter(|l| l.contains("cannot express")).map(String::from))
        };
        let present = [kind, "nic"].map(|kind| shortfalls(kind, ""));
        for candidate in tried {
            let settings = candidate["settings"].as_object().unwrap().iter();
            let flags = String::from_iter(
                settings.map(|(key, value)| format!(" --set {key}={}", value.as_str().unwrap())),
            );
            assert_eq!([kind, "nic"].map(|kind| shortfalls(kind, &flags)), present, "{flags}");
        }
    }
}

#[test]
fn the_ladders_end_where_the_device_does() {
    let sandbox = Sandbox::with(&incast("100KB"));
    for (flags, highest) in [
        ("", Some("16")),
        ("--dialect nvue", Some("16")),
        ("--dialect eos", Some("8")),
        ("--set switch.profile=tomahawk5", Some("8")),
        ("--dialect nxos", None),
    ] {
        let found = sandbox.rocelab(&format!("calibrate s.json {flags} {QUICK}")).json();
        assert_eq!(values(&found, "switch.queues.3.pfc.alpha").last().copied(), highest, "{flags}");
    }
    // 2.56 MB is 205 us at 100 Gb/s, and half of a 4 MB pool holds no more than 1.28 MB.
    for (flags, highest) in [
        ("", "2.56MB"),
        ("--set topology.host_link.rate=400Gbps", "10.24MB"),
        ("--set switch.buffer.shared_pool=4MB", "1.28MB"),
    ] {
        let found = sandbox.rocelab(&format!("calibrate s.json {flags} {QUICK}")).json();
        assert_eq!(values(&found, "switch.queues.3.ecn.kmin").last(), Some(&highest), "{flags}");
    }
}

#[test]
fn varied_values_go_to_the_nearest_that_the_device_has_and_that_is_said() {
    let sandbox = Sandbox::with(&incast("100KB"));
    let calibrate = |flags: &str| sandbox.rocelab(&format!("calibrate s.json {flags} {QUICK}"));
    // A fill level is a hundredth of 100 MB, and level 0 would mark from an empty queue on.
    let kmin =
        "--vary switch.queues.3.ecn.kmin=320KB,1.1MB,2.6MB --set switch.queues.3.ecn.kmax=9MB";
    let ran = calibrate(&format!("--dialect junos --fill-base 100MB {kmin}"));
    let found = ran.expect(0, &["320KB becomes 1MB", "2.6MB becomes 3MB"]).json();
    assert_eq!(values(&found, "switch.queues.3.ecn.kmin"), ["1MB", "3MB"]);
    let varied = "--vary switch.queues.3.pfc.alpha=0.3,2 --vary switch.queues.3.ecn.pmax=2.4%,9% --vary nic.retries=3,9";
    calibrate(&format!("--dialect sonic {varied}"))
        .expect(0, &["0.3 becomes 0.25", "2.4% becomes 2%", "9 becomes 7"]);
    calibrate(&format!("--dialect nxos {varied}")).expect(0, &["nxos cannot set", "no export"]);
    assert!(!calibrate(varied).expect(0, &[]).err.contains("becomes"));
    calibrate("--dialect junos").expect(2, &["--fill-base"]);
    calibrate("--fill-base 8MB").expect(2, &["only Junos"]);
    calibrate("--dialect nic").expect(2, &["no switch's"]);
}

#[test]
fn the_search_opens_with_the_lowest_kmin_if_the_device_cannot_hold_its_last_rung() {
    // A fill level is 1% of a queue's limit, which at the highest alpha is far over the rung's 160 KB.
    let sandbox = Sandbox::with(&incast("100KB"));
    let flags = "--dialect junos --set switch.profile=tomahawk5 --no-doubts";
    let found = sandbox.rocelab(&format!("calibrate s.json {flags} {QUICK}")).json();
    let opening = found["tried"].as_array().unwrap().iter().take(5);
    let kmins = Vec::from_iter(opening.filter_map(|point| {
        let settings = &point["settings"];
        let kmin = settings["switch.queues.3.ecn.kmin"].as_str()?.strip_suffix("KB")?;
        kmin.parse::<f64>().ok().filter(|_| settings["switch.queues.3.pfc.alpha"] == "8")
    }));
    assert!(kmins.iter().any(|&kilobytes| kilobytes < 1000.0), "{kmins:?}");
}
