//! Putting a program together, within the driver's limits.

use super::program::{Compiled, Executable, Flow, Kind, Program};
use std::ops::Range;
use std::sync::Arc;

use super::dataflow::{Frame, Sequencing, Window};
use super::error::{at_most, require};
use super::machine::RESERVED_DESCRIPTORS;
use super::{Buffer, Channel, CompileError, Descriptor, Machine, Pad, Raster, Side, Tiles, Trigger};
use crate::hal::Label;
use crate::surface::{Plane, Surface};

const MOST_PARAMETER_BYTES: usize = 8192;
const MOST_SYMBOLS: usize = 128;
const LONGEST_SYMBOL: usize = 64;
const VMEM_ALIGNMENT: usize = 64;

/// Collects a program's buffers, VMEM, parameters and dataflows. The kernel finds each by its name.
pub struct ProgramBuilder {
    compiled: Compiled,
    surfaces: Vec<Surface>,
}

impl ProgramBuilder {
    /// A program of `executable` for `machine`.
    pub fn new(machine: &Machine, executable: &Executable) -> Self {
        let (buffers, descriptors, flows, symbols) = Default::default();
        let (machine, executable, free) = (*machine, executable.clone(), machine.generation.banks().collect());
        Self {
            compiled: Compiled { machine, executable, buffers, descriptors, flows, symbols, cycles: 0.0, free },
            surfaces: Vec::new(),
        }
    }

    /// Lets dataflows reach one plane of a surface in host memory.
    pub fn bind(&mut self, surface: &Surface, plane: usize) -> Result<Buffer, CompileError> {
        require(
            surface.host_address().is_some(),
            "a PVA reaches only DRAM",
            "the surface's memory",
            surface.memory(),
            "the host's",
        )?;
        at_most("a surface has only its planes", "the plane", plane, surface.layout().planes().len() - 1)?;
        self.surfaces.push(surface.clone());
        Ok(self.bind_plane(surface.layout().planes()[plane]))
    }

    pub(super) fn bind_plane(&mut self, plane: Plane) -> Buffer {
        self.compiled.buffers.push(plane);
        Buffer(self.compiled.buffers.len() - 1)
    }

    fn check_name(&self, name: &str) -> Result<(), CompileError> {
        const RULE: &str = "symbols are few, short and distinct";
        let Compiled { symbols, flows, .. } = &self.compiled;
        at_most(RULE, "a name's length in bytes", name.len(), LONGEST_SYMBOL)?;
        at_most(RULE, "the number of symbols", symbols.len() + flows.len() + 1, MOST_SYMBOLS)?;
        let mut names = symbols.iter().map(|(name, ..)| name).chain(flows.iter().map(|flow| &flow.name));
        require(!names.any(|known| known == name), RULE, format_args!("{name:?}"), "taken", "a new name")
    }

    /// From the superbank that has the least room to spare for it.
    fn allocate(&mut self, name: &str, bytes: usize) -> Result<usize, CompileError> {
        let free = &mut self.compiled.free;
        at_most(
            "a buffer must fit what is left of a superbank",
            format_args!("the size of {name:?}"),
            bytes,
            free.iter().map(Range::len).max().unwrap_or(0),
        )?;
        let bank = free.iter_mut().filter(|bank| bank.len() >= bytes).min_by_key(|bank| bank.len());
        let address = bank.as_ref().map_or(0, |bank| bank.start);
        bank.into_iter().for_each(|bank| bank.start = (address + bytes).next_multiple_of(VMEM_ALIGNMENT));
        Ok(address)
    }

    /// Sets aside `bytes` of VMEM, which start out poisoned, and returns their address.
    pub fn vmem(&mut self, name: &str, bytes: usize) -> Result<usize, CompileError> {
        self.check_name(name)?;
        let address = self.allocate(name, bytes)?;
        self.compiled.symbols.push((name.into(), address..address + bytes, None));
        Ok(address)
    }

    /// Puts `value` in VMEM before each run. [`Program::set`] changes it.
    pub fn parameter(&mut self, name: &str, value: &[u8]) -> Result<(), CompileError> {
        let bytes: usize = self.compiled.symbols.iter().filter_map(|(.., value)| value.as_ref()).map(Vec::len).sum();
        at_most("a task carries few parameters", "their total in bytes", bytes + value.len(), MOST_PARAMETER_BYTES)?;
        self.vmem(name, value.len())?;
        self.compiled.symbols.last_mut().into_iter().for_each(|symbol| symbol.2 = Some(value.into()));
        Ok(())
    }

    /// Tells the timing model how many VPU cycles a run's arithmetic takes. The model cannot see into a kernel.
    pub fn cycles(&mut self, cycles: u64) {
        self.compiled.cycles = cycles as f64;
    }

    fn add(
        &mut self,
        name: &str,
        kind: Kind,
        channel: Channel,
        sequencing: Sequencing,
        descriptors: &[Descriptor],
    ) -> Result<(), CompileError> {
        self.check_name(name)?;
        let (Compiled { flows, descriptors: table, machine, .. }, reserved) =
            (&mut self.compiled, RESERVED_DESCRIPTORS);
        at_most(
            "each dataflow needs a channel",
            "the number of dataflows",
            flows.len() + 1,
            machine.generation.channels,
        )?;
        let count = table.iter().flatten().count() + descriptors.len();
        at_most(
            "a program has only the users' descriptors",
            "their number",
            count,
            machine.generation.descriptors - reserved.len(),
        )?;
        let numbers: Vec<usize> =
            (table.len()..).filter(|number| !reserved.contains(number)).take(descriptors.len()).collect();
        let first = *numbers.first().ok_or_else(|| {
            CompileError::new("a dataflow moves something", "its number of descriptors", 0, "at least 1")
        })?;
        for (index, descriptor) in descriptors.iter().enumerate() {
            let link =
                if descriptor.link == 0 { numbers.get(index + 1).map_or(0, |next| next + 1) } else { descriptor.link };
            table.extend(
                std::iter::repeat_n(None, numbers[index] - table.len())
                    .chain([Some(Descriptor { link, ..*descriptor })]),
            );
        }
        flows.extend([Flow { name: name.into(), kind, channel, first, sequencing }]);
        Ok(())
    }

