//! A rank's calls, with the sends and receives that it made together as one step.

use std::collections::HashSet;

use super::log::{Action, Call};
use crate::interop::traces::TraceBuilder;
use crate::scenario::Error;
use crate::scenario::workload::collective::Pattern;
use crate::traffic::graph::{Node, Started};

/// One collective, or a group of sends and receives on one communicator.
#[derive(Clone, Copy)]
pub(super) struct Step<'a>(pub &'a [&'a Call]);

/// Whether a call is a send, and its peer.
pub(super) fn transfer(call: &Call) -> Option<(bool, u32)> {
    match call.action {
        Action::Send(peer) => Some((true, peer)),
        Action::Receive(peer) => Some((false, peer)),
        Action::Collective(_) => None,
    }
}

/// `opCount` may stay 0, so a group also ends where a peer comes a second time.
pub(super) fn steps<'a>(mut calls: &'a [&'a Call]) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    while let Some(first) = calls.first() {
        let mut seen = HashSet::new();
        let grouped = calls.iter().take_while(|call| {
            (call.handle, call.op_count) == (first.handle, first.op_count)
                && transfer(call).is_some_and(|transfer| seen.insert(transfer))
        });
        let (step, rest) = calls.split_at(grouped.count().max(1));
        steps.push(Step(step));
        calls = rest;
    }
    steps
}

impl Step<'_> {
    pub fn handle(self) -> usize {
        self.0[0].handle
    }

    pub fn collective(self) -> Option<(Pattern, u64)> {
        match self.0[0].action {
            Action::Collective(pattern) => Some((pattern, self.0[0].size)),
            _ => None,
        }
    }

    /// The whole buffer, if the step exchanges data with all of `ranks`. Two ranks that send to
    /// each other are taken for a pipeline, unless they send to themselves too.
    pub fn all_to_all(self, position: u32, ranks: u32) -> Option<u64> {
        let is_other = |call: &&&Call| transfer(call).is_some_and(|(_, peer)| peer != position);
        let others = self.0.iter().filter(is_other).count();
        let has_own = self.0.iter().any(|call| call.action == Action::Send(position));
        let sent = self.sent().map(u128::from).sum::<u128>();
        let whole = if has_own { sent } else { sent * u128::from(ranks) / u128::from(ranks - 1) };
        let is_all = others == 2 * (ranks as usize - 1) && (ranks > 2 || has_own);
        is_all.then(|| u64::try_from(whole).unwrap_or(u64::MAX))
    }

    pub fn sent(self) -> impl Iterator<Item = u64> {
        self.0.iter().filter(|call| matches!(call.action, Action::Send(_))).map(|call| call.size)
    }
}

/// One end of a transfer, with its peer's rank in the job.
#[derive(Debug, Clone, Copy)]
pub(super) struct Transfer {
    pub is_send: bool,
    pub peer: u32,
    pub size: u64,
}

/// Adds the nodes that start `transfers` together, and wait for the receives.
pub(super) fn exchange(
    builder: &mut TraceBuilder,
    name: &str,
    rank: u32,
    transfers: impl Iterator<Item = Transfer>,
    nodes: &mut Vec<Node>,
) -> Result<(), Error> {
    let mut waits = Vec::new();
    for Transfer { is_send, peer, size } in
        transfers.filter(|each| each.peer != rank && each.size > 0)
    {
        let operation = if is_send {
            builder.send(name, rank, peer, size)?
        } else {
            builder.receive(name, peer, rank, size)?
        };
        nodes.push(Node::Start { operation, after: Vec::new() });
        waits.extend((!is_send).then_some(Node::Wait(Started { operation, back: 0 })));
    }
    nodes.extend(waits);
    Ok(())
}

/// Says how many groups became an all-to-all, and how many of those were uneven.
pub(super) fn note_all_to_alls(all: usize, uneven: usize, notes: &mut Vec<String>) {
    if all > 0 {
        notes.push(format!("took {all} groups of sends and receives among all ranks of a communicator as an all-to-all each"));
    }
    if uneven > 0 {
        notes.push(format!(
            "{uneven} of those all-to-alls were uneven, and run evenly at their mean size"
        ));
    }
}
