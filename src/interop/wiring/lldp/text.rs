//! LLDP neighbours as text: the switches' tables, and lldpd's blocks.

use super::record::{Field, Record};
use crate::interop::rows::at_line;
use crate::scenario::{Error, Source};

/// A column's field, and where its label starts.
type Column = (Field, usize);

/// The neighbours in `lines`, or `None` if they hold no list of them.
pub(super) fn read(source: &Source, lines: &[(usize, &str)]) -> Result<Option<Vec<Record>>, Error> {
    if let Some(records) = blocks(lines) {
        return Ok(Some(records));
    }
    let header = lines.iter().enumerate().find_map(|(at, (_, line))| Some((at, columns(line)?)));
    header.map(|(at, columns)| table(source, &columns, &lines[at + 1..])).transpose()
}

/// Each word with the place at which it starts.
fn words(line: &str) -> Vec<(usize, &str)> {
    let start = |word: &str| word.as_ptr() as usize - line.as_ptr() as usize;
    Vec::from_iter(line.split_whitespace().map(|word| (start(word), word)))
}

/// The columns of a header. A label is the longest run of words that is a known one.
fn columns(line: &str) -> Option<Vec<Column>> {
    let words = words(line);
    let mut columns = Vec::new();
    let mut rest = &words[..];
    while let Some(&(start, _)) = rest.first() {
        let known = (1..=rest.len().min(3)).rev().find_map(|count| {
            Some((count, Field::of(&String::from_iter(rest[..count].iter().map(|word| word.1)))?))
        });
        let (count, field) = known.unwrap_or((1, Field::Other));
        columns.push((field, start));
        rest = &rest[count..];
    }
    let has = |field| columns.iter().any(|column| column.0 == field);
    let names_peer = has(Field::SystemName) || has(Field::ChassisId);
    (has(Field::LocalPort) && has(Field::PortId) && names_peer && !line.contains(':'))
        .then_some(columns)
}

/// The cells of a row. IDs can hold spaces, cells be empty, and columns drift from their labels.
fn cells(columns: &[Column], line: &str) -> Vec<(Field, String)> {
    let words = words(line);
    let is_collapsed = !line.trim().contains("  ") && !line.contains('\t');
    let mut cells = Vec::<(usize, usize)>::new();
    for (start, word) in words {
        let continues = cells.last().is_some_and(|&(first, end)| {
            let next = columns.iter().find(|column| column.1 > first + 3);
            &line[end..start] == " " && !is_collapsed && next.is_none_or(|next| start < next.1)
        });
        match cells.last_mut().filter(|_| continues) {
            Some(cell) => cell.1 = start + word.len(),
            None => cells.push((start, start + word.len())),
        }
    }
    let in_order = cells.len() >= columns.len() || is_collapsed && cells.len() > 1;
    let mut from = 0;
    Vec::from_iter(cells.into_iter().map(|(start, end)| {
        let nearest = (from..columns.len()).min_by_key(|&index| columns[index].1.abs_diff(start));
        let index = if in_order { from } else { nearest.unwrap_or(from) };
        from = index + 1;
        (columns.get(index).map_or(Field::Other, |column| column.0), line[start..end].into())
    }))
}

fn table(source: &Source, header: &[Column], rows: &[(usize, &str)]) -> Result<Vec<Record>, Error> {
    let mut records = Vec::new();
    let mut wrapped = Vec::new();
    for &(line, text) in rows {
        if let Some(total) = text.to_lowercase().trim().strip_prefix("total entries displayed:") {
            if total.trim().parse().is_ok_and(|total: usize| total != records.len()) {
                let cause = format!(
                    "the table counts {} neighbours, and has {}",
                    total.trim(),
                    records.len()
                );
                return Err(at_line(source, line, cause, "save the output whole"));
            }
            break;
        }
        if text.trim().starts_with("---(more")
            || text.chars().all(|c| "-= \t".contains(c))
            || columns(text).is_some()
        {
            continue;
        }
        let mut fields = cells(header, text);
        // NX-OS gives a long name a line of its own.
        if let [(Field::SystemName, _)] = fields[..] {
            wrapped = fields;
            continue;
        }
        fields.append(&mut wrapped);
        let record = Record { line, fields };
        // Every port's name has a digit, so one without has come from a neighbouring column.
        let is_port = |name: &str| name.contains(|c: char| c.is_ascii_digit()) || name == "vme";
        let is_whole = record.fields.iter().any(|(field, _)| *field == Field::PortId);
        if !is_whole || !record.get(Field::LocalPort).is_some_and(is_port) {
            let cause = "this row does not fit the columns of the LLDP table";
            return Err(at_line(
                source,
                line,
                cause,
                "save the output with its spaces, and unwrapped",
            ));
        }
        records.push(record);
    }
    match rows.last().filter(|_| !wrapped.is_empty()) {
        Some(&(line, _)) => Err(at_line(
            source,
            line,
            "the table ends in the middle of a row",
            "save the output whole, with paging off",
        )),
        None => Ok(records),
    }
}

/// The blocks of `label: value` that lldpd prints, and `show lldp neighbors detail`.
fn blocks(lines: &[(usize, &str)]) -> Option<Vec<Record>> {
    let mut records = Vec::<Record>::new();
    // EOS heads all the neighbours of a port with one line.
    let mut port = None;
    for &(line, text) in lines {
        if let ["Interface", name, "detected", ..] = Vec::from_iter(text.split_whitespace())[..] {
            port = Some((Field::LocalPort, name.to_owned()));
        }
        let Some((label, value)) = text.split_once(':') else { continue };
        let value = value.trim();
        let (field, value) = match Field::of(label) {
            Some(Field::LocalPort) => (Field::LocalPort, value.split(',').next().unwrap_or(value)),
            Some(field @ (Field::PortId | Field::ChassisId)) => {
                let subtypes = ["mac ", "ifname ", "ifalias ", "local ", "ip "];
                (field, subtypes.iter().find_map(|word| value.strip_prefix(word)).unwrap_or(value))
            }
            Some(field @ (Field::SystemName | Field::PortDescription)) => (field, value),
            _ => continue,
        };
        if value.is_empty() {
            continue;
        }
        let is_repeat = |record: &Record| record.fields.iter().any(|own| own.0 == field);
        let may_start = [Field::LocalPort, Field::ChassisId].contains(&field);
        if may_start && records.last().is_none_or(is_repeat) {
            records.push(Record { line, fields: Vec::from_iter(port.clone()) });
        }
        records.last_mut().into_iter().for_each(|record| record.fields.push((field, value.into())));
    }
    let is_empty_list = || lines.iter().any(|(_, text)| text.trim() == "LLDP neighbors:");
    let is_list = records.iter().any(|record| record.get(Field::PortId).is_some());
    (is_list || is_empty_list()).then_some(records)
}