    fn plane(&self, buffer: Buffer) -> Result<Plane, CompileError> {
        let unbound = || {
            CompileError::new("a dataflow needs a bound plane", "its buffer", "another program's", "bound to this one")
        };
        self.compiled.buffers.get(buffer.0).copied().ok_or_else(unbound)
    }

    /// Adds a dataflow of one descriptor over `window`.
    fn add_windowed(
        &mut self,
        name: &str,
        kind: Kind,
        window: &Window,
        sequencing: Sequencing,
        descriptor: Descriptor,
    ) -> Result<(), CompileError> {
        let log_gobs = window.plane.tiling.blocks().map_or(0, |(gobs, _)| gobs.ilog2());
        let pad_value = if let Pad::Constant(value) = window.tiles.pad { value } else { 0 };
        let alike =
            self.compiled.descriptors.iter().flatten().filter(|other| other.is_inbound() == window.is_inbound).count()
                as u32;
        let trigger = Some(if window.is_inbound { Trigger::Read(alike % 7) } else { Trigger::Store(alike % 7) });
        self.add(
            name,
            kind,
            Channel { log_gobs, gob: window.plane.gob(), pad_value, ..Channel::default() },
            sequencing,
            &[Descriptor { trigger, ..descriptor }],
        )
    }

    fn raster(&mut self, name: &str, raster: &Raster, is_inbound: bool) -> Result<(), CompileError> {
        let mut frame = Frame::new(raster, self.plane(raster.tiles.buffer)?, is_inbound)?;
        frame.place(self.allocate(name, frame.vmem_bytes())?);
        let (sequencing, descriptor) =
            match (frame.plain_descriptor(), frame.beyond_sequencer(&self.compiled.machine.generation)) {
                (Some(descriptor), _) => (Sequencing::Descriptors, descriptor),
                (None, None) => (Sequencing::Hardware, frame.descriptors(0)[0]),
                (None, Some(_)) => (Sequencing::Software, frame.descriptors(0)[0]),
            };
        self.add_windowed(name, Kind::Raster(frame), &frame.window, sequencing, descriptor)
    }

    /// Adds a raster from DRAM, with its VMEM. The kernel acquires and releases each tile, then closes it.
    pub fn read(&mut self, name: &str, raster: &Raster) -> Result<(), CompileError> {
        self.raster(name, raster, true)
    }

    /// As [`read`](Self::read), to DRAM. Tiles that overhang the region are cut.
    pub fn write(&mut self, name: &str, raster: &Raster) -> Result<(), CompileError> {
        self.raster(name, raster, false)
    }

    fn scattered(&mut self, name: &str, tiles: &Tiles, expected: usize, is_inbound: bool) -> Result<(), CompileError> {
        let window = Window::new(*tiles, self.plane(tiles.buffer)?, is_inbound)?;
        let sequencing = if self.compiled.machine.generation.sequences_gathers {
            Sequencing::Hardware
        } else {
            Sequencing::Software
        };
        // It moves nothing until the kernel has placed a tile.
        let mut descriptor = Descriptor { tile: [0; 2], prefetch: false, ..window.descriptor([0; 2], [1; 2], 0) };
        [&mut descriptor.source, &mut descriptor.destination].into_iter().for_each(|side: &mut Side| side.offset = 0);
        self.add_windowed(name, Kind::Scattered(window, expected), &window, sequencing, descriptor)
    }

    /// Adds a dataflow whose tiles the kernel picks with [`Vpu::trigger_at`](super::Vpu::trigger_at). The timing model
    /// counts `expected` tiles.
    pub fn gather(&mut self, name: &str, tiles: &Tiles, expected: usize) -> Result<(), CompileError> {
        self.scattered(name, tiles, expected, true)
    }

    /// As [`gather`](Self::gather), to DRAM.
    pub fn scatter(&mut self, name: &str, tiles: &Tiles, expected: usize) -> Result<(), CompileError> {
        self.scattered(name, tiles, expected, false)
    }

    /// Adds descriptors that the kernel triggers and syncs. Each is linked to the next, unless it has a link.
    pub fn sequence(&mut self, name: &str, descriptors: &[Descriptor], channel: Channel) -> Result<(), CompileError> {
        self.add(name, Kind::Sequence(Vec::new()), channel, Sequencing::Descriptors, descriptors)
    }

    pub(super) fn finish(mut self) -> Result<Compiled, CompileError> {
        self.compiled.check().map(|()| self.compiled)
    }

    /// Checks every transfer that is known before the run against the driver's rules.
    pub fn compile(mut self) -> Result<Program, CompileError> {
        let surfaces = std::mem::take(&mut self.surfaces);
        let compiled = self.finish()?;
        let is_stuck = |(index, surface): (usize, &Surface)| !surface.writable && compiled.writes(index);
        require(
            !surfaces.iter().enumerate().any(is_stuck),
            "a destination must be writable",
            "its surface",
            "read-only",
            "one of your own",
        )?;
        Ok(Program { label: Label::new(&compiled.executable.name), compiled: Arc::new(compiled), surfaces })
    }
}
