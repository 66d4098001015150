//! The QoS statements of a line-based configuration, and which of them a reader has understood.
//!
//! The `read` look-ups mark statements as understood, and the others do not. Whatever no reader
//! consumed, be it a statement or some words of one, is listed as not modelled.

use std::cell::RefCell;
use std::collections::HashSet;
use std::str::FromStr;

use indexmap::{IndexMap, IndexSet};

use super::account::ImportAccount;
use super::hardware::MAX_PORTS;
use super::location::{Location, error_at};
use super::options::Understood;
use super::words::{ParseResult, number};
use crate::scenario::Error;
use crate::scenario::dialect::Dialect;

const MAX_STATEMENTS: usize = 500_000;
/// This limit is lower because removing a statement scans its whole context.
const MAX_STATEMENTS_IN_CONTEXT: usize = 5000;

/// The lines that lead to a statement, such as `interface Ethernet1` and `tx-queue 3`.
pub(super) type ConfigContext = Vec<String>;

pub(super) fn to_context(parts: &[&str]) -> ConfigContext {
    parts.iter().map(|&part| part.into()).collect()
}

#[derive(Debug)]
pub(super) struct Statement {
    location: Location,
    pub text: String,
    understood: RefCell<Understood>,
}

/// A writer's edit to one context.
#[derive(Debug, PartialEq)]
pub(super) struct Edit {
    pub context: ConfigContext,
    pub commands: Vec<String>,
    /// The commands that undo the edit.
    pub rollback: Vec<String>,
}

/// A configuration of EOS, NX-OS, Junos or NVUE, with the edits that have been made to it.
#[derive(Debug)]
pub(crate) struct Config {
    pub(super) dialect: Dialect,
    pub(super) sections: IndexMap<ConfigContext, Vec<Statement>>,
    /// The statements that later lines removed, and those of the later lines that are not kept.
    withdrawn: Vec<(ConfigContext, Statement)>,
    /// The interfaces' sections that have `shutdown`.
    pub(super) shut_interfaces: HashSet<String>,
    /// The interfaces' sections that have an address or a VLAN, which are not themselves kept.
    pub(super) attached_interfaces: HashSet<String>,
    /// The work done so far, in statements, which `MAX_STATEMENTS` limits.
    statement_count: usize,
    pub(super) edits: Vec<Edit>,
    /// The policies and profiles that edits made, which a rollback removes whole.
    pub(super) new_sections: IndexSet<String>,
}

pub(super) fn starts_with_words(text: &str, prefix: &str) -> bool {
    text.strip_prefix(prefix)
        .is_some_and(|rest| prefix.is_empty() || rest.is_empty() || rest.starts_with(' '))
}

