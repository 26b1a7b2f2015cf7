//! The pass that tells from a stage's result whether the stages that it gates are to run.

use crate::payload::{List, Payload};
use crate::primitive::{Lowering, Operation, Picture, StageError};
use crate::routine::{Launch, Routine};
use crate::surface::{Element, Format, Layout, Surface};
use crate::sync::PATIENCE;
use crate::{FrameSpec, Size};

const THREADS: u32 = 256;
const MOST_BLOCKS: usize = 1024;

/// Gives one byte, which is 1 if the gate is open.
pub(super) struct Gate;

/// Whether a [`Gate`]'s result, which the host can read, is there and says so.
pub(crate) fn is_open(verdict: &Surface) -> bool {
    verdict.read(PATIENCE).is_ok_and(|bytes| bytes[0] != 0)
}

impl Operation for Gate {
    fn name(&self) -> &'static str {
        "gate"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let spec = &inputs[0].spec;
        let layout = Layout::packed(spec.format, spec.size)?;
        // Of each four bytes, the bits that count: a float's sign does not.
        let (mask, parts): ([u8; 4], Vec<[usize; 2]>) = match spec.payload() {
            Payload::List(_) => ([255; 4], vec![[4, 1]]),
            payload => {
                let mask = match (payload, spec.format.element()) {
                    (Payload::Picture, Element::F16) => [255, 127, 255, 127],
                    (Payload::Picture, Element::F32) => [255, 255, 255, 127],
                    _ => [255; 4],
                };
                (mask, layout.planes().iter().map(|plane| [plane.row_bytes(), plane.rows()]).collect())
            }
        };
        let search = |(plane, [bytes, rows]): (usize, &[usize; 2])| format!("search(s, {plane}, {bytes}, {rows});");
        let searches: String = parts.iter().enumerate().map(search).collect();
        let source = include_str!("gate.cu").replace("SEARCHES", &searches);
        let source = source.replace("MASK", &format!("{}u", u32::from_le_bytes(mask)));
        let blocks = parts[0][1].min(MOST_BLOCKS) as u32;
        let routine = Routine::new("gate").undivided().on_cpu(move |tile| {
            let input = tile.input(0);
            let has_any = |row: &[u8]| {
                let (words, rest) = row.as_chunks::<4>();
                let bits = words.iter().fold(0, |bits, &word| bits | u32::from_le_bytes(word));
                bits & u32::from_le_bytes(mask) != 0 || rest.iter().zip(mask).any(|(byte, mask)| byte & mask != 0)
            };
            let in_plane = |(plane, &[bytes, rows]): (usize, &[usize; 2])| {
                (0..rows).any(|y| has_any(&input.row(plane, y)[..bytes]))
            };
            tile.row_mut::<u8>(0, 0)[0] = parts.iter().enumerate().any(in_plane).into();
        });
        // Only the CPU can fail a frame, as a list's fault must.
        let may_fault = spec.content_as::<List>().is_some_and(|list| !list.faults().is_empty());
        let launches = [Launch::new("shut", [1, 1], 1), Launch::new("judge", [blocks, 1], THREADS)];
        // SAFETY: the kernels write only the one byte of the output.
        let routine = if may_fault { routine } else { unsafe { routine.on_gpu(source, launches) } };
        lowering.routine(routine, &[&inputs[0]], FrameSpec::new(Format::Gray8, Size::new(1, 1)))
    }
}
