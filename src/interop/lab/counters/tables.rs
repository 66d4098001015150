//! Switches' tables, which have a row for each port, queue or priority.

use super::cells::{Problem, cells, count, is_absent, is_port, is_value, plain, queue, regrouped};
use super::labels::Known;
use super::reading::{Context, Figure, Reading, ZeroRows};

/// Labels of several words. A heading's other labels have one each.
const PHRASES: [&str; 12] = [
    "port rx",
    "port tx",
    "storm detected/restored",
    "tx ok/drop",
    "rx ok/drop",
    "tx last ok/drop",
    "rx last ok/drop",
    "marked packets",
    "queued packets",
    "transmitted packets",
    "dropped packets",
    "queue counters:",
];
/// The first labels of tables whose rows begin with a port, and of those that begin with a queue.
const PORT_KEYS: &str = "port portrx porttx intf iface interface queue pool";
const QUEUE_KEYS: &str = "txqueue trafficclass prioritygroup switchpriority cos queuecounters";
/// Labels of a later column that names the row's queue.
const QUEUE_COLUMNS: &str = "txq voq traffic tc txqueue";

fn is_among(labels: &str, label: &str) -> bool {
    labels.split(' ').any(|each| each == label)
}

struct Column {
    label: String,
    known: Option<Known>,
    /// The queue of a table that has a column for each.
    queue: Option<String>,
}

/// The table that is being read.
#[derive(Default)]
pub(super) struct Table {
    /// The first column's plain label.
    key: String,
    /// Empty outside a table that is understood.
    columns: Vec<Column>,
    /// The last title, in lower case.
    title: String,
    /// The start of a row that was wrapped.
    unfinished: Vec<String>,
    has_rows: bool,
}

fn labels(line: &str) -> Vec<String> {
    let line = cells(&line.to_lowercase()).join("\t").replace("qos\tgroup", "qos group");
    let line =
        PHRASES.iter().fold(line, |line, phrase| line.replace(&phrase.replace(' ', "\t"), phrase));
    // `Port RxPfc` only begins like `Port Rx`.
    let line = ["rx", "tx"].iter().fold(line, |line, way| {
        match line.strip_prefix(&format!("port {way}")) {
            Some(rest) if !rest.starts_with('\t') => format!("port\t{way}{rest}"),
            _ => line,
        }
    });
    line.split('\t').map(String::from).collect()
}

/// Whether a line is the heading of a table that is understood.
pub(super) fn is_heading(line: &str) -> bool {
    let mut table = Table::default();
    table.start(&Context::default(), &labels(line));
    !table.columns.is_empty()
}

impl Table {
    pub fn is_open(&self) -> bool {
        !self.columns.is_empty()
    }

    /// Ends the table, and forgets its title.
    pub fn close(&mut self) -> Result<(), Problem> {
        let cut = (!self.unfinished.is_empty()).then(|| self.misfit(&self.unfinished));
        *self = Self::default();
        cut.map_or(Ok(()), Err)
    }

    fn misfit(&self, row: &[String]) -> Problem {
        (
            format!(
                "the row of `{}` has {} cells, and its table has {} columns",
                row[0],
                row.len(),
                self.columns.len()
            ),
            "save the whole output to a file, since a narrow terminal wraps or cuts its rows",
        )
    }

