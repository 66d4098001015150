//! What an online tuner has: single ports, queues, rewards, protocol 2 and `run --online`.

use rocelab::heuristics::Settings;
use rocelab::results::View;
use rocelab::units::Time;
use rocelab::{Scenario, Simulation};

use crate::support::*;

/// Two incasts, to ports 0 and 1 of one switch.
fn two_incasts() -> Scenario {
    let incast = |n, senders| {
        format!(
            r#"{{ "name": "to{n}", "kind": "incast", "senders": "{senders}", "receiver": "host{n}", "size": "2MB" }}"#
        )
    };
    star(6, &[incast(0, "host[2-3]"), incast(1, "host[4-5]")].join(","))
}

fn settings(changes: &str) -> Settings {
    changes.split_whitespace().map(|change| change.split_once('=').unwrap()).collect()
}

#[test]
fn one_port_is_set_by_its_number_or_its_neighbour() {
    for port in ["leaf0:1", "leaf0:host1", "LEAF*:1-1"] {
        let scenario = set(&two_incasts(), &format!("{port}:switch.queues.3.ecn.enabled=false"));
        let mut simulation = Simulation::new(&scenario).unwrap();
        simulation.run();
        let ports = simulation.observe(View::Counters).ports;
        assert!(ports[6].ecn_marks > 0 && ports[7].ecn_marks == 0, "{port}");
    }
    let missing = set(&two_incasts(), "leaf0:9:switch.queues.3.ecn.kmin=1");
    assert!(Simulation::new(&missing).unwrap_err().to_string().contains("leaf0 has no port 9"));
}

#[test]
fn a_change_of_thresholds_gives_what_the_same_scenario_would() {
    let q = "switch.queues.3";
    let steps = [
        format!("*:{q}.ecn.kmin=20KB *:{q}.pfc.xoff=90KB"),
        format!("leaf0:0:{q}.ecn.enabled=false leaf0:2-3:{q}.pfc.alpha=0.0078125"),
        format!("leaf0:1:{q}.ecn.kmax=300cells leaf0:1:{q}.ecn.pmax=7%"),
        "*:nic.dcqcn.rpg_ai_rate=500".into(),
        format!("leaf0:{q}.ecn.kmin=30KB *:switch.queues.6.ecn.enabled=true"),
    ];
    let mut scenario = two_incasts();
    let [mut changed, mut whole] = [(); 2].map(|()| Simulation::new(&scenario).unwrap());
    for (step, changes) in (1..).zip(&steps) {
        changed.advance_to(Time::from_us(40 * step));
        whole.advance_to(Time::from_us(40 * step));
        scenario = set(&scenario, changes);
        whole.reconfigure(&scenario).unwrap();
        changed.change(&settings(changes)).unwrap();
        let wrong = format!("leaf0:0:{q}.pfc.alpha=8 leaf0:1:{q}.ecn.kmin=1GB");
        assert!(changed.change(&settings(&wrong)).unwrap_err().to_string().contains("above Kmax"));
        assert_eq!(changed.observe(View::Everything), whole.observe(View::Everything), "{changes}");
    }
    let [changed, whole] = [changed.run(), whole.run()];
    assert!(changed.totals.pause_frames > Some(0) && changed.totals.ecn_marks > Some(0));
    assert_eq!((changed.totals, changed.workloads), (whole.totals, whole.workloads));
    let codes =
        |all: &[rocelab::results::Finding]| Vec::from_iter(all.iter().map(|it| it.code.clone()));
    assert_eq!(codes(&changed.findings), codes(&whole.findings));
}

