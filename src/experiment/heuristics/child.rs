//! A heuristic in another process, which may do anything and must not take the rest with it.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use super::protocol::{Request, VERSION};
use super::{Context, Failure, Offline, Online, Proposal, Settings, Trial};
use crate::Error;
use crate::lab::coordinator::Process;
use crate::results::Observation;

const LINE_BYTES: u64 = 1 << 20;
/// How long a program may take to end by itself, once its input is closed.
const GRACE: Duration = Duration::from_millis(500);
/// The longest wait for a failed program's exit status, and for the end of its standard error.
/// Both come at once unless the machine is busy, and the failure's text depends on them.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Supervision {
    /// For each answer.
    pub timeout: Duration,
    /// Whether its standard error is passed on.
    pub is_verbose: bool,
}

pub(crate) struct Child<'a> {
    process: Process,
    requests: Option<Sender<Vec<u8>>>,
    replies: Receiver<Vec<u8>>,
    /// The last line of its standard error, once that has ended.
    last_words: Receiver<String>,
    timeout: Duration,
    is_interrupted: &'a dyn Fn() -> bool,
    step: u64,
}

impl<'a> Child<'a> {
    /// `words` go to no shell.
    pub fn start(
        words: &[String],
        context: &Context,
        terms: Value,
        supervision: Supervision,
        is_interrupted: &'a dyn Fn() -> bool,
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
        let (mut input, output) =
            process.0.stdin.take().zip(process.0.stdout.take()).expect("both are pipes");
        let (requests, to_write) = channel::<Vec<u8>>();
        let (read, replies) = channel();
        let (said, last_words) = channel();
        // Either pipe may block for ever, so neither is touched by the thread that keeps the time.
        std::thread::spawn(move || {
            let mut output = BufReader::new(output);
            for request in to_write {
                // One that has gone may have answered first.
                let _ = input.write_all(&request);
                let mut line = Vec::new();
                let _ = output.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line);
                let _ = read.send(line);
            }
        });
        let errors = process.0.stderr.take();
        std::thread::spawn(move || said.send(errors.map(last_line).unwrap_or_default()));
        let mut child = Self {
            process,
            requests: Some(requests),
            replies,
            last_words,
            timeout: supervision.timeout,
            is_interrupted,
            step: 0,
        };
        let reply = child.ask(&Request::Start {
            protocol: VERSION,
            context: Cow::Borrowed(context),
            terms,
        })?;
        if reply.get("protocol") != Some(&VERSION.into()) {
            return Err(child.broke(
                format!("its first answer was {}", excerpt(&Value::from(reply).to_string())),
                &format!("answer the start with {{\"protocol\": {VERSION}}}"),
            ));
        }
        Ok(child)
    }

    fn ask(&mut self, request: &Request) -> Result<Map<String, Value>, Error> {
        let mut line = serde_json::to_vec(request).expect("it has only text keys");
        let began = Instant::now();
        line.push(b'\n');
        let _ = self.requests.as_ref().map(|requests| requests.send(line));
        let line = loop {
            match self.replies.recv_timeout(Duration::from_millis(20)) {
                Err(RecvTimeoutError::Timeout)
                    if began.elapsed() < self.timeout && !(self.is_interrupted)() => {}
                Err(_) => {
                    return Err(self.broke(
                        format!("it gave no answer in {} s", self.timeout.as_secs_f64()),
                        "flush its output after each line, or raise --timeout",
                    ));
                }
                Ok(line) => break line,
            }
        };
        if line.is_empty() {
            let deadline = Instant::now() + EXIT_TIMEOUT;
            let status =
                self.process.wait(|| Instant::now() >= deadline || (self.is_interrupted)());
            // A scheduler that ends a job signals each process in turn, and that is no fault of the first.
            let is_signalled =
                status.is_some_and(|status| status.code().is_none_or(|code| code > 128));
            let until = Instant::now() + Duration::from_secs(1);
            while is_signalled && Instant::now() < until && !(self.is_interrupted)() {
                std::thread::sleep(Duration::from_millis(10));
            }
            let ending =
                status.map_or("closed its output".into(), |status| format!("ended with {status}"));
            return Err(self.broke(
                format!("it {ending} before it answered"),
                "--verbose shows all that it says",
            ));
        }
        if line.len() as u64 == LINE_BYTES {
            return Err(self.broke(
                "it wrote a line that is over the limit of 1 MiB".into(),
                "write only answers to standard output",
            ));
        }
        serde_json::from_slice(&line).map_err(|_| {
            self.broke(
                format!(
                    "it wrote `{}`, which is not a JSON object",
                    excerpt(&String::from_utf8_lossy(&line))
                ),
                "write all else to standard error",
            )
        })
    }

    /// The answer without its step, which shows that it is this request's.
    fn exchange(&mut self, request: &Request) -> Result<Map<String, Value>, Error> {
        let mut reply = self.ask(request)?;
        if reply.shift_remove("step") != Some(self.step.into()) {
            return Err(self.broke(
                format!("its answer to step {0} does not have \"step\": {0}", self.step),
                "answer each request once, with its step",
            ));
        }
        self.step += 1;
        Ok(reply)
    }

    fn broke(&mut self, what: String, remedy: &str) -> Error {
        self.process.kill_group();
        let said =
            self.last_words.recv_timeout(EXIT_TIMEOUT).ok().filter(|words| !words.is_empty());
        Error::new(
            "",
            what + &said
                .map_or(String::new(), |words| format!(", and last said `{}`", excerpt(&words))),
            remedy,
        )
    }
}

fn excerpt(text: &str) -> String {
    text.trim().chars().take(160).collect()
}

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

impl Offline for Child<'_> {
    fn propose(&mut self, last: Option<&Trial>, trials_left: u64) -> Result<Proposal, Failure> {
        let reply = self.exchange(&Request::Propose {
            step: self.step,
            trials_left,
            last: last.cloned().map(Box::new),
        })?;
        Ok(serde_json::from_value(reply.into()).map_err(|cause| {
            self.broke(
                format!("its answer is no proposal: {cause}"),
                "give the step, and an object of settings under `try` or `choose`",
            )
        })?)
    }
}

impl Online for Child<'_> {
    fn act(&mut self, observation: &Observation) -> Result<Settings, Failure> {
        let mut reply = self.exchange(&Request::Observe {
            step: self.step,
            observation: Cow::Borrowed(observation),
        })?;
        let settings = reply
            .shift_remove("set")
            .filter(|_| reply.is_empty())
            .and_then(|settings| serde_json::from_value(settings).ok());
        Ok(settings.ok_or_else(|| {
            self.broke(
                "its answer is no change".into(),
                "give the step, and an object of settings under `set`, which may be empty",
            )
        })?)
    }
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        // This ends its input.
        self.requests = None;
        self.process.wait_until(Instant::now() + GRACE);
        self.process.kill_group();
    }
}
