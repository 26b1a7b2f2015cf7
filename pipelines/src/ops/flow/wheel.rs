//! Flow as colours: white where nothing moves, and deeper with the speed, in a hue for the direction.

use planeflow::payload::Tensors;
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};

const THREADS: u32 = 128;
/// The directions that are red, green and blue.
const HUES: [[f32; 2]; 3] = [[1.0, 0.0], [-0.5, 0.866], [-0.5, -0.866]];

/// The picture whose flow `spec` holds, if it does.
#[doc(hidden)]
pub fn picture_of_flow(spec: &FrameSpec) -> Option<&FrameSpec> {
    let tensors = spec.content_as::<Tensors>()?;
    let ([(tensor, bytes)], [picture]) = (tensors.all(), tensors.slots()) else { return None };
    let shape = [picture.size.height as usize, picture.size.width as usize, 2];
    (tensor.shape == shape && tensor.data_type.letter() == 'f' && bytes.len() == 4 * tensor.values()).then_some(picture)
}

/// A move of `full` pixels or more has its hue's whole depth. One that is not a number is black.
#[doc(hidden)]
#[inline(always)]
pub fn color_of_move([x, y]: [f32; 2], full: f32) -> [u8; 3] {
    let speed = (x * x + y * y).sqrt();
    let scale = 170.0 / speed.max(full);
    HUES.map(|hue| (255.5 - (speed - x * hue[0] - y * hue[1]) * scale) as u8)
}

#[inline(always)]
fn paint(tile: &mut Tile, width: usize, full: f32) {
    let flow = tile.input(0);
    let across = flow.layout().size().width as usize / 2;
    for y in tile.rows() {
        let mut output = tile.row_mut::<[u8; 3]>(0, y);
        while !output.is_empty() {
            let pixel = (y + 1) * width - output.len();
            let moves = &flow.row::<[f32; 2]>(0, pixel / across)[pixel % across..];
            let own = output.split_off_mut(..moves.len().min(output.len())).expect("it is that long");
            own.iter_mut().zip(moves).for_each(|(color, &moved)| *color = color_of_move(moved, full));
        }
    }
}

/// `flow`, which is that of `picture`, as `rgb8`.
pub(in crate::ops) fn draw_flow(
    flow: &Picture,
    picture: &FrameSpec,
    full: f32,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let Size { width, height } = picture.size;
    let routine =
        Routine::new("wheel").with_table(bytemuck::cast_slice(&[[[full; 2]].as_slice(), &HUES].concat())).on_cpu(
            #[inline(always)]
            move |tile| paint(tile, width as usize, full),
        );
    let source = format!("const int WIDTH = {width};\n{}", include_str!("wheel.cuh"));
    // SAFETY: a thread writes one pixel.
    let routine = unsafe { routine.on_gpu(source, [Launch::new("wheel", [width.div_ceil(THREADS), height], THREADS)]) };
    lowering.routine(routine, &[flow], picture.spanning(Format::Rgb8))
}
