//! A kernel with its dataflows and parameters, checked and ready to submit.

use std::ops::Range;
use std::sync::Arc;

use super::dataflow::{Frame, Sequencing, Window};
use super::error::require;
use super::machine::{MOST_CHANNELS, MOST_DESCRIPTORS};
use super::rules::{Context, check_channel};
use super::{Buffer, Channel, CompileError, Descriptor, Fault, Machine, Timing, Vpu};
use crate::hal::{Label, ProgramId};
use crate::surface::{Plane, Surface};

type KernelFn = dyn Fn(&mut Vpu) -> Result<(), Fault> + Send + Sync;

/// A tile kernel in Rust. Clones share it.
#[derive(Clone)]
pub struct Executable {
    pub(super) name: Arc<str>,
    pub(super) kernel: Arc<KernelFn>,
}

impl Executable {
    /// `kernel` is called once for each run of a program, and reaches pictures only through its [`Vpu`].
    pub fn new(name: &str, kernel: impl Fn(&mut Vpu) -> Result<(), Fault> + Send + Sync + 'static) -> Self {
        Self { name: name.into(), kernel: Arc::new(kernel) }
    }
}

#[derive(Clone)]
pub(super) enum Kind {
    Raster(Frame),
    /// The numbers of its descriptors, in the order of their links.
    Sequence(Vec<usize>),
    /// With the tiles that one run is expected to move.
    Scattered(Window, usize),
}

/// A dataflow, which has a channel to itself.
#[derive(Clone)]
pub(super) struct Flow {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) channel: Channel,
    /// The number of its first descriptor.
    pub(super) first: usize,
    pub(super) sequencing: Sequencing,
}

/// A program apart from the memory of its buffers.
#[derive(Clone)]
pub(super) struct Compiled {
    pub(super) machine: Machine,
    pub(super) executable: Executable,
    pub(super) buffers: Vec<Plane>,
    /// `None` for the firmware's.
    pub(super) descriptors: heapless::Vec<Option<Descriptor>, MOST_DESCRIPTORS>,
    pub(super) flows: heapless::Vec<Flow, MOST_CHANNELS>,
    /// Named VMEM, with its first contents if it is a parameter.
    pub(super) symbols: Vec<(String, Range<usize>, Option<Vec<u8>>)>,
    /// The VPU's work, as the author estimates it.
    pub(super) cycles: f64,
    /// What is left of each superbank.
    pub(super) free: Vec<Range<usize>>,
}

impl Compiled {
    pub(super) fn context<'a>(&'a self, flow: &'a Flow) -> Context<'a> {
        let (generation, descriptors) = (&self.machine.generation, self.descriptors.len());
        Context { generation, channel: &flow.channel, buffers: &self.buffers, descriptors }
    }

    pub(super) fn descriptor(&self, number: usize) -> &Descriptor {
        self.descriptors[number].as_ref().expect("no dataflow links to a reserved descriptor")
    }

    /// Whether any descriptor writes `buffer`.
    pub(super) fn writes(&self, buffer: usize) -> bool {
        self.descriptors.iter().flatten().any(|descriptor| descriptor.destination.buffer == Some(Buffer(buffer)))
    }

    pub(super) fn vmem_bytes(&self) -> usize {
        self.machine.generation.banks().zip(&self.free).map(|(bank, free)| bank.len() - free.len()).sum()
    }

    /// The descriptors that follow each other from `first` on.
    pub(super) fn chain(&self, first: usize) -> Result<Vec<usize>, CompileError> {
        let next = |&number: &usize| self.descriptor(number).link.checked_sub(1);
        let chain: Vec<usize> = std::iter::successors(Some(first), next).take(MOST_DESCRIPTORS + 1).collect();
        require(
            chain.len() <= MOST_DESCRIPTORS,
            "a dataflow must end",
            "its chain of links",
            "a loop",
            "ended by a link of 0",
        )
        .map_err(|error| error.of(first))?;
        Ok(chain)
    }

    pub(super) fn check(&mut self) -> Result<(), CompileError> {
        let (generation, count) = (self.machine.generation, self.flows.len() as u32);
        // The driver hands out ADBs in sixteens.
        let shares = [generation.adbs / count.max(1) / 16 * 16, generation.vdbs / count.max(1)];
        for (index, Flow { channel, .. }) in (0..).zip(&mut self.flows) {
            for (range, share) in [&mut channel.adbs, &mut channel.vdbs]
                .into_iter()
                .zip(shares)
                .filter(|(range, _)| Range::is_empty(range))
            {
                *range = index * share..(index + 1) * share;
            }
            check_channel(channel, &generation)?;
        }
        let ends = self.flows.iter().skip(1).map(|flow| flow.first).chain([self.descriptors.len()]);
        for (flow, end) in self.flows.iter().zip(ends) {
            let check = |number: usize, descriptor: &Descriptor| {
                self.context(flow).check(descriptor).map_err(|error| error.of(number))
            };
            (flow.first..end).try_for_each(|number| {
                self.descriptors[number].iter().try_for_each(|descriptor| check(number, descriptor))
            })?;
            if let Kind::Raster(frame) = &flow.kind {
                (0..frame.tiles())
                    .flat_map(|tile| frame.descriptors(tile))
                    .try_for_each(|descriptor| check(flow.first, &descriptor))?;
            }
        }
        for index in 0..self.flows.len() {
            if let flow @ Flow { kind: Kind::Sequence(_), .. } = &self.flows[index] {
                // A link may lead into another dataflow's descriptors, which must then suit this channel too.
                let chain = self.chain(flow.first)?;
                chain.iter().try_for_each(|&number| {
                    self.context(flow).check(self.descriptor(number)).map_err(|error| error.of(number))
                })?;
                self.flows[index].kind = Kind::Sequence(chain);
            }
        }
        Ok(())
    }
}

/// An executable with its dataflows and parameters. It keeps its surfaces alive, and can be submitted many times.
#[derive(Clone)]
pub struct Program {
    pub(super) compiled: Arc<Compiled>,
    /// For each buffer.
    pub(super) surfaces: Vec<Surface>,
    pub(super) label: Label,
}

impl Program {
    /// What a [`ProfilingContext`](crate::record::ProfilingContext) knows it by.
    pub fn id(&self) -> ProgramId {
        self.label.program
    }

    /// Changes a parameter for the batches that are made from now on.
    pub fn set(&mut self, name: &str, value: &[u8]) -> Result<(), CompileError> {
        const RULE: &str = "a parameter keeps its name and size";
        let mut symbols = Arc::make_mut(&mut self.compiled).symbols.iter_mut();
        let current = symbols.find(|(known, ..)| known == name).and_then(|(.., value)| value.as_mut());
        let current = current.ok_or_else(|| {
            CompileError::new(RULE, format_args!("{name:?}"), "unknown", "a parameter of the program")
        })?;
        require(value.len() == current.len(), RULE, format_args!("the size of {name:?}"), value.len(), current.len())?;
        current.copy_from_slice(value);
        Ok(())
    }

    /// How long one run would take on the machine, by the model.
    pub fn timing(&self) -> Timing {
        self.compiled.timing()
    }
}
