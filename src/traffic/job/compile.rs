//! Compiles a job's graph to connections, channel scripts and driver lanes.

use std::sync::Arc;

use foldhash::HashMap;

use super::group_calls::AddedCall;
use super::ideal::Ideal;
use super::instances::{Instance, instances};
use super::lanes::JobBuilder;
use super::routines;
use super::spec::Job;
use crate::scenario::Error;
use crate::scenario::workload::collective::{CollectiveTuning, Library};
use crate::topology::Gpu;
use crate::traffic::builder::Builder;
use crate::traffic::collective::{Call, Communicator, Roofline};
use crate::traffic::graph::{OperationKind, PartitionId, compute_time};
use crate::traffic::program::{IdealLabel, JobGoal, LabelKind};
use crate::traffic::script::driver::{Routine, Slowdown};
use crate::traffic::{Script, SignalId};
use crate::units::Time;

/// Storage is written to without NCCL, on one queue pair from the GPU's own NIC. The writes are
/// large, since `fast` skips only within one.
pub(crate) const STORAGE: CollectiveTuning = CollectiveTuning {
    library: Library::Plain,
    channels: Some(1),
    queue_pairs: 1,
    split_data_on_qps: true,
    chunk: Some(1 << 30),
    clear_to_send: false,
    clear_to_send_dscp: None,
    pxn: false,
    step_time: Time::ZERO,
};

