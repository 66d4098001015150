//! Parsers for the numbers, lists, names and units that several dialects share.

use std::str::FromStr;

use super::hardware::{Hardware, MAX_PORTS};
use crate::units::{Rate, Time};

/// An error is a cause and a remedy, with `; ` between them.
pub(crate) type ParseResult<T> = Result<T, String>;

/// Splits off a pasted prompt, such as `leaf1(config-if)#` or `[root@gpu1 ~]#`.
pub(crate) fn without_prompt(line: &str) -> (Option<&str>, &str) {
    let line = line.rsplit_once("--More--").map_or(line, |(_, rest)| rest);
    let Some((prompt, rest)) = line.split_once(['#', '$', '>']) else { return (None, line) };
    let is_word =
        prompt.starts_with(char::is_alphanumeric) && !prompt.contains([' ', '\t', '=', '"']);
    match is_word || prompt.starts_with('[') && prompt.ends_with(']') || line.starts_with("$ ") {
        true => (Some(prompt), rest.trim_start()),
        false => (None, line),
    }
}

/// The lines, numbered from 1, whether they end in LF, CR or both.
pub(crate) fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')))
}

pub(crate) fn number<T: FromStr>(word: &str) -> ParseResult<T> {
    word.parse().map_err(|_| {
        format!("`{word}` is not a number that fits here; give the line as the device prints it")
    })
}

pub(crate) fn number_below(word: &str, limit: u8) -> ParseResult<u8> {
    word.parse().ok().filter(|&number| number < limit).ok_or(format!(
        "`{word}` is not from 0 to {}; give the line as the device prints it",
        limit - 1
    ))
}

/// Parses `3`, `3,4` or `0-2,5`. With a limit of 64, DSCPs may be given by name.
pub(crate) fn number_list(words: &[&str], limit: u8) -> ParseResult<Vec<u8>> {
    let value = |word: &str| {
        named_dscp(word).filter(|_| limit == 64).map_or_else(|| number_below(word, limit), Ok)
    };
    let items = words
        .iter()
        .flat_map(|word| word.split(','))
        .map(str::trim)
        .filter(|item| !item.is_empty());
    let ranges = items
        .map(|item| item.split_once('-').unwrap_or((item, item)))
        .map(|(low, high)| Ok(value(low)?..=value(high)?));
    Ok(ranges.collect::<ParseResult<Vec<_>>>()?.into_iter().flatten().collect())
}

fn named_dscp(name: &str) -> Option<u8> {
    match name.to_lowercase().as_bytes() {
        b"be" | b"default" => Some(0),
        b"ef" => Some(46),
        b"nc1" => Some(48),
        b"nc2" => Some(56),
        [b'c', b's', class @ b'0'..=b'7'] => Some(8 * (class - b'0')),
        [b'a', b'f', class @ b'1'..=b'4', drop @ b'1'..=b'3'] => {
            Some(8 * (class - b'0') + 2 * (drop - b'0'))
        }
        _ => None,
    }
}

/// Writes ascending numbers as `0-2,5`.
pub(crate) fn format_ranges(numbers: impl IntoIterator<Item = usize>) -> String {
    let numbers = Vec::from_iter(numbers);
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| {
        if run.len() > 1 {
            format!("{}-{}", run[0], run[run.len() - 1])
        } else {
            run[0].to_string()
        }
    });
    Vec::from_iter(runs).join(",")
}

/// Expands `Ethernet1/1-4,7` or `swp1-2,swp5s0-3`. A bare number takes the previous item's name.
pub(crate) fn expand_interfaces(text: &str) -> ParseResult<Vec<String>> {
    let text = text.replace(' ', "");
    let mut names = Vec::<String>::new();
    for item in text.split(',').filter(|item| !item.is_empty()) {
        let item = match names.last().filter(|_| item.starts_with(|c: char| c.is_ascii_digit())) {
            Some(last) if item.contains('/') => {
                format!("{}{item}", last.trim_end_matches(|c: char| c.is_ascii_digit() || c == '/'))
            }
            Some(last) => format!("{}{item}", stem(last)),
            None => item.into(),
        };
        let ends = item
            .rsplit_once('-')
            .filter(|(first, _)| first.ends_with(|c: char| c.is_ascii_digit()));
        let Some((first, last)) = ends else {
            names.push(item);
            continue;
        };
        let range = expand_range(first, last)
            .ok_or(format!("the range `{item}` cannot be followed; list its interfaces"))?;
        names.extend(range);
        if names.len() > MAX_PORTS {
            return Err(format!(
                "the list is over the limit of {MAX_PORTS} ports; give one device"
            ));
        }
    }
    Ok(names)
}

