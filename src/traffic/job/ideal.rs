//! A job's ideal time: that of its graph if each operation took only its least time, once all of
//! its ranks had begun it. The same walk finds ranks that wait on each other for ever.

use std::sync::Arc;

use foldhash::HashMap;

use super::instances::Instance;
use super::routines;
use crate::scenario::Error;
use crate::traffic::graph::{JobGraph, Node, OperationId};
use crate::traffic::script::actions::Counter;
use crate::traffic::script::driver::{DriverScript, Routine};
use crate::traffic::span::Activity;
use crate::traffic::{Cursor, SignalId, Step};
use crate::units::Time;

/// The least time of a job, or of its first iterations.
#[derive(Debug, Clone, Default)]
pub(crate) struct Ideal {
    pub time: Time,
    /// By operation, the mean time for which a rank computes it, or is blocked in it even so.
    pub spent: Vec<Time>,
}

impl Ideal {
    /// Adds what `more` has over `base`, so many times.
    fn add(&mut self, more: &Self, base: &Self, times: u32) {
        let extra = |more: Time, base| more.saturating_sub(base) * u64::from(times);
        self.time = self.time.saturating_add(extra(more.time, base.time));
        for (sum, (more, base)) in self.spent.iter_mut().zip(more.spent.iter().zip(&base.spent)) {
            *sum = sum.saturating_add(extra(*more, *base));
        }
    }
}

/// What the walk needs to know of a job.
pub(super) struct IdealInput<'a> {
    pub graph: &'a JobGraph,
    pub instances: &'a [Instance<'a>],
    pub least_time: &'a dyn Fn(&Instance) -> Time,
    /// Whether a send waits for its receive to be posted.
    pub clear_to_send: bool,
}

impl IdealInput<'_> {
    /// The first iteration fills the pipeline, the second stands for all later ones, and each
    /// periodic part adds what it adds to the first.
    pub fn ideal(&self, iterations: u32) -> Result<Ideal, Error> {
        let passes = Walk::new(self, None, iterations.min(2)).run()?;
        let mut ideal = passes[0].clone();
        ideal.add(&passes[passes.len() - 1], &passes[0], iterations - 1);
        let mut periods =
            Vec::from_iter(self.graph.graphs.iter().flatten().filter_map(|node| match node {
                Node::Every(period, _) => Some(*period),
                _ => None,
            }));
        periods.sort_unstable();
        periods.dedup();
        for period in periods {
            ideal.add(&Walk::new(self, Some(period), 1).run()?[0], &passes[0], iterations / period);
        }
        Ok(ideal)
    }
}

struct Lane {
    script: DriverScript,
    cursor: Cursor,
    now: Time,
    span_start: Time,
}

/// The uses of an operation in one group, as far as the ranks of the walk have begun them.
#[derive(Default)]
struct Meeting {
    least_time: Time,
    members: u32,
    /// The ranks that have begun the present use, and when the last of them did.
    arrived: (u32, Time),
    /// The uses that have ended, and when the last of them did.
    ended: (u64, Time),
    /// For a transfer: its sender and receiver, each with its operation.
    ends: Option<[(u32, OperationId); 2]>,
}

struct Walk<'a> {
    input: &'a IdealInput<'a>,
    lanes: Vec<Lane>,
    ranks: usize,
    meetings: Vec<Meeting>,
    meeting_of: HashMap<(u32, OperationId), usize>,
    /// When each of a rank's signals came, for those that are waited for later.
    signals: HashMap<(u32, OperationId, Counter), Vec<Time>>,
    /// By iteration, with `spent` summed over the ranks in picoseconds.
    passes: Vec<(Time, Vec<u128>)>,
}

impl<'a> Walk<'a> {
    /// A walk through `passes` iterations, with the periodic parts of `period` alone.
    fn new(input: &'a IdealInput, period: Option<u32>, passes: u32) -> Self {
        let graph = input.graph;
        let mut is_walked = vec![graph.representatives.is_empty(); graph.graph_of.len()];
        graph.representatives.iter().for_each(|&rank| is_walked[rank as usize] = true);
        let channel_scripts = Arc::<[u32]>::from(vec![1; graph.operations.len()]);
        let mut routines = HashMap::<u32, Vec<Arc<Routine>>>::default();
        let mut lanes = Vec::new();
        for (rank, &index) in
            (0..).zip(&graph.graph_of).filter(|(rank, _)| is_walked[*rank as usize])
        {
            let own = routines.entry(index).or_insert_with(|| {
                let nodes = graph.graphs[index as usize].iter().map(|node| match node {
                    Node::Every(own, body) => {
                        Node::Repeat((period == Some(*own)).into(), body.clone())
                    }
                    node => node.clone(),
                });
                let lanes = routines::lanes(graph, &Vec::from_iter(nodes)).into_iter();
                let base =
                    Routine { passes: passes.into(), iterations_per_pass: 1, ..Routine::default() };
                lanes.map(|actions| Arc::new(Routine { actions, ..base.clone() })).collect()
            });
            lanes.extend(own.iter().map(|routine| Lane {
                script: DriverScript {
                    routine: Arc::clone(routine),
                    rank,
                    first_counter: 0,
                    channel_scripts: Arc::clone(&channel_scripts),
                    slowdowns: Vec::new(),
                },
                cursor: Cursor::default(),
                now: Time::ZERO,
                span_start: Time::ZERO,
            }));
        }
        let mut walk = Self {
            input,
            lanes,
            ranks: is_walked.iter().filter(|&&is_walked| is_walked).count(),
            meetings: Vec::new(),
            meeting_of: HashMap::default(),
            signals: HashMap::default(),
            passes: vec![(Time::ZERO, vec![0; graph.operations.len()]); passes as usize],
        };
        input.instances.iter().for_each(|instance| walk.add_meeting(instance, &is_walked));
        walk
    }

