//! One agent as the coordinator sees it: its process, and the threads on its three pipes.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::process::{Process, quoted};
use crate::lab::Lab;
use crate::lab::file::{LabHost, Launcher};
use crate::lab::protocol::{HEARTBEAT, Reply, Request};
use crate::scenario::Error;

/// The lines of an agent's other output that are kept, to explain its end.
const TAIL_LINES: usize = 4;

pub(super) struct AgentHandle {
    /// `host3 (gpu04)`.
    pub name: String,
    pub lab_host: LabHost,
    pub process: Process,
    /// On its own machine, once it has said hello.
    pub pid: Option<u32>,
    pub last_heard: Instant,
    pub progress: u64,
    /// Dropping this closes its standard input, which ends it.
    pub requests: Option<Sender<Request>>,
    output_tail: Arc<Mutex<VecDeque<String>>>,
}

/// What runs `words` on a machine.
pub(super) fn launch_command(lab: &Lab, machine: &str, words: &[String]) -> Vec<String> {
    let owned = |words: &[&str]| Vec::from_iter(words.iter().map(|&word| word.to_owned()));
    let options = lab.launcher_options.clone();
    match lab.launcher {
        Launcher::Local => words.into(),
        // The first value of an option counts, so the user's come first. The remote shell reads the last word.
        Launcher::Ssh => [
            owned(&["ssh"]),
            options,
            owned(&[
                "-T",
                "-o",
                "BatchMode=yes",
                "--",
                machine,
                &format!("exec {}", quoted(words)),
            ]),
        ]
        .concat(),
        Launcher::Srun => [
            owned(&[
                "srun",
                "--nodes=1",
                "--ntasks=1",
                "--overlap",
                &format!("--nodelist={machine}"),
            ]),
            options,
            owned(&["--"]),
            words.into(),
        ]
        .concat(),
    }
}

pub(super) fn agent_command(lab: &Lab, lab_host: &LabHost) -> Vec<String> {
    launch_command(
        lab,
        &lab_host.machine,
        &[&lab_host.prefix[..], &[lab.program.clone(), "agent".into()]].concat(),
    )
}

fn lines(pipe: impl Read) -> impl Iterator<Item = Vec<u8>> {
    BufReader::new(pipe).split(b'\n').map_while(Result::ok)
}

impl AgentHandle {
    /// Its reports come to `inbox` with its `index`, and then `None` when it has gone.
    pub fn launch(
        lab: &Lab,
        host: &str,
        lab_host: LabHost,
        index: usize,
        replies: Sender<(usize, Option<Reply>)>,
    ) -> Result<Self, Error> {
        let words = agent_command(lab, &lab_host);
        let mut process = Process::spawn(&words, |command| {
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
        })
        .map_err(|cause| {
            Error::new(
                "",
                format!("cannot start {}: {cause}", words[0]),
                "install it, or check `launcher`, `program` and `prefix` in the lab file",
            )
        })?;
        let child = &mut process.0;
        let ((mut input, output), errors) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .zip(child.stderr.take())
            .expect("piped above");
        let (requests, queued) = mpsc::channel();
        let output_tail = Arc::<Mutex<VecDeque<String>>>::default();
        let kept = Arc::clone(&output_tail);
        let keep = move |line: Vec<u8>| {
            let mut kept = kept.lock().expect("no holder panics");
            kept.push_front(String::from_utf8_lossy(&line[..line.len().min(200)]).trim().into());
            kept.truncate(TAIL_LINES);
        };
        let keep_too = keep.clone();
        std::thread::spawn(move || lines(errors).for_each(keep_too));
        std::thread::spawn(move || {
            for line in lines(output) {
                // A login script may print things of its own first.
                match serde_json::from_slice(&line) {
                    Ok(reply) => _ = replies.send((index, Some(reply))),
                    Err(_) if line.is_empty() => {}
                    Err(_) => keep(line),
                }
            }
            let _ = replies.send((index, None));
        });
        std::thread::spawn(move || {
            loop {
                let line = match queued.recv_timeout(HEARTBEAT) {
                    Ok(request) => serde_json::to_string::<Request>(&request)
                        .expect("an order has only text keys"),
                    Err(RecvTimeoutError::Timeout) => String::new(),
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                if input.write_all((line + "\n").as_bytes()).is_err() {
                    return;
                }
            }
        });
        let name = format!("{host} ({})", lab_host.machine);
        Ok(Self {
            name,
            lab_host,
            process,
            pid: None,
            last_heard: Instant::now(),
            progress: 0,
            requests: Some(requests),
            output_tail,
        })
    }

    /// Once its output has closed.
    pub fn exit_error(&mut self) -> Error {
        let status = self.process.wait_until(Instant::now() + Duration::from_secs(1));
        std::thread::sleep(Duration::from_millis(50));
        let words = Vec::from_iter(
            self.output_tail.lock().expect("no holder panics").iter().rev().cloned(),
        )
        .join(" / ");
        let how = status.map_or(String::new(), |status| format!(" ({status})"))
            + if words.is_empty() { "" } else { ": " }
            + &words;
        match self.pid {
            Some(_) => Error::new(
                "",
                format!("the agent of {} died{how}", self.name),
                "look at that machine; the same command goes on from the finished repeats in --out",
            ),
            None => Error::new(
                "",
                format!("the agent of {} did not start{how}", self.name),
                "try the command that --dry-run prints; ssh must need no password, and `program` must be rocelab's path there",
            ),
        }
    }
}
