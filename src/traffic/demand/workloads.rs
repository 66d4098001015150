//! What each workload asks of the fabric, and the size of the program that runs them all.

use indexmap::IndexMap;
use serde::Serialize;

use super::job::{JobDemand, OperationRow, job_demand};
use super::reach::Reach;
use super::sampling::share_of_length;
use super::size::ProgramSize;
use crate::fabric::Fabric;
use crate::scenario::fault::FaultKind;
use crate::scenario::models::Architecture;
use crate::scenario::workload::Workload;
use crate::scenario::{Document, Error, Fast};
use crate::traffic::builder::Builder;
use crate::traffic::inference::InferenceOutline;
use crate::traffic::job::{Job, JobGoal, instances};
use crate::traffic::{Lane, Script};

#[derive(Debug, Clone)]
pub(crate) struct Demand {
    pub workloads: IndexMap<String, WorkloadDemand>,
    pub size: ProgramSize,
    /// What a run with `fast` simulates of it, at the scenario's error or else at the default one.
    pub fast_size: ProgramSize,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct WorkloadDemand {
    pub kind: &'static str,
    /// The payload of the whole run.
    #[serde(serialize_with = "Reach::whole_bytes")]
    pub bytes: Reach,
    #[serde(flatten)]
    pub job: Option<JobOutline>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flows: Option<u64>,
    #[serde(flatten)]
    pub inference: Option<InferenceOutline>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct JobOutline {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<u64>,
    /// Of a model, those that one token uses, and those in routed experts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_parameters: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routed_parameters: Option<u64>,
    pub ranks: usize,
    pub iterations: u32,
    /// Of all the iterations.
    pub ideal_us: f64,
    /// The GPU of the rank whose operations are listed, if the job has that rank.
    pub gpu: Option<String>,
    pub collectives: Vec<OperationRow>,
    pub checkpoints: Vec<OperationRow>,
}

impl Demand {
    /// Lists the operations of each job's `rank`.
    pub fn of(document: &Document, fabric: &Fabric, rank: usize) -> Result<Self, Error> {
        let mut survey = Survey {
            builder: Builder::new(fabric, document.stop.is_some()),
            jobs: Builder::new(fabric, document.stop.is_some()),
            estimated: ProgramSize::default(),
            skipped: ProgramSize::default(),
            flow_bytes: 0.0,
            skipped_flow_bytes: 0.0,
            document,
            rank,
        };
        survey.builder.program.fast = document.fast.0;
        let mut workloads = IndexMap::new();
        for (index, workload) in document.workloads.iter().enumerate() {
            let demand =
                survey.add(workload).map_err(|error| error.under(format!("workloads[{index}]")))?;
            workloads.insert(workload.common().name.to_owned(), demand);
        }
        let flows = ProgramSize::of(fabric, &survey.builder.program);
        let size = flows.plus(survey.estimated);
        let skipped_share = survey.skipped_flow_bytes / survey.flow_bytes.max(1.0);
        let skipped = survey.skipped.plus(flows.work_times(skipped_share));
        let is_exact = survey.builder.program.workloads.iter().any(|each| each.open_loop)
            || document.faults.iter().any(|fault| fault.kind == FaultKind::BitErrors);
        let fast_size = if is_exact { size } else { size.plus(skipped.work_times(-1.0)) };
        Ok(Self { workloads, size, fast_size })
    }
}

struct Survey<'a> {
    /// Has the workloads that are no jobs.
    builder: Builder<'a>,
    /// Has the hand-written jobs that are within the limits.
    jobs: Builder<'a>,
    /// The size of all jobs.
    estimated: ProgramSize,
    /// The work of jobs that `fast` skips.
    skipped: ProgramSize,
    /// The payload of the other workloads, and the part of it that `fast` skips.
    flow_bytes: f64,
    skipped_flow_bytes: f64,
    document: &'a Document,
    rank: usize,
}

impl Survey<'_> {
    fn add(&mut self, workload: &Workload) -> Result<WorkloadDemand, Error> {
        self.builder.begin_workload(workload, &self.document.tenants)?;
        self.jobs.begin_workload(workload, &self.document.tenants)?;
        let fabric = self.builder.fabric;
        let random = &mut self.builder.random.clone();
        let job = match workload.as_collective() {
            Some((pattern, spec)) => Some(Job::of_benchmark(pattern, spec, fabric, random)?),
            None => Job::of(workload, fabric, random)?,
        };
        let demand = match job {
            Some(job) => self.add_job(workload, job)?,
            None => self.add_flows(workload)?,
        };
        Ok(WorkloadDemand { kind: workload.kind(), ..demand })
    }

