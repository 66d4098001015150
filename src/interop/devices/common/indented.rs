//! Configurations whose sections are indented, as those of EOS and NX-OS are.
//!
//! A device ignores indentation, and scripts and pastes often lose it. So a line's words decide
//! where it belongs, and its indentation settles only what they leave open.

use std::rc::Rc;

use super::config::{Config, ConfigContext, starts_with_words};
use super::interfaces::full_name;
use super::location::{Location, error_at};
use super::pasted::{self, Line};
use super::vocabulary::{bears_on_qos, is_private};
use super::words::expand_interfaces;
use crate::scenario::dialect::Dialect;
use crate::scenario::{Error, Source};

/// The starts of common lines that open a section which no reader uses.
const OTHER_SECTIONS: &str = "router|vlan|vrf context|vrf instance|vrf definition|line|management|\
    mlag configuration|vpc domain|route-map|ip access-list|ipv6 access-list|mac access-list|monitor|\
    class-map|policy-map|control-plane|daemon|port-profile|load-balance|key chain|event-handler";

/// Where a dialect's lines belong. Any other line is kept if the shared vocabulary says that it
/// bears on QoS, so these lists need only have what a reader uses or the vocabulary lacks.
pub(crate) struct Grammar {
    pub dialect: Dialect,
    /// Writes a command as the device prints it, with the words that it may be typed without.
    pub spell_out: fn(&str) -> String,
    /// The starts of the lines that open a QoS section.
    pub sections: &'static [&'static str],
    /// The first words of the statements that stand directly in those sections.
    pub section_words: &'static [&'static str],
    /// The starts of the lines that open a section inside another.
    pub inner_sections: &'static [&'static str],
    /// The first words of the statements that belong to an inner section.
    pub inner_words: &'static [&'static str],
    /// Whether a line, less any `no`, may stand at the top level.
    pub is_global: fn(&[&str]) -> bool,
    /// Whether a line, less any `no`, may stand in an interface.
    pub is_of_interface: fn(&[&str]) -> bool,
}

impl Grammar {
    pub fn parse(&self, sources: &[&Source]) -> Result<Config, Error> {
        let mut config = Config::new(self.dialect);
        for source in sources {
            let file: Rc<str> = source.name.as_str().into();
            let mut lines = pasted::lines(&source.text);
            lines.iter_mut().for_each(|line| line.text = (self.spell_out)(&line.text));
            let mut parser = Parser::new(self, &mut config, &lines);
            for line in &lines {
                parser.parse_line(&(file.clone(), line.number), line)?;
            }
        }
        Ok(config)
    }

    fn opens_section(&self, text: &str) -> bool {
        interface_names(text).is_some()
            || self.sections.iter().any(|kind| text.starts_with(kind)) && !text.ends_with(" apply")
    }

    fn opens_inner_section(&self, text: &str) -> bool {
        self.inner_sections.iter().any(|kind| text.starts_with(kind))
    }
}

/// What follows `interface`, or its usual short form.
fn interface_names(text: &str) -> Option<&str> {
    let names = text.strip_prefix("interface ").or(text.strip_prefix("int "))?;
    Some(names.trim_start_matches("range ")).filter(|names| !names.starts_with("breakout"))
}

fn opens_other_section(text: &str) -> bool {
    OTHER_SECTIONS.split('|').any(|start| starts_with_words(text, start))
}

/// Whether an interface's line gives it an address or a VLAN.
fn attaches(command: &[&str]) -> bool {
    matches!(
        command,
        ["ip" | "ipv6", "address" | "unnumbered" | "enable" | "forward", ..]
            | ["switchport", "access" | "trunk" | "mode", ..]
            | ["encapsulation", ..]
    )
}

/// The state of parsing one file.
struct Parser<'a> {
    grammar: &'a Grammar,
    config: &'a mut Config,
    /// The indentation of top-level lines.
    margin: usize,
    has_indentation: bool,
    /// The open QoS sections, of which a range of interfaces opens several.
    open: Vec<String>,
    /// Whether any line of the open sections was indented.
    is_open_indented: bool,
    /// The section inside those, and its indentation.
    inner: Option<(String, usize)>,
    /// The last top-level line, unless it opened a QoS section. It may head another section, or be
    /// a stray line, such as a log message, in the middle of the open one.
    heading: Option<&'a str>,
}

impl<'a> Parser<'a> {
    fn new(grammar: &'a Grammar, config: &'a mut Config, lines: &[Line]) -> Self {
        let headings = lines.iter().filter(|line| grammar.opens_section(&line.text));
        let margin = headings.map(|line| line.indentation).min().unwrap_or(0);
        Self {
            grammar,
            config,
            margin,
            has_indentation: lines.iter().any(|line| line.indentation > margin),
            open: Vec::new(),
            is_open_indented: false,
            inner: None,
            heading: None,
        }
    }

    fn enter(&mut self, sections: Vec<String>) {
        self.open = sections;
        self.is_open_indented = false;
        self.inner = None;
        self.heading = None;
    }

    fn leave_sections(&mut self) {
        self.enter(Vec::new());
    }

