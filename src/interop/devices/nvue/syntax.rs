//! `nv set` commands, and the YAML of `nv config show`, as one list of statements.

use std::rc::Rc;

use saphyr::MarkedYaml;

use super::adaptive::ADAPTIVE;
use crate::interop::devices::common::words::{
    ParseResult, expand_interfaces, number_list, numbered_lines, without_prompt,
};
use crate::interop::devices::common::{Config, Dialect, Location, bears_on_qos, error_at};
use crate::interop::devices::wrapped::unwrapped_lines;
use crate::interop::yaml;
use crate::scenario::{Error, Source};

/// Keys that take a list, each with the limit on its items. Each item gets a statement of its own.
const LISTS: [(&str, u8); 4] =
    [("traffic-class", 8), ("switch-priority", 8), ("dscp", 64), ("pcp", 8)];

pub(crate) fn parse(sources: &[&Source]) -> Result<Config, Error> {
    let mut config = Config::new(Dialect::Nvue);
    for source in sources {
        let file: Rc<str> = source.name.as_str().into();
        if !add_commands(&mut config, &file, &source.text)?
            && !add_yaml(&mut config, &file, source)?
        {
            return Err(unknown_format(file, &source.text));
        }
    }
    Ok(config)
}

/// Adds the `nv set` and `nv unset` commands. Returns whether the text has any.
fn add_commands(config: &mut Config, file: &Rc<str>, text: &str) -> Result<bool, Error> {
    let mut has_commands = false;
    let shell_words = ["sudo", "echo", "exit", "sleep", "set", "if", "fi", "for", "done", "else"];
    for (number, line) in unwrapped_lines(text, &["nv"], &shell_words) {
        // A long list of interfaces may have been wrapped at a comma.
        let line = without_prompt(&line).1.replace(", ", ",").replace(';', " ; ");
        let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let words = Vec::from_iter(words.map(|word| word.trim_matches(['"', '\''])));
        for command in words.split(|word| [";", "&&"].contains(word)) {
            // `sudo`, a time or a number of the shell's history may come first.
            let is = |word: &str, wanted| word.eq_ignore_ascii_case(wanted);
            let start = command
                .windows(2)
                .position(|pair| is(pair[0], "nv") && (is(pair[1], "set") || is(pair[1], "unset")));
            let Some(start) = start else { continue };
            let is_unset = is(command[start + 1], "unset");
            add_statement(config, &(file.clone(), number), is_unset, &command[start + 2..])?;
            has_commands = true;
        }
    }
    Ok(has_commands)
}

/// Adds the `set` items of `nv config show`. Returns whether the source is such YAML.
fn add_yaml(config: &mut Config, file: &Rc<str>, source: &Source) -> Result<bool, Error> {
    let Some(start) = numbered_lines(&source.text)
        .position(|(_, line)| line.starts_with("- header:") || line.starts_with("- set:"))
    else {
        return Ok(false);
    };
    // Prompts are blanked and not dropped, so that the lines keep their numbers.
    let lines = numbered_lines(&source.text).map(|(number, line)| {
        if number > start && (line.starts_with([' ', '-']) || line.is_empty()) { line } else { "" }
    });
    let document = yaml::load(source, &Vec::from_iter(lines).join("\n"))?;
    let items = document.data.as_sequence().into_iter().flatten();
    for set in items.filter_map(|item| item.data.as_mapping_get("set")) {
        add_yaml_node(config, file, set, set.span.start.line(), &mut Vec::new())?;
    }
    Ok(true)
}

fn unknown_format(file: Rc<str>, text: &str) -> Error {
    let cause = if text.contains("operational") {
        "this is the output of `nv show`, which rounds sizes and has only a part of the settings"
    } else if text.contains("port_group_list") {
        "this is qos_features.conf, which NVUE writes and which is not read"
    } else {
        "the file has no `nv set` command, and is not NVUE's YAML"
    };
    error_at(
        &(file, 0),
        format!("{cause}; give the output of `nv config show`, with or without `-o commands`"),
    )
}

