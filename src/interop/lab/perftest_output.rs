//! The lines of results in perftest's output, as text or as its JSON.

use std::collections::BTreeMap;

use super::lines::output_lines;
use super::table::MAX_ROWS;
use crate::scenario::Source;

/// A line of results with the test's parameters. Keys are letters and digits in lower case, on
/// which the text and the JSON mostly agree.
pub(super) type Fields = BTreeMap<String, String>;

pub(super) fn field_key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// Each line of results, with its line number. The JSON's all have 0.
pub(super) fn records(source: &Source) -> Vec<(usize, Fields)> {
    if source.text.contains("test_info") {
        json_records(&source.text)
    } else {
        text_records(&source.text)
    }
}

/// Debian 12's JSON has bare words, and so cannot be given to a JSON parser. Both it and valid
/// JSON are `key: value` pairs.
fn json_records(text: &str) -> Vec<(usize, Fields)> {
    let mut fields = Fields::new();
    let mut records = Vec::new();
    for part in text.split(['\n', '\r', ',', '{', '}']) {
        let Some((name, value)) = part.split_once(':') else { continue };
        let name = field_key(name);
        let begins_another = name == "msgsize" || name == "testinfo" && fields.contains_key("test");
        if begins_another && fields.contains_key("msgsize") {
            records.push((0, fields.clone()));
            fields.remove("msgsize");
        }
        fields.insert(name, value.trim().trim_matches('"').into());
    }
    records.extend(fields.contains_key("msgsize").then_some((0, fields)));
    records
}

fn text_records(text: &str) -> Vec<(usize, Fields)> {
    let mut fields = Fields::new();
    let mut records = Vec::new();
    let mut columns = Vec::new();
    for (number, line) in output_lines(text) {
        let words = Vec::from_iter(line.split_whitespace());
        let lower = line.to_lowercase();
        if lower.starts_with("#bytes") {
            let heading = lower
                .replace("bw ", "bw")
                .replace("99% percentile", "percentile99")
                .replace("99.9% percentile", "percentile999");
            columns = Vec::from_iter(
                heading
                    .split_whitespace()
                    .map(|word| field_key(word.split('[').next().unwrap_or(word))),
            );
            columns[0] = "msgsize".into();
            fields.insert("heading".into(), heading);
        } else if !columns.is_empty()
            && words.first().is_some_and(|word| word.parse::<u64>().is_ok())
        {
            let cells = columns.iter().cloned().zip(words.iter().map(|&word| word.into()));
            records.push((number, fields.clone().into_iter().chain(cells).collect()));
            if records.len() > MAX_ROWS {
                break;
            }
        } else if lower.ends_with(" test") {
            fields = [("test".into(), line.into())].into();
            columns.clear();
        } else {
            read_parameters(line, &mut fields);
        }
    }
    records
}

/// A line may have two parameters, as in `Number of qps : 1   Transport type : IB`.
fn read_parameters(line: &str, fields: &mut Fields) {
    const PARAMETERS: [&str; 9] = [
        "device",
        "numberofqps",
        "connectiontype",
        "txdepth",
        "mtu",
        "linktype",
        "tos",
        "postlist",
        "dualport",
    ];
    let parts = Vec::from_iter(line.split(':').map(str::trim));
    for (index, pair) in parts.windows(2).enumerate().take(2) {
        let name = if index == 0 {
            pair[0]
        } else {
            pair[0].split_once(char::is_whitespace).map_or("", |(_, name)| name)
        };
        let value =
            pair[1].split(|c: char| c.is_whitespace() || c == '[').next().unwrap_or_default();
        if PARAMETERS.contains(&field_key(name).as_str()) {
            fields.insert(field_key(name), value.into());
        }
    }
}
