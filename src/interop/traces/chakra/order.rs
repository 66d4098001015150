//! Puts a rank's nodes in an order in which each comes after those that it depends on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::take;

use indexmap::{IndexMap, IndexSet};

use super::read::{Producer, RankFile};
use crate::scenario::Error;

/// By node, the positions of the nodes that it depends on.
pub(super) type Needs = Vec<Vec<u32>>;

/// Sorts the nodes, with lower ids first where there is a choice. A recorded kernel follows the
/// CPU operator that launched it, so that kernels are in the order of their launch.
pub(super) fn sort(file: &mut RankFile) -> Result<Needs, Error> {
    let mut needs = resolve(file)?;
    let users = users(&needs);
    let mut unmet = Vec::from_iter(needs.iter().map(Vec::len));
    let is_recorded = file.producer == Producer::PyTorch;
    let key = |at: usize| Reverse((is_recorded && file.nodes[at].is_cpu_op, file.nodes[at].id, at));
    let mut ready = BinaryHeap::from_iter((0..needs.len()).filter(|&at| unmet[at] == 0).map(key));
    let mut position = vec![0; needs.len()];
    let mut placed = 0;
    while let Some(Reverse((_, _, at))) = ready.pop() {
        position[at] = placed;
        placed += 1;
        for user in users[at].iter().map(|&user| user as usize) {
            unmet[user] -= 1;
            ready.extend((unmet[user] == 0).then(|| key(user)));
        }
    }
    if let Some(stuck) = unmet.iter().position(|&unmet| unmet > 0) {
        return Err(cycle(file, &needs, &unmet, stuck));
    }
    needs.iter_mut().flatten().for_each(|need| *need = position[*need as usize]);
    let mut nodes = Vec::from_iter(position.into_iter().zip(file.nodes.drain(..).zip(needs)));
    nodes.sort_unstable_by_key(|(position, _)| *position);
    (file.nodes, needs) = nodes.into_iter().map(|(_, node)| node).unzip();
    Ok(needs)
}

/// By node, the nodes that depend on it.
pub(super) fn users(needs: &Needs) -> Needs {
    let mut users = vec![Vec::new(); needs.len()];
    for (user, needs) in (0..).zip(needs) {
        needs.iter().for_each(|&need| users[need as usize].push(user));
    }
    users
}

/// Turns ids into positions in the file. A recording's `ctrl_deps` are its call stack, which its
/// `data_deps` already follow, and many name nodes that the converter removed.
fn resolve(file: &mut RankFile) -> Result<Needs, Error> {
    let mut positions = IndexMap::new();
    for (at, node) in (0..).zip(&file.nodes) {
        if positions.insert(node.id, at).is_some() {
            let cause = format!("{} has the id of an earlier node", file.place(node));
            return Err(Error::new("", cause, "convert the trace again"));
        }
    }
    let mut all = Vec::new();
    for at in 0..file.nodes.len() {
        let data = take(&mut file.nodes[at].data_deps);
        let control = take(&mut file.nodes[at].ctrl_deps);
        let node = &file.nodes[at];
        if let Some(absent) = data.iter().find(|id| !positions.contains_key(*id)) {
            let cause = format!("{} depends on node {absent}, which is absent", file.place(node));
            return Err(Error::new(
                "",
                cause,
                "the file may be truncated: copy or convert it again",
            ));
        }
        let control = control.iter().filter(|_| file.producer != Producer::PyTorch);
        all.push(data.iter().chain(control).filter_map(|id| positions.get(id).copied()).collect());
    }
    Ok(all)
}

fn cycle(file: &RankFile, needs: &Needs, unmet: &[usize], mut at: usize) -> Error {
    let mut path = IndexSet::new();
    while path.insert(at) {
        let mut needs = needs[at].iter().map(|&need| need as usize);
        at = needs.find(|&need| unmet[need] > 0).expect("an unplaced node has an unplaced need");
    }
    let cycle = path.iter().skip_while(|&&node| node != at).chain([&at]);
    let ids = Vec::from_iter(cycle.map(|&node| file.nodes[node].id.to_string()));
    let cause = format!(
        "{} is in a cycle of dependencies: {}",
        file.place(&file.nodes[at]),
        ids.join(" needs ")
    );
    Error::new("", cause, "remove one of them, or convert the trace again")
}