    fn parse_line(&mut self, location: &Location, line: &'a Line) -> Result<(), Error> {
        let grammar = self.grammar;
        let text = line.text.as_str();
        let positive = text.strip_prefix("no ").or(text.strip_prefix("default ")).unwrap_or(text);
        let command = Vec::from_iter(positive.split(' '));
        if line.is_at_top_prompt {
            self.leave_sections();
        }
        let is_indented = line.indentation > self.margin;
        let is_in_other_section = is_indented
            && self.heading.is_some_and(|heading| {
                opens_other_section(heading) || is_private(&Vec::from_iter(heading.split(' ')))
            });
        match command[..] {
            ["exit"] if self.inner.is_some() => self.inner = None,
            ["exit" | "end"] => self.leave_sections(),
            ["description" | "show" | "sh", ..] | ["no"] => {}
            _ if is_in_other_section => self.add_under_heading(location, text)?,
            _ if grammar.opens_section(positive) => self.open_sections(location, text, positive)?,
            _ if self.belongs_to_open_sections(&command, positive, is_indented) => {
                self.is_open_indented |= is_indented;
                self.heading = None;
                self.add_to_open_sections(location, line, &command)?;
            }
            _ if is_indented && !(grammar.is_global)(&command) => {
                self.add_under_heading(location, text)?
            }
            _ => {
                let is_global = (grammar.is_global)(&command);
                if is_global
                    || opens_other_section(text)
                    || line.follows_gap && self.has_indentation
                {
                    self.leave_sections();
                }
                self.heading = Some(text);
                if is_global || bears_on_qos(&command) {
                    self.config.add(location, &ConfigContext::new(), text)?;
                }
            }
        }
        Ok(())
    }

    /// Opens the sections that `positive` names, or removes them if `text` negates it.
    fn open_sections(
        &mut self,
        location: &Location,
        text: &str,
        positive: &str,
    ) -> Result<(), Error> {
        let sections = match interface_names(positive) {
            Some(names) => {
                let names =
                    expand_interfaces(names).map_err(|message| error_at(location, message))?;
                names.iter().map(|name| format!("interface {}", full_name(name))).collect()
            }
            None => vec![positive.replace(" match-any", "").replace(" match-all", "")],
        };
        if text != positive {
            sections.iter().for_each(|section| self.config.remove_sections(section));
            self.leave_sections();
            return Ok(());
        }
        for section in sections.iter().filter(|section| section.starts_with("interface")) {
            self.config.open_section(&vec![section.clone()]);
        }
        self.enter(sections);
        Ok(())
    }

    fn belongs_to_open_sections(&self, command: &[&str], text: &str, is_indented: bool) -> bool {
        let grammar = self.grammar;
        let Some(section) = self.open.first() else { return false };
        let is_of_interface = (grammar.is_of_interface)(command);
        if is_indented && self.heading.is_none() {
            return true;
        }
        if !is_indented && (grammar.is_global)(command) {
            let takes_port_lines =
                section.starts_with("interface") || section.starts_with("qos profile");
            return is_of_interface && takes_port_lines && !self.is_open_indented;
        }
        is_of_interface
            || attaches(command)
            || command == ["shutdown"]
            || grammar.opens_inner_section(text)
            || [grammar.section_words, grammar.inner_words]
                .iter()
                .any(|all| all.contains(&command[0]))
    }

    /// `command` is the words of the line, less any `no` or `default`.
    fn add_to_open_sections(
        &mut self,
        location: &Location,
        line: &Line,
        command: &[&str],
    ) -> Result<(), Error> {
        let grammar = self.grammar;
        let text = line.text.as_str();
        if grammar.opens_inner_section(text) {
            self.inner = Some((text.into(), line.indentation));
            return Ok(());
        }
        let is_inner_word = grammar.inner_words.contains(&command[0]);
        let is_of_interface = (grammar.is_of_interface)(command);
        self.inner.take_if(|(_, indentation)| {
            !is_inner_word && (line.indentation <= *indentation || is_of_interface)
        });
        let is_positive = text.starts_with(command[0]);
        let is_in_qos_section = self.inner.is_some() || !self.open[0].starts_with("interface");
        let is_kept = is_inner_word
            || is_of_interface
            || bears_on_qos(command)
            || is_in_qos_section && !is_private(command);
        for section in &self.open {
            match command {
                ["shutdown"] if is_positive => {
                    _ = self.config.shut_interfaces.insert(section.clone())
                }
                ["shutdown"] => _ = self.config.shut_interfaces.remove(section),
                // A subinterface's address puts its port in use.
                _ if is_positive && attaches(command) => self
                    .config
                    .attached_interfaces
                    .extend(section.split('.').next().map(String::from)),
                _ if is_kept => {
                    let inner = self.inner.iter().map(|(inner, _)| inner.clone());
                    let context = [section.clone()].into_iter().chain(inner).collect();
                    self.config.add(location, &context, text)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Keeps a line of a section that no reader uses, if the line or its heading bears on QoS.
    fn add_under_heading(&mut self, location: &Location, text: &str) -> Result<(), Error> {
        let heading = Vec::from_iter(self.heading.iter().flat_map(|heading| heading.split(' ')));
        let words = Vec::from_iter(text.split(' '));
        if is_private(&heading)
            || is_private(&words)
            || !bears_on_qos(&heading) && !bears_on_qos(&words)
        {
            return Ok(());
        }
        // The first two words say what kind of section it is. The rest are the user's own.
        let context = self.heading.map(|_| heading[..heading.len().min(2)].join(" ") + " ...");
        self.config.add(location, &Vec::from_iter(context), text)
    }
}
