//! Points of a grid, each given as an index into every axis.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::topology::hash;

/// The grid point of this number, with the last axis varying fastest.
pub(super) fn point_at(mut index: usize, sizes: &[usize]) -> Vec<usize> {
    let mut point = vec![0; sizes.len()];
    for (coordinate, size) in point.iter_mut().zip(sizes).rev() {
        *coordinate = index % size;
        index /= size;
    }
    point
}

/// A Latin hypercube sample: `count` different points, in which each axis has its values about
/// equally often. The grid must have at least `count` points.
pub(super) fn latin_sample(
    sizes: &[usize],
    count: usize,
    random: &mut hash::Random,
) -> Vec<Vec<usize>> {
    let mut points = indexmap::IndexSet::new();
    while points.len() < count {
        let mut column = |&size: &usize| {
            let mut column: Vec<usize> =
                (0..count).map(|row| (row * size + random.random_range(0..size)) / count).collect();
            column.shuffle(random);
            column
        };
        let columns: Vec<_> = sizes.iter().map(&mut column).collect();
        points
            .extend((0..count).map(|row| Vec::from_iter(columns.iter().map(|column| column[row]))));
    }
    points.truncate(count);
    points.sort_unstable();
    points.into_iter().collect()
}
