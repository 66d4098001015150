//! Heuristics through the library.

use rocelab::heuristics::{
    Context, Control, Failure, Offline, Online, Proposal, Settings, Trial, steer, tune,
};
use rocelab::results::{Observation, View};
use rocelab::units::Time;
use rocelab::{Scenario, Simulation};

use crate::support::*;

struct Acting<F>(F);

impl<F: FnMut(&Observation) -> Settings> Online for Acting<F> {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        Ok(self.0(observation))
    }
}

fn control(interval_us: u64, delay_us: u64, view: View) -> Control {
    let mut control = Control::default();
    (control.interval, control.delay, control.view) =
        (Time::from_us(interval_us), Time::from_us(delay_us), view);
    control
}

/// Asks for these at its first look.
fn once(mut settings: Settings) -> impl Online {
    Acting(move |_: &Observation| std::mem::take(&mut settings))
}

#[test]
fn one_that_changes_nothing_gives_the_plain_result_and_sees_the_peak() {
    for (name, view) in [
        ("suite/incast", View::Counters),
        ("suite/mixed", View::Everything),
        ("suite/slow-receiver", View::Counters),
    ] {
        let scenario = Scenario::load(shipped(name)).unwrap();
        let plain = run(&scenario);
        let mut times = Vec::new();
        let mut deepest = 0;
        let mut idle = Acting(|seen: &Observation| {
            assert_eq!(
                seen.ports.iter().any(|port| port.queue_bytes.is_some()),
                view == View::Everything
            );
            deepest = seen.ports.iter().map(|port| port.watermark_bytes).fold(deepest, u64::max);
            times.push(seen.time_us);
            Settings::new()
        });
        assert_eq!(steer(&scenario, &mut idle, &control(37, 0, view)).unwrap(), plain, "{name}");
        assert_eq!(
            times,
            Vec::from_iter(
                (1..=(plain.totals.duration_us / 37.0) as u32).map(|step| f64::from(37 * step))
            )
        );
        assert_eq!(Some(deepest), plain.totals.peak_queue_bytes, "{name}");
    }
}

#[test]
fn counters_are_totals_and_a_watermark_is_since_the_last_look() {
    let flows = r#"{ "kind": "incast", "senders": "host[1-2]", "receiver": "host0", "size": "1MB" }, { "kind": "flows", "flows": [{ "from": "host1", "to": "host0", "size": 1, "start": "1ms" }] }"#;
    let mut simulation = Simulation::new(&set(&star(3, flows), "nic.dcqcn.enabled=false")).unwrap();
    let mut look = |us| {
        simulation.advance_to(Time::from_us(us));
        let seen = simulation.observe(View::Everything);
        let sender = &seen.ports[1];
        let queue = &seen.ports[3];
        assert_eq!((&*queue.node, &*queue.peer), ("leaf0", "host0"));
        (
            sender.tx_bytes as f64,
            sender.allowed_gbps,
            queue.watermark_bytes as f64,
            queue.queue_bytes,
        )
    };
    // Two senders of 12,500 bytes a microsecond fill the queue at that rate, in cells that take 4% more.
    let (sent, rate, watermark, _) = look(60);
    assert_near(sent, 60.0 * 12_500.0, 0.03);
    assert_near(watermark, 58.0 * 12_500.0 * 1.04, 0.03);
    assert_eq!(rate, Some(100.0));
    assert_near(look(400).2, 1e6 * 4352.0 / 4096.0, 0.03);
    assert!(matches!(look(500), (_, None, 0.0, Some(0))));
}

