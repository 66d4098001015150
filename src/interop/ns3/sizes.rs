//! A cumulative distribution of flow sizes, in percent or as fractions.

use serde_json::{Value, json};

use crate::interop::rows::{Row, in_file, rows};
use crate::scenario::{Error, Source};
use crate::units::Bytes;

/// A Poisson workload with these sizes.
pub(super) fn workload(source: &Source, notes: &mut Vec<String>) -> Result<Value, Error> {
    let (data, prose): (Vec<Row>, Vec<Row>) = rows(source).partition(Row::is_numeric);
    notes.extend(prose.first().map(|row| {
        format!("ignored {} lines of text, the first at {}:{}", prose.len(), source.name, row.line)
    }));
    let last = data.last().ok_or_else(|| {
        in_file(
            source,
            "there are no rows of numbers",
            "give rows of a size and a cumulative share",
        )
    })?;
    let whole: f64 = last.get(last.words.len() - 1, "a share")?;
    if whole != 1.0 && whole != 100.0 {
        return Err(last.error(
            format!("the shares end at {whole}, so they are neither fractions nor percent"),
            "end a cumulative distribution at 1 or 100",
        ));
    }
    let mut points: Vec<(u64, f64)> = Vec::new();
    for row in &data {
        if row.words.len() != 2 {
            return Err(row.error(
                format!("this row has {} columns, not a size and a share", row.words.len()),
                "use two, and a point for decimals",
            ));
        }
        let point =
            (row.quantity::<Bytes>(0, "a size", "")?.get(), row.get::<f64>(1, "a share")? / whole);
        let before = points.last().copied().unwrap_or_default();
        if point.0 < before.0 || !(before.1..=1.0).contains(&point.1) {
            return Err(row.error(
                "sizes and cumulative shares must both rise",
                "sort the rows, and sum the shares",
            ));
        }
        points.push(point);
    }
    notes.push(format!(
        "read {} as bytes and cumulative {}",
        source.name,
        if whole == 1.0 { "fractions" } else { "percent" }
    ));
    notes.push("assumed Poisson arrivals among all hosts, at 30% load for 10ms".into());
    Ok(
        json!({ "name": "poisson", "kind": "poisson", "hosts": "host*", "load": "30%", "duration": "10ms", "sizes": points }),
    )
}
