//! A heuristic in a child process. Whatever the program does, only its own case fails.
//!
//! The errors' texts are stored in `evaluation.json`.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use super::offline::Criteria;
use super::protocol::{HeuristicRequest, VERSIONS};
use super::watchdog::Watchdog;
use super::{Context, Failure, Offline, Online, Proposal, Settings, Trial};
use crate::Error;
use crate::lab::coordinator::Process;
use crate::results::Observation;

/// The longest line that a program may write.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// How long a program may take to end by itself, once its input is closed.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);
/// The longest wait for a failed program's exit status, and for the end of its standard error.
/// Both come at once unless the machine is busy, and the failure's text depends on them.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long rocelab waits for a signal of its own after a signal has ended the program.
const SIGNAL_WAIT: Duration = Duration::from_secs(1);

/// How a heuristic's program is run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Supervision {
    /// The longest wait for each answer.
    pub timeout: Duration,
    /// Whether the program's standard error is passed on.
    pub is_verbose: bool,
}

/// A running program, which is an [`Offline`] or an [`Online`] heuristic. Dropping this kills its
/// process group.
pub(crate) struct ChildHeuristic<'a> {
    process: Process,
    _watchdog: Option<Watchdog>,
    requests: Option<Sender<Vec<u8>>>,
    replies: Receiver<Vec<u8>>,
    /// The last line of the program's standard error, once that has ended.
    last_error_line: Receiver<String>,
    timeout: Duration,
    interrupted: &'a AtomicBool,
    step: u64,
    /// Whether the program speaks version 2, and so is told of a run's end and can take another.
    is_reusable: bool,
}

/// A heuristic's command, and those of its processes that are between two runs.
pub(crate) struct Program<'a> {
    words: &'a [String],
    supervision: Supervision,
    interrupted: &'a AtomicBool,
    idle: Mutex<Vec<ChildHeuristic<'a>>>,
}

impl<'a> Program<'a> {
    pub fn new(words: &'a [String], supervision: Supervision, interrupted: &'a AtomicBool) -> Self {
        Self { words, supervision, interrupted, idle: Mutex::default() }
    }

    /// Starts a run in an idle process, or else in a new one. `parameters` are those of its kind.
    pub fn start(
        &self,
        context: &Context,
        criteria: Criteria,
        mut parameters: Value,
    ) -> Result<ChildHeuristic<'a>, Error> {
        parameters["objective"] = criteria.objective.to_string().into();
        parameters["constraints"] =
            criteria.constraints.iter().map(|each| each.text.as_str()).collect();
        let idle = self.idle.lock().expect("no holder panics").pop();
        let spawn = || ChildHeuristic::spawn(self.words, self.supervision, self.interrupted);
        let mut child = idle.map_or_else(spawn, Ok)?;
        child.greet(context, parameters).map(|()| child)
    }

    /// Tells a process of the end of its run and keeps it for another, if it speaks version 2.
    pub fn end(
        &self,
        mut child: ChildHeuristic<'a>,
        reward: f64,
        trial: impl FnOnce() -> Trial,
    ) -> Result<(), Error> {
        if child.is_reusable {
            let trial = Box::new(trial());
            child.exchange(&HeuristicRequest::End { step: child.step, reward, trial })?;
            self.idle.lock().expect("no holder panics").push(child);
        }
        Ok(())
    }
}

