//! Reads one rank's file: metadata and then nodes, each after its length.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use prost::Message;

use super::proto::{self, GlobalMetadata, Value, find};
use crate::scenario::{Error, inputs, limits};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const MESSAGE_BYTES: usize = 64 << 20;
/// Kernels' names run to thousands of characters, and serve only in messages.
const NAME_CHARS: usize = 60;

/// What wrote a trace, which decides what its sizes and dependencies mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Producer {
    /// Chakra's converter, from a recording.
    PyTorch,
    /// ASTRA-sim's symbolic tensor graph generator.
    Stg,
    Other,
}

pub(super) struct RankFile {
    pub name: String,
    pub producer: Producer,
    pub nodes: Vec<Record>,
    /// The inputs of the `process_group:init` nodes.
    pub group_lists: Vec<String>,
}

/// What is kept of a node.
pub(super) struct Record {
    pub id: u64,
    pub name: Box<str>,
    pub node_type: i32,
    pub data_deps: Vec<u64>,
    pub ctrl_deps: Vec<u64>,
    pub duration_us: u64,
    pub is_cpu_op: bool,
    pub num_ops: u64,
    pub comm: Option<Box<Comm>>,
}

/// The attributes of a send, a receive or a collective.
pub(super) struct Comm {
    pub comm_type: Option<u64>,
    pub size: Option<u64>,
    pub group: String,
    pub peer: Option<u64>,
    pub tag: u64,
    pub involved_dim: Vec<bool>,
}

impl RankFile {
    /// A node as messages name it.
    pub fn place(&self, node: &Record) -> String {
        format!("node {} ({}) of {}", node.id, node.name, self.name)
    }
}

/// What a trace's files have held so far, which the limits bound.
#[derive(Default)]
pub(super) struct Reader {
    bytes: u64,
    nodes: u64,
    dependencies: u64,
}

fn over_limit(name: &str, limit: impl Display) -> Error {
    let cause = format!("{name} takes the trace over the limit of {limit}");
    Error::new("", cause, "record one iteration, or describe the job as a `model` workload")
}

fn check_bytes(name: &str, bytes: u64) -> Result<(), Error> {
    match bytes <= limits::TRACE_BYTES {
        true => Ok(()),
        false => Err(over_limit(name, format!("{} GiB, unzipped", limits::TRACE_BYTES >> 30))),
    }
}

/// Refuses files that are too large even as they lie, before any is read.
pub(super) fn check_sizes<'a>(files: impl Iterator<Item = &'a Path>) -> Result<(), Error> {
    let mut bytes = 0;
    for file in files {
        bytes += file.metadata().map_or(0, |metadata| metadata.len());
        check_bytes(&file.display().to_string(), bytes)?;
    }
    Ok(())
}

fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut plain = BufReader::new(File::open(path)?);
    Ok(match plain.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(BufReader::new(MultiGzDecoder::new(plain))),
        false => Box::new(plain),
    })
}

/// Puts the next message in `message`, and says whether there was one.
fn next_message(input: &mut dyn BufRead, message: &mut Vec<u8>) -> io::Result<bool> {
    if input.fill_buf()?.is_empty() {
        return Ok(false);
    }
    message.clear();
    while message.last().is_none_or(|byte| byte & 0x80 != 0) && message.len() < 10 {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        message.extend(byte);
    }
    let length = prost::decode_length_delimiter(&message[..]).map_err(io::Error::other)?;
    if length > MESSAGE_BYTES {
        let limit = MESSAGE_BYTES >> 20;
        return Err(io::Error::other(format!("a message is over the limit of {limit} MiB")));
    }
    message.resize(length, 0);
    input.read_exact(message).map(|()| true)
}

impl Reader {
    pub fn read(&mut self, path: &Path) -> Result<RankFile, Error> {
        inputs::add(path);
        let name = path.display().to_string();
        let mut input = open(path).map_err(|cause| {
            Error::new("", format!("cannot read {name}: {cause}"), "check the path")
        })?;
        let mut message = Vec::new();
        let producer = producer(&mut input, &mut message).map_err(|cause| {
            let cause = format!("{name} does not begin as a Chakra trace does: {cause}");
            Error::new("", cause, "give the protobuf files of Chakra's schema 0.0.4 or later")
        })?;
        let mut file = RankFile { name, producer, nodes: Vec::new(), group_lists: Vec::new() };
        while next_message(&mut input, &mut message).map_err(|cause| broken(&file, &cause))? {
            let node = proto::Node::decode(&message[..])
                .map_err(|cause| broken(&file, &io::Error::other(cause)))?;
            self.count(&file.name, message.len(), &node)?;
            if node.name.contains("process_group:init") {
                file.group_lists.extend(node.inputs.as_ref().map(|inputs| inputs.values.clone()));
            }
            let id = node.id;
            file.nodes.push(record(node).map_err(|attribute| {
                let cause =
                    format!("node {id} of {} has a `{attribute}` that is no count", file.name);
                Error::new("", cause, "it takes a whole number that is not negative")
            })?);
        }
        Ok(file)
    }

