//! A chunk's passes, with the traffic that keeps the copies of a model alike: DDP's, a sharded
//! optimizer's or FSDP's.

use super::chunk::{Chunk, Share, Unit};
use super::layer::{Layers, start, wait};
use super::loops;
use super::operations::{Direction, Operations};
use super::plan::{Over, Plan};
use crate::scenario::models::ELEMENT_BYTES;
use crate::scenario::workload::collective::Pattern;
use crate::scenario::workload::model::Sharding;
use crate::traffic::graph::{Node, OperationId};

/// The groups that a rank has parameters in common with. Each has buckets of its own.
const GROUPS: [Over; 2] = [Over::Data, Over::ExpertData];
/// The bytes at which PyTorch's DDP closes its first bucket, and the others.
const DDP_BUCKETS: [u64; 2] = [1 << 20, 25 << 20];
/// Megatron's bucket has a million parameters for each rank, of at least so many ranks.
const MEGATRON_RANKS: u64 = 40;

/// What a stage does with one microbatch in one chunk.
pub(super) struct Passes {
    pub forward: Vec<Node>,
    pub backward: Vec<Node>,
    /// The iteration's first forward pass, if it gathers weights that the others do not.
    pub first_forward: Option<Vec<Node>>,
    /// The iteration's last backward pass, if it reduces gradients that the others do not.
    pub last_backward: Option<Vec<Node>>,
}

/// A unit in a pass, with the nodes around it.
#[derive(PartialEq)]
struct Visit {
    before: Vec<Node>,
    unit: Unit,
    after: Vec<Node>,
}

struct PassWriter<'a, 'b> {
    plan: &'a Plan<'a>,
    chunk: &'a Chunk,
    layers: &'a Layers,
    operations: &'a mut Operations<'b>,
}

pub(super) fn passes(
    plan: &Plan,
    chunk: &Chunk,
    layers: &Layers,
    operations: &mut Operations,
) -> Passes {
    let mut writer = PassWriter { plan, chunk, layers, operations };
    let sharding = plan.spec.sharding;
    let sharded = if sharding == Sharding::Full { fsdp_units(chunk) } else { Vec::new() };
    // The root stays gathered for the backward pass, and so does the model's last layer.
    let mut regathered = sharded.clone();
    regathered.iter_mut().take(1).for_each(Vec::clear);
    if chunk.units.ends_with(&[Unit::Head]) {
        regathered.truncate(chunk.units.len() - 2);
    }
    let buckets = (plan.overlap && sharding != Sharding::Full).then(|| buckets(plan, chunk));
    let gathered = buckets.as_ref().filter(|_| sharding == Sharding::Optimizer);
    Passes {
        forward: writer.pass(Direction::Forward, &sharded, &[]),
        backward: writer.pass(Direction::Backward, &regathered, &sharded),
        first_forward: gathered.map(|buckets| writer.pass(Direction::Forward, buckets, &[])),
        last_backward: buckets.map(|buckets| writer.pass(Direction::Backward, &[], &buckets)),
    }
}

/// The end of a stage's iteration: the collectives that did not overlap its passes.
pub(super) fn after_microbatches(
    plan: &Plan,
    chunks: &[Chunk],
    operations: &mut Operations,
) -> Vec<Node> {
    let spec = plan.spec;
    let mut shares = Vec::new();
    if !plan.overlap && spec.sharding != Sharding::Full {
        let sum = |over| chunks.iter().map(|chunk| chunk.parameters(&chunk.units, over)).sum();
        shares.extend(GROUPS.map(|over| (over, sum(over))));
    }
    let mut calls = reductions(plan, &shares, operations);
    let is_at_an_end = |chunk: &Chunk| chunk.index == 0 || chunk.index + 1 == plan.chunks();
    if plan.model.has_tied_embeddings() && chunks.iter().any(is_at_an_end) {
        let (_, embedding) = chunks[0].shares(Unit::Embedding)[0];
        let parts = if spec.sharding == Sharding::Full { plan.size(Over::Data) } else { 1 };
        let size = embedding.div_ceil(parts) * spec.gradient_bytes.0;
        calls.extend(operations.collective(Pattern::AllReduce, Over::Embedding, size));
    }
    if spec.sharding == Sharding::Optimizer {
        calls.extend(gathers(&shares, operations));
    }
    [Node::WaitAll].into_iter().chain(calls.into_iter().map(Node::Call)).collect()
}

fn gathers(shares: &[Share], operations: &mut Operations) -> Vec<OperationId> {
    let gather = |&(over, parameters): &Share| {
        operations.collective(Pattern::AllGather, over, parameters * ELEMENT_BYTES)
    };
    shares.iter().filter_map(gather).collect()
}

