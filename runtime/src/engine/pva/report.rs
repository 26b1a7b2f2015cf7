//! Programs, as text to read: their dataflows as a graph, their descriptors, their channels, and what is slow.

use std::sync::Arc;
use std::time::Duration;

use super::dataflow::Sequencing;
use super::program::{Compiled, Kind};
use super::{Descriptor, Program, Side, Timing, Warning, warnings};

/// Programs that run side by side, one on each VPU.
#[derive(Clone)]
pub struct Report(pub(super) Vec<Arc<Compiled>>);

fn side(side: &Side) -> String {
    let Side { offset, pitch, repeat, advance, .. } = side;
    let memory = side.buffer.map_or("VMEM".into(), |buffer| format!("DRAM buffer {}", buffer.0));
    let tiling = if side.block_linear { ", block-linear" } else { "" };
    let wrap = side.circular.map(|circular| format!(", wraps in {} bytes from {:#x}", circular.size, circular.start));
    format!(
        "{memory} at {offset:#x}, pitch {pitch}, repeat {repeat:?}, advance {advance:?}{tiling}{}",
        wrap.unwrap_or_default()
    )
}

fn descriptor(number: usize, descriptor: &Descriptor) -> String {
    let Descriptor { tile: [tx, ty], pixel_bytes, padding: [px, py], pads_after, link, mode, trigger, .. } = descriptor;
    let (across, down) = (if pads_after[0] { "right" } else { "left" }, if pads_after[1] { "bottom" } else { "top" });
    let mut text =
        format!("  descriptor {number}: {tx}x{ty} pixels of {pixel_bytes} byte(s), link {link}, {mode:?} trigger");
    text.extend(trigger.map(|trigger| format!(" {trigger:?}")));
    text.extend((px + py > 0).then(|| {
        format!(
            ", pads {px} {across} and {py} {down} with {}",
            if descriptor.extends_edge { "the edge" } else { "a constant" }
        )
    }));
    text.extend(descriptor.prefetch.then_some(", prefetch"));
    text.extend(descriptor.second_destination.map(|address| format!(", also to VMEM at {address:#x}")));
    format!("{text}\n    from {}\n    to   {}\n", side(&descriptor.source), side(&descriptor.destination))
}

impl Report {
    /// A report on programs that are submitted to run at once.
    pub fn new<'a>(programs: impl IntoIterator<Item = &'a Program>) -> Self {
        Self(programs.into_iter().map(|program| program.compiled.clone()).collect())
    }

    /// Each program's modelled time.
    pub fn timings(&self) -> Vec<Timing> {
        self.0.iter().map(|program| program.timing()).collect()
    }

    /// The modelled time of the slowest.
    pub fn total(&self) -> Duration {
        self.timings().iter().map(Timing::total).max().unwrap_or_default()
    }

    fn each(&self, body: impl Fn(&Compiled) -> String) -> String {
        let section = |(number, program): (usize, &Arc<Compiled>)| {
            format!(
                "program {number}, {:?}, with {} bytes of VMEM\n{}",
                program.executable.name,
                program.vmem_bytes(),
                body(program)
            )
        };
        self.0.iter().enumerate().map(section).collect()
    }

    /// Every descriptor. One that is sequenced is shown as it is for its first tile.
    pub fn descriptors(&self) -> String {
        self.each(|program| {
            program
                .descriptors
                .iter()
                .enumerate()
                .filter_map(|(number, slot)| Some(descriptor(number, slot.as_ref()?)))
                .collect()
        })
    }

    /// Every channel, with what steps it from tile to tile.
    pub fn channels(&self) -> String {
        self.each(|program| {
            // Channel 0 is the firmware's.
            let lines = (1..).zip(&program.flows).map(|(number, flow)| {
                let (channel, traffic) = (&flow.channel, program.traffic(flow));
                let walk = match &flow.kind {
                    Kind::Raster(frame) => format!(
                        "raster of {:?} tiles of {}, halo {:?}, padding {:?}, {:?} buffer",
                        frame.grid, frame.window.tiles.size, frame.halo, frame.padding(), frame.buffering
                    ),
                    Kind::Sequence(chain) => format!("sequence of descriptors {chain:?}"),
                    Kind::Scattered(window, _) => format!("{} of {} tiles of {}", if window.is_inbound { "gather" } else { "scatter" }, traffic.tiles, window.tiles.size),
                };
                let stepper = match flow.sequencing {
                    Sequencing::Descriptors => "its descriptors",
                    Sequencing::Hardware => "the hardware sequencer",
                    Sequencing::Software => "the VPU",
                };
                format!(
                    "  channel {number}, {:?}: {walk}\n    from descriptor {}, stepped by {stepper}; {} bytes; ADBs {:?}, VDBs {:?}, {} GOB(s) a block{}, pad value {:#x}\n",
                    flow.name, flow.first, traffic.bytes, channel.adbs, channel.vdbs, 1 << channel.log_gobs,
                    if channel.gob == crate::surface::Gob::Turing { " in Turing's order" } else { "" }, channel.pad_value
                )
            });
            lines.collect()
        })
    }

    /// Buffers, dataflows and kernels, as a graph for Graphviz's `dot`.
    pub fn graph(&self) -> String {
        let mut lines = vec!["digraph dma {".to_owned()];
        for (number, program) in self.0.iter().enumerate() {
            let title = format!("program {number}, {} bytes of VMEM", program.vmem_bytes());
            lines.push(format!(
                "  kernel{number} [shape=box, label={}];",
                crate::dot_label([&*program.executable.name, &title])
            ));
            for (index, plane) in program.buffers.iter().enumerate() {
                let shape = format!("{} bytes x {} rows, {}", plane.row_bytes, plane.rows, plane.tiling);
                lines.push(format!(
                    "  dram{number}_{index} [shape=cylinder, label={}];",
                    crate::dot_label([&*format!("buffer {index}"), &shape])
                ));
            }
            for flow in &program.flows {
                let numbers = if let Kind::Sequence(chain) = &flow.kind { chain.clone() } else { vec![flow.first] };
                for (index, descriptor) in numbers.into_iter().map(|index| (index, program.descriptor(index))) {
                    let ends = [
                        format!("dram{number}_{}", descriptor.sides()[0].buffer.map_or(0, |buffer| buffer.0)),
                        format!("kernel{number}"),
                    ];
                    let (from, to) = if descriptor.is_inbound() { (&ends[0], &ends[1]) } else { (&ends[1], &ends[0]) };
                    lines.push(format!(
                        "  {from} -> {to} [label={}];",
                        crate::dot_label([&*flow.name, &format!("descriptor {index}")])
                    ));
                }
            }
        }
        lines.push("}\n".into());
        lines.join("\n")
    }

    /// What makes the programs slower than they need be, the costliest first.
    pub fn warnings(&self) -> Vec<Warning> {
        warnings::find(&self.0)
    }
}
