//! A table of links, as spreadsheets save it.

use super::plan::{CablingPlan, End, Link};
use crate::interop::rows::at_line;
use crate::scenario::{Error, Source};
use crate::units::{Length, Rate};

/// The words with which a column's label names its end of the link, and then its contents.
const SIDES: [&[&str]; 2] = [
    &["start", "from", "source", "src", "local", "a", "1", "left", "near"],
    &[
        "end",
        "to",
        "destination",
        "dest",
        "dst",
        "remote",
        "peer",
        "target",
        "b",
        "z",
        "2",
        "right",
        "far",
        "neighbor",
        "neighbour",
    ],
];
const NODES: [&str; 7] = ["device", "node", "host", "hostname", "switch", "name", "system"];
const PORTS: [&str; 5] = ["port", "interface", "intf", "if", "termination"];

/// The index of each column that a header labels.
#[derive(Debug, Default)]
struct Columns {
    nodes: [Option<usize>; 2],
    ports: [Option<usize>; 2],
    /// The rate and the length come with their labels, which may hold a unit.
    rate: Option<(usize, String)>,
    cable: Option<(usize, String)>,
    /// The length's unit, where each row has its own.
    unit: Option<usize>,
}

impl Columns {
    fn of(labels: &csv::StringRecord) -> Option<Self> {
        let mut columns = Self::default();
        for (index, label) in
            labels.iter().enumerate().map(|(index, label)| (index, label.to_lowercase()))
        {
            let bare = label.replace(|c: char| !c.is_ascii_alphanumeric(), "").replace("side", "");
            let is = |kinds: &[&str], side: usize| {
                kinds.iter().any(|kind| {
                    SIDES[side].iter().any(|word| {
                        [
                            format!("{word}{kind}"),
                            format!("{kind}{word}"),
                            format!("{word}end{kind}"),
                        ]
                        .contains(&bare)
                    })
                })
            };
            for side in 0..2 {
                // A label that names no end belongs to the first end, unless that has its column.
                let is_plain = |kinds: &[&str], own: &[Option<usize>; 2]| {
                    kinds.contains(&bare.as_str()) && own[side].is_none() && own[0] != Some(index)
                };
                if is(&NODES, side) || is(&[""], side) || is_plain(&NODES, &columns.nodes) {
                    columns.nodes[side].get_or_insert(index);
                } else if is(&PORTS, side) || is_plain(&PORTS, &columns.ports) {
                    columns.ports[side].get_or_insert(index);
                }
            }
            if ["bandwidth", "speed", "rate"].iter().any(|word| bare.contains(word)) {
                columns.rate.get_or_insert((index, label));
            } else if ["lengthunit", "cablelengthunit", "unit"].contains(&bare.as_str()) {
                columns.unit = Some(index);
            } else if bare.contains("length") || ["cable", "cablem"].contains(&bare.as_str()) {
                columns.cable.get_or_insert((index, label));
            }
        }
        columns.nodes.iter().all(Option::is_some).then_some(columns)
    }
}

/// A bare number is in the label's unit, or else in Mb/s from 1000 on and in Gb/s below that.
pub(super) fn rate(cell: &str, label: &str) -> Result<Rate, String> {
    let given = cell;
    let label = label.to_lowercase();
    let cell = cell.strip_suffix("GE").map_or(cell.into(), |number| format!("{number}G"));
    let cell = cell.replace([' ', '\u{a0}', '\u{202f}', '\''], "");
    // A rate has no three decimals, so these marks group thousands.
    let is_grouped = cell.split([',', '.']).skip(1).all(|group| group.len() == 3)
        && cell.chars().all(|c| c.is_ascii_digit() || ",.".contains(c));
    let cell = if is_grouped { cell.replace([',', '.'], "") } else { cell.replace(',', ".") };
    let unit = cell.parse::<f64>().map_or("", |number| {
        if label.contains("mb") || !label.contains("gb") && number >= 1000.0 {
            "Mbps"
        } else {
            "Gbps"
        }
    });
    format!("{cell}{unit}").parse().map_err(|_| format!("`{given}` is not a rate"))
}