fn stem(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// The names from `first` to `last`, which may differ in one number: `Ethernet1/1` to `4`, to
/// `1/54`, or to `8/1`. `Ethernet1` to `4/1` is the first lane of four ports.
fn expand_range(first: &str, last: &str) -> Option<Vec<String>> {
    let mut parts = Vec::from_iter(first.split('/'));
    let ends = Vec::from_iter(last.split('/'));
    parts.extend(ends.get(parts.len()..).unwrap_or_default());
    let number_of = |part: &str| part[stem(part).len()..].parse::<usize>().ok();
    let skipped = parts.len() - ends.len();
    // `swp1s0-2s3` differs in more than its last number.
    let end_stem = stem(ends[0]);
    if end_stem.contains(|c: char| c.is_ascii_digit()) && !stem(parts[skipped]).ends_with(end_stem)
    {
        return None;
    }
    let mut differing =
        (skipped..parts.len()).filter(|&at| number_of(parts[at]) != number_of(ends[at - skipped]));
    let at = differing.next().unwrap_or(parts.len() - 1);
    let low = number_of(parts[at])?;
    let high =
        number_of(ends[at - skipped]).filter(|&high| high >= low && differing.next().is_none())?;
    let name = |number| {
        let part = format!("{}{number}", stem(parts[at]));
        [&parts[..at], &[part.as_str()], &parts[at + 1..]].concat().join("/")
    };
    Some((low..=high).take(MAX_PORTS + 1).map(name).collect())
}

/// A sort key under which `Ethernet8` comes before `Ethernet12`.
pub(crate) fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let parts = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    parts.map(|part| (if part[0].is_ascii_digit() { part.len() } else { 0 }, part.into())).collect()
}

/// Parses `400g-8`, `100gfull` or `25000`, which is in Mb/s.
pub(crate) fn port_speed(words: &[&str]) -> Option<Rate> {
    let word = words.iter().find(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
    let (digits, rest) =
        word.split_at(word.find(|c: char| !c.is_ascii_digit()).unwrap_or(word.len()));
    let mbps = u64::from(digits.parse::<u32>().ok()?)
        * if rest.starts_with(['g', 'G']) { 1000 } else { 1 };
    (1..=10_000_000).contains(&mbps).then(|| Rate::from_mbps(mbps))
}

/// The word after `name`.
pub(crate) fn word_after<'a>(words: &[&'a str], name: &str) -> Option<&'a str> {
    words.get(words.iter().position(|word| *word == name)? + 1).copied()
}

/// How a dialect's thresholds become bytes.
pub(crate) struct ThresholdUnits<'a> {
    pub hardware: &'a Hardware,
    /// The bytes in a `kbyte`.
    pub kbyte: u64,
    /// The port's speed, if its configuration states it.
    pub rate: Option<Rate>,
}

impl ThresholdUnits<'_> {
    pub fn bytes(&self, amount: &str, unit: &str) -> ParseResult<u64> {
        let amount = u64::from(number::<u32>(amount)?);
        let at_rate = |us: u64| {
            let rate = self.rate.or(self.hardware.rate).ok_or(format!(
                "{unit} depend on the port's speed, which is not given; pass --rate"
            ))?;
            (us <= 1_000_000)
                .then(|| rate.bytes_in(Time::from_us(us)))
                .ok_or("the threshold is over a second; check its unit".to_owned())
        };
        match unit {
            "bytes" => Ok(amount),
            "kbytes" => Ok(amount * self.kbyte),
            "mbytes" => Ok(amount * self.kbyte * self.kbyte),
            "segments" | "cells" => Ok(amount * self.hardware.cell_and_buffer_bytes(unit)?.0),
            "microseconds" | "us" => at_rate(amount),
            "milliseconds" | "ms" => at_rate(1000 * amount),
            _ => Err(format!(
                "`{unit}` is not a unit that can be turned into bytes; give the threshold in bytes or kbytes"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranges_of_interfaces_are_expanded() {
        for (text, names) in [
            ("Ethernet1/1/1 - 2", "Ethernet1/1/1 Ethernet1/1/2"),
            ("Ethernet1/1-2/1,7/1", "Ethernet1/1 Ethernet2/1 Ethernet7/1"),
            ("swp1-swp2,5,swp9s0-1", "swp1 swp2 swp5 swp9s0 swp9s1"),
            ("Ethernet 1/1-1/3", "Ethernet1/1 Ethernet1/2 Ethernet1/3"),
            ("Eth1/1/1-Eth1/2/1", "Eth1/1/1 Eth1/2/1"),
            ("Ethernet1-2/1", "Ethernet1/1 Ethernet2/1"),
            ("Port-Channel3", "Port-Channel3"),
        ] {
            assert_eq!(super::expand_interfaces(text).unwrap().join(" "), names);
        }
    }
}
