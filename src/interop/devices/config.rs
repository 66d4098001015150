//! The QoS lines of a configuration by their contexts, and the edits that have been made to them.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::words::Parse;
use super::{Dialect, ImportAccount, MOST_PORTS};
use crate::scenario::Error;

const MOST_STATEMENTS: usize = 500_000;
/// In one context. Removing one looks at them all.
const MOST_TOGETHER: usize = 5000;

/// The lines that lead to a statement, such as `interface Ethernet1` and `tx-queue 3`.
pub(super) type Context = Vec<String>;

pub(super) fn context(parts: &[&str]) -> Context {
    parts.iter().map(|&part| part.into()).collect()
}

/// A file and a line in it.
pub(super) type Place = (Rc<str>, usize);

#[derive(Debug)]
struct Statement {
    place: Place,
    text: String,
    is_understood: Cell<bool>,
}

#[derive(Debug, PartialEq)]
struct Edit {
    context: Context,
    /// The lines that make it, and those that take it back.
    ways: [Vec<String>; 2],
}

#[derive(Debug)]
pub(super) struct Config {
    dialect: Dialect,
    blocks: IndexMap<Context, Vec<Statement>>,
    statements: usize,
    edits: Vec<Edit>,
    /// The policies and profiles that edits made, which a rollback removes whole.
    made: IndexSet<String>,
}

/// By whole words.
fn starts_with(text: &str, prefix: &str) -> bool {
    text.strip_prefix(prefix)
        .is_some_and(|rest| prefix.is_empty() || rest.is_empty() || rest.starts_with(' '))
}

pub(super) fn located((file, line): &Place, message: String) -> Error {
    let mut error = Error::from_message("", message);
    error.0.file = Some(if *line == 0 { file.to_string() } else { format!("{file}:{line}") });
    error
}

