//! Threads that each work on one shard beside the caller's.
//!
//! A window takes from microseconds to a millisecond, and waking a thread takes as long as the
//! shorter ones. So these keep looking for a while before they sleep, which a pool's do not.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvError, SyncSender, TryRecvError, sync_channel};
use std::time::{Duration, Instant};

use super::Model;
use super::shard::{Shard, Turn};
use crate::units::Time;

const WAKEFUL: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, Copy)]
pub(super) enum Job {
    Window(Turn),
    Readings(Time),
}

impl Job {
    /// Returns the work done.
    pub fn on(self, shard: &mut Shard, model: &Model) -> usize {
        match self {
            Self::Window(turn) => shard.run(turn, model),
            Self::Readings(now) => shard.take_readings(now),
        }
    }
}

/// Its threads start when they are first needed, and end with it. A clone has its own.
#[derive(Debug, Default)]
pub(super) struct WorkerPool(Mutex<Vec<Worker>>);

#[derive(Debug)]
struct Worker {
    jobs: SyncSender<(Box<Shard>, Job, Model)>,
    done: Receiver<(Box<Shard>, usize)>,
}

impl Clone for WorkerPool {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl WorkerPool {
    /// Does `job` on every shard at once, and sums the work.
    #[expect(clippy::vec_box, reason = "shards are handed to other threads and back")]
    pub fn all(&mut self, job: Job, shards: &mut Vec<Box<Shard>>, model: &Model) -> usize {
        let hands = self.0.get_mut().expect("it is never locked");
        // If the system has no threads to give, fewer give the same result.
        hands.extend((hands.len() + 1..shards.len()).map_while(|_| Worker::start()));
        for (shard, hand) in shards.drain(shards.len() - hands.len()..).zip(hands.iter()) {
            hand.jobs.send((shard, job, model.clone())).expect("a thread of the simulation failed");
        }
        let mut work = shards.iter_mut().map(|shard| job.on(shard, model)).sum();
        for hand in hands {
            let (shard, more) = receive(&hand.done).expect("a thread of the simulation failed");
            shards.push(shard);
            work += more;
        }
        work
    }
}

impl Worker {
    fn start() -> Option<Self> {
        let (jobs, given) = sync_channel::<(Box<Shard>, Job, Model)>(1);
        let (finished, done) = sync_channel(1);
        let serve = move || {
            while let Ok((mut shard, job, model)) = receive(&given) {
                let work = job.on(&mut shard, &model);
                let _ = finished.send((shard, work));
            }
        };
        std::thread::Builder::new().spawn(serve).ok().map(|_| Self { jobs, done })
    }
}

fn receive<T>(from: &Receiver<T>) -> Result<T, RecvError> {
    let began = Instant::now();
    loop {
        match from.try_recv() {
            // Yielding lets the other thread have this core, if there are too few.
            Err(TryRecvError::Empty) if began.elapsed() < WAKEFUL => std::thread::yield_now(),
            Err(_) => return from.recv(),
            Ok(value) => return Ok(value),
        }
    }
}
