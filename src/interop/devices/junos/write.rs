//! Edits a Junos configuration.

use indexmap::IndexSet;

use super::bindings::{APPLIED_GROUPS, COS, INACTIVE, bundle_of, cos_section};
use super::buffers::{FillBase, SharedBuffer, alpha};
use super::profiles::Writer;
use crate::interop::devices::common::{ActiveCurve, Config, ConfigChange, Hardware, QueueChange};
use crate::interop::devices::shares::changed_percentages;
use crate::scenario::Error;
use crate::scenario::qos::Trust;
use crate::scenario::values::Alpha;
use crate::units::Bytes;

const NOTIFICATION: &str = "congestion-notification-profile";
/// Juniper advises against a last fill level of 100.
const HIGHEST_FILL_LEVEL: u64 = 99;

pub(crate) fn skeleton(ports: &[String]) -> String {
    ports.iter().map(|name| format!("set interfaces {name} mtu 1514\n")).collect()
}

pub(crate) fn write(
    config: &mut Config,
    change: &ConfigChange,
    hardware: &Hardware,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    note_hidden_lines(config, notes);
    let mut writer = Writer { config, change, notes };
    if change.old.mtu != change.new.mtu {
        writer.write_mtu();
    }
    if change.reclassifies() {
        writer.write_classifier()?;
    }
    if change.reclassifies() || change.toggles_pfc() {
        writer.write_pfc()?;
    }
    if change.old.watchdog != change.new.watchdog {
        writer.write_watchdog()?;
    }
    change.queues().try_for_each(|queue| writer.write_queue(queue, hardware))
}

