//! SONiC's pools, and the profiles of priority groups and queues.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::database::Database;
use super::lookup::{BufferProfile, HeadroomFormula, parse_metres};
use super::syntax::referenced_name;
use crate::interop::devices::common::{Hardware, ImportAccount};
use crate::scenario::Error;
use crate::scenario::profile::SwitchProfile;
use crate::units::Rate;

pub(super) const PROFILES: &str = "BUFFER_PROFILE";
pub(super) const POOLS: &str = "BUFFER_POOL";

/// A view of the buffer tables.
pub(super) struct Buffers<'a> {
    database: &'a Database,
    hardware: &'a Hardware,
    /// The key in `BUFFER_PG` of each port and priority group.
    pub groups: HashMap<(&'a str, u8), &'a str>,
    /// The key in `BUFFER_QUEUE` of each port and queue.
    pub queues: HashMap<(&'a str, u8), &'a str>,
    /// The ingress pool that lossless traffic uses.
    pub pool: Option<&'a str>,
    headroom_pool: Option<u64>,
    /// Whether the switch uses the dynamic buffer model, which computes headroom itself.
    pub is_dynamic: bool,
    /// On Spectrum, the ingress pool's size does not include the headroom pool.
    pub is_spectrum: bool,
}

impl<'a> Buffers<'a> {
    pub fn new(database: &'a Database, hardware: &'a Hardware) -> Result<Self, Error> {
        let mut ingress = Vec::from_iter(
            database
                .table(POOLS)
                .filter(|(_, fields)| fields.get("type").is_some_and(|kind| kind == "ingress"))
                .map(|(name, _)| name.as_str()),
        );
        ingress.sort_unstable();
        let pool =
            ingress.iter().find(|name| name.contains("lossless")).or(ingress.first()).copied();
        let metadata = |field| {
            database.get("DEVICE_METADATA", "localhost", field).unwrap_or_default().to_lowercase()
        };
        let is_dynamic = metadata("buffer_model") == "dynamic"
            || database.has_table("LOSSLESS_TRAFFIC_PATTERN")
                && metadata("buffer_model").is_empty();
        let is_nvidia =
            ["mlnx", "nvidia"].iter().any(|vendor| metadata("platform").contains(vendor));
        let is_spectrum = hardware.profile.map_or(
            is_nvidia || is_dynamic || database.has_table("BUFFER_PORT_INGRESS_PROFILE_LIST"),
            |chip| matches!(chip, SwitchProfile::Spectrum3 | SwitchProfile::Spectrum4),
        );
        let headroom_pool =
            database.number([POOLS, pool.unwrap_or_default(), "xoff"])?.filter(|&bytes| bytes > 0);
        Ok(Self {
            database,
            hardware,
            groups: database.keys_by_slot("BUFFER_PG")?,
            queues: database.keys_by_slot("BUFFER_QUEUE")?,
            pool,
            headroom_pool,
            is_dynamic,
            is_spectrum,
        })
    }

    /// The keys of `buffer`.
    pub fn pool_settings(&self, account: &mut ImportAccount) -> Result<Value, Error> {
        let pool = self.pool.unwrap_or_default();
        let mut buffer = Value::Null;
        // Read only so that they count as understood.
        _ = ["type", "mode"].map(|field| self.database.get(POOLS, pool, field));
        if let Some(bytes) = self.headroom_pool {
            buffer["headroom_pool"] = bytes.into();
        }
        match self.database.number::<u64>([POOLS, pool, "size"])? {
            Some(size) => {
                buffer["shared_pool"] = size
                    .saturating_sub(self.headroom_pool.filter(|_| !self.is_spectrum).unwrap_or(0))
                    .into()
            }
            None => account.assume(
                "a shared pool of all that the chip's buffer has left, since no size is given",
            ),
        }
        if self.headroom_pool.is_some() {
            account.assume(if self.is_spectrum { "that the headroom pool lies outside the ingress pool's size, as on Spectrum" } else { "that the headroom pool is a part of the ingress pool's size, as on Broadcom's chips" });
        }
        Ok(buffer)
    }

    /// The profile that an entry of `table` refers to, with its name.
    fn referenced_profile(
        &self,
        table: &str,
        key: Option<&&str>,
    ) -> Result<Option<(&'a str, BufferProfile)>, Error> {
        let Some(name) =
            self.database.reference([table, key.unwrap_or(&""), "profile"], PROFILES)?
        else {
            return Ok(None);
        };
        let bytes = |field| self.database.number::<u64>([PROFILES, name, field]);
        // Read only so that they count as understood.
        _ = ["pool", "headroom_type"].map(|field| self.database.get(PROFILES, name, field));
        let dynamic_th = self.database.parse([PROFILES, name, "dynamic_th"], |text| {
            text.parse()
                .ok()
                .filter(|power| (-10..=10).contains(power))
                .ok_or(format!("`{text}` is out of range for n, where the threshold's alpha is 2^n; give a whole number from -8 to 7"))
        })?;
        Ok(Some((
            name,
            BufferProfile {
                size: bytes("size")?.unwrap_or(0),
                xon: bytes("xon")?,
                xoff: bytes("xoff")?,
                xon_offset: bytes("xon_offset")?,
                dynamic_th,
                static_th: bytes("static_th")?,
            },
        )))
    }

    /// The profile that a lossless group is given, or else the one that the switch would derive.
    pub fn lossless_profile(
        &self,
        port: &str,
        group: u8,
        account: &mut ImportAccount,
    ) -> Result<Option<BufferProfile>, Error> {
        let database = self.database;
        let given = self
            .referenced_profile("BUFFER_PG", self.groups.get(&(port, group)))?
            .map(|(_, profile)| profile);
        if given.is_some_and(|profile| profile.xoff.is_some()) {
            return Ok(given);
        }
        let lengths = database
            .table("CABLE_LENGTH")
            .find(|(_, ports)| ports.contains_key(port))
            .map_or("", |(name, _)| name);
        let cable = database.parse(["CABLE_LENGTH", lengths, port], |text| {
            parse_metres(text).ok_or(format!("`{text}` is not a length; write it like 5m"))
        })?;
        let mbps = database
            .number::<u32>(["PORT", port, "speed"])?
            .map(u64::from)
            .or(self.hardware.rate.map(|rate| rate.as_bps() / 1_000_000));
        let derived = match (mbps.filter(|mbps| (1..=10_000_000).contains(mbps)), cable) {
            _ if !self.is_dynamic && database.lookup.is_empty() => {
                Err("it has no lossless profile, and no pg_profile_lookup.ini is given".into())
            }
            (None, _) => Err("its speed is not given, which --rate mends".into()),
            (_, None | Some(0)) => Err(
                "its cable length is 0 or not given, for which the switch makes no lossless group"
                    .into(),
            ),
            (Some(mbps), Some(metres)) if self.is_dynamic => {
                Ok(self.dynamic_profile(port, mbps, metres, given)?)
            }
            (Some(mbps), Some(metres)) => database.lookup.find(mbps, metres).ok_or(format!(
                "the lookup table has no row for {} and {metres}m",
                Rate::from_mbps(mbps)
            )),
        };
        Ok(derived.inspect_err(|reason| account.assume(format!("automatic headroom and the chip's usual pause threshold on a lossless port where {reason}"))).ok().or(given))
    }

    /// The profile that the dynamic buffer model computes, with the threshold of `given` if it has
    /// one.
    fn dynamic_profile(
        &self,
        port: &str,
        mbps: u64,
        metres: u32,
        given: Option<BufferProfile>,
    ) -> Result<BufferProfile, Error> {
        let database = self.database;
        let first_key = |table: &'a str| database.table(table).next().map_or("", |(name, _)| name);
        let [pattern, defaults] = ["LOSSLESS_TRAFFIC_PATTERN", "DEFAULT_LOSSLESS_BUFFER_PARAMETER"];
        let chip_cell = || {
            self.hardware
                .cell_and_buffer_bytes("the dynamic model's headroom")
                .map(|(cell, _)| cell)
                .map_err(|message| database.error([pattern, first_key(pattern), "mtu"], &message))
        };
        let formula = HeadroomFormula {
            mbps,
            metres,
            port_mtu: database.number(["PORT", port, "mtu"])?.unwrap_or(9100),
            has_eight_lanes: database
                .get("PORT", port, "lanes")
                .map_or(mbps >= 400_000, |lanes| lanes.split(',').count() == 8),
            cell: database
                .number::<u16>(["ASIC_TABLE", first_key("ASIC_TABLE"), "cell_size"])?
                .map_or_else(chip_cell, |cell| Ok(cell.into()))?,
            lossless_mtu: database.number([pattern, first_key(pattern), "mtu"])?.unwrap_or(1024),
            small_packet_percent: database
                .number([pattern, first_key(pattern), "small_packet_percentage"])?
                .unwrap_or(100),
            has_headroom_pool: self.headroom_pool.is_some(),
        };
        let default_th = database.number([defaults, first_key(defaults), "default_dynamic_th"])?;
        Ok(BufferProfile {
            dynamic_th: given.and_then(|profile| profile.dynamic_th).or(default_th).or(Some(0)),
            ..formula.profile()
        })
    }

    /// Adds the keys of `pfc` and `ingress` to a queue's settings.
    pub fn apply_lossless_profile(&self, profile: BufferProfile, queue: &mut Value) {
        // Without a pool of headroom, a profile's size may have its headroom in it.
        let reserved = profile
            .xoff
            .filter(|_| self.headroom_pool.is_none())
            .and_then(|xoff| profile.size.checked_sub(xoff))
            .unwrap_or(profile.size);
        queue["ingress"]["reserved"] = reserved.into();
        let sizes = [
            ("headroom", profile.xoff),
            ("xon", profile.xon),
            ("xon_offset", profile.xon_offset),
            ("xoff", profile.static_th),
        ];
        sizes
            .into_iter()
            .filter_map(|(key, bytes)| Some((key, bytes?)))
            .for_each(|(key, bytes)| queue["pfc"][key] = bytes.into());
        if profile.static_th.is_none()
            && let Some(power) = profile.dynamic_th
        {
            queue["pfc"]["alpha"] = 2f64.powi(power.into()).into();
        }
    }

    /// Whether a group refers to a profile that gives its headroom.
    pub fn has_own_headroom(&self, port: &str, group: u8) -> Result<bool, Error> {
        let profile = self.referenced_profile("BUFFER_PG", self.groups.get(&(port, group)))?;
        Ok(profile.is_some_and(|(_, profile)| profile.xoff.is_some()))
    }

    pub fn has_headroom_pool(&self) -> bool {
        self.headroom_pool.is_some()
    }

    /// Whether a group's own profile has headroom, or is left to the dynamic model.
    pub fn looks_lossless(&self, port: &str, group: u8) -> Result<bool, Error> {
        let key = self.groups.get(&(port, group));
        Ok(key.is_some()
            && self
                .referenced_profile("BUFFER_PG", key)?
                .is_none_or(|(_, profile)| profile.xoff.is_some()))
    }

    /// The keys of `ingress` for a lossy group.
    pub fn ingress(&self, port: &str, group: u8) -> Result<Option<Value>, Error> {
        Ok(self
            .referenced_profile("BUFFER_PG", self.groups.get(&(port, group)))?
            .map(|(_, profile)| share_settings(profile)))
    }

    /// The keys of `egress` for a queue.
    pub fn egress(&self, port: &str, queue: u8, is_lossless: bool) -> Result<Option<Value>, Error> {
        let Some((name, profile)) =
            self.referenced_profile("BUFFER_QUEUE", self.queues.get(&(port, queue)))?
        else {
            return Ok(None);
        };
        let pool =
            self.database.get(PROFILES, name, "pool").map(referenced_name).unwrap_or_default();
        let pool_size =
            self.database.tables[POOLS][pool]["size"].as_str().and_then(|size| size.parse().ok());
        // SONiC's way of saying that a lossless queue has no limit.
        let is_unlimited = is_lossless
            && (profile.dynamic_th >= Some(7)
                || profile.static_th.is_some() && profile.static_th >= pool_size);
        Ok(Some(if is_unlimited {
            json!({ "reserved": profile.size, "alpha": "auto" })
        } else {
            share_settings(profile)
        }))
    }
}

/// The keys of `ingress` or `egress` for a profile.
fn share_settings(profile: BufferProfile) -> Value {
    match (profile.static_th, profile.dynamic_th) {
        (Some(limit), _) => json!({ "reserved": profile.size, "limit": limit }),
        (_, Some(power)) => json!({ "reserved": profile.size, "alpha": 2f64.powi(power.into()) }),
        _ => json!({ "reserved": profile.size }),
    }
}
