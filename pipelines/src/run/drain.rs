//! One sink's thread.

use planeflow::surface::Layout;
use planeflow::{FrameSpec, NodeId};

use super::{Progress, Shared};
use crate::Error;
use crate::io::{FRAME_DEADLINE, Writer};

pub(super) struct Drain {
    writer: Option<Box<dyn Writer>>,
    expected: Option<u64>,
    pub(super) done: u64,
    last: Option<Layout>,
}

impl Drain {
    pub(super) fn new(writer: Option<Box<dyn Writer>>, expected: Option<u64>) -> Self {
        Self { writer, expected, done: 0, last: None }
    }

    pub(super) fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        self.writer.as_ref().map_or(Ok(()), |writer| writer.accepts(spec))
    }

    pub(super) fn run(
        &mut self,
        shared: &Shared,
        node: NodeId,
        progress: Option<&(dyn Fn(Progress) + Sync)>,
    ) -> Result<(), Error> {
        let pull =
            || shared.patiently(|timeout| shared.session.pull(node, timeout)).transpose().map_err(Error::from_runtime);
        while let Some(frame) = pull()?.flatten() {
            frame
                .fence()
                .wait(FRAME_DEADLINE)
                .map_err(|error| Error::from_runtime(error).about(format_args!("frame {}", self.done)))?;
            self.writer.as_mut().map_or(Ok(()), |writer| writer.write(frame.surface()))?;
            self.last = Some(frame.surface().layout().clone());
            self.done += 1;
            progress.inspect(|progress| progress(Progress { done: self.done, total: self.expected }));
        }
        Ok(())
    }

    pub(super) fn picture(&self) -> String {
        self.last.as_ref().map(Layout::to_string).unwrap_or_default()
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        self.writer.filter(|_| self.done > 0).map_or(Ok(()), |writer| writer.finish())
    }
}
