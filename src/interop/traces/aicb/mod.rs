//! The workloads of AICB: the text that SimAI reads, and the CSV that AICB runs on GPUs.

mod layout;
mod stages;
mod table;
mod text;

pub(crate) use layout::Degrees;

use super::ImportedTrace;
use crate::interop::rows::in_file;
use crate::scenario::{Error, Source};

/// `flags` give what the file does not.
pub(crate) fn import(source: &Source, flags: Degrees) -> Result<ImportedTrace, Error> {
    let mut notes = Vec::new();
    let read = if table::is_table(source) { table::read } else { text::read };
    let job = read(source, flags, &mut notes).and_then(|stages| stages.graph(&mut notes));
    let graph = job.map_err(|error| match error.0.file {
        Some(_) => error,
        None => in_file(source, &error.0.cause, error.remedy()),
    })?;
    let convention = "sizes are bytes of the whole buffer, for AllGather and ReduceScatter too";
    Ok(ImportedTrace { graph, convention: convention.into(), notes, gpus_per_host: None })
}
