//! A dump from before and one from after, as the rise of each counter.

use std::collections::{BTreeMap, BTreeSet};

use super::file::{self, CounterFile};
use super::json::DUMPS;
use super::reading::{Reading, ZeroRows};
use crate::analysis::counters::{increases, is_switch_port, is_understood, name_pattern};
use crate::analysis::list_first_few;
use crate::interop::rows::{at_line, in_file};
use crate::results::Finding;
use crate::results::measured::Counters;
use crate::scenario::{Error, Source};
use crate::topology::canonical_interface;

/// The files taken at one time, each with the name of its device. A prompt in the file overrides
/// it.
pub(crate) type Dump = Vec<(String, Source)>;

/// What pairs of dumps show.
#[derive(Default)]
pub(super) struct Rises {
    pub counters: Counters,
    pub findings: Vec<Finding>,
    /// What bears on QoS and was not read as a counter.
    pub unread: Vec<String>,
    pub notes: BTreeSet<String>,
    /// The patterns of the counters of which both dumps have a table, perhaps without rows.
    pub tables: BTreeSet<&'static str>,
}

fn read(dump: &Dump, uses_prompts: bool) -> Result<Reading, Error> {
    let mut reading = Reading::default();
    for (device, source) in dump {
        let items = reading.items;
        let unread = reading.unread.len();
        let file = CounterFile { name: &source.name, text: &source.text, device, uses_prompts };
        if let Some((line, (cause, remedy))) = file::read(&file, &mut reading).into_iter().next() {
            return Err(at_line(source, line, cause, remedy));
        }
        if reading.items == items {
            let layout = reading
                .unread
                .get_index(unread)
                .map(|(_, text)| format!(" in a layout that is known ({text})"));
            let cause = format!("there are no counters in the file{}", layout.unwrap_or_default());
            return Err(in_file(source, cause, DUMPS));
        }
    }
    Ok(reading)
}

/// Each dump's counters, with every port under the longest of its spellings.
fn counters(readings: [&Reading; 2]) -> [Counters; 2] {
    let mut spellings = BTreeMap::<_, &str>::new();
    for (node, port) in readings.iter().flat_map(|reading| reading.ports()) {
        let own = spellings.entry((node.clone(), canonical_interface(port))).or_insert(port);
        *own = std::cmp::max_by_key(*own, port, |name| (name.len(), std::cmp::Reverse(*name)));
    }
    let spelling =
        |node: &str, port: &str| spellings[&(node.into(), canonical_interface(port))].into();
    readings.map(|reading| reading.counters(spelling))
}

/// Gives `lacking` a 0 for each counter of `full` that it left out for being 0. Returns the ports
/// for which that is inferred, since no command says so.
fn fill_zeros(full: (&Reading, &Counters), lacking: (&Reading, &mut Counters)) -> BTreeSet<String> {
    let mut inferred = BTreeSet::new();
    for (device, own) in full.1.iter().filter(|(device, own)| is_switch_port(device, own)) {
        let node = device.rsplit_once(' ').map_or("", |(node, _)| node);
        for name in own.keys() {
            if lacking.1.get(device).is_some_and(|own| own.contains_key(name)) {
                continue;
            }
            let pattern = name_pattern(name).replace("mcN", "N");
            let [there, here] =
                [full.0, lacking.0].map(|reading| reading.zero_rows(node, &pattern));
            match (there, here) {
                (_, Some(ZeroRows::Omitted)) => {}
                (Some(ZeroRows::Omitted), None) if lacking.0.filtered.contains(node) => {}
                (Some(ZeroRows::Unclear), Some(ZeroRows::Unclear)) => {
                    _ = inferred.insert(device.clone())
                }
                _ => continue,
            }
            lacking.1.entry(device.clone()).or_default().insert(name.clone(), Some(0));
        }
    }
    inferred
}

fn have_common_counter([before, after]: &[Counters; 2]) -> bool {
    after.iter().any(|(device, own)| {
        before.get(device).is_some_and(|other| own.keys().any(|name| other.contains_key(name)))
    })
}

