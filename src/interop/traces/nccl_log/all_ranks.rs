//! The graph of logs that have every rank, in which each makes its own calls.

use std::collections::{BTreeSet, HashMap};

use super::log::Call;
use super::ranks::Ranks;
use super::steps::{Step, Transfer, exchange, note_all_to_alls, steps, transfer};
use crate::interop::traces::{TraceBuilder, group_name};
use crate::scenario::Error;
use crate::scenario::workload::collective::Pattern;
use crate::traffic::graph::{JobGraph, Node};

const REMEDY: &str = "give whole logs of one run, or let one rank stand for all with --rank";

pub(super) fn graph(ranks: &Ranks, notes: &mut Vec<String>) -> Result<JobGraph, Error> {
    let steps = Vec::from_iter(ranks.calls.values().map(|calls| steps(calls)));
    let mut by_communicator = vec![HashMap::<u32, Vec<Step>>::new(); ranks.communicators.len()];
    for (rank, steps) in (0..).zip(&steps) {
        for &step in steps {
            by_communicator[ranks.communicator_of[step.handle()]]
                .entry(rank)
                .or_default()
                .push(step);
        }
    }
    let mut builder = TraceBuilder::new(ranks.count.into())?;
    let mut plans = HashMap::new();
    for (index, steps) in by_communicator.iter().enumerate().filter(|(_, steps)| !steps.is_empty())
    {
        let members = Vec::from_iter(ranks.communicators[index].members.values().copied());
        let steps = Vec::from_iter(
            members.iter().map(|rank| steps.get(rank).map_or(&[][..], Vec::as_slice)),
        );
        check_collectives(ranks, &members, &steps)?;
        let name = group_name(&members, ranks.count.into());
        // A rank's calls run one at a time, so communicators of the same ranks can be one.
        let group = builder.group(&name, "", &members)?;
        let all_to_alls = all_to_alls(&steps);
        check_transfers(ranks, &members, &steps, !all_to_alls.is_empty())?;
        plans.insert(index, (name, group, members, all_to_alls));
    }
    for (rank, steps) in (0..).zip(&steps) {
        let mut nodes = Vec::new();
        let mut passed = HashMap::<usize, usize>::new();
        for &step in steps {
            let index = ranks.communicator_of[step.handle()];
            let (name, group, members, all_to_alls) = &plans[&index];
            let position = ranks.position(step.handle()).expect("it is a member");
            let all_to_all = step.all_to_all(position, members.len() as u32).and_then(|_| {
                let nth = *passed.entry(index).and_modify(|nth| *nth += 1).or_default();
                all_to_alls.get(nth).map(|&(size, _)| (Pattern::AllToAll, size))
            });
            if let Some((pattern, size)) = step.collective().or(all_to_all) {
                nodes.extend(
                    (size > 0).then(|| Node::Call(builder.collective(*group, pattern, size))),
                );
                continue;
            }
            let transfers = step.0.iter().filter_map(|call| {
                let (is_send, peer) = transfer(call)?;
                Some(Transfer { is_send, peer: members[peer as usize], size: call.size })
            });
            exchange(&mut builder, name, rank, transfers, &mut nodes)?;
        }
        builder.set_rank(rank, nodes);
    }
    let all = || plans.values().flat_map(|(.., all_to_alls)| all_to_alls);
    note_all_to_alls(all().count(), all().filter(|(_, is_even)| !is_even).count(), notes);
    Ok(builder.finish("NCCL log"))
}

/// The mean buffer of each all-to-all of a communicator, and whether it is even. There are none
/// unless all members have as many: the sends and receives then stay as they are.
fn all_to_alls(steps: &[&[Step]]) -> Vec<(u64, bool)> {
    let count = steps.len() as u32;
    let own = Vec::from_iter((0..).zip(steps).map(|(position, steps)| {
        Vec::from_iter(
            steps.iter().filter_map(|&step| Some((step, step.all_to_all(position, count)?))),
        )
    }));
    if own.iter().any(|list| list.len() != own[0].len()) {
        return Vec::new();
    }
    let nth = |nth: usize| {
        let sum = own.iter().map(|list| u128::from(list[nth].1)).sum::<u128>();
        let sizes = BTreeSet::from_iter(own.iter().flat_map(|list| list[nth].0.sent()));
        ((sum / u128::from(count)) as u64, sizes.len() == 1)
    };
    (0..own[0].len()).map(nth).collect()
}

/// The members of a communicator must call the same collectives in the same order.
fn check_collectives(ranks: &Ranks, members: &[u32], steps: &[&[Step]]) -> Result<(), Error> {
    let collectives = |position: usize| {
        Vec::from_iter(
            steps[position].iter().filter(|step| step.collective().is_some()).map(|step| step.0[0]),
        )
    };
    let first = collectives(0);
    for position in 1..members.len() {
        let own = collectives(position);
        let same = first
            .iter()
            .zip(&own)
            .take_while(|(a, b)| (a.action, a.size) == (b.action, b.size))
            .count();
        let (call, other, rank) = match (first.get(same), own.get(same)) {
            (None, None) => continue,
            (None, Some(call)) => (call, None, members[0]),
            (Some(call), other) => (call, other, members[position]),
        };
        let cause = match other {
            Some(other) => format!(
                "rank {rank} makes another call in place of this one, at {}",
                ranks.log.name(other.place)
            ),
            None => format!("rank {rank} never makes this call, so the others would wait for ever"),
        };
        return Err(ranks.log.error(call.place, cause, REMEDY));
    }
    Ok(())
}

/// Each send must have its receive, unless they become an all-to-all.
fn check_transfers(
    ranks: &Ranks,
    members: &[u32],
    steps: &[&[Step]],
    has_all_to_alls: bool,
) -> Result<(), Error> {
    let mut pairs = indexmap::IndexMap::<_, [Vec<&Call>; 2]>::new();
    for (own, steps) in (0..).zip(steps) {
        let stays =
            |step: &&Step| !has_all_to_alls || step.all_to_all(own, members.len() as u32).is_none();
        for &call in steps.iter().filter(stays).flat_map(|step| step.0).filter(|call| call.size > 0)
        {
            match transfer(call) {
                Some((true, peer)) => pairs.entry((own, peer)).or_default()[0].push(call),
                Some((false, peer)) => pairs.entry((peer, own)).or_default()[1].push(call),
                None => {}
            }
        }
    }
    for (&(from, to), [sends, receives]) in pairs.iter().filter(|((from, to), _)| from != to) {
        let same = sends.iter().zip(receives).take_while(|(a, b)| a.size == b.size).count();
        if let Some(call) = sends.get(same).or(receives.get(same)) {
            let [from, to] = [from, to].map(|position: u32| members[position as usize]);
            let cause = format!(
                "these {} bytes from rank {from} to rank {to} have no call at their other end",
                call.size
            );
            return Err(ranks.log.error(call.place, cause, REMEDY));
        }
    }
    Ok(())
}