    fn add_job(&mut self, workload: &Workload, job: Job) -> Result<WorkloadDemand, Error> {
        let fabric = self.builder.fabric;
        let ranks = Vec::from_iter(0..job.ranks.len() as u32);
        let instances = instances(&job.graph, &ranks)?;
        let mut ideal = job.ideal_of(&instances, fabric)?.time;
        let size = &mut self.estimated;
        size.shortest_run = size.shortest_run.max(ideal);
        let error = self.document.fast.0.unwrap_or(Fast::DEFAULT_ERROR);
        let JobDemand { bytes, rows, skipped } =
            job_demand(&job, &instances, fabric, self.rank, error, size)?;
        self.skipped = self.skipped.plus(skipped);
        // Compiling gives `training` its own ideal time, and checks a hand-written job's algorithms.
        let is_hand_written =
            matches!(workload, Workload::Training(_)) || workload.as_collective().is_some();
        if is_hand_written && size.over_limits(self.document.stop.is_some()).is_empty() {
            self.jobs.add_workload(workload)?;
            let goal = self.jobs.workload().job.as_ref().map(|plan| &plan.goal);
            if let Some(&JobGoal::Time { ideal: own, .. }) = goal {
                ideal = own;
            }
        }
        let (checkpoints, collectives) = rows.into_iter().partition(|row| row.period.is_some());
        let model = if let Workload::Model(spec) = workload { Some(&spec.config) } else { None };
        let outline = JobOutline {
            title: job.graph.title,
            parameters: job.graph.parameters,
            active_parameters: model.map(Architecture::active_parameters),
            routed_parameters: model.map(Architecture::routed_parameters),
            ranks: job.ranks.len(),
            iterations: job.iterations,
            ideal_us: ideal.as_us(),
            gpu: job.ranks.get(self.rank).map(|&gpu| fabric.topology.gpu_name(gpu)),
            collectives,
            checkpoints,
        };
        Ok(WorkloadDemand { bytes, job: Some(outline), ..WorkloadDemand::default() })
    }

    fn add_flows(&mut self, workload: &Workload) -> Result<WorkloadDemand, Error> {
        let first_lane = self.builder.program.lanes.len();
        self.builder.add_workload(workload)?;
        let Fabric { routes, topology, .. } = self.builder.fabric;
        let mut bytes = Reach::default();
        for Lane { script, .. } in &self.builder.program.lanes[first_lane..] {
            let (connection, transfer, count) = match *script {
                Script::Once { connection, transfer, .. } => (connection, transfer, 1),
                Script::Bursts(ref bursts) => (bursts.connection, bursts.transfer, bursts.count),
                _ => continue,
            };
            let connection = self.builder.program.connection(connection);
            let [from, to] = [connection.from, connection.to].map(|end| (end.host, end.nic));
            let links = routes.distance(topology, from, to).expect("a connection has a path");
            let payload = transfer.bytes() as f64 * count as f64;
            bytes.add(Reach::on_path(links, payload));
            let time = self.builder.fabric.cable(from.0, from.1).rate.time_of(transfer.bytes());
            self.flow_bytes += payload;
            self.skipped_flow_bytes += payload * (1.0 - share_of_length(time));
        }
        let flows = Some(self.builder.workload().flows);
        let inference = match workload {
            Workload::Inference(spec) => Some(self.builder.inference_outline(spec)?),
            _ => None,
        };
        Ok(WorkloadDemand { bytes, flows, inference, ..WorkloadDemand::default() })
    }
}
