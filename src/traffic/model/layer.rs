//! One microbatch's way through a layer: its compute, and the traffic of tensor, expert and context
//! parallelism, in Megatron's order.

use super::chunk::Unit;
use super::operations::{Direction, Operations, Transfer};
use super::plan::{Over, Plan};
use crate::scenario::models::{ELEMENT_BYTES, Role, Tensor};
use crate::scenario::workload::collective::Pattern;
use crate::traffic::graph::{Node, OperationId, OperationKind, Started};
use crate::units::Time;

/// The nodes of each kind of unit, by direction and then by [`Unit`].
pub(super) struct Layers([[Vec<Node>; 5]; 2]);

/// A rank's forward time in attention or in an MLP.
#[derive(Clone, Copy)]
struct Block {
    /// In the matrices that read the block's input.
    input: Time,
    /// In attention's scores.
    scores: Option<Time>,
    output: Time,
    /// The all-to-all that takes tokens to their experts, and back.
    dispatch: Option<OperationId>,
}

/// The nodes of a unit, under construction.
#[derive(Clone)]
struct Writer {
    nodes: Vec<Node>,
    label: OperationId,
    /// With sequence parallelism, the AllGather of a block's input.
    gather: Option<OperationId>,
    /// The AllReduce or ReduceScatter of a block's output.
    reduce: Option<OperationId>,
    ring: Option<[Transfer; 2]>,
    context: u64,
}

impl Layers {
    /// `flops` is what a GPU computes in a second.
    pub fn new(plan: &Plan, flops: f64, operations: &mut Operations) -> Self {
        let model = plan.model;
        let time = |per_token: u64| {
            let own = per_token as f64 * plan.tokens() as f64 / plan.tensor as f64;
            Time::from_ps((own / flops * 1e12).round() as u64)
        };
        let block = |tensors: &[Tensor]| {
            let [input, output] = [Role::Column, Role::Row].map(|role| {
                let own = tensors.iter().filter(|tensor| tensor.role == role);
                time(own.map(|tensor| model.forward_flops(tensor)).sum())
            });
            Block { input, scores: None, output, dispatch: None }
        };
        let writer = Writer::new(plan, operations);
        let backward_label =
            operations.graph.add_operation("backward compute", OperationKind::Compute);
        let routed = plan.own_activations() * model.experts_per_token();
        let dispatch = operations.collective(Pattern::AllToAll, Over::Expert, routed);
        let mut all = Self(Default::default());
        for unit in [Unit::Dense, Unit::Sparse] {
            let layer = model.layer(unit == Unit::Sparse);
            let scores = Some(time(model.score_flops(plan.sequence)));
            let blocks = [
                Block { scores, ..block(&layer.attention) },
                Block { dispatch: dispatch.filter(|_| unit == Unit::Sparse), ..block(&layer.mlp) },
            ];
            let mut forward = writer.clone();
            let mut backward = Writer { label: backward_label, ..writer.clone() };
            blocks.iter().for_each(|block| forward.forward(block));
            if plan.spec.recompute.0 {
                blocks.iter().for_each(|block| backward.forward(block));
            }
            blocks.iter().rev().for_each(|block| backward.backward(block));
            all.0[Direction::Forward as usize][unit as usize] = forward.nodes;
            all.0[Direction::Backward as usize][unit as usize] = backward.nodes;
        }
        let head = block(&model.head(true)).input;
        let heads = [Node::Compute(writer.label, head), Node::Compute(backward_label, head * 2)];
        all.0.iter_mut().zip(heads).for_each(|(units, node)| units[Unit::Head as usize].push(node));
        all
    }

    pub fn nodes(&self, direction: Direction, unit: Unit) -> &[Node] {
        &self.0[direction as usize][unit as usize]
    }
}

pub(super) fn start(operation: OperationId) -> Node {
    Node::Start { operation, after: Vec::new() }
}

pub(super) fn wait(operation: OperationId) -> Node {
    Node::Wait(Started { operation, back: 0 })
}

impl Writer {
    fn new(plan: &Plan, operations: &mut Operations) -> Self {
        let mut tensor = |pattern| operations.collective(pattern, Over::Tensor, plan.activations());
        let (gather, reduce) = match plan.sequence_parallel {
            true => (tensor(Pattern::AllGather), tensor(Pattern::ReduceScatter)),
            false => (None, tensor(Pattern::AllReduce)),
        };
        let width = plan.model.kv_heads() / plan.tensor * plan.model.key_and_value_width();
        Self {
            nodes: Vec::new(),
            label: operations.graph.add_operation("forward compute", OperationKind::Compute),
            gather,
            reduce,
            ring: operations.context_ring(plan.tokens() * width * ELEMENT_BYTES),
            context: plan.context,
        }
    }

    fn forward(&mut self, block: &Block) {
        self.nodes.extend([block.dispatch, self.gather].into_iter().flatten().map(Node::Call));
        self.compute(block.input);
        self.scores(block.scores, Direction::Forward);
        self.compute(block.output);
        self.nodes.extend([self.reduce, block.dispatch].into_iter().flatten().map(Node::Call));
    }

    /// Each matrix takes its forward time for its input's gradient, and again for its own. The
    /// block's input is gathered anew during the first, and its gradient reduced during the second.
    fn backward(&mut self, block: &Block) {
        self.nodes.extend([block.dispatch, self.gather].into_iter().flatten().map(Node::Call));
        self.compute(block.output * 2);
        self.scores(block.scores.map(|time| time * 2), Direction::Backward);
        for overlapped in [self.gather, self.reduce] {
            self.nodes.extend(overlapped.map(start));
            self.compute(block.input);
            self.nodes.extend(overlapped.map(wait));
        }
        self.nodes.extend(block.dispatch.map(Node::Call));
    }

    /// In a context group, each rank's keys and values move on while they are being used.
    fn scores(&mut self, time: Option<Time>, direction: Direction) {
        let Some(time) = time else { return };
        let step = Time::from_ps(time.as_ps() / self.context);
        if let Some(Transfer { send, receive }) = self.ring.map(|ring| ring[direction as usize]) {
            let compute = Node::Compute(self.label, step);
            let turn = vec![start(receive), start(send), compute, wait(receive), wait(send)];
            self.nodes.push(Node::Repeat(self.context as u32 - 1, turn));
        }
        self.compute(step);
    }

    fn compute(&mut self, time: Time) {
        match self.nodes.last_mut() {
            Some(Node::Compute(_, earlier)) => *earlier = earlier.saturating_add(time),
            _ => self.nodes.push(Node::Compute(self.label, time)),
        }
    }
}
