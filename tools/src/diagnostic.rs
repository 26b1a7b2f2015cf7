//! Errors as the user sees them.

use std::fmt;
use std::io::Write;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};
use planeflow_pipelines::Error;

/// A line that is longer than this is not quoted, since it would bury the message.
const LONGEST_QUOTED: usize = 400;
/// So that a script can tell it from an error, which is 1, and from wrong arguments, which are 2.
const UNMET: u8 = 3;

#[derive(Debug)]
pub(crate) struct Diagnostic {
    pub(crate) error: Error,
    source: Option<Box<NamedSource<String>>>,
    /// For a command that worked and found a fault: what it has for standard output.
    findings: Option<String>,
}

impl Diagnostic {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Error::new(message, help).into()
    }

    /// A regression, or a budget that was not met.
    pub(crate) fn unmet(findings: String, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { findings: Some(findings), ..Self::new(message, help) }
    }

    pub(crate) fn print(&self) -> u8 {
        // The exit code still tells, if nobody is reading.
        let _ = crate::print(self.findings.as_deref().unwrap_or_default());
        let mut theme = GraphicalTheme::default();
        theme.characters.error = "error:".into();
        let mut report = String::new();
        // Writing to a string cannot fail, and with standard error closed there is nobody to tell.
        let _ = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).render_report(&mut report, self);
        let _ = std::io::stderr().write_all(report.trim_start().as_bytes());
        if self.findings.is_some() { UNMET } else { 1 }
    }
}

impl<E: Into<Error>> From<E> for Diagnostic {
    fn from(error: E) -> Self {
        let error: Error = error.into();
        let quotable = error.location().filter(|at| at.text.lines().all(|line| line.len() <= LONGEST_QUOTED));
        let source = quotable.map(|at| Box::new(NamedSource::new(at.path.display().to_string(), at.text.to_string())));
        Self { error, source, findings: None }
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
