//! Junos's two forms, braces and `set` commands, as one list of statements.

use std::rc::Rc;

use super::bindings::COS;
use crate::interop::devices::common::words::{numbered_lines, without_prompt};
use crate::interop::devices::common::{Config, Dialect, Location, error_at};
use crate::scenario::{Error, Source};

const DEEPEST: usize = 64;

/// Its place, whether it takes away, and its words.
type Statement = (Location, bool, Vec<String>);

pub(crate) fn parse(sources: &[&Source]) -> Result<Config, Error> {
    let mut statements = Vec::new();
    sources.iter().try_for_each(|source| statements_of(source, &mut statements))?;
    let applied = std::collections::HashSet::<String>::from_iter(statements.iter().filter_map(
        |(_, _, words)| words.iter().skip_while(|word| *word != "apply-groups").nth(1).cloned(),
    ));
    // What a group gives yields to what is said outside it.
    statements.sort_by_key(|(_, _, words)| words[0] != "groups");
    let mut config = Config::new(Dialect::Junos);
    for (place, removes, words) in &statements {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let words = match words[..] {
            ["groups", name, ref rest @ ..] if applied.contains(name) => rest,
            ["groups", _, COS, ..] => {
                config.add(place, &vec![words[..2].join(" ")], &words[2..].join(" "))?;
                continue;
            }
            _ => &words,
        };
        let depth = match words {
            [COS, "classifiers", ..] => 4,
            [COS, "forwarding-classes" | "shared-buffer", ..] => 2,
            [COS, ..] => 3,
            ["interfaces", name, rest @ ..] if !name.starts_with("interface-") => {
                let is_physical =
                    ["et-", "xe-", "ge-", "<"].iter().any(|kind| name.starts_with(kind));
                if is_physical && !*removes {
                    config.open_section(&vec![format!(
                        "interfaces {}",
                        name.trim_matches(['<', '>'])
                    )]);
                }
                let is_relevant = rest.first() != Some(&"description")
                    && rest.iter().any(|word| {
                        [
                            "mtu",
                            "802.3ad",
                            "number-of-sub-ports",
                            "flow-control",
                            "configured-flow-control",
                        ]
                        .contains(word)
                    });
                if !(is_relevant || *removes && rest.is_empty()) {
                    continue;
                }
                2
            }
            ["interfaces", _, _, rest @ ..] if rest.contains(&"mtu") => 3,
            ["firewall", ..] if words.contains(&"forwarding-class") => 1,
            _ => continue,
        };
        let (section, rest) = words.split_at(depth.min(words.len()));
        let section = section.join(" ").replace(['<', '>'], "");
        match (*removes, rest.join(" ")) {
            (true, rest) if rest.is_empty() => config.remove_sections(&section),
            (true, rest) => config.add(place, &vec![section], &format!("no {rest}"))?,
            (false, rest) if rest.starts_with("description") => {}
            (false, rest) => config.add(place, &vec![section], &rest)?,
        }
    }
    Ok(config)
}

fn statements_of(source: &Source, all: &mut Vec<Statement>) -> Result<(), Error> {
    let file: Rc<str> = source.name.as_str().into();
    // The words of each open brace, and those of the statement so far.
    let mut open = Vec::<Vec<String>>::new();
    let mut words = Vec::<String>::new();
    let mut in_comment = false;
    for (number, raw) in numbered_lines(&source.text) {
        let (prompt, line) = without_prompt(raw);
        let place = (file.clone(), number);
        let tokens = tokens(line, &mut in_comment);
        match tokens.first().map(String::as_str) {
            Some(verb @ ("set" | "delete" | "deactivate")) if open.is_empty() => {
                add(all, &place, verb != "set", &tokens[1..])
            }
            // `show configuration class-of-service` prints what is under that.
            Some("show") if prompt.is_some() => {
                open = Vec::from_iter(
                    tokens
                        .iter()
                        .any(|word| word == COS)
                        .then(|| vec![COS.into()])
                        .filter(|_| !line.contains("display set")),
                )
            }
            _ if prompt.is_some()
                || line.starts_with("[edit")
                || line.starts_with("{master")
                || line.starts_with("{primary") =>
            {
                open.clear()
            }
            _ => {
                for token in tokens {
                    match token.as_str() {
                        "{" if open.len() == DEEPEST => return Err(error_at(&place, "its braces are nested too deeply; give the configuration as Junos prints it".into())),
                        "{" => open.push(std::mem::take(&mut words)),
                        "}" => _ = open.pop(),
                        ";" => {
                            let whole = Vec::from_iter(open.iter().flatten().chain(&words).filter(|word| !["replace:", "protect:"].contains(&word.as_str())).cloned());
                            if !whole.iter().any(|word| word == "inactive:") {
                                add(all, &place, false, &whole);
                            }
                            words.clear();
                        }
                        _ => words.push(token),
                    }
                }
                // Only a list goes on over lines. Other loose words are a title, or a terminal's.
                if !words.iter().any(|word| word == "[") || words.len() > 4096 {
                    words.clear();
                }
            }
        }
    }
    if open.iter().flatten().any(|word| word != COS) {
        return Err(error_at(
            &(file, 0),
            format!(
                "it ends inside `{}`, so it has been cut short; give the whole configuration",
                open[0].first().map_or("", String::as_str)
            ),
        ));
    }
    Ok(())
}

/// A list gives a statement for each of its items.
fn add(all: &mut Vec<Statement>, place: &Location, removes: bool, words: &[String]) {
    let is_wanted = words
        .iter()
        .take(3)
        .any(|word| [COS, "interfaces", "firewall", "apply-groups"].contains(&word.as_str()));
    match words.iter().position(|word| word == "[").filter(|_| is_wanted) {
        Some(start) => {
            all.extend(words[start + 1..].iter().take_while(|word| *word != "]").map(|item| {
                (
                    place.clone(),
                    removes,
                    [&words[..start.min(DEEPEST)], std::slice::from_ref(item)].concat(),
                )
            }))
        }
        None if is_wanted => all.push((place.clone(), removes, words.into())),
        None => {}
    }
    all.pop_if(|(_, _, words)| words.is_empty());
}

fn tokens(line: &str, in_comment: &mut bool) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        let (token, after) = match rest.as_bytes() {
            _ if *in_comment => {
                *in_comment = !rest.contains("*/");
                ("", rest.split_once("*/").map_or("", |(_, after)| after))
            }
            [b'/', b'*', ..] => {
                *in_comment = true;
                ("", &rest[2..])
            }
            [b'#', ..] => ("", ""),
            [b'{' | b'}' | b';' | b'[' | b']', ..] => rest.split_at(1),
            [b'"', ..] => {
                let end = rest
                    .match_indices('"')
                    .skip(1)
                    .map(|(place, _)| place)
                    .find(|&place| !rest[..place].ends_with('\\'))
                    .unwrap_or(rest.len());
                // Only names matter among what is quoted, and those have no punctuation.
                (
                    Some(&rest[1..end])
                        .filter(|text| !text.contains([' ', '{', '}', ';', '[', ']']))
                        .unwrap_or("\"\""),
                    rest.get(end + 1..).unwrap_or_default(),
                )
            }
            _ => rest.split_at(
                rest.find(|c: char| c.is_whitespace() || "{};[]".contains(c)).unwrap_or(rest.len()),
            ),
        };
        tokens.extend((!token.is_empty()).then(|| token.to_owned()));
        rest = after.trim_start();
    }
    tokens
}
