//! Configurations whose sections are indented, as those of EOS and NX-OS are.

use super::Dialect;
use super::config::{Config, Context, located};
use super::words::{interfaces, lines, without_prompt};
use crate::scenario::{Error, Source};

pub(super) struct Grammar {
    pub dialect: Dialect,
    /// The starts of the lines that open a section of interest, and one inside such.
    pub sections: &'static [&'static str],
    pub inner_sections: &'static [&'static str],
    /// The first words of what belongs to an inner one.
    pub inner_words: &'static [&'static str],
    /// Whether a line bears on QoS, at the top and in an interface. It is given without any `no`.
    pub is_global: fn(&[&str]) -> bool,
    pub is_of_interface: fn(&[&str]) -> bool,
}

impl Grammar {
    pub fn parse(&self, sources: &[&Source]) -> Result<Config, Error> {
        let mut config = Config::new(self.dialect);
        sources.iter().try_for_each(|source| self.parse_one(source, &mut config)).map(|()| config)
    }

    fn parse_one(&self, source: &Source, config: &mut Config) -> Result<(), Error> {
        // Typed commands, and text that lost its indentation, are told apart by their words alone.
        let is_indented = lines(&source.text)
            .any(|(_, line)| line.starts_with([' ', '\t']) && !line.trim().is_empty());
        let margin = lines(&source.text)
            .filter(|(_, line)| line.trim().len() > 1)
            .map(|(_, line)| line.len() - line.trim_start().len())
            .min()
            .unwrap_or(0);
        // The open sections: none at the top, and `None` in one of no interest.
        let mut open = Some(Vec::<String>::new());
        let mut inner = None::<String>;
        let mut banner_end = None::<String>;
        let file: std::rc::Rc<str> = source.name.as_str().into();
        for (number, raw) in lines(&source.text) {
            let (prompt, line) = without_prompt(raw);
            let place = (file.clone(), number);
            let all = Vec::from_iter(line.split_whitespace());
            let text = all.join(" ");
            let words =
                if matches!(all.first(), Some(&("no" | "default"))) { &all[1..] } else { &all[..] };
            if let Some(end) = &banner_end {
                banner_end = banner_end.clone().filter(|_| !line.contains(end.as_str()));
                continue;
            }
            let is_inside = prompt
                .map_or(line.len() - line.trim_start().len() > margin, |prompt| {
                    prompt.contains("(config-")
                });
            let opens = |kinds: &[&str]| kinds.iter().any(|kind| text.starts_with(kind));
            let is_typed = prompt.is_some() || !is_indented;
            match all[..] {
                ["banner", _] => banner_end = Some("EOF".into()),
                ["banner", _, first, ..] => {
                    banner_end = first
                        .chars()
                        .next()
                        .filter(|&mark| text.matches(mark).count() == 1)
                        .map(String::from)
                }
                ["exit"] if inner.is_some() => inner = None,
                ["exit" | "end"] => (open, inner) = (Some(Vec::new()), None),
                [] => {}
                _ if text.starts_with(['!', '#']) || words.first() == Some(&"description") => {}
                ["interface", ref names @ ..] if !is_inside || is_typed => {
                    let names =
                        interfaces(&names.concat()).map_err(|message| located(&place, message))?;
                    (open, inner) = (
                        Some(
                            names
                                .iter()
                                .map(|name| format!("interface {}", full_name(name)))
                                .collect(),
                        ),
                        None,
                    );
                    open.iter().flatten().for_each(|section| config.open(&vec![section.clone()]));
                }
                _ if opens(self.sections)
                    && !text.ends_with(" apply")
                    && (!is_inside || is_typed) =>
                {
                    (open, inner) =
                        (Some(vec![text.replace(" match-any", "").replace(" match-all", "")]), None)
                }
                ["no", _, ..]
                    if self.sections.iter().any(|kind| text[3..].starts_with(kind))
                        && !text.ends_with(" apply")
                        && !is_inside =>
                {
                    config.remove(&text[3..])
                }
                _ if (self.is_global)(words)
                    && (!is_inside || is_typed)
                    && !(is_typed
                        && (self.is_of_interface)(words)
                        && open.as_ref().is_some_and(|open| !open.is_empty())) =>
                {
                    (open, inner) = (Some(Vec::new()), None);
                    config.add(&place, &Context::new(), &text)?;
                }
                _ if !is_inside && !is_typed => (open, inner) = (None, None),
                _ if opens(self.inner_sections) => inner = Some(text),
                _ => {
                    inner = inner.filter(|_| {
                        words.first().is_some_and(|first| self.inner_words.contains(first))
                    });
                    let sections = open.iter().flatten();
                    for section in sections.filter(|section| {
                        inner.is_some()
                            || !section.starts_with("interface")
                            || (self.is_of_interface)(words)
                    }) {
                        config.add(
                            &place,
                            &[section.clone()].into_iter().chain(inner.clone()).collect(),
                            &text,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// `Et1` and `eth1/1` as the configuration prints them.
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

/// The physical ones, each with the sections that it takes its settings from, its own last.
pub(super) fn ports(config: &Config) -> Vec<(&str, Vec<String>)> {
    let physical = config
        .named("interface")
        .into_iter()
        .filter(|name| name.starts_with("Ethernet") && !name.contains('.'));
    let with_sections = physical.map(|name| {
        let own = format!("interface {name}");
        let bundle = config
            .get(&[&own], "channel-group")
            .and_then(|rest| rest.split(' ').next())
            .map(|number| format!("interface Port-Channel{number}"));
        (name, bundle.into_iter().chain([own]).collect())
    });
    with_sections.collect()
}
