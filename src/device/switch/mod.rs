//! A store-and-forward switch with a shared buffer. A frame is charged to its ingress priority
//! group and its egress queue from its admission to the start of its departure.
//!
//! The rules are pure functions in three files:
//!
//! | File | Decides |
//! |---|---|
//! | `admission` | Where a frame is stored, or why it is dropped |
//! | `ecn` | Whether a packet is marked, or dropped by WRED |
//! | `pfc` | When to assert XOFF and XON |
//!
//! `ingress`, `egress` and `flow_control` apply those rules to the ports. `fast_path` skips them
//! where the answer is certain. `overflow` picks the frame that a full queue drops or trims.
//! `aggregation` is the endpoint of in-network reduction.

mod admission;
mod aggregation;
mod aggregation_node;
mod buffer;
mod configure;
mod ecn;
mod egress;
mod fast_path;
mod fast_path_limits;
mod flow_control;
mod ingress;
mod inspect;
mod memory;
mod overflow;
mod pfc;
mod port;
mod state;
mod steering;
mod timers;
mod watchdog;
mod with_options;

pub(crate) use state::Switch;

use super::{Device, Output, Packet};
use crate::topology::PortId;
use crate::units::Time;

impl Device for Switch {
    #[inline(always)]
    fn wake(&self) -> Time {
        self.timers.wake
    }

    #[inline(always)]
    fn on_timer(&mut self, now: Time, out: &mut impl Output) {
        self.run_timer(now, out);
    }

    #[inline(always)]
    fn on_frame(&mut self, now: Time, port: PortId, packet: &Packet, out: &mut impl Output) {
        self.receive(now, port.into(), packet, out);
    }
}
