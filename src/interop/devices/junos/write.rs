//! Edits a Junos configuration.

use super::bindings::{COS, bindings, patterns, section};
use super::read::{Bound, classes, full_level};
use crate::interop::devices::common::{Change, Config, Hardware};
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;

const NOTIFICATION: &str = "congestion-notification-profile";

pub(crate) fn skeleton(ports: &[String]) -> String {
    ports.iter().map(|name| format!("set interfaces {name} mtu 1514\n")).collect()
}

struct Writer<'a> {
    config: &'a mut Config,
    change: &'a Change,
}

impl Writer<'_> {
    fn sections(&self, port: &str) -> Vec<String> {
        bindings(self.config, &patterns(self.config), port)
    }

    /// Where each port has such a binding already, or else at the port itself.
    fn bind(&mut self, prefix: &str, name: Option<&str>) {
        for port in &self.change.ports {
            let sections = self.sections(port);
            let existing = sections.iter().rev().find_map(|section| {
                let line = self.config.peek_values(&[section], "").into_iter().find(|line| {
                    line.rsplit_once(' ').is_some_and(|(start, _)| start.ends_with(prefix))
                })?;
                Some((section.clone(), line.rsplit_once(' ')?.0.to_owned()))
            });
            let (section, prefix) =
                existing.unwrap_or((section("interfaces", port), prefix.into()));
            self.config.set(&[&section], &prefix, name);
        }
    }

    /// The section of what the ports have bound of a kind, which is made and bound if they have none.
    fn bound(
        &mut self,
        kind: &str,
        prefix: &str,
        of: for<'a> fn(&Bound<'a>) -> Option<&'a str>,
    ) -> Result<String, Error> {
        let own =
            of(&Bound::of(self.config, &self.sections(&self.change.ports[0]))?).map(String::from);
        let name = own
            .clone()
            .unwrap_or_else(|| self.config.unused_name(&format!("{COS} {kind}"), "rocelab"));
        if own.is_none() {
            self.bind(prefix, Some(&name));
        }
        Ok(section(kind, &name))
    }

    /// A queue's forwarding class. The built-in ones that are lossless serve no lossy queue.
    fn class(&mut self, priority: usize) -> Result<String, Error> {
        let queue = self.change.queue_of[priority];
        let classes = classes(self.config)?;
        let is_own = |name: &str| {
            !self
                .config
                .peek_values(&[&format!("{COS} forwarding-classes")], &format!("class {name}"))
                .is_empty()
        };
        let found = classes
            .iter()
            .find(|(name, class)| class.queue == queue && (!class.no_loss || is_own(name)))
            .map(|(name, _)| (*name).to_owned());
        let name = found.clone().unwrap_or(format!("queue{queue}"));
        if found.is_none() {
            self.config.set(
                &[&format!("{COS} forwarding-classes")],
                &format!("class {name}"),
                Some(format!("queue-num {queue}")),
            );
        }
        Ok(name)
    }

    /// The section of a queue's scheduler, which no other class then shares.
    fn scheduler(&mut self, priority: usize) -> Result<String, Error> {
        let map = self.bound("scheduler-maps", "scheduler-map", |bound| bound.schedulers)?;
        let class = self.class(priority)?;
        let prefix = format!("forwarding-class {class} scheduler");
        let own = self.config.read_value(&[&map], &prefix).map(String::from);
        let users = |name: &str| {
            self.config
                .peek_values(&[&map], "")
                .iter()
                .filter(|line| line.rsplit(' ').next() == Some(name))
                .count()
        };
        if let Some(name) = own.as_ref().filter(|name| users(name) == 1) {
            return Ok(section("schedulers", name));
        }
        let name = self.config.unused_name(
            &format!("{COS} schedulers"),
            &format!("rocelab{}", self.change.queue_of[priority]),
        );
        let copied = Vec::from_iter(
            own.iter()
                .flat_map(|old| self.config.peek_values(&[&section("schedulers", old)], ""))
                .map(String::from),
        );
        self.config.replace(&[&section("schedulers", &name)], "", &copied);
        self.config.set(&[&map], &prefix, Some(&name));
        Ok(section("schedulers", &name))
    }

    fn classifier(&mut self) -> Result<(), Error> {
        let (kind, other, bits, priorities) = match self.change.new.trust {
            Trust::Pcp => ("ieee-802.1", "dscp", 3, self.change.pcp_priorities()),
            _ => ("dscp", "", 6, self.change.dscp_priorities()),
        };
        let name = self.config.unused_name(&format!("{COS} classifiers {kind}"), "rocelab");
        let lines = priorities.iter().enumerate().map(|(point, &priority)| {
            Ok(format!(
                "forwarding-class {} loss-priority low code-points {point:0bits$b}",
                self.class(priority)?
            ))
        });
        let lines = lines.collect::<Result<Vec<_>, Error>>()?;
        self.config.replace(&[&section(&format!("classifiers {kind}"), &name)], "", &lines);
        self.bind(&format!("classifiers {kind}"), Some(&name));
        if !other.is_empty() {
            self.bind(&format!("classifiers {other}"), None);
        }
        Ok(())
    }

    /// PFC is set for each code point, so it follows the classifier.
    fn pauses(&mut self) -> Result<(), Error> {
        let profile = self.bound(NOTIFICATION, NOTIFICATION, |bound| bound.notification)?;
        let new = &self.change.new;
        let is_lossless = |priority: &usize| new.queues[*priority].pfc.enabled.0;
        let input = match new.trust {
            Trust::Pcp => Vec::from_iter(
                (0..8)
                    .filter(is_lossless)
                    .map(|point| format!("input ieee-802.1 code-point {point:03b} pfc")),
            ),
            _ => Vec::from_iter(
                self.change
                    .dscp_priorities()
                    .iter()
                    .enumerate()
                    .filter(|(_, priority)| is_lossless(priority))
                    .map(|(point, _)| format!("input dscp code-point {point:06b} pfc")),
            ),
        };
        self.config.replace(&[&profile], "input", &input);
        for (priority, queue, ..) in
            self.change.queues().filter(|(_, _, old, new)| new.pfc.enabled.0 && !old.pfc.enabled.0)
        {
            let class = self.class(priority)?;
            self.config.replace(
                &[&format!("{COS} forwarding-classes")],
                &format!("class {class}"),
                &[
                    "queue-num ".to_owned() + &queue.to_string(),
                    "no-loss".into(),
                    format!("pfc-priority {priority}"),
                ]
                .map(|rest| format!("class {class} {rest}")),
            );
            self.config.set(
                &[&profile],
                &format!("output ieee-802.1 code-point {priority:03b} flow-control-queue"),
                Some(queue),
            );
        }
        Ok(())
    }
}

