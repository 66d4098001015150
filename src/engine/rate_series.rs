//! The rates and alphas of chosen queue pairs, at the ends of the time series' bins.

use foldhash::HashSet;

use super::{Model, Scheduler};
use crate::scenario::{Document, Error, limits};
use crate::traffic::{ConnectionId, Role};
use crate::units::{Rate, Time};

#[derive(Debug, Clone, Default)]
pub(super) struct RateSeries {
    connections: Vec<ConnectionId>,
    /// In order of time. A queue pair without work has no sample.
    pub samples: Vec<RateSample>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct RateSample {
    pub time: Time,
    pub connection: ConnectionId,
    pub rate: Rate,
    pub alpha: Option<f64>,
}

impl RateSeries {
    pub fn new(document: &Document, model: &Model, bins: usize) -> Result<Self, Error> {
        const KEY: &str = "telemetry.senders";
        let Some(senders) = &document.telemetry.senders else { return Ok(Self::default()) };
        let hosts = model.fabric.topology.select(senders).map_err(|error| error.under(KEY))?;
        let hosts = HashSet::from_iter(hosts);
        let chosen = (0..).zip(&model.program.connections).filter(|(_, each)| {
            hosts.contains(&each.from.host) && each.attributes.role != Role::ClearToSend
        });
        let connections = Vec::from_iter(chosen.map(|(id, _)| id));
        if connections.is_empty() {
            return Err(Error::new(KEY, format!("{senders} sends nothing"), "name a sender"));
        }
        if (connections.len() * bins) as u64 > limits::SERIES_POINTS {
            let cause = format!(
                "{bins} bins for {} queue pairs are over the limit of {}",
                connections.len(),
                limits::SERIES_POINTS
            );
            return Err(Error::new(KEY, cause, "name fewer hosts, or use fewer bins"));
        }
        Ok(Self { connections, samples: Vec::new() })
    }

    pub fn record(&mut self, time: Time, scheduler: &impl Scheduler, model: &Model) {
        self.samples.extend(self.connections.iter().filter_map(|&connection| {
            let from = model.program.connection(connection).from;
            let nic = scheduler.node(from.host).endpoint()?.nic(from.nic);
            let (rate, alpha) = nic.rate_of(from.slot, time)?;
            Some(RateSample { time, connection, rate, alpha })
        }));
    }

    /// Keeps the samples at the ends of bins of the new `width`.
    pub fn merge_bins(&mut self, width: Time) {
        self.samples.retain(|sample| sample.time.as_ps().is_multiple_of(width.as_ps()));
    }
}