    fn add_meeting(&mut self, instance: &Instance, is_walked: &[bool]) {
        let member = |position: usize| (instance.ranks[position], instance.operation_at(position));
        let walked =
            (0..instance.ranks.len()).map(member).filter(|(rank, _)| is_walked[*rank as usize]);
        let members = Vec::from_iter(walked);
        if !members.is_empty() {
            self.meeting_of.extend(members.iter().map(|&member| (member, self.meetings.len())));
            self.meetings.push(Meeting {
                least_time: (self.input.least_time)(instance),
                members: members.len() as u32,
                ends: instance.receive.filter(|_| members.len() == 2).map(|_| [0, 1].map(member)),
                ..Meeting::default()
            });
        }
    }

    /// The ideal of the first iteration, of the first two, and so on.
    fn run(mut self) -> Result<Vec<Ideal>, Error> {
        let mut lanes = std::mem::take(&mut self.lanes);
        while !lanes.is_empty() {
            let mut has_moved = false;
            lanes.retain_mut(|lane| {
                loop {
                    let mut cursor = lane.cursor;
                    let step = lane.script.next(&mut cursor);
                    if step.is_some_and(|step| !self.take(lane, step)) {
                        return true;
                    }
                    has_moved = true;
                    lane.cursor = cursor;
                    if step.is_none() {
                        return false;
                    }
                }
            });
            if !has_moved {
                return Err(self.deadlock(&lanes));
            }
        }
        let mut sums = vec![0; self.input.graph.operations.len()];
        Ok(Vec::from_iter(self.passes.iter().map(|(time, spent)| {
            sums.iter_mut().zip(spent).for_each(|(sum, more)| *sum += more);
            let mean = |sum: &u128| Time::from_ps((sum / self.ranks as u128) as u64);
            Ideal { time: *time, spent: sums.iter().map(mean).collect() }
        })))
    }

    /// Takes a step, unless it has to wait.
    fn take(&mut self, lane: &mut Lane, step: Step) -> bool {
        let rank = lane.script.rank;
        match step {
            Step::Compute(time) => lane.now = lane.now.saturating_add(time),
            Step::Signal(SignalId::Counter(id)) => self.signal(rank, Counter::of(id), lane.now),
            Step::Await(SignalId::Counter(id), nth @ 1..) => {
                let Some(time) = self.time_of(rank, Counter::of(id), nth) else { return false };
                lane.now = lane.now.max(time);
            }
            Step::EndSpan(span) => {
                let start = std::mem::replace(&mut lane.span_start, lane.now);
                let Some(span) = span else { return true };
                let (end, spent) = &mut self.passes[span.iteration as usize];
                match span.activity {
                    Activity::End => *end = lane.now.max(*end),
                    Activity::Blocked | Activity::Compute => {
                        spent[span.label as usize] += u128::from((lane.now - start).as_ps())
                    }
                    Activity::Overlapped => {}
                }
            }
            _ => {}
        }
        true
    }

    fn signal(&mut self, rank: u32, (operation, counter): (OperationId, Counter), now: Time) {
        let meeting = &mut self.meetings[self.meeting_of[&(rank, operation)]];
        if counter != Counter::Start || meeting.ends.is_some() {
            return self.signals.entry((rank, operation, counter)).or_default().push(now);
        }
        meeting.arrived = (meeting.arrived.0 + 1, meeting.arrived.1.max(now));
        if meeting.arrived.0 == meeting.members {
            let (_, last) = std::mem::take(&mut meeting.arrived);
            meeting.ended = (meeting.ended.0 + 1, last.saturating_add(meeting.least_time));
        }
    }

    /// When a rank's counter reaches `nth`, if that is known yet.
    fn time_of(
        &self,
        rank: u32,
        (operation, counter): (OperationId, Counter),
        nth: u64,
    ) -> Option<Time> {
        let signalled = |(rank, operation), counter| {
            self.signals.get(&(rank, operation, counter))?.get(nth as usize - 1).copied()
        };
        if counter != Counter::Done {
            return signalled((rank, operation), counter);
        }
        let meeting = &self.meetings[self.meeting_of[&(rank, operation)]];
        let Some([sender, receiver]) = meeting.ends else {
            return (meeting.ended.0 >= nth).then_some(meeting.ended.1);
        };
        let mut sent = signalled(sender, Counter::Start)?;
        if self.input.clear_to_send {
            sent = sent.max(signalled(receiver, Counter::Start)?);
        }
        // A send ends when it has been posted, and a receive when the data has come.
        Some(if (rank, operation) == sender {
            sent
        } else {
            sent.saturating_add(meeting.least_time)
        })
    }

    fn deadlock(&self, stuck: &[Lane]) -> Error {
        let mut waits = indexmap::IndexMap::new();
        for lane in stuck {
            if let Some(Step::Await(SignalId::Counter(id), nth)) =
                lane.script.next(&mut { lane.cursor })
                && let (operation, Counter::Done) = Counter::of(id)
            {
                let label = &self.input.graph.operations[operation as usize].label;
                let wait = format!("rank {} waits in use {nth} of `{label}`", lane.script.rank);
                waits.entry(operation).or_insert(wait);
            }
        }
        let waits = Vec::from_iter(waits.into_values().take(4)).join(", and ");
        Error::new(
            "",
            format!("the ranks wait on each other for ever: {waits}"),
            "give the ranks of a group their operations in the same order, and each receive a send that can be reached",
        )
    }
}
