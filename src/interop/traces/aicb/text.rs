//! SimAI's workload: a policy with the job's degrees, a count, and a row for each layer.

use std::collections::BTreeSet;

use super::layout::{Degrees, Layout, Over};
use super::stages::{Neighbour, Stages, Step, check_steps, whole};
use crate::interop::rows::{Row, rows};
use crate::scenario::workload::collective::Pattern;
use crate::scenario::{Error, Source, limits};
use crate::units::Time;

const POLICIES: [&str; 4] =
    ["HYBRID_TRANSFORMER_FWD_IN_BCKWD", "HYBRID_TRANSFORMER", "MICRO", "DATA"];
const COLUMNS: usize = 12;
/// The compute time that AICB writes where it has measured none.
const UNMEASURED: Time = Time::from_ns(1);

#[derive(Default)]
struct Header {
    degrees: Degrees,
    microbatches: u64,
    /// The bytes from one stage to the next for a micro-batch.
    pipeline_bytes: u64,
    /// The rows whose activations are kept, and those whose backward pass recomputes from one.
    checkpoints: BTreeSet<usize>,
    initiators: BTreeSet<usize>,
}

struct Layer<'a> {
    name: &'a str,
    /// Forward, input gradient and weight gradient: the compute time, and then the collective.
    passes: [(Time, Option<Step>); 3],
}

pub(super) fn read(
    source: &Source,
    flags: Degrees,
    notes: &mut Vec<String>,
) -> Result<Stages, Error> {
    let is_policy = |word: &str| {
        POLICIES.iter().any(|policy| policy.eq_ignore_ascii_case(word))
            || word.starts_with("HYBRID_")
    };
    let mut rows = rows(source).skip_while(|row| !is_policy(row.words[0])).peekable();
    let mut first = rows.next().ok_or_else(|| {
        let cause = "it has neither a policy, such as HYBRID_TRANSFORMER_FWD_IN_BCKWD, nor a column comm_type";
        Error::new("", cause, "give a workload of AICB, as SimAI's text or as CSV")
    })?;
    while let Some(more) = rows.next_if(|row| row.words.len() > 1 && row.words[1] != "-1") {
        first.words.extend(more.words);
    }
    let header = Header::read(&first, notes)?;
    let count_row = rows.next().filter(|row| row.words.len() == 1).ok_or_else(|| {
        first.error("no count of rows follows the policy", "put it on the next line")
    })?;
    let count = whole(&count_row, 0, "a count of rows")?;
    check_steps(count)?;
    let layers = rows.by_ref().take(count as usize).map(|row| layer(&row));
    let layers = layers.collect::<Result<Vec<_>, _>>()?;
    if (layers.len() as u64) < count {
        let cause = format!("the header declares {count} rows, but {} follow", layers.len());
        return Err(count_row.error(cause, "restore the rows, or mend the count"));
    }
    if let Some(row) = rows.next() {
        notes.push(format!(
            "ignored the text from line {} on, since the header declares {count} rows and SimAI reads no more",
            row.line
        ));
    }
    let layout = Layout::new(header.degrees, flags, notes)?;
    let microbatches = match (layout.pipeline, header.pipeline_bytes) {
        (1, _) => Vec::new(),
        (_, 0) => {
            notes.push("left out the sends between stages, since the header has no pp_comm".into());
            Vec::new()
        }
        _ => header.microbatch_bounds(&layers, notes)?,
    };
    notes.extend(caveats(&layers));
    Ok(Stages { layout, steps: vec![header.steps(&layers, &microbatches)?] })
}

