//! Reads one file of counters: gives each line to the reader that understands it, and records the
//! lines that bear on QoS and that none took.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::cells::{Problem, cells, count, is_value, plain};
use super::json::{JsonReader, SERIES};
use super::listings::Listing;
use super::nics::{Owner, counter_name, split_counter, sysfs_device};
use super::reading::{Context, Reading};
use super::tables::{Table, is_heading, omits_zeros};
use crate::analysis::counters::{bears_on_qos, meaning};
use crate::interop::devices::without_prompt;

/// The name of a switch whose output gives none.
pub(crate) const UNNAMED_SWITCH: &str = "switch";
/// The first words of the commands that print counters.
const COMMANDS: &str = "show sh sho run nv net sudo ethtool dcb rdma grep cat for portstat pfcstat \
    queuestat pfcwd dropstat wredstat watermarkstat pg-drop";

/// A file, and how to read it.
pub(super) struct CounterFile<'a> {
    pub name: &'a str,
    pub text: &'a str,
    /// The device's name, unless the text gives one.
    pub device: &'a str,
    /// Whether prompts and commands name the devices.
    pub uses_prompts: bool,
}

/// A line such as `host1: text`, as pdsh, clush, `srun -l` and mpirun print it.
fn split_machine(line: &str) -> Option<(&str, &str)> {
    let (machine, rest) = line.split_once(':')?;
    let is_launcher = machine.ends_with("<stdout>") || machine.trim().parse::<u32>().is_ok();
    let is_name = machine.starts_with(char::is_alphanumeric) && !machine.contains([' ', '\t', '@']);
    (is_launcher || is_name && !machine.contains("counters/")).then_some((machine.trim(), rest))
}

