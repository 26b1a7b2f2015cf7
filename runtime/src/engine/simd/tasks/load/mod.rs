//! From a plane's row to a line for each lane.

mod mosaic;

use bytemuck::{Pod, cast_slice_mut, pod_read_unaligned};

use self::mosaic::{Unpacker, unpad};
use super::{Row, Shape, Task, Transfer, lines_mut};
use crate::isa::with_simd;
use crate::primitive::Node;
use crate::surface::{Bayer, Format};

pub(super) struct Load {
    shape: Shape,
    input: usize,
    plane: usize,
    width: usize,
    sample_bytes: usize,
    row_bytes: usize,
    mosaic: Option<Bayer>,
    unpacker: Option<Unpacker>,
}

impl Load {
    pub(super) fn new(format: Format, node: &Node, input: usize, plane: usize) -> Self {
        let shape = Shape::of(node);
        Self {
            shape: Shape { spare: shape.bytes * shape.lanes, ..shape },
            input,
            plane,
            width: node.size.width as usize,
            sample_bytes: node.element.bytes(),
            row_bytes: format.cell(node.lanes).row_bytes(node.size.width),
            mosaic: format.padded_mosaic(),
            unpacker: format.packing().map(Unpacker::new),
        }
    }

    #[inline(always)]
    fn split<T: Pod, const N: usize>(&self, source: &[u8], own: &mut [u8], ring: &super::Ring, y: usize) {
        let mut lines = lines_mut::<N>(own, ring, y, self.width * size_of::<T>()).map(cast_slice_mut::<u8, T>);
        let source = &source[..self.width * N * size_of::<T>()];
        for x in 0..self.width {
            for (lane, line) in lines.iter_mut().enumerate() {
                let at = (x * N + lane) * size_of::<T>();
                // SAFETY: both were cut to `width` samples above. Checks here would keep the loop scalar.
                unsafe {
                    *line.get_unchecked_mut(x) = pod_read_unaligned(source.get_unchecked(at..at + size_of::<T>()))
                };
            }
        }
    }

    #[inline(always)]
    fn split_lanes<T: Pod>(&self, source: &[u8], own: &mut [u8], ring: &super::Ring, y: usize) {
        match self.shape.lanes {
            2 => self.split::<T, 2>(source, own, ring, y),
            3 => self.split::<T, 3>(source, own, ring, y),
            _ => self.split::<T, 4>(source, own, ring, y),
        }
    }
}

impl Task for Load {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn transfer(&self) -> Option<Transfer> {
        Some(Transfer { input: Some(self.input), plane: self.plane, bytes: self.row_bytes })
    }

    fn run(&self, Row { isa, y, ring, own, spare, operands, .. }: &mut Row) {
        // SAFETY: whoever runs the code promises that nothing writes the inputs.
        let rows = unsafe { operands.inputs[self.input].rows(self.plane) };
        let source = rows.row(*y, spare);
        let [line] = lines_mut(own, ring, *y, self.width * self.sample_bytes);
        if let Some(unpacker) = &self.unpacker {
            return with_simd!(*isa, simd => unpacker.run(simd, source, cast_slice_mut(line)));
        }
        match (self.mosaic, self.shape.lanes, self.sample_bytes) {
            (Some(mosaic), ..) => with_simd!(*isa, simd => unpad(source, cast_slice_mut(line), mosaic)),
            (_, 1, _) => line.copy_from_slice(source),
            (_, _, 1) => with_simd!(*isa, simd => self.split_lanes::<u8>(source, own, ring, *y)),
            (_, _, 2) => with_simd!(*isa, simd => self.split_lanes::<u16>(source, own, ring, *y)),
            _ => self.split_lanes::<u32>(source, own, ring, *y),
        }
    }
}
