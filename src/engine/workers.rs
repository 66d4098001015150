//! Worker threads, which each run one partition while the calling thread runs the rest.
//!
//! A window takes from microseconds to a millisecond, and waking a thread takes as long as the
//! shorter windows. So a worker spins for a while before it sleeps, unlike those of a general
//! thread pool.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvError, SyncSender, TryRecvError, sync_channel};
use std::time::{Duration, Instant};

use super::Model;
use super::partition::Partition;
use super::window::Window;
use crate::units::Time;

const SPIN_TIME: Duration = Duration::from_millis(2);

/// What every partition is asked to do.
#[derive(Debug, Clone, Copy)]
pub(super) enum WorkerTask {
    Window(Window),
    Sample(Time),
}

impl WorkerTask {
    /// Returns how many nodes and arrivals a window handled, and 0 for sampling.
    pub fn run(self, partition: &mut Partition, model: &Model) -> usize {
        match self {
            Self::Window(window) => partition.run(window, model),
            Self::Sample(now) => {
                partition.take_samples(now);
                0
            }
        }
    }
}

/// The threads start when first needed, and end with the pool. A clone has threads of its own. The
/// mutex only makes the pool `Sync`.
#[derive(Debug, Default)]
pub(super) struct WorkerPool(Mutex<Vec<Worker>>);

#[derive(Debug)]
struct Worker {
    tasks: SyncSender<(Box<Partition>, WorkerTask, Model)>,
    done: Receiver<(Box<Partition>, usize)>,
}

impl Clone for WorkerPool {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl WorkerPool {
    /// Runs `task` on every partition in parallel, and sums what they return.
    #[expect(clippy::vec_box, reason = "partitions are handed to other threads and back")]
    pub fn run_all(
        &mut self,
        task: WorkerTask,
        partitions: &mut Vec<Box<Partition>>,
        model: &Model,
    ) -> usize {
        let workers = self.0.get_mut().expect("it is never locked");
        // If the system has no threads to give, fewer give the same result.
        workers.extend((workers.len() + 1..partitions.len()).map_while(|_| Worker::start()));
        for (partition, worker) in
            partitions.drain(partitions.len() - workers.len()..).zip(workers.iter())
        {
            worker
                .tasks
                .send((partition, task, model.clone()))
                .expect("a thread of the simulation failed");
        }
        let mut work = partitions.iter_mut().map(|partition| task.run(partition, model)).sum();
        for worker in workers {
            let (partition, more) =
                spin_receive(&worker.done).expect("a thread of the simulation failed");
            partitions.push(partition);
            work += more;
        }
        work
    }
}

impl Worker {
    fn start() -> Option<Self> {
        let (tasks, task_queue) = sync_channel::<(Box<Partition>, WorkerTask, Model)>(1);
        let (done_sender, done) = sync_channel(1);
        let serve = move || {
            while let Ok((mut partition, task, model)) = spin_receive(&task_queue) {
                let work = task.run(&mut partition, &model);
                let _ = done_sender.send((partition, work));
            }
        };
        std::thread::Builder::new().spawn(serve).ok().map(|_| Self { tasks, done })
    }
}

fn spin_receive<T>(from: &Receiver<T>) -> Result<T, RecvError> {
    let began = Instant::now();
    loop {
        match from.try_recv() {
            // Yielding lets the other thread have this core, if there are too few.
            Err(TryRecvError::Empty) if began.elapsed() < SPIN_TIME => std::thread::yield_now(),
            Err(_) => return from.recv(),
            Ok(value) => return Ok(value),
        }
    }
}
