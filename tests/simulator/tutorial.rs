//! The commands of the tutorial, as it prints them, made smaller.

use crate::support::*;

#[test]
fn the_tutorial_runs_from_a_configuration_to_the_ticket() {
    let sandbox = Sandbox::new();
    sandbox.write("config_db.json", include_str!("../../examples/tutorial/config_db.json"));
    sandbox.write("llama-128.json", include_str!("../../examples/tutorial/llama-128.json"));
    sandbox.write("llama-512.json", include_str!("../../examples/tutorial/llama-512.json"));
    sandbox.write("qwen-512.json", include_str!("../../examples/tutorial/qwen-512.json"));
    let smaller = "--set job.config.num_hidden_layers=4 --set job.config.vocab_size=1024 \
        --set job.config.hidden_size=1024 --set job.config.intermediate_size=2048 \
        --set job.sequence=256 --set job.microbatches=4 \
        --set job.checkpoint.bytes_per_parameter=14";
    let (tutorial, _) = include_str!("../../docs/tutorial.md").split_once("## On 512").unwrap();
    let mut ran = Vec::new();
    for line in tutorial.lines().filter_map(|line| line.strip_prefix("rocelab ")) {
        let command = line.split_whitespace().next().unwrap();
        // The doubts take most of the runs, and have tests of their own.
        let more = match command {
            "import" | "check" => String::new(),
            "ticket" => "--seeds 1".into(),
            "calibrate" => format!("{smaller} --budget 25 --seeds 1 --held-out 2 --no-doubts"),
            _ => smaller.into(),
        };
        ran.push((command, sandbox.rocelab(&format!("{line} {more}")).expect(0, &[]).out));
    }
    assert_eq!(
        ran.iter().map(|each| each.0).collect::<Vec<_>>(),
        ["import", "check", "run", "calibrate", "ticket"]
    );
    for (index, words) in [
        (1, "pfc_before_ecn"),
        (2, "threshold_mismatch"),
        (2, "the busy paused share is"),
        (3, "constraints now hold"),
        (4, "Why: before the change, `totals.busy_paused_share <= 0.05` fails"),
        (4, "ticket/ticket.md"),
    ] {
        assert!(ran[index].1.contains(words), "{}", ran[index].1);
    }
    for (name, ranks) in [("llama-512", "DP 16"), ("qwen-512", "EP 16")] {
        sandbox.rocelab(&format!("describe {name}.json")).expect(0, &["512 ranks", ranks]);
    }
}