#[test]
fn queues_have_their_own_counters_and_thresholds() {
    let flows = r#"{ "kind": "incast", "senders": "host[1-2]", "receiver": "host0", "size": "409600" },
        { "kind": "flows", "dscp": 8, "flows": [{ "from": "host3", "to": "host0", "size": 4096 }] }"#;
    let changes = "nic.dcqcn.enabled=false switch.queues.3.ecn.kmin=1000 switch.queues.3.ecn.kmax=2000 leaf0:1:switch.queues.3.pfc.xoff=50KB";
    let mut simulation = Simulation::new(&set(&star(4, flows), changes)).unwrap();
    simulation.run();
    let ports = simulation.observe(View::Counters).ports;
    let [lossy, lossless] = &ports[4].queues[..] else { panic!("{:?}", ports[4]) };
    // Each packet has 82 bytes beside its payload, and a message's first has 16 more.
    assert_eq!((lossy.priority, lossy.tx_bytes, lossy.kmin_bytes), (1, 4178 + 16, None));
    assert_eq!(lossless.tx_bytes, 2 * (100 * 4178 + 16));
    assert_eq!((lossy.ecn_marks, lossless.ecn_marks), (0, ports[4].ecn_marks));
    assert_eq!(
        (lossy.watermark_bytes, lossless.watermark_bytes),
        (17 * 256, ports[4].watermark_bytes)
    );
    assert_eq!((lossless.kmin_bytes, lossless.kmax_bytes), (Some(1024), Some(2048)));
    assert_eq!((lossless.pfc_alpha, lossless.pfc_xoff_bytes), (Some(0.125), None));
    let pausing = &ports[5].queues[0];
    assert_eq!((pausing.pfc_alpha, pausing.pfc_xoff_bytes), (None, Some(196 * 256)));
    assert!(pausing.pauses_sent > 0 && pausing.pauses_sent == ports[5].pauses_sent);
}

#[test]
fn rewards_add_up_to_the_slowdowns_of_the_result() {
    for stop in ["10s", "1500us"] {
        let scenario = Scenario::load(shipped("suite/shifting")).unwrap();
        let scenario = set(&scenario, &format!("stop={stop} shuffle.start=1ms wide.start=1ms"));
        let mut simulation = Simulation::new(&scenario).unwrap();
        let mut rewards = Vec::new();
        while !simulation.has_ended() {
            simulation.advance_to(Time::from_us(100 * (rewards.len() as u64 + 1)));
            rewards.push(simulation.observe(View::Counters).reward);
        }
        let workloads = simulation.result().workloads.into_values();
        let logarithms: f64 = workloads.map(|each| each.slowdown.unwrap().mean.ln()).sum();
        assert_near(rewards.iter().sum(), -logarithms / 3.0, 1e-9);
        assert!(rewards[0] == 0.0 && rewards.iter().filter(|&&reward| reward < 0.0).count() > 1);
    }
}

