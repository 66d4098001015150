//! Queue weights as percentages, for devices that refuse a total over 100.

use super::common::{ConfigChange, QueueChange};

/// The percentage to write for each priority, if it needs one. Scaling one weight down scales the
/// others too, so a queue whose weight does not change may get a new percentage.
pub(super) fn changed_percentages(change: &ConfigChange) -> [Option<u64>; 8] {
    let mut percentages = [None; 8];
    if change.queues().all(|queue| queue.old.weight == queue.new.weight) {
        return percentages;
    }
    // A weight of 1 is what a queue without a percentage was read as.
    let has_percentage = |queue: &QueueChange| queue.old.weight.0 > 1 || queue.new.weight.0 > 1;
    let total: u64 = change.queues().filter(has_percentage).map(|queue| queue.new.weight.0).sum();
    for QueueChange { priority, .. } in change.queues().filter(has_percentage) {
        let scaled = 100 * change.new.queues[priority].weight.0 / total.max(100);
        percentages[priority] = Some(scaled.max(1));
    }
    // Raising a share to 1% can pass the total, and the largest share gives that back.
    let excess = percentages.iter().flatten().sum::<u64>().saturating_sub(100);
    percentages.iter_mut().flatten().max().into_iter().for_each(|largest| *largest -= excess);
    std::array::from_fn(|priority| {
        percentages[priority].filter(|&percent| percent != change.old.queues[priority].weight.0)
    })
}
