//! A switch port's resolved settings, with sizes in cells.

use super::headroom::PfcLoop;
use super::port::{Classifier, PauseRules, Scheduling, mask};
use crate::scenario::Error;
use crate::scenario::qos::CNP_PRIORITY;
use crate::scenario::switch::{Buffer, HeadroomRule, MarkAt, Queue, Share, Switch, Watchdog};
use crate::scenario::values::{Alpha, Fraction, Space};
use crate::units::Time;

/// The most cells in a buffer. Sums of two counts then fit 32 bits.
pub(super) const MAX_CELLS: u64 = (1 << 31) - 1;

/// The automatic guarantee of a queue for control traffic: one jumbo frame. The figure is assumed.
const CONTROL_GUARANTEE: Space = Space::bytes(9 << 10);

#[derive(Debug, Clone)]
pub(crate) struct PortRules {
    pub classifier: Classifier,
    pub mtu: u32,
    /// The probability that an arriving frame is lost, and whether such losses are evenly spaced.
    pub loss: f64,
    pub has_periodic_loss: bool,
    pub pause: PauseRules,
    pub watchdog: Option<Watchdog>,
    pub scheduling: Scheduling,
    pub queues: [QueueRules; 8],
    pub link: PfcLoop,
    /// The slice of the buffer, if the scenario names one.
    pub(super) slice: Option<u8>,
}

/// The thresholds of one priority of a port: of its ingress group and of its egress queue.
#[derive(Debug, Clone)]
pub(crate) struct QueueRules {
    pub ingress: Quota,
    pub egress: Quota,
    /// What the group and the queue may each hold however full their pools are. Zero on a lossless
    /// priority, which has headroom instead.
    pub guaranteed: u32,
    /// Zero on a lossy priority.
    pub headroom: u32,
    pub xon: u32,
    pub xon_offset: u32,
    /// At most one of the two marking curves is on.
    pub mark_on_enqueue: RedCurve,
    pub mark_on_dequeue: RedCurve,
    pub wred: RedCurve,
    /// The DSCP of the packets that the queue trims, if it does.
    pub trim_dscp: Option<u8>,
}

/// Reserved cells, and the limit on shared ones.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Quota {
    pub reserved: u32,
    /// The fixed limit, or `u32::MAX`.
    cap: u32,
    /// The dynamic limit's factor in 16.16 fixed point, or `NO_ALPHA`.
    alpha: u64,
}

impl Quota {
    const NO_ALPHA: u64 = 1 << 32;

    /// A fixed `cap` takes the place of `alpha`.
    pub fn new(reserved: u32, alpha: Alpha, cap: Option<u32>) -> Self {
        let dynamic = cap.is_none() && alpha != Alpha::UNLIMITED;
        let alpha = if dynamic { (alpha.0 * 65_536.0).round() as u64 } else { Self::NO_ALPHA };
        Self { reserved, cap: cap.unwrap_or(u32::MAX), alpha }
    }

    /// The shared cells that may be held while `free` of the pool is unused.
    #[inline]
    pub fn limit(&self, free: u32) -> u32 {
        self.dynamic_limit(free).min(self.cap)
    }

    #[inline]
    pub fn dynamic_limit(&self, free: u32) -> u32 {
        ((self.alpha * u64::from(free)) >> 16).min(u32::MAX.into()) as u32
    }

    /// The cells that may be held while the pool has no end, which a guarantee cannot exceed.
    fn most(&self) -> u32 {
        self.reserved.saturating_add(self.limit(u32::MAX))
    }

    /// The cells that may be held while nothing else draws from a pool of this size.
    pub fn most_alone(&self, pool: u32) -> u32 {
        let share = self.alpha().map_or(1.0, |alpha| alpha / (1.0 + alpha));
        self.reserved.saturating_add(((share * f64::from(pool)) as u32).min(self.cap))
    }

    /// The factor of the dynamic limit, if there is one.
    pub fn alpha(&self) -> Option<f64> {
        (self.alpha != Self::NO_ALPHA).then(|| self.alpha as f64 / 65_536.0)
    }

