//! The `flows` and `tcp` workloads, and the triggers between their flows.

use std::borrow::Borrow;

use indexmap::IndexMap;

use super::builder::Builder;
use super::streams::pairs;
use super::{Connection, ConnectionId, TcpOptions, Trigger};
use crate::fabric::port::QosTag;
use crate::scenario::workload::flow_table::{FlowTable, at_line};
use crate::scenario::workload::streams::{Flow, FlowList, Verb};
use crate::scenario::workload::tcp::{Tcp, TcpVariant};
use crate::scenario::{Error, limits};
use crate::topology::NodeId;
use crate::units::{Bytes, Time};

/// One workload's triggers by name: the number of flows that signal each, and the hosts that wait
/// for it.
type Triggers = IndexMap<String, (u64, Vec<NodeId>)>;

impl Builder<'_> {
    pub(super) fn tcp(&mut self, spec: &Tcp) -> Result<(), Error> {
        let is_dctcp = spec.congestion_control == TcpVariant::Dctcp;
        let is_ecn_capable = spec.ecn.0.map_or(is_dctcp, |ecn| ecn.0);
        if is_dctcp && !is_ecn_capable {
            return Err(Error::new("ecn", "DCTCP follows ECN marks", "leave it out, or use reno"));
        }
        self.attributes.tcp = Some(TcpOptions {
            variant: spec.congestion_control,
            is_ecn_capable,
            has_fast_convergence: spec.fast_convergence.0,
        });
        self.flows(&spec.flows, Verb::Send, spec.signal_latency.0)
    }

    pub(super) fn flows(
        &mut self,
        list: &FlowList,
        verb: Verb,
        latency: Time,
    ) -> Result<(), Error> {
        let triggers = match list {
            FlowList::Inline(flows) => {
                self.flow_list((0..).zip(flows), flows.len(), verb, |index, error| {
                    error.under(format!("flows[{index}]"))
                })?
            }
            FlowList::File(file) => {
                let table = file.parsed(FlowTable::read).map_err(|error| error.under("flows"))?;
                self.flow_list(table.flows(), table.flows().len(), verb, |line, error| {
                    file.within(at_line(error, file.path(), line)).under("flows")
                })?
            }
        };
        if !triggers.is_empty() && latency < Time::from_ns(1) {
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
                return Err(Error::new("flows", cause, "split the trigger, or use a collective"));
            }
            self.program.triggers.push(Trigger { name, latency, hosts });
        }
        Ok(())
    }

    /// Adds `count` flows. `within` puts an error at the place that comes with its flow.
    fn flow_list(
        &mut self,
        flows: impl Iterator<Item = (u32, impl Borrow<Flow>)>,
        count: usize,
        verb: Verb,
        within: impl Fn(u32, Error) -> Error,
    ) -> Result<Triggers, Error> {
        if count == 0 {
            return Err(Error::new("flows", "the list is empty", "add a flow"));
        }
        let mut triggers = Triggers::new();
        let mut waits = Vec::new();
        for (place, flow) in flows {
            let flow = flow.borrow();
            self.flow(flow, verb, &mut triggers).map_err(|error| within(place, error))?;
            let trigger = flow.waits_for.as_ref().and_then(|name| triggers.get_index_of(name));
            let wanted = flow.wait_count.map_or(1, |count| count.0);
            waits.extend(trigger.map(|trigger| (place, trigger, wanted)));
        }
        for (place, trigger, wanted) in waits {
            let (name, &(signals, _)) = triggers.get_index(trigger).expect("just added");
            if signals < wanted {
                let cause = format!(
                    "the flow waits for {wanted} signals of `{name}`, which gets {signals}"
                );
                let remedy = "name the trigger in other flows' `signals`";
                return Err(within(place, Error::new("waits_for", cause, remedy)));
            }
        }
        Ok(triggers)
    }

    fn flow(&mut self, flow: &Flow, verb: Verb, triggers: &mut Triggers) -> Result<(), Error> {
        let pairs = pairs("to", &self.gpus("from", &flow.from)?, &self.gpus("to", &flow.to)?)?;
        let copies = flow.queue_pairs.map_or(1, |count| count.0);
        self.reserve_connections(pairs.len() as u64 * copies)?;
        let pairs = Vec::from_iter(
            pairs.into_iter().flat_map(|pair| std::iter::repeat_n(pair, copies as usize)),
        );
        if flow.window == Some(Bytes::new(0)) {
            return Err(Error::new("window", "nothing fits a window of 0", "leave it out"));
        }
        if flow.window.is_some() && verb == Verb::Read {
            return Err(Error::new(
                "window",
                "does not apply to a READ",
                "limit READs with `depth`",
            ));
        }
        if flow.wait_count.is_some() && flow.waits_for.is_none() {
            return Err(Error::new(
                "wait_count",
                "there is no trigger to count",
                "add `waits_for`",
            ));
        }
        let first = self.program.triggers.len();
        let mut trigger = |name: &str, signals: usize, hosts: &[NodeId]| {
            let entry = triggers.entry(name.into());
            let id = (first + entry.index()) as u32;
            let state = entry.or_default();
            state.0 += signals as u64;
            state.1.extend(hosts);
            id
        };
        let mut stream = self.messages(verb, flow.size, flow.messages, flow.depth)?;
        let attributes = &mut stream.attributes;
        attributes.rate = flow.rate;
        attributes.window = flow.window.map(Bytes::get);
        attributes.qos_tag = flow.dscp.map_or(attributes.qos_tag, |dscp| QosTag {
            dscp: dscp.0 as u8,
            pcp: dscp.0 as u8 / 8,
        });
        attributes.signals = flow.signals.as_deref().map(|name| trigger(name, pairs.len(), &[]));
        let waiting: Vec<NodeId> =
            pairs.iter().map(|&(from, to)| stream.initiator(from, to)).collect();
        let count = flow.wait_count.map_or(1, |count| count.0 as u32);
        let after = flow.waits_for.as_deref().map(|name| (trigger(name, 0, &waiting), count));
        let via = flow.via.as_ref().map(|via| self.fabric.topology.select(via)).transpose();
        let via = via.map_err(|error| error.under("via"))?;
        for pair in pairs {
            let connection = self.add_flow(pair, &stream, flow.start.0, after)?;
            via.iter().try_for_each(|via| self.pin_path(connection, via))?;
        }
        Ok(())
    }

    /// Finds a source port that hashes the connection through `via`, as operators do on real
    /// fabrics.
    fn pin_path(&mut self, id: ConnectionId, via: &[NodeId]) -> Result<(), Error> {
        let fabric = self.fabric;
        let connection = &mut self.program.connections[id as usize];
        if !fabric.routing.balancing.is_static() {
            let cause = format!(
                "with {} balancing a flow has no path of its own",
                fabric.routing.balancing
            );
            return Err(Error::new("via", cause, "remove `via`, or use ecmp"));
        }
        if connection.is_sprayed(fabric) {
            let remedy = "remove `via`, or set `nic.nscc.entropies` to 1";
            return Err(Error::new("via", "NSCC sprays a flow over all paths", remedy));
        }
        for _ in 0..Connection::SOURCE_PORTS {
            let path = connection.forward(fabric).path(fabric);
            if via.iter().all(|&wanted| path.clone().any(|(node, _)| node == wanted)) {
                return Ok(());
            }
            connection.set_source_port(fabric, connection.source_port().wrapping_add(1));
        }
        let [from, to] = [connection.from, connection.to].map(|end| fabric.topology.name(end.host));
        let cause = format!("no source port takes data from {from} to {to} through these switches");
        Err(Error::new(
            "via",
            cause,
            "name switches of one shortest path, under ecmp with `hash_queue_pair`",
        ))
    }
}
