//! Errors as the user sees them.

use std::fmt;
use std::io::Write;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};
use planeflow_pipelines::Error;

/// A line that is longer than this is not quoted, since it would bury the message.
const LONGEST_QUOTED: usize = 400;

#[derive(Debug)]
pub(crate) struct Diagnostic {
    error: Error,
    source: Option<Box<NamedSource<String>>>,
}

impl Diagnostic {
    /// From a message of the form "cause; cure".
    pub(crate) fn of(error: impl fmt::Display) -> Self {
        Error::from_runtime(error).into()
    }

    pub(crate) fn print(&self) {
        let mut theme = GraphicalTheme::default();
        theme.characters.error = "error:".into();
        let mut report = String::new();
        // Writing to a string cannot fail, and with standard error closed there is nobody to tell.
        let _ = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).render_report(&mut report, self);
        let _ = std::io::stderr().write_all(report.trim_start().as_bytes());
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        let quotable = error.location().filter(|at| at.text.lines().all(|line| line.len() <= LONGEST_QUOTED));
        let source = quotable.map(|at| Box::new(NamedSource::new(at.path.display().to_string(), at.text.to_string())));
        Self { error, source }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(at) = self.error.location().filter(|_| self.source.is_none()) {
            write!(f, "{}:{}: ", at.path.display(), at.line())?;
        }
        f.write_str(self.error.message())
    }
}

impl std::error::Error for Diagnostic {}

impl miette::Diagnostic for Diagnostic {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.error.help()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.source.as_deref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new([LabeledSpan::underline(self.error.location()?.span.clone())].into_iter()))
    }
}
