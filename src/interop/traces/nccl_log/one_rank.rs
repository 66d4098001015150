//! The graph in which all ranks make the calls of one, each in its own like communicators.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::log::Call;
use super::ranks::Ranks;
use super::steps::{Step, Transfer, exchange, note_all_to_alls, steps, transfer};
use crate::interop::traces::{TraceBuilder, group_name};
use crate::scenario::workload::collective::Pattern;
use crate::scenario::{Error, limits};
use crate::traffic::graph::{JobGraph, Node};

const USUAL_GPUS_PER_HOST: u32 = 8;

/// Communicators of `size` ranks that lie `stride` apart, and together cover the job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    size: u32,
    stride: u32,
}

impl Shape {
    fn position(self, rank: u32) -> u32 {
        rank / self.stride % self.size
    }

    /// The rank at `position` in the communicator of `rank`.
    fn member(self, rank: u32, position: u32) -> u32 {
        rank - self.position(rank) * self.stride + position * self.stride
    }

    fn members(self, rank: u32) -> Vec<u32> {
        (0..self.size).map(|position| self.member(rank, position)).collect()
    }
}

/// A send or receive of the logged rank, which has the position `own`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Link {
    shape: Shape,
    own: u32,
    peer: u32,
    is_send: bool,
    /// Whether data passes round the communicator. Otherwise its ranks pair up.
    is_ring: bool,
}

impl Link {
    /// Whether `rank` sends, and its peer, if it has one.
    fn at(self, rank: u32) -> Option<(bool, u32)> {
        let Self { shape, own, peer, is_send, .. } = self;
        let position = shape.position(rank);
        if self.is_ring {
            return Some((
                is_send,
                shape.member(rank, (position + shape.size + peer - own) % shape.size),
            ));
        }
        let mask = own ^ peer;
        let is_like_logged = (position ^ own) & (1 << mask.checked_ilog2()?) == 0;
        let partner = Some(position ^ mask).filter(|&partner| partner < shape.size)?;
        Some((is_send == is_like_logged, shape.member(rank, partner)))
    }
}

enum Planned {
    Collective(Node),
    Exchange(Shape, Vec<(Link, u64)>),
}

pub(super) fn graph(
    ranks: &Ranks,
    logged: u32,
    notes: &mut Vec<String>,
) -> Result<JobGraph, Error> {
    let calls = ranks.calls.get(&logged).ok_or_else(|| {
        Error::new(
            "",
            format!("the logs have no call of rank {logged}"),
            "give --rank one that they have",
        )
    })?;
    let steps = steps(calls);
    let shapes = shapes(ranks, logged, &steps, notes)?;
    let mut builder = TraceBuilder::new(ranks.count.into())?;
    let mut groups = HashMap::new();
    for shape in IndexSet::<Shape>::from_iter(shapes.values().copied()) {
        let name = group_name(&shape.members(0), ranks.count.into());
        for first in (0..ranks.count).filter(|&rank| shape.position(rank) == 0) {
            groups.insert(shape, (builder.group(&name, "", &shape.members(first))?, name.clone()));
        }
    }
    let mut plan = Vec::new();
    let mut is_even = Vec::new();
    let mut links = IndexMap::new();
    for step in steps {
        let shape = shapes[&step.handle()];
        let all_to_all = step.all_to_all(shape.position(logged), shape.size);
        is_even.extend(all_to_all.map(|_| BTreeSet::from_iter(step.sent()).len() == 1));
        match step.collective().or(all_to_all.map(|size| (Pattern::AllToAll, size))) {
            Some((_, 0)) => {}
            Some((pattern, size)) => {
                plan.push(Planned::Collective(Node::Call(builder.collective(
                    groups[&shape].0,
                    pattern,
                    size,
                ))));
            }
            None => {
                let own = step_links(step, shape, shape.position(logged));
                links.extend(own.iter().copied());
                plan.push(Planned::Exchange(shape, own));
            }
        }
    }
    note_all_to_alls(is_even.len(), is_even.iter().filter(|is_even| !**is_even).count(), notes);
    if links.keys().any(|link| !link.is_ring) {
        notes.push("assumed that a peer answers each send and receive at the same point of its calls, and that the other ranks pair up likewise, so a pipeline has no time to fill and drain".into());
    }
    let name = |shape: Shape| groups[&shape].1.as_str();
    give_nodes(&mut builder, ranks.count, &plan, &links, &name)?;
    Ok(builder.finish("NCCL log"))
}

