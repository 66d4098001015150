//! Dumps of counters as results. NICs' are `ethtool -S`, `rdma statistic` as text or JSON, and `hw_counters` by `grep`.

use std::collections::HashMap;

use serde_json::Value;

use super::{Imported, in_file, lines, switches};
use crate::analysis::counters::{resets, rise, totals};
use crate::analysis::switch_counters;
use crate::results::measured::{Counters, Measured, Measurement, Point, Repeat};
use crate::results::{FORMAT, RunResult, Status};
use crate::scenario::{Error, Source, json};
use crate::topology::{canonical_interface, is_same_interface};

/// The name of a switch whose output gives none.
pub(crate) const SWITCH: &str = "switch";

/// By the device that the text names for each, or else under `usual`. A name that comes again is another
/// device's, as in several listings of ethtool. Other lines are passed over.
pub(crate) fn parse(text: &str, usual: &str) -> Counters {
    let mut counters = Counters::new();
    let mut section = String::new();
    let mut seen = HashMap::<(String, String), usize>::new();
    let mut add = |machine: &str, device: &str, name: &str, value: &str| {
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if let Some(value) = value.trim().replace(',', "").parse().ok().filter(|_| is_name) {
            let device = format!("{machine}{}", if device.is_empty() { usual } else { device });
            let times = *seen
                .entry((device.clone(), name.to_lowercase()))
                .and_modify(|times| *times += 1)
                .or_insert(1);
            let device = if times > 1 { format!("{device} #{times}") } else { device };
            counters.entry(device).or_default().insert(name.to_lowercase(), Some(value));
        }
    };
    if let Ok(links @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(text) {
        for link in links
            .as_array()
            .map_or(std::slice::from_ref(&links), Vec::as_slice)
            .iter()
            .filter_map(Value::as_object)
        {
            let device = link.get("ifname").and_then(Value::as_str).map_or(String::new(), |name| {
                format!("{name}/{}", link.get("port").unwrap_or(&1.into()))
            });
            link.iter()
                .filter(|(name, _)| !["port", "ifindex"].contains(&name.as_str()))
                .for_each(|(name, value)| add("", &device, name, &value.to_string()));
        }
        return counters;
    }
    for (_, line) in lines(text) {
        // pdsh and clush put the machine first, and list the machines in any order.
        let is_prefixed = |(first, rest): &(&str, &str)| {
            !first.contains([' ', '/']) && (rest.contains([':', '=']) || rest.starts_with("link "))
        };
        let (machine, line) = line
            .split_once(": ")
            .filter(is_prefixed)
            .map_or((String::new(), line), |(machine, rest)| (format!("{machine}/"), rest));
        let words = Vec::from_iter(line.split_whitespace());
        match (&words[..], line.rsplit_once([':', '='])) {
            (["link", device, pairs @ ..], _) => {
                section = (*device).into();
                pairs
                    .as_chunks()
                    .0
                    .iter()
                    .for_each(|[name, value]| add(&machine, device, name, value));
            }
            (["Port", port, ..], Some((_, ""))) => section = format!("{usual}/{port}"),
            (_, Some((path, value))) => match path.trim().rsplit_once('/') {
                None => add(&machine, &section, path.trim(), value),
                Some((folder, name)) if folder.ends_with("counters") || folder == "." => {
                    // .../infiniband/mlx5_0/ports/1/hw_counters
                    let (device, port) = folder.split_once("ports/").unwrap_or_default();
                    let device = device
                        .trim_end_matches('/')
                        .rsplit('/')
                        .next()
                        .filter(|name| !["", "."].contains(name));
                    add(
                        &machine,
                        &device.map_or(String::new(), |device| {
                            format!("{device}/{}", port.split('/').next().unwrap_or("1"))
                        }),
                        name,
                        value,
                    );
                }
                Some(_) => {}
            },
            ([name, value], None) => add(&machine, &section, name, value),
            _ => {}
        }
    }
    counters
}

/// Several commands' outputs, each file with the name of the switch that it is of unless its prompts say.
pub(crate) type Dump = Vec<(String, Source)>;

/// What counters of switches do not say.
#[derive(Debug)]
pub(crate) struct Context<'a> {
    pub lossless: &'a [u8],
    /// Names may end in `*`.
    pub uplinks: Option<&'a [String]>,
}

