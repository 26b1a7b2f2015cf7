//! How many blocks of a kernel a multiprocessor holds at once, worked out with no GPU.

use crate::hal::{Limiter, Occupancy};

const WARP: u32 = 32;
const MOST_THREADS: u32 = 1024;
const REGISTERS: u32 = 65536;
/// A warp's registers come in units of this many.
const REGISTER_UNIT: u32 = 256;
/// What a block may have unless its kernel opts in to more.
pub(super) const DEFAULT_SHARED_BYTES: usize = 48 << 10;

/// One multiprocessor of an architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Limits {
    architecture: u32,
    warps: u32,
    blocks: u32,
    shared_kib: usize,
    /// They limit blocks only from 9.0 on.
    barriers: Option<u32>,
}

const fn limits(architecture: u32, warps: u32, blocks: u32, shared_kib: usize, barriers: Option<u32>) -> Limits {
    Limits { architecture, warps, blocks, shared_kib, barriers }
}

const ARCHITECTURES: [Limits; 18] = [
    limits(53, 64, 32, 64, None),
    limits(60, 64, 32, 64, None),
    limits(61, 64, 32, 96, None),
    limits(62, 64, 32, 64, None),
    limits(70, 64, 32, 96, None),
    limits(72, 64, 32, 96, None),
    limits(75, 32, 16, 64, None),
    limits(80, 64, 32, 164, None),
    limits(86, 48, 16, 100, None),
    limits(87, 48, 16, 164, None),
    limits(89, 48, 24, 100, None),
    limits(90, 64, 32, 228, Some(64)),
    limits(100, 64, 32, 228, Some(64)),
    limits(101, 48, 24, 228, Some(24)),
    limits(103, 64, 32, 228, Some(32)),
    limits(110, 48, 24, 228, Some(24)),
    limits(120, 48, 24, 100, Some(24)),
    limits(121, 48, 24, 100, Some(24)),
];

/// What a compiled kernel takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// For each thread.
    pub registers: u32,
    /// Static shared memory, for each block.
    pub shared_bytes: usize,
    /// For each block. `__syncthreads` uses one.
    pub barriers: u32,
    /// The largest block that it may be launched with.
    pub most_threads: u32,
    /// The dynamic shared memory that it has opted in to, if it has.
    pub dynamic_shared_limit: Option<usize>,
    /// Whether it was compiled to cache global loads, which on 5.3, 6.1 and 6.2 splits a multiprocessor in halves.
    pub caches_global_loads: bool,
}

impl Resources {
    /// A kernel with one barrier and no launch bounds.
    pub fn new(registers: u32, shared_bytes: usize) -> Self {
        Self {
            registers,
            shared_bytes,
            barriers: 1,
            most_threads: MOST_THREADS,
            dynamic_shared_limit: None,
            caches_global_loads: false,
        }
    }
}

/// What to assume of a block that does not fit while global loads are cached. It matters only before 7.0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OccupancyFlags {
    /// It runs without the caching.
    #[default]
    Default,
    /// It does not run.
    DisableCachingOverride,
}

/// The block size that keeps the most threads resident, the larger winning a tie. Zeros if none can be launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BestBlock {
    /// In a block.
    pub threads: u32,
    /// The fewest blocks that fill the whole GPU.
    pub min_grid: u32,
}

/// A GPU, as far as occupancy and launch shapes depend on it. Shared memory has its default carve-out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    limits: Limits,
    multiprocessors: u32,
}

impl Chip {
    /// `architecture` is such as 87 for compute capability 8.7. `None` unless it is a known one, from 5.3 to 12.1.
    pub fn new(architecture: u32, multiprocessors: u32) -> Option<Self> {
        let limits = ARCHITECTURES.into_iter().find(|limits| limits.architecture == architecture)?;
        (1..=1 << 16).contains(&multiprocessors).then_some(Self { limits, multiprocessors })
    }

    /// A GPU that is newer than our table takes the limits of the one before it.
    pub(super) fn nearest(architecture: u32, multiprocessors: u32) -> Self {
        let limits = ARCHITECTURES.into_iter().rfind(|limits| limits.architecture <= architecture);
        Self { limits: Limits { architecture, ..limits.unwrap_or(ARCHITECTURES[0]) }, multiprocessors }
    }

    /// Such as 87.
    pub fn architecture(&self) -> u32 {
        self.limits.architecture
    }

