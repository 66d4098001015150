//! A CSV file that is streamed, with any separator, and any lines above its header.

use std::io::{BufRead, Cursor, Read};

use csv::StringRecord;

use super::lines::{at_line, cannot_read, cut_short, read_line};
use crate::Error;

const MAX_LINES_ABOVE: u64 = 20;
/// A header has a cell that begins with one of these.
const TITLES: [&str; 6] = ["time", "date", "step", "iter", "start", "end"];

pub(super) struct Table<'a> {
    pub header: Vec<String>,
    rows: csv::Reader<Box<dyn Read + 'a>>,
    lines_above: u64,
    /// A comma marks decimals where it does not separate cells and semicolons do.
    has_decimal_commas: bool,
}

fn reader<'a>(input: impl Read + 'a, separator: u8) -> csv::Reader<Box<dyn Read + 'a>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    builder.from_reader(Box::new(input))
}

impl<'a> Table<'a> {
    pub fn new(mut input: impl BufRead + 'a) -> Result<Self, Error> {
        let mut line = String::new();
        for lines_above in 1..=MAX_LINES_ABOVE {
            read_line(&mut input, &mut line)?;
            if line.trim_end().contains('\r') {
                let cause = "its lines end in carriage returns alone";
                return Err(Error::new("", cause, "save it with the line ends of Unix or Windows"));
            }
            for separator in [b'\t', b';', b','] {
                let cells = reader(Cursor::new(line.clone()), separator).into_records().next();
                let header = Vec::from_iter(cells.iter().flatten().flatten().map(String::from));
                let is_title =
                    |cell: &String| TITLES.iter().any(|it| cell.to_lowercase().starts_with(it));
                if header.iter().filter(|cell| !cell.is_empty()).count() > 1
                    && header.iter().any(is_title)
                {
                    let rows = reader(input, separator);
                    return Ok(Self {
                        header,
                        rows,
                        lines_above,
                        has_decimal_commas: separator == b';',
                    });
                }
            }
        }
        let cause = "it is no JSON, no text of Prometheus, and no table with a column of times";
        Err(Error::new("", cause, "give telemetry, or give dumps of counters to `import counters`"))
    }

    /// Calls `each` with every row that is not empty. Numbers in it have decimal points.
    pub fn for_each(
        mut self,
        mut each: impl FnMut(&StringRecord) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let titled =
            self.header.iter().rposition(|title| !title.is_empty()).map_or(0, |last| last + 1);
        let mut row = StringRecord::new();
        while self.rows.read_record(&mut row).map_err(cannot_read)? {
            let located = at_line(self.lines_above + row.position().map_or(0, csv::Position::line));
            if row.iter().all(str::is_empty) || row.iter().eq(&self.header) {
                continue;
            }
            if row.len() < titled {
                return Err(located(cut_short(&format!(
                    "at a row with {} of {titled} cells",
                    row.len()
                ))));
            }
            if self.has_decimal_commas {
                row = row.iter().map(|cell| cell.replace(',', ".")).collect();
            }
            each(&row).map_err(located)?;
        }
        Ok(())
    }
}
