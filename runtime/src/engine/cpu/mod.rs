//! The CPU engine.
//!
//! A program runs row by row. Each node keeps only the rows that are still needed, in a ring that stays in cache, and
//! rows that nobody reads are never computed. Threads take a band of the output each.

mod code;
mod crew;
mod isa;
mod lanes;
mod lookahead;
mod ring;
mod schedule;
mod tasks;

use std::ptr::NonNull;
use std::sync::Arc;

use code::CpuCode;
use crew::Crew;
pub use isa::Isa;

use super::{Backend, Bound, Code, EngineError, EngineKind, FusionLimits, Kernel, Queue};
use crate::fence::Event;
use crate::memory::{Allocator, HostAllocator, MemoryKind};
use crate::stream::Work;
use crate::surface::Surface;
use crate::surface::rows::{Rows, RowsMut, copy_rows};
use crate::sync::Deadline;
use crate::{Failure, Fence};

/// Rings make recomputation free except at a band's edges; the limits keep a group's rings in cache.
pub(super) const FUSION_LIMITS: FusionLimits =
    FusionLimits { nodes: 64, halo: 32, samples: usize::MAX, computes_whole_rows: true };

const MAX_THREADS: usize = 256;
/// Below this many bytes a band is done sooner than a thread wakes.
const BYTES_PER_THREAD: usize = 64 << 10;

/// How the CPU engine runs. Neither setting changes a byte of output.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CpuOptions {
    /// Threads that share each kernel, up to 256. By default, one for each core.
    pub threads: Option<usize>,
    /// The instruction set. By default, the best that the processor has.
    pub isa: Option<Isa>,
}

pub(super) struct Cpu {
    isa: isa::Token,
    crew: Arc<Crew>,
    allocator: Arc<HostAllocator>,
}

impl Cpu {
    pub(super) fn new(options: &CpuOptions) -> Result<Self, EngineError> {
        let unavailable = |reason, cure| EngineError::Unavailable { engine: EngineKind::Cpu, reason, cure };
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        let threads = options.threads.unwrap_or_else(cores);
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(unavailable(format!("{threads} threads were asked for"), "use 1 to 256"));
        }
        let wanted = options.isa.unwrap_or_else(Isa::best);
        let isa = isa::Token::new(wanted)
            .ok_or_else(|| unavailable(format!("this processor lacks {wanted}"), "leave the instruction set unset"))?;
        Ok(Self { isa, crew: Arc::new(Crew::new(threads)?), allocator: Arc::default() })
    }
}

impl Backend for Cpu {
    fn kind(&self) -> EngineKind {
        EngineKind::Cpu
    }

    fn describe(&self) -> String {
        format!("{} with {}, {} thread(s)", std::env::consts::ARCH, self.isa.isa(), self.crew.threads())
    }

    fn cache_bytes(&self) -> usize {
        let kibibytes = |index| {
            let size = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size")).ok()?;
            size.trim().strip_suffix('K')?.parse::<usize>().ok()
        };
        // Where the system does not say, too large a guess is the safe one for a benchmark.
        (0..5).filter_map(kibibytes).max().unwrap_or(64 << 10) << 10
    }

    fn allocator(&self, kind: MemoryKind) -> Option<Arc<dyn Allocator>> {
        (kind == MemoryKind::Host).then(|| self.allocator.clone() as _)
    }

    fn reaches(&self, surface: &Surface, _for_copy: bool) -> bool {
        surface.host_address().is_some()
    }

    fn compile(&self, bound: &Bound) -> Result<Box<dyn Code>, EngineError> {
        let bytes = bound.inputs.iter().chain([&bound.output]).map(|layout| layout.sample_bytes()).sum();
        let code = CpuCode::new(bound, self.isa, useful_threads(&self.crew, bytes));
        self.crew.reserve(code.scratch_bytes());
        Ok(Box::new(code))
    }

    fn open_queue(&self) -> Result<Box<dyn Queue>, EngineError> {
        Ok(Box::new(CpuQueue(self.crew.clone())))
    }

    fn new_event(&self, _timed: bool) -> Result<Option<Box<dyn Event>>, EngineError> {
        Ok(None)
    }
}

fn useful_threads(crew: &Crew, bytes: usize) -> usize {
    (bytes / BYTES_PER_THREAD).clamp(1, crew.threads())
}

/// The rows of band `index` out of `bands`. Edges fall on multiples of 8, which splits no GOB and no chroma row.
fn band_rows(rows: usize, index: usize, bands: usize) -> std::ops::Range<usize> {
    let edge = |index: usize| (rows * index / bands).next_multiple_of(8).min(rows);
    edge(index)..edge(index + 1)
}

/// The memory of a surface that a running command reads.
fn readable(surface: &Surface) -> &[u8] {
    // SAFETY: the stream has ordered every writer before or after the command.
    unsafe { NonNull::slice_from_raw_parts(start_of(surface), surface.buffer.block.bytes()).as_ref() }
}

fn start_of(surface: &Surface) -> NonNull<u8> {
    surface.host_address().expect("streams refuse memory that their engine cannot reach")
}

struct CpuQueue(Arc<Crew>);

impl Queue for CpuQueue {
    fn is_prompt(&self, _work: &Work) -> bool {
        false
    }

    fn follow(&mut self, fence: &Fence) -> Result<(), Failure> {
        fence.settle(Deadline::never());
        Ok(())
    }

    fn copy(&mut self, from: &Surface, to: &Surface) -> Result<(), Failure> {
        let bands = useful_threads(&self.0, from.layout().sample_bytes());
        self.0.run(bands, &|band, _| {
            for (&source, &target) in from.layout().planes().iter().zip(to.layout().planes()) {
                // SAFETY: the command has the surface to itself, and the bands do not overlap.
                let mut rows = unsafe { RowsMut::band(start_of(to), target, band_rows(target.rows, band, bands)) };
                copy_rows(&Rows::new(readable(from), source), &mut rows);
            }
        })
    }

    fn launch(&mut self, kernel: &Kernel, inputs: &[Surface], output: &Surface) -> Result<(), Failure> {
        let code: &CpuCode = kernel.code();
        // SAFETY: the command has the output to itself, and the crew runs each band once.
        self.0.run(code.bands(), &|band, scratch| unsafe { code.run(band, scratch, inputs, output) })
    }

    fn drain(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    fn finish(&mut self, _event: Option<&dyn Event>) -> Result<(), Failure> {
        Ok(())
    }
}
