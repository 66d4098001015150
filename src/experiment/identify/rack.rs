//! The lab that experiments run in: four NICs and a switch like a scenario's own.

use serde_json::{Value, json};

use crate::experiment::fit::Devices;
use crate::fabric::Fabric;
use crate::fabric::port::QosTag;
use crate::results::measured::ChangedKeys;
use crate::scenario::VERSION;
use crate::scenario::path;
use crate::units::{Rate, Time};
use crate::{Error, Scenario};

pub(super) const HOSTS: &str = "host[0-3]";
/// The one setting that `replay` makes itself, on each queue pair.
pub(super) const PATH_MTU: &str = "nic.path_mtu";
const SWITCH: &str = "switch0";

/// One experiment, before it is put into a rack.
#[derive(Debug, Default)]
pub(super) struct Design {
    pub name: &'static str,
    pub description: &'static str,
    /// The endings of the keys that it determines, alone or with other experiments.
    pub shows: &'static [&'static str],
    /// The endings of keys that other experiments determine only with its help.
    pub supports: &'static [&'static str],
    /// What the lab must set on the switch and the NICs, by the scenario's keys.
    pub settings: Vec<(String, Value)>,
    /// Whether host2 and host3 are cabled to each other, and not to the switch.
    pub is_back_to_back: bool,
    pub workloads: Vec<Value>,
}

pub(super) struct Rack {
    devices: Devices,
    /// The marking and priority of the scenario's traffic, and of its CNPs.
    pub data: (QosTag, usize),
    pub urgent: (QosTag, usize),
    pub is_lossless: bool,
    pub path_mtu: u32,
    pub has_cnp_gap: bool,
}

impl Rack {
    pub fn like(scenario: &Scenario) -> Result<Self, Error> {
        let mut rack = Self {
            devices: Devices::of(scenario)?,
            data: Default::default(),
            urgent: Default::default(),
            is_lossless: false,
            path_mtu: 0,
            has_cnp_gap: false,
        };
        let flows = json!([{ "from": "host0", "to": "host1", "size": 1 }]);
        let workloads = vec![json!({ "kind": "flows", "flows": flows })];
        let idle = rack.scenario(&Design { workloads, ..Design::default() })?;
        let idle = Scenario::from_value("the lab's scenario", &idle)?;
        let fabric = Fabric::resolve(&idle.document)?;
        let nic = fabric.nic(0, 0);
        let switch = fabric.topology.leaf_of(0);
        let class = |tag| (tag, fabric.classifier(switch, 0).priority(nic.classify(tag).1));
        let is_lossless = |&(_, priority): &_| fabric.pause(switch, 0).is_lossless(priority);
        let workloads = scenario.document.workloads.iter().map(|workload| workload.common());
        let classes =
            Vec::from_iter(workloads.map(|own| class(QosTag { dscp: own.dscp, pcp: own.pcp })));
        rack.data = classes.iter().copied().find(is_lossless).unwrap_or(classes[0]);
        rack.is_lossless = is_lossless(&rack.data);
        rack.urgent = class(nic.cnp.qos_tag);
        rack.urgent.0.pcp = idle.document.nic.dcqcn.cnp_802p_prio.0 as u8;
        rack.path_mtu = nic.path_mtu;
        rack.has_cnp_gap = nic.cnp.gap > Time::ZERO;
        Ok(rack)
    }

    pub fn rate(&self) -> Rate {
        self.devices.wiring.rate
    }

    /// The bytes that a link carries in so many microseconds.
    pub fn bytes_in(&self, us: u64) -> u64 {
        (self.rate().as_bps() as u128 * us as u128 / 8_000_000).max(1) as u64
    }

    /// The whole microseconds that a link takes for so many bytes.
    pub fn us_for(&self, bytes: u64) -> u64 {
        self.rate().time_of(bytes).as_us().ceil() as u64
    }

    /// The scenario file of an experiment. What the lab must set is in overrides, and so apart from
    /// the devices as they are.
    pub fn scenario(&self, design: &Design) -> Result<Value, Error> {
        let Devices { nic, switch, wiring } = &self.devices;
        let links = match design.is_back_to_back {
            true => {
                json!([{ "from": "host[0-1]", "to": SWITCH }, { "from": "host2", "to": "host3" }])
            }
            false => json!([{ "from": HOSTS, "to": SWITCH }]),
        };
        let mut set = json!({});
        let mut own = json!({ "switch": switch, "nic": nic });
        for (key, value) in &design.settings {
            // The scenario's own value would have no effect, and `check` would say so.
            if let Some((parent, name)) = key.rsplit_once('.')
                && let Some(Value::Object(map)) =
                    own.pointer_mut(&format!("/{}", parent.replace('.', "/")))
            {
                map.shift_remove(name);
            }
            path::set(&mut set, key, value.clone())?;
        }
        let overrides = [("switch", SWITCH), ("nic", HOSTS)]
            .into_iter()
            .filter_map(|(section, on)| Some(json!({ "on": on, section: set.get(section)? })));
        let link = json!({ "rate": wiring.rate, "delay": wiring.delay });
        Ok(json!({
            "version": VERSION,
            "experiment": design.name,
            "description": design.description,
            "topology": { "kind": "graph", "hosts": HOSTS, "switches": SWITCH, "link": link, "links": links },
            "switch": own["switch"],
            "nic": own["nic"],
            "overrides": Vec::from_iter(overrides),
            "workloads": design.workloads,
        }))
    }
}

impl Design {
    /// What the lab must set, as `--set` spells it.
    pub fn settings_as_text(&self) -> ChangedKeys {
        let each = self.settings.iter().filter(|(key, _)| key != PATH_MTU);
        each.map(|(key, value)| (key.clone(), value.to_string().replace('"', ""))).collect()
    }
}