fn read(dump: &Dump) -> Result<Counters, Error> {
    let mut counters = Counters::new();
    for (name, source) in dump {
        let mut found = switches::parse(&source.text, name);
        if found.is_empty() {
            found = parse(&source.text, if name == SWITCH { "nic" } else { name });
        }
        if found.is_empty() {
            return Err(in_file(
                source,
                "there are no counters in it",
                "give the output of `ethtool -S`, `rdma statistic`, `grep . hw_counters/*`, or a switch's PFC, queue, ECN or watermark counters",
            ));
        }
        found.into_iter().for_each(|(device, own)| counters.entry(device).or_default().extend(own));
    }
    Ok(counters)
}

/// From pairs of dumps, before and after, or from one that counts since the last reset.
pub(crate) fn import(sources: &[Dump], context: &Context) -> Result<Imported, Error> {
    if sources.len() > 1 && sources.len() % 2 == 1 {
        return Err(Error::new(
            "",
            format!("{} files cannot be paired", sources.len()),
            "give a dump from before and one from after, for each device",
        ));
    }
    let mut counters = Counters::new();
    let mut notes = Vec::new();
    for (number, pair) in (1..).zip(sources.chunks(2)) {
        let after = read(&pair[pair.len() - 1])?;
        let mut before = read(&pair[0])?;
        if pair.len() == 1 {
            notes.push("with one dump, the counts are since the counters were last reset; give one from before a run too".into());
            before
                .values_mut()
                .flat_map(|each| each.values_mut())
                .for_each(|value| *value = Some(0));
        }
        let rises = rise(&before, &after);
        if rises.values().all(|each| each.is_empty()) {
            return Err(in_file(
                &pair[0][0].1,
                format!("it has no counter that {} has", pair[pair.len() - 1][0].1.name),
                "give each dump from before next to its own from after",
            ));
        }
        // Two machines may have devices of one name.
        counters.extend(rises.into_iter().map(|(device, each)| {
            (if sources.len() > 2 { format!("{number}:{device}") } else { device }, each)
        }));
    }
    let is_uplink = |port: &str| {
        context.uplinks.into_iter().flatten().any(|name| {
            name.strip_suffix('*').map_or(
                [port, port.rsplit_once('/').map_or(port, |(cage, _)| cage)]
                    .iter()
                    .any(|port| is_same_interface(name, port)),
                |start| {
                    canonical_interface(port).starts_with(&canonical_interface(start))
                        || port.starts_with(start)
                },
            )
        })
    };
    let ports = || counters.keys().filter_map(|place| place.rsplit(' ').next());
    if context.uplinks.is_some() && !ports().any(is_uplink) {
        return Err(Error::new(
            "--uplinks",
            "names no port in these files",
            format!(
                "they have {}",
                crate::analysis::some_of(Vec::from_iter(ports()).into_iter().map(String::from))
            ),
        ));
    }
    let of_switches = switch_counters::findings(
        &counters,
        context.lossless,
        context.uplinks.and(Some(&is_uplink)),
    );
    let totals = switch_counters::totals(&counters, totals(&counters, true));
    let findings = [of_switches, resets(&counters)].concat();
    notes.extend(
        (counters.len() > 1)
            .then(|| format!("the totals are sums over {} devices or ports", counters.len())),
    );
    notes.push(
        if switch_counters::has_any(&counters) {
            "the totals are of these switches alone, and PFC frames are those that they sent"
        } else {
            "pauses are those on these NICs' own links, and none between switches"
        }
        .into(),
    );
    let mut known = json(&totals);
    known.as_object_mut().expect("a record").retain(|key, _| {
        !["duration_us", "flows", "flows_completed", "payload_bytes"].contains(&key.as_str())
    });
    let repeat = Repeat {
        result: serde_json::json!({ "status": "complete", "totals": known }),
        counters,
        ..Repeat::default()
    };
    let point = Point { repeats: vec![repeat], findings: findings.clone(), ..Point::default() };
    let result = RunResult {
        format: FORMAT,
        status: Status::Complete,
        totals,
        findings,
        ..RunResult::default()
    };
    let measured = Measured { source: "counters".into(), scenario: None, points: vec![point] };
    Ok(Imported { measurement: Measurement { result, measured }, notes })
}
