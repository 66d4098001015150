//! The runs in perftest's output, as text or as its JSON.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use crate::interop::lab::lines::untagged_lines;

/// Keys are letters and digits in lower case, on which the text and the JSON mostly agree.
pub(super) type Fields = BTreeMap<String, String>;

/// The parameters that are read, as the text labels them.
const PARAMETERS: [&str; 13] = [
    "device",
    "number of qps",
    "transport type",
    "connection type",
    "tx depth",
    "mtu",
    "link type",
    "tos",
    "post list",
    "dual-port",
    "gid",
    "local address",
    "remote address",
];
const JSON_RESULTS: [&str; 11] = [
    "msgsize",
    "niterations",
    "bwpeak",
    "bwaverage",
    "msgrate",
    "tmin",
    "tmax",
    "ttypical",
    "tavg",
    "percentile99",
    "tpsaverage",
];
const MAX_COLUMNS: usize = 32;

/// What one end of one run printed. Lines are numbered from 1, and are all 0 in JSON.
#[derive(Debug, Default)]
pub(super) struct Run {
    pub line: usize,
    pub parameters: Fields,
    /// The lines of results. One that is damaged has no fields.
    pub rows: Vec<(usize, Fields)>,
}

impl Run {
    /// The first GID, which perftest prints as sixteen decimal bytes or as an IPv6 address.
    pub fn gid(&self) -> Option<Ipv6Addr> {
        let text = self.parameters.get("gid")?;
        let bytes: Option<Vec<u8>> = text.split(':').map(|byte| byte.parse().ok()).collect();
        let bytes = bytes.and_then(|bytes| <[u8; 16]>::try_from(bytes).ok());
        bytes.map(Ipv6Addr::from).or(text.parse().ok()).filter(|gid| !gid.is_unspecified())
    }

    /// The first queue pair's numbers at this end and at the other.
    pub fn ends(&self) -> Option<[String; 2]> {
        let end = |name: &str| self.parameters.get(name).filter(|end| end.contains("psn")).cloned();
        Some([end("localaddress")?, end("remoteaddress")?])
    }
}

pub(super) fn field_key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// A file may have both forms, one after the other.
pub(super) fn runs(text: &str) -> Vec<Run> {
    let mut runs = text_runs(text);
    if text.to_lowercase().contains("test_info") {
        runs.extend(json_runs(text));
    }
    runs
}

/// Debian 12's JSON has bare words, and so cannot be given to a JSON parser. Both it and valid
/// JSON are `key: value` pairs, in two sections that may come in either order.
fn json_runs(text: &str) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    let mut first_section = None;
    for part in text.split(['\n', '\r', ',', '{', '}']) {
        let Some((name, value)) = part.rsplit_once(':') else { continue };
        let name = field_key(name.split_whitespace().last().unwrap_or_default());
        let value = value.trim().trim_matches('"').to_owned();
        if ["testinfo", "results"].contains(&name.as_str())
            && *first_section.get_or_insert(name.clone()) == name
        {
            runs.push(Run::default());
        }
        let Some(run) = runs.last_mut() else { continue };
        if !JSON_RESULTS.contains(&name.as_str()) {
            run.parameters.entry(name).or_insert(value);
        } else if let Some((_, row)) =
            run.rows.last_mut().filter(|(_, row)| !row.contains_key(&name))
        {
            row.insert(name, value);
        } else {
            run.rows.push((0, [(name, value)].into()));
        }
    }
    runs
}

/// The heading of a table.
#[derive(Debug)]
struct Table {
    heading: String,
    columns: Vec<String>,
    /// The number of words that a launcher or a logger puts before each line.
    prefix: usize,
    /// Whether a rule has closed the table.
    is_closed: bool,
}

