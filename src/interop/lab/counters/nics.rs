//! NICs' counters as text: `ethtool -S`, `rdma statistic`, `dcb pfc show`, and `hw_counters` by
//! `grep`.

use std::collections::HashMap;

use super::cells::{Problem, bad_count, count, is_absent};
use crate::analysis::counters::is_understood;
use crate::results::measured::Counters;

/// The tool that printed a counter. Two tools may show one counter of one device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Tool {
    Rdma,
    Other,
}

#[derive(Default)]
pub(super) struct NicCounters {
    pub counters: Counters,
    /// How often each device has had each counter.
    occurrences: HashMap<(String, String, Tool), usize>,
    /// How many listings of ethtool each device's name has had.
    listings: HashMap<String, usize>,
    /// Whether NICs had to be told apart by their order alone.
    pub has_numbered: bool,
}

/// Whose counters a line has, as far as the text has said.
#[derive(Debug, Default)]
pub(super) struct Owner {
    /// The machine and a slash, or nothing.
    pub machine: String,
    /// The device that the last heading or command named.
    pub section: Option<String>,
    pub default_device: String,
}

impl Owner {
    pub fn device(&self, named: Option<&str>) -> String {
        let device = named.or(self.section.as_deref()).unwrap_or(&self.default_device);
        format!("{}{device}", self.machine)
    }
}

/// A counter's name as it is filed, if the text is one. Only names that are understood may have
/// spaces, as some of irdma's do.
pub(super) fn counter_name(text: &str) -> Option<String> {
    let text = text.trim().trim_matches('"').to_lowercase();
    // bnxt_en puts the number of a ring before that ring's counters.
    let text = match text.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
        Some((ring, name)) => format!("ring{ring}_{}", name.trim()),
        None => text,
    };
    let name = text.replace(['-', ' '], "_");
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    (is_name && (!text.contains(' ') || is_understood(&name, false))).then_some(name)
}

/// A line such as `name: 5`, `name=5` or `name,5`, as its path and name, and its value.
pub(super) fn split_counter(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line
        .rsplit_once([':', '='])
        .or_else(|| line.split_once(|c: char| c.is_whitespace() || c == ',' || c == ';'))?;
    Some((name.trim(), value.trim_matches(|c: char| c.is_whitespace() || "\",;".contains(c))))
}

impl NicCounters {
    /// A name that comes again is taken for another device's, as in several listings of ethtool.
    /// Returns whether the value was a count.
    pub fn add(
        &mut self,
        device: String,
        name: String,
        value: &str,
        tool: Tool,
    ) -> Result<bool, Problem> {
        let Some(value) = count(value) else {
            let is_needed = is_understood(&name, false) && !is_absent(value);
            return if is_needed { Err(bad_count(&name, value)) } else { Ok(false) };
        };
        let listing = self.listings.get(&device).copied().unwrap_or(0);
        let times = self.occurrences.entry((device.clone(), name.clone(), tool)).or_default();
        *times = listing.max(*times + 1);
        self.has_numbered |= *times > 1;
        let device = if *times > 1 { format!("{device} #{times}") } else { device };
        self.counters.entry(device).or_default().insert(name, Some(value));
        Ok(true)
    }

    /// Returns whether the line had counters.
    pub fn read_line(&mut self, owner: &mut Owner, line: &str) -> Result<bool, Problem> {
        let lower = line.to_lowercase();
        let mut is_read = false;
        match &Vec::from_iter(lower.split_whitespace())[..] {
            ["nic", "statistics:"] => *self.listings.entry(owner.device(None)).or_default() += 1,
            ["link", device, pairs @ ..] if device.contains('/') => {
                owner.section = Some((*device).into());
                return self.read_pairs(owner, pairs);
            }
            ["port", port, "hw", "counters:"] | ["port", port, "counters:"] => {
                owner.section = Some(format!("{}/{port}", owner.default_device))
            }
            [kind @ ("requests" | "indications"), cells @ ..] => {
                for (priority, value) in cells.iter().filter_map(|cell| cell.split_once(':')) {
                    let name = format!("{kind}_prio{priority}");
                    is_read |= self.add(owner.device(None), name, value, Tool::Other)?;
                }
            }
            // The rest of a line of `rdma statistic`, which `-p` or a narrow terminal breaks.
            pairs @ [name, value, ..]
                if owner.section.as_ref().is_some_and(|device| device.contains('/'))
                    && counter_name(name).is_some()
                    && count(value).is_some() =>
            {
                return self.read_pairs(owner, pairs);
            }
            _ => {
                let Some((path, value)) = split_counter(line) else { return Ok(false) };
                let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
                let is_counters = folder.ends_with("counters") || folder == ".";
                // `Ethernet1  5` is a row of some table, and no NIC's counter.
                let is_row = !line.contains([':', '=', '_']) && !is_understood(name, false);
                if let Some(name) = counter_name(name).filter(|_| is_counters && !is_row) {
                    let device = owner.device(sysfs_device(folder).as_deref());
                    return self.add(device, name, value, Tool::Other);
                }
            }
        }
        Ok(is_read)
    }

    /// Reads the words of `rdma statistic`, in which a name may have several.
    fn read_pairs(&mut self, owner: &Owner, words: &[&str]) -> Result<bool, Problem> {
        for pair in words.split_inclusive(|word| word.starts_with(|c: char| c.is_ascii_digit())) {
            let Some((value, name @ [_, ..])) = pair.split_last() else {
                return Err((
                    format!("`{}` has lost its name or its value", pair.concat()),
                    "save the output of `rdma statistic` to a file, since a terminal wraps its lines",
                ));
            };
            if let Some(name) = counter_name(&name.join("_")) {
                self.add(owner.device(None), name, value, Tool::Rdma)?;
            }
        }
        Ok(true)
    }
}

/// `mlx5_0/1` for `.../infiniband/mlx5_0/ports/1/hw_counters`, if the path names a device.
pub(super) fn sysfs_device(folder: &str) -> Option<String> {
    let (device, port) = folder.split_once("ports/")?;
    let device = device.trim_end_matches('/').rsplit('/').next();
    let device = device.filter(|name| !["", ".", "*"].contains(name))?;
    Some(format!("{device}/{}", port.split('/').next().unwrap_or("1")))
}
