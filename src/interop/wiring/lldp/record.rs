//! One neighbour, and the labels under which each system gives its fields.

use crate::interop::rows::at_line;
use crate::interop::wiring::table;
use crate::scenario::{Error, Source};
use crate::units::Rate;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Field {
    LocalPort,
    SystemName,
    ChassisId,
    PortId,
    PortDescription,
    Speed,
    Other,
}

/// Labels without their case, spaces and punctuation.
const LABELS: [(Field, &str); 7] = [
    (
        Field::LocalPort,
        "localport localportid localintf localinterface port interface lportid locportid lldplocalportid lldplocalinterface",
    ),
    (
        Field::SystemName,
        "remotedevice neighbordeviceid neighbordevice deviceid systemname sysname remotehost remhostname lldpremotesystemname",
    ),
    (Field::ChassisId, "chassisid remchassisid lldpremotechassisid"),
    (
        Field::PortId,
        "remoteportid neighborportid neighborport portid portinfo remoteport remportid lldpremoteportid",
    ),
    (Field::PortDescription, "remoteportdescr portdescr portdescription lldpremoteportdescription"),
    (Field::Speed, "speed"),
    (Field::Other, "parentinterface holdtime capability ttl"),
];

impl Field {
    pub fn of(label: &str) -> Option<Self> {
        let label = label.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let known = LABELS.iter().find(|(_, labels)| labels.split(' ').any(|own| own == label));
        known.map(|(field, _)| *field)
    }
}

/// The fields of one neighbour, as they were printed.
#[derive(Debug, Default)]
pub(super) struct Record {
    pub line: usize,
    pub fields: Vec<(Field, String)>,
}

/// What one device sees on one of its ports.
#[derive(Debug)]
pub(crate) struct Neighbour<'a> {
    pub source: &'a Source,
    pub line: usize,
    pub device: String,
    pub port: String,
    /// The system's name, or else its chassis ID.
    pub peer: String,
    pub peer_port: Option<String>,
    /// The peer gave a MAC address for its port, as Linux hosts do.
    pub gave_mac: bool,
    pub rate: Option<Rate>,
}

/// `00:1c:73:ee:c0:46`, or `001c.73ee.c046`.
pub(super) fn is_mac(text: &str) -> bool {
    let digits = text.replace([':', '.', '-'], "");
    digits.len() == 12 && digits != text && digits.chars().all(|c| c.is_ascii_hexdigit())
}

impl Record {
    pub fn get(&self, field: Field) -> Option<&str> {
        let values = self.fields.iter().filter(|(own, _)| *own == field);
        let mut values = values.map(|(_, value)| value.trim().trim_matches('"'));
        values.find(|value| {
            !["", "-", "n/a", "null", "not advertised"].contains(&&*value.to_lowercase())
        })
    }

    pub fn into_neighbour<'a>(
        self,
        source: &'a Source,
        device: &str,
    ) -> Result<Neighbour<'a>, Error> {
        let peer = self.get(Field::SystemName).or(self.get(Field::ChassisId));
        let (Some(port), Some(peer)) = (self.get(Field::LocalPort), peer) else {
            let cause = "this LLDP neighbour lacks its local port or its name";
            return Err(at_line(
                source,
                self.line,
                cause,
                "save the output whole, with its lines unwrapped",
            ));
        };
        let id = self.get(Field::PortId);
        let gave_mac = id.is_some_and(is_mac);
        // A MAC address or an SNMP index names no interface, and then the description often does.
        let description = self.get(Field::PortDescription).filter(|text| !text.contains(' '));
        let peer_port = match id {
            Some(index) if index.parse::<u32>().is_ok() => description.or(id),
            Some(name) if !gave_mac => Some(name),
            _ => description,
        };
        // Old Junos lists an interface's unit 0.
        let physical = |name: &str| name.strip_suffix(".0").unwrap_or(name).to_owned();
        Ok(Neighbour {
            source,
            line: self.line,
            device: device.into(),
            port: physical(port),
            peer: peer.into(),
            peer_port: peer_port.map(physical),
            gave_mac,
            rate: self.get(Field::Speed).and_then(|speed| table::rate(speed, "").ok()),
        })
    }
}
