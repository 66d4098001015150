//! AICB's CSV: a row for each call, in one section for all ranks or in one for each stage.

use indexmap::IndexMap;

use super::layout::{Degrees, Layout, Over};
use super::stages::Neighbour::{Next, Previous};
use super::stages::{Stages, Step, check_steps, whole};
use crate::interop::rows::{Row, cells};
use crate::scenario::workload::collective::Pattern;
use crate::scenario::{Error, Source, limits};
use crate::units::Time;

const GROUPS: [(&str, Over); 9] = [
    ("tp_group", Over::Tensor),
    ("dp_group", Over::Data),
    ("ep_group", Over::Expert),
    ("ep_dp_group", Over::ExpertData),
    ("ep_tp_group", Over::ExpertTensor),
    ("pp_group", Over::Pipeline),
    ("embedding_group", Over::Embedding),
    ("all", Over::All),
    ("all_nodes", Over::All),
];

#[derive(Default)]
struct Table<'a> {
    header: Option<Row<'a>>,
    /// By section, the steps before each `epoch_end`, and those after the last.
    sections: Vec<Vec<Vec<Step>>>,
    /// The ranks that the sections' titles name.
    ranks: Option<u64>,
    /// The size that the rows give each group, with the first row that does.
    sizes: IndexMap<Over, (u64, Row<'a>)>,
    steps: u64,
    /// The rows that are not run as they are, by what is done with them.
    changed: IndexMap<&'static str, u64>,
}

fn is_header(row: &Row) -> bool {
    row.words.iter().any(|word| word.eq_ignore_ascii_case("comm_type"))
}

pub(super) fn is_table(source: &Source) -> bool {
    cells(source).take(100).any(|row| is_header(&row))
}

pub(super) fn read(
    source: &Source,
    flags: Degrees,
    notes: &mut Vec<String>,
) -> Result<Stages, Error> {
    let mut table = Table::default();
    for row in cells(source) {
        if is_header(&row) {
            table.header = Some(row);
        } else if row
            .words
            .iter()
            .find(|word| !word.is_empty())
            .is_some_and(|word| word.starts_with('['))
        {
            table.add_title(&row);
        } else if table.header.is_some() {
            table.add(&row)?;
        }
    }
    let layout = table.layout(flags, notes)?;
    notes.push("each call blocks, as it does when AICB runs it".into());
    notes.extend(table.changed.iter().map(|(what, count)| format!("{what} ({count} rows)")));
    let mut steps = table.sections.into_iter().map(iteration).collect::<Result<Vec<_>, _>>()?;
    notes.push("took one iteration, without the start-up before the first epoch_end".into());
    if !steps.iter().flatten().any(|step| matches!(step, Step::Compute(_))) {
        notes.push("the file has no compute time, so the job is all communication".into());
    }
    match &mut steps[..] {
        [] => return Err(Error::new("", "it has no rows", "give a whole workload of AICB")),
        [only] if only.iter().any(|step| matches!(step, Step::Send(..) | Step::Receive(..))) => {
            *only = for_all_stages(only);
            notes.push(match layout.pipeline {
                1 => "left out the sends between stages, whose number the file does not give; --pipeline gives it",
                _ => "the file has one stage, so all stages take its steps at once, with no time for the pipeline to fill and drain",
            }.into());
        }
        _ => {}
    }
    Ok(Stages { layout, steps })
}

/// The steps of a section's first iteration.
fn iteration(mut parts: Vec<Vec<Step>>) -> Result<Vec<Step>, Error> {
    match parts.len() {
        3.. => {
            let mut steps = parts.swap_remove(1);
            // Megatron makes these two together, and AICB lists the receive first.
            for at in 1..steps.len() {
                if let [Step::Receive(Next, _), Step::Send(Next, _)] = steps[at - 1..=at] {
                    steps.swap(at - 1, at);
                }
            }
            Ok(steps)
        }
        _ => {
            let cause = "it has no whole iteration, which lies between two rows of epoch_end";
            Err(Error::new("", cause, "restore the file, which may have been cut short"))
        }
    }
}

