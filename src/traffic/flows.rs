//! The `flows` workload, and the triggers between its flows.

use indexmap::IndexMap;

use super::builder::{Builder, Load};
use super::compile::writes;
use super::{Script, Trigger};
use crate::fabric::port::Marking;
use crate::scenario::workload::{Flow, Flows};
use crate::scenario::{Error, limits};
use crate::topology::NodeId;
use crate::units::{Bytes, Time};

/// The triggers of one workload by name: the flows that signal each, and the hosts that wait.
type Triggers<'a> = IndexMap<&'a str, (u64, Vec<NodeId>)>;

impl Builder<'_> {
    pub(super) fn flows(&mut self, spec: &Flows) -> Result<(), Error> {
        if spec.flows.is_empty() {
            return Err(Error::new("flows", "the list is empty", "add a flow"));
        }
        let mut triggers = Triggers::new();
        let within = |index| move |error: Error| error.under(format!("flows[{index}]"));
        for (index, flow) in spec.flows.iter().enumerate() {
            self.flow(flow, &mut triggers).map_err(within(index))?;
        }
        for (index, flow) in spec.flows.iter().enumerate() {
            let wanted = flow.wait_count.map_or(1, |count| count.0);
            if let Some(name) = flow.waits_for.as_deref().filter(|name| triggers[name].0 < wanted) {
                let cause = format!(
                    "it waits for {wanted} signals of `{name}`, which gets {}",
                    triggers[name].0
                );
                return Err(within(index)(Error::new(
                    "waits_for",
                    cause,
                    "name it in other flows' `signals`",
                )));
            }
        }
        if !triggers.is_empty() && spec.signal_latency.0 < Time::from_ns(1) {
            return Err(Error::new("signal_latency", "a signal takes time", "give at least 1ns"));
        }
        for (name, (signals, mut hosts)) in triggers {
            hosts.sort_unstable();
            hosts.dedup();
            if signals * hosts.len() as u64 > limits::SIGNALS {
                let cause = format!(
                    "the trigger `{name}` sends over the limit of {} signals",
                    limits::SIGNALS
                );
                return Err(Error::new("flows", cause, "split it, or use a collective"));
            }
            self.program.triggers.push(Trigger {
                name: name.into(),
                latency: spec.signal_latency.0,
                hosts,
            });
        }
        Ok(())
    }

    fn flow<'a>(&mut self, flow: &'a Flow, triggers: &mut Triggers<'a>) -> Result<(), Error> {
        let (from, to) = (self.hosts("from", &flow.from)?, self.hosts("to", &flow.to)?);
        if from.len() != to.len() && from.len().min(to.len()) > 1 {
            let cause =
                format!("{} senders cannot pair up with {} receivers", from.len(), to.len());
            return Err(Error::new("to", cause, "name as many on each side, or one on either"));
        }
        if flow.window == Some(Bytes::new(0)) {
            return Err(Error::new("window", "nothing fits a window of 0", "leave it out"));
        }
        if flow.wait_count.is_some() && flow.waits_for.is_none() {
            return Err(Error::new(
                "wait_count",
                "there is no trigger to count",
                "add `waits_for`",
            ));
        }
        let (pairs, first) = (from.len().max(to.len()), self.program.triggers.len());
        let mut trigger = |name: &'a str, signals: usize, hosts: &[NodeId]| {
            let entry = triggers.entry(name);
            let (id, state) = ((first + entry.index()) as u32, entry.or_default());
            state.0 += signals as u64;
            state.1.extend(hosts);
            id
        };
        let load = Load {
            rate: flow.rate,
            window: flow.window.map(Bytes::get),
            marking: flow.dscp.map(|dscp| Marking { dscp: dscp.0 as u8, pcp: dscp.0 as u8 / 8 }),
            signals: flow.signals.as_deref().map(|name| trigger(name, pairs, &[])),
            ..writes(flow.size, flow.messages, flow.depth)?
        };
        let awaited = flow.waits_for.as_deref().map(|name| trigger(name, 0, &from));
        for (&from, &to) in from.iter().cycle().zip(to.iter().cycle()).take(pairs) {
            self.write(from, to, flow.start.0, load)?;
            if let (Some(trigger), connection) = (awaited, self.next_connection() - 1) {
                let count = flow.wait_count.map_or(1, |count| count.0 as u32);
                let lane = self.program.lanes.last_mut().expect("just added");
                lane.script =
                    Script::Triggered { trigger, count, connection, transfer: load.transfer };
            }
        }
        Ok(())
    }
}
