//! A scenario's settings in a device's own syntax: all of them, or the change from a configuration.

mod change;
mod difference;

pub(super) use change::Change;
use difference::{Leaves, Shortfalls};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::settings::resolved;
use super::{Device, Dialect, Hardware, ImportAccount, Parsed, eos, junos, nic, nvue, nxos, sonic};
use crate::fabric::Fabric;
use crate::scenario::{Document, Error, Source, decode, json, profile};
use crate::topology::{NodeId, PortId};

#[derive(Debug)]
pub(crate) struct Export {
    /// The node whose settings these are.
    pub node: String,
    /// All the settings, or the change.
    pub text: String,
    pub rollback: Option<String>,
    /// What was rounded, could not be expressed, or was chosen.
    pub notes: Vec<String>,
}

pub(crate) struct Request<'a> {
    pub dialect: Dialect,
    pub document: &'a Document,
    pub node: Option<&'a str>,
    /// The starting point, if there is one.
    pub from: &'a [&'a Source],
    /// The device's ports, where there is none.
    pub ports: Option<Vec<String>>,
    pub rate: Option<crate::units::Rate>,
}

pub(crate) fn export(request: &Request) -> Result<Export, Error> {
    let fabric = Fabric::resolve(request.document)?;
    let is_nic = request.dialect == Dialect::Nic;
    let topology = &fabric.topology;
    let mut notes = Vec::new();
    let nodes = if is_nic { topology.hosts() } else { topology.switches() };
    let own = request.from.iter().find_map(|source| topology.id(&super::hostname(source)?));
    let node = request
        .node
        .map_or(own.or(Some(nodes.start)), |name| topology.id(name))
        .filter(|node| nodes.contains(node));
    let node = node.ok_or_else(|| {
        Error::new(
            "--node",
            format!("the scenario has no such {}", if is_nic { "host" } else { "switch" }),
            "name one of its nodes",
        )
    })?;
    if request.node.is_none()
        && own.is_none()
        && let Some(other) =
            nodes.into_iter().find(|&other| fabric.settings_of(other) != fabric.settings_of(node))
    {
        notes.push(format!(
            "{} has other settings than {}, which is exported; --node chooses",
            topology.name(other),
            topology.name(node)
        ));
    }
    let (text, rollback) = if is_nic {
        host(request, &fabric, node, &mut notes)?
    } else {
        switch(request, &fabric, node, &mut notes)?
    };
    let notes = indexmap::IndexSet::<_>::from_iter(notes).into_iter().collect();
    Ok(Export { node: topology.name(node).into(), text, rollback, notes })
}

fn host(
    request: &Request,
    fabric: &Fabric,
    node: NodeId,
    notes: &mut Vec<String>,
) -> Result<(String, Option<String>), Error> {
    let wanted = fabric.settings_of(node);
    let workloads = &request.document.workloads;
    let first = workloads.iter().find(|each| each.is_job()).unwrap_or(&workloads[0]);
    let mut traffic = json!({ "dscp": first.common().dscp, "queue_pairs": json(first)["queue_pairs"], "pcp": json(first)["pcp"] });
    let read = |sources: &[&Source]| {
        let device = nic::read(sources, &mut ImportAccount::default())?;
        Ok::<_, Error>((
            resolved("nic", &[&json!({ "profile": wanted["profile"] }), &device.whole])?,
            device.traffic,
        ))
    };
    let start = (!request.from.is_empty()).then(|| read(request.from)).transpose()?;
    // What the host was not seen to set is left as it is, since it could not be put back.
    for (key, value) in traffic.as_object_mut().into_iter().flatten() {
        if start.as_ref().is_some_and(|(_, own)| own[key].is_null())
            && !value.take().is_null()
            && key == "dscp"
        {
            notes.push(format!(
                "the files do not show how the host marks its traffic; `{}` needs NCCL_IB_TC={}",
                first.common().name,
                4 * first.common().dscp + 2
            ));
        }
    }
    let new = decode(&wanted)?;
    let old = start
        .as_ref()
        .map(|(settings, traffic)| Ok::<_, Error>((decode(settings)?, traffic)))
        .transpose()?;
    let script = |lines: Vec<String>| {
        if lines.is_empty() {
            String::new()
        } else {
            format!(
                "# Source this as root with IF set to the NIC's interface. The sysfs files are those of NVIDIA's own driver.\n{}\n",
                lines.join("\n")
            )
        }
    };
    let text =
        script(nic::commands(old.as_ref().map(|(nic, traffic)| (nic, *traffic)), (&new, &traffic)));
    let after = Source::new("the export", &text)?;
    let (reached, _) = read(&Vec::from_iter(
        request.from.iter().copied().chain((!text.is_empty()).then_some(&after)),
    ))?;
    let mut shortfalls = Shortfalls::default();
    shortfalls.add("", &Leaves::new(&wanted), &Leaves::new(&reached));
    notes.extend(shortfalls.notes(request.dialect, 0));
    let Some((nic, own)) = old else { return Ok((text, None)) };
    let reported = nic::read(request.from, &mut ImportAccount::default())?.whole;
    let mut back = nic::commands(Some((&new, &traffic)), (&nic, own));
    for command in back.iter_mut().filter(|command| !nic::is_reported(command, &reported)) {
        *command = format!("# The files do not have the old value. With the default: {command}");
        notes.push("the files do not show all that the change replaces, so a part of the rollback is only comments; read those values before you apply it".into());
    }
    Ok((text, Some(script(back))))
}

