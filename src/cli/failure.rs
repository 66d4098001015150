//! Why a command could not do its job, and how that is shown.

use std::fmt::Display;
use std::io::IsTerminal;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::Error;
use crate::experiment::trial::Abort;

#[derive(Debug)]
pub(super) struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Failure> for Abort {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure.0)
    }
}

impl Failure {
    pub fn new(cause: impl Display, remedy: impl Display) -> Self {
        Self(Error::new("", cause, remedy))
    }

    pub fn writing(path: &Path, cause: impl Display) -> Self {
        Self::new(
            format!("cannot write {}: {cause}", path.display()),
            "check the path, its permissions and the free space",
        )
    }

    pub fn with_remedy(mut self, remedy: &str) -> Self {
        self.0.0.remedy = remedy.into();
        self
    }

    pub fn into_error(self) -> Error {
        self.0
    }

    pub fn render(&self) -> String {
        let details = &*self.0.0;
        let title = match details.key.as_str() {
            "" => details.cause.clone(),
            key => format!("{key}: {}", details.cause),
        };
        let mut report = Group::with_title(Level::ERROR.primary_title(title));
        report = match (&details.file, &details.excerpt) {
            (Some(file), Some(excerpt)) => {
                let snippet = Snippet::source(&excerpt.text).path(file).line_start(excerpt.line);
                report
                    .element(snippet.annotation(AnnotationKind::Primary.span(excerpt.span.clone())))
            }
            (Some(file), None) => report.element(Origin::path(file)),
            (None, _) => report,
        };
        let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[report.element(Level::HELP.message(&details.remedy))])
    }
}
