//! Configurations whose sections are indented, as those of EOS and NX-OS are.

use std::rc::Rc;

use super::account::ImportAccount;
use super::config::{Config, ConfigContext};
use super::dialect::Dialect;
use super::location::{Location, error_at};
use super::words::{expand_interfaces, numbered_lines, without_prompt, word_after};
use crate::scenario::{Error, Source};

/// Which of a dialect's lines open sections, and which bear on QoS.
pub(crate) struct Grammar {
    pub dialect: Dialect,
    /// The starts of the lines that open a QoS section.
    pub sections: &'static [&'static str],
    /// The starts of the lines that open a section inside another.
    pub inner_sections: &'static [&'static str],
    /// The first words of the statements that belong to an inner section.
    pub inner_words: &'static [&'static str],
    /// Whether a top-level line, less any `no`, bears on QoS.
    pub is_global: fn(&[&str]) -> bool,
    /// Whether an interface's line, less any `no`, bears on QoS.
    pub is_of_interface: fn(&[&str]) -> bool,
}

impl Grammar {
    pub fn parse(&self, sources: &[&Source]) -> Result<Config, Error> {
        let mut config = Config::new(self.dialect);
        for source in sources {
            let file: Rc<str> = source.name.as_str().into();
            let mut parser = Parser::new(self, &mut config, &source.text);
            for (number, line) in numbered_lines(&source.text) {
                parser.parse_line(&(file.clone(), number), line)?;
            }
        }
        Ok(config)
    }
}

/// The state of parsing one file.
struct Parser<'a> {
    grammar: &'a Grammar,
    config: &'a mut Config,
    has_indentation: bool,
    /// The indentation of top-level lines.
    margin: usize,
    /// The open sections, of which a range of interfaces opens several. There are none at the top
    /// level, or in a section that does not bear on QoS.
    open: Vec<String>,
    inner: Option<String>,
    /// The text that ends the banner which is being skipped.
    banner_end: Option<String>,
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

impl<'a> Parser<'a> {
    fn new(grammar: &'a Grammar, config: &'a mut Config, text: &str) -> Self {
        let has_indentation = numbered_lines(text)
            .any(|(_, line)| line.starts_with([' ', '\t']) && !line.trim().is_empty());
        let margin = numbered_lines(text)
            .filter(|(_, line)| line.trim().len() > 1)
            .map(|(_, line)| indentation(line))
            .min()
            .unwrap_or(0);
        Self {
            grammar,
            config,
            has_indentation,
            margin,
            open: Vec::new(),
            inner: None,
            banner_end: None,
        }
    }

    fn enter(&mut self, sections: Vec<String>) {
        self.open = sections;
        self.inner = None;
    }

    fn leave_sections(&mut self) {
        self.enter(Vec::new());
    }

