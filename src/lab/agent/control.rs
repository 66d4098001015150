//! The agent's channel to the coordinator. Background threads do the I/O, and end the agent when
//! the coordinator has gone.

use std::io::{BufRead, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::lab::protocol::{HEARTBEAT, Reply, Request, VERSION};
use crate::scenario::Error;

/// Once the channel has closed, the agent has this long to release its queue pairs itself.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct ControlChannel {
    requests: mpsc::Receiver<Result<Request, Error>>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    progress: AtomicU64,
    /// Heartbeats since the coordinator was last heard.
    silent_beats: AtomicU64,
    max_silent_beats: AtomicU64,
    is_closed: AtomicBool,
}

impl ControlChannel {
    pub fn new() -> Self {
        let (sender, requests) = mpsc::channel();
        let control = Self { requests, state: Arc::default() };
        control.set_timeout(Duration::from_secs(60));
        // A login script may have left a line open.
        let _ = writeln!(std::io::stdout());
        control.send(&Reply::Hello { version: VERSION.into(), process: std::process::id() });
        let [listening, beating, watching] = [(); 3].map(|()| Arc::clone(&control.state));
        std::thread::spawn(move || {
            for line in std::io::stdin().lock().lines().map_while(Result::ok) {
                listening.silent_beats.store(0, Relaxed);
                if !line.trim().is_empty() {
                    let refuse = |cause| {
                        Error::new(
                            "",
                            format!("the agent cannot read this request: {cause}"),
                            "let `rocelab replay` start the agent",
                        )
                    };
                    let _ = sender.send(serde_json::from_str(&line).map_err(refuse));
                }
            }
            listening.is_closed.store(true, Relaxed);
        });
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(HEARTBEAT);
                send(&Reply::Heartbeat(beating.progress.load(Relaxed)));
            }
        });
        // The watchdog thread never writes, since a write can block for ever.
        std::thread::spawn(move || {
            while !watching.is_closed.load(Relaxed)
                && watching.silent_beats.fetch_add(1, Relaxed)
                    < watching.max_silent_beats.load(Relaxed)
            {
                std::thread::sleep(HEARTBEAT);
            }
            watching.is_closed.store(true, Relaxed);
            std::thread::sleep(GRACE);
            std::process::exit(1);
        });
        control
    }

    /// Sets how long the coordinator may be silent.
    pub fn set_timeout(&self, timeout: Duration) {
        self.state.max_silent_beats.store(timeout.div_duration_f64(HEARTBEAT) as u64 + 1, Relaxed);
    }

    pub fn next_request(&self) -> Option<Result<Request, Error>> {
        self.requests.recv().ok()
    }

    pub fn send(&self, reply: &Reply) {
        send(reply);
    }

    /// Raises the count that heartbeats carry. Only the agent's main thread calls this, so it needs
    /// no locked instruction.
    pub fn note_progress(&self) {
        self.state.progress.store(self.state.progress.load(Relaxed) + 1, Relaxed);
    }

    pub fn check_open(&self) -> Result<(), Error> {
        match self.state.is_closed.load(Relaxed) {
            true => Err(Error::new("", "the coordinator has gone", "start the replay again")),
            false => Ok(()),
        }
    }
}

/// Ignores errors: a coordinator that cannot be written to has closed the agent's input too, which
/// ends the agent.
fn send(reply: &Reply) {
    let line = serde_json::to_string(reply).expect("a reply has only text keys") + "\n";
    let _ = std::io::stdout().lock().write_all(line.as_bytes());
}
