//! Open-loop arrivals between random hosts: flows with sizes from a distribution, and incasts.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Exp1;

use super::builder::{Builder, nonzero_size};
use super::distribution::Distribution;
use super::streams::fan_in;
use super::{ConnectionId, Role, Transfer};
use crate::scenario::Error;
use crate::scenario::workload::streams::{ElephantsAndMice, Incast, Poisson, Verb};
use crate::topology::Gpu;
use crate::units::Time;

/// One Poisson process of flows from each of `hosts`.
struct Arrivals<'a> {
    hosts: &'a [Gpu],
    sizes: Distribution,
    load: f64,
    duration: Time,
    verb: Verb,
    role: Role,
}

impl Builder<'_> {
    pub(super) fn poisson(&mut self, spec: &Poisson) -> Result<(), Error> {
        let hosts = &self.peer_gpus("hosts", &spec.hosts)?;
        let points = spec.sizes.iter().map(|(size, share)| (size.get(), share.0));
        self.arrivals(Arrivals {
            hosts,
            sizes: Distribution::new("sizes", points)?,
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
            self.arrivals(Arrivals {
                hosts,
                sizes: Distribution::fixed(nonzero_size(key, size)?),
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
            self.incasts(count as f64 / flows_per_ps, duration, count, |builder, time| {
                // One more is drawn, in case the receiver is among them.
                let (drawn, _) = senders.partial_shuffle(&mut builder.random, count + 1);
                let mut others = drawn.iter().filter(|&&sender| sender != receiver).take(count);
                others.try_for_each(|&sender| {
                    builder.add_flow((sender, receiver), &stream, time, None).map(drop)
                })
            })?;
        }
        self.check_arrived()
    }

    /// A Poisson process of incasts, `mean_gap` picoseconds apart. `add` adds the `flows` of each.
    pub(super) fn incasts(
        &mut self,
        mean_gap: f64,
        duration: Time,
        flows: usize,
        mut add: impl FnMut(&mut Self, Time) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let duration = duration.as_ps() as f64;
        self.reserve_connections((duration / mean_gap * flows as f64).min(1e18) as u64)?;
        let mut time = self.random.sample::<f64, _>(Exp1) * mean_gap;
        while time < duration {
            let first = self.program.connections.len() as ConnectionId;
            self.workload().incasts.push(first);
            add(self, Time::from_ps(time as u64))?;
            time += self.random.sample::<f64, _>(Exp1) * mean_gap;
        }
        Ok(())
    }

    fn arrivals(
        &mut self,
        Arrivals { hosts, sizes, load, duration, verb, role }: Arrivals,
    ) -> Result<(), Error> {
        let mean = sizes.mean();
        let duration = duration.as_ps() as f64;
        let flows_per_ps =
            |&host| load * self.line_rate(host).as_bps() as f64 / 8e12 / mean.max(1.0);
        let rates: Vec<f64> = hosts.iter().map(flows_per_ps).collect();
        self.reserve_connections((rates.iter().sum::<f64>() * duration).min(1e18) as u64)?;
        for (index, (&host, rate)) in hosts.iter().zip(rates).enumerate() {
            let mut time = self.random.sample::<f64, _>(Exp1) / rate;
            while time < duration {
                let size = sizes.draw(&mut self.random);
                let mut stream = self.stream(verb, Transfer::plain(size));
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

/// The load of random incasts, and their duration.
fn load_and_duration(spec: &Incast) -> Result<(f64, Time), Error> {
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
        (Some(load), Some(duration)) => Ok((load.0, duration.0)),
    }
}
