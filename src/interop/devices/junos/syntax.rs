//! Junos's two forms, braces and `set` commands, as one list of statements.

use std::rc::Rc;

use super::hierarchy::{Statement, Verb};
use crate::interop::devices::common::words::without_prompt;
use crate::interop::devices::common::{Location, error_at};
use crate::interop::devices::wrapped::unwrapped_lines;
use crate::scenario::{Error, Source};

/// The limit on nested braces, and on the words of a path.
const MAX_DEPTH: usize = 64;
const VERBS: [&str; 4] = ["set", "delete", "deactivate", "activate"];
/// The other commands of a configuration session.
const COMMANDS: [&str; 13] = [
    "edit",
    "top",
    "up",
    "exit",
    "quit",
    "show",
    "run",
    "commit",
    "configure",
    "load",
    "rollback",
    "annotate",
    "insert",
];

/// Appends a file's statements to `statements`, each with its whole path.
pub(super) fn collect_statements(
    source: &Source,
    statements: &mut Vec<Statement>,
) -> Result<(), Error> {
    let file: Rc<str> = source.name.as_str().into();
    let mut braces = Braces::default();
    // The level that `edit` has entered, under which typed commands are.
    let mut level = Vec::<String>::new();
    let mut in_comment = false;
    for (number, raw) in unwrapped_lines(&source.text, &VERBS, &COMMANDS) {
        let (prompt, line) = without_prompt(&raw);
        let location = (file.clone(), number);
        let mut tokens = tokens(line, &mut in_comment);
        tokens
            .first_mut()
            .filter(|word| word.eq_ignore_ascii_case("set"))
            .into_iter()
            .for_each(|word| word.make_ascii_lowercase());
        let words = Vec::from_iter(tokens.iter().map(String::as_str));
        let is_command = braces.open.is_empty() || prompt.is_some();
        match words[..] {
            [verb, ..] if is_command && VERBS.contains(&verb) => {
                let verb = match verb {
                    "set" => Verb::Set,
                    "delete" => Verb::Delete,
                    "deactivate" => Verb::Deactivate,
                    _ => Verb::Activate,
                };
                push_statement(statements, &location, verb, &[&level, &tokens[1..]].concat());
            }
            ["edit", ..] if is_command => level.extend_from_slice(&tokens[1..]),
            ["top" | "exit" | "quit"] if is_command => level.clear(),
            ["up"] if is_command => _ = level.pop(),
            ["[", "edit", ..] | ["{", _, "}", "[", "edit", ..] => {
                let path = tokens.iter().skip_while(|word| *word != "edit").skip(1);
                level = path.take_while(|word| *word != "]").cloned().collect();
                braces = Braces::default();
            }
            // `show configuration class-of-service` prints what is under that.
            ["show", ..] if is_command => {
                let path = tokens[1..].iter().take_while(|word| !word.starts_with('|'));
                level.extend(path.skip_while(|word| word.starts_with("conf")).cloned());
                braces = Braces { shown: level.clone(), ..Braces::default() };
                if !words.contains(&"relative") {
                    level.clear();
                }
            }
            // `wildcard range set`, or a command behind a time, is not followed, and so is listed.
            _ if is_command && words.contains(&"set") && !words.contains(&";") => {
                push_statement(statements, &location, Verb::Set, &tokens)
            }
            _ if prompt.is_some() => braces = Braces::default(),
            ["{", role, "}"] if role.starts_with("master") || role.starts_with("primary") => {}
            _ => braces.read_line(tokens, &location, statements)?,
        }
        level.truncate(MAX_DEPTH);
    }
    if let Some(outer) = braces.open.first() {
        return Err(error_at(
            &(file, 0),
            format!(
                "the file ends inside `{}`, so it has been cut short; give the whole configuration",
                outer.first().map_or("", String::as_str)
            ),
        ));
    }
    Ok(())
}

/// The state of reading the form with braces.
#[derive(Default)]
struct Braces {
    /// The level that a `show` command printed.
    shown: Vec<String>,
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
        for token in tokens {
            match token.as_str() {
                "{" if self.open.len() == MAX_DEPTH || self.words.len() > MAX_DEPTH => {
                    let message = "the braces are nested too deeply; give the configuration as Junos prints it";
                    return Err(error_at(location, message.into()));
                }
                "{" => self.open.push(std::mem::take(&mut self.words)),
                "}" => {
                    self.end_statement(location, statements);
                    self.open.pop();
                }
                ";" => self.end_statement(location, statements),
                _ => self.words.push(token),
            }
        }
        // Loose words outside all braces are a title or a terminal's output, unless they are a list.
        if self.open.is_empty() && !self.words.iter().any(|word| word == "[")
            || self.words.len() > 4096
        {
            self.words.clear();
        }
        Ok(())
    }

    /// Appends the statement so far, and the deactivation of each of its levels that is `inactive:`.
    fn end_statement(&mut self, location: &Location, statements: &mut Vec<Statement>) {
        let words = std::mem::take(&mut self.words);
        if words.is_empty() {
            return;
        }
        let mut path = self.shown.clone();
        let mut verb = Verb::Set;
        for level in self.open.iter().chain([&words]) {
            let has_tag = |tag: &str| level.iter().any(|word| word == tag);
            let tags = ["inactive:", "active:", "delete:", "replace:", "protect:"];
            path.extend(level.iter().filter(|word| !tags.contains(&word.as_str())).cloned());
            if has_tag("inactive:") {
                push_statement(statements, location, Verb::Deactivate, &path);
            }
            if has_tag("delete:") {
                verb = Verb::Delete;
            }
        }
        push_statement(statements, location, verb, &path);
    }
}

/// Appends a statement. A list gives a statement for each of its items.
fn push_statement(
    statements: &mut Vec<Statement>,
    location: &Location,
    verb: Verb,
    words: &[String],
) {
    let statement = |words: Vec<String>| Statement { location: location.clone(), verb, words };
    match words.iter().position(|word| word == "[") {
        Some(start) => {
            let path = &words[..start.min(MAX_DEPTH)];
            let items = words[start + 1..].iter().take_while(|word| *word != "]");
            statements
                .extend(items.map(|item| statement([path, std::slice::from_ref(item)].concat())));
        }
        None if words.is_empty() => {}
        None => statements.push(statement(words[..words.len().min(MAX_DEPTH)].into())),
    }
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
            // A pager leaves `---(more 45%)---` before the next line.
            _ if rest.starts_with("---(more") => {
                ("", rest.split_once(")---").unwrap_or_default().1)
            }
            // A group's wildcard can have brackets in it.
            [b'<', ..] if rest.contains('>') => rest.split_at(rest.find('>').unwrap_or(0) + 1),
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
                        .filter(|text| {
                            !text.contains([' ', '{', '}', ';']) && !["[", "]"].contains(text)
                        })
                        .unwrap_or("\"\""),
                    rest.get(end + 1..).unwrap_or_default(),
                )
            }
            _ => {
                let end = |marks: &str| {
                    rest.find(|c: char| c.is_whitespace() || marks.contains(c))
                        .unwrap_or(rest.len())
                };
                // The brackets of `et-0/0/[0-3]` are a part of the name, and not a list.
                let before_bracket = end("{};[]");
                let is_range = rest[..before_bracket].ends_with(['/', ':']);
                rest.split_at(if is_range { end("{};") } else { before_bracket })
            }
        };
        tokens.extend((!token.is_empty()).then(|| token.to_owned()));
        rest = after.trim_start();
    }
    tokens
}
