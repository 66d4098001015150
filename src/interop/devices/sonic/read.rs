//! What each port of a SONiC switch is set to.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::Value;

use super::buffers::Buffers;
use super::database::Database;
use super::maps::{PORT_QOS_MAP, TRAFFIC_CLASSES, bound_map, class_maps, keys_by_port};
use super::routing;
use super::syntax::curve_fields;
use crate::interop::devices::common::words::{number, number_list};
use crate::interop::devices::common::{
    Hardware, ImportAccount, ImportedDevice, MAX_PORTS, Port, PortUse, red_curve, weight,
};
use crate::scenario::Error;
use crate::scenario::qos::Trust;

pub(crate) fn read(
    database: &Database,
    hardware: &Hardware,
    account: &mut ImportAccount,
) -> Result<ImportedDevice, Error> {
    let buffers = Buffers::new(database, hardware)?;
    let mut device = ImportedDevice::default();
    let pools = buffers.pool_settings(account)?;
    if !pools.is_null() {
        device.global["buffer"] = pools;
    }
    let reader = Reader {
        database,
        buffers,
        has_bindings: database.has_table(PORT_QOS_MAP),
        binding_keys: keys_by_port(database, PORT_QOS_MAP),
        watchdog_keys: keys_by_port(database, "PFC_WD"),
        queue_keys: database.keys_by_slot("QUEUE")?,
    };
    let names = reader.port_names()?;
    if !reader.has_bindings {
        account.assume(
            "the scenario's own maps and lossless priorities, since PORT_QOS_MAP binds none",
        );
    }
    device.routing = routing::read(database, account)?;
    let status = |name| database.get("PORT", name, "admin_status").map(str::to_lowercase);
    let is_any_up = names.iter().any(|name| status(name).is_some_and(|status| status == "up"));
    for &name in &names {
        // A port without a status is down, unless the file shows no port as up.
        let port_use = match status(name).map_or(!is_any_up, |status| status == "up") {
            true if database.attached.contains(name) => PortUse::InUse,
            true => PortUse::Idle,
            false => PortUse::Shut,
        };
        device.port_use.insert(name.into(), port_use);
        device.ports.insert(name.into(), reader.read_port(name, account)?.into_settings());
    }
    Ok(device)
}

/// The database, with the key of each port's entry in the tables whose keys may list several.
struct Reader<'a> {
    database: &'a Database,
    buffers: Buffers<'a>,
    /// Without `PORT_QOS_MAP`, the maps and the lossless priorities are unknown.
    has_bindings: bool,
    binding_keys: HashMap<&'a str, &'a str>,
    watchdog_keys: HashMap<&'a str, &'a str>,
    queue_keys: HashMap<(&'a str, u8), &'a str>,
}

/// A queue that has PFC.
struct LosslessQueue {
    queue: u8,
    priority: u8,
    /// The ingress priority group.
    group: u8,
}