impl Header {
    fn read(row: &Row, notes: &mut Vec<String>) -> Result<Self, Error> {
        if !POLICIES.iter().any(|policy| policy.eq_ignore_ascii_case(row.words[0])) {
            let cause = format!("the policy {} is not modelled", row.words[0]);
            return Err(row.error(cause, format!("use one of {}", POLICIES.join(", "))));
        }
        let words = row.words.iter().flat_map(|word| word.split(':'));
        let row = row.with_words(words.filter(|word| !word.is_empty()).collect());
        let mut header = Self { microbatches: 1, ..Self::default() };
        let mut at = 1;
        while let Some(key) = row.words.get(at) {
            let value = whole(&row, at + 1, &format!("the value of {key}"))?;
            at += 2;
            let mut listed = || {
                let numbers = (at..).take(value as usize).map(|at| row.get(at, "a row's number"));
                let numbers = numbers.collect::<Result<BTreeSet<_>, _>>()?;
                at += value as usize;
                Ok::<_, Error>(numbers)
            };
            match key.to_lowercase().as_str() {
                "model_parallel_npu_group" => header.degrees.tensor = Some(value),
                "ep" | "expert_parallel_npu_group" => header.degrees.expert = Some(value),
                "pp" => header.degrees.pipeline = Some(value),
                "all_gpus" => header.degrees.gpus = Some(value),
                "ga" => header.microbatches = value.max(1),
                "pp_comm" => header.pipeline_bytes = value,
                "checkpoints" => header.checkpoints = listed()?,
                "checkpoint_initiates" => header.initiators = listed()?,
                // The layers of a stage, which the rows have already.
                "vpp" => {}
                _ => notes.push(format!("ignored `{key}` in the header")),
            }
        }
        Ok(header)
    }

    /// The row at which each micro-batch begins, and the row after the last.
    fn microbatch_bounds(
        &self,
        layers: &[Layer],
        notes: &mut Vec<String>,
    ) -> Result<Vec<usize>, Error> {
        let count = self.microbatches as usize;
        if count > layers.len() {
            let cause =
                format!("its {} rows cannot hold `ga: {count}` micro-batches", layers.len());
            return Err(Error::new("", cause, "mend the header"));
        }
        notes.push(format!(
            "each stage runs all the rows, forward and then in reverse as in SimAI, and sends pp_comm bytes to its neighbour after each of the {count} micro-batches"
        ));
        let is_first = |row: &usize| layers[*row].name.eq_ignore_ascii_case("embedding_layer");
        let mut bounds = Vec::from_iter((0..layers.len()).filter(is_first));
        if bounds.len() != count {
            notes.push("assumed that the micro-batches have equal shares of the rows".into());
            return Ok((0..=count).map(|index| index * layers.len() / count).collect());
        }
        let length = bounds.get(1).map_or(layers.len(), |second| second - bounds[0]);
        bounds.push((bounds[count - 1] + length).min(layers.len()));
        Ok(bounds)
    }

    fn steps(&self, layers: &[Layer], bounds: &[usize]) -> Result<Vec<Step>, Error> {
        let size = self.pipeline_bytes;
        let place = |row: usize| bounds.binary_search(&row).ok();
        let begins = |row| place(row).is_some_and(|place| place + 1 < bounds.len());
        let ends = |row: usize| place(row + 1).is_some_and(|place| place > 0);
        let pass = |row: usize, pass: usize| {
            let (time, collective) = layers[row].passes[pass];
            [Some(Step::Compute(time)), collective].into_iter().flatten()
        };
        let mut steps = Vec::new();
        for row in 0..layers.len() {
            steps.extend(begins(row).then_some(Step::Receive(Neighbour::Previous, size)));
            steps.extend(pass(row, 0));
            steps.extend(ends(row).then_some(Step::Send(Neighbour::Next, size)));
        }
        for row in (0..layers.len()).rev() {
            steps.extend(ends(row).then_some(Step::Receive(Neighbour::Next, size)));
            if self.initiators.contains(&row) {
                let &kept = self.checkpoints.range(..=row).next_back().ok_or_else(|| {
                    let cause = format!("row {row} recomputes, but no checkpoint comes before it");
                    Error::new("", cause, "mend `checkpoints` in the header")
                })?;
                steps.extend((kept..row).flat_map(|row| pass(row, 0)));
            }
            steps.extend(pass(row, 1).chain(pass(row, 2)));
            steps.extend(begins(row).then_some(Step::Send(Neighbour::Previous, size)));
            check_steps(steps.len() as u64)?;
        }
        Ok(steps)
    }
}

