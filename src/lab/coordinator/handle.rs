//! One agent as the coordinator sees it: its process, and the threads on its three pipes.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::launcher::agent_command;
use super::process::Process;
use crate::lab::Lab;
use crate::lab::file::LabHost;
use crate::lab::protocol::{HEARTBEAT, Reply, Request};
use crate::scenario::Error;

/// How many lines of an agent's other output are kept, to explain why it exited.
const TAIL_LINES: usize = 4;

pub(super) struct AgentHandle {
    /// The host and its machine, such as `host3 (gpu04)`.
    pub name: String,
    pub lab_host: LabHost,
    pub process: Process,
    /// The agent's process id on its own machine, once it has said hello.
    pub pid: Option<u32>,
    pub last_heard: Instant,
    /// The count in the agent's last heartbeat.
    pub progress: u64,
    /// Dropping this closes the agent's standard input, which ends the agent.
    pub requests: Option<Sender<Request>>,
    output_tail: OutputTail,
    /// Disconnects once all of standard error is in `output_tail`.
    stderr_closed: mpsc::Receiver<()>,
}

impl AgentHandle {
    /// Starts an agent. Each of its replies goes to `replies` with `index`, and then `None` when
    /// its output closes.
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
                "install that program, or check `launcher`, `program` and `prefix` in the lab file",
            )
        })?;
        let child = &mut process.0;
        let ((input, output), errors) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .zip(child.stderr.take())
            .expect("piped above");
        let (requests, queued) = mpsc::channel();
        let output_tail = OutputTail::default();
        let tail = output_tail.clone();
        let (stderr_open, stderr_closed) = mpsc::channel();
        std::thread::spawn(move || {
            lines(errors).for_each(|line| tail.push(&line));
            drop(stderr_open);
        });
        let tail = output_tail.clone();
        std::thread::spawn(move || read_replies(output, index, &replies, &tail));
        std::thread::spawn(move || write_requests(input, &queued));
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
            stderr_closed,
        })
    }

    /// Explains why an agent's output has closed.
    pub fn exit_error(&mut self) -> Error {
        let status = self.process.wait_until(Instant::now() + Duration::from_secs(5));
        // Bounded, because a process that the launcher left behind may hold the pipe open.
        let _ = self.stderr_closed.recv_timeout(Duration::from_secs(2));
        let output = self.output_tail.joined();
        let how = status.map_or(String::new(), |status| format!(" ({status})"))
            + if output.is_empty() { "" } else { ": " }
            + &output;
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

/// The last lines that an agent printed outside the protocol, newest first.
#[derive(Clone, Default)]
struct OutputTail(Arc<Mutex<VecDeque<String>>>);

impl OutputTail {
    fn push(&self, line: &[u8]) {
        let mut lines = self.0.lock().expect("no holder panics");
        lines.push_front(String::from_utf8_lossy(&line[..line.len().min(200)]).trim().into());
        lines.truncate(TAIL_LINES);
    }

    fn joined(&self) -> String {
        Vec::from_iter(self.0.lock().expect("no holder panics").iter().rev().cloned()).join(" / ")
    }
}

fn lines(pipe: impl Read) -> impl Iterator<Item = Vec<u8>> {
    BufReader::new(pipe).split(b'\n').map_while(Result::ok)
}

fn read_replies(
    output: ChildStdout,
    index: usize,
    replies: &Sender<(usize, Option<Reply>)>,
    tail: &OutputTail,
) {
    for line in lines(output) {
        // A login script may print things of its own first.
        match serde_json::from_slice(&line) {
            Ok(reply) => _ = replies.send((index, Some(reply))),
            Err(_) if line.is_empty() => {}
            Err(_) => tail.push(&line),
        }
    }
    let _ = replies.send((index, None));
}

/// Writes each request as a line, and an empty line as a heartbeat while there is none.
fn write_requests(mut input: ChildStdin, queued: &Receiver<Request>) {
    loop {
        let line = match queued.recv_timeout(HEARTBEAT) {
            Ok(request) => serde_json::to_string(&request).expect("a request has only text keys"),
            Err(RecvTimeoutError::Timeout) => String::new(),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if input.write_all((line + "\n").as_bytes()).is_err() {
            return;
        }
    }
}