impl Writer<'_> {
    fn write_mtu(&mut self) {
        let mtu = self.change.new.mtu.0.min(9202);
        for port in &self.change.ports {
            // Junos refuses an MTU on a member of a bundle.
            let section = format!("interfaces {}", bundle_of(self.config, port).unwrap_or(port));
            self.config.set(&[&section], "mtu", Some(mtu + 14));
            let units = Vec::from_iter(
                self.config
                    .peek_values(&[&section], "unit")
                    .into_iter()
                    .filter(|rest| rest.contains(" inet mtu "))
                    .filter_map(|rest| Some(format!("unit {}", rest.rsplit_once(' ')?.0))),
            );
            units.iter().for_each(|prefix| self.config.set(&[&section], prefix, Some(mtu)));
        }
    }

    fn write_classifier(&mut self) -> Result<(), Error> {
        let (kind, overriding_kind, bits, priorities) = match self.change.new.trust {
            Trust::Pcp => ("ieee-802.1", "dscp", 3, self.change.pcp_priorities()),
            _ => ("dscp", "", 6, self.change.dscp_priorities()),
        };
        let name = self.config.unused_name(&format!("{COS} classifiers {kind}"), "rocelab");
        let lines = priorities.iter().enumerate().map(|(point, &priority)| {
            Ok(format!(
                "forwarding-class {} loss-priority low code-points {point:0bits$b}",
                self.forwarding_class(priority)?
            ))
        });
        let lines = lines.collect::<Result<Vec<_>, Error>>()?;
        self.config.replace(&[&cos_section(&format!("classifiers {kind}"), &name)], "", &lines);
        self.bind(&format!("classifiers {kind}"), Some(&name));
        if !overriding_kind.is_empty() {
            self.bind(&format!("classifiers {overriding_kind}"), None);
        }
        Ok(())
    }

    /// PFC is set for each code point, so it must be written after any change of classifier.
    fn write_pfc(&mut self) -> Result<(), Error> {
        let profile = self.bound_section(NOTIFICATION, NOTIFICATION, |bound| bound.notification)?;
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
        for QueueChange { priority, queue, .. } in
            self.change.queues().filter(QueueChange::enables_pfc)
        {
            let class = self.forwarding_class(priority)?;
            self.config.replace(
                &[&format!("{COS} forwarding-classes")],
                &format!("class {class}"),
                &[
                    format!("queue-num {queue}"),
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

    fn write_watchdog(&mut self) -> Result<(), Error> {
        let profile = self.bound_section(NOTIFICATION, NOTIFICATION, |bound| bound.notification)?;
        let watchdog = &self.change.new.watchdog;
        let [detection, recovery] =
            [watchdog.detection, watchdog.restoration].map(|time| time.0.as_us() / 1000.0);
        let poll = [1.0, 10.0].into_iter().find(|poll| detection <= 15.0 * poll).unwrap_or(100.0);
        let lines = [
            ("poll-interval", poll),
            ("detection", (detection / poll).round().clamp(2.0, 15.0)),
            ("recovery", recovery.round().clamp(200.0, 10_000.0)),
        ]
        .map(|(key, value)| format!("pfc-watchdog {key} {value}"));
        self.config.replace(
            &[&profile],
            "pfc-watchdog",
            if watchdog.enabled.0 { &lines } else { &[] },
        );
        Ok(())
    }

    fn write_queue(&mut self, queue: QueueChange, hardware: &Hardware) -> Result<(), Error> {
        let QueueChange { priority, old, new, .. } = queue;
        let threshold = |alpha: Alpha| alpha.nearest_exponent(-7, 3) + 7;
        if self.change.sets_shared_threshold(priority) && old.pfc.alpha != new.pfc.alpha {
            self.config.set(
                &[&format!("{COS} shared-buffer")],
                "ingress buffer-partition lossless dynamic-threshold",
                Some(threshold(new.pfc.alpha)),
            );
        }
        let percent = changed_percentages(self.change)[priority];
        // Junos has no `buffer-dynamic-threshold` on a lossless queue.
        let egress_alpha = new.egress.alpha.0.filter(|_| !new.pfc.enabled.0);
        let changes_alpha = old.egress.alpha.0 != egress_alpha;
        if !(queue.changes_ecn_or_wred()
            || changes_alpha
            || percent.is_some()
            || old.strict != new.strict)
        {
            return Ok(());
        }
        let scheduler = self.own_scheduler(priority)?;
        if old.strict != new.strict {
            self.config.set(
                &[&scheduler],
                "priority",
                Some(if new.strict.0 { "strict-high" } else { "low" }),
            );
        }
        if percent.is_some() {
            let has_excess_rate =
                !self.config.peek_values(&[&scheduler], "excess-rate percent").is_empty();
            let key = if has_excess_rate { "excess-rate percent" } else { "transmit-rate percent" };
            self.config.set(&[&scheduler], key, percent);
        }
        if changes_alpha {
            self.config.set(&[&scheduler], "buffer-dynamic-threshold", egress_alpha.map(threshold));
        }
        if queue.changes_ecn_or_wred() {
            self.write_drop_profile(&scheduler, queue, hardware)?;
        }
        Ok(())
    }

    /// Writes a queue's ECN or WRED. A drop profile that another scheduler shares is left alone.
    fn write_drop_profile(
        &mut self,
        scheduler: &str,
        QueueChange { priority, queue, new, .. }: QueueChange,
        hardware: &Hardware,
    ) -> Result<(), Error> {
        let config = &mut *self.config;
        config.set(
            &[scheduler],
            "explicit-congestion-notification",
            new.ecn.enabled.0.then_some(""),
        );
        let Some(curve) = ActiveCurve::of(new) else {
            config.replace(&[scheduler], "drop-profile-map", &[]);
            return Ok(());
        };
        let unshared = unshared_drop_profile(config, scheduler);
        let new_name =
            config.unused_name(&format!("{COS} drop-profiles"), &format!("rocelab{queue}"));
        let threshold = config.peek_values(&[scheduler], "buffer-dynamic-threshold").pop();
        let egress_alpha = threshold.and_then(|word| alpha(word).ok());
        let base = SharedBuffer::read(config, hardware)?
            .fill_base(hardware, new.pfc.enabled.0, egress_alpha)
            .map_err(|message| Error::from_message("switch.profile", message))?;
        let key =
            format!("switch.queues.{priority}.{}.kmin", if curve.is_ecn { "ecn" } else { "wred" });
        let [low, high] =
            fill_levels(&base, curve.thresholds.map(|each| self.change.bytes(each)), &key)?;
        self.notes.push(base.description());
        let points = [
            ("fill-level", low),
            ("fill-level", high),
            ("drop-probability", 0),
            ("drop-probability", curve.pmax_percent),
        ];
        config.replace(
            &[&cos_section("drop-profiles", unshared.as_ref().unwrap_or(&new_name))],
            "",
            &points.map(|(key, value)| format!("interpolate {key} {value}")),
        );
        if unshared.is_none() {
            let map = format!("loss-priority any protocol any drop-profile {new_name}");
            config.set(&[scheduler], "drop-profile-map", Some(map));
        }
        Ok(())
    }
}

/// The fill levels of Kmin and Kmax. Level 0 would mark or drop from an empty queue on, so a Kmin
/// that rounds to it is refused, under its `key`.
fn fill_levels(base: &FillBase, [kmin, kmax]: [u64; 2], key: &str) -> Result<[u64; 2], Error> {
    let low = base.nearest_level(kmin).min(HIGHEST_FILL_LEVEL - 1);
    if low == 0 && kmin > 0 {
        let cause = format!(
            "a Kmin of {} rounds to fill level 0, since Junos takes whole percentages and {}",
            Bytes::new(kmin).rounded(),
            base.description()
        );
        let remedy = format!(
            "use a Kmin of {} bytes, which is 1%, or more, or give the device's true base with --fill-base",
            base.bytes_at(1)
        );
        return Err(Error::new(key, cause, remedy));
    }
    Ok([low, base.nearest_level(kmax).clamp(low + 1, HIGHEST_FILL_LEVEL)])
}

/// Warns of the lines that `set` and `delete` do not reach.
pub(super) fn note_hidden_lines(config: &Config, notes: &mut Vec<String>) {
    let groups = IndexSet::<_>::from_iter(config.peek_values(&[APPLIED_GROUPS], ""));
    if !groups.is_empty() {
        notes.push(format!(
            "`delete` does not reach the lines that are inherited from the groups {}, so make each deletion in the group too",
            Vec::from_iter(groups).join(", ")
        ));
    }
    if !config.section_names(INACTIVE).is_empty() {
        notes.push("the configuration has deactivated QoS lines, and what is set under a deactivated level has no effect until that level is activated".into());
    }
}

/// The name of a scheduler's drop profile, if no other scheduler uses it.
fn unshared_drop_profile(config: &Config, scheduler: &str) -> Option<String> {
    let name = config.peek_values(&[scheduler], "drop-profile-map").first()?.rsplit(' ').next()?;
    let users = config.section_names(&format!("{COS} schedulers")).into_iter().filter(|each| {
        config
            .peek_values(&[&cos_section("schedulers", each)], "drop-profile-map")
            .iter()
            .any(|line| line.rsplit(' ').next() == Some(name))
    });
    (users.count() == 1).then(|| name.into())
}
