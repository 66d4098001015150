//! Chakra execution traces: a file for each rank, of nodes and their dependencies.

mod files;
mod groups;
mod meetings;
mod order;
mod proto;
mod read;
mod schedule;
mod streams;
mod tasks;
mod timeline;

use std::path::Path;

use files::TraceFiles;
use groups::Groups;
use meetings::Matcher;
use read::{Producer, RankFile, Reader};
use schedule::Schedule;
use tasks::{Classifier, Tally, Task};

use super::{ImportedTrace, TraceBuilder};
use crate::scenario::Error;

/// The ranks of a job of which one file says nothing: one server's GPUs.
const DEFAULT_RANKS: u64 = 8;
/// bf16.
const DEFAULT_ELEMENT_BYTES: u64 = 2;

/// What a trace leaves unsaid.
pub(crate) struct Options<'a> {
    pub ranks: Option<u64>,
    pub groups: Option<&'a Path>,
    pub dimensions: Vec<u32>,
    /// The groups whose communication the next kernel waits for.
    pub blocking: &'a [String],
    pub element_bytes: Option<u64>,
    pub tflops: f64,
}

pub(crate) fn import(path: &Path, options: &Options) -> Result<ImportedTrace, Error> {
    let found = TraceFiles::find(path)?;
    let mut files = read_all(&found, options)?;
    let groups = Groups::read(options.groups, &found.group_files, &files, &options.dimensions)?;
    let mut notes = Vec::new();
    let ranks = count_ranks(&found, &groups, options.ranks, &mut notes)?;
    let mut builder = TraceBuilder::new(ranks)?;
    let producer = files[0].producer;
    let (unit, convention) = convention(producer, options.element_bytes);
    let mut classifier = Classifier {
        groups: &groups,
        ranks: ranks as u32,
        unit,
        tflops: options.tflops,
        communicators: Default::default(),
        tallies: Default::default(),
    };
    let mut tasks = Vec::new();
    let mut needs = Vec::new();
    for (rank, file) in files.iter_mut().enumerate() {
        needs.push(order::sort(file)?);
        tasks.push(classifier.tasks(rank as u32, file)?);
    }
    if producer == Producer::PyTorch || !options.blocking.is_empty() {
        streams::add_order(&tasks, &mut needs, &classifier.communicators, options.blocking)?;
    }
    let copies = (ranks / files.len() as u64) as u32;
    if copies > 1 {
        check_copyable(&found, &files[0], &tasks[0], &classifier)?;
    }
    let communicators = &classifier.communicators;
    let mut matcher = Matcher { files: &files, communicators, builder: &mut builder, uneven: 0 };
    let meetings = matcher.meetings(&tasks)?;
    let uneven = matcher.uneven;
    let tallies = Vec::from_iter(classifier.tallies.iter().map(tally));
    if meetings.is_empty() {
        let cause = format!("the trace at {} has no communication to simulate", path.display());
        let remedy = "give one with the GPUs' collectives, or their sends and receives";
        return Err(Error::new("", cause, remedy).listing(tallies));
    }
    let (timelines, early) = Schedule::new(&tasks, needs, &meetings, &builder).run(&files)?;
    for (rank, timeline) in (0..).zip(timelines) {
        builder.set_ranks(rank..rank + copies, timeline.nodes());
    }
    notes.extend(tallies);
    notes.extend(assumptions(&files, options, uneven, early));
    Ok(ImportedTrace { graph: builder.finish(""), convention, notes, gpus_per_host: None })
}

fn read_all(found: &TraceFiles, options: &Options) -> Result<Vec<RankFile>, Error> {
    let is_chosen = found.by_rank.len() == 1 && options.ranks.is_some();
    let gap = (0..).zip(&found.by_rank).find(|(expected, (rank, _))| expected != *rank);
    if let Some((absent, (_, later))) = gap.filter(|_| !is_chosen) {
        return Err(found.missing(absent, &format!("there is {}", later.display())));
    }
    let paths = found.by_rank.values().map(|path| path.as_path());
    read::check_sizes(paths.clone())?;
    let mut reader = Reader::default();
    let files: Vec<RankFile> = paths.map(|path| reader.read(path)).collect::<Result<_, _>>()?;
    if let Some(other) = files.iter().find(|file| file.producer != files[0].producer) {
        let cause = format!("{} and {} were written by different tools", files[0].name, other.name);
        return Err(Error::new("", cause, "keep the files of one trace in a folder"));
    }
    Ok(files)
}