/// Gives each rank its nodes. Ranks whose peers lie at the same distances share them.
fn give_nodes<'a>(
    builder: &mut TraceBuilder,
    count: u32,
    plan: &[Planned],
    links: &IndexMap<Link, u64>,
    name: &dyn Fn(Shape) -> &'a str,
) -> Result<(), Error> {
    let check = |steps: usize| {
        let cause = format!("the ranks' steps are over the limit of {}", limits::TRACE_NODES);
        let refusal = || Error::new("", cause, "give the lines of one iteration");
        (steps as u64 <= limits::TRACE_NODES).then_some(()).ok_or_else(refusal)
    };
    check(links.len() * count as usize)?;
    let mut alike = HashMap::new();
    let mut steps = 0;
    for rank in 0..count {
        let end = |link: Link, size| {
            link.at(rank).map(|(is_send, peer)| Transfer { is_send, peer, size })
        };
        // This makes the rank one of each transfer's senders and receivers.
        for (&link, &size) in links {
            exchange(
                builder,
                name(link.shape),
                rank,
                end(link, size).into_iter(),
                &mut Vec::new(),
            )?;
        }
        let distances = links
            .keys()
            .map(|link| link.at(rank).map(|(is_send, peer)| (is_send, peer.wrapping_sub(rank))));
        let first = *alike.entry(Vec::from_iter(distances)).or_insert(rank);
        if first != rank {
            builder.copy_rank(first, rank);
            continue;
        }
        let mut nodes = Vec::new();
        for planned in plan {
            match planned {
                Planned::Collective(node) => nodes.push(node.clone()),
                Planned::Exchange(shape, links) => {
                    let transfers = links.iter().filter_map(|&(link, size)| end(link, size));
                    exchange(builder, name(*shape), rank, transfers, &mut nodes)?;
                }
            }
        }
        steps += nodes.len();
        check(steps)?;
        builder.set_rank(rank, nodes);
    }
    Ok(())
}

/// A send is part of a ring if the same bytes come from as far the other way.
fn step_links(step: Step, shape: Shape, own: u32) -> Vec<(Link, u64)> {
    let moves = |call: &&&Call| call.size > 0;
    let sizes = IndexMap::<_, _>::from_iter(
        step.0.iter().filter(moves).filter_map(|call| Some((transfer(call)?, call.size))),
    );
    let link = |(&(is_send, peer), &size): (&(bool, u32), &u64)| {
        let opposite = (2 * own + shape.size - peer) % shape.size;
        let is_ring = sizes.get(&(!is_send, opposite)) == Some(&size);
        (Link { shape, own, peer, is_send, is_ring }, size)
    };
    sizes.iter().map(link).collect()
}

/// The shape of each of the logged rank's communicators. Where the log allows several, it is as in
/// Megatron: the busiest that fits a server is innermost, and one that only sends is outermost.
fn shapes(
    ranks: &Ranks,
    logged: u32,
    steps: &[Step],
    notes: &mut Vec<String>,
) -> Result<IndexMap<usize, Shape>, Error> {
    let handles = &ranks.log.handles;
    let mut collectives = IndexMap::<usize, usize>::new();
    let mut sends = HashMap::<usize, usize>::new();
    for &step in steps {
        let size = handles[step.handle()].size;
        let is_collective = step.collective().is_some() || step.0.len() >= 2 * size as usize;
        *collectives.entry(step.handle()).or_default() += usize::from(is_collective);
        *sends.entry(step.handle()).or_default() += usize::from(!is_collective);
    }
    let only_sends = |handle: usize| sends[&handle] > collectives[&handle];
    let server = ranks.gpus_per_host.unwrap_or(USUAL_GPUS_PER_HOST);
    let small = collectives
        .keys()
        .copied()
        .filter(|&handle| handles[handle].size <= server && !only_sends(handle));
    let innermost = small.max_by_key(|handle| collectives[handle]);
    let mut shapes = IndexMap::new();
    let mut guesses = IndexSet::new();
    for &handle in collectives.keys() {
        let possible = possible_shapes(ranks, logged, handle);
        let least_stride = match innermost {
            _ if only_sends(handle) => u32::MAX,
            Some(innermost) if innermost != handle => handles[innermost].size,
            _ => 1,
        };
        let &shape = possible
            .iter()
            .find(|shape| shape.stride >= least_stride)
            .or(possible.last())
            .ok_or_else(|| {
                let cause = format!(
                    "this communicator of {} ranks is no regular part of the job's {}",
                    handles[handle].size, ranks.count
                );
                ranks.log.error(
                    handles[handle].place,
                    cause,
                    "give the logs of all ranks, with NCCL_DEBUG_SUBSYS=INIT,COLL",
                )
            })?;
        guesses.extend((possible.len() > 1).then_some(shape));
        shapes.insert(handle, shape);
    }
    notes.extend(guesses.iter().map(|Shape { size, stride }| {
        format!("assumed that a communicator's {size} ranks lie {stride} apart, which the logs of all ranks would settle")
    }));
    Ok(shapes)
}

/// The shapes, by rising stride, that fit what the logs tell of a handle's communicator.
fn possible_shapes(ranks: &Ranks, logged: u32, index: usize) -> Vec<Shape> {
    let handle = &ranks.log.handles[index];
    let members = &ranks.communicators[ranks.communicator_of[index]].members;
    let size = handle.size;
    let strides =
        (1..=ranks.count / size).filter(|stride| ranks.count.is_multiple_of(stride * size));
    let fits = |shape: &Shape| {
        let local = ranks.gpus_per_host.map(|gpus| {
            shape.members(logged).iter().filter(|&rank| rank / gpus == logged / gpus).count() as u32
        });
        members.iter().all(|(&position, &rank)| shape.member(logged, position) == rank)
            && handle
                .local_ranks
                .zip(local)
                .is_none_or(|(logged, own)| logged == own || size == ranks.count)
    };
    strides.map(|stride| Shape { size, stride }).filter(fits).collect()
}
