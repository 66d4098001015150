//! Agents over ssh.

use std::net::TcpListener;
use std::process::{Child, Command};

use serde_json::json;

use super::double::{Double, signal};
use crate::support::*;

struct Sshd(Child);

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Starts sshd on a free port. `None` if it ended, as it does when the port is taken first.
fn listen(sandbox: &Sandbox) -> Option<(Sshd, u16)> {
    let [host, user, config, pid] = ["host_key", "user_key", "sshd_config", "sshd.pid"]
        .map(|name| sandbox.path(name).display().to_string());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    sandbox.write("sshd_config", format!("ListenAddress 127.0.0.1:{port}\nHostKey {host}\nAuthorizedKeysFile {user}.pub\nStrictModes no\nPasswordAuthentication no\nPidFile {pid}\n"));
    let mut server =
        Sshd(Command::new("/usr/sbin/sshd").args(["-D", "-f", &config]).spawn().unwrap());
    // sshd writes this file once it has bound the port.
    let is_listening = || sandbox.path("sshd.pid").exists();
    wait_for(|| is_listening() || server.0.try_wait().unwrap().is_some());
    is_listening().then_some((server, port))
}

/// A server of the test's own on loopback, and the options that reach it.
fn sshd(sandbox: &Sandbox) -> (Sshd, Vec<String>) {
    let [host, user, known] = ["host_key", "user_key", "known_hosts"]
        .map(|name| sandbox.path(name).display().to_string());
    for key in [&host, &user] {
        assert!(
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f", key])
                .status()
                .unwrap()
                .success()
        );
    }
    let (server, port) = (0..5).find_map(|_| listen(sandbox)).expect("sshd starts");
    sandbox.write("known_hosts", format!("[127.0.0.1]:{port} {}", sandbox.read("host_key.pub")));
    let options = format!(
        "-F /dev/null -p {port} -i {user} -o IdentitiesOnly=yes -o UserKnownHostsFile={known}"
    );
    (server, options.split(' ').map(String::from).collect())
}

#[test]
#[ignore = "needs sshd, a C compiler and the headers of libibverbs"]
fn agents_run_over_a_real_sshd_and_its_troubles_are_named() {
    let double = Double::new(&lone("1MB"));
    let (_server, options) = sshd(&double.0);
    let trap = double.0.path("trap");
    // A shell that read this name unquoted would fail to find the program.
    let program = double.0.path("it's a \"name\"; `false` $HOME *");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rocelab"), &program).unwrap();
    let lab = |key: &str, value: serde_json::Value, gid: u8| {
        let hosts = json!({ "host[0-1]": { "machine": "127.0.0.1", "device": "mlx5_[0-1]", "gid_index": gid } });
        let mut keys = json!({ "hosts": hosts, "launcher_options": options, "program": program });
        keys[key] = value;
        double.lab(&keys);
    };
    lab("patience", "8s".into(), 3);
    assert_eq!(
        double.run("replay --verify --json").expect(0, &[]).json()["totals"]["payload_bytes"],
        1_000_000
    );
    for (name, said) in [("KILL", "died"), ("STOP", "has been silent")] {
        let replay = double.under_way();
        signal(name, double.agents().last().unwrap());
        double.finish(replay).expect(1, &["(127.0.0.1)", said, "finished repeat"]);
        std::fs::remove_dir_all(double.0.path("lab")).unwrap();
    }
    lab("launcher", "ssh".into(), 0);
    double.run("replay").expect(2, &["GID 0 of mlx5_", "is RoCEv1"]);
    lab("library", "./nothing.so".into(), 3);
    double.run("replay").expect(2, &["libibverbs cannot be loaded"]);
    lab("program", format!("x; touch {}", trap.display()).into(), 3);
    double.run("replay").expect(2, &["did not start", "127"]);
    assert!(!trap.exists());
    double.0.write("user_key.pub", "");
    double.run("replay").expect(2, &["did not start", "Permission denied"]);
}
