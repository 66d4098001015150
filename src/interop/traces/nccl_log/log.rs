//! The calls of a job's logs, each with the communicator as its own process knew it.

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::lines::{Message, messages};
use crate::scenario::workload::collective::Pattern;
use crate::scenario::{Error, Source, limits};

/// The bytes of each `ncclDataType_t`.
const WIDTHS: [u64; 12] = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1];

/// An index into the files, and a line.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place(u32, u32);

/// One rank's handle on a communicator.
pub(super) struct Handle {
    pub process: usize,
    pub device: u32,
    pub size: u32,
    pub rank: Option<u32>,
    /// What all ranks of the communicator know it by.
    pub id: Option<String>,
    /// Whether an `Init COMPLETE` line told of it, and not only its calls.
    pub is_announced: bool,
    /// The ranks that the communicator has on this host.
    pub local_ranks: Option<u32>,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Collective(Pattern),
    /// With the peer's rank in the communicator.
    Send(u32),
    Receive(u32),
}

pub(super) struct Call {
    pub handle: usize,
    pub action: Action,
    /// Bytes of the whole buffer.
    pub size: u64,
    /// The calls of one group share it.
    pub op_count: u64,
    pub place: Place,
}

#[derive(Default)]
pub(crate) struct Log {
    files: Vec<String>,
    /// By host and process id.
    pub(super) processes: IndexSet<(String, u32)>,
    pub(super) handles: Vec<Handle>,
    pub(super) calls: Vec<Call>,
    /// The lines that are not run as they are, by what is done with them.
    pub(super) changed: IndexMap<String, u64>,
    /// By process id and pointer, the latest handle of each host that has one.
    pointers: HashMap<(u32, String), IndexMap<String, usize>>,
    /// The `localRanks` of communicators that are being set up, by process and pointer.
    local_ranks: HashMap<(usize, String), u32>,
}

impl Log {
    pub fn read(files: &[PathBuf]) -> Result<Self, Error> {
        let mut total = 0;
        let mut seen = IndexSet::new();
        // A file may be named twice, as by itself and by its folder.
        let is_new = |file: &&PathBuf| seen.insert(file.canonicalize().unwrap_or(file.into()));
        let files = Vec::from_iter(files.iter().filter(is_new));
        for file in &files {
            let bytes = file.metadata().map_or(0, |metadata| metadata.len());
            total += bytes;
            if bytes > limits::DATA_FILE_BYTES || total > limits::TRACE_BYTES {
                let cause = format!(
                    "{} is over the limit of {} MiB for a log, or of {} MiB for all",
                    file.display(),
                    limits::DATA_FILE_BYTES >> 20,
                    limits::TRACE_BYTES >> 20
                );
                let remedy =
                    "keep the `Init COMPLETE` lines, and the `opCount` lines of one iteration";
                return Err(Error::new("", cause, remedy));
            }
        }
        let mut log = Self::default();
        files.into_iter().try_for_each(|file| log.add(&Source::read_data(file)?))?;
        Ok(log)
    }

    fn add(&mut self, source: &Source) -> Result<(), Error> {
        self.files.push(source.name.clone());
        for (line, text) in (1..).zip(source.text.lines().flat_map(|line| line.split('\r'))) {
            let place = Place(self.files.len() as u32 - 1, line);
            for message in messages(&anstream::adapter::strip_str(text).to_string()) {
                let process = message.process.unwrap_or((&source.name, 0));
                match message.call() {
                    Some(name) => self.add_call(name, &message, process, place)?,
                    None => _ = self.add_communicator(&message, process, place),
                }
            }
        }
        Ok(())
    }

    pub(super) fn name(&self, Place(file, line): Place) -> String {
        format!("{}:{line}", self.files[file as usize])
    }

    pub(super) fn error(&self, place: Place, cause: String, remedy: &str) -> Error {
        let mut error = Error::new("", cause, remedy);
        error.0.file = Some(self.name(place));
        error
    }

    fn note(&mut self, what: &str) {
        *self.changed.entry(what.into()).or_default() += 1;
    }

    /// Other output may run into a host's name, which then ends with the true one.
    fn find(&self, (host, id): (&str, u32), pointer: &str) -> Option<usize> {
        let hosts = self.pointers.get(&(id, pointer.to_owned()))?;
        host.char_indices().find_map(|(start, _)| hosts.get(&host[start..])).copied()
    }

    fn insert(&mut self, (host, id): (&str, u32), pointer: &str, handle: Handle) -> usize {
        self.pointers
            .entry((id, pointer.into()))
            .or_default()
            .insert(host.into(), self.handles.len());
        self.handles.push(handle);
        self.handles.len() - 1
    }

