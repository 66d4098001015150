//! The `training` workload: compiles a job's steps to collective calls and driver lanes.

use std::collections::HashMap;
use std::sync::Arc;

use super::parallelism::Parallelism;
use super::schedule::{
    self, PIPELINE_LABELS, RECEIVE_BACKWARD, RECEIVE_FORWARD, SEND_BACKWARD, SEND_FORWARD,
    Schedule, Task,
};
use super::{JobBuilder, JobGoal};
use crate::scenario::workload::collective::{CollectiveTuning, Pattern};
use crate::scenario::workload::training::{Over, Step, StepKind, Training};
use crate::scenario::{Error, check_keys, limits};
use crate::traffic::builder::{Builder, nonzero_size};
use crate::traffic::collective::{Call, Communicator, Roofline};
use crate::traffic::script::driver::{Routine, Slowdown};
use crate::units::Time;

/// A training job under construction. Each step has a call number, whether or not it is a call.
struct TrainingBuilder {
    job: JobBuilder,
    parallelism: Parallelism,
    tuning: CollectiveTuning,
    iterations: u64,
    labels: Vec<String>,
    /// How often an iteration makes each call.
    times: Vec<u32>,
    /// Each call's least time on the NICs, and on the links inside servers.
    rooflines: Vec<[Time; 2]>,
    /// The calls that run in the background.
    overlapped: Vec<u32>,
}

impl Builder<'_> {
    pub(in crate::traffic) fn training(&mut self, spec: &Training) -> Result<(), Error> {
        let ranks = self.gpus("ranks", &spec.ranks)?;
        let parallelism = Parallelism::new(spec, ranks.len())?;
        let ranks = self.place_ranks(ranks, spec.placement);
        let calls = check_lists(spec, parallelism)?;
        let mut training = TrainingBuilder {
            job: JobBuilder::new(self, ranks, calls)?,
            parallelism,
            tuning: spec.tuning(),
            iterations: spec.iterations.0,
            labels: PIPELINE_LABELS.map(String::from).into(),
            times: vec![spec.microbatches.0 as u32; PIPELINE_LABELS.len()],
            rooflines: vec![[Time::ZERO; 2]; calls],
            overlapped: Vec::new(),
        };
        training.add_pipeline(self, spec)?;
        let layer_passes = (spec.microbatches.0 * spec.layers.0) as u32;
        let schedule = Schedule {
            forward: training.add_steps(self, "forward", &spec.forward, layer_passes)?,
            backward: training.add_steps(self, "backward", &spec.backward, layer_passes)?,
            steps: training.add_steps(self, "steps", &spec.steps, 1)?,
            layers: spec.layers.0,
            microbatches: spec.microbatches.0,
            stages: parallelism.pipeline as u64,
            calls,
        };
        let ideal = schedule.ideal(&training.rooflines) * spec.iterations.0;
        self.check_time("iterations", "even the ideal job", ideal)?;
        self.program.shortest_run = self.program.shortest_run.max(ideal);

        let base = Routine {
            workload: self.attributes.workload,
            actions: Vec::new(),
            passes: spec.iterations.0,
            iterations_per_pass: 1,
            calls: training.times[..].into(),
            compute_jitter: spec.compute_jitter.0,
            seed: self.fabric.seed,
        };
        let routine = |actions| Arc::new(Routine { actions, ..base.clone() });
        let background: Vec<_> = training
            .overlapped
            .iter()
            .map(|&call| routine(schedule::background(call, training.times[call as usize])))
            .collect();
        let slowdowns = self.slowdowns(spec, &training.job)?;
        for stage in 0..parallelism.pipeline {
            let own = routine(schedule.actions(stage as u64));
            let routines: Vec<_> = [&own].into_iter().chain(&background).collect();
            for (rank, slowdowns) in slowdowns
                .iter()
                .enumerate()
                .skip(stage * parallelism.stage_size())
                .take(parallelism.stage_size())
            {
                training.job.add_drivers(self, rank, &routines, slowdowns)?;
            }
        }
        training.job.finish(
            self,
            training.labels,
            spec.iterations.0 as u32,
            JobGoal::Time { ideal },
        );
        Ok(())
    }

    /// The slowdowns of each rank.
    fn slowdowns(
        &mut self,
        spec: &Training,
        job: &JobBuilder,
    ) -> Result<Vec<Vec<Slowdown>>, Error> {
        let rank_of: HashMap<_, _> = job.ranks.iter().zip(0usize..).collect();
        let mut slowdowns = vec![Vec::new(); job.ranks.len()];
        for (index, straggler) in spec.stragglers.iter().enumerate() {
            let key = format!("stragglers[{index}].on");
            let gpus = self.gpus(&key, &straggler.on)?;
            self.count_rank_entries(gpus.len() as u64)?;
            let ranks: Vec<usize> =
                gpus.iter().filter_map(|gpu| rank_of.get(gpu).copied()).collect();
            if ranks.is_empty() {
                return Err(Error::new(
                    key,
                    format!("`{}` has no rank of this job", straggler.on),
                    "name one of `ranks`",
                ));
            }
            let slowdown = (straggler.slowdown.0, straggler.iterations.clone().map(Arc::new));
            ranks.into_iter().for_each(|rank| slowdowns[rank].push(slowdown.clone()));
        }
        Ok(slowdowns)
    }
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
    Ok(PIPELINE_LABELS.len() + layer_steps + final_steps)
}

