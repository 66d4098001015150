//! Gets work done on Slurm: submits the shards that lack something, follows them, and gathers their files.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use clap::Args;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::slurm::Array;
use super::{Entry, Header, Shard, Work};
use crate::cli::batch::Batch;
use crate::cli::files::{self, Folder};
use crate::cli::lines::{self, Lines};
use crate::cli::{Failure, interrupt};
use crate::experiment::trial::Abort;
use crate::lab::coordinator::quoted;

/// Submissions in a row that may add nothing.
const FRUITLESS: u32 = 2;
/// A cluster's controller serves many, so it is asked ever less often, down to this.
const SLOWEST_POLL: Duration = Duration::from_secs(15);
/// How long cancelled tasks are waited for. Slurm gives them 30 s by default.
const CANCELLING: Duration = Duration::from_secs(40);

#[derive(Debug, Args)]
pub(in crate::cli) struct Slurm {
    /// Make the runs in a Slurm job array, with these sbatch options, as in --slurm='-p cpu -c 8'; the nodes must see --out
    #[arg(long, value_name = "OPTIONS", num_args = 0..=1, require_equals = true, default_missing_value = "", requires = "out", value_parser = options)]
    slurm: Option<Options>,
    /// The most tasks in that array, each of which uses all its CPUs unless --threads is given
    #[arg(long, value_name = "N", default_value_t = 16, requires = "slurm", value_parser = clap::value_parser!(u32).range(1..=1000))]
    tasks: u32,
}

#[derive(Debug, Clone)]
struct Options(Vec<String>);

fn options(text: &str) -> Result<Options, String> {
    let words =
        shlex::split(text).filter(|words| words.first().is_none_or(|word| word.starts_with('-')));
    let words = words
        .ok_or("give sbatch's options, as in --slurm='-p cpu -t 30', and close their quotes")?;
    let ours = ["--array", "--wrap", "--wait", "--output", "--error", "--quiet", "--test-only"];
    let is_ours = |word: &&String| {
        ours.contains(&word.split('=').next().unwrap_or_default())
            || ["-a", "-W", "-o", "-e", "-Q"].iter().any(|flag| word.starts_with(flag))
    };
    match words.iter().find(is_ours) {
        Some(word) => Err(format!(
            "leave out `{word}`: rocelab makes the array, follows it, and keeps its logs in --out"
        )),
        None => Ok(Options(words)),
    }
}

impl Slurm {
    /// If `--slurm` was given.
    pub fn farm<'a>(&'a self, batch: &'a Batch) -> Option<SlurmArray<'a>> {
        let (Options(options), out) = self.slurm.as_ref().zip(batch.out.as_ref())?;
        Some(SlurmArray {
            options,
            tasks: self.tasks,
            threads: batch.threads,
            root: out.join("slurm-tasks"),
            used: Mutex::default(),
        })
    }
}

pub(in crate::cli) struct SlurmArray<'a> {
    options: &'a [String],
    pub tasks: u32,
    threads: Option<u16>,
    root: PathBuf,
    used: Mutex<Vec<PathBuf>>,
}

