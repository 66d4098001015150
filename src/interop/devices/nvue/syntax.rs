//! `nv set` commands, and the YAML of `nv config show`, as one list of statements.

use std::rc::Rc;

use saphyr::MarkedYaml;

use crate::interop::devices::common::words::{
    expand_interfaces, number_list, numbered_lines, without_prompt,
};
use crate::interop::devices::common::{Config, Dialect, Location, error_at};
use crate::interop::yaml;
use crate::scenario::{Error, Source};

/// Each takes a list, and is given one of its items in each statement.
const LISTS: [(&str, u8); 4] =
    [("traffic-class", 8), ("switch-priority", 8), ("dscp", 64), ("pcp", 8)];

pub(crate) fn parse(sources: &[&Source]) -> Result<Config, Error> {
    let mut config = Config::new(Dialect::Nvue);
    for source in sources {
        let (file, mut has_commands): (Rc<str>, _) = (source.name.as_str().into(), false);
        for (number, line) in numbered_lines(&source.text) {
            if let ["nv", verb @ ("set" | "unset"), ref words @ ..]
            | ["sudo", "nv", verb @ ("set" | "unset"), ref words @ ..] =
                Vec::from_iter(without_prompt(line).1.split_whitespace())[..]
            {
                add(&mut config, &(file.clone(), number), verb == "unset", words)?;
                has_commands = true;
            }
        }
        let start = numbered_lines(&source.text)
            .position(|(_, line)| line.starts_with("- header:") || line.starts_with("- set:"));
        match (has_commands, start) {
            (true, _) => {}
            (_, Some(start)) => {
                let own = numbered_lines(&source.text).map(|(number, line)| {
                    if number > start && (line.starts_with([' ', '-']) || line.is_empty()) {
                        line
                    } else {
                        ""
                    }
                });
                let document = yaml::load(source, &Vec::from_iter(own).join("\n"))?;
                let sets = document
                    .data
                    .as_sequence()
                    .into_iter()
                    .flatten()
                    .filter_map(|item| item.data.as_mapping_get("set"));
                sets.into_iter().try_for_each(|set| {
                    walk(&mut config, &file, set, set.span.start.line(), &mut Vec::new())
                })?;
            }
            _ => {
                let cause = match () {
                    () if source.text.contains("operational") => {
                        "this is the output of `nv show`, which rounds sizes and has only a part of the settings"
                    }
                    () if source.text.contains("port_group_list") => {
                        "this is qos_features.conf, which NVUE writes and which is not read"
                    }
                    () => "it has no `nv set` command, and is not NVUE's YAML",
                };
                return Err(error_at(
                    &(file, 0),
                    format!(
                        "{cause}; give the output of `nv config show`, with or without `-o commands`"
                    ),
                ));
            }
        }
    }
    Ok(config)
}

fn walk(
    config: &mut Config,
    file: &Rc<str>,
    node: &MarkedYaml,
    line: usize,
    path: &mut Vec<String>,
) -> Result<(), Error> {
    let entries = node.data.as_mapping().filter(|entries| !entries.is_empty());
    for (key, child) in entries.into_iter().flatten() {
        path.push(yaml::text(key).unwrap_or_default());
        walk(config, file, child, key.span.start.line(), path)?;
        path.pop();
    }
    let value = yaml::text(node);
    match entries {
        None => add(
            config,
            &(file.clone(), line),
            false,
            &Vec::from_iter(path.iter().chain(&value).map(String::as_str)),
        ),
        Some(_) => Ok(()),
    }
}

fn add(config: &mut Config, place: &Location, removes: bool, words: &[&str]) -> Result<(), Error> {
    let at = |message| error_at(place, message);
    let (sections, rest) = match words {
        ["interface", names, rest @ ..] => {
            let sections = Vec::from_iter(
                expand_interfaces(names)
                    .map_err(at)?
                    .iter()
                    .map(|name| format!("interface {name}")),
            );
            sections
                .iter()
                .filter(|section| section.contains(" swp") && !removes)
                .for_each(|section| config.open_section(&vec![section.clone()]));
            if !matches!(rest, ["qos", ..] | ["link", "mtu", ..] | ["bond", "member", ..]) {
                return Ok(());
            }
            (sections, rest)
        }
        ["qos", feature @ ("roce" | "pfc-watchdog"), rest @ ..] => {
            (vec![format!("qos {feature}")], rest)
        }
        ["qos", feature, name, rest @ ..] => (vec![format!("qos {feature} {name}")], rest),
        ["qos", ..] => (vec![words.join(" ")], &[][..]),
        _ => return Ok(()),
    };
    let expanded = match rest {
        [key, items, tail @ ..]
            if let Some((_, limit)) = LISTS.iter().find(|(own, _)| own == key) =>
        {
            // One command may set several keys.
            let pairs = || {
                if tail.len() % 2 == 0 && !tail.is_empty() {
                    Vec::from_iter(tail.chunks(2).take(8))
                } else {
                    vec![tail]
                }
            };
            number_list(&[items], *limit)
                .map_err(at)?
                .iter()
                .flat_map(|item| {
                    pairs().into_iter().map(move |pair| {
                        format!("{key} {item} {}", pair.join(" ")).trim_end().into()
                    })
                })
                .collect()
        }
        _ => vec![rest.join(" ")],
    };
    for (section, text) in
        sections.iter().flat_map(|section| expanded.iter().map(move |text| (section, text)))
    {
        match removes {
            true if text.is_empty() => config.remove_sections(section),
            true => config.add(place, &vec![section.clone()], &format!("no {text}"))?,
            false => config.add(place, &vec![section.clone()], text)?,
        }
    }
    Ok(())
}
