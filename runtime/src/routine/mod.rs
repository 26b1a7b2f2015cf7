//! Work that fits no primitive, as a Rust function over tiles, as CUDA kernels, or as both.
//!
//! A routine is a pass of its own: it fuses with nothing, and the planner runs it on an engine that it has code for.
//! Where it has both kinds, it is for their author to make them give the same bytes.
//!
//! ```
//! use planeflow::primitive::{Lowering, Operation, Picture, StageError};
//! use planeflow::routine::Routine;
//!
//! struct SortRows;
//!
//! impl Operation for SortRows {
//!     fn name(&self) -> &'static str {
//!         "sort-rows"
//!     }
//!
//!     fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
//!         let routine = Routine::new("sort-rows").on_cpu(|tile| {
//!             for y in tile.rows() {
//!                 let from = tile.input(0).row::<u8>(0, y);
//!                 let to = tile.row_mut::<u8>(0, y);
//!                 to.copy_from_slice(from);
//!                 to.sort_unstable();
//!             }
//!         });
//!         lowering.routine(routine, &[&inputs[0]], inputs[0].spec.clone())
//!     }
//! }
//! ```

mod delegate;
mod network;
mod tile;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use delegate::DelegateCode;
pub use delegate::{Delegate, Packed};
#[doc(hidden)]
pub use network::{Execution, GpuNetwork, GpuUse, Network, Site, Workload};
pub(crate) use tile::{HostCode, fault_in};
pub use tile::{Input, Tile};

pub use crate::surface::rows::prefetch;

use crate::error::{Explanation, StageError};
use crate::isa::Token;
use crate::surface::{Format, Layout};
use crate::{EngineKind, FrameSpec, MAX_SIDE, Size};

/// The most surfaces that one kernel reads.
pub(crate) const MAX_INPUTS: usize = 4;
/// The rows that a GPU kernel is given start on multiples of this, so that it can use its widest accesses.
pub(crate) const DEVICE_ROW_ALIGNMENT: usize = 16;

type TileFn = Arc<dyn Fn(Token, &mut Tile) + Send + Sync>;
type TallyFn = Arc<dyn Fn(Token, &[Input], Range<usize>, &mut [u64]) + Send + Sync>;

/// One kernel of a routine's CUDA source, and how many threads run it.
#[derive(Clone, Debug)]
pub struct Launch {
    pub(crate) entry: &'static str,
    pub(crate) blocks: [u32; 2],
    pub(crate) threads: u32,
}

impl Launch {
    /// Runs `extern "C" __global__ void entry(const Surfaces s)` in a grid of `blocks`, with `threads` along x in each.
    pub fn new(entry: &'static str, blocks: [u32; 2], threads: u32) -> Self {
        Self { entry, blocks, threads }
    }
}

/// About what a frame takes on one engine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    pub(crate) operations: usize,
    pub(crate) bytes: usize,
}

/// Code that computes one whole picture from up to four others.
///
/// It sees samples as they are stored, in pitch-linear rows: the planner copies an input that lies otherwise.
#[derive(Clone)]
pub struct Routine {
    pub(crate) name: &'static str,
    tiles: Option<TileFn>,
    is_whole: bool,
    tally: Option<(usize, TallyFn)>,
    scratch_bytes: usize,
    pub(crate) state_bytes: usize,
    pub(crate) source: String,
    pub(crate) launches: Vec<Launch>,
    pub(crate) workspace_bytes: usize,
    /// What the workspace starts with.
    pub(crate) table: Arc<[u8]>,
    pub(crate) delegate: Option<Arc<dyn Delegate>>,
    /// The delegate again, if it is a network.
    pub(crate) network: Option<Arc<dyn Network>>,
    pub(crate) follows_input: bool,
    pub(crate) is_reporting: bool,
    /// For each input that is a list, what its [faults](crate::payload::List::with_faults) mean.
    pub(crate) faults: Vec<(usize, Arc<[Explanation]>)>,
    /// How many outputs it has after its first. Its state is the last.
    pub(crate) beside: usize,
    efforts: Vec<(EngineKind, Effort)>,
}

impl Routine {
    /// The most memory that a routine may ask for beside its pictures.
    pub const MAX_BYTES: usize = 4 << 30;