/// The ranks of the job: one for each file, unless a single file stands for them all.
fn count_ranks(
    found: &TraceFiles,
    groups: &Groups,
    given: Option<u64>,
    notes: &mut Vec<String>,
) -> Result<u64, Error> {
    let files = found.by_rank.len() as u64;
    let (listed, why) = &groups.least_ranks;
    let (ranks, origin) = match (files, given) {
        (1, Some(ranks)) => (ranks, "as --ranks says"),
        (1, None) if *listed > 1 => (*listed, "as its groups say"),
        (1, None) => (DEFAULT_RANKS, "which is assumed, since it does not say; --ranks changes it"),
        _ if *listed > files => return Err(found.missing(files as u32, why)),
        (_, Some(ranks)) if ranks > files => {
            return Err(found.missing(files as u32, &format!("--ranks is {ranks}")));
        }
        (_, Some(ranks)) if ranks < files => {
            let cause = format!("--ranks is {ranks}, but the trace has the files of {files}");
            return Err(Error::new("", cause, "leave --ranks out"));
        }
        _ => return Ok(files),
    };
    notes.push(format!("took the trace's one file for each of {ranks} ranks, {origin}"));
    Ok(ranks)
}

/// One rank's file can stand for all only if all do everything together.
fn check_copyable(
    found: &TraceFiles,
    file: &RankFile,
    tasks: &[Task],
    classifier: &Classifier,
) -> Result<(), Error> {
    let is_partial = |task: &Task| match *task {
        Task::Communicate { series: tasks::Series::Collective { communicator, .. }, .. } => {
            classifier.communicators[communicator].ranks.len() != classifier.ranks as usize
        }
        Task::Communicate { .. } => true,
        _ => false,
    };
    tasks.iter().position(is_partial).map_or(Ok(()), |at| {
        let why = format!("{} is not of all ranks, so they differ", file.place(&file.nodes[at]));
        Err(found.missing(found.by_rank.contains_key(&0).into(), &why))
    })
}

/// The bytes for each unit of `comm_size`, and the sentence that says so.
fn convention(producer: Producer, element_bytes: Option<u64>) -> (u64, String) {
    let unit = element_bytes.or((producer == Producer::Stg).then_some(DEFAULT_ELEMENT_BYTES));
    let units =
        unit.map_or("bytes".into(), |bytes| format!("elements of {bytes} bytes (--element-bytes)"));
    let tool = match producer {
        Producer::PyTorch => "Chakra's PyTorch converter",
        Producer::Stg => "the STG generator",
        Producer::Other => "ASTRA-sim",
    };
    let sentence = format!(
        "took sizes by the convention of {tool}: `comm_size` is in {units}, and is one rank's \
         shard for an AllGather and otherwise the whole buffer. The totals are of whole buffers"
    );
    (unit.unwrap_or(1), sentence)
}

fn tally((note, Tally { count, first }): (&&str, &Tally)) -> String {
    match count {
        1 => format!("{note}: {first}"),
        _ => format!("{note}: {count} nodes, such as {first}"),
    }
}

fn assumptions(files: &[RankFile], options: &Options, uneven: u64, early: usize) -> Vec<String> {
    let nodes = || files.iter().flat_map(|file| &file.nodes);
    let counts_operations = nodes().any(|node| node.duration_us == 0 && node.num_ops > 0);
    let is_recorded = files[0].producer == Producer::PyTorch;
    let notes = [
        (true, format!("read {} nodes in {} of the ranks' files", nodes().count(), files.len())),
        (counts_operations, format!("took a GPU to sustain {} TFLOPS (--tflops)", options.tflops)),
        (
            is_recorded,
            "ran kernels one at a time, and started communication after the kernels launched before \
             it. Recordings seldom say which kernels wait for it, so those overlap it, unless \
             --blocking names its group. Its recorded durations include waiting, and are not used"
                .into(),
        ),
        (uneven > 0, format!("gave {uneven} all-to-alls whose ranks differ in size their mean size")),
        (
            early > 0,
            format!("started {early} receives early, since their sends must end before they are due"),
        ),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}
