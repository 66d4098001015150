//! Compiles a scenario's workloads to a program.

use super::builder::Builder;
use super::job::Job;
use super::{Program, group_call};
use crate::fabric::Fabric;
use crate::scenario::workload::Workload;
use crate::scenario::{Document, Error};

impl Program {
    pub fn compile(document: &Document, fabric: &Fabric) -> Result<Self, Error> {
        let mut builder = Builder::new(fabric, document.stop.is_some());
        builder.program.fast = document.fast.0;
        builder.may_slice = document.workloads.iter().all(|workload| {
            matches!(workload, Workload::Training(_) | Workload::Model(_) | Workload::Trace(_))
                || workload.as_collective().is_some()
        });
        for (index, workload) in document.workloads.iter().enumerate() {
            let added = builder
                .begin_workload(workload, &document.tenants)
                .and_then(|()| builder.add_workload(workload));
            added.map_err(|error| error.under(format!("workloads[{index}]")))?;
        }
        if document.fast.0.is_some()
            && let Some(connection) = builder.program.first_ack_driven(fabric)
        {
            let name = connection.algorithm_name(fabric);
            let cause = format!("only DCQCN's state can be carried over a skip, and not {name}'s");
            return Err(Error::new("fast", cause, "run without --fast"));
        }
        group_call::isolate(&mut builder.program.calls);
        Ok(builder.program)
    }
}

impl Builder<'_> {
    /// Adds the connections and lanes of the workload that has just been begun.
    pub(super) fn add_workload(&mut self, workload: &Workload) -> Result<(), Error> {
        match workload {
            Workload::Flows(spec) => self.flows(&spec.flows, spec.operation, spec.signal_latency.0),
            Workload::Tcp(spec) => self.tcp(spec),
            Workload::Incast(spec) if spec.load.is_some() || spec.duration.is_some() => {
                self.random_incasts(spec)
            }
            Workload::Incast(spec) => self.incast(spec),
            Workload::ManyToMany(spec) => self.many_to_many(spec),
            Workload::Permutation(spec) => self.permutation(spec),
            Workload::Poisson(spec) => self.poisson(spec),
            Workload::ElephantsAndMice(spec) => self.elephants_and_mice(spec),
            Workload::OnOff(spec) => self.on_off(spec),
            Workload::Inference(spec) => self.inference(spec),
            Workload::Probe(spec) => self.probe(spec),
            _ => match workload.as_collective() {
                Some((pattern, spec)) => self.benchmark(pattern, spec),
                None => {
                    let job = Job::of(workload, self.fabric, &mut self.random)?;
                    self.job(&job.expect("the other kinds have graphs"))
                }
            },
        }
    }
}