fn layer<'a>(row: &Row<'a>) -> Result<Layer<'a>, Error> {
    if row.words.len() != COLUMNS {
        let cause = format!("a row has {COLUMNS} columns, and this has {}", row.words.len());
        return Err(row.error(cause, "restore the row, which may have been cut short or wrapped"));
    }
    let pass = |column: usize, over: Over| {
        let time: Time = row.quantity(column, "a compute time", "ns")?;
        if time > limits::RUN_TIME {
            let cause = format!("{time} of compute is over the limit of {}", limits::RUN_TIME);
            return Err(row.error(cause, "check the column, which is in nanoseconds"));
        }
        Ok((time, collective(row, column + 1, over)?))
    };
    let passes = [pass(2, Over::Tensor)?, pass(5, Over::Tensor)?, pass(8, Over::Data)?];
    Ok(Layer { name: row.words[0], passes })
}

/// The collective in a column, whose own group is `usual`. The next column has its size.
fn collective(row: &Row, column: usize, usual: Over) -> Result<Option<Step>, Error> {
    let word = row.words[column].to_uppercase();
    let suffixes = [("_DP_EP", Over::ExpertData), ("_EP", Over::Expert)];
    let suffixed = suffixes.iter().find_map(|&(end, over)| Some((word.strip_suffix(end)?, over)));
    let (name, over) = suffixed.unwrap_or((&word, usual));
    let pattern = match name {
        "NONE" => return Ok(None),
        "ALLREDUCE" => Pattern::AllReduce,
        "ALLGATHER" => Pattern::AllGather,
        "REDUCESCATTER" => Pattern::ReduceScatter,
        "ALLTOALL" => Pattern::AllToAll,
        "BROADCAST" => Pattern::Broadcast,
        _ => {
            let remedy = "use NONE, ALLREDUCE, ALLGATHER, REDUCESCATTER, ALLTOALL or BROADCAST, with _EP or _DP_EP for the experts' groups";
            return Err(row.error(format!("`{word}` is not a collective"), remedy));
        }
    };
    let size = whole(row, column + 1, "a size in bytes")?;
    Ok(Some(Step::Collective { pattern, over, size, blocks: usual == Over::Tensor }))
}

/// Where the rows are known to differ from the job that they describe.
fn caveats(layers: &[Layer]) -> Vec<String> {
    let named =
        |name: &'static str| layers.iter().filter(move |layer| layer.name.starts_with(name));
    let size = |name, pass: usize| {
        named(name).find_map(|layer| match layer.passes[pass].1 {
            Some(Step::Collective { size, over: Over::Tensor, .. }) => Some(size),
            _ => None,
        })
    };
    let mut notes = vec![
        "weight gradients' collectives run in the background over `data`, and the others block over `tensor`, unless they end in _EP or _DP_EP; ignored the sizes of NONE, and the update times".to_owned(),
    ];
    let times = Vec::from_iter(layers.iter().flat_map(|layer| layer.passes.map(|pass| pass.0)));
    let unmeasured = times.iter().filter(|&&time| time == UNMEASURED).count();
    if times.iter().all(|&time| time <= UNMEASURED) {
        notes.push("the file has no measured compute time, so the job is all communication".into());
    } else if unmeasured > 0 {
        notes.push(format!("{unmeasured} compute times are 1ns, which means unmeasured"));
    }
    notes.extend(size("grad_norm", 0).map(|size| {
        format!("grad_norm's {size} bytes of parameters are gathered over `tensor`, as in SimAI, though a real job gathers them over `data`")
    }));
    notes.extend(size("layernorm", 1).map(|size| {
        format!("kept layernorm's {size} bytes, though a real job reduces only its norms' gradients, which are far smaller")
    }));
    if size("attention_column", 0).is_some() && size("attention", 1).is_none() {
        notes.push("attention has no backward collectives, which AICB omits when it has no compute profile, so a real job has more traffic".into());
    }
    if layers.iter().flat_map(|layer| layer.passes).any(|(_, step)| {
        matches!(step, Some(Step::Collective { pattern, size, .. }) if size < 4096 || pattern == Pattern::Broadcast)
    }) {
        notes.push("kept every size and BROADCAST, though SimAI raises forward sizes to 4096 and ignores BROADCAST".into());
    }
    notes
}
