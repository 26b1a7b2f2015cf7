//! The report of a capture that is still running, since it may end with no chance to write one.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use planeflow_pipelines::Control;

use super::Folder;

/// Between these, it waits for a tenth of the run so far: the figures settle, and flash memory wears.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Calls `run`, and meanwhile saves its profile now and then.
pub(crate) fn while_saving<T>(folder: &mut Folder, control: &Control, title: &str, run: impl FnOnce() -> T) -> T {
    let (running, ended) = channel::<()>();
    let start = Instant::now();
    let save = move || {
        let wait = || (start.elapsed() / 10).clamp(SHORTEST_WAIT, LONGEST_WAIT);
        while ended.recv_timeout(wait()) == Err(RecvTimeoutError::Timeout) {
            let Some(mut profile) = control.status().and_then(|status| status.profile) else { continue };
            profile.title = title.into();
            profile.notes.push("the run had not ended when this was written".into());
            // The last one is saved in any case, and its error is the one that is shown.
            let _ = folder.save(&profile);
        }
    };
    std::thread::scope(|scope| {
        let _running = running;
        if let Err(error) = std::thread::Builder::new().name("report".into()).spawn_scoped(scope, save) {
            log::warn!("the report is written only at the end: {error}");
        }
        run()
    })
}
