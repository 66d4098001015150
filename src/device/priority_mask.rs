//! Sets of priorities, as a bit for each.

/// The set bits of a mask of priorities, lowest first.
#[inline]
pub(crate) fn priorities(mut mask: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize & 7)?;
        mask &= mask - 1;
        Some(lowest)
    })
}
