//! What a diff is asked to do.

#[derive(Debug)]
pub(crate) struct Options<'a> {
    /// `None` adds seeds until every gated metric is decided, up to a cap.
    pub seeds: Option<u64>,
    /// The share by which a metric may get worse.
    pub tolerance: f64,
    pub uplink_failures: Option<UplinkFailures>,
    /// Metrics to gate on beside the default ones.
    pub metrics: &'a [String],
    /// Metrics not to gate on.
    pub accepted: &'a [String],
    /// Whether an undecided metric fails.
    pub is_strict: bool,
    pub screens_doubts: bool,
    /// Whether a verdict fails unless it holds in every world.
    pub must_be_robust: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum UplinkFailures {
    Sampled,
    All,
}
