//! What a worker's source and sink tell each other, so that tickets pass through it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crossbeam::channel::Sender;
use planeflow::Stamp;

use super::wire::{Progress, Stream};
use crate::lock::lock;

#[derive(Default)]
pub(crate) struct Relay {
    /// As the sender before the worker has it.
    pub(super) stream: Option<Stream>,
    /// As the receiver after it has.
    pub(super) progress: Option<Progress>,
    /// The stream, the ticket and the stamp of each frame that the stages have, in order.
    pub(super) taken: VecDeque<(u64, u64, Stamp)>,
    /// Has the source tell its sender at once.
    pub(super) nudge: Option<Sender<()>>,
}

/// What an end is to the other hosts of its pipeline file.
#[derive(Clone, Default)]
pub(crate) enum Role {
    /// The file names its key.
    #[default]
    Alone,
    /// It is of the host of this name.
    Host(String),
    /// Its receivers are a pool, who share its frames.
    Dispatcher,
    Worker(String, Arc<Mutex<Relay>>),
}

impl Role {
    pub(crate) fn is_worker(&self) -> bool {
        self.relay().is_some()
    }

    pub(super) fn relay(&self) -> Option<&Mutex<Relay>> {
        if let Self::Worker(_, relay) = self { Some(relay) } else { None }
    }

    pub(super) fn nudge(&self) {
        if let Some(nudge) = self.relay().and_then(|relay| lock(relay).nudge.clone()) {
            // One that is pending does as well.
            let _ = nudge.try_send(());
        }
    }
}
