//! Finds or makes the profiles, classes and schedulers that a change to Junos must edit.

use super::bindings::{BoundProfiles, COS, cos_section, interface_patterns, interface_sections};
use super::classes::forwarding_classes;
use crate::interop::devices::common::{Config, ConfigChange};
use crate::scenario::Error;

/// A configuration, and the change that is being made to it.
pub(super) struct Writer<'a> {
    pub config: &'a mut Config,
    pub change: &'a ConfigChange,
    pub notes: &'a mut Vec<String>,
}

impl Writer<'_> {
    fn sections(&self, port: &str) -> Vec<String> {
        interface_sections(self.config, &interface_patterns(self.config), port)
    }

    /// Binds `name` to each port: in the section where it has such a binding already, or else in
    /// its own.
    pub fn bind(&mut self, prefix: &str, name: Option<&str>) {
        for port in &self.change.ports {
            let sections = self.sections(port);
            let existing = sections.iter().rev().find_map(|section| {
                let line = self.config.peek_values(&[section], "").into_iter().find(|line| {
                    line.rsplit_once(' ').is_some_and(|(start, _)| start.ends_with(prefix))
                })?;
                Some((section.clone(), line.rsplit_once(' ')?.0.to_owned()))
            });
            // A classifier belongs to a logical interface.
            let unit = if prefix.starts_with("classifiers") { "unit * " } else { "" };
            let (section, prefix) =
                existing.unwrap_or((cos_section("interfaces", port), format!("{unit}{prefix}")));
            self.config.set(&[&section], &prefix, name);
        }
    }

    /// The section of the ports' profile of a `kind`. If they have none, one is made and bound.
    pub fn bound_section(
        &mut self,
        kind: &str,
        prefix: &str,
        select: for<'a> fn(&BoundProfiles<'a>) -> Option<&'a str>,
    ) -> Result<String, Error> {
        let current =
            select(&BoundProfiles::of(self.config, &self.sections(&self.change.ports[0]))?)
                .map(String::from);
        let name = current
            .clone()
            .unwrap_or_else(|| self.config.unused_name(&format!("{COS} {kind}"), "rocelab"));
        if current.is_none() {
            self.bind(prefix, Some(&name));
        }
        Ok(cos_section(kind, &name))
    }

    /// The name of a priority's forwarding class, which is made if there is none. The built-in
    /// lossless classes are not used, since they cannot serve a lossy queue.
    pub fn forwarding_class(&mut self, priority: usize) -> Result<String, Error> {
        let queue = self.change.queue_of[priority];
        let classes = forwarding_classes(self.config)?;
        let is_user_defined = |name: &str| {
            !self
                .config
                .peek_values(&[&format!("{COS} forwarding-classes")], &format!("class {name}"))
                .is_empty()
        };
        let found = classes
            .iter()
            .find(|(name, class)| class.queue == queue && (!class.no_loss || is_user_defined(name)))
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

    /// The section of a priority's scheduler. One that another class shares is copied first.
    pub fn own_scheduler(&mut self, priority: usize) -> Result<String, Error> {
        let map =
            self.bound_section("scheduler-maps", "scheduler-map", |bound| bound.schedulers)?;
        let class = self.forwarding_class(priority)?;
        let prefix = format!("forwarding-class {class} scheduler");
        let current = self.config.read_value(&[&map], &prefix).map(String::from);
        let users = |name: &str| {
            self.config
                .peek_values(&[&map], "")
                .iter()
                .filter(|line| line.rsplit(' ').next() == Some(name))
                .count()
        };
        if let Some(name) = current.as_ref().filter(|name| users(name) == 1) {
            return Ok(cos_section("schedulers", name));
        }
        let name = self.config.unused_name(
            &format!("{COS} schedulers"),
            &format!("rocelab{}", self.change.queue_of[priority]),
        );
        let copied = Vec::from_iter(
            current
                .iter()
                .flat_map(|old| self.config.peek_values(&[&cos_section("schedulers", old)], ""))
                .map(String::from),
        );
        self.config.replace(&[&cos_section("schedulers", &name)], "", &copied);
        self.config.set(&[&map], &prefix, Some(&name));
        Ok(cos_section("schedulers", &name))
    }
}
