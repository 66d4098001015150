//! Who uses each link: shares its counters out among the units that are simulated on it, and knows
//! when skipped units would have used it too.

use super::counts::Counts;
use super::links::{LinkId, Links, Route};
use super::skipped::LinkCounts;
use crate::units::Time;

#[derive(Debug, Clone, Default)]
struct Link {
    /// The simulated units, and the sum of their weights.
    units: u32,
    weight: f64,
    /// The counters that have been shared out, and what a unit of weight 1 has had of them.
    seen: Counts,
    per_weight: Counts,
    /// The time in which several simulated units have used the link, up to `changed`.
    shared: Time,
    changed: Time,
    /// The time in which skipped units use the link, up to the end of the last that has begun.
    skipped: Time,
    skipped_until: Time,
    /// Units of fewer bytes than this are simulated, for the sake of the calls that need a sample.
    wanted: u64,
    /// Until when a simulated unit that needs no sample is likely to use the link.
    simulated_until: Time,
    /// The units under way, simulated or skipped.
    users: Vec<User>,
}

#[derive(Debug, Clone, Copy)]
struct User {
    call: usize,
    weight: f64,
    /// [`Time::NEVER`] for a simulated unit.
    end: Time,
}

/// The traffic that a unit finds as it begins.
#[derive(Debug, Default)]
pub(super) struct Meeting {
    /// The calls with which it offers some link more than that can send.
    pub calls: Vec<usize>,
    /// The most that such a link is offered, as a multiple of its rate.
    pub load: f64,
}

impl Link {
    /// What is counted while no unit claims the link goes to the next, whose first packets it is.
    fn share_out(&mut self, counts: Counts, now: Time) {
        if self.units > 1 {
            self.shared += now - self.changed;
        }
        self.changed = now;
        if self.units > 0 {
            let each = counts.since(&self.seen, 1.0 / self.weight);
            self.per_weight.add(&each, 1.0);
            self.seen = counts;
        }
    }

    fn skipped_by(&self, now: Time) -> Time {
        self.skipped.saturating_sub(self.skipped_until.saturating_sub(now))
    }
}

/// Where each link of a route stood when a unit began.
#[derive(Debug, Clone)]
pub(super) struct Claim(Vec<(Counts, [Time; 2])>);

#[derive(Debug, Clone)]
pub(super) struct Claims(Vec<Link>);

impl Claims {
    pub fn new(links: usize) -> Self {
        Self(vec![Link::default(); links])
    }

    /// Forgets all claims, and what has been counted so far.
    pub fn restart(&mut self, read: impl Fn(LinkId) -> Counts) {
        for (id, link) in (0..).zip(&mut self.0) {
            *link = Link { seen: read(id), ..Link::default() };
        }
    }

    /// What a unit of `call` would meet now on the fabric. Weights are shares of a link's rate.
    pub fn meeting(&mut self, call: usize, route: &Route, links: &Links, now: Time) -> Meeting {
        let mut meeting = Meeting::default();
        for &(id, weight) in route {
            let users = &mut self.0[id as usize].users;
            users.retain(|user| user.end > now);
            let others = || users.iter().filter(|user| user.call != call);
            let load = weight + others().map(|user| user.weight).sum::<f64>();
            if load > weight.max(1.0) * 1.05 && links.port(id).is_some() {
                meeting.load = meeting.load.max(load);
                meeting.calls.extend(others().map(|user| user.call));
            }
        }
        meeting.calls.sort_unstable();
        meeting.calls.dedup();
        meeting
    }

    pub fn claim(
        &mut self,
        call: usize,
        route: &Route,
        now: Time,
        read: impl Fn(LinkId) -> Counts,
    ) -> Claim {
        Claim(Vec::from_iter(route.iter().map(|&(id, weight)| {
            let link = &mut self.0[id as usize];
            link.users.push(User { call, weight, end: Time::NEVER });
            link.share_out(read(id), now);
            link.weight = if link.units == 0 { weight } else { link.weight + weight };
            link.units += 1;
            (link.per_weight, [link.skipped_by(now), link.shared])
        })))
    }

    /// Ends a claim. Returns the unit's share of the counters; the time for which skipped units
    /// would have used its links, as a mean by its weights; and the longest that it shared a link
    /// with a simulated one.
    pub fn settle(
        &mut self,
        call: usize,
        route: &Route,
        claim: &Claim,
        now: Time,
        read: impl Fn(LinkId) -> Counts,
    ) -> (LinkCounts, Time, Time) {
        let mut longest_shared = Time::ZERO;
        let [mut missed, mut weights] = [0.0; 2];
        let counts =
            route.iter().zip(&claim.0).map(|(&(id, weight), (before, [skipped, shared]))| {
                let link = &mut self.0[id as usize];
                link.share_out(read(id), now);
                let is_own = |user: &User| (user.call, user.end) == (call, Time::NEVER);
                link.users
                    .remove(link.users.iter().position(is_own).expect("it has claimed the link"));
                link.units -= 1;
                link.weight -= weight;
                missed += weight * link.skipped_by(now).saturating_sub(*skipped).as_ps() as f64;
                weights += weight;
                longest_shared = longest_shared.max(link.shared.saturating_sub(*shared));
                (id, link.per_weight.since(before, weight))
            });
        let counts = counts.collect();
        (counts, Time::from_ps((missed / weights) as u64), longest_shared)
    }

    pub fn add_skipped(&mut self, call: usize, route: &Route, now: Time, end: Time) {
        for &(id, weight) in route {
            let link = &mut self.0[id as usize];
            link.users.push(User { call, weight, end });
            link.skipped += end.saturating_sub(now.max(link.skipped_until));
            link.skipped_until = link.skipped_until.max(end);
        }
    }

    pub fn add_simulated(&mut self, route: &Route, end: Time) {
        for &(id, _) in route {
            let until = &mut self.0[id as usize].simulated_until;
            *until = end.max(*until);
        }
    }

    /// Changes the size of the units that are wanted on the links of a route.
    pub fn want(&mut self, route: &Route, change: i64) {
        for &(id, _) in route {
            let wanted = &mut self.0[id as usize].wanted;
            *wanted = wanted.saturating_add_signed(change);
        }
    }

    /// Whether a sample needs a unit of so many bytes on a route, or a simulated unit there
    /// outlasts `end`.
    pub fn is_wanted(&self, route: &Route, bytes: u64, end: Time) -> bool {
        let mut links = route.iter().map(|&(id, _)| &self.0[id as usize]);
        links.any(|link| link.wanted > bytes || link.simulated_until > end)
    }
}
