//! The `poisson` workload: open-loop arrivals with sizes from a distribution.

use rand::RngExt;
use rand_distr::Exp1;

use super::Transfer;
use super::builder::{Builder, Load};
use crate::scenario::Error;
use crate::scenario::workload::Poisson;
use crate::units::Time;

impl Builder<'_> {
    pub(super) fn poisson(&mut self, spec: &Poisson) -> Result<(), Error> {
        let hosts = self.group("hosts", &spec.hosts)?;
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
        // Whatever share the first point has is all of its size.
        points.insert(0, (points[0].0, 0.0));
        let mean: f64 = points
            .windows(2)
            .map(|pair| (pair[0].0 + pair[1].0) / 2.0 * (pair[1].1 - pair[0].1))
            .sum();
        let duration = spec.duration.0.as_ps() as f64;
        let flows_per_ps = |host| {
            let bps =
                self.fabric.cables(host).iter().map(|cable| cable.rate.as_bps()).min().unwrap_or(0);
            spec.load.0 * bps as f64 / 8e12 / mean.max(1.0)
        };
        let rates: Vec<f64> = hosts.iter().map(|&host| flows_per_ps(host)).collect();
        self.make_room((rates.iter().sum::<f64>() * duration).min(1e18) as u64)?;
        for (index, (&host, rate)) in hosts.iter().zip(rates).enumerate() {
            let mut time = self.random.sample::<f64, _>(Exp1) / rate;
            while time < duration {
                let share: f64 = self.random.random();
                let above = points.partition_point(|point| point.1 <= share);
                let (low, high) = (points[above - 1], points[above]);
                let size = low.0 + (high.0 - low.0) * (share - low.1) / (high.1 - low.1);
                let transfer =
                    Transfer { size: (size.round() as u64).max(1), messages: 1, immediate: false };
                let to = hosts[(index + self.random.random_range(1..hosts.len())) % hosts.len()];
                self.write(host, to, Time::from_ps(time as u64), Load::new(transfer, 1, 1))?;
                time += self.random.sample::<f64, _>(Exp1) / rate;
            }
        }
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