/// The numbered lines of each machine, whose lines may be interleaved. Most files have one, with no
/// name.
fn by_machine(text: &str) -> BTreeMap<&str, Vec<(usize, &str)>> {
    let lines = || (1..).zip(text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')));
    let begins_output = |rest: &str| {
        let has_counter = split_counter(rest).is_some_and(|(name, value)| {
            let name = name.rsplit('/').next().unwrap_or(name);
            count(value).is_some() && counter_name(name).is_some() && rest.contains([':', '='])
        });
        has_counter
            || rest.starts_with("link ")
            || rest.starts_with("requests 0:")
            || is_heading(rest)
            || rest.starts_with("Physical interface:")
            || rest.starts_with("Egress Queuing for")
    };
    let mut machines = HashSet::new();
    for (machine, rest) in lines().filter_map(|(_, line)| split_machine(line)) {
        if !machines.contains(machine) && begins_output(rest.trim()) {
            machines.insert(machine);
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (number, line) in lines() {
        let own = split_machine(line).filter(|(machine, _)| machines.contains(machine));
        let (machine, line) = own.unwrap_or(("", line));
        groups.entry(machine).or_default().push((number, line.trim()));
    }
    groups
}

/// Reads a file into `reading`, and returns each problem with the number of its line.
pub(super) fn read(file: &CounterFile, reading: &mut Reading) -> Vec<(usize, Problem)> {
    let mut problems = Vec::new();
    for (machine, lines) in by_machine(file.text) {
        let mut reader = FileReader::new(file, machine, reading);
        let text = Vec::from_iter(lines.iter().map(|(_, line)| *line)).join("\n");
        let mut offset = 0;
        let mut json_end = 0;
        for &(number, line) in &lines {
            let outcome = match () {
                _ if offset < json_end => Ok(()),
                _ if begins_json(line) => {
                    let (length, outcome) = reader.read_json(&text[offset..]);
                    json_end = offset + length;
                    outcome
                }
                _ => reader.read_line(number, line),
            };
            problems.extend(outcome.err().map(|problem| (number, problem)));
            offset += line.len() + 1;
        }
        let last = lines.last().map_or(0, |(number, _)| *number);
        problems.extend(reader.table.close().err().map(|problem| (last, problem)));
    }
    problems
}

fn begins_json(line: &str) -> bool {
    let rest = line.trim_start_matches(['[', ' ']);
    line == "["
        || rest
            .strip_prefix('{')
            .map(str::trim_start)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('"'))
}

struct FileReader<'a> {
    file: &'a CounterFile<'a>,
    reading: &'a mut Reading,
    context: Context,
    owner: Owner,
    table: Table,
    listing: Listing,
    /// The heading above the present line, if it bears on QoS and was not understood.
    topic: Option<String>,
}

impl<'a> FileReader<'a> {
    fn new(file: &'a CounterFile, machine: &str, reading: &'a mut Reading) -> Self {
        let has_name = file.device != UNNAMED_SWITCH;
        // NVUE's output does not name its port, so a file's name may.
        let stem = file.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let port = stem.split(['.', '-', '_']).find(|word| word.starts_with("swp") && has_name);
        Self {
            file,
            reading,
            context: Context {
                node: if machine.is_empty() { file.device } else { machine }.into(),
                command: String::new(),
                port: port.map(String::from),
            },
            owner: Owner {
                machine: if machine.is_empty() { String::new() } else { format!("{machine}/") },
                section: None,
                default_device: if has_name { file.device } else { "nic" }.into(),
            },
            table: Table::default(),
            listing: Listing::default(),
            topic: None,
        }
    }

    /// Reads the JSON value that `text` begins with, and returns its length.
    fn read_json(&mut self, text: &str) -> (usize, Result<(), Problem>) {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let Some(Ok(value)) = values.next() else {
            let cause = "the JSON that begins here is cut short or broken".into();
            return (text.len(), Err((cause, "save the whole output to a file, without a pager")));
        };
        let Self { context, owner, reading, file, .. } = self;
        (values.byte_offset(), JsonReader { context, owner, reading, file: file.name }.read(&value))
    }

    fn read_line(&mut self, number: usize, line: &str) -> Result<(), Problem> {
        // Junos's pager leaves `---(more 12%)---`.
        let line = line.rsplit_once(")---").map_or(line, |(_, rest)| rest);
        let line = line.rsplit_once("--More--").map_or(line, |(_, rest)| rest).trim();
        if line.starts_with("# TYPE ") || line.contains("\"} ") {
            return Err((
                "the file is Prometheus's telemetry, and not a dump of counters".into(),
                SERIES,
            ));
        }
        if !line.contains(char::is_alphanumeric) || self.read_command(line)? {
            return Ok(());
        }
        if self.listing.read_port_heading(&mut self.context, line) {
            self.topic = None;
            return self.table.close();
        }
        let Self { context, owner, reading, table, listing, .. } = self;
        // Inside a switch's output, only a name that is known is taken for a NIC's.
        let name =
            || split_counter(line).and_then(|(path, _)| counter_name(path.rsplit('/').next()?));
        let is_of_nic = line.eq_ignore_ascii_case("NIC statistics:")
            || line.starts_with("link ")
            || name().is_some_and(|name| {
                name.contains('_') && meaning(&name).is_some() && line.contains('_')
            });
        if is_of_nic {
            table.close()?;
            *listing = Listing::default();
        }
        if !table.is_open() && !listing.is_open && reading.nics.read_line(owner, line)? {
            reading.items += 1;
        } else if table.read_line(context, reading, line)?
            || listing.read_line(context, reading, line)?
        {
            self.topic = None;
        } else {
            self.record_unread(number, line);
        }
        Ok(())
    }

    /// Returns whether the line was a prompt or a command, which may name a device.
    fn read_command(&mut self, line: &str) -> Result<bool, Problem> {
        let (prompt, command) = without_prompt(line);
        let words =
            Vec::from_iter(command.trim_start_matches(['#', '$', '>', '!']).split_whitespace());
        let is_command = match words.first() {
            // SONiC begins some tables with `For namespace`.
            Some(&first) if prompt.is_none() => {
                first != "for" && COMMANDS.split_whitespace().any(|each| each == first)
            }
            Some(first) => COMMANDS.split_whitespace().any(|each| each.eq_ignore_ascii_case(first)),
            None => prompt.is_some(),
        };
        if !is_command && !prompt.is_some_and(|prompt| prompt.contains('@')) {
            return Ok(false);
        }
        self.context.command = words.join(" ").to_lowercase();
        self.listing = Listing::default();
        self.topic = bears_on_qos(&self.context.command).then(|| words.join(" "));
        let host =
            prompt.and_then(|prompt| prompt.rsplit('@').next()?.split([':', '(', ' ', ']']).next());
        let host =
            host.filter(|name| !["", "sonic", "switch", "cumulus", "localhost"].contains(name));
        if let Some(host) = host.filter(|_| self.file.uses_prompts) {
            self.context.node = host.into();
            self.reading.hosts.insert(host.into());
            self.owner.machine = format!("{host}/");
        }
        if omits_zeros(&self.context.command) {
            self.reading.filtered.insert(self.context.node.clone());
            self.reading.items += 1;
        }
        let after = |keys: &[&str]| {
            let pair = words
                .windows(2)
                .find(|pair| keys.contains(&pair[0]) && !pair[1].starts_with(['$', '"']));
            pair.map(|pair| pair[1].to_owned())
        };
        let device = after(&["-S", "--statistics", "dev"])
            .or(words.iter().find_map(|word| sysfs_device(word)));
        self.owner.section = device.filter(|_| self.file.uses_prompts);
        self.context.port = after(&["interface"]).filter(|_| words.contains(&"nv"));
        self.listing.is_open = self.context.port.is_some();
        self.table.close().map(|()| true)
    }

    /// Records a line of figures that bears on QoS by its own words or by its heading's. The rows
    /// under one heading are recorded once.
    fn record_unread(&mut self, number: usize, line: &str) {
        let lower = line.to_lowercase();
        if ["password", "secret", "community", "key "].iter().any(|word| lower.contains(word)) {
            return;
        }
        let words = cells(&line.replace([':', '=', '|'], " "));
        let text = || {
            String::from_iter(Vec::from_iter(line.split_whitespace()).join(" ").chars().take(100))
        };
        if !words.iter().any(|word| is_value(word)) {
            if bears_on_qos(line) {
                self.topic = Some(text());
            }
            return;
        }
        let own = || bears_on_qos(line).then(text);
        let what = if self.listing.is_open {
            own().or(self.topic.clone())
        } else {
            self.topic.clone().or_else(own)
        };
        if let Some(what) = what {
            let key = plain(&what).replace(|c: char| c.is_ascii_digit(), "");
            self.reading
                .unread
                .entry(key)
                .or_insert_with(|| format!("{}:{number}: {what}", self.file.name));
        }
    }
}
