//! Junos's two forms, braces and `set` commands, as one list of statements.

use std::collections::HashSet;
use std::rc::Rc;

use super::bindings::COS;
use crate::interop::devices::common::words::{numbered_lines, without_prompt};
use crate::interop::devices::common::{Config, Dialect, Location, error_at};
use crate::scenario::{Error, Source};

/// The limit on nested braces.
const MAX_DEPTH: usize = 64;

/// A statement's location, whether it is a `delete` or `deactivate`, and its words.
type Statement = (Location, bool, Vec<String>);

pub(crate) fn parse(sources: &[&Source]) -> Result<Config, Error> {
    let mut statements = Vec::new();
    sources.iter().try_for_each(|source| collect_statements(source, &mut statements))?;
    let applied = HashSet::<String>::from_iter(statements.iter().filter_map(|(_, _, words)| {
        words.iter().skip_while(|word| *word != "apply-groups").nth(1).cloned()
    }));
    // Statements in groups come first, so that those outside override them.
    statements.sort_by_key(|(_, _, words)| words[0] != "groups");
    let mut config = Config::new(Dialect::Junos);
    for (location, is_delete, words) in &statements {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let words = match words[..] {
            ["groups", name, ref rest @ ..] if applied.contains(name) => rest,
            ["groups", _, COS, ..] => {
                config.add(location, &vec![words[..2].join(" ")], &words[2..].join(" "))?;
                continue;
            }
            _ => &words,
        };
        let section_words = match words {
            [COS, "classifiers", ..] => 4,
            [COS, "forwarding-classes" | "shared-buffer", ..] => 2,
            [COS, ..] => 3,
            ["interfaces", name, rest @ ..] if !name.starts_with("interface-") => {
                let is_physical =
                    ["et-", "xe-", "ge-", "<"].iter().any(|kind| name.starts_with(kind));
                if is_physical && !*is_delete {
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
                if !(is_relevant || *is_delete && rest.is_empty()) {
                    continue;
                }
                2
            }
            ["interfaces", _, _, rest @ ..] if rest.contains(&"mtu") => 3,
            ["firewall", ..] if words.contains(&"forwarding-class") => 1,
            _ => continue,
        };
        let (section, rest) = words.split_at(section_words.min(words.len()));
        let section = section.join(" ").replace(['<', '>'], "");
        match (*is_delete, rest.join(" ")) {
            (true, rest) if rest.is_empty() => config.remove_sections(&section),
            (true, rest) => config.add(location, &vec![section], &format!("no {rest}"))?,
            (false, rest) if rest.starts_with("description") => {}
            (false, rest) => config.add(location, &vec![section], &rest)?,
        }
    }
    Ok(config)
}

/// Appends a file's statements to `statements`, each with the words of the braces around it.
fn collect_statements(source: &Source, statements: &mut Vec<Statement>) -> Result<(), Error> {
    let file: Rc<str> = source.name.as_str().into();
    let mut braces = Braces::default();
    let mut in_comment = false;
    for (number, raw) in numbered_lines(&source.text) {
        let (prompt, line) = without_prompt(raw);
        let location = (file.clone(), number);
        let tokens = tokens(line, &mut in_comment);
        match tokens.first().map(String::as_str) {
            Some(verb @ ("set" | "delete" | "deactivate")) if braces.open.is_empty() => {
                push_statement(statements, &location, verb != "set", &tokens[1..])
            }
            // `show configuration class-of-service` prints what is under that.
            Some("show") if prompt.is_some() => {
                let is_under_cos =
                    tokens.iter().any(|word| word == COS) && !line.contains("display set");
                braces.open = Vec::from_iter(is_under_cos.then(|| vec![COS.into()]));
            }
            _ if prompt.is_some()
                || line.starts_with("[edit")
                || line.starts_with("{master")
                || line.starts_with("{primary") =>
            {
                braces.open.clear()
            }
            _ => braces.read_line(tokens, &location, statements)?,
        }
    }
    if braces.open.iter().flatten().any(|word| word != COS) {
        return Err(error_at(
            &(file, 0),
            format!(
                "the file ends inside `{}`, so it has been cut short; give the whole configuration",
                braces.open[0].first().map_or("", String::as_str)
            ),
        ));
    }
    Ok(())
}

/// The state of reading the form with braces.
#[derive(Default)]
struct Braces {
    /// The words before each open brace.
    open: Vec<Vec<String>>,
    /// The words of the statement so far.
    words: Vec<String>,
}

impl Braces {
    fn read_line(
        &mut self,
        tokens: Vec<String>,
        location: &Location,
        statements: &mut Vec<Statement>,
    ) -> Result<(), Error> {
        let Self { open, words } = self;
        for token in tokens {
            match token.as_str() {
                "{" if open.len() == MAX_DEPTH => {
                    let message = "the braces are nested too deeply; give the configuration as Junos prints it";
                    return Err(error_at(location, message.into()));
                }
                "{" => open.push(std::mem::take(words)),
                "}" => _ = open.pop(),
                ";" => {
                    let is_tag = |word: &String| ["replace:", "protect:"].contains(&word.as_str());
                    let path = open.iter().flatten().chain(&*words).filter(|word| !is_tag(word));
                    let path = Vec::from_iter(path.cloned());
                    if !path.iter().any(|word| word == "inactive:") {
                        push_statement(statements, location, false, &path);
                    }
                    words.clear();
                }
                _ => words.push(token),
            }
        }
        // Only a list goes on over lines. Other loose words are a title, or a terminal's output.
        if !words.iter().any(|word| word == "[") || words.len() > 4096 {
            words.clear();
        }
        Ok(())
    }
}

/// Appends a statement if it may bear on QoS. A list gives a statement for each of its items.
fn push_statement(
    statements: &mut Vec<Statement>,
    location: &Location,
    is_delete: bool,
    words: &[String],
) {
    let is_wanted = words
        .iter()
        .take(3)
        .any(|word| [COS, "interfaces", "firewall", "apply-groups"].contains(&word.as_str()));
    match words.iter().position(|word| word == "[").filter(|_| is_wanted) {
        Some(start) => statements.extend(
            words[start + 1..].iter().take_while(|word| *word != "]").map(|item| {
                (
                    location.clone(),
                    is_delete,
                    [&words[..start.min(MAX_DEPTH)], std::slice::from_ref(item)].concat(),
                )
            }),
        ),
        None if is_wanted => statements.push((location.clone(), is_delete, words.into())),
        None => {}
    }
    statements.pop_if(|(_, _, words)| words.is_empty());
}

/// Splits a line into words and punctuation. `in_comment` carries an open `/*` to the next line.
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
                    .map(|(index, _)| index)
                    .find(|&index| !rest[..index].ends_with('\\'))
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
