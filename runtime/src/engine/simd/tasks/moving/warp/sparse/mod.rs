//! A warp that reads few of a mosaic's pixels. Only its taps are demosaiced and developed, and then they are blended.
//!
//! The taps of a row form a picture four times as wide: for each group of pixels their upper pairs, then their lower.
//! A pixel's pairs are mirrored so that the first tap is always a red photosite, which makes all demosaic alike.

mod blend;
mod patches;

use std::collections::BTreeMap;

use super::super::ends::Ends;
use super::window::Window;
use crate::Size;
use crate::engine::simd::ring::CHUNK;
use crate::engine::simd::tasks::{Blob, Task};
use crate::primitive::{Channel, Node, Primitive, Program, Spatial, Stencil};
use crate::surface::{BayerOrder, Element, Layout};

const GROUP: usize = 8;
const TAPS: usize = 4;

/// A pixel's two taps on one axis, which are moved inside the picture.
#[derive(Clone, Copy)]
struct Side {
    first: i32,
    is_mirrored: bool,
    /// In 256ths, after mirroring. A tap that was moved in weighs nothing.
    weights: [u16; 2],
}

impl Side {
    fn new(point: i32, length: u32, red: i32) -> Self {
        let first = (point >> 8).clamp(0, length as i32 - 2);
        let [a, b] = [first, first + 1].map(|tap| (256 - (point - 256 * tap).abs()).max(0) as u16);
        let is_mirrored = first % 2 != red;
        Self { first, is_mirrored, weights: if is_mirrored { [b, a] } else { [a, b] } }
    }
}

pub(in crate::engine::simd) struct Sparse {
    pub(in crate::engine::simd) mosaic: Channel,
    /// The second reads the first, and gives the first node of `taps`.
    pub(in crate::engine::simd) demosaic: [Box<dyn Task>; 2],
    /// What is computed of each tap.
    pub(in crate::engine::simd) taps: Program,
    /// Reads the outputs of `taps`.
    pub(in crate::engine::simd) blend: Box<dyn Task>,
}

/// Where red lies in a 2x2 cell, if `node` is a bilinear demosaic of 16 bits.
fn red_site(program: &Program, node: &Node) -> Option<[i32; 2]> {
    let Primitive::Spatial(Spatial::Stencil(stencil)) = &node.primitive else { return None };
    let suits = [program.feeder(node).element, node.element] == [Element::U16; 2];
    let order = BayerOrder::ALL.into_iter().find(|&order| suits && Stencil::bilinear_demosaic(order) == *stencil)?;
    [[0, 0], [1, 0], [0, 1], [1, 1]].into_iter().find(|&[x, y]| order.color_at(x as u32, y as u32) == 0)
}

impl Sparse {
    /// `None` unless node `index` is such a warp, with fewer taps than the mosaic has pixels.
    pub(in crate::engine::simd) fn of(
        program: &Program,
        index: usize,
        output: &Layout,
        maps: &mut Blob,
    ) -> Option<Self> {
        let node = &program.nodes[index];
        let Primitive::Gather(warp) = &node.primitive else { return None };
        let (between, roots) = program.placeless_cone(&node.inputs);
        let root = roots.first().copied().filter(|_| roots.len() == 1)?;
        let (demosaic, from) = (&program.nodes[root], program.nodes[root].size);
        let pays = TAPS as u64 * node.size.area() < from.area() && from.width.min(from.height) > 1;
        let red = red_site(program, demosaic).filter(|_| pays && node.element == Element::U8 && !warp.is_nearest())?;

        let size = Size::new(node.size.width.next_multiple_of(CHUNK as u32) * TAPS as u32, node.size.height);
        let places: BTreeMap<usize, usize> = [root].into_iter().chain(between.iter().copied()).zip(0..).collect();
        let moved =
            |channels: &[Channel]| channels.iter().map(|it| Channel { node: places[&it.node], ..*it }).collect();
        let mut taps = Program { outputs: moved(&node.inputs), ..Program::default() };
        taps.push(Node { inputs: Vec::new(), size, ..demosaic.clone() });
        for node in between.iter().map(|&index| &program.nodes[index]) {
            taps.push(Node { inputs: moved(&node.inputs), size, ..node.clone() });
        }

        let lengths = [from.width, from.height];
        let sides = |point: [i32; 2]| [0, 1].map(|axis| Side::new(point[axis], lengths[axis], red[axis]));
        let rows: Vec<Vec<[Side; 2]>> = (0..warp.rows.len()).map(|y| warp.row(y).map(sides).collect()).collect();
        let ends = Ends { source: None, lanes: 1, cell: 2, ..Ends::of(program, root, output) };
        Some(Self {
            mosaic: demosaic.inputs[0],
            blend: Box::new(blend::Blend::new(&rows, node, maps)),
            demosaic: [Box::new(Window::for_patches(ends)), Box::new(patches::Patches::new(rows, &taps.nodes[0]))],
            taps,
        })
    }
}