    /// How many it has.
    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    pub(super) fn shared_bytes(&self) -> usize {
        self.limits.shared_kib << 10
    }

    /// The blocks that the registers allow, when a multiprocessor works as `parts` separate parts.
    fn blocks_by_registers(&self, registers: u32, warps: u32, parts: u32) -> u32 {
        let architecture = self.architecture();
        let for_a_block = if matches!(architecture, 53 | 62) { REGISTERS / 2 } else { REGISTERS };
        let partitions = if architecture == 60 { 2 } else { 4 };
        if registers > if architecture < 70 { 255 } else { 256 } {
            return 0;
        }
        match (registers * WARP).next_multiple_of(REGISTER_UNIT) {
            0 => u32::MAX,
            for_a_warp if for_a_warp * warps.next_multiple_of(4) > for_a_block => 0,
            for_a_warp => REGISTERS / partitions / for_a_warp * (partitions / parts) / warps * parts,
        }
    }

    fn blocks_by_shared_memory(&self, kernel: &Resources, dynamic: usize) -> u32 {
        let (granularity, reserved) = if self.architecture() < 80 { (256, 0) } else { (128, 1024) };
        let opted_in = kernel.dynamic_shared_limit.filter(|_| self.architecture() >= 70);
        let used = kernel.shared_bytes.saturating_add(dynamic);
        if opted_in.map_or(used > DEFAULT_SHARED_BYTES, |limit| dynamic > limit || used > self.shared_bytes()) {
            return 0;
        }
        self.shared_bytes()
            .checked_div((used + reserved).next_multiple_of(granularity))
            .map_or(u32::MAX, |blocks| blocks as u32)
    }

    /// Of blocks of `threads`, each with `dynamic_shared` bytes beside the kernel's own.
    pub fn occupancy(
        &self,
        kernel: &Resources,
        threads: u32,
        dynamic_shared: usize,
        flags: OccupancyFlags,
    ) -> Occupancy {
        let warps = threads.clamp(1, MOST_THREADS).div_ceil(WARP);
        let is_split = kernel.caches_global_loads
            && matches!(self.architecture(), 53 | 61 | 62)
            && (flags == OccupancyFlags::DisableCachingOverride
                || self.blocks_by_registers(kernel.registers, warps, 2) > 0);
        let parts = if is_split { 2 } else { 1 };
        let by_warps =
            if (1..=MOST_THREADS).contains(&threads) { self.limits.warps / parts / warps * parts } else { 0 };
        let by_barriers = self.limits.barriers.and_then(|barriers| barriers.checked_div(kernel.barriers));
        let limits = [
            (self.limits.blocks, Limiter::Blocks),
            (self.blocks_by_registers(kernel.registers, warps, parts), Limiter::Registers),
            (self.blocks_by_shared_memory(kernel, dynamic_shared), Limiter::SharedMemory),
            (by_barriers.unwrap_or(u32::MAX), Limiter::Barriers),
        ];
        let (blocks, limiter) = limits
            .into_iter()
            .fold((by_warps, Limiter::Warps), |least, next| if next.0 < least.0 { next } else { least });
        Occupancy {
            threads,
            registers: kernel.registers,
            shared_bytes: kernel.shared_bytes.saturating_add(dynamic_shared),
            blocks,
            fraction: f64::from(blocks * warps) / f64::from(self.limits.warps),
            limiter,
        }
    }

    /// The best block of up to `most_threads`, where `dynamic_shared` gives the bytes for each size.
    pub fn best_block(
        &self,
        kernel: &Resources,
        dynamic_shared: &dyn Fn(u32) -> usize,
        most_threads: Option<u32>,
        flags: OccupancyFlags,
    ) -> BestBlock {
        let most = most_threads.filter(|&most| most > 0).unwrap_or(u32::MAX).min(kernel.most_threads).min(MOST_THREADS);
        let sizes = (1..=most.div_ceil(WARP)).map(|warps| (warps * WARP).min(most));
        let launches =
            sizes.map(|threads| (threads, self.occupancy(kernel, threads, dynamic_shared(threads), flags).blocks));
        let best = launches.filter(|&(_, blocks)| blocks > 0).max_by_key(|(threads, blocks)| threads * blocks);
        best.map_or_else(BestBlock::default, |(threads, blocks)| BestBlock {
            threads,
            min_grid: blocks * self.multiprocessors,
        })
    }
}
