//! Where in the input a statement stands.

use std::rc::Rc;

use crate::scenario::Error;

/// A file and a line in it. Line 0 stands for the whole file.
pub(crate) type Location = (Rc<str>, usize);

/// `message` is a cause and a remedy, with `; ` between them.
pub(crate) fn error_at((file, line): &Location, message: String) -> Error {
    let mut error = Error::from_message("", message);
    error.0.file = Some(if *line == 0 { file.to_string() } else { format!("{file}:{line}") });
    error
}
