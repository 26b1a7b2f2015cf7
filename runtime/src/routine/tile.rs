//! A routine on the host: what its functions see, and how their work is divided.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::MAX_INPUTS;
use super::Routine;
use crate::error::Explanation;
use crate::frame::Occasion;
use crate::isa::Token;
use crate::surface::{Layout, Surface};
use crate::sync::lock;
use crate::{Failure, Isa, Stamp};

/// A whole picture that a routine reads.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    start: NonNull<u8>,
    layout: &'a Layout,
}

impl<'a> Input<'a> {
    fn of(surface: &'a Surface) -> Self {
        let start = surface.host_address().expect("streams refuse memory that their engine cannot reach");
        Self { start, layout: surface.layout() }
    }

    #[inline]
    fn bytes(&self, plane: usize, y: usize) -> NonNull<[u8]> {
        let plane = &self.layout.planes()[plane];
        assert!(y < plane.rows, "row {y} is outside a plane of {} rows", plane.rows);
        // SAFETY: the row is inside the surface's memory.
        NonNull::slice_from_raw_parts(unsafe { self.start.add(plane.address(0, y)) }, plane.row_bytes)
    }

    /// Its format, size and planes.
    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    /// All samples of a picture of one plane, if nothing lies between its rows.
    pub fn packed<T: Pod>(&self) -> Option<&'a [T]> {
        let [plane] = self.layout.planes() else { return None };
        let all = NonNull::slice_from_raw_parts(self.bytes(0, 0).cast::<u8>(), plane.row_bytes * plane.rows);
        // SAFETY: the rows are all of it, and nothing writes an input while a routine runs.
        (plane.pitch == plane.row_bytes).then(|| cast_slice(unsafe { all.as_ref() }))
    }

    /// The samples of row `y` of a plane, as bytes or as the format's element. Panics if there is no such row.
    pub fn row<T: Pod>(&self, plane: usize, y: usize) -> &'a [T] {
        // SAFETY: nothing writes an input while a routine runs.
        cast_slice(unsafe { self.bytes(plane, y).as_ref() })
    }

    /// A plane's bytes from its first row to the end of its last, and the bytes from one row to the next.
    pub fn plane(&self, plane: usize) -> (&'a [u8], usize) {
        let (start, plane) = (self.bytes(plane, 0).cast::<u8>(), &self.layout.planes()[plane]);
        let bytes = plane.pitch * (plane.rows - 1) + plane.row_bytes;
        // SAFETY: the rows and the gaps between them are the surface's, and nothing writes an input while a routine runs.
        (unsafe { std::slice::from_raw_parts(start.as_ptr(), bytes) }, plane.pitch)
    }
}

/// Whole rows of a routine's output, with everything that they are computed from.
pub struct Tile<'a> {
    inputs: &'a [Input<'a>],
    output: Input<'a>,
    beside: &'a [Input<'a>],
    /// Which of how many tiles it is.
    part: [usize; 2],
    rows: Range<usize>,
    scratch: &'a mut [u8],
    state: &'a mut [u8],
    occasion: &'a Occasion,
    tallies: &'a [RwLock<Vec<u64>>],
    isa: Isa,
}

