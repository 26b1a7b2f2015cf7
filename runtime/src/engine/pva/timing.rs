//! The timing model. Nothing here is measured: `docs/pva.md` says what it was fitted on, and what is only assumed.

use std::time::Duration;

use super::dataflow::{Buffering, Sequencing};
use super::program::{Compiled, Flow, Kind};
use super::{Descriptor, Timing};
use crate::primitive::{Node, Primitive, Program};
use crate::surface::Element;

// Fitted.

/// Microseconds that a program takes whatever it does, on generation 1 and on the later ones.
const FIXED: [f64; 2] = [782.0, 43.8];
/// Bytes for each AXI cycle of a channel that must wait for its buffers to come back.
const SUSTAINED_RATE: f64 = 27.39;
/// Multiply-adds in a VPU cycle, of 8-bit and of 16-bit samples.
const MULTIPLY_ADDS: [f64; 2] = [91.4, 58.9];

// From the hardware's description.

/// The width of the AXI port, in bytes.
const PEAK_RATE: f64 = 32.0;
pub(super) const REQUEST_BYTES: usize = 64;
const SIMPLE_CYCLES: f64 = 1.0 / 32.0;
const LOOKUP_CYCLES: f64 = 7.0 / 32.0;

// Assumed.

const SETUP_SHARE: f64 = 0.75;
const CYCLES_TO_REWRITE_A_DESCRIPTOR: f64 = 100.0;

pub(super) fn microseconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count.max(0.0) / 1e6).unwrap_or(Duration::from_secs(u32::MAX.into()))
}

/// What one dataflow moves in a run.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    pub(super) tiles: usize,
    /// Pixels, halos included.
    pub(super) bytes: usize,
    /// Added by rows that do not end on a request's boundary.
    pub(super) width_waste: usize,
    /// Added by inbound rows that do not start on one.
    pub(super) pitch_waste: usize,
    /// Of the largest tile.
    pub(super) requests: usize,
}

impl Traffic {
    fn add(&mut self, descriptor: &Descriptor, times: usize) {
        let ([columns, rows], pixel) = (descriptor.data().map(|side| side as usize), descriptor.pixel_bytes as usize);
        let (row, pitch) = (columns * pixel, descriptor.sides()[0].pitch as usize * pixel);
        self.bytes += times * rows * row;
        self.width_waste += times * rows * (row.next_multiple_of(REQUEST_BYTES) - row);
        if descriptor.is_inbound() && row > 0 && !pitch.is_multiple_of(REQUEST_BYTES) {
            self.pitch_waste += times * rows.saturating_sub(1) * REQUEST_BYTES;
        }
        self.requests = self.requests.max(rows * row.div_ceil(REQUEST_BYTES));
    }

    pub(super) fn on_the_bus(&self) -> f64 {
        (self.bytes + self.width_waste + self.pitch_waste) as f64
    }
}

impl Flow {
    pub(super) fn is_single_buffered(&self) -> bool {
        matches!(&self.kind, Kind::Raster(frame) if frame.buffering == Buffering::Single && frame.tiles() > 1)
    }
}

impl Compiled {
    pub(super) fn traffic(&self, flow: &Flow) -> Traffic {
        let mut traffic = Traffic::default();
        match &flow.kind {
            Kind::Raster(frame) => {
                (0..frame.tiles())
                    .flat_map(|tile| frame.descriptors(tile))
                    .for_each(|descriptor| traffic.add(&descriptor, 1));
                traffic.tiles = frame.tiles();
            }
            Kind::Sequence(chain) => chain.iter().map(|&number| self.descriptor(number)).for_each(|descriptor| {
                traffic.add(descriptor, descriptor.tiles());
                traffic.tiles += descriptor.tiles();
            }),
            Kind::Scattered(window, expected) => {
                traffic.tiles = (*expected).min(1 << 24);
                traffic.add(
                    &window.descriptor([0; 2], [window.tiles.size.width, window.tiles.size.height], 0),
                    traffic.tiles,
                );
            }
        }
        traffic
    }

    /// Microseconds for `bytes` on a channel whose tiles do or do not fit its buffers.
    pub(super) fn bus_time(&self, bytes: f64, needs_round_trips: bool) -> f64 {
        bytes / (if needs_round_trips { SUSTAINED_RATE } else { PEAK_RATE } * self.machine.axi_mhz)
    }

    pub(super) fn dma_time(&self, flow: &Flow, traffic: &Traffic) -> f64 {
        self.bus_time(traffic.on_the_bus(), traffic.requests > flow.channel.adbs.len())
    }

    pub(super) fn sequencing_time(&self, flow: &Flow, traffic: &Traffic) -> f64 {
        let tiles = if flow.sequencing == Sequencing::Software { traffic.tiles } else { 0 };
        tiles as f64 * CYCLES_TO_REWRITE_A_DESCRIPTOR / self.machine.vpu_mhz
    }

    /// Microseconds of the kernel's run, if the single-buffered dataflows are those that `waits_for` accepts.
    pub(super) fn execution_time(&self, waits_for: impl Fn(&Flow) -> bool) -> f64 {
        let (mut vpu, mut dma, mut tiles) = (self.cycles / self.machine.vpu_mhz, 0.0, 1);
        for flow in &self.flows {
            let traffic = self.traffic(flow);
            vpu += self.sequencing_time(flow, &traffic)
                + if waits_for(flow) { self.dma_time(flow, &traffic) } else { 0.0 };
            dma += self.dma_time(flow, &traffic);
            tiles = tiles.max(traffic.tiles);
        }
        // The two overlap, but for the first tile's read and the last one's write.
        vpu.max(dma) + vpu.min(dma) / tiles as f64
    }

    pub(super) fn timing(&self) -> Timing {
        let fixed = FIXED[usize::from(self.machine.generation.number > 1)];
        let [setup, execution, teardown] =
            [fixed * SETUP_SHARE, self.execution_time(Flow::is_single_buffered), fixed * (1.0 - SETUP_SHARE)]
                .map(microseconds);
        Timing { setup, execution, teardown }
    }
}

/// The VPU cycles of `count` multiply-adds on samples of `element`, by the model.
pub fn multiply_add_cycles(count: u64, element: Element) -> u64 {
    (count as f64 * element.bytes().div_ceil(2) as f64 / MULTIPLY_ADDS[usize::from(element != Element::U8)]) as u64
}

/// The VPU cycles of a program of primitives.
pub(super) fn cycles_of(program: &Program) -> u64 {
    let of_node = |node: &Node| {
        let samples = node.size.area() * node.lanes as u64;
        let at = |cycles: f64| (samples as f64 * cycles) as u64;
        let multiply_adds = |each: usize| multiply_add_cycles(samples * each as u64, program.feeder(node).element);
        if let Some(work) = node.primitive.work() {
            return multiply_adds(work.multiply_adds) + at(work.lookups as f64 * LOOKUP_CYCLES);
        }
        match &node.primitive {
            Primitive::Load { .. } => 0,
            Primitive::Matrix(_) | Primitive::Gain(_) => multiply_adds(node.inputs.len().max(2)),
            Primitive::Resample(_) => multiply_adds(node.primitive.taps()),
            Primitive::Table(_) => at(LOOKUP_CYCLES),
            Primitive::Gather(_) => at(2.0 * LOOKUP_CYCLES),
            _ => at(SIMPLE_CYCLES * node.element.bytes().div_ceil(2) as f64),
        }
    };
    program.nodes.iter().map(of_node).sum()
}
