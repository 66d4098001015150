//! The calls that NCCL and RCCL log with `NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL`.

mod all_ranks;
mod lines;
mod log;
mod one_rank;
mod ranks;
mod steps;

pub(crate) use log::Log;
use ranks::Ranks;

use super::ImportedTrace;
use crate::scenario::Error;

/// `gpus` is the job's size, if the user gives it. With `rank`, that rank's calls stand for all.
pub(crate) fn import(
    log: &Log,
    gpus: Option<u32>,
    rank: Option<u32>,
) -> Result<ImportedTrace, Error> {
    if log.calls.is_empty() {
        let remedy = "run the job with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL";
        return Err(Error::new(
            "",
            "no line logs a call, as `NCCL INFO AllReduce: opCount` does",
            remedy,
        ));
    }
    let mut notes = Vec::new();
    let ranks = Ranks::new(log, gpus, &mut notes)?;
    let graph = match (rank, ranks.why_incomplete()) {
        (None, None) => all_ranks::graph(&ranks, &mut notes)?,
        (_, reason) => {
            let first = ranks.calls.keys().next().copied().expect("there are calls");
            let rank = rank.unwrap_or(first);
            let reason = reason.map_or(String::new(), |reason| format!(", since {reason}"));
            notes.push(format!(
                "assumed that all {} ranks make the calls of rank {rank}{reason}",
                ranks.count
            ));
            one_rank::graph(&ranks, rank, &mut notes)?
        }
    };
    if graph.graphs.iter().all(Vec::is_empty) {
        return Err(Error::new(
            "",
            "no call moves data between two GPUs",
            "give the log of a job on several",
        ));
    }
    notes.extend(log.changed.iter().map(|(what, count)| format!("{what} ({count} lines)")));
    notes.push("assumed no compute time, and that each call waits for the one before, since a line marks when a call was queued; the whole log, with its start-up, is one iteration".into());
    let convention = "a count is elements of its datatype, and one rank's share for AllGather, ReduceScatter and AlltoAll; the sizes above are bytes of the whole buffer";
    Ok(ImportedTrace {
        graph,
        convention: convention.into(),
        notes,
        gpus_per_host: ranks.gpus_per_host,
    })
}
