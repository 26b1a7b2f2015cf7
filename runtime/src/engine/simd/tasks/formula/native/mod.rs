//! Runs of instructions as machine code, which keeps in registers what the interpreter stores and loads again.
//!
//! The interpreter still does lookups, and all the work where the system refuses memory that can be executed.

mod avx2;
mod body;
mod neon;
mod registers;
mod spread;

use std::mem::MaybeUninit;
use std::ops::Range;

use body::{Body, Mask, Vector};
use memmap2::{Mmap, MmapMut};
use registers::Listing;

use super::code::{Code, Instruction, Kernel, Lane, Place};
use crate::isa::Isa;
use crate::primitive::formula::Binary;

/// A longer run would not stay in the instruction cache, and gains no more.
const MOST_INSTRUCTIONS: usize = 256;
const MOST_STREAMS: usize = 64;
const SPILL_BYTES: usize = 2048;

/// How two vectors become one of samples that are half as wide.
#[derive(Clone, Copy)]
enum Narrowing {
    LowBytes,
    /// Every sample fits this lane.
    Fitting(Lane),
    Saturated(Lane),
}

/// An instruction set.
trait Machine {
    fn vector_bytes(&self) -> usize;

    /// The vector registers that a function need not preserve.
    fn registers(&self) -> Vec<u8>;

    /// Any kernel that keeps the size of its samples, and neither compares nor chooses.
    fn arithmetic(&self, body: &mut Body, kernel: Kernel, lane: Lane, operands: &[Vector]) -> Vector;

    fn compare(&self, body: &mut Body, how: Binary, lane: Lane, operands: [Vector; 2]) -> Mask;

    /// The first choice where `mask` has ones, else the second.
    fn blend(&self, body: &mut Body, mask: Vector, choices: [Vector; 2]) -> Vector;

    /// Floats to integers, towards zero.
    fn truncate(&self, body: &mut Body, floats: Vector) -> Vector;

    /// The first or the second `half` of the samples, at twice their size.
    fn widen(&self, body: &mut Body, lane: Lane, samples: Vector, half: usize) -> Vector;

    fn narrow(&self, body: &mut Body, lane: Lane, how: Narrowing, halves: [Vector; 2]) -> Vector;

    /// Appends a [`Function`] to `code`, which starts with the listing's constants.
    fn assemble(&self, listing: &Listing, streams: bool, code: &mut Vec<u8>);
}

/// Takes where each stream starts, a multiple of 64 pixels, and memory to spill to.
type Function = unsafe extern "C" fn(*const *const u8, usize, *mut u8);

#[repr(align(64))]
struct Spills([MaybeUninit<u8>; SPILL_BYTES]);

/// One loop that stands for some of a formula's instructions.
pub(super) struct Run {
    pub(super) instructions: Range<usize>,
    /// The place of each stream, by its number in the code.
    slots: Vec<usize>,
    memory: Mmap,
    /// With plain stores, and with outputs that go past the caches.
    entries: [usize; 2],
}

fn has_code(instruction: &Instruction) -> bool {
    match instruction.kernel {
        Kernel::Lookup(_) | Kernel::Fetch => false,
        Kernel::Binary(Binary::Div) => instruction.lane == Lane::F32,
        _ => true,
    }
}

fn executable(code: &[u8]) -> Option<Mmap> {
    let mut memory = MmapMut::map_anon(code.len()).ok()?;
    memory.copy_from_slice(code);
    let memory = memory.make_exec().ok()?;
    #[cfg(target_arch = "aarch64")]
    {
        unsafe extern "C" {
            fn __clear_cache(start: *const u8, end: *const u8);
        }
        let Range { start, end } = memory.as_ptr_range();
        // SAFETY: the range is mapped. Arm's instruction cache does not see stores by itself.
        unsafe { __clear_cache(start, end) };
    }
    Some(memory)
}

/// The runs of `code`, in order.
pub(super) fn runs(code: &Code, isa: Isa) -> Vec<Run> {
    let machine: &dyn Machine = match isa {
        Isa::Avx2 => &avx2::Avx2,
        Isa::Neon => &neon::Neon,
        Isa::Baseline => return Vec::new(),
    };
    let mut runs = Vec::new();
    let mut end = 0;
    let alike = code.instructions.chunk_by(|a, b| has_code(a) && has_code(b));
    for instructions in alike.flat_map(|alike| alike.chunks(MOST_INSTRUCTIONS)) {
        let range = end..end + instructions.len();
        end = range.end;
        runs.extend(has_code(&instructions[0]).then(|| Run::new(machine, code, range)).flatten());
    }
    runs
}

impl Run {
    fn new(machine: &dyn Machine, code: &Code, instructions: Range<usize>) -> Option<Self> {
        let body = spread::over_vectors(machine, code, instructions.clone());
        let listing = registers::allot(&body, &machine.registers(), SPILL_BYTES / machine.vector_bytes())?;
        let slots: Vec<usize> = listing.streams.iter().map(|stream| stream.slot).collect();
        let mut bytes: Vec<u8> = listing.constants.iter().flat_map(|bits| bits.to_le_bytes().repeat(8)).collect();
        let gives_output =
            code.instructions[instructions.clone()].iter().any(|it| matches!(it.result, Place::Output(_)));
        let entries = [false, gives_output].map(|streams| {
            bytes.resize(bytes.len().next_multiple_of(64), 0);
            let entry = bytes.len();
            machine.assemble(&listing, streams, &mut bytes);
            entry
        });
        (slots.len() <= MOST_STREAMS).then_some(Self { instructions, slots, memory: executable(&bytes)?, entries })
    }

    /// `start` gives where a place's samples start.
    ///
    /// # Safety
    ///
    /// As for [`kernels::run`](super::kernels::run) of each instruction, on a processor with the instruction set.
    #[inline]
    pub(super) unsafe fn call(&self, start: impl Fn(usize) -> *const u8, pixels: usize, streams: bool) {
        let mut starts = [MaybeUninit::uninit(); MOST_STREAMS];
        starts.iter_mut().zip(&self.slots).for_each(|(place, &slot)| _ = place.write(start(slot)));
        let mut spills = Spills([MaybeUninit::uninit(); SPILL_BYTES]);
        // SAFETY: a function was assembled there, and it touches only what the instructions would.
        unsafe {
            let entry = self.memory.as_ptr().add(self.entries[usize::from(streams)]);
            std::mem::transmute::<*const u8, Function>(entry)(
                starts.as_ptr().cast(),
                pixels,
                spills.0.as_mut_ptr().cast(),
            );
        }
    }
}
