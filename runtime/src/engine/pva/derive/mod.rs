//! From a fused group, or a copy, to a program for each VPU.

mod assemble;
mod copy;
mod tiling;

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, OnceLock};

use super::dma::Dram;
use super::program::Compiled;
use super::rules::MOST_PIXELS;
use super::{Report, Timing, vpu};
use crate::Failure;
use crate::engine::simd::Operand;
use crate::engine::workers::Workers;
use crate::error::explanation;
use crate::hal::Executed;
use crate::surface::plane::GOB_BYTES;
use crate::surface::{Layout, Plane, Surface};

/// Where a buffer's memory comes from when the program runs.
enum Slot {
    Input(usize),
    Output,
    /// Lookups or maps, which the DMA fetches like any picture.
    Constant(Vec<u8>),
}

/// Programs that write different rows of one output.
pub(crate) struct Derived {
    /// With a slot for each buffer.
    programs: Vec<(Arc<Compiled>, Vec<Slot>)>,
    /// Of the slowest.
    timing: Timing,
    pub(crate) report: Report,
}

/// The widest DMA pixel that divides a plane's pitch, its row, and `step`.
fn pixel_bytes(plane: &Plane, step: usize) -> u32 {
    1 << (plane.pitch | plane.row_bytes | step | 4).trailing_zeros()
}

/// Whether descriptors can read every tile of a layout.
pub(crate) fn can_address(layout: &Layout) -> bool {
    let step =
        layout.format().cell(layout.format().components().map(|component| component.lanes).min().unwrap_or(1)).bytes;
    let is_aligned =
        |plane: &Plane| !plane.is_tiled() || plane.offset.is_multiple_of(GOB_BYTES) && plane.origin == [0; 2];
    layout
        .planes()
        .iter()
        .all(|plane| is_aligned(plane) && plane.pitch / pixel_bytes(plane, step) as usize <= MOST_PIXELS as usize)
}

/// The rows of tiles of each VPU that gets any.
fn shares(rows: usize, vpus: usize) -> impl Iterator<Item = Range<usize>> {
    (0..vpus)
        .map(move |vpu| (rows * vpu).div_ceil(vpus)..(rows * (vpu + 1)).div_ceil(vpus))
        .filter(|share| !share.is_empty())
}

impl Derived {
    fn new(programs: Vec<(Arc<Compiled>, Vec<Slot>)>) -> Self {
        let timing = programs.iter().map(|(program, _)| program.timing()).max_by_key(Timing::total);
        let report = Report(programs.iter().map(|(program, _)| program.clone()).collect());
        Self { programs, timing: timing.unwrap_or_default(), report }
    }

    /// # Safety
    ///
    /// The surfaces have the layouts that it was derived for, and nothing else writes them or reads the output.
    pub(super) unsafe fn run(
        &self,
        workers: &Workers,
        inputs: &[Surface],
        output: &Surface,
    ) -> Result<Executed, Failure> {
        let threads = workers.threads().min(self.programs.len());
        let failure = OnceLock::new();
        let executed = workers.run(threads, &|thread, _| {
            for (program, slots) in self.programs.iter().skip(thread).step_by(threads) {
                let start = |slot: &Slot| match slot {
                    Slot::Input(input) => Operand::of(&inputs[*input]).start,
                    Slot::Output => Operand::of(output).start,
                    Slot::Constant(bytes) => NonNull::from(&bytes[..]).cast(),
                };
                // SAFETY: each slot's memory holds its plane, only the output is written, and no two programs write
                // the same rows of it.
                let outcome = unsafe {
                    let dram = slots.iter().zip(&program.buffers).map(|(slot, plane)| Dram::of(start(slot), plane));
                    vpu::run(program, &Mutex::new(Some(dram.collect())))
                };
                if let Err(fault) = outcome {
                    failure.get_or_init(|| {
                        Failure::from(explanation!(
                            Internal,
                            "a derived PVA program is at fault: {fault}",
                            "please report it"
                        ))
                    });
                }
            }
        })?;
        failure.into_inner().map_or(Ok(Executed { modelled: Some(self.timing), ..executed }), Err)
    }
}
