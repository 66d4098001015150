//! Finds the value that a device holds for a setting, by exporting it and importing it again.

use serde_json::{Value, json};

use super::difference::EffectiveSettings;
use super::switch::largest_headroom;
use super::targets::{Targets, changes_to_reach};
use crate::fabric::Fabric;
use crate::interop::devices::common::{Dialect, Hardware, ImportAccount, resolve_settings};
use crate::interop::devices::dispatch::{SwitchConfig, default_port_name, skeleton};
use crate::interop::devices::nic;
use crate::scenario::dialect::SwitchDialect;
use crate::scenario::profile::{self, SwitchProfile};
use crate::scenario::values::{Alpha, Space};
use crate::scenario::{Error, Source, decode, path};
use crate::topology::NodeId;

/// A Kmax that is above every Kmin, so that it does not bear on one that is probed.
const HIGHEST_KMAX: &str = "100GB";
/// The NIC's rates, in Mb/s, that NVIDIA's documents limit to the line rate.
const UP_TO_LINE_RATE: [&str; 2] = ["rpg_min_rate", "rate_to_set_on_first_cnp"];

/// A switch or a NIC, with the settings that it has now.
pub(crate) struct Probe {
    device: Device,
    settings: Value,
}

enum Device {
    /// Without a dialect, only the chip's limits are known.
    Switch {
        dialect: Option<Dialect>,
        hardware: Hardware,
        headroom: [u64; 8],
    },
    Nic {
        line_mbps: u64,
    },
}

impl Probe {
    /// `None` if neither the switch's dialect nor its chip is known.
    pub fn of_switch(
        fabric: &Fabric,
        node: NodeId,
        dialect: Option<&SwitchDialect>,
    ) -> Option<Self> {
        let settings = fabric.settings_of(node);
        let hardware = Hardware::of(decode(&settings["profile"]).ok()?, dialect);
        if dialect.is_none() && alpha_exponents(hardware.profile).is_none() {
            return None;
        }
        let dialect = dialect.map(|entry| entry.dialect);
        let headroom = largest_headroom(fabric, node);
        Some(Self { device: Device::Switch { dialect, hardware, headroom }, settings })
    }

    pub fn of_nic(fabric: &Fabric, host: NodeId) -> Self {
        let rates = fabric.cables(host).iter().map(|cable| cable.rate.as_bps() / 1_000_000);
        let line_mbps = rates.min().unwrap_or(u64::MAX);
        Self { device: Device::Nic { line_mbps }, settings: fabric.settings_of(host) }
    }

    /// What sets the limits, for a message.
    pub fn name(&self) -> String {
        match &self.device {
            Device::Switch { dialect, hardware, .. } => {
                let chip = hardware.profile.map(|chip| chip.to_string());
                let parts = dialect.map(|dialect| dialect.to_string()).into_iter().chain(chip);
                Vec::from_iter(parts).join(" on ")
            }
            Device::Nic { .. } => "the NIC".into(),
        }
    }

    /// The `switch` or `nic` settings.
    pub fn settings(&self) -> &Value {
        &self.settings
    }

    /// Whether Kmax must be above Kmin, as one of Junos's fill levels must be above the other.
    pub fn needs_ramp(&self) -> bool {
        matches!(self.device, Device::Switch { dialect: Some(Dialect::Junos), .. })
    }

    /// Refuses a device whose configuration cannot be written at all.
    pub fn check(&self) -> Result<(), Error> {
        let mut wanted = self.without_thresholds();
        path::set(&mut wanted, "queues.3.ecn.enabled", true.into()).ok();
        match self.device {
            Device::Switch { .. } => self.read_back(&wanted).map(drop),
            Device::Nic { .. } => Ok(()),
        }
    }

    /// The value that the device has for `key` once it is given `context` and then `value`. It is
    /// `value` itself if nothing is rounded, and `None` if no configuration sets the key or the
    /// value is not one of the key's.
    pub fn held(&self, context: &[(&str, &str)], key: &str, value: &str) -> Option<String> {
        let held = self.try_value(context, key, value);
        if held.is_some() || !key.ends_with("kmin") {
            return held;
        }
        // Junos refuses a Kmin that rounds to fill level 0, and its nearest is then level 1.
        let bytes =
            value.parse::<Space>().ok()?.in_bytes(self.settings["buffer"]["cell"].as_u64()?);
        let mut doubled = (1..24).map(|power| bytes.saturating_mul(1 << power).to_string());
        doubled.find_map(|larger| self.try_value(context, key, &larger))
    }

