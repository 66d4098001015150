//! What each port of a SONiC switch is set to.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::json;

use super::buffers::Buffers;
use super::database::Database;
use crate::interop::devices::common::words::{number, number_below, number_list};
use crate::interop::devices::common::{
    Device, Hardware, ImportAccount, MAX_PORTS, Port, red_curve, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;

pub(super) const BINDINGS: &str = "PORT_QOS_MAP";
/// Traffic classes. Some chips have more than there are queues.
const CLASSES: usize = 16;

/// The entry of each port in a table whose keys may list several.
pub(super) fn by_port<'a>(database: &'a Database, table: &str) -> HashMap<&'a str, &'a str> {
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

/// A map that a port has bound, or else that all have.
pub(super) fn map<const N: usize>(
    database: &Database,
    key: &str,
    field: &str,
    table: &str,
    mut map: [u8; N],
) -> Result<Option<[u8; N]>, Error> {
    let own = database.reference([BINDINGS, key, field], table)?;
    let Some(name) = own.or(database.reference([BINDINGS, "global", field], table)?) else {
        return Ok(None);
    };
    for from in
        database.tables[table][name].as_object().into_iter().flat_map(|entries| entries.keys())
    {
        let entry = database.parse([table, name, from], |to| {
            Ok((number_list(&[from], N as u8)?, number_below(to, CLASSES as u8)?))
        })?;
        entry
            .into_iter()
            .for_each(|(from, to)| from.into_iter().for_each(|each| map[usize::from(each)] = to));
    }
    Ok(Some(map))
}

/// The queue and the priority group of each traffic class.
pub(super) fn classes(database: &Database, key: &str) -> Result<[[u8; CLASSES]; 2], Error> {
    let same = std::array::from_fn(|class| if class < 8 { class as u8 } else { 0 });
    let [queues, groups] =
        [("tc_to_queue_map", "TC_TO_QUEUE_MAP"), ("tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP")]
            .map(|(field, table)| map(database, key, field, table, [0; CLASSES]));
    Ok([queues?, groups?]
        .map(|own| own.unwrap_or(same).map(|each| if each < 8 { each } else { 0 })))
}

pub(crate) fn read(
    database: &Database,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<Device, Error> {
    let buffers = Buffers::new(database, hardware)?;
    let mut device = Device::default();
    Some(buffers.whole(account)?)
        .filter(|buffer| !buffer.is_null())
        .into_iter()
        .for_each(|buffer| device.global["buffer"] = buffer);
    let bindings = by_port(database, BINDINGS);
    let watchdogs = by_port(database, "PFC_WD");
    let queues = database.slots("QUEUE")?;
    let of_slots = buffers
        .groups
        .keys()
        .chain(buffers.queues.keys())
        .chain(queues.keys())
        .map(|(port, _)| *port);
    let mut ports = Vec::from_iter(IndexSet::<_>::from_iter(
        database
            .table("PORT")
            .map(|(name, _)| name.as_str())
            .chain(bindings.keys().copied())
            .chain(of_slots),
    ));
    ports.retain(|name| !["global", "CPU"].contains(name));
    ports.sort_unstable();
    if ports.is_empty() || ports.len() > MAX_PORTS {
        return Err(database.error(["PORT", "table", "or others"], &format!("it names {} ports, and from 1 to {MAX_PORTS} are needed; give one switch's whole config_db.json", ports.len())));
    }
    if !database.has(BINDINGS) {
        account.assume(
            "the scenario's own maps and lossless priorities, since PORT_QOS_MAP binds none",
        );
    }
    for name in ports {
        let key = bindings.get(name).copied().unwrap_or_default();
        let mut port = if database.has(BINDINGS) { Port::all_off() } else { Port::unknown() };
        let [queue_of, group_of] = classes(database, key)?;
        let lossless = match database.has(BINDINGS) {
            true => database
                .parse([BINDINGS, key, "pfc_enable"], |text| number_list(&[text], 8))?
                .unwrap_or_default(),
            false => (0..8)
                .filter_map(|group| {
                    buffers.looks_lossless(name, group).map(|is| is.then_some(group)).transpose()
                })
                .collect::<Result<_, _>>()?,
        };
        if database.has(BINDINGS) {
            let queue = |class: u8| queue_of[usize::from(class)];
            (port.dscp, port.pcp) = (
                map(database, key, "dscp_to_tc_map", "DSCP_TO_TC_MAP", [0; 64])?
                    .map(|all| all.map(queue)),
                map(database, key, "dot1p_to_tc_map", "DOT1P_TO_TC_MAP", [0; 8])?
                    .map(|all| all.map(queue)),
            );
            port.set_trust(
                port.dscp
                    .map(|_| Trust::Dscp)
                    .or(port.pcp.map(|_| Trust::Pcp))
                    .unwrap_or(Trust::None),
            );
            port.default_queue = queue_of[0];
            _ = map(database, key, "pfc_to_queue_map", "MAP_PFC_PRIORITY_TO_QUEUE", [0; 8])?;
        }
        let group_of_priority = map(
            database,
            key,
            "pfc_to_pg_map",
            "PFC_PRIORITY_TO_PRIORITY_GROUP_MAP",
            std::array::from_fn::<_, 8, _>(|priority| priority as u8),
        )?;
        let group = |priority: u8| {
            group_of_priority.map_or(priority, |groups| groups[usize::from(priority)])
        };
        let pairs = Vec::from_iter(lossless.iter().filter_map(|&priority| {
            let class = [usize::from(priority)]
                .into_iter()
                .chain(0..CLASSES)
                .find(|&class| group_of[class] == group(priority))?;
            Some((queue_of[class], priority))
        }));
        let mut counted = IndexSet::new();
        for queue in 0..8u8 {
            let own = &mut port.queues[usize::from(queue)];
            let paused = pairs.iter().find(|pair| pair.0 == queue).map(|pair| group(pair.1));
            match (
                paused,
                queue_of.iter().position(|&each| each == queue).map(|class| group_of[class]),
            ) {
                (Some(group), _) => buffers
                    .lossless_profile(name, group, account)?
                    .into_iter()
                    .for_each(|profile| buffers.lossless(profile, own)),
                (_, Some(group)) => {
                    if let Some(mut ingress) = buffers.ingress(name, group)? {
                        // Several classes share one group, and its reservation.
                        ingress["reserved"] = if counted.insert(group) {
                            ingress["reserved"].take()
                        } else {
                            0.into()
                        };
                        own["ingress"] = ingress;
                    }
                }
                _ => {}
            }
            let is_lossless =
                paused.is_some() || !database.has(BINDINGS) && [3, 4].contains(&queue);
            buffers
                .egress(name, queue, is_lossless)?
                .into_iter()
                .for_each(|egress| own["egress"] = egress);
            let key = queues.get(&(name, queue)).copied().unwrap_or_default();
            if let Some(scheduler) = database.reference(["QUEUE", key, "scheduler"], "SCHEDULER")? {
                own["strict"] =
                    (database.get("SCHEDULER", scheduler, "type") == Some("STRICT")).into();
                own["weight"] =
                    database.parse(["SCHEDULER", scheduler, "weight"], weight)?.unwrap_or(1.into());
            }
            if let Some(profile) =
                database.reference(["QUEUE", key, "wred_profile"], "WRED_PROFILE")?
            {
                // Packets are green unless a policer says otherwise.
                let get = |field| database.get("WRED_PROFILE", profile, field);
                let marks =
                    get("ecn").is_some_and(|mode| mode == "ecn_all" || mode.contains("green"));
                let is_on = get("wred_green_enable") != Some("false");
                let kmin =
                    database.number(["WRED_PROFILE", profile, "green_min_threshold"])?.unwrap_or(0);
                let found = database
                    .parse(["WRED_PROFILE", profile, "green_max_threshold"], |kmax| {
                        red_curve([kmin, number(kmax)?], get("green_drop_probability"))
                    })?;
                found
                    .filter(|_| marks || is_on)
                    .into_iter()
                    .for_each(|found| own[if marks { "ecn" } else { "wred" }] = found);
            }
        }
        port.lossless = port.lossless.map(|_| pairs);
        match database.number::<u16>(["PORT", name, "mtu"])? {
            Some(mtu) => port.keys["mtu"] = mtu.into(),
            None => {
                port.keys["mtu"] = json!(9100);
                account.assume("SONiC's MTU of 9100 on a port that does not state one");
            }
        }
        let key = watchdogs.get(name).copied().unwrap_or_default();
        if let Some(detection) = database.number::<u32>(["PFC_WD", key, "detection_time"])? {
            let restoration =
                database.number(["PFC_WD", key, "restoration_time"])?.unwrap_or(detection);
            port.set_watchdog(
                [detection, restoration].map(f64::from),
                database.get("PFC_WD", key, "action").unwrap_or("drop"),
            );
        }
        device.ports.insert(name.into(), port.into_settings());
    }
    Ok(device)
}
