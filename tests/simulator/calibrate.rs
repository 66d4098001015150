//! `calibrate`, on cases whose answer can be worked out.

use serde_json::Value;

use crate::support::*;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Two senders held to a rate. Any total over the link's 100 Gb/s ends in pauses.
fn held() -> Sandbox {
    Sandbox::with(&set(
        &incast("1MB"),
        "incast.fan_in=2 nic.dcqcn.rpg_max_rate=10000 switch.queues.3.ecn.enabled=false switch.queues.3.pfc.xoff=20KB",
    ))
}

const RATES: &str = "--vary nic.dcqcn.rpg_max_rate=5000..95000:+5000 --vary nic.retries=1..7 --seeds 1 --held-out 2";

#[test]
fn it_finds_the_fastest_feasible_point_its_region_and_the_knob_that_matters() {
    let sandbox = held();
    let ran = sandbox
        .rocelab(&format!("calibrate s.json {RATES} --budget 50 --json --out out --threads 2"));
    let found = ran.json();
    assert_eq!(
        (ran.code, &found["status"], &found["recommended"]["nic.dcqcn.rpg_max_rate"]),
        (Some(0), &"improved".into(), &"50000".into())
    );
    assert!(
        number(&found["runs"]) <= 50.0 && found["tried"].as_array().unwrap().len() < 19 * 7 / 3
    );
    let rate = &found["knobs"][0];
    let idle = &found["knobs"][1];
    assert!(
        rate["safe"][1] == "50000"
            && rate["at_edge"] == true
            && number(&rate["importance"]) > 0.9
            && idle["at_edge"] == false,
        "{rate} {idle}"
    );
    assert_eq!(idle["best"], idle["before"]);
    assert_near(number(&found["held_out"]["change"]["mean"]), -0.8, 0.01);
    let seen = [&found["search_seeds"], &found["confirmation_seeds"]]
        .map(|seeds| seeds.as_array().unwrap().clone())
        .concat();
    assert!(found["held_out_seeds"].as_array().unwrap().iter().all(|seed| !seen.contains(seed)));
    assert!(
        found["pfc_only"]["feasible"] == false
            && found["pfc_only"]["shortfalls"][0]["constraint"]
                == "totals.busy_paused_share <= 0.05"
    );

    let applied = sandbox.rocelab("run out/calibrated.json --json").json();
    assert_near(number(&applied["totals"]["tail_us"]), wire_us(2e6), 0.03);
    assert_eq!(
        sandbox.rocelab(&format!("calibrate s.json {RATES} --budget 50 --json --threads 1")).out,
        ran.out
    );
}

#[test]
fn pfc_alone_wins_when_pauses_are_allowed_and_the_rest_is_slower() {
    let flags = "--vary nic.dcqcn.rpg_max_rate=5000..30000:+5000 --seeds 1 --held-out 2 --constraint totals.drops==0 --json";
    let found = held().rocelab(&format!("calibrate s.json {flags}")).json();
    assert_eq!(found["recommended"], serde_json::json!({ "nic.dcqcn.enabled": "false" }));
    let hidden = held()
        .rocelab(&format!("calibrate s.json {flags} --set host*:nic.dcqcn.enabled=true"))
        .json();
    assert_eq!(hidden["pfc_only"]["objective"], found["pfc_only"]["objective"]);
}

#[test]
fn another_objective_leads_elsewhere() {
    let flags = "--budget 60 --objective workloads.incast.goodput_gbps --constraint workloads.incast.goodput_gbps<60 --json";
    assert_eq!(
        held().rocelab(&format!("calibrate s.json {RATES} {flags}")).json()["recommended"]["nic.dcqcn.rpg_max_rate"],
        "30000"
    );
}

#[test]
fn no_gain_is_claimed_from_noise() {
    // A microsecond's worth of Kmin only shuffles which packets are marked.
    let sandbox = Sandbox::with(&incast("1MB"));
    let flags = "--vary switch.queues.3.ecn.kmin=145KB..155KB:+256 --seeds 1 --constraint totals.ecn_marks>0 --constraint totals.cnps>0 --out out --json";
    let found = sandbox.rocelab(&format!("calibrate s.json {flags}")).json();
    assert!(number(&found["best"]["objective"]) < number(&found["baseline"]["objective"]));
    assert_eq!(
        (&found["status"], &found["recommended"]),
        (&"no_gain".into(), &serde_json::json!({}))
    );
    assert_eq!(
        sandbox.rocelab("run out/calibrated.json --json").out,
        sandbox.rocelab("run s.json --json").out
    );
}

#[test]
fn when_nothing_is_feasible_it_says_which_constraint_fails_and_by_how_much() {
    let sandbox = held();
    let command = format!("calibrate s.json {RATES} --budget 40 --constraint totals.tail_us<100us");
    let ran = sandbox.rocelab(&command);
    let found = sandbox.rocelab(&format!("{command} --json")).json();
    assert!(
        ran.code == Some(1)
            && ran.out.starts_with("INFEASIBLE")
            && ran.out.replace('\n', " ").contains("`totals.tail_us<100us` fails by"),
        "{}",
        ran.out
    );
    // Nothing gets 2 MB through the link in less than its time on the wire.
    assert_near(number(&found["best"]["shortfalls"][0]["by"]) + 100.0, wire_us(2e6), 0.03);
}

#[test]
fn the_usual_knobs_go_by_tier_and_suit_every_scenario() {
    let shape = "topology.leaves=2 topology.spines=1 incast.senders=host[5-8] switch.queues.3.pfc.alpha=1/256 switch.queues.3.pfc.headroom=0 nic.timeout=1ms";
    let sandbox = Sandbox::with(&incast("500KB"));
    let tiered = set(&incast("500KB"), shape);
    sandbox.write("tiered.json", tiered.to_json());
    let found = sandbox
        .rocelab(
            "calibrate tiered.json s.json --budget 120 --seeds 1 --held-out 3 --out out --json",
        )
        .json();
    assert!(
        found["baseline"]["feasible"] == false
            && found["recommended"].get("spine*:switch.queues.3.ecn.kmin").is_some(),
        "{}",
        found["status"]
    );
    for file in ["calibrated-1", "calibrated-2"] {
        let totals =
            sandbox.rocelab(&format!("run out/{file}.json --json --seed 99")).json()["totals"]
                .clone();
        assert!(totals["drops"] == 0 && number(&totals["paused_share"]) <= 0.05);
    }
    for wrong in
        ["--budget 20", "--constraint totals.dorps==0", "--objective status", "--vary nic.mut=1,2"]
    {
        assert_eq!(sandbox.rocelab(&format!("calibrate s.json {wrong}")).code, Some(2), "{wrong}");
    }
}

#[test]
fn the_order_of_a_knobs_values_does_not_matter() {
    let [up, down] = ["20KB,90KB,2MB", "2MB,20KB,90KB"].map(|values| {
        held()
            .rocelab(&format!("calibrate s.json --vary switch.queues.3.pfc.xoff={values} --json"))
            .json()
    });
    assert!(up == down && up["pfc_only"]["feasible"] == true);
}
