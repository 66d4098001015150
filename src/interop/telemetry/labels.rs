//! A series' name and labels, which is how every format tells its series apart.

use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct SeriesName {
    /// Empty for the result of a function such as `rate`.
    pub name: String,
    pub labels: Vec<(String, String)>,
}

impl SeriesName {
    /// The value of the first of `keys` that is a label. A `-` in a label's name counts as `_`.
    pub fn label(&self, keys: &[&str]) -> Option<&str> {
        let is = |own: &str, key: &str| {
            own.bytes()
                .map(|it| if it == b'-' { b'_' } else { it.to_ascii_lowercase() })
                .eq(key.bytes())
        };
        let value =
            |key: &&str| self.labels.iter().find(|(own, to)| is(own, key) && !to.is_empty());
        keys.iter().find_map(value).map(|(_, value)| value.as_str())
    }

    /// Reads `name{label="value", ...}` from the start of `text`, and returns what follows it.
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let end = text.find(|c: char| c == '{' || c.is_whitespace()).unwrap_or(text.len());
        let mut series = Self { name: text[..end].into(), labels: Vec::new() };
        let Some(mut rest) = text[end..].trim_start().strip_prefix('{') else {
            return Some((series, &text[end..]));
        };
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',']);
            if let Some(after) = rest.strip_prefix('}') {
                return Some((series, after));
            }
            let (key, quoted) = rest.split_once('=')?;
            let mut characters = quoted.trim_start().strip_prefix('"')?.chars();
            let mut value = String::new();
            loop {
                match characters.next()? {
                    '"' => break,
                    '\\' => {
                        value.extend(characters.next().map(|c| if c == 'n' { '\n' } else { c }))
                    }
                    other => value.push(other),
                }
            }
            series.add_label(key.trim(), value);
            rest = characters.as_str();
        }
    }

    pub fn add_label(&mut self, key: &str, value: String) {
        match key {
            "__name__" => self.name = value,
            _ => self.labels.push((key.into(), value)),
        }
    }
}

impl fmt::Display for SeriesName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let labels = self.labels.iter().map(|(key, value)| format!("{key}=\"{value}\""));
        match Vec::from_iter(labels).join(", ") {
            labels if labels.is_empty() => f.write_str(&self.name),
            labels => write!(f, "{}{{{labels}}}", self.name),
        }
    }
}
