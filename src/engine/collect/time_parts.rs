//! Where a job's time went: the parts of the mean rank's time, each beside its ideal.

use indexmap::IndexMap;

use crate::results::{TimePart, TimePartKind};
use crate::traffic::job::{IdealLabel, JobPlan, LabelKind};
use crate::units::Time;

/// The most labels that have a part of their own. A trace can have thousands.
const MAX_LABELS: usize = 32;

/// A time and its ideal, in picoseconds.
type Times = [i128; 2];

/// The parts, with the most time lost first. `spent` is by label and summed over the ranks.
/// `whole` has the job's time and its ideal, which the parts add up to.
pub(super) fn time_parts(
    job: &JobPlan,
    ideals: &[IdealLabel],
    spent: &[u128],
    whole: [Time; 2],
) -> Vec<TimePart> {
    let mut sums = IndexMap::<(TimePartKind, &str), Times>::new();
    for (index, (label, ideal)) in job.labels.iter().zip(ideals).enumerate() {
        let key = match ideal.kind {
            LabelKind::Compute => (TimePartKind::Compute, "compute"),
            LabelKind::Collective => (TimePartKind::Communication, label.as_str()),
            LabelKind::Receive => (TimePartKind::Receive, label.as_str()),
        };
        let sum = sums.entry(key).or_default();
        sum[0] += (spent.get(index).unwrap_or(&0) / job.ranks.len() as u128) as i128;
        sum[1] += i128::from(ideal.time.as_ps());
    }
    let total = |parts: &[(_, Times)]| {
        [0, 1].map(|column| parts.iter().map(|(_, times)| times[column]).sum::<i128>())
    };
    let mut parts = Vec::from_iter(sums);
    let steps = total(&parts);
    let idle = [0, 1].map(|column| i128::from(whole[column].as_ps()) - steps[column]);
    let by_loss = |(_, [time, ideal]): &(_, Times)| ideal - time;
    parts.retain(|(_, times)| *times != [0; 2]);
    parts.sort_by_key(|part| (part.0.0 != TimePartKind::Compute, by_loss(part)));
    if parts.len() > MAX_LABELS {
        let others = total(&parts.split_off(MAX_LABELS));
        parts.push(((TimePartKind::Other, "other steps"), others));
    }
    parts.push(((TimePartKind::End, "waiting for the job's end"), idle));
    parts.sort_by_key(by_loss);
    let us = |picoseconds: i128| picoseconds as f64 / 1e6;
    let part = |((kind, label), [time, ideal]): ((_, &str), Times)| TimePart {
        label: label.into(),
        kind,
        time_us: us(time),
        ideal_us: us(ideal),
        lost_us: us(time - ideal),
    };
    parts.into_iter().map(part).collect()
}