impl Builder<'_> {
    pub(in crate::traffic) fn job(&mut self, job: &Job) -> Result<(), Error> {
        let graph = &job.graph;
        let mut lanes = JobBuilder::new(self, job.ranks.clone(), graph.operations.len())?;
        let ranks = Vec::from_iter(0..job.ranks.len() as u32);
        let instances = instances(graph, &ranks)?;
        let fabric = self.fabric;
        // Where the ideal needs no connections it comes first, since it finds deadlocks.
        let closed_form = (job.schedule.is_none())
            .then(|| job.ideal_with(&instances, &|instance| job.least_time(instance, fabric)))
            .transpose()?;
        let rooflines = self.add_calls(job, &instances, &mut lanes)?;
        let Ideal { mut time, spent } = closed_form.map_or_else(
            || {
                job.ideal_with(&instances, &|instance| {
                    let [nics, inside] = rooflines[instance.operation as usize];
                    nics.max(inside)
                })
            },
            Ok,
        )?;
        if let Some(schedule) = &job.schedule {
            time = schedule.ideal(&rooflines) * job.iterations.into();
        }
        self.check_time("iterations", "even the ideal job", time)?;
        self.program.shortest_run = self.program.shortest_run.max(time);
        self.add_drivers(job, &lanes)?;
        let labels = graph.operations.iter().map(|operation| operation.label.clone()).collect();
        let by_label = graph.operations.iter().zip(spent).map(|(operation, time)| IdealLabel {
            time,
            kind: match operation.kind {
                OperationKind::Compute => LabelKind::Compute,
                OperationKind::Receive { .. } => LabelKind::Receive,
                _ => LabelKind::Collective,
            },
        });
        let by_graph = Vec::from_iter(graph.graphs.iter().map(|nodes| compute_time(nodes)));
        lanes.planned_compute =
            graph.graph_of.iter().map(|&index| by_graph[index as usize]).collect();
        let goal = JobGoal::Time { ideal: time, by_label: by_label.collect() };
        lanes.finish(self, graph.title.clone(), labels, job.iterations, goal);
        Ok(())
    }

    /// Plans each instance. For `training`, returns each operation's least time on the NICs and on
    /// the links inside servers.
    fn add_calls(
        &mut self,
        job: &Job,
        instances: &[Instance],
        lanes: &mut JobBuilder,
    ) -> Result<Vec<[Time; 2]>, Error> {
        let graph = &job.graph;
        let partition =
            |instance: &Instance| graph.stream(instance.operation).map(|(over, _)| over);
        let last_operations =
            HashMap::from_iter(instances.iter().map(|each| (partition(each), each.operation)));
        let mut communicators = HashMap::<PartitionId, HashMap<usize, Communicator>>::default();
        let mut rooflines = vec![[Time::ZERO; 2]; graph.operations.len()];
        for alike in instances.chunk_by(|a, b| a.operation == b.operation) {
            let id = alike[0].operation;
            let operation = &graph.operations[id as usize];
            let mut roofline = job.schedule.as_ref().map(|_| Roofline::default());
            let mut add = |instance: &Instance| {
                let (call, gpus) = job.call(instance);
                if call.times == 0 {
                    return Ok(());
                }
                let first_lane = self.program.lanes.len();
                if let OperationKind::Store { .. } = operation.kind {
                    self.add_store(instance, call, [gpus[0], gpus[1]], lanes)?;
                } else {
                    let groups = communicators.entry(partition(instance).unwrap_or(0)).or_default();
                    let communicator = groups
                        .entry(instance.index)
                        .or_insert_with(|| Communicator::new(gpus.clone(), job.tuning));
                    for (at, script) in self.plan_call(communicator, call, roofline.as_mut())? {
                        let rank = instance.ranks[at] as usize;
                        lanes.add_channel_script(self, rank, instance.operation_at(at), script);
                    }
                }
                let ranks = instance.ranks.iter().enumerate();
                let members = ranks.map(|(at, &rank)| (rank as usize, instance.operation_at(at)));
                let is_eager_send = instance.receive.is_some()
                    && (!job.tuning.clear_to_send || gpus[0].host == gpus[1].host);
                let (members, gpus) = (members.collect(), &gpus[..]);
                let added = AddedCall { first_lane, label: id, call, gpus, members, is_eager_send };
                lanes.list_call(self, added);
                Ok(())
            };
            alike
                .iter()
                .try_for_each(&mut add)
                .map_err(|error| locate(error, operation.key.as_deref()))?;
            rooflines[id as usize] = roofline.map_or([Time::ZERO; 2], |roofline| roofline.times());
            if let Some(over) =
                partition(&alike[0]).filter(|&over| last_operations[&Some(over)] == id)
            {
                communicators.remove(&over);
            }
        }
        Ok(rooflines)
    }

    /// A rank writes to storage, which answers with one byte when it has it all.
    fn add_store(
        &mut self,
        instance: &Instance,
        call: Call,
        [rank, storage]: [Gpu; 2],
        lanes: &mut JobBuilder,
    ) -> Result<(), Error> {
        let mut plan = |gpus: [Gpu; 2], call| {
            let mut communicator = Communicator::new(gpus.into(), STORAGE);
            let scripts = self.plan_call(&mut communicator, call, None)?;
            Ok::<_, Error>(
                <[_; 2]>::try_from(scripts).expect("one channel").map(|(_, script)| script),
            )
        };
        let [mut writer, mut server] = plan([rank, storage], call)?;
        let [answer, awaited] = plan([storage, rank], Call::transfer(1, call.times))?;
        for (script, more) in [(&mut writer, awaited), (&mut server, answer)] {
            script.stages.extend(more.stages);
        }
        lanes.add_channel_script(self, instance.index, instance.operation, writer);
        server.done = SignalId::Counter(self.next_counter);
        self.next_counter += 1;
        self.add_waiting_lane(storage.host, Script::Channel(server.into()));
        Ok(())
    }

    fn add_drivers(&mut self, job: &Job, lanes: &JobBuilder) -> Result<(), Error> {
        let base = Routine {
            workload: self.attributes.workload,
            passes: job.iterations.into(),
            iterations_per_pass: 1,
            compute_jitter: job.compute_jitter,
            seed: self.fabric.traffic_seed,
            ..Routine::default()
        };
        let routines = Vec::from_iter(job.graph.graphs.iter().map(|nodes| {
            let lanes = routines::lanes(&job.graph, nodes).into_iter();
            Vec::from_iter(lanes.map(|actions| Arc::new(Routine { actions, ..base.clone() })))
        }));
        for (rank, slowdowns) in self.slowdowns(job)?.iter().enumerate() {
            lanes.add_drivers(
                self,
                rank,
                &routines[job.graph.graph_of[rank] as usize],
                slowdowns,
            )?;
        }
        Ok(())
    }

    /// The slowdowns of each rank.
    fn slowdowns(&mut self, job: &Job) -> Result<Vec<Vec<Slowdown>>, Error> {
        let rank_of: HashMap<_, _> = job.ranks.iter().zip(0usize..).collect();
        let mut slowdowns = vec![Vec::new(); job.ranks.len()];
        for (index, straggler) in job.stragglers.iter().enumerate() {
            let key = format!("stragglers[{index}].on");
            let gpus = self.gpus(&key, &straggler.on)?;
            self.count_rank_entries(gpus.len() as u64)?;
            let ranks: Vec<usize> =
                gpus.iter().filter_map(|gpu| rank_of.get(gpu).copied()).collect();
            if ranks.is_empty() {
                let cause = format!("`{}` has no rank of this job", straggler.on);
                return Err(Error::new(key, cause, "name one of `ranks`"));
            }
            let slowdown = (straggler.slowdown.0, straggler.iterations.clone().map(Arc::new));
            ranks.into_iter().for_each(|rank| slowdowns[rank].push(slowdown.clone()));
        }
        Ok(slowdowns)
    }
}

/// Puts an error under an operation's key. An operation without one has no `size` of its own.
fn locate(mut error: Error, key: Option<&str>) -> Error {
    match key {
        Some(key) => error.under(key),
        None if error.key() == "size" => {
            error.0.key.clear();
            error
        }
        None => error,
    }
}
