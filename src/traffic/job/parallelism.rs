//! A training job's parallel degrees, and the groups of ranks that they make.

use crate::scenario::Error;
use crate::scenario::workload::training::{Over, Training};

/// The degree of each kind of parallelism.
#[derive(Debug, Clone, Copy)]
pub(super) struct Parallelism {
    tensor: usize,
    data: usize,
    pub pipeline: usize,
    expert: usize,
}

impl Parallelism {
    pub fn new(spec: &Training, ranks: usize) -> Result<Self, Error> {
        let parallel = &spec.parallel;
        let [tensor, pipeline, expert] =
            [parallel.tensor, parallel.pipeline, parallel.expert].map(|degree| degree.0 as usize);
        let data =
            parallel.data.0.map_or((ranks / (tensor * pipeline)).max(1), |data| data.0 as usize);
        if tensor * data * pipeline != ranks {
            let cause = format!(
                "tensor {tensor} × data {data} × pipeline {pipeline} is not the {ranks} ranks that are named"
            );
            return Err(Error::new(
                "parallel",
                cause,
                "change the degrees or `ranks` so that they agree",
            ));
        }
        if !data.is_multiple_of(expert) {
            let cause = format!("groups of {expert} do not divide the {data} data-parallel ranks");
            return Err(Error::new(
                "parallel.expert",
                cause,
                "give a divisor of the data-parallel degree",
            ));
        }
        Ok(Self { tensor, data, pipeline, expert })
    }

    pub fn stage_size(self) -> usize {
        self.tensor * self.data
    }

    /// The ranks of each group.
    pub fn groups(self, over: Over) -> impl Iterator<Item = Vec<u32>> {
        let ranks = self.stage_size() * self.pipeline;
        let (stride, size) = match over {
            Over::Tensor => (1, self.tensor),
            Over::Expert => (self.tensor, self.expert),
            Over::Data => (self.tensor, self.data),
            Over::Pipeline => (self.stage_size(), self.pipeline),
            Over::All => (1, ranks),
        };
        let firsts = (0..ranks).filter(move |rank| (rank / stride).is_multiple_of(size));
        firsts.map(move |first| {
            (0..size).map(|position| (first + position * stride) as u32).collect()
        })
    }
}