impl Rises {
    /// `before` is `None` for the rise since the last reset. `prefix` goes before each device's name.
    pub fn add(&mut self, before: Option<&Dump>, after: &Dump, prefix: &str) -> Result<(), Error> {
        // A prompt that only one dump has must not make two devices of one.
        if !self.add_if_alike(before, after, prefix, true)?
            && !self.add_if_alike(before, after, prefix, false)?
        {
            return Err(in_file(
                &before.unwrap_or(after)[0].1,
                format!("the file has no counter that {} has", after[0].1.name),
                "give each dump from before next to its own from after",
            ));
        }
        Ok(())
    }

    fn add_if_alike(
        &mut self,
        before: Option<&Dump>,
        after: &Dump,
        prefix: &str,
        uses_prompts: bool,
    ) -> Result<bool, Error> {
        let early = before.map(|dump| read(dump, uses_prompts)).transpose()?;
        let late = read(after, uses_prompts)?;
        let readings = [early.as_ref().unwrap_or(&late), &late];
        let [mut first, mut last] = counters(readings);
        if before.is_none() {
            first.values_mut().flat_map(|own| own.values_mut()).for_each(|value| *value = Some(0));
        }
        let mut inferred = fill_zeros((readings[1], &last), (readings[0], &mut first));
        inferred.extend(fill_zeros((readings[0], &first), (readings[1], &mut last)));
        let dumps = [first, last].map(|dump| {
            Counters::from_iter(
                dump.into_iter().map(|(device, own)| (format!("{prefix}{device}"), own)),
            )
        });
        let tables = late.tables.keys().filter(|key| readings[0].tables.contains_key(key));
        let tables = Vec::from_iter(tables.map(|(_, pattern)| *pattern));
        if !have_common_counter(&dumps) && tables.is_empty() {
            if let [Some(one), Some(other)] = readings.map(|reading| reading.hosts.first())
                && one != other
            {
                let cause = format!(
                    "the file is of {one}, and has no counter that {} has, which is of {other}",
                    after[0].1.name
                );
                return Err(in_file(
                    &before.unwrap_or(after)[0].1,
                    cause,
                    "give each dump from before next to its own from after",
                ));
            }
            return Ok(false);
        }
        let (rises, findings) = increases(&dumps[0], &dumps[1]);
        if tables.is_empty() {
            check_understood(&rises, &after[0].1)?;
        }
        if before.is_some() && dumps[0] == dumps[1] {
            self.notes.insert("no counter changed between the dumps; SONiC refreshes its queues' counters only every 10 s".into());
        }
        self.counters.extend(rises);
        self.findings.extend(findings);
        self.findings.extend(inferred_zeros(inferred));
        self.tables.extend(tables);
        self.take_remarks(readings);
        Ok(true)
    }

    fn take_remarks(&mut self, [early, late]: [&Reading; 2]) {
        let only_early = early.unread.iter().filter(|(key, _)| !late.unread.contains_key(*key));
        self.unread.extend(late.unread.iter().chain(only_early).map(|(_, text)| text.clone()));
        self.notes.extend(late.notes.iter().cloned());
        if late.nics.has_numbered {
            self.notes.insert("a counter that comes again is taken for another NIC's, so both dumps must list the NICs in one order, and each NIC once".into());
        }
    }
}

fn check_understood(rises: &Counters, source: &Source) -> Result<(), Error> {
    let is_used = |(device, own): (&String, &BTreeMap<String, _>)| {
        let of_switch = is_switch_port(device, own);
        own.keys().any(|name| is_understood(name, of_switch))
    };
    if rises.iter().any(is_used) {
        return Ok(());
    }
    let names = BTreeSet::from_iter(rises.values().flat_map(|own| own.keys().cloned()));
    let cause = format!(
        "none of its counters ({}) is one of pauses, drops, marks or resends that is known, of an NVIDIA, Broadcom or Intel NIC or of a switch",
        list_first_few(names.into_iter())
    );
    Err(in_file(source, cause, DUMPS))
}

fn inferred_zeros(ports: BTreeSet<String>) -> Option<Finding> {
    let place = ports.first()?.clone();
    let message = format!(
        "rows of {} are in one dump only. Neither dump has a row of zeros, so they are taken to be from `--nonzero`, and the missing rows to be 0. Next: if a dump was cut short, take it again",
        list_first_few(ports.into_iter())
    );
    Some(Finding::warning("rows_taken_as_zero", place, message))
}
