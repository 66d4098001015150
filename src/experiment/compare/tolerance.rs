//! `--tolerance`: how far a simulated metric may be from the measured one.

use std::str::FromStr;

use crate::Error;
use crate::scenario::suggest;

/// The largest relative error allowed for the metrics that `metric` matches or, without one, for
/// all times and rates.
#[derive(Debug, Clone)]
pub(crate) struct Tolerance {
    metric: Option<String>,
    share: f64,
}

impl Tolerance {
    /// The share of the last tolerance that matches `metric`.
    pub(in crate::experiment) fn named(tolerances: &[Self], metric: &str) -> Option<f64> {
        tolerances.iter().rfind(|each| each.matches(metric)).map(|each| each.share)
    }

    /// The share for times and rates that no tolerance matches.
    pub(in crate::experiment) fn general(tolerances: &[Self]) -> Option<f64> {
        tolerances.iter().rfind(|each| each.metric.is_none()).map(|each| each.share)
    }

    /// A name matches any consecutive whole keys, such as `incast`, `fct_us` or
    /// `incast.fct_us.p99`.
    fn matches(&self, metric: &str) -> bool {
        self.metric.as_ref().is_some_and(|name| {
            format!(".{}.", metric.to_lowercase()).contains(&format!(".{name}."))
        })
    }

    /// Refuses a name that matches none of `metrics`.
    pub(in crate::experiment) fn check<'a>(
        &self,
        metrics: impl Iterator<Item = &'a str>,
    ) -> Result<(), Error> {
        let metrics = indexmap::IndexSet::<_>::from_iter(metrics);
        let Some(name) =
            self.metric.as_ref().filter(|_| !metrics.iter().any(|metric| self.matches(metric)))
        else {
            return Ok(());
        };
        let short =
            Vec::from_iter(metrics.iter().filter_map(|metric| Some(metric.split_once('.')?.1)));
        Err(Error::new(
            "--tolerance",
            format!("no metric is named `{name}`"),
            suggest(name, &short),
        ))
    }
}

impl FromStr for Tolerance {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (metric, share) = text
            .rsplit_once('=')
            .map_or((None, text), |(metric, share)| (Some(metric.trim().to_lowercase()), share));
        let share = match share.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
            // 5 might be meant as 5%.
            None => share.trim().parse().ok().filter(|share| *share < 1.0),
        };
        let share = share
            .filter(|share| share.is_finite() && *share >= 0.0)
            .ok_or("write it like 5%, or cnps=30%")?;
        Ok(Self { metric, share })
    }
}