/// One stage's steps, with each transfer to one side made by every stage.
fn for_all_stages(steps: &[Step]) -> Vec<Step> {
    let has_next =
        steps.iter().any(|step| matches!(step, Step::Send(Next, _) | Step::Receive(Next, _)));
    let (side, other) = if has_next { (Next, Previous) } else { (Previous, Next) };
    let each = steps.iter().flat_map(|&step| match step {
        Step::Send(to, size) if to == side => vec![step, Step::Receive(other, size)],
        Step::Receive(from, size) if from == side => vec![Step::Send(other, size), step],
        Step::Send(..) | Step::Receive(..) => Vec::new(),
        _ => vec![step],
    });
    each.collect()
}

/// `all_reduce`, of `CommType.all_reduce`.
fn member(word: &str) -> String {
    word.rsplit('.').next().unwrap_or_default().to_lowercase()
}

impl<'a> Table<'a> {
    /// Begins a section at `[rank0 ~ rank127]` or `[ pp_stage1: [rank16, rank17] ]`.
    fn add_title(&mut self, row: &Row) {
        let title = row.words.join(" ").to_lowercase();
        let digits = title
            .split("rank")
            .skip(1)
            .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        if let Some(last) = digits.filter_map(|digits| digits.parse::<u32>().ok()).max() {
            self.ranks = self.ranks.max(Some(u64::from(last) + 1));
            self.sections.push(vec![Vec::new()]);
        }
    }

    fn column(&self, name: &str) -> Option<usize> {
        self.header.as_ref()?.words.iter().position(|word| word.eq_ignore_ascii_case(name))
    }

    /// The column `name`, if the row has a value there.
    fn filled(&self, row: &Row, name: &str) -> Option<usize> {
        let is_value = |word: &&str| !word.is_empty() && !word.eq_ignore_ascii_case("none");
        self.column(name).filter(|&column| row.words.get(column).is_some_and(is_value))
    }

    fn needed(&self, row: &Row, name: &str) -> Result<usize, Error> {
        let missing = || {
            row.error(
                format!("{name} is missing"),
                "restore the row, which may have been cut short",
            )
        };
        self.filled(row, name).ok_or_else(missing)
    }

    fn add(&mut self, row: &Row<'a>) -> Result<(), Error> {
        if self.sections.is_empty() {
            self.sections.push(vec![Vec::new()]);
        }
        let kind = member(row.words[self.needed(row, "comm_type")?]);
        let columns = self.header.as_ref().map_or(0, |header| header.words.len());
        // A computation's shape may have commas.
        if kind != "computation" && row.words.iter().skip(columns).any(|cell| !cell.is_empty()) {
            let cause = format!("the row has more than the header's {columns} cells");
            return Err(row.error(cause, "write numbers without grouping"));
        }
        let step = if kind == "epoch_end" { None } else { self.step(row, &kind)? };
        let count =
            self.filled(row, "count").map_or(Ok(1), |column| whole(row, column, "a count"))?;
        self.steps = self.steps.saturating_add(count);
        check_steps(self.steps)?;
        let parts = self.sections.last_mut().expect("just begun");
        let part = parts.last_mut().expect("begun with one");
        part.extend(step.into_iter().flat_map(|step| std::iter::repeat_n(step, count as usize)));
        if kind == "epoch_end" {
            parts.push(Vec::new());
        }
        Ok(())
    }

    fn note(&mut self, what: &'static str) {
        if self.sections.len() == 1 && self.sections[0].len() == 2 {
            *self.changed.entry(what).or_default() += 1;
        }
    }

