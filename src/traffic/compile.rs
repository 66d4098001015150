//! Compiles a scenario's workloads to a program.

use super::Program;
use super::builder::Builder;
use super::job::Job;
use crate::fabric::Fabric;
use crate::scenario::workload::Workload;
use crate::scenario::{Document, Error};

impl Program {
    pub fn compile(document: &Document, fabric: &Fabric) -> Result<Self, Error> {
        let mut builder = Builder::new(fabric, document.stop.is_some());
        for (index, workload) in document.workloads.iter().enumerate() {
            let added =
                builder.begin_workload(workload, &document.tenants).and_then(|()| match workload {
                    Workload::Flows(spec) => builder.flows(spec),
                    Workload::Incast(spec) if spec.load.is_some() || spec.duration.is_some() => {
                        builder.random_incasts(spec)
                    }
                    Workload::Incast(spec) => builder.incast(spec),
                    Workload::ManyToMany(spec) => builder.many_to_many(spec),
                    Workload::Permutation(spec) => builder.permutation(spec),
                    Workload::Poisson(spec) => builder.poisson(spec),
                    Workload::ElephantsAndMice(spec) => builder.elephants_and_mice(spec),
                    Workload::OnOff(spec) => builder.on_off(spec),
                    Workload::Probe(spec) => builder.probe(spec),
                    _ => match workload.as_collective() {
                        Some((pattern, spec)) => builder.benchmark(pattern, spec),
                        None => {
                            let job = Job::of(workload, fabric, &mut builder.random)?;
                            builder.job(&job.expect("the other kinds have graphs"))
                        }
                    },
                });
            added.map_err(|error| error.under(format!("workloads[{index}]")))?;
        }
        Ok(builder.program)
    }
}
