//! Keeps a change to a shared profile in place, by making it for the profile's idle users too.
//! Releases up to 202505 accept no new profile.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::database::Database;
use super::syntax::referenced_name;
use crate::analysis::list_first_few;
use crate::interop::devices::common::ImportedDevice;
use crate::interop::devices::common::words::format_ranges;
use crate::scenario::Error;

/// A kind of profile that ports share.
struct ProfileKind {
    /// The table and the field that refer to the profile.
    reference: [&'static str; 2],
    /// The section of a queue's settings that the profile gives.
    section: &'static str,
    /// The keys of that section that can be edited in place.
    keys: &'static [&'static str],
}

const KINDS: [ProfileKind; 3] = [
    ProfileKind {
        reference: ["QUEUE", "wred_profile"],
        section: "ecn",
        keys: &["kmin", "kmax", "pmax"],
    },
    ProfileKind {
        reference: ["BUFFER_PG", "profile"],
        section: "pfc",
        keys: &["alpha", "headroom"],
    },
    ProfileKind { reference: ["BUFFER_QUEUE", "profile"], section: "egress", keys: &["alpha"] },
];

/// A port's priority that refers to a profile.
struct User<'a> {
    port: &'a str,
    priority: usize,
    /// The keys of the profile's section that are to change.
    change: Map<String, Value>,
}

/// Gives the idle users of each profile the change that all its other users are to have.
/// `targets` has the full settings that each port is to have, and `has_traffic` tells whether the
/// scenario sends on a priority of a port with such settings.
pub(crate) fn share_changes(
    database: &Database,
    device: &ImportedDevice,
    targets: &mut IndexMap<String, Value>,
    has_traffic: &dyn Fn(&Value, usize) -> bool,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let votes = device.voters();
    for kind in &KINDS {
        for (profile, users) in users_by_profile(kind, database, device, targets)? {
            let (idle, changed): (Vec<_>, Vec<_>) =
                users.iter().partition(|user| user.change.is_empty());
            let Some(User { change, .. }) = changed.first() else { continue };
            let is_in_place = change.keys().all(|key| kind.keys.contains(&key.as_str()))
                && changed.iter().all(|user| user.change == *change);
            let is_busy =
                |user: &&User| votes(user.port) && has_traffic(&targets[user.port], user.priority);
            if idle.is_empty() || !is_in_place || idle.iter().any(is_busy) {
                continue;
            }
            for User { port, priority, .. } in &idle {
                let section = &mut targets[*port]["queues"][priority.to_string()][kind.section];
                change.iter().for_each(|(key, value)| section[key] = value.clone());
            }
            let priorities =
                format_ranges(BTreeSet::from_iter(idle.iter().map(|user| user.priority)));
            let mut ports = Vec::from_iter(idle.iter().map(|user| user.port.to_owned()));
            ports.dedup();
            notes.push(format!(
                "{profile} is edited in place, since releases up to 202505 accept no new profile. That also changes `{}` of priority {priorities} on {}, where the scenario sends nothing; --exact makes a copy instead",
                kind.section,
                list_first_few(ports.into_iter())
            ));
        }
    }
    Ok(())
}

fn users_by_profile<'a>(
    kind: &ProfileKind,
    database: &'a Database,
    device: &'a ImportedDevice,
    targets: &IndexMap<String, Value>,
) -> Result<BTreeMap<&'a str, Vec<User<'a>>>, Error> {
    let [table, field] = kind.reference;
    let keys = database.keys_by_slot(table)?;
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for (settings, ports) in device.port_groups() {
        let present = device.resolve_port(settings)?;
        for ((_, port), priority) in
            ports.iter().flat_map(|port| (0..8).map(move |each| (port, each)))
        {
            let number =
                if table == "BUFFER_PG" { priority as u8 } else { settings.queue_of[priority] };
            let profile =
                keys.get(&(*port, number)).and_then(|key| database.get(table, key, field));
            let Some((profile, target)) = profile.zip(targets.get(*port)) else { continue };
            let [old, new] =
                [&present, target].map(|each| &each["queues"][priority.to_string()][kind.section]);
            let mut change = new.as_object().cloned().unwrap_or_default();
            change.retain(|key, value| old[key] != *value);
            users.entry(referenced_name(profile)).or_default().push(User {
                port,
                priority,
                change,
            });
        }
    }
    Ok(users)
}
