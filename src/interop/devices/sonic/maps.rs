//! The QoS maps that `PORT_QOS_MAP` binds to each port.

use std::collections::HashMap;

use super::database::Database;
use crate::interop::devices::common::words::{number_below, number_list};
use crate::scenario::Error;

pub(super) const PORT_QOS_MAP: &str = "PORT_QOS_MAP";
/// Some chips have more traffic classes than queues.
pub(super) const TRAFFIC_CLASSES: usize = 16;

/// The key of each port's entry, in a table whose keys may list several ports.
pub(super) fn keys_by_port<'a>(database: &'a Database, table: &str) -> HashMap<&'a str, &'a str> {
    database
        .table(table)
        .flat_map(|(key, _)| {
            key.rsplit('|')
                .take(1)
                .flat_map(|ports| ports.split(','))
                .map(move |port| (port, key.as_str()))
        })
        .collect()
}

/// The map that `field` of a port's entry binds, or else of the `global` entry, laid over `map`.
pub(super) fn bound_map<const N: usize>(
    database: &Database,
    key: &str,
    field: &str,
    table: &str,
    mut map: [u8; N],
) -> Result<Option<[u8; N]>, Error> {
    let of_port = database.reference([PORT_QOS_MAP, key, field], table)?;
    let Some(name) = of_port.or(database.reference([PORT_QOS_MAP, "global", field], table)?) else {
        return Ok(None);
    };
    for from in
        database.tables[table][name].as_object().into_iter().flat_map(|entries| entries.keys())
    {
        let entry = database.parse([table, name, from], |to| {
            Ok((number_list(&[from], N as u8)?, number_below(to, TRAFFIC_CLASSES as u8)?))
        })?;
        entry
            .into_iter()
            .for_each(|(from, to)| from.into_iter().for_each(|each| map[usize::from(each)] = to));
    }
    Ok(Some(map))
}

/// The queue and the priority group of each traffic class.
pub(super) fn class_maps(
    database: &Database,
    key: &str,
) -> Result<[[u8; TRAFFIC_CLASSES]; 2], Error> {
    let identity = std::array::from_fn(|class| if class < 8 { class as u8 } else { 0 });
    let [queues, groups] =
        [("tc_to_queue_map", "TC_TO_QUEUE_MAP"), ("tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP")]
            .map(|(field, table)| bound_map(database, key, field, table, [0; TRAFFIC_CLASSES]));
    Ok([queues?, groups?]
        .map(|map| map.unwrap_or(identity).map(|each| if each < 8 { each } else { 0 })))
}
