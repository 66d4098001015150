//! Reads lines of bounded length, and has the errors that every reader shares.

use std::io::{BufRead, Read};

use crate::Error;

const MAX_LINE_BYTES: u64 = 16 << 20;

pub(super) fn cannot_read(cause: impl std::fmt::Display) -> Error {
    Error::new("", format!("it cannot be read: {cause}"), "check the path, or save it again")
}

pub(super) fn cut_short(what: &str) -> Error {
    Error::new("", format!("it is cut short, {what}"), "save it again, or remove that last part")
}

/// Reads the next line, with its end if it has one, and returns whether there was any.
pub(super) fn read_line(input: &mut dyn BufRead, line: &mut String) -> Result<bool, Error> {
    line.clear();
    let bytes = input.take(MAX_LINE_BYTES).read_line(line).map_err(cannot_read)?;
    if bytes as u64 == MAX_LINE_BYTES {
        return Err(Error::new(
            "",
            "a line is over the limit of 16 MiB",
            "check that it is telemetry",
        ));
    }
    Ok(bytes > 0)
}

/// Puts the number of a line where the file's name will be put before it.
pub(super) fn at_line(line: u64) -> impl Fn(Error) -> Error {
    move |mut error| {
        error.0.file.get_or_insert(format!(":{line}"));
        error
    }
}
