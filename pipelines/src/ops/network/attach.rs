use bytemuck::{Pod, Zeroable};
use planeflow::payload::{Column, List, ListWriter, Tensors};
use planeflow::primitive::{Absent, Lowering, Operation, Picture, StageError};
use planeflow::routine::{Routine, Tile};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Labels;
use super::arrays::{Outputs, Part};
use super::top_k::{Activation, only_part};
use crate::names::intern;
use crate::ops::items::{IdColumn, boxes_in, extended, overflow, room, take};
use crate::ops::objects::clock::Clock;
use crate::ops::objects::{CHOSEN, memory_of};

/// Columns that later stages add.
const RESERVED: [&str; 11] =
    ["label", "id", "vx", "vy", "age_s", "unseen_s", "kind", "name", "direction", "dwell_s", "total"];

/// Adds a second model's result to each object of a list. Its `inputs` are the list, the `crops` and the `infer` that
/// ran on those. A result stays with its object's `id` until there is a newer one, and is null before the first.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Attach {
    /// The new column, which has the best class. `COLUMN_score` has its score. "type" by default.
    pub column: String,
    /// Whether the column has all the model's numbers instead, such as an embedding. A single number always is taken so.
    pub values: bool,
    /// What makes scores of the model's output, as in `top-k`. With `values`, nothing by default.
    pub activation: Activation,
    /// The classes' names, or a file of them. By default those that the model states.
    pub labels: Labels,
}

impl Default for Attach {
    fn default() -> Self {
        Self { column: "type".into(), values: false, activation: Activation::Auto, labels: Labels::default() }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    /// An `id`, or the edges of a box that has none.
    key: [u64; 2],
    last_listed: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    clock: Clock,
    count: u64,
}

/// The results so far, each of `width` cells.
struct Results<'a> {
    header: &'a mut Header,
    entries: &'a mut [Entry],
    cells: &'a mut [f32],
    width: usize,
}

impl Results<'_> {
    fn find(&self, key: [u64; 2]) -> Option<usize> {
        self.entries[..self.header.count as usize].iter().position(|entry| entry.key == key)
    }

    /// Its cells, which may have been those of the object that has been away for longest.
    fn insert(&mut self, key: [u64; 2]) -> &mut [f32] {
        let count = self.header.count as usize;
        let oldest = || (0..count).min_by_key(|&index| self.entries[index].last_listed).unwrap_or(0);
        let index = self.find(key).unwrap_or_else(|| if count < self.entries.len() { count } else { oldest() });
        self.header.count += u64::from(index == count);
        self.entries[index] = Entry { key, last_listed: self.header.clock.now };
        &mut self.cells[index * self.width..][..self.width]
    }

    fn recall(&mut self, key: [u64; 2]) -> Option<&[f32]> {
        let index = self.find(key)?;
        self.entries[index].last_listed = self.header.clock.now;
        Some(&self.cells[index * self.width..][..self.width])
    }

    fn forget(&mut self, is_stale: impl Fn(f32) -> bool) {
        for index in (0..self.header.count as usize).rev() {
            if is_stale(self.header.clock.since(self.entries[index].last_listed)) {
                self.header.count -= 1;
                let last = self.header.count as usize;
                self.entries[index] = self.entries[last];
                self.cells.copy_within(last * self.width..(last + 1) * self.width, index * self.width);
            }
        }
    }
}

struct Joiner {
    /// The objects and the boxes in the slots, each with its `id` if both have one.
    lists: [(List, Option<IdColumn>); 2],
    /// The model's output for each slot.
    parts: Vec<Part>,
    activation: Activation,
    is_class: bool,
    /// An object's cells before the result, and the result's.
    first: usize,
    width: usize,
}

impl Joiner {
    fn entries(&self) -> usize {
        2 * self.lists[0].0.capacity() + self.parts.len()
    }

    fn key(&self, list: usize, cells: &[f32]) -> [u64; 2] {
        let edges = || bytemuck::pod_read_unaligned(bytemuck::cast_slice(&cells[..4]));
        self.lists[list].1.as_ref().map_or_else(edges, |id| [id.read(cells), 0])
    }

    fn decode(&self, values: &[f32], result: &mut [f32]) {
        let score = self.activation.among(values);
        if !self.is_class {
            return result.iter_mut().zip(values).for_each(|(cell, &value)| *cell = score(value));
        }
        let numbers = values.iter().enumerate().filter(|(_, value)| !value.is_nan());
        let best = numbers.rev().max_by(|a, b| a.1.total_cmp(b.1));
        result.copy_from_slice(&best.map_or([f32::NAN; 2], |(class, &value)| [class as f32, score(value)]));
    }

