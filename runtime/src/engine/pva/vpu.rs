//! What a kernel can do: move tiles, and read and write VMEM.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use super::dataflow::{Frame, Sequencing};
use super::dma::{Dram, Transfer, runs};
use super::program::{Compiled, Kind};
use super::vmem::{ABSENT, ARRIVING, HELD, LEAVING, POISONED, Vmem, WRITTEN};
use super::{Descriptor, Fault, Side, TriggerMode};
use crate::Size;
use crate::sync::lock;

const MOST_TILES_PER_TRIGGER: usize = 32;

/// One of a program's dataflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dataflow(usize);

/// A tile in VMEM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tile {
    /// Where its first pixel lies in the plane. With a halo, that can be outside.
    pub corner: [i64; 2],
    /// With its halo.
    pub size: Size,
    pub(super) side: Side,
    pub(super) pixel_bytes: u32,
}

impl Tile {
    pub(super) fn pitch(&self) -> usize {
        (self.side.pitch * self.pixel_bytes) as usize
    }

    fn runs(&self, y: u32, columns: Range<u32>) -> Result<[Range<usize>; 2], Fault> {
        let pixel = self.pixel_bytes as usize;
        let address = self.side.offset + y as usize * self.pitch() + columns.start as usize * pixel;
        let is_inside = y < self.size.height && columns.start <= columns.end && columns.end <= self.size.width;
        is_inside.then(|| runs(&self.side, address as i64, columns.len() * pixel)).ok_or(Fault::Outside { address })
    }

    /// The VMEM of its first `columns`.
    fn all_runs(&self, columns: u32) -> impl Iterator<Item = Range<usize>> + use<> {
        let tile = *self;
        (0..self.size.height).filter_map(move |y| tile.runs(y, 0..columns).ok()).flatten()
    }
}

/// How far a dataflow has come.
#[derive(Default)]
struct Progress {
    /// Tiles that have been triggered, and for a raster also acquired and released.
    triggered: usize,
    acquired: usize,
    released: usize,
    /// Transfers that have yet to land, each with its tile's number.
    pending: VecDeque<(usize, Transfer)>,
}

/// A running kernel's only way to data. A transfer lands as late as it may: when the kernel waits for it.
pub struct Vpu<'a> {
    program: &'a Compiled,
    /// Taken away from a kernel that overruns, so that it can do no harm if it goes on.
    dram: &'a Mutex<Option<Vec<Dram>>>,
    pub(super) vmem: Vmem,
    progress: Vec<Progress>,
    line: Vec<u8>,
}

/// Runs a program on this thread.
///
/// # Safety
///
/// While `dram` is there, it is the memory of the program's buffers, and nothing else uses the bytes that it moves.
pub(super) unsafe fn run(program: &Compiled, dram: &Mutex<Option<Vec<Dram>>>) -> Result<(), Fault> {
    let progress = program.flows.iter().map(|_| Progress::default()).collect();
    let mut vpu = Vpu { program, dram, vmem: Vmem::take(&program.machine.generation), progress, line: Vec::new() };
    for (range, value) in program.symbols.iter().filter_map(|(_, range, value)| Some((range, value.as_ref()?))) {
        vpu.write(range.start, value)?;
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| (program.executable.kernel)(&mut vpu)));
    let outcome = outcome.unwrap_or_else(|panic| Err(Fault::Panicked(crate::stream::panic_message(&*panic).into())));
    let outcome = outcome.and_then(|()| (0..program.flows.len()).try_for_each(|flow| vpu.check_finished(flow)));
    vpu.vmem.give_back();
    outcome
}

impl<'a> Vpu<'a> {
    /// The dataflow of that name.
    pub fn dataflow(&self, name: &str) -> Result<Dataflow, Fault> {
        let index = self.program.flows.iter().position(|flow| flow.name == name);
        index
            .map(Dataflow)
            .ok_or_else(|| Fault::Misuse(format!("the program has no dataflow {name:?}; add it to the builder")))
    }

    /// The addresses of the VMEM or parameter of that name.
    pub fn symbol(&self, name: &str) -> Result<Range<usize>, Fault> {
        let found = self.program.symbols.iter().find(|(known, ..)| known == name).map(|(_, range, _)| range.clone());
        found.ok_or_else(|| {
            Fault::Misuse(format!("the program has no VMEM or parameter {name:?}; add it to the builder"))
        })
    }

