//! An error keeps its kind, its help and its cause from the crate that made it.

use std::error::Error as _;

use planeflow::error::Explain;
use planeflow::{Failure, PlanError, SessionError, SizeError, WaitError};
use planeflow_pipelines::{Error, ErrorKind};

use crate::support::Folder;

const GRAY: &str = "format = 'gray8', size = [2, 2]";

fn refusal(source: &str) -> Error {
    let folder = Folder::new();
    folder.write("cut.raw", [0; 6]);
    folder.run(source, &[], "null:").err().unwrap()
}

#[test]
fn each_fault_has_its_kind() {
    assert_eq!(refusal("uri = 'pattern:', sise = 1").kind(), ErrorKind::Invalid);
    assert_eq!(refusal(&format!("uri = 'cut.raw', {GRAY}")).kind(), ErrorKind::Truncated);
    let absent = refusal(&format!("uri = 'absent.raw', {GRAY}"));
    assert_eq!(absent.kind(), ErrorKind::Io);
    assert_eq!(absent.source().unwrap().downcast_ref::<std::io::Error>().unwrap().kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn the_runtimes_own_error_is_the_source() {
    let text = "source = [{ uri = 'pattern:' }]\nsink = [{ uri = 'null:' }]\nbudget = [{ memory = '1kB' }]";
    let error = Folder::new().run_text(text).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(matches!(error.source().unwrap().downcast_ref(), Some(PlanError::OverBudget { budget: 1000, .. })));
}

#[test]
fn a_failure_keeps_its_parts_through_every_layer() {
    let cause: SizeError = planeflow::Size::new(0, 1).checked().unwrap_err();
    let explanation = cause.explain();
    let error = Error::from(SessionError::from(WaitError::from(Failure::caused_by(cause))));
    assert_eq!((error.kind(), error.message()), (ErrorKind::Limit, explanation.message.as_str()));
    assert!(error.help().is_some() && error.help() == explanation.help.as_deref());
}

#[test]
fn a_semicolon_in_a_message_starts_no_help() {
    let error = Error::from(Failure::new("one; two"));
    assert_eq!((error.message(), error.help()), ("one; two", None));
}
