//! A run of layers on one pipeline stage, and the parameters that each of its ranks holds.

use super::plan::{Over, Plan};
use crate::scenario::models::{Role, Tensor};

/// A part of a model that a pass takes as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    Embedding,
    Dense,
    Sparse,
    Head,
    /// Where a chunk meets another.
    Boundary,
}

/// A rank's part of a tensor: the ranks that hold the same part, and its parameters.
pub(super) type Share = (Over, u64);

pub(super) struct Chunk {
    /// Its place among the model's chunks.
    pub index: u64,
    /// The embedding or a boundary, the layers, and then the head or a boundary.
    pub units: Vec<Unit>,
    /// By [`Unit`].
    shares: [Vec<Share>; 5],
}

impl Chunk {
    pub fn new(plan: &Plan, index: u64) -> Self {
        let model = plan.model;
        let layer = |layer| if model.is_sparse(layer) { Unit::Sparse } else { Unit::Dense };
        let mut units = vec![if index == 0 { Unit::Embedding } else { Unit::Boundary }];
        units.extend(plan.layers_of(index).map(layer));
        units.push(if index + 1 == plan.chunks() { Unit::Head } else { Unit::Boundary });
        let share = |tensor: &Tensor| {
            let parts = if tensor.role == Role::Whole { 1 } else { plan.tensor };
            match tensor.routed && plan.expert > 1 {
                true => (Over::ExpertData, (tensor.parameters / plan.expert).div_ceil(parts)),
                false => (Over::Data, tensor.parameters.div_ceil(parts)),
            }
        };
        // A pipeline's last stage keeps a copy of a tied embedding.
        let head = model.head(!model.has_tied_embeddings() || plan.pipeline > 1);
        let shares = [
            model.embedding().iter().map(share).collect(),
            model.layer(false).tensors().map(share).collect(),
            model.layer(true).tensors().map(share).collect(),
            head.iter().map(share).collect(),
            Vec::new(),
        ];
        Self { index, units, shares }
    }

    /// A unit's tensors, from first to last.
    pub fn shares(&self, unit: Unit) -> &[Share] {
        &self.shares[unit as usize]
    }

    /// The parameters of `units` that a rank has in common with its group of this kind.
    pub fn parameters(&self, units: &[Unit], over: Over) -> u64 {
        let shares = units.iter().flat_map(|&unit| self.shares(unit));
        shares.filter(|share| share.0 == over).map(|share| share.1).sum()
    }
}
