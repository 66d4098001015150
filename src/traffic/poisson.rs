//! Open-loop arrivals between random hosts: flows with sizes from a distribution, and incasts.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Exp1;

use super::builder::{Builder, nonzero_size};
use super::streams::fan_in;
use super::{ConnectionId, Role, Transfer};
use crate::scenario::Error;
use crate::scenario::workload::streams::{ElephantsAndMice, Incast, Poisson, Verb};
use crate::topology::Gpu;
use crate::units::Time;

/// One Poisson process of flows from each of `hosts`.
struct Arrivals<'a> {
    hosts: &'a [Gpu],
    /// The cumulative distribution, as sizes and shares from a share of 0 to one of 1.
    points: &'a [(f64, f64)],
    load: f64,
    duration: Time,
    verb: Verb,
    role: Role,
}

impl Builder<'_> {
    pub(super) fn poisson(&mut self, spec: &Poisson) -> Result<(), Error> {
        let hosts = &self.peer_gpus("hosts", &spec.hosts)?;
        let mut points: Vec<(f64, f64)> =
            spec.sizes.iter().map(|(size, share)| (size.get() as f64, share.0)).collect();
        let rising = points.is_sorted_by(|a, b| a.0 <= b.0 && a.1 <= b.1);
        if !rising || points.last().is_none_or(|last| last.0 == 0.0 || last.1 != 1.0) {
            return Err(Error::new(
                "sizes",
                "is not a cumulative distribution",
                "list rising [size, share] points that end at a share of 1",
            ));
        }
        // All flows within the first point's share have exactly its size.
        points.insert(0, (points[0].0, 0.0));
        self.arrivals(Arrivals {
            hosts,
            points: &points,
            load: spec.load.0,
            duration: spec.duration.0,
            verb: spec.operation,
            role: Role::Data,
        })?;
        self.check_arrived()
    }

    pub(super) fn elephants_and_mice(&mut self, spec: &ElephantsAndMice) -> Result<(), Error> {
        let hosts = &self.peer_gpus("hosts", &spec.hosts)?;
        let mice = spec.mice_share.0;
        for (key, size, share, role) in [
            ("elephant", spec.elephant, 1.0 - mice, Role::Data),
            ("mouse", spec.mouse, mice, Role::Mouse),
        ] {
            let size = nonzero_size(key, size)? as f64;
            let points = &[(size, 0.0), (size, 1.0)];
            self.arrivals(Arrivals {
                hosts,
                points,
                load: spec.load.0 * share,
                duration: spec.duration.0,
                verb: spec.operation,
                role,
            })?;
        }
        self.check_arrived()
    }

    /// A Poisson process of incasts to each receiver, each from random senders other than itself.
    pub(super) fn random_incasts(&mut self, spec: &Incast) -> Result<(), Error> {
        let (load, duration) = load_and_duration(spec)?;
        let receivers = self.gpus("receiver", &spec.receiver)?;
        let mut senders = self.gpus("senders", &spec.senders)?;
        let sending = foldhash::HashSet::from_iter(senders.iter().copied());
        let stream = self.messages(spec.operation, spec.size, spec.messages, spec.depth)?;
        for receiver in receivers {
            let others = senders.len() - usize::from(sending.contains(&receiver));
            if others == 0 {
                let cause = format!("only {} would send to itself", spec.senders);
                return Err(Error::new("senders", cause, "name more senders"));
            }
            let count = fan_in(spec.fan_in, others)?;
            let bytes_per_ps = load * self.line_rate(receiver).as_bps() as f64 / 8e12;
            let flows_per_ps = bytes_per_ps / stream.transfer.bytes() as f64;
            self.reserve_connections((flows_per_ps * duration).min(1e18) as u64)?;
            let mean_gap = count as f64 / flows_per_ps;
            let mut time = self.random.sample::<f64, _>(Exp1) * mean_gap;
            while time < duration {
                let first = self.program.connections.len() as ConnectionId;
                self.workload().incasts.push(first);
                // One more is drawn, in case the receiver is among them.
                let (drawn, _) = senders.partial_shuffle(&mut self.random, count + 1);
                for &sender in drawn.iter().filter(|&&sender| sender != receiver).take(count) {
                    self.add_flow((sender, receiver), &stream, Time::from_ps(time as u64), None)?;
                }
                time += self.random.sample::<f64, _>(Exp1) * mean_gap;
            }
        }
        self.check_arrived()
    }

    fn arrivals(
        &mut self,
        Arrivals { hosts, points, load, duration, verb, role }: Arrivals,
    ) -> Result<(), Error> {
        let mean: f64 = points
            .windows(2)
            .map(|pair| (pair[0].0 + pair[1].0) / 2.0 * (pair[1].1 - pair[0].1))
            .sum();
        let duration = duration.as_ps() as f64;
        let flows_per_ps =
            |&host| load * self.line_rate(host).as_bps() as f64 / 8e12 / mean.max(1.0);
        let rates: Vec<f64> = hosts.iter().map(flows_per_ps).collect();
        self.reserve_connections((rates.iter().sum::<f64>() * duration).min(1e18) as u64)?;
        for (index, (&host, rate)) in hosts.iter().zip(rates).enumerate() {
            let mut time = self.random.sample::<f64, _>(Exp1) / rate;
            while time < duration {
                let share: f64 = self.random.random();
                let above = points.partition_point(|point| point.1 <= share);
                let low = points[above - 1];
                let high = points[above];
                let size = low.0 + (high.0 - low.0) * (share - low.1) / (high.1 - low.1);
                let mut stream = self.stream(verb, Transfer::plain((size.round() as u64).max(1)));
                stream.attributes.role = role;
                let to = hosts[(index + self.random.random_range(1..hosts.len())) % hosts.len()];
                self.add_flow((host, to), &stream, Time::from_ps(time as u64), None)?;
                time += self.random.sample::<f64, _>(Exp1) / rate;
            }
        }
        Ok(())
    }

    fn check_arrived(&mut self) -> Result<(), Error> {
        if self.workload().flows == 0 {
            return Err(Error::new(
                "duration",
                "no flow arrives in this time",
                "raise it, or the load",
            ));
        }
        Ok(())
    }
}

/// The load of random incasts, and their duration in picoseconds.
fn load_and_duration(spec: &Incast) -> Result<(f64, f64), Error> {
    match (spec.load, spec.duration) {
        (None, _) => Err(Error::new(
            "duration",
            "applies only to random incasts",
            "add a `load`, such as \"2%\", or use `bursts` and `period`",
        )),
        (_, None) => {
            Err(Error::new("load", "random incasts need a `duration`", "add one, such as \"5ms\""))
        }
        _ if spec.bursts.0 > 1 || spec.period.is_some() => Err(Error::new(
            "load",
            "random incasts have no `bursts` or `period`",
            "remove those, or remove `load` and `duration`",
        )),
        (Some(load), Some(duration)) => Ok((load.0, duration.0.as_ps() as f64)),
    }
}