impl<'a> ChildHeuristic<'a> {
    /// Runs `words`, without a shell.
    fn spawn(
        words: &[String],
        supervision: Supervision,
        interrupted: &'a AtomicBool,
    ) -> Result<Self, Error> {
        let errors = if supervision.is_verbose { Stdio::inherit() } else { Stdio::piped() };
        let process = Process::spawn(words, |command| {
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors)
        });
        let mut process = process.map_err(|cause| {
            Error::new(
                "",
                format!("`{}` cannot be run: {cause}", words[0]),
                "check its path from the working directory",
            )
        })?;
        let watchdog = Watchdog::start(&process.0);
        let (input, output) =
            process.0.stdin.take().zip(process.0.stdout.take()).expect("both are pipes");
        let (requests, replies) = spawn_pipe_thread(input, output);
        let errors = process.0.stderr.take();
        let (send_line, last_error_line) = channel();
        std::thread::spawn(move || send_line.send(errors.map(last_line).unwrap_or_default()));
        Ok(Self {
            process,
            _watchdog: watchdog,
            requests: Some(requests),
            replies,
            last_error_line,
            timeout: supervision.timeout,
            interrupted,
            step: 0,
            is_reusable: false,
        })
    }

    /// Exchanges a run's first lines.
    fn greet(&mut self, context: &Context, parameters: Value) -> Result<(), Error> {
        self.step = 0;
        let reply = self.ask(&HeuristicRequest::Start {
            protocol: 1,
            protocols: VERSIONS.into(),
            context: Cow::Borrowed(context),
            parameters,
        })?;
        let version = reply.get("protocol").and_then(Value::as_u64);
        self.is_reusable = version == Some(2);
        if version.is_none_or(|version| !VERSIONS.contains(&version)) {
            return Err(self.fail(
                format!("its first answer was {}", excerpt(&Value::from(reply).to_string())),
                "answer the start with {\"protocol\": 1} or {\"protocol\": 2}",
            ));
        }
        Ok(())
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// Sends a request, and returns the JSON object that answers it.
    fn ask(&mut self, request: &HeuristicRequest) -> Result<Map<String, Value>, Error> {
        let mut line = serde_json::to_vec(request).expect("a request has only text keys");
        line.push(b'\n');
        let _ = self.requests.as_ref().map(|requests| requests.send(line));
        let line = self.receive_line()?;
        if line.is_empty() {
            return Err(self.ended_early());
        }
        if line.len() as u64 == MAX_LINE_BYTES {
            return Err(self.fail(
                "it wrote a line that is over the limit of 1 MiB".into(),
                "write only answers to standard output",
            ));
        }
        serde_json::from_slice(&line).map_err(|_| {
            self.fail(
                format!(
                    "it wrote `{}`, which is not a JSON object",
                    excerpt(&String::from_utf8_lossy(&line))
                ),
                "write all else to standard error",
            )
        })
    }

    /// The next line of the program's output, which is empty once that has closed.
    fn receive_line(&mut self) -> Result<Vec<u8>, Error> {
        let began = Instant::now();
        loop {
            match self.replies.recv_timeout(Duration::from_millis(20)) {
                Ok(line) => return Ok(line),
                Err(RecvTimeoutError::Timeout)
                    if began.elapsed() < self.timeout && !self.is_interrupted() => {}
                Err(_) => {
                    return Err(self.fail(
                        format!("it gave no answer in {} s", self.timeout.as_secs_f64()),
                        "flush its output after each line, or raise --timeout",
                    ));
                }
            }
        }
    }

    /// The error for a program that closed its output before it answered.
    fn ended_early(&mut self) -> Error {
        let deadline = Instant::now() + EXIT_TIMEOUT;
        let gives_up = || Instant::now() >= deadline || self.interrupted.load(Ordering::Relaxed);
        let status = self.process.wait(gives_up);
        // Slurm ends a job by signalling each process in turn. If rocelab's own signal follows, the
        // run counts as interrupted, and not as a failure of the program.
        if status.is_some_and(|status| status.code().is_none_or(|code| code > 128)) {
            let deadline = Instant::now() + SIGNAL_WAIT;
            while Instant::now() < deadline && !self.is_interrupted() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        let ending =
            status.map_or("closed its output".into(), |status| format!("ended with {status}"));
        self.fail(format!("it {ending} before it answered"), "--verbose shows all that it says")
    }

    /// Like [`Self::ask`], and checks and removes the `step` that ties the answer to the request.
    fn exchange(&mut self, request: &HeuristicRequest) -> Result<Map<String, Value>, Error> {
        let mut reply = self.ask(request)?;
        if reply.shift_remove("step") != Some(self.step.into()) {
            return Err(self.fail(
                format!("its answer to step {0} does not have \"step\": {0}", self.step),
                "answer each request once, with its step",
            ));
        }
        self.step += 1;
        Ok(reply)
    }

    /// Kills the program, and adds the last line of its standard error to `cause`.
    fn fail(&mut self, cause: String, remedy: &str) -> Error {
        self.process.kill_group();
        let line = self.last_error_line.recv_timeout(EXIT_TIMEOUT).unwrap_or_default();
        if line.is_empty() {
            return Error::new("", cause, remedy);
        }
        Error::new("", format!("{cause}, and last said `{}`", excerpt(&line)), remedy)
    }
}

/// Starts the thread that writes each request and reads one line in reply. Either pipe may block
/// for ever, so the thread that keeps the timeout touches neither.
fn spawn_pipe_thread(
    mut input: ChildStdin,
    output: ChildStdout,
) -> (Sender<Vec<u8>>, Receiver<Vec<u8>>) {
    let (requests, to_write) = channel::<Vec<u8>>();
    let (send_reply, replies) = channel();
    std::thread::spawn(move || {
        let mut output = BufReader::new(output);
        for request in to_write {
            // A program that has ended may have answered first.
            let _ = input.write_all(&request);
            let mut line = Vec::new();
            let _ = output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line);
            let _ = send_reply.send(line);
        }
    });
    (requests, replies)
}

fn excerpt(text: &str) -> String {
    text.trim().chars().take(160).collect()
}

/// The last line that is not blank.
fn last_line(errors: impl Read) -> String {
    let mut errors = BufReader::new(errors);
    let mut line = Vec::new();
    let mut last = Vec::new();
    while let io::Result::Ok(1..) = errors.by_ref().take(4096).read_until(b'\n', &mut line) {
        if !line.trim_ascii().is_empty() {
            std::mem::swap(&mut line, &mut last);
        }
        line.clear();
    }
    String::from_utf8_lossy(&last).into()
}

impl Offline for ChildHeuristic<'_> {
    fn propose(&mut self, last: Option<&Trial>, trials_left: u64) -> Result<Proposal, Failure> {
        let reply = self.exchange(&HeuristicRequest::Propose {
            step: self.step,
            trials_left,
            last: last.cloned().map(Box::new),
        })?;
        Ok(serde_json::from_value(reply.into()).map_err(|cause| {
            self.fail(
                format!("its answer is no proposal: {cause}"),
                "give the step, and an object of settings under `try` or `choose`",
            )
        })?)
    }
}

impl Online for ChildHeuristic<'_> {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        let mut reply = self.exchange(&HeuristicRequest::Observe {
            step: self.step,
            observation: Cow::Borrowed(observation),
        })?;
        let settings = reply
            .shift_remove("set")
            .filter(|_| reply.is_empty())
            .and_then(|settings| serde_json::from_value(settings).ok());
        Ok(settings.ok_or_else(|| {
            self.fail(
                "its answer is no change".into(),
                "give the step, and an object of settings under `set`, which may be empty",
            )
        })?)
    }
}

impl Drop for ChildHeuristic<'_> {
    fn drop(&mut self) {
        // Dropping the sender closes the program's input.
        self.requests = None;
        self.process.wait_until(Instant::now() + SHUTDOWN_GRACE);
        self.process.kill_group();
    }
}
