//! The statements that are in effect, after deletions, deactivations, groups and interface ranges.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::bindings::matches_pattern;
use crate::interop::devices::common::{Location, MAX_PORTS, error_at};
use crate::scenario::Error;

/// The limit on the work that groups and ranges may cause, in statements.
const MAX_INHERITED: usize = 2_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Set,
    Delete,
    Deactivate,
    Activate,
}

#[derive(Debug, Clone)]
pub(super) struct Statement {
    pub location: Location,
    pub verb: Verb,
    /// The whole path, from the top of the hierarchy.
    pub words: Vec<String>,
}

/// A configuration's `set` statements, by whether they have an effect.
#[derive(Default)]
pub(super) struct Hierarchy {
    /// Inherited statements come before those that override them.
    pub active: Vec<Statement>,
    /// The `apply-groups` line and the group of each of the first statements of `active`.
    pub applied_by: Vec<(Location, String)>,
    pub inactive: Vec<Statement>,
    /// The statements of groups and ranges that reached nothing.
    pub unused: Vec<Statement>,
}

impl Hierarchy {
    pub fn resolve(statements: Vec<Statement>) -> Result<Self, Error> {
        let (active, inactive) = split_inactive(without_deleted(statements));
        let (grouped, own): (Vec<_>, Vec<_>) =
            active.into_iter().partition(|each| each.words[0] == "groups");
        let mut hierarchy = Self { inactive, ..Self::default() };
        hierarchy.inherit_groups(&grouped, &own)?;
        let (ranged, own): (Vec<_>, Vec<_>) = own.into_iter().partition(|each| {
            matches!(&each.words[..], [top, kind, _, _, ..] if top == "interfaces" && kind == "interface-range")
        });
        hierarchy.inherit_ranges(&ranged, &own)?;
        hierarchy.active.extend(own);
        Ok(hierarchy)
    }

    /// A group that is applied deeper overrides an outer one, and the first of a list the others.
    fn inherit_groups(&mut self, grouped: &[Statement], own: &[Statement]) -> Result<(), Error> {
        let mut groups = HashMap::<&str, Vec<usize>>::new();
        for (index, statement) in
            grouped.iter().enumerate().filter(|(_, each)| each.words.len() > 2)
        {
            groups.entry(&statement.words[1]).or_default().push(index);
        }
        let mut applications = Vec::from_iter(group_references(own, "apply-groups").rev());
        applications.sort_by_key(|(path, ..)| path.len());
        let exceptions = HashSet::<_>::from_iter(
            group_references(own, "apply-groups-except").map(|(path, name, _)| (path, name)),
        );
        let applied = HashSet::<&str>::from_iter(applications.iter().map(|(_, name, _)| *name));
        let in_applied =
            grouped.iter().filter(|each| each.words.len() > 2 && applied.contains(&*each.words[1]));
        let children = children(
            own.iter().map(|each| &each.words[..]).chain(in_applied.map(|each| &each.words[2..])),
        );
        let mut is_used = vec![false; grouped.len()];
        let mut work = 0;
        for (scope, name, location) in applications {
            for &index in groups.get(name).into_iter().flatten() {
                let paths = matching_paths(&grouped[index].words[2..], scope, &children);
                work += 1 + paths.len();
                check_work(work, location)?;
                let is_excepted = |words: &Vec<String>| {
                    (0..words.len()).any(|end| exceptions.contains(&(&words[..end], name)))
                };
                for words in paths.into_iter().filter(|words| !is_excepted(words)) {
                    is_used[index] = true;
                    self.active.push(Statement { words, ..grouped[index].clone() });
                    self.applied_by.push((location.clone(), name.into()));
                }
            }
        }
        let unused = grouped.iter().zip(is_used).filter(|(_, is_used)| !is_used);
        self.unused.extend(unused.map(|(statement, _)| statement.clone()));
        Ok(())
    }

    /// Gives each member of an `interface-range` the range's other statements.
    fn inherit_ranges(&mut self, ranged: &[Statement], own: &[Statement]) -> Result<(), Error> {
        let named = own.iter().filter(|each| each.words[0] == "interfaces");
        let named = IndexSet::<&String>::from_iter(named.filter_map(|each| each.words.get(1)));
        let mut members = HashMap::<&str, IndexSet<String>>::new();
        for statement in ranged.iter().filter(|each| each.words[3].starts_with("member")) {
            let names = range_members(&statement.words[3..], &named).ok_or_else(|| {
                let message = "the members of this interface range cannot be followed; give the output of `show configuration | display inheritance`";
                error_at(&statement.location, message.into())
            })?;
            members.entry(&statement.words[2]).or_default().extend(names);
        }
        for statement in ranged.iter().filter(|each| !each.words[3].starts_with("member")) {
            let names = members.get(&*statement.words[2]).filter(|names| !names.is_empty());
            self.unused.extend(names.is_none().then(|| statement.clone()));
            for name in names.into_iter().flatten() {
                let words = [&["interfaces".into(), name.clone()], &statement.words[3..]].concat();
                self.active.push(Statement { words, ..statement.clone() });
            }
            check_work(self.active.len(), &statement.location)?;
        }
        Ok(())
    }
}

fn check_work(statements: usize, location: &Location) -> Result<(), Error> {
    if statements <= MAX_INHERITED {
        return Ok(());
    }
    let message = format!("groups and ranges come to over {MAX_INHERITED} lines; give one device");
    Err(error_at(location, message))
}

/// Whether one of `paths` is `words`, or a level above it.
fn is_under(paths: &HashSet<Vec<String>>, words: &[String]) -> bool {
    !paths.is_empty() && (1..=words.len()).any(|end| paths.contains(&words[..end]))
}

