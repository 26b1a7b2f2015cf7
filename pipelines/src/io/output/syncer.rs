//! Puts a capture on the disk every second, so that a power cut costs no more, and its sink never waits for that.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(1);

pub(in crate::io) struct Syncer {
    /// Dropping it ends the thread.
    running: Sender<()>,
    thread: JoinHandle<()>,
    failures: Receiver<io::Error>,
}

impl Syncer {
    pub(in crate::io) fn start(mut sync: impl FnMut() -> io::Result<()> + Send + 'static) -> io::Result<Self> {
        let (running, stopped) = channel();
        let (failed, failures) = channel();
        let work = move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) = sync() {
                    return drop(failed.send(error));
                }
            }
        };
        Ok(Self { running, thread: std::thread::Builder::new().name("sync".into()).spawn(work)?, failures })
    }

    /// The kernel tells of a failed write only once, so that must not be lost here.
    pub(in crate::io) fn check(&self) -> io::Result<()> {
        self.failures.try_recv().map_or(Ok(()), Err)
    }

    pub(in crate::io) fn stop(self) -> io::Result<()> {
        drop(self.running);
        drop(self.thread.join());
        self.failures.try_recv().map_or(Ok(()), Err)
    }
}
