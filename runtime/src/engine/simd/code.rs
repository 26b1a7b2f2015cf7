//! A program as tasks, with a schedule for each band.

use std::ops::Range;
use std::ptr::NonNull;

use super::in_place::{self, InPlace};
use super::interleaved::Interleaved;
use super::lookahead::Transfers;
use super::operands::{Blob, Operands};
use super::ring::Ring;
use super::schedule::{self, Step};
use super::streaming;
use super::tasks::{self, Input, Row, Sparse, Task};
use crate::isa::Token;
use crate::primitive::formula::Expression;
use crate::primitive::{Channel, Primitive, Program};
use crate::surface::{Element, Layout};

/// A band as one line: the only task that computes, its inputs, its output and the rows.
type WholeBand<'a> = (&'a Stage, heapless::Vec<Input, { Expression::MAX_INPUTS }>, NonNull<[u8]>, Range<usize>);

/// A task, and where it reads and writes.
pub(super) struct Stage {
    pub(super) task: Box<dyn Task>,
    pub(super) ring: Ring,
    /// By task, where a program's channels are by node.
    pub(super) channels: Vec<Channel>,
    /// Those of the inputs that it fetches from: each task, and its rows.
    fetched: Vec<(usize, usize)>,
    inputs: Vec<Input>,
    /// The element of a load or a store that only copies.
    pub(super) copies: Option<Element>,
    /// Where its result lies if that can do without the ring.
    pub(super) in_place: Option<InPlace>,
}

impl Stage {
    /// Calls `visit` with each task and row that `row` reads.
    pub(super) fn for_each_read(&self, row: usize, mut visit: impl FnMut(usize, usize)) {
        self.fetched.iter().for_each(|&(task, rows)| (0..rows).for_each(|row| visit(task, row)));
        let read = &self.channels[..self.channels.len() - self.fetched.len()];
        self.task.reads(row, &mut |row| {
            read.chunk_by(|a, b| a.node == b.node).for_each(|channels| visit(channels[0].node, row));
        });
    }
}

/// What the code is for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine) enum Runner {
    /// This many, which take bands in turn.
    Threads(usize),
    /// The PVA model, whose rings must be as small as can be.
    Tile,
}

pub(in crate::engine) struct RowCode {
    /// Each reads only earlier ones.
    stages: Vec<Stage>,
    /// The steps, and those that are left where every load and store can be done in place.
    bands: Vec<(Transfers, [Vec<Step>; 2])>,
    only_task: Option<usize>,
    /// The spare memory that the tasks share follows the rings.
    ring_bytes: usize,
    /// Warp maps and resampling weights.
    pub(in crate::engine) maps: Blob,
}

fn add(stages: &mut Vec<Stage>, task: Box<dyn Task>, channels: Vec<Channel>) -> usize {
    let shape = task.shape();
    let ring = Ring::new(shape.lanes, shape.bytes, task.repeated_rows());
    channels.iter().for_each(|channel| stages[channel.node].ring.widen(task.border_bytes()));
    stages.push(Stage { task, ring, channels, fetched: Vec::new(), inputs: Vec::new(), copies: None, in_place: None });
    stages.len() - 1
}

/// The task that writes `plane`, whose components are `channels`.
fn add_store(
    stages: &mut Vec<Stage>,
    program: &Program,
    output: &Layout,
    plane: usize,
    channels: Vec<Channel>,
) -> usize {
    let element = output.format().element();
    // A task that keeps no lanes has written the plane itself.
    if stages[channels[0].node].ring.lanes == 0 {
        return channels[0].node;
    }
    if let Some([load, shuffle]) = tasks::shuffle(program, output, plane) {
        let load = add(stages, load, Vec::new());
        stages[load].copies = Some(element);
        return add(stages, shuffle, vec![Channel { node: load, lane: 0 }]);
    }
    let copies = (channels.len() == 1).then_some(element);
    let store = add(stages, tasks::store(output, plane), channels);
    stages[store].copies = copies;
    store
}

fn by_task(channel: &Channel, task_of: &[usize]) -> Channel {
    Channel { node: task_of[channel.node], ..*channel }
}

/// The task that gives the warp's result. `task_for` makes the task of a node of its taps.
fn add_sparse(
    stages: &mut Vec<Stage>,
    Sparse { mosaic, demosaic: [window, patches], taps, blend }: Sparse,
    task_of: &[usize],
    mut task_for: impl FnMut(&Program, usize) -> Box<dyn Task>,
) -> usize {
    let window = add(stages, window, vec![by_task(&mosaic, task_of)]);
    let mut task_of = vec![add(stages, patches, vec![Channel { node: window, lane: 0 }])];
    for (index, node) in taps.nodes.iter().enumerate().skip(1) {
        let channels = node.inputs.iter().map(|input| by_task(input, &task_of)).collect();
        task_of.push(add(stages, task_for(&taps, index), channels));
    }
    add(stages, blend, taps.outputs.iter().map(|output| by_task(output, &task_of)).collect())
}

