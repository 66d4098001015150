//! The `training` workload as a graph. Each step has its own partition, and so its own queue pairs.

use super::parallelism::Parallelism;
use super::schedule::{Schedule, Task};
use crate::scenario::workload::training::{Over, Step, StepKind, Training};
use crate::scenario::{Error, check_keys, limits};
use crate::traffic::builder::{check_rank_entries, nonzero_size};
use crate::traffic::collective::Call;
use crate::traffic::graph::{JobGraph, OperationKind};

/// A send and a receive in each direction.
const PIPELINE_CALLS: usize = 4;

pub(super) fn graph(spec: &Training, ranks: usize) -> Result<(JobGraph, Schedule), Error> {
    let parallelism = Parallelism::new(spec, ranks)?;
    check_rank_entries(ranks as u64 * check_lists(spec, parallelism)? as u64)?;
    let mut graph = JobGraph::default();
    add_pipeline(&mut graph, spec, parallelism)?;
    let mut add_steps = |list: &str, steps: &[Step]| {
        let task = |(index, step)| {
            let key = format!("{list}[{index}]");
            let task =
                add_step(&mut graph, list, step, parallelism).map_err(|error| error.under(&key))?;
            graph.operations.last_mut().expect("just added").key = Some(key);
            Ok(task)
        };
        steps.iter().enumerate().map(task).collect::<Result<_, Error>>()
    };
    let schedule = Schedule {
        forward: add_steps("forward", &spec.forward)?,
        backward: add_steps("backward", &spec.backward)?,
        steps: add_steps("steps", &spec.steps)?,
        layers: spec.layers.0,
        microbatches: spec.microbatches.0,
        stages: parallelism.pipeline as u64,
    };
    graph.graphs = (0..schedule.stages).map(|stage| schedule.nodes(stage)).collect();
    graph.graph_of = (0..ranks).map(|rank| (rank / parallelism.stage_size()) as u32).collect();
    graph.representatives = (0..ranks as u32).step_by(parallelism.stage_size()).collect();
    Ok((graph, schedule))
}

/// Checks the lengths of the step lists, and returns how many call numbers the job takes.
fn check_lists(spec: &Training, parallelism: Parallelism) -> Result<usize, Error> {
    let layer_steps = spec.forward.len() + spec.backward.len();
    let final_steps = spec.steps.len();
    if layer_steps + final_steps == 0 {
        return Err(Error::new(
            "steps",
            "the job does nothing",
            "add steps, such as { \"kind\": \"compute\", \"time\": \"1ms\" }",
        ));
    }
    let stage_steps = (spec.layers.0 * layer_steps as u64 + 1)
        .saturating_mul(spec.microbatches.0)
        .saturating_add(final_steps as u64);
    if stage_steps.saturating_mul(parallelism.pipeline as u64) > limits::STEPS {
        let cause = format!("an iteration is over the limit of {} steps", limits::STEPS);
        return Err(Error::new("", cause, "use fewer layers or microbatches, with larger steps"));
    }
    Ok(PIPELINE_CALLS + layer_steps + final_steps)
}

/// Adds the pipeline's sends and receives, in the order of their numbers in `schedule`.
fn add_pipeline(
    graph: &mut JobGraph,
    spec: &Training,
    parallelism: Parallelism,
) -> Result<(), Error> {
    let size = match spec.activations {
        _ if parallelism.pipeline == 1 => 0,
        Some(size) => nonzero_size("activations", size)?,
        None => {
            let cause = "the stages have nothing to pass on";
            return Err(Error::new("parallel.pipeline", cause, "add `activations`"));
        }
    };
    for (what, [from, to]) in [("activations", [0, 1]), ("gradients", [1, 0])] {
        let pairs = parallelism.groups(Over::Pipeline).flat_map(|stages| {
            Vec::from_iter(stages.windows(2).map(|pair| vec![pair[from], pair[to]]))
        });
        let over = graph.add_partition("pipeline", pairs.collect());
        let send = graph.add_operation(format!("send {what}"), OperationKind::Send { over, size });
        graph.add_operation(format!("receive {what}"), OperationKind::Receive { send });
    }
    Ok(())
}

/// Adds the operation of one step of the list that is named `list`. A wait has one too, unused.
fn add_step(
    graph: &mut JobGraph,
    list: &str,
    step: &Step,
    parallelism: Parallelism,
) -> Result<Task, Error> {
    check_step(step)?;
    let over = step.over.unwrap_or(Over::Data);
    let prefix = if list == "steps" { String::new() } else { format!("{list} ") };
    let kind = step.kind;
    let Some((pattern, size)) = kind.pattern().zip(step.size) else {
        let name = step.name.clone().unwrap_or_else(|| format!("{prefix}{kind}"));
        let label = graph.add_operation(name, OperationKind::Compute);
        return Ok(step.time.map_or(Task::Wait, |time| Task::Compute { label, time: time.0 }));
    };
    if list != "steps" && parallelism.pipeline > 1 && matches!(over, Over::Pipeline | Over::All) {
        let cause = "stages work on different microbatches, so they cannot meet in one collective";
        return Err(Error::new("over", cause, "move the collective to `steps`"));
    }
    let Call { algorithm, skew, size, .. } =
        Call::new(kind, pattern, step.algorithm, step.skew, size, 0)?;
    let name = step.name.clone().unwrap_or_else(|| format!("{prefix}{kind} over {over}"));
    let over = graph.add_partition(&over.to_string(), parallelism.groups(over).collect());
    let call = graph
        .add_operation(name, OperationKind::Collective { over, pattern, algorithm, skew, size });
    Ok(Task::Call { call, overlap: step.overlap.is_some_and(|overlap| overlap.0) })
}

fn check_step(step: &Step) -> Result<(), Error> {
    let (needed, allowed): (&[&str], &[&str]) = match step.kind {
        StepKind::Compute => (&["time"], &[]),
        StepKind::Wait => (&[], &[]),
        _ => (&["size"], &["over", "algorithm", "skew", "overlap"]),
    };
    let given = [
        ("time", step.time.is_some()),
        ("size", step.size.is_some()),
        ("over", step.over.is_some()),
        ("algorithm", step.algorithm.is_some()),
        ("skew", step.skew.is_some()),
        ("overlap", step.overlap.is_some()),
    ];
    check_keys(step.kind, &given, needed, allowed)?;
    step.name.as_deref().map_or(Ok(()), crate::scenario::check_name)
}
