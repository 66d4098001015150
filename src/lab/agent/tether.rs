//! The agent's link to the coordinator. Its own threads do the I/O, and end the agent when the
//! coordinator has gone.

use std::io::{BufRead, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::lab::protocol::{BEAT, Order, Report, VERSION};
use crate::scenario::Error;

/// Once it is cut off, the agent has this long to release its queue pairs itself.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Tether {
    orders: mpsc::Receiver<Result<Order, Error>>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    progress: AtomicU64,
    /// In beats: since the coordinator was heard, and the most that may pass.
    silence: AtomicU64,
    allowed_silence: AtomicU64,
    is_cut: AtomicBool,
}

impl Tether {
    pub fn new() -> Self {
        let (sender, orders) = mpsc::channel();
        let tether = Self { orders, state: Arc::default() };
        tether.allow_silence(Duration::from_secs(60));
        // A login script may have left a line open.
        let _ = writeln!(std::io::stdout());
        tether.say(&Report::Hello { version: VERSION.into(), process: std::process::id() });
        let [listening, beating, watching] = [(); 3].map(|()| Arc::clone(&tether.state));
        std::thread::spawn(move || {
            for line in std::io::stdin().lock().lines().map_while(Result::ok) {
                listening.silence.store(0, Relaxed);
                if !line.trim().is_empty() {
                    let refuse = |cause| {
                        Error::new(
                            "",
                            format!("that is not an order: {cause}"),
                            "let `rocelab replay` start the agent",
                        )
                    };
                    let _ = sender.send(serde_json::from_str(&line).map_err(refuse));
                }
            }
            listening.is_cut.store(true, Relaxed);
        });
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(BEAT);
                say(&Report::Beat(beating.progress.load(Relaxed)));
            }
        });
        // This one never writes, since a write can block for ever.
        std::thread::spawn(move || {
            while !watching.is_cut.load(Relaxed)
                && watching.silence.fetch_add(1, Relaxed) < watching.allowed_silence.load(Relaxed)
            {
                std::thread::sleep(BEAT);
            }
            watching.is_cut.store(true, Relaxed);
            std::thread::sleep(GRACE);
            std::process::exit(1);
        });
        tether
    }

    pub fn allow_silence(&self, patience: Duration) {
        self.state.allowed_silence.store(patience.div_duration_f64(BEAT) as u64 + 1, Relaxed);
    }

    pub fn next_order(&self) -> Option<Result<Order, Error>> {
        self.orders.recv().ok()
    }

    pub fn say(&self, report: &Report) {
        say(report);
    }

    /// Only the agent's main thread counts, so this needs no locked instruction.
    pub fn progress(&self) {
        self.state.progress.store(self.state.progress.load(Relaxed) + 1, Relaxed);
    }

    pub fn check(&self) -> Result<(), Error> {
        match self.state.is_cut.load(Relaxed) {
            true => Err(Error::new("", "the coordinator has gone", "start the replay again")),
            false => Ok(()),
        }
    }
}

/// A coordinator that cannot be written to has closed its other pipe too, which ends the agent.
fn say(report: &Report) {
    let line = serde_json::to_string(report).expect("a report has only text keys") + "\n";
    let _ = std::io::stdout().lock().write_all(line.as_bytes());
}