impl RowCode {
    pub(in crate::engine) fn new(program: &Program, output: &Layout, runner: Runner, lookups: &mut Blob) -> Self {
        // A tile has no room for a map that it can do without, and a change of a live key would make that again.
        let may_map = runner != Runner::Tile && !program.nodes.iter().any(|node| node.is_live);
        let interleaved = Interleaved::of(program, output);
        let (program, output) = interleaved.as_ref().map_or((program, output), |it| (&it.program, &it.output));
        let (mut stages, mut maps) = (Vec::new(), Blob::default());
        let mut task_of: Vec<usize> = Vec::new();
        for (index, node) in program.nodes.iter().enumerate() {
            if let Some(sparse) = Sparse::of(program, index, output, &mut maps) {
                let task_for = |taps: &Program, index| tasks::for_node(taps, index, output, 1, lookups, &mut maps);
                task_of.push(add_sparse(&mut stages, sparse, &task_of, task_for));
                continue;
            }
            let step = interleaved.as_ref().map_or(1, |it| it.steps[index]);
            // The nodes that a fused task passes over keep their tasks, whose rows nobody then asks for.
            let (fused, inputs) = tasks::fused(program, node, step).unzip();
            let inputs = inputs.unwrap_or(&node.inputs);
            let mut channels: Vec<Channel> = inputs.iter().map(|input| by_task(input, &task_of)).collect();
            let chain = (fused.map(|task| vec![task]))
                .or_else(|| tasks::triple(program, node, step))
                .or_else(|| tasks::moving(program, index, output, may_map, &mut maps));
            for task in chain.unwrap_or_else(|| vec![tasks::for_node(program, index, output, step, lookups, &mut maps)])
            {
                channels = vec![Channel { node: add(&mut stages, task, channels), lane: 0 }];
            }
            let task = stages.len() - 1;
            let whole = |input: &Channel| (task_of[input.node], program.nodes[input.node].size.height as usize);
            stages[task].fetched = node.read_and_fetched().1.iter().map(whole).collect();
            if let Primitive::Load { input, .. } = node.primitive {
                let format = program.inputs[input].0;
                stages[task].copies =
                    (format.padded_mosaic().is_none() && format.packing().is_none()).then_some(node.element);
            }
            task_of.push(task);
        }
        // Each plane's task, and how many of the picture's rows share one of the plane's.
        let mut stores = Vec::new();
        for plane in (0..output.planes().len()).filter(|_| !program.only_measures()) {
            let parts = || output.format().components().zip(&program.outputs).filter(|(part, _)| part.plane == plane);
            let channels: Vec<Channel> = parts().map(|(_, channel)| by_task(channel, &task_of)).collect();
            let shared_by = parts().map(|(part, _)| part.shared_by[1] as usize).max().unwrap_or(1);
            stores.push((add_store(&mut stages, program, output, plane, channels), shared_by));
        }
        in_place::mark(&mut stages);

        let means: Vec<_> = program.means().map(|(node, it)| (task_of[node], it.size.height as usize)).collect();
        let rows = means.last().filter(|_| stores.is_empty()).map_or(output.size().height as usize, |&(_, rows)| rows);
        let ends_of = |y: usize| {
            let stored = stores.iter().filter(move |(_, by)| y.is_multiple_of(*by));
            // Each of their rows goes with one of the output's, so that just one band adds it.
            let added =
                move |&(task, own): &(usize, usize)| (y * own / rows..(y + 1) * own / rows).map(move |y| (task, y));
            stored.map(move |&(task, by)| (task, y / by)).chain(means.iter().flat_map(added))
        };
        let wanted = |rows: Range<usize>| rows.flat_map(ends_of).collect();
        let bands = match runner {
            Runner::Threads(threads) => schedule::bands(&stages, rows, threads, wanted),
            Runner::Tile => 1,
        };
        let band = |index| schedule::order(&stages, &wanted(band_rows(rows, index, bands)), runner != Runner::Tile);
        let bands: Vec<Vec<Step>> = (0..bands).map(band).collect();
        bands.iter().for_each(|steps| schedule::fit_rings(&mut stages, steps));

        let mut ring_bytes = 0;
        for index in 0..stages.len() {
            let input = |channel: &Channel| {
                let Stage { ring, in_place, copies, .. } = stages[channel.node];
                Input { ring, lane: channel.lane, in_place: in_place.filter(|_| copies.is_some()) }
            };
            let inputs: Vec<Input> = stages[index].channels.iter().map(input).collect();
            let stage = &mut stages[index];
            stage.task.bind(&inputs, &mut maps);
            (stage.inputs, stage.ring.start) = (inputs, ring_bytes);
            ring_bytes += stage.ring.bytes();
        }
        let computes =
            |step: &&Step| stages[usize::from(step.task)].copies.zip(stages[usize::from(step.task)].in_place).is_none();
        let band = |steps: Vec<Step>| {
            let left = steps.iter().filter(computes).copied().collect();
            (Transfers::of(&stages, &steps), [steps, left])
        };
        let bands = bands.into_iter().map(band).collect();
        Self { only_task: in_place::only_task(program, &stages), stages, bands, ring_bytes, maps }
    }