    /// A routine with no code yet. Plans and profiles call its pass by `name`.
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            tiles: None,
            is_whole: false,
            tally: None,
            scratch_bytes: 0,
            state_bytes: 0,
            source: String::new(),
            launches: Vec::new(),
            workspace_bytes: 0,
            table: Arc::default(),
            delegate: None,
            network: None,
            follows_input: false,
            is_reporting: false,
            faults: Vec::new(),
            beside: 0,
            efforts: Vec::new(),
        }
    }

    /// A routine of one input, all of which is `delegate`'s to do.
    pub fn delegated(name: &'static str, delegate: impl Delegate) -> Self {
        Self { delegate: Some(Arc::new(delegate)), ..Self::new(name) }
    }

    /// As [`delegated`](Self::delegated), for a network.
    #[doc(hidden)]
    pub fn network(name: &'static str, network: impl Network) -> Self {
        let network: Arc<dyn Network> = Arc::new(network);
        Self { delegate: Some(network.clone()), network: Some(network), ..Self::new(name) }
    }

    /// Keeps it on the CPU where its first input is made there, unless its stage names an engine. That suits a routine
    /// which makes little of much.
    pub fn following_its_input(self) -> Self {
        Self { follows_input: true, ..self }
    }

    /// Runs `function` on the CPU, once for each tile, on several threads at a time. A panic fails the frame.
    ///
    /// If it and what it calls are `#[inline(always)]`, it is compiled for each [`Isa`](crate::Isa), such as AVX2.
    pub fn on_cpu(self, function: impl Fn(&mut Tile) + Send + Sync + 'static) -> Self {
        Self {
            tiles: Some(Arc::new(move |isa: Token, tile| {
                isa.run(
                    #[inline(always)]
                    || function(tile),
                )
            })),
            ..self
        }
    }

    /// Makes the whole output one tile, for work that cannot be divided.
    pub fn undivided(self) -> Self {
        Self { is_whole: true, ..self }
    }

    /// Says that it tells the program what it finds, and so runs although no stage reads it.
    #[doc(hidden)]
    pub fn reporting(self) -> Self {
        Self { is_reporting: true, ..self }
    }

    /// Before the tiles, threads each call `function` with the inputs, a share of the first input's rows, and `counters`
    /// zeros to add to. [`Tile::tallies`] then has every share's counters.
    pub fn after_tally(
        self,
        counters: usize,
        function: impl Fn(&[Input], Range<usize>, &mut [u64]) + Send + Sync + 'static,
    ) -> Self {
        let tally: TallyFn = Arc::new(move |isa, inputs, rows, counters| {
            isa.run(
                #[inline(always)]
                || function(inputs, rows, counters),
            )
        });
        Self { tally: Some((counters, tally)), ..self }
    }

    /// Gives each tile `bytes` of [`Tile::scratch`], so that it need not allocate.
    pub fn with_scratch(self, bytes: usize) -> Self {
        Self { scratch_bytes: bytes, ..self }
    }

    /// Gives it `bytes`, up to 1 GiB, that it changes in place from frame to frame: [`Tile::state`], or `s.state()` in a
    /// kernel. They start as zeros, and outlast a change of parameters that asks for as many. They count as a further output.
    pub fn with_state(self, bytes: usize) -> Self {
        Self { state_bytes: bytes, ..self }
    }

    /// The bytes of its state that a frame reads and writes. An undivided routine is likely to touch few of them.
    pub(crate) fn moved_state_bytes(&self) -> usize {
        if self.is_whole { 0 } else { self.state_bytes }
    }

    /// The surface of its state, if it has any. Its rows lie alike on every engine.
    pub(crate) fn state_spec(&self) -> Option<FrameSpec> {
        let cells = Some(self.state_bytes.div_ceil(4)).filter(|&cells| cells > 0)?;
        let rows = cells.div_ceil(MAX_SIDE as usize);
        Some(FrameSpec::new(Format::F32, Size::new(cells.div_ceil(rows).next_multiple_of(4) as u32, rows as u32)))
    }

    /// Runs `launches` of kernels in `source`, one after another, on the GPU.
    ///
    /// The source needs no includes, and is compiled without contracting floats. A kernel's `Surfaces` has
    /// `s.input(index, plane = 0)`, `s.output(plane = 0)` and, for further outputs,
    /// `s.beside(index, plane = 0)`. Each gives a `Plane` with `row<T>(y)`, and with `bytes` in
    /// a row, `rows` and `pitch`, which the compiler knows. Every row of an input starts on a multiple of 16 bytes, and
    /// may be read up to the next.
    ///
    /// # Safety
    ///
    /// The kernels write only the outputs' rows, the state and the workspace. On an integrated GPU, other memory is the host's.
    pub unsafe fn on_gpu(self, source: impl Into<String>, launches: impl Into<Vec<Launch>>) -> Self {
        Self { source: source.into(), launches: launches.into(), ..self }
    }

    /// Gives the kernels `bytes` at `s.workspace`. They are zero at the start, and keep what each frame leaves there.
    pub fn with_workspace(self, bytes: usize) -> Self {
        Self { workspace_bytes: bytes, ..self }
    }

    /// Starts the workspace with `table`, and not with zeros. Kernels that read their parameters there need not be
    /// compiled again when those change.
    pub fn with_table(self, table: &[u8]) -> Self {
        Self { table: table.into(), ..self }
    }

    /// The bytes at `s.workspace`.
    pub(crate) fn device_bytes(&self) -> usize {
        self.workspace_bytes.max(self.table.len())
    }

    /// Tells simulations that a frame on `engine` takes about this many `operations` on single samples, and moves this
    /// many `bytes` besides its pictures. Otherwise they take it to look up each byte that it reads.
    pub fn with_effort(mut self, engine: EngineKind, operations: usize, bytes: usize) -> Self {
        self.efforts.push((engine, Effort { operations, bytes }));
        self
    }

    pub(crate) fn effort(&self, engine: EngineKind) -> Option<Effort> {
        self.efforts.iter().rfind(|(own, _)| *own == engine).map(|&(_, effort)| effort)
    }

    /// Whether it has code for `engine`.
    pub(crate) fn runs_on(&self, engine: EngineKind) -> bool {
        match engine {
            EngineKind::Cpu => self.tiles.is_some() || self.delegate.is_some(),
            EngineKind::Gpu => !self.launches.is_empty() && self.delegate.is_none(),
            EngineKind::Pva | EngineKind::Other(_) => false,
        }
    }

    /// The memory that it takes on `engine`, with one thread.
    pub(crate) fn bytes(&self, engine: EngineKind) -> usize {
        if engine == EngineKind::Gpu { self.device_bytes() } else { self.scratch_bytes }
    }

    /// Whether a routine on `engine` can read pictures that lie so.
    pub(crate) fn can_read(engine: EngineKind, layout: &Layout) -> bool {
        let step = if engine == EngineKind::Gpu { DEVICE_ROW_ALIGNMENT } else { layout.format().element().bytes() };
        layout.planes().iter().all(|plane| !plane.is_tiled() && (plane.offset | plane.pitch).is_multiple_of(step))
    }

    pub(crate) fn check(&self) -> Result<(), StageError> {
        let refuse = |what: &str, help: &str| Err(StageError::new(format!("routine {:?} {what}", self.name), help));
        let is_possible = |&Launch { entry, blocks: [across, down], threads }: &Launch| {
            let is_within = (1..1 << 31).contains(&across) && (1..1 << 16).contains(&down);
            is_within && (1..=1024).contains(&threads) && !entry.contains('\0')
        };
        let tally_bytes = self.tally.as_ref().map_or(0, |(counters, _)| counters.saturating_mul(size_of::<u64>()));
        if !EngineKind::ALL.iter().any(|&engine| self.runs_on(engine)) {
            refuse("has no code", "give it a function with `on_cpu`, or launches with `on_gpu`")
        } else if !self.launches.iter().all(is_possible) {
            refuse(
                "has an impossible launch",
                "use 1 to 1024 threads, and at least 1 block each way, at most 65535 down",
            )
        } else if self.state_bytes > 1 << 30 {
            refuse("would keep over 1 GiB of state", "give it a smaller picture, or a smaller `capacity`")
        } else if self.scratch_bytes.max(self.workspace_bytes).max(tally_bytes) > Self::MAX_BYTES {
            refuse("asks for too much memory", "keep each of its scratch, workspace and counters within 4 GiB")
        } else {
            Ok(())
        }
    }
}

/// A timing cache's key is made of this, so two Rust functions of one name share their measurements.
impl fmt::Debug for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(delegate) = &self.delegate {
            return delegate.fmt(f);
        }
        f.debug_tuple("Routine").field(&self.name).field(&self.source).field(&self.launches).finish()
    }
}