impl SlurmArray<'_> {
    /// Each work has its own, so that none is taken for another.
    pub fn folder(&self, work: &Work) -> Result<Folder, Failure> {
        let path = self.root.join(format!("{:08x}", work.checksum()));
        Folder::create(&std::path::absolute(&path).map_err(|cause| Failure::writing(&path, cause))?)
    }

    /// Fills the gaps in `outcomes`, by tasks that each run rocelab with `words` and a `--shard`. It
    /// tells `ended` of each item that it gets, and leaves those in `outcomes` even if it then fails.
    pub fn gather<R: Serialize + DeserializeOwned>(
        &self,
        work: &Work,
        words: &[String],
        outcomes: &mut [Option<R>],
        ended: &dyn Fn(usize),
    ) -> Result<(), Abort> {
        let folder = self.folder(work)?.path;
        self.used.lock().expect("no holder panics").push(folder.clone());
        let (jobs, listed) = Lines::open(&folder.join("jobs.jsonl"))?;
        jobs.keep(lines::whole(&listed))?;
        let mut harvest =
            ShardResults { folder: &folder, work, outcomes, ended, sizes: Default::default() };
        harvest.read()?;
        harvest
            .outcomes
            .iter_mut()
            .for_each(|outcome| _ = outcome.take_if(|outcome| work.kind.has_failed(outcome)));
        if let (done @ 1.., 1..) = (work.items - harvest.lacking(), harvest.lacking()) {
            files::note(&format!(
                "Going on from {} in {}.",
                work.kind.count(done),
                folder.display()
            ));
        }
        // An earlier rocelab may have been killed, and left its array running.
        let script = folder.join("task.sh");
        let earlier = lines::numbered(&listed)
            .last()
            .and_then(|(_, line)| serde_json::from_slice::<Array>(line).ok());
        earlier
            .filter(|array| array.runs(&script))
            .map_or(Ok(()), |array| follow(&array, &mut harvest))?;

        let count = self.tasks.min(work.items as u32);
        let mut fruitless = 0;
        while let before @ 1.. = harvest.lacking() {
            let wanted = Vec::from_iter(Shard::all(count).filter(|&shard| harvest.lacks(shard)));
            if fruitless == FRUITLESS {
                files::note(&giving_up(&folder, &wanted));
                return Err(Abort::Interrupted);
            }
            if is_interrupted() {
                return Err(Abort::Interrupted);
            }
            let mut staged = self.folder(work)?;
            wanted.iter().try_for_each(|&shard| harvest.hand_on(shard, &mut staged))?;
            staged.add_text("task.sh", &self.script(words, count, &folder)?)?;
            staged.commit()?;
            let tasks = Vec::from_iter(wanted.iter().map(|shard| shard.index));
            let array = Array::submit(self.options, &tasks, &folder, &script)?;
            files::note(&format!(
                "Submitted Slurm job {}: {} of {count} shards, for {}.",
                array.id,
                tasks.len(),
                work.kind.count(before)
            ));
            jobs.append(&array).inspect_err(|_| cancel(&array))?;
            follow(&array, &mut harvest)?;
            fruitless = if harvest.lacking() < before { 0 } else { fruitless + 1 };
        }
        Ok(())
    }

    fn script(&self, words: &[String], count: u32, folder: &Path) -> Result<String, Failure> {
        let word = |path: std::io::Result<PathBuf>| {
            let path = path.map_err(|cause| {
                Failure::new(
                    format!("tasks cannot be told where to run: {cause}"),
                    "start rocelab again",
                )
            })?;
            Ok::<_, Failure>(quoted(&[path.display().to_string()]))
        };
        let threads = self
            .threads
            .map_or("\"${SLURM_CPUS_ON_NODE:-1}\"".into(), |threads| threads.to_string());
        Ok(format!(
            "#!/bin/sh\ncd {} && exec {} {} --shard \"$SLURM_ARRAY_TASK_ID/{count}\" --out {} --threads {threads} {}\n",
            word(std::env::current_dir())?,
            word(std::env::current_exe())?,
            quoted(&words[..1]),
            word(Ok(folder.into()))?,
            quoted(&words[1..]),
        ))
    }

    /// Removes the tasks' files, once what they hold is safe elsewhere. Any that stay do no harm.
    pub fn clear(self) {
        for folder in self.used.into_inner().expect("no holder panics") {
            let _ = std::fs::remove_dir_all(folder);
        }
        let _ = std::fs::remove_dir(self.root);
    }
}

/// What the tasks have written so far.
struct ShardResults<'a, R> {
    folder: &'a Path,
    work: &'a Work,
    outcomes: &'a mut [Option<R>],
    ended: &'a dyn Fn(usize),
    /// Of each file, when it was last read.
    sizes: foldhash::HashMap<PathBuf, u64>,
}

