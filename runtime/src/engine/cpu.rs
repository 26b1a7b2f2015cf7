//! The CPU engine: threads take bands of the output, and run them as SIMD over rows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::simd::{Blob, Operand, Operands, RowCode, Runner, band_rows, streaming_pays};
use super::workers::Workers;
use crate::clock::now;
use crate::error::explanation;
use crate::frame::Occasion;
use crate::hal::{
    Backend, Bound, Code, CpuOptions, Engine, EngineError, Executed, FusionLimits, Kernel, Queue, Shape, Target,
};
use crate::isa::{Isa, Token};
use crate::memory::{Allocator, HostAllocator, MemoryKind};
use crate::primitive::{MAX_MEANS, MAX_OPERANDS, Means};
use crate::routine::{DelegateCode, HostCode};
use crate::surface::rows::{RowsMut, copy_rows};
use crate::surface::{Layout, MAX_PLANES, Surface};
use crate::{EngineKind, Failure};

const MAX_THREADS: usize = 256;
/// Below this many bytes a band is done sooner than a thread wakes.
const BYTES_PER_THREAD: usize = 64 << 10;

fn panicked(what: impl std::fmt::Display) -> Failure {
    explanation!(Failed, "{what} panicked", "its message is above").into()
}

pub(super) struct CpuTarget;

impl Target for CpuTarget {
    fn kind(&self) -> EngineKind {
        EngineKind::Cpu
    }

    /// Rings make recomputation free except at a band's edges. The limits keep a group's rings in cache.
    fn limits(&self) -> FusionLimits {
        FusionLimits { nodes: 64, halo: 32, ..FusionLimits::default() }
    }

    fn open(&self, host: &CpuOptions) -> Result<Engine, EngineError> {
        Ok(Engine::new(Arc::new(Cpu::new(host)?)))
    }
}

pub(super) struct Cpu {
    pub(super) isa: Token,
    pub(super) workers: Arc<Workers>,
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
        let isa = Token::new(wanted)
            .ok_or_else(|| unavailable(format!("this processor lacks {wanted}"), "leave the instruction set unset"))?;
        Ok(Self { isa, workers: Arc::new(Workers::new(threads)?), allocator: Arc::default() })
    }

    fn threads_for(&self, bound: &Bound) -> usize {
        kernel_threads(bound, self.workers.threads())
    }
}

impl Backend for Cpu {
    fn kind(&self) -> EngineKind {
        EngineKind::Cpu
    }

    fn describe(&self) -> String {
        format!("{} with {}, {} thread(s)", std::env::consts::ARCH, self.isa.isa(), self.workers.threads())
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

    fn compile(&self, bound: &Bound) -> Result<Box<dyn Code>, EngineError> {
        if let Some(routine) = &bound.routine {
            if let Some(delegate) = &routine.delegate {
                return Ok(Box::new(DelegateCode::new(delegate)?));
            }
            let code = HostCode::new(routine, &bound.inputs, &bound.output, self.isa, self.threads_for(bound));
            return Ok(Box::new(code.ok_or_else(|| EngineError::lacks_routine(routine))?));
        }
        let (mut lookups, threads) = (Blob::default(), self.threads_for(bound));
        let mut rows = RowCode::new(&bound.program, &bound.output, Runner::Threads(threads), &mut lookups);
        rows.assemble(self.isa);
        self.workers.reserve(rows.scratch_bytes());
        let means = bound.program.means().map(|(_, means)| means.clone()).collect();
        // Its reader then finds it in the cache, which saves more than writing past that would.
        let may_stream = !bound.is_inner || 2 * bound.output.bytes() > self.cache_bytes();
        Ok(Box::new(CpuCode { isa: self.isa, threads, may_stream, rows, lookups, means }))
    }

    fn other_shapes(&self, bound: &Bound) -> Vec<Shape> {
        if bound.routine.as_ref().is_some_and(|routine| routine.delegate.is_some()) {
            return Vec::new();
        }
        let most = self.workers.threads();
        let counts = (1..=most).filter(|&threads| threads.is_power_of_two() || [most, most * 3 / 4].contains(&threads));
        let shape = |threads| Shape { threads: Some(threads as u32), ..Shape::default() };
        counts.filter(|&threads| threads != self.threads_for(bound)).map(shape).collect()
    }

    fn open_queue(&self) -> Result<Box<dyn Queue>, EngineError> {
        Ok(Box::new(CpuQueue { workers: self.workers.clone(), occasion: Occasion::default() }))
    }
}

/// How many of `threads` share a pass over `bytes`.
pub(crate) fn useful_threads(bytes: usize, threads: usize) -> usize {
    (bytes / BYTES_PER_THREAD).clamp(1, threads)
}

/// How many of `threads` share a kernel.
pub(crate) fn kernel_threads(bound: &Bound, threads: usize) -> usize {
    let bytes = bound.inputs.iter().chain([&bound.output]).map(Layout::sample_bytes).sum();
    bound.shape.threads.map_or(useful_threads(bytes, threads), |chosen| threads.min(chosen as usize))
}

struct CpuCode {
    isa: Token,
    threads: usize,
    may_stream: bool,
    rows: RowCode,
    lookups: Blob,
    /// For the further outputs, and then perhaps for the output.
    means: Vec<Means>,
}

impl Code for CpuCode {
    fn accepts(&self, _compiled: &Layout, _surface: &Surface) -> bool {
        true
    }