fn switch(
    request: &Request,
    fabric: &Fabric,
    node: NodeId,
    notes: &mut Vec<String>,
) -> Result<(String, Option<String>), Error> {
    let dialect = request.dialect;
    let topology = &fabric.topology;
    let whole = fabric.settings_of(node);
    let numbers = 0..topology.ports(node).len() as PortId;
    let hardware = Hardware { profile: decode(&whole["profile"])?, rate: request.rate };
    let usual_name = |port: PortId| match dialect {
        Dialect::Sonic => format!("Ethernet{}", 8 * u32::from(port)),
        Dialect::Eos => format!("Ethernet{}/1", port + 1),
        Dialect::Nxos => format!("Ethernet1/{}", port + 1),
        Dialect::Junos => format!("et-0/0/{port}"),
        _ => format!("swp{}", port + 1),
    };
    let is_whole = request.from.is_empty();
    let names = request.ports.clone().or_else(|| numbers.clone().map(|port| topology.interface(node, port).map(String::from)).collect()).unwrap_or_else(|| {
        notes.extend(is_whole.then(|| format!("the scenario does not name its ports, so they are {} upward; --ports names them", usual_name(0))));
        numbers.clone().map(usual_name).collect()
    });
    if let Some(name) = names.iter().find(|name| {
        is_whole && !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/:.".contains(c))
    }) {
        return Err(Error::new(
            "",
            format!("`{name}` is not an interface's name"),
            "use letters, digits and - _ / : .",
        ));
    }
    let skeleton = match dialect {
        Dialect::Sonic => sonic::skeleton,
        Dialect::Eos => eos::skeleton,
        Dialect::Nxos => nxos::skeleton,
        Dialect::Junos => junos::skeleton,
        _ => nvue::skeleton,
    };
    let blank = Source::new("the export", &skeleton(&names))?;
    let alone = [&blank];
    let mut parsed = Parsed::new(dialect, if is_whole { &alone } else { request.from })?;
    let mut device = parsed.read(&hardware, &mut ImportAccount::default())?;
    if !is_whole
        && let Parsed::Statements(Dialect::Eos | Dialect::Nxos, config) = &parsed
        && super::blocks::ports(config).is_empty()
    {
        notes.push("the configuration has no Ethernet interface, so nothing that belongs to one can be changed; give all of it".into());
    }
    if is_whole && dialect == Dialect::Eos {
        notes.push("each port gets `no switchport`, which takes it out of any VLAN; with --from its mode is kept".into());
    }
    let number_of = |name: &str| match is_whole {
        true => names
            .iter()
            .position(|own| crate::topology::is_same_interface(own, name))
            .map(|place| place as PortId)
            .filter(|port| numbers.contains(port)),
        false => topology.port_named(node, name),
    };
    let targets = targets(&device, fabric, node, &number_of, notes)?;
    let headroom = std::array::from_fn(|priority| {
        let plan = fabric.switch(node);
        plan.ports
            .iter()
            .map(|port| u64::from(port.queues[priority].headroom) * u64::from(plan.buffer.cell))
            .max()
            .unwrap_or(0)
    });
    // An edit can move what it shares with others, which a second round puts right.
    for _ in 0..2 {
        let changes = Change::all(&device, &targets, headroom)?;
        match &mut parsed {
            Parsed::Sonic(database) => sonic::write(database, &changes, &hardware, notes)?,
            Parsed::Statements(Dialect::Junos, config) => {
                changes.iter().try_for_each(|change| junos::write(config, change, &hardware))?
            }
            Parsed::Statements(Dialect::Eos, config) => {
                changes.iter().for_each(|change| eos::write(config, change))
            }
            Parsed::Statements(Dialect::Nxos, config) => {
                changes.iter().for_each(|change| nxos::write(config, change))
            }
            Parsed::Statements(_, config) => {
                changes.iter().for_each(|change| nvue::write(config, change))
            }
        }
        device = parsed.read(&hardware, &mut ImportAccount::default())?;
    }
    let mut shortfalls = Shortfalls::default();
    for (own, ports) in device.groups() {
        let reached = Leaves::new(&resolved("switch", &[&device.whole, &own.patch])?);
        ports
            .iter()
            .filter_map(|(_, name)| Some((name, targets.get(*name)?)))
            .for_each(|(name, wanted)| shortfalls.add(name, &Leaves::new(wanted), &reached));
    }
    notes.extend(shortfalls.notes(dialect, targets.len()));
    let [change, rollback] = match &parsed {
        Parsed::Sonic(database) if is_whole => return Ok((database.whole(), None)),
        Parsed::Statements(_, config) if is_whole => return Ok((config.whole(), None)),
        Parsed::Sonic(database) => database.change(),
        Parsed::Statements(_, config) => config.change(),
    };
    Ok((change, Some(rollback)))
}