    fn run(&self, tile: &mut Tile) {
        let [(objects, id), (chosen, _)] = &self.lists;
        let mut state = tile.state();
        let header = &mut take(&mut state, 1)[0];
        let entries = take(&mut state, self.entries());
        let mut results =
            Results { header, entries, cells: take(&mut state, self.entries() * self.width), width: self.width };
        results.header.clock.advance(tile.stamp());
        if !tile.is_absent(2) {
            for (item, part) in chosen.items_of(tile.input(1)).zip(&self.parts) {
                self.decode(part.of(tile.input(2)), results.insert(self.key(1, item.cells())));
            }
        }
        let input = tile.input(0);
        let mut list = ListWriter::new(tile);
        for cells in objects.items_of(input).map(|item| item.cells()) {
            let Some(row) = list.next_row() else { continue };
            row[..self.first].copy_from_slice(&cells[..self.first]);
            let own = &mut row[self.first..][..self.width];
            match results.recall(self.key(0, cells)) {
                Some(result) => own.copy_from_slice(result),
                None => own.fill(f32::NAN),
            }
        }
        list.add_overflow(overflow(input));
        results.forget(|seconds| id.is_none() || seconds > memory_of(objects));
    }
}

impl Attach {
    fn columns(&self, outputs: &Outputs, count: usize) -> Result<Vec<(&'static str, Column)>, StageError> {
        if self.column.is_empty() || RESERVED.contains(&&*self.column) {
            let message = format!("a column cannot be named {:?}, which other stages use", self.column);
            return Err(StageError::new(message, "name it for what the model tells, such as \"colour\"").at("column"));
        }
        let name = intern(&self.column);
        if count == 1 || self.values {
            return Ok(vec![(name, if count == 1 { Column::F32 } else { Column::Points { count, numbers: 1 } })]);
        }
        let words = match self.labels.column(Some(count), outputs.file())? {
            Column::Class(words) => words,
            _ => Default::default(),
        };
        Ok(vec![(name, Column::Word(words)), (intern(&format!("{name}_score")), Column::F32)])
    }
}

impl Operation for Attach {
    fn name(&self) -> &'static str {
        "attach"
    }

    fn inputs(&self) -> usize {
        3
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn prefers_output(&self, input: usize) -> Option<&'static str> {
        (input == 1).then_some(CHOSEN)
    }

    fn when_absent(&self, input: usize) -> Option<Absent> {
        Some(if input == 0 { Absent::Skip } else { Absent::Empty })
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let slots = inputs[2].spec.content_as::<Tensors>().map(|tensors| tensors.slots().len());
        let chosen = boxes_in(&inputs[1]).ok().filter(|chosen| Some(chosen.capacity()) == slots);
        let Some((objects, chosen)) = boxes_in(&inputs[0]).ok().zip(chosen) else {
            let message = format!("its inputs are {}, {} and {}", inputs[0].spec, inputs[1].spec, inputs[2].spec);
            let help = "name a list of boxes in `inputs`, then the `crops` of those, and then the `infer` that reads the crops";
            return Err(StageError::new(message, help).at("inputs"));
        };
        let ids = [objects, chosen].map(IdColumn::of);
        if ids[0].is_some() != ids[1].is_some() {
            let message = "only one of its list and the list that was cropped has an `id`";
            return Err(StageError::new(message, "let `crops` read the objects of `track-objects`").at("inputs"));
        }
        let part = |slot| only_part(&Outputs::of(&inputs[2], Some(slot))?);
        let parts: Vec<Part> = (0..chosen.capacity()).map(part).collect::<Result<_, _>>()?;
        let added = self.columns(&Outputs::of(&inputs[2], Some(0))?, parts[0].len())?;
        let is_class = added.len() == 2;
        let activation = match self.activation {
            Activation::Auto if !is_class => Activation::None,
            activation => activation.settled(&parts[0])?,
        };
        let (columns, first) = extended(objects, &added).map_err(|error| error.at("column"))?;
        let spec = objects.reshaped(columns, objects.capacity())?.spec(&inputs[0].spec);
        let width = added.iter().map(|(_, column)| column.cells()).sum();
        let [of_objects, of_chosen] = ids;
        let lists = [(objects.clone(), of_objects), (chosen.clone(), of_chosen)];
        let joiner = Joiner { lists, parts, activation, is_class, first, width };
        let state_bytes = room::<Header>(1) + room::<Entry>(joiner.entries()) + room::<f32>(joiner.entries() * width);
        let routine = Routine::new("attach").undivided().with_state(state_bytes).on_cpu(move |tile| joiner.run(tile));
        lowering.routine(routine, &[&inputs[0], &inputs[1], &inputs[2]], spec)
    }
}
