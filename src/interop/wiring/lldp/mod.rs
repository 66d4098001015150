//! LLDP neighbours, as switches and lldpd print them.

mod documents;
mod links;
mod record;
mod text;

use std::path::Path;

use indexmap::IndexMap;
pub(super) use links::add_links;
use record::Neighbour;

use crate::interop::devices::{ImportAccount, numbered_lines, without_prompt};
use crate::interop::rows::at_line;
use crate::scenario::{Error, Source};

/// Hostnames that devices are shipped with, and that so tell none from another.
const FACTORY_NAMES: [&str; 5] = ["sonic", "cumulus", "localhost", "switch", "root"];

/// Adds the neighbours that `source` lists. Returns false if it is no list of neighbours.
pub(super) fn read<'a>(
    source: &'a Source,
    into: &mut Vec<Neighbour<'a>>,
    account: &mut ImportAccount,
) -> Result<bool, Error> {
    let mut is_list = false;
    for (device, lines) in lines_by_device(source) {
        let first = lines.iter().find(|(_, line)| !line.trim().is_empty());
        let records = match first.and_then(|(_, line)| line.trim().chars().next()) {
            Some('{' | '[') => documents::json(source, &lines)?,
            Some('<') => documents::xml(source, &lines)?,
            _ => text::read(source, &lines)?,
        };
        is_list |= records.is_some();
        if records.is_some() && !source.text.contains(&device) {
            account.assume("that a list of neighbours without a prompt is of the device that its file is named for");
        }
        for record in records.into_iter().flatten() {
            into.push(record.into_neighbour(source, &device)?);
        }
    }
    let last = numbered_lines(&source.text).filter(|(_, line)| !line.trim().is_empty()).last();
    let is_pager =
        |line: &str| ["--more--", "-(more"].iter().any(|word| line.to_lowercase().contains(word));
    match last.filter(|(_, line)| is_list && is_pager(line) && line.trim().len() < 20) {
        Some((line, _)) => Err(at_line(
            source,
            line,
            "the list ends at the pager's prompt, so neighbours are missing",
            "turn paging off, as with `terminal length 0`, and save it again",
        )),
        None => Ok(is_list),
    }
}

/// No list names its own device. A prompt does, or the prefix of `pdsh` and `clush`, or the file.
fn lines_by_device(source: &Source) -> IndexMap<String, Vec<(usize, &str)>> {
    let stem = Path::new(&source.name).file_stem().unwrap_or_default().to_string_lossy();
    let words = stem.split_inclusive(['-', '_', '.']).filter(|word| {
        let word = word.trim_end_matches(['-', '_', '.']).to_lowercase();
        !["show", "lldp", "lldpctl", "neighbors", "neighbours"].contains(&word.as_str())
    });
    let bare = String::from_iter(words);
    let of_file = Some(bare.trim_end_matches(['-', '_', '.'])).filter(|name| !name.is_empty());
    let of_file = of_file.unwrap_or(&stem);
    let lines = || numbered_lines(&source.text).filter(|(_, line)| !line.trim().is_empty());
    let is_prefixed = lines().all(|(_, line)| {
        line.split(' ').next().is_some_and(|word| word.ends_with(':') && word.len() > 1)
    });
    let mut devices = IndexMap::<String, Vec<_>>::new();
    let mut device = of_file;
    for (number, line) in lines() {
        let (prompt, rest) = without_prompt(line);
        if let Some((name, rest)) = line.split_once(": ").filter(|_| is_prefixed) {
            devices.entry(name.into()).or_default().push((number, rest));
        } else if let Some(prompt) = prompt {
            let name =
                prompt.rsplit('@').next().and_then(|name| name.split([':', '(', ' ']).next());
            device = name.filter(|name| !FACTORY_NAMES.contains(name)).unwrap_or(of_file);
        } else if !is_prefixed && !line.starts_with("{master") {
            devices.entry(device.into()).or_default().push((number, rest));
        }
    }
    devices
}
