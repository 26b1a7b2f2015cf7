//! Seeded random layouts, frames and graphs.

mod adaptive;
mod color;
mod filter;
mod formula;
mod geometry;
mod operations;
mod primitives;
mod raw;

use std::fmt::Write;

use fastrand::Rng;
use operations::Described;
use planeflow::surface::{Element, Format, Gob, Layout, Surface, Tiling};
use planeflow::{FrameSpec, Graph, NodeId, Size};

fn pick<T: Copy>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())]
}

/// Tiny, odd, a multiple of the vector widths, or several tiles across.
pub fn size(random: &mut Rng) -> Size {
    let mut side = |long| match random.u8(..8) {
        0 => random.u32(1..=4),
        1 | 2 => 16 * random.u32(1..=8),
        3 | 4 => random.u32(100..=long),
        _ => random.u32(1..=80),
    };
    Size::new(side(400), side(200))
}

/// Any format, with the many mosaics counting as a few.
pub fn format(random: &mut Rng) -> Format {
    let (mosaics, others): (Vec<_>, Vec<_>) = Format::all().partition(|format| matches!(format, Format::Bayer(_)));
    match pick(random, &mosaics) {
        Format::Bayer(mosaic) if random.u8(..6) == 0 => {
            let shift = random.u32(..=mosaic.bits().next_multiple_of(8) - mosaic.bits());
            Format::Bayer(mosaic.with_shift(shift).unwrap_or(mosaic))
        }
        _ if random.u8(..6) == 0 => Format::Gray8,
        _ => pick(random, &others),
    }
}

/// Pitch-linear, or block-linear with any block height.
pub fn tiling(random: &mut Rng) -> Tiling {
    if random.u8(..3) > 0 {
        return Tiling::PitchLinear;
    }
    let kind = random.u8(..12);
    Tiling::block_linear(1 << (kind / 2), [Gob::Tegra, Gob::Turing][usize::from(kind % 2)])
}

/// Any tiling, pitches and offsets.
pub fn layout(random: &mut Rng, format: Format, size: Size) -> Layout {
    let tiling = tiling(random);
    let mut layout = Layout::new(format, size, tiling).unwrap();
    if random.bool() {
        let unit = if tiling == Tiling::PitchLinear { pick(random, &[1, 2, 4, 16]) } else { 64 };
        let pitches: Vec<usize> =
            layout.planes().iter().map(|plane| (plane.pitch() + random.usize(..70)).next_multiple_of(unit)).collect();
        layout = layout.with_pitches(&pitches).unwrap();
    }
    if random.u8(..4) == 0 {
        let gap = pick(random, &[1, 6, 16, 512]);
        let offsets: Vec<usize> =
            (1..).zip(layout.planes()).map(|(index, plane)| plane.offset() + index * gap).collect();
        layout = layout.with_offsets(&offsets).unwrap();
    }
    layout
}

/// A host surface whose every byte is random, padding included. Floats are mostly ordinary, with some of every kind.
pub fn frame(random: &mut Rng, layout: Layout) -> Surface {
    let mut bytes = vec![0; layout.bytes()];
    random.fill(&mut bytes);
    // Sums of extreme samples are where overflow hides.
    if random.u8(..4) == 0 {
        bytes.iter_mut().for_each(|byte| *byte = if *byte < 128 { 0 } else { 255 });
    }
    if layout.format().element() == Element::F32 {
        for plane in layout.planes() {
            for (y, x) in (0..plane.rows()).flat_map(|y| (0..plane.row_bytes()).step_by(4).map(move |x| (y, x))) {
                let value = pick(random, &[0.0, -0.0, 1e-42, f32::INFINITY, f32::NAN, 65520.0]);
                let value = if random.u8(..100) == 0 { value } else { random.f32() * 300.0 - 20.0 };
                (x..).zip(value.to_le_bytes()).for_each(|(x, byte)| bytes[plane.address(x, y)] = byte);
            }
        }
    }
    Surface::wrap(bytes, layout).unwrap()
}

/// A graph, and what a failure must print to be understood.
pub struct Case {
    /// Mostly a chain, with some fan-out, joins and extra sinks.
    pub graph: Graph,
    /// Of each source.
    pub layouts: Vec<Layout>,
    /// In order.
    pub stages: Vec<NodeId>,
    /// A line for each node.
    pub description: String,
}

/// A graph of one or two sources and up to seven stages, of real operations and of bare primitives.
pub fn case(random: &mut Rng) -> Case {
    let format = format(random);
    case_of(random, format, 7, operations::operation)
}

/// A graph of up to three small filters of grey bytes, which engines fuse in ways of their own.
pub fn small_filters(random: &mut Rng) -> Case {
    case_of(random, Format::Gray8, 3, |random, _| filter::small(random))
}

fn case_of(random: &mut Rng, format: Format, most: usize, operation: fn(&mut Rng, &FrameSpec) -> Described) -> Case {
    let mut case = Case { graph: Graph::new(), layouts: Vec::new(), stages: Vec::new(), description: String::new() };
    let (size, mut nodes) = (size(random), Vec::new());
    for index in 0..pick(random, &[1, 1, 1, 2]) {
        let layout = layout(random, format, size);
        writeln!(case.description, "source {index}: {format:?} {layout:?}").unwrap();
        nodes
            .push(case.graph.source(&format!("source {index}"), FrameSpec::new(format, size), layout.clone()).unwrap());
        case.layouts.push(layout);
    }
    let (wanted, mut unread) = (random.usize(1..=most), nodes.clone());
    // Most operations refuse most formats, and trying is the simplest way to find one that fits.
    for _ in 0..200 {
        let first = if random.u8(..6) == 0 { pick(random, &nodes) } else { nodes[nodes.len() - 1] };
        let (operation, description) = operation(random, case.graph.spec(first).unwrap());
        let inputs = &[first, pick(random, &nodes), pick(random, &nodes), pick(random, &nodes)][..operation.inputs()];
        if let Ok(stage) = case.graph.stage(&format!("stage {}", nodes.len()), &*operation, inputs) {
            let FrameSpec { format, size, .. } = case.graph.spec(stage).unwrap();
            writeln!(case.description, "{stage:?} of {inputs:?}: {format} {size} by {description}").unwrap();
            unread.retain(|node| !inputs.contains(node));
            [&mut nodes, &mut unread, &mut case.stages].into_iter().for_each(|list| list.push(stage));
        }
        if case.stages.len() == wanted {
            break;
        }
    }
    unread.extend((random.u8(..5) == 0).then(|| pick(random, &nodes)));
    for (index, node) in unread.into_iter().enumerate() {
        writeln!(case.description, "sink {index}: {node:?}").unwrap();
        case.graph.sink(&format!("sink {index}"), node).unwrap();
    }
    case
}
