//! Relates each host's clock to the leader's, from pings over the fabric.

use crate::lab::layout::PINGS;
use crate::units::Time;

/// At the leader's time `at`, a host's clock was `ahead` of the leader's, give or take `error`. All
/// are in microseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Offset {
    at: f64,
    pub ahead: f64,
    error: f64,
}

/// Each host's offset, from the ping times that the hosts reported. The leader is first.
pub(super) fn offsets(times: &[Vec<Time>]) -> Vec<Offset> {
    let trips = times[0].as_chunks().0.chunks(PINGS as usize);
    let others = trips.zip(&times[1..]).map(|(trips, arrivals)| {
        // A ping arrived some time during its trip, so the shortest trip tells most.
        let of_trip = |([left, back], arrived): (&[Time; 2], &Time)| {
            let at = (left.as_us() + back.as_us()) / 2.0;
            Offset { at, ahead: arrived.as_us() - at, error: back.as_us() - at }
        };
        trips
            .iter()
            .zip(arrivals)
            .map(of_trip)
            .min_by(|a, b| a.error.total_cmp(&b.error))
            .unwrap_or_default()
    });
    [Offset::default()].into_iter().chain(others).collect()
}

/// Returns how far apart the hosts started, and a bound on the clocks' error during the run, both
/// in microseconds. The start was set for the leader's time `start` by the offsets `before`, and
/// `late` is how late each host was by its own clock.
pub(super) fn skew(
    start: Time,
    late: impl Iterator<Item = Time>,
    before: &[Offset],
    after: &[Offset],
) -> [f64; 2] {
    let mut first = f64::INFINITY;
    let mut last = f64::NEG_INFINITY;
    let mut error = 0f64;
    for (late, (before, after)) in late.zip(before.iter().zip(after)) {
        let drift = after.ahead - before.ahead;
        let began =
            late.as_us() - drift * (start.as_us() - before.at) / (after.at - before.at).max(1.0);
        first = first.min(began);
        last = last.max(began);
        error = error.max(before.error).max(drift.abs());
    }
    [last - first, error].map(|us| (us * 1000.0).round() / 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Trips of 50 us, but for one of 4, to a clock that is `ahead`.
    fn pings(from: u64, ahead: u64) -> Vec<Vec<Time>> {
        let trip = |index| (from + 100 * index, if index == 3 { 4 } else { 50 });
        let trips = || (0..PINGS).map(trip);
        vec![
            trips().flat_map(|(left, takes)| [left, left + takes]).map(Time::from_us).collect(),
            trips().map(|(left, _)| Time::from_us(left + 2 + ahead)).collect(),
        ]
    }

    #[test]
    fn the_quickest_ping_counts_and_drift_shows_as_skew() {
        let before = offsets(&pings(0, 7000));
        let after = offsets(&pings(1_000_000, 7040));
        assert_eq!(before[1], Offset { at: 302.0, ahead: 7000.0, error: 2.0 });
        // A quarter of the way, the second clock has gained 10 us, so it starts that much early.
        let late = [3, 1].map(Time::from_us).into_iter();
        assert_eq!(skew(Time::from_us(250_302), late, &before, &after), [12.0, 40.0]);
    }
}