impl TrainingBuilder {
    /// Adds the pipeline's sends and receives. Each is planned as a broadcast between two ranks.
    fn add_pipeline(&mut self, builder: &mut Builder, spec: &Training) -> Result<(), Error> {
        if self.parallelism.pipeline == 1 {
            return Ok(());
        }
        let missing = || {
            Error::new(
                "parallel.pipeline",
                "the stages have nothing to pass on",
                "add `activations`",
            )
        };
        let size = spec.activations.ok_or_else(missing)?;
        nonzero_size("activations", size)?;
        let call = Call::new(
            "",
            Pattern::Broadcast,
            None,
            None,
            size,
            self.iterations * spec.microbatches.0,
        )?;
        for (calls, forward) in
            [([SEND_FORWARD, RECEIVE_FORWARD], true), ([SEND_BACKWARD, RECEIVE_BACKWARD], false)]
        {
            let mut roofline = Roofline::default();
            for stages in self.parallelism.groups(Over::Pipeline) {
                for pair in stages
                    .windows(2)
                    .map(|pair| if forward { [pair[0], pair[1]] } else { [pair[1], pair[0]] })
                {
                    self.add_call(builder, &pair, call, &mut roofline, |position| calls[position])?;
                }
            }
            self.rooflines[calls[0] as usize] = roofline.times();
        }
        Ok(())
    }

    /// Plans a call in one group. `number` gives the call's number for each position in the group.
    fn add_call(
        &mut self,
        builder: &mut Builder,
        group: &[usize],
        call: Call,
        roofline: &mut Roofline,
        number: impl Fn(usize) -> u32,
    ) -> Result<(), Error> {
        let mut communicator = Communicator::new(
            group.iter().map(|&rank| self.job.ranks[rank]).collect(),
            self.tuning,
        );
        for (position, script) in builder.plan_call(&mut communicator, call, Some(roofline))? {
            self.job.add_channel_script(builder, group[position], number(position), script);
        }
        Ok(())
    }

    fn add_steps(
        &mut self,
        builder: &mut Builder,
        key: &str,
        steps: &[Step],
        times: u32,
    ) -> Result<Vec<Task>, Error> {
        let task = |(index, step)| {
            self.add_step(builder, key, step, times)
                .map_err(|error| error.under(format!("{key}[{index}]")))
        };
        steps.iter().enumerate().map(task).collect()
    }

    /// Adds one step of the list that is named `list`, which runs `times` times in an iteration.
    fn add_step(
        &mut self,
        builder: &mut Builder,
        list: &str,
        step: &Step,
        times: u32,
    ) -> Result<Task, Error> {
        check_step(step)?;
        let number = self.labels.len() as u32;
        let over = step.over.unwrap_or(Over::Data);
        let prefix = if list == "steps" { String::new() } else { format!("{list} ") };
        let kind = step.kind;
        let default = || {
            if kind.pattern().is_some() {
                format!("{prefix}{kind} over {over}")
            } else {
                format!("{prefix}{kind}")
            }
        };
        self.labels.push(step.name.clone().unwrap_or_else(default));
        self.times.push(times);
        let Some((pattern, size)) = kind.pattern().zip(step.size) else {
            return Ok(step
                .time
                .map_or(Task::Wait, |time| Task::Compute { label: number, time: time.0 }));
        };
        if list != "steps"
            && self.parallelism.pipeline > 1
            && matches!(over, Over::Pipeline | Over::All)
        {
            let cause =
                "stages work on different microbatches, so they cannot meet in one collective";
            return Err(Error::new("over", cause, "move the collective to `steps`"));
        }
        let call = Call::new(
            kind,
            pattern,
            step.algorithm,
            step.skew,
            size,
            self.iterations * u64::from(times),
        )?;
        let mut roofline = Roofline::default();
        self.parallelism.groups(over).try_for_each(|group| {
            self.add_call(builder, &group, call, &mut roofline, |_| number)
        })?;
        self.rooflines[number as usize] = roofline.times();
        let overlap = step.overlap.is_some_and(|overlap| overlap.0);
        self.overlapped.extend(overlap.then_some(number));
        Ok(Task::Call { call: number, overlap })
    }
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
