//! The commands of the tutorial, as it prints them, made smaller.

use crate::support::*;

#[test]
fn the_tutorial_runs_from_init_to_diff() {
    let sandbox = Sandbox::new();
    let mut ran = Vec::new();
    // A checkpoint of 2 MB is too small for its slowdown to stand out from the noise.
    let smaller =
        "--set job.iterations=1 --set job.steps.dispatch.size=1MiB --set checkpoint.size=4MB";
    for line in include_str!("../../docs/tutorial.md")
        .lines()
        .filter_map(|line| line.strip_prefix("rocelab "))
    {
        let mut words: Vec<&str> = line.split_whitespace().collect();
        // The sizes of a search are given anew.
        while let Some(at) =
            words.iter().position(|word| ["--budget", "--seeds", "--held-out"].contains(word))
        {
            words.drain(at..at + 2);
        }
        words.retain(|word| *word != "--uplink-failures");
        let more = match words[0] {
            "init" => String::new(),
            "ramp" => format!("{smaller} --seeds 1"),
            "calibrate" => format!("{smaller} --budget 40 --seeds 1 --held-out 3"),
            "diff" => format!("{smaller} --seeds 3"),
            _ => smaller.into(),
        };
        let outcome = sandbox.rocelab(&format!("{} {more}", words.join(" ")));
        // The first diff is the one that shows the price of the change.
        let fails = words[0] == "diff" && !words.contains(&"--accept");
        assert_eq!(outcome.code, Some(fails.into()), "{line}\n{}{}", outcome.out, outcome.err);
        ran.push((words[0], outcome.out));
    }
    assert_eq!(
        ran.iter().map(|each| each.0).collect::<Vec<_>>(),
        ["init", "check", "run", "ramp", "calibrate", "ramp", "diff", "diff"]
    );
    for (index, words) in [
        (1, "pfc_before_ecn"),
        (2, "hol_blocking"),
        (3, "PFC acts before ECN"),
        (4, "constraints now hold"),
        (6, "REGRESSION"),
        (7, "PASS"),
    ] {
        assert!(ran[index].1.contains(words), "{}", ran[index].1);
    }
}
