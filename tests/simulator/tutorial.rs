//! The commands of the tutorial, as it prints them, made smaller.

use crate::support::*;

#[test]
fn the_tutorial_runs_from_init_to_the_ticket() {
    let sandbox = Sandbox::new();
    let mut ran = Vec::new();
    let smaller =
        "--set job.iterations=1 --set job.steps.dispatch.size=1MiB --set checkpoint.size=4MB";
    for line in include_str!("../../docs/tutorial.md")
        .lines()
        .filter_map(|line| line.strip_prefix("rocelab "))
    {
        let command = line.split_whitespace().next().unwrap();
        // The doubts take most of the runs, and have tests of their own.
        let more = match command {
            "init" | "ticket" => String::new(),
            "ramp" => format!("{smaller} --seeds 1"),
            "calibrate" => format!("{smaller} --budget 40 --seeds 1 --held-out 3 --no-doubts"),
            "diff" => format!("{smaller} --seeds 3 --no-doubts"),
            _ => smaller.into(),
        };
        ran.push((command, sandbox.rocelab(&format!("{line} {more}")).expect(0, &[]).out));
    }
    assert_eq!(
        ran.iter().map(|each| each.0).collect::<Vec<_>>(),
        ["init", "check", "run", "ramp", "calibrate", "calibrate", "ramp", "diff", "ticket"]
    );
    for (index, words) in [
        (1, "pfc_before_ecn"),
        (2, "hol_blocking"),
        (3, "PFC acts before ECN"),
        (5, "constraints now hold"),
        (7, "better"),
        (8, "ticket/ticket.md"),
    ] {
        assert!(ran[index].1.contains(words), "{}", ran[index].1);
    }
}
