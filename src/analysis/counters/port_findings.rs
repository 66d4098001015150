//! Findings on the drops and link pauses of NICs and switches alike.

use std::cmp::Reverse;

use crate::analysis::wording::list_first_few;
use crate::results::Finding;

/// The packets that one port dropped, each in one field only.
#[derive(Debug, Default)]
pub(crate) struct PortDrops {
    pub place: String,
    /// By priority or queue.
    pub lossless: Vec<(String, u64)>,
    pub lossy: Vec<(String, u64)>,
    /// Those of counters that have no priority, with the counters' description.
    pub unclassified: Vec<(String, u64)>,
}

/// The place that dropped most, and a list of the worst.
fn worst<'a>(
    ports: &'a [PortDrops],
    field: impl Fn(&'a PortDrops) -> &'a [(String, u64)],
) -> Option<(String, String)> {
    let all = ports.iter().flat_map(|port| field(port).iter().map(move |part| (&port.place, part)));
    let mut all = Vec::from_iter(all.filter(|(_, (_, lost))| *lost > 0));
    all.sort_by_key(|(_, (_, lost))| Reverse(*lost));
    let list = all.iter().map(|(place, (class, lost))| format!("{lost} at {place} on {class}"));
    Some((all.first()?.0.clone(), list_first_few(list)))
}

pub(crate) fn drop_findings(ports: &[PortDrops]) -> Vec<Finding> {
    let lossless = worst(ports, |port| &port.lossless).map(|(place, list)| {
        let message = format!(
            "packets of a lossless class were dropped: {list}. Counters cannot tell too little headroom from a peer that ignores pauses or from the watchdog, and a queue's number is taken for its priority. Next: import the configurations, and run `rocelab check`"
        );
        Finding::error("lossless_drops", place, message)
    });
    let unclassified = worst(ports, |port| &port.unclassified).map(|(place, list)| {
        let message = format!(
            "packets were dropped: {list}. Such a counter has no priority, so they may be of a lossless class, and on a switch it also counts packets that were filtered or had no route. Next: read the drops by priority group or queue, and the NICs' sequence errors"
        );
        Finding::warning("unclassified_drops", place, message)
    });
    let lossy = worst(ports, |port| &port.lossy).map(|(place, list)| {
        let message = format!(
            "packets of a class that is not known to be lossless were dropped: {list}. Next: check that neither RoCE nor its CNPs use that class, or name it in --lossless"
        );
        Finding::warning("lossy_drops", place, message)
    });
    [lossless, unclassified, lossy].into_iter().flatten().collect()
}

/// A warning that a link has link-wide pause. `figures` says how much.
pub(crate) fn link_pause(place: String, figures: &str) -> Finding {
    let message = format!(
        "the link has 802.3x pause, which stops every priority, and not PFC: {figures}. The model has only PFC, and the totals leave these pauses out. Fix: turn link pause off at both ends (`ethtool -A IF rx off tx off` on a host), and enable PFC on the RoCE priority"
    );
    Finding::warning("link_pause", place, message)
}
