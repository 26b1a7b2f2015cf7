//! What slows a program down, by the timing model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::dataflow::{Buffering, Sequencing};
use super::program::{Compiled, Flow, Kind};
use super::timing::{REQUEST_BYTES, microseconds};

/// A halo is worth a warning when it adds this share to a raster's bytes.
const LARGE_HALO: f64 = 0.25;

/// The first four are those of cuPVA's `DMAPerfWarnings`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum WarningKind {
    SoftwareSequencing,
    UnalignedPitch,
    UnalignedTileWidth,
    RoundTrips,
    HaloOverhead,
    SingleBuffering,
    IdleVpu,
}

/// Something that costs time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// Which it is.
    pub kind: WarningKind,
    /// Where it is, and what.
    pub cause: String,
    /// What to change.
    pub cure: &'static str,
    /// The modelled time that it adds to the DMA or the VPU. The run gains that much only if that one is its limit.
    pub cost: Duration,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (modelled cost {:.1} µs); {}", self.cause, self.cost.as_secs_f64() * 1e6, self.cure)
    }
}

fn of_flow(number: usize, program: &Compiled, flow: &Flow, found: &mut Vec<Warning>) {
    let mut warn = |kind, cause: String, cure, cost: f64| {
        found.push(Warning {
            kind,
            cause: format!("program {number}, {:?}: {cause}", flow.name),
            cure,
            cost: microseconds(cost),
        });
    };
    let (traffic, adbs, first) = (program.traffic(flow), flow.channel.adbs.len(), program.descriptor(flow.first));
    let (frame, needs_round_trips) =
        (if let Kind::Raster(frame) = &flow.kind { Some(frame) } else { None }, traffic.requests > adbs);
    let time = |bytes: usize| program.bus_time(bytes as f64, needs_round_trips);

    if flow.sequencing == Sequencing::Software {
        let cure = frame.and_then(|frame| frame.beyond_sequencer(&program.machine.generation));
        let cure = cure.unwrap_or("only generation 3 sequences gathers; use fewer and larger tiles");
        warn(
            WarningKind::SoftwareSequencing,
            format!("the VPU rewrites its descriptor for {} tiles", traffic.tiles),
            cure,
            program.sequencing_time(flow, &traffic),
        );
    }
    // As in cuPVA, the two alignment warnings leave gathers alone, whose rows start anywhere.
    let is_regular = !matches!(flow.kind, Kind::Scattered(..));
    if is_regular && traffic.pitch_waste > 0 {
        let cause =
            format!("its source pitch of {} bytes is not a multiple of 64", first.sides()[0].pitch * first.pixel_bytes);
        warn(
            WarningKind::UnalignedPitch,
            cause,
            "pad the surface's rows to a multiple of 64 bytes",
            time(traffic.pitch_waste),
        );
    }
    let width = frame.map_or(first.tile[0], |frame| frame.window.tiles.size.width) * first.pixel_bytes;
    if is_regular && !(width as usize).is_multiple_of(REQUEST_BYTES) {
        let cause = format!("its tiles are {width} bytes wide, which is not a multiple of 64");
        warn(WarningKind::UnalignedTileWidth, cause, "use a tile width that is", time(traffic.width_waste));
    }
    if needs_round_trips {
        let cause = format!("a tile takes {} requests, and the channel has buffers for {adbs}", traffic.requests);
        let cost = program.dma_time(flow, &traffic) - program.bus_time(traffic.on_the_bus(), false);
        warn(WarningKind::RoundTrips, cause, "use smaller tiles, or fewer dataflows", cost);
    }
    if let Some(frame) = frame.filter(|frame| frame.halo != [0; 2]) {
        let needed = frame.region.size.area() as usize * first.pixel_bytes as usize;
        let (extra, is_circular) = (traffic.bytes.saturating_sub(needed), frame.buffering == Buffering::Circular);
        if extra as f64 > LARGE_HALO * needed as f64 {
            let cure = if is_circular { "use taller tiles" } else { "use larger tiles, or a circular buffer" };
            warn(
                WarningKind::HaloOverhead,
                format!("halos add {}% to its bytes", 100 * extra / needed),
                cure,
                time(extra),
            );
        }
    }
    if flow.is_single_buffered() {
        let cost = program.execution_time(Flow::is_single_buffered)
            - program.execution_time(|other| other.is_single_buffered() && other.first != flow.first);
        warn(
            WarningKind::SingleBuffering,
            "the kernel waits for each of its tiles".into(),
            "use a double buffer",
            cost,
        );
    }
}

pub(super) fn find(programs: &[Arc<Compiled>]) -> Vec<Warning> {
    let mut found = Vec::new();
    for (number, program) in programs.iter().enumerate() {
        program.flows.iter().for_each(|flow| of_flow(number, program, flow, &mut found));
    }
    if let Some(vpus) = programs.first().map(|program| program.machine.vpus()).filter(|&vpus| programs.len() < vpus) {
        let times = || programs.iter().map(|program| program.timing().execution);
        found.push(Warning {
            kind: WarningKind::IdleVpu,
            cause: format!("{} of {vpus} VPUs have no work", vpus - programs.len()),
            cure: "split the picture into a program for each VPU, and submit them out of order",
            cost: times().max().unwrap_or_default() - times().sum::<Duration>() / vpus as u32,
        });
    }
    found.sort_by_key(|warning| std::cmp::Reverse(warning.cost));
    found
}