pub(super) fn length(cell: &str, label: &str) -> Result<Length, String> {
    let label = label.replace("centimet", "cm").replace("kilomet", "km");
    if ["in", "inches", "mi", "miles"].contains(&label.as_str()) {
        return Err(format!("lengths in `{label}` are not read"));
    }
    let cell = cell.replace(',', ".");
    let in_feet = cell
        .strip_suffix("ft")
        .or(Some(cell.as_str()).filter(|_| label.contains("ft") || label.contains("feet")))
        .and_then(|feet| feet.trim().parse::<f64>().ok());
    let unit = if cell.parse::<f64>().is_err() {
        ""
    } else {
        ["cm", "km"].into_iter().find(|unit| label.contains(unit)).unwrap_or("m")
    };
    in_feet
        .map_or(format!("{cell}{unit}"), |feet| format!("{:.2}m", feet * 0.3048))
        .parse()
        .map_err(|_| format!("`{cell}` is not a length"))
}

/// Adds the table's links. Returns false if no row labels two columns of devices.
pub(super) fn read<'a>(source: &'a Source, plan: &mut CablingPlan<'a>) -> Result<bool, Error> {
    let rows = |delimiter: u8| {
        csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(source.text.as_bytes())
            .into_records()
            .map_while(Result::ok)
    };
    // A title and empty rows may come before the labels.
    let found = b",;\t|".iter().find_map(|&delimiter| {
        rows(delimiter)
            .take(50)
            .enumerate()
            .find_map(|(index, labels)| Some((delimiter, index, Columns::of(&labels)?, labels)))
    });
    let Some((delimiter, index, columns, labels)) = found else { return Ok(false) };
    for row in rows(delimiter).skip(index + 1).filter(|row| *row != labels) {
        plan.links.extend(link(source, &columns, &row)?);
    }
    Ok(true)
}

/// The link of one row, unless the row is empty, a note or a total.
fn link<'a>(
    source: &'a Source,
    columns: &Columns,
    row: &csv::StringRecord,
) -> Result<Option<Link<'a>>, Error> {
    let line = row.position().map_or(0, |index| index.line() as usize);
    let cell = |column: Option<usize>| row.get(column?).filter(|cell| !cell.is_empty());
    let end = |side: usize| -> Option<End> {
        let node = cell(columns.nodes[side])?;
        Some(match (columns.ports[side], node.split_once(':')) {
            (None, Some((node, port))) => (node.trim().into(), Some(port.trim().into())),
            (port, _) => (node.into(), cell(port).map(String::from)),
        })
    };
    let ends = match (end(0), end(1)) {
        (Some(from), Some(to)) => [from, to],
        (from, to)
            if from.iter().chain(&to).all(|(_, port)| {
                port.is_none() && cell(columns.rate.as_ref().map(|rate| rate.0)).is_none()
            }) =>
        {
            return Ok(None);
        }
        _ => {
            return Err(at_line(
                source,
                line,
                "this link has a device at only one end",
                "fill in every row; merged cells are saved as empty ones",
            ));
        }
    };
    let cell_unit = cell(columns.unit).map(str::to_lowercase);
    let given = |column: &Option<(usize, String)>| {
        column.clone().and_then(|(index, label)| Some((cell(Some(index))?, label)))
    };
    let refuse = |cause| at_line(source, line, cause, "write rates like 400G, and lengths like 3m");
    let rate =
        given(&columns.rate).map(|(cell, label)| rate(cell, &label)).transpose().map_err(refuse)?;
    let cable = given(&columns.cable)
        .map(|(cell, label)| length(cell, cell_unit.as_ref().unwrap_or(&label)))
        .transpose()
        .map_err(refuse)?;
    Ok(Some(Link { source, line, ends, rate, cable }))
}