#[test]
fn a_change_acts_after_the_delay_on_the_nodes_that_it_names() {
    let scenario = set(
        &incast("2MB"),
        "switch.queues.3.ecn.enabled=false leaf0:switch.queues.3.ecn.kmin=10KB leaf0:switch.queues.3.ecn.kmax=10KB",
    );
    for (key, delay) in [("switch", 0), ("switch", 30), ("leaf0:switch", 75)] {
        let result = steer(
            &scenario,
            &mut once(Settings::new().with(format!("{key}.queues.3.ecn.enabled"), true)),
            &control(20, delay, View::Counters),
        )
        .unwrap();
        let first =
            serde_json::to_value(&result).unwrap()["onsets"]["first_mark_us"].as_f64().unwrap();
        // The next frame leaves within its own time on the wire.
        assert!((0.0..0.34).contains(&(first - 20.0 - delay as f64)), "{first}");
    }
}

#[test]
fn values_are_rounded_as_a_device_rounds_and_hardware_cannot_be_changed() {
    let scenario = incast("2MB");
    let control = control(1, 0, View::Counters);
    let with = |values: [&str; 3]| {
        let keys =
            ["ecn.pmax", "pfc.alpha", "ecn.kmin"].map(|key| format!("switch.queues.3.{key}"));
        steer(&scenario, &mut once(keys.into_iter().zip(values).collect()), &control)
            .unwrap()
            .totals
    };
    assert_eq!(with(["0.0149", "0.018", "20000.4"]), with(["1%", "0.015625", "20000"]));
    assert_ne!(with(["0.0151", "0.018", "20000.4"]), with(["1%", "0.015625", "20000"]));
    for (key, value, why) in [
        ("switch.buffer.size", "1GB", "may change"),
        ("incast.size", "1", "may change"),
        ("nic.dcqcn.cnp_delay", "0", "may change"),
        ("switch.queues.3.ecn.kmin", "1GB", "above Kmax"),
        ("leaf9:switch.queues.3.ecn.kmin", "1", "no node"),
    ] {
        let error =
            steer(&scenario, &mut once(Settings::new().with(key, value)), &control).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn changes_add_up_and_a_clone_goes_its_own_way() {
    let scenario = incast("2MB");
    let mut simulation = Simulation::new(&scenario).unwrap();
    simulation.change(&Settings::new().with("switch.queues.3.ecn.enabled", false)).unwrap();
    let mut branch = simulation.clone();
    simulation.change(&Settings::new().with("switch.queues.3.pfc.alpha", 1)).unwrap();
    assert!(branch.change(&Settings::new().with("switch.mtu", "wide")).is_err());
    branch.change(&Settings::new().with("switch.queues.3.ecn.enabled", true)).unwrap();
    assert_eq!(
        simulation.run().totals,
        run(&set(&scenario, "switch.queues.3.ecn.enabled=false switch.queues.3.pfc.alpha=1"))
            .totals
    );
    assert_eq!(branch.run().totals, run(&scenario).totals);
}

#[test]
fn an_offline_one_is_shown_each_trial_and_held_to_its_budget() {
    struct Counting(Context, Vec<(u64, Option<f64>)>);
    impl Offline for Counting {
        fn propose(&mut self, last: Option<&Trial>, left: u64) -> Result<Proposal, Failure> {
            self.1.push((left, last.and_then(|trial| trial.cost)));
            Ok(Proposal::Try(self.0.ecn(100_000 * (left + 1), 1_000_000, 0.5)))
        }
    }
    let scenario = incast("1MB");
    let mut counting = Counting(Context::of(&scenario).unwrap(), Vec::new());
    assert_eq!(
        (counting.0.priority, counting.0.rate_gbps, counting.0.kmin_bytes),
        (3, 100.0, 150_000)
    );
    assert_eq!(tune(&scenario, &mut counting, 2).unwrap(), counting.0.ecn(100_000, 1_000_000, 0.5));
    let tail = |kmin| {
        run(&set(&scenario, &format!("switch.queues.3.ecn.kmin={kmin} switch.queues.3.ecn.kmax=1MB switch.queues.3.ecn.pmax=50%"))).totals.tail_us
    };
    assert_eq!(counting.1, [(2, None), (1, tail("300KB")), (0, tail("200KB"))]);
}
