//! `--shard` and `merge`.

use crate::support::*;

pub const SWEEP: &str = "sweep s.json --vary nic.mtu=1500,4200,1 --vary switch.queues.3.ecn.kmin=5KB,50KB --seeds 2 --objective totals.cnps";
pub const EVALUATE: &str = "evaluate s.json t.json --seeds 2 --budget 3 --builtin random-search,annealer --online broken=false";

pub fn sandbox() -> Sandbox {
    let scenario = set(&incast("500KB"), "incast.jitter=5us");
    let sandbox = Sandbox::with(&scenario);
    sandbox.write("t.json", set(&scenario, "nic.mtu=1500").to_json());
    sandbox
}

#[track_caller]
pub fn assert_same_folder(sandbox: &Sandbox, found: &str, expected: &str) {
    let names = |folder| {
        let entries = std::fs::read_dir(sandbox.path(folder)).unwrap();
        std::collections::BTreeSet::from_iter(
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()),
        )
    };
    assert_eq!(names(found), names(expected));
    assert!(names(found).contains("report.html"));
    for name in names(found) {
        let [found, expected] = [found, expected].map(|folder| format!("{folder}/{name}"));
        if sandbox.path(&found).is_file() {
            assert!(sandbox.read(&found) == sandbox.read(&expected), "{name}");
        }
    }
}

#[test]
fn merged_shards_are_the_bytes_of_a_local_run_without_its_inputs() {
    for (command, count) in [(SWEEP, 1), (SWEEP, 5), (SWEEP, 13), (EVALUATE, 3)] {
        let sandbox = sandbox();
        // One has a point that cannot run, and the other a heuristic that fails.
        let local = sandbox.rocelab(&format!("{command} --out local")).expect(1, &[]);
        for index in 1..=count {
            sandbox
                .rocelab(&format!("{command} --shard {index}/{count} --out parts/{}", index % 2))
                .expect(0, &["rocelab merge"]);
        }
        ["s.json", "t.json"]
            .iter()
            .for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
        assert_eq!(sandbox.rocelab("merge parts --out merged").expect(1, &[]).out, local.out);
        assert_same_folder(&sandbox, "merged", "local");
    }
}