impl<'a> Reader<'a> {
    /// Every port that any table names.
    fn port_names(&self) -> Result<Vec<&'a str>, Error> {
        let slots = [&self.buffers.groups, &self.buffers.queues, &self.queue_keys];
        let mut ports = Vec::from_iter(IndexSet::<_>::from_iter(
            self.database
                .table("PORT")
                .map(|(name, _)| name.as_str())
                .chain(self.binding_keys.keys().copied())
                .chain(slots.into_iter().flat_map(HashMap::keys).map(|(port, _)| *port)),
        ));
        ports.retain(|name| !["global", "CPU"].contains(name));
        ports.sort_unstable();
        if ports.is_empty() || ports.len() > MAX_PORTS {
            let message = format!(
                "the configuration names {} ports, and from 1 to {MAX_PORTS} are needed; give one switch's whole config_db.json",
                ports.len()
            );
            return Err(self.database.error(["PORT", "table", "or others"], &message));
        }
        Ok(ports)
    }

    fn read_port(&self, name: &str, account: &mut ImportAccount) -> Result<Port, Error> {
        let database = self.database;
        let key = self.binding_keys.get(name).copied().unwrap_or_default();
        let mut port = if self.has_bindings { Port::all_off() } else { Port::unknown() };
        let [queue_of, group_of] = class_maps(database, key)?;
        let priorities = self.lossless_priorities(name, key)?;
        if self.has_bindings {
            self.read_classification(key, queue_of, &mut port)?;
        }
        let lossless = self.lossless_queues(key, &priorities, [queue_of, group_of])?;
        let mut reserved_groups = IndexSet::new();
        for (queue, settings) in (0..).zip(&mut port.queues) {
            let pfc_group = lossless.iter().find(|each| each.queue == queue).map(|each| each.group);
            let class = queue_of.iter().position(|&each| each == queue);
            if let Some(group) = pfc_group {
                if let Some(profile) = self.buffers.lossless_profile(name, group, account)? {
                    self.buffers.apply_lossless_profile(profile, settings);
                }
            } else if let Some(group) = class.map(|class| group_of[class])
                && let Some(mut ingress) = self.buffers.ingress(name, group)?
            {
                // Several classes may share one group, whose reservation counts once.
                if !reserved_groups.insert(group) {
                    ingress["reserved"] = 0.into();
                }
                settings["ingress"] = ingress;
            }
            let is_lossless = pfc_group.is_some() || !self.has_bindings && [3, 4].contains(&queue);
            if let Some(egress) = self.buffers.egress(name, queue, is_lossless)? {
                settings["egress"] = egress;
            }
            let key = self.queue_keys.get(&(name, queue)).copied().unwrap_or_default();
            self.read_scheduler(key, settings)?;
            self.read_wred_profile(key, settings)?;
        }
        if self.has_bindings {
            port.lossless = Some(lossless.iter().map(|each| (each.queue, each.priority)).collect());
        }
        let mtu = database.number::<u16>(["PORT", name, "mtu"])?;
        if mtu.is_none() {
            account.assume("SONiC's MTU of 9100 on a port that does not state one");
        }
        port.keys["mtu"] = mtu.unwrap_or(9100).into();
        self.read_watchdog(name, &mut port)?;
        Ok(port)
    }

    /// The priorities in `pfc_enable`, or without bindings the groups that look lossless.
    fn lossless_priorities(&self, port: &str, key: &str) -> Result<Vec<u8>, Error> {
        if self.has_bindings {
            let priorities = self
                .database
                .parse([PORT_QOS_MAP, key, "pfc_enable"], |text| number_list(&[text], 8))?;
            return Ok(priorities.unwrap_or_default());
        }
        let mut groups = Vec::new();
        for group in 0..8 {
            if self.buffers.looks_lossless(port, group)? {
                groups.push(group);
            }
        }
        Ok(groups)
    }

    fn read_classification(
        &self,
        key: &str,
        queue_of: [u8; TRAFFIC_CLASSES],
        port: &mut Port,
    ) -> Result<(), Error> {
        let database = self.database;
        let queue = |class: u8| queue_of[usize::from(class)];
        port.dscp = bound_map(database, key, "dscp_to_tc_map", "DSCP_TO_TC_MAP", [0; 64])?
            .map(|classes| classes.map(queue));
        port.pcp = bound_map(database, key, "dot1p_to_tc_map", "DOT1P_TO_TC_MAP", [0; 8])?
            .map(|classes| classes.map(queue));
        port.set_trust(match (port.dscp, port.pcp) {
            (Some(_), _) => Trust::Dscp,
            (_, Some(_)) => Trust::Pcp,
            _ => Trust::None,
        });
        port.default_queue = queue_of[0];
        // Read only so that it is checked, and counts as understood.
        bound_map(database, key, "pfc_to_queue_map", "MAP_PFC_PRIORITY_TO_QUEUE", [0; 8])?;
        Ok(())
    }

    /// A priority pauses a priority group, and so the queue of a traffic class in that group.
    fn lossless_queues(
        &self,
        key: &str,
        priorities: &[u8],
        [queue_of, group_of]: [[u8; TRAFFIC_CLASSES]; 2],
    ) -> Result<Vec<LosslessQueue>, Error> {
        let identity: [u8; 8] = std::array::from_fn(|priority| priority as u8);
        let groups = bound_map(
            self.database,
            key,
            "pfc_to_pg_map",
            "PFC_PRIORITY_TO_PRIORITY_GROUP_MAP",
            identity,
        )?
        .unwrap_or(identity);
        let queues = priorities.iter().filter_map(|&priority| {
            let group = groups[usize::from(priority)];
            let mut classes = [usize::from(priority)].into_iter().chain(0..TRAFFIC_CLASSES);
            let class = classes.find(|&class| group_of[class] == group)?;
            Some(LosslessQueue { queue: queue_of[class], priority, group })
        });
        Ok(queues.collect())
    }

    fn read_scheduler(&self, key: &str, queue: &mut Value) -> Result<(), Error> {
        let database = self.database;
        if let Some(scheduler) = database.reference(["QUEUE", key, "scheduler"], "SCHEDULER")? {
            queue["strict"] = database
                .get("SCHEDULER", scheduler, "type")
                .is_some_and(|kind| kind.eq_ignore_ascii_case("STRICT"))
                .into();
            queue["weight"] =
                database.parse(["SCHEDULER", scheduler, "weight"], weight)?.unwrap_or(1.into());
        }
        Ok(())
    }

    fn read_wred_profile(&self, key: &str, queue: &mut Value) -> Result<(), Error> {
        let database = self.database;
        let Some(profile) = database.reference(["QUEUE", key, "wred_profile"], "WRED_PROFILE")?
        else {
            return Ok(());
        };
        // Packets are green unless a policer says otherwise.
        let get = |field: &str| database.get("WRED_PROFILE", profile, field).map(str::to_lowercase);
        let has_ecn = get("ecn").is_some_and(|mode| mode == "ecn_all" || mode.contains("green"));
        let has_wred = get("wred_green_enable").is_some_and(|flag| flag == "true");
        let [kmin, kmax, pmax] = curve_fields(&database.tables["WRED_PROFILE"][profile]);
        let kmin = database.number(["WRED_PROFILE", profile, kmin])?.unwrap_or(0);
        let curve = database.parse(["WRED_PROFILE", profile, kmax], |kmax| {
            red_curve([kmin, number(kmax)?], get(pmax).as_deref())
        })?;
        if let Some(curve) = curve.filter(|_| has_ecn || has_wred) {
            queue[if has_ecn { "ecn" } else { "wred" }] = curve;
        }
        Ok(())
    }

    fn read_watchdog(&self, name: &str, port: &mut Port) -> Result<(), Error> {
        let database = self.database;
        let key = self.watchdog_keys.get(name).copied().unwrap_or_default();
        if let Some(detection) = database.number::<u32>(["PFC_WD", key, "detection_time"])? {
            let restoration =
                database.number(["PFC_WD", key, "restoration_time"])?.unwrap_or(detection);
            port.set_watchdog(
                [detection, restoration].map(f64::from),
                database.get("PFC_WD", key, "action").unwrap_or("drop"),
            );
        }
        Ok(())
    }
}
