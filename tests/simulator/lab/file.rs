//! The lab file, and what needs no device.

use crate::support::*;

fn dry_run(lab: &str) -> Ran {
    let sandbox = Sandbox::with(&incast("1MB"));
    sandbox.write("lab.json", lab);
    let ran = sandbox.rocelab("replay s.json --lab lab.json --dry-run --out lab");
    assert!(!sandbox.path("lab").exists());
    ran
}

#[test]
fn a_dry_run_prints_each_hosts_command_with_names_quoted() {
    let hosts = r#""hosts": { "host[0-4]": { "machine": "gpu[08-12]", "device": "mlx5_1:2", "prefix": "numactl -N 1" } }"#;
    dry_run(&format!(r#"{{ {hosts}, "program": "/opt/my tools/$(id)" }}"#)).expect(
        0,
        &[
            r#"host2 on mlx5_1:2: ssh -T -o 'BatchMode=yes' -- gpu10 "#,
            r#"exec numactl -N 1 '/opt/my tools/"#,
        ],
    );
    dry_run(&format!(r#"{{ {hosts}, "Launcher": "SRUN", "launcher_options": ["--jobid", 7], "program": "rocelab" }}"#))
        .expect(0, &["'--nodelist=gpu08' --jobid 7 -- numactl -N 1 rocelab agent"]);
    dry_run(r#"{ "hosts": { "host[0-4]": { "device": "rxe[0-4]" } }, "program": "p" }"#)
        .expect(0, &["host4 on rxe4:1: p agent"]);
}

#[test]
fn a_bad_lab_file_is_refused_by_its_cause() {
    let of_all = |entry: &str| format!(r#""hosts": {{ "host[0-4]": {{ {entry} }} }}"#);
    let good = of_all(r#""device": "a""#);
    for (keys, cause) in [
        (r#""hosts": { "host[0-3]": { "device": "a" } }"#.into(), "nothing stands for host4"),
        (
            r#""hosts": { "host[0-4]": { "device": "a" }, "host2": { "device": "b" } }"#.into(),
            "host2 is given twice",
        ),
        (of_all(r#""machine": "-oProxyCommand=x", "device": "a""#), "machine"),
        (of_all(r#""machine": "a;reboot", "device": "a""#), "machine"),
        (of_all(r#""machine": "m[1-2]", "device": "a""#), "2 machines for 5 hosts"),
        (of_all(r#""device": "a[0-2]""#), "cannot be dealt out"),
        (of_all(r#""device": "a", "gid": 3"#), "did you mean `gid_index`"),
        (of_all(r#""device": "a", "address": "10.0.0""#), "not an address"),
        (format!(r#"{good}, "launcher": "ssh""#), "needs a `machine`"),
        (format!(r#"{good}, "apply": "./a.sh""#), "come as a pair"),
        (format!(r#"{good}, "version": 2"#), "reads format 1"),
    ] {
        dry_run(&format!("{{ {keys} }}")).expect(2, &["lab.json", cause]);
    }
}

#[test]
fn what_a_replay_cannot_do_is_refused_before_any_agent_starts() {
    let sandbox = Sandbox::with(&incast("1MB"));
    sandbox.write(
        "lab.json",
        r#"{ "hosts": { "host[0-4]": { "device": "a" } }, "program": "./nothing" }"#,
    );
    let replay = |flags: &str| sandbox.rocelab(&format!("replay s.json --lab lab.json {flags}"));
    replay(r#"--set faults.0={"kind":"link_down","on":"host1"}"#)
        .expect(2, &["cannot cause faults"]);
    replay("--vary switch.queues.3.ecn.kmin=10KB,20KB")
        .expect(2, &["rocelab never does that itself"]);
    replay("--vary incast.size=1..9999:9999").expect(2, &["over the limit"]);
    replay("").expect(2, &["cannot start ./nothing"]);
}

#[test]
fn a_missing_library_is_named() {
    let sandbox = Sandbox::with(&lone("1MB"));
    sandbox.write(
        "lab.json",
        r#"{ "hosts": { "host[0-1]": { "device": "a" } }, "library": "./libibverbs.so.1" }"#,
    );
    sandbox
        .rocelab("replay s.json --lab lab.json")
        .expect(2, &["(localhost): libibverbs cannot be loaded", "install libibverbs1"]);
}

#[test]
fn an_agent_of_another_version_or_one_that_never_speaks_is_named() {
    let sandbox = Sandbox::with(&lone("1MB"));
    for (script, said) in [
        (
            r#"echo Welcome; echo '{"hello":{"version":"0.0.1","process":1}}'; cat >/dev/null"#,
            "has rocelab 0.0.1",
        ),
        ("echo no such program >&2; exit 127", "did not start (exit status: 127): no such program"),
        ("cat >/dev/null", "has not started within"),
    ] {
        let patience = if script.starts_with("cat") { "1s" } else { "60s" };
        let lab = serde_json::json!({ "hosts": { "host[0-1]": { "device": "a", "prefix": ["sh", "-c", script] } }, "patience": patience });
        sandbox.write("lab.json", lab.to_string());
        sandbox.rocelab("replay s.json --lab lab.json").expect(2, &[said]);
    }
}