    fn column(&self, context: &Context, label: &str) -> Column {
        let says = |word| self.title.contains(word) || context.command.contains(word);
        let own = plain(label);
        let queue = queue(&own);
        let by_place = match own.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "pfc" if self.key == "portrx" => Some("pfcN_rx"),
            "pfc" if self.key == "porttx" => Some("pfcN_tx"),
            "uc" | "mc" | "all" if queue.is_some() => Some("queueN_watermark"),
            "pg" if queue.is_none() => None,
            "pg" if says("drop") => Some("queueN_ingress_drops"),
            "pg" if says("headroom") => Some("pgN_headroom_watermark"),
            "pg" if says("occupancy") || says("watermark") => Some("pgN_watermark"),
            "bytes" if self.key == "pool" => Some("pool_watermark"),
            _ => None,
        };
        let known = match &own[..] {
            "stormdetectedrestored" => Known::find(&[], "stormdetected"),
            "txokdrop" | "rxokdrop" => Known::find(&["watchdog".into()], &own.replace("ok", "")),
            // In NX-OS's table by class, these say whether a pause is in force.
            "rxpause" | "txpause" if self.key == "cos" => None,
            _ => {
                by_place.map(Known::by_place).or(Known::find(std::slice::from_ref(&self.key), &own))
            }
        };
        Column { label: label.into(), known, queue: queue.filter(|_| by_place.is_some()) }
    }

    fn start(&mut self, context: &Context, labels: &[String]) {
        self.key = plain(&labels[0]);
        self.has_rows = false;
        self.columns = labels.iter().map(|label| self.column(context, label)).collect();
        let has_key = is_among(PORT_KEYS, &self.key) || is_among(QUEUE_KEYS, &self.key);
        if !has_key || self.columns.iter().all(|column| column.known.is_none()) {
            self.columns.clear();
        }
    }

    /// Records whether the table leaves out its rows of zeros. SONiC's watchdog always does.
    fn record(&self, context: &Context, reading: &mut Reading, has_zero_row: bool) {
        let is_of_queues =
            self.columns.get(1).is_some_and(|column| is_among(QUEUE_COLUMNS, &column.label));
        let zero_rows = match () {
            _ if self.key == "queue" || omits_zeros(&context.command) => ZeroRows::Omitted,
            _ if is_of_queues && context.command.is_empty() && !has_zero_row => ZeroRows::Unclear,
            _ => ZeroRows::Shown,
        };
        for known in self.columns.iter().filter_map(|column| column.known) {
            reading.add_table(&context.node, known.pattern, zero_rows);
        }
    }

    /// Returns whether the line was a heading or a row of a table that is understood.
    pub fn read_line(
        &mut self,
        context: &Context,
        reading: &mut Reading,
        line: &str,
    ) -> Result<bool, Problem> {
        let mut row = cells(line);
        if row.is_empty() {
            return Ok(false);
        }
        if self.unfinished.is_empty() && !row.iter().any(|cell| is_value(cell)) {
            return Ok(self.read_heading(context, reading, line));
        }
        if !self.is_open() {
            return Ok(false);
        }
        let is_by_queue = is_among(QUEUE_KEYS, &self.key);
        let is_row = if is_by_queue {
            queue(&row[0]).is_some()
        } else {
            is_port(&row[0]) || self.key == "pool"
        };
        if !self.unfinished.is_empty() {
            row.splice(..0, std::mem::take(&mut self.unfinished));
        } else if !is_row {
            let is_remnant = row.iter().all(|cell| is_value(cell) || cell.starts_with(','));
            return match is_remnant && !line.contains(':') && !line.contains('-') {
                true => Err(self.misfit(&row)),
                false => Ok(plain(&row[0]).starts_with("total")),
            };
        } else if row.len() > self.columns.len() {
            row = cells(&regrouped(line));
            // Junos may put a forwarding class after the queue's number.
            if self.key == "queuecounters" && row.get(1).is_some_and(|cell| !is_value(cell)) {
                row.remove(1);
            }
        }
        match row.len().cmp(&self.columns.len()) {
            std::cmp::Ordering::Less => self.unfinished = row,
            std::cmp::Ordering::Equal => self.read_row(context, reading, &row)?,
            std::cmp::Ordering::Greater => return Err(self.misfit(&row)),
        }
        Ok(true)
    }

    /// Reads a line without figures: a heading, the rest of a wrapped one, or a title.
    fn read_heading(&mut self, context: &Context, reading: &mut Reading, line: &str) -> bool {
        let mut labels = labels(line);
        let is_known = |label: &String| self.column(context, label).known.is_some();
        let key = plain(&labels[0]);
        let has_key = is_among(PORT_KEYS, &key) || is_among(QUEUE_KEYS, &key);
        if self.is_open() && !self.has_rows && !has_key && labels.iter().any(is_known) {
            labels.splice(..0, self.columns.iter().map(|column| column.label.clone()));
        } else if self.is_open() && key == "admin" {
            // The second line of the heading of `show interface flowcontrol`.
            return true;
        } else if !has_key && labels.len() == 1 && !line.ends_with(':') {
            return false;
        }
        self.start(context, &labels);
        if !self.is_open() && line.contains(':') {
            self.title = line.to_lowercase();
        }
        self.record(context, reading, false);
        self.is_open()
    }

    fn read_row(
        &mut self,
        context: &Context,
        reading: &mut Reading,
        row: &[String],
    ) -> Result<(), Problem> {
        self.has_rows = true;
        let cell_under = |labels| {
            let index =
                self.columns.iter().position(|column| is_among(labels, &plain(&column.label)))?;
            Some(&row[index][..])
        };
        let (port, mut own_queue) = match row[0].rsplit_once(':').filter(|_| self.key == "queue") {
            Some((port, number)) => (port, queue(number)),
            None if is_among(QUEUE_KEYS, &self.key) => (context.port(), queue(&row[0])),
            None => (
                &row[0][..],
                cell_under(QUEUE_COLUMNS).map(|cell| queue(cell).unwrap_or(plain(cell))),
            ),
        };
        if cell_under("desttype").is_some_and(|kind| kind.eq_ignore_ascii_case("mc")) {
            own_queue = own_queue.map(|number| format!("mc{number}"));
        }
        let part = cell_under("dropprec").unwrap_or_default();
        let mut is_all_zero = true;
        for (column, cell) in self.columns.iter().zip(row).skip(1) {
            let Column { label, known, queue } = column;
            // A cell of the watchdog is `detected/restored` or `ok/drop`.
            let cell =
                match cell.split_once('/').filter(|_| self.key == "queue" && !is_absent(cell)) {
                    Some((detected, _)) if label.starts_with("storm") => detected,
                    Some((_, dropped)) => dropped,
                    None => cell,
                };
            is_all_zero &= known.is_none() || count(cell).is_none_or(|count| count == 0);
            let queue = queue.as_deref().or(own_queue.as_deref());
            if !is_among(QUEUE_COLUMNS, &plain(label)) && !["qos group", "pg"].contains(&&label[..])
            {
                reading.add(
                    &context.node,
                    &Figure { port, queue, known: *known, label, part, cell },
                )?;
            }
        }
        if is_all_zero {
            self.record(context, reading, true);
        }
        Ok(())
    }
}

/// Whether a command leaves out rows of zeros, as SONiC's `--nonzero` and EOS's `| nz` do.
pub(super) fn omits_zeros(command: &str) -> bool {
    command.split([' ', '|']).any(|word| ["nonzero", "nz"].contains(&&plain(word)[..]))
}
