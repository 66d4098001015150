//! A stable sort that is compiled once.
//!
//! The standard library's sort is large, and is compiled anew for each closure. The reports sort in
//! some twenty ways, none of which needs speed.

use std::cmp::Ordering;

/// Gives the same order as [`slice::sort_by`].
pub(super) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = sorting_swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (index, other) in swaps.into_iter().enumerate() {
        items.swap(index, other);
    }
}

/// For each index in turn, the index to swap it with in order to sort `count` items.
fn sorting_swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources = Vec::from_iter(0..count);
    sources.sort_by(|&a, &b| compare(a, b));
    for index in 0..count {
        // An item that started before `index` has been swapped away, so follow it.
        while sources[index] < index {
            sources[index] = sources[sources[index]];
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_the_standard_stable_sort() {
        for count in 0..40 {
            let mut items = Vec::from_iter((0..count).map(|index| (index * index * 7 % 11, index)));
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            sort_by(&mut items, |a, b| a.0.cmp(&b.0));
            assert_eq!(items, expected);
        }
    }
}