fn reductions(plan: &Plan, shares: &[Share], operations: &mut Operations) -> Vec<OperationId> {
    let is_sharded = plan.spec.sharding != Sharding::None;
    let pattern = if is_sharded { Pattern::ReduceScatter } else { Pattern::AllReduce };
    let reduce = |&(over, parameters): &Share| {
        operations.collective(pattern, over, parameters * plan.spec.gradient_bytes.0)
    };
    shares.iter().filter_map(reduce).collect()
}

/// By unit, what FSDP gathers as one. The first unit is the root, which has the head too.
fn fsdp_units(chunk: &Chunk) -> Vec<Vec<Share>> {
    let [first, ref layers @ .., last] = chunk.units[..] else {
        unreachable!("a chunk has two ends")
    };
    let shares = |units: &[Unit]| GROUPS.map(|over| (over, chunk.parameters(units, over))).to_vec();
    [shares(&[first, last])].into_iter().chain(layers.chunks(1).map(shares)).collect()
}

/// By unit, the buckets that its gradients complete. Tensors fill them from the last, unsplit.
fn buckets(plan: &Plan, chunk: &Chunk) -> Vec<Vec<Share>> {
    let spec = plan.spec;
    let mut buckets = vec![Vec::new(); chunk.units.len()];
    for over in GROUPS {
        let in_parameters = |bytes: u64| bytes.div_ceil(spec.gradient_bytes.0);
        let [mut limit, later_limit] = match (spec.bucket.0, spec.sharding) {
            (Some(bytes), _) => [in_parameters(bytes.get()); 2],
            (None, Sharding::None) => DDP_BUCKETS.map(in_parameters),
            // Later stages finish early, so Megatron leaves their gradients in one bucket.
            _ if !chunk.index.is_multiple_of(plan.pipeline) => [u64::MAX; 2],
            _ => [1_000_000 * plan.size(Over::Data).max(MEGATRON_RANKS); 2],
        };
        let mut open = 0;
        let mut earliest = 0;
        for (index, &unit) in chunk.units.iter().enumerate().rev() {
            for (_, parameters) in chunk.shares(unit).iter().rev().filter(|share| share.0 == over) {
                open += parameters;
                earliest = index;
                if open >= limit {
                    buckets[index].push((over, std::mem::take(&mut open)));
                    limit = later_limit;
                }
            }
        }
        buckets[earliest].push((over, open));
    }
    buckets
}

impl PassWriter<'_, '_> {
    /// `gathered` and `reduced` have, by unit, what is gathered before it and reduced after it.
    fn pass(
        &mut self,
        direction: Direction,
        gathered: &[Vec<Share>],
        reduced: &[Vec<Share>],
    ) -> Vec<Node> {
        let Self { plan, chunk, layers, .. } = *self;
        let mut order = Vec::from_iter(0..chunk.units.len());
        if direction == Direction::Backward {
            order.reverse();
        }
        let mut needs = Vec::new();
        let mut visits = Vec::new();
        for index in order {
            let [gathered, reduced] =
                [gathered, reduced].map(|all| all.get(index).map_or(&[][..], Vec::as_slice));
            needs.push(gathers(gathered, self.operations));
            let reductions = reductions(plan, reduced, self.operations).into_iter();
            let after = reductions.map(if plan.overlap { start } else { Node::Call }).collect();
            visits.push(Visit { before: Vec::new(), unit: chunk.units[index], after });
        }
        add_gathers(&mut visits, &needs, plan.overlap);
        let nodes = |visit: &Visit| {
            [&visit.before, layers.nodes(direction, visit.unit), &visit.after].concat()
        };
        // Only passes with buckets have long patterns. They run once, so their loops may nest.
        let has_buckets =
            plan.spec.sharding != Sharding::Full && gathered.len() + reduced.len() > 0;
        let body = loops::patterns(&visits, |pattern| match has_buckets {
            true => loops::runs(pattern, nodes),
            false => pattern.iter().flat_map(nodes).collect(),
        });
        let mut transfer = |visit: &Visit| {
            (visit.unit == Unit::Boundary).then(|| self.operations.pipeline(direction))
        };
        let receive = transfer(&visits[0]).map(|transfer| Node::Call(transfer.receive));
        let send = transfer(&visits[visits.len() - 1]).map(|transfer| Node::Post(transfer.send));
        receive.into_iter().chain(body).chain(send).collect()
    }
}

/// Gathers what each unit needs before it runs. With overlap, those gathers start as soon as the
/// ones before them are in use.
fn add_gathers(visits: &mut [Visit], needs: &[Vec<OperationId>], overlap: bool) {
    let mut earlier = 0;
    for (index, needs) in needs.iter().enumerate().filter(|(_, needs)| !needs.is_empty()) {
        let each = || needs.iter().copied();
        if overlap {
            visits[earlier].before.extend(each().map(start));
        }
        visits[index].before.extend(each().map(if overlap { wait } else { Node::Call }));
        earlier = index;
    }
}
