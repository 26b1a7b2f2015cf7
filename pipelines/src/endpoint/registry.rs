//! Endpoints by scheme.

use std::sync::{Arc, Mutex, PoisonError};

use super::{Request, Sink, Source};
use crate::Error;

type Open<T> = Arc<dyn Fn(&Request) -> Result<Box<T>, Error> + Send + Sync>;

struct Registry<T: ?Sized> {
    role: &'static str,
    schemes: Mutex<Vec<(&'static str, Open<T>)>>,
}

static SOURCES: Registry<dyn Source> = Registry { role: "source", schemes: Mutex::new(Vec::new()) };
static SINKS: Registry<dyn Sink> = Registry { role: "sink", schemes: Mutex::new(Vec::new()) };

impl<T: ?Sized> Registry<T> {
    fn find(&self, scheme: &str) -> Option<Open<T>> {
        let schemes = self.schemes.lock().unwrap_or_else(PoisonError::into_inner);
        schemes.iter().find(|(known, _)| *known == scheme).map(|(_, open)| open.clone())
    }

    fn add(&self, scheme: &'static str, open: Open<T>) -> Result<(), Error> {
        let mut schemes = self.schemes.lock().unwrap_or_else(PoisonError::into_inner);
        if scheme.len() < 2 || !scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Error::new(format!("{scheme:?} cannot be a scheme"), "use two or more letters and digits"));
        } else if schemes.iter().any(|(known, _)| *known == scheme) {
            return Err(Error::new(format!("a {} has the scheme {scheme:?} already", self.role), "use another"));
        }
        schemes.push((scheme, open));
        Ok(())
    }

    fn open(&self, uri: &str, request: Request) -> Result<Box<T>, Error> {
        let (scheme, address) = uri.split_once(':').unwrap_or((uri, ""));
        let missing = || Error::new(format!("`{scheme}:` is no {}", self.role), "use it at the pipeline's other end");
        self.find(scheme).ok_or_else(missing)?(&Request { address, ..request })
    }
}

/// Lets this process's pipeline files say `uri = "SCHEME:ADDRESS"` for the source that `open` gives. It is called again
/// whenever a lost camera is reconnected. If a later release builds in this scheme, `open` still wins.
pub fn register_source(
    scheme: &'static str,
    open: impl Fn(&Request) -> Result<Box<dyn Source>, Error> + Send + Sync + 'static,
) -> Result<(), Error> {
    SOURCES.add(scheme, Arc::new(open))
}

/// Likewise, for a sink.
pub fn register_sink(
    scheme: &'static str,
    open: impl Fn(&Request) -> Result<Box<dyn Sink>, Error> + Send + Sync + 'static,
) -> Result<(), Error> {
    SINKS.add(scheme, Arc::new(open))
}

pub(crate) fn is_registered(scheme: &str) -> bool {
    SOURCES.find(scheme).is_some() || SINKS.find(scheme).is_some()
}

pub(crate) fn open_source(uri: &str, request: Request) -> Result<Box<dyn Source>, Error> {
    SOURCES.open(uri, request)
}

pub(crate) fn open_sink(uri: &str, request: Request) -> Result<Box<dyn Sink>, Error> {
    SINKS.open(uri, request)
}
