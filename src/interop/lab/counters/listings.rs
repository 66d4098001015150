//! Switches' listings, which have labelled figures under a heading for each port and queue: NX-OS's
//! `show queuing`, Junos's and EOS's `show interfaces`, and NVUE's `qos roce counters`.

use super::cells::{Problem, cells, count, is_port, is_value, plain, queue, regrouped};
use super::labels::Known;
use super::reading::{Context, Figure, Reading};
use crate::analysis::counters::bears_on_qos;

/// Where in a port's listing a line is.
#[derive(Default)]
pub(super) struct Listing {
    pub is_open: bool,
    queue: Option<String>,
    /// The plain headings that a label's meaning may depend on: the listing's, and the last within
    /// it.
    headings: [String; 2],
    /// Whether the queues are Junos's ingress queues, whose labels are those of egress queues.
    is_ingress: bool,
}

impl Listing {
    /// Returns whether the line begins a port's listing, or ends one.
    pub fn read_port_heading(&mut self, context: &mut Context, line: &str) -> bool {
        let lower = line.to_lowercase();
        let words = Vec::from_iter(lower.split_whitespace());
        let index = match &words[..] {
            ["physical", "interface:", _, ..] => 2,
            ["egress" | "ingress", "queuing", "for", _, ..] => 3,
            [_, "is", "up" | "down" | "up," | "down," | "administratively", ..]
            | [_, "queuing", "information:"]
            | [_, "interface", "pfc", "watchdog:", ..] => 0,
            [name] if name.ends_with(':') && !name.contains('_') => 0,
            // A logical interface repeats a part of its port's counts.
            ["logical", "interface", ..] => {
                *self = Self::default();
                return true;
            }
            _ => return false,
        };
        let name = line.split_whitespace().nth(index).unwrap_or_default();
        let name = name.trim_end_matches([',', ':']);
        if !is_port(name) && index != 2 {
            return false;
        }
        context.port = Some(name.into());
        *self = Self { is_open: true, ..Self::default() };
        self.headings[0] =
            if lower.contains("watchdog") { "watchdog".into() } else { String::new() };
        true
    }

    /// Returns whether the line begins a queue's part of the listing, or another part.
    fn read_heading(&mut self, words: &[&str]) -> bool {
        match words {
            ["qos", "group", number, ..]
            | ["qos-group" | "queue", number]
            | ["queue", number, "forwarding", ..]
                if queue(number).is_some() =>
            {
                self.queue = queue(number)
            }
            [kind, "qos", "group"] => self.queue = Some(plain(kind)),
            ["port", "egress" | "ingress", "statistics"] | ["pfc", "statistics"] => {
                self.queue = None
            }
            [side @ ("ingress" | "egress"), "queues", ..] => self.is_ingress = *side == "ingress",
            [group] if group.ends_with("-stats") => {
                self.is_open = true;
                self.headings[1] = plain(group);
            }
            _ => return false,
        }
        true
    }

    /// Returns whether the line was a part of a listing, and all in it that bears on QoS was filed.
    pub fn read_line(
        &mut self,
        context: &Context,
        reading: &mut Reading,
        line: &str,
    ) -> Result<bool, Problem> {
        let text = regrouped(&line.replace('|', "  ").replace(", ", "  ").replace(": ", "  "));
        let words = cells(&text.trim_end_matches(':').to_lowercase());
        let words = Vec::from_iter(words.iter().map(String::as_str));
        if self.read_heading(&words) || !self.is_open {
            return Ok(self.is_open);
        }
        if !words.iter().any(|word| is_value(word)) {
            if line.ends_with(':') {
                self.headings[1] = plain(line);
            }
            return Ok(false);
        }
        // EOS and NX-OS put a figure before its label in `show interfaces`.
        let is_value_first = count(words[0].trim_end_matches(" bytes")).is_some();
        let runs = Vec::from_iter(words.chunk_by(|a, b| is_value(a) == is_value(b)));
        let mut is_read = false;
        for [first, second] in runs.as_chunks().0 {
            let (label, values) = if is_value_first { (second, first) } else { (first, second) };
            if !is_value(label[0]) {
                is_read |= self.read_figures(
                    context,
                    reading,
                    &label.join(" "),
                    values,
                    line.starts_with('|'),
                )?;
            }
        }
        Ok(is_read)
    }

    /// `is_by_cast` is for NX-OS's boxes, whose last column is multicast if they have several.
    fn read_figures(
        &self,
        context: &Context,
        reading: &mut Reading,
        label: &str,
        values: &[&str],
        is_by_cast: bool,
    ) -> Result<bool, Problem> {
        let own = plain(label);
        let mut add = |known, queue: Option<&str>, part: &str, cell| {
            let figure = Figure { port: context.port(), queue, known, label, part, cell };
            reading.add(&context.node, &figure)
        };
        let by_place = |pattern| Some(Known::by_place(pattern));
        let known = Known::find(&self.headings, &own).filter(|_| !self.is_ingress);
        let queue = self.queue.as_deref();
        match (&own[..], values) {
            ("priority", &[priority, rx, tx])
                if self.headings[1].contains("priorityflowcontrol") =>
            {
                add(by_place("pfcN_rx"), Some(priority), "", rx)?;
                add(by_place("pfcN_tx"), Some(priority), "", tx)?;
            }
            ("macpauseframes", &[rx, tx]) => {
                add(by_place("port_pause_rx"), None, "", rx)?;
                add(by_place("port_pause_tx"), None, "", tx)?;
            }
            // NX-OS's details have a column for each priority, and their total.
            (way @ ("rx" | "tx"), [priorities @ .., _]) if priorities.len() == 8 => {
                let known = by_place(if way == "rx" { "pfcN_rx" } else { "pfcN_tx" });
                for (priority, &cell) in priorities.iter().enumerate() {
                    add(known, Some(&priority.to_string()), "", cell)?;
                }
            }
            // NVUE's figures for a port are what it received, and what it sent.
            ("ecnmarkedpackets", &[_, sent]) => add(known, None, "", sent)?,
            (_, [unicast @ .., multicast]) if is_by_cast && !unicast.is_empty() => {
                for (column, &cell) in unicast.iter().enumerate() {
                    add(known, queue, &column.to_string(), cell)?;
                }
                add(known, queue.map(|queue| format!("mc{queue}")).as_deref(), "", multicast)?;
            }
            _ if known.is_some() => add(known, queue, "", values[0])?,
            _ if count(values[0]).is_none() && !values[0].contains(' ') => return Ok(false),
            _ if bears_on_qos(label)
                || bears_on_qos(&self.headings.concat())
                || queue.is_some() =>
            {
                let heading = &self.headings[1];
                add(None, queue, heading, values[0])?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
