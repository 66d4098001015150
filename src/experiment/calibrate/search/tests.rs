//! The search on made-up scores, whose best point is known.

use super::*;
use crate::experiment::axis::SettingUnit;
use crate::experiment::calibrate::surrogate::CORRELATIONS;

/// The default knobs of two tiers: Kmin, Kmax, Pmax and alpha for each, and then DCQCN's.
fn space(with_dcqcn: bool) -> SearchSpace {
    let scenario = r#"{
        "topology": { "leaves": 2, "spines": 1, "hosts_per_leaf": 2 },
        "workloads": [{ "kind": "incast", "senders": "host[1-3]", "receiver": "host0", "size": "1MB" }]
    }"#;
    SearchSpace::by_tier(&[scenario.parse().unwrap()], with_dcqcn).unwrap()
}

fn value(space: &SearchSpace, point: &GridPoint, knob: usize) -> f64 {
    SettingUnit::read(&space.knobs[knob].values[point[knob]]).unwrap().0
}

/// The tail falls as the lower of the tiers' Kmax rises. Pauses begin where the leaves' Kmax is
/// over 700 KB, or over 1 MB times their alpha. So the best Kmax is 640 KB, with an alpha of 1 or more.
fn score(space: &SearchSpace, point: &GridPoint) -> Score {
    let [kmax, alpha, spine_kmax] = [1, 3, 5].map(|knob| value(space, point, knob));
    Score {
        objective: -0.2 * (kmax.min(spine_kmax) / 640e3).ln(),
        violation: (kmax / (1e6 * alpha).min(700e3)).ln().max(0.0),
        queue_bytes: kmax as u64,
    }
}

fn run(search: &mut Search, points: usize, score: impl Fn(&GridPoint) -> Score) {
    while search.scores.len() < points {
        let batch = search.next_batch(points);
        assert!(!batch.is_empty() && search.scores.len() + batch.len() <= points);
        for point in batch {
            assert!(search.is_new(&point));
            let score = score(&point);
            search.scores.insert(point, score);
        }
    }
}

#[test]
fn twenty_points_find_the_edge_among_thirteen_knobs_or_more() {
    let space = space(true);
    assert!(space.knobs.len() >= 13);
    for seed in 0..5 {
        let mut search = Search::new(&space, seed);
        run(&mut search, 20, |point| score(&space, point));
        assert_eq!(score(&space, &search.choice().unwrap()).objective, 0.0, "seed {seed}");
    }
}

#[test]
fn the_runs_overrule_the_prior() {
    // Only a low alpha is feasible, and the tiers want Kmin at opposite ends of the ladder.
    let space = space(false);
    let contrary = |point: &GridPoint| Score {
        objective: 0.1 * (point[0] as f64 - point[4].min(6) as f64),
        violation: point[3].saturating_sub(1) as f64,
        queue_bytes: 0,
    };
    for seed in 0..3 {
        let mut search = Search::new(&space, seed);
        run(&mut search, 60, contrary);
        let choice = search.choice().unwrap();
        assert!(choice[0] == 0 && choice[4] >= 6 && choice[3] <= 1, "seed {seed}: {choice:?}");
    }
}

#[test]
fn the_work_for_each_point_does_not_grow_with_the_budget() {
    let space = space(false);
    // Many points tie, which makes the most work for the choice.
    let work = [125, 500, 2000].map(|points| {
        let before = CORRELATIONS.get();
        let mut search = Search::new(&space, 1);
        run(&mut search, points, |point| score(&space, point));
        let choice = search.choice().unwrap();
        search.importance();
        search.safe_region(&choice);
        (CORRELATIONS.get() - before) / points as u64
    });
    assert!(work[0] >= work[1] && work[1] >= work[2], "{work:?}");
}

#[test]
fn a_search_ends_when_its_budget_shrinks_below_what_it_has_run() {
    let space = space(false);
    let mut search = Search::new(&space, 1);
    for point in search.next_batch(100) {
        search.scores.insert(point.clone(), score(&space, &point));
    }
    let tried = search.scores.len();
    assert_eq!([tried + 1, tried, 6].map(|points| search.next_batch(points).len()), [1, 0, 0]);
}

#[test]
fn of_equal_points_the_shallower_queue_wins_and_then_the_safer_and_the_simpler() {
    let space = space(false);
    let current = space.current().unwrap();
    let with = |changes: &[(usize, usize)]| {
        let mut point = current.clone();
        changes.iter().for_each(|&(knob, index)| point[knob] = index);
        point
    };
    let one_change = with(&[(3, 8)]);
    let two_changes = with(&[(3, 8), (0, 0)]);
    let choice = |[first, second]: [(f64, u64); 2], is_first_at_edge: bool| {
        let mut search = Search::new(&space, 1);
        let feasible = |(objective, queue_bytes)| Score { objective, violation: 0.0, queue_bytes };
        for point in [&one_change, &two_changes]
            .into_iter()
            .flat_map(|it| search.neighbours(it))
            .collect::<Vec<_>>()
        {
            search.scores.insert(point, feasible((1.0, 0)));
        }
        search.scores.insert(one_change.clone(), feasible(first));
        search.scores.insert(two_changes.clone(), feasible(second));
        search.scores[&with(&[(3, 7)])].violation = f64::from(is_first_at_edge);
        search.choice().unwrap()
    };
    assert_eq!(choice([(0.0, 2_000_000), (0.01, 1_000_000)], false), two_changes);
    assert_eq!(choice([(0.01, 1_000_000), (0.0, 2_000_000)], true), one_change);
    assert_eq!(choice([(0.0, 2_000_000), (0.03, 1_000_000)], false), one_change);
    assert_eq!(choice([(0.01, 1_050_000), (0.0, 1_000_000)], false), one_change);
    assert_eq!(choice([(0.0, 1_000_000), (0.01, 1_050_000)], true), two_changes);
}

#[test]
fn a_shallower_point_rules_out_only_those_that_are_no_faster() {
    let score =
        |time: f64, queue_bytes| Score { objective: time.ln(), violation: 0.0, queue_bytes };
    let safe = score(100.0, 1_000_000);
    // Times tie within 2%, and queues within 10% and a jumbo frame.
    for (time, queue, without_queues, with_queues) in [
        (103.0, 1_000, true, true),
        (101.0, 1_100_000, false, false),
        (99.0, 1_200_000, false, true),
        (97.0, 9_000_000, false, false),
    ] {
        let is_out = [false, true].map(|by_queue| beats(safe, score(time, queue), by_queue));
        assert_eq!(is_out, [without_queues, with_queues], "{time} {queue}");
    }
}
