//! One agent as the coordinator sees it: its process, and the threads on its three pipes.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::process::{Process, quoted};
use crate::lab::Lab;
use crate::lab::file::{Launcher, Station};
use crate::lab::protocol::{BEAT, Order, Report};
use crate::scenario::Error;

/// The lines of an agent's other output that are kept, to explain its end.
const LAST_WORDS: usize = 4;

pub(super) struct Member {
    /// `host3 (gpu04)`.
    pub name: String,
    pub station: Station,
    pub process: Process,
    /// On its own machine, once it has said hello.
    pub id: Option<u32>,
    pub heard: Instant,
    pub progress: u64,
    /// Dropping this closes its standard input, which ends it.
    pub orders: Option<Sender<Order>>,
    last_words: Arc<Mutex<VecDeque<String>>>,
}

/// What runs `words` on a machine.
pub(super) fn launch_command(lab: &Lab, machine: &str, words: &[String]) -> Vec<String> {
    let own = |words: &[&str]| Vec::from_iter(words.iter().map(|&word| word.to_owned()));
    let options = lab.launcher_options.clone();
    match lab.launcher {
        Launcher::Local => words.into(),
        // The first value of an option counts, so the user's come first. The remote shell reads the last word.
        Launcher::Ssh => [
            own(&["ssh"]),
            options,
            own(&["-T", "-o", "BatchMode=yes", "--", machine, &format!("exec {}", quoted(words))]),
        ]
        .concat(),
        Launcher::Srun => [
            own(&[
                "srun",
                "--nodes=1",
                "--ntasks=1",
                "--overlap",
                &format!("--nodelist={machine}"),
            ]),
            options,
            own(&["--"]),
            words.into(),
        ]
        .concat(),
    }
}

pub(super) fn agent_command(lab: &Lab, station: &Station) -> Vec<String> {
    launch_command(
        lab,
        &station.machine,
        &[&station.prefix[..], &[lab.program.clone(), "agent".into()]].concat(),
    )
}

fn lines(pipe: impl Read) -> impl Iterator<Item = Vec<u8>> {
    BufReader::new(pipe).split(b'\n').map_while(Result::ok)
}

impl Member {
    /// Its reports come to `inbox` with its `index`, and then `None` when it has gone.
    pub fn launch(
        lab: &Lab,
        host: &str,
        station: Station,
        index: usize,
        inbox: Sender<(usize, Option<Report>)>,
    ) -> Result<Self, Error> {
        let words = agent_command(lab, &station);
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
        let (orders, queued) = mpsc::channel();
        let last_words = Arc::<Mutex<VecDeque<String>>>::default();
        let kept = Arc::clone(&last_words);
        let keep = move |line: Vec<u8>| {
            let mut kept = kept.lock().expect("no holder panics");
            kept.push_front(String::from_utf8_lossy(&line[..line.len().min(200)]).trim().into());
            kept.truncate(LAST_WORDS);
        };
        let keep_too = keep.clone();
        std::thread::spawn(move || lines(errors).for_each(keep_too));
        std::thread::spawn(move || {
            for line in lines(output) {
                // A login script may print things of its own first.
                match serde_json::from_slice(&line) {
                    Ok(report) => _ = inbox.send((index, Some(report))),
                    Err(_) if line.is_empty() => {}
                    Err(_) => keep(line),
                }
            }
            let _ = inbox.send((index, None));
        });
        std::thread::spawn(move || {
            loop {
                let line = match queued.recv_timeout(BEAT) {
                    Ok(order) => {
                        serde_json::to_string::<Order>(&order).expect("an order has only text keys")
                    }
                    Err(RecvTimeoutError::Timeout) => String::new(),
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                if input.write_all((line + "\n").as_bytes()).is_err() {
                    return;
                }
            }
        });
        let name = format!("{host} ({})", station.machine);
        Ok(Self {
            name,
            station,
            process,
            id: None,
            heard: Instant::now(),
            progress: 0,
            orders: Some(orders),
            last_words,
        })
    }

    /// Once its output has closed.
    pub fn obituary(&mut self) -> Error {
        let status = self.process.wait_until(Instant::now() + Duration::from_secs(1));
        std::thread::sleep(Duration::from_millis(50));
        let words =
            Vec::from_iter(self.last_words.lock().expect("no holder panics").iter().rev().cloned())
                .join(" / ");
        let how = status.map_or(String::new(), |status| format!(" ({status})"))
            + if words.is_empty() { "" } else { ": " }
            + &words;
        match self.id {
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
