//! Which pause was the cause of which, back to the queue or the host that began it.

use indexmap::IndexMap;

use super::{Case, prorated};
use crate::results::evidence::{PauseSpan, Place};
use crate::units::Time;

/// A queue is held up from below, and no root, if it was paused for this share of the time.
const INHERITED: f64 = 0.25;

/// All that one port asked of its peer on one priority.
#[derive(Debug, Clone, Copy)]
pub(super) struct Branch<'a> {
    pub spans: &'a [PauseSpan],
    /// The port that it paused, and the one whose queue was why. A NIC has no such port.
    pub paused: Place,
    pub cause: Option<Place>,
    /// 1 next to the root.
    pub depth: u32,
    pub held: Time,
}

impl Branch<'_> {
    pub fn span(&self) -> (Time, Time) {
        (self.spans[0].start, self.spans[self.spans.len() - 1].end)
    }

    pub fn held_during(&self, span: (Time, Time)) -> Time {
        let first = self.spans.partition_point(|each| each.end < span.0);
        let within = self.spans[first..].iter().take_while(|each| each.start <= span.1);
        Time::from_ps(
            within
                .map(|each| prorated(each.held.as_ps() as f64, (each.start, each.end), span))
                .sum::<f64>() as u64,
        )
    }
}

#[derive(Debug)]
pub(super) struct Tree<'a> {
    /// The port at which traffic could not get through.
    pub root: Place,
    /// Whether that was because its host paused it.
    pub host_paused: bool,
    pub priority: u8,
    /// From the root outward.
    pub branches: Vec<Branch<'a>>,
}

impl Tree<'_> {
    pub fn span(&self) -> (Time, Time) {
        self.branches
            .iter()
            .map(Branch::span)
            .fold((Time::NEVER, Time::ZERO), |all, each| (all.0.min(each.0), all.1.max(each.1)))
    }

    pub fn root_name(&self, case: &Case) -> String {
        if self.host_paused {
            case.fabric.topology.name(case.peer(self.root).0).into()
        } else {
            case.name(self.root)
        }
    }
}

/// The one with most paused time first. Pauses that go round a cycle have no root, and are in none.
pub(super) fn grow<'a>(case: &Case<'a>) -> Vec<Tree<'a>> {
    let branch = |spans: &'a [PauseSpan]| {
        let mut causes = IndexMap::<Option<u16>, Time>::new();
        spans.iter().for_each(|span| *causes.entry(span.cause).or_default() += span.held);
        let cause = causes.iter().max_by_key(|(_, held)| **held).and_then(|(cause, _)| *cause);
        let place = spans[0].place;
        let held = causes.values().fold(Time::ZERO, |sum, held| sum + *held);
        (
            (case.peer(place), spans[0].priority),
            Branch {
                spans,
                paused: case.peer(place),
                cause: cause.map(|port| (place.0, port)),
                depth: 1,
                held,
            },
        )
    };
    let branches: IndexMap<(Place, u8), Branch> = case
        .evidence
        .pauses
        .chunk_by(|a, b| (a.place, a.priority) == (b.place, b.priority))
        .map(branch)
        .collect();
    let parent = |(&(_, priority), child): (&(Place, u8), &Branch)| {
        let (index, _, parent) = branches.get_full(&(child.cause?, priority))?;
        let spans = child
            .spans
            .iter()
            .map(|span| (parent.held_during((span.start, span.end)), span.end - span.start));
        let (held, all) =
            spans.fold((Time::ZERO, Time::ZERO), |sums, each| (sums.0 + each.0, sums.1 + each.1));
        (held >= all.scaled(INHERITED) && held > Time::ZERO).then_some(index)
    };
    let parents: Vec<Option<usize>> = branches.iter().map(parent).collect();
    let mut trees = IndexMap::new();
    for (index, (&(_, priority), branch)) in branches.iter().enumerate() {
        // No real path is this long, so a longer chain is a cycle.
        let chain = std::iter::successors(Some(index), |&index| parents[index]).take(64);
        let Some((depth, top)) = (1..).zip(chain).last().filter(|(_, top)| parents[*top].is_none())
        else {
            continue;
        };
        let root = branches[top].cause.unwrap_or(branches[top].paused);
        let host_paused = branches[top].cause.is_none();
        let tree = trees.entry((root, host_paused, priority)).or_insert(Tree {
            root,
            host_paused,
            priority,
            branches: Vec::new(),
        });
        tree.branches.push(Branch { depth, ..*branch });
    }
    let mut trees: Vec<Tree> = trees.into_values().collect();
    trees.iter_mut().for_each(|tree| {
        tree.branches.sort_by_key(|branch| (branch.depth, std::cmp::Reverse(branch.held)))
    });
    trees.sort_by_cached_key(|tree| {
        std::cmp::Reverse(
            tree.branches.iter().map(|branch| u128::from(branch.held.as_ps())).sum::<u128>(),
        )
    });
    trees
}