impl<R: Serialize + DeserializeOwned> ShardResults<'_, R> {
    fn lacking(&self) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.is_none()).count()
    }

    fn lacks(&self, shard: Shard) -> bool {
        shard.items(self.work.items).any(|item| self.outcomes[item].is_none())
    }

    fn read(&mut self) -> Result<(), Failure> {
        for path in
            files::entries(self.folder)?.into_iter().filter(|path| Shard::names_a_file(path))
        {
            // Opening it is what makes a network file system look at it again.
            let size = std::fs::File::open(&path)
                .and_then(|file| file.metadata())
                .map_or(0, |facts| facts.len());
            if self.sizes.insert(path.clone(), size) == Some(size) {
                continue;
            }
            let bytes = files::read(&path)?;
            let header = Header::read(&path, &bytes)?
                .filter(|header| header.work.difference(self.work).is_none());
            for Entry { item, outcome } in
                header.map_or(Ok(Vec::new()), |header| header.entries(&path, &bytes))?
            {
                if self.outcomes[item].replace(outcome).is_none() {
                    (self.ended)(item);
                }
            }
        }
        Ok(())
    }

    /// Starts a shard's file with all that is known of it. A task whose inputs have since been edited refuses it.
    fn hand_on(&self, shard: Shard, folder: &mut Folder) -> Result<(), Failure> {
        let known = shard
            .items(self.work.items)
            .filter_map(|item| Some(Entry { item, outcome: self.outcomes[item].as_ref()? }));
        folder.add(shard.file_in(Path::new("")), |file| {
            file.write_all(lines::line(&Header::new(shard, self.work)).as_bytes())?;
            known.into_iter().try_for_each(|entry| file.write_all(lines::line(&entry).as_bytes()))
        })
    }
}

/// Until its last task has ended. It is cancelled on Ctrl-C or an error.
fn follow<R: Serialize + DeserializeOwned>(
    array: &Array,
    harvest: &mut ShardResults<R>,
) -> Result<(), Abort> {
    let began = Instant::now();
    let mut said = None;
    loop {
        let queue = array.queue();
        harvest.read().inspect_err(|_| cancel(array))?;
        let news = match queue {
            Ok(None) => return Ok(()),
            Ok(Some(queue)) if harvest.lacking() == 0 => {
                if queue.pending > 0 {
                    cancel(array);
                }
                return Ok(());
            }
            Ok(Some(queue)) if queue.started > 0 || queue.reasons.is_empty() => None,
            Ok(Some(queue)) => Some(format!(
                "Job {} is pending: {}.",
                array.id,
                Vec::from_iter(queue.reasons).join(", ")
            )),
            Err(cause) => {
                Some(format!("warning: job {} cannot be followed for now: {cause}", array.id))
            }
        };
        if let Some(news) = news.filter(|news| said.as_ref() != Some(news)) {
            files::note(said.insert(news));
        }
        let next =
            Instant::now() + (began.elapsed() / 10).clamp(Duration::from_millis(500), SLOWEST_POLL);
        while Instant::now() < next && !is_interrupted() {
            std::thread::sleep(Duration::from_millis(20));
        }
        if is_interrupted() {
            cancel(array);
            harvest.read()?;
            return Err(Abort::Interrupted);
        }
    }
}

fn cancel(array: &Array) {
    if let Err(cause) = array.cancel() {
        return files::note(&format!(
            "warning: run `scancel {}`, since that failed here: {cause}",
            array.id
        ));
    }
    files::note(&format!("Cancelled Slurm job {}.", array.id));
    let began = Instant::now();
    while matches!(array.queue(), Ok(Some(_))) && began.elapsed() < CANCELLING {
        std::thread::sleep(Duration::from_millis(500));
    }
}

fn is_interrupted() -> bool {
    interrupt::flag().load(Ordering::Relaxed)
}

fn giving_up(folder: &Path, shards: &[Shard]) -> String {
    let log = folder.join(Array::log_of(shards[0].index));
    let said = match std::fs::read(&log) {
        Ok(bytes) => {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let last = Vec::from_iter(text.lines().rev().take(6));
            format!(
                "{} ends:\n  {}",
                log.display(),
                Vec::from_iter(last.into_iter().rev()).join("\n  ")
            )
        }
        Err(_) => format!(
            "There is no {}: the task never started, or its node cannot see that folder.",
            log.display()
        ),
    };
    let names = crate::analysis::some_of(shards.iter().map(Shard::to_string));
    format!(
        "error: {FRUITLESS} submissions in a row added nothing. Unfinished shards: {names}. {said}"
    )
}
