//! Tells which system a configuration is from, so that a wrong one is refused by name.

use std::collections::HashSet;

use super::words::{numbered_lines, without_prompt};
use crate::interop::rows::in_file;
use crate::scenario::dialect::Dialect;
use crate::scenario::{Error, Source};

/// A system's name, its importer if it has one, and the starts of lines that are typical of it.
/// The starts are in lower case with `|` between them, and `*` stands for the rest of a word.
type System = (&'static str, Option<Dialect>, &'static str);

/// A start that two systems share is listed for both, so that it favours neither.
const SYSTEMS: [System; 14] = [
    (
        "Arista EOS",
        Some(Dialect::Eos),
        "! device:|! boot system|qos profile|service-profile|tx-queue|uc-tx-queue|qos trust cos|\
         qos map * * to|priority-flow-control on|priority-flow-control priority * no-drop|\
         priority-flow-control pause watchdog|platform trident|transceiver qsfp|vrf instance|\
         service routing protocols|management api|ip hardware fib|interface management1*|\
         policy-map type quality-of-service",
    ),
    (
        "Cisco NX-OS",
        Some(Dialect::Nxos),
        "!command: show|feature|switchname|vdc|boot nxos|vrf context|system qos|pause pfc-cos|\
         class type network-qos|class type queuing|policy-map type network-qos|\
         policy-map type queuing|service-policy type queuing|service-policy type network-qos|\
         priority-flow-control watch-dog-interval|bandwidth remaining percent|hardware profile dlb|\
         interface mgmt0|set qos-group",
    ),
    (
        "Junos",
        Some(Dialect::Junos),
        "set class-of-service|set interfaces|set system|set groups|set forwarding-options|\
         class-of-service {|interfaces {|system {|forwarding-classes {",
    ),
    ("Cumulus Linux's NVUE", Some(Dialect::Nvue), "nv set|nv unset|sudo nv|- set:|- header:"),
    (
        "SONiC's config_db.json",
        Some(Dialect::Sonic),
        "\"device_metadata*|\"port\"*|\"port_qos_map*|\"buffer_pool*|\"wred_profile*|\"queue*",
    ),
    (
        "a host's NIC",
        Some(Dialect::Nic),
        "dcbx mode:|priority trust state:|pfc configuration:|nccl_*|export nccl_*|mlnx_qos",
    ),
    (
        "Huawei VRP",
        None,
        "sysname|return|undo|jumboframe enable|!software version|dcb pfc|drop-profile|\
         qos queue * wred|qos queue * ecn|interface eth-trunk*|interface 10ge*|interface 25ge*|\
         interface 100ge*|interface 200ge*|interface 400ge*|diffserv domain",
    ),
    (
        "H3C Comware",
        None,
        "sysname|return|undo|jumboframe enable|priority-flow-control enable|qos wred|qos wfq|\
         priority-flow-control no-drop dot1p|port link-mode|interface bridge-aggregation*|\
         interface hundredgige1/0/*|interface twenty-fivegige*|interface fourhundredgige1/0/*",
    ),
    (
        "Dell OS9",
        None,
        "dcb-map|dcb enable|priority-pgid|priority-group * bandwidth|stack-unit|\
         interface tengigabitethernet *|interface fortygige *|interface hundredgige *|\
         interface twentyfivegige *|interface managementethernet",
    ),
    (
        "Dell OS10",
        None,
        "! version 10.*|system qos|policy-map type network-qos|policy-map type queuing|\
         set qos-group|service-policy input type|service-policy output type|trust-map|\
         qos-map traffic-class|pfc-cos|ets mode|interface breakout * map|system-user linuxadmin|\
         random-detect color|interface mgmt1/1/1|class-map type application|match queue",
    ),
    (
        "Dell's sonic-cli",
        None,
        "qos wred-policy|qos scheduler-policy|qos map dscp-tc|qos map tc-queue|qos-map dscp-tc|\
         qos-map tc-queue|roce enable|interface-naming|scheduler-policy|buffer init|\
         priority-flow-control watchdog|queue * wred-policy",
    ),
    (
        "NVIDIA Onyx",
        None,
        "## running database|## active saved database|dcb priority-flow-control|traffic pool|\
         interface ethernet * traffic-class|interface ethernet * qos|interface ethernet * dcb|\
         interface ethernet * mtu|roce lossless|roce semi-lossless|roce lossy|qos trust l3|\
         traffic-class * congestion-control",
    ),
    (
        "Aruba AOS-CX",
        None,
        "!version arubaos-cx|qos queue-profile|qos schedule-profile|qos threshold-profile|\
         apply qos|flow-control priority|map queue * local-priority",
    ),
    ("Cisco IOS", None, "mls qos|interface gigabitethernet*|boot-start-marker|!! ios xr"),
];

fn starts_like(line: &str, start: &str) -> bool {
    let mut words = line.split_whitespace();
    start.split(' ').all(|pattern| {
        words.next().is_some_and(|word| {
            pattern.strip_suffix('*').map_or(word == pattern, |stem| word.starts_with(stem))
        })
    })
}

/// The refusal of a file that has more kinds of line of another system than of `dialect`.
pub(crate) fn other_system(dialect: Dialect, source: &Source) -> Option<Error> {
    let text = source.text.to_lowercase();
    let lines = HashSet::<_>::from_iter(
        numbered_lines(&text).map(|(_, line)| without_prompt(line).1.trim()),
    );
    let score = |starts: &str| {
        let is_found = |start: &&str| {
            lines.iter().any(|line| line.starts_with(&start[..1]) && starts_like(line, start))
        };
        starts.split('|').filter(is_found).count()
    };
    let own = SYSTEMS.iter().find(|system| system.1 == Some(dialect))?.0;
    let (name, importer, _) =
        SYSTEMS.iter().rev().max_by_key(|system| (score(system.2), system.0 == own))?;
    let remedy = match importer {
        Some(importer) => format!("use `rocelab import {importer}`"),
        None if name.contains("sonic") => {
            "give the switch's config_db.json to `import sonic`".into()
        }
        None => format!("{name} is not read, so write its settings in the scenario's `switch`"),
    };
    let cause = format!("this is not a configuration of {own}: it looks like one of {name}");
    (*name != own).then(|| in_file(source, cause, remedy))
}