    pub fn fixed_limit(&self) -> Option<u32> {
        (self.cap != u32::MAX).then_some(self.cap)
    }

    #[inline]
    pub fn is_unlimited(&self) -> bool {
        self.alpha == Self::NO_ALPHA && self.cap == u32::MAX
    }
}

/// The parameters of ECN marking or WRED. `device/switch/ecn.rs` has the rule.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RedCurve {
    pub kmin: u32,
    pub kmax: u32,
    pub pmax: f64,
}

impl RedCurve {
    pub const OFF: Self = Self { kmin: u32::MAX, kmax: u32::MAX, pmax: 0.0 };

    pub fn is_on(&self) -> bool {
        self.kmin != u32::MAX
    }

    fn resolve(
        on: bool,
        kmin: Space,
        kmax: Space,
        pmax: Fraction,
        cell: u64,
    ) -> Result<Self, Error> {
        if !on {
            return Ok(Self::OFF);
        }
        if kmin.in_bytes(cell) > kmax.in_bytes(cell) {
            let cause = format!("Kmin ({kmin}) is above Kmax ({kmax})");
            return Err(Error::new("kmin", cause, "lower `kmin` or raise `kmax`"));
        }
        Ok(Self { kmin: cells(kmin, cell), kmax: cells(kmax, cell), pmax: pmax.0 })
    }
}

/// A threshold in cells. One beyond any buffer acts like the largest buffer.
fn cells(space: Space, cell: u64) -> u32 {
    space.in_cells(cell).min(MAX_CELLS) as u32
}

impl PortRules {
    /// The ECN curve of the first lossless queue that marks, or else of the first queue that does.
    pub fn ecn_curve(&self) -> Option<RedCurve> {
        let queues = self.queues.iter().enumerate();
        queues
            .filter_map(|(priority, queue)| Some((priority, queue.ecn_curve()?)))
            .min_by_key(|&(priority, _)| !self.pause.is_lossless(priority))
            .map(|(_, curve)| curve)
    }

    /// A frame may grow by `tunnel` bytes before it is stored.
    pub(super) fn resolve(
        port: &Switch,
        buffer: &Buffer,
        link: PfcLoop,
        tunnel: u32,
    ) -> Result<Self, Error> {
        for (key, time) in
            [("detection", port.watchdog.detection), ("restoration", port.watchdog.restoration)]
        {
            if time.0 < Time::from_us(1) {
                return Err(Error::new(
                    format!("watchdog.{key}"),
                    "is too short for a watchdog",
                    "give at least 1us",
                ));
            }
        }
        let slice = port.slice.0.map(|slice| slice.0);
        if let Some(slice) = slice.filter(|&slice| slice >= buffer.slices.0) {
            let remedy = format!("the buffer's {} slices count from 0", buffer.slices);
            return Err(Error::new("slice", format!("there is no slice {slice}"), remedy));
        }
        let queues = port.queues.0.iter().enumerate().map(|(priority, queue)| {
            QueueRules::resolve(queue, priority, buffer, link, port.mtu.0, tunnel)
                .map_err(|e| e.under(format!("queues.{priority}")))
        });
        let default = port.default_priority.0 as u8;
        Ok(Self {
            classifier: Classifier::new(port.trust, &port.dscp_map, &port.pcp_map, default),
            mtu: port.mtu.0 as u32,
            loss: port.loss.0,
            has_periodic_loss: port.periodic_loss.0,
            watchdog: Some(port.watchdog).filter(|watchdog| watchdog.enabled.0),
            pause: PauseRules::new(&port.pause, mask(|p| port.queues[p].pfc.enabled.0), link.rate),
            scheduling: Scheduling {
                strict: mask(|priority| port.queues[priority].strict.0),
                weights: std::array::from_fn(|priority| port.queues[priority].weight.0 as u32),
            },
            queues: queues.collect::<Result<Vec<_>, _>>()?.try_into().expect("eight of them"),
            link,
            slice: slice.map(|slice| slice as u8),
        })
    }
}