/// Adds a statement for each leaf under `node`, whose keys so far are `path`.
fn add_yaml_node(
    config: &mut Config,
    file: &Rc<str>,
    node: &MarkedYaml,
    line: usize,
    path: &mut Vec<String>,
) -> Result<(), Error> {
    let entries = node.data.as_mapping().filter(|entries| !entries.is_empty());
    for (key, child) in entries.into_iter().flatten() {
        path.push(yaml::text(key).unwrap_or_default());
        add_yaml_node(config, file, child, key.span.start.line(), path)?;
        path.pop();
    }
    let value = yaml::text(node);
    match entries {
        None => add_statement(
            config,
            &(file.clone(), line),
            false,
            &Vec::from_iter(path.iter().chain(&value).map(String::as_str)),
        ),
        Some(_) => Ok(()),
    }
}

/// Adds the words after `nv set` or `nv unset`, if they bear on QoS.
fn add_statement(
    config: &mut Config,
    location: &Location,
    is_unset: bool,
    words: &[&str],
) -> Result<(), Error> {
    let locate = |message| error_at(location, message);
    let (sections, rest) = match words {
        ["interface", names, rest @ ..] => {
            let sections = Vec::from_iter(
                expand_interfaces(names)
                    .map_err(locate)?
                    .iter()
                    .map(|name| format!("interface {name}")),
            );
            sections
                .iter()
                .filter(|section| section.contains(" swp") && !is_unset)
                .for_each(|section| config.open_section(&vec![section.clone()]));
            let is_read =
                matches!(rest, ["link", "state" | "breakout", ..] | ["bond", "member", ..]);
            if !(is_read || bears_on_qos(rest) || is_unset) {
                return Ok(());
            }
            (sections, rest)
        }
        ["qos", feature @ ("roce" | "pfc-watchdog"), rest @ ..] => {
            (vec![format!("qos {feature}")], rest)
        }
        ["qos", feature, name, rest @ ..] => (vec![format!("qos {feature} {name}")], rest),
        ["qos", ..] => (vec![words.join(" ")], &[][..]),
        ["router", "adaptive-routing", rest @ ..] => (vec![ADAPTIVE.into()], rest),
        _ if bears_on_qos(words) || is_unset && !words.is_empty() => {
            let (section, rest) = words.split_at(words.len().min(2));
            (vec![section.join(" ")], rest)
        }
        _ => return Ok(()),
    };
    let expanded = expand_list(rest).map_err(locate)?;
    for (section, text) in
        sections.iter().flat_map(|section| expanded.iter().map(move |text| (section, text)))
    {
        match is_unset {
            true if text.is_empty() => config.remove_sections(section),
            true if !config.has_section(&[section]) => {}
            true => config.add(location, &vec![section.clone()], &format!("no {text}"))?,
            false => config.add(location, &vec![section.clone()], text)?,
        }
    }
    Ok(())
}

/// A statement for each item of the list that `rest` starts with, or else `rest` itself.
fn expand_list(rest: &[&str]) -> ParseResult<Vec<String>> {
    Ok(match rest {
        [key, items, tail @ ..]
            if let Some((_, limit)) = LISTS.iter().find(|(name, _)| name == key) =>
        {
            // One command may set several keys.
            let pairs = || {
                if tail.len() % 2 == 0 && !tail.is_empty() {
                    Vec::from_iter(tail.chunks(2).take(8))
                } else {
                    vec![tail]
                }
            };
            number_list(&[items], *limit)?
                .iter()
                .flat_map(|item| {
                    pairs().into_iter().map(move |pair| {
                        format!("{key} {item} {}", pair.join(" ")).trim_end().into()
                    })
                })
                .collect()
        }
        _ => vec![rest.join(" ")],
    })
}
