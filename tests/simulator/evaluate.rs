//! `rocelab evaluate`. The stand-ins for users' programs are shell scripts.
#![cfg(unix)]

use crate::support::*;

fn sandbox() -> Sandbox {
    Sandbox::with(&set(&incast("1MB"), "incast.jitter=5us nic.timeout=200us"))
}

fn evaluate(sandbox: &Sandbox, flags: &str, more: &[&str]) -> Ran {
    sandbox
        .command(&format!("evaluate s.json --seeds 3 {flags}"))
        .args(more)
        .output()
        .unwrap()
        .into()
}

/// Answers each request with `body`, beside its step.
pub fn script(body: &str) -> String {
    format!(
        "read start; echo '{{\"protocol\":1}}'; n=0\nwhile read line; do echo '{{\"step\":'$n',{body}}}'; n=$((n+1)); done\n"
    )
}

#[test]
fn every_baseline_runs_and_the_outcome_does_not_depend_on_the_threads() {
    let sandbox = sandbox();
    evaluate(&sandbox, "--budget 22 --threads 1 --out a", &[])
        .expect(0, &["15 heuristics on 1 scenario and 3 seeds", "sliding-window"]);
    evaluate(&sandbox, "--budget 22 --threads 3 --out b", &[]).expect(0, &[]);
    ["evaluation.json", "report.html", "junit.xml"].iter().for_each(|file| {
        assert!(sandbox.read(&format!("a/{file}")) == sandbox.read(&format!("b/{file}")), "{file}")
    });
    let outcome = sandbox.json("a/evaluation.json");
    let of = |name: &str| {
        outcome["heuristics"].as_array().unwrap().iter().find(|each| each["name"] == name).unwrap()
    };
    let tail = |changes: &str| {
        run(&set(&incast("1MB"), &format!("incast.jitter=5us nic.timeout=200us seed=2 {changes}")))
            .totals
            .tail_us
            .unwrap()
    };
    let ecn = "switch.queues.3.ecn";
    assert_eq!(at(of("unchanged"), "/cases/0/runs/1/objective"), tail(""));
    // 4 and 16 KB for each of 100 Gb/s.
    assert_eq!(
        at(of("bandwidth-delay"), "/cases/0/runs/1/objective"),
        tail(&format!("{ecn}.kmin=400KB {ecn}.kmax=1600KB {ecn}.pmax=20%"))
    );
    assert_eq!(
        (at(of("random-search"), "/cases/0/runs/0/trials"), at(of("best-fixed"), "/regret/mean")),
        (22.0, 0.0)
    );
    assert!(at(of("calibrate"), "/cases/0/runs/0/trials") <= 22.0);
    for name in ["unchanged", "static-1MiB", "pfc-only"].into_iter().filter(|name| {
        of(name)["cases"][0]["runs"]
            .as_array()
            .unwrap()
            .iter()
            .all(|run| run["violations"][0].is_null())
    }) {
        assert!(at(of(name), "/regret/mean") >= 0.0, "{name}");
    }
    assert_eq!(of("pfc-only")["cases"][0]["verdict"], "win", "nothing keeps the link fuller");
    assert!(sandbox.read("a/report.html").contains("Regret against the best fixed setting"));
}

#[test]
fn a_built_in_heuristic_is_gated_only_against_its_own_revision() {
    let sandbox = sandbox();
    let flags = "--budget 22 --builtin calibrate";
    evaluate(&sandbox, &format!("{flags} --out now"), &[]).expect(0, &[]);
    let mut better = sandbox.json("now/evaluation.json");
    for run in better["heuristics"][1]["cases"][0]["runs"].as_array_mut().unwrap() {
        run["objective"] = (at(run, "/objective") / 2.0).into();
    }
    sandbox.write("better/evaluation.json", better.to_string());
    evaluate(&sandbox, &format!("{flags} --baseline better"), &[]).expect(1, &["100.0% worse"]);
    better.as_object_mut().unwrap().remove("revisions");
    sandbox.write("earlier/evaluation.json", better.to_string());
    evaluate(&sandbox, &format!("{flags} --baseline earlier"), &[])
        .expect(0, &["PASS", "This release's"]);
}