impl Table {
    fn new(lower: &str) -> Option<Self> {
        let (prefix, heading) = lower.split_at(lower.find("#bytes")?);
        let heading = Vec::from_iter(heading.split_whitespace().take(MAX_COLUMNS))
            .join(" ")
            .replace("bw ", "bw")
            .replace("tps ", "tps")
            .replace("msgrate port", "msgrateport")
            .replace("99% percentile", "percentile99")
            .replace("99.9% percentile", "percentile999");
        let name = |word: &str| field_key(word.split('[').next().unwrap_or(word));
        let mut columns = Vec::from_iter(heading.split(' ').map(name));
        columns[0] = "msgsize".into();
        Some(Self { heading, columns, prefix: prefix.split_whitespace().count(), is_closed: false })
    }

    /// The fields of a line of results, or `None` for any other line.
    fn row(&self, words: &[&str]) -> Option<Fields> {
        let is_number = |word: &&&str| word.parse::<f64>().is_ok();
        let cells = words.get(self.prefix..)?;
        let numbers = cells.iter().take_while(is_number).count();
        if numbers >= self.columns.len() {
            let cells = self.columns.iter().cloned().zip(cells.iter().map(|&cell| cell.into()));
            return Some(cells.chain([("heading".into(), self.heading.clone())]).collect());
        }
        let has_figures =
            |word: &&&str| word.chars().all(|c| c.is_ascii_digit() || ".,;".contains(c));
        let last_figures = words.iter().rev().take_while(has_figures).count();
        // After the rule, a line with words in it is another program's.
        let is_damaged = match self.is_closed {
            true => last_figures >= cells.len().max(4),
            false => last_figures >= 4 || numbers >= 2 || numbers == 1 && cells.len() == 1,
        };
        is_damaged.then(Fields::new)
    }
}

fn text_runs(text: &str) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    let mut table = None::<Table>;
    for (number, line) in untagged_lines(text) {
        let words = Vec::from_iter(line.split_whitespace());
        let line = words.join(" ");
        let lower = line.to_ascii_lowercase();
        if let Some(title) = title(&lower) {
            let parameters = [("test".into(), title.into())].into();
            runs.push(Run { line: number, parameters, rows: Vec::new() });
            table = None;
        } else if let Some(new) = Table::new(&lower) {
            table = Some(new);
            if runs.is_empty() {
                runs.push(Run { line: number, ..Run::default() });
            }
        } else if let Some(run) = runs.last_mut() {
            let Some(table) = &mut table else {
                read_parameters(&line, &lower, &mut run.parameters);
                continue;
            };
            table.is_closed |= line.ends_with("-----");
            run.rows.extend(table.row(&words).map(|row| (number, row)));
        }
    }
    runs
}

/// A run's title, such as `rdma_write bidirectional bw test`, without any prefix.
fn title(lower: &str) -> Option<&str> {
    let start = ["rdma_write", "rdma_read", "send ", "send_imm ", "atomic "]
        .into_iter()
        .filter_map(|verb| lower.rfind(verb))
        .max()?;
    let title = &lower[start..];
    let is_title =
        [" bw test", " latency test", " multicast test"].iter().any(|end| title.ends_with(end));
    is_title.then_some(title)
}

/// A line may have two parameters, as in `Number of qps : 1   Transport type : IB`. Of one that is
/// printed for each queue pair, the first is kept.
fn read_parameters(line: &str, lower: &str, parameters: &mut Fields) {
    for label in PARAMETERS {
        let value = lower.match_indices(label).find_map(|(start, _)| {
            let before = &lower[..start];
            let is_whole = !before.ends_with(char::is_alphanumeric) && !before.ends_with("recv ");
            line[start + label.len()..].trim_start().strip_prefix(':').filter(|_| is_whole)
        });
        let Some(value) = value.map(str::trim) else { continue };
        let value = match label.ends_with("address") {
            // `LID 0000 QPN 0x0101 PSN 0x1a2b3c`, and then keys that only some tests have.
            true => Vec::from_iter(value.split(' ').take(6)).join(" ").to_lowercase(),
            false => value.split([' ', '[']).next().unwrap_or_default().into(),
        };
        parameters.entry(field_key(label)).or_insert(value);
    }
}