    fn parse_line(&mut self, location: &Location, raw: &str) -> Result<(), Error> {
        let grammar = self.grammar;
        let (prompt, line) = without_prompt(raw);
        if self.banner_end.is_some() {
            self.banner_end.take_if(|end| line.contains(end.as_str()));
            return Ok(());
        }
        let words = Vec::from_iter(line.split_whitespace());
        let text = words.join(" ");
        let command = match &words[..] {
            ["no" | "default", rest @ ..] => rest,
            words => words,
        };
        let is_inside =
            prompt.map_or(indentation(line) > self.margin, |prompt| prompt.contains("(config-"));
        // Typed commands, and text that lost its indentation, are told apart by their words alone.
        let is_typed = prompt.is_some() || !self.has_indentation;
        let may_be_top_level = !is_inside || is_typed;
        let starts_with_any =
            |text: &str, kinds: &[&str]| kinds.iter().any(|kind| text.starts_with(kind));
        let names_section =
            |text: &str| starts_with_any(text, grammar.sections) && !text.ends_with(" apply");
        match words[..] {
            ["banner", _] => self.banner_end = Some("EOF".into()),
            ["banner", _, first, ..] => {
                let delimiter =
                    first.chars().next().filter(|&mark| text.matches(mark).count() == 1);
                self.banner_end = delimiter.map(String::from);
            }
            ["exit"] if self.inner.is_some() => self.inner = None,
            ["exit" | "end"] => self.leave_sections(),
            [] => {}
            _ if text.starts_with(['!', '#']) || command.first() == Some(&"description") => {}
            ["interface", ref names @ ..] if may_be_top_level => {
                self.enter_interfaces(location, &names.concat())?
            }
            _ if names_section(&text) && may_be_top_level => {
                self.enter(vec![text.replace(" match-any", "").replace(" match-all", "")])
            }
            ["no", _, ..] if names_section(&text[3..]) && !is_inside => {
                self.config.remove_sections(&text[3..])
            }
            _ if (grammar.is_global)(command)
                && may_be_top_level
                && !(is_typed && (grammar.is_of_interface)(command) && !self.open.is_empty()) =>
            {
                self.leave_sections();
                self.config.add(location, &ConfigContext::new(), &text)?;
            }
            _ if !is_inside && !is_typed => self.leave_sections(),
            _ if starts_with_any(&text, grammar.inner_sections) => self.inner = Some(text),
            _ => self.add_to_open_sections(location, command, &text)?,
        }
        Ok(())
    }

    fn enter_interfaces(&mut self, location: &Location, names: &str) -> Result<(), Error> {
        let names = expand_interfaces(names).map_err(|message| error_at(location, message))?;
        self.enter(names.iter().map(|name| format!("interface {}", full_name(name))).collect());
        for section in &self.open {
            self.config.open_section(&vec![section.clone()]);
        }
        Ok(())
    }

    /// `command` is the words of `text`, less any `no` or `default`.
    fn add_to_open_sections(
        &mut self,
        location: &Location,
        command: &[&str],
        text: &str,
    ) -> Result<(), Error> {
        if !command.first().is_some_and(|first| self.grammar.inner_words.contains(first)) {
            self.inner = None;
        }
        for section in &self.open {
            if self.inner.is_some()
                || !section.starts_with("interface")
                || (self.grammar.is_of_interface)(command)
            {
                let context = [section.clone()].into_iter().chain(self.inner.clone()).collect();
                self.config.add(location, &context, text)?;
            }
        }
        Ok(())
    }
}

/// Spells out a name such as `Et1` or `eth1/1`, as the configuration prints it.
fn full_name(name: &str) -> String {
    let (kind, number) =
        name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    match kind.to_lowercase() {
        kind if !kind.is_empty() && "ethernet".starts_with(&kind) => format!("Ethernet{number}"),
        kind if kind.len() > 1 && "port-channel".starts_with(&kind) => {
            format!("Port-Channel{number}")
        }
        _ => name.into(),
    }
}

/// The physical ports, each with the sections that it takes its settings from, its own last.
pub(crate) fn ethernet_ports(config: &Config) -> Vec<(&str, Vec<String>)> {
    let physical = config
        .section_names("interface")
        .into_iter()
        .filter(|name| name.starts_with("Ethernet") && !name.contains('.'));
    let with_sections = physical.map(|name| {
        let interface = format!("interface {name}");
        let bundle = config
            .read_value(&[&interface], "channel-group")
            .and_then(|rest| rest.split(' ').next())
            .map(|number| format!("interface Port-Channel{number}"));
        (name, bundle.into_iter().chain([interface]).collect())
    });
    with_sections.collect()
}

/// Notes that a `random-detect` line asks for an average depth, which the model does not keep.
pub(crate) fn note_averaging(words: &[&str], account: &mut ImportAccount) {
    if word_after(words, "weight").is_some_and(|weight| weight != "0") {
        account.assume("thresholds on the queue's present depth, and not on the average that `weight` asks for");
    }
}
