//! The flows that have ended and are listed, each with its ideal time.

use foldhash::HashMap;

use super::Model;
use super::flow_sample::{FlowSample, MAX_LISTED};
use crate::device::FlowEnd;
use crate::topology::{NodeId, PortId};
use crate::traffic::ideal::IdealFct;
use crate::units::Time;

/// The ports that a packet leaves by.
pub(crate) type Path = Box<[(NodeId, PortId)]>;

/// A flow, and the completion time that it would have on an idle fabric.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TimedFlow {
    pub flow: FlowEnd,
    pub ideal: Time,
}

impl TimedFlow {
    pub fn new(flow: FlowEnd, ideal: &mut IdealFct, model: &Model) -> Self {
        Self {
            flow,
            ideal: ideal.fct(
                &model.fabric,
                model.program.connection(flow.connection),
                flow.transfer,
                flow.end.saturating_sub(flow.start),
            ),
        }
    }

    pub fn fct(&self) -> Time {
        self.flow.end.saturating_sub(self.flow.start)
    }

    /// The completion time over the ideal one, in millionths.
    pub fn slowdown(&self) -> u64 {
        (self.fct().as_ps() as f64 / self.ideal.as_ps() as f64 * 1e6).round() as u64
    }
}

/// A flow, with its path when it ended if faults had rerouted it.
pub(crate) type ListedFlow = (TimedFlow, Option<Path>);

/// Ended flows, in the order in which they ended.
#[derive(Debug, Clone, Default)]
pub(crate) struct FlowList {
    /// This also holds flows that have dropped out of the sample since the last thinning.
    flows: Vec<ListedFlow>,
    length_after_thinning: usize,
}

impl FlowList {
    pub fn push(&mut self, flow: ListedFlow, sample: FlowSample) {
        self.flows.push(flow);
        if self.flows.len() > (2 * self.length_after_thinning).max(MAX_LISTED) {
            let is_listed = self.filter(sample);
            self.flows.retain(is_listed);
            self.length_after_thinning = self.flows.len();
        }
    }

    /// The flows of the sample, which do not depend on when the list was thinned.
    pub fn iter(&self, sample: FlowSample) -> impl Iterator<Item = &ListedFlow> {
        let is_listed = self.filter(sample);
        self.flows.iter().filter(move |flow| is_listed(flow))
    }

    fn filter(&self, sample: FlowSample) -> impl Fn(&ListedFlow) -> bool + use<> {
        let flows = self.flows.iter().map(|(timed, _)| (timed.flow.connection, timed.flow.index));
        let latest = HashMap::from_iter(flows.filter(|&(_, index)| index >= sample.quota));
        move |(TimedFlow { flow, .. }, _)| {
            let latest = latest.get(&flow.connection);
            latest.is_none_or(|&latest| sample.lists(flow.connection, flow.index, latest))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::traffic::Transfer;

    /// The indices that are listed after each of `connections` has ended `flows`.
    fn listed(quota: u32, connections: u32, flows: u32) -> Vec<u32> {
        let sample = FlowSample { quota };
        let mut list = FlowList::default();
        for (index, connection) in
            (0..flows).flat_map(|index| (0..connections).map(move |id| (index, id)))
        {
            let flow = FlowEnd {
                connection,
                index,
                transfer: Transfer::plain(1),
                start: Time::ZERO,
                end: Time::ZERO,
                acked_bytes: 1,
                cnps: 0,
                retransmitted: 0,
            };
            if sample.lists(connection, index, index) {
                list.push((TimedFlow { flow, ideal: Time::ZERO }, None), sample);
            }
        }
        list.iter(sample).map(|(timed, _)| timed.flow.index).collect()
    }

    #[test]
    fn a_connection_over_its_quota_lists_flows_at_equal_distances() {
        assert_eq!(listed(4, 1, 4), [0, 1, 2, 3]);
        assert_eq!(listed(4, 1, 30), [0, 8, 16, 24]);
        assert!(FlowSample { quota: 4 }.listed(0, 9..30).eq([16, 24]));
    }

    #[test]
    fn connections_with_a_quota_of_one_cover_the_run_between_them() {
        assert_eq!(listed(1, 8, 8), [0, 1, 2, 3, 4, 5, 6, 7]);
    }

    #[test]
    fn thinning_leaves_the_same_sample() {
        assert!(listed(1 << 19, 1, 1 << 20).into_iter().eq((0..1 << 20).step_by(2)));
    }
}