/// The whole settings that each of the device's ports is to have.
///
/// One that is a port of the scenario gets that port's. Any other gets what the scenario's commonest
/// port has changed from the device's commonest, wherever it had the same to begin with.
fn targets(
    device: &Device,
    fabric: &Fabric,
    node: NodeId,
    number_of: &dyn Fn(&str) -> Option<PortId>,
    notes: &mut Vec<String>,
) -> Result<IndexMap<String, Value>, Error> {
    let (groups, buffer, mut counts) = (
        device.groups(),
        fabric.settings_of(node)["buffer"].take(),
        IndexMap::<Value, usize>::new(),
    );
    let of_scenario = |port| {
        let mut settings = fabric.settings_at(node, port);
        settings["buffer"] = buffer.clone();
        settings
    };
    (0..fabric.topology.ports(node).len() as PortId)
        .for_each(|port| *counts.entry(of_scenario(port)).or_default() += 1);
    let usual = counts
        .iter()
        .rev()
        .max_by_key(|(_, count)| **count)
        .map_or(profile::device("switch", Value::Null), |(settings, _)| settings.clone());
    let start = resolved("switch", &[&device.whole, &groups[0].0.patch])?;
    let mut targets = IndexMap::new();
    for (own, ports) in groups {
        let now = resolved("switch", &[&device.whole, &own.patch])?;
        let (carried, left) = difference::carry(&start, &usual, &now);
        for (_, name) in ports {
            let number = number_of(name);
            if number.is_none() && counts.len() > 1 {
                notes.push("the node's ports differ, and a port that the scenario does not name gets the changes of the commonest".into());
            }
            if number.is_none()
                && !left.is_empty()
                && !notes.last().is_some_and(|note| note.contains(&left[0]))
            {
                notes.push(format!("{name} and any like it keep their own {}, which differed from the other ports' already", left.join(", ")));
            }
            targets.insert(
                name.into(),
                number.map_or(carried.clone(), |port| {
                    difference::carry(&now, &of_scenario(port), &now).0
                }),
            );
        }
    }
    Ok(targets)
}
