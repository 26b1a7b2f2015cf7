//! The pipeline file of a run: reading it again, and saving changes into it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use planeflow_pipelines::{Answer, Control, Error, ErrorKind, WholeFile, watch};
use serde_json::Value;

const WATCH_PERIOD: Duration = Duration::from_millis(60);

#[derive(Default)]
struct State {
    /// The file, as the run last took or wrote it. Empty if it is no text that could be edited in place.
    text: String,
    /// What has been set since, by `NAME.KEY`.
    unsaved: BTreeMap<String, Value>,
}

pub(crate) struct Edits {
    pub(crate) path: PathBuf,
    state: Mutex<State>,
}

/// A pipe must be left for the run to read.
fn read(path: &Path) -> std::io::Result<String> {
    if path.is_file() { std::fs::read_to_string(path) } else { Err(std::io::ErrorKind::NotFound.into()) }
}

impl Edits {
    /// Call it before the file is loaded, so that an edit between the two is not overwritten.
    pub(crate) fn new(path: &Path) -> Arc<Self> {
        let state = State { text: read(path).unwrap_or_default(), ..State::default() };
        Arc::new(Self { path: path.into(), state: state.into() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn unsaved(&self) -> BTreeMap<String, Value> {
        self.state().unsaved.clone()
    }

    /// Says how to have what was not saved again, since the page can no longer save it.
    pub(crate) fn warn_of_unsaved(&self) {
        let flag = |(name, value): (String, Value)| {
            format!("--set '{}'", watch::setting(&name, &value).replace('\'', r"'\''"))
        };
        let flags: Vec<String> = self.unsaved().into_iter().map(flag).collect();
        if !flags.is_empty() {
            log::warn!("the changes in the view were not saved; to have them again, add {}", flags.join(" "));
        }
    }

    pub(crate) fn note(&self, name: String, value: Value) {
        self.state().unsaved.insert(name, value);
    }

    /// Waits for the `answer` to an update with `text`, which replaces all that was not saved.
    pub(crate) fn adopt(&self, text: String, answer: Answer) {
        if answer.wait().is_ok() {
            *self.state() = State { text, ..State::default() };
        }
    }

    pub(crate) fn save(&self) -> Result<(), Error> {
        let mut state = self.state();
        let mut file = WholeFile::revise(&self.path)?;
        let values: Vec<_> = state.unsaved.clone().into_iter().collect();
        let text = watch::edited(&state.text, &self.path, &values)?;
        if read(&self.path).ok().as_ref() != Some(&state.text) {
            let help = "nothing was written; take the file's version with `kill -HUP`, or run with `--watch`";
            return Err(Error::new("the file has been edited meanwhile", help).with_kind(ErrorKind::Closed));
        }
        file.write(text.as_bytes())?;
        *state = State { text, ..State::default() };
        Ok(())
    }

    /// Has `apply` take each new version of the file. It looks by name, since editors replace the file.
    pub(crate) fn watch(
        self: Arc<Self>,
        control: Control,
        apply: fn(Arc<Self>, &Control, String),
    ) -> std::io::Result<()> {
        let look = move || {
            let mut tried = self.state().text.clone();
            let mut last = tried.clone();
            while !control.is_stopped() {
                std::thread::sleep(WATCH_PERIOD);
                let Ok(text) = read(&self.path) else { continue };
                // One that is still being written differs from one look to the next.
                let has_settled = std::mem::replace(&mut last, text.clone()) == text && !text.is_empty();
                if has_settled && std::mem::replace(&mut tried, text.clone()) != text && text != self.state().text {
                    apply(self.clone(), &control, text);
                }
            }
        };
        std::thread::Builder::new().name("watch".into()).spawn(look).map(drop)
    }
}