    fn add_communicator(
        &mut self,
        message: &Message,
        owner: (&str, u32),
        place: Place,
    ) -> Option<()> {
        let pointer = message.text("comm")?;
        let process = self.processes.insert_full((owner.0.into(), owner.1)).0;
        if let Some(local_ranks) = message.number("localRanks") {
            self.local_ranks.insert((process, pointer.into()), local_ranks);
            return Some(());
        }
        // The communicators of one split have their parent's id, or none.
        let id = match message.text("parent") {
            Some(parent) => self.find(owner, parent).and_then(|parent| {
                let own = ["commId", "splitCount", "childCount", "color"]
                    .map(|key| message.text(key).unwrap_or(""));
                Some(format!("{}/{}", self.handles[parent].id.as_ref()?, own.join(" ")))
            }),
            None => message.text("commId").map(String::from),
        };
        let size = message.number("nranks")?;
        let handle = Handle {
            process,
            device: message.number("cudaDev").unwrap_or(message.device),
            size,
            rank: Some(message.number("rank").filter(|&rank| rank < size)?),
            id,
            is_announced: true,
            local_ranks: self.local_ranks.remove(&(process, pointer.into())),
            place,
        };
        self.insert(owner, pointer, handle);
        Some(())
    }

    /// The handle of a call, which is new if no line has told of it.
    fn handle(&mut self, message: &Message, owner: (&str, u32), place: Place) -> Option<usize> {
        let pointer = message.text("comm")?;
        let size = message.call_ranks().filter(|&size| size > 0);
        let known = self.find(owner, pointer).filter(|&known| {
            let handle = &self.handles[known];
            let is_own = handle.is_announced || self.processes[handle.process].0 == owner.0;
            is_own && size.is_none_or(|size| size == handle.size)
        });
        if known.is_some() {
            return known;
        }
        let size = size?;
        let handle = Handle {
            process: self.processes.insert_full((owner.0.into(), owner.1)).0,
            device: message.device,
            size,
            rank: message.number("globalrank").filter(|&rank| rank < size),
            id: None,
            is_announced: false,
            local_ranks: None,
            place,
        };
        Some(self.insert(owner, pointer, handle))
    }

    fn add_call(
        &mut self,
        name: &str,
        message: &Message,
        owner: (&str, u32),
        place: Place,
    ) -> Result<(), Error> {
        let refuse = |log: &Self, cause, remedy| Err(log.error(place, cause, remedy));
        if self.calls.len() as u64 == limits::TRACE_NODES {
            let cause = format!("the logs are over the limit of {} calls", limits::TRACE_NODES);
            return refuse(self, cause, "give the lines of one iteration, or of one rank");
        }
        let fields = (
            self.handle(message, owner, place),
            message.text("opCount").and_then(|count| u64::from_str_radix(count, 16).ok()),
            message.number::<u64>("count"),
            message.number::<usize>("datatype"),
            message.number::<u32>("root"),
        );
        let (Some(handle), Some(op_count), Some(count), Some(datatype), Some(root)) = fields else {
            let cause =
                format!("this {name} lacks one of opCount, count, datatype, root, comm and nranks");
            return refuse(
                self,
                cause,
                "restore or remove the line, which may have been cut short or wrapped",
            );
        };
        let ranks = self.handles[handle].size;
        let (action, shares) = match name.to_lowercase().trim_start_matches("mscclfunc") {
            "allreduce" => (Action::Collective(Pattern::AllReduce), 1),
            "allgather" => (Action::Collective(Pattern::AllGather), ranks),
            "reducescatter" => (Action::Collective(Pattern::ReduceScatter), ranks),
            "alltoall" => (Action::Collective(Pattern::AllToAll), ranks),
            "send" => (Action::Send(root), 1),
            "recv" => (Action::Receive(root), 1),
            kind @ ("broadcast" | "reduce") => {
                if kind == "reduce" {
                    self.note(
                        "took Reduce as a broadcast, which moves the same bytes the other way",
                    );
                } else if root != 0 {
                    self.note("took a Broadcast's root to be its group's first rank");
                }
                (Action::Collective(Pattern::Broadcast), 1)
            }
            _ => {
                self.note(&format!("left out {name}, which is not modelled"));
                return Ok(());
            }
        };
        let Some(width) = WIDTHS.get(datatype) else {
            return refuse(self, format!("datatype {datatype} is not known"), "NCCL's are 0 to 11");
        };
        if matches!(action, Action::Send(_) | Action::Receive(_)) && root >= ranks {
            return refuse(
                self,
                format!("peer {root} is not among {ranks} ranks"),
                "restore the line",
            );
        }
        let Some(size) = count.checked_mul(width * u64::from(shares)) else {
            return refuse(self, format!("count {count} is too large"), "restore the line");
        };
        if ranks == 1 {
            self.note("left out the calls of communicators that have one rank");
        } else {
            self.calls.push(Call { handle, action, size, op_count, place });
        }
        Ok(())
    }
}