impl Config {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            blocks: IndexMap::new(),
            statements: 0,
            edits: Vec::new(),
            made: IndexSet::new(),
        }
    }

    /// Whether each line names its whole context, as `set` commands do.
    fn is_flat(&self) -> bool {
        matches!(self.dialect, Dialect::Junos | Dialect::Nvue)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn open(&mut self, context: &Context) {
        if !self.blocks.contains_key(context) {
            self.blocks.insert(context.clone(), Vec::new());
        }
    }

    /// `no X` and `default X` take away what begins with X. Only the first is itself kept, since it can mean "off".
    pub fn add(&mut self, place: &Place, context: &Context, text: &str) -> Result<(), Error> {
        self.open(context);
        let is_flat = self.is_flat();
        let own = &mut self.blocks[context];
        let negated = text
            .strip_prefix("no ")
            .or(text.strip_prefix("default "))
            .or((text == "no").then_some(""));
        if let Some(prefix) = negated {
            own.retain(|each| {
                !starts_with(each.text.strip_prefix("no ").unwrap_or(&each.text), prefix)
            });
        }
        if negated.is_none() || !is_flat && text.starts_with("no ") {
            own.push(Statement {
                place: place.clone(),
                text: text.into(),
                is_understood: Cell::new(false),
            });
        }
        self.statements += 1;
        if self.statements > MOST_STATEMENTS
            || own.len() > MOST_TOGETHER
            || self.blocks.len() > 16 * MOST_PORTS
        {
            return Err(located(
                place,
                format!(
                    "that is over the limit of {MOST_STATEMENTS} QoS lines, or of {MOST_TOGETHER} in one section; give one device"
                ),
            ));
        }
        Ok(())
    }

    /// Takes away the sections whose first lines begin so.
    pub fn remove(&mut self, prefix: &str) {
        self.statements += self.blocks.len() / 64;
        self.blocks
            .retain(|context, _| !context.first().is_some_and(|first| starts_with(first, prefix)));
    }

    pub fn has(&self, context: &[&str]) -> bool {
        self.blocks.contains_key(&self::context(context))
    }

    /// Whether any section has one of this kind inside it.
    pub fn has_inner(&self, kind: &str) -> bool {
        self.blocks
            .keys()
            .any(|context| context.get(1).is_some_and(|inner| starts_with(inner, kind)))
    }

    /// What follows `kind` in the first lines of sections, such as each interface's name.
    pub fn named(&self, kind: &str) -> IndexSet<&str> {
        self.blocks
            .keys()
            .filter_map(|context| context.first()?.strip_prefix(kind)?.strip_prefix(' '))
            .collect()
    }

    /// The sections inside one.
    pub fn inside(&self, outer: &str) -> Vec<&str> {
        self.blocks
            .keys()
            .filter(|context| context.len() == 2 && context[0] == outer)
            .map(|context| context[1].as_str())
            .collect()
    }

    /// Gives each statement of a context to `read` as words, which says whether it understood.
    pub fn read<'a>(
        &'a self,
        context: &[&str],
        mut read: impl FnMut(&[&'a str]) -> Parse<bool>,
    ) -> Result<(), Error> {
        for each in self.blocks.get(&self::context(context)).into_iter().flatten() {
            let is_understood = read(&Vec::from_iter(each.text.split(' ')))
                .map_err(|message| located(&each.place, message))?;
            each.is_understood.set(each.is_understood.get() || is_understood);
        }
        Ok(())
    }

    /// What follows `prefix` in each statement that has it.
    pub fn all(&self, context: &[&str], prefix: &str) -> Vec<&str> {
        let own = self
            .blocks
            .get(&self::context(context))
            .into_iter()
            .flatten()
            .filter(|each| starts_with(&each.text, prefix));
        own.map(|each| each.text[prefix.len()..].trim_start()).collect()
    }

    /// The same of the last one, which counts as understood.
    pub fn get(&self, context: &[&str], prefix: &str) -> Option<&str> {
        let own = self
            .blocks
            .get(&self::context(context))?
            .iter()
            .filter(|each| starts_with(&each.text, prefix));
        own.inspect(|each| each.is_understood.set(true))
            .last()
            .map(|each| each.text[prefix.len()..].trim_start())
    }

    pub fn account(&self, ledger: &mut ImportAccount) {
        for (context, each) in self
            .blocks
            .iter()
            .flat_map(|(context, own)| own.iter().map(move |each| (context, each)))
        {
            // Many ports have the same lines.
            let parts = context.iter().map(|part| match part.rsplit_once(' ') {
                Some((kind, _)) if kind.ends_with("interface") || kind.ends_with("interfaces") => {
                    format!("{kind} *")
                }
                _ => part.clone(),
            });
            let text = Vec::from_iter(parts.chain([each.text.clone()])).join(if self.is_flat() {
                " "
            } else {
                " > "
            });
            ledger.record(each.is_understood.get(), &each.place.0, each.place.1, &text);
        }
    }

    /// Makes these the only statements that begin with `prefix`.
    pub fn put(&mut self, context: &[&str], prefix: &str, new: &[String]) {
        let own =
            self.blocks.get(&self::context(context)).into_iter().flatten().map(|each| &each.text);
        let old = Vec::from_iter(
            own.filter(|text| starts_with(text.strip_prefix("no ").unwrap_or(text), prefix))
                .cloned(),
        );
        // These last words cannot be taken away without the one before them.
        let whole = [" minimum-threshold", " scheduler", " percent", " flow-control-queue"]
            .iter()
            .find_map(|last| prefix.strip_suffix(last))
            .filter(|_| self.dialect == Dialect::Junos || prefix.starts_with("random-detect"))
            .unwrap_or(prefix);
        let way = |from: &[String], to: &[String]| match self.dialect {
            // A second value would join a list, where that is what the key holds.
            Dialect::Junos | Dialect::Nvue
                if !from.is_empty() && (from.len(), to.len()) != (1, 1) =>
            {
                [&[format!("no {}", if to.is_empty() { whole } else { prefix })], to].concat()
            }
            Dialect::Eos if to.is_empty() => vec![format!("default {whole}")],
            Dialect::Nxos => from
                .iter()
                .filter(|line| {
                    !line.starts_with("no ") && (to.is_empty() || !line.starts_with("mtu"))
                })
                .map(|line| format!("no {line}"))
                .chain(to.iter().cloned())
                .collect(),
            _ => to.into(),
        };
        if old != new && (!new.is_empty() || old.iter().any(|line| !line.starts_with("no "))) {
            let ways = [way(&old, new), way(new, &old)];
            self.blocks
                .get_mut(&self::context(context))
                .into_iter()
                .for_each(|own| own.retain(|each| !old.contains(&each.text)));
            self.edit(context, ways);
        }
    }

    /// Gives `prefix` one value, or takes it away.
    pub fn set(&mut self, context: &[&str], prefix: &str, value: Option<impl std::fmt::Display>) {
        self.put(
            context,
            prefix,
            &Vec::from_iter(value.map(|value| format!("{prefix} {value}").trim_end().to_owned())),
        );
    }

    /// With the lines that make it, and those that take it back.
    pub fn edit(&mut self, context: &[&str], ways: [Vec<String>; 2]) {
        let edit = Edit { context: self::context(context), ways };
        let is_new = |first: &&String| {
            first.to_lowercase().contains(" rocelab")
                && self.blocks.keys().all(|context| context.first() != Some(first))
        };
        self.made.extend(edit.context.first().filter(is_new).cloned());
        if !self.edits.contains(&edit) {
            // A few lines over a limit on input do no harm.
            edit.ways[0]
                .iter()
                .for_each(|line| _ = self.add(&("the change".into(), 0), &edit.context, line));
            self.edits.push(edit);
        }
    }

    /// A name that no section of this kind has.
    pub fn fresh(&self, kind: &str, stem: &str) -> String {
        let taken = self.named(kind);
        let names =
            (1..).map(|count| if count == 1 { stem.into() } else { format!("{stem}_{count}") });
        names
            .into_iter()
            .find(|name: &String| !taken.contains(name.as_str()))
            .expect("names never run out")
    }

    /// The edits, and what takes them back.
    pub fn change(&self) -> [String; 2] {
        let lines = |way: usize| {
            move |edit: &'_ Edit| {
                Vec::from_iter(
                    edit.ways[way].iter().map(|line| (edit.context.clone(), line.clone())),
                )
            }
        };
        let is_to_old =
            |edit: &&Edit| edit.context.first().is_none_or(|first| !self.made.contains(first));
        let removal = |section: &String| {
            if self.is_flat() {
                (context(&[section]), "no ".into())
            } else {
                (Context::new(), format!("no {section}"))
            }
        };
        [
            self.written(self.edits.iter().flat_map(lines(0))),
            self.written(
                self.edits
                    .iter()
                    .rev()
                    .filter(is_to_old)
                    .flat_map(lines(1))
                    .chain(self.made.iter().rev().map(removal)),
            ),
        ]
    }

    /// All of it, with what is referred to before what refers to it.
    pub fn whole(&self) -> String {
        let rank = |context: &Context| {
            ["class-map", "policy-map", "qos profile", "system qos", "interface"]
                .iter()
                .position(|kind| context.first().is_some_and(|first| first.starts_with(kind)))
        };
        let mut blocks = Vec::from_iter(&self.blocks);
        blocks.sort_by_key(|(context, _)| {
            (rank(context), Vec::from_iter(context.iter().map(|part| super::words::natural(part))))
        });
        self.written(
            blocks.into_iter().flat_map(|(context, own)| {
                own.iter().map(|each| (context.clone(), each.text.clone()))
            }),
        )
    }

    fn written(&self, lines: impl Iterator<Item = (Context, String)>) -> String {
        let mut text = String::new();
        let mut open = Context::new();
        for (context, line) in lines {
            if self.is_flat() {
                let verbs = if self.dialect == Dialect::Junos {
                    ["set", "delete"]
                } else {
                    ["nv set", "nv unset"]
                };
                let rest = line.strip_prefix("no ");
                text += format!(
                    "{} {} {}",
                    verbs[usize::from(rest.is_some())],
                    context.join(" "),
                    rest.unwrap_or(&line)
                )
                .trim_end();
                text.push('\n');
                continue;
            }
            if context != open {
                // Entering a section again leaves any that was open inside it.
                text += if open.is_empty() { "" } else { "!\n" };
                context
                    .iter()
                    .enumerate()
                    .for_each(|(depth, part)| text += &format!("{}{part}\n", "   ".repeat(depth)));
            }
            text += &format!("{}{line}\n", "   ".repeat(context.len()));
            open = context;
        }
        text
    }
}
