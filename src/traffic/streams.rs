//! Workloads in which each sender repeats one transfer to one receiver.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::builder::{Builder, nonzero_size};
use super::script::bursts::{Bursts, Spacing};
use super::{ConnectionId, Operation, QpAttributes, Script, Transfer};
use crate::scenario::values::RunTime;
use crate::scenario::workload::streams::{
    self as spec, Depth, FanIn, Incast, ManyToMany, Messages, OnOff, Permutation, Probe, Verb,
};
use crate::scenario::{Error, limits};
use crate::topology::{Gpu, NodeId};
use crate::units::{Bytes, Time};

/// The most READs that a queue pair has outstanding. The figure is assumed.
const READ_DEPTH: u32 = 16;

/// A transfer, and the attributes of the queue pairs that carry it.
#[derive(Debug, Clone)]
pub(super) struct Stream {
    pub transfer: Transfer,
    pub attributes: QpAttributes,
}

impl Stream {
    /// The host that posts the transfers.
    pub fn initiator(&self, from: Gpu, to: Gpu) -> NodeId {
        if self.attributes.operation.verb() == Verb::Read { to.host } else { from.host }
    }
}

impl Builder<'_> {
    pub(super) fn incast(&mut self, spec: &Incast) -> Result<(), Error> {
        let [receiver] = self.gpus("receiver", &spec.receiver)?[..] else {
            let cause = format!("`{}` is several hosts or GPUs", spec.receiver);
            return Err(Error::new(
                "receiver",
                cause,
                "name one, as in host0 or host0:3, add `load` and `duration` for random incasts, or use many_to_many",
            ));
        };
        let stream = self.messages(spec.operation, spec.size, spec.messages, spec.depth)?;
        let senders = self.gpus("senders", &spec.senders)?;
        let spacing = self.periodic(spec.bursts, spec.period)?;
        let senders = &senders[..fan_in(spec.fan_in, senders.len())?];
        senders.iter().try_for_each(|&sender| {
            self.add_bursts((sender, receiver), &stream, Time::ZERO, spec.bursts.0, spacing)
        })
    }

    pub(super) fn many_to_many(&mut self, spec: &ManyToMany) -> Result<(), Error> {
        let senders = self.gpus("senders", &spec.senders)?;
        let receivers = self.gpus("receivers", &spec.receivers)?;
        let stream = self.stream(spec.operation, Transfer::plain(nonzero_size("size", spec.size)?));
        let spacing = self.periodic(spec.bursts, spec.period)?;
        let sending: std::collections::HashSet<Gpu> = senders.iter().copied().collect();
        // Each receiver's senders follow the previous receiver's, which loads the senders evenly.
        let mut next_senders = senders.iter().cycle();
        for &receiver in &receivers {
            let count = fan_in(
                spec.fan_in,
                (senders.len() - usize::from(sending.contains(&receiver))).max(1),
            )?;
            self.reserve_connections(count as u64)?;
            let others =
                next_senders.by_ref().filter(|&&sender| sender != receiver || senders.len() == 1);
            for &sender in others.take(count) {
                self.add_bursts((sender, receiver), &stream, Time::ZERO, spec.bursts.0, spacing)?;
            }
        }
        Ok(())
    }

    pub(super) fn permutation(&mut self, spec: &Permutation) -> Result<(), Error> {
        let hosts = self.peer_gpus("hosts", &spec.hosts)?;
        let stream = self.messages(spec.operation, spec.size, spec.messages, spec.depth)?;
        // About one shuffle in e maps no host to itself, and all such shuffles are equally likely.
        let mut targets = hosts.clone();
        while hosts.iter().zip(&targets).any(|(host, target)| host == target) {
            targets.shuffle(&mut self.random);
        }
        hosts
            .into_iter()
            .zip(targets)
            .try_for_each(|pair| self.add_flow(pair, &stream, Time::ZERO, None).map(drop))
    }

    pub(super) fn on_off(&mut self, spec: &OnOff) -> Result<(), Error> {
        let senders = self.gpus("senders", &spec.senders)?;
        let receivers = self.gpus("receivers", &spec.receivers)?;
        let stream = self.stream(spec.operation, Transfer::plain(nonzero_size("size", spec.size)?));
        if spec.load.0 == 0.0 {
            return Err(Error::new(
                "load",
                "there is nothing to send",
                "give a share such as \"20%\"",
            ));
        }
        for pair in pairs("receivers", &senders, &receivers)? {
            let on = self.line_rate(pair.0).time_of(spec.size.get()).min(limits::RUN_TIME);
            let period = on.scaled(1.0 / spec.load.0).clamp(on, limits::RUN_TIME);
            let count = period_count(spec.duration, period)?;
            if spec.synchronised.0 {
                self.add_bursts(
                    pair,
                    &stream,
                    Time::ZERO,
                    count,
                    Spacing::Periodic { first: self.start, period, jitter: self.jitter },
                )?;
            } else {
                let offset = (period - on).min(spec.duration.0).scaled(self.random.random());
                self.add_bursts(
                    pair,
                    &stream,
                    offset,
                    count,
                    Spacing::Random { on, off: period - on },
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn probe(&mut self, spec: &Probe) -> Result<(), Error> {
        let senders = self.gpus("senders", &spec.senders)?;
        let receivers = self.gpus("receivers", &spec.receivers)?;
        let stream = self.stream(spec.operation, Transfer::plain(nonzero_size("size", spec.size)?));
        if spec.period.0 == Time::ZERO {
            return Err(Error::new(
                "period",
                "probes need time between them",
                "give one such as 10us",
            ));
        }
        let count = period_count(spec.duration, spec.period.0)?;
        let spacing =
            Spacing::Periodic { first: self.start, period: spec.period.0, jitter: self.jitter };
        let pairs = pairs("receivers", &senders, &receivers)?;
        pairs[..fan_in(spec.fan_in, pairs.len())?]
            .iter()
            .try_for_each(|&pair| self.add_bursts(pair, &stream, Time::ZERO, count, spacing))
    }

    pub(super) fn stream(&self, verb: Verb, transfer: Transfer) -> Stream {
        let depth = if verb == Verb::Read { READ_DEPTH } else { self.attributes.depth };
        Stream {
            transfer,
            attributes: QpAttributes {
                depth,
                operation: Operation::new(verb, transfer),
                ..self.attributes.clone()
            },
        }
    }

    pub(super) fn messages(
        &self,
        verb: Verb,
        size: Bytes,
        messages: Messages,
        depth: Depth,
    ) -> Result<Stream, Error> {
        let mut stream = self.stream(
            verb,
            Transfer { size: nonzero_size("size", size)?, messages: messages.0, immediate: false },
        );
        stream.attributes.depth = stream.attributes.depth.min(depth.0 as u32);
        Ok(stream)
    }

    /// Adds one flow on a connection of its own. `after` is a trigger, and the count of its signals
    /// to wait for.
    pub(super) fn add_flow(
        &mut self,
        (from, to): (Gpu, Gpu),
        stream: &Stream,
        offset: Time,
        after: Option<(u32, u32)>,
    ) -> Result<ConnectionId, Error> {
        let connection = self.connect(from, to, &stream.attributes, None)?;
        let transfer = stream.transfer;
        self.add_flows(connection, transfer, 1)?;
        self.add_lane(
            stream.initiator(from, to),
            offset,
            Script::Once { connection, transfer, after },
        )?;
        Ok(connection)
    }

    /// Adds `count` flows on one connection.
    fn add_bursts(
        &mut self,
        (from, to): (Gpu, Gpu),
        stream: &Stream,
        offset: Time,
        count: u64,
        spacing: Spacing,
    ) -> Result<(), Error> {
        if count == 1 {
            return self.add_flow((from, to), stream, offset, None).map(drop);
        }
        let connection = self.connect(from, to, &stream.attributes, None)?;
        let transfer = stream.transfer;
        self.add_flows(connection, transfer, count)?;
        let bursts =
            Bursts { connection, transfer, count, spacing, seed: self.fabric.traffic_seed };
        self.add_lane(stream.initiator(from, to), offset, Script::Bursts(bursts.into()))
    }

    fn periodic(&self, bursts: spec::Bursts, period: Option<RunTime>) -> Result<Spacing, Error> {
        if bursts.0 > 1 && period.is_none() {
            return Err(Error::new(
                "bursts",
                "several bursts need a `period`",
                "add one, such as \"1ms\"",
            ));
        }
        let period = period.unwrap_or_default().0;
        self.check_time("bursts", format_args!("one every {period}"), period * (bursts.0 - 1))?;
        Ok(Spacing::Periodic { first: self.start, period, jitter: self.jitter })
    }
}

/// Pairs senders with receivers in order or, if one side has a single GPU, all of the other side
/// with it.
pub(super) fn pairs(key: &str, from: &[Gpu], to: &[Gpu]) -> Result<Vec<(Gpu, Gpu)>, Error> {
    if from.len() != to.len() && from.len().min(to.len()) > 1 {
        let cause = format!("{} senders cannot pair up with {} receivers", from.len(), to.len());
        return Err(Error::new(key, cause, "name as many on each side, or one on either"));
    }
    Ok(from
        .iter()
        .copied()
        .cycle()
        .zip(to.iter().copied().cycle())
        .take(from.len().max(to.len()))
        .collect())
}

pub(super) fn fan_in(given: FanIn, senders: usize) -> Result<usize, Error> {
    match given.0.map_or(senders, |given| given.0 as usize) {
        count if count <= senders => Ok(count),
        count => Err(Error::new(
            "fan_in",
            format!("{count} is more than the {senders} senders"),
            "lower it, or name more senders",
        )),
    }
}

/// How many periods begin within `duration`.
fn period_count(duration: RunTime, period: Time) -> Result<u64, Error> {
    match duration.0.as_ps().div_ceil(period.as_ps()) {
        0 => Err(Error::new("duration", "nothing is sent in no time", "give one such as 1ms")),
        count if count > limits::BURSTS => Err(Error::new(
            "duration",
            format!("{count} bursts are over the limit of {}", limits::BURSTS),
            "shorten it",
        )),
        count => Ok(count),
    }
}
