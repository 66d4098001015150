//! Pause trees: which pause caused which, back to the queue or the host that began them.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::context::RunContext;
use super::spans::{TimeSpan, prorated};
use crate::results::evidence::{NodePort, PauseSpan};
use crate::units::Time;

/// An egress queue is relaying pauses, and is no root, if it was itself paused for at least this
/// share of the time for which it caused pauses upstream.
const INHERITED_SHARE: f64 = 0.25;

/// All the pauses on one direction of a link, for one priority.
#[derive(Clone)]
pub(super) struct PausedLink<'a> {
    spans: &'a [PauseSpan],
    /// If pauses were skipped, the bins of the port's series, which have an estimate of them.
    estimated: Vec<PauseSpan>,
    /// The port that was paused.
    pub port: NodePort,
    /// The egress port of the pausing switch whose queue caused most of the pauses. `None` if a NIC
    /// sent them.
    pub cause: Option<NodePort>,
    /// The distance from the root, which is 1 next to it.
    pub depth: u32,
    pub paused_time: Time,
}

/// Paused links, by the paused port and the priority.
type PausedLinks<'a> = IndexMap<(NodePort, u8), PausedLink<'a>>;

impl<'a> PausedLink<'a> {
    /// `spans` are all those of one pausing port and priority.
    fn new(run: &RunContext, spans: &'a [PauseSpan]) -> Self {
        let mut causes = IndexMap::<Option<u16>, Time>::new();
        spans.iter().for_each(|span| *causes.entry(span.cause).or_default() += span.paused);
        let cause = causes.iter().max_by_key(|(_, time)| **time).and_then(|(cause, _)| *cause);
        let pausing_port = spans[0].place;
        let port = run.peer(pausing_port);
        let logged = causes.values().fold(Time::ZERO, |sum, time| sum + *time);
        // A port's counters are over all its priorities, which share the skipped time as they do the rest.
        let facts = run.facts(port);
        let simulated = facts.paused.saturating_sub(facts.skipped_paused).max(logged);
        let share = logged.as_ps() as f64 / simulated.as_ps().max(1) as f64;
        let bins = (facts.skipped_paused > Time::ZERO).then(|| (run.evidence.series)(port));
        let estimated =
            bins.iter().flatten().filter(|bin| bin.paused > Time::ZERO).map(|bin| PauseSpan {
                start: bin.start,
                end: bin.end,
                paused: bin.paused.scaled(share),
                ..spans[0]
            });
        Self {
            spans,
            estimated: estimated.collect(),
            port,
            cause: cause.map(|port| (pausing_port.0, port)),
            depth: 1,
            paused_time: logged + facts.skipped_paused.scaled(share),
        }
    }

    pub fn span(&self) -> TimeSpan {
        let end = self.spans[self.spans.len() - 1].end;
        (self.spans[0].start, self.estimated.last().map_or(end, |last| last.end.max(end)))
    }

    /// The paused time that a flow met. One that is shorter than a bin is judged by the log alone,
    /// since the bin's estimate may be of other traffic, which was skipped.
    pub fn paused_during(&self, span: TimeSpan) -> Time {
        match self.estimated.first() {
            Some(bin) if span.1 - span.0 >= bin.end - bin.start => self.paused_or_skipped(span),
            _ => paused_within(self.spans, span),
        }
    }

    /// The log is the finer record of what was simulated, and the bins have what was not.
    fn paused_or_skipped(&self, span: TimeSpan) -> Time {
        paused_within(self.spans, span).max(paused_within(&self.estimated, span))
    }
}

fn paused_within(pauses: &[PauseSpan], span: TimeSpan) -> Time {
    let first = pauses.partition_point(|each| each.end < span.0);
    let within = pauses[first..].iter().take_while(|each| each.start <= span.1);
    let parts =
        within.map(|each| prorated(each.paused.as_ps() as f64, (each.start, each.end), span));
    Time::from_ps(parts.sum::<f64>() as u64)
}

/// The paused links that trace back to one root.
pub(super) struct PauseTree<'a> {
    /// The port at which traffic could not get through.
    pub root: NodePort,
    /// Whether the root was blocked by its host's pauses, and not by congestion.
    pub host_paused: bool,
    pub priority: u8,
    /// The paused links, from the root outward.
    pub links: Vec<PausedLink<'a>>,
}

impl PauseTree<'_> {
    pub fn span(&self) -> TimeSpan {
        self.links
            .iter()
            .map(PausedLink::span)
            .fold((Time::NEVER, Time::ZERO), |all, each| (all.0.min(each.0), all.1.max(each.1)))
    }

    /// The name of the pausing host, or else of the congested port.
    pub fn root_name(&self, run: &RunContext) -> String {
        if self.host_paused {
            run.fabric.topology.name(run.peer(self.root).0).into()
        } else {
            run.port_name(self.root)
        }
    }
}

/// The run's pause trees, the one with most paused time first. Pauses that go round a cycle have no
/// root, and are in no tree.
pub(super) fn build<'a>(run: &RunContext<'a>) -> Vec<PauseTree<'a>> {
    let links: PausedLinks = run
        .evidence
        .pauses
        .chunk_by(|a, b| (a.place, a.priority) == (b.place, b.priority))
        .map(|spans| ((run.peer(spans[0].place), spans[0].priority), PausedLink::new(run, spans)))
        .collect();
    let parents: Vec<Option<usize>> =
        links.iter().map(|(&(_, priority), link)| parent(&links, link, priority)).collect();
    let mut trees = IndexMap::new();
    for (index, (&(_, priority), link)) in links.iter().enumerate() {
        // No real path is this long, so a longer chain is a cycle.
        let chain = std::iter::successors(Some(index), |&index| parents[index]).take(64);
        let Some((depth, top)) = (1..).zip(chain).last().filter(|(_, top)| parents[*top].is_none())
        else {
            continue;
        };
        let root = links[top].cause.unwrap_or(links[top].port);
        let host_paused = links[top].cause.is_none();
        let tree = trees.entry((root, host_paused, priority)).or_insert(PauseTree {
            root,
            host_paused,
            priority,
            links: Vec::new(),
        });
        tree.links.push(PausedLink { depth, ..link.clone() });
    }
    let mut trees: Vec<PauseTree> = trees.into_values().collect();
    for tree in &mut trees {
        tree.links.sort_by_key(|link| (link.depth, Reverse(link.paused_time)));
    }
    trees.sort_by_cached_key(|tree| {
        Reverse(tree.links.iter().map(|link| u128::from(link.paused_time.as_ps())).sum::<u128>())
    });
    trees
}

/// The index of the link whose pauses caused those of `child`, if there is one.
fn parent(links: &PausedLinks, child: &PausedLink, priority: u8) -> Option<usize> {
    let (index, _, parent) = links.get_full(&(child.cause?, priority))?;
    let mut parent_paused = Time::ZERO;
    let mut total = Time::ZERO;
    for span in child.spans {
        parent_paused += parent.paused_or_skipped((span.start, span.end));
        total += span.end - span.start;
    }
    (parent_paused >= total.scaled(INHERITED_SHARE) && parent_paused > Time::ZERO).then_some(index)
}