#[test]
fn one_made_worse_on_purpose_fails_the_gate_and_an_unchanged_one_passes() {
    let ramp = |kmin| {
        format!(r#"{{"switch.queues.3.ecn.kmin":{kmin},"switch.queues.3.ecn.kmax":{kmin}}}"#)
    };
    for (kind, key) in [("--online", "set"), ("--offline", "choose")] {
        let sandbox = sandbox();
        let flags = "--builtin none --interval 10us --delay 0s --constraint totals.drops==0";
        let mine = [kind, "sh mine.sh"];
        sandbox.write("mine.sh", script(&format!("\"{key}\":{}", ramp(20_000_000))));
        evaluate(&sandbox, &format!("{flags} --out before"), &mine).expect(0, &["mine"]);
        evaluate(&sandbox, &format!("{flags} --baseline before"), &mine).expect(0, &["PASS"]);
        evaluate(&sandbox, &format!("{flags} --baseline before --seed 9"), &mine)
            .expect(2, &["it has seeds [1,2,3]"]);
        evaluate(&sandbox, &format!("{flags} --baseline before --set incast.size=2MB"), &mine)
            .expect(2, &["`s` was another"]);
        evaluate(&sandbox, &format!("{flags} --baseline before"), &[kind, "other=sh mine.sh"])
            .expect(2, &["`mine` is not in this evaluation"]);

        sandbox.write("mine.sh", script(&format!("\"{key}\":{}", ramp(1))));
        evaluate(&sandbox, &format!("{flags} --baseline before --junit j.xml --out after"), &mine)
            .expect(1, &["REGRESSION mine on s", "tail_us is", "The worst case alone"]);
        assert_eq!(sandbox.read("j.xml").matches("<failure").count(), 1);
        let after = sandbox.json("after/evaluation.json");
        let words = shlex::split(after["reproduce"].as_str().unwrap()).unwrap();
        let again =
            Ran::from(sandbox.command("").args(&words[1..]).arg("--json").output().unwrap()).json();
        let seed = at(&again, "/terms/seeds/0") as usize;
        assert_eq!(
            again["heuristics"][0]["cases"][0]["runs"][0],
            after["heuristics"][0]["cases"][0]["runs"][seed - 1]
        );
        // The other way round it is a gain.
        sandbox.write("mine.sh", script(&format!("\"{key}\":{}", ramp(20_000_000))));
        evaluate(&sandbox, &format!("{flags} --baseline after"), &mine).expect(0, &["PASS"]);
        sandbox.write(
            "mine.sh",
            script(&format!(r#""{key}":{{"switch.queues.3.egress.limit":9000}}"#)),
        );
        evaluate(&sandbox, &format!("{flags} --baseline before"), &mine)
            .expect(1, &["fails on 3 of 3 seeds, and did on 0"]);
    }
}

#[test]
fn one_that_misbehaves_fails_its_own_case_and_leaves_no_process() {
    let sandbox = sandbox();
    let greeting = "sleep 300 & echo $! >> pids; echo $$ >> pids; read start; echo '{\"protocol\":1}'; read line";
    let cases = [
        (
            "crash",
            format!("{greeting}; exec >&-; echo 'out of ideas' >&2; exit 3")
                .replace("sleep 300", "sleep 300 >&-"),
            "ended with exit status: 3 before it answered, and last said `out of ideas`",
        ),
        ("flood", format!("{greeting}; yes | tr -d '\\n'"), "over the limit of 1 MiB"),
        (
            "babble",
            format!("{greeting}; yes '{{\"step\":0,\"set\":{{}}}}'"),
            "does not have \"step\": 1",
        ),
        ("chatter", format!("{greeting}; echo hello; wait"), "`hello`, which is not a JSON object"),
        ("future", "read start; echo '{\"protocol\":3}'".into(), "its first answer was"),
        ("impossible", script(r#""set":{"switch.queues.3.ecn.kmin":"1GB"}"#), "above Kmax"),
        ("fine", format!("sleep 300 & echo $! >> pids\n{}", script(r#""set":{}"#)), ""),
    ];
    let mut more = vec!["--online".into(), "./missing".to_owned()];
    for (name, text, _) in &cases {
        sandbox.write(name, text);
        more.extend(["--online".into(), format!("sh {name}")]);
    }
    let outcome = evaluate(
        &sandbox,
        "--builtin none --timeout 60s --json",
        &Vec::from_iter(more.iter().map(String::as_str)),
    )
    .expect(1, &["`./missing` cannot be run"])
    .json();
    for (standing, (name, _, why)) in
        outcome["heuristics"].as_array().unwrap()[1..].iter().zip(&cases)
    {
        let failure = standing["cases"][0]["runs"][0]["failure"].as_str().unwrap_or_default();
        assert!(
            standing["name"] == *name
                && failure.contains(why)
                && failure.is_empty() == why.is_empty(),
            "{name}: {failure}"
        );
    }
    assert_eq!(
        outcome["heuristics"][7]["cases"][0]["runs"],
        outcome["heuristics"][8]["cases"][0]["runs"]
    );

    // Alone, because a slow but healthy program could reach so short a timeout too.
    sandbox.write("hang", format!("{greeting}; wait"));
    evaluate(&sandbox, "--builtin none --timeout 500ms", &["--online", "sh hang"])
        .expect(1, &["FAILED hang on s, seed 1", "no answer in 0.5 s"]);

    // A killed process ends only when it is next scheduled, which may be after rocelab has ended.
    // A zombie has no working directory, and a process that reuses the id has another.
    let folder = sandbox.path("").canonicalize().unwrap();
    let is_alive =
        |pid: &str| std::fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd == folder);
    wait_for(|| !sandbox.read("pids").lines().any(is_alive));
}

#[test]
#[ignore = "needs python3"]
fn the_python_examples_run() {
    let sandbox = Sandbox::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/heuristics");
    let mut command = sandbox.command("evaluate all-to-all --builtin none --seeds 2 --json");
    command.args([
        "--offline",
        &format!("python3 '{folder}/bisect_kmin.py'"),
        "--online",
        &format!("python3 '{folder}/back_off.py'"),
    ]);
    let outcome =
        Ran::from(command.output().unwrap()).expect(0, &["bisect_kmin", "back_off"]).json();
    // A range of 256 is under 1.2 once its logarithm has been halved five times.
    assert_eq!(at(&outcome, "/heuristics/0/cases/0/runs/0/trials"), 5.0);
    assert_ne!(at(&outcome, "/heuristics/1/change/mean"), 0.0);
}

#[test]
fn the_gate_does_not_pass_what_it_has_not_compared() {
    let sandbox = sandbox();
    let mine = ["--online", "sh mine.sh"];
    sandbox.write("mine.sh", "exit 1");
    evaluate(&sandbox, "--builtin none --out broken", &mine)
        .expect(1, &["FAILED mine on s, seed 1"]);
    sandbox.write("mine.sh", script(r#""set":{}"#));
    evaluate(&sandbox, "--builtin none --baseline broken", &mine)
        .expect(2, &["`mine` failed on s"]);
    evaluate(&sandbox, "--builtin none --out before", &mine).expect(0, &[]);
    evaluate(&sandbox, "incast --builtin none --baseline before", &mine)
        .expect(2, &["no scenario `incast`"]);
    evaluate(
        &sandbox,
        "--builtin none --baseline before",
        &[mine, ["--online", "new=sh mine.sh"]].concat(),
    )
    .expect(0, &["`new` is not in the baseline"]);

    // One seed of the baseline did not finish, and the other two took half as long.
    let mut before = sandbox.json("before/evaluation.json");
    for (seed, run) in
        before["heuristics"][0]["cases"][0]["runs"].as_array_mut().unwrap().iter_mut().enumerate()
    {
        run["objective"] = (seed > 0).then(|| at(run, "/objective") / 2.0).into();
    }
    sandbox.write("edited.json", before.to_string());
    evaluate(&sandbox, "--builtin none --baseline edited.json", &mine)
        .expect(1, &["is 100.0% worse"]);

    sandbox.write("mine.sh", script(r#""set":{"switch.queues.3.ecn.kmin":"1GB"}"#));
    evaluate(&sandbox, "--builtin none --delay 1s", &mine)
        .expect(1, &["\n  switch.queues.3.ecn.kmin: Kmin"]);
}