impl<'a> Tile<'a> {
    /// The rows to write. Where chroma is shared by two rows, they start on an even one.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// The instruction set that the engine was opened with, for a function that has its own SIMD code.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// Input number `index`.
    pub fn input(&self, index: usize) -> Input<'a> {
        self.inputs[index]
    }

    /// Row `y` of a plane of the output, which holds an earlier frame's bytes. Panics unless it is this tile's.
    pub fn row_mut<T: Pod>(&mut self, plane: usize, y: usize) -> &mut [T] {
        let first = y * rows_sharing(self.output.layout, plane);
        assert!(self.rows.contains(&first), "row {y} of plane {plane} is not in the tile of rows {:?}", self.rows);
        // SAFETY: no other tile has this row, and the borrow of `self` keeps this one from lending it twice.
        cast_slice_mut(unsafe { self.output.bytes(plane, y).as_mut() })
    }

    /// All of an output of one plane with nothing between its rows, such as tensors, if this tile is the whole of it.
    pub fn packed_mut<T: Pod>(&mut self) -> Option<&mut [T]> {
        let [plane] = self.output.layout.planes() else { return None };
        let mut all = NonNull::slice_from_raw_parts(self.output.bytes(0, 0).cast::<u8>(), plane.row_bytes * plane.rows);
        let is_all = plane.pitch == plane.row_bytes && self.rows == (0..plane.rows);
        // SAFETY: the rows are all of it, and are this tile's.
        is_all.then(|| cast_slice_mut(unsafe { all.as_mut() }))
    }

    /// This tile's share of further output number `index`. Panics if the routine has no such output.
    pub fn beside(&mut self, index: usize) -> Tile<'_> {
        let output = self.beside[index];
        let rows = share(output.layout, self.part[0], self.part[1]);
        Tile { output, beside: &[], rows, scratch: &mut [], state: &mut [], ..*self }
    }

    /// Takes the memory that [`Routine::with_scratch`] asked for. It is aligned to 8 bytes, is zero at first, and keeps
    /// what was left there. A result that depends on that would not replay; use [`state`](Self::state) for that.
    pub fn scratch(&mut self) -> &'a mut [u8] {
        std::mem::take(&mut self.scratch)
    }

    /// Takes its rows' share of the memory that [`Routine::with_state`] asked for, which is aligned to 8 bytes if each
    /// row's share is.
    pub fn state(&mut self) -> &'a mut [u8] {
        std::mem::take(&mut self.state)
    }

    /// When the frame was taken, by the first source that feeds the stage.
    pub fn stamp(&self) -> Stamp {
        self.occasion.stamp
    }

    /// Whether input number `index` has no frame this time, so that [`input`](Self::input) gives a stand-in.
    pub fn is_absent(&self, index: usize) -> bool {
        self.occasion.absent >> index & 1 == 1
    }

    /// Counter number `index` of each share of [`Routine::after_tally`]. How many shares there are varies.
    pub fn tallies(&self, index: usize) -> impl Iterator<Item = u64> + use<'a> {
        self.tallies.iter().map(move |share| share.read().unwrap_or_else(PoisonError::into_inner)[index])
    }
}

/// The fault that a list's first row names, if it names one.
pub(crate) fn fault_in(header: &[f32], faults: &[Explanation]) -> Option<Failure> {
    let index = (*header.get(2)? as usize).checked_sub(1)?;
    faults.get(index).cloned().map(Failure::from)
}

/// How many of the picture's rows share one of a plane's.
#[inline]
fn rows_sharing(layout: &Layout, plane: usize) -> usize {
    if plane == 0 {
        return 1;
    }
    let components = layout.format().components().filter(|component| component.plane == plane);
    components.map(|component| component.shared_by[1] as usize).max().unwrap_or(1)
}

/// Part `index` of `parts` of a picture's rows.
fn share(layout: &Layout, index: usize, parts: usize) -> Range<usize> {
    let (rows, step) = (layout.size().height as usize, rows_sharing(layout, layout.planes().len() - 1));
    let edge = |index: usize| (rows * index / parts).next_multiple_of(step).min(rows);
    edge(index)..edge(index + 1)
}

/// A routine with the memory for its threads.
pub(crate) struct HostCode {
    routine: Arc<Routine>,
    isa: Token,
    scratch: Vec<Mutex<Vec<u64>>>,
    tallies: Vec<RwLock<Vec<u64>>>,
}

