//! PFC headroom: the room for what can still arrive after a port decides to pause its peer.

use super::wire;
use crate::scenario::qos::Pause;
use crate::units::{Rate, Time};

/// A pause quantum is 512 bit times.
pub(crate) const QUANTUM_BYTES: u64 = 64;

/// How long a port takes to act on a PFC frame.
pub(super) fn response(pause: &Pause, rate: Rate) -> Time {
    pause.response.0.map_or(rate.time_of(response_quanta(rate) * QUANTUM_BYTES), |given| given.0)
}

/// The response time that SONiC assumes at a rate, in pause quanta.
pub(crate) fn response_quanta(rate: Rate) -> u64 {
    const QUANTA: [(u64, u64); 6] =
        [(10, 67), (25, 80), (40, 118), (50, 147), (100, 394), (200, 453)];
    let row = QUANTA.iter().find(|(gbps, _)| rate <= Rate::from_mbps(gbps * 1000));
    row.map_or(905, |(_, quanta)| *quanta)
}

/// The loop from a port's decision to pause, through its peer, and back to admission.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PfcLoop {
    pub rate: Rate,
    pub delay: Time,
    /// This port's latency, during which a frame has arrived but is not yet admitted.
    pub latency: Time,
    /// The peer's response time.
    pub response: Time,
    pub smallest_frame: u32,
    pub largest_frame: u32,
}

impl PfcLoop {
    /// The same loop with frames of only one size.
    pub fn with_frame_size(self, frame: u32) -> Self {
        Self { smallest_frame: frame, largest_frame: frame, ..self }
    }

    /// The bytes that the link carries during one trip round the loop.
    pub fn in_flight(&self) -> u64 {
        self.rate.bytes_in(self.delay * 2 + self.latency + self.response)
    }

    /// Headroom in bytes as SONiC sizes it on Spectrum-4, with a lossless MTU of 1024 and only
    /// small packets. SONiC takes the speed of light in a cable as 1.98 × 10^8 m/s.
    pub fn sonic_spectrum4(&self, mtu: u64, cell: u64) -> u64 {
        const PS_PER_METRE: f64 = 5000.0;
        let metres = self.delay.as_ps() as f64 / PS_PER_METRE;
        let cable = 2.0 * metres * self.rate.as_bps() as f64 / 1.98e8 / 8.0;
        // SONiC's allowances, in bytes, for the MAC and PHY and for each Gb/s of the port.
        let fixed =
            (mtu + self.rate.bytes_in(self.response)) as f64 + 819.2 + 15.0 * self.rate.as_gbps();
        ((1024.0 + (fixed + cable) * cell.div_ceil(64) as f64).ceil() as u64).next_multiple_of(1024)
    }

    /// Headroom in cells that no traffic can overflow.
    ///
    /// The PFC frame waits for a largest frame, is sent, crosses the cable and is acted on, and the
    /// last data crosses back and is admitted. All that time may be filled with the frames that
    /// take most cells for their time on the wire. The frame that tripped the pause, and one that
    /// the peer had just begun, come on top.
    pub fn headroom(&self, cell: u64, cell_overhead: u64) -> u64 {
        let cells = |frame: u32| (u64::from(frame) + cell_overhead).div_ceil(cell);
        let waiting = self.largest_frame + wire::PFC_FRAME + 2 * wire::GAP;
        let bytes = self.in_flight() + u64::from(waiting);
        let filled_with = |frame: u32| (bytes * cells(frame)).div_ceil((frame + wire::GAP).into());
        // Cells per byte peak at the smallest frame, or at a frame just past the end of a cell:
        // the first such size or the last.
        let just_past = |cells: u64| (cells * cell + 1).saturating_sub(cell_overhead) as u32;
        let frames = [
            self.smallest_frame,
            just_past(cells(self.smallest_frame)),
            just_past(cells(self.largest_frame) - 1),
        ];
        let worst =
            frames.map(|frame| filled_with(frame.clamp(self.smallest_frame, self.largest_frame)));
        worst.into_iter().max().unwrap_or(0) + 2 * cells(self.largest_frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link() -> PfcLoop {
        let rate = Rate::from_mbps(100_000);
        let response = response(&Pause::default(), rate);
        PfcLoop {
            rate,
            delay: Time::from_ns(500),
            latency: Time::from_ns(700),
            response,
            smallest_frame: 64,
            largest_frame: 9238,
        }
    }

    /// 1.7 us at 12.5 bytes a nanosecond, 394 quanta, a largest frame and the PFC frame.
    const BYTES: u64 = 21_250 + 394 * 64 + 9258 + 84;

    #[test]
    fn large_cells_are_worst_filled_by_the_smallest_frames() {
        assert_eq!(link().headroom(256, 0), BYTES.div_ceil(84) + 2 * 37);
    }

    #[test]
    fn no_frame_size_needs_more() {
        for (cell, overhead) in
            [(1, 0), (16, 0), (64, 0), (80, 0), (144, 0), (208, 0), (254, 64), (96, 200)]
        {
            let cells = |frame: u64| (frame + overhead).div_ceil(cell);
            let worst = (64..=9238).map(|frame| (BYTES * cells(frame)).div_ceil(frame + 20)).max();
            assert_eq!(link().headroom(cell, overhead), worst.unwrap() + 2 * cells(9238), "{cell}");
        }
    }
}
