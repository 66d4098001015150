//! When a packet is marked Congestion Experienced (CE), and when WRED drops it.
//!
//! - **The curve** is RED's: the probability is 0 up to Kmin, rises linearly to Pmax at Kmax, and
//!   is 1 above.
//! - **The depth** is the egress queue's at that instant, in cells, without the packet itself: what
//!   is ahead of the packet at enqueue, or behind it at dequeue. It is not averaged.
//! - **A queue marks** at enqueue or at dequeue, as `ecn.mark_at` says. The curve of the other
//!   point is off, and both are if ECN is disabled.
//! - **Only data is ECN-capable**, and only from a NIC with `ecn_capable`. ACKs, NAKs, CNPs and
//!   READ requests never are.
//! - **WRED** has a curve of its own, and acts whether or not the priority has PFC. It drops at
//!   enqueue, and spares ECN-capable packets on a queue that has ECN on.
//!
//! Thresholds are rounded up to cells, of `buffer.cell` bytes. A curve that is off has a Kmin that
//! no queue reaches. `ingress` and `egress` call these functions, and set and count the CE mark.

use rand::RngExt;

use crate::device::Packet;
use crate::fabric::switch::{QueueRules, RedCurve};
use crate::topology::hash::Random;

/// Whether to mark a packet that joins a queue with `cells_ahead` of it.
#[inline]
pub(super) fn marks_on_enqueue(
    rules: &QueueRules,
    packet: &Packet,
    cells_ahead: u32,
    random: &mut Random,
) -> bool {
    red_draw(&rules.mark_on_enqueue, cells_ahead, random) && can_take_mark(packet)
}

/// Whether to mark a packet that leaves a queue with `cells_behind` it.
#[inline]
pub(super) fn marks_on_dequeue(
    rules: &QueueRules,
    packet: &Packet,
    cells_behind: u32,
    random: &mut Random,
) -> bool {
    red_draw(&rules.mark_on_dequeue, cells_behind, random) && can_take_mark(packet)
}

/// Whether WRED drops a packet that would join a queue with `cells_ahead` of it.
#[inline]
pub(super) fn wred_drops(
    rules: &QueueRules,
    packet: &Packet,
    cells_ahead: u32,
    random: &mut Random,
) -> bool {
    let ecn_applies = packet.has(Packet::ECN_CAPABLE)
        && (rules.mark_on_enqueue.is_on() || rules.mark_on_dequeue.is_on());
    !ecn_applies && red_draw(&rules.wred, cells_ahead, random)
}

/// A packet that an earlier switch marked is not marked again.
#[inline]
fn can_take_mark(packet: &Packet) -> bool {
    packet.has(Packet::ECN_CAPABLE) && !packet.has(Packet::ECN_CE)
}

/// True with the curve's probability at `depth`. A random number is drawn for every packet above
/// Kmin, markable or not, and for none below. Changing that would change stored scenarios' numbers.
#[inline]
fn red_draw(curve: &RedCurve, depth: u32, random: &mut Random) -> bool {
    depth > curve.kmin && random.random::<f64>() < probability(curve, depth)
}

fn probability(&RedCurve { kmin, kmax, pmax }: &RedCurve, depth: u32) -> f64 {
    if depth <= kmin {
        0.0
    } else if depth > kmax {
        1.0
    } else {
        pmax * f64::from(depth - kmin) / f64::from(kmax - kmin)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    const CURVE: RedCurve = RedCurve { kmin: 100, kmax: 500, pmax: 0.5 };
    const ABOVE_KMAX: u32 = 501;

    fn packet(flags: u8) -> Packet {
        Packet { flags, ..Packet::default() }
    }

    #[test]
    fn the_curve_is_zero_to_kmin_linear_to_kmax_and_one_above() {
        let probabilities = [0, 100, 200, 300, 500, 501].map(|depth| probability(&CURVE, depth));
        assert_eq!(probabilities, [0.0, 0.0, 0.125, 0.25, 0.5, 1.0]);
    }

    #[test]
    fn equal_thresholds_make_a_step() {
        let step = RedCurve { kmin: 100, kmax: 100, pmax: 0.5 };
        assert_eq!([100, 101].map(|depth| probability(&step, depth)), [0.0, 1.0]);
    }

    #[test]
    fn draws_follow_the_curve() {
        let mut random = Random::seed_from_u64(1);
        let hits = (0..30_000).filter(|_| red_draw(&CURVE, 300, &mut random)).count();
        // The standard deviation is the root of 30,000 × 1/4 × 3/4, which is 75.
        assert!(hits.abs_diff(7500) < 4 * 75, "{hits}");
    }

    #[test]
    fn no_random_number_is_used_up_to_kmin() {
        let mut random = Random::seed_from_u64(1);
        assert!(!red_draw(&CURVE, 100, &mut random));
        assert_eq!(random, Random::seed_from_u64(1));
    }

    #[test]
    fn a_queue_marks_unmarked_ecn_capable_packets_at_its_marking_point_only() {
        let mut random = Random::seed_from_u64(1);
        let mut marks = |rules: &QueueRules, flags| {
            [marks_on_enqueue, marks_on_dequeue]
                .map(|marks| marks(rules, &packet(flags), ABOVE_KMAX, &mut random))
        };
        let on_enqueue = QueueRules { mark_on_enqueue: CURVE, ..QueueRules::unlimited() };
        let on_dequeue = QueueRules { mark_on_dequeue: CURVE, ..QueueRules::unlimited() };
        assert_eq!(marks(&on_enqueue, Packet::ECN_CAPABLE), [true, false]);
        assert_eq!(marks(&on_dequeue, Packet::ECN_CAPABLE), [false, true]);
        for rules in [&on_enqueue, &on_dequeue] {
            assert_eq!(marks(rules, 0), [false, false]);
            assert_eq!(marks(rules, Packet::ECN_CAPABLE | Packet::ECN_CE), [false, false]);
        }
    }

    #[test]
    fn wred_drops_only_what_the_queue_could_not_mark() {
        let mut random = Random::seed_from_u64(1);
        let mut drops = |rules: &QueueRules| {
            [0, Packet::ECN_CAPABLE, Packet::ECN_CAPABLE | Packet::ECN_CE]
                .map(|flags| wred_drops(rules, &packet(flags), ABOVE_KMAX, &mut random))
        };
        let wred_alone = QueueRules { wred: CURVE, ..QueueRules::unlimited() };
        assert_eq!(drops(&wred_alone), [true, true, true]);
        assert_eq!(
            drops(&QueueRules { mark_on_dequeue: CURVE, ..wred_alone }),
            [true, false, false]
        );
    }
}