impl QueueRules {
    /// No reservation, limit, headroom or marking.
    #[cfg(test)]
    pub fn unlimited() -> Self {
        let quota = Quota::new(0, Alpha::UNLIMITED, None);
        Self {
            ingress: quota,
            egress: quota,
            guaranteed: 0,
            headroom: 0,
            xon: 0,
            xon_offset: 0,
            mark_on_enqueue: RedCurve::OFF,
            mark_on_dequeue: RedCurve::OFF,
            wred: RedCurve::OFF,
            trim_dscp: None,
        }
    }

    /// The Kmin of ECN at either marking point, or `u32::MAX` if the queue never marks.
    pub fn kmin(&self) -> u32 {
        self.mark_on_enqueue.kmin.min(self.mark_on_dequeue.kmin)
    }

    /// The curve of ECN at either marking point, if the queue marks.
    #[inline]
    pub fn ecn_curve(&self) -> Option<RedCurve> {
        [self.mark_on_enqueue, self.mark_on_dequeue].into_iter().find(RedCurve::is_on)
    }

    pub(super) fn resolve(
        queue: &Queue,
        priority: usize,
        buffer: &Buffer,
        link: PfcLoop,
        mtu: u64,
        tunnel: u32,
    ) -> Result<Self, Error> {
        let Queue { pfc, ecn, wred, ingress, egress, .. } = queue;
        let cell = buffer.cell.0;
        let lossless = pfc.enabled.0;
        let quota = |share: &Share, alpha: Alpha, cap: Option<Space>| {
            Quota::new(cells(share.reserved, cell), alpha, cap.map(|cap| cells(cap, cell)))
        };
        let quota_or_alpha =
            |share: &Share, default| quota(share, share.alpha.0.unwrap_or(default), share.limit);
        let auto_headroom = || match pfc.headroom_rule {
            HeadroomRule::WorstCase => {
                Space::Cells(link.headroom(cell, buffer.cell_overhead.0 + u64::from(tunnel)))
            }
            HeadroomRule::SonicSpectrum4 => Space::bytes(link.sonic_spectrum4(mtu, cell)),
        };
        let ecn_curve = RedCurve::resolve(ecn.enabled.0, ecn.kmin, ecn.kmax, ecn.pmax, cell);
        let ecn_curve = ecn_curve.map_err(|error| error.under("ecn"))?;
        let curve_at = |point| if ecn.mark_at == point { ecn_curve } else { RedCurve::OFF };
        let wred = RedCurve::resolve(wred.enabled.0, wred.kmin, wred.kmax, wred.pmax, cell);
        let ingress = if lossless {
            quota(ingress, pfc.alpha, pfc.xoff)
        } else {
            quota_or_alpha(ingress, Alpha::UNLIMITED)
        };
        let egress = quota_or_alpha(egress, if lossless { Alpha::UNLIMITED } else { Alpha(0.125) });
        let is_control = priority == CNP_PRIORITY || queue.strict.0;
        let guaranteed = queue.guaranteed.0.or(is_control.then_some(CONTROL_GUARANTEE));
        let guaranteed = guaranteed.filter(|_| !lossless).map_or(0, |space| cells(space, cell));
        Ok(Self {
            ingress,
            egress,
            guaranteed: guaranteed.min(ingress.most()).min(egress.most()),
            headroom: if lossless {
                cells(pfc.headroom.0.unwrap_or_else(auto_headroom), cell)
            } else {
                0
            },
            xon: cells(pfc.xon, cell),
            xon_offset: cells(pfc.xon_offset, cell),
            mark_on_enqueue: curve_at(MarkAt::Enqueue),
            mark_on_dequeue: curve_at(MarkAt::Dequeue),
            wred: wred.map_err(|error| error.under("wred"))?,
            trim_dscp: queue.trim.enabled.0.then_some(queue.trim.dscp.0 as u8),
        })
    }
}