/// Leaves out each `delete`, and what came before it at or under its path.
fn without_deleted(statements: Vec<Statement>) -> Vec<Statement> {
    let mut deleted = HashSet::new();
    let mut kept = Vec::new();
    for statement in statements.into_iter().rev() {
        if statement.verb == Verb::Delete {
            deleted.insert(statement.words);
        } else if !is_under(&deleted, &statement.words) {
            kept.push(statement);
        }
    }
    kept.reverse();
    kept
}

/// The `set` statements that are active, and those under a deactivated level.
fn split_inactive(statements: Vec<Statement>) -> (Vec<Statement>, Vec<Statement>) {
    let mut deactivated = HashSet::new();
    let mut sets = Vec::new();
    for statement in statements {
        match statement.verb {
            Verb::Deactivate => _ = deactivated.insert(statement.words),
            Verb::Activate => _ = deactivated.remove(&statement.words),
            _ => sets.push(statement),
        }
    }
    sets.into_iter().partition(|each| !is_under(&deactivated, &each.words))
}

/// The level, the group's name and the location of each statement that ends in `keyword NAME`.
fn group_references<'a>(
    statements: &'a [Statement],
    keyword: &'a str,
) -> impl DoubleEndedIterator<Item = (&'a [String], &'a str, &'a Location)> {
    statements.iter().filter_map(move |each| match &each.words[..] {
        [path @ .., word, name] if word == keyword => Some((path, name.as_str(), &each.location)),
        _ => None,
    })
}

/// The names directly under each level.
type Children<'a> = HashMap<&'a [String], IndexSet<&'a String>>;

fn children<'a>(paths: impl Iterator<Item = &'a [String]>) -> Children<'a> {
    let mut children = Children::new();
    for path in paths {
        for (depth, name) in path.iter().enumerate().take_while(|(_, name)| !name.starts_with('<'))
        {
            children.entry(&path[..depth]).or_default().insert(name);
        }
    }
    children
}

/// The paths under `scope` that a group's statement stands for. A wildcard such as `<et-*>` matches
/// only names that the configuration has.
fn matching_paths(pattern: &[String], scope: &[String], children: &Children) -> Vec<Vec<String>> {
    let mut paths = Vec::from_iter((pattern.len() > scope.len()).then(Vec::new));
    for (depth, word) in pattern.iter().enumerate() {
        let wildcard = word.strip_prefix('<').map(|rest| rest.trim_end_matches('>'));
        let choices = wildcard.map(|text| expand_brackets(text, characters).unwrap_or_default());
        let matches = |name: &&String| match &choices {
            Some(choices) => choices.iter().any(|choice| matches_pattern(choice, name)),
            None => *name == word,
        };
        let longer = paths.iter().flat_map(|path: &Vec<String>| {
            let names = match (scope.get(depth), wildcard) {
                (Some(name), _) => vec![name],
                (None, None) => vec![word],
                _ => Vec::from_iter(children.get(&path[..]).into_iter().flatten().copied()),
            };
            names
                .into_iter()
                .filter(matches)
                .map(|name| [path, std::slice::from_ref(name)].concat())
        });
        paths = longer.collect();
    }
    paths
}

/// The interfaces of `member PATTERN` or `member-range FIRST to LAST`.
fn range_members(words: &[String], named: &IndexSet<&String>) -> Option<Vec<String>> {
    let pattern = match words {
        [_, pattern] => pattern.clone(),
        [_, first, _, last] => {
            let (stem, low) = first.split_at(first.rfind(['/', ':'])? + 1);
            format!("{stem}[{low}-{}]", last.strip_prefix(stem)?)
        }
        _ => return None,
    };
    let names = expand_brackets(&pattern, numbers)?.into_iter().flat_map(|choice| {
        if !choice.contains('*') {
            return vec![choice];
        }
        named
            .iter()
            .filter(|name| matches_pattern(&choice, name))
            .map(|&name| name.clone())
            .collect()
    });
    Some(names.collect())
}

/// Each text that `pattern` stands for, where `items` lists what is inside a pair of brackets.
fn expand_brackets(pattern: &str, items: fn(&str) -> Option<Vec<String>>) -> Option<Vec<String>> {
    let mut parts = pattern.split('[');
    let mut texts = vec![parts.next()?.to_owned()];
    for part in parts {
        let (inside, after) = part.split_once(']')?;
        let items = items(inside).filter(|items| items.len() * texts.len() <= MAX_PORTS)?;
        let longer = texts
            .iter()
            .flat_map(|text| items.iter().map(move |item| format!("{text}{item}{after}")));
        texts = longer.collect();
    }
    Some(texts)
}

/// In a range's member, `[0-3,12]` lists numbers.
fn numbers(list: &str) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for item in list.split(',') {
        let (low, high) = item.split_once('-').unwrap_or((item, item));
        numbers.extend((low.parse::<u8>().ok()?..=high.parse().ok()?).map(|each| each.to_string()));
    }
    Some(numbers)
}

/// In a group's wildcard, `[0-35]` lists characters, and `[!0-3]` all others.
fn characters(class: &str) -> Option<Vec<String>> {
    let listed = class.trim_start_matches('!').as_bytes();
    let is_listed = |byte: u8| {
        byte != b'-' && listed.contains(&byte)
            || listed.windows(3).any(|run| run[1] == b'-' && (run[0]..=run[2]).contains(&byte))
    };
    let chosen = (b'-'..=b'z').filter(|&byte| is_listed(byte) != class.starts_with('!'));
    Some(chosen.map(|byte| char::from(byte).into()).collect())
}
