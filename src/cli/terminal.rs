//! Output to the terminal: results on standard output, and notes and errors on standard error.

use std::io::{self, IsTerminal, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::{Error, store};

/// What a command says when it stops early, and has stored the work that it did.
pub(super) const CAN_RESUME: &str = "The same command goes on from here.";

/// Writes to standard output. A reader that has closed the pipe, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<(), Error> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(store::cannot_write("standard output".as_ref(), cause))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error. If that is closed, there is nowhere left to say so.
pub(super) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Replaces control characters, so that text from a file cannot drive the terminal.
pub(super) fn sanitised(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// Shows an error on standard error, with the line that it points at and its remedy.
pub(super) fn show_error(error: &Error) {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    note(&error_text(error, colour));
}

pub(super) fn error_text(error: &Error, colour: bool) -> String {
    let details = &*error.0;
    let title = match details.key.as_str() {
        "" => details.cause.clone(),
        key => format!("{key}: {}", details.cause),
    };
    let mut report = Group::with_title(Level::ERROR.primary_title(title));
    report = match (&details.file, &details.excerpt) {
        (Some(file), Some(excerpt)) => {
            let snippet = Snippet::source(&excerpt.text).path(file).line_start(excerpt.line);
            report.element(snippet.annotation(AnnotationKind::Primary.span(excerpt.span.clone())))
        }
        (Some(file), None) => report.element(Origin::path(file)),
        (None, _) => report,
    };
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[report.element(Level::HELP.message(&details.remedy))])
}