    fn step(&mut self, row: &Row<'a>, kind: &str) -> Result<Option<Step>, Error> {
        let pattern = match kind {
            "all_reduce" => Pattern::AllReduce,
            "all_gather" | "all_gather_into_tensor" => Pattern::AllGather,
            "reduce_scatter" | "reduce_scatter_tensor" => Pattern::ReduceScatter,
            "all_to_all" => Pattern::AllToAll,
            "broadcast" => Pattern::Broadcast,
            "reduce" => {
                self.note("took reduce as a broadcast, which moves the same bytes the other way");
                Pattern::Broadcast
            }
            "barrier" => {
                self.note("left out barriers");
                return Ok(None);
            }
            "computation" => return self.compute(row),
            "isend" | "irecv" => return self.transfer(row).map(Some),
            _ => {
                let remedy = "use one of AICB's, such as CommType.all_reduce";
                return Err(row.error(format!("`{kind}` is not a comm_type"), remedy));
            }
        };
        if self.filled(row, "_elapsed_time").is_some() {
            let cause = "a collective has a time, so this is the log of a run";
            return Err(row.error(cause, "give the workload that AICB ran"));
        }
        let group = member(row.words[self.needed(row, "comm_group")?]);
        let &(_, over) = GROUPS.iter().find(|(name, _)| *name == group).ok_or_else(|| {
            row.error(
                format!("`{group}` is not a comm_group"),
                "use one of AICB's, such as CommGroup.dp_group",
            )
        })?;
        if let Some(column) = self.filled(row, "comm_group_size") {
            let ranks = whole(row, column, "a group's size")?;
            let (earlier, first) = self.sizes.entry(over).or_insert_with(|| (ranks, row.clone()));
            if *earlier != ranks {
                let cause =
                    format!("{group} has {ranks} ranks here, and {earlier} at line {}", first.line);
                return Err(row.error(cause, "give the rows of one job"));
            }
        }
        let size = whole(row, self.needed(row, "msg_size")?, "a size in bytes")?;
        Ok(Some(Step::Collective { pattern, over, size, blocks: true }))
    }

    fn compute(&mut self, row: &Row) -> Result<Option<Step>, Error> {
        let Some(column) = self.filled(row, "_elapsed_time") else {
            self.note("left out computation that has a shape and no time");
            return Ok(None);
        };
        let time: Time = row.quantity(column, "a compute time", "ns")?;
        if time > limits::RUN_TIME {
            let cause = format!("{time} of compute is over the limit of {}", limits::RUN_TIME);
            return Err(row.error(cause, "check the column, which is in nanoseconds"));
        }
        Ok(Some(Step::Compute(time)))
    }

    fn transfer(&self, row: &Row) -> Result<Step, Error> {
        let size = whole(row, self.needed(row, "msg_size")?, "a size in bytes")?;
        match row.words[self.needed(row, "additional")?].to_lowercase().as_str() {
            "send_next" => Ok(Step::Send(Next, size)),
            "send_prev" => Ok(Step::Send(Previous, size)),
            "recv_next" => Ok(Step::Receive(Next, size)),
            "recv_prev" => Ok(Step::Receive(Previous, size)),
            other => {
                let remedy = "use send_next, send_prev, recv_next or recv_prev";
                Err(row.error(format!("`{other}` names no neighbouring stage"), remedy))
            }
        }
    }

    fn layout(&self, flags: Degrees, notes: &mut Vec<String>) -> Result<Layout, Error> {
        let size = |over| self.sizes.get(&over).map(|(size, _)| *size);
        let stage = size(Over::Data)
            .map(|data| data.saturating_mul(size(Over::Tensor).or(flags.tensor).unwrap_or(1)));
        let pipeline = match self.sections.len() as u64 {
            0 | 1 => size(Over::Pipeline).or_else(|| {
                self.ranks?.checked_div(stage?).filter(|_| size(Over::Tensor).is_some())
            }),
            sections => Some(sections),
        };
        let all_stages =
            stage.map(|stage| stage.saturating_mul(pipeline.or(flags.pipeline).unwrap_or(1)));
        let gpus = self.ranks.or(size(Over::All)).or(all_stages);
        let file =
            Degrees { gpus, tensor: size(Over::Tensor), expert: size(Over::Expert), pipeline };
        let layout = Layout::new(file, flags, notes)?;
        let is_resized = gpus != Some(layout.gpus.into());
        for (&over, (size, row)) in &self.sizes {
            let grows = matches!(over, Over::Data | Over::ExpertData | Over::All);
            if *size != u64::from(layout.size(over)) && !(grows && is_resized) {
                let cause = format!(
                    "the group has {size} ranks, where a job of {} GPUs ({}) gives it {}",
                    layout.gpus,
                    layout.title(),
                    layout.size(over)
                );
                return Err(row.error(
                    cause,
                    "restore any missing stage, or give --tensor, --expert or --pipeline",
                ));
            }
        }
        Ok(layout)
    }
}