    /// Makes what machine code it can. It must then be run with `isa`.
    pub(in crate::engine) fn assemble(&mut self, isa: Token) {
        self.stages.iter_mut().for_each(|stage| stage.task.assemble(isa.isa()));
    }

    pub(in crate::engine) fn bands(&self) -> usize {
        self.bands.len()
    }

    pub(in crate::engine) fn scratch_bytes(&self) -> usize {
        self.ring_bytes + self.stages.iter().map(|stage| stage.task.shape().spare).max().unwrap_or(0)
    }

    /// # Safety
    ///
    /// The operands are valid and are what the code was built for. Nothing else touches this band's rows of the
    /// output, and nothing writes the inputs.
    pub(in crate::engine) unsafe fn run(&self, isa: Token, band: usize, memory: &mut [u8], operands: &Operands) {
        let (rings, spare) = memory.split_at_mut(self.ring_bytes);
        if let Some((stage, inputs, mut line, rows)) = self.as_one_line(band, operands) {
            // SAFETY: rows of the output are computed only for the band that stores them.
            let (y, count, ring, own) = (rows.start, rows.len(), in_place::ring(line.len()), unsafe { line.as_mut() });
            let streams = streaming::suits(operands, own.as_ptr());
            let (follows, inputs, earlier) = (false, &inputs[..], &mut [][..]);
            stage.task.run(&mut Row {
                isa,
                y,
                count,
                follows,
                inputs,
                earlier,
                ring,
                own,
                streams,
                output: None,
                spare,
                operands,
            });
            return streaming::fence();
        }
        let (transfers, steps) = &self.bands[band];
        // Two rows tell whether all are aligned.
        let is_possible = |plane: InPlace| (0..2).all(|y| plane.row(operands, y).is_some());
        let can_skip = transfers.is_empty() && self.stages.iter().filter_map(|stage| stage.in_place).all(is_possible);
        let (steps, mut lookahead) = (&steps[usize::from(can_skip)], transfers.lookahead(operands));
        for (index, step) in steps.iter().enumerate() {
            lookahead.advance(index);
            let stage = &self.stages[usize::from(step.task)];
            let (y, follows, inputs) = (step.row.into(), step.follows, &stage.inputs[..]);
            let (earlier, own) = rings.split_at_mut(stage.ring.start);
            let (ring, own, streams) =
                match stage.in_place.filter(|_| step.count == 1).and_then(|plane| plane.row(operands, y)) {
                    Some(_) if stage.copies.is_some() => continue,
                    // SAFETY: as above.
                    Some(mut line) => unsafe {
                        (in_place::ring(line.len()), line.as_mut(), streaming::suits(operands, line.as_ptr().cast()))
                    },
                    None => (stage.ring, own, false),
                };
            stage.task.run(&mut Row {
                isa,
                y,
                count: step.count.into(),
                follows,
                inputs,
                earlier,
                ring,
                own,
                streams,
                output: stage.in_place,
                spare,
                operands,
            });
        }
        streaming::fence();
    }

    /// `None` unless this frame's surfaces let a lone task take the band at once.
    fn as_one_line(&self, band: usize, operands: &Operands) -> Option<WholeBand<'_>> {
        let stage = &self.stages[self.only_task?];
        let rows = band_rows(stage.task.shape().rows, band, self.bands.len());
        let joined = |plane: Option<InPlace>| {
            let plane = plane?.joining(rows.len());
            Some((plane, plane.row(operands, rows.start)?))
        };
        let input = |input: &Input| Some(Input { in_place: Some(joined(input.in_place)?.0), ..*input });
        Some((stage, stage.inputs.iter().map(input).collect::<Option<_>>()?, joined(stage.in_place)?.1, rows))
    }
}

/// The rows of band `index` out of `bands`. Edges fall on multiples of 8, which splits no GOB and no chroma row.
pub(in crate::engine) fn band_rows(rows: usize, index: usize, bands: usize) -> Range<usize> {
    let edge = |index: usize| (rows * index / bands).next_multiple_of(8).min(rows);
    edge(index)..edge(index + 1)
}