    /// Bytes of VMEM that have been written, and are not waiting for a transfer.
    pub fn read(&self, addresses: Range<usize>) -> Result<&[u8], Fault> {
        self.check(addresses.clone(), ARRIVING | POISONED, None).map(|()| &self.vmem.bytes()[addresses])
    }

    /// Writes VMEM that no transfer is using.
    pub fn write(&mut self, address: usize, bytes: &[u8]) -> Result<(), Fault> {
        let run = address..address.saturating_add(bytes.len());
        self.claim(run.clone()).map(|()| self.vmem.bytes_mut()[run].copy_from_slice(bytes))
    }

    /// Marks `run` as written by the kernel.
    pub(super) fn claim(&mut self, run: Range<usize>) -> Result<(), Fault> {
        self.check(run.clone(), ARRIVING | LEAVING, None).map(|()| self.vmem.unpoison(run))
    }

    /// Some pixels of row `y` of a tile. They are copied only where a circular buffer wraps.
    pub fn row(&self, tile: &Tile, y: u32, columns: Range<u32>) -> Result<Cow<'_, [u8]>, Fault> {
        let [head, tail] = tile.runs(y, columns)?;
        Ok(if tail.is_empty() { self.read(head)?.into() } else { [self.read(head)?, self.read(tail)?].concat().into() })
    }

    /// Writes whole pixels to the start of row `y` of a tile.
    pub fn write_row(&mut self, tile: &Tile, y: u32, pixels: &[u8]) -> Result<(), Fault> {
        let [head, tail] =
            tile.runs(y, 0..u32::try_from(pixels.len().div_ceil(tile.pixel_bytes as usize)).unwrap_or(u32::MAX))?;
        let (first, second) = pixels.split_at(head.len().min(pixels.len()));
        self.write(head.start, first).and_then(|()| self.write(tail.start, second))
    }

    /// The fault, if any, of using `run`: by the kernel, or by the descriptor `user`.
    fn check(&self, run: Range<usize>, forbidden: u8, user: Option<usize>) -> Result<(), Fault> {
        self.vmem.find(run, forbidden).map_or(Ok(()), |(address, state)| Err(self.fault(address, state, user)))
    }

    #[cold]
    fn fault(&self, address: usize, state: u8, user: Option<usize>) -> Fault {
        let pending = self
            .progress
            .iter()
            .flat_map(|progress| &progress.pending)
            .find(|(_, transfer)| transfer.vmem_runs().any(|run| run.contains(&address)));
        let holder = self.program.flows.iter().find(|flow| {
            matches!(&flow.kind, Kind::Raster(frame) if (0..frame.vmem_bytes()).contains(&address.wrapping_sub(frame.window.vmem.offset)))
        });
        let descriptor = pending.map(|(_, transfer)| transfer.index).or(holder.map(|flow| flow.first)).unwrap_or(0);
        match (state, user) {
            (ABSENT, _) => Fault::Outside { address },
            (POISONED, None) => Fault::Unwritten { address },
            (POISONED, Some(descriptor)) => Fault::SendsUnwritten { descriptor, address },
            (ARRIVING, _) => Fault::NotArrived { descriptor, address },
            _ => Fault::InUse { descriptor, address },
        }
    }

    /// Starts the transfers of one tile. They may overlap each other, so all are checked before any is marked.
    fn start(&mut self, flow: usize, transfers: impl IntoIterator<Item = Transfer> + Clone) -> Result<(), Fault> {
        for transfer in transfers.clone() {
            let forbidden =
                if transfer.descriptor.is_inbound() { HELD | LEAVING | ARRIVING } else { ARRIVING | POISONED };
            transfer.vmem_runs().try_for_each(|run| self.check(run, forbidden, Some(transfer.index)))?;
        }
        let progress = &mut self.progress[flow];
        for transfer in transfers {
            transfer
                .vmem_runs()
                .for_each(|run| self.vmem.mark(run, if transfer.descriptor.is_inbound() { ARRIVING } else { LEAVING }));
            progress.pending.push_back((progress.triggered, transfer));
        }
        progress.triggered += 1;
        Ok(())
    }

    /// Lands a dataflow's tiles before number `end`, leaving their VMEM as `after`.
    fn land(&mut self, flow: usize, end: usize, after: u8) -> Result<(), Fault> {
        let dram = lock(self.dram);
        let buffers = dram.as_ref().ok_or_else(|| Fault::Misuse("the program was stopped at its deadline".into()))?;
        while self.progress[flow].pending.front().is_some_and(|(tile, _)| *tile < end) {
            let Some((_, transfer)) = self.progress[flow].pending.pop_front() else { break };
            // SAFETY: the transfer has passed the rules, and `run`'s caller vouches for the buffers.
            unsafe {
                transfer.execute(&self.program.flows[flow].channel, self.vmem.bytes_mut(), buffers, &mut self.line)
            };
            transfer.vmem_runs().for_each(|run| self.vmem.mark(run, after));
        }
        Ok(())
    }

    fn kind(&self, flow: Dataflow) -> Result<&'a Kind, Fault> {
        let flow = self
            .program
            .flows
            .get(flow.0)
            .ok_or_else(|| Fault::Misuse("that dataflow is another program's; look it up by name".into()))?;
        Ok(&flow.kind)
    }

    fn misuse(&self, flow: Dataflow, call: &str, needs: &str) -> Fault {
        Fault::Misuse(format!(
            "dataflow {:?} does not take `{call}` now; that needs {needs}",
            self.program.flows[flow.0].name
        ))
    }

    fn deadlock(&self, flow: Dataflow, why: &'static str) -> Fault {
        Fault::Deadlock { descriptor: self.program.flows[flow.0].first, why }
    }

    fn frame(&self, flow: Dataflow, call: &str) -> Result<&'a Frame, Fault> {
        if let Kind::Raster(frame) = self.kind(flow)? { Ok(frame) } else { Err(self.misuse(flow, call, "a raster")) }
    }

    /// How many tiles a raster has.
    pub fn tiles(&self, flow: Dataflow) -> Result<usize, Fault> {
        self.frame(flow, "tiles").map(Frame::tiles)
    }

    fn tile(frame: &Frame, number: usize) -> Tile {
        let ((corner, offset), window) = (frame.locate(number), &frame.window);
        Tile {
            corner,
            size: frame.extent().into(),
            side: Side { offset, ..window.vmem },
            pixel_bytes: window.tiles.pixel_bytes,
        }
    }

    fn start_next_tile(&mut self, flow: usize, frame: &Frame) -> Result<(), Fault> {
        let (index, number) = (self.program.flows[flow].first, self.progress[flow].triggered);
        if self.program.flows[flow].sequencing == Sequencing::Descriptors {
            return self
                .start(flow, [Transfer { descriptor: *self.program.descriptor(index), index, iteration: number }]);
        }
        self.start(
            flow,
            frame.descriptors(number).iter().map(|&descriptor| Transfer { descriptor, index, iteration: 0 }),
        )
    }

    /// Starts reading as many tiles as there is room for.
    fn read_ahead(&mut self, flow: usize, frame: &Frame) -> Result<(), Fault> {
        while self.progress[flow].triggered < frame.tiles().min(self.progress[flow].released + frame.depth()) {
            self.start_next_tile(flow, frame)?;
        }
        Ok(())
    }

    /// Waits for a raster's next tile: its pixels if it is a read, else room for them.
    pub fn acquire(&mut self, flow: Dataflow) -> Result<Tile, Fault> {
        let (frame, Progress { acquired, released, .. }) = (self.frame(flow, "acquire")?, &self.progress[flow.0]);
        let (number, tile) = (*acquired, Self::tile(frame, *acquired));
        if number == frame.tiles() {
            return Err(self.deadlock(flow, "every tile has been acquired; ask `tiles` how many there are"));
        } else if number == released + frame.depth() {
            return Err(self.deadlock(flow, "every buffer holds a tile; release one first"));
        } else if frame.window.is_inbound {
            self.read_ahead(flow.0, frame)?;
            self.land(flow.0, number + 1, HELD)?;
        } else {
            self.land(flow.0, (number + 1).saturating_sub(frame.depth()), POISONED)?;
        }
        self.progress[flow.0].acquired += 1;
        Ok(tile)
    }

    /// Gives back a raster's oldest tile: to be refilled if it is a read, else to be sent.
    pub fn release(&mut self, flow: Dataflow) -> Result<(), Fault> {
        let (frame, number) = (self.frame(flow, "release")?, self.progress[flow.0].released);
        if number == self.progress[flow.0].acquired {
            return Err(self.misuse(flow, "release", "an acquired tile"));
        }
        self.progress[flow.0].released += 1;
        if !frame.window.is_inbound {
            return self.start_next_tile(flow.0, frame);
        }
        let tile = Self::tile(frame, number);
        tile.all_runs(tile.size.width - frame.shared_columns(number + 1)).for_each(|run| self.vmem.mark(run, POISONED));
        self.read_ahead(flow.0, frame)
    }

    /// Waits for the last tiles of a raster, all of which must have been released.
    pub fn close(&mut self, flow: Dataflow) -> Result<(), Fault> {
        if self.frame(flow, "close")?.tiles() == self.progress[flow.0].released {
            self.land(flow.0, usize::MAX, POISONED)?;
        }
        self.check_finished(flow.0)
    }

    /// Starts a sequence's next step, as its descriptors' trigger modes say.
    pub fn trigger(&mut self, flow: Dataflow) -> Result<(), Fault> {
        let Kind::Sequence(chain) = self.kind(flow)? else { return Err(self.misuse(flow, "trigger", "a sequence")) };
        let (mut skipped, mut has_started) = (self.progress[flow.0].triggered, false);
        for &index in chain {
            let descriptor = *self.program.descriptor(index);
            if skipped >= descriptor.tiles() {
                skipped -= descriptor.tiles();
                continue;
            } else if has_started && descriptor.mode != TriggerMode::Off {
                break;
            }
            let end = descriptor.tiles().min(skipped + descriptor.tiles_per_trigger());
            (skipped..end).try_for_each(|iteration| self.start(flow.0, [Transfer { descriptor, index, iteration }]))?;
            if end < descriptor.tiles() {
                return Ok(());
            }
            (skipped, has_started) = (0, true);
        }
        if has_started { Ok(()) } else { Err(self.deadlock(flow, "its last transfer has already been triggered")) }
    }

    /// Starts up to 32 tiles of a gather or scatter, each given as its corner in the plane and its address in VMEM.
    pub fn trigger_at(&mut self, flow: Dataflow, places: &[([i32; 2], usize)]) -> Result<Vec<Tile>, Fault> {
        let Kind::Scattered(window, _) = self.kind(flow)? else {
            return Err(self.misuse(flow, "trigger_at", "a gather or scatter"));
        };
        let (of, size) = (&self.program.flows[flow.0], window.tiles.size);
        let refused = |error: super::CompileError| error.of(of.first);
        super::error::at_most("a trigger moves few tiles", "their number", places.len(), MOST_TILES_PER_TRIGGER)
            .map_err(refused)?;
        let start = |&(corner, offset): &([i32; 2], usize)| {
            let corner = corner.map(i64::from);
            let descriptors = window.descriptors(corner, [size.width, size.height], offset);
            descriptors
                .iter()
                .try_for_each(|descriptor| self.program.context(of).check(descriptor))
                .map_err(refused)?;
            self.start(
                flow.0,
                descriptors.iter().map(|&descriptor: &Descriptor| Transfer {
                    descriptor,
                    index: of.first,
                    iteration: 0,
                }),
            )?;
            Ok(Tile {
                corner,
                size,
                side: Side { offset: offset.min(u32::MAX as usize), ..window.vmem },
                pixel_bytes: window.tiles.pixel_bytes,
            })
        };
        places.iter().map(start).collect()
    }

    /// Waits for all that a sequence, gather or scatter has started.
    pub fn sync(&mut self, flow: Dataflow) -> Result<(), Fault> {
        if let Kind::Raster(_) = self.kind(flow)? {
            return Err(self.misuse(flow, "sync", "a sequence, gather or scatter"));
        }
        let progress = &mut self.progress[flow.0];
        if std::mem::replace(&mut progress.acquired, progress.triggered) == progress.triggered {
            return Err(self.deadlock(flow, "nothing has been triggered since the last sync"));
        }
        self.land(flow.0, usize::MAX, WRITTEN)
    }

    fn check_finished(&self, flow: usize) -> Result<(), Fault> {
        let (Progress { triggered, acquired, released, pending }, of) =
            (&self.progress[flow], &self.program.flows[flow]);
        let left = match &of.kind {
            Kind::Raster(frame) => frame.tiles() - pending.front().map_or(*released, |(tile, _)| *tile.min(released)),
            Kind::Sequence(chain) => {
                chain.iter().map(|&index| self.program.descriptor(index).tiles()).sum::<usize>() - acquired
            }
            Kind::Scattered(..) => triggered - acquired,
        };
        let descriptor = pending.front().map_or(of.first, |(_, transfer)| transfer.index);
        if left == 0 { Ok(()) } else { Err(Fault::Unfinished { descriptor, left }) }
    }
}
