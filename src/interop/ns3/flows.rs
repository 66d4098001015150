//! A count and rows of flows, whose six columns mean different things in two forks.

use std::collections::BTreeSet;

use serde_json::json;

use super::topology::Graph;
use crate::interop::flow_list::{FlowList, flow_list};
use crate::interop::rows::{Row, counted, in_file, rows};
use crate::scenario::values::keywords;
use crate::scenario::{Error, Source};
use crate::units::{Bytes, Time};

keywords! {
    /// Whose meaning the last three columns have.
    Columns { Hpcc = "hpcc", Ns3Rdma = "ns3-rdma" }
}

/// What ns3-rdma's own configuration puts in a packet.
const PACKET_BYTES: u64 = 1000;

#[derive(Debug)]
pub(super) struct Flow {
    pub from: u32,
    pub to: u32,
    priority: u8,
    size: u64,
    pub start: Time,
}

#[derive(Debug)]
pub(super) struct Flows {
    pub list: Vec<Flow>,
    /// The first flow's start in the file, which becomes time 0.
    pub origin: Time,
    /// The latest stop time after `origin`, if the file has any.
    pub stop: Option<Time>,
}

impl Flows {
    pub fn read(
        source: &Source,
        columns: Option<Columns>,
        graph: Option<&Graph>,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        if let Some(row) = rows(source)
            .next()
            .filter(|row| row.words[0] == "MICRO" || row.words[0].starts_with("HYBRID_"))
        {
            return Err(row.error(
                "this is a SimAI or AICB workload of collectives",
                "give a file of flows, or use `rocelab import aicb`",
            ));
        }
        let all: Vec<Row> = rows(source).skip_while(|row| !row.is_numeric()).collect();
        let parts = all.split_first().filter(|(header, _)| header.words.len() == 1);
        let (header, rest) = parts.ok_or_else(|| {
            in_file(source, "it does not start with a count of flows", "give an ns-3 flow file")
        })?;
        let records = counted(header, rest, header.get(0, "a count")?, "flows", notes)?;
        let first = records.first().ok_or_else(|| header.error("there are no flows", "add one"))?;
        if let Some(row) = records.iter().find(|row| row.words.len() != 6) {
            return Err(row.error(
                format!("a flow has 6 columns, and this has {}", row.words.len()),
                "write src dst priority port bytes start",
            ));
        }
        let columns = choose_columns(source, first, records, columns, notes)?;
        let mut list = Vec::new();
        let mut stop = None;
        for row in records {
            let host = |column| match row.get(column, "a host's number")? {
                id if graph.is_none_or(|graph| graph.hosts.contains(&id)) => Ok(id),
                id => Err(row.error(
                    format!("node {id} is not a linked host of the topology"),
                    "give the topology that these flows were made for",
                )),
            };
            let priority =
                Some(row.get(2, "a priority")?).filter(|priority| (1..8).contains(priority));
            let priority = priority.ok_or_else(|| {
                row.error(
                    "the priority is not from 1 to 7 (in ns-3, 0 bypasses the buffer, ECN and PFC)",
                    "use 3",
                )
            })?;
            let (size, start) = match columns {
                Columns::Hpcc => (
                    row.quantity::<Bytes>(4, "a size", "")?.get(),
                    row.quantity(5, "a start", "s")?,
                ),
                Columns::Ns3Rdma => {
                    stop = stop.max(Some(row.quantity(5, "a stop", "s")?));
                    (
                        row.get::<u64>(3, "a number of packets")?.saturating_mul(PACKET_BYTES),
                        row.quantity(4, "a start", "s")?,
                    )
                }
            };
            list.push(Flow { from: host(0)?, to: host(1)?, priority, size, start });
        }
        let origin = list.iter().map(|flow| flow.start).min().unwrap_or_default();
        notes.push(format!("time 0 is the first flow's start, {origin}"));
        Ok(Self { list, origin, stop: stop.map(|stop: Time| stop.saturating_sub(origin)) })
    }

    pub fn priorities(&self) -> impl Iterator<Item = u8> {
        BTreeSet::from_iter(self.list.iter().map(|flow| flow.priority)).into_iter()
    }

    pub fn workload(
        &self,
        mut window: impl FnMut(&Flow) -> Option<u64>,
        notes: &mut Vec<String>,
    ) -> Result<FlowList, Error> {
        let flows = self.list.iter().map(|flow| {
            let mut entry = json!({ "from": format!("host{}", flow.from), "to": format!("host{}", flow.to), "size": flow.size, "start": flow.start - self.origin });
            if flow.priority != 3 {
                entry["dscp"] = (8 * flow.priority).into();
            }
            window(flow).inspect(|&window| entry["window"] = window.into());
            Ok(entry)
        });
        flow_list(&["from", "to", "size", "start", "dscp", "window"], flows, notes)
    }
}

/// The only meaning that a row can have, if it has just one.
fn evident_columns(row: &Row) -> Option<Columns> {
    let [fourth, fifth, sixth] =
        [3, 4, 5].map(|column| row.words[column].parse::<f64>().unwrap_or(f64::NAN));
    match () {
        // Bytes are whole, and a port has 16 bits.
        () if row.words[4].contains('.') && fifth < sixth || fourth > 65_535.0 => {
            Some(Columns::Ns3Rdma)
        }
        // Nothing stops before it starts.
        () if fifth >= sixth => Some(Columns::Hpcc),
        () => None,
    }
}

/// What the columns mean: as `given`, or else as the first row that can mean only one thing shows.
fn choose_columns(
    source: &Source,
    first: &Row,
    records: &[Row],
    given: Option<Columns>,
    notes: &mut Vec<String>,
) -> Result<Columns, Error> {
    let columns = given.or_else(|| records.iter().find_map(evident_columns)).ok_or_else(|| {
            first.error("the columns are ambiguous: they may be port, bytes and start, or packets, start and stop", "say which with --columns hpcc or --columns ns3-rdma")
        })?;
    if let Some(row) =
        records.iter().find(|row| evident_columns(row).is_some_and(|evident| evident != columns))
    {
        let cause = format!("this row cannot have the columns of {columns}");
        return Err(row.error(cause, "HPCC's end in port, bytes and start, and ns3-rdma's (which `import ns3` reads) in packets, start and stop"));
    }
    notes.push(format!("read {} as {}", source.name, match columns {
            Columns::Hpcc => "HPCC (src, dst, priority, port, bytes, start in seconds); ports are ignored, so ECMP chooses other paths".into(),
            Columns::Ns3Rdma => format!("ns3-rdma (src, dst, priority, packets, start and stop in seconds), assuming {PACKET_BYTES} bytes a packet; ignored each flow's own stop: all run until the latest"),
        }));
    Ok(columns)
}