#[test]
fn results_have_slowdowns_by_size_and_the_distribution_of_the_queue() {
    let flows = ["10000", "10001", "20MB"].map(|size| {
        format!(
            r#"{{ "from": "host1", "to": "host0", "size": "{size}", "start": "{}us" }}"#,
            size.len() * 100 % 500
        )
    });
    let result =
        run(&star(2, &format!(r#"{{ "kind": "flows", "flows": [{}] }}"#, flows.join(","))));
    let classes = result.workloads["flows"].slowdown_by_size.clone().unwrap();
    assert!(classes.to_1mb.is_none() && classes.to_10mb.is_none());
    assert!(classes.to_10kb.zip(classes.to_100kb).is_some());
    assert_near(classes.over_10mb.unwrap().max, 1.0, 1e-3);

    // Two senders fill the queue at the line rate, and it then drains at that rate. So every depth
    // is as likely as any other.
    let changes = "incast.fan_in=2 nic.dcqcn.enabled=false switch.queues.3.pfc.alpha=64";
    let result = run(&set(&incast("2MB"), changes));
    let peak = result.totals.peak_queue_bytes.unwrap() as f64;
    assert_near(result.queue_bytes.unwrap().p50, 0.5 * peak, 0.04);
    assert_near(result.queue_bytes.unwrap().p95, 0.95 * peak, 0.02);
}

#[test]
fn a_senders_rate_and_alpha_are_kept_over_time() {
    let changes = "telemetry.senders=host1 telemetry.interval=1us telemetry.bins=4096 nic.dcqcn.rate_reduce_monitor_period=1000";
    let sandbox = Sandbox::with(&set(&incast("1MB"), changes));
    sandbox.rocelab("run s.json --out r").expect(0, &[]);
    let rows = sandbox.table("r/rates.csv");
    assert!(rows.iter().all(|row| row["from"] == "host1" && row["to"] == "host0"));
    let cut = rows.iter().position(|row| !row["alpha"].is_empty()).unwrap();
    assert!(cut > 0 && rows[..cut].iter().all(|row| number(row, "rate_gbps") == 100.0));
    // The first cut keeps 1 − 1023 / 2^11 of the rate.
    assert_near(number(&rows[cut], "rate_gbps"), 100.0 * (1.0 - 1023.0 / 2048.0), 1e-6);
    assert_near(number(&rows[cut], "alpha"), 1023.0 / 1024.0, 1e-9);
    sandbox.rocelab("run s.json --set telemetry.senders=host0").expect(2, &["sends nothing"]);
}

#[test]
#[cfg(unix)]
fn a_run_under_a_heuristic_has_its_actions_in_the_report() {
    let sandbox = Sandbox::with(&two_incasts());
    let action = r#""set":{"leaf0:0:switch.queues.3.ecn.kmin":20000.4}"#;
    sandbox.write("mine.sh", crate::evaluate::script(action));
    let mut command = sandbox.command("run s.json --interval 20us --delay 5us --out r --online");
    Ran::from(command.arg("sh mine.sh").output().unwrap()).expect(0, &["made 1 change"]);
    assert_eq!(
        sandbox.read("r/actions.csv"),
        "observed_us,applied_us,on,key,value\n20.0,25.0,leaf0:0,switch.queues.3.ecn.kmin,20000\n"
    );
    sandbox.rocelab("report r").expect(0, &[]);
    assert!(sandbox.read("r/report.html").contains("leaf0:0:switch.queues.3.ecn.kmin = 20000"));
    sandbox.rocelab("run s.json --online standing-queue --out r").expect(0, &["changes"]);
    sandbox.rocelab("run s.json --out r").expect(0, &[]);
    assert!(!sandbox.path("r/actions.csv").exists());
    sandbox.rocelab("run s.json --interval 20us").expect(2, &["add --online"]);
}

#[test]
#[cfg(unix)]
fn a_program_of_version_2_is_told_the_end_and_takes_run_after_run() {
    let sandbox = Sandbox::with(&set(&incast("200KB"), "incast.jitter=20us"));
    let program = r#"echo $$ >> starts
while read -r line; do case $line in
  '{"type":"start"'*) n=0; echo '{"protocol":2}';;
  '{"type":"end"'*) printf '%s\n' "$line" >> ends; echo "{\"step\":$n}";;
  *) echo "{\"step\":$n,\"set\":{}}"; n=$((n+1));;
esac; done"#;
    sandbox.write("mine.sh", program);
    let flags = "--builtin none --seeds 3 --interval 20us --threads 1 --json --online";
    let mut command = sandbox.command(&format!("evaluate s.json {flags}"));
    let outcome = Ran::from(command.arg("sh mine.sh").output().unwrap()).expect(0, &[]).json();
    assert_eq!(
        (sandbox.read("starts").lines().count(), sandbox.read("ends").lines().count()),
        (1, 3)
    );
    for (seed, line) in sandbox.read("ends").lines().enumerate() {
        let end = serde_json::from_str(line).unwrap();
        let objective = at(&outcome, &format!("/heuristics/0/cases/0/runs/{seed}/objective"));
        assert_eq!([at(&end, "/cost"), at(&end, "/result/totals/tail_us")], [objective; 2]);
    }
}
