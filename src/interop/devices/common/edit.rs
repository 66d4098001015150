//! Edits to a line-based configuration, each with the commands that make it and undo it.

use std::fmt::Display;

use super::config::{Config, Edit, starts_with_words, to_context};
use crate::scenario::dialect::Dialect;

impl Config {
    /// Makes `new` the only statements of a context that begin with `prefix`.
    pub fn replace(&mut self, context: &[&str], prefix: &str, new: &[String]) {
        let texts = self.statements(context).iter().map(|each| &each.text);
        let mut old = Vec::from_iter(
            texts
                .filter(|text| starts_with_words(text.strip_prefix("no ").unwrap_or(text), prefix))
                .cloned(),
        );
        // A `no` line that stands beside others only cleared the way for them.
        if old.iter().any(|line| !line.starts_with("no ")) {
            old.retain(|line| !line.starts_with("no "));
        }
        if old != new && (!new.is_empty() || old.iter().any(|line| !line.starts_with("no "))) {
            let commands = replacement_commands(self.dialect, prefix, &old, new);
            let rollback = replacement_commands(self.dialect, prefix, new, &old);
            if let Some(statements) = self.sections.get_mut(&to_context(context)) {
                statements.retain(|each| !old.contains(&each.text));
            }
            self.edit(context, commands, rollback);
        }
    }

    /// Gives `prefix` one value, or removes it.
    pub fn set(&mut self, context: &[&str], prefix: &str, value: Option<impl Display>) {
        let line = value.map(|value| format!("{prefix} {value}").trim_end().to_owned());
        self.replace(context, prefix, line.as_slice());
    }

    /// Applies `commands`, and remembers them with the `rollback` that undoes them.
    pub fn edit(&mut self, context: &[&str], commands: Vec<String>, rollback: Vec<String>) {
        let edit = Edit { context: to_context(context), commands, rollback };
        let is_new = |first: &&String| {
            first.to_lowercase().contains(" rocelab")
                && self.sections.keys().all(|context| context.first() != Some(first))
        };
        self.new_sections.extend(edit.context.first().filter(is_new).cloned());
        if !self.edits.contains(&edit) {
            for line in &edit.commands {
                // `add` fails only on the limits for input, and a few lines over them do no harm.
                _ = self.add(&("the change".into(), 0), &edit.context, line);
            }
            self.edits.push(edit);
        }
    }

    /// A name that no section of this kind has.
    pub fn unused_name(&self, kind: &str, stem: &str) -> String {
        let taken = self.section_names(kind);
        first_unused_name(stem, &|name| taken.contains(name))
    }
}

/// The first of `stem`, `stem_2`, `stem_3` and so on that is not taken.
pub(crate) fn first_unused_name(stem: &str, is_taken: &dyn Fn(&str) -> bool) -> String {
    (1..)
        .map(|count| if count == 1 { stem.to_owned() } else { format!("{stem}_{count}") })
        .find(|name| !is_taken(name))
        .expect("names never run out")
}

/// The commands that take the statements which begin with `prefix` from `from` to `to`.
fn replacement_commands(
    dialect: Dialect,
    prefix: &str,
    from: &[String],
    to: &[String],
) -> Vec<String> {
    // These last words cannot be removed without the word before them.
    let removable = [" minimum-threshold", " scheduler", " percent", " flow-control-queue"]
        .iter()
        .find_map(|last| prefix.strip_suffix(last))
        .filter(|_| dialect == Dialect::Junos || prefix.starts_with("random-detect"))
        .unwrap_or(prefix);
    match dialect {
        // The old values go first, since a key that holds a list would add the new ones to them.
        Dialect::Junos | Dialect::Nvue if !from.is_empty() && (from.len(), to.len()) != (1, 1) => {
            [&[format!("no {}", if to.is_empty() { removable } else { prefix })], to].concat()
        }
        Dialect::Eos if to.is_empty() => vec![format!("default {removable}")],
        Dialect::Nxos => from
            .iter()
            .filter(|line| !line.starts_with("no ") && (to.is_empty() || !line.starts_with("mtu")))
            .map(|line| format!("no {line}"))
            .chain(to.iter().cloned())
            .collect(),
        _ => to.into(),
    }
}