impl Config {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            sections: IndexMap::new(),
            withdrawn: Vec::new(),
            shut_interfaces: HashSet::new(),
            attached_interfaces: HashSet::new(),
            statement_count: 0,
            edits: Vec::new(),
            new_sections: IndexSet::new(),
        }
    }

    /// Whether each line names its whole context, as `set` commands do.
    pub(super) fn is_flat(&self) -> bool {
        matches!(self.dialect, Dialect::Junos | Dialect::Nvue)
    }

    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    /// Makes a section exist, even if it never gets a statement.
    pub fn open_section(&mut self, context: &ConfigContext) {
        if !self.sections.contains_key(context) {
            self.sections.insert(context.clone(), Vec::new());
        }
    }

    /// Adds a statement. `no X` and `default X` remove the statements that begin with X.
    /// In an indented dialect `no X` is itself kept, since it can mean "off".
    pub fn add(
        &mut self,
        location: &Location,
        context: &ConfigContext,
        text: &str,
    ) -> Result<(), Error> {
        self.open_section(context);
        let is_flat = self.is_flat();
        let statements = &mut self.sections[context];
        let negated = text
            .strip_prefix("no ")
            .or(text.strip_prefix("default "))
            .or((text == "no").then_some(""));
        if let Some(prefix) = negated {
            let removed = statements.extract_if(.., |each| {
                starts_with_words(each.text.strip_prefix("no ").unwrap_or(&each.text), prefix)
            });
            self.withdrawn.extend(removed.map(|each| (context.clone(), each)));
        }
        let statement = Statement {
            location: location.clone(),
            text: text.into(),
            understood: RefCell::default(),
        };
        if negated.is_none() || !is_flat && text.starts_with("no ") {
            statements.push(statement);
        } else {
            self.withdrawn.push((context.clone(), statement));
        }
        self.statement_count += 1;
        if self.statement_count > MAX_STATEMENTS
            || statements.len() > MAX_STATEMENTS_IN_CONTEXT
            || self.sections.len() > 16 * MAX_PORTS
        {
            return Err(error_at(
                location,
                format!(
                    "the configuration is over the limit of {MAX_STATEMENTS} QoS lines, or of {MAX_STATEMENTS_IN_CONTEXT} in one section; give one device"
                ),
            ));
        }
        Ok(())
    }

    /// Removes the sections whose first lines begin with `prefix`.
    pub fn remove_sections(&mut self, prefix: &str) {
        self.statement_count += self.sections.len() / 64;
        self.sections.retain(|context, statements| {
            let is_removed = context.first().is_some_and(|first| starts_with_words(first, prefix));
            if is_removed {
                self.withdrawn.extend(statements.drain(..).map(|each| (context.clone(), each)));
            }
            !is_removed
        });
    }

    pub fn has_section(&self, context: &[&str]) -> bool {
        self.sections.contains_key(&to_context(context))
    }

    /// Whether any section has one of this kind inside it.
    pub fn has_inner_section(&self, kind: &str) -> bool {
        self.sections
            .keys()
            .any(|context| context.get(1).is_some_and(|inner| starts_with_words(inner, kind)))
    }

    /// What follows `kind` in the first lines of sections, such as each interface's name.
    pub fn section_names(&self, kind: &str) -> IndexSet<&str> {
        self.sections
            .keys()
            .filter_map(|context| context.first()?.strip_prefix(kind)?.strip_prefix(' '))
            .collect()
    }

    /// The first lines of the sections inside `outer`.
    pub fn inner_sections(&self, outer: &str) -> Vec<&str> {
        self.sections
            .keys()
            .filter(|context| context.len() == 2 && context[0] == outer)
            .map(|context| context[1].as_str())
            .collect()
    }

    pub(super) fn statements(&self, context: &[&str]) -> &[Statement] {
        self.sections.get(&to_context(context)).map_or(&[], Vec::as_slice)
    }

    /// Calls `read` with the words of each statement in a context, to learn if it is understood.
    /// `read` answers with a `bool`, or with an `Understood` if words may be left over.
    pub fn read<'a, Answer: Into<Understood>>(
        &'a self,
        context: &[&str],
        mut read: impl FnMut(&[&'a str]) -> ParseResult<Answer>,
    ) -> Result<(), Error> {
        for statement in self.statements(context) {
            let answer = read(&Vec::from_iter(statement.text.split(' ')))
                .map_err(|message| error_at(&statement.location, message))?;
            let answer = answer.into();
            if answer != Understood::Nothing && *statement.understood.borrow() != Understood::Whole
            {
                statement.understood.replace(answer);
            }
        }
        Ok(())
    }

    /// What follows `prefix` in each statement that begins with it.
    pub fn peek_values(&self, context: &[&str], prefix: &str) -> Vec<&str> {
        let matching =
            self.statements(context).iter().filter(|each| starts_with_words(&each.text, prefix));
        matching.map(|each| each.text[prefix.len()..].trim_start()).collect()
    }

    /// What follows `prefix` in the last statement that begins with it. All of them count as
    /// understood.
    pub fn read_value(&self, context: &[&str], prefix: &str) -> Option<&str> {
        let mut value = None;
        for statement in self.statements(context) {
            if starts_with_words(&statement.text, prefix) {
                statement.understood.replace(Understood::Whole);
                value = Some(statement.text[prefix.len()..].trim_start());
            }
        }
        value
    }

    /// The number that follows `prefix` in the last statement that begins with it.
    pub fn read_number<T: FromStr>(
        &self,
        context: &[&str],
        prefix: &str,
    ) -> Result<Option<T>, Error> {
        let prefix = Vec::from_iter(prefix.split(' '));
        let mut value = None;
        self.read(context, |words| {
            let Some(rest) = words.strip_prefix(&prefix[..]) else {
                return Ok(Understood::Nothing);
            };
            value = Some(number(rest.first().unwrap_or(&""))?);
            Ok(Understood::all_but(rest.get(1..).unwrap_or_default()))
        })?;
        Ok(value)
    }

    /// Records every statement in `account`, as understood or not.
    pub fn record_lines(&self, account: &mut ImportAccount) {
        let separator = if self.is_flat() { " " } else { " > " };
        let prefix_of = |context: &ConfigContext| {
            // Interfaces are written as `*`, since many ports have the same lines.
            let parts = context.iter().map(|part| match part.rsplit_once(' ') {
                Some((kind, _)) if kind.ends_with("interface") || kind.ends_with("interfaces") => {
                    format!("{kind} *")
                }
                _ => part.clone(),
            });
            String::from_iter(parts.map(|part| part + separator))
        };
        for (context, statements) in &self.sections {
            let prefix = prefix_of(context);
            for Statement { location: (file, line), text, understood } in statements {
                let understood = understood.borrow();
                let is_understood = *understood != Understood::Nothing;
                account.record(is_understood, file, *line, &format!("{prefix}{text}"));
                if let Understood::AllBut(rest) = &*understood {
                    let first = text.split(' ').next().unwrap_or_default();
                    account.record(false, file, *line, &format!("{prefix}{first} ... {rest}"));
                }
            }
        }
        for (context, Statement { location: (file, line), text, .. }) in &self.withdrawn {
            account.record(
                true,
                file,
                *line,
                &format!("{}{text} (not in force)", prefix_of(context)),
            );
        }
    }
}