pub(crate) fn write(
    config: &mut Config,
    change: &Change,
    hardware: &Hardware,
) -> Result<(), Error> {
    let mut writer = Writer { config, change };
    let old = &change.old;
    let new = &change.new;
    let buffer = format!("{COS} shared-buffer");
    for own in
        change.ports.iter().filter(|_| old.mtu != new.mtu).map(|name| format!("interfaces {name}"))
    {
        let mtu = new.mtu.0.min(9202);
        writer.config.set(&[&own], "mtu", Some(mtu + 14));
        let units = Vec::from_iter(
            writer
                .config
                .peek_values(&[&own], "unit")
                .into_iter()
                .filter(|rest| rest.contains(" inet mtu "))
                .filter_map(|rest| Some(format!("unit {}", rest.rsplit_once(' ')?.0))),
        );
        units.iter().for_each(|prefix| writer.config.set(&[&own], prefix, Some(mtu)));
    }
    let reclassifies =
        old.trust != new.trust || !change.dscp_moves().is_empty() || !change.pcp_moves().is_empty();
    if reclassifies {
        writer.classifier()?;
    }
    if reclassifies || change.queues().any(|(_, _, old, new)| old.pfc.enabled != new.pfc.enabled) {
        writer.pauses()?;
    }
    if old.watchdog != new.watchdog {
        let profile = writer.bound(NOTIFICATION, NOTIFICATION, |bound| bound.notification)?;
        let [detection, recovery] =
            [new.watchdog.detection, new.watchdog.restoration].map(|time| time.0.as_us() / 1000.0);
        let poll = [1.0, 10.0].into_iter().find(|poll| detection <= 15.0 * poll).unwrap_or(100.0);
        let lines = [
            ("poll-interval", poll),
            ("detection", (detection / poll).round().clamp(2.0, 15.0)),
            ("recovery", recovery.round().clamp(200.0, 10_000.0)),
        ];
        writer.config.replace(
            &[&profile],
            "pfc-watchdog",
            &Vec::from_iter(
                lines
                    .iter()
                    .filter(|_| new.watchdog.enabled.0)
                    .map(|(key, value)| format!("pfc-watchdog {key} {value}")),
            ),
        );
    }
    let weights = change.weight_percentages();
    let threshold = |alpha: Alpha| alpha.nearest_exponent(-7, 3) + 7;
    for (priority, queue, old, new) in change.queues() {
        if change.sets_shared_threshold(priority) && old.pfc.alpha != new.pfc.alpha {
            writer.config.set(
                &[&buffer],
                "ingress buffer-partition lossless dynamic-threshold",
                Some(threshold(new.pfc.alpha)),
            );
        }
        if (&old.ecn, &old.wred, old.strict, old.weight, old.egress.alpha)
            == (&new.ecn, &new.wred, new.strict, new.weight, new.egress.alpha)
        {
            continue;
        }
        let scheduler = writer.scheduler(priority)?;
        let config = &mut *writer.config;
        if old.strict != new.strict {
            config.set(
                &[&scheduler],
                "priority",
                Some(if new.strict.0 { "strict-high" } else { "low" }),
            );
        }
        if old.weight != new.weight {
            config.set(&[&scheduler], "transmit-rate percent", Some(weights[priority]));
        }
        if old.egress.alpha != new.egress.alpha {
            config.set(
                &[&scheduler],
                "buffer-dynamic-threshold",
                new.egress.alpha.0.map(threshold),
            );
        }
        if (&old.ecn, &old.wred) == (&new.ecn, &new.wred) {
            continue;
        }
        config.set(
            &[&scheduler],
            "explicit-congestion-notification",
            new.ecn.enabled.0.then_some(""),
        );
        let ecn = &new.ecn;
        let wred = &new.wred;
        let Some((ends, pmax)) = ecn
            .enabled
            .0
            .then_some(([ecn.kmin, ecn.kmax], ecn.pmax))
            .or(wred.enabled.0.then_some(([wred.kmin, wred.kmax], wred.pmax)))
        else {
            config.replace(&[&scheduler], "drop-profile-map", &[]);
            continue;
        };
        let own = config
            .peek_values(&[&scheduler], "drop-profile-map")
            .first()
            .and_then(|line| line.rsplit(' ').next())
            .map(String::from);
        let users = |name: &str| {
            config
                .section_names(&format!("{COS} schedulers"))
                .iter()
                .filter(|each| {
                    config
                        .peek_values(&[&section("schedulers", each)], "drop-profile-map")
                        .iter()
                        .any(|line| line.rsplit(' ').next() == Some(name))
                })
                .count()
        };
        let own = own.filter(|name| users(name) == 1);
        let fresh = config.unused_name(&format!("{COS} drop-profiles"), &format!("rocelab{queue}"));
        let full = full_level(config, hardware, new.pfc.enabled.0)
            .map_err(|message| Error::from_message("switch.profile", message))?;
        let [low, high] = ends.map(|end| (100.0 * change.bytes(end) as f64 / full).round() as u64);
        let points = [
            ("fill-level", low.min(99)),
            ("fill-level", high.clamp(low.min(99) + 1, 100)),
            ("drop-probability", 0),
            ("drop-probability", pmax.whole_percent()),
        ];
        config.replace(
            &[&section("drop-profiles", own.as_ref().unwrap_or(&fresh))],
            "",
            &points.map(|(key, value)| format!("interpolate {key} {value}")),
        );
        if own.is_none() {
            config.set(
                &[&scheduler],
                "drop-profile-map",
                Some(format!("loss-priority any protocol any drop-profile {fresh}")),
            );
        }
    }
    Ok(())
}