    fn try_value(&self, context: &[(&str, &str)], key: &str, value: &str) -> Option<String> {
        let mut patch = json!({});
        // A threshold is written only if its feature is on.
        let flag = format!("{}.enabled", key.rsplit_once('.').map_or("", |(feature, _)| feature));
        let enabling = path::get(&self.settings, &flag).map(|_| (flag.as_str(), "true"));
        let kmax = key.strip_suffix("kmin").map(|stem| format!("{stem}kmax"));
        let room = kmax.as_deref().map(|kmax| (kmax, HIGHEST_KMAX));
        for (key, text) in enabling.iter().chain(&room).chain(context).chain([&(key, value)]) {
            let value = serde_json::from_str(text).unwrap_or(Value::from(*text));
            path::set(&mut patch, key, value).ok()?;
        }
        let section = if let Device::Nic { .. } = self.device { "nic" } else { "switch" };
        let wanted = profile::laid_over(section, &self.without_thresholds(), &patch).ok()?;
        let reached = EffectiveSettings::new(&self.read_back(&wanted).ok()?);
        let wanted = EffectiveSettings::new(&wanted);
        let wanted = wanted.get(key)?;
        let reached = reached.get(key).unwrap_or("null");
        Some(if reached == wanted { value } else { reached }.into())
    }

    /// The settings with each Kmin at 0, since one that is refused would hide all other values.
    fn without_thresholds(&self) -> Value {
        let mut settings = self.settings.clone();
        for (priority, curve) in (0..8).flat_map(|each| [(each, "ecn"), (each, "wred")]) {
            if let Some(kmin) = settings.pointer_mut(&format!("/queues/{priority}/{curve}/kmin")) {
                *kmin = 0.into();
            }
        }
        settings
    }

    /// The settings that a device has once it is given `wanted`.
    fn read_back(&self, wanted: &Value) -> Result<Value, Error> {
        let (dialect, hardware, headroom) = match &self.device {
            Device::Switch { dialect, hardware, headroom } => (dialect, hardware, headroom),
            Device::Nic { line_mbps } => return read_back_nic(wanted, *line_mbps),
        };
        let wanted = on_chip(wanted, hardware.profile)?;
        let Some(dialect) = *dialect else { return Ok(wanted) };
        let port = default_port_name(dialect, 0);
        let blank = Source::new("the export", &skeleton(dialect, std::slice::from_ref(&port)))?;
        let mut config = SwitchConfig::parse(dialect, &[&blank])?;
        let device = config.read(hardware, &mut ImportAccount::default())?;
        let changes = changes_to_reach(&device, &Targets::from([(port, wanted)]), *headroom)?;
        config.write(&changes, hardware, &mut Vec::new())?;
        let device = config.read(hardware, &mut ImportAccount::default())?;
        device.resolve_port(&device.ports[0])
    }
}

fn read_back_nic(wanted: &Value, line_mbps: u64) -> Result<Value, Error> {
    let mut wanted = wanted.clone();
    for key in UP_TO_LINE_RATE {
        let rate = &mut wanted["dcqcn"][key];
        *rate = rate.as_u64().map(|mbps| mbps.min(line_mbps)).into();
    }
    let script = nic::commands(None, (&decode(&wanted)?, &Value::Null)).join("\n");
    let device = nic::read(&[&Source::new("the export", &script)?], &mut ImportAccount::default())?;
    resolve_settings("nic", &[&json!({ "profile": wanted["profile"] }), &device.global])
}

/// The least and the greatest power of two that a chip takes as an alpha: those of EOS and Junos
/// for Broadcom's, and those of NVUE for Spectrum.
fn alpha_exponents(chip: Option<SwitchProfile>) -> Option<(i32, i32)> {
    use SwitchProfile::*;
    match chip? {
        Trident3 | Tomahawk3 | Tomahawk4 | Tomahawk5 => Some((-7, 3)),
        Spectrum3 | Spectrum4 => Some((-7, 6)),
        DeepBuffer | Ns3Hpcc => None,
    }
}

/// `settings` with each finite alpha at the nearest that the chip has.
fn on_chip(settings: &Value, chip: Option<SwitchProfile>) -> Result<Value, Error> {
    let Some((least, most)) = alpha_exponents(chip) else { return Ok(settings.clone()) };
    let mut settings = settings.clone();
    for (priority, part) in (0..8).flat_map(|each| ["pfc", "ingress", "egress"].map(|p| (each, p)))
    {
        if let Some(slot) = settings.pointer_mut(&format!("/queues/{priority}/{part}/alpha"))
            && let Ok(alpha) = decode::<Alpha>(slot)
            && alpha != Alpha::UNLIMITED
        {
            *slot = json!(Alpha(2f64.powi(alpha.nearest_exponent(least, most))));
        }
    }
    Ok(settings)
}
