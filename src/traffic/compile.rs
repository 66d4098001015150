//! Each kind of workload as connections and lanes.

use rand::seq::SliceRandom;

use super::builder::{Builder, Load};
use super::{Collective, Program, Script, Transfer};
use crate::fabric::Fabric;
use crate::scenario::workload::{
    Algorithm, AllReduce, AllToAll, Depth, Incast, Messages, Permutation, Workload,
};
use crate::scenario::{Document, Error, Selector};
use crate::topology::NodeId;
use crate::units::{Bytes, Time};

/// Collectives post a message only when they can send it, so they need no depth of their own.
const ANY_DEPTH: u32 = u32::MAX;

impl Program {
    pub fn compile(document: &Document, fabric: &Fabric) -> Result<Self, Error> {
        let mut builder = Builder::new(fabric, document.stop.is_some());
        for (index, workload) in document.workloads.iter().enumerate() {
            builder.begin(workload);
            let added = match workload {
                Workload::Flows(spec) => builder.flows(spec),
                Workload::Poisson(spec) => builder.poisson(spec),
                Workload::Incast(spec) => builder.incast(spec),
                Workload::Permutation(spec) => builder.permutation(spec),
                Workload::AllToAll(spec) => builder.all_to_all(spec),
                Workload::AllReduce(spec) => builder.all_reduce(spec),
            };
            added.map_err(|error| error.under(format!("workloads[{index}]")))?;
        }
        Ok(builder.program)
    }
}

impl Builder<'_> {
    fn incast(&mut self, spec: &Incast) -> Result<(), Error> {
        let [receiver] = self.hosts("receiver", &spec.receiver)?[..] else {
            let cause = format!("`{}` is several hosts", spec.receiver);
            return Err(Error::new(
                "receiver",
                cause,
                "name one, and add an incast for each other",
            ));
        };
        let load = writes(spec.size, spec.messages, spec.depth)?;
        let senders = self.hosts("senders", &spec.senders)?;
        senders.into_iter().try_for_each(|sender| self.write(sender, receiver, Time::ZERO, load))
    }

    fn permutation(&mut self, spec: &Permutation) -> Result<(), Error> {
        let hosts = self.group("hosts", &spec.hosts)?;
        let load = writes(spec.size, spec.messages, spec.depth)?;
        // About one shuffle in e leaves nobody in place, and all that do are equally likely.
        let mut targets = hosts.clone();
        while hosts.iter().zip(&targets).any(|(host, target)| host == target) {
            targets.shuffle(&mut self.random);
        }
        hosts.iter().zip(targets).try_for_each(|(&from, to)| self.write(from, to, Time::ZERO, load))
    }

    fn all_to_all(&mut self, spec: &AllToAll) -> Result<(), Error> {
        let hosts = self.group("ranks", &spec.ranks)?;
        let (ranks, size, first) =
            (hosts.len() as u32, payload(spec.size)?, self.next_connection());
        self.make_room(u64::from(ranks) * u64::from(ranks - 1))?;
        for (rank, &host) in (0..).zip(&hosts) {
            for apart in 1..ranks {
                self.connect(
                    host,
                    hosts[((rank + apart) % ranks) as usize],
                    chunks(size, ranks, 1),
                )?;
            }
            self.lane(host, Time::ZERO, Script::AllToAll { first, rank, ranks, size })?;
        }
        self.collective(size, ranks, 1);
        Ok(())
    }

    fn all_reduce(&mut self, spec: &AllReduce) -> Result<(), Error> {
        let Algorithm::Ring = spec.algorithm;
        let hosts = self.group("ranks", &spec.ranks)?;
        let (ranks, size, first) =
            (hosts.len() as u32, payload(spec.size)?, self.next_connection());
        for (rank, &host) in (0..).zip(&hosts) {
            self.connect(
                host,
                hosts[((rank + 1) % ranks) as usize],
                chunks(size, ranks, 2 * (ranks - 1)),
            )?;
            let step_time = spec.step_time.0;
            self.lane(host, Time::ZERO, Script::Ring { first, rank, ranks, size, step_time })?;
        }
        self.collective(size, ranks, 2);
        Ok(())
    }

    /// A collective in which each byte of the buffer crosses `passes × (ranks − 1)` connections.
    fn collective(&mut self, size: u64, ranks: u32, passes: u32) {
        let crossings = passes * (ranks - 1);
        let workload = self.workload();
        workload.payload_bytes = size * u64::from(crossings);
        workload.collective =
            Some(Collective { size, bus_factor: f64::from(crossings) / f64::from(ranks) });
    }

    pub(super) fn write(
        &mut self,
        from: NodeId,
        to: NodeId,
        offset: Time,
        load: Load,
    ) -> Result<(), Error> {
        let connection = self.connect(from, to, load)?;
        self.workload().payload_bytes += load.transfer.bytes();
        self.lane(from, offset, Script::Write(connection, load.transfer))
    }

    pub(super) fn hosts(&self, key: &str, selector: &Selector) -> Result<Vec<NodeId>, Error> {
        self.fabric.topology.select_hosts(selector).map_err(|error| error.under(key))
    }

    pub(super) fn group(&self, key: &str, selector: &Selector) -> Result<Vec<NodeId>, Error> {
        let hosts = self.hosts(key, selector)?;
        if hosts.len() < 2 {
            return Err(Error::new(key, "one host has nobody to send to", "name at least two"));
        }
        Ok(hosts)
    }
}

fn payload(size: Bytes) -> Result<u64, Error> {
    match size.get() {
        0 => Err(Error::new("size", "there is nothing to send", "give at least one byte")),
        size => Ok(size),
    }
}

pub(super) fn writes(size: Bytes, messages: Messages, depth: Depth) -> Result<Load, Error> {
    let transfer = Transfer { size: payload(size)?, messages: messages.0, immediate: false };
    Ok(Load::new(transfer, 1, depth.0 as u32))
}

/// `flows` chunks of a buffer that is split among `ranks`.
fn chunks(size: u64, ranks: u32, flows: u32) -> Load {
    let transfer = Transfer::signalled(size.div_ceil(ranks.into()));
    Load::new(transfer, flows, ANY_DEPTH)
}