    fn table_bytes(&self) -> usize {
        self.lookups.bytes().len() + self.rows.maps.bytes().len()
    }
}

impl Code for HostCode {
    fn accepts(&self, _compiled: &Layout, surface: &Surface) -> bool {
        Self::accepts(surface)
    }
}

impl Code for DelegateCode {
    fn accepts(&self, compiled: &Layout, surface: &Surface) -> bool {
        compiled == surface.layout() && HostCode::accepts(surface)
    }
}

struct CpuQueue {
    workers: Arc<Workers>,
    occasion: Occasion,
}

impl CpuQueue {
    fn run_routine(&self, code: &HostCode, inputs: &[Surface], output: &Surface) -> Result<Executed, Failure> {
        // SAFETY: the stream has ordered all other work on the surfaces around this.
        unsafe { code.check(inputs) }?;
        let mut span = [u64::MAX, 0];
        for (phase, parts) in code.phases().into_iter().enumerate().filter(|&(_, parts)| parts > 0) {
            // SAFETY: the stream has ordered all other work on the surfaces around this, and each part runs once.
            let executed =
                self.workers.run(parts, &|part, _| unsafe { code.run([phase, part], inputs, output, &self.occasion) });
            let failure = |_| panicked(format_args!("routine {:?}", code.name()));
            let [start, end] = executed.map_err(failure)?.on_host.unwrap_or(span);
            span = [span[0].min(start), end];
        }
        Ok(Executed { on_host: Some(span), modelled: None })
    }
}

impl Queue for CpuQueue {
    fn copy(&mut self, from: &Surface, to: &Surface) -> Result<Executed, Failure> {
        let bands = useful_threads(from.layout().sample_bytes(), self.workers.threads());
        self.workers.run(bands, &|band, _| {
            let (from, to) = (Operand::of(from), Operand::of(to));
            for (index, &plane) in to.planes.iter().enumerate() {
                // SAFETY: the stream has ordered all other work on both around this, and the bands do not overlap.
                unsafe {
                    copy_rows(
                        &from.rows(index),
                        &mut RowsMut::band(to.start, plane, band_rows(plane.rows, band, bands)),
                    )
                };
            }
        })
    }

    fn announce(&mut self, occasion: &Occasion) {
        self.occasion = *occasion;
    }

    fn launch(&mut self, kernel: &Kernel, inputs: &[Surface], output: &Surface) -> Result<Executed, Failure> {
        if let Some(code) = kernel.code_if() {
            return self.run_routine(code, inputs, output);
        } else if let Some(code) = kernel.code_if::<DelegateCode>() {
            let start = now();
            // SAFETY: both were accepted, and the stream has ordered all other work on them around this.
            let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { code.run(&inputs[0], output) }));
            outcome.map_err(|_| panicked("a delegate"))??;
            return Ok(Executed { on_host: Some([start, now()]), modelled: None });
        }
        let CpuCode { isa, threads, may_stream, rows, lookups, means } = kernel.code();
        let totals: [[AtomicU64; MAX_PLANES]; MAX_MEANS] = Default::default();
        let untaken = AtomicUsize::new(*threads);
        let executed = self.workers.run(*threads, &|mut band, scratch| {
            let inputs: heapless::Vec<Operand, MAX_OPERANDS> = inputs.iter().map(Operand::of).collect();
            let operands = Operands {
                inputs: &inputs,
                output: Operand::of(output),
                streams: *may_stream && streaming_pays(output),
                lookups: lookups.bytes(),
                maps: rows.maps.bytes(),
                sums: Default::default(),
            };
            while band < rows.bands() {
                // SAFETY: the stream has ordered all other work on the surfaces around this, and each band runs once.
                unsafe { rows.run(*isa, band, scratch.memory(), &operands) };
                band = untaken.fetch_add(1, Ordering::Relaxed);
            }
            for (total, sum) in totals[..means.len()].as_flattened().iter().zip(operands.sums.as_flattened()) {
                total.fetch_add(sum.get(), Ordering::Relaxed);
            }
        })?;
        let columns = inputs[inputs.len() - kernel.beside()..].iter().chain([output]).map(Operand::of);
        for ((means, totals), Operand { start, planes }) in means.iter().zip(totals).zip(columns) {
            for (row, total) in totals.into_iter().enumerate().take(planes[0].rows) {
                let mean = means.mean(row, total.into_inner());
                // SAFETY: it is a column of floats, and the stream has ordered all other work on it around this.
                unsafe { start.add(planes[0].address(0, row)).cast().write_unaligned(mean) };
            }
        }
        Ok(executed)
    }
}