#[test]
fn a_merged_evaluation_is_gated_on_the_baseline_that_its_shards_had() {
    let sandbox = sandbox();
    let command = "evaluate s.json --seeds 3 --builtin none";
    let choose = |settings: &str| {
        let answer = format!(r#"{{"step":0,"choose":{{{settings}}}}}"#);
        sandbox.write(
            "tuner.sh",
            format!("read a; echo '{{\"protocol\":1}}'; read b; echo '{answer}'; cat >/dev/null"),
        );
    };
    let run = |flags: &str| -> Ran {
        let command = format!("{command} {flags}");
        sandbox.command(&command).args(["--offline", "mine=sh tuner.sh"]).output().unwrap().into()
    };
    choose("");
    run("--out base").expect(0, &[]);
    let shards = || {
        (1..=2).for_each(|index| {
            _ = run(&format!("--baseline base --shard {index}/2 --out parts")).expect(0, &[])
        })
    };
    shards();
    sandbox.rocelab("merge parts").expect(0, &[]);
    // The same shards again must not pass off the old heuristic's runs as the new one's.
    choose(r#""nic.dcqcn.rpg_max_rate":"1Gbps""#);
    shards();
    run("--baseline base --out local").expect(1, &[]);
    sandbox.rocelab("merge parts --out merged --junit gate.xml").expect(1, &[]);
    assert_same_folder(&sandbox, "merged", "local");
    sandbox.rocelab("merge parts --out base").expect(2, &["which is an input"]);
    assert_eq!(sandbox.read("gate.xml"), sandbox.read("local/junit.xml"));
}

#[test]
fn missing_repeated_foreign_and_unfinished_shards_are_all_named() {
    let sandbox = sandbox();
    for flags in [
        "1/4 --out a",
        "2/4 --out a",
        "2/4 --out b",
        "4/4 --out a",
        "3/4 --seed 9 --out c",
        "1/2 --out d",
    ] {
        sandbox.rocelab(&format!("{SWEEP} --shard {flags}")).expect(0, &[]);
    }
    sandbox.rocelab(&format!("{EVALUATE} --shard 3/4 --out e")).expect(0, &[]);
    let whole = sandbox.read("a/shard-4-of-4.jsonl");
    sandbox.write("a/shard-4-of-4.jsonl", &whole[..whole.len() - 5]);
    let said = [
        " shard 3/4 is missing\n",
        "shard 2/4 is repeated",
        "shard-3-of-4.jsonl is foreign: it differs in its `scenario`",
        "shard-1-of-2.jsonl is foreign: it is one of 2 shards",
        "shard-3-of-4.jsonl is foreign: another command",
        "shard 4/4 is unfinished",
        "2 of its 3 runs",
    ];
    sandbox.rocelab("merge e c a b d --out merged").expect(2, &said);
    assert!(!sandbox.path("merged").exists());

    sandbox.rocelab(&format!("{SWEEP} --shard 4/4 --out a")).expect(0, &["Resuming: 2 of 3"]);
    assert_eq!(sandbox.read("a/shard-4-of-4.jsonl"), whole);
    sandbox.rocelab(&format!("{SWEEP} --shard 3/4 --out c")).expect(2, &["of other work"]);
    sandbox.rocelab(&format!("{SWEEP} --shard 3/4 --out a")).expect(0, &[]);
    assert_eq!(sandbox.rocelab("merge a --json").json()["points"].as_array().unwrap().len(), 6);
    sandbox.rocelab("report a").expect(2, &["rocelab merge"]);
}

#[test]
fn bad_shards_and_flags_are_refused() {
    let sandbox = sandbox();
    for (flags, said) in [
        ("--shard 0/4 --out a", "count from 1"),
        ("--shard 5/4 --out a", "count from 1"),
        ("--shard 1/4", "--out"),
        ("--shard 1/4 --slurm --out a", "cannot be used with"),
        ("--slurm", "--out"),
        ("--tasks 3 --out a", "--slurm"),
        ("--slurm=cpu --out a", "give sbatch's options"),
        ("--slurm=-Q --out a", "leave out `-Q`"),
        ("--slurm=-a1-9 --out a", "leave out `-a1-9`"),
        ("--slurm --out a\\b", "backslash"),
        ("--slurm=--array=1-4 --out a", "leave out `--array=1-4`"),
    ] {
        sandbox.rocelab(&format!("{SWEEP} {flags}")).expect(2, &[said]);
    }
    let without_slurm: Ran = sandbox
        .command(&format!("{SWEEP} --slurm --out b"))
        .env("PATH", "")
        .output()
        .unwrap()
        .into();
    without_slurm.expect(2, &["sbatch cannot be run"]);

    sandbox.rocelab(&format!("{SWEEP} --shard 1/1 --out a"));
    let whole = sandbox.read("a/shard-1-of-1.jsonl");
    for (from, to, said) in [
        (r#"{"format":1"#, r#"{"format":2"#, "upgrade rocelab"),
        (r#""count":1"#, r#""count":0"#, "damaged"),
        (r#"{"item":3,"#, r#"{"item":99,"#, "not of this shard"),
        (r#""point":5"#, r#""point":4"#, "damaged"),
        (r#""points":[[0,0]"#, r#""points":[[7,0]"#, "damaged"),
        (&whole, "", "cut short"),
    ] {
        assert!(whole.contains(from), "{from}");
        sandbox.write("x.jsonl", whole.replacen(from, to, 1));
        sandbox.rocelab("merge x.jsonl").expect(2, &[said]);
    }
    sandbox.write("x.jsonl", format!("\u{feff}{}", whole.replace('\n', "\r\n\r\n")));
    assert_eq!(sandbox.rocelab("merge x.jsonl").out, sandbox.rocelab(SWEEP).out);
    sandbox.rocelab("merge s.json").expect(2, &["is not rocelab's"]);
    sandbox.rocelab("merge b").expect(2, &["holds no shard"]);
}

#[cfg(unix)]
#[test]
fn a_heuristic_that_is_ended_with_its_shard_or_has_been_mended_is_not_held_to_have_failed() {
    let sandbox = sandbox();
    let shard = |scenarios: &str, index: u32| -> Ran {
        let flags = format!(
            "evaluate {scenarios} --seeds 1 --builtin none --threads 1 --shard {index}/2 --out parts"
        );
        sandbox.command(&flags).args(["--online", "mine=sh tuner.sh"]).output().unwrap().into()
    };
    // As Slurm does it: the heuristic first, and rocelab once it has reaped the heuristic.
    sandbox.write("tuner.sh", "(while kill -0 $$; do :; done; kill $PPID) <&- >&- 2>&- & kill $$");
    shard("s.json t.json", 1).expect(1, &["Interrupted"]);
    assert_eq!(sandbox.read("parts/shard-1-of-2.jsonl").lines().count(), 1);

    sandbox.write("tuner.sh", "exit 3");
    shard("s.json t.json", 1).expect(0, &["a heuristic failed in 1 case"]);
    let failed = Vec::from_iter(
        sandbox.read("parts/shard-1-of-2.jsonl").split_inclusive('\n').map(String::from),
    );
    sandbox.write("parts/shard-1-of-2.jsonl", failed[..2].concat());
    sandbox.write("tuner.sh", crate::evaluate::script(r#""set":{}"#));
    shard("s.json t.json", 1).expect(0, &[]);
    shard("./s.json ./t.json", 2).expect(0, &[]);
    sandbox.rocelab("merge parts").expect(0, &[]);
}
