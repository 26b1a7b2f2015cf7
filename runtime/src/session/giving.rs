//! Sinks whose frames are [given away](crate::Graph::give_away): any number may be kept, and written into.

use std::ops::Range;

use super::{Session, padded};
use crate::plan::{Plan, Port};
use crate::schedule::SessionError;
use crate::surface::Surface;
use crate::sync::PATIENCE;

/// A pool grows to this for a caller who keeps many frames at a time, so that it soon allocates no more.
const MOST_POOLED: usize = 64;
const MOST_POOLED_BYTES: usize = 256 << 20;

/// The padding of a sink's frames, which no step writes.
pub(super) struct Margins {
    /// A row of each plane that is all padding.
    rows: Vec<Vec<u8>>,
    /// Each run of padding: its plane, the byte where its row starts, and its place in that.
    runs: Vec<(usize, usize, Range<usize>)>,
}

impl Margins {
    pub(super) fn of(plan: &Plan, sink: &Port) -> Result<Option<Self>, SessionError> {
        let buffer = &plan.buffers()[sink.buffer];
        let Some(padding) = buffer.padding.as_ref().filter(|_| sink.is_given_away) else { return Ok(None) };
        let picture = buffer.layout.view(padding.inner).expect("the planner took this view");
        let blank = padded(&buffer.layout, padding)?;
        let blank = blank.read(PATIENCE)?;
        let mut margins = Self { rows: Vec::new(), runs: Vec::new() };
        for (index, (plane, inner)) in buffer.layout.planes().iter().zip(picture.planes()).enumerate() {
            margins.rows.push(blank[plane.offset()..][..plane.row_bytes()].into());
            let corner = inner.address(0, 0) - plane.offset();
            let top = corner / plane.pitch();
            let left = corner % plane.pitch();
            for y in 0..plane.rows() {
                let written =
                    if (top..top + inner.rows()).contains(&y) { left..left + inner.row_bytes() } else { 0..0 };
                let sides = [0..written.start, written.end..plane.row_bytes()].into_iter();
                margins.runs.extend(sides.filter(|run| !run.is_empty()).map(|run| (index, plane.address(0, y), run)));
            }
        }
        Ok(Some(margins))
    }

    /// Undoes what an earlier holder wrote there. Looking is several times as fast as writing it all again.
    pub(super) fn mend(&self, surface: &Surface) {
        let start = surface.host_address().expect("only the host's steps leave a given frame's padding unwritten");
        for (plane, row, run) in &self.runs {
            let fill = &self.rows[*plane][run.clone()];
            // SAFETY: the run is inside the surface, no step touches it, and nobody else holds the surface.
            let found = unsafe { std::slice::from_raw_parts_mut(start.add(row + run.start).as_ptr(), run.len()) };
            if found != fill {
                found.copy_from_slice(fill);
            }
        }
    }
}

impl Session {
    /// Makes sure that no sink which is given away holds the next frame back, however many of its frames are kept.
    #[doc(hidden)]
    pub fn make_room(&mut self) -> Result<(), SessionError> {
        for index in 0..self.instance.plan.sinks().len() {
            let Port { buffer, is_given_away, .. } = self.instance.plan.sinks()[index];
            if is_given_away && !self.instance.pools[buffer].has_free() {
                let own = &self.instance.plan.buffers()[buffer];
                let most = (MOST_POOLED_BYTES / own.layout.bytes()).min(MOST_POOLED);
                let allocator = self.instance.allocator(own.memory)?;
                self.instance.pools[buffer].make_room(allocator, most)?;
            }
            // The fewer surfaces take turns, the more of them the cache holds.
            self.instance.pools[buffer].start_over();
        }
        Ok(())
    }
}
