//! A line-based configuration, or its edits, as text for the device.

use super::config::{Config, ConfigContext, Edit, to_context};
use super::words::natural_key;
use crate::scenario::dialect::Dialect;

/// A command with the context in which it is given.
type Command = (ConfigContext, String);

fn in_context(context: &ConfigContext, lines: &[String]) -> Vec<Command> {
    lines.iter().map(|line| (context.clone(), line.clone())).collect()
}

impl Config {
    /// The text of the edits, and the text that undoes them.
    pub fn change_and_rollback(&self) -> [String; 2] {
        let change = self.edits.iter().flat_map(|edit| in_context(&edit.context, &edit.commands));
        let is_in_old_section = |edit: &&Edit| {
            edit.context.first().is_none_or(|first| !self.new_sections.contains(first))
        };
        let undone = self
            .edits
            .iter()
            .rev()
            .filter(is_in_old_section)
            .flat_map(|edit| in_context(&edit.context, &edit.rollback));
        let removed = self.new_sections.iter().rev().map(|section| {
            if self.is_flat() {
                (to_context(&[section]), "no ".into())
            } else {
                (ConfigContext::new(), format!("no {section}"))
            }
        });
        [self.print(change.collect()), self.print(undone.chain(removed).collect())]
    }

    /// The whole configuration, with each section before those that refer to it.
    pub fn full_text(&self) -> String {
        let rank = |context: &ConfigContext| {
            ["class-map", "policy-map", "qos profile", "system qos", "interface"]
                .iter()
                .position(|kind| context.first().is_some_and(|first| first.starts_with(kind)))
        };
        let mut sections = Vec::from_iter(&self.sections);
        sections.sort_by_key(|(context, _)| {
            (rank(context), Vec::from_iter(context.iter().map(|part| natural_key(part))))
        });
        let commands = sections.into_iter().flat_map(|(context, statements)| {
            statements.iter().map(|each| (context.clone(), each.text.clone()))
        });
        self.print(commands.collect())
    }

    fn print(&self, commands: Vec<Command>) -> String {
        match self.dialect {
            Dialect::Junos => print_flat(commands, "set", "delete"),
            Dialect::Nvue => print_flat(commands, "nv set", "nv unset"),
            _ => print_indented(commands),
        }
    }
}

fn print_flat(commands: Vec<Command>, set: &str, unset: &str) -> String {
    let mut text = String::new();
    for (context, line) in commands {
        let (verb, rest) =
            line.strip_prefix("no ").map_or((set, line.as_str()), |rest| (unset, rest));
        text += format!("{verb} {} {rest}", context.join(" ")).trim_end();
        text.push('\n');
    }
    text
}

fn print_indented(commands: Vec<Command>) -> String {
    let mut text = String::new();
    let mut open = ConfigContext::new();
    for (context, line) in commands {
        if context != open {
            // Entering a section again leaves any that was open inside it.
            text += if open.is_empty() { "" } else { "!\n" };
            for (depth, part) in context.iter().enumerate() {
                text += &format!("{}{part}\n", "   ".repeat(depth));
            }
        }
        text += &format!("{}{line}\n", "   ".repeat(context.len()));
        open = context;
    }
    text
}
