//! Cache prefetching.

/// Prefetches the first cache `lines` of `items`. On a large fabric a node's state has left the
/// cache by its next window, and waiting for it would be half of the run.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], lines: usize) {
    for line in 0..lines.min(size_of_val(items).div_ceil(64)) {
        branches::prefetch_read_data::<u8, 0>(items.as_ptr().cast::<u8>().wrapping_add(64 * line));
    }
}
