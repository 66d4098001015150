//! Writes Chakra files field by field, without the importer's message types.

use std::io::Write;

use crate::support::Sandbox;

pub const ALL_REDUCE: u64 = 0;
pub const ALL_GATHER: u64 = 2;
pub const BROADCAST: u64 = 5;
pub const ALL_TO_ALL: u64 = 6;
pub const REDUCE_SCATTER: u64 = 7;

/// The attribute of the metadata by which each producer shows itself.
pub type Producer = (&'static str, &'static str);
pub const ASTRA: Producer = ("schema", "1.0.2-chakra.0.0.4");
pub const STG: Producer = ("schema", "symbolic_tensor_network");
pub const PYTORCH: Producer = ("start_ts", "1");

pub fn varint(value: u64) -> Vec<u8> {
    match value {
        ..0x80 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

pub fn delimited(content: &[u8]) -> Vec<u8> {
    [&varint(content.len() as u64), content].concat()
}

pub fn nested(field: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    [varint(field << 3 | 2), delimited(content.as_ref())].concat()
}

#[derive(Clone)]
pub struct Node(Vec<u8>);

impl Node {
    fn with(self, field: Vec<u8>) -> Self {
        Self([self.0, field].concat())
    }

    fn attribute(self, name: &str, value: Vec<u8>) -> Self {
        self.with(nested(10, [nested(1, name), value].concat()))
    }

    /// An int64.
    pub fn count(self, name: &str, value: u64) -> Self {
        self.attribute(name, number(9, value))
    }

    pub fn on_cpu(self) -> Self {
        self.attribute("is_cpu_op", number(27, 1))
    }

    pub fn group(self, name: &str) -> Self {
        self.attribute("pg_name", nested(29, name))
    }

    pub fn involved(self, dimensions: &[bool]) -> Self {
        let list = Vec::from_iter(dimensions.iter().map(|&flag| u8::from(flag)));
        self.attribute("involved_dim", nested(28, nested(1, list)))
    }

    pub fn after(self, ids: &[u64]) -> Self {
        self.with(nested(5, Vec::from_iter(ids.iter().flat_map(|&id| varint(id)))))
    }

    pub fn controlled_by(self, id: u64) -> Self {
        self.with(nested(4, varint(id)))
    }

    pub fn lasting(self, us: u64) -> Self {
        self.with(number(7, us))
    }
}

pub fn node(id: u64, node_type: u64) -> Node {
    Node([number(1, id), nested(2, format!("n{id}")), number(3, node_type)].concat())
}

pub fn compute(id: u64, us: u64) -> Node {
    node(id, 4).lasting(us)
}

pub fn collective(id: u64, comm_type: u64, size: u64) -> Node {
    node(id, 7).attribute("comm_type", number(7, comm_type)).count("comm_size", size)
}

pub fn send(id: u64, to: u64, tag: u64) -> Node {
    node(id, 5)
        .count("comm_dst", to)
        .count("comm_tag", tag)
        .attribute("comm_size", number(13, 1000))
}

pub fn receive(id: u64, from: u64, tag: u64) -> Node {
    node(id, 6).count("comm_src", from).count("comm_tag", tag).count("comm_size", 1000)
}

pub fn init_node(id: u64, groups: &serde_json::Value) -> Node {
    let inputs = nested(8, nested(1, format!("['{groups}']")));
    Node([number(1, id), nested(2, "## process_group:init ##"), number(3, 1), inputs].concat())
}

pub fn file((name, value): Producer, nodes: &[Node]) -> Vec<u8> {
    let metadata = nested(2, [nested(1, name), nested(29, value)].concat());
    [&metadata]
        .into_iter()
        .chain(nodes.iter().map(|node| &node.0))
        .flat_map(|m| delimited(m))
        .collect()
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A sandbox with each rank's file in the folder `t`.
pub fn trace(producer: Producer, ranks: &[&[Node]]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (rank, nodes) in ranks.iter().enumerate() {
        sandbox.write(&format!("t/job.{rank}.et"), file(producer, nodes));
    }
    sandbox
}