impl HostCode {
    /// `None` if it has no function for the CPU.
    pub(crate) fn new(
        routine: &Arc<Routine>,
        inputs: &[Layout],
        output: &Layout,
        isa: Token,
        threads: usize,
    ) -> Option<Self> {
        routine.tiles.as_ref()?;
        let parts = |layout: &Layout| threads.min(layout.size().height as usize);
        let scratch = || Mutex::new(vec![0; routine.scratch_bytes.div_ceil(size_of::<u64>())]);
        let tallies = routine.tally.iter().flat_map(|(counters, _)| vec![vec![0; *counters]; parts(&inputs[0])]);
        Some(Self {
            routine: routine.clone(),
            isa,
            scratch: std::iter::repeat_with(scratch).take(if routine.is_whole { 1 } else { parts(output) }).collect(),
            tallies: tallies.map(RwLock::new).collect(),
        })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.routine.name
    }

    /// Whether the rows of `surface` can be lent as slices of its element.
    pub(crate) fn accepts(surface: &Surface) -> bool {
        let step = surface.layout().format().element().bytes();
        Routine::can_read(crate::EngineKind::Cpu, surface.layout())
            && surface.host_address().is_none_or(|start| start.addr().get().is_multiple_of(step))
    }

    /// Fails if an input is a list that has a fault, unless the routine is one that passes faults on.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    pub(crate) unsafe fn check(&self, inputs: &[Surface]) -> Result<(), Failure> {
        for (input, faults) in self.routine.faults.iter().filter(|_| !self.routine.follows_input) {
            if let Some(fault) = fault_in(Input::of(&inputs[*input]).row(0, 0), faults) {
                return Err(fault);
            }
        }
        Ok(())
    }

    /// The bytes of `state` that go with those `rows` of the output.
    fn share_of(&self, state: &Input, rows: &Range<usize>, output: &Layout) -> NonNull<[u8]> {
        let edge = |row: usize| self.routine.state_bytes * row / output.size().height as usize;
        // SAFETY: the state's surface is packed, and has at least those bytes.
        let start = unsafe { state.bytes(0, 0).cast::<u8>().add(edge(rows.start)) };
        NonNull::slice_from_raw_parts(start, edge(rows.end) - edge(rows.start))
    }

    /// The parts of the tally, and then those of the output. Each phase's parts may run together.
    pub(crate) fn phases(&self) -> [usize; 2] {
        [self.tallies.len(), self.scratch.len()]
    }

    /// # Safety
    ///
    /// The surfaces are accepted and on the host. Nothing writes the inputs, and nothing but this phase's other parts
    /// touches the outputs. Further outputs follow the inputs.
    pub(crate) unsafe fn run(
        &self,
        [phase, part]: [usize; 2],
        inputs: &[Surface],
        output: &Surface,
        occasion: &Occasion,
    ) {
        let operands: heapless::Vec<Input, MAX_INPUTS> = inputs.iter().map(Input::of).collect();
        let (inputs, beside) = operands.split_at(operands.len() - self.routine.beside);
        let rows = share(if phase == 0 { inputs[0].layout } else { output.layout() }, part, self.phases()[phase]);
        match (phase, &self.routine.tally, &self.routine.tiles) {
            (0, Some((_, tally)), _) => {
                let mut counters = self.tallies[part].write().unwrap_or_else(PoisonError::into_inner);
                counters.fill(0);
                tally(self.isa, inputs, rows, &mut counters);
            }
            (_, _, Some(function)) if !rows.is_empty() || !beside.is_empty() => {
                let mut words = lock(&self.scratch[part]);
                let scratch = &mut cast_slice_mut(&mut words)[..self.routine.scratch_bytes];
                let (state, beside) = match beside.split_last().filter(|_| self.routine.state_bytes > 0) {
                    // SAFETY: it is an output, and no other part has these rows.
                    Some((state, others)) => (unsafe { self.share_of(state, &rows, output.layout()).as_mut() }, others),
                    None => (Default::default(), beside),
                };
                let mut tile = Tile {
                    inputs,
                    output: Input::of(output),
                    beside,
                    part: [part, self.scratch.len()],
                    rows,
                    scratch,
                    state,
                    occasion,
                    tallies: &self.tallies,
                    isa: self.isa.isa(),
                };
                function(self.isa, &mut tile);
            }
            _ => {}
        }
    }
}