    fn count(&mut self, name: &str, bytes: usize, node: &proto::Node) -> Result<(), Error> {
        self.bytes += bytes as u64;
        self.nodes += 1;
        self.dependencies += (node.data_deps.len() + node.ctrl_deps.len()) as u64;
        if self.nodes > limits::TRACE_NODES {
            return Err(over_limit(name, format!("{} nodes", limits::TRACE_NODES)));
        }
        if self.dependencies > limits::TRACE_DEPENDENCIES {
            return Err(over_limit(name, format!("{} dependencies", limits::TRACE_DEPENDENCIES)));
        }
        check_bytes(name, self.bytes)
    }
}

fn broken(file: &RankFile, cause: &io::Error) -> Error {
    let place = file
        .nodes
        .last()
        .map_or("its metadata".into(), |last| format!("node {} ({})", last.id, last.name));
    let cause = match cause.kind() {
        io::ErrorKind::UnexpectedEof => format!("{} is truncated after {place}", file.name),
        _ => format!("{} is damaged after {place}: {cause}", file.name),
    };
    Error::new("", cause, "copy or convert it again")
}

/// Reads the metadata, or says what is there in its place.
fn producer(input: &mut dyn BufRead, message: &mut Vec<u8>) -> Result<Producer, String> {
    match next_message(input, message) {
        Ok(true) => {}
        Ok(false) => return Err("it is empty".into()),
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            return Err("it is truncated within its metadata".into());
        }
        Err(cause) => return Err(cause.to_string()),
    }
    let metadata = GlobalMetadata::decode(&message[..]).ok();
    let metadata = metadata.filter(|metadata| metadata.node_type.is_none());
    let GlobalMetadata { version, attr, .. } = metadata.ok_or("it has no metadata")?;
    if ["0.0.1", "0.0.2", "0.0.3"].contains(&version.as_str()) {
        return Err(format!("it has schema {version}, whose fields are numbered otherwise"));
    }
    Ok(match find(&attr, "schema") {
        Some(Value::Text(schema)) if schema == "symbolic_tensor_network" => Producer::Stg,
        _ if find(&attr, "start_ts").is_some() => Producer::PyTorch,
        _ => Producer::Other,
    })
}

/// The error is the name of an attribute that is no count.
fn record(node: proto::Node) -> Result<Record, &'static str> {
    let count = |name| find(&node.attr, name).map(|value| value.count().ok_or(name)).transpose();
    let comm = || -> Result<_, &'static str> {
        let (comm_type, peer) = match node.node_type {
            proto::COLLECTIVE => (count("comm_type")?, None),
            proto::SEND => (None, count("comm_dst")?),
            _ => (None, count("comm_src")?),
        };
        let group = match find(&node.attr, "pg_name") {
            Some(Value::Text(name)) => name.clone(),
            _ => count("pg_name")?.map_or(String::new(), |number| number.to_string()),
        };
        let involved_dim = match find(&node.attr, "involved_dim") {
            Some(Value::Bools(list)) => list.values.clone(),
            _ => Vec::new(),
        };
        let tag = count("comm_tag")?.unwrap_or(0);
        Ok(Box::new(Comm { comm_type, size: count("comm_size")?, group, peer, tag, involved_dim }))
    };
    let communicates = matches!(node.node_type, proto::SEND | proto::RECEIVE | proto::COLLECTIVE);
    Ok(Record {
        id: node.id,
        name: String::from_iter(node.name.chars().take(NAME_CHARS)).into(),
        node_type: node.node_type,
        duration_us: node.duration_micros,
        is_cpu_op: count("is_cpu_op")?.is_some_and(|flag| flag > 0),
        num_ops: count("num_ops")?.unwrap_or(0),
        comm: communicates.then(comm).transpose()?,
        data_deps: node.data_deps,
        ctrl_deps: node.ctrl_deps,
    })
}
